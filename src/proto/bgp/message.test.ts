import fc from "fast-check";
import { expect, test } from "vitest";
import { ip } from "../../base/address.ts";
import { anyIpv4, damaged, hex, patched, QUICK } from "../wire.testing.ts";
import { encodeMessage, MessageReader } from "./message.ts";
import { cease, notified } from "./troubles.ts";
import { notification } from "./wire.ts";

const wire = (text: string) => hex("ff".repeat(16) + text);
const read = (bytes: Buffer) => new MessageReader().read(bytes);

// Captured from BIRD 2.0.12, FRR 8.4.4 and GoBGP 3.10.
const BIRD_OPEN = wire(`004b01 04 5ba0 00f0 c612000b 2e 022c 010400010001 010400020001 0200 0506000100010002
  400a00780001010000020100 4104fa56ea01 4600 4700`);
const FRR_OPEN = wire(`007c01 04 fc00 00b4 c612000c 5f 0206010400010001 02080506000100010002 0206010400020001 02028000
  02020200 02024600 020641040000fc00 02020600 020a45080001010100020101 0207490503746f7000 02044002c078
  0210470e0001018000000000020180000000`);
const GOBGP_OPEN = wire(`004e01 04 fc00 005a c612000c 31 022f 0200 490503746f7000 010400010001 010400020001 41040000fc00
  400a005a0001010000020100 0506000100010002`);
const BIRD_UPDATE = wire(`004702 0000 002b 40010100 400200 400304c612000b 4005040000012c c00804fde80001
  c0200cfa56ea010000000200000003 19c0000200`);
const FRR_SHUTDOWN = wire("001f03 0602 09 7261636b20776f726b");
const KEEPALIVE = wire("001304");
const REFRESH = wire("001705 0002 00 01");
const SAMPLES = [BIRD_OPEN, FRR_OPEN, GOBGP_OPEN, BIRD_UPDATE, FRR_SHUTDOWN, KEEPALIVE, REFRESH];

const ALL = { families: [4, 6], fourByteAs: true, routeRefresh: true, extendedNextHop: true } as const;
const BIRDS = {
  ...ALL,
  as: 4_200_000_001,
  holdSeconds: 240,
  routerId: ip("198.18.0.11"),
  restart: { seconds: 120, isRestarting: false, forwarding: [] },
};

test("the OPENs of three routers are read", () => {
  const theirs = { ...ALL, as: 64512, routerId: "198.18.0.12" };
  expect([BIRD_OPEN, FRR_OPEN, GOBGP_OPEN].flatMap(read)).toMatchObject([
    { open: BIRDS },
    { open: { ...theirs, holdSeconds: 180, restart: { seconds: 120, isRestarting: true, forwarding: [] } } },
    { open: { ...theirs, holdSeconds: 90, restart: { seconds: 90 } } },
  ]);
});

test("our OPEN has AS_TRANS, and the restart and forwarding bits", () => {
  const open = { ...BIRDS, restart: { seconds: 9999, isRestarting: true, forwarding: [4, 6] as const } };
  expect(encodeMessage({ kind: "open", open })).toEqual(
    wire(`004701 04 5ba0 00f0 c612000b 2a 0228 010400010001 010400020001 0200 0506000100010002
      400a8fff0001018000020180 4104fa56ea01`),
  );
});

test("an OPEN with no capabilities means IPv4, and one may have long lengths", () => {
  expect(read(wire("001d01 04 fc00 005a c612000c 00"))).toMatchObject([{ open: { families: [4], fourByteAs: false } }]);
  expect(read(wire("002901 04 fc00 005a c612000c ff ff 0009 02 0006 010400020001"))).toMatchObject([
    { open: { families: [6] } },
  ]);
});

test("any OPEN survives the round trip", () => {
  const families = fc.subarray([4, 6] as const as (4 | 6)[], { minLength: 1 });
  const restart = fc.record({ seconds: fc.nat(4095), isRestarting: fc.boolean(), forwarding: families });
  const anyOpen = fc.record({
    as: fc.integer({ min: 1, max: 2 ** 32 - 1 }),
    holdSeconds: fc.nat(65535),
    routerId: anyIpv4,
    families,
    fourByteAs: fc.constant(true),
    routeRefresh: fc.boolean(),
    extendedNextHop: fc.boolean(),
    restart: fc.option(restart, { nil: undefined }),
  });
  const survives = (open) => void expect(read(encodeMessage({ kind: "open", open }))).toEqual([{ kind: "open", open }]);
  fc.assert(fc.property(anyOpen, survives), QUICK);
});

test("a shutdown is written as FRR writes it, and told in words", () => {
  const shutdown = cease("shutdown", "rack work");
  expect(encodeMessage({ kind: "notification", notification: shutdown })).toEqual(FRR_SHUTDOWN);
  expect(read(FRR_SHUTDOWN)).toEqual([{ kind: "notification", notification: shutdown }]);
  const said = 'the peer shut the session down: "rack work"';
  expect(notified(shutdown, BIRDS).message).toBe(`${said} (NOTIFICATION 6/2)`);
  expect(notified(notification(6, 9, [6, 2, ...shutdown.data]), BIRDS).message).toBe(`${said} (NOTIFICATION 6/9)`);
});

test("every NOTIFICATION has printable words and a fix", () => {
  const property = fc.property(fc.nat(9), fc.nat(12), fc.array(fc.nat(30), { size: "medium" }), (code, sub, data) => {
    const { id, message, fix } = notified(notification(code, sub, data), BIRDS);
    expect(`${id}: ${message}. ${fix}`).toMatch(/^bgp-[a-z-]+: the peer [ -~]+\)\. [ -~]+\.$/);
    expect(message).not.toContain("undefined");
  });
  fc.assert(property, { ...QUICK, numRuns: 1500 });
});

test("a refresh of an unknown family or subtype asks for nothing", () => {
  const refreshes = [REFRESH, patched(REFRESH, 19, "0019"), patched(REFRESH, 21, "01")];
  expect(refreshes.flatMap(read)).toEqual([6, undefined, undefined].map((family) => ({ kind: "refresh", family })));
});

test.each([
  ["marker", patched(KEEPALIVE, 3, "00"), 1, 1],
  ["short length", patched(KEEPALIVE, 16, "0000"), 1, 2],
  ["long length", patched(BIRD_UPDATE, 16, "1001"), 1, 2],
  ["type", patched(KEEPALIVE, 18, "06"), 1, 3],
  ["version", patched(BIRD_OPEN, 19, "05"), 2, 1],
  ["length of the parameters", patched(BIRD_OPEN, 28, "2d"), 2, 0],
  ["length of the withdrawals", patched(BIRD_UPDATE, 19, "0031"), 3, 1],
  ["length of the attributes", patched(BIRD_UPDATE, 21, "0031"), 3, 1],
])("a wrong %s is refused, and nothing after it is read", (_, bytes, code, subcode) => {
  const reader = new MessageReader();
  const messages = [...reader.read(Buffer.concat([bytes, KEEPALIVE])), ...reader.read(KEEPALIVE)];
  expect(messages).toMatchObject([{ kind: "malformed", refusal: { notification: { code, subcode } } }]);
});

test("however TCP cuts a stream, sound or damaged, the messages are the same", () => {
  const stream = fc.array(fc.oneof({ arbitrary: fc.constantFrom(...SAMPLES), weight: 5 }, damaged(...SAMPLES)));
  const merged = (messages) => messages.filter(({ kind }, n) => kind !== "update" || messages[n - 1]?.kind !== kind);
  const property = fc.property(stream, fc.array(fc.integer({ min: 1, max: 150 }), { minLength: 1 }), (parts, sizes) => {
    const [bytes, reader, messages] = [Buffer.concat(parts), new MessageReader(), []];
    for (let at = 0, n = 0; at < bytes.length; n++) {
      const chunk = Buffer.from(bytes.subarray(at, at + sizes[n % sizes.length]));
      messages.push(...reader.read(chunk));
      at += chunk.fill(0).length;
    }
    expect(merged(messages)).toEqual(read(bytes));
  });
  fc.assert(property, QUICK);
});
