import { expect, test } from "vitest";
import { type Buoy, type Host, stays, until } from "../lib/index.ts";
import { openLab } from "../lib/vitest.ts";
import { PORT, seesWell, statusOf, Tunnels, VIP } from "../mesh-lab.ts";
import { K3S_ANSIBLE, said } from "../mesh-site.ts";

const get = (host: Host, path: string) => host.run(["curl", "-s", `http://127.0.0.1:2112${path}`]);

async function finds(buoy: Buoy, ...servers: string[]): Promise<void> {
  const found = async () => (await statusOf(buoy)).mesh?.servers.map(({ address }) => address).join();
  await until(async () => (await found()) === servers.join(), { what: `${buoy.label} to find ${servers}` });
}

test("the manager finds the servers by their port, then by the API, and leaves its own when that stops", async () => {
  const lab = await openLab();
  const [a, b, stranger, worker, store] = await lab.hosts("a", "b", "stranger", "worker", "store");
  const mesh = await Tunnels.create([a, b, stranger, worker], { everywhere: [`${VIP}/32`] });
  const cluster = await lab.cluster({ vip: [VIP, "10.77.0.1", "10.77.0.2"], servers: [a, b], etcd: store });
  await stranger.listen(PORT);
  const kubectl = async (line: string) =>
    expect((await cluster.kubectl(a, line.split(" "), { via: a })).stderr).toBe("");
  const register = async (name: string, address: string) => {
    const status = JSON.stringify({ status: { addresses: [{ type: "InternalIP", address }] } });
    const labels = { "node-role.kubernetes.io/control-plane": "true" };
    const input = JSON.stringify({ apiVersion: "v1", kind: "Node", metadata: { name, labels } });
    await cluster.kubectl(a, ["apply", "-f", "-"], { via: a, input });
    await kubectl(`patch node ${name} --subresource status --type merge -p ${status}`);
  };
  await cluster.start();
  const managers = await Promise.all(
    [a, b].map(async (host) =>
      host.buoy(["manager"], {
        env: {
          ...K3S_ANSIBLE,
          ...(await cluster.mountServiceAccount(host)),
          vip_nodename: host.name,
          BUOY_KUBECONFIG: cluster.superAdminConf(),
        },
      }),
    ),
  );
  const [onA] = managers;
  for (const manager of managers) await manager.reaches("holding");
  await finds(onA, "10.77.0.1", "10.77.0.2", "10.77.0.3");

  // With flannel_iface: eth0, the Nodes' addresses are outside the tunnel, and tell nothing.
  for (const host of [a, b]) await register(host.name, host.ipv4);
  await stays(async () => (await statusOf(onA)).mesh?.servers.length === 3, 2500, { everyMs: 500 });
  for (const host of [a, b]) await register(host.name, mesh.address(host));
  await finds(onA, "10.77.0.1", "10.77.0.2");
  expect(said(onA, "peers-need-buoy")).toHaveLength(1);
  const command = `${said(onA, "servers").at(-1)?.fix}`.split("buoy ").at(-1)?.split(" ") ?? [];
  expect(command).toEqual(mesh.command([a, b]));
  const onWorker = worker.buoy(command);
  await seesWell(onWorker, ["10.77.0.1", "10.77.0.2"]);
  expect(await cluster.lease({ via: a })).toBeUndefined();

  await cluster.api(a).stop();
  await until(async () => (await mesh.listed(a)) === b && !(await a.holds(VIP)));
  for (const host of [a, worker])
    await until(async () => (await cluster.kubectl(host, ["get", "namespace", "kube-system"])).status === 0);
});

test("with no API, --election kubernetes finds the tunnel by the VIP's subnet, and given servers beat found ones", async () => {
  const lab = await openLab();
  const [a, b, c] = await lab.hosts("a", "b", "c");
  await Tunnels.create([a, b, c]);
  const onA = a.buoy(["run", "--vip", VIP, "--election", "kubernetes"]);
  await onA.reaches("holding");
  expect(await statusOf(onA)).toMatchObject({ reason: "bootstrap", decidedBy: "mesh" });

  for (const host of [b, c]) await host.listen(PORT);
  const onB = b.buoy(["manager"], { env: { address: VIP, BUOY_SERVERS: "10.77.0.2,10.77.0.1" } });
  await onB.reaches("holding");
  await finds(onA, "10.77.0.1", "10.77.0.2", "10.77.0.3");
  await until(async () => (await statusOf(onA)).holder === "10.77.0.2");
  await a.connect(VIP, PORT);
  await finds(onB, "10.77.0.2", "10.77.0.1");
  expect(await onB.stop()).toBe(0);
  expect(await b.holds(VIP)).toBe(false);
});

test.each(["run", "manager"])(
  "buoy run and the manager share a host with no gap, when %s starts first",
  async (first) => {
    const lab = await openLab();
    const [a, worker] = await lab.hosts("a", "worker");
    const mesh = await Tunnels.create([a, worker]);
    await a.listen(PORT);
    const start = {
      run: () => a.buoy(mesh.command([a])),
      manager: () => a.buoy(["manager"], { env: K3S_ANSIBLE }),
    };
    const yields = (now: boolean) => until(() => said(manager, "yield").at(-1)?.now === now);
    const early = start[first]();
    await early.reaches("holding");
    await worker.buoy(mesh.command([a])).reaches("standby");
    const holders = await lab.holders(VIP, [a]);
    const idle = await worker.connect(VIP, PORT);
    let [run, manager]: Buoy[] = first === "run" ? [early, start.manager()] : [start.run(), early];
    await yields(true);
    await run.reaches("holding");
    // Whichever has the port tells of the VIP.
    await until(async () => (await get(a, "/metrics")).includes(`buoy_address_held{address="${VIP}"} 1`));
    expect(await get(a, "/readyz")).toBe("ok");
    expect((await run.status<{ addresses: unknown[] }>()).addresses).toHaveLength(1);
    for (const twin of Object.values(start)) expect(await twin().exited()).toBe(2);

    expect(await manager.stop()).toBe(0);
    manager = start.manager();
    await yields(true);
    for (const end of ["stop", "kill", "freeze"] as const) {
      await run[end]();
      await yields(false);
      // Longer than what is left of the fence.
      await stays(() => idle.ending === undefined, 6500);
      if (end === "freeze") run.thaw();
      else run = start.run();
      await yields(true);
      await run.reaches("holding");
    }
    expect([run.running, manager.running, idle.ending, holders.msWithNone()]).toEqual([true, true, undefined, 0]);

    expect([await run.stop(), await yields(false), await manager.stop()]).toEqual([0, true, 0]);
    expect(await a.holds(VIP)).toBe(false);
  },
);
