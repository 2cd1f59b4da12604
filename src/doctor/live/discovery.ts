import { fields, list, text } from "../../base/json.ts";
import { ApiError } from "../../kube/api-error.ts";
import type { ReadOnlyApi } from "../../kube/read-only.ts";

/**
 * What is worth listing, by API group, and is listed if a reader takes it. Secrets never are. Jobs and ReplicaSets
 * add nothing to their Pods, nor do charts to what they have installed.
 */
const LISTED: Readonly<Record<string, string>> = {
  // ConfigMaps come after Pods, which say in what namespaces to look for them.
  "": "Node Service Pod Endpoints ServiceAccount Event ConfigMap",
  "coordination.k8s.io": "Lease",
  apps: "DaemonSet Deployment StatefulSet",
  "discovery.k8s.io": "EndpointSlice",
  "networking.k8s.io": "NetworkPolicy ServiceCIDR",
  "rbac.authorization.k8s.io": "ClusterRole ClusterRoleBinding Role RoleBinding",
  "admissionregistration.k8s.io": "ValidatingWebhookConfiguration",
  "metallb.io":
    "IPAddressPool AddressPool L2Advertisement BGPAdvertisement BGPPeer BFDProfile Community ConfigurationState",
  "cilium.io": `CiliumLoadBalancerIPPool CiliumL2AnnouncementPolicy CiliumBGPPeeringPolicy CiliumBGPClusterConfig
    CiliumBGPPeerConfig CiliumBGPAdvertisement CiliumNetworkPolicy CiliumClusterwideNetworkPolicy`,
  "crd.projectcalico.org": "IPPool BGPPeer BGPConfiguration NetworkPolicy GlobalNetworkPolicy",
  "operator.tigera.io": "Installation",
};

export interface Collection {
  readonly apiVersion: string;
  readonly kind: string;
  /** `/apis/apps/v1`. */
  readonly base: string;
  /** `daemonsets`. */
  readonly resource: string;
  readonly isNamespaced: boolean;
}

interface Discovery {
  readonly collections: readonly Collection[];
  /** Every kind that was looked for. One that the cluster does not have is simply empty. */
  readonly kinds: ReadonlySet<string>;
  readonly failures: readonly { readonly kinds: readonly string[]; readonly error: ApiError }[];
}

/** Finds each wanted kind in the most preferred version that serves it. */
export async function discover(api: ReadOnlyApi, wanted: ReadonlySet<string>): Promise<Discovery> {
  const versions = new Map([["", ["v1"]]]);
  for (const group of list((await api.get("/apis")).groups).map(fields)) {
    const names = [group.preferredVersion, ...list(group.versions)].flatMap((each) => text(fields(each).version) ?? []);
    versions.set(text(group.name) ?? "?", [...new Set(names)]);
  }
  const collections: Collection[] = [];
  const kinds = new Set<string>();
  const failures: Discovery["failures"][number][] = [];
  for (const [group, names] of Object.entries(LISTED)) {
    const left = new Set(names.split(/\s+/).filter((kind) => wanted.has(kind)));
    for (const kind of left) kinds.add(kind);
    try {
      for (const version of versions.get(group) ?? [])
        if (left.size > 0) collections.push(...(await takeServed(api, group, version, left)));
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      failures.push({ kinds: [...left], error });
    }
  }
  return { collections, kinds, failures };
}

/** Takes those out of `kinds` that this version serves. */
async function takeServed(api: ReadOnlyApi, group: string, version: string, kinds: Set<string>): Promise<Collection[]> {
  const apiVersion = group ? `${group}/${version}` : version;
  const base = group ? `/apis/${group}/${encodeURIComponent(version)}` : "/api/v1";
  const served = list((await api.get(base)).resources)
    .map(fields)
    // The others are subresources.
    .filter(({ name }) => /^[a-z0-9-]+$/.test(text(name) ?? ""));
  return [...kinds].flatMap((kind) => {
    const found = served.find((each) => each.kind === kind);
    if (!found) return [];
    kinds.delete(kind);
    return [{ apiVersion, kind, base, resource: String(found.name), isNamespaced: found.namespaced === true }];
  });
}
