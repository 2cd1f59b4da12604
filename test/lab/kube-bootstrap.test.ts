import { readFile } from "node:fs/promises";
import { expect, test } from "vitest";
import { type Host, now, sleep, until, VIP4, VIP6 } from "./lib/index.ts";
import { kubectlWorks, logged, PATIENCE, statusOf, tenures, warns } from "./lib/kubernetes/plane.ts";
import { openLab } from "./lib/vitest.ts";

const ADMIN_CONF = "/etc/kubernetes/admin.conf";

/** As kubespray's template renders them. */
const kubespray = (host: Host, address: string, subnet: string) => ({
  vip_arp: "True",
  port: "6443",
  vip_nodename: host.name,
  vip_interface: "eth0",
  vip_subnet: subnet,
  dns_mode: "first",
  cp_enable: "True",
  cp_namespace: "kube-system",
  vip_ddns: "False",
  cp_detect: "False",
  svc_leasename: "plndr-svcs-lock",
  vip_leaderelection: "True",
  vip_leasename: "plndr-cp-lock",
  vip_leaseduration: "5",
  vip_renewdeadline: "3",
  vip_retryperiod: "1",
  address,
  lb_fwdmethod: "local",
});

test("rows 2, 3 and 15: kubectl works through a dual-stack VIP under buoy manager, and outlives its holder", async () => {
  const lab = await openLab({ gateway: true });
  const [a, b, c, store, client] = await lab.hosts("a", "b", "c", "store", "client");
  const nodes = [a, b, c] as const;
  const cluster = await lab.cluster({ vip: [VIP4, VIP6], servers: nodes, etcd: store });
  const manager = (host: Host) => host.buoy(["manager"], { env: kubespray(host, `${VIP4},${VIP6}`, "32,128") });
  const kubectlWorksOnBoth = async () => {
    await kubectlWorks(cluster, client);
    await kubectlWorks(cluster, client, [`--server=https://[${VIP6}]:6443`]);
  };
  const hasLease = (host: Host) => until(async () => (await cluster.leaseHolder()) === host.name, PATIENCE);
  for (const host of nodes) await host.writeFile(ADMIN_CONF, await readFile(cluster.adminConf(host), "utf8"));
  const both = [await lab.holders(VIP4), await lab.holders(VIP6)] as const;
  const holder = () => until(() => nodes.find(({ name }) => both.every((each) => `${each.current()}` === name)));

  // All start at once, with no API.
  const daemons = nodes.map(manager);
  await holder();
  await cluster.start();
  await cluster.grantAdmin();
  await until(async () => (await cluster.leaseHolder()) === (await holder()).name, PATIENCE);
  await until(async () => (await Promise.all(daemons.map(statusOf))).every((s) => s.warnings.length === 0), PATIENCE);
  const first = await holder();
  await kubectlWorksOnBoth();

  const off = await first.powerOff();
  await kubectlWorksOnBoth();
  const second = await holder();
  await hasLease(second);

  await first.powerOn();
  const returned = manager(first);
  await cluster.start([first]);
  await until(async () => (await statusOf(returned)).members.filter(({ well }) => well).length === 3, PATIENCE);
  await sleep(6000);

  expect(await statusOf(returned)).toMatchObject({ holder: second.name, confirmed: true, reason: "silent" });
  expect(await cluster.leaseHolder()).toBe(second.name);
  for (const holders of both) {
    expect(tenures(holders, off + 1)).toEqual([second.name]);
    expect(holders.msWithTwo(off)).toBe(0);
  }
}, 240_000);

test("row 1: the first node holds the VIP through every stage of kubeadm init, and joiners leave it there", async () => {
  const lab = await openLab({ gateway: true });
  const [a, b, client] = await lab.hosts("a", "b", "client");
  const holders = await lab.holders(VIP4);

  const first = a.buoy(["manager"], { env: kubespray(a, VIP4, "32") });
  await first.reaches("holding");
  const ping = await lab.ping(client, VIP4);
  await ping.answeredBy(a);
  const up = now();
  await warns(first, /admin\.conf does not exist/);

  // A hostPath of type FileOrCreate.
  await a.writeFile(ADMIN_CONF, "");
  await warns(first, /admin\.conf is empty/);

  const cluster = await lab.cluster({ vip: VIP4, servers: [a] });
  const adminConf = await readFile(cluster.adminConf(a), "utf8");
  await a.writeFile(ADMIN_CONF, adminConf);
  await warns(first, /cannot use the Lease.*ECONNREFUSED/);

  await cluster.start();
  await kubectlWorks(cluster, client);
  const missingRight = /"kubernetes-admin" may not get leases/;
  await warns(first, missingRight);
  expect(await statusOf(first)).toMatchObject({ holder: "a", confirmed: false });
  await until(() => logged(first, missingRight).length > 0, { what: "the log to name the missing right too" });
  await sleep(3000);
  expect(logged(first, missingRight), "one line, however many retries").toHaveLength(1);

  await b.writeFile(ADMIN_CONF, adminConf);
  const second = b.buoy(["manager"], { env: kubespray(b, VIP4, "32") });
  await second.reaches("standby");
  await cluster.grantAdmin();
  await until(async () => (await statusOf(first)).confirmed, PATIENCE);

  expect(await cluster.lease()).toMatchObject({ spec: { holderIdentity: "a", leaseTransitions: 0 } });
  expect((await statusOf(first)).warnings).toEqual([]);
  await ping.stop();
  expect(tenures(holders)).toEqual(["a"]);
  expect(ping.lost(up)).toBe(0);
}, 240_000);
