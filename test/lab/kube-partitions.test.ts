import { expect, test } from "vitest";
import { allSay, leaseAloneDecides, outlivesDaemon } from "./kube-stories.ts";
import { now, sleep, stays, until, VIP4 } from "./lib/index.ts";
import { LEASE_MS, PATIENCE, STAMP_NOISE_MS, sharedPlane, tenures } from "./lib/kubernetes/plane.ts";

const open = sharedPlane("one");

test("row 5: a daemon that was frozen takes back neither address nor Lease", async () => {
  await outlivesDaemon(await open(), "frozen");
});

test("row 9: a standby that is cut off never claims, though it reaches the API over the management link", async () => {
  const scene = await open();
  const [a, b] = scene.nodes;
  await scene.form(a, scene.overManagement);

  await b.cut();
  await sleep(LEASE_MS + 1000);
  await b.reconnect();

  await allSay(scene, scene.nodes, a, "link");
  expect(scene.daemon(b).states()).not.toContain("claiming");
  expect(tenures(scene.holders)).toEqual(["a"]);
  expect(await scene.lease()).toMatchObject({ spec: { holderIdentity: "a", leaseTransitions: 0 } });
});

test("row 10: a holder that is cut off does not keep the address by renewing over the management link", async () => {
  const scene = await open();
  const [a, b, c] = scene.nodes;
  await scene.form(a, scene.overManagement);
  const ping = await scene.ping();

  await a.cut();
  const next = await ping.answeredBy([b, c]);
  const moved = now();
  await until(async () => (await scene.leaseHolder()) === next.name, PATIENCE);
  await scene.renewals(2);
  await a.reconnect();

  await scene.settlesOn(next);
  await allSay(scene, scene.nodes, next, "link");
  expect(tenures(scene.holders)).toEqual(["a", next.name]);
  expect(ping.hosts(moved)).toEqual([next.name]);
});

test.each([
  ["port isolation", "in mid-run"],
  ["filtered hellos", "from the start"],
] as const)("row 11: with %s %s the Lease alone decides, until the link is mended", async (fault, when) => {
  await leaseAloneDecides(await open(), fault, when);
});

test("row 12: a free Lease gives no right to an address that another cluster holds, nor the other way round", async () => {
  const scene = await open();
  const [a, b, c] = scene.nodes;
  const other = await scene.lab.cluster({ vip: VIP4, servers: [c] });
  const stranger = () => scene.start(c, ["--kubeconfig", other.adminConf(c)]);
  await stranger().reaches("holding");

  for (const host of [a, b]) scene.start(host);
  for (const host of [a, b]) await scene.daemon(host).reaches("blocked");
  for (const host of [a, b]) {
    await until(async () => (await scene.status(host)).reason === "other-cluster");
    expect(await scene.status(host)).toMatchObject({ holder: null, why: expect.stringContaining(c.mac) });
  }
  await stays(async () => (await scene.leaseHolder()) === undefined, 2000, { everyMs: 500 });

  await scene.daemon(c).stop();
  const ours = await scene.settlesOn([a, b]);
  await stranger().reaches("blocked");
  expect((await scene.status(c)).why).toContain(ours.mac);
  expect(tenures(scene.holders)).toEqual(["c", ours.name]);
  expect(scene.holders.msWithTwo()).toBeLessThan(STAMP_NOISE_MS);
});

test("--strict: no holder without the API, and never two through a hand-over, a split and a loss of power", async () => {
  const scene = await open();
  const { lab, nodes, holders, client, store } = scene;
  const api = scene.cluster.api();
  api.freeze();
  for (const host of nodes) scene.start(host, ["--strict"]);
  await until(async () => (await scene.status(nodes[0])).reason === "lease-needed", PATIENCE);
  expect((await nodes[0].cli(["status"])).status).toBe(1);
  expect(tenures(holders)).toEqual([]);

  api.thaw();
  const first = await scene.settlesOn(nodes);
  await allSay(scene, nodes, first, "lease");
  expect(await first.cli(["move", VIP4])).toMatchObject({ status: 0 });
  const second = await scene.settlesOn(scene.except(first));

  await lab.split([second], [...scene.except(second), client, store, lab.gateway]);
  const third = await scene.settlesOn(scene.except(second));
  await lab.heal();
  await third.powerOff();
  const fourth = await scene.settlesOn(scene.except(third));

  api.freeze();
  await until(() => holders.current().length === 0);
  expect(scene.daemon(fourth).running).toBe(true);
  api.thaw();
  await scene.settlesOn(scene.except(third));
  expect(holders.msWithTwo()).toBeLessThan(STAMP_NOISE_MS);
});
