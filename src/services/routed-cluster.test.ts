import { expect, test } from "vitest";
import { background, clientAndServer } from "../kube/testing/setup.ts";
import { card, rawService, SCOPE, snapshotOf } from "./cluster.testing.ts";
import { placerAnnotation, readSummary } from "./lease-records.ts";
import { RemoteServices } from "./remote.ts";
import { Services } from "./services.ts";
import { poolStatuses } from "./term.ts";

const [INSIDE, OUTSIDE] = ["203.0.113.70", "198.51.100.7"];
const FLAG = "203.0.113.64/27";
const UP = { way: "bgp", sessions: [{ peer: "tor", families: [4] }] };
const BGP = { ...SCOPE, way: "bgp" };
const SOON = { interval: 5, timeout: 10_000 };
const configMap = (data) => ({ metadata: { name: "kubevip", resourceVersion: "2" }, data });
const having = (...addresses) => addresses.map((address, index) => rawService({ has: [address] }, index));

/** Lists what `items` has under a path's last word, and leaves a list unanswered where it has null. */
async function cluster(items, lease?) {
  const { api, client } = await clientAndServer();
  const watches = new Map();
  api.handle = ({ url, query, reply, response }) => {
    const kind = url.split("?")[0].split("/").at(-1);
    if (kind === "placer") return reply(200, lease);
    if (query.watch) return watches.set(kind, response) && response.flushHeaders();
    if (items[kind] === undefined) return reply(404);
    if (items[kind]) reply(200, { metadata: { resourceVersion: "1" }, items: items[kind] });
  };
  const edit = async (kind, object) => {
    await expect.poll(() => watches.has(kind), SOON).toBe(true);
    watches.get(kind).write(`${JSON.stringify({ type: "MODIFIED", object })}\n`);
  };
  return { client, edit };
}

/** The node `a`, beside another that is the placer. It gives the prefixes of each offer to its router. */
async function member(items, scope = {}, certified = []) {
  const renewTime = new Date().toISOString();
  const summary = { scope: BGP, living: [], reaches: {}, vips: [], pools: [], warnings: [] };
  const metadata = { name: "placer", resourceVersion: "1", annotations: placerAnnotation(renewTime, summary) };
  const spec = { holderIdentity: "b", leaseDurationSeconds: 60, renewTime };
  const { client, edit } = await cluster(items, { metadata, spec });
  for (const address of certified) client.certified.add(address);
  const offers = [];
  const router = { watch() {}, learn() {}, stop() {}, reach: () => UP, warnings: [], peerAddresses: [] };
  const services = new Services({
    settings: { nodeName: "a", vips: [], fenceSeconds: 10, routing: { communities: [], lengths: { 4: 32, 6: 128 } } },
    services: { scope: { ...BGP, ...scope }, pools: [], lease: { name: "placer" }, writesStatus: true },
    election: { leaseSeconds: 15, retrySeconds: 2 },
    client,
    namespace: "kube-system",
    netlink: { links: () => [], addresses: () => [], defaultRoutes: () => [] },
    router: { ...router, offer: (_, offer) => offers.push(offer) },
    log() {},
    onDrains() {},
  });
  background((signal) => services.run(new Promise((resolve) => signal.addEventListener("abort", resolve))));
  const routes = () => offers.at(-1)?.bgp.map(({ ip }) => ip);
  return { services, edit, offers, routes };
}

test("a slip in a pool withdraws none of its routes, and a pool that is made smaller does", async () => {
  const items = { services: having(INSIDE, OUTSIDE), configmaps: [configMap({ "cidr-global": FLAG })] };
  const { edit, offers, routes } = await member(items);
  await expect.poll(routes, SOON).toEqual([INSIDE]);
  const before = offers.length;
  for (const slip of ["203.0.113.64\\27", ""]) {
    const count = offers.length;
    await edit("configmaps", configMap({ "cidr-global": slip }));
    await expect.poll(() => offers.length, SOON).toBeGreaterThan(count);
  }
  expect(offers.slice(before).filter(({ bgp }) => bgp.length !== 1)).toEqual([]);
  await edit("configmaps", configMap({ "cidr-global": "203.0.113.80/28" }));
  await expect.poll(routes, SOON).toEqual([]);
});

test("a Service that asks for the API's address does not draw its packets to every node", async () => {
  const { services, routes } = await member({ services: having(INSIDE, OUTSIDE) }, { routesAnyAddress: true }, [
    OUTSIDE,
  ]);
  await expect.poll(routes, SOON).toEqual([INSIDE]);
  expect(services.status().addresses[1]).toMatchObject({ holder: null, why: expect.stringMatching(/certificate/) });
});

test("nor does its sweep remove the route that another daemon keeps to that address", async () => {
  const { offers } = await member({ services: having(OUTSIDE) }, { way: "table" }, [OUTSIDE]);
  await expect.poll(() => offers.length, SOON).toBeGreaterThan(0);
  expect([offers[0].table, offers[0].isStale(OUTSIDE), offers[0].isStale(INSIDE)]).toEqual([[], false, true]);
});

test("a drain withdraws the routes, also while the Services cannot be listed", async () => {
  const { services, routes } = await member({ services: null });
  services.drain({ node: "a", drained: true, stamp: 1 });
  await expect.poll(routes, { ...SOON, timeout: 3000 }).toEqual([]);
});

test.each([
  ["alone", {}],
  ["beside a ConfigMap", { configmaps: [configMap({ "cidr-x": "192.0.2.0/28" })] }],
])("status through the API knows the pools of --pool, %s", async (_, more) => {
  const { client } = await cluster({ services: having(INSIDE, OUTSIDE), ...more });
  const many = Array.from({ length: 12 }, (_, index) => `10.0.${index}.0/28`);
  const pools = poolStatuses(snapshotOf({ flag: [...many, FLAG].join() }, []).pools.all, new Set());
  const said = { scope: BGP, living: [card("a")], reaches: { a: UP }, vips: [], pools, warnings: [] };
  const lease = { holder: "a", durationSeconds: 15, renewTime: "x", annotations: placerAnnotation("x", said) };
  const remote = new RemoteServices(client, readSummary(lease));
  await remote.open();
  const { addresses } = remote.status(lease, readSummary(lease), 0);
  expect(addresses.map(({ reason }) => reason)).toEqual(["routed", "outside-pools"]);
});

test("the summary of 500 nodes whose routers are all down fits an annotation", () => {
  const fault = { id: "bgp-down", message: "m".repeat(160), fix: "f".repeat(160) };
  const living = Array.from({ length: 500 }, (_, index) => card(`worker-${index}.rack.example.com`));
  const reaches = Object.fromEntries(living.map(({ node }) => [node, { way: "bgp", sessions: [], fault }]));
  const annotations = placerAnnotation("x", { scope: BGP, living, reaches, vips: [], pools: [], warnings: [] });
  expect(Object.values(annotations).join().length).toBeLessThan(240 * 1024);
  const told = Object.values(readSummary({ annotations }).reaches);
  expect([told[0].fault, told.filter((each) => each.fault).length]).toEqual([fault, 500]);
});

test("of 3,000 nodes it tells of those that fit, and first of those that announce", () => {
  const living = Array.from({ length: 3000 }, (_, at) => card(`worker-${at}`, { stage: at < 2900 ? "out" : "ready" }));
  const reaches = Object.fromEntries(living.map(({ node }) => [node, UP]));
  const annotations = placerAnnotation("x", { scope: BGP, living, reaches, vips: [], pools: [], warnings: [] });
  expect(Object.values(annotations).join().length).toBeLessThan(240 * 1024);
  const told = readSummary({ annotations });
  expect(told.living.filter(({ stage }) => stage === "ready")).toHaveLength(100);
  expect(Object.keys(told.reaches).sort()).toEqual(told.living.map(({ node }) => node).sort());
});

test("that of 200 nodes with 64 sessions each fits too", () => {
  const sessions = Array.from({ length: 64 }, (_, index) => ({ peer: `2001:db8:ff::${index}`, families: [4, 6] }));
  const living = Array.from({ length: 200 }, (_, index) => card(`worker-${index}`));
  const reaches = Object.fromEntries(living.map(({ node }) => [node, { way: "bgp", sessions }]));
  const annotations = placerAnnotation("x", { scope: BGP, living, reaches, vips: [], pools: [], warnings: [] });
  expect(Object.values(annotations).join().length).toBeLessThan(240 * 1024);
});
