import { type Family, familyOf, hostPrefix, type Ip, ipFromBytes, ipToBytes, parseIp } from "./address.ts";
import { remembering } from "./remember.ts";

/** Consecutive addresses of one family, both ends included. Its size costs nothing. */
export interface Range {
  readonly family: Family;
  readonly first: bigint;
  readonly last: bigint;
}

const bitsOf = (family: Family): number => (family === 4 ? 32 : 128);

const [DOT, ZERO] = [46, 48];

/** A pass over the Services asks this several times of each address, and the library's parser is slow. */
const ipv6ToNumber = remembering((address: Ip) => BigInt(`0x${ipToBytes(address).toString("hex")}`), 32_768);

export function ipToNumber(address: Ip): bigint {
  if (familyOf(address) === 6) return ipv6ToNumber(address);
  let [whole, part] = [0, 0];
  for (let at = 0; at < address.length; at++) {
    const code = address.charCodeAt(at);
    if (code === DOT) whole = (whole + part) * 256;
    part = code === DOT ? 0 : part * 10 + code - ZERO;
  }
  return BigInt(whole + part);
}

export function ipFromNumber(number: bigint, family: Family): Ip {
  return ipFromBytes(Buffer.from(number.toString(16).padStart(bitsOf(family) / 4, "0"), "hex"));
}

/** The subnet of that length around `address`; by default the address alone. */
export function subnet(address: Ip, prefix: number = hostPrefix(address)): Range {
  const family = familyOf(address);
  const hostBits = (1n << BigInt(bitsOf(family) - prefix)) - 1n;
  const first = ipToNumber(address) & ~hostBits;
  return { family, first, last: first | hostBits };
}

/** `192.0.2.7/24`, with the host bits kept. */
export function parsePrefixed(text: string): { readonly ip: Ip; readonly prefix: number } | undefined {
  const [, address = "", length = ""] = /^([^/]+)\/(0|[1-9]\d{0,2})$/.exec(text.trim()) ?? [];
  const ip = parseIp(address);
  return ip && Number(length) <= hostPrefix(ip) ? { ip, prefix: Number(length) } : undefined;
}

export function parseCidr(text: string): Range | undefined {
  const parsed = parsePrefixed(text);
  return parsed && subnet(parsed.ip, parsed.prefix);
}

/** `first-last`, in one family and in order. Spaces around either are allowed. */
export function parseSpan(text: string): Range | undefined {
  const ends = text.split("-").map((end) => parseIp(end.trim()));
  const [from, to] = ends;
  if (ends.length !== 2 || !from || !to || familyOf(from) !== familyOf(to)) return undefined;
  const range = { family: familyOf(from), first: ipToNumber(from), last: ipToNumber(to) };
  return range.first <= range.last ? range : undefined;
}

/** A CIDR, a span, or a single address. */
export function parseRange(text: string): Range | undefined {
  const single = parseIp(text.trim());
  return single ? subnet(single) : (parseCidr(text) ?? parseSpan(text));
}

export function sizeOf({ first, last }: Range): bigint {
  return last - first + 1n;
}

export function contains(range: Range, address: Ip): boolean {
  return holding(address)(range);
}

/** `contains`, for one address and many ranges. */
export function holding(address: Ip): (range: Range) => boolean {
  const [family, number] = [familyOf(address), ipToNumber(address)];
  return (range) => range.family === family && range.first <= number && number <= range.last;
}

export function covers(outer: Range, inner: Range): boolean {
  return outer.family === inner.family && outer.first <= inner.first && inner.last <= outer.last;
}

export function intersection(a: Range, b: Range): Range | undefined {
  const { first } = a.first > b.first ? a : b;
  const { last } = a.last < b.last ? a : b;
  return a.family === b.family && first <= last ? { family: a.family, first, last } : undefined;
}

export function byStart(a: Range, b: Range): number {
  return a.family - b.family || (a.first < b.first ? -1 : a.first > b.first ? 1 : 0);
}

/** The prefix length, if the range is exactly one subnet. */
export function prefixOf(range: Range): number | undefined {
  const size = sizeOf(range);
  const isSubnet = (size & (size - 1n)) === 0n && range.first % size === 0n;
  return isSubnet ? bitsOf(range.family) - (size.toString(2).length - 1) : undefined;
}

/** The shortest spelling that `parseRange` reads back. */
export function formatRange(range: Range): string {
  const first = ipFromNumber(range.first, range.family);
  if (range.first === range.last) return first;
  const prefix = prefixOf(range);
  return prefix === undefined ? `${first}-${ipFromNumber(range.last, range.family)}` : `${first}/${prefix}`;
}
