import { expect, test } from "vitest";
import { sleep, until } from "../lib/index.ts";
import { LEASE_MS, logged, PATIENCE, sharedPlane, tenures } from "../lib/kubernetes/plane.ts";

const open = sharedPlane("stacked");

test("rows 3 and 7: the holder loses power while it is etcd's leader", async () => {
  const scene = await open();
  const leader = await scene.cluster.etcdLeader();
  await scene.form(leader);
  const ping = await scene.ping();
  expect(await scene.cluster.etcdLeader()).toBe(leader);

  await leader.powerOff();
  const next = await ping.answeredBy(scene.except(leader));
  await scene.kubectlWorks();
  await scene.settlesOn(next);

  await leader.powerOn();
  scene.start(leader);
  await scene.startServers();
  await scene.hearsAllWell(next);
  await sleep(2 * LEASE_MS);
  expect(tenures(scene.holders)).toEqual([leader.name, next.name]);
});

test("rows 6 and 8: when etcd's leader is a standby and loses power, the holder stays unless its API server hangs", async () => {
  const scene = await open();
  const leader = await scene.cluster.etcdLeader();
  const [holder = leader, other = leader] = scene.except(leader);
  await scene.form(holder);
  expect(await scene.cluster.etcdLeader()).toBe(leader);

  await leader.powerOff();
  await scene.kubectlWorks();
  await sleep(3 * LEASE_MS);
  await scene.renewals(2);

  // etcd 3.4 leaves one survivor, and chance picks which, unable to read for 8 s while the other serves.
  const hung = logged(scene.daemon(holder), /fails its check: not ready: etcd/).length > 0;
  const last = await scene.settlesOn(hung ? [holder, other] : holder);
  expect(tenures(scene.holders)).toEqual([...new Set([holder.name, last.name])]);
  expect(await scene.status(last)).toMatchObject({ reason: last === holder ? "free" : "unwell" });
});

test("row 6: nothing drops, moves or exits while etcd stalls for two minutes", async () => {
  const scene = await open();
  const [a] = scene.nodes;
  const members = scene.nodes.map((host) => scene.cluster.etcd(host));
  await scene.form(a);
  const ping = await scene.ping();

  for (const member of members) member.freeze();
  await sleep(120_000);
  expect(await scene.status(a)).toMatchObject({ holder: "a", confirmed: false });
  for (const member of members) member.thaw();

  await scene.hearsAllWell(a);
  await until(async () => (await scene.status(a)).confirmed, PATIENCE);
  await sleep(3 * LEASE_MS);
  await scene.kubectlWorks();
  expect(tenures(scene.holders)).toEqual(["a"]);
  expect(ping.lost()).toBe(0);
  for (const host of scene.nodes) {
    expect(scene.daemon(host).running).toBe(true);
    expect(scene.daemon(host).log().length, "no line for each retry").toBeLessThan(40);
  }
});
