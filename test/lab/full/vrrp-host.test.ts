// VRRP among the rest of a host: clean, doctor, sysctls, links that come late, and many instances.
import { expect, test } from "vitest";
import type { AddressStatus } from "../../../src/elect/status.ts";
import { doctor } from "../lib/doctor.ts";
import { type Host, stays, until, VIP4, VIP6 } from "../lib/index.ts";
import { openLab } from "../lib/vitest.ts";
import { block, CONF, FAST, instance, says, startBuoy, statusOf, WITH_SCRIPTS } from "../vrrp-lab.ts";

const VIRTUAL = [...FAST, "use_vmac"];
const kernel = (host: Host): Promise<string> =>
  host.run("ip -br address | grep -v fe80; ip -br link; cd /proc/sys/net/ipv4/conf/eth0; grep . arp_*");

test.each(["clean", "restart", "restart after the link was deleted"])(
  "after a killed daemon with virtual MACs and a %s, the host is as it was",
  async (remedy) => {
    const a = await (await openLab()).host("a");
    await a.run("ip link add theirs link eth0 type macvlan; echo 1 >/proc/sys/net/ipv4/conf/eth0/arp_announce");
    const before = await kernel(a);
    const conf =
      instance(100, VIRTUAL) + instance(100, VIRTUAL, ["198.18.0.101"], 52) + instance(100, VIRTUAL, [VIP6], 53);
    const killed = await startBuoy(a, conf);
    await until(async () => (await a.holds(VIP4)) && a.holds(VIP6));
    expect(await kernel(a)).toMatch(/arp_announce:1.*arp_ignore:1/s);
    expect((await a.cli(["clean"])).stderr).toContain("still running");
    await killed.kill();
    if (remedy === "clean") expect((await a.cli(["clean"])).stdout.match(/removed the macvlan/g)).toHaveLength(3);
    else {
      const next = await startBuoy(a, conf);
      await until(() => a.holds(VIP4));
      if (remedy.endsWith("deleted")) await a.run("ip link del vrrp.51; ip link del vrrp.52");
      await until(() => a.holds(VIP4));
      await next.stop();
    }
    expect(await kernel(a)).toBe(before);
  },
);

test.each([
  ["the real MAC", FAST],
  ["the virtual MAC", VIRTUAL],
])("with %s and strict rp_filter, every host reaches the VIP and doctor is content", async (_name, lines) => {
  const lab = await openLab({ gateway: true });
  const [a, b, client] = await lab.hosts("a", "b", "client");
  for (const host of [a, b]) {
    await host.run("for link in all default eth0; do echo 1 >/proc/sys/net/ipv4/conf/$link/rp_filter; done");
    const conf = instance(host === a ? 150 : 100, lines);
    await host.writeFile("/etc/keepalived/keepalived.conf", conf);
    await (await startBuoy(host, conf)).reaches(host === a ? "holding" : "standby");
  }
  await a.listen(6443);
  for (const host of [a, b, client]) await host.connect(VIP4, 6443);
  for (const host of [a, b]) expect(await doctor(host, ["--host"])).toMatchObject({ vips: [VIP4], alarms: [] });
});

test("doctor --host passes on what the daemon holds against a peer", async () => {
  const lab = await openLab({ gateway: true });
  const [a, b] = await lab.hosts("a", "b");
  await (await startBuoy(a, instance(150))).reaches("holding");
  await says(await startBuoy(b, instance(100, [])), "vrrp-still-answered");
  const { alarms, words } = await doctor(b, ["--host"]);
  expect(alarms.map((each) => words(each.replace(/^\w+ /, ""))).join()).toContain("are of version 3");
});

test("a link that is missing is an error, or with dynamic_interfaces a fault of its own instance", async () => {
  const a = await (await openLab()).host("a");
  const conf = instance(100) + instance(100, FAST, ["10.9.0.100"], 52).replace("eth0", "late0");
  await a.writeFile(CONF, conf);
  expect(await a.cli(["run", "--keepalived-conf", CONF])).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("no link named late0"),
  });
  const buoy = await startBuoy(a, block("global_defs", "dynamic_interfaces") + conf);
  await until(() => a.holds(VIP4));
  expect(await statusOf(buoy, "10.9.0.100")).toMatchObject({ reason: "no-link", holder: null });
  for (let round = 0; round < 2; round++) {
    await a.run("ip link add late0 link eth0 up type macvlan; ip address add 10.9.0.1/24 dev late0");
    await until(() => a.holds("10.9.0.100"));
    await a.run("ip link del late0");
  }
  expect(buoy.log().filter(({ event, message }) => event === "released" && message.includes(VIP4))).toEqual([]);
});

test("an instance with another member's source is named, and does not disturb its neighbour", async () => {
  const lab = await openLab();
  const [a, b] = await lab.hosts("a", "b");
  const copied = [...FAST, `unicast_src_ip ${b.ipv4}`, block("unicast_peer", "198.18.0.77")];
  const buoy = await startBuoy(
    a,
    instance(100, [...FAST, "garp_master_delay 0", "garp_master_refresh 0"]) +
      instance(100, copied, ["198.18.0.101"], 52),
  );
  await until(() => a.holds(VIP4));
  expect(buoy.output()).toContain(`its source ${b.ipv4} is not an address of this host`);
  expect(await statusOf(buoy, "198.18.0.101")).toMatchObject({ reason: "refused" });
  const capture = await a.capture();
  await stays(() => capture.frames({ kind: "arp-request", sender: VIP4 }).length === 0, 3000);
});

test("a script that stops keepalived, and an address that the balancer does not know, are warned of", async () => {
  const a = await (await openLab()).host("a");
  await a.writeFile("/run/check", "#!/bin/sh\n# do not stop keepalived\ntest -e /run || systemctl stop keepalived\n");
  await a.writeFile("/run/sound", "#!/bin/sh\n# do not stop keepalived\ntest -e /etc/keepalived -o -e /run\n");
  await a.run("chmod 755 /run /run/check /run/sound");
  const scripts = ["check", "sound"].map((name) => block(`vrrp_script ${name}`, `script /run/${name}`)).join("");
  const conf = (...vips: string[]): string =>
    scripts + instance(100, [...FAST, block("track_script", "check", "sound")], vips);
  await a.writeFile(CONF, conf(VIP4));
  const options = { ...WITH_SCRIPTS, env: { PATH: process.env.PATH ?? "" } };
  const buoy = a.buoy(["run", "--keepalived-conf", CONF, "--balance", "--servers", a.ipv4], options);
  await buoy.reaches("holding");
  expect(buoy.output().match(/conf:\d+: script: it seems to stop/g)).toEqual(["conf:2: script: it seems to stop"]);
  await a.writeFile(CONF, conf(VIP4, "198.18.0.101"));
  buoy.child.signal("SIGHUP");
  await until(() => buoy.log().some(({ id }) => id === "not-balanced"));
});

test("255 instances with 1,020 addresses all move, and then rest", async () => {
  const lab = await openLab();
  const [a, b] = await lab.hosts("a", "b");
  const conf = (priority: number): string =>
    Array.from({ length: 255 }, (_, at) =>
      instance(
        priority,
        [],
        [1, 2, 3, 4].map((each) => `10.7.${at}.${each}`),
        at + 1,
      ),
    ).join("");
  const held = async (host: Host): Promise<number> =>
    Number(await host.run("ip -o address | grep -c ' 10\\.7\\.' || true"));
  const slowly = { withinMs: 30_000, everyMs: 500 };
  const first = await startBuoy(a, conf(150));
  await until(async () => (await held(a)) === 1020, slowly);
  const second = await startBuoy(b, conf(100));
  await stays(async () => (await held(b)) === 0, 6000, slowly);
  await first.stop();
  await until(async () => (await held(b)) === 1020, slowly);
  await stays(async () => (await held(b)) === 1020 && (await held(a)) === 0, 8000, slowly);
  const { addresses } = await second.status<{ addresses: AddressStatus[] }>();
  expect(addresses.filter(({ holder }) => holder === "b")).toHaveLength(1020);
  expect(await b.run("curl -fsS http://127.0.0.1:2112/metrics")).toContain("buoy_acquisitions_total 255\n");
});
