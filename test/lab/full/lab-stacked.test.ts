import { expect, test } from "vitest";
import { until, VIP4 } from "../lib/index.ts";
import { openLab } from "../lib/vitest.ts";

test("the lab's stacked cluster outlives its etcd leader, which comes back with its data", async () => {
  const lab = await openLab();
  const servers = await lab.hosts("a", "b", "c");
  const cluster = await lab.cluster({ vip: VIP4, servers, apiFlags: ["--anonymous-auth=false"] });
  await cluster.start();
  const [a] = servers;
  expect(await a.run(`curl -ks -o /dev/null -w '%{http_code}' ${cluster.api(a).url}/readyz`)).toBe("401");

  const leader = await cluster.etcdLeader();
  await leader.powerOff();
  const successor = await cluster.etcdLeader();
  expect(successor).not.toBe(leader);
  await cluster.api(successor).json("POST", "/api/v1/namespaces", { metadata: { name: "meanwhile" } });

  await leader.powerOn();
  await cluster.start([leader]);
  expect((await cluster.kubectl(successor, ["get", "namespace", "meanwhile"], { via: leader })).status).toBe(0);

  const readiness = async () => (await cluster.api(leader).request("GET", "/readyz")).status;
  cluster.etcd(leader).freeze();
  await until(async () => (await readiness()) === 500);
  cluster.etcd(leader).thaw();
  await until(async () => (await readiness()) === 200, { withinMs: 30_000 });
});
