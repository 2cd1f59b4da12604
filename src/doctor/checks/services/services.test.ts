import { describe, expect, test } from "vitest";
import { stringify } from "yaml";
import { modelOf } from "../../clusters/clusters.ts";
import { diagnose } from "../../diagnose.ts";
import { notebookOf } from "../../testing.ts";
import { checks } from "./checks.ts";
import {
  asking,
  type Data,
  deployment,
  endpoints,
  kubeVip,
  live,
  node,
  object,
  policy,
  SERVER,
  service,
  slice,
  speaker,
} from "./testing.ts";

const KUBE_VIP = { "kube-vip.io/loadbalancerIPs": "192.0.2.80" };
const METALLB = { "metallb.io/loadBalancerIPs": "192.0.2.80" };
const SHARED = { ...METALLB, "metallb.io/allow-shared-ip": "k" };
const CILIUM = { "lbipam.cilium.io/ips": "192.0.2.80", "lbipam.cilium.io/sharing-key": "k" };
const ON_VIP = { "kube-vip.io/loadbalancerIPs": "192.0.2.5" };
const LEASE = { ...KUBE_VIP, "kube-vip.io/leaseName": "dns" };
const LOCAL = { externalTrafficPolicy: "Local" };
const EACH = kubeVip({ svc_election: "true" });
const TAINTED = node("s0", 10, { [SERVER]: "" }, [{ key: SERVER, effect: "NoSchedule" }]);
const EXCLUDED = { "node.kubernetes.io/exclude-from-external-load-balancers": "" };

async function findings(objects: readonly Data[], complete: readonly string[] = []) {
  const book = await notebookOf({ "all.yaml": objects.map((each) => stringify(each)).join("---\n") });
  for (const kind of complete) book.file("all.yaml").add("completeKinds", kind);
  const diagnosis = diagnose(book);
  expect(diagnosis.notChecked.filter(({ reason }) => reason.includes("a bug in buoy"))).toEqual([]);
  return diagnosis.findings.filter(({ id }) => checks.some((check) => check.id === id));
}

async function verdicts(objects: readonly Data[], complete?: readonly string[]): Promise<string[]> {
  return (await findings(objects, complete)).map(({ severity, id }) => `${severity} ${id}`);
}

function told(status: "True" | "False", reason: string): Data {
  const conditions = [{ type: "kube-buoy/Ready", status, reason, message: "It is so. Fix: mend it." }];
  return live("192.0.2.80", {}, { conditions });
}

function egressTo(ports: string): Data {
  return service({}, { annotations: { "kube-vip.io/egress": "true", "kube-vip.io/egress-destination-ports": ports } });
}

const TWINS: [what: string, verdict: string, faulty: Data[], sound: Data[]][] = [
  [
    "no selector",
    "error service-without-selector",
    [service({ selector: undefined })],
    [service({ selector: undefined }), endpoints()],
  ],
  [
    "no selector, but for the API's own Service",
    "error service-without-selector",
    [service({ selector: {} })],
    [service({ selector: {}, ports: [{ port: 443, targetPort: 6443 }] })],
  ],
  [
    "no selector, but for a bare patch",
    "error service-without-selector",
    [service({ selector: null })],
    [service({ selector: undefined, ports: undefined })],
  ],
  [
    "a selector that misses its namesake",
    "error service-selects-nothing",
    [deployment(), service({ selector: { app: "store" } })],
    [deployment(), service()],
  ],
  [
    "a slip in a selector, but not pods from elsewhere",
    "warning service-selects-nothing",
    [deployment(), service({ selector: { app: "shpo" } }, { name: "front" })],
    [deployment(), service({ selector: { app: "db" }, ports: [{ port: 5432 }] }, { name: "db" })],
  ],
  [
    "a label that no pod has, unless one is added later",
    "error service-selects-nothing",
    [deployment(), service({ selector: { app: "shop", tier: "web" } })],
    [deployment(), service({ selector: { app: "shop", "statefulset.kubernetes.io/pod-name": "shop-0" } })],
  ],
  [
    "pods in another namespace",
    "error service-selects-nothing",
    [deployment({ metadata: { namespace: "a" } }), service({}, { namespace: "b" })],
    [deployment(), service({}, { namespace: "b" })],
  ],
  [
    "a port name that no container has",
    "error service-port-mismatch",
    [deployment(), service({ ports: [{ port: 80, targetPort: "http" }] })],
    [
      deployment({ ports: [{ name: "http", containerPort: 81 }] }),
      service({ ports: [{ port: 80, targetPort: "http" }] }),
    ],
  ],
  [
    "a port number beside the declared one",
    "warning service-port-mismatch",
    [deployment({ ports: [{ containerPort: 8080 }] }), service()],
    [deployment({ ports: [] }), service()],
  ],
  [
    "the wrong protocol",
    "warning service-port-mismatch",
    [deployment({ ports: [{ containerPort: 80, protocol: "UDP" }] }), service()],
    [deployment(), service({ ports: [{ port: 80 }, { port: 80, protocol: "UDP" }] })],
  ],
  [
    "endpoints with another port name",
    "error service-port-mismatch",
    [service({ selector: undefined }), endpoints("web")],
    [service({ selector: undefined, ports: [{ name: "web", port: 80 }] }), endpoints("web")],
  ],
  [
    "no replicas",
    "warning service-without-ready-pod",
    [deployment({ spec: { replicas: 0 } }), service()],
    [deployment({ spec: { replicas: 1 } }), service()],
  ],
  [
    "no ready endpoint",
    "error service-without-ready-pod",
    [live(undefined), slice(["a", false])],
    [live("192.0.2.80"), slice(["a", true])],
  ],
  [
    "replicas on one node",
    "warning service-backends-on-one-node",
    [live("192.0.2.80"), slice(["a", true], ["a", true])],
    [live("192.0.2.80"), slice(["a", true], ["b", true])],
  ],
  [
    "a policy that admits only pods",
    "warning service-blocked-by-policy",
    [deployment(), service(), policy("in", { ingress: [{ from: [{ namespaceSelector: {} }] }] })],
    [
      deployment(),
      service(),
      policy("deny", {}),
      policy("in", { ingress: [{ from: [{ ipBlock: { cidr: "0.0.0.0/0" } }] }] }),
    ],
  ],
  [
    "a policy that opens the Service's port, not the pod's",
    "warning service-blocked-by-policy",
    [
      deployment(),
      service({ ports: [{ port: 8, targetPort: 80 }] }),
      policy("in", { ingress: [{ ports: [{ port: 8 }] }] }),
    ],
    [deployment(), service(), policy("in", { ingress: [{ ports: [{ port: 8, endPort: 90 }] }] })],
  ],
  [
    "Local with pods that cannot run beside the announcer",
    "warning local-traffic-misses-pods",
    [EACH, TAINTED, node("w0", 11), deployment(), service(LOCAL)],
    [
      EACH,
      TAINTED,
      node("w0", 11),
      deployment({ pod: { tolerations: [{ key: SERVER, operator: "Exists" }] } }),
      service(LOCAL),
    ],
  ],
  [
    "Local with live pods elsewhere",
    "warning local-traffic-misses-pods",
    [EACH, TAINTED, node("w0", 11), live(undefined, LOCAL), slice(["w0", true])],
    [EACH, TAINTED, node("w0", 11), live("192.0.2.80", LOCAL), slice(["w0", true], ["s0", true])],
  ],
  [
    "Local with pods that choose workers",
    "warning local-traffic-misses-pods",
    [EACH, deployment({ pod: { nodeSelector: { "node-role.kubernetes.io/worker": "" } } }), service(LOCAL)],
    [EACH, deployment({ pod: { tolerations: [{ operator: "Exists" }] } }), service(LOCAL)],
  ],
  ["Local under one election", "warning local-traffic-one-leader", [kubeVip(), service(LOCAL)], [EACH, service(LOCAL)]],
  [
    "every node excluded",
    "warning no-eligible-node",
    [speaker, node("a", 10, EXCLUDED), service()],
    [speaker, node("a", 10, EXCLUDED), node("b", 11), service()],
  ],
  ["a node selector that no node meets", "warning no-eligible-node", [kubeVip(), node("a", 10)], [kubeVip(), TAINTED]],
  [
    "a misspelt class",
    "warning service-class-unserved",
    [kubeVip(), service({ loadBalancerClass: "kube-vip.io/kube-vip" })],
    [kubeVip(), service({ loadBalancerClass: "kube-vip.io/kube-vip-class" })],
  ],
  [
    "no class where one is needed, but not a stranger's class",
    "warning service-class-unserved",
    [kubeVip({ lb_class_only: "true" }), service()],
    [kubeVip(), service({ loadBalancerClass: "example.org/lb" })],
  ],
  [
    "kube-vip with Services off",
    "warning service-pending",
    [kubeVip({ svc_enable: "false" }), asking("a", 80, KUBE_VIP)],
    [kubeVip({ svc_enable: "false" }), service()],
  ],
  [
    "a failed condition",
    "warning service-reports-fault",
    [live("192.0.2.80", {}, { conditions: [{ type: "cilium.io/IPAMRequestSatisfied", status: "False" }] })],
    [live("192.0.2.80", {}, { conditions: [{ type: "LoadBalancerPortsError", status: "False" }] })],
  ],
  [
    "one port twice on an address",
    "error service-ports-clash",
    [asking("a", 53, METALLB), asking("b", 53, METALLB)],
    [asking("a", 53, KUBE_VIP), asking("b", 53, KUBE_VIP, { ports: [{ port: 53, protocol: "UDP" }] })],
  ],
  [
    "sharing without a key",
    "error service-sharing-refused",
    [asking("a", 53, SHARED), asking("b", 80, METALLB)],
    [asking("a", 53, SHARED), asking("b", 80, SHARED)],
  ],
  [
    "sharing under Local with other pods",
    "error service-sharing-refused",
    [asking("a", 53, SHARED, LOCAL), asking("b", 80, SHARED, { ...LOCAL, selector: { app: "b" } })],
    [asking("a", 53, SHARED, LOCAL), asking("b", 80, SHARED, LOCAL)],
  ],
  [
    "sharing across namespaces with Cilium",
    "error service-sharing-refused",
    [
      service({}, { namespace: "a", annotations: CILIUM }),
      service({ ports: [{ port: 81 }] }, { namespace: "b", annotations: CILIUM }),
    ],
    [asking("a", 53, CILIUM), asking("b", 80, CILIUM)],
  ],
  [
    "sharing under separate elections",
    "warning service-elections-split",
    [EACH, asking("a", 53, KUBE_VIP), asking("b", 80, KUBE_VIP)],
    [EACH, asking("a", 53, LEASE), asking("b", 80, LEASE)],
  ],
  [
    "the API's address under another Lease",
    "warning service-on-api-vip",
    [kubeVip(), asking("a", 443, ON_VIP)],
    [kubeVip({ svc_leasename: "plndr-cp-lock" }), asking("a", 443, ON_VIP)],
  ],
  [
    "the API's address and port",
    "error service-on-api-vip",
    [kubeVip({ svc_leasename: "plndr-cp-lock" }), asking("a", 6443, ON_VIP)],
    [kubeVip(), asking("a", 6443, KUBE_VIP)],
  ],
  [
    "a node's address in the status",
    "error service-on-node-address",
    [kubeVip(), TAINTED, node("w0", 11), live("192.0.2.11")],
    [TAINTED, node("w0", 11), live("192.0.2.11")],
  ],
  ["buoy has no address", "error buoy-service-no-address", [told("False", "PoolFull")], [told("True", "Announced")]],
  ["buoy has no pod", "error buoy-service-no-backend", [told("False", "NoReadyEndpoint")], [told("True", "Announced")]],
  ["buoy has no node", "error buoy-service-no-node", [told("False", "NoEligibleNode")], [told("True", "Announced")]],
  ...["NoRoute", "OutsidePools", "BadAdvertisement"].map((reason): (typeof TWINS)[number] => [
    `buoy says ${reason}`,
    "error buoy-service-no-route",
    [told("False", reason)],
    [told("True", "Announced")],
  ]),
  [
    "buoy has no lease",
    "error buoy-service-lease-or-name",
    [told("False", "LeaseAtRisk")],
    [told("True", "Announced")],
  ],
  ["buoy cannot send", "error buoy-service-no-egress", [told("False", "NoEgress")], [told("True", "Announced")]],
  ["an egress port without a protocol", "warning service-egress-invalid", [egressTo("443")], [egressTo("tcp:443")]],
  ["buoy has a rival", "error buoy-service-contested", [told("False", "AddressInUse")], [told("True", "Announced")]],
  [
    "a request outside kube-vip's namespace",
    "warning service-request-unread",
    [kubeVip({ svc_namespace: "a" }), service({}, { namespace: "b", annotations: KUBE_VIP })],
    [kubeVip({ svc_namespace: "b" }), service({}, { namespace: "b", annotations: KUBE_VIP })],
  ],
];

test.each(TWINS)("%s", async (_what, verdict, faulty, sound) => {
  expect(await verdicts(faulty)).toEqual([verdict]);
  expect(await verdicts(sound)).toEqual([]);
});

test("every check has a pair of twins", () => {
  expect(new Set(TWINS.map(([, verdict]) => verdict.split(" ")[1]))).toEqual(new Set(checks.map(({ id }) => id)));
});

describe("a Service without a selector", () => {
  test("is given the labels of its workload", async () => {
    const [finding] = await findings([deployment(), service({ selector: undefined })]);
    expect(finding?.fix).toBe("Set spec.selector: { app: shop }, which the pods of Deployment shop carry.");
  });

  test("hides that it is pending, and what it reports", async () => {
    const event = object(
      "v1",
      "Event",
      { name: "e" },
      { type: "Warning", reason: "X", involvedObject: { kind: "Service", name: "shop" } },
    );
    expect(await verdicts([kubeVip(), live(undefined), event])).toEqual([
      "warning service-pending",
      "warning service-reports-fault",
    ]);
    expect(await verdicts([kubeVip(), live(undefined, { ...LOCAL, selector: undefined }), event])).toEqual([
      "error service-without-selector",
    ]);
  });
});

test("missing pods prove something only when all were listed", async () => {
  expect(await verdicts([live("192.0.2.80")])).toEqual([]);
  expect(await verdicts([live("192.0.2.80")], ["Pod", "EndpointSlice"])).toEqual(["error service-selects-nothing"]);
});

test.each([
  [[live(undefined)], "no program that allocates or announces addresses was found"],
  [[kubeVip(), live(undefined)], "kube-vip announces addresses but nothing allocates them"],
  [[kubeVip(), live(undefined, { loadBalancerIP: "192.0.2.80" })], "kube-vip has not written that to its status"],
  [[kubeVip({ svc_enable: "false" }), live(undefined)], "kube-vip runs with Services switched off"],
])("a pending Service is told which step is missing: %#", async (objects, step) => {
  expect((await findings(objects)).map(({ message }) => message)).toEqual([expect.stringContaining(step)]);
});

test("thousands of Services with one selector are not compared pair by pair", async () => {
  const one = modelOf(
    (await notebookOf({ "a.yaml": [deployment(), service()].map((each) => stringify(each)).join("---\n") })).notes,
  );
  const many = { all: (kind: "services") => Array.from({ length: 5000 }, () => one.all(kind)).flat() };
  const facts = new Map<string, unknown>();
  const model = { all: (kind: "services") => facts.get(kind) ?? facts.set(kind, many.all(kind)).get(kind) };
  const results = checks.flatMap((check) => [...check.find(model as typeof one)]);
  expect(results.filter((each) => "reason" in each)).toHaveLength(5000);
});
