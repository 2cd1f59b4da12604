import { expect, test } from "vitest";
import { stays, until } from "../lib/index.ts";
import { Visitor } from "../lib/services/visitor.ts";
import { openLab } from "../lib/vitest.ts";
import { PEERING, prefixOf, Rack, ROUTED } from "../rack.ts";

const VIP = ROUTED[4];

test("real API servers behind a router: a route follows its server, and an etcd that all have lost withdraws nothing", async () => {
  const lab = await openLab({ gateway: true });
  const [a, b, store, client] = await lab.hosts("a", "b", "store", "client");
  const visitor = await Visitor.start(client, await lab.agent("visitor"), (mac) => mac);
  const rack = await Rack.start(lab, [a, b], client, visitor, {});
  const cluster = await lab.cluster({ vip: VIP, servers: [a, b], etcd: store });
  const daemons = [a, b].map((host) =>
    host.buoy(["run", "--vip", VIP, ...PEERING, "--kubeconfig", cluster.adminConf(host)]),
  );
  for (const daemon of daemons) await daemon.reaches("standby");
  expect(await rack.router.routes()).toEqual([]);

  await cluster.start();
  await rack.leads(VIP, [a, b]);
  await until(() => daemons.every((daemon) => /cannot follow the control-plane/.test(daemon.output())), {
    withinMs: 60_000,
  });
  for (const { name, ipv4: address } of [a, b]) {
    const metadata = { name, labels: { "node-role.kubernetes.io/control-plane": "" } };
    const node = { metadata, status: { addresses: [{ type: "InternalIP", address }] } };
    expect((await cluster.api(a).request("POST", "/api/v1/nodes", node)).status).toBe(201);
  }
  await cluster.grantAdmin();
  for (let count = 0; count < 4; count++)
    expect((await cluster.kubectl(client, ["get", "nodes"])).stdout).toMatch(/^b /m);
  const knowsNodes = (daemon) => /following the control-plane nodes again/.test(daemon.output());
  await until(() => daemons.every(knowsNodes), { withinMs: 90_000 });

  cluster.etcd(store).freeze();
  await stays(async () => (await rack.router.nextHops(prefixOf(VIP))).length === 2, 15_000);
  cluster.etcd(store).thaw();
  await until(async () => (await cluster.api(a).request("GET", "/readyz")).status === 200, { withinMs: 60_000 });

  await lab.block(store, a);
  await rack.leads(VIP, [b]);
  expect((await daemons[0].status()).addresses[0].why).toMatch(/etcd/);
  await lab.heal();
  await rack.leads(VIP, [a, b]);

  cluster.api(b).freeze();
  await rack.leads(VIP, [a]);
  expect((await cluster.kubectl(client, ["get", "nodes"])).stdout).toMatch(/^b /m);
});
