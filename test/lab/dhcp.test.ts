// The VIP from DHCP and from DNS. full/dhcp.test.ts has the Services and the faults.
import { expect, test } from "vitest";
import { Dnsmasq, DOMAIN } from "./lib/dnsmasq.ts";
import { until } from "./lib/index.ts";
import { openLab } from "./lib/vitest.ts";

const NAME = `api.${DOMAIN}`;
const PATIENCE = { withinMs: 30_000 };

async function holderOf(address: string, hosts) {
  const one = async () => {
    const holds = await Promise.all(hosts.map((host) => host.holds(address)));
    return holds.filter(Boolean).length === 1 && hosts[holds.indexOf(true)];
  };
  return until(one, { ...PATIENCE, what: `one holder of ${address}` });
}

test("with --ddns the members share one lease in each family, which outlives its holder", async () => {
  const lab = await openLab({ gateway: true });
  const hosts = await lab.hosts("a", "b");
  const server = await new Dnsmasq(lab).start();
  await server.serve(...hosts);
  for (const host of hosts) host.buoy(["run", "--vip", NAME, "--ddns", "--dhcp-mode", "dual", "--dead-after", "500ms"]);
  const leases = await until(async () => {
    const all = await server.leases();
    return Object.keys(all).length === 2 && all;
  }, PATIENCE);
  const [v4, v6] = Object.keys(leases).sort();
  expect(leases[v4]).toMatchObject({ name: "api", clientId: "61:70:69" });
  expect(leases[v6].name).toBe("api");

  const first = await holderOf(v6, hosts);
  await until(() => server.count("DHCPREQUEST", v4) >= 2, { ...PATIENCE, what: "both members to ask" });
  await first.powerOff();
  const acks = server.count("DHCPACK", v4);
  const rest = hosts.filter((host) => host !== first);
  await Promise.all([holderOf(v4, rest), holderOf(v6, rest)]);
  await until(() => server.count("DHCPACK", v4) > acks, { ...PATIENCE, what: "the new holder to renew" });
  expect(Object.keys(await server.leases()).sort()).toEqual([v4, v6]);
});

test("a name as the VIP is followed when it changes, and kept while DNS is down", async () => {
  const lab = await openLab({ gateway: true });
  const [a] = await lab.hosts("a");
  const pointing = (address: string) => ({ ranges: [], more: [`--host-record=${NAME},${address}`] });
  const server = await new Dnsmasq(lab).start(pointing("198.18.0.100"));
  await server.serve(a);
  const daemon = a.buoy(["run", "--vip", NAME]);
  await holderOf("198.18.0.100", [a]);

  await server.stop();
  await until(() => daemon.log().some(({ reason }) => reason === "name-unresolved"), PATIENCE);
  expect(await a.holds("198.18.0.100")).toBe(true);

  await server.start(pointing("198.18.0.101"));
  await holderOf("198.18.0.101", [a]);
  expect(await a.holds("198.18.0.100")).toBe(false);
  expect(await daemon.stop()).toBe(0);
  expect(await a.holds("198.18.0.101")).toBe(false);
});
