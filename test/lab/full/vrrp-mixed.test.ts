// buoy in one group with keepalived or FRR, in both roles.
import { describe, expect, test } from "vitest";
import { kubeadmGuide, openShift, rke2Role } from "../../../src/config/keepalived/samples.testing.ts";
import { type Buoy, type Host, stays, until, VIP4, VIP6 } from "../lib/index.ts";
import { openLab } from "../lib/vitest.ts";
import { block, FAST, instance, START, says, startBuoy, startKeepalived, startVrrpd } from "../vrrp-lab.ts";

const VIRTUAL_MAC = { [VIP4]: "00:00:5e:00:01:33", [VIP6]: "00:00:5e:00:02:33" };
const PASSWORD = block("authentication", "auth_type PASS", "auth_pass longer-than-8");
const unicast = (own: string, peer: string): string[] => [`unicast_src_ip ${own}`, block("unicast_peer", peer)];
const warningsOf = (daemon: Buoy): unknown[] => daemon.log().filter(({ event }) => event === "warning");

const KINDS: Record<string, { vip: string; lines(own: Host, peer: Host): string[] }> = {
  "version 2 with a password": { vip: VIP4, lines: () => [PASSWORD] },
  "version 2 by unicast": { vip: VIP4, lines: (own, peer) => unicast(own.ipv4, peer.ipv4) },
  "version 3": { vip: VIP4, lines: () => FAST },
  "version 3 by unicast": { vip: VIP4, lines: (own, peer) => [...FAST, ...unicast(own.ipv4, peer.ipv4)] },
  IPv6: { vip: VIP6, lines: () => FAST },
  "IPv6 by unicast": { vip: VIP6, lines: (own, peer) => [...FAST, ...unicast(own.ipv6, peer.ipv6)] },
  "the virtual MAC": { vip: VIP4, lines: () => [...FAST, "use_vmac"] },
  "the virtual MAC over IPv6": { vip: VIP6, lines: () => [...FAST, "use_vmac"] },
};

describe.each([
  ["buoy", "keepalived"],
  ["keepalived", "buoy"],
] as const)("%s above %s", (upper, lower) => {
  test.each(Object.entries(KINDS))("%s: preemption, a clean stop and a power loss", async (name, { vip, lines }) => {
    const lab = await openLab();
    const [a, b, client] = await lab.hosts("a", "b", "client");
    const holders = await lab.holders(vip, [a, b]);
    const conf = (own: Host, peer: Host, priority: number): string => instance(priority, lines(own, peer), [vip]);
    const low = await START[lower](b, conf(b, a, 100));
    const ping = await lab.ping(client, vip);
    await ping.answeredBy(b);
    const high = await START[upper](a, conf(a, b, 150));
    await ping.answeredBy(a);
    await until(() => holders.current().join() === "a");
    // Longer than the backup would wait if it did not take the adverts.
    await stays(() => holders.current().join() === "a", name.includes("version 2") ? 4000 : 1000);
    expect(await client.whoAnswers(vip)).toEqual([name.includes("virtual") ? VIRTUAL_MAC[vip] : a.mac]);
    const buoy = (upper === "buoy" ? high : low) as Buoy;
    expect(buoy.state()).toBe(upper === "buoy" ? "holding" : "standby");
    expect(warningsOf(buoy)).toEqual([]);

    await high.stop();
    await ping.answeredBy(b);
    // keepalived leaves the sysctl changed.
    if (upper === "buoy")
      expect(await a.run("ip -o link; cat /proc/sys/net/ipv4/conf/eth0/arp_ignore")).toMatch(/^(?!.*vrrp).*\n0\n?$/s);
    await START[upper](a, conf(a, b, 150));
    await ping.answeredBy(a);
    await a.powerOff();
    await ping.answeredBy(b);
  });

  test.each([
    ["kubeadm's guide", kubeadmGuide],
    ["the RKE2 role", rke2Role],
    ["OpenShift", openShift],
  ])("the file of %s: a failing check moves the address, and it comes back", async (name, write) => {
    const lab = await openLab();
    const [a, b, client] = await lab.hosts("a", "b", "client");
    const ping = await lab.ping(client, VIP4);
    const start = async (program: "buoy" | "keepalived", host: Host, index: number): Promise<void> => {
      for (const script of ["apiserver", "rke2server"])
        await host.writeFile(`/etc/keepalived/check_${script}.sh`, "#!/bin/sh\ntest ! -e /run/down\n");
      await host.run("chmod 755 /run /etc/keepalived/check_*.sh");
      await START[program](host, write({ vip: VIP4, members: [a.ipv4, b.ipv4], index }));
    };
    await start(upper, a, 0);
    await ping.answeredBy(a);
    await start(lower, b, 1);
    await stays(async () => !(await b.holds(VIP4)), 4500, { everyMs: 250 });
    await a.run("touch /run/down");
    await ping.answeredBy(b, 60_000);
    await until(async () => !(await a.holds(VIP4)));
    await a.run("rm /run/down");
    // OpenShift's members are equals, so only the other's failure brings it back.
    if (name === "OpenShift") await b.run("touch /run/down");
    await ping.answeredBy(a, 30_000);
  });

  test("a sync group moves whole when one tracked link fails", async () => {
    const lab = await openLab();
    const [a, b] = [await lab.host("a", { management: true }), await lab.host("b", { management: true })];
    const conf = (priority: number): string =>
      block("vrrp_sync_group both", block("group", "VI_51", "VI_52")) +
      instance(priority, [...FAST, block("track_interface", "eth1")]) +
      instance(priority, FAST, [VIP6], 52);
    const has = async (host: Host, both: boolean): Promise<boolean> =>
      (await host.holds(VIP4)) === both && (await host.holds(VIP6)) === both;
    await START[lower](b, conf(100));
    await START[upper](a, conf(150));
    await until(async () => (await has(a, true)) && has(b, false));
    await a.run("ip link set eth1 down");
    await until(async () => (await has(b, true)) && has(a, false));
    await a.run("ip link set eth1 up");
    await until(async () => (await has(a, true)) && has(b, false));
  });
});

test("a drain hands over to a keepalived that does not preempt, and buoy then preempts only after its delay", async () => {
  const lab = await openLab();
  const [a, b] = await lab.hosts("a", "b");
  const holders = await lab.holders(VIP4);
  const buoy = await startBuoy(a, instance(150, [...FAST, "preempt_delay 2"]));
  await buoy.reaches("holding");
  await startKeepalived(b, instance(100, [...FAST, "nopreempt"]));
  expect((await a.cli(["drain", "a"])).status).toBe(0);
  await until(() => holders.current().join() === "b");
  const undrained = holders.history().at(-1)?.at ?? 0;
  await a.cli(["undrain", "a"]);
  await until(() => holders.current().join() === "a");
  expect((holders.history().at(-1)?.at ?? 0) - undrained).toBeGreaterThan(2000);
});

describe.each([
  ["version 2", VIP4, 2],
  ["version 3", VIP4, 3],
  ["IPv6", VIP6, 3],
] as const)("FRR, %s", (_name, vip, version) => {
  const flags = (priority: number): string[] =>
    `run --vip ${vip} --vrrp-id 51 --vrrp-virtual-mac --vrrp-priority ${priority} --vrrp-interval ${version === 2 ? 1000 : 100}`.split(
      " ",
    );

  test("is the backup, and takes over", async () => {
    const lab = await openLab();
    const [a, router, client] = await lab.hosts("a", "router", "client");
    const frr = await startVrrpd(router, vip, 100, version);
    await until(async () => (await frr.state()) === "Master");
    const buoy = a.buoy(flags(150));
    await buoy.reaches("holding");
    await until(async () => (await frr.state()) === "Backup");
    await stays(async () => (await frr.state()) === "Backup", version === 2 ? 4000 : 1000, { everyMs: 300 });
    expect(await client.whoAnswers(vip)).toContain(VIRTUAL_MAC[vip]);
    expect(buoy.state()).toBe("holding");
    expect(warningsOf(buoy)).toEqual([]);
    await a.powerOff();
    await until(async () => (await frr.state()) === "Master");
  });

  test("is the master, and is taken over from", async () => {
    const lab = await openLab();
    const [a, router, client] = await lab.hosts("a", "router", "client");
    const buoy = a.buoy(flags(100));
    await buoy.reaches("holding");
    const frr = await startVrrpd(router, vip, 150, version);
    await says(buoy, "vrrp-master");
    await buoy.reaches("standby");
    await stays(() => buoy.state() === "standby", version === 2 ? 4000 : 1000);
    expect(await frr.state()).toBe("Master");
    await frr.vtysh("configure terminal", "interface eth0", "vrrp 51 shutdown");
    await buoy.reaches("holding");
    await frr.vtysh("configure terminal", "interface eth0", "no vrrp 51 shutdown");
    await buoy.reaches("standby");
    await router.powerOff();
    await (await lab.ping(client, vip)).answeredBy(a);
  });
});
