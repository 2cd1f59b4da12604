import { describe, expect, test } from "vitest";
import { alarmsIn, daemonSet, manifest, VIP } from "../../read/launches/fixtures.testing.ts";
import { diagnoseFiles, factsIn } from "../../testing.ts";
import { controller, l2, node, object, pool, service, services, speaker } from "../balancers/testing.ts";

const RBAC = "rbac.authorization.k8s.io/v1";
const POOL = "--pool=198.51.100.64/26";
const ASKS = "metallb.io/loadBalancerIPs: 203.0.113.7";

const buoy = (...args: string[]): string =>
  daemonSet({
    env: { vip_arp: undefined, cp_enable: undefined, address: undefined },
    container: { image: "example.org/buoy:0.1.0", args: ["run", ...args] },
  });
const file = (...documents: string[]) => ({ "a.yaml": documents.join("\n---\n") });
const ids = async (...documents: string[]): Promise<string[]> =>
  (await diagnoseFiles(file(...documents))).findings.map(({ severity, id }) => `${severity} ${id}`);
const poolMap = (namespace = "kube-system"): string =>
  manifest("v1", "ConfigMap", "kubevip", { data: { "range-global": "198.51.100.40-198.51.100.50" } }, namespace);
const provider = manifest("apps/v1", "Deployment", "provider", {
  spec: { template: { spec: { containers: [{ image: "ghcr.io/kube-vip/kube-vip-cloud-provider:v0.0.12" }] } } },
});
const excluded = node("a", "198.51.100.1").replace(
  "role: edge",
  'node.kubernetes.io/exclude-from-external-load-balancers: ""',
);
const otherPort = (text: string): string => text.replace("port: 80", "port: 81");

test.each<[string[], number, number]>([
  [[POOL], 1, 1],
  [["--services", "--service-role=announce"], 1, 0],
  [[POOL, "--service-role=allocate"], 0, 1],
  [["--pool=$(HIDDEN)"], 1, 1],
  [[POOL, "--interfce=eth0", "--preference=high"], 1, 1],
])("%j makes %i announcers and %i allocators", async (args, announcers, allocators) => {
  const model = await factsIn(file(buoy(...args)));
  expect(model.all("announcers").filter((each) => each.services)).toHaveLength(announcers);
  expect(model.all("allocators")).toHaveLength(allocators);
});

// biome-ignore format: a table reads best with one row on a line
test.each<[string, string[], string[]]>([
  ["pools in the other programs' forms", [buoy("--services"), pool(), poolMap(), service("a")], []],
  ["an advertisement without MetalLB", [buoy(POOL, "--service-role=allocate"), pool(), pool("", "203.0.113.0/28", "b"), l2("ipAddressPools: [b]")], []],
  ["a request outside the pools", [buoy("--services"), pool(), service("a", "externalTrafficPolicy: Local", ASKS)], []],
  ["a Service on the API's VIP", [buoy(POOL, `--vip=${VIP}`), service("a", `loadBalancerIP: ${VIP}`)], []],
  ["kube-vip's programs during a migration", [buoy("--services"), provider, poolMap(), daemonSet({ env: { svc_enable: "true" } }, "old")], []],
  ["MetalLB itself", [buoy(POOL), controller(), speaker(), pool(), l2()], ["warning rival-allocators"]],
  ["MetalLB, with a class for buoy", [buoy(POOL, "--class-only"), controller(), speaker(), pool(), l2()], []],
  ["a misspelt class", [buoy(POOL), service("a", "loadBalancerClass: kube-buoy/bouy")], ["warning service-class-unserved"]],
  ["excluded nodes", [buoy(POOL), excluded], ["warning no-eligible-node"]],
  ["excluded nodes, overridden", [buoy(POOL, "--ignore-exclude-label"), excluded], []],
  ["many addresses", [buoy(POOL), ...services(16)], ["info arp-inspection-limit"]],
  ["many addresses, paced", [buoy(POOL, "--announce-rate=10"), ...services(16)], []],
  ["a ConfigMap elsewhere", [buoy("--services"), poolMap("shop")], ["warning pools-not-read"]],
  ["a ConfigMap that is named", [buoy("--services", "--pool-config-map=shop/kubevip"), poolMap("shop")], []],
  ["MetalLB's pools elsewhere", [buoy("--services", "--metallb-namespace=other"), pool()], ["warning metallb-wrong-namespace"]],
  ["sharing without a key", [buoy(POOL), service("a", "", ASKS), otherPort(service("b", "", ASKS))], ["error service-sharing-refused"]],
])("buoy beside %s", async (_, documents, expected) => {
  expect(await ids(...documents)).toEqual(expected);
});

test("a Service that asks for a node's address is refused", async () => {
  const documents = [buoy(POOL), node("a", "198.51.100.1"), service("a", "loadBalancerIP: 198.51.100.1")];
  expect(await ids(...documents)).toContain("warning service-on-node-address");
});

test("buoy's rights", async () => {
  const rule = (group: string, resources: string[], verbs = ["list", "watch"]) => ({
    apiGroups: [group],
    resources,
    verbs,
  });
  const leases = rule("coordination.k8s.io", ["leases"], ["get", "list", "watch", "create", "update"]);
  const [reads, status] = [rule("", ["services", "nodes", "endpoints"]), rule("", ["services/status"], ["update"])];
  const subjects = [{ kind: "ServiceAccount", name: "kube-vip", namespace: "kube-system" }];
  const alarms = (rules: object[], ...more: string[]) =>
    alarmsIn(
      file(
        buoy(POOL),
        manifest("v1", "ServiceAccount", "kube-vip", {}),
        manifest(RBAC, "ClusterRole", "r", { rules }),
        manifest(RBAC, "ClusterRoleBinding", "r", { roleRef: { kind: "ClusterRole", name: "r" }, subjects }),
        ...more,
      ),
    );
  expect(await alarms([leases, reads, status])).toEqual([]);
  expect(await alarms([leases, reads])).toEqual([expect.stringMatching(/^error.*update services\/status/)]);
  expect(await alarms([leases, reads, status], pool())).toEqual([
    expect.stringMatching(/^warning.*l2advertisements/),
    expect.stringMatching(/^warning.*ipaddresspools/),
  ]);
});

test("a setting that this release lacks is not to be removed", async () => {
  const { findings } = await diagnoseFiles(file(buoy(`--vip=${VIP}`, "--vip=vip.example.com")));
  expect(findings.filter(({ fix }) => fix.includes("Remove"))).toEqual([]);
});

describe("what buoy has written", () => {
  const refused = (reason: string, selector = "{app: a}", ingress = ""): string => {
    const conditions = ["Ready", "Allocated"].map(
      (type) => `{type: kube-buoy/${type}, status: "False", reason: ${reason}, message: "It is so. Fix: mend it."}`,
    );
    return object(
      "v1",
      "Service",
      "name: a, namespace: shop, uid: a",
      `spec: {type: LoadBalancer, selector: ${selector}, ports: [{port: 80}]}\nstatus: {loadBalancer: {ingress: [${ingress}]}, conditions: [${conditions}]}`,
    );
  };

  test("a reason is told once, in buoy's words", async () => {
    const event = object(
      "v1",
      "Event",
      "name: e, namespace: shop",
      "type: Warning\nreason: PoolFull\ninvolvedObject: {kind: Service, name: a}",
    );
    expect((await diagnoseFiles(file(refused("PoolFull"), event))).findings).toMatchObject([
      { severity: "error", message: "buoy says of Service shop/a (PoolFull): It is so.", fix: "Mend it." },
    ]);
  });

  test("a missing selector has the same id with buoy as without", async () => {
    const { findings } = await diagnoseFiles(file(refused("NoSelector", "{}")));
    expect(findings.map(({ id }) => id)).toEqual(["service-without-selector"]);
  });

  test("it hides no other cause, and a migration is a note", async () => {
    expect((await ids(refused("PoolFull", "{}"))).sort()).toEqual([
      "error buoy-service-no-address",
      "error service-without-selector",
    ]);
    expect(await ids(refused("LeftToKubeVip", undefined, "{ip: 198.51.100.7}"))).toEqual([
      "info buoy-service-contested",
    ]);
  });

  test("no node for it is told in place of doctor's own finding", async () => {
    const assigned = refused("NoEligibleNode", undefined, "{ip: 198.51.100.70}");
    expect(await ids(buoy(POOL), excluded, assigned)).toEqual(["error buoy-service-no-node"]);
  });

  test("its released Leases are no fault", async () => {
    const lease = (name: string, annotations: string): string =>
      object(
        "coordination.k8s.io/v1",
        "Lease",
        `name: ${name}, namespace: kube-system, uid: a, annotations: {${annotations}}`,
        'spec: {holderIdentity: ""}',
      );
    const old = daemonSet({ env: { svc_enable: "true" } }, "old");
    expect(await ids(old, lease("plndr-svcs-lock", ""))).toEqual(["warning lease-not-held"]);
    expect(
      await ids(old, lease("plndr-svcs-lock", "kube-buoy/placer: x"), lease("buoy-a", "kube-buoy/member: x")),
    ).toEqual([]);
  });
});
