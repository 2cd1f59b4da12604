import { type Mac, macFromBytes, macToBytes } from "../base/address.ts";
import { remembering } from "../base/remember.ts";
import { type Decoded, decoded, dropped } from "./decoded.ts";

export const ETHERTYPE_ARP = 0x0806;
export const ETHERTYPE_IPV6 = 0x86dd;
export const ETHERNET_HEADER_BYTES = 14;
export const ZERO_MAC = "00:00:00:00:00:00" as Mac;

/** Not every driver pads, and switches drop runts. The hardware adds the 4-byte check sequence. */
const MIN_FRAME_BYTES = 60;

const macBytes = remembering(macToBytes);

export interface EthernetFrame {
  readonly to: Mac;
  readonly from: Mac;
  readonly type: number;
  /** When decoded, a view into the frame that includes any padding. */
  readonly payload: Buffer;
}

export function encodeEthernet({ to, from, type, payload }: EthernetFrame): Buffer {
  const length = ETHERNET_HEADER_BYTES + payload.length;
  const frame = Buffer.allocUnsafe(Math.max(MIN_FRAME_BYTES, length));
  if (length < MIN_FRAME_BYTES) frame.fill(0);
  frame.set(macBytes(to), 0);
  frame.set(macBytes(from), 6);
  frame.writeUInt16BE(type, 12);
  frame.set(payload, ETHERNET_HEADER_BYTES);
  return frame;
}

export function decodeEthernet(frame: Buffer): Decoded<EthernetFrame> {
  if (frame.length < ETHERNET_HEADER_BYTES) return dropped("truncated");
  return decoded({
    to: macFromBytes(frame.subarray(0, 6)),
    from: macFromBytes(frame.subarray(6, 12)),
    type: frame.readUInt16BE(12),
    payload: frame.subarray(ETHERNET_HEADER_BYTES),
  });
}

/** Whether one station could own this address. */
export function isUnicastMac(address: Mac): boolean {
  return address !== ZERO_MAC && (Number.parseInt(address.slice(0, 2), 16) & 1) === 0;
}
