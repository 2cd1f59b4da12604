import { readFile } from "node:fs/promises";
import { expect, test } from "vitest";
import { alternatesWithClientGo, rivalLeads } from "./kube-stories.ts";
import { now, sleep, stays, until, VIP4 } from "./lib/index.ts";
import {
  KubeVip,
  LEASE_MS,
  LEASES,
  logged,
  PATIENCE,
  STAMP_NOISE_MS,
  sharedPlane,
  tenures,
  warns,
} from "./lib/kubernetes/plane.ts";

const ROLE = "/apis/rbac.authorization.k8s.io/v1/clusterroles/kube-vip";

const open = sharedPlane("one");

test("row 16: client-go and buoy wait for each other, and take over a Lease that is released", async () => {
  await alternatesWithClientGo(await open(), "release");
});

test("row 16: one holder throughout a rolling swap from kube-vip to buoy, and back", async () => {
  const scene = await open();
  const { holders } = scene;
  const [a, b, c] = scene.nodes;
  const onA = await KubeVip.start(scene, a);
  const identity = await rivalLeads(scene, "a");
  const ping = await scene.ping();
  await ping.answeredBy(a);

  for (const host of [b, c]) scene.start(host);
  for (const host of [b, c]) await until(async () => (await scene.status(host)).holder === identity, PATIENCE);
  await onA.stop();
  scene.start(a);
  const holder = await scene.settlesOn(scene.nodes);
  await scene.hearsAllWell(holder);
  await ping.answeredBy(holder);

  const [back = a, last = a] = scene.except(holder);
  await scene.daemon(back).stop();
  // This kube-vip looks often enough to catch the Lease, if a hand-over between buoys ever left it free.
  await KubeVip.start(scene, back, { retrySeconds: 0.05 });
  await scene.daemon(holder).stop();
  await ping.answeredBy(last);
  await scene.settlesOn(last);
  await scene.renewals(3);
  await scene.daemon(last).stop();
  await rivalLeads(scene, back.name);
  await ping.answeredBy(back);

  expect(holders.current()).toEqual([back.name]);
  expect(holders.msWithTwo()).toBeLessThan(STAMP_NOISE_MS);
});

test("row 16: buoy takes over from a killed kube-vip when the Lease expires, and reports what it left", async () => {
  const scene = await open();
  const [a, b, c] = scene.nodes;
  const kubeVip = await KubeVip.start(scene, a);
  const identity = await rivalLeads(scene, "a");
  const ping = await scene.ping();
  for (const host of [b, c]) scene.start(host);
  for (const host of [b, c]) await until(async () => (await scene.status(host)).holder === identity, PATIENCE);
  await scene.renewals(1);

  await kubeVip.kill();
  await stays(() => `${scene.holders.current()}` === "a", LEASE_MS - 2500);
  const next = await ping.answeredBy([b, c], PATIENCE.withinMs);
  expect(await scene.leaseHolder()).toBe(next.name);
  expect(await scene.status(next)).toMatchObject({ reason: "lease-expired" });
  await warns(scene.daemon(next), new RegExp(`${a.mac} also answers`));

  // The warning's advice.
  scene.start(a);
  await scene.settlesOn(next);
  expect(tenures(scene.holders)).toEqual(["a", next.name]);
});

test("row 16: on the node of a killed kube-vip, buoy adopts its address and its Lease without a gap", async () => {
  const scene = await open();
  const [a] = scene.nodes;
  const kubeVip = await KubeVip.start(scene, a);
  const identity = await rivalLeads(scene, "a");
  await until(() => a.holds(VIP4));
  const up = now();

  await kubeVip.kill();
  // kube-vip's identity is the node's name.
  scene.start(a, ["--node-name", identity]);
  await until(async () => (await scene.status(a)).confirmed, PATIENCE);

  expect(await scene.status(a)).toMatchObject({ reason: "inherited" });
  expect(await scene.lease()).toMatchObject({ spec: { holderIdentity: identity, leaseTransitions: 0 } });
  expect(await a.addresses()).toContainEqual(expect.objectContaining({ address: VIP4, deprecated: true }));
  expect(scene.holders.msWithNone(up)).toBe(0);
});

test("the holder keeps the address when its right to update the Lease is taken away, and says which is missing", async () => {
  const scene = await open();
  const [a] = scene.nodes;
  const api = scene.cluster.api();
  await scene.form(a);
  const { rules } = await api.json<{ rules: { verbs: string[] }[] }>("GET", ROLE);
  const restore = () => api.json("PATCH", ROLE, { rules });
  scene.atEnd(restore);

  const fewer = rules.map((rule) => ({ ...rule, verbs: rule.verbs.filter((verb) => verb !== "update") }));
  await api.json("PATCH", ROLE, { rules: fewer });
  await warns(scene.daemon(a), /update.*leases/);
  await sleep(LEASE_MS + 1000);
  expect(await scene.status(a)).toMatchObject({ holder: "a", confirmed: false });
  expect(logged(scene.daemon(a), /update.*leases/)).toHaveLength(1);

  await restore();
  await scene.renewals(2);
  expect(await scene.status(a)).toMatchObject({ confirmed: true, warnings: [] });
  expect(tenures(scene.holders)).toEqual(["a"]);
});

test("credentials that are replaced on disk are used without a restart", async () => {
  const scene = await open();
  const [a] = scene.nodes;
  const path = "/etc/buoy/kubeconfig";
  await a.writeFile(path, await readFile(scene.kubeconfig, "utf8"));
  const daemon = scene.start(a, ["--kubeconfig", path]);
  await scene.settlesOn(a);

  // A token dies with its ServiceAccount, though the API server remembers it for up to ten seconds.
  await scene.cluster.api().json("DELETE", "/api/v1/namespaces/kube-system/serviceaccounts/kube-vip");
  const renewed = await scene.cluster.narrowConf({ via: scene.store });
  await warns(daemon, /cannot use the Lease.*(401|credentials)/);
  await a.writeFile(path, await readFile(renewed, "utf8"));

  await scene.renewals(2);
  expect(await scene.status(a)).toMatchObject({ confirmed: true, warnings: [] });
  expect(tenures(scene.holders)).toEqual(["a"]);
});

test("nothing moves when the Lease is deleted, or buoy's annotations on it are damaged", async () => {
  const scene = await open();
  const [a] = scene.nodes;
  const api = scene.cluster.api();
  const path = `${LEASES}/${scene.leaseName}`;
  await scene.form(a);

  await api.json("DELETE", path);
  await scene.settlesOn(a);

  const annotations = {
    "kube-buoy/holder": '{"addresses":',
    "kube-buoy/move": '{"claim":"1","to":7}',
    "kube-buoy/drains": '[{"node":"a"}]',
    "kube-buoy/unheard": "null",
    "example.com/owner": "kept",
  };
  await api.json("PATCH", path, { metadata: { annotations } });
  await scene.renewals(3);

  expect((await scene.lease()).metadata.annotations).toEqual({
    "kube-buoy/holder": expect.stringContaining(VIP4),
    "example.com/owner": "kept",
  });
  for (const host of scene.nodes) {
    expect(await scene.status(host)).toMatchObject({ holder: "a", confirmed: true, drained: [], decidedBy: "link" });
  }
  expect(tenures(scene.holders)).toEqual(["a"]);
});

test("at the default timings an idle cluster makes few requests, and the Lease follows a loss of power", async () => {
  const scene = await open();
  const [a, b, c] = scene.nodes;
  const args = ["run", "--vip", VIP4, "--kubeconfig", scene.kubeconfig, "--lease-name", scene.leaseName];
  await scene.launch(a, [...args, "--check", "none"]).reaches("holding");
  for (const host of [b, c]) scene.launch(host, [...args, "--check", "none"]);
  await scene.hearsAllWell(a);
  await scene.renewals(1);
  expect((await scene.lease()).spec).toMatchObject({ holderIdentity: "a", leaseDurationSeconds: 9 });

  const since = Date.now();
  await sleep(8000);
  const requests = await scene.requestsTo(scene.store, since);
  const periods = Math.ceil((Date.now() - since) / 2000);
  const count = (...verbs: string[]) => requests.filter(({ verb }) => verbs.includes(verb)).length;
  expect(count("update")).toBeGreaterThan(0);
  expect(count("update")).toBeLessThanOrEqual(periods);
  expect(count("list", "watch")).toBe(0);
  expect(requests.length, "one request for each node and retry period").toBeLessThanOrEqual(3 * periods);

  await a.powerOff();
  const next = await scene.settlesOn([b, c]);
  expect(tenures(scene.holders)).toEqual(["a", next.name]);
});
