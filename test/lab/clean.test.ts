import { expect, test } from "vitest";
import { guardScript, guardTable } from "../../src/plan/services/guard.ts";
import { type Host, until, VIP4 } from "./lib/index.ts";
import { openLab } from "./lib/vitest.ts";
import { PORT, Tunnels, VIP, VIP_6 } from "./mesh-lab.ts";

const kernel = (host: Host): Promise<string> =>
  host.run(`ip -br address; for v in -4 -6; do ip $v route show table all | grep -v fe80; done; nft list ruleset
    wg show all allowed-ips`);

test("after buoy clean, a mesh's worker is as it was", async () => {
  const lab = await openLab();
  const [server, worker] = await lab.hosts("server", "worker");
  const mesh = await Tunnels.create([server, worker], { hostRoutes: true });
  await worker.run("nft add table inet buoy_of_mine; ip route add 10.99.0.1 dev wg0");
  const before = await kernel(worker);
  await server.listen(PORT);
  const [, daemon] = [server, worker].map((host) => host.buoy(mesh.command([server], `${VIP},${VIP_6}`)));
  await until(async () => (await worker.run("ip -6 route show proto 176")).includes(VIP_6));
  await until(() => mesh.listed(worker, `${VIP_6}/128`));
  await worker.writeFile("/etc/buoy.yaml", `vip: [${VIP}, "${VIP_6}"]\nport: 6443\n`);
  const clean = (...args: string[]) => worker.cli(["clean", "--config", "/etc/buoy.yaml", ...args]);
  expect(await clean()).toMatchObject({ status: 1, stderr: expect.stringContaining("still running") });

  await daemon.stop();
  // As a daemon for Services leaves it when it is killed.
  await worker.run("nft -f -", { input: guardScript(guardTable("other"), []) });
  const left = await kernel(worker);
  expect((await clean("--dry-run")).stdout.match(/^would remove/gm)).toHaveLength(5);
  expect(await kernel(worker)).toBe(left);
  expect(await worker.cli(["clean"], { user: "nobody" })).toMatchObject({
    status: 1,
    stderr: expect.stringContaining("fix: "),
  });

  // Beside a daemon for another address, only what is named goes.
  const other = worker.buoy(["run", "--vip", VIP4]);
  await other.reaches("holding");
  expect((await worker.cli(["clean", "--vip", VIP])).stdout.split("\n")).toEqual([
    `removed the allowed IP ${VIP}/32 of wg0`,
    `removed the route to ${VIP}/32`,
    "another buoy runs here, so the rest is left to it",
  ]);
  await other.stop();

  expect((await clean()).stdout).toContain(`removed the allowed IP ${VIP_6}/128 of wg0`);
  expect(await kernel(worker)).toBe(before);
  expect(await clean()).toMatchObject({ status: 0, stdout: "nothing of buoy's is left" });
});

test("buoy clean takes a killed holder's address, and no other", async () => {
  const host = await (await openLab()).host("a");
  await host.run("ip address add 198.18.0.99/32 dev eth0 valid_lft 900 preferred_lft 0");
  const daemon = host.buoy(["run", "--vip", VIP4, "--renew-deadline", "600"]);
  await daemon.reaches("holding");
  await daemon.kill();
  expect((await host.cli(["clean"])).stdout).toBe(`removed the address ${VIP4}/32 of eth0`);
  expect([await host.holds(VIP4), await host.holds("198.18.0.99")]).toEqual([false, true]);
});
