// What wireguard-go and other userspace implementations speak on their socket: lines of key=value, then an empty one.
import { parsePrefixed } from "../base/range.ts";
import { type Decoded, decoded, dropped } from "./decoded.ts";
import { type AllowedIp, type Peer, SCRATCH_KEY } from "./wireguard.ts";

export interface TextReply {
  /** Positive, or 0 for success. */
  readonly errno: number;
  readonly peers: readonly Peer[];
}

export const GET_DEVICE = "get=1\n\n";

const NEWLINE = 0x0a;
const WANTED = ["public_key=", "allowed_ip=", "errno="].map((name) => Buffer.from(name));

/** Adds entries to a peer that exists, which takes them from any other peer. Its other entries stay. */
export function allowText(publicKey: string, entries: readonly AllowedIp[]): string {
  return `set=1\n${peerLine(publicKey)}update_only=true\n${entryLines(entries)}\n`;
}

/** The entries go to a peer that then goes. */
export function forgetText(entries: readonly AllowedIp[]): string {
  return `set=1\n${peerLine(SCRATCH_KEY)}${entryLines(entries)}${peerLine(SCRATCH_KEY)}remove=true\n\n`;
}

export function peerLine(publicKey: string): string {
  return `public_key=${Buffer.from(publicKey, "base64").toString("hex")}\n`;
}

export function entryLines(entries: readonly AllowedIp[]): string {
  return entries.map(({ ip, prefix }) => `allowed_ip=${ip}/${prefix}\n`).join("");
}

export function isWholeReply(bytes: Buffer): boolean {
  return bytes.at(-1) === NEWLINE && bytes.at(-2) === NEWLINE;
}

/** A string cannot be wiped, so only the lines that buoy needs ever become one. */
export function decodeReply(bytes: Buffer): Decoded<TextReply> {
  if (!isWholeReply(bytes)) return dropped("truncated");
  const peers: { publicKey: string; allowed: AllowedIp[] }[] = [];
  let errno: number | undefined;
  for (let at = 0, end = 0; at < bytes.length; at = end + 1) {
    end = bytes.indexOf(NEWLINE, at);
    if (!WANTED.some((name) => name.every((byte, offset) => bytes[at + offset] === byte))) continue;
    const [name, value = ""] = bytes.toString("latin1", at, end).split("=");
    if (name === "errno") {
      if (!/^-?\d{1,9}$/.test(value)) return dropped("bad-errno");
      errno = Math.abs(Number(value));
    } else if (name === "public_key") {
      if (!/^[\da-f]{64}$/i.test(value)) return dropped("bad-key");
      peers.push({ publicKey: Buffer.from(value, "hex").toString("base64"), allowed: [] });
    } else {
      const [entry, peer] = [parsePrefixed(value), peers.at(-1)];
      if (!entry || !peer) return dropped("bad-allowed-ip");
      peer.allowed.push(entry);
    }
  }
  return errno === undefined ? dropped("truncated") : decoded({ errno, peers });
}
