import fc from "fast-check";
import { expect, test } from "vitest";
import { ip } from "../base/address.ts";
import type { Connection } from "../base/network.ts";
import { decodeConnections, encodeConnections } from "./connections.ts";
import { decoded, dropped } from "./decoded.ts";
import { decodeFrame, type Field, MAX_FRAME_BYTES } from "./frame.ts";
import { anyIpv4, anyIpv6, damaged, hex, QUICK, truncations, unwrap } from "./wire.testing.ts";

// Version 1, written from the layout: the round, then one server and its clients.
const ROUND = { type: 1, value: hex("01020304") };
const CLIENTS = { type: 2, value: hex("04 c0000209 192b  04 c0000264 9c40  04 c0000265 9c41") };
const WIRE = hex("62756f79 01 02 0027  01 0004 01020304  02 0015 04 c0000209 192b  04 c0000264 9c40  04 c0000265 9c41");
const SERVER = { local: ip("192.0.2.9"), localPort: 6443 };
const LIST = {
  round: 0x01020304,
  connections: [
    { ...SERVER, remote: ip("192.0.2.100"), remotePort: 40000 },
    { ...SERVER, remote: ip("192.0.2.101"), remotePort: 40001 },
  ],
};

function read(bytes: Buffer) {
  const frame = decodeFrame(bytes);
  return frame.ok ? decodeConnections(frame.packet) : frame;
}

function readFields(...fields: Field[]) {
  return decodeConnections({ kind: 2, fields, length: 0 });
}

function expectReadBack(round: number, connections: readonly Connection[]): void {
  const sorted = (all: readonly Connection[]) =>
    all.map((c) => [c.local, c.localPort, c.remote, c.remotePort].join()).sort();
  const lists = encodeConnections({ round, connections }).map((frame) => unwrap(read(frame)));
  expect(new Set(lists.map((list) => list.round))).toEqual(new Set([round]));
  expect(sorted(lists.flatMap((list) => list.connections))).toEqual(sorted(connections));
}

test("a list keeps its bytes", () => {
  expect(encodeConnections(LIST)).toEqual([WIRE]);
  expect(read(WIRE)).toEqual(decoded(LIST));
});

test("an empty list is still a frame", () => {
  expect(encodeConnections({ round: 7, connections: [] })).toEqual([hex("62756f79 01 02 000f  01 0004 00000007")]);
});

test("every truncation is dropped, unless a field is cut between two clients", () => {
  for (const bytes of truncations(WIRE)) expect(read(bytes)).toEqual(dropped("truncated"));
  for (const value of truncations(ROUND.value)) expect(readFields({ type: 1, value })).toEqual(dropped("malformed"));
  const readable = truncations(CLIENTS.value).filter((value) => readFields(ROUND, { type: 2, value }).ok);
  expect(readable.map(({ length }) => length)).toEqual([7, 14]);
  expect(readFields(CLIENTS)).toEqual(dropped("malformed"));
});

test("an unknown field and a longer round are passed over", () => {
  expect(readFields({ type: 9, value: hex("ff") }, CLIENTS, { type: 1, value: hex("01020304 ff") })).toEqual(
    decoded(LIST),
  );
});

test.each([
  [54, 1],
  [55, 2],
  [500, 10],
])("%i IPv6 clients take %i frames, and none is lost", (length, count) => {
  const ends = { local: ip("2001:db8::9"), localPort: 6443, remote: ip("2001:db8::100") };
  const connections = Array.from({ length }, (_, remotePort) => ({ ...ends, remotePort }));
  const frames = encodeConnections({ round: 1, connections });
  expect(frames).toHaveLength(count);
  for (const frame of frames) expect(frame.length).toBeLessThanOrEqual(MAX_FRAME_BYTES);
  expectReadBack(1, connections);
});

test("the clients of several servers read back", () => {
  const connection = fc.record({
    local: fc.constantFrom(ip("192.0.2.9"), ip("2001:db8::9")),
    localPort: fc.constantFrom(443, 6443),
    remote: fc.oneof(anyIpv4, anyIpv6),
    remotePort: fc.nat(0xffff),
  });
  fc.assert(fc.property(fc.nat(2 ** 32 - 1), fc.array(connection), expectReadBack), QUICK);
});

test("damaged bytes are dropped, or can be said again", () => {
  fc.assert(
    fc.property(damaged(WIRE), (bytes) => {
      const heard = read(bytes);
      if (heard.ok) expectReadBack(heard.packet.round, heard.packet.connections);
    }),
    QUICK,
  );
});
