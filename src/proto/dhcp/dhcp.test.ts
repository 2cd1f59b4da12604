import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { ip, mac } from "../../base/address.ts";
import { encodeEthernet } from "../ethernet.ts";
import { encodeIp } from "../ip.ts";
import { begin, farewell, hear, unconfirmed, wake } from "./client.ts";
import { ETHERTYPES } from "./udp.ts";
import * as v4 from "./v4.ts";
import * as v6 from "./v6.ts";

const hex = (text: string) => Buffer.from(text.replace(/\s/g, ""), "hex");
const [NODE, LEASE, VIA] = [mac("02:00:00:00:00:01"), mac("b6:0b:01:02:03:04"), mac("02:00:00:00:00:fe")];
const [A, B] = [ip("192.0.2.50"), ip("192.0.2.51")];
const SERVER = { id: "192.0.2.1", via: VIA };
const ASKER = {
  isOnLink: (id) => id.startsWith("192.0.2."),
  identity: { mac: LEASE },
  hostName: "web",
  mac: NODE,
  linkLocal: ip("fe80::1"),
};
const SEEDED = { seed: 2131, numRuns: 300 };

function framed(family: 4 | 6, message: Buffer) {
  const header = hex(family === 4 ? "0043 0044 0000 0000" : "0223 0222 0000 0000");
  header.writeUInt16BE(8 + message.length, 4);
  const end = Buffer.alloc(family === 4 ? 4 : 16);
  const payload = encodeIp(
    { source: end, destination: end, protocol: 17, payload: Buffer.concat([header, message]) },
    1,
  );
  return encodeEthernet({ to: NODE, from: VIA, type: ETHERTYPES[family], payload });
}

/** The fields of RFC 2131's figure 1. */
const reply4 = (options: string, file = "") =>
  framed(
    4,
    Buffer.concat([
      hex("02 01 06 00  00abcdef  0000 8000  00000000 c0000232 00000000 00000000"),
      Buffer.concat([hex("b60b01020304")], 16 + 64),
      Buffer.concat([hex(`${file}00`)], 128),
      hex(`63825363 ${options}`),
    ]),
  );
const ACK4 = "350105 3604c0000201 330400000078 3a040000003c 3b0400000069 ff";
const IDS6 = "0001000a 00030001b60b01020304  00020004 00020001";
const ADDRESS6 = "20010db8000000000000000000000050";
const ACK6 = `07abcdef ${IDS6} 00030028 01020304 0000003c 00000069 00050018 ${ADDRESS6} 00000078 00000078`;
const failure6 = (code: string) => `07abcdef ${IDS6} 00030014 01020304 00000000 00000000 000d0004 ${code} 6e6f`;

describe("the codecs", () => {
  const ask = (kind, more = {}) => ({ kind, xid: 0xabcdef, address: A, server: SERVER, elapsedMs: 2000, ...more });

  // biome-ignore format: a table reads best with one row on a line
  test.each([
    // RFC 2131 §4.3.6: the frame's destination, the IP addresses, the flags with ciaddr, and the options.
    ["discover", "ffffffffffff", "00000000ffffffff", "800000000000", "350101 3204c0000232 0c03776562 370401333a3b ff"],
    ["request", "ffffffffffff", "00000000ffffffff", "800000000000", "350103 3204c0000232 3604c0000201 0c03776562 370401333a3b ff"],
    ["confirm", "ffffffffffff", "00000000ffffffff", "800000000000", "350103 3204c0000232 0c03776562 370401333a3b ff"],
    ["renew", "0200000000fe", "c0000232c0000201", "0000c0000232", "350103 0c03776562 370401333a3b ff"],
    ["rebind", "ffffffffffff", "c0000232ffffffff", "0000c0000232", "350103 0c03776562 370401333a3b ff"],
    ["release", "0200000000fe", "c0000232c0000201", "0000c0000232", "350107 3604c0000201 ff"],
  ])("a DHCP %s", (kind, to, ips, own, options) => {
    const frame = v4.encode(ask(kind), ASKER);
    expect(frame.subarray(0, 14)).toEqual(hex(`${to} 020000000001 0800`));
    expect(frame.subarray(26, 38)).toEqual(hex(`${ips} 0044 0043`));
    expect(frame.subarray(42, 76)).toEqual(hex(`01010600 00abcdef 0002 ${own} ${"00".repeat(12)} b60b01020304`));
    expect(frame.subarray(42 + 236)).toEqual(Buffer.concat([hex(`63825363 ${options}`)], 64));
  });

  test.each(["renew", "release"])("a %s for a server that is not on the link is broadcast", (kind) => {
    const frame = v4.encode(ask(kind, { server: { id: "203.0.113.5", via: VIA } }), ASKER);
    expect([frame.subarray(0, 6), frame.subarray(30, 34)]).toEqual([hex("ffffffffffff"), hex("ffffffff")]);
  });

  test("a DHCPv6 Renew, under kube-vip's DUID", () => {
    const asker = { ...ASKER, identity: { mac: LEASE, clientId: "web" } };
    const frame = v6.encode(ask("renew", { address: ip("2001:db8::50"), server: { id: "0002aa", via: VIA } }), asker);
    expect(frame.subarray(0, 6)).toEqual(hex("333300010002"));
    expect(frame.subarray(62)).toEqual(
      hex(`05abcdef 00010009 0002 00000001 776562  00080002 00c8
        00030028 01020304 00000000 00000000 00050018 ${ADDRESS6} 00000000 00000000
        00020003 0002aa  00060004 0052 0027  00270005 01 03776562`),
    );
  });

  test("answers", () => {
    const times = { kind: "ack", xid: 0xabcdef, renewSeconds: 60, rebindSeconds: 105, text: "" };
    const packet = { ...times, client: LEASE, server: SERVER, grants: [{ address: A, seconds: 120 }] };
    expect(v4.decode(reply4(ACK4))).toEqual({ ok: true, packet });
    expect(v4.decode(reply4("340101 ff", ACK4))).toEqual({ ok: true, packet });
    expect(v6.decode(framed(6, hex(ACK6))).packet).toEqual({
      ...times,
      client: v6.clientOf({ mac: LEASE }),
      server: { id: "00020001", via: VIA },
      grants: [{ address: "2001:db8::50", seconds: 120 }],
    });
    const kinds = ["0001", "0002", "0003", "0004"].map(
      (code) => v6.decode(framed(6, hex(failure6(code)))).packet?.kind,
    );
    expect(kinds).toEqual([undefined, "refusal", "unknown", "refusal"]);
  });

  test("a server's words lose whatever could forge a line, and it cannot name a group as itself", () => {
    expect(v4.decode(reply4("350106 3604c0000201 38056e0a1b226f ff")).packet).toMatchObject({ text: "no" });
    expect(v4.decode(reply4("350105 3604e0000001 ff"))).toEqual({ ok: false, drop: "no-server" });
    expect(v4.decode(reply4("350105 3609c0000201"))).toEqual({ ok: false, drop: "bad-option" });
  });

  test.each([
    [v4, reply4(ACK4)],
    [v6, framed(6, hex(ACK6))],
  ])("a short frame is dropped, and no damage throws (%#)", ({ decode }, whole) => {
    for (let length = 0; length < whole.length; length++) expect(decode(whole.subarray(0, length)).ok).toBe(false);
    const damage = fc.array(fc.tuple(fc.nat(whole.length - 1), fc.nat(255)), { maxLength: 12 });
    const survives = (changes) => {
      const frame = Buffer.from(whole);
      for (const [at, byte] of changes) frame[at] = byte;
      return typeof decode(frame).ok === "boolean";
    };
    fc.assert(fc.property(damage, survives), { ...SEEDED, numRuns: 2000 });
  });
});

describe("the client", () => {
  const TICK = { isReachable: true, outstays: false, random: 128 };
  const fresh = (more = {}) =>
    begin({ lease: undefined, hint: undefined, isBorrowed: false, trouble: undefined, ...more });
  const answer = (kind, address = A, more = {}) => {
    const plain = { xid: 128, client: LEASE, server: SERVER, renewSeconds: 0, rebindSeconds: 0, text: "" };
    return { ...plain, kind, grants: [{ address, seconds: 800 }], ...more };
  };
  const told = (client, ...answers) =>
    answers.reduce(
      (state, each) => hear(wake(state, 0, TICK).client, each, 0, (address) => address !== "8.8.8.8"),
      client,
    );
  const bound = () => told(fresh(), answer("offer"), answer("ack"));
  function unanswered(from, untilMs: number, tick = {}) {
    const steps = [];
    for (let client = from; client.wakeAt <= untilMs; ) {
      const [at, step] = [client.wakeAt, wake(client, client.wakeAt, { ...TICK, ...tick })];
      client = step.client;
      steps.push({ at: at / 1000, kind: step.ask.kind, address: step.ask.address, client });
    }
    return steps;
  }

  test("renews at a half, warns, rebinds at seven eighths, and lets go at the end", () => {
    const steps = unanswered(bound(), 900_000);
    const first = (is) => steps.find(is)?.at;
    expect(first(({ kind }) => kind === "renew")).toBe(400);
    expect(first(({ client }) => client.trouble?.kind === "silent")).toBe(406);
    expect(first(({ kind }) => kind !== "renew")).toBe(700);
    expect(steps.map(({ kind }) => kind)).toContain("rebind");
    expect(first(({ client }) => !client.lease)).toBe(800);
    expect(steps.at(-1)).toMatchObject({ kind: "discover", address: A, client: { trouble: { kind: "expired" } } });
  });

  test("where it cannot be reached it asks for a broadcast, and the VIP outstays its lease", () => {
    const steps = unanswered(bound(), 2_000_000, { isReachable: false, outstays: true });
    expect(new Set(steps.map(({ kind }) => kind))).toEqual(new Set(["confirm", "discover"]));
    expect(steps.at(-1).client).toMatchObject({ lease: { address: A }, trouble: { kind: "expired" } });
  });

  test("what it has requested is given back too, and nothing before that", () => {
    expect(farewell(fresh(), 1)).toBeUndefined();
    for (const client of [told(fresh(), answer("offer")), bound()])
      expect(farewell(client, 1)).toMatchObject({ kind: "release", address: A, server: SERVER });
  });

  test("a record that looks ended is asked about first", () => {
    const stale = fresh({ lease: { ...bound().lease, renewAt: -3, rebindAt: -2, endsAt: -1 } });
    expect(told(stale, answer("ack")).lease.endsAt).toBe(800_000);
  });

  test("a refusal costs the lease, and each further one a longer wait", () => {
    const refused = told(bound(), answer("refusal"));
    expect(refused).toMatchObject({ lease: undefined, hint: undefined, wakeAt: 0, trouble: { kind: "refused" } });
    const round = [answer("offer"), answer("refusal")];
    expect(told(refused, ...round, ...round, ...round).wakeAt).toBe(8000);
  });

  // biome-ignore format: a table reads best with one row on a line
  test.each([
    ["another exchange's", [answer("offer"), answer("ack", A, { xid: 1 })]],
    ["a server's that was not chosen", [answer("offer"), answer("ack", A, { server: { id: "192.0.2.2", via: VIA } })]],
    ["one that nothing asked for", [answer("ack")]],
    ["one for another subnet", [answer("offer"), answer("ack", ip("8.8.8.8"))]],
    ["one for a moment", [answer("offer"), answer("ack", A, { grants: [{ address: A, seconds: 1 }] })]],
  ])("an acknowledgement gives no lease if it is %s", (_, answers) => {
    expect(told(fresh(), ...answers).lease).toBeUndefined();
  });

  test("offered another address, it asks for its own; under a borrowed identity it first gives that up", () => {
    const lease = unconfirmed(A);
    expect(told(fresh({ lease }), answer("offer", B)).offer.address).toBe(A);
    for (const each of [answer("offer", B), answer("ack", B), answer("refusal")]) {
      const client = told(fresh({ lease, isBorrowed: true }), each);
      expect(client).toMatchObject({ isBorrowed: false, offer: undefined, lease: { address: A } });
      expect(farewell(client, 1)).toBeUndefined();
    }
  });

  test("whatever times a server gives, it renews within a day, before the end, and not within 3 s", () => {
    const word = fc.oneof(fc.nat(30), fc.integer({ min: 0, max: 2 ** 32 - 1 }));
    const isSane = (seconds, renewSeconds, rebindSeconds) => {
      const ack = answer("ack", A, { grants: [{ address: A, seconds }], renewSeconds, rebindSeconds });
      const { lease } = told(fresh(), answer("offer"), ack);
      if (seconds < 10) return lease === undefined;
      return (
        lease.renewAt >= 3000 && lease.renewAt <= 86_400_000 && Math.max(lease.renewAt, lease.rebindAt) < lease.endsAt
      );
    };
    fc.assert(fc.property(word, word, word, isSane), SEEDED);
  });
});
