import { expect, test } from "vitest";
import { now, stays, until, VIP4, VIP6 } from "./lib/index.ts";
import { openLab } from "./lib/vitest.ts";
import { block, CONF, FAST, instance, says, startBuoy, startKeepalived, statusOf } from "./vrrp-lab.ts";

const flags = (priority: number): string[] =>
  `run --vip ${VIP4},${VIP6} --vrrp-id 51 --vrrp-interval 100ms --vrrp-priority ${priority}`.split(" ");

test("from flags, both families move together, and a killed daemon or a drain leaves one holder", async () => {
  const lab = await openLab();
  const [a, b, client] = await lab.hosts("a", "b", "client");
  const holders = await Promise.all([VIP4, VIP6].map((vip) => lab.holders(vip, [a, b])));
  const first = a.buoy(flags(150));
  await first.reaches("holding");
  const second = b.buoy(flags(100));
  await second.reaches("standby");
  const ping = await lab.ping(client, VIP4);
  await ping.answeredBy(a);
  expect((await a.addresses()).filter(({ address }) => address.startsWith("198.18."))).toMatchObject([
    { address: a.ipv4 },
    { address: VIP4, prefix: 32, deprecated: true, validSeconds: expect.toBeOneOf([0, 1]) },
  ]);
  expect(await statusOf(second)).toMatchObject({ holder: a.ipv4, decidedBy: "vrrp", vrrp: { masterPriority: 150 } });

  expect((await a.cli(["move", VIP4])).stderr).toContain("priorities decide");
  expect((await a.cli(["drain", "a"])).stdout).toContain(`${VIP4} moved from a to ${b.ipv4}`);
  await ping.answeredBy(b);
  await a.cli(["undrain", "a"]);
  await ping.answeredBy(a);

  await first.kill();
  await ping.answeredBy(b);
  await until(() => b.holds(VIP6));
  for (const each of holders) expect(each.msWithTwo()).toBe(0);
  const metrics = await b.run(["curl", "-fsS", "http://127.0.0.1:2112/metrics", "http://127.0.0.1:2112/readyz"]);
  expect(metrics).toContain('buoy_vrrp_priority{name="ipv4-51",vrid="51"} 100');
  expect(metrics).toContain(`buoy_address_held{address="${VIP6}"} 1`);
});

test("with keepalived in both roles, and one holder although VRRP is filtered", async () => {
  const lab = await openLab();
  const [a, b, client] = await lab.hosts("a", "b", "client");
  const holders = await lab.holders(VIP4, [a, b]);
  await startKeepalived(b, instance(100));
  const ping = await lab.ping(client, VIP4);
  await ping.answeredBy(b);
  const buoy = await startBuoy(a, instance(150));
  await ping.answeredBy(a);
  expect(holders.msWithTwo()).toBe(0);

  // keepalived has no witness and takes the address, so buoy must be the one to go.
  await lab.switch.namespace.run(["nft", "add rule bridge lab faults ip protocol 112 drop"]);
  await says(buoy, "vrrp-still-answered");
  await ping.answeredBy(b);
  expect(holders.current()).toEqual(["b"]);
  expect((await statusOf(buoy))?.holder).toBe(b.mac);

  await b.powerOff();
  await ping.answeredBy(a);
});

test("a reload keeps the address and a script's result, and a bad file changes nothing", async () => {
  const lab = await openLab();
  const [a] = await lab.hosts("a");
  const OTHER = "198.18.0.101";
  const check = block("vrrp_script up", `script "test ! -e /run/down"`, "interval 0.1");
  const lines = ["version 3", "advert_int 0.2", "track_script { up }", 'notify "/run/told"'];
  await a.writeFile("/run/told", 'echo "$@" >>/run/told.log\n');
  await a.run("chmod 755 /run/told");
  const buoy = await startBuoy(a, check + instance(100, lines));
  await buoy.reaches("holding");
  const holders = await lab.holders(VIP4);
  const reload = async (conf: string, event: string): Promise<void> => {
    await a.writeFile(CONF, conf);
    const at = buoy.child.signal("SIGHUP");
    await until(() => buoy.log().some((entry) => entry.event === event && entry.at > at));
  };

  await reload(check + instance(120, lines, [VIP4, OTHER]), "reloaded");
  await until(() => a.holds(OTHER));
  await reload(instance(90, [...FAST, "virtual_routes { 10.0.0.0/8 dev eth0 }"]), "reload-failed");
  expect(await statusOf(buoy, OTHER)).toMatchObject({
    holder: "a",
    vrrp: { priority: 120 },
    warnings: [{ id: "reload-failed", message: expect.stringContaining(`${CONF}:7: virtual_routes`) }],
  });
  await reload(check + instance(120, lines), "reloaded");
  await until(async () => !(await a.holds(OTHER)));
  await stays(() => holders.msWithNone() === 0, 100);

  const before = now();
  await a.run("touch /run/down");
  await says(buoy, "script-fault");
  await until(() => holders.msWithNone(before) > 0);
  expect(await buoy.stop()).toBe(0);
  expect((await a.run("cat /run/told.log")).trim().split("\n").sort()).toEqual([
    "INSTANCE VI_51 BACKUP 100",
    "INSTANCE VI_51 FAULT 120",
    "INSTANCE VI_51 MASTER 100",
    "INSTANCE VI_51 STOP 120",
  ]);
});
