// What buoy manifest prints, and what installers give kube-vip, against a real API server.
import { readFile } from "node:fs/promises";
import { expect, test } from "vitest";
import { VIP4 } from "./lib/index.ts";
import { dropIn, INSTALLERS } from "./lib/install/installers.ts";
import { ADMIN_CONF, podIn, sharedRig } from "./lib/install/rig.ts";
import { kubeVipPools } from "./lib/services/index.ts";

const open = sharedRig(1);

test("the DaemonSet serves the VIP and a Service with exactly its RBAC, and is refused nothing", async () => {
  const rig = await open();
  const [a] = rig.nodes;
  const settings = ["--vip", VIP4, "--services"];
  const texts = await Promise.all(["pod", "rbac", "daemonset"].map((kind) => rig.manifest(kind, ...settings)));
  await rig.api.apply({
    apiVersion: "v1",
    kind: "ServiceAccount",
    metadata: { name: "default", namespace: "kube-system" },
  });
  await rig.apply(texts.join(""));
  await rig.api.apply(kubeVipPools({ "range-global": "198.18.0.210-198.18.0.219" }));

  const spec = podIn(texts[2] ?? "");
  await rig.start(a, spec);
  await rig.serves(a);
  expect(await rig.announces()).toBe("198.18.0.210");
  await rig.probesPass(a, spec);
  expect((await rig.requests()).length).toBeGreaterThan(5);
  expect(await rig.refused()).toEqual([]);
});

test("the static pod holds the VIP and passes its probes with no API, and takes the Lease with admin.conf", async () => {
  const rig = await open();
  const [a] = rig.nodes;
  const spec = podIn(await rig.manifest("pod", "--vip", VIP4));
  await (await rig.start(a, spec)).reaches("holding");
  await rig.probesPass(a, spec);
  await a.writeFile(ADMIN_CONF, await readFile(rig.cluster.adminConf(a), "utf8"));
  await rig.serves(a);
  expect(await rig.client.whoAnswers(VIP4)).toEqual([a.mac]);
});

// full/install.test.ts adds Services, and a loss of power.
test.each(INSTALLERS)("the VIP works with what kube-vip is given by $name", async (installer) => {
  const rig = await open();
  const daemon = await dropIn(rig, installer, rig.nodes[0]);
  await rig.serves(rig.nodes[0]);
  expect(daemon.log().filter(({ level }) => level === "error")).toEqual([]);
});
