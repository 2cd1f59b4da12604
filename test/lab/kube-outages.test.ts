import { expect, test } from "vitest";
import { leavesIllHolder, ridesOut } from "./kube-stories.ts";
import { type Host, until, VIP4 } from "./lib/index.ts";
import { logged, PATIENCE, STAMP_NOISE_MS, sharedPlane, tenures, warns } from "./lib/kubernetes/plane.ts";

const open = sharedPlane("three");

test("row 4: on SIGTERM the address and the Lease are handed on, and open connections end", async () => {
  const scene = await open();
  const { cluster, client, nodes } = scene;
  const [a, b, c] = nodes;
  await scene.form(a);
  const kubectl = [
    cluster.tools.kubectl,
    `--kubeconfig=${cluster.superAdminConf()}`,
    "--cache-dir=/run/kubectl",
  ] as const;
  // Go's HTTP/2 pings would end the watch by themselves, 45 s after the move.
  const env = { HTTP2_READ_IDLE_TIMEOUT_SECONDS: "0" };
  const watch = scene.own(client.spawn([...kubectl, "get", "namespaces", "--watch", "--v=6"], { env }));
  await until(() => /watch=true.*200 OK/.test(watch.output()), PATIENCE);
  scene.own(await a.listen(7000));
  const idle = await client.connect(VIP4, 7000);

  expect(await scene.daemon(a).stop()).toBe(0);

  expect(await scene.leaseHolder(), "released before the exit").not.toBe("a");
  expect((await idle.ended()).how).toBe("ECONNRESET");
  await until(() => !watch.running, { withinMs: 10_000 });
  const next = await scene.settlesOn([b, c]);
  await scene.kubectlWorks();
  expect(await scene.status(next)).toMatchObject({ reason: "stopping" });
  expect(tenures(scene.holders)).toEqual(["a", next.name]);
  expect(scene.holders.msWithTwo()).toBeLessThan(STAMP_NOISE_MS);
});

test("row 4: status, move, drain and undrain work from afar, with a kubeconfig that points at the VIP", async () => {
  const scene = await open();
  const [a, b, c] = scene.nodes;
  const buoy = (...args: string[]) =>
    scene.client.cli([...args, "--kubeconfig", scene.kubeconfig, "--lease-name", scene.leaseName]);
  const status = async () => JSON.parse((await buoy("status", "--format", "json")).stdout).addresses[0];
  const allReady = () =>
    until(async () => {
      const members: { well: boolean; role: string }[] = (await status()).members;
      return members.filter(({ well, role }) => well && role === "standby").length === 2;
    }, PATIENCE);
  await scene.form(a);
  await allReady();
  expect(await status()).toMatchObject({ address: VIP4, holder: "a", confirmed: true, local: null });
  expect((await buoy("status")).stdout).toMatch(/holder +a, confirmed by the Lease/);

  expect(await buoy("move", VIP4, "--to", "c")).toMatchObject({ status: 0, stdout: `${VIP4} moved from a to c` });
  await scene.settlesOn(c);
  await allReady();

  expect(await buoy("drain", "a")).toMatchObject({ status: 0 });
  expect(await buoy("move", VIP4, "--to", "a")).toMatchObject({ status: 1, stderr: expect.stringMatching(/drained/) });
  expect(await buoy("drain", "c")).toMatchObject({ status: 0, stdout: expect.stringMatching(/from c to b/) });
  await scene.settlesOn(b);
  expect((await status()).drained.sort()).toEqual(["a", "c"]);

  expect(await buoy("undrain", "a")).toMatchObject({ status: 0 });
  await until(async () => `${(await scene.status(b)).drained}` === "c", PATIENCE);
  await scene.renewals(1);
  expect(await buoy("move", VIP4)).toMatchObject({ status: 0, stdout: `${VIP4} moved from b to a` });
  await scene.settlesOn(a);
  expect(tenures(scene.holders)).toEqual(["a", "c", "b", "a"]);
  expect(scene.holders.msWithTwo()).toBeLessThan(STAMP_NOISE_MS);
});

test("with the RKE2 role's rights and a dead ClusterIP, each pod asks its own API server, else another node's", async () => {
  const scene = await open();
  const [a, b, c] = scene.nodes;
  const began = Date.now();
  const pod = async (host: Host) => {
    const own = { address: VIP4, cp_enable: "true", vip_arp: "true", vip_leasename: scene.leaseName };
    const timings = { vip_leaseduration: "5", vip_renewdeadline: "3", vip_retryperiod: "1" };
    // Without a check the holder stays when its API server goes, and the VIP then leads to no API server either.
    const env = { ...(await scene.cluster.mountServiceAccount(host)), ...own, ...timings, BUOY_CHECK: "none" };
    return scene.launch(host, ["manager"], { env });
  };
  const serversUsed = (host: Host) => logged(scene.daemon(host), /using API server/).map(({ server }) => server);
  await (await pod(a)).reaches("holding");
  await Promise.all([b, c].map(pod));
  await scene.settlesOn(a);
  for (const host of scene.nodes) {
    await until(async () => (await scene.requestsTo(host, began)).some((r) => r.requestURI.includes("/nodes")));
    await until(() => serversUsed(host).length > 0);
    expect(serversUsed(host)).toEqual(["https://127.0.0.1:6443"]);
  }

  await scene.cluster.api(a).stop();
  await scene.renewals(3);
  expect([b, c].map((host) => scene.cluster.api(host).url)).toContain(serversUsed(a).at(-1));

  for (const host of scene.nodes) {
    const refused = (await scene.requestsTo(host, began)).filter(({ responseStatus }) => responseStatus.code === 403);
    expect(refused).toEqual([]);
    expect(scene.daemon(host).output()).not.toMatch(/forbidden|\b403 /i);
  }
  await scene.startServers();
  await until(() => serversUsed(a).at(-1) === "https://127.0.0.1:6443", PATIENCE);
  expect(tenures(scene.holders)).toEqual(["a"]);
});

test("row 6: nothing drops, moves or exits while etcd is frozen, nor in the recovery", async () => {
  const scene = await open();
  const etcd = scene.cluster.etcd();
  await ridesOut(scene, { begin: () => etcd.freeze(), end: () => etcd.thaw() });
});

test("row 8: the address leaves a holder whose API server is frozen", async () => {
  const scene = await open();
  await leavesIllHolder(scene, scene.nodes[0], "frozen");
});

test("row 8: the address leaves a holder whose API server has lost its etcd, under --anonymous-auth=false", async () => {
  const scene = await open();
  await leavesIllHolder(scene, scene.nodes[1], "cut off from etcd");
});

test("row 7: the holder loses power while etcd is frozen", async () => {
  const scene = await open();
  const [a, b, c] = scene.nodes;
  await scene.form(a);
  const ping = await scene.ping();
  scene.cluster.etcd().freeze();
  for (const host of scene.nodes) await warns(scene.daemon(host), /fails its check/);

  await a.powerOff();
  const next = await ping.answeredBy([b, c]);
  expect(await scene.status(next)).toMatchObject({ holder: next.name, confirmed: false, reason: "silent" });

  scene.cluster.etcd().thaw();
  await scene.settlesOn(next);
  await scene.kubectlWorks();
  expect(tenures(scene.holders)).toEqual(["a", next.name]);
});
