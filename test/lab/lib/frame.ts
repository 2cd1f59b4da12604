// Written apart from buoy's own codecs, so that a mistake in them is not repeated in the instrument.
import { familyOf, type Ip, ip, ipFromBytes, ipToBytes, macFromBytes } from "../../../src/base/address.ts";

export const IPV4 = 0x0800;
export const ARP = 0x0806;
export const IPV6 = 0x86dd;
export const HELLO = 0x88b5;

const ICMPV6 = 58;
const SOLICITATION = 135;
const ADVERTISEMENT = 136;

export interface Frame {
  readonly at: number;
  /** As the host sees it. A frame that the switch then drops was still sent. */
  readonly direction: "sent" | "received";
  readonly source: string;
  readonly destination: string;
  readonly etherType: number;
  readonly kind: "hello" | "arp-request" | "arp-reply" | "solicitation" | "advertisement" | "other";
  /** ARP's sender and target addresses, or NDP's source and target. */
  readonly sender?: string;
  readonly target?: string;
  readonly bytes: Buffer;
}

export function readFrame(at: number, direction: Frame["direction"], bytes: Buffer): Frame {
  const etherType = bytes.readUInt16BE(12);
  const [destination, source] = [macFromBytes(bytes.subarray(0, 6)), macFromBytes(bytes.subarray(6, 12))];
  const frame = { at, direction, source, destination, etherType, bytes };
  const addressAt = (offset: number, length: number): string => ipFromBytes(bytes.subarray(offset, offset + length));
  if (etherType === ARP && bytes.length >= 42) {
    const kind = bytes.readUInt16BE(20) === 1 ? "arp-request" : "arp-reply";
    return { ...frame, kind, sender: addressAt(28, 4), target: addressAt(38, 4) };
  }
  const icmpType = etherType === IPV6 && bytes.length >= 78 && bytes[20] === ICMPV6 ? bytes[54] : undefined;
  if (icmpType === SOLICITATION || icmpType === ADVERTISEMENT) {
    const kind = icmpType === SOLICITATION ? "solicitation" : "advertisement";
    return { ...frame, kind, sender: addressAt(22, 16), target: addressAt(62, 16) };
  }
  return { ...frame, kind: etherType === HELLO ? "hello" : "other" };
}

const hex = (text: string): Buffer => Buffer.from(text.replace(/[\s:]/g, ""), "hex");

/** A broadcast ARP request, or a multicast neighbour solicitation, for `address` from a station that does not exist. */
export function question(mac: string, address: Ip): Buffer {
  const target = ipToBytes(address);
  if (familyOf(address) === 4) {
    const sender = ipToBytes(ip("198.18.0.254"));
    return Buffer.concat([
      hex(`ffffffffffff ${mac} 0806 0001 0800 06 04 0001 ${mac}`),
      sender,
      Buffer.alloc(6),
      target,
    ]);
  }
  const tail = target.subarray(13).toString("hex");
  const addresses = Buffer.concat([ipToBytes(ip("fe80::254")), hex(`ff02 0000 0000 0000 0000 0001 ff ${tail}`)]);
  const message = Buffer.concat([hex("87 00 0000 00000000"), target, hex(`01 01 ${mac}`)]);
  message.writeUInt16BE(checksum(Buffer.concat([addresses, hex("00000020 0000003a"), message])), 2);
  return Buffer.concat([hex(`3333ff${tail} ${mac} 86dd 60000000 0020 3a ff`), addresses, message]);
}

function checksum(bytes: Buffer): number {
  let sum = 0;
  for (let offset = 0; offset < bytes.length; offset += 2) sum += bytes.readUInt16BE(offset);
  return 0xffff - (sum % 0xffff);
}
