// The VIP from DHCP and DNS, when things go wrong.
import { expect, test } from "vitest";
import { HASTY } from "../dhcp-stories.ts";
import { Dnsmasq, DOMAIN } from "../lib/dnsmasq.ts";
import { until } from "../lib/index.ts";
import { eventually, PATIENCE } from "../lib/services/stage.ts";
import { openLab } from "../lib/vitest.ts";

const NAME = `api.${DOMAIN}`;
const warns = (daemon, reason: string) =>
  until(() => daemon.log().find((line) => line.reason === reason), { ...PATIENCE, what: reason });
const heldOnce = (address: string, hosts) =>
  eventually(async () =>
    expect((await Promise.all(hosts.map((host) => host.holds(address)))).filter(Boolean)).toHaveLength(1),
  );
const doctor = async (host) => JSON.parse((await host.cli(["doctor", "--host", "--format", "json"])).stdout);

test("kube-vip's lease is kept, a silent server is reported, and a refusal moves every member", async () => {
  const lab = await openLab({ gateway: true });
  const hosts = await lab.hosts("a", "b");
  const server = new Dnsmasq(lab);
  await server.remember(`${hosts[0].mac} 198.18.0.160 api 61:70:69`);
  await server.start({ more: HASTY });
  await server.serve(...hosts);
  const env = { address: NAME, vip_ddns: "true", vip_arp: "true", cp_enable: "true", dhcp_backoff_attempts: "1" };
  const daemons = hosts.map((host) => host.buoy(["manager"], { env: { ...env, BUOY_DEAD_AFTER: "1s" } }));
  await heldOnce("198.18.0.160", hosts);
  await until(() => server.count("DHCPACK", "198.18.0.160") >= 4, PATIENCE);

  await server.stop();
  expect((await warns(daemons[0], "lease-at-risk")).message).toMatch(/ends at .*no DHCP server answers/);
  await heldOnce("198.18.0.160", hosts);
  expect(JSON.stringify((await doctor(hosts[0])).findings)).toContain("no DHCP server answers");

  await server.start({ ranges: ["198.18.0.170,198.18.0.170"], more: [...HASTY, "--dhcp-authoritative"] });
  await heldOnce("198.18.0.170", hosts);
  for (const daemon of daemons)
    await eventually(async () =>
      expect((await daemon.status()).addresses).toMatchObject([{ address: "198.18.0.170" }]),
    );
  for (const host of hosts) expect(await host.holds("198.18.0.160")).toBe(false);
  for (const daemon of daemons) expect(await daemon.stop()).toBe(0);
  expect(await server.leases()).toHaveProperty(["198.18.0.170"]);
});

test("without DNS it waits and says so, and it takes neither the gateway's address nor the node's", async () => {
  const lab = await openLab({ gateway: true });
  const [a] = await lab.hosts("a");
  const server = new Dnsmasq(lab);
  const pointing = (address: string) => ({ ranges: [], more: [`--host-record=${NAME},${address}`] });
  await server.serve(a);
  const daemon = a.buoy(["run", "--vip", NAME]);
  const says = (text: string) => eventually(async () => expect(JSON.stringify(await daemon.status())).toContain(text));
  await says(`${NAME} has no address: cannot look up`);
  const { findings } = await doctor(a);
  expect(findings.filter(({ severity }) => severity === "error").map(({ message }) => message)).toEqual([
    expect.stringContaining("cannot look up"),
  ]);

  await server.start(pointing(a.ipv4));
  await says("address-unusable");
  await server.start(pointing("198.18.0.100"));
  await heldOnce("198.18.0.100", [a]);
  const descriptors = async () => (await a.run(`ls /proc/${daemon.pid}/fd`)).split("\n").length;
  const before = await descriptors();
  await server.start(pointing(lab.gateway.ipv4));
  await says("is this host's gateway");
  await server.start(pointing(a.ipv4));
  await says("is this host's own address");
  expect([await a.holds("198.18.0.100"), await a.holds(a.ipv4)]).toEqual([true, true]);

  for (const address of ["198.18.0.101", "198.18.0.102"]) {
    await server.start(pointing(address));
    await heldOnce(address, [a]);
  }
  await eventually(async () => expect(await descriptors()).toBeLessThanOrEqual(before));
});

test("--vip 0.0.0.0 is leased under the cluster's name", async () => {
  const lab = await openLab({ gateway: true });
  const [a] = await lab.hosts("a");
  const server = await new Dnsmasq(lab).start({ ranges: ["198.18.0.170,198.18.0.170"] });
  a.buoy(["run", "--vip", "0.0.0.0", "--cluster-name", "blue"]);
  await heldOnce("198.18.0.170", [a]);
  expect(await server.leases()).toMatchObject({ "198.18.0.170": { name: "blue" } });
});

test("a routed VIP outlives a name that points to the node or its gateway", async () => {
  const lab = await openLab({ gateway: true });
  const [a] = await lab.hosts("a");
  const server = new Dnsmasq(lab);
  const point = (address: string) => server.start({ ranges: [], more: [`--host-record=${NAME},${address}`] });
  await server.serve(a);
  await point(a.ipv4);
  const daemon = a.buoy(["run", "--vip", NAME, "--announce", "table"]);
  const says = (text: string) => eventually(async () => expect(JSON.stringify(await daemon.status())).toContain(text));
  await says("address-unusable");
  await point("203.0.113.10");
  await heldOnce("203.0.113.10", [a]);
  await point(lab.gateway.ipv4);
  await says("is this host's gateway");
  expect(await a.holds("203.0.113.10")).toBe(true);
});
