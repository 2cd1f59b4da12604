import fc from "fast-check";
import { expect, test } from "vitest";
import { ip, mac } from "../base/address.ts";
import { type ArpPacket, decodeArp, encodeArp } from "./arp.ts";
import { decoded, dropped } from "./decoded.ts";
import { anyIpv4, anyMac, hex, patched, QUICK, truncations } from "./wire.testing.ts";

// Captured from Linux.
const WIRE = hex("0001 0800 06 04 0002  020000000002 c0000209  020000000001 c0000201");
const PACKET: ArpPacket = {
  operation: "reply",
  senderMac: mac("02:00:00:00:00:02"),
  senderIp: ip("192.0.2.9"),
  targetMac: mac("02:00:00:00:00:01"),
  targetIp: ip("192.0.2.1"),
};

test("a reply is the same as the kernel's", () => {
  expect(encodeArp(PACKET)).toEqual(WIRE);
  expect(decodeArp(WIRE)).toEqual(decoded(PACKET));
});

test("the IEEE 802 hardware type is Ethernet too", () => {
  expect(decodeArp(patched(WIRE, 0, "0006"))).toEqual(decoded(PACKET));
});

test("every truncation is dropped", () => {
  for (const bytes of truncations(WIRE)) expect(decodeArp(bytes)).toEqual(dropped("truncated"));
});

test.each([
  ["not-ethernet", 0, "0020"],
  ["not-ipv4", 2, "86dd"],
  ["not-ethernet", 4, "08"],
  ["not-ipv4", 5, "10"],
  ["unknown-operation", 6, "0003"],
  ["bad-mac", 8, "01"],
  ["bad-mac", 8, "000000000000"],
])("%s: at %i, %s", (drop, offset, bytes) => {
  expect(decodeArp(patched(WIRE, offset, bytes))).toEqual(dropped(drop));
});

test("a packet reads back", () => {
  const operation = fc.constantFrom("request", "reply");
  const packets = fc.record({ operation, senderMac: anyMac, senderIp: anyIpv4, targetMac: anyMac, targetIp: anyIpv4 });
  fc.assert(
    fc.property(packets, (packet) => void expect(decodeArp(encodeArp(packet))).toEqual(decoded(packet))),
    QUICK,
  );
});
