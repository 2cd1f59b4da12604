// What needs more of the host than an address does, inside the sandbox of the generated unit.
import { expect, test } from "vitest";
import { API, echoes, evenly } from "../lab/balance-lab.ts";
import { until, VIP4 } from "../lab/lib/index.ts";
import { makePackage } from "../lab/lib/packages.ts";
import { openLab } from "../lab/lib/vitest.ts";
import { Debian, SLOWLY } from "./debian.ts";

const KERNEL = "ip -br address; nft list ruleset; grep . /proc/sys/net/ipv4/conf/eth0/arp_*";

test("the unit balances and has a virtual MAC, and buoy clean undoes both after a kill", async () => {
  Debian.prepare();
  const lab = await openLab();
  const [a, b, client, standIn] = await lab.hosts("a", "b", "client", "holder");
  const { serve, count } = await echoes(lab);
  await Promise.all([a, b].map((host) => serve(host, API)));
  const files = { "buoy.tar.gz": await makePackage("tarball", lab.folder) };
  const guest = await Debian.boot(lab, { standIn, operator: client, files });
  const before = await guest.run(KERNEL);
  const flags = `--vip ${VIP4} --vrrp-id 51 --vrrp-virtual-mac --renew-deadline 60 --balance --servers ${a.ipv4},${b.ipv4}`;
  await guest.run(`tar -xzf /mnt/buoy.tar.gz -C /opt; ln -s /opt/buoy-*/bin/buoy /usr/local/bin/buoy
    echo 1 >/proc/sys/net/ipv4/ip_forward
    buoy manifest systemd ${flags} >/etc/systemd/system/buoy.service; systemctl start buoy`);

  await expect.poll(() => count(client, VIP4, API), { timeout: SLOWLY.withinMs }).toEqual(evenly([a, b], API, 3));
  expect(await client.whoAnswers(VIP4)).toEqual(["00:00:5e:00:01:33"]);
  expect(await guest.run("cat /proc/sys/net/ipv6/conf/vrrp4.51/accept_ra")).toBe("0");
  const status = await until(async () => JSON.parse(await guest.run("buoy status --format json")), SLOWLY);
  expect(status).toMatchObject({ addresses: [{ warnings: [] }], balanced: [{ state: "spreading", warnings: [] }] });

  await guest.run("systemctl kill --signal KILL buoy; systemctl stop buoy");
  expect(await guest.run("buoy clean")).toMatch(/buoy_balance.*vrrp4\.51/s);
  expect(await guest.run(KERNEL)).toBe(before);
});
