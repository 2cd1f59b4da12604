// WireGuard's generic netlink family, in the layouts of linux/genetlink.h and linux/wireguard.h.

import { familyOf, hostPrefix, type Ip, ipFromBytes, ipToBytes } from "../base/address.ts";
import { type Decoded, decoded, dropped } from "./decoded.ts";
import {
  ADDRESS_FAMILY,
  align,
  decodeAttributes,
  encodeAttribute,
  encodeUint32,
  type NetlinkRequest,
  NLM_F_ACK,
  NLM_F_DUMP,
  nest,
} from "./netlink.ts";

export interface AllowedIp {
  readonly ip: Ip;
  readonly prefix: number;
}

/** All that buoy reads of a peer. There is no place for a secret. */
export interface Peer {
  /** In base64, as `wg` prints it. */
  readonly publicKey: string;
  readonly allowed: readonly AllowedIp[];
}

/** A sentence for a public key, so that nobody has the private one. */
export const SCRATCH_KEY = Buffer.from("buoy's scratch peer has no owner").toString("base64");
/** For one request, whose list of peers must fit an attribute's 64 KiB. */
export const MAX_ENTRIES = 500;

export function hostEntry(ip: Ip): AllowedIp {
  return { ip, prefix: hostPrefix(ip) };
}

const KEY_BYTES = 32;
const HEADER_BYTES = 4;
const CONTROLLER = { id: 0x10, getFamily: 3, familyId: 1, familyName: 2 } as const;
const COMMAND = { get: 0, set: 1 } as const;
const DEVICE = { link: 1, peers: 8 } as const;
const PEER = { publicKey: 1, flags: 3, allowed: 9 } as const;
const ALLOWED = { family: 1, address: 2, prefix: 3 } as const;
const WGPEER_F = { removeMe: 0x1, updateOnly: 0x4 } as const;

const header = (command: number): Buffer => Buffer.of(command, 1, 0, 0);

export function familyRequest(): NetlinkRequest {
  const name = encodeAttribute(CONTROLLER.familyName, Buffer.from("wireguard\0"));
  return { type: CONTROLLER.id, flags: NLM_F_ACK, body: Buffer.concat([header(CONTROLLER.getFamily), name]) };
}

export function decodeFamily(body: Buffer): Decoded<number> {
  const attributes = decodeAttributes(body, HEADER_BYTES);
  if (!attributes.ok) return attributes;
  const id = attributes.packet.get(CONTROLLER.familyId);
  return id?.length === 2 ? decoded(id.readUInt16LE()) : dropped("missing-attribute");
}

/** The answer always has the private and preshared keys: there is no asking for less. */
export function deviceRequest(family: number, link: number): NetlinkRequest {
  const body = Buffer.concat([header(COMMAND.get), encodeAttribute(DEVICE.link, encodeUint32(link))]);
  return { type: family, flags: NLM_F_DUMP, body };
}

/** Adds entries to a peer that exists, which takes them from any other peer. Its other entries stay. */
export function allowRequest(
  family: number,
  link: number,
  publicKey: string,
  entries: readonly AllowedIp[],
): NetlinkRequest {
  return setRequest(family, link, encodePeer(publicKey, WGPEER_F.updateOnly, entries));
}

/** Before Linux 6.16 an entry can be removed only with all of its peer's, so these go to a peer that then goes. */
export function forgetRequest(family: number, link: number, entries: readonly AllowedIp[]): NetlinkRequest {
  return setRequest(family, link, encodePeer(SCRATCH_KEY, 0, entries), encodePeer(SCRATCH_KEY, WGPEER_F.removeMe, []));
}

export function encodePeer(publicKey: string, flags: number, entries: readonly AllowedIp[], ...more: Buffer[]): Buffer {
  const allowed = entries.map(({ ip, prefix }) =>
    nest(
      0,
      encodeAttribute(ALLOWED.family, Buffer.of(ADDRESS_FAMILY[familyOf(ip)], 0)),
      encodeAttribute(ALLOWED.address, ipToBytes(ip)),
      encodeAttribute(ALLOWED.prefix, Buffer.of(prefix)),
    ),
  );
  return nest(
    0,
    encodeAttribute(PEER.publicKey, Buffer.from(publicKey, "base64")),
    encodeAttribute(PEER.flags, encodeUint32(flags)),
    ...(allowed.length > 0 ? [nest(PEER.allowed, ...allowed)] : []),
    ...more,
  );
}

export function setRequest(family: number, link: number, ...peers: Buffer[]): NetlinkRequest {
  const device = encodeAttribute(DEVICE.link, encodeUint32(link));
  return {
    type: family,
    flags: NLM_F_ACK,
    body: Buffer.concat([header(COMMAND.set), device, nest(DEVICE.peers, ...peers)]),
  };
}

/** Reads one message of a dump, and wipes it. A peer with many entries comes again in the next message. */
export function takePeers(body: Buffer): Decoded<Peer[]> {
  try {
    const device = decodeAttributes(body, HEADER_BYTES);
    return device.ok ? decodeList(device.packet.get(DEVICE.peers), decodePeer) : device;
  } finally {
    body.fill(0);
  }
}

function decodePeer(bytes: Buffer): Decoded<Peer> {
  const attributes = decodeAttributes(bytes, 0);
  if (!attributes.ok) return attributes;
  const key = attributes.packet.get(PEER.publicKey);
  if (key?.length !== KEY_BYTES) return dropped("missing-attribute");
  const allowed = decodeList(attributes.packet.get(PEER.allowed), decodeAllowed);
  return allowed.ok ? decoded({ publicKey: key.toString("base64"), allowed: allowed.packet }) : allowed;
}

function decodeAllowed(bytes: Buffer): Decoded<AllowedIp> {
  const attributes = decodeAttributes(bytes, 0);
  if (!attributes.ok) return attributes;
  const address = attributes.packet.get(ALLOWED.address);
  const prefix = attributes.packet.get(ALLOWED.prefix)?.[0];
  if (prefix === undefined || (address?.length !== 4 && address?.length !== 16)) return dropped("missing-attribute");
  return prefix > address.length * 8 ? dropped("bad-prefix") : decoded({ ip: ipFromBytes(address), prefix });
}

/** The items of a list all have one type, so a map of attributes would keep only the last. */
function decodeList<T>(list: Buffer | undefined, decodeItem: (bytes: Buffer) => Decoded<T>): Decoded<T[]> {
  const items: T[] = [];
  for (let at = 0; list && at < list.length; ) {
    if (at + HEADER_BYTES > list.length) return dropped("truncated");
    const length = list.readUInt16LE(at);
    if (length < HEADER_BYTES) return dropped("bad-length");
    if (at + length > list.length) return dropped("truncated");
    const item = decodeItem(list.subarray(at + HEADER_BYTES, at + length));
    if (!item.ok) return item;
    items.push(item.packet);
    at += align(length);
  }
  return decoded(items);
}
