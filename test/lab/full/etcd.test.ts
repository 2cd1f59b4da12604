import { expect, test } from "vitest";
import { confirmed, ELECTION, openEtcd, PATIENCE, statusOf, TTL_MS } from "../etcd-lab.ts";
import { type Buoy, HELLO, now, sleep, stays, until, VIP4 } from "../lib/index.ts";
import { STAMP_NOISE_MS, tenures } from "../lib/kubernetes/plane.ts";

async function formed(members: 1 | 3, ...more: string[]) {
  const site = await openEtcd(members);
  await site.startEtcd();
  const holders = await site.lab.holders(VIP4, [site.a, site.b]);
  const first = site.start(site.a, ...more);
  await confirmed(first);
  const second = site.start(site.b, ...more);
  await until(async () => (await statusOf(first)).successor === "b", PATIENCE);
  return { ...site, holders, first, second };
}

const warns = (buoy: Buoy, text: RegExp) =>
  until(
    () => buoy.log().find(({ event, message, fix }) => event === "warning" && text.test(`${message} ${fix}`)),
    PATIENCE,
  );

test.each(["freeze", "stop"] as const)(
  "rows 6 and 7: nothing moves when etcd is made to %s, until the holder dies",
  async (fault) => {
    const { a, etcds, holders, first, second, startEtcd } = await formed(1);
    await etcds[0][fault]();
    await confirmed(first, false);
    await stays(() => `${holders.current()}` === "a", 2 * TTL_MS);
    await a.powerOff();
    await second.reaches("holding");
    if (fault === "freeze") etcds[0].thaw();
    else await startEtcd();
    await confirmed(second);
    expect(tenures(holders)).toEqual(["a", "b"]);
  },
);

test("--strict holds through the loss of any one member, and not without a majority", async () => {
  const { etcds, holders, first } = await formed(3, "--strict", "--lease-duration", "12", "--renew-deadline", "8");
  const began = now();
  for (const etcd of etcds) {
    etcd.freeze();
    await sleep(9000);
    etcd.thaw();
    await etcd.ready();
  }
  expect(holders.msWithNone(began)).toBe(0);
  expect(tenures(holders)).toEqual(["a"]);
  expect(
    (await first.host.run("curl -s 127.0.0.1:2112/metrics")).match(/^buoy_etcd_requests_total.*[1-9]\d*$/gm),
  ).toHaveLength(2);

  await Promise.all([etcds[0].stop(), etcds[1].stop()]);
  await until(() => holders.current().length === 0, PATIENCE);
  await warns(first, /cannot use etcd/);
  await etcds[1].start();
  await until(() => holders.current().length === 1, PATIENCE);
  expect(holders.msWithTwo()).toBeLessThan(STAMP_NOISE_MS);
});

test("--strict: a holder that is cut off stops before the next starts", async () => {
  const { a, holders, second } = await formed(1, "--strict");
  await a.cut();
  await confirmed(second);
  expect(holders.current()).toEqual(["b"]);
  expect(holders.msWithTwo()).toBe(0);
});

test("row 11: where members cannot hear each other, etcd alone decides", async () => {
  const { lab, a, b, start, startEtcd } = await openEtcd(1);
  await Promise.all([startEtcd(), lab.filter(HELLO)]);
  const holders = await lab.holders(VIP4, [a, b]);
  const first = start(a);
  await confirmed(first);
  const second = start(b);
  await until(async () => (await statusOf(first)).decidedBy === "lease", PATIENCE);
  await first.kill();
  await confirmed(second);
  expect(holders.msWithTwo()).toBeLessThan(STAMP_NOISE_MS);
});

test("row 16: under kube-vip's flags, a killed candidate is waited for, and what it left is reported", async () => {
  const { a, b, urls, ca, cert, key, startEtcd, campaign } = await openEtcd(1);
  await startEtcd();
  const rival = campaign("b");
  await until(() => rival.output().includes("\nb"));
  await b.run(`ip address add ${VIP4}/32 dev eth0`);
  const flags = ["--leaderElectionType=etcd", `--etcdEndpoints=${urls}`, `--etcdCACert=${ca}`, `--etcdCert=${cert}`];
  const buoy = a.buoy(["manager", ...flags, `--etcdKey=${key}`], { env: { address: VIP4, cp_enable: "true" } });
  await until(async () => (await statusOf(buoy)).holder === "b", PATIENCE);
  await rival.kill();
  // etcdctl's lease lasts a minute, and is renewed every 20 s.
  await stays(() => buoy.state() !== "holding", 35_000);
  await confirmed(buoy);
  await warns(buoy, new RegExp(`${b.mac} also answers`));
});

test("nothing moves when the keys are deleted or damaged, and a second VIP does not take them", async () => {
  const { client, holders, first, etcdctl, urls, ca, cert, key } = await formed(1);
  const leads = () =>
    until(
      async () => (await etcdctl("get", "--prefix", "--print-value-only", `${ELECTION}/`)).trim() === "a",
      PATIENCE,
    );
  await etcdctl("del", "--prefix", ELECTION);
  await leads();
  await etcdctl("put", `${ELECTION}.kube-buoy`, '{"holder":');
  await until(async () => (await etcdctl("get", `${ELECTION}.kube-buoy`)).includes(VIP4), PATIENCE);
  await stays(() => `${holders.current()}` === "a", TTL_MS);
  expect(tenures(holders)).toEqual(["a"]);
  expect(await statusOf(first)).toMatchObject({ confirmed: true, warnings: [] });
  await first.host.cli(["move", VIP4]);
  await until(async () => (await etcdctl("get", "--prefix", `${ELECTION}/`)).includes("\nb"), PATIENCE);
  const files = ["--etcd-ca-file", ca, "--etcd-cert-file", cert, "--etcd-key-file", key];
  await warns(client.buoy(["run", "--vip", "198.18.0.101", "--etcd-endpoints", `${urls}`, ...files]), /in use for/);
});

test("a wrong CA, identity or scheme is named, and costs no address", async () => {
  const { a, urls, ca, cert, key, cluster, startEtcd } = await openEtcd(1);
  await startEtcd();
  const identity = ["--etcd-cert-file", cert, "--etcd-key-file", key];
  for (const [flags, said] of [
    [[`${urls}`, "--etcd-ca-file", `${cluster.folder()}/pki/ca.crt`, ...identity], /--etcd-ca-file the CA/],
    [[`${urls}`, "--etcd-ca-file", ca], /--etcd-cert-file/],
    [[`${urls}`, "--etcd-ca-file", "/run/none"], /cannot read \/run\/none/],
    [[`${urls}`, "--etcd-ca-file", ca, "--etcd-cert-file", ca, "--etcd-key-file", key], /its own key/],
    [[`${urls}`.replace("https", "http")], /http.*https/],
  ] as const) {
    const buoy = a.buoy(["run", "--vip", VIP4, "--etcd-endpoints", ...flags]);
    await warns(buoy, said);
    await buoy.reaches("holding");
    expect(await buoy.stop()).toBe(0);
  }
});

test("with etcd's users, the election's name as a prefix is right enough, and its lack is named", async () => {
  const { a, start, startEtcd, etcdctl, cluster } = await openEtcd(1);
  await startEtcd();
  const [admin, user] = ["kube-etcd-healthcheck-client", "kube-apiserver-etcd-client"];
  for (const line of [
    ...["root", admin, user].map((name) => `user add ${name}:unused`),
    ...["role add root", "role add vip", "user grant-role root root", `user grant-role ${admin} root`],
    ...[`user grant-role ${user} vip`, "auth enable"],
  ])
    await etcdctl(...line.split(" "));
  const identity = `${cluster.folder()}/pki/apiserver-etcd-client`;
  const buoy = start(a, "--etcd-cert-file", `${identity}.crt`, "--etcd-key-file", `${identity}.key`);
  await warns(buoy, /permission denied/);
  await etcdctl("role", "grant-permission", "vip", "--prefix", "readwrite", ELECTION);
  await confirmed(buoy);
});

test("doctor finds nothing while etcd is well, and names it when it is away", async () => {
  const { a, etcds, first } = await formed(1);
  const findings = async () => JSON.parse((await a.cli(["doctor", "--host", "--format", "json"])).stdout).findings;
  expect(await findings()).toEqual([]);
  await etcds[0].stop();
  await warns(first, /cannot use etcd/);
  expect(await findings()).toContainEqual(expect.objectContaining({ message: expect.stringContaining("use etcd") }));
});
