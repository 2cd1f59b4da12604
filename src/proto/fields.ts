import { isUtf8 } from "node:buffer";
import { type Ip, ipFromBytes, ipToBytes, type Mac, macFromBytes, macToBytes } from "../base/address.ts";
import { remembering } from "../base/remember.ts";
import { type Decoded, decoded, dropped } from "./decoded.ts";
import type { Field } from "./frame.ts";

export const MAX_U48 = 2 ** 48 - 1;
const MOST = { 1: 0xff, 2: 0xffff, 4: 0xffff_ffff, 6: MAX_U48 } as const;

const textBytes = remembering((text: string) => [...Buffer.from(text)]);
const ipBytes = remembering((address: Ip) => [...ipToBytes(address)]);
const macBytes = remembering((address: Mac) => [...macToBytes(address)]);

/** Builds one field's value. Numbers saturate, so that no age or counter can make encoding fail. */
export class FieldWriter {
  readonly #bytes: number[] = [];

  uint(value: number, size: 1 | 2 | 4 | 6): this {
    const whole = Math.min(Math.max(0, Math.round(value)), MOST[size]);
    if (size === 6) return this.uint(Math.floor(whole / 0x1_0000_0000), 2).uint(whole >>> 0, 4);
    for (let shift = 8 * (size - 1); shift >= 0; shift -= 8) this.#bytes.push((whole >>> shift) & 0xff);
    return this;
  }

  /** The first argument is the lowest bit. */
  flags(...bits: boolean[]): this {
    return this.uint(
      bits.reduce((sum, bit, index) => sum | (Number(bit) << index), 0),
      1,
    );
  }

  text(value: string): this {
    return this.#counted(textBytes(value));
  }

  ip(value: Ip): this {
    return this.#counted(ipBytes(value));
  }

  mac(value: Mac): this {
    this.#bytes.push(...macBytes(value));
    return this;
  }

  as(type: number): Field {
    return { type, value: this.#bytes };
  }

  #counted(bytes: readonly number[]): this {
    if (bytes.length > 255) throw new RangeError(`${bytes.length} bytes do not fit a counted string`);
    this.#bytes.push(bytes.length, ...bytes);
    return this;
  }
}

class Malformed extends Error {}
// One instance, so that a flood of bad frames builds no stack traces.
const MALFORMED = new Malformed();

/** Reads one field's value inside `reading`. Bytes left over are a later release's additions. */
export class FieldReader {
  readonly #bytes: Buffer;
  #at = 0;

  constructor(bytes: Buffer) {
    this.#bytes = bytes;
  }

  get more(): boolean {
    return this.#at < this.#bytes.length;
  }

  uint(size: 1 | 2 | 4 | 6): number {
    return this.#bytes.readUIntBE(this.#skip(size), size);
  }

  flags(): (bit: number) => boolean {
    const byte = this.uint(1);
    return (bit) => (byte & (1 << bit)) !== 0;
  }

  text(): string {
    const bytes = this.#take(this.uint(1));
    if (!isUtf8(bytes)) throw MALFORMED;
    return bytes.toString();
  }

  ip(): Ip {
    const bytes = this.#take(this.uint(1));
    if (bytes.length !== 4 && bytes.length !== 16) throw MALFORMED;
    return ipFromBytes(bytes);
  }

  mac(): Mac {
    return macFromBytes(this.#take(6));
  }

  #take(size: number): Buffer {
    return this.#bytes.subarray(this.#skip(size), this.#at);
  }

  #skip(size: number): number {
    const start = this.#at;
    this.#at += size;
    if (this.#at > this.#bytes.length) throw MALFORMED;
    return start;
  }
}

/** Runs `read`, and turns a short field, or a result of undefined, into a drop. */
export function reading<T>(read: () => T | undefined): Decoded<T> {
  try {
    const packet = read();
    return packet === undefined ? dropped("malformed") : decoded(packet);
  } catch (error) {
    if (error === MALFORMED) return dropped("malformed");
    throw error;
  }
}
