import { expect, test } from "vitest";
import { chooseEnds, chooseNextHops, chooseRouterId, needsReset } from "./bgp-ends.ts";

const PEER = { at: { ip: "198.18.0.1" }, localAs: 1, as: 2, families: "both", nextHops: {}, holdSeconds: 90 } as never;

/** Each is `LINK ADDRESS/PREFIX`. Addresses that end in 100 are VIPs. */
function own(...texts: string[]) {
  const addresses = texts.map((text) => {
    const [link, ip, prefix] = text.split(/[ /]/);
    const scope = ip.startsWith("fe80") ? "link" : "global";
    return { link: Number(link), ip, prefix: Number(prefix), scope, deprecated: false, protocol: 0 };
  });
  return { addresses, isVirtual: (ip) => ip.endsWith("100") };
}

test("a VIP that the kernel would send from gives way to the link's own address", () => {
  const host = own("2 198.18.0.100/24", "2 198.18.0.7/32", "2 198.18.0.11/24");
  expect(chooseEnds("198.18.0.1", "198.18.0.100", 0, host)).toMatchObject({ source: "198.18.0.11", isOnLink: true });
  expect(chooseEnds("203.0.113.1", "198.18.0.11", 0, host)).toMatchObject({ isOnLink: false });
  expect(chooseEnds("198.18.0.1", "198.18.0.100", 0, own("2 198.18.0.100/24"))).toBeUndefined();
});

test("the router ID of an IPv6 session is from its link, the default route's, or the name, and never docker0's", () => {
  const id = (node, defaults, ...more) =>
    chooseRouterId(PEER, { source: "fe80::11", link: 2 }, own("9 172.17.0.1/16", ...more), node, () => defaults);
  expect(id("a", [3], "3 10.0.0.1/8", "2 198.18.0.100/24", "2 198.18.0.11/24")).toBe("198.18.0.11");
  expect(id("a", [3], "3 10.0.0.1/8")).toBe("10.0.0.1");
  expect(id("a", [])).toBe("77.151.129.18");
  expect(id("b", [])).not.toBe(id("a", []));
});

test("next hops have a link-local address only for a neighbour, and an unnumbered link prefers it", () => {
  const host = own("2 198.18.0.11/24", "2 2001:db8::11/64", "2 fe80::11/64");
  const hops = (peer, source, isExtended) => chooseNextHops(PEER, { peer, source, link: 2 }, isExtended, host);
  const both = ["2001:db8::11", "fe80::11"];
  expect(hops("198.18.0.1", "198.18.0.11", false)).toEqual({ 4: ["198.18.0.11"], 6: both });
  expect(hops("2001:db8:9::1", "2001:db8::11", true)).toEqual({ 4: ["198.18.0.11"], 6: ["2001:db8::11"] });
  expect(hops("fe80::1", "fe80::11", true)).toEqual({ 4: both, 6: both });
  expect(hops("fe80::1", "fe80::11", false)).toEqual({ 4: ["198.18.0.11"], 6: both });
});

test("a session is reset only for what it cannot take up", () => {
  const resets = (change) => needsReset(PEER, { ...PEER, ...change }, 2, "198.18.0.11");
  const harmless = [
    { as: "external" },
    { routerId: "198.18.0.11" },
    { multihop: false },
    { bfd: {} },
    { nextHops: {} },
  ];
  const grave = [{ as: 3 }, { routerId: "1.1.1.1" }, { multihop: true }, { password: "x" }, { restartSeconds: 9 }];
  expect([harmless.filter(resets), grave.filter(resets)]).toEqual([[], grave]);
});
