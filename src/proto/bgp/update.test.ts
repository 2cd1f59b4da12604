import fc from "fast-check";
import { expect, test } from "vitest";
import { ip, ipFromBytes } from "../../base/address.ts";
import { hex, QUICK } from "../wire.testing.ts";
import { Outbox } from "./outbox.ts";
import { Table } from "./table.ts";
import { encodeAnnouncement, encodeEndOfRib, encodeWithdrawal } from "./update.ts";

const wire = (text: string) => hex("ff".repeat(16) + text);
const [V4, V6] = [
  { ip: ip("192.0.2.0"), prefix: 25 },
  { ip: ip("2001:db8:f::"), prefix: 48 },
];
const HOPS = { 4: [ip("198.18.0.11")], 6: [ip("2001:db8::11"), ip("fe80::ff:fe00:11")] } as const;
const PATH = {
  localAs: 4_200_000_001,
  isInternal: false,
  fourByteAs: true,
  localPref: 300,
  communities: [
    [65000, 1],
    [4_200_000_001, 2, 3],
  ],
} as const;
const COMMUNITIES = "c00804fde80001 c0200cfa56ea010000000200000003";

// BIRD 2.0.12's bytes for the same routes, but that it always gives the multiprotocol attributes a length of two bytes.
test("UPDATEs are written as BIRD writes them", () => {
  expect(encodeAnnouncement(4, { ...PATH, isInternal: true, nextHop: HOPS[4] }, [V4]).bytes).toEqual(
    wire(`004702 0000 002b 40010100 400200 400304c612000b 4005040000012c ${COMMUNITIES} 19c0000200`),
  );
  const hop = "20 20010db8000000000000000000000011 fe80000000000000000000fffe000011 00";
  const rest = `40010100 4002060201fa56ea01 ${COMMUNITIES}`;
  expect(encodeAnnouncement(4, { ...PATH, nextHop: HOPS[6] }, [V4]).bytes).toEqual(
    wire(`006702 0000 0050 800e2a 000101 ${hop} 19c0000200 ${rest}`),
  );
  expect(encodeAnnouncement(6, { ...PATH, nextHop: HOPS[6] }, [V6]).bytes).toEqual(
    wire(`006902 0000 0052 800e2c 000201 ${hop} 3020010db8000f ${rest}`),
  );
  expect(encodeWithdrawal(4, [V4]).bytes).toEqual(wire("001c02 0005 19c0000200 0000"));
  expect(encodeWithdrawal(6, [V6]).bytes).toEqual(wire("002402 0000 000d 800f0a 000201 3020010db8000f"));
  expect(encodeEndOfRib(4)).toEqual(wire("001702 0000 0000"));
  expect(encodeEndOfRib(6)).toEqual(wire("001d02 0000 0006 800f03 000201"));
});

test("a peer with two-byte AS numbers gets AS4_PATH only where it is needed (RFC 6793)", () => {
  const narrow = { ...PATH, fourByteAs: false, communities: [], nextHop: HOPS[4] };
  expect(encodeAnnouncement(4, narrow, [V4]).bytes).toEqual(
    wire("003702 0000 001b 40010100 40020402015ba0 400304c612000b c011060201fa56ea01 19c0000200"),
  );
  expect(encodeAnnouncement(4, { ...narrow, localAs: 64513 }, [V4]).bytes).toEqual(
    wire("002e02 0000 0012 40010100 4002040201fc01 400304c612000b 19c0000200"),
  );
});

/** A receiver that keeps routes through a restart. */
class Rib {
  readonly routes = new Map<string, { communities: string; localPref: number; isStale?: boolean }>();
  ends = 0;

  hear(bytes: Buffer) {
    expect(bytes.readUInt16BE(16)).toBe(bytes.length);
    expect(bytes.length).toBeLessThanOrEqual(4096);
    const start = 23 + bytes.readUInt16BE(19);
    const end = start + bytes.readUInt16BE(start - 2);
    const found = new Map<number, Buffer>();
    for (let at = start; at < end; ) {
      const width = bytes[at] & 0x10 ? 2 : 1;
      const next = at + 2 + width + bytes.readUIntBE(at + 2, width);
      found.set(bytes[at + 1], bytes.subarray(at + 2 + width, next));
      at = next;
    }
    const [reach, unreach] = [found.get(14), found.get(15)];
    const gone = [...list(bytes.subarray(21, start - 2), 4), ...list(unreach?.subarray(3), 16)];
    const come = [...list(bytes.subarray(end), 4), ...list(reach?.subarray(5 + reach[3]), 16)];
    const route = { communities: found.get(8)?.toString("hex") ?? "", localPref: found.get(5)?.readUInt32BE(0) };
    for (const key of gone) this.routes.delete(key);
    for (const key of come) this.routes.set(key, { ...route });
    if (gone.length + come.length > 0) return;
    this.ends++;
    for (const [key, { isStale }] of this.routes)
      if (isStale && key.includes(":") === !!unreach) this.routes.delete(key);
  }
}

function* list(bytes: Buffer | undefined, width: number) {
  for (let at = 0; bytes && at < bytes.length; at += 1 + Math.ceil(bytes[at] / 8))
    yield `${ipFromBytes(Buffer.concat([bytes.subarray(at + 1, at + 1 + Math.ceil(bytes[at] / 8))], width))}/${bytes[at]}`;
}

const AGREEMENT = { ...PATH, isInternal: true, families: [4, 6], gracefulRestart: true } as never;
const plain = (prefix) => ({ ...prefix, communities: [], localPref: undefined, peers: undefined });
const send = (outbox, ...table) => [...outbox.updates(new Table(...table).viewOf("a"), HOPS)];

test("whatever is interrupted, refreshed or lost on the way, the peer ends with what is wanted", () => {
  const anyRoute = fc
    .record({
      at: fc.constantFrom(V4, V6, { ...V4, prefix: 32 }, { ...V6, prefix: 128 }, { ip: ip("0.0.0.0"), prefix: 0 }),
      communities: fc.array(fc.tuple(fc.constant(1), fc.nat(3)), { maxLength: 2 }),
      localPref: fc.constantFrom(undefined, 0, 200),
      peers: fc.constantFrom(undefined, ["a"], ["b"]),
    })
    .map(({ at, ...rest }) => ({ ...at, ...rest }));
  const anyTurn = fc.record({
    routes: fc.array(anyRoute, { maxLength: 7 }),
    room: fc.nat(6),
    upset: fc.constantFrom("none", "refresh", "reconnect"),
  });
  const property = fc.property(fc.array(anyTurn, { minLength: 1 }), fc.boolean(), (turns, isComplete) => {
    const rib = new Rib();
    let outbox = new Outbox(AGREEMENT);
    for (const { routes, room, upset } of turns) {
      const updates = outbox.updates(new Table(routes, isComplete).viewOf("a"), HOPS);
      for (const bytes of Array.from({ length: room }, () => updates.next().value)) if (bytes) rib.hear(bytes);
      if (upset === "refresh") outbox.refresh(4);
      if (upset !== "reconnect") continue;
      outbox = new Outbox(AGREEMENT, outbox.leftovers());
      for (const route of rib.routes.values()) route.isStale = true;
      rib.ends = 0;
    }
    const { routes } = turns.at(-1);
    for (const bytes of send(outbox, routes, isComplete)) rib.hear(bytes);

    const ours = routes.filter(({ peers }) => peers?.[0] !== "b");
    const expected = ours.map(({ ip, prefix }) => {
      const same = ours.filter((other) => other.ip === ip && other.prefix === prefix);
      const tags = new Set(same.flatMap(({ communities }) => communities.map(([, tag]) => `0001000${tag}`)));
      const localPref = Math.max(...same.map((each) => each.localPref ?? 100));
      return [`${ip}/${prefix}`, { communities: [...tags].sort().join(""), localPref }];
    });
    expect(rib.routes).toEqual(new Map(expected));
    expect([outbox.advertised, rib.ends]).toEqual([rib.routes.size, isComplete ? 2 : 0]);
    expect(send(outbox, routes.toReversed(), isComplete)).toEqual([]);
  });
  fc.assert(property, { ...QUICK, numRuns: 150 });
});

test("routes fill their messages, and a refresh sends one family again", () => {
  const routes = Array.from({ length: 2000 }, (_, n) => [
    plain({ ip: ip(`10.0.${n >> 8}.${n & 255}`), prefix: 32 }),
    plain({ ip: ip(`2001:db8::${n.toString(16)}`), prefix: 128 }),
  ]).flat();
  const [outbox, rib] = [new Outbox(AGREEMENT), new Rib()];
  const hear = (messages) => messages.map((bytes) => rib.hear(bytes)).length;
  expect([hear(send(outbox, routes, false)), rib.routes.size]).toEqual([3 + 9, 4000]);
  outbox.refresh(4);
  expect(hear(send(outbox, routes, false))).toBe(3);
  expect([hear(send(outbox, [], false)), rib.routes.size]).toEqual([3 + 9, 0]);
});

test("the most communities fit beside the longest attributes, and a route with more is left out", () => {
  const route = (count) => ({
    ...plain({ ...V6, prefix: 128 }),
    communities: [[1, 2, 3], ...Array.from({ length: count - 3 }, (_, n) => [1, n])],
  });
  const rib = new Rib();
  const outbox = new Outbox({ ...AGREEMENT, isInternal: false, fourByteAs: false });
  for (const bytes of send(outbox, [route(975)], false)) rib.hear(bytes);
  expect(rib.routes.size).toBe(1);
  expect(new Table([route(976)], true).viewOf("a").oversized).toEqual([V6.ip]);
  expect(send(outbox, [route(976)], false)).toEqual([encodeWithdrawal(6, [route(3)]).bytes]);
});

test("what an earlier process may have left is withdrawn once, where a peer could have kept it", () => {
  const outbox = new Outbox(AGREEMENT);
  expect(send(outbox, [], false, [V4])).toEqual([encodeWithdrawal(4, [V4]).bytes]);
  expect(send(outbox, [], false, [V4])).toEqual([]);
  expect(send(new Outbox({ ...AGREEMENT, gracefulRestart: false }, [V6]), [], false, [V4])).toEqual([]);
});
