// The format is specified in docs/hello.md.
import { createHmac, timingSafeEqual } from "node:crypto";
import { type Mac, macToBytes } from "../base/address.ts";

const MARKER = 0x01;
const SESSION_BYTES = 8;
const HEAD_BYTES = 1 + SESSION_BYTES + 6 + 1;
const TAG_BYTES = 16;
const MAX_ECHOES = 16;
const ECHO_FOR_MS = 5000;
/** Each restart of a member adds a session. Past this many we start a new one of our own, and forget them all. */
const MAX_SESSIONS = 4096;

/** `new`: signed, but not yet shown to be of the present. Our next frame lets the sender show it. */
export type Opened = "ok" | "unsigned" | "bad-signature" | "replayed" | "new" | "unproven";

export function isSealed(bytes: Buffer, length: number): boolean {
  return bytes[length] === MARKER && bytes.length >= length + HEAD_BYTES + TAG_BYTES;
}

/**
 * Signs frames and refuses replays without trusting any clock. Each process picks a random session and numbers
 * its frames. A sender is believed once it has echoed our session, which no recording from before our start can do.
 */
export class Seal {
  /** The first signs, and any verifies, so that a key can be changed one node at a time. */
  keys: readonly [Buffer, ...Buffer[]];
  readonly #random: (bytes: number) => Buffer;
  #session: Buffer;
  #counter = 0;
  /** The highest counter of each proven session. */
  readonly #proven = new Map<string, number>();
  /** When each session was last heard, in the order in which they are next echoed. */
  readonly #heard = new Map<string, number>();

  constructor(keys: Seal["keys"], random: (bytes: number) => Buffer) {
    this.keys = keys;
    this.#random = random;
    this.#session = random(SESSION_BYTES);
  }

  sign(frame: Buffer, from: Mac, now: number): Buffer {
    const echoes = this.#nextEchoes(now);
    const head = Buffer.alloc(HEAD_BYTES);
    head[0] = MARKER;
    head.set(this.#session, 1);
    head.writeUIntBE(++this.#counter, 1 + SESSION_BYTES, 6);
    head[HEAD_BYTES - 1] = echoes.length;
    const signed = Buffer.concat([frame, head, Buffer.from(echoes.join(""), "hex")]);
    return Buffer.concat([signed, tagOf(this.keys[0], from, signed)]);
  }

  /** The seal starts at `length`, where the frame's fields end. */
  open(bytes: Buffer, length: number, from: Mac, now: number): Opened {
    if (bytes[length] !== MARKER) return "unsigned";
    const echoesAt = length + HEAD_BYTES;
    const tagAt = echoesAt + (bytes[echoesAt - 1] ?? 0) * SESSION_BYTES;
    if (tagAt + TAG_BYTES > bytes.length) return "bad-signature";
    const tag = bytes.subarray(tagAt, tagAt + TAG_BYTES);
    if (!this.keys.some((key) => timingSafeEqual(tag, tagOf(key, from, bytes.subarray(0, tagAt)))))
      return "bad-signature";
    const session = bytes.toString("hex", length + 1, length + 1 + SESSION_BYTES);
    const counter = bytes.readUIntBE(length + 1 + SESSION_BYTES, 6);
    const highest = this.#proven.get(session);
    if (counter <= (highest ?? 0) || session === this.#session.toString("hex")) return "replayed";
    const known = this.#heard.has(session);
    if (known || this.#heard.size < MAX_SESSIONS) this.#heard.set(session, now);
    if (highest === undefined && !this.#echoesUs(bytes.subarray(echoesAt, tagAt))) return known ? "unproven" : "new";
    this.#proven.set(session, counter);
    if (this.#proven.size > MAX_SESSIONS) {
      this.#session = this.#random(SESSION_BYTES);
      this.#proven.clear();
    }
    return "ok";
  }

  #echoesUs(echoes: Buffer): boolean {
    for (let at = 0; at < echoes.length; at += SESSION_BYTES) {
      if (this.#session.equals(echoes.subarray(at, at + SESSION_BYTES))) return true;
    }
    return false;
  }

  /** Takes them in turn, so that replayed sessions cannot crowd out a live one. */
  #nextEchoes(now: number): string[] {
    const echoes: string[] = [];
    for (const [session, at] of [...this.#heard]) {
      if (echoes.length === MAX_ECHOES) break;
      this.#heard.delete(session);
      if (now - at > ECHO_FOR_MS) continue;
      this.#heard.set(session, at);
      echoes.push(session);
    }
    return echoes;
  }
}

function tagOf(key: Buffer, from: Mac, signed: Buffer): Buffer {
  return createHmac("sha256", key).update(macToBytes(from)).update(signed).digest().subarray(0, TAG_BYTES);
}
