import { describe, expect, test } from "vitest";
import { sleep, stays, until } from "../lib/index.ts";
import { ROUTER_KINDS } from "../lib/routers/index.ts";
import { eventually } from "../lib/services/stage.ts";
import { openRack, PEERING, PORT, ROUTED, ROUTER_AS, TOR, tableOf } from "../rack.ts";

const VIP = ROUTED[4];
const RUN = ["run", "--vip", VIP, "--port", `${PORT}`];
const KUBE_VIP = { address: VIP, cp_enable: "true", vip_interface: "lo", vip_arp: "false", BUOY_CHECK: "tcp" };
const BFD = { intervalMs: 300, multiplier: 3 };

describe.each(ROUTER_KINDS)("%s", (kind) => {
  test("kube-vip's variables, with no API at all, give a path to each node", async () => {
    const { nodes, serve, rack } = await openRack({ kind, neighbour: { as: 4200000001, password: "s3cret" } });
    await Promise.all(nodes.map(serve));
    const env = {
      ...KUBE_VIP,
      bgp_enable: "true",
      bgp_as: "4200000001",
      bgp_peers: `${TOR}:${ROUTER_AS}:s3cret:false`,
    };
    const daemons = nodes.map((host) => host.buoy(["manager"], { env: { ...env, bgp_routerinterface: "eth0" } }));
    await rack.leads(VIP, nodes);
    if (kind !== "gobgp") expect(await rack.servers(VIP, PORT)).toEqual(["a", "b", "c"]);
    const said = [
      daemons[0].output(),
      (await nodes[0].cli(["status"])).stdout,
      JSON.stringify(await daemons[0].status()),
    ];
    expect(said.join()).not.toContain("s3cret");
  });
});

test.each(["bird", "frr"] as const)(
  "BFD makes %s drop a node that loses power, long before the hold time",
  async (kind) => {
    const { nodes, serve, rack } = await openRack({ kind, neighbour: { bfd: BFD } });
    await Promise.all(nodes.map(serve));
    const daemons = nodes.map((host) =>
      host.buoy([...RUN, ...PEERING, "--bgp-bfd", "3x300ms", "--bgp-hold-time", "180"]),
    );
    await rack.leads(VIP, nodes);
    await until(
      async () => (await rack.router.session(0)).bfd === "up" && (await daemons[0].status()).peers[0].bfd === "up",
    );
    await nodes[0].powerOff();
    await rack.leads(VIP, nodes.slice(1));
    expect(await rack.servers(VIP, PORT)).toEqual(["b", "c"]);
  },
);

test.each(["stop", "kill"] as const)(
  "graceful restart: after %s, a restart later than the fence loses no packet",
  async (how) => {
    const { lab, nodes, client, serve, rack } = await openRack({ neighbour: { gracefulRestart: true } });
    const [a] = nodes;
    const server = await serve(a);
    const args = [...RUN, ...PEERING, "--bgp-graceful-restart", "60", "--renew-deadline", "2"];
    const first = a.buoy(args);
    await rack.leads(VIP, [a]);
    const ping = await lab.ping(client, VIP);
    await ping.answeredBy(a);
    await first[how]();
    await sleep(3500);
    const second = a.buoy(args);
    await second.reaches("holding");
    await sleep(1000);
    await ping.stop();
    expect(ping.lost()).toBe(0);

    await second[how]();
    await server.kill();
    a.buoy(args);
    await until(async () => (await rack.router.routes()).length === 0, { what: "the kept route to go" });
    await until(async () => !(await a.holds(VIP)));
  },
);

test("a killed daemon's route goes at once, and the kernel removes its address", async () => {
  const { nodes, serve, rack } = await openRack();
  const [a] = nodes;
  await serve(a);
  const daemon = a.buoy([...RUN, ...PEERING, "--renew-deadline", "2"]);
  await rack.leads(VIP, [a]);
  await stays(() => a.holds(VIP), 3000);
  await a.run(`ip address del ${VIP}/32 dev lo`);
  await until(() => a.holds(VIP));
  await daemon.kill();
  await rack.leads(VIP, []);
  await until(async () => !(await a.holds(VIP)));
});

test("a wrong AS and a wrong password are told in words, and a mended file applies live", async () => {
  const { nodes, serve, rack } = await openRack({
    neighbour: (host) => (host.name === "b" ? { password: "right" } : {}),
  });
  const [a, b] = nodes;
  await Promise.all([serve(a), serve(b), b.writeFile("/run/key", "wrong\n")]);
  a.buoy([...RUN, "--bgp-as", "65000", "--bgp-peer", `${TOR} as=64999`]);
  b.buoy([...RUN, ...PEERING, "--bgp-password-file", "/run/key"]);
  await eventually(async () =>
    expect((await a.cli(["status"])).stdout).toMatch(/last error.*(64512.*64999|64999.*64512)/),
  );
  await eventually(async () => expect((await b.cli(["status"])).stdout).toMatch(/password/));
  expect((await a.cli(["status"])).status).toBe(1);
  expect(await a.run("curl -s localhost:2112/metrics")).toContain(`buoy_bgp_session_up{peer="${TOR}"} 0`);
  expect(await a.run("curl -s localhost:2112/readyz")).toBe("ok");
  await b.writeFile("/run/key", "\ufeffright\r\n");
  await rack.leads(VIP, [b]);
});

test("what kube-vip left is taken over with no gap, and the node's own address on lo is left alone", async () => {
  const { lab, nodes, serve, rack } = await openRack();
  const [a, b, c] = nodes;
  await Promise.all([serve(a), serve(b)]);
  await a.run(`ip address add ${VIP}/32 dev lo scope host`);
  await b.run(`ip address add ${VIP}/32 dev eth0 preferred_lft 0`);
  await c.run(`ip address add ${VIP}/32 dev lo`);
  const holders = await lab.holders(VIP, [a]);
  for (const host of [a, b]) host.buoy([...RUN, ...PEERING]);
  await rack.leads(VIP, [a, b]);
  expect(holders.msWithNone()).toBe(0);
  for (const host of [a, b]) {
    const held = (await host.addresses()).filter(({ address }) => address === VIP);
    expect(held.map(({ link, validSeconds }) => [link, validSeconds <= 6])).toEqual([["lo", true]]);
  }
  expect(await c.cli([...RUN, ...PEERING])).toMatchObject({
    status: 2,
    stderr: expect.stringMatching(/leaves it alone/),
  });
  expect(await c.holds(VIP)).toBe(true);
});

test("kube-vip's table settings: its other routes stay unless asked, and a rival's route is reported", async () => {
  const { nodes, serve } = await openRack();
  const [a, b, c] = nodes;
  const env = { ...KUBE_VIP, vip_routingtable: "true" };
  await Promise.all(nodes.map(serve));
  for (const host of [a, b]) await host.run("ip route add 203.0.113.70 dev eth0 table 198 proto 248");
  await c.run(`ip route add ${VIP} dev eth0 table 198 proto static`);
  await a.buoy(["manager"], { env }).reaches("holding");
  await b
    .buoy(["manager"], { env: { ...env, vip_cleanroutingtable: "true", vip_routingtabletype: "2" } })
    .reaches("holding");
  const blocked = c.buoy(["manager"], { env });
  await blocked.reaches("blocked");
  expect(await tableOf(a)).toEqual([`${VIP} 248`, "203.0.113.70 248"]);
  expect(await b.run("ip route show table 198")).toMatch(/^local 203.0.113.10 dev lo proto 248 scope host\s*$/);
  expect((await blocked.status()).addresses[0].fix).toMatch(/other program's route/);
  await blocked.stop();
  expect(await tableOf(c)).toEqual([`${VIP} static`]);
});
