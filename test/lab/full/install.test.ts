import { expect, test } from "vitest";
import { FORWARD, uses } from "../balance-lab.ts";
import { stays, VIP4 } from "../lib/index.ts";
import { dropIn, INSTALLERS, serveService } from "../lib/install/installers.ts";
import { podIn, sharedRig } from "../lib/install/rig.ts";

const open = sharedRig(2);

test.each(INSTALLERS)("with what $name gives kube-vip, the VIP and a Service outlive their node", async (installer) => {
  const rig = await open();
  const [a, b = a] = rig.nodes;
  await dropIn(rig, installer, b);
  await rig.serves(b);
  const address = await serveService(rig, installer);
  expect([address, await rig.client.whoAnswers(address)]).toEqual(["198.18.0.200", [b.mac]]);
  const standby = await dropIn(rig, installer, a);
  await standby.reaches("standby");

  await b.powerOff();
  await rig.serves(a);
  expect(await rig.announces()).toBe(address);
  expect(await rig.client.whoAnswers(address)).toEqual([a.mac]);
  expect(standby.log().filter(({ level }) => level === "error")).toEqual([]);
});

test("one Lease, granted by name, is enough for a failover, and the probes outlast the API", async () => {
  const rig = await open();
  const [a, b = a] = rig.nodes;
  const [rbac = "", daemonSet = ""] = await Promise.all(
    ["rbac", "daemonset"].map((kind) => rig.manifest(kind, "--vip", VIP4)),
  );
  await rig.apply(rbac + daemonSet);
  const spec = podIn(daemonSet);
  await rig.start(b, spec);
  await rig.serves(b);
  await (await rig.start(a, spec)).reaches("standby");
  await b.powerOff();
  await rig.serves(a);

  await rig.cluster.api(a).freeze();
  const probes = ["healthz", "readyz"].map((path) => `http://127.0.0.1:2112/${path}`);
  try {
    await stays(() => a.run(["curl", "--silent", "--fail-early", "--fail", ...probes]), 20_000, { everyMs: 500 });
  } finally {
    await rig.cluster.api(a).thaw();
  }
  expect(await rig.refused()).toEqual([]);
});

test.each([
  [["--vip", VIP4, "--balance"], `${VIP4}:6443`],
  [["--balance-local", "7445"], "127.0.0.1:7445"],
])("a DaemonSet with %j spreads over the Nodes with exactly its RBAC", async (settings, front) => {
  const rig = await open();
  const [a] = rig.nodes;
  const [rbac = "", daemonSet = ""] = await Promise.all(
    ["rbac", "daemonset"].map((kind) => rig.manifest(kind, ...settings, "--listen=127.0.0.1:2112")),
  );
  await rig.apply(rbac + daemonSet);
  await a.run(FORWARD);
  const spec = podIn(daemonSet);
  const daemon = await rig.start(a, spec);
  await uses(a, 2);
  await rig.probesPass(a, spec);
  for (let times = 0; times < 2; times++) expect(await a.run(`curl -sk -m 5 https://${front}/livez`)).toBe("ok");
  expect(await rig.refused()).toEqual([]);
  await daemon.stop();
});
