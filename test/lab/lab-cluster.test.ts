import { expect, test } from "vitest";
import { until, VIP4, VIP6 } from "./lib/index.ts";
import { openLab } from "./lib/vitest.ts";

test("the lab's cluster has kubeadm's rights, the narrowest role and a client-go rival", async () => {
  const lab = await openLab();
  const [a, store, client] = await lab.hosts("a", "store", "client");
  const cluster = await lab.cluster({ vip: [VIP4, VIP6], servers: [a], etcd: store });
  await cluster.start();
  await a.run(`ip address add ${VIP4} dev eth0; ip address add ${VIP6} dev eth0 nodad`);
  const may = async (kubeconfig: string, ...what: string[]) =>
    (await cluster.kubectl(client, ["auth", "can-i", "--namespace=kube-system", ...what], { kubeconfig })).stdout;

  expect(await may(cluster.adminConf(), "get", "leases")).toBe("no");
  await cluster.grantAdmin();
  await until(async () => (await may(cluster.adminConf(), "get", "leases")) === "yes");
  expect((await cluster.kubectl(client, [`--server=https://[${VIP6}]:6443`, "get", "--raw=/readyz"])).stdout).toBe(
    "ok",
  );

  const narrow = await cluster.narrowConf();
  await until(async () => (await may(narrow, "create", "leases")) === "yes");
  expect(await may(narrow, "patch", "leases")).toBe("no");
  const env = await cluster.mountServiceAccount(client);
  const inPod = { env: { ...env, KUBERNETES_SERVICE_HOST: VIP4, KUBERNETES_SERVICE_PORT: "6443", HOME: "/run" } };
  expect(await client.run([cluster.tools.kubectl, "auth", "whoami"], inPod)).toContain("kube-system:kube-vip");

  expect(await cluster.lease()).toBeUndefined();
  const rival = await cluster.rival(client, { leaseSeconds: 7 });
  expect(await until(() => cluster.leaseHolder(), { everyMs: 200 })).toMatch(/^client_/);
  expect((await cluster.lease())?.spec.leaseDurationSeconds).toBe(7);
  await rival.stop();
  expect(await cluster.leaseHolder()).toBeUndefined();
});
