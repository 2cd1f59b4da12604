import fc from "fast-check";
import { expect, test } from "vitest";
import { ip, mac } from "../base/address.ts";
import { decoded, dropped } from "./decoded.ts";
import { IPPROTO_ICMPV6, payloadChecksum } from "./ip.ts";
import { type Advertisement, decodeNdp, encodeNdp, linkLocalOf, solicitedNode } from "./ndp.ts";
import { anyIpv6, anyMac, damaged, hex, patched, QUICK, truncations } from "./wire.testing.ts";

// Captured from Linux.
const WIRE = hex(`60000000 0020 3a ff  20010db8000000000000000000000009 fe80000000000000000000fffe000001
  88 00 ba9b 60000000  20010db8000000000000000000000009  02 01 020000000002`);
const PACKET: Advertisement = {
  kind: "advertisement",
  source: ip("2001:db8::9"),
  destination: ip("fe80::ff:fe00:1"),
  target: ip("2001:db8::9"),
  mac: mac("02:00:00:00:00:02"),
  router: false,
  solicited: true,
  override: true,
};

/** Mends the length and the checksum, so that the checks behind them are reached. */
function mended(bytes: Buffer): Buffer {
  if (bytes.length < 44) return bytes;
  const copy = patched(bytes, 42, "0000");
  const [source, destination, payload] = [copy.subarray(8, 24), copy.subarray(24, 40), copy.subarray(40)];
  copy.writeUInt16BE(payload.length, 4);
  copy.writeUInt16BE(payloadChecksum({ source, destination, protocol: IPPROTO_ICMPV6, payload }), 42);
  return copy;
}

test("an advertisement is the same as the kernel's", () => {
  expect(encodeNdp(PACKET)).toEqual(WIRE);
  expect(decodeNdp(WIRE)).toEqual(decoded(PACKET));
});

test("padding, unknown options and a repeated option are passed over", () => {
  expect(decodeNdp(Buffer.concat([WIRE, hex("dead")]))).toEqual(decoded(PACKET));
  expect(decodeNdp(mended(Buffer.concat([WIRE, hex("0e01 010203040506  0201 020000000077")])))).toEqual(
    decoded(PACKET),
  );
});

test("every truncation is dropped, even with its length mended", () => {
  for (const bytes of truncations(WIRE)) {
    expect(decodeNdp(bytes)).toEqual(dropped("truncated"));
    expect(decodeNdp(mended(bytes)).ok).toBe(bytes.length === 64); // whole, but for the option
  }
});

test("a wrong checksum is dropped", () => {
  expect(decodeNdp(patched(WIRE, 71, "03"))).toEqual(dropped("bad-checksum"));
});

test.each([
  ["not-ipv6", 0, "40"],
  ["not-ndp", 6, "2c"],
  ["bad-hop-limit", 7, "fe"],
  ["bad-address", 8, "ff02"],
  ["solicited-multicast", 24, "ff02"],
  ["not-ndp", 40, "86"],
  ["bad-code", 41, "01"],
  ["bad-address", 48, "ff02"],
  ["bad-option", 64, "0e00"],
  ["bad-option", 64, "0e02"],
  ["bad-mac", 66, "33"],
])("%s: at %i, %s", (drop, offset, bytes) => {
  expect(decodeNdp(mended(patched(WIRE, offset, bytes)))).toEqual(dropped(drop));
});

test("a link-layer option that is too long for Ethernet is dropped", () => {
  const long = Buffer.concat([patched(WIRE, 65, "02"), Buffer.alloc(8)]);
  expect(decodeNdp(mended(long))).toEqual(dropped("bad-option"));
});

test("a duplicate-detection probe must go to the solicited-node group and name no MAC", () => {
  const { target } = PACKET;
  const probe = { kind: "solicitation", source: ip("::"), destination: solicitedNode(target), target } as const;
  expect(decodeNdp(encodeNdp({ ...probe, mac: undefined })).ok).toBe(true);
  expect(decodeNdp(encodeNdp({ ...probe, mac: PACKET.mac }))).toEqual(dropped("bad-probe"));
  expect(decodeNdp(encodeNdp({ ...probe, mac: undefined, destination: target }))).toEqual(dropped("bad-probe"));
});

test("derived addresses follow the examples of RFC 4291 and RFC 2464", () => {
  expect(solicitedNode(ip("4037::1:800:200e:8c6c"))).toBe("ff02::1:ff0e:8c6c");
  expect(linkLocalOf(mac("34:56:78:9a:bc:de"))).toBe("fe80::3656:78ff:fe9a:bcde");
});

test("a packet reads back", () => {
  const common = { source: anyIpv6, destination: anyIpv6, target: anyIpv6, mac: fc.option(anyMac, { nil: undefined }) };
  const flags = { router: fc.boolean(), solicited: fc.boolean(), override: fc.boolean() };
  const packets = fc.oneof(
    fc.record({ kind: fc.constant("solicitation"), ...common }),
    fc.record({ kind: fc.constant("advertisement"), ...common, ...flags }),
  );
  fc.assert(
    fc.property(packets, (packet) => void expect(decodeNdp(encodeNdp(packet))).toEqual(decoded(packet))),
    QUICK,
  );
});

test("no bytes make the decoder throw", () => {
  fc.assert(
    fc.property(damaged(WIRE), (bytes) => void decodeNdp(mended(bytes))),
    QUICK,
  );
});
