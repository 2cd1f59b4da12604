// LoadBalancer Services, from an outside client through kube-proxy to a pod. full/services-*.test.ts has the rest.
import { readFile } from "node:fs/promises";
import { expect, test } from "vitest";
import { parseAllDocuments } from "yaml";
import { failover } from "./egress-stories.ts";
import { besiege } from "./flood-stories.ts";
import { doctor } from "./lib/doctor.ts";
import { now, sleep, until } from "./lib/index.ts";
import { addressPool, ingressOf, kubeVipPools, namespace, service, services } from "./lib/services/index.ts";
import { eventually, PATIENCE, sharedStage } from "./lib/services/stage.ts";
import { fromMetallb } from "./routed-stories.ts";
import * as story from "./services-stories.ts";

const { FAMILIES, POOLS, requesting } = story;
const open = sharedStage({ metallb: true });

test("the owner loses power: only its addresses move, in both families and policies, and only rebalance brings any back", async () => {
  const stage = await open();
  await stage.form(POOLS);
  const { victim, addresses, census, before } = await story.powerLoss(stage);
  expect(story.loads(stage, before)).toEqual([4, 4, 4]);

  const back = now();
  await stage.site.powerOn(victim);
  stage.start(victim, POOLS);
  await stage.gathered();
  await sleep(2000);
  expect(census.moved(back)).toEqual([]);

  await eventually(async () => {
    await stage.order(["rebalance"]);
    expect(story.loads(stage, await stage.visitor.holders(addresses))).toEqual([4, 4, 4]);
  });
  await stage.visitor.pages(addresses);
});

test("as kube-vip under the RKE2 role's rights, a dead node's bound addresses move while the API is away", async () => {
  const stage = await open();
  stage.kubeconfig = await stage.site.kubeconfig("rke2-role");
  for (const host of stage.nodes) await stage.manager(host, { BUOY_POOL: POOLS[1] });
  await stage.gathered();
  await story.powerLoss(stage, { apiAway: true });
});

test("an outside server sees a Service's address as its pod's source, before and after a failover", async () => {
  await failover(await open(), POOLS);
});

test("a flood of ARP, NDP and malformed frames moves neither the VIP nor a Service's address, and logs little", async () => {
  const stage = await open();
  const { everything, withstands, counters } = await besiege(stage, (host, args) =>
    // The sender and three daemons keep the cores busy, beside the other tests.
    stage.launch(host, ["run", "--kubeconfig", stage.kubeconfig, "--dead-after", "3s", ...args]),
  );
  await withstands(everything, 20_000, 2500);
  expect(Math.min(...(await counters(/^buoy_frames_dropped_total/)))).toBeGreaterThan(100);
});

test("a frozen daemon is replaced, and does not answer the questions that queued up", async () => {
  await story.silentDaemon(await open(), "answer", "freeze");
});

test("a bound address exposes none of the host's ports", async () => {
  await story.closedPorts(await open(), "bind");
});

test("Local policy: the address follows the only pod from node A to node B, also after the policy is edited", async () => {
  const stage = await open();
  await stage.form(POOLS);
  await story.localFollowsPod(stage);
});

test("an operator plans maintenance: status shows each owner, and move, drain and SIGTERM hand over", async () => {
  const stage = await open();
  const [a, b, c] = stage.nodes;
  await stage.form(POOLS);
  await story.plannedMoves(stage, c);

  const addresses = await stage.site.addresses(...services("web", 3));
  expect(await stage.daemon(a).stop()).toBe(0);
  await stage.visitor.holders(addresses, { among: [b, c] });
  await stage.visitor.pages(addresses);
});

test("a Service with no selector and no endpoints says so everywhere, and works once it has one", async () => {
  const stage = await open();
  const { api, site, nodes } = stage;
  const shopOf = async (state: string) => {
    const text = await readFile(new URL(`../doctor/cases/service-refuses/${state}/shop.yaml`, import.meta.url), "utf8");
    const shop = parseAllDocuments(text)[1].toJS();
    return { ...shop, metadata: { ...shop.metadata, namespace: "default" } };
  };
  const examine = () => doctor(site.client, ["--cluster", "--kubeconfig", stage.kubeconfig]);
  await Promise.all([stage.form(POOLS), site.pod("shop", nodes[1], { app: "shop" })]);
  await api.apply(await shopOf("broken"));

  expect(await stage.says("shop", "NoSelector")).toMatchObject({
    status: "False",
    message: expect.stringMatching(/no selector/),
  });
  await until(async () => (await stage.warnings("shop")).some(({ message }) => /no selector/.test(message)), PATIENCE);
  const row = {
    service: "default/shop",
    ready: false,
    why: expect.stringMatching(/no selector/),
    fix: expect.stringMatching(/selector/),
  };
  for (const from of [nodes[0], undefined])
    await eventually(async () => expect((await stage.status(from)).services).toMatchObject([row]));
  const { alarms, words } = await examine();
  const errors = alarms.flatMap((alarm) => /^error (.*)/.exec(alarm)?.[1] ?? []);
  expect(errors.map(words)).toEqual([expect.stringMatching(/no selector/)]);

  await api.apply(await shopOf("fixed"));
  expect(await stage.says("shop", "Announced")).toMatchObject({ status: "True" });
  expect(await stage.visitor.pages(await site.addresses(service("shop")))).toMatchObject([{ server: "shop" }]);
  expect((await examine()).status).toBe(0);
});

test("pools come from a flag, kube-vip's ConfigMap and MetalLB with nothing to advertise it; a bad pool or Service harms no other", async () => {
  const stage = await open();
  const { api, visitor } = stage;
  await stage.form(["--pool", "198.18.1.1-198.18.1.9"]);
  await api.apply(
    namespace("team"),
    kubeVipPools({ "range-team": "198.18.2.1-198.18.2.9", "cidr-other": "nonsense" }),
    addressPool("broken", ["198.18.3.9-198.18.3.1"]),
    addressPool("wide", ["198.18.4.1-198.18.4.9", "2001:db8:0:1::/64"], { autoAssign: false }),
    service("typo", { annotations: requesting("198.18.1.300") }),
  );
  await eventually(async () => {
    const names = (await stage.status(await stage.placer())).pools.map(({ name }) => name);
    expect(names).toEqual(expect.arrayContaining(["range-team", "wide"]));
  });

  const plain = await stage.expose("plain");
  const named = await stage.expose("named", { families: FAMILIES, annotations: { "metallb.io/address-pool": "wide" } });
  const teams = await stage.expose("teams", { namespace: "team" });
  expect([plain, named, teams]).toEqual([
    ["198.18.1.1"],
    ["198.18.4.1", expect.stringMatching(/^2001:db8:0:1::/)],
    ["198.18.2.1"],
  ]);
  await visitor.holders([...plain, ...named, ...teams]);
  await visitor.pages([plain[0], named[0]]);
  expect((await stage.says("typo", "BadRequest")).message).toContain("198.18.1.300");
});

test("the pool is full, some Services are pending and the allocator restarts: each keeps what MetalLB or buoy gave it", async () => {
  const stage = await open();
  const { api, site } = stage;
  const pool = ["--pool", "198.18.1.1-198.18.1.3"];
  const [young, old] = [services("young", 3), services("old", 2)];
  await api.create(...young, ...old);
  const given = ["198.18.1.2", "198.18.1.1"];
  for (const [index, ip] of given.entries()) await api.patchStatus(old[index], { loadBalancer: { ingress: [{ ip }] } });
  const all = async () => (await Promise.all([...old, ...young].map((each) => stage.read(each)))).map(ingressOf);

  await stage.form(pool);
  await eventually(async () => expect((await all()).flat()).toEqual([...given, "198.18.1.3"]));
  const before = await all();
  const pending = young.filter((_, index) => before[2 + index].length === 0);
  for (const each of pending) await stage.says(each, "PoolFull");

  await Promise.all(stage.nodes.map((host) => stage.daemon(host).stop()));
  await stage.form(pool);
  await stage.visitor.holders(before.flat());
  expect(await all()).toEqual(before);
  expect((await stage.status(await stage.placer())).pools).toMatchObject([{ source: "flag", used: 3, size: 3 }]);

  await api.delete(old[0], pending[0]);
  expect(await site.addresses(pending[1])).toEqual([given[0]]);
  await stage.visitor.page(given[0]);
});

test("two Services share an address on different ports and one is deleted: it is released only with the last", async () => {
  const stage = await open();
  const { api, visitor } = stage;
  await stage.form(POOLS);
  const annotations = { "metallb.io/allow-shared-ip": "key" };
  const [address] = await stage.expose("first", { annotations, selector: { pod: "web-a" } });
  expect(await stage.expose("second", { annotations, port: 443, selector: { pod: "web-b" } })).toEqual([address]);
  expect([await visitor.page(address), await visitor.page(address, 443)]).toMatchObject([
    { server: "web-a" },
    { server: "web-b" },
  ]);

  const holder = await stage.holder(address);
  await api.delete(service("first"));
  expect(await stage.expose("third")).not.toContain(address);
  expect(await stage.holder(address)).toBe(holder);
  await visitor.page(address, 443);
  await api.delete(service("second"));
  await until(() => story.unanswered(stage, [address]), PATIENCE);
});

test("MetalLB's BGP objects: every eligible node advertises, and an API outage withdraws nothing", async () => {
  await fromMetallb(await open());
});
