import fc from "fast-check";
import { expect, test } from "vitest";
import { type Fields, fields, isFields } from "../../base/json.ts";
import { type Draft, placed, rawService, SCOPE } from "../cluster.testing.ts";
import { joinBackends, readEndpointSlice, readEndpoints, readNode } from "./cluster.ts";
import { stringMap } from "./objects.ts";
import { kubeVipPools, readAdvert, readMetallbPool } from "./pools.ts";
import { readService } from "./service.ts";

const classed = (loadBalancerClass: string): Draft => ({ spec: { loadBalancerClass } });

test.each<[Draft, boolean, boolean]>([
  [{}, true, false],
  [classed("kube-buoy/buoy"), true, true],
  [classed("other"), false, false],
  [{ spec: { type: "NodePort" } }, false, false],
  [{ notes: { "kube-vip.io/ignore": "true" } }, false, false],
])("%j is ours: %s, and with --class-only: %s", (draft, ...expected) => {
  const isOurs = (takesClassless: boolean) => readService(rawService(draft), { ...SCOPE, takesClassless }).isOurs;
  expect([isOurs(true), isOurs(false)]).toEqual(expected);
});

test.each<[Draft, object]>([
  [{}, { key: "a/s0", selector: "app=web", ports: [{ protocol: "TCP", port: 80 }], kubeVipLease: "a/kubevip-s0" }],
  [{ notes: { "kube-vip.io/leaseName": "b/lock" } }, { kubeVipLease: "b/lock" }],
  [{ notes: { "kube-vip.io/serviceInterface": "auto" } }, { link: undefined }],
  [{ notes: { "kube-vip.io/serviceVLAN": "eth0.5" } }, { fault: { id: "vlan-refused" }, vlan: undefined }],
  [{ notes: { "kube-vip.io/egress": "true" } }, { fault: undefined, caveat: { id: "no-egress" } }],
  [
    { asks: Array.from({ length: 17 }, (_, n) => `10.0.0.${n + 1}`).join() },
    { requested: [], fault: { id: "bad-request" } },
  ],
  [{ has: ["0.0.0.0", "FD00:0::1", "fd00::1", "oops"] }, { ingress: ["fd00::1"] }],
  [{ spec: { ipFamilies: undefined, clusterIP: "fd00::5" } }, { families: [6] }],
  [{ port: 70_000 }, { ports: [] }],
  [classed("other"), { json: "" }],
])("a Service is read (%#)", (draft, outcome) => {
  expect(readService(rawService(draft), SCOPE)).toMatchObject(outcome);
});

test("another writer of the addresses is found in managedFields, which are not kept", () => {
  const wrote = (manager: string, field: string) => ({ manager, fieldsV1: { "f:status": { [field]: {} } } });
  const managedFields = [wrote("k3s", "f:loadBalancer"), wrote("buoy", "f:loadBalancer"), wrote("x", "f:conditions")];
  const { statusManager, json } = readService({ ...rawService({}), metadata: { managedFields } }, SCOPE);
  expect([statusManager, json.includes("managedFields")]).toEqual(["k3s", false]);
});

const NODE = {
  metadata: { name: "n1", labels: { "node.kubernetes.io/exclude-from-external-load-balancers": "" } },
  status: {
    addresses: [{ address: "10.0.0.200" }, { address: "n1" }],
    conditions: [
      { type: "Ready", status: "Unknown" },
      { type: "NetworkUnavailable", status: "True" },
    ],
  },
};

test("a Node is barred by its label or by its network", () => {
  expect(readNode(NODE, true)).toMatchObject({ addresses: ["10.0.0.200"], isReady: false, barred: "excluded" });
  expect(readNode(NODE, false).barred).toBe("network-unavailable");
});

const SLICE = {
  metadata: { namespace: "a", labels: { "kubernetes.io/service-name": "web" } },
  addressType: "IPv4",
  ports: [{ port: 80 }],
  endpoints: [
    { nodeName: "n2" },
    { nodeName: "n3", conditions: { ready: false, serving: true } },
    { nodeName: "n4", conditions: { ready: false } },
  ],
};
const ENDPOINTS = {
  metadata: { namespace: "a", name: "web" },
  subsets: [{ addresses: [{ nodeName: "n1" }, {}], notReadyAddresses: [{ nodeName: "n2" }] }],
};

const CONTROLLERS = {
  ...SLICE.metadata,
  labels: { ...SLICE.metadata.labels, "endpointslice.kubernetes.io/managed-by": "endpointslice-controller.k8s.io" },
};

test("a slice that was written by hand counts without ports", () => {
  expect(readEndpointSlice({ ...SLICE, ports: null })).toEqual(readEndpointSlice(SLICE));
});

test("a Service's slices are joined, without pods that lack its port", () => {
  const more = [
    { endpoints: [{ nodeName: "n1" }] },
    { metadata: CONTROLLERS, ports: null },
    { metadata: CONTROLLERS, ports: [] },
    { addressType: "FQDN" },
    { addressType: "IPv6", endpoints: null },
  ];
  const parts = [{}, ...more].map((change) => readEndpointSlice({ ...SLICE, ...change }));
  expect(joinBackends(parts, () => true)).toEqual({
    4: new Map([["a/web", { ready: ["n1", "n2"], serving: ["n3"], count: 4 }]]),
    6: new Map([["a/web", expect.objectContaining({ ready: [], count: 0 })]]),
  });
  expect(joinBackends(parts, () => false)).toEqual({ 4: new Map(), 6: new Map() });
});

test("Endpoints count for both families", () => {
  expect(readEndpoints(ENDPOINTS)).toEqual(
    [4, 6].map((family) => ({ service: "a/web", family, ready: ["", "n1"], serving: [], count: 3 })),
  );
});

test("no JSON in any place makes a reader throw", () => {
  const selectors = [{ matchLabels: { a: "b" }, matchExpressions: [{ key: "a", operator: "In", values: ["b"] }] }];
  const spec = {
    addresses: ["10.0.0.0/28"],
    serviceAllocation: { priority: 1, namespaces: ["a"], serviceSelectors: selectors },
    preferredNodeSelectors: [{ weight: 1, preference: selectors[0] }],
  };
  const service = rawService({
    asks: "10.0.0.1",
    has: ["10.0.0.1"],
    notes: placed("10.0.0.1", "n1"),
    conditions: [{}],
  });
  const samples: [Fields, (raw: Fields) => unknown][] = [
    [service, (raw) => readService(raw, SCOPE)],
    [NODE, (raw) => readNode(raw, true)],
    [SLICE, readEndpointSlice],
    [ENDPOINTS, readEndpoints],
    [{ spec }, (raw) => [readMetallbPool(raw), readAdvert(raw)]],
    [{ data: { "cidr-a": "10.0.0.0/28", "search-order": "desc" } }, ({ data }) => kubeVipPools(stringMap(data))],
  ];
  /** A copy of `value` for each place in it, with `junk` there. */
  const variants = (value: unknown, junk: unknown): unknown[] => [
    junk,
    ...(Array.isArray(value) ? variants(value[0], junk).map((item) => [item]) : []),
    ...Object.entries(isFields(value) ? value : {}).flatMap(([key, inner]) =>
      variants(inner, junk).map((item) => ({ ...fields(value), [key]: item })),
    ),
  ];
  const property = fc.property(fc.jsonValue({ maxDepth: 2 }), (junk) => {
    for (const [sample, read] of samples) for (const variant of variants(sample, junk)) read(fields(variant));
  });
  fc.assert(property, { seed: 5, numRuns: 25, examples: [[null], [{ toString: 1, valueOf: 1 }], [[null]]] });
});
