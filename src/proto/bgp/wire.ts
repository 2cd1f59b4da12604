// What BGP's messages have in common.
import type { Family } from "../../base/address.ts";

export const MARKER_BYTES = 16;
export const HEADER_BYTES = 19;
export const MAX_MESSAGE_BYTES = 4096;
export const TYPE = { open: 1, update: 2, notification: 3, keepalive: 4, refresh: 5 } as const;
export const AFI = { 4: 1, 6: 2 } as const satisfies Record<Family, number>;
export const SAFI_UNICAST = 1;
/** Stands for an AS that does not fit in two bytes (RFC 6793). */
export const AS_TRANS = 23456;
export const FAMILIES: readonly Family[] = [4, 6];

export interface Notification {
  readonly code: number;
  readonly subcode: number;
  readonly data: Buffer;
}

/** A bad message, and the NOTIFICATION that answers it. */
export interface Refusal {
  readonly ok: false;
  /** Completes "the peer sent …". */
  readonly what: string;
  readonly notification: Notification;
}

export type Read<T> = { readonly ok: true; readonly value: T } | Refusal;

export function notification(code: number, subcode: number, data: Iterable<number> = []): Notification {
  return { code, subcode, data: Buffer.from([...data]) };
}

export function refuse(code: number, subcode: number, what: string, data?: Iterable<number>): Refusal {
  return { ok: false, what, notification: notification(code, subcode, data) };
}

export function familyOfAfi(afi: number, safi: number | undefined): Family | undefined {
  return safi === SAFI_UNICAST ? FAMILIES.find((family) => AFI[family] === afi) : undefined;
}

export function uint16(value: number): number[] {
  return [(value >>> 8) & 0xff, value & 0xff];
}

export function uint32(value: number): number[] {
  return [...uint16(value >>> 16), ...uint16(value)];
}

export function frame(type: number, ...parts: readonly Uint8Array[]): Buffer {
  const bytes = Buffer.concat([Buffer.alloc(HEADER_BYTES, 0xff), ...parts]);
  bytes.writeUInt16BE(bytes.length, MARKER_BYTES);
  bytes[HEADER_BYTES - 1] = type;
  return bytes;
}
