import type { Family } from "../../base/address.ts";
import { decodeOpen, encodeOpen, type Open } from "./open.ts";
import {
  familyOfAfi,
  frame,
  HEADER_BYTES,
  MARKER_BYTES,
  MAX_MESSAGE_BYTES,
  type Notification,
  type Refusal,
  refuse,
  TYPE,
  uint16,
} from "./wire.ts";

export type Outgoing =
  | { readonly kind: "open"; readonly open: Open }
  | { readonly kind: "keepalive" }
  | { readonly kind: "notification"; readonly notification: Notification };

export type Message =
  | Outgoing
  /** One or more, whose content is of no use to us. */
  | { readonly kind: "update" }
  /** Undefined for a family or a subtype that we do not know, which is to be ignored (RFC 2918 §4, RFC 7313 §5). */
  | { readonly kind: "refresh"; readonly family: Family | undefined }
  | { readonly kind: "malformed"; readonly refusal: Refusal };

const UPDATE: Message = { kind: "update" };
const KEEPALIVE: Message = { kind: "keepalive" };
const NOTHING = Buffer.alloc(0);
const LEAST_BYTES: Readonly<Record<number, number>> = {
  [TYPE.open]: 29,
  [TYPE.update]: 23,
  [TYPE.notification]: 21,
  [TYPE.keepalive]: HEADER_BYTES,
  [TYPE.refresh]: 23,
};

export function encodeMessage(message: Outgoing): Buffer {
  if (message.kind === "open") return frame(TYPE.open, encodeOpen(message.open));
  if (message.kind === "keepalive") return frame(TYPE.keepalive);
  const { code, subcode, data } = message.notification;
  return frame(TYPE.notification, Buffer.of(code, subcode), data);
}

/** RFC 4271 §6.1. */
function checkHeader(bytes: Buffer, at: number): Refusal | undefined {
  for (let n = 0; n < MARKER_BYTES; n++) if (bytes[at + n] !== 0xff) return refuse(1, 1, "bytes that are not BGP");
  const [length, type] = [bytes.readUInt16BE(at + MARKER_BYTES), bytes.readUInt8(at + HEADER_BYTES - 1)];
  const least = LEAST_BYTES[type];
  if (least === undefined) return refuse(1, 3, `a message of the unknown type ${type}`, [type]);
  const most = type === TYPE.keepalive ? HEADER_BYTES : MAX_MESSAGE_BYTES;
  if (length >= least && length <= most) return undefined;
  return refuse(1, 2, `a message of type ${type} with a length of ${length} bytes`, uint16(length));
}

const malformed = (refusal: Refusal): Message => ({ kind: "malformed", refusal });

function decodeBody(bytes: Buffer, start: number, end: number): Message {
  const type = bytes[start - 1];
  if (type === TYPE.keepalive) return KEEPALIVE;
  if (type === TYPE.update) {
    // RFC 7606 §4 ends a session for these two lengths. Faults within them spoil only routes, which we drop anyway.
    const attributes = start + 2 + bytes.readUInt16BE(start) + 2;
    const fits = attributes <= end && attributes + bytes.readUInt16BE(attributes - 2) <= end;
    return fits ? UPDATE : malformed(refuse(3, 1, "an UPDATE whose lengths do not add up"));
  }
  const body = bytes.subarray(start, end);
  if (type === TYPE.refresh)
    return { kind: "refresh", family: body[2] === 0 ? familyOfAfi(body.readUInt16BE(0), body[3]) : undefined };
  if (type === TYPE.notification) {
    const [code = 0, subcode = 0] = body;
    return { kind: "notification", notification: { code, subcode, data: Buffer.from(body.subarray(2)) } };
  }
  const open = decodeOpen(body);
  return open.ok ? { kind: "open", open: open.value } : malformed(open);
}

/** Cuts a TCP stream into messages. It keeps less than one message, and allocates nothing for an UPDATE. */
export class MessageReader {
  readonly #partial = Buffer.alloc(MAX_MESSAGE_BYTES);
  #kept = 0;
  #isBroken = false;

  /** `chunk` may be reused afterwards. Nothing follows a malformed message. */
  read(chunk: Buffer): Message[] {
    const messages: Message[] = [];
    let rest = chunk;
    while (this.#kept > 0 && rest.length > 0 && !this.#isBroken) {
      const wanted = this.#kept < HEADER_BYTES ? HEADER_BYTES : this.#partial.readUInt16BE(MARKER_BYTES);
      const taken = rest.copy(this.#partial, this.#kept, 0, wanted - this.#kept);
      rest = rest.subarray(taken);
      this.#kept = this.#cut(this.#partial.subarray(0, this.#kept + taken), messages).length;
    }
    if (rest.length > 0 && !this.#isBroken) this.#kept = this.#cut(rest, messages).copy(this.#partial);
    return messages;
  }

  /** Returns the start of a message that is not whole yet. */
  #cut(bytes: Buffer, messages: Message[]): Buffer {
    let at = 0;
    while (bytes.length - at >= HEADER_BYTES) {
      const refusal = checkHeader(bytes, at);
      const end = at + bytes.readUInt16BE(at + MARKER_BYTES);
      if (!refusal && end > bytes.length) break;
      const message = refusal ? malformed(refusal) : decodeBody(bytes, at + HEADER_BYTES, end);
      if (message !== UPDATE || messages.at(-1) !== UPDATE) messages.push(message);
      this.#isBroken = message.kind === "malformed";
      if (this.#isBroken) return NOTHING;
      at = end;
    }
    return bytes.subarray(at);
  }
}
