import { copyFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import type { Commands } from "./fixtures/kube-client.ts";
import { startFixture } from "./lib/fixture.ts";
import { until, VIP4 } from "./lib/index.ts";
import { openLab } from "./lib/vitest.ts";

test("the Kubernetes client lives through a real API server's rights, restarts and faults", async () => {
  const lab = await openLab();
  const [a] = await lab.hosts("a");
  const cluster = await lab.cluster({ vip: VIP4, servers: [a] });
  const api = cluster.api(a);
  const kubeconfig = join(lab.folder, "kubeconfig");
  const { program, ask } = await startFixture<Commands>(lab, a, "kube-client", [kubeconfig, a.ipv4, VIP4]);
  const slowly = { everyMs: 200, withinMs: 30_000 };

  // Health needs no kubeconfig.
  expect(await ask("health")).toEqual({ verdict: "down", detail: expect.stringContaining("ECONNREFUSED") });
  await cluster.start();
  expect(await ask("health")).toEqual({ verdict: "well", detail: "ready" });
  await expect(ask("readLease")).rejects.toMatchObject({ kind: "no-credentials" });

  // admin.conf points at a VIP that nobody holds, and gets its rights late.
  await copyFile(cluster.adminConf(), kubeconfig);
  await expect
    .poll(() => ask("readLease").catch((error) => error.message), { timeout: 5000 })
    .toBe('user "kubernetes-admin" may not get leases.coordination.k8s.io in namespace kube-system (403)');
  await cluster.grantAdmin();
  await until(async () => (await ask("readLease")) === undefined);
  await ask("createNodes", 510);

  // From here on it has only the narrowest role that an installer grants, and so may not create Nodes.
  await copyFile(await cluster.narrowConf(), kubeconfig);
  await expect
    .poll(() => ask("createNodes", 1).catch((error) => error.message), { timeout: 5000 })
    .toBe('user "system:serviceaccount:kube-system:kube-vip" may not create nodes (403)');
  await ask("follow");
  await until(async () => (await ask("seen")).nodes.length === 510, slowly);
  expect((await ask("seen")).nodePages).toBe(2);

  const created = await ask("writeLease", { holder: "a" });
  await expect(ask("writeLease", { holder: "b" })).rejects.toMatchObject({ status: 409 });
  const path = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/plndr-cp-lock";
  await api.json("PATCH", path, { metadata: { labels: { kept: "yes" } } });
  await expect(ask("writeLease", { base: created, holder: "b" })).rejects.toMatchObject({ status: 409 });
  await ask("writeLease", { base: await ask("readLease"), holder: "c" });
  expect(await cluster.lease()).toMatchObject({ metadata: { labels: { kept: "yes" } }, spec: { holderIdentity: "c" } });
  await until(async () => (await ask("seen")).holder === "c");

  // A new watch cache knows no history. Without one, the server serves etcd's, and the watch can resume.
  await api.stop();
  await api.start(["--watch-cache=false"]);
  await api.json("DELETE", "/api/v1/nodes/n0");
  await until(async () => !(await ask("seen")).nodes.includes("n0"), slowly);
  expect(await ask("seen")).toMatchObject({ nodePages: 2, expiredWatches: 0 });

  // The client sleeps through a deletion, and etcd forgets it.
  program.freeze();
  await api.stop();
  await api.start(["--watch-cache=false", "--anonymous-auth=false"]);
  await api.json("DELETE", "/api/v1/nodes/n1");
  const touched = await api.json<{ metadata: { resourceVersion: string } }>("PATCH", path, {
    spec: { holderIdentity: "d" },
  });
  const pki = join(cluster.folder(), "pki");
  await a.run([
    "curl",
    ...["--silent", "--show-error", "--fail", "--cacert", `${pki}/etcd/ca.crt`],
    ...["--cert", `${pki}/apiserver-etcd-client.crt`, "--key", `${pki}/apiserver-etcd-client.key`],
    ...["--data", JSON.stringify({ revision: touched.metadata.resourceVersion, physical: true })],
    `${cluster.etcd().clientUrl}/v3/kv/compaction`,
  ]);
  program.thaw();
  await until(async () => !(await ask("seen")).nodes.includes("n1"), slowly);
  expect(await ask("seen")).toMatchObject({ nodePages: 4, expiredWatches: 1 });
  await until(async () => (await ask("seen")).holder === "d", slowly);

  // Anonymous requests now get 401, which says nothing about readiness.
  const stranger = await startFixture<Commands>(lab, a, "kube-client", [join(lab.folder, "absent"), a.ipv4, VIP4]);
  expect(await stranger.ask("health")).toEqual({ verdict: "well", detail: expect.stringContaining("401") });
  await until(async () => (await ask("health")).detail === "ready");

  cluster.etcd().freeze();
  expect(await until(async () => ask("health").then((health) => health.verdict !== "well" && health), slowly)).toEqual({
    verdict: "degraded",
    detail: "not ready: etcd",
  });
  cluster.etcd().thaw();
  await until(async () => (await ask("health")).verdict === "well", slowly);
  api.freeze();
  expect(await ask("health")).toEqual({ verdict: "down", detail: "no answer" });
  api.thaw();
  await until(async () => (await ask("health")).verdict === "well", slowly);

  // Nothing of the client keeps the process alive once it is closed.
  program.child.endInput();
  await until(() => !program.running, { withinMs: 3000 });
  expect(await program.exited()).toBe(0);
});
