import { expect, test } from "vitest";
import { ip } from "../base/address.ts";
import type { Address } from "../base/network.ts";
import { findLeftovers, type Scene } from "./leftover.ts";
import { address, link, refusal, route } from "./network.testing.ts";

const ETH0 = link(2, "eth0");
const [OWN, OWN6] = [address(2, "192.0.2.1/24"), address(2, "2001:db8::1/64")];
// The marks are numbers here because they outlive the release that set them.
const FENCE = { protocol: 0xb0, deprecated: true, validSeconds: 3 };
const KEEPALIVED = { protocol: 18 };
const RUNNING = { running: () => "kube-vip" };

const vip = (prefix: number, rest?: Partial<Address>) => address(2, `192.0.2.9/${prefix}`, rest);
const vip6 = (prefix: number, rest?: Partial<Address>) => address(2, `2001:db8::9/${prefix}`, rest);

function find(addresses: Address[], scene: Partial<Scene> = {}) {
  const links = [ETH0, link(3, "eth1"), link(4, "kube-ipvs0")];
  const host = { link: ETH0, links, addresses, routes: [], prefixes: [], running: () => undefined };
  return findLeftovers([ip("192.0.2.9"), ip("2001:db8::9")], { ...host, ...scene });
}

test("other addresses, and kube-proxy's copy of the VIP, are not leftovers", () => {
  expect(find([OWN, address(2, "192.0.2.10/32", FENCE), vip(32, { link: 4 })], RUNNING)).toEqual([]);
});

test.each([
  ["marked", vip(32, FENCE)],
  ["from a kernel with no marks", vip(32, { ...FENCE, protocol: 0 })],
  ["of IPv6", vip6(128, FENCE)],
])("our own fenced address, %s, needs no other evidence", (_, found) => {
  expect(find([found], RUNNING)).toEqual([{ address: found, fenced: true }]);
});

test.each<[string, Address, Partial<Scene>?]>([
  ["a /32 behind the node's address", vip(32)],
  ["a deprecated secondary", vip(24, { secondary: true, deprecated: true })],
  ["keepalived's secondary", vip(24, { secondary: true, ...KEEPALIVED })],
  ["a secondary with kube-vip's prefix", vip(24, { secondary: true }), { prefixes: [24] }],
  ["keepalived's /64", vip6(64, KEEPALIVED)],
])("%s is a leftover", (_, found, scene) => {
  expect(find([OWN, OWN6, found], scene)).toEqual([{ address: found, fenced: false }]);
});

test("a /128 may come first, since the kernel lists the newest IPv6 address first", () => {
  expect(find([vip6(128), OWN6])).toEqual([{ address: vip6(128), fenced: false }]);
});

test.each<[string, Address[], Partial<Scene>?]>([
  ["buoy would hold it on eth0", [OWN, vip(32, { ...FENCE, link: 3 })]],
  ["kube-vip is still running", [OWN, vip(32, { deprecated: true })], RUNNING],
  ["it has a lifetime", [OWN6, vip6(128, { validSeconds: 3600 })]],
  ["it has a lifetime", [OWN6, vip6(64, { deprecated: true, validSeconds: 3600 })]],
  ["it has a lifetime", [OWN6, vip6(128, { ...FENCE, protocol: 2 })]],
  ["the default route uses it", [OWN, vip(32)], { routes: [route(2, "192.0.2.254", "192.0.2.9")] }],
  ["it is the link's only address", [OWN6, address(3, "10.0.0.1/24"), vip(32, KEEPALIVED)]],
  ["it is the link's only address", [vip6(128), address(2, "fe80::1/64", { scope: "link" })]],
  ["it is the primary address", [vip(24, KEEPALIVED), { ...OWN, secondary: true }], { prefixes: [24] }],
  ["it looks like an address that was configured by hand", [OWN, vip(24, { secondary: true })], { prefixes: [32] }],
  ["it looks like an address that was configured by hand", [OWN6, vip6(64)]],
  ["it cannot be told from the node's own", [vip(32), OWN]],
  ["it cannot be told from the node's own", [{ ...OWN, prefix: 32 }, vip(32)]],
])("doubt %#: %s", (doubt, addresses, scene) => {
  expect(refusal(() => find(addresses, scene)).message).toContain(`leaves it alone: ${doubt}`);
});

test("the fix removes the address from the link that has it", () => {
  expect(refusal(() => find([vip(24, { link: 3 })])).fix).toMatch(/ip address del 192\.0\.2\.9\/24 dev eth1$/);
});
