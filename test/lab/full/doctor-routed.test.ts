// doctor on the routed modes: real daemons, BIRD, the kernel's tables and a real API server.

import { describe, expect, test } from "vitest";
import { doctor } from "../lib/doctor.ts";
import { type Host, until, VIP4 } from "../lib/index.ts";
import { startRouter } from "../lib/routers/index.ts";
import { addressPool, METALLB, metallb } from "../lib/services/index.ts";
import { eventually, sharedStage } from "../lib/services/stage.ts";
import { openLab } from "../lib/vitest.ts";
import { VIP as MESH_VIP, Tunnels } from "../mesh-lab.ts";
import { exportTable, NODE_AS, PEERING, ROUTED, ROUTED_POOLS, ROUTER_AS, rackOf, TOR } from "../rack.ts";
import { torPeer } from "../routed-stories.ts";

const VIP = ROUTED[4];
const RUN = ["run", "--vip", VIP];
const alarmsOn = async (host: Host, ...more: string[]) => (await doctor(host, ["--host", ...more])).alarms;

function takeBfdPort(host: Host): Promise<unknown> {
  const script = 'require("dgram").createSocket("udp4").bind(3784, () => console.log("ready"))';
  return host.spawn([process.execPath, "-e", script]).child.next(/^ready$/);
}

test("--host with a daemon: BFD, families, the subnet and a password; and its log says the same", async () => {
  const lab = await openLab({ gateway: true });
  const hosts = await lab.hosts("sound", "deaf", "crowded", "six", "near");
  const [sound, deaf, crowded, six, near] = hosts;
  const bfd = { intervalMs: 500, multiplier: 10 };
  const options = [{ bfd, password: "hunter2" }, {}, {}, { families: [6] as const }, {}];
  const neighbours = hosts.map(({ ipv4 }, index) => ({ address: ipv4, as: NODE_AS, ...options[index] }));
  await startRouter("bird", lab.gateway, { as: ROUTER_AS, neighbours });
  await takeBfdPort(crowded);
  await sound.writeFile("/etc/buoy.key", "hunter2\n");
  const watched = [...RUN, ...PEERING, "--bgp-bfd", "10x500ms"];
  const daemons = [
    sound.buoy([...watched, "--bgp-password-file", "/etc/buoy.key"]),
    deaf.buoy(watched),
    crowded.buoy(watched),
    six.buoy([...RUN, ...PEERING]),
    near.buoy(["run", "--vip", VIP4, ...PEERING]),
  ];
  const expected = [
    [],
    ["warning bfd-not-up"],
    ["warning bfd-port-taken"],
    ["error bgp-session-limited"],
    ["warning bgp-address-on-link"],
  ];
  await until(() => daemons[0].output().includes("has BFD up"));
  for (const daemon of daemons.slice(1, 4))
    await until(() => daemon.output().includes("needs attention"), { withinMs: 30_000 });
  await daemons[4].reaches("holding");
  for (const [index, host] of hosts.entries()) expect(await alarmsOn(host), host.name).toEqual(expected[index]);

  const logged = [[], ["warning log-bfd-failed"], ["warning log-bfd-failed"], ["warning log-bgp-session-failed"]];
  for (const [index, alarms] of logged.entries()) {
    await near.writeFile("/run/buoy.log", daemons[index].output());
    expect((await doctor(near, ["/run/buoy.log"])).alarms, hosts[index].name).toEqual(alarms);
  }
});

test("--host without a daemon judges /etc/buoy.yaml against the kernel, and sends the router nothing", async () => {
  const lab = await openLab({ gateway: true });
  const a = await lab.host("a");
  const configured = async (...lines: string[]) => {
    await a.writeFile("/etc/buoy.yaml", `${lines.join("\n")}\n`);
    return alarmsOn(a);
  };
  const bgp = (peer: string, vip = VIP) =>
    configured(`vip: ${vip}`, "bgp-as: 65000", `bgp-peer: ${peer}`, "bgp-bfd: 3x300ms");
  const segmentsSent = async () => /^Tcp: (?:-?\d+ ){10}(\d+)/m.exec(await a.run("cat /proc/net/snmp"))?.[1];
  expect(await bgp(`${TOR} as=64512`)).toEqual([]);
  expect(await bgp(`${TOR} as=64512`, VIP4)).toEqual(["warning bgp-address-on-link"]);
  expect(await bgp("192.0.2.1 as=64512")).toEqual(["warning bgp-peer-off-link"]);
  expect(await bgp("192.0.2.1 as=64512 multihop")).toEqual([]);
  expect(await configured(`vip: ${VIP}`)).toEqual(["warning address-off-subnet"]);
  expect(await configured(`vip: ${VIP}`, "servers: 203.0.113.1", "port: 6443")).toEqual([
    "error mode-does-not-fit-host",
  ]);

  await a.run(`
    ip link add up1 type veth peer name far1; ip link set up1 up; ip link set far1 up
    ip address add 198.51.100.11/24 dev up1`);
  expect(await bgp("198.51.100.1 as=64512")).toEqual([]);
  await a.run("echo 1 >/proc/sys/net/ipv4/conf/up1/rp_filter; echo 0 >/proc/sys/net/ipv4/conf/all/rp_filter");
  expect(await alarmsOn(a)).toEqual(["warning strict-rp-filter"]);

  await a.run("ip route del default");
  expect(await bgp("192.0.2.1 as=64512")).toEqual(["error bgp-peer-unreachable"]);
  await takeBfdPort(a);
  expect(await bgp(`${TOR} as=64512`)).toEqual(["warning bfd-port-taken"]);
  expect(await segmentsSent()).toBe("0");
});

test("--host in table mode: nothing exports it, then BIRD does, then buoy is killed", async () => {
  const lab = await openLab({ gateway: true });
  const a = await lab.host("a");
  const router = await startRouter("bird", lab.gateway, {
    as: ROUTER_AS,
    neighbours: [{ address: a.ipv4, as: NODE_AS }],
  });
  const daemon = a.buoy([...RUN, "--announce", "table"]);
  await daemon.reaches("holding");
  expect(await alarmsOn(a)).toEqual(["warning table-not-exported"]);
  await exportTable(a);
  await router.learns(1);
  expect(await doctor(a, ["--host"])).toMatchObject({ alarms: [], gaps: "" });

  await daemon.kill();
  expect(await alarmsOn(a, "--vip", VIP)).toEqual(["warning route-left-behind"]);
  await a.run(`ip address del ${VIP}/32 dev lo`);
  const report = await doctor(a, ["--host", "--vip", VIP], { user: "nobody" });
  expect(report.alarms).toEqual(["error route-left-behind"]);
  await a.run(report.words("route-left-behind").replace(/^.*: (?=ip route)/, ""));
  await router.learns(0);
  expect(await alarmsOn(a, "--vip", VIP)).toEqual([]);
});

test("--host finds no fault with a manager on a tunnel, but for its idle BGP settings", async () => {
  const lab = await openLab();
  const [a, b] = await lab.hosts("a", "b");
  await Tunnels.create([a, b]);
  await a.listen(6443);
  const env = { address: MESH_VIP, cp_enable: "true", vip_interface: "wg0", vip_arp: "true", BUOY_CHECK: "tcp" };
  await a.buoy(["manager"], { env }).reaches("holding");
  const withUnit = async (variables: object) => {
    const lines = Object.entries(variables).map(([name, value]) => `Environment=${name}=${value}\n`);
    await a.writeFile(
      "/etc/systemd/system/buoy.service",
      `[Service]\n${lines.join("")}ExecStart=/usr/bin/buoy manager\n`,
    );
    return alarmsOn(a);
  };
  expect(await withUnit(env)).toEqual([]);
  const bgp = { vip_arp: "false", bgp_enable: "true", bgp_peers: "192.0.2.1:64512" };
  expect(await withUnit({ ...env, ...bgp })).toEqual(["warning routing-replaced-by-mesh"]);
});

describe("--cluster", () => {
  const open = sharedStage({ metallb: true });

  test("routed Services are sound, until a node, then every node, loses its router", async () => {
    const stage = await open();
    const [a] = stage.nodes;
    const rack = await rackOf(stage, { neighbour: { password: "hunter2" } });
    const secret = { apiVersion: "v1", kind: "Secret", metadata: { name: "key", namespace: METALLB } };
    stage.atEnd(() => stage.api.delete(secret));
    await stage.api.create(
      { ...secret, stringData: { password: "hunter2" } },
      addressPool("routed", ROUTED_POOLS),
      torPeer({ passwordSecret: { name: "key" }, dualStackAddressFamily: true }),
      metallb("BGPAdvertisement", "all", {}),
    );
    await stage.form();
    const [address] = await stage.expose("web");
    await rack.leads(address, stage.nodes);
    const inCluster = () => doctor(stage.site.client, ["--kubeconfig", stage.kubeconfig]);
    await eventually(async () => expect((await inCluster()).alarms).toEqual([]));
    expect(await doctor(a, ["--host", "--kubeconfig", stage.kubeconfig])).toMatchObject({ alarms: [] });

    await rack.router.command("disable n0");
    await eventually(async () =>
      expect((await inCluster()).words("buoy-node-cannot-route")).toMatch(/^a announces no route/),
    );
    expect(await alarmsOn(a, "--kubeconfig", stage.kubeconfig)).toEqual(["error bgp-session-down"]);

    await rack.router.kill();
    await stage.says("web", "NoRoute");
    expect((await inCluster()).words("buoy-service-no-route")).toMatch(/NoRoute.*session with tor is down/);
    await stage.api.patch(metallb("BGPAdvertisement", "all", {}), { spec: { communities: ["nameless"] } });
    await stage.says("web", "BadAdvertisement");
    expect((await inCluster()).words("buoy-service-no-route")).toContain("nameless");
  });
});
