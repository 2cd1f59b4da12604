import { isGiven, type Merged, sourceOf } from "./merge.ts";
import type { Report } from "./report.ts";
import { waysOf } from "./routing.ts";
import type { Name } from "./schema.ts";
import { ETCD } from "./schema-etcd.ts";
import type { KubernetesElection } from "./settings.ts";

export interface EtcdAccess {
  /** Each is an origin, with its scheme and port. */
  readonly endpoints: readonly string[];
  readonly caFile: string | undefined;
  readonly certFile: string | undefined;
  readonly keyFile: string | undefined;
}

export interface EtcdElection extends EtcdAccess {
  readonly kind: "etcd";
  readonly name: string;
  readonly strict: boolean;
  readonly leaseSeconds: number;
  readonly retrySeconds: number;
}

const FILES = ["etcd-ca-file", "etcd-cert-file", "etcd-key-file"] as const;

/** `lease` is what the same settings would mean for a Lease. */
export function resolveEtcd(merged: Merged, lease: KubernetesElection, report: Report): EtcdElection {
  const { mode, values, origins } = merged;
  const hasFiles = FILES.some((name) => isGiven(merged, name));
  const scheme = hasFiles ? "https://" : "http://";
  const endpoints = (values["etcd-endpoints"] ?? []).map((each) => (each.includes("://") ? each : `${scheme}${each}`));
  if (!isGiven(merged, "etcd-endpoints")) {
    const fix = `Add ${mode === "manager" ? "--etcdEndpoints" : "--etcd-endpoints"} https://127.0.0.1:2379, or the like.`;
    report.error(sourceOf(merged, "election"), "the etcd election has no endpoint", fix);
  }
  const source = sourceOf(merged, "etcd-endpoints");
  const onVip = endpoints.find((each) =>
    values.vip?.some((vip) => new URL(each).hostname.replace(/[[\]]/g, "") === vip),
  );
  if (onVip)
    report.error(source, `${onVip} is at the VIP, which it is to decide on`, "Give the members' own addresses.");
  const plain = endpoints.find((each) => each.startsWith("http:"));
  if (plain && hasFiles)
    report.warn(source, `${plain} is not https, so the certificates are not used for it`, "Write https.");
  if (isGiven(merged, "etcd-cert-file") !== isGiven(merged, "etcd-key-file")) {
    const given = isGiven(merged, "etcd-cert-file") ? "etcd-cert-file" : "etcd-key-file";
    report.error(sourceOf(merged, given), "a certificate and its key go together", "Give both, or neither.");
  }
  if (waysOf(merged).vip !== "link")
    report.warn(source, "it has no effect on an address that every node routes", "Remove it.");
  for (const name of ["kubeconfig", "api-server"] as const)
    if (origins[name]) report.warn(sourceOf(merged, name), "it has no effect under the etcd election", "Remove it.");
  return {
    kind: "etcd",
    name: values["etcd-election"] ?? `${lease.leaseNamespace ?? lease.fallbackNamespace}-${lease.leaseName}`,
    endpoints,
    caFile: values["etcd-ca-file"],
    certFile: values["etcd-cert-file"],
    keyFile: values["etcd-key-file"],
    strict: lease.strict,
    leaseSeconds: lease.leaseSeconds,
    retrySeconds: lease.retrySeconds,
  };
}

export function warnOfIdleEtcd(merged: Merged, report: Report): void {
  for (const name of Object.keys(ETCD) as Name[])
    if (merged.origins[name] && !merged.refused.has("election"))
      report.warn(sourceOf(merged, name), "it has no effect without the etcd election", "Choose that, or remove it.");
}
