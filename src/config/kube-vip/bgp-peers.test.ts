import fc from "fast-check";
import { expect, test } from "vitest";
import { type BgpPeer, parseBgpPeers, parseFilePeers } from "./bgp-peers.ts";

const SEEDED = { seed: 179, numRuns: 300 };

function read(text: string): readonly BgpPeer[] | string {
  const parsed = parseBgpPeers(text);
  return parsed.ok ? parsed.value : `${parsed.message}. ${parsed.fix}`;
}

test.each([
  ["", []],
  ["192.0.2.1:64512, 192.0.2.2:64513::false,", [{ as: 64512, port: 179, multihop: false }, { as: 64513 }]],
  ["192.0.2.1:4200000001:s3/cret:true:1179", [{ as: 4200000001, password: "s3/cret", multihop: true, port: 1179 }]],
  [
    "[2001:db8::1]:64512::::mpbgp_nexthop=fixed;mpbgp_ipv4=192.0.2.10",
    [{ host: { ip: "2001:db8::1" }, multiProtocol: { nextHop: "fixed", ipv4: "192.0.2.10", isAfterSlash: false } }],
  ],
  [
    "192.0.2.1:64512::false/mpbgp_nexthop=fixed;mpbgp_ipv6=2001:db8::10",
    [{ multiProtocol: { ipv6: "2001:db8::10", isAfterSlash: true } }],
  ],
  ["192.0.2.1:64512:::::true;200;100;5", [{ bfd: { receiveMs: 200, transmitMs: 100, multiplier: 5 } }]],
  ["192.0.2.1:64512:::::true;;;", [{ bfd: { receiveMs: 300, transmitMs: 300, multiplier: 3 } }]],
  ["192.0.2.1:64512:::::false;;;", [{ bfd: undefined }]],
  ["unnumbered:eth1,unnumbered:eth2:64512::true", [{ host: { link: "eth1" }, as: 0 }, { multihop: true }]],
])("reads %j", (text, expected) => {
  expect(read(text)).toMatchObject(expected);
});

test.each([
  ["192.0.2.1:1,192.0.2.2", "peer 2 has no AS"],
  ["192.0.2.1:4294967296", "32-bit"],
  ["2001:db8::1:64512", "without brackets"],
  ["router:64512", "does not start with an IP address"],
  ["unnumbered:", "names no link"],
  ["192.0.2.1:64512::yes", "neither true nor false"],
  ["192.0.2.1:64512:::mpbgp_nexthop=fixed", "come sixth"],
  ["192.0.2.1:64512::::nexthop=fixed", "MP-BGP option"],
  ["192.0.2.1:64512::::mpbgp_ipv6=2001:db8::10", "colons split it"],
  ["192.0.2.1:64512:::::true", "BFD"],
  ["192.0.2.1:64512::::::", "more than seven"],
])("refuses %j", (text, reason) => {
  expect(read(text)).toContain(reason);
});

test("reads back the peers that were written", () => {
  const peer = fc.record({
    ip: fc.ipV4(),
    as: fc.integer({ min: 0, max: 2 ** 32 - 1 }),
    password: fc.stringMatching(/^[A-Za-z0-9/;=![\]]{1,12}$/),
    multihop: fc.boolean(),
  });
  const property = fc.property(fc.array(peer, { maxLength: 4 }), (peers) => {
    const text = peers.map(({ ip, as, password, multihop }) => `${ip}:${as}:${password}:${multihop}`).join(",");
    expect(read(text)).toMatchObject(peers.map(({ ip, ...rest }) => ({ host: { ip }, ...rest })));
  });
  fc.assert(property, SEEDED);
});

test("a refusal never holds the password, wherever a slip has put it", () => {
  const piece = fc.constantFrom("hunter2", ":", ":", ",", ";", "/mpbgp_", "192.0.2.1", "[::1]", "64512", "true", "=");
  const property = fc.property(fc.array(piece, { maxLength: 12 }), (pieces) => {
    const result = read(`192.0.2.1:64512:${pieces.join("")}`);
    if (typeof result === "string") expect(result).not.toContain("hunter2");
  });
  fc.assert(property, SEEDED);
});

test("peers that the file has as one quoted text are refused, and not shown", () => {
  const parsed = parseFilePeers("[{password: hunter2}]");
  expect(parsed).toMatchObject({ ok: false, message: "it is not a list" });
});
