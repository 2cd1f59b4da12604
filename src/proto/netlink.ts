// Netlink is in the host's byte order, which is little-endian on both x64 and arm64.
import { type Family, type Ip, ipFromBytes } from "../base/address.ts";
import { type Decoded, decoded, dropped } from "./decoded.ts";

export const NETLINK_HEADER_BYTES = 16;
export const NETLINK_TYPE_OFFSET = 4;

export const NLM_F_ACK = 0x4;
export const NLM_F_DUMP_INTR = 0x10;
export const NLM_F_REPLACE = 0x100;
export const NLM_F_DUMP = 0x300;
export const NLM_F_CREATE = 0x400;
/** With NLM_F_EXCL: it fails with EEXIST rather than replace anything. */
export const NLM_F_CREATE_NEW = NLM_F_CREATE | 0x200;

/** The kernel's AF_INET and AF_INET6. */
export const ADDRESS_FAMILY = { 4: 2, 6: 10 } as const satisfies Record<Family, number>;

const NLM_F_REQUEST = 0x1;
const NLM_F_CAPPED = 0x100;
const NLM_F_ACK_TLVS = 0x200;
const NLMSG_ERROR = 2;
const NLMSG_DONE = 3;
const NLMSGERR_ATTR_MSG = 1;
const ATTRIBUTE_HEADER_BYTES = 4;
const NLA_F_NESTED = 0x8000;
/** The two bits above mark nesting and byte order. */
const ATTRIBUTE_TYPE_MASK = 0x3fff;

export interface NetlinkRequest {
  readonly type: number;
  readonly flags: number;
  readonly body: Buffer;
}

export interface NetlinkMessage extends NetlinkRequest {
  readonly sequence: number;
}

/** How the kernel ended its answer. */
export interface Outcome {
  /** Positive, or 0 for success. */
  readonly errno: number;
  /** The kernel's own explanation, from an extended acknowledgement. */
  readonly text: string | undefined;
}

export type Attributes = ReadonlyMap<number, Buffer>;

export function familyFrom(addressFamily: number | undefined): Family | undefined {
  if (addressFamily === ADDRESS_FAMILY[4]) return 4;
  return addressFamily === ADDRESS_FAMILY[6] ? 6 : undefined;
}

export function align(length: number): number {
  return Math.ceil(length / 4) * 4;
}

export function encodeRequest({ type, flags, body }: NetlinkRequest, sequence: number): Buffer {
  const bytes = Buffer.alloc(NETLINK_HEADER_BYTES + body.length);
  bytes.writeUInt32LE(bytes.length, 0);
  bytes.writeUInt16LE(type, NETLINK_TYPE_OFFSET);
  bytes.writeUInt16LE(flags | NLM_F_REQUEST, 6);
  bytes.writeUInt32LE(sequence, 8);
  bytes.set(body, NETLINK_HEADER_BYTES);
  return bytes;
}

/** The bodies are views into `datagram`. */
export function decodeMessages(datagram: Buffer): Decoded<NetlinkMessage[]> {
  const messages: NetlinkMessage[] = [];
  let at = 0;
  do {
    if (at + NETLINK_HEADER_BYTES > datagram.length) return dropped("truncated");
    const length = datagram.readUInt32LE(at);
    if (length < NETLINK_HEADER_BYTES) return dropped("bad-length");
    if (at + length > datagram.length) return dropped("truncated");
    messages.push({
      type: datagram.readUInt16LE(at + NETLINK_TYPE_OFFSET),
      flags: datagram.readUInt16LE(at + 6),
      sequence: datagram.readUInt32LE(at + 8),
      body: datagram.subarray(at + NETLINK_HEADER_BYTES, at + length),
    });
    at += align(length);
  } while (at < datagram.length);
  return decoded(messages);
}

/** Whether this is an acknowledgement, an error or the end of a dump. */
export function isOutcome({ type }: NetlinkMessage): boolean {
  return type === NLMSG_ERROR || type === NLMSG_DONE;
}

export function decodeOutcome({ type, flags, body }: NetlinkMessage): Decoded<Outcome> {
  let end = 4;
  if (type === NLMSG_ERROR) {
    // The request is echoed: its header always, its body unless capped.
    if (body.length < end + NETLINK_HEADER_BYTES) return dropped("truncated");
    end += flags & NLM_F_CAPPED ? NETLINK_HEADER_BYTES : align(body.readUInt32LE(end));
  }
  if (body.length < 4) return dropped("truncated");
  const errno = Math.max(0, -body.readInt32LE(0));
  const extras = flags & NLM_F_ACK_TLVS ? decodeAttributes(body, end) : undefined;
  return decoded({ errno, text: extras?.ok ? readText(extras.packet, NLMSGERR_ATTR_MSG) : undefined });
}

export function encodeAttribute(type: number, value: Uint8Array): Buffer {
  const length = ATTRIBUTE_HEADER_BYTES + value.length;
  const bytes = Buffer.alloc(align(length));
  bytes.writeUInt16LE(length, 0);
  bytes.writeUInt16LE(type, 2);
  bytes.set(value, ATTRIBUTE_HEADER_BYTES);
  return bytes;
}

export function nest(type: number, ...attributes: Buffer[]): Buffer {
  return encodeAttribute(type | NLA_F_NESTED, Buffer.concat(attributes));
}

export function encodeUint32(...values: readonly number[]): Buffer {
  const bytes = Buffer.alloc(4 * values.length);
  for (const [index, value] of values.entries()) bytes.writeUInt32LE(value, 4 * index);
  return bytes;
}

/** Reads the attributes that follow a fixed header, and so also shows that the header is whole. */
export function decodeAttributes(bytes: Buffer, headerBytes: number): Decoded<Attributes> {
  if (bytes.length < headerBytes) return dropped("truncated");
  const attributes = new Map<number, Buffer>();
  for (let at = headerBytes; at < bytes.length; ) {
    if (at + ATTRIBUTE_HEADER_BYTES > bytes.length) return dropped("truncated");
    const length = bytes.readUInt16LE(at);
    if (length < ATTRIBUTE_HEADER_BYTES) return dropped("bad-length");
    if (at + length > bytes.length) return dropped("truncated");
    const type = bytes.readUInt16LE(at + 2) & ATTRIBUTE_TYPE_MASK;
    attributes.set(type, bytes.subarray(at + ATTRIBUTE_HEADER_BYTES, at + length));
    at += align(length);
  }
  return decoded(attributes);
}

/** The attributes nested in one. Undefined if it is absent or damaged. */
export function inside(attributes: Attributes | undefined, type: number): Attributes | undefined {
  const bytes = attributes?.get(type);
  const parsed = bytes && decodeAttributes(bytes, 0);
  return parsed?.ok ? parsed.packet : undefined;
}

export function readIp(bytes: Buffer | undefined): Ip | undefined {
  return bytes?.length === 4 || bytes?.length === 16 ? ipFromBytes(bytes) : undefined;
}

export function readUint32(attributes: Attributes, type: number, offset = 0): number | undefined {
  const value = attributes.get(type);
  return value !== undefined && value.length >= offset + 4 ? value.readUInt32LE(offset) : undefined;
}

export function readText(attributes: Attributes, type: number): string | undefined {
  const value = attributes.get(type);
  if (value === undefined) return undefined;
  const end = value.indexOf(0);
  return value.toString("utf8", 0, end < 0 ? value.length : end);
}
