import fc from "fast-check";
import { expect, test } from "vitest";
import {
  familyOf,
  hostPort,
  hostPrefix,
  inSubnet,
  ip,
  ipFromBytes,
  ipToBytes,
  mac,
  macFromBytes,
  macToBytes,
  parseIp,
  parseMac,
  rangeOf,
} from "./address.ts";

const QUICK = { seed: 826, numRuns: 300 };

// RFC 5952 §4.
test.each([
  ["192.0.2.9", "192.0.2.9"],
  ["2001:0DB8:0000:0000:0000:0000:0000:0009", "2001:db8::9"],
  ["2001:db8::1:1:1:1:1", "2001:db8:0:1:1:1:1:1"],
  ["2001:0:0:1:0:0:0:1", "2001:0:0:1::1"],
  ["2001:db8:0:0:1:0:0:1", "2001:db8::1:0:0:1"],
  ["0:0:0:0:0:0:0:0", "::"],
  ["64:ff9b::192.0.2.9", "64:ff9b::c000:209"],
])("%s is written %s", (text, canonical) => {
  expect(parseIp(text)).toBe(canonical);
});

test.each([
  "",
  "198.18.1",
  "010.0.0.1",
  "0x7f.0.0.1",
  "3221225993",
  "192.0.2.256",
  "192.0.2.9/32",
  "192.0.2.9:6443",
  " 192.0.2.9",
  "192.0.2.9\n",
  "fe80::1%eth0",
  "[2001:db8::9]",
  "2001::db8::9",
  "2001:db8::9\n",
  "example.com",
])("%j is not an address", (text) => {
  expect(parseIp(text)).toBeUndefined();
  expect(() => ip(text)).toThrow(TypeError);
});

test("an address from the wire equals the same address from text", () => {
  const groups = fc.array(fc.oneof(fc.constantFrom("0000", "ffff"), fc.constantFrom("0000", "0001", "0a00")), {
    minLength: 8,
    maxLength: 8,
  });
  fc.assert(
    fc.property(groups, (all) => {
      const bytes = Buffer.from(all.join(""), "hex");
      expect(ipFromBytes(bytes)).toBe(parseIp(all.join(":")));
      expect(ipToBytes(ipFromBytes(bytes))).toEqual(bytes);
    }),
    QUICK,
  );
  expect(ipFromBytes(Uint8Array.of(192, 0, 2, 9))).toBe("192.0.2.9");
  expect(ipToBytes(ip("192.0.2.9"))).toEqual(Buffer.of(192, 0, 2, 9));
});

test.each([
  ["192.0.2.127", "192.0.2.1", 25, true],
  ["192.0.2.128", "192.0.2.1", 25, false],
  ["192.0.2.9", "192.0.2.8", 32, false],
  ["192.0.2.9", "10.0.0.1", 0, true],
  ["2001:db8::9", "2001:db8::1", 64, true],
  ["2001:db8:0:1::9", "2001:db8::1", 64, false],
  ["192.0.2.9", "::", 0, false],
  ["2001:db8::9", "0.0.0.0", 0, false],
])("%s in %s/%i: %s", (address, network, prefix, inside) => {
  expect(inSubnet(ip(address), ip(network), prefix)).toBe(inside);
});

test.each([
  ["10.0.0.1", [4, 32, "private", "10.0.0.1:80"]],
  ["fe80::1", [6, 128, "linkLocal", "[fe80::1]:80"]],
])("family, prefix, range and port of %s", (text, facts) => {
  const address = ip(text);
  expect([familyOf(address), hostPrefix(address), rangeOf(address), hostPort(address, 80)]).toEqual(facts);
});

test("a MAC has one spelling", () => {
  const bytes = Buffer.of(2, 0, 0x0a, 0xbc, 0xde, 0xff);
  expect([parseMac("02-00-0A-BC-DE-FF"), macFromBytes(bytes)]).toEqual(["02:00:0a:bc:de:ff", "02:00:0a:bc:de:ff"]);
  expect(macToBytes(mac("02:00:0a:bc:de:ff"))).toEqual(bytes);
});

test.each(["", "02:00:00:00:00", "02:00:00:00:00:01:02", "2:0:0:0:0:1", "02:00:00:00:00:0g", "02:00:00:00:00:01\n"])(
  "%j is not a MAC",
  (text) => {
    expect(parseMac(text)).toBeUndefined();
    expect(() => mac(text)).toThrow(TypeError);
  },
);
