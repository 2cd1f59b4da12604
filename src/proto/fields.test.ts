import { expect, test } from "vitest";
import { ip, mac } from "../base/address.ts";
import { decoded, dropped } from "./decoded.ts";
import { FieldReader, FieldWriter, MAX_U48, reading } from "./fields.ts";
import { hex, truncations } from "./wire.testing.ts";

const WIRE = hex(`01 0203 04050607 08090a0b0c0d  06  03 6ec3a9  04 c0000209  10 20010db8000000000000000000000009
  020000000001`);
const VALUES = [
  1,
  0x0203,
  0x04050607,
  0x08090a0b0c0d,
  [false, true, true],
  "né",
  "192.0.2.9",
  "2001:db8::9",
  "02:00:00:00:00:01",
];

function read(bytes: Buffer) {
  const f = new FieldReader(bytes);
  return reading(() => [
    f.uint(1),
    f.uint(2),
    f.uint(4),
    f.uint(6),
    [0, 1, 2].map(f.flags()),
    f.text(),
    f.ip(),
    f.ip(),
    f.mac(),
  ]);
}

test("numbers are big-endian, flags start at the lowest bit, and text and addresses are counted in bytes", () => {
  const writer = new FieldWriter().uint(1, 1).uint(0x0203, 2).uint(0x04050607, 4).uint(0x08090a0b0c0d, 6);
  writer.flags(false, true, true).text("né").ip(ip("192.0.2.9")).ip(ip("2001:db8::9")).mac(mac("02:00:00:00:00:01"));
  expect(writer.as(5)).toEqual({ type: 5, value: [...WIRE] });
  expect(read(WIRE)).toEqual(decoded(VALUES));
});

test("every truncation is dropped, and bytes left over are not", () => {
  for (const bytes of truncations(WIRE)) expect(read(bytes)).toEqual(dropped("malformed"));
  expect(read(Buffer.concat([WIRE, hex("ff")]))).toEqual(decoded(VALUES));
});

test.each([
  [-1, 2, "0000"],
  [Number.NaN, 2, "0000"],
  [1.6, 1, "02"],
  [255.6, 1, "ff"],
  [2 ** 32, 4, "ffffffff"],
  [MAX_U48 - 1, 6, "fffffffffffe"],
  [Number.POSITIVE_INFINITY, 6, "ffffffffffff"],
] as const)("%d in %i bytes is %s", (value, size, bytes) => {
  expect(new FieldWriter().uint(value, size).as(1).value).toEqual([...hex(bytes)]);
});

test("text takes up to 255 bytes", () => {
  expect(new FieldWriter().text("x".repeat(255)).as(1).value).toHaveLength(256);
  expect(() => new FieldWriter().text("é".repeat(128))).toThrow(RangeError);
});

// Replacement characters would make the text longer than it came, and too long to repeat.
test.each(["01 ff", "01 c3", "02 c080", "03 eda080"])("%s is not text", (bytes) => {
  expect(reading(() => new FieldReader(hex(bytes)).text())).toEqual(dropped("malformed"));
});

test.each(["00", "03 c00002", "05 c000020900"])("%s is not an address", (bytes) => {
  expect(reading(() => new FieldReader(hex(bytes)).ip())).toEqual(dropped("malformed"));
});

test("a bug of our own is not taken for a bad frame", () => {
  expect(reading(() => undefined)).toEqual(dropped("malformed"));
  expect(() => reading(() => ip("nonsense"))).toThrow(TypeError);
});
