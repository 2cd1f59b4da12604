import type { Settings } from "../config/settings.ts";
import { labelsOf, type Naming } from "./workload.ts";

const RBAC = "rbac.authorization.k8s.io";
const LEASES = "coordination.k8s.io";
const WATCH = ["list", "watch"];
const METALLB = [
  "ipaddresspools",
  "l2advertisements",
  "bgppeers",
  "bgpadvertisements",
  "bfdprofiles",
  "communities",
] as const;
const METALLB_STATUSES = ["servicel2statuses", "servicebgpstatuses", "configurationstates"];

export interface RbacOptions extends Naming {
  /** Secrets in MetalLB's namespace that BGPPeers name. */
  readonly peerSecrets: readonly string[];
  /** kube-vip's `--role` and `--rolebinding`: what is for the whole cluster is granted in the namespace only. */
  readonly confine?: "role" | "binding";
}

interface Rule {
  readonly apiGroups: readonly string[];
  readonly resources: readonly string[];
  readonly resourceNames: readonly string[] | undefined;
  readonly verbs: readonly string[];
}

/** A rule, and its namespace unless it is for the whole cluster. */
type Grant = readonly [namespace: string | undefined, rule: Rule];

function rule(group: string, resources: readonly string[], verbs: readonly string[], names?: readonly string[]): Rule {
  return { apiGroups: [group], resources, resourceNames: names, verbs };
}

function grantsOf(
  { election, vips, vipSource, gateway, services, nodeLabels }: Settings,
  { namespace, peerSecrets }: RbacOptions,
): Grant[] {
  if (election.kind !== "kubernetes") return [];
  const home = election.leaseNamespace ?? namespace;
  const grants: Grant[] = [[undefined, rule("", ["nodes"], nodeLabels ? [...WATCH, "patch"] : WATCH)]];
  if (vips.length > 0 || vipSource) {
    // By name, so that it cannot take the scheduler's Lease. RBAC cannot limit a create by name.
    grants.push([home, rule(LEASES, ["leases"], ["get", ...WATCH, "update"], [election.leaseName])]);
    grants.push([home, rule(LEASES, ["leases"], ["create"])]);
  }
  if (gateway) grants.push([election.fallbackNamespace, rule("", ["secrets"], ["get"], ["wireguard"])]);
  if (!services) return grants;
  const { scope, role, lease } = services;
  const served = scope.namespace;
  grants.push(
    [lease.namespace ?? home, rule(LEASES, ["leases"], ["get", ...WATCH, "create", "update"])],
    // kube-vip keeps a Service's own Lease in that Service's namespace.
    [undefined, rule(LEASES, ["leases"], WATCH)],
    [served, rule("", ["services"], role === "allocate" ? [...WATCH, "update"] : WATCH)],
    [served, rule("", ["services/status"], ["update"])],
    [served, rule("", ["events"], ["create"])],
    [undefined, rule("", ["namespaces"], WATCH)],
    [scope.configMap.namespace, rule("", ["configmaps"], WATCH, [scope.configMap.name])],
    // A Role could not be applied where MetalLB's namespace does not exist.
    [undefined, rule("metallb.io", METALLB, WATCH)],
    [undefined, rule("metallb.io", METALLB_STATUSES, [...WATCH, "create", "delete"])],
    [
      undefined,
      rule(
        "metallb.io",
        ["ipaddresspools", ...METALLB_STATUSES].map((each) => `${each}/status`),
        ["patch"],
      ),
    ],
  );
  if (role !== "allocate") grants.push([served, rule("discovery.k8s.io", ["endpointslices"], WATCH)]);
  if (role !== "allocate" && scope.egress) grants.push([served, rule("", ["pods"], WATCH)]);
  if (peerSecrets.length > 0) grants.push([scope.metallbNamespace, rule("", ["secrets"], WATCH, peerSecrets)]);
  return grants;
}

/** The account, then a role and its binding for the cluster and for each namespace. */
export function rbac(settings: Settings, options: RbacOptions): object[] {
  const { name, namespace: home, confine } = options;
  const byNamespace = new Map<string | undefined, Rule[]>();
  for (const [where, each] of grantsOf(settings, options)) {
    const namespace = where ?? (confine === "role" ? home : undefined);
    byNamespace.set(namespace, [...(byNamespace.get(namespace) ?? []), each]);
  }
  const labels = labelsOf(name);
  const apiVersion = `${RBAC}/v1`;
  const roles = [...byNamespace].flatMap(([namespace, rules]) => {
    const kind = namespace === undefined ? "ClusterRole" : "Role";
    const boundIn = namespace ?? (confine && home);
    const binding = boundIn === namespace ? name : `${name}-cluster-role`;
    return [
      { apiVersion, kind, metadata: { name, namespace, labels }, rules },
      {
        apiVersion,
        kind: boundIn === undefined ? "ClusterRoleBinding" : "RoleBinding",
        metadata: { name: binding, namespace: boundIn, labels },
        roleRef: { apiGroup: RBAC, kind, name },
        subjects: [{ kind: "ServiceAccount", name, namespace: home }],
      },
    ];
  });
  return [{ apiVersion: "v1", kind: "ServiceAccount", metadata: { name, namespace: home, labels } }, ...roles];
}
