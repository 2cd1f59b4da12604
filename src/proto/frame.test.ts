import fc from "fast-check";
import { expect, test } from "vitest";
import { decoded, dropped } from "./decoded.ts";
import { BUOY_ETHERTYPE, BUOY_GROUP, decodeFrame, encodeFrame, MAX_FRAME_BYTES } from "./frame.ts";
import { anyBytes, damaged, hex, patched, QUICK, truncations, unwrap } from "./wire.testing.ts";

// Version 1, written from the layout: magic, version, kind, length; then each field's type, length and value.
const WIRE = hex("62756f79 01 07 0010  01 0002 abcd  ff 0000");
const FIELDS = [
  { type: 1, value: hex("abcd") },
  { type: 255, value: hex("") },
];

test("version 1 keeps its EtherType, group and layout", () => {
  expect([BUOY_ETHERTYPE, BUOY_GROUP]).toEqual([0x88b5, "03:62:75:6f:79:00"]);
  expect(encodeFrame(7, FIELDS)).toEqual(WIRE);
  expect(decodeFrame(WIRE)).toEqual(decoded({ kind: 7, fields: FIELDS, length: 16 }));
});

test("what follows the stated length is not read", () => {
  expect(decodeFrame(Buffer.concat([WIRE, hex("01 0001 ff 00")]))).toEqual(decodeFrame(WIRE));
});

test("every truncation is dropped", () => {
  for (const bytes of truncations(WIRE)) expect(decodeFrame(bytes)).toEqual(dropped("truncated"));
});

test.each([
  ["not-buoy", 3, "78"],
  ["unknown-version", 4, "00"],
  ["unknown-version", 4, "02"],
  ["truncated", 6, "0007"],
  ["truncated", 6, "000c"],
  ["truncated", 6, "000f"],
  ["truncated", 14, "0001"],
])("%s: at %i, %s", (drop, offset, bytes) => {
  const padded = Buffer.concat([patched(WIRE, offset, bytes)], 46);
  expect(decodeFrame(padded)).toEqual(dropped(drop));
});

test("a field that does not fit is left out, and later ones still go in", () => {
  const beside = (size: number) => encodeFrame(1, [{ type: 9, value: Buffer.alloc(size) }, ...FIELDS]);
  const types = (size: number) => unwrap(decodeFrame(beside(size))).fields.map(({ type }) => type);
  const room = MAX_FRAME_BYTES - 8 - 3;
  expect(beside(room)).toHaveLength(MAX_FRAME_BYTES);
  expect([types(room - 8), types(room - 3), types(room), types(room + 1)]).toEqual([
    [9, 1, 255],
    [9, 255],
    [9],
    [1, 255],
  ]);
});

test("a frame reads back", () => {
  const anyFields = fc.array(fc.record({ type: fc.nat(255), value: anyBytes }), { maxLength: 5 });
  fc.assert(
    fc.property(fc.nat(255), anyFields, (kind, fields) => {
      const bytes = encodeFrame(kind, fields);
      expect(decodeFrame(bytes)).toEqual(decoded({ kind, fields, length: bytes.length }));
    }),
    QUICK,
  );
});

test("damaged bytes are dropped, or encode to the same bytes", () => {
  fc.assert(
    fc.property(damaged(WIRE), (bytes) => {
      const result = decodeFrame(bytes);
      if (!result.ok) return;
      const { kind, fields, length } = result.packet;
      expect(encodeFrame(kind, fields)).toEqual(bytes.subarray(0, length));
    }),
    QUICK,
  );
});
