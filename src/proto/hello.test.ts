import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { ip, mac } from "../base/address.ts";
import { decoded, dropped } from "./decoded.ts";
import { MAX_U48 } from "./fields.ts";
import { decodeFrame, type Field, MAX_FRAME_BYTES } from "./frame.ts";
import { decodeHello, encodeHello, type Hello, MAX_BYSTANDERS, type Tenure } from "./hello.ts";
import { anyIpv4, anyIpv6, anyMac, damaged, hex, patched, QUICK, truncations, unwrap } from "./wire.testing.ts";

// Version 1, written from the layout, one field a line. Every later release has to read these bytes.
const WIRE = hex(`62756f79 01 01 00d8
  01 0013  deadbeef 000000010203 0032 64 01 04 63702d31
  02 0005  04 70726f64
  03 0005  04 c0000201
  04 001e  03 000000000009 02 04 c0000209 10 20010db8000000000000000000000009
  05 000a  00000000ea60 000001f4
  06 001a  000000000008 0a 000000002710 0003 05 6d6f766564 04 63702d32
  07 000d  07 647261696e6564 04 63702d33
  08 000b  000000000006 04 63702d34
  09 0017  000000000007 01 c8 020000000002 00000028 04 63702d35
  0a 0006  020000000077
  0b 000c  010000000002 01 04 63702d36
  0b 000c  010000000001 00 04 63702d37`);
const TENURE: Tenure = {
  number: 8,
  blind: false,
  pinned: true,
  cutOff: false,
  confirmed: true,
  forMs: 10_000,
  fenceSeconds: 3,
  cause: "moved",
  from: "cp-2",
};
const FOLLOWS = { number: 7, blind: true, preference: 200, mac: mac("02:00:00:00:00:02"), agoMs: 40, node: "cp-5" };
const HELLO: Hello = {
  node: "cp-1",
  cluster: "prod",
  boot: 0xdeadbeef,
  sequence: 0x010203,
  intervalMs: 50,
  preference: 100,
  address: ip("192.0.2.1"),
  rollCall: true,
  vips: [ip("192.0.2.9"), ip("2001:db8::9")],
  stance: "holding",
  highestClaim: 9,
  well: { forMs: 60_000, checkedAgoMs: 500 },
  tenure: TENURE,
  released: { cause: "drained", to: "cp-3" },
  move: { claim: 6, to: "cp-4" },
  follows: FOLLOWS,
  bystanders: [mac("02:00:00:00:00:77")],
  drains: [
    { node: "cp-6", drained: true, stamp: 2 ** 40 + 2 },
    { node: "cp-7", drained: false, stamp: 2 ** 40 + 1 },
  ],
};
const FRAME = unwrap(decodeFrame(WIRE));
const [SENDER, VIPS, TENURE_FIELD] = [1, 4, 6];

function read(bytes: Buffer) {
  const frame = decodeFrame(bytes);
  return frame.ok ? decodeHello(frame.packet) : frame;
}

function readFields(fields: readonly Field[]) {
  return decodeHello({ ...FRAME, fields });
}

function edited(type: number, offset: number, bytes: string): Field[] {
  return FRAME.fields.map((f) => (f.type === type ? { type, value: patched(f.value, offset, bytes) } : f));
}

function without(type: number, fields = FRAME.fields): Field[] {
  return fields.filter((field) => field.type !== type);
}

test("a hello with every field keeps its bytes", () => {
  expect(encodeHello(HELLO)).toEqual(WIRE);
  expect(read(WIRE)).toEqual(decoded(HELLO));
});

test("the sender and its addresses are enough", () => {
  const wire = hex(
    "62756f79 01 01 002b  01 0010 00000001 000000000002 03e8 00 00 01 61  04 000d 01 000000000000 01 04 c0000209",
  );
  const sender = { node: "a", boot: 1, sequence: 2, intervalMs: 1000, preference: 0, rollCall: false };
  const hello = unwrap(read(wire));
  expect(hello).toEqual({
    ...sender,
    stance: "standby",
    highestClaim: 0,
    vips: ["192.0.2.9"],
    bystanders: [],
    drains: [],
  });
  expect(encodeHello(hello)).toEqual(wire);
});

test.each([
  ["01", "blind"],
  ["02", "pinned"],
  ["04", "cutOff"],
  ["08", "confirmed"],
])("the tenure's flag %s is %s", (bits, flag) => {
  const tenure = { ...TENURE, pinned: false, confirmed: false, [flag]: true };
  expect(unwrap(readFields(edited(TENURE_FIELD, 6, bits))).tenure).toEqual(tenure);
});

test("stances keep their numbers, and an unknown one is out", () => {
  const idle = (code: string) => unwrap(readFields(without(TENURE_FIELD, edited(VIPS, 0, code)))).stance;
  expect(["00", "01", "04"].map(idle)).toEqual(["out", "standby", "out"]);
  expect(unwrap(readFields(edited(VIPS, 0, "02"))).stance).toBe("claiming");
});

test("every truncation, of the frame or of one field, is dropped", () => {
  for (const bytes of truncations(WIRE)) expect(read(bytes)).toEqual(dropped("truncated"));
  FRAME.fields.forEach(({ type, value }, index) => {
    for (const short of truncations(value)) {
      expect(readFields(FRAME.fields.with(index, { type, value: short }))).toEqual(dropped("malformed"));
    }
  });
});

test.each([
  ["no sender", without(SENDER)],
  ["no addresses", without(VIPS)],
  ["an empty name", edited(SENDER, 14, "00")],
  ["a name that is not UTF-8", edited(SENDER, 15, "ff")],
  ["an interval of zero", edited(SENDER, 10, "0000")],
  ["zero addresses", edited(VIPS, 7, "00")],
  ["three addresses", [...without(VIPS), { type: VIPS, value: hex(`03 000000000009 03 ${"04c0000209".repeat(3)}`) }]],
  ["a holder's stance and no tenure", without(TENURE_FIELD)],
  ["a standby's stance and a tenure", edited(VIPS, 0, "01")],
])("a hello with %s is dropped", (_, fields) => {
  expect(readFields(fields)).toEqual(dropped("malformed"));
});

test("a later release's fields, longer fields and flags are passed over", () => {
  const later = FRAME.fields.flatMap(({ type, value }) => [
    { type: 100 + type, value: hex("ff") },
    { type, value: Buffer.concat([value, hex("ffffff")]) },
  ]);
  expect(readFields(later)).toEqual(decoded(HELLO));
  expect(readFields(edited(TENURE_FIELD, 6, "fa"))).toEqual(decoded(HELLO));
});

test("a repeated field counts once, and bystanders are limited", () => {
  expect(readFields([...FRAME.fields, { type: 2, value: hex("01 78") }])).toEqual(decoded(HELLO));
  const crowd = { ...HELLO, bystanders: Array(MAX_BYSTANDERS + 1).fill(FOLLOWS.mac) };
  expect(unwrap(read(encodeHello(crowd))).bystanders).toHaveLength(MAX_BYSTANDERS);
});

test("a hello reads back", () => {
  const maybe = <T>(value: fc.Arbitrary<T>) => fc.option(value, { nil: undefined, freq: 2 });
  const [u8, u32, u48, flag] = [fc.nat(255), fc.nat(2 ** 32 - 1), fc.nat(MAX_U48), fc.boolean()];
  const u16 = fc.integer({ min: 1, max: 0xffff });
  const text = fc.string({ unit: "binary", minLength: 1, maxLength: 8 });
  const address = fc.oneof(anyIpv4, anyIpv6);
  const hellos = fc.record({
    node: text,
    cluster: maybe(text),
    boot: u32,
    sequence: u48,
    intervalMs: u16,
    preference: u8,
    address: maybe(address),
    rollCall: flag,
    vips: fc.array(address, { minLength: 1, maxLength: 2 }),
    stance: fc.constantFrom("out", "standby", "claiming", "holding"),
    highestClaim: u48,
    well: maybe(fc.record({ forMs: u48, checkedAgoMs: u32 })),
    tenure: fc.record({
      number: u48,
      blind: flag,
      pinned: flag,
      cutOff: flag,
      confirmed: flag,
      forMs: u48,
      fenceSeconds: u16,
      cause: text,
      from: text,
    }),
    follows: maybe(fc.record({ node: text, number: u48, blind: flag, preference: u8, mac: anyMac, agoMs: u32 })),
    released: maybe(fc.record({ to: text, cause: text })),
    move: maybe(fc.record({ claim: u48, to: text })),
    bystanders: fc.array(anyMac, { maxLength: MAX_BYSTANDERS }),
    drains: fc.array(fc.record({ node: text, drained: flag, stamp: u48 }), { maxLength: 4 }),
  });
  fc.assert(
    fc.property(hellos, (any) => {
      const hello = ["claiming", "holding"].includes(any.stance) ? any : { ...any, tenure: undefined };
      expect(read(encodeHello(hello))).toEqual(decoded(hello));
    }),
    QUICK,
  );
});

test("damaged bytes are dropped, or can be said again", () => {
  fc.assert(
    fc.property(damaged(WIRE), (bytes) => {
      const heard = read(bytes);
      if (heard.ok) expect(read(encodeHello(heard.packet))).toEqual(heard);
    }),
    { ...QUICK, numRuns: 1000 },
  );
});

describe("with the longest names that a hello can bring", () => {
  const long = "€".repeat(85);
  const drains = Array.from({ length: 64 }, (_, stamp) => ({ node: long, drained: true, stamp }));
  const common = { ...HELLO, node: long, cluster: "c".repeat(63), address: ip("2001:db8::1"), drains };
  const idle = { ...common, stance: "standby", tenure: undefined, bystanders: [] } as const;
  const [follows, move, released] = [
    { ...FOLLOWS, node: long },
    { claim: 1, to: long },
    { cause: "preferred", to: long },
  ];
  const bystanders = Array(MAX_BYSTANDERS).fill(FOLLOWS.mac);
  const tenure = { ...TENURE, from: long };

  test.each<[string, Hello]>([
    ["a holder", { ...common, tenure, bystanders, follows: undefined, move: undefined, released: undefined }],
    ["a standby that asks for a move", { ...idle, follows, move, released: undefined }],
    ["a standby that has let go", { ...idle, follows, move: undefined, released }],
  ])("%s loses only its last drains", (_, hello) => {
    const bytes = encodeHello(hello);
    const heard = unwrap(read(bytes));
    expect(bytes.length).toBeLessThanOrEqual(MAX_FRAME_BYTES);
    expect(heard).toEqual({ ...hello, drains: drains.slice(0, heard.drains.length) });
  });

  test("a release and a move go before the holder that is followed", () => {
    const heard = unwrap(read(encodeHello({ ...idle, follows, move, released })));
    expect(heard).toMatchObject({ node: long, released, move, follows: undefined });
  });
});
