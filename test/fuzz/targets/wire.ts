// What a neighbour, a router or a gateway can send.
import assert from "node:assert/strict";
import { ip, ipToBytes, mac } from "../../../src/base/address.ts";
import { decodeArp, encodeArp } from "../../../src/proto/arp.ts";
import { decodeServiceFrame, encodeServiceFrame } from "../../../src/proto/beacon.ts";
import { decodeBfd, encodeBfd } from "../../../src/proto/bfd/packet.ts";
import { startBfd, stepBfd } from "../../../src/proto/bfd/session.ts";
import { encodeMessage, type Message, MessageReader } from "../../../src/proto/bgp/message.ts";
import type { Open } from "../../../src/proto/bgp/open.ts";
import { startSession, stepSession } from "../../../src/proto/bgp/session.ts";
import { decodeConnections, encodeConnections } from "../../../src/proto/connections.ts";
import { type Decoded, decoded } from "../../../src/proto/decoded.ts";
import { begin, hear, wake } from "../../../src/proto/dhcp/client.ts";
import * as v4 from "../../../src/proto/dhcp/v4.ts";
import * as v6 from "../../../src/proto/dhcp/v6.ts";
import { decodeFrame, type Frame, MAX_FRAME_BYTES } from "../../../src/proto/frame.ts";
import { decodeHello, encodeHello } from "../../../src/proto/hello.ts";
import { payloadChecksum, plainChecksum } from "../../../src/proto/ip.ts";
import { decodeNdp, encodeNdp } from "../../../src/proto/ndp.ts";
import { answerFrame, readNeighbourFrame } from "../../../src/proto/neighbour.ts";
import { routerSign } from "../../../src/proto/router-discovery.ts";
import { Seal } from "../../../src/proto/seal.ts";
import * as upnp from "../../../src/proto/upnp.ts";
import { decodeAdvert, encodeAdvert, IPPROTO_VRRP, VRRP_GROUP } from "../../../src/proto/vrrp.ts";

const MAC = mac("02:00:00:00:00:01");
const GATEWAY = ip("192.0.2.1");

/** Whatever is accepted can be written, and reads the same again. */
function roundTrip<T>(bytes: Buffer, decode: (bytes: Buffer) => Decoded<T>, encode: (packet: T) => Buffer): void {
  const read = decode(bytes);
  if (read.ok) assert.deepEqual(decode(encode(read.packet)), read);
}

function framed<T>(decode: (frame: Frame) => Decoded<T>): (bytes: Buffer) => Decoded<T> {
  return (bytes) => {
    const frame = decodeFrame(bytes);
    return frame.ok ? decode(frame.packet) : frame;
  };
}

const seal = new Seal([Buffer.alloc(16, "k")], (bytes) => Buffer.alloc(bytes, 7));

export function frames(input: Buffer): void {
  const sized = Buffer.from(input);
  if (sized.length >= 8) sized.writeUInt16BE(Math.min(sized.length, 0xffff), 6);
  for (const bytes of [input, sized]) {
    const frame = decodeFrame(bytes);
    if (!frame.ok) continue;
    assert.notEqual(seal.open(bytes, frame.packet.length, MAC, 0), "ok");
    const list = decodeConnections(frame.packet);
    for (const again of list.ok ? encodeConnections(list.packet) : []) assert.ok(framed(decodeConnections)(again).ok);
    if (frame.packet.length > MAX_FRAME_BYTES) {
      // An encoder leaves out what does not fit.
      decodeHello(frame.packet);
      decodeServiceFrame(frame.packet);
    } else {
      roundTrip(bytes, framed(decodeHello), encodeHello);
      roundTrip(bytes, framed(decodeServiceFrame), encodeServiceFrame);
    }
  }
}

/** A mutation would seldom get past the checksum. */
function withSum(input: Buffer, at: number, sum: (bytes: Buffer) => number): Buffer {
  if (input.length < at + 2) return input;
  const bytes = Buffer.from(input).fill(0, at, at + 2);
  bytes.writeUInt16BE(sum(bytes), at);
  return bytes;
}

function withIcmpSum(input: Buffer, start: number): Buffer {
  return withSum(input, start + 42, (bytes) => {
    const part = (from: number, to: number): Buffer => bytes.subarray(start + from, start + to);
    const payload = part(40, 40 + bytes.readUInt16BE(start + 4));
    return payloadChecksum({ source: part(8, 24), destination: part(24, 40), protocol: 58, payload });
  });
}

function vrrp(input: Buffer): void {
  for (const ends of [
    { source: GATEWAY, destination: VRRP_GROUP[4] },
    { source: ip("fe80::1"), destination: VRRP_GROUP[6] },
  ]) {
    const header = { source: ipToBytes(ends.source), destination: ipToBytes(ends.destination), protocol: IPPROTO_VRRP };
    const decode = (bytes: Buffer) => {
      const read = decodeAdvert(bytes, ends, "plain");
      return read.ok ? decoded(read.packet.advert) : read;
    };
    for (const sum of [plainChecksum, (payload: Buffer) => payloadChecksum({ ...header, payload })])
      roundTrip(withSum(input, 6, sum), decode, (advert) => encodeAdvert(advert, ends, "plain"));
  }
}

function bfd(input: Buffer): void {
  roundTrip(input, decodeBfd, encodeBfd);
  const read = decodeBfd(input);
  if (!read.ok) return;
  const profile = { receiveMs: 300, transmitMs: 300, multiplier: 3, passive: false, minimumTtl: undefined };
  let session = startBfd(profile, read.packet.yours || 1);
  for (const now of [0, 10, 5000]) {
    const step = stepBfd(session, now > 10 ? { kind: "tick" } : { kind: "packet", packet: read.packet }, now, 0.5);
    if (step.send) encodeBfd(step.send);
    session = step.session;
  }
}

export function link(input: Buffer): void {
  roundTrip(input, decodeArp, encodeArp);
  roundTrip(withIcmpSum(input, 0), decodeNdp, encodeNdp);
  const frame = withIcmpSum(input, 14);
  readNeighbourFrame(frame);
  const answer = answerFrame(frame, MAC, () => true);
  if (answer) readNeighbourFrame(answer);
  routerSign(input, 255);
  vrrp(input);
  bfd(input);
}

const OPEN: Open = {
  as: 64513,
  holdSeconds: 90,
  routerId: ip("192.0.2.11"),
  families: [4, 6],
  fourByteAs: true,
  routeRefresh: true,
  extendedNextHop: true,
  restart: undefined,
};

export function bgp(input: Buffer): void {
  const whole = new MessageReader().read(input);
  const [reader, size] = [new MessageReader(), 1 + ((input.at(-1) ?? 0) % 64)];
  const pieces: Message[] = [];
  for (let at = 0; at < input.length; at += size) pieces.push(...reader.read(input.subarray(at, at + size)));
  const told = (messages: Message[]): Message[] => messages.filter(({ kind }) => kind !== "update");
  assert.deepEqual(told(pieces), told(whole));

  let { session } = startSession({ open: OPEN, peerAs: "any", keepaliveSeconds: undefined }, 0);
  for (const message of whole) {
    if (message.kind === "notification") assert.deepEqual(new MessageReader().read(encodeMessage(message)), [message]);
    if (session.phase === "ended") continue;
    const step = stepSession(session, message, 1);
    if (step.send) encodeMessage(step.send);
    session = step.session;
  }
}

/** A server's answer comes back in our next request. */
function dhcp(input: Buffer, codec: typeof v4 | typeof v6): void {
  const answer = codec.decode(input);
  if (!answer.ok) return;
  const asker = { identity: { mac: MAC }, hostName: "web", mac: MAC, linkLocal: ip("fe80::1"), isOnLink: () => true };
  const isUsable = (address: string): boolean => address.includes(":") === (codec === v6);
  let client = begin({ lease: undefined, hint: undefined, isBorrowed: false, trouble: undefined });
  for (let turn = 0, now = 0; turn < 4 && Number.isFinite(now); turn++, now = client.wakeAt) {
    const woken = wake(client, now, { random: 0xabcdef, isReachable: true, outstays: false });
    codec.encode(woken.ask, asker);
    client = hear(woken.client, { ...answer.packet, xid: woken.ask.xid }, now, isUsable);
  }
}

export function gateway(input: Buffer): void {
  dhcp(input, v4);
  dhcp(input, v6);
  const text = input.toString();
  const place = upnp.decodeSearchReply(text, GATEWAY);
  const controls = upnp.decodeDescription(text, GATEWAY, { port: 5000, path: "/root.xml" });
  for (const { path } of [...(place.ok ? [place.packet] : []), ...(controls.ok ? controls.packet : [])])
    assert.match(path, /^\/[!-~]*$/);
  for (const status of [200, 500]) {
    const reply = upnp.decodeReply(status, text);
    if (reply.ok) upnp.mappingIn(reply.packet);
  }
}
