import fc from "fast-check";
import { expect, test } from "vitest";
import { decoded, dropped } from "./decoded.ts";
import { decodeAttributes, decodeMessages, decodeOutcome, encodeAttribute, encodeRequest } from "./netlink.ts";
import { anyBytes, damaged, hex, patched, QUICK, truncations, unwrap } from "./wire.testing.ts";

// Captured from Linux: the refusal to remove an address from a link that does not exist.
const REFUSAL = hex(`40000000 0200 0003 07000000 2d170000  edffffff  18000000 1500 0500 07000000 00000000
  1b00 0100 697076343a20446576696365206e6f7420666f756e6400 00`);

function outcomes(datagram: Buffer) {
  return unwrap(decodeMessages(datagram)).map(decodeOutcome);
}

test("an error has its errno and the kernel's text", () => {
  expect(outcomes(REFUSAL)).toEqual([decoded({ errno: 19, text: "ipv4: Device not found" })]);
});

test("the text is also found after a request that is echoed whole", () => {
  const echoed = Buffer.concat([REFUSAL.subarray(0, 36), hex("0220000063000000"), REFUSAL.subarray(36)]);
  expect(outcomes(patched(echoed, 0, "48000000 0200 0002"))).toEqual(outcomes(REFUSAL));
});

test("the end of a dump can carry an error too", () => {
  const done = hex("14000000 0300 0200 07000000 00000000  00000000");
  const failed = hex("1c000000 0300 0202 07000000 00000000  feffffff  0700 0100 6e6f00 00");
  expect(outcomes(Buffer.concat([done, failed]))).toEqual([
    decoded({ errno: 0, text: undefined }),
    decoded({ errno: 2, text: "no" }),
  ]);
});

test("every truncation is dropped, and a length of zero does not loop", () => {
  for (const bytes of truncations(REFUSAL)) expect(decodeMessages(bytes)).toEqual(dropped("truncated"));
  for (const bytes of truncations(hex("0800 0400 dc050000")).slice(1)) {
    expect(decodeAttributes(bytes, 0)).toEqual(dropped("truncated"));
  }
  expect(decodeMessages(patched(REFUSAL, 0, "00"))).toEqual(dropped("bad-length"));
  expect(decodeAttributes(hex("0000 0100"), 0)).toEqual(dropped("bad-length"));
});

test("an attribute's type leaves out the nesting flag", () => {
  expect([...unwrap(decodeAttributes(hex("0400 1280"), 0)).keys()]).toEqual([18]);
});

test("requests and attributes of any length read back", () => {
  fc.assert(
    fc.property(fc.array(anyBytes), fc.nat(), (values, sequence) => {
      const body = Buffer.concat(values.map((value, type) => encodeAttribute(type, value)));
      const wire = encodeRequest({ type: 20, flags: 4, body }, sequence);
      expect(decodeMessages(wire)).toEqual(decoded([{ type: 20, flags: 5, sequence, body }]));
      expect([...unwrap(decodeAttributes(body, 0))]).toEqual([...values.entries()]);
    }),
    { ...QUICK, numRuns: 50 },
  );
});

test("no bytes make a decoder throw", () => {
  fc.assert(
    fc.property(damaged(REFUSAL, REFUSAL.subarray(16)), fc.constantFrom(2, 3), fc.nat(0x3ff), (body, type, flags) => {
      decodeMessages(body);
      decodeOutcome({ type, flags, sequence: 0, body });
    }),
    QUICK,
  );
});
