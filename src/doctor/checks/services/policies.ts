import { matches } from "../../../base/selector.ts";
import { type Gap, isComplete, type Model, view } from "../../model/model.ts";
import type { IngressPolicy, OpenPorts, Service, ServicePort, Workload } from "../../model/services.ts";
import type { Check, Fault } from "../check.ts";
import { enumerate } from "../wording.ts";
import { about, folderOf, keyOf, NamespaceIndex } from "./common.ts";
import { type Backed, backedServices } from "./pods.ts";

/** The policies that are compared with one Service. */
const MAX_POLICIES = 200;

const byNamespace = view((model) => new NamespaceIndex(model.all("ingressPolicies"), () => [""]));

function admits(open: OpenPorts, { targetPort, protocol }: ServicePort, { ports }: Workload): boolean {
  if (open.protocol !== undefined && open.protocol !== protocol) return false;
  if (open.port === undefined || targetPort === undefined || open.port === targetPort) return true;
  const numberOf = (port: string | number): number | undefined =>
    typeof port === "number" ? port : ports.find(({ name }) => name === port)?.port;
  const [target, first] = [numberOf(targetPort), numberOf(open.port)];
  return target === undefined || (first !== undefined && first <= target && target <= (open.endPort ?? first));
}

/** The policy that shuts the port on this workload's pods, if none opens it. */
function blocker(
  service: Service,
  port: ServicePort,
  workload: Workload,
  policies: readonly IngressPolicy[],
): IngressPolicy | undefined {
  const applying = policies.filter(({ pods }) => matches(pods, workload.labels));
  if (applying.some(({ opens }) => opens.some((open) => admits(open, port, workload)))) return undefined;
  // Objects that name no namespace are taken to share one only within a folder.
  return applying.find(
    ({ namespace, at }) =>
      namespace === service.namespace && (namespace !== undefined || folderOf(at) === folderOf(service.at)),
  );
}

function blocked({ service, workloads = [] }: Backed, model: Model): (Fault | Gap)[] {
  const [workload] = workloads;
  if (!workload || workloads.some(({ hostNetwork, isPartial }) => hostNetwork || isPartial)) return [];
  const policies = byNamespace(model).find(service.namespace, "", MAX_POLICIES + 1);
  if (policies.length > MAX_POLICIES)
    return [
      {
        at: service.at,
        reason: `More than ${MAX_POLICIES} NetworkPolicies may apply to the Service, which are not compared.`,
      },
    ];
  const shut = service.ports.flatMap((port) => {
    const policy = blocker(service, port, workload, policies);
    return policy && workloads.every((each) => blocker(service, port, each, policies)) ? [{ port, policy }] : [];
  });
  const [first] = shut;
  if (!first) return [];
  const { policy, port } = first;
  const isWhole = isComplete(model, "NetworkPolicy") || folderOf(policy.at) === folderOf(service.at);
  const isLikely = isWhole && shut.length === service.ports.length && model.all("cniPolicies").length === 0;
  return [
    about(service, {
      severity: isLikely ? "warning" : "info",
      at: policy.at,
      message: `NetworkPolicy ${policy.name} admits no client from outside the cluster to port ${enumerate(shut.map((each) => each.port.targetPort ?? ""))} of the pods behind Service ${keyOf(service)}.`,
      fix: `Add an ingress rule without "from": { ports: [{ port: ${port.targetPort}, protocol: ${port.protocol} }] }. The port is the pod's, not the Service's.`,
      related: [service.at],
    }),
  ];
}

export const checks: readonly Check[] = [
  {
    id: "service-blocked-by-policy",
    title: "A NetworkPolicy keeps outside clients from a Service's pods",
    explanation:
      "Once a policy selects a pod, only what some policy admits reaches it. Pod and namespace selectors never match a client outside the cluster: that takes an ipBlock, or a rule without peers. Under the Cluster traffic policy the pod sees a node's address rather than the client's, so the Service may work only while its address is on the pod's own node.",
    find: (model) => backedServices(model).flatMap((backed) => blocked(backed, model)),
  },
];
