// Stories with several variants: the kube-*.test.ts files here run one or two of each, and full/ runs the rest.
import { expect } from "vitest";
import { HELLO, type Host, now, sleep, until } from "./lib/index.ts";
import { competes, LEASE_MS, PATIENCE, type Scene, STAMP_NOISE_MS, tenures, warns } from "./lib/kubernetes/plane.ts";

const MICRO_TIME = expect.stringMatching(/^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}Z$/);

interface Outage {
  begin(): unknown;
  end(): unknown;
}

/** Row 6. */
export async function ridesOut(scene: Scene, { begin, end }: Outage): Promise<void> {
  const [a] = scene.nodes;
  await scene.form(a);

  await begin();
  await sleep(2 * LEASE_MS);
  await warns(scene.daemon(a), /cannot use the Lease/);
  expect(await scene.status(a)).toMatchObject({ holder: "a", confirmed: false });

  await end();
  await scene.hearsAllWell(a);
  await scene.renewals(2);
  await scene.kubectlWorks();
  expect(tenures(scene.holders)).toEqual(["a"]);
  expect(await scene.lease()).toMatchObject({ spec: { holderIdentity: "a", leaseTransitions: 0 } });
  for (const host of scene.nodes) expect(scene.daemon(host).running).toBe(true);
}

/** Row 8. */
export async function leavesIllHolder(
  scene: Scene,
  holder: Host,
  fault: "stopped" | "frozen" | "cut off from etcd",
): Promise<void> {
  await scene.form(holder);

  if (fault === "stopped") await scene.cluster.api(holder).stop();
  else if (fault === "frozen") scene.cluster.api(holder).freeze();
  else await scene.lab.split([holder], [scene.store]);

  const others = scene.except(holder);
  const next = await until(() => others.find((host) => `${scene.holders.current()}` === host.name), PATIENCE);
  await scene.kubectlWorks();
  await until(async () => (await scene.cluster.leaseHolder({ name: scene.leaseName, via: next })) === next.name);
  expect(await scene.status(next)).toMatchObject({ reason: "unwell" });
  await warns(scene.daemon(holder), /API server on port 6443 fails its check/);
  expect(tenures(scene.holders)).toEqual([holder.name, next.name]);
  expect(scene.holders.msWithTwo()).toBeLessThan(STAMP_NOISE_MS);
}

/** Row 5. */
export async function outlivesDaemon(scene: Scene, fault: "killed" | "frozen"): Promise<void> {
  const [a, b, c] = scene.nodes;
  await scene.form(a);

  if (fault === "killed") await scene.daemon(a).kill();
  else scene.daemon(a).freeze();
  const next = await scene.settlesOn([b, c]);
  if (fault === "killed") scene.start(a);
  else scene.daemon(a).thaw();

  await allSay(scene, scene.nodes, next, "link");
  await scene.renewals(2);
  expect(tenures(scene.holders)).toEqual(["a", next.name]);
  expect(scene.holders.msWithTwo()).toBeLessThan(STAMP_NOISE_MS);
  expect(await scene.lease()).toMatchObject({ spec: { holderIdentity: next.name, leaseTransitions: 1 } });
}

/** Row 11. */
export async function leaseAloneDecides(
  scene: Scene,
  fault: "port isolation" | "filtered hellos",
  when: "from the start" | "in mid-run",
): Promise<void> {
  const { lab, nodes, holders } = scene;
  if (when === "in mid-run") await scene.form(nodes[0]);
  await (fault === "port isolation" ? lab.isolate(...nodes) : lab.filter(HELLO));
  if (when === "from the start") for (const host of nodes) scene.start(host);

  const first = when === "in mid-run" ? nodes[0] : await scene.settlesOn(nodes);
  await allSay(scene, nodes, first, "lease");
  await scene.settlesOn(first);
  const known = now();
  // Isolation that begins in mid-run looks like the holder's death, until its renewals show otherwise.
  if (fault !== "port isolation" || when !== "in mid-run") expect(tenures(holders)).toEqual([first.name]);
  for (const host of nodes) expect((await host.cli(["status"])).stdout).toMatch(/decided by +the Lease alone/);
  const ping = await scene.ping();
  await ping.answeredBy(first);

  await first.powerOff();
  const second = await scene.settlesOn(scene.except(first));
  await ping.answeredBy(second);

  await lab.heal();
  await allSay(scene, scene.except(first), second, "link");
  await until(async () => (await scene.status(second)).warnings.length === 0, PATIENCE);
  expect(tenures(holders, known)).toEqual([first.name, second.name]);
}

/** Row 16: the Lease goes from buoy to kube-scheduler and back. */
export async function alternatesWithClientGo(scene: Scene, how: "release" | "expiry"): Promise<void> {
  const [a, b] = scene.nodes;
  const waitsForHolder = async () => {
    const before = (await scene.lease()).spec;
    await sleep(LEASE_MS + 1000);
    const after = (await scene.lease()).spec;
    expect(after).toEqual({ ...before, renewTime: MICRO_TIME });
    expect(after.renewTime).not.toBe(before.renewTime);
    return after;
  };
  const end = async (process: { stop(): Promise<unknown>; kill(): Promise<unknown> }) => {
    await (how === "release" ? process.stop() : process.kill());
    return Date.now();
  };
  // The last renewal came a retry period or two before the kill.
  const expectWait = async (endedAt: number) => {
    const waitedMs = Date.parse((await scene.lease()).spec.acquireTime ?? "") - endedAt;
    if (how === "expiry") expect(waitedMs).toBeGreaterThan(LEASE_MS - 2500);
  };

  const first = scene.start(a);
  await scene.settlesOn(a);
  const rival = scene.own(await scene.cluster.rival(b, { name: scene.leaseName }));
  await competes(rival);
  if (how === "release") {
    expect(await waitsForHolder()).toEqual({
      holderIdentity: "a",
      leaseDurationSeconds: 5,
      acquireTime: MICRO_TIME,
      renewTime: MICRO_TIME,
      leaseTransitions: 0,
    });
  }

  const buoyEnded = await end(first);
  if (how === "release") expect(await scene.leaseHolder()).not.toBe("a");
  const identity = await rivalLeads(scene, "b");
  await expectWait(buoyEnded);
  scene.start(a);
  await until(async () => (await scene.status(a)).holder === identity, PATIENCE);
  expect(await scene.status(a)).toMatchObject({ reason: "lease-held", decidedBy: "lease" });
  if (how === "release") expect(await waitsForHolder()).toMatchObject({ holderIdentity: identity });
  expect(scene.holders.current()).toEqual([]);

  const rivalEnded = await end(rival);
  await scene.settlesOn(a);
  await expectWait(rivalEnded);
  expect((await scene.lease()).spec).toMatchObject({ leaseDurationSeconds: 5, leaseTransitions: 2 });
  expect(tenures(scene.holders)).toEqual(["a", "a"]);
  if (how === "release") expect((await scene.status(a)).reason, "it did not wait for expiry").toBe("free");

  await scene.daemon(a).stop();
  const released = (await scene.lease()).spec;
  expect(released).toEqual({
    holderIdentity: "",
    leaseDurationSeconds: 1,
    acquireTime: released.renewTime,
    renewTime: MICRO_TIME,
    leaseTransitions: 2,
  });
}

export async function allSay(scene: Scene, hosts: readonly Host[], holder: Host, decidedBy: string): Promise<void> {
  const agree = async (): Promise<true> => {
    for (const host of hosts) expect(await scene.status(host)).toMatchObject({ holder: holder.name, decidedBy });
    return true;
  };
  await until(agree, { ...PATIENCE, what: `all to say that ${holder.name} holds, decided by the ${decidedBy}` });
}

/** kube-scheduler's identity is its host's name and a UUID. */
export function rivalLeads(scene: Scene, name: string): Promise<string> {
  const identity = async () => (await scene.leaseHolder())?.match(new RegExp(`^${name}_.*`))?.[0];
  return until(identity, { ...PATIENCE, what: `client-go on ${name} to have the Lease` });
}
