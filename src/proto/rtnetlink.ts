// Links and addresses, in the layouts of linux/rtnetlink.h, if_link.h and if_addr.h.

import { familyOf, hostPrefix, type Ip, ipFromBytes, ipToBytes, macFromBytes } from "../base/address.ts";
import type { Address, Link } from "../base/network.ts";
import { type Decoded, decoded, dropped } from "./decoded.ts";
import {
  ADDRESS_FAMILY,
  decodeAttributes,
  encodeAttribute,
  encodeUint32,
  familyFrom,
  type NetlinkMessage,
  type NetlinkRequest,
  NLM_F_ACK,
  NLM_F_CREATE,
  NLM_F_DUMP,
  NLM_F_REPLACE,
  readText,
  readUint32,
} from "./netlink.ts";
import { LINK_HEADER_BYTES, RTM_DELLINK, RTM_NEWLINK } from "./rtnetlink-link.ts";
import { isMainDefault, RTM_DELROUTE, RTM_NEWROUTE } from "./rtnetlink-route.ts";

/** Marks buoy's addresses (IFA_PROTO). The kernel uses 1 to 3, and no well-known routing protocol has this number. */
export const BUOY_ADDRESS_PROTOCOL = 0xb0;

export type NetworkChange =
  | { readonly kind: "link"; readonly link: number }
  | {
      readonly kind: "address";
      readonly link: number;
      readonly ip: Ip;
      readonly removed: boolean;
      readonly fenced: boolean;
    }
  | { readonly kind: "route" };

const RTM = { getLink: 18, newAddress: 20, delAddress: 21, getAddress: 22 } as const;

const IFLA = { address: 1, name: 3, mtu: 4, master: 10, info: 18, extMask: 29 } as const;
const IFLA_INFO_KIND = 1;
const IFF = { up: 0x1, loopback: 0x8, noArp: 0x80, lowerUp: 0x10000 } as const;
const ARPHRD_ETHER = 1;
const RTEXT_FILTER_SKIP_STATS = 0x8;

const ADDRESS_HEADER_BYTES = 8;
const IFA = { address: 1, local: 2, cacheInfo: 6, flags: 8, protocol: 11 } as const;
const IFA_F = { secondary: 0x1, noDad: 0x2, dadFailed: 0x8, deprecated: 0x20, tentative: 0x40, noPrefixRoute: 0x200 };
const SCOPES: Readonly<Record<number, Address["scope"]>> = { 0: "global", 253: "link", 254: "host" };
const HOST_SCOPE = 254;
const FOREVER = 0xffffffff;

/** Asks for one link, or for all. */
export function linksRequest(index?: number): NetlinkRequest {
  const header = Buffer.alloc(LINK_HEADER_BYTES);
  header.writeInt32LE(index ?? 0, 4);
  // Any mask also makes the kernel size a dump's buffer for its largest link.
  const body = Buffer.concat([header, encodeAttribute(IFLA.extMask, encodeUint32(RTEXT_FILTER_SKIP_STATS))]);
  return { type: RTM.getLink, flags: index === undefined ? NLM_F_DUMP : NLM_F_ACK, body };
}

export function decodeLink(body: Buffer): Decoded<Link> {
  const parsed = decodeAttributes(body, LINK_HEADER_BYTES);
  if (!parsed.ok) return parsed;
  const attributes = parsed.packet;
  const name = readText(attributes, IFLA.name);
  const mtu = readUint32(attributes, IFLA.mtu);
  if (name === undefined || mtu === undefined) return dropped("missing-attribute");
  const hardware = attributes.get(IFLA.address);
  const info = decodeAttributes(attributes.get(IFLA.info) ?? Buffer.alloc(0), 0);
  if (!info.ok) return info;
  const flags = body.readUInt32LE(8);
  return decoded({
    index: body.readInt32LE(4),
    name,
    mac: body.readUInt16LE(2) === ARPHRD_ETHER && hardware?.length === 6 ? macFromBytes(hardware) : undefined,
    kind: readText(info.packet, IFLA_INFO_KIND),
    mtu,
    up: (flags & IFF.up) !== 0,
    // IFF_RUNNING may follow the carrier as much as a second late.
    carrier: (flags & IFF.lowerUp) !== 0,
    loopback: (flags & IFF.loopback) !== 0,
    noArp: (flags & IFF.noArp) !== 0,
    master: readUint32(attributes, IFLA.master),
  });
}

/** Asks for the addresses of every family. Kernels before 4.20 ignore `link`. */
export function addressesRequest(link?: number): NetlinkRequest {
  const body = Buffer.alloc(ADDRESS_HEADER_BYTES);
  body.writeUInt32LE(link ?? 0, 4);
  return { type: RTM.getAddress, flags: NLM_F_DUMP, body };
}

/**
 * Creates or extends a host address that is deprecated from the start and that the kernel removes by itself. A shorter
 * `prefix` brings the subnet's route, which goes with it.
 */
export function putFencedRequest(
  link: number,
  address: Ip,
  validSeconds: number,
  scope: "global" | "host" = "global",
  prefix: number = hostPrefix(address),
): NetlinkRequest {
  if (!Number.isInteger(validSeconds) || validSeconds < 1 || validSeconds >= FOREVER) {
    throw new RangeError(`a fence must last a whole, finite number of seconds, not ${validSeconds}`);
  }
  const routeFlag = prefix === hostPrefix(address) ? IFA_F.noPrefixRoute : 0;
  const body = Buffer.concat([
    identifyAddress(link, address, prefix),
    encodeAttribute(IFA.flags, encodeUint32(routeFlag | (familyOf(address) === 6 ? IFA_F.noDad : 0))),
    encodeAttribute(IFA.cacheInfo, encodeUint32(0, validSeconds, 0, 0)),
    encodeAttribute(IFA.protocol, Buffer.of(BUOY_ADDRESS_PROTOCOL)),
  ]);
  // IPv6 takes the scope from the address itself.
  if (scope === "host" && familyOf(address) === 4) body.writeUInt8(HOST_SCOPE, 3);
  return { type: RTM.newAddress, flags: NLM_F_ACK | NLM_F_CREATE | NLM_F_REPLACE, body };
}

export function removeAddressRequest(link: number, address: Ip, prefix: number): NetlinkRequest {
  return { type: RTM.delAddress, flags: NLM_F_ACK, body: identifyAddress(link, address, prefix) };
}

function identifyAddress(link: number, address: Ip, prefix: number): Buffer {
  const header = Buffer.alloc(ADDRESS_HEADER_BYTES);
  header.writeUInt8(ADDRESS_FAMILY[familyOf(address)], 0);
  header.writeUInt8(prefix, 1);
  header.writeUInt32LE(link, 4);
  const bytes = ipToBytes(address);
  // Given IFA_LOCAL alone, IPv4 would remove the address whatever its prefix.
  return Buffer.concat([header, encodeAttribute(IFA.local, bytes), encodeAttribute(IFA.address, bytes)]);
}

export function decodeAddress(body: Buffer): Decoded<Address> {
  const parsed = decodeAttributes(body, ADDRESS_HEADER_BYTES);
  if (!parsed.ok) return parsed;
  const attributes = parsed.packet;
  const family = familyFrom(body[0]);
  if (family === undefined) return dropped("unknown-family");
  // Where both are given, IFA_ADDRESS is the far end of a point-to-point link.
  const bytes = attributes.get(IFA.local) ?? attributes.get(IFA.address);
  if (bytes === undefined || bytes.length !== (family === 4 ? 4 : 16)) return dropped("missing-attribute");
  const flags = readUint32(attributes, IFA.flags) ?? body.readUInt8(2);
  const valid = readUint32(attributes, IFA.cacheInfo, 4) ?? FOREVER;
  return decoded({
    link: body.readUInt32LE(4),
    ip: ipFromBytes(bytes),
    prefix: body.readUInt8(1),
    scope: SCOPES[body.readUInt8(3)] ?? "other",
    // For IPv6 the same bit means a temporary address.
    secondary: family === 4 && (flags & IFA_F.secondary) !== 0,
    deprecated: (flags & IFA_F.deprecated) !== 0,
    tentative: (flags & IFA_F.tentative) !== 0,
    dadFailed: (flags & IFA_F.dadFailed) !== 0,
    validSeconds: valid === FOREVER ? Number.POSITIVE_INFINITY : valid,
    protocol: attributes.get(IFA.protocol)?.[0] ?? 0,
  });
}

/** Before Linux 5.18 an address has no maker's mark, but nothing else is a deprecated host address that expires. */
export function isFenced({ ip, prefix, protocol, deprecated, validSeconds }: Address): boolean {
  const marked = protocol === BUOY_ADDRESS_PROTOCOL || (protocol === 0 && deprecated);
  return marked && prefix === hostPrefix(ip) && Number.isFinite(validSeconds);
}

/** Reads a notification. Of routes, only the main table's defaults count. */
export function decodeChange({ type, body }: NetlinkMessage): Decoded<NetworkChange> {
  if (type === RTM_NEWLINK || type === RTM_DELLINK) {
    return body.length < LINK_HEADER_BYTES
      ? dropped("truncated")
      : decoded({ kind: "link", link: body.readInt32LE(4) });
  }
  if (type === RTM.newAddress || type === RTM.delAddress) {
    const address = decodeAddress(body);
    if (!address.ok) return address;
    const { link, ip } = address.packet;
    return decoded({ kind: "address", link, ip, removed: type === RTM.delAddress, fenced: isFenced(address.packet) });
  }
  if ((type === RTM_NEWROUTE || type === RTM_DELROUTE) && isMainDefault(body)) return decoded({ kind: "route" });
  return dropped("irrelevant");
}
