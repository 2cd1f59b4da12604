// The link that carries a virtual MAC, and the IPv4 settings that it needs, in the layouts of linux/if_link.h.
import { type Mac, macToBytes } from "../base/address.ts";
import {
  ADDRESS_FAMILY,
  decodeAttributes,
  encodeAttribute,
  encodeUint32,
  type NetlinkRequest,
  NLM_F_ACK,
  NLM_F_CREATE,
  readUint32,
} from "./netlink.ts";

const RTM = { newLink: 16, delLink: 17 } as const;
const HEADER_BYTES = 16;
const NLM_F_EXCL = 0x200;
const IFF_UP = 1;
const IFLA = { address: 1, name: 3, parent: 5, info: 18, families: 26 } as const;
const INFO = { kind: 1, data: 2 } as const;
const MACVLAN_MODE = 1;
/** In private mode the parent would not hear another master, whose frames come from the macvlan's own MAC. */
const MODE_VEPA = 2;
const INET_CONF = 1;
const INET6_ADDR_GEN_MODE = 8;
const ADDR_GEN_NONE = 1;
const SETTING = { rp_filter: 8, arp_announce: 18, arp_ignore: 19 } as const;

export type Ipv4Settings = Partial<Record<keyof typeof SETTING, number>>;

function header(index: number, up?: boolean): Buffer {
  return encodeUint32(0, index, up ? IFF_UP : 0, up === undefined ? 0 : IFF_UP);
}

const nest = (type: number, ...parts: Buffer[]): Buffer => encodeAttribute(type, Buffer.concat(parts));
const change = (...parts: Buffer[]): NetlinkRequest => ({
  type: RTM.newLink,
  flags: NLM_F_ACK,
  body: Buffer.concat(parts),
});

export function addMacvlanRequest(name: string, parent: number, mac: Mac): NetlinkRequest {
  const mode = nest(INFO.data, encodeAttribute(MACVLAN_MODE, encodeUint32(MODE_VEPA)));
  const { body } = change(
    header(0),
    encodeAttribute(IFLA.name, Buffer.from(`${name}\0`)),
    encodeAttribute(IFLA.parent, encodeUint32(parent)),
    encodeAttribute(IFLA.address, macToBytes(mac)),
    nest(IFLA.info, encodeAttribute(INFO.kind, Buffer.from("macvlan")), mode),
  );
  return { type: RTM.newLink, flags: NLM_F_ACK | NLM_F_CREATE | NLM_F_EXCL, body };
}

export function removeLinkRequest(index: number): NetlinkRequest {
  return { type: RTM.delLink, flags: NLM_F_ACK, body: header(index) };
}

export function setUpRequest(index: number, up: boolean): NetlinkRequest {
  return change(header(index, up));
}

/** Every member would make the same link-local address from the virtual MAC. */
export function noLinkLocalRequest(index: number): NetlinkRequest {
  const mode = encodeAttribute(INET6_ADDR_GEN_MODE, Buffer.of(ADDR_GEN_NONE));
  return change(header(index), nest(IFLA.families, nest(ADDRESS_FAMILY[6], mode)));
}

/** Unlike /proc/sys, this works where that is mounted read-only. */
export function setIpv4Request(index: number, settings: Ipv4Settings): NetlinkRequest {
  const values = Object.entries(settings).map(([name, value]) =>
    encodeAttribute(SETTING[name as keyof Ipv4Settings], encodeUint32(value)),
  );
  return change(header(index), nest(IFLA.families, nest(ADDRESS_FAMILY[4], nest(INET_CONF, ...values))));
}

/** From the answer to a `linksRequest`. Undefined if it is not there. */
export function readIpv4Setting(body: Buffer, name: keyof Ipv4Settings): number | undefined {
  const inner = (bytes: Buffer | undefined, skip: number, type: number): Buffer | undefined => {
    const attributes = bytes && decodeAttributes(bytes, skip);
    return attributes?.ok ? attributes.packet.get(type) : undefined;
  };
  const ipv4 = inner(inner(body, HEADER_BYTES, IFLA.families), 0, ADDRESS_FAMILY[4]);
  const attributes = ipv4 && decodeAttributes(ipv4, 0);
  // The kernel is told them as attributes, and reports them as an array.
  return attributes?.ok ? readUint32(attributes.packet, INET_CONF, 4 * (SETTING[name] - 1)) : undefined;
}
