import { expect, test } from "vitest";
import { demandsOf } from "../plan/services/demands.ts";
import { bgpRoutes, isOnLink, routeOf, routersOf } from "../plan/services/routed/routes.ts";
import { snapshotOf } from "./cluster.testing.ts";

const A = "203.0.113.70";
const POOL = { metallb: { p: { addresses: ["203.0.113.64/27", "2001:db8:a::/64"] } } };
const PLAIN = { communities: [], lengths: { 4: 32, 6: 128 } };
const UP = { way: "bgp", sessions: [{ peer: "tor", families: [4] }] };
const LOCAL = { spec: { externalTrafficPolicy: "Local" } };
const NODES = new Map(["a", "b"].map((name) => [name, { name, labels: { name } }]));

function scene(cluster, draft = {}, more = {}) {
  const snapshot = snapshotOf({ ...POOL, ...cluster }, [{ has: [A], ...draft }]);
  const [demand] = demandsOf(snapshot, (service) => service.ingress, new Set()).values();
  const terrain = {
    nodes: NODES,
    pools: snapshot.pools.all,
    way: "bgp",
    routesAnyAddress: false,
    isDrained: () => false,
    ...more,
  };
  const routes = (node = "a", plain = PLAIN) => bgpRoutes([demand], node, terrain, plain);
  return {
    demand,
    routes,
    prefixes: (node, plain) => routes(node, plain).map(({ ip, prefix }) => `${ip}/${prefix}`),
    routers: (reaches = { a: UP, b: UP }) => routersOf(demand, terrain, new Map(Object.entries(reaches))),
  };
}

test.each([
  [{}, true, undefined],
  [{ adverts: [{}] }, true, undefined],
  [{ bgpAdverts: [{}] }, false, "bgp"],
  [{ adverts: [{}], bgpAdverts: [{}] }, true, "bgp"],
  [{ bgpAdverts: [{ ipAddressPools: ["other"] }] }, true, undefined],
])("on a link, the advertisements %j choose the way", (cluster, onLink, route) => {
  const { demand } = scene(cluster);
  expect([isOnLink(demand, "link"), routeOf(demand, "link")]).toEqual([onLink, route]);
});

test("each advertisement that selects the node gives its own route", () => {
  const { routes } = scene({
    bgpAdverts: [
      { communities: ["1:2"], localPref: 50, peers: ["tor"] },
      { aggregationLength: 27, nodeSelectors: [{ matchLabels: { name: "a" } }] },
    ],
  });
  const host = { ip: A, prefix: 32, communities: [[1, 2]], localPref: 50, peers: ["tor"] };
  expect(routes("a")).toEqual([host, { ip: "203.0.113.64", prefix: 27, communities: [] }]);
  expect(routes("b")).toEqual([host]);
});

test("an aggregate stops at the pool's edge, and a Local Service keeps its own route beside it", () => {
  const wide = { ...PLAIN, lengths: { 4: 8, 6: 32 } };
  expect(scene({}).prefixes("a", wide)).toEqual(["203.0.113.64/27"]);
  expect(scene({}, { has: ["2001:db8:a::7"] }).prefixes("a", wide)).toEqual(["2001:db8:a::/64"]);
  expect(scene({}, { has: ["8.8.8.8"] }, { routesAnyAddress: true }).prefixes("a", wide)).toEqual(["8.8.8.8/32"]);
  const local = scene({ backends: { "a/s0": { ready: ["a"] } } }, LOCAL);
  expect([local.prefixes("a", wide), local.prefixes("b", wide)]).toEqual([["203.0.113.64/27", `${A}/32`], []]);
});

test("the routers are the nodes that may, and that have a session for it", () => {
  expect(scene({}).routers().nodes).toEqual(["a", "b"]);
  expect(scene({}).routers({ a: { way: "bgp", sessions: [] }, b: UP }).nodes).toEqual(["b"]);
  expect(scene({}, {}, { isDrained: (node) => node === "b" }).routers().nodes).toEqual(["a"]);
});

test.each([
  ["outside-pools", /8.8.8.8 is in no pool/, {}, { has: ["8.8.8.8"] }],
  ["bad-advertisement", /community "x"/, { bgpAdverts: [{ communities: ["x"] }] }],
  ["not-advertised", /BGPAdvertisements/, { bgpAdverts: [{ serviceSelectors: [{ matchLabels: { a: "b" } }] }] }],
  [
    "no-eligible-node",
    /a, b have no BGPAdvertisement/,
    { bgpAdverts: [{ nodeSelectors: [{ matchLabels: { a: "b" } }] }] },
  ],
  ["no-eligible-node", /none of its pods/, { backends: { "a/s0": { ready: ["z"] } } }, LOCAL],
  ["no-eligible-node", /a, b have been drained/, {}, {}, { isDrained: () => true }],
])("%s: no route is sent, and the reason is %s", (id, message, cluster, draft = {}, more = {}) => {
  const { routes, routers } = scene(cluster, draft, more);
  expect(routes()).toEqual([]);
  expect(routers().problem).toMatchObject({ id, message: expect.stringMatching(message) });
});

test.each([
  [/On a, it has no BGP peer/, {}, {}, { way: "bgp", sessions: [] }],
  [/On a, tor refuses/, {}, {}, { way: "bgp", sessions: [], fault: { message: "tor refuses", fix: "" } }],
  [/no session carries IPv6/, {}, { has: ["2001:db8:a::7"] }, UP],
  [/name none of the node's peers/, { bgpAdverts: [{ peers: ["spine"] }] }, {}, UP],
])("a route that reaches no router says %s", (message, cluster, draft, reach) => {
  expect(scene(cluster, draft).routers({ a: reach }).problem).toMatchObject({
    id: "no-route",
    message: expect.stringMatching(message),
  });
});

test("a member that is still on the link has no route in its table", () => {
  const { routers } = scene({}, {}, { way: "table" });
  const [link, table] = ["link", "table"].map((way) => ({ way, sessions: [] }));
  expect(routers({ a: link, b: table }).nodes).toEqual(["b"]);
  expect(routers({ a: link }).problem?.message).toMatch(/On a, buoy announces by link/);
});

test("a node whose peers the summary has no room to name counts for any advertisement", () => {
  const brief = { way: "bgp", sessions: [{ peer: "*", families: [4] }] };
  expect(scene({ bgpAdverts: [{ peers: ["spine"] }] }).routers({ a: brief }).nodes).toEqual(["a"]);
});
