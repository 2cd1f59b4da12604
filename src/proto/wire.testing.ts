// Shared by the codecs' tests.
import fc from "fast-check";
import { ipFromBytes, macFromBytes } from "../base/address.ts";
import type { Decoded } from "./decoded.ts";

export const QUICK = { seed: 826, numRuns: 300 } as const;

export function hex(text: string): Buffer {
  return Buffer.from(text.replaceAll(/\s/g, ""), "hex");
}

/** A copy with the bytes at `offset` replaced. */
export function patched(bytes: Buffer, offset: number, replacement: string): Buffer {
  const copy = Buffer.from(bytes);
  copy.set(hex(replacement), offset);
  return copy;
}

/** Every proper prefix. */
export function truncations(bytes: Buffer): Buffer[] {
  return Array.from({ length: bytes.length }, (_, length) => bytes.subarray(0, length));
}

export function unwrap<T>(result: Decoded<T>): T {
  if (!result.ok) throw new Error(`dropped: ${result.drop}`);
  return result.packet;
}

function bytesOf(length: number): fc.Arbitrary<Buffer> {
  return fc.uint8Array({ minLength: length, maxLength: length }).map((bytes) => Buffer.from(bytes));
}

export const anyBytes = fc.uint8Array({ maxLength: 200, size: "max" }).map((bytes) => Buffer.from(bytes));
export const anyIpv4 = bytesOf(4).map((bytes) => ipFromBytes(patched(bytes, 0, "c6")));
export const anyIpv6 = bytesOf(16).map((bytes) => ipFromBytes(patched(bytes, 0, "20")));
export const anyMac = bytesOf(6).map((bytes) => macFromBytes(patched(bytes, 0, "02")));

/** Random bytes seldom get past a decoder's first check, so most of these are samples with a few bytes changed. */
export function damaged(...samples: readonly Buffer[]): fc.Arbitrary<Buffer> {
  const edits = fc.array(fc.tuple(fc.nat(), fc.nat(255)), { maxLength: 4 });
  const edited = fc.tuple(fc.constantFrom(...samples), edits).map(([sample, changes]) => {
    const copy = Buffer.from(sample);
    for (const [at, byte] of changes) copy[at % copy.length] = byte;
    return copy;
  });
  return fc.oneof({ arbitrary: edited, weight: 4 }, anyBytes, fc.constantFrom(...samples.flatMap(truncations)));
}
