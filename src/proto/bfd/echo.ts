// BFD's echo over IPv4 (RFC 5880 §6.8.8 and §6.8.9, RFC 5881 §4): packets to our own address, which the peer forwards back.
import { type Ip, ipFromBytes, ipToBytes, type Mac } from "../../base/address.ts";
import { type Decoded, decoded, dropped } from "../decoded.ts";
import { decodeEthernet, encodeEthernet } from "../ethernet.ts";
import { encodeIp, payloadChecksum } from "../ip.ts";
import { BFD_PORT } from "./packet.ts";
import type { BfdSession } from "./session.ts";

export const ETHERTYPE_IPV4 = 0x0800;
const UDP = 17;
const AT = { ttl: 8, protocol: 9, source: 12, destination: 16, udp: 20, port: 22, data: 28 } as const;
const CS6 = 0xc0;
/** With none back ever after this many, the peer does not forward them. */
const HOPELESS = 20;

export interface Hop {
  readonly from: Mac;
  readonly to: Mac;
}

export interface BfdFrame extends Hop {
  readonly source: Ip;
  readonly destination: Ip;
  readonly ttl: number;
  readonly port: number;
  readonly data: Buffer;
}

export function encodeEcho(hop: Hop, own: Ip, data: Buffer): Buffer {
  const payload = Buffer.concat([Buffer.alloc(8), data]);
  for (const [index, value] of [BFD_PORT.echo, BFD_PORT.echo, payload.length].entries())
    payload.writeUInt16BE(value, 2 * index);
  const packet = { source: ipToBytes(own), destination: ipToBytes(own), protocol: UDP, payload };
  payload.writeUInt16BE(payloadChecksum(packet) || 0xffff, 6);
  return encodeEthernet({ ...hop, type: ETHERTYPE_IPV4, payload: encodeIp(packet, 255, CS6) });
}

export function decodeBfdFrame(frame: Buffer): Decoded<BfdFrame> {
  const ethernet = decodeEthernet(frame);
  if (!ethernet.ok) return ethernet;
  const { from, to, payload } = ethernet.packet;
  if (payload.length < AT.data) return dropped("truncated");
  if (payload[0] !== 0x45 || payload[AT.protocol] !== UDP) return dropped("not-udp");
  return decoded({
    ...{ from, to, ttl: payload.readUInt8(AT.ttl), port: payload.readUInt16BE(AT.port) },
    source: ipFromBytes(payload.subarray(AT.source, AT.destination)),
    destination: ipFromBytes(payload.subarray(AT.destination, AT.udp)),
    data: payload.subarray(AT.data),
  });
}

export interface Echo {
  readonly dueAt: number;
  /** Packets are counted, and not time, so that a pause of ours is no evidence. */
  readonly unanswered: number;
  /** One has come back. Until then silence shows only that the peer does not forward them, which costs no session. */
  readonly isProven: boolean;
}

export const NO_ECHO: Echo = { dueAt: Number.POSITIVE_INFINITY, unanswered: 0, isProven: false };

export const echoReturned = (echo: Echo): Echo => ({ ...echo, unanswered: 0, isProven: true });

export const isEchoHopeless = ({ isProven, unanswered }: Echo): boolean => !isProven && unanswered >= HOPELESS;

/** `jitter` is from 0 to 1. It only lengthens, since the peer's interval is a least one. */
export function stepEcho(
  echo: Echo,
  { state, remote, profile }: BfdSession,
  now: number,
  jitter: number,
): { readonly echo: Echo; readonly action?: "send" | "fail" } {
  const idle = { ...NO_ECHO, isProven: echo.isProven };
  if (state !== "up" || !profile.echoMs || !remote?.echoUs) return { echo: idle };
  if (Number.isFinite(echo.dueAt) && now < echo.dueAt) return { echo };
  if (echo.isProven && echo.unanswered >= profile.multiplier) return { echo: idle, action: "fail" };
  const dueAt = now + Math.max(profile.echoMs, remote.echoUs / 1000) * (1 + jitter / 10);
  return { echo: { ...echo, dueAt, unanswered: echo.unanswered + 1 }, action: "send" };
}
