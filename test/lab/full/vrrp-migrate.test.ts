// The steps of docs/migrate/keepalived.md, without systemd.
import { expect, test } from "vitest";
import { kubeadmGuide, rke2Role } from "../../../src/config/keepalived/samples.testing.ts";
import { type Host, type Process, stays, until, VIP4 } from "../lib/index.ts";
import { openLab } from "../lib/vitest.ts";
import { CONF, instance, START, startKeepalived, WITH_SCRIPTS } from "../vrrp-lab.ts";

test.each([
  ["kubeadm's guide", kubeadmGuide],
  ["the RKE2 role", rke2Role],
])("three nodes with the file of %s go to buoy and back, one at a time", async (_name, write) => {
  const lab = await openLab();
  const [a, b, c, client] = await lab.hosts("a", "b", "c", "client");
  const nodes = [a, b, c];
  const daemons = new Map<Host, Process>();
  const swap = async (host: Host, program: keyof typeof START): Promise<void> => {
    await daemons.get(host)?.stop();
    const conf = write({ vip: VIP4, members: nodes.map(({ ipv4 }) => ipv4), index: nodes.indexOf(host) });
    daemons.set(host, await START[program](host, conf));
  };
  for (const host of nodes) {
    for (const script of ["apiserver", "rke2server"])
      await host.writeFile(`/etc/keepalived/check_${script}.sh`, "#!/bin/sh\n");
    await host.run("chmod 755 /run /etc/keepalived/check_*.sh");
    await swap(host, "keepalived");
  }
  const ping = await lab.ping(client, VIP4);
  const holders = await lab.holders(VIP4, nodes);
  await until(() => holders.current().join() === "a");
  const dryRun = (host: Host) => host.cli(["run", "--keepalived-conf", CONF, "--dry-run"], WITH_SCRIPTS);
  expect(await dryRun(b)).toMatchObject({ status: 0 });
  expect(await dryRun(a)).toMatchObject({ status: 2, stderr: expect.stringContaining("is still running") });

  for (const program of ["buoy", "keepalived"] as const) {
    for (const host of [c, b]) {
      await swap(host, program);
      await stays(() => holders.current().join() === "a", 4000);
    }
    await swap(a, program);
    await ping.answeredBy([b, c]);
    await ping.answeredBy(a);
    await until(() => holders.current().join() === "a");
  }
});

test("balancing takes the VIP's port over from a proxy that still listens", async () => {
  const lab = await openLab();
  const [a, b, client] = await lab.hosts("a", "b", "client");
  await a.run("echo 1 >/proc/sys/net/ipv4/ip_forward");
  await Promise.all([a.listen(8443), b.listen(6443)]);
  await startKeepalived(b, instance(100));
  await a.writeFile(CONF, instance(150));
  const flags = ["--balance-port", "8443:6443", "--servers", `${a.ipv4},${b.ipv4}`];
  await a
    .buoy(["run", "--keepalived-conf", CONF, ...flags], { env: { PATH: process.env.PATH ?? "" } })
    .reaches("holding");
  await until(async () => (await a.cli(["status", "--format", "json"])).stdout.includes('"spreading"'));
  await client.connect(VIP4, 8443);
  await until(async () => (await b.run("ss -Htn state established sport = :6443")).includes(a.ipv4));
  expect(await a.run("ss -Htn state established sport = :8443")).toBe("");
});
