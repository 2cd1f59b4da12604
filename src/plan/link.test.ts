import { expect, test } from "vitest";
import { type Ip, ip } from "../base/address.ts";
import { chooseLink, type Network } from "./link.ts";
import { address, link, refusal, route } from "./network.testing.ts";

const LO = link(1, "lo", { mac: undefined, loopback: true });
const [ETH0, ETH1] = [link(2, "eth0"), link(3, "eth1")];
const HOST: Network = {
  links: [LO, ETH0, ETH1],
  addresses: [
    address(1, "127.0.0.1/8", { scope: "host" }),
    address(2, "192.0.2.1/24"),
    address(3, "10.0.0.1/24"),
    address(3, "2001:db8::1/64"),
  ],
  routes: [route(2, "192.0.2.254")],
};

type Given = Partial<Network> & { readonly name?: string };

function choose(vips: string, { name, ...network }: Given): string {
  const chosen = chooseLink(vips.split(" ").map(ip) as [Ip, ...Ip[]], name, { ...HOST, ...network });
  return `${chosen.link.name}, ${chosen.why}`;
}

function portOf(kind: string): Given {
  return { name: "eth0", links: [{ ...ETH0, master: 9 }, link(9, "top", { kind })] };
}

const BY_SUBNET = "eth1, on the subnet of 10.0.0.9";
const BY_ROUTE = "eth0, the link of the default route";
const NAMED = "eth0, as configured";

test.each<[string, string, Given, string]>([
  ["a name beats the subnet", "10.0.0.9", { name: "eth0" }, NAMED],
  ["the subnet beats the default route", "10.0.0.9", {}, BY_SUBNET],
  [
    "the longest prefix wins",
    "10.0.0.9",
    { addresses: [address(2, "10.1.0.1/8"), address(3, "10.0.0.1/24")] },
    BY_SUBNET,
  ],
  [
    "carrier breaks a tie",
    "10.0.0.9",
    { links: [{ ...ETH0, carrier: false }, ETH1], addresses: [address(2, "10.0.0.2/24"), address(3, "10.0.0.1/24")] },
    BY_SUBNET,
  ],
  ["one VIP of two on a subnet is enough", "2001:db8:5::9 10.0.0.9", {}, BY_SUBNET],
  ["both VIPs are on one link", "10.0.0.9 2001:db8::9", {}, BY_SUBNET],
  ["no subnet has the VIP", "198.51.100.9", {}, BY_ROUTE],
  ["a leftover VIP is no evidence", "10.0.0.9", { addresses: [address(3, "10.0.0.9/24")] }, BY_ROUTE],
  [
    "nor is an address of link scope",
    "10.0.0.9",
    { addresses: [address(3, "10.0.0.1/24", { scope: "link" })] },
    BY_ROUTE,
  ],
  ["nor is a duplicate", "2001:db8::9", { addresses: [address(3, "2001:db8::1/64", { dadFailed: true })] }, BY_ROUTE],
  [
    "the route of the VIP's family goes first",
    "2001:db8:5::9",
    { routes: [route(3, "10.0.0.254"), route(2, "fe80::1")] },
    BY_ROUTE,
  ],
  ["a VRF's member keeps its addresses", "192.0.2.9", portOf("vrf"), NAMED],
  ["so does Open vSwitch's", "192.0.2.9", portOf("openvswitch"), NAMED],
  ["a /31 has no broadcast address", "10.0.0.9", { addresses: [address(3, "10.0.0.8/31")] }, BY_SUBNET],
  [".255 is a host in a /23", "10.0.0.255", { name: "eth0", addresses: [address(2, "10.0.0.1/23")] }, NAMED],
  ["another link's broadcast address is a host here", "10.0.0.255", { name: "eth0" }, NAMED],
])("%s", (_, vips, given, chosen) => {
  expect(choose(vips, given)).toBe(chosen);
});

test.each<[string, Given, string]>([
  ["192.0.2.9", { name: "ens\n3" }, 'this host has no link named "ens\\u{a}3"'],
  ["198.51.100.9", { routes: [] }, "no link is on the subnet of 198.51.100.9, and there is no default route"],
  ["192.0.2.9", { name: "lo" }, "lo (as configured) has no ARP"],
  ["192.0.2.9", { links: [{ ...ETH0, noArp: true }] }, "eth0 (on the subnet of 192.0.2.9) has no ARP"],
  ["192.0.2.9", portOf("bond"), "eth0 is a port of top"],
  ["192.0.2.9", portOf("bridge"), "eth0 is a port of top"],
  ["192.0.2.9 2001:db8::9", {}, "192.0.2.9 belongs on eth0 and 2001:db8::9 on eth1"],
  ["192.0.2.254", {}, "192.0.2.254 is this host's gateway"],
  ["192.0.2.0", {}, "192.0.2.0 is the network address of 192.0.2.1/24 on eth0"],
  ["2001:db8::9 10.0.0.255", {}, "10.0.0.255 is the broadcast address of 10.0.0.1/24 on eth1"],
  ["10.0.0.3", { addresses: [address(3, "10.0.0.1/30")] }, "10.0.0.3 is the broadcast address of 10.0.0.1/30"],
])("refusal %#: %s", (vips, given, message) => {
  expect(refusal(() => choose(vips, given)).message).toContain(message);
});

test("the fix lists the usable links, those with addresses first", () => {
  const fix = (links: Network["links"]) => refusal(() => choose("192.0.2.9", { name: "ens3", links })).fix;
  expect(fix([LO, link(4, "spare"), link(5, "port", { master: 3 }), link(6, "dummy", { noArp: true }), ETH1])).toBe(
    "Set --interface (vip_interface) to one of: eth1 (10.0.0.1/24, 2001:db8::1/64), spare (no address).",
  );
  const pods = Array.from({ length: 100 }, (_, n) => link(10 + n, `veth${n}`));
  expect(fix([...pods, ETH0])).toMatch(/one of: eth0 .*veth10 \(no address\) and 89 more\.$/);
  expect(fix([LO])).toContain("hostNetwork: true");
});
