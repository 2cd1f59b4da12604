// What the fence and the witness add to VRRP, and what the host may do to it.
import { expect, test } from "vitest";
import { type Lab, now, stays, until, VIP4, VIP6 } from "../lib/index.ts";
import { openLab } from "../lib/vitest.ts";
import {
  block,
  CONF,
  FAST,
  instance,
  killAll,
  START,
  says,
  startBuoy,
  startKeepalived,
  statusOf,
  WITH_SCRIPTS,
} from "../vrrp-lab.ts";

const filterVrrp = (lab: Lab): Promise<string> =>
  lab.switch.namespace.run(["nft", "add rule bridge lab faults meta l4proto 112 drop"]);

test.each([
  ["kill", "buoy", FAST],
  ["freeze", "buoy", FAST],
  ["kill", "buoy", [...FAST, "use_vmac"]],
  ["kill", "keepalived", []],
  ["freeze", "keepalived", []],
] as const)("%s of buoy, with %s as the backup and %j, leaves no two holders", async (fault, other, lines) => {
  const lab = await openLab();
  const [a, b, client] = await lab.hosts("a", "b", "client");
  const holders = await lab.holders(VIP4, [a, b]);
  const buoy = await startBuoy(a, instance(150, [...lines, "nopreempt"]));
  await buoy.reaches("holding");
  await START[other](b, instance(100, lines));
  const ping = await lab.ping(client, VIP4);
  await ping.answeredBy(a);
  await buoy[fault]();
  await ping.answeredBy(b);
  if (fault === "freeze") buoy.thaw();
  await (fault === "freeze" ? buoy : await startBuoy(a, instance(150, [...lines, "nopreempt"]))).reaches("standby");
  await stays(() => holders.current().join() === "b", 1500);
  expect(holders.msWithTwo()).toBe(0);
});

test("a killed keepalived keeps its address, so buoy waits and keeps other backups waiting, until that is gone", async () => {
  const lab = await openLab();
  const [a, b, c] = await lab.hosts("a", "b", "c");
  const holders = await lab.holders(VIP4);
  const master = await startKeepalived(a, instance(250, ["version 3", "advert_int 0.5"], [`${VIP4}/24`]));
  await until(() => a.holds(VIP4));
  const buoy = await startBuoy(b, instance(200, ["version 3", "advert_int 0.5"]));
  await startKeepalived(c, instance(50, ["version 3", "advert_int 0.5"]));
  await buoy.reaches("standby");
  killAll(master);
  await says(buoy, "vrrp-still-answered");
  await stays(() => holders.current().join() === "a", 3000);
  expect((await b.attempt(["curl", "-fsS", "http://127.0.0.1:2112/readyz"])).stderr).toContain("503");
  // A buoy in keepalived's place knows the address for a leftover.
  await startBuoy(a, instance(100, ["version 3", "advert_int 0.5"], [`${VIP4}/24`]));
  await until(() => holders.current().join() === "b");
  expect(holders.msWithTwo()).toBe(0);
});

test.each([VIP4, VIP6])(
  "three buoys for %s keep one holder with VRRP filtered, through a split and a loss",
  async (vip) => {
    const lab = await openLab();
    const [a, b, c, client] = await lab.hosts("a", "b", "c", "client");
    const holders = await lab.holders(vip, [a, b, c]);
    await (await startBuoy(a, instance(150, FAST, [vip]))).reaches("holding");
    const others = [await startBuoy(b, instance(100, FAST, [vip])), await startBuoy(c, instance(50, FAST, [vip]))];
    const ping = await lab.ping(client, vip);
    await filterVrrp(lab);
    for (const other of others) await says(other, "vrrp-still-answered");
    await stays(() => holders.current().join() === "a", 2000);
    expect(holders.msWithTwo()).toBe(0);

    const settles = async (): Promise<void> => {
      const [name] = await until(() => holders.current().length === 1 && holders.current());
      await ping.answeredBy([a, b, c].filter((host) => host.name === name));
    };
    await lab.switch.namespace.run(["nft", `add rule bridge lab faults iifname ${a.port} drop`]);
    await until(() => holders.current().length > 1);
    await lab.switch.namespace.run([
      "nft",
      "flush chain bridge lab faults; add rule bridge lab faults meta l4proto 112 drop",
    ]);
    await until(() => holders.current().length === 1 && now() - (holders.history().at(-1)?.at ?? 0) > 3000, {
      withinMs: 30_000,
    });
    await settles();
  },
);

test.each([
  ["other-password", [block("authentication", "auth_type PASS", "auth_pass hunter2")]],
  ["other-version", ["version 3"]],
  ["other-interval", ["advert_int 2"]],
])("%s is named, and makes no second holder", async (id, lines) => {
  const lab = await openLab();
  const [a, b] = await lab.hosts("a", "b");
  const holders = await lab.holders(VIP4);
  await startKeepalived(a, instance(150, lines));
  await until(() => a.holds(VIP4));
  const buoy = await startBuoy(b, instance(100, []));
  await says(buoy, "vrrp-still-answered");
  expect((await statusOf(buoy))?.warnings).toMatchObject([{ id, message: expect.stringContaining(a.ipv4) }]);
  expect(holders.msWithTwo()).toBe(0);
  expect(buoy.output()).not.toContain("hunter2");
});

test("the VIP is restored when stripped, is never the node's address, and takes its prefix only off the subnet", async () => {
  const lab = await openLab();
  const [a] = await lab.hosts("a");
  const buoy = await startBuoy(a, instance(100, FAST, [`${VIP4}/24`, "203.0.113.9/24"]));
  await buoy.reaches("holding");
  expect(await a.run("ip route get 198.18.0.77")).toContain(`src ${a.ipv4}`);
  expect(await a.run("ip route get 203.0.113.1")).toContain("dev eth0 src 203.0.113.9");
  await a.run(`ip address del ${VIP4}/32 dev eth0`);
  await until(() => a.holds(VIP4));

  await a.run(`ip address add 198.18.0.50/25 dev eth0; ip address del ${a.ipv4}/24 dev eth0`);
  await until(async () => (await a.addresses())[0]?.address === "198.18.0.50" && a.holds(VIP4));
  await a.run("ip address del 198.18.0.50/25 dev eth0");
  await says(buoy, "no-address");
  expect(await a.holds(VIP4)).toBe(false);
  await a.run(`ip address add ${a.ipv4}/24 dev eth0`);
  await buoy.reaches("holding");
  await a.unplug();
  await says(buoy, "no-carrier");
  await a.plug();
  await buoy.reaches("holding");
});

test("an unwell member holds only while no other will, even with no preemption", async () => {
  const lab = await openLab();
  const [a, b] = await lab.hosts("a", "b");
  const holders = await lab.holders(VIP4);
  const flags = `run --vip ${VIP4} --vrrp-id 7 --vrrp-interval 100ms --vrrp-preempt=false --port 6443`.split(" ");
  const first = a.buoy([...flags, "--vrrp-priority", "200"]);
  await says(first, "vrrp-last-resort");
  await b.buoy(flags).reaches("standby");
  await stays(() => holders.current().join() === "a", 1000);
  await b.listen(6443);
  await until(() => holders.current().join() === "b");
  expect(holders.msWithTwo()).toBe(0);
});

test("scripts run as keepalived's user, with no shell, and are ended at their timeout", async () => {
  const lab = await openLab();
  const [a] = await lab.hosts("a");
  await a.writeFile(
    "/etc/passwd",
    "root:x:0:0::/root:/bin/sh\nkeepalived_script:x:4321:4322::/:/bin/false\nother:x:77:78::/:/bin/false\n",
  );
  await a.writeFile(
    "/run/who",
    '#!/bin/sh\necho "$(id -u) $(id -G) $(grep CapEff /proc/self/status | cut -f2) $2" >"/run/out/$1"\n',
  );
  await a.run("chmod 755 /run /run/who; mkdir -m 777 /run/out");
  const scripts =
    block("vrrp_script who", `script "/run/who usual '$(reboot); a b'"`, "weight 3", "interval 60") +
    block("vrrp_script slow", `script "/bin/sh -c 'sleep 777 & wait'"`, "weight -20", "interval 60", "timeout 0.3");
  const lines = [...FAST, block("track_script", "who", "slow"), 'notify_master "/run/who named" other'];
  const buoy = await startBuoy(a, scripts + instance(100, lines));
  await until(async () => (await statusOf(buoy))?.vrrp?.priority === 83);
  expect(await a.run("cat /run/out/usual")).toMatch(/^4321 4322 0+ \$\(reboot\); a b\n?$/);
  await until(async () => (await a.run("cat /run/out/named")).startsWith("77 78 "));
  await until(async () => (await a.attempt("grep -l 'sleep.77[7]' /proc/[0-9]*/cmdline")).stdout === "");
  await buoy.stop();

  const dryRun = async (conf: string, options: object = WITH_SCRIPTS): Promise<string> => {
    await a.writeFile(CONF, conf);
    const { status, stderr } = await a.cli(["run", "--keepalived-conf", CONF, "--dry-run"], options);
    return `${status} ${stderr}`;
  };
  const notifying = (path: string, ...globals: string[]): string =>
    block("global_defs", ...globals) + instance(100, [`notify ${path}`]);
  await a.run("cp /run/who /run/out/who; ln -s /run/out/who /run/link");
  const asRoot = ["script_user root", "enable_script_security"];
  expect(await dryRun(notifying("/run/who", ...asRoot))).toBe("0 ");
  for (const path of ["/run/out/who", "/run/link"])
    expect(await dryRun(notifying(path, ...asRoot))).toMatch(/^2 .*conf:9: notify: .*can change "\/run\/out"/);
  expect(await dryRun(notifying("/run/link", "script_user root"))).toMatch(/^0 .*can change/);
  expect(await dryRun(notifying("/run/link", "enable_script_security"))).toBe("0 ");
  expect(await dryRun(notifying("/run/none"))).toMatch(/^2 .*not an executable file/);
  expect(await dryRun(notifying("/run/who"), {})).toMatch(/^2 .*SETUID/s);
  expect(await a.holds(VIP4)).toBe(false);
});

test("a reload may rename, regroup and remove instances, and those that stay never lose their address", async () => {
  const lab = await openLab();
  const [a, b] = await lab.hosts("a", "b");
  const [SECOND, THIRD] = ["198.18.0.101", "198.18.0.102"];
  const lines = ["version 3", "advert_int 0.3"];
  const buoy = await startBuoy(a, instance(150, lines, [VIP4, SECOND]) + instance(150, lines, [THIRD], 53));
  await until(async () => (await a.holds(SECOND)) && a.holds(THIRD));
  await startKeepalived(b, instance(100, lines, [THIRD], 53));
  const holders = await Promise.all([VIP4, SECOND].map((vip) => lab.holders(vip, [a])));
  await a.writeFile("/run/keepalived/conf.d/52.conf", instance(150, [...lines, "use_vmac"], [SECOND], 52));
  const grouped = block("vrrp_sync_group both", block("group", "api", "VI_52"));
  await a.writeFile(CONF, `${grouped}${instance(150, lines).replace("VI_51", "api")}include conf.d/*.conf\n`);
  buoy.child.signal("SIGHUP");
  await until(async () => (await b.holds(THIRD)) && !(await a.holds(THIRD)));
  await stays(() => holders.every((each) => each.msWithNone() === 0), 2000);
  expect((await a.addresses()).filter(({ address }) => address === SECOND)).toMatchObject([{ link: "vrrp.52" }]);
  expect((await statusOf(buoy, SECOND))?.vrrp).toMatchObject({ instance: "VI_52", group: "both", state: "master" });
  const text = (await a.cli(["status"])).stdout;
  expect(text).toMatch(/instance +api, VRID 51.*instance +VI_52, VRID 52/s);
});

test.each([
  ["after", [VIP4, "198.18.0.101"]],
  ["before", ["198.18.0.101", VIP4]],
])("an address added %s keepalived's, on buoy alone, makes no second holder", async (_where, addresses) => {
  const lab = await openLab();
  const [a, b] = await lab.hosts("a", "b");
  const holders = await lab.holders(VIP4);
  const keepalived = await startKeepalived(a, instance(100));
  await until(() => a.holds(VIP4));
  const buoy = await startBuoy(b, instance(150, FAST, addresses));
  await says(buoy, "vrrp-still-answered");
  expect((await statusOf(buoy))?.warnings).toMatchObject([{ id: "other-addresses" }]);
  await stays(() => holders.current().join() === "a", 1500);
  await keepalived.stop();
  await buoy.reaches("holding");
  expect(holders.msWithTwo()).toBe(0);
});

test("a device with one of two addresses holds up neither, and is named", async () => {
  const lab = await openLab();
  const [a, device] = await lab.hosts("a", "device");
  await device.run(`ip address add ${VIP4}/24 dev eth0`);
  const buoy = await startBuoy(a, instance(100, FAST, [VIP4, "198.18.0.101"]));
  await buoy.reaches("holding");
  await until(() => buoy.log().some(({ id, message }) => id === "second-answer" && message.includes(device.mac)));
});

test.each(["buoy", "keepalived"] as const)("after a split, clients are told to go back to %s", async (winner) => {
  const lab = await openLab();
  const [a, b, client] = await lab.hosts("a", "b", "client");
  const lines = [...FAST, "garp_master_delay 0", "garp_master_refresh 0"];
  // Its adverts are the more frequent, so the loser yields before it has been heard.
  await START[winner](a, instance(150, lines));
  await until(() => a.holds(VIP4));
  await (await startBuoy(b, instance(100, [...lines, "advert_int 5"]))).reaches("standby");
  const ping = await lab.ping(client, VIP4);
  await a.cut();
  await ping.answeredBy(b);
  await a.reconnect();
  await ping.answeredBy(a, 3000);
});
