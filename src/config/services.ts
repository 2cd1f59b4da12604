import { isGiven, type Merged, sourceOf } from "./merge.ts";
import { poolFollowsVip } from "./mesh.ts";
import type { Report } from "./report.ts";
import { SETTINGS } from "./schema.ts";
import type { Election, ServiceSettings, Way } from "./settings.ts";

export const PLACER_LEASE = "plndr-svcs-lock";
export const CLOUD_PROVIDER_LEASE = "kube-vip-cloud-controller";

/** A refused value counts as yes, which draws no complaint about a missing VIP. */
export function wantsServices(merged: Merged): boolean {
  const { values, refused } = merged;
  if (poolFollowsVip(merged)) return false;
  return values.services ?? (isGiven(merged, "pool") || refused.has("services"));
}

/** A namespace that is not named is known only at run time, and may be the other's. */
function isVipLease({ namespace, name }: ServiceSettings["lease"], { values }: Merged): boolean {
  const vips = values["lease-namespace"] ?? values["lease-name"].namespace;
  return name === values["lease-name"].name && (namespace === undefined || vips === undefined || namespace === vips);
}

export function resolveServices(
  merged: Merged,
  { election, way, writesStatus }: { election: Election["kind"]; way: Way; writesStatus: boolean },
  report: Report,
): ServiceSettings | undefined {
  const { mode, values, origins } = merged;
  if (!wantsServices(merged)) {
    // kube-vip's manifests carry these whether or not they serve Services.
    for (const [name, { group }] of mode === "run" ? SETTINGS : [])
      if (group === "Services" && name !== "services" && origins[name] && !(name === "pool" && poolFollowsVip(merged)))
        report.warn(sourceOf(merged, name), "it has no effect while Services are off", "Add --services, or remove it.");
    return undefined;
  }
  const role = values["service-role"];
  if (election !== "kubernetes")
    report.error(sourceOf(merged, "election"), "Services need the kubernetes election", "Remove this setting.");
  if (role === "announce" && values.pool)
    report.warn(sourceOf(merged, "pool"), "nothing is allocated in the announce role", "Remove one of the two.");
  const named = values["services-lease-name"] ?? {
    namespace: undefined,
    name: role === "allocate" ? CLOUD_PROVIDER_LEASE : PLACER_LEASE,
  };
  // kube-vip allows it, to keep everything on one node. Here the two elections would take it from each other.
  const isShared = values.vip !== undefined && isVipLease(named, merged);
  const lease = isShared ? { ...named, name: `${named.name.slice(0, 240)}-services` } : named;
  if (isShared)
    report.warn(
      sourceOf(merged, origins["services-lease-name"] ? "services-lease-name" : "lease-name"),
      `the VIP's Lease and the Services' are both ${named.name}, so buoy uses ${lease.name} for the Services`,
      "Give them different names, in kube-vip's manifest too while any node still runs it.",
    );
  const canMap = way === "link" && role !== "allocate";
  if (values.upnp && !canMap)
    report.warn(sourceOf(merged, "upnp"), "ports are mapped only for addresses that are held on a link", "Remove it.");
  const link = values["service-interface"];
  const configMap = values["pool-config-map"];
  return {
    role,
    binds: values["service-mode"] === "bind",
    link: link === "auto" ? undefined : link,
    pools: values.pool ?? [],
    scope: {
      className: values["load-balancer-class"],
      takesClassless: !values["class-only"],
      namespace: values["service-namespace"],
      configMap: { namespace: configMap.namespace ?? "kube-system", name: configMap.name },
      metallbNamespace: values["metallb-namespace"],
      honoursExclusion: !values["ignore-exclude-label"],
      way,
      routesAnyAddress: mode === "manager",
      egress: values.egress,
      vlans: values["service-vlan"]?.map(({ name }) => name),
    },
    lease,
    vlans: values["service-vlan"],
    mirrorTo: values["mirror-interface"],
    egress: {
      podRanges: values["egress-pod-cidr"],
      serviceRanges: values["egress-service-cidr"],
      sparesInternal: values["egress-spare-internal"],
      cleansKubeVip: values["egress-clean"],
      kubeVipInstance: values["kube-vip-instance"],
    },
    announceRate: values["announce-rate"],
    limits: { services: values["max-services"], addresses: values["max-addresses"], members: values["max-members"] },
    upnp: (values.upnp && canMap) || undefined,
    dhcp: { limit: values["dhcp-limit"], takesAnyMac: values["dhcp-any-mac"] },
    writesStatus,
    writesVipHost: mode === "manager" && writesStatus,
  };
}
