// UPDATE messages (RFC 4271 §4.3, RFC 4760). We only write them.
import { type Family, familyOf, type Ip, ipToBytes } from "../../base/address.ts";
import type { Community } from "./types.ts";
import { AFI, AS_TRANS, frame, HEADER_BYTES, MAX_MESSAGE_BYTES, SAFI_UNICAST, TYPE, uint16, uint32 } from "./wire.ts";

export interface Prefix {
  readonly ip: Ip;
  readonly prefix: number;
}

/** One address, or a global IPv6 address and a link-local one (RFC 2545 §3). */
export type NextHop = readonly [Ip] | readonly [Ip, Ip];

export interface Path {
  readonly localAs: number;
  readonly isInternal: boolean;
  readonly fourByteAs: boolean;
  readonly nextHop: NextHop;
  readonly localPref: number;
  readonly communities: readonly Community[];
}

/** A message, and how many of the prefixes went into it. */
export interface Packed {
  readonly bytes: Buffer;
  readonly count: number;
}

/** With this much of communities, the other attributes and the longest prefix still fit in a message. */
export const MAX_COMMUNITY_BYTES = 3900;

const WELL_KNOWN = 0x40;
const OPTIONAL = 0x80;
const TRANSITIVE = 0xc0;
const EXTENDED_LENGTH = 0x10;
const ATTRIBUTE = {
  origin: 1,
  asPath: 2,
  nextHop: 3,
  localPref: 5,
  communities: 8,
  reach: 14,
  unreach: 15,
  as4Path: 17,
  largeCommunities: 32,
} as const;
const ORIGIN_IGP = 0;
const AS_SEQUENCE = 2;
const LONGEST_ATTRIBUTE_HEADER = 4;
const ROOM = MAX_MESSAGE_BYTES - HEADER_BYTES - 4;

function attribute(flags: number, type: number, value: readonly number[]): number[] {
  const isLong = value.length > 0xff;
  const header = isLong ? [flags | EXTENDED_LENGTH, type, ...uint16(value.length)] : [flags, type, value.length];
  return header.concat(value);
}

function update(withdrawn: readonly number[], attributes: readonly number[], reachable: readonly number[]): Buffer {
  const body = uint16(withdrawn.length).concat(withdrawn, uint16(attributes.length), attributes, reachable);
  return frame(TYPE.update, Buffer.from(body));
}

function pack(prefixes: readonly Prefix[], from: number, room: number): { list: number[]; count: number } {
  const list: number[] = [];
  let count = 0;
  for (let next = prefixes[from]; next !== undefined; next = prefixes[from + ++count]) {
    const length = Math.ceil(next.prefix / 8);
    if (list.length + 1 + length > room) break;
    const bytes = familyOf(next.ip) === 4 ? next.ip.split(".").map(Number) : [...ipToBytes(next.ip)];
    list.push(next.prefix, ...bytes.slice(0, length));
  }
  return { list, count };
}

/** All but MP_REACH_NLRI, in the order of their types. */
function encodePath(path: Path, nextHop: readonly number[] | undefined): number[] {
  const { localAs, isInternal, fourByteAs } = path;
  const widePath = [AS_SEQUENCE, 1, ...uint32(localAs)];
  const narrowPath = [AS_SEQUENCE, 1, ...uint16(localAs > 0xffff ? AS_TRANS : localAs)];
  const small = path.communities.flatMap((each) => (each.length === 2 ? each.flatMap(uint16) : []));
  const large = path.communities.flatMap((each) => (each.length === 3 ? each.flatMap(uint32) : []));
  return [
    attribute(WELL_KNOWN, ATTRIBUTE.origin, [ORIGIN_IGP]),
    attribute(WELL_KNOWN, ATTRIBUTE.asPath, isInternal ? [] : fourByteAs ? widePath : narrowPath),
    nextHop ? attribute(WELL_KNOWN, ATTRIBUTE.nextHop, nextHop) : [],
    isInternal ? attribute(WELL_KNOWN, ATTRIBUTE.localPref, uint32(path.localPref)) : [],
    small.length > 0 ? attribute(TRANSITIVE, ATTRIBUTE.communities, small) : [],
    !isInternal && !fourByteAs && localAs > 0xffff ? attribute(TRANSITIVE, ATTRIBUTE.as4Path, widePath) : [],
    large.length > 0 ? attribute(TRANSITIVE, ATTRIBUTE.largeCommunities, large) : [],
  ].flat();
}

/** Announces as many prefixes as fit, starting at `from`. */
export function encodeAnnouncement(family: Family, path: Path, prefixes: readonly Prefix[], from = 0): Packed {
  const nextHop = path.nextHop.flatMap((address) => [...ipToBytes(address)]);
  if (family === 4 && nextHop.length === 4) {
    const attributes = encodePath(path, nextHop);
    const { list, count } = pack(prefixes, from, ROOM - attributes.length);
    return { bytes: update([], attributes, list), count };
  }
  const attributes = encodePath(path, undefined);
  const head = [0, AFI[family], SAFI_UNICAST, nextHop.length, ...nextHop, 0];
  const { list, count } = pack(prefixes, from, ROOM - attributes.length - LONGEST_ATTRIBUTE_HEADER - head.length);
  // RFC 7606 §5.1: this attribute goes first.
  return { bytes: update([], attribute(OPTIONAL, ATTRIBUTE.reach, head.concat(list)).concat(attributes), []), count };
}

export function encodeWithdrawal(family: Family, prefixes: readonly Prefix[], from = 0): Packed {
  const head = [0, AFI[family], SAFI_UNICAST];
  const { list, count } = pack(prefixes, from, ROOM - LONGEST_ATTRIBUTE_HEADER - head.length);
  if (family === 4) return { bytes: update(list, [], []), count };
  return { bytes: update([], attribute(OPTIONAL, ATTRIBUTE.unreach, head.concat(list)), []), count };
}

/** RFC 4724 §2: a withdrawal of nothing. */
export function encodeEndOfRib(family: Family): Buffer {
  return encodeWithdrawal(family, []).bytes;
}
