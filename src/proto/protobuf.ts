// As much of Protocol Buffers as etcd's messages need: varints and length-delimited fields.
import { type Decoded, decoded, dropped } from "./decoded.ts";

type Value = bigint | number | string | Uint8Array;
/** A field's number and its value. A nested message is given as its bytes. */
export type Field = readonly [number, Value];

const WIRE = { varint: 0, fixed64: 1, bytes: 2, fixed32: 5 } as const;
const MAX_VARINT_BYTES = 10;

function varint(value: bigint | number): Buffer {
  const bytes: number[] = [];
  let rest = BigInt.asUintN(64, BigInt(value));
  for (; rest > 0x7fn; rest >>= 7n) bytes.push(Number(rest & 0x7fn) | 0x80);
  return Buffer.from([...bytes, Number(rest)]);
}

export function encodeMessage(...fields: readonly Field[]): Buffer {
  return Buffer.concat(
    fields.flatMap(([number, value]) => {
      if (typeof value === "bigint" || typeof value === "number") return [varint(number * 8), varint(value)];
      const bytes = typeof value === "string" ? Buffer.from(value) : value;
      return [varint(number * 8 + WIRE.bytes), varint(bytes.length), bytes];
    }),
  );
}

/** A field that is absent, or of another type, has its default value. */
export class Message {
  readonly #fields: readonly (readonly [number, bigint | Buffer])[];

  constructor(fields: readonly (readonly [number, bigint | Buffer])[]) {
    this.#fields = fields;
  }

  int(number: number): bigint {
    const value = this.#fields.findLast(([each]) => each === number)?.[1];
    return typeof value === "bigint" ? value : 0n;
  }

  bytes(number: number): Buffer {
    return this.#all(number).at(-1) ?? Buffer.alloc(0);
  }

  /** Undefined if one of them is damaged. */
  messages(number: number): Message[] | undefined {
    const all = this.#all(number).map(decodeMessage);
    return all.every((each) => each.ok) ? all.map(({ packet }) => packet) : undefined;
  }

  #all(number: number): Buffer[] {
    return this.#fields.flatMap(([each, value]) => (each === number && typeof value !== "bigint" ? [value] : []));
  }
}

export function decodeMessage(bytes: Buffer): Decoded<Message> {
  let at = 0;
  const readVarint = (): bigint | undefined => {
    let value = 0n;
    for (let index = 0; index < MAX_VARINT_BYTES && at < bytes.length; index++) {
      const byte = bytes.readUInt8(at++);
      value |= BigInt(byte & 0x7f) << BigInt(7 * index);
      if (byte < 0x80) return BigInt.asIntN(64, value);
    }
    return undefined;
  };
  const fields: [number, bigint | Buffer][] = [];
  while (at < bytes.length) {
    const tag = readVarint();
    if (tag === undefined) return dropped("truncated");
    const [number, wire] = [Number(tag >> 3n), Number(tag & 7n)];
    if (!Object.values<number>(WIRE).includes(wire)) return dropped("bad-wire-type");
    const value = wire === WIRE.fixed64 ? 8n : wire === WIRE.fixed32 ? 4n : readVarint();
    if (value === undefined) return dropped("truncated");
    if (wire === WIRE.varint) {
      fields.push([number, value]);
      continue;
    }
    if (value < 0n || value > bytes.length - at) return dropped("truncated");
    if (wire === WIRE.bytes) fields.push([number, bytes.subarray(at, at + Number(value))]);
    at += Number(value);
  }
  return decoded(new Message(fields));
}
