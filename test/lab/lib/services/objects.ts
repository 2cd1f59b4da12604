import type { Resource } from "./api.ts";

type Labels = Readonly<Record<string, string>>;

export const METALLB = "metallb-system";
export const POD_PORT = 80;

export interface ServiceOptions {
  readonly namespace?: string;
  /** The default is IPv4 alone. */
  readonly families?: readonly (4 | 6)[];
  readonly policy?: "Cluster" | "Local";
  /** The default is `{ app: "web" }`, which is one pod on each node. Null is none. */
  readonly selector?: Labels | null;
  /** The default is 80. Each leads to the pods' page. */
  readonly port?: number;
  readonly annotations?: Labels;
  readonly labels?: Labels;
  /** Any other fields. */
  readonly spec?: object;
}

export interface Condition {
  readonly type: string;
  readonly status: string;
  readonly reason: string;
  readonly message: string;
}

/** A Service as the API returns it. */
export interface Service {
  readonly metadata: {
    readonly name: string;
    readonly namespace: string;
    readonly uid: string;
    readonly resourceVersion: string;
    readonly finalizers?: readonly string[];
    readonly annotations?: Labels;
    readonly labels?: Labels;
  };
  readonly spec: { readonly type: string; readonly loadBalancerIP?: string; readonly clusterIP: string };
  readonly status: {
    readonly loadBalancer?: { readonly ingress?: readonly { readonly ip?: string }[] };
    readonly conditions?: readonly Condition[];
  };
}

export function ingressOf({ status }: Service): string[] {
  return status.loadBalancer?.ingress?.flatMap(({ ip }) => ip ?? []) ?? [];
}

export function readinessOf({ status }: Service): Condition | undefined {
  return status.conditions?.find(({ type }) => type === "kube-buoy/Ready");
}

export function service(name: string, options: ServiceOptions = {}): Resource {
  const { namespace = "default", families = [4], policy = "Cluster", selector = { app: "web" }, port = 80 } = options;
  return {
    apiVersion: "v1",
    kind: "Service",
    metadata: { name, namespace, annotations: options.annotations, labels: options.labels },
    spec: {
      type: "LoadBalancer",
      selector,
      ports: [{ port, targetPort: POD_PORT }],
      ipFamilies: families.map((family) => `IPv${family}`),
      ipFamilyPolicy: families.length > 1 ? "RequireDualStack" : "SingleStack",
      externalTrafficPolicy: policy,
      ...options.spec,
    },
  };
}

/** `NAME-0`, `NAME-1` and so on, without node ports, which would only make work for kube-proxy. */
export function services(name: string, count: number, options: ServiceOptions = {}): Resource[] {
  const spec = { allocateLoadBalancerNodePorts: false, ...options.spec };
  return Array.from({ length: count }, (_, index) => service(`${name}-${index}`, { ...options, spec }));
}

/** One ready IPv4 endpoint on each of `nodes`, for a lab that has no controller manager to write it. */
export function endpointSlice({ metadata: { name, namespace } }: Resource, nodes: readonly string[]): Resource {
  return {
    apiVersion: "discovery.k8s.io/v1",
    kind: "EndpointSlice",
    metadata: { name, namespace, labels: { "kubernetes.io/service-name": name } },
    addressType: "IPv4",
    ports: [{ name: "", port: POD_PORT }],
    endpoints: nodes.map((nodeName, index) => ({
      nodeName,
      addresses: [`198.19.31.${index + 1}`],
      conditions: { ready: true },
    })),
  };
}

export function namespace(name: string, labels: Labels = {}): Resource {
  return { apiVersion: "v1", kind: "Namespace", metadata: { name, labels } };
}

/** kube-vip's pools. With `apply`, a null removes a key. */
export function kubeVipPools(data: Readonly<Record<string, string | null>> = {}): Resource {
  return { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "kubevip", namespace: "kube-system" }, data };
}

export const metallbVersion = (kind: string): string => `metallb.io/${kind === "BGPPeer" ? "v1beta2" : "v1beta1"}`;

export function metallb(kind: string, name: string, spec: object, labels?: Labels): Resource {
  return { apiVersion: metallbVersion(kind), kind, metadata: { name, namespace: METALLB, labels }, spec };
}

export function addressPool(name: string, addresses: readonly string[], spec: object = {}, labels?: Labels): Resource {
  return metallb("IPAddressPool", name, { addresses, ...spec }, labels);
}

export function l2Advertisement(name: string, spec: object = {}): Resource {
  return metallb("L2Advertisement", name, spec);
}

export function lease(name: string, namespace = "kube-system", spec?: object): Resource {
  return { apiVersion: "coordination.k8s.io/v1", kind: "Lease", metadata: { name, namespace }, spec };
}
