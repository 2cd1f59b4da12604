export const IPPROTO_TCP = 6;
export const IPPROTO_ICMPV6 = 58;
export const IPV6_HEADER_BYTES = 40;
export const IPV6_NEXT_HEADER_OFFSET = 6;

const IPV4_HEADER_BYTES = 20;
const DONT_FRAGMENT = 0x4000;

export interface IpPacket {
  /** 4 or 16 bytes, which decides the version. */
  readonly source: Buffer;
  readonly destination: Buffer;
  readonly protocol: number;
  readonly payload: Buffer;
}

export function encodeIp({ source, destination, protocol, payload }: IpPacket, hopLimit: number, tos = 0): Buffer {
  if (source.length !== destination.length) throw new TypeError("an IP packet needs two addresses of one family");
  const header = Buffer.alloc(source.length === 4 ? IPV4_HEADER_BYTES : IPV6_HEADER_BYTES);
  header.set(source, header.length - 2 * source.length);
  header.set(destination, header.length - source.length);
  if (source.length === 4) {
    header.writeUInt16BE(0x4500 | tos, 0);
    header.writeUInt16BE(header.length + payload.length, 2);
    header.writeUInt16BE(DONT_FRAGMENT, 6);
    header.writeUInt8(hopLimit, 8);
    header.writeUInt8(protocol, 9);
    header.writeUInt16BE(complement(sumWords(header)), 10);
  } else {
    header.writeUInt16BE(0x6000 | (tos << 4), 0);
    header.writeUInt16BE(payload.length, 4);
    header.writeUInt8(protocol, IPV6_NEXT_HEADER_OFFSET);
    header.writeUInt8(hopLimit, 7);
  }
  return Buffer.concat([header, payload]);
}

/** The checksum over the pseudo-header and payload (RFC 9293 §3.1, RFC 8200 §8.1); 0 if the payload has a good one. */
export function payloadChecksum({ source, destination, protocol, payload }: IpPacket): number {
  return complement(sumWords(source) + sumWords(destination) + protocol + payload.length + sumWords(payload));
}

/** The same with no pseudo-header. */
export function plainChecksum(payload: Buffer): number {
  return complement(sumWords(payload));
}

function sumWords(bytes: Buffer): number {
  let sum = 0;
  for (let at = 0; at < bytes.length; at += 2) sum += ((bytes[at] ?? 0) << 8) | (bytes[at + 1] ?? 0);
  return sum;
}

function complement(sum: number): number {
  let folded = sum;
  while (folded > 0xffff) folded = (folded & 0xffff) + (folded >>> 16);
  return folded ^ 0xffff;
}
