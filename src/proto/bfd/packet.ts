// The BFD control packet (RFC 5880 §4.1), without authentication.
import { type Decoded, decoded, dropped } from "../decoded.ts";

export const BFD_PORT = { singleHop: 3784, echo: 3785, multihop: 4784 } as const;

const STATES = ["admin-down", "down", "init", "up"] as const;
export type BfdState = (typeof STATES)[number];

export const DIAGNOSTIC = { none: 0, timedOut: 1, echoFailed: 2, neighbourDown: 3, pathDown: 5, adminDown: 7 } as const;

export interface BfdPacket {
  readonly state: BfdState;
  readonly diagnostic: number;
  readonly poll: boolean;
  readonly final: boolean;
  readonly demand: boolean;
  readonly multiplier: number;
  readonly mine: number;
  readonly yours: number;
  readonly transmitUs: number;
  readonly receiveUs: number;
  /** The least interval at which the sender takes echo packets, or 0 if it takes none. */
  readonly echoUs: number;
}

const VERSION = 1;
const BYTES = 24;
const FLAG = { poll: 0x20, final: 0x10, authenticated: 0x04, demand: 0x02, multipoint: 0x01 } as const;

/** It leaves the C bit clear: our BFD shares the fate of our BGP. */
export function encodeBfd(packet: BfdPacket): Buffer {
  const bytes = Buffer.alloc(BYTES);
  const flags = (packet.poll ? FLAG.poll : 0) | (packet.final ? FLAG.final : 0) | (packet.demand ? FLAG.demand : 0);
  bytes[0] = (VERSION << 5) | packet.diagnostic;
  bytes[1] = (STATES.indexOf(packet.state) << 6) | flags;
  bytes[2] = packet.multiplier;
  bytes[3] = BYTES;
  bytes.writeUInt32BE(packet.mine, 4);
  bytes.writeUInt32BE(packet.yours, 8);
  bytes.writeUInt32BE(packet.transmitUs, 12);
  bytes.writeUInt32BE(packet.receiveUs, 16);
  bytes.writeUInt32BE(packet.echoUs, 20);
  return bytes;
}

/** With the checks of RFC 5880 §6.8.6 that need no session. */
export function decodeBfd(bytes: Buffer): Decoded<BfdPacket> {
  if (bytes.length < BYTES) return dropped("truncated");
  const [first = 0, flags = 0, multiplier = 0, length = 0] = bytes;
  if (first >> 5 !== VERSION) return dropped("bad-version");
  if (length < BYTES || length > bytes.length) return dropped("bad-length");
  if (flags & FLAG.authenticated) return dropped("authenticated");
  if (flags & FLAG.multipoint) return dropped("multipoint");
  if (multiplier === 0) return dropped("bad-multiplier");
  const [state = "down", mine, yours] = [STATES[flags >> 6], bytes.readUInt32BE(4), bytes.readUInt32BE(8)];
  if (mine === 0 || (yours === 0 && (state === "init" || state === "up"))) return dropped("bad-discriminator");
  return decoded({
    state,
    diagnostic: first & 0x1f,
    poll: (flags & FLAG.poll) !== 0,
    final: (flags & FLAG.final) !== 0,
    demand: (flags & FLAG.demand) !== 0,
    multiplier,
    mine,
    yours,
    transmitUs: bytes.readUInt32BE(12),
    receiveUs: bytes.readUInt32BE(16),
    echoUs: bytes.readUInt32BE(20),
  });
}
