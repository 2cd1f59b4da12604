import { API_PORT, resolveBalance } from "./balance.ts";
import { resolveEtcd, warnOfIdleEtcd } from "./etcd.ts";
import type { KubeVipExtras } from "./kube-vip/read.ts";
import { isGiven, type Merged, sourceOf } from "./merge.ts";
import { resolveMesh } from "./mesh.ts";
import { describeSource, type Report } from "./report.ts";
import { resolveRouting, waysOf } from "./routing.ts";
import { type Name, SETTINGS } from "./schema.ts";
import { resolveServices, wantsServices } from "./services.ts";
import type { Check, Election, KubernetesElection, Settings } from "./settings.ts";
import { fitTimers, shortestDeadline, type Timers } from "./timers.ts";
import { resolveVipSource } from "./vip-source.ts";
import { impliesVrrp, resolveVrrp } from "./vrrp.ts";

const USE_KUBERNETES = "Use --election kubernetes, or remove this setting.";

/** The rules between settings, and the defaults that depend on others. */
export function resolve(merged: Merged, extras: KubeVipExtras, report: Report): Omit<Settings, "vips" | "nodeName"> {
  const { mode, values, refused } = merged;
  // A refused election or kubeconfig counts as kubernetes, which draws no complaints about the other settings.
  const impliesKubernetes =
    mode === "manager" || wantsServices(merged) || isGiven(merged, "kubeconfig") || refused.has("election");
  const usual = impliesKubernetes ? "kubernetes" : isGiven(merged, "etcd-endpoints") ? "etcd" : "link";
  const kind = values.election ?? (impliesVrrp(merged) ? "vrrp" : usual);
  if (kind !== "etcd") warnOfIdleEtcd(merged, report);
  const timers = kind === "kubernetes" || kind === "etcd" ? resolveTimers(merged, report) : undefined;
  const port = values.port ?? (kind === "kubernetes" || (kind === "etcd" && mode === "manager") ? API_PORT : undefined);
  const lease = timers && kubernetesElection(merged, timers, extras, report);
  const check = resolveCheck(merged, kind, port, report);
  return {
    balance: resolveBalance(merged, { election: kind, port, check, kubeVipPort: extras.balancePort }, report),
    services: resolveServices(
      merged,
      { election: kind, way: waysOf(merged).services, writesStatus: extras.writesStatus },
      report,
    ),
    routing: resolveRouting(merged, extras.routing, report),
    ...resolveMesh(merged, { election: kind, port }, report),
    vipSource: resolveVipSource(merged, kind, report),
    interface: values.interface,
    allowUnnumbered: values["allow-unnumbered"],
    leftoverPrefixes: extras.leftoverPrefixes,
    nodeLabels: values["node-labels"] || undefined,
    clusterName: values["cluster-name"],
    election:
      resolveVrrp(merged, kind, report) ??
      (lease && kind === "etcd" ? resolveEtcd(merged, lease, report) : (lease ?? linkElection(merged, report))),
    port,
    check,
    preference: values.preference,
    deadAfterMs: values["dead-after"],
    announceEveryMs: values["announce-every"],
    fenceSeconds: timers?.deadline ?? values["renew-deadline"],
    arpProxies: values["arp-proxy"] ?? [],
    keyFile: values["key-file"],
    ...resolveListeners(merged, extras, report),
    kubeVipMetrics: mode === "manager" || undefined,
    log: { level: values["log-level"], format: values["log-format"] },
    dryRun: values["dry-run"],
  };
}

function resolveTimers(merged: Merged, report: Report): Timers {
  const { values, origins } = merged;
  const given = (name: "lease-duration" | "renew-deadline" | "retry-period"): number | undefined =>
    origins[name] && values[name];
  const timers = fitTimers(
    { duration: given("lease-duration"), deadline: given("renew-deadline"), retry: given("retry-period") },
    { duration: values["lease-duration"], deadline: values["renew-deadline"], retry: values["retry-period"] },
  );
  const { duration, deadline, retry } = timers;
  const from = (name: Name): string => describeSource(sourceOf(merged, name));
  if (duration <= deadline) {
    const reason = origins["renew-deadline"] ? from("renew-deadline") : `the least that ${from("retry-period")} allows`;
    report.error(
      sourceOf(merged, "lease-duration"),
      `a Lease of ${duration} s must outlast the renew deadline of ${deadline} s (${reason})`,
      `Raise it to ${deadline + 1} or more, or lower the other.`,
    );
  }
  if (deadline < shortestDeadline(retry)) {
    report.error(
      sourceOf(merged, "renew-deadline"),
      `a deadline of ${deadline} s must be above 1.2 times the retry period of ${retry} s (${from("retry-period")})`,
      `Raise it to ${shortestDeadline(retry)} or more, or lower the retry period.`,
    );
  }
  return timers;
}

function linkElection(merged: Merged, report: Report): Election {
  if (merged.values.strict)
    report.error(sourceOf(merged, "strict"), "it needs the kubernetes election, or etcd's", USE_KUBERNETES);
  for (const [name, setting] of SETTINGS) {
    const origin = merged.origins[name];
    if (origin && setting.election)
      report.warn(origin.source, "it has no effect under the link election", USE_KUBERNETES);
  }
  return { kind: "link" };
}

function kubernetesElection(merged: Merged, timers: Timers, extras: KubeVipExtras, report: Report): KubernetesElection {
  const { values } = merged;
  return {
    kind: "kubernetes",
    strict: values.strict,
    kubeconfig: values.kubeconfig,
    apiServer: values["api-server"],
    leaseName: values["lease-name"].name,
    leaseNamespace: resolveNamespace(merged, report),
    fallbackNamespace: extras.fallbackNamespace,
    leaseAnnotations: extras.leaseAnnotations,
    leaseSeconds: timers.duration,
    retrySeconds: timers.retry,
  };
}

function resolveNamespace({ values, origins }: Merged, report: Report): string | undefined {
  const [prefix, named] = [values["lease-name"].namespace, values["lease-namespace"]];
  const [prefixOrigin, namedOrigin] = [origins["lease-name"], origins["lease-namespace"]];
  if (!prefix || !prefixOrigin || !namedOrigin || prefix === named) return named ?? prefix;
  if (prefixOrigin.rank === namedOrigin.rank) {
    const message = `it says ${named}, but ${describeSource(prefixOrigin.source)} says ${prefix}`;
    report.error(namedOrigin.source, message, "Name the namespace once.");
  }
  return prefixOrigin.rank < namedOrigin.rank ? prefix : named;
}

function resolveCheck(merged: Merged, election: Election["kind"], port: number | undefined, report: Report): Check {
  const { values, origins, refused } = merged;
  const [url, caFile] = [values["check-url"], values["check-ca-file"]];
  if (caFile !== undefined && !url?.startsWith("https:") && !refused.has("check-url")) {
    report.warn(sourceOf(merged, "check-ca-file"), "it has no effect without an https --check-url", "Remove it.");
  }
  if (values.check === "auto") {
    if (url !== undefined) return { kind: "url", url, caFile };
    if (port === undefined) return { kind: "none" };
    return { kind: election === "kubernetes" ? "api-server" : "tcp", port };
  }
  const source = sourceOf(merged, "check");
  if (origins["check-url"]) {
    const message = `it has no effect, since ${describeSource(source)} is ${values.check}`;
    report.warn(origins["check-url"].source, message, "Remove one of the two.");
  }
  if (values.check === "api-server" && election !== "kubernetes") {
    report.error(
      source,
      "the api-server check needs the kubernetes election",
      "Add --election kubernetes, or use --check-url.",
    );
  } else if (values.check === "tcp" && port === undefined && !refused.has("port")) {
    report.error(source, "the tcp check has no port to connect to", "Add --port.");
  }
  return values.check === "none" || port === undefined ? { kind: "none" } : { kind: values.check, port };
}

function resolveListeners(merged: Merged, extras: KubeVipExtras, report: Report): Pick<Settings, "listen" | "web"> {
  const listen = withHealthPort(merged.values.listen, extras.healthPort);
  const [web] = merged.values.web;
  if (web && listen.some(({ port }) => port === web.port)) {
    const message = `port ${web.port} is that of the metrics or the probes`;
    report.error(sourceOf(merged, "web"), message, "Give the page a port of its own.");
  }
  return { listen, web };
}

/** kube-vip's health port is on every address, so it replaces a listener on the same port. */
function withHealthPort(listen: Settings["listen"], port: number | undefined): Settings["listen"] {
  return port === undefined ? listen : [...listen.filter((each) => each.port !== port), { host: undefined, port }];
}
