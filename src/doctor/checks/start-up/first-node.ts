import { parseIp } from "../../../base/address.ts";
import { isBefore } from "../../../base/version.ts";
import type { KubeVipRun } from "../../model/launches.ts";
import { type Model, type Severity, view } from "../../model/model.ts";
import type { Check, Fault } from "../check.ts";
import { endpointsOf, hostsOf, isKubeadm, isRunning } from "./evidence.ts";

const BY_HAND =
  "While kubeadm init runs, set the first node's hostPath to /etc/kubernetes/super-admin.conf, and leave the mountPath and the other nodes as they are. buoy needs no such step.";

function mounts({ announcer: { access } }: KubeVipRun, file: string): boolean {
  return access?.kubeconfig.value?.endsWith(`/${file}`) ?? false;
}

function heldWith(file: string): (model: Model) => ReadonlySet<string> {
  return view((model) => new Set(model.all("kubeVipRuns").flatMap((run) => (mounts(run, file) ? hostsOf(run) : []))));
}

const withAdmin = heldWith("admin.conf");
const withSuperAdmin = heldWith("super-admin.conf");

/** An upgrade leaves several releases in view, and the cluster began with the oldest. */
const firstRelease = view((model) =>
  model
    .all("releases")
    .flatMap(({ version }) => (version.value ? [{ ...version, value: version.value }] : []))
    .sort((a, b) => (isBefore(a.value, b.value) ? -1 : 1))
    .at(0),
);

function deadlock(run: KubeVipRun, model: Model): Fault | undefined {
  const { access } = run.announcer;
  const hosts = hostsOf(run);
  const release = firstRelease(model);
  if (!access?.needsLease || access.form === "workload" || !mounts(run, "admin.conf") || hosts.length === 0)
    return undefined;
  if ((release && isBefore(release.value, [1, 29, 0])) || hosts.some((host) => withSuperAdmin(model).has(host)))
    return undefined;

  const endpoints = endpointsOf(model);
  const endpoint = hosts.map((host) => endpoints.get(host)).find(Boolean);
  // An endpoint that is a name probably leads to the VIP. An installer says so if it has any.
  const mayBeEndpoint = [...endpoints.keys()].some((host) => !parseIp(host));
  if (!endpoint && !mayBeEndpoint && (endpoints.size > 0 || run.isOnEveryServer)) return undefined;

  const isKnown = release !== undefined && isKubeadm(model) && (endpoint !== undefined || mayBeEndpoint);
  // A kubeadm configuration that names no release gets the newest.
  const isLikely = isKubeadm(model) && endpoint !== undefined && !run.isOnEveryServer;
  const severity: Severity = !isKnown
    ? isLikely
      ? "warning"
      : "info"
    : endpoint && run.isOnEveryServer
      ? "error"
      : "warning";
  const since = release ? `Under Kubernetes ${release.value.join(".")}` : "From Kubernetes 1.29";
  const condition =
    severity === "error" ? "" : ` if it has this manifest${endpoint ? "" : " and the VIP is the endpoint"}`;
  return {
    severity,
    at: access.firstNodeFix?.at ?? access.kubeconfig.at,
    message: `${since}, admin.conf has no rights until kubeadm init grants them through ${hosts[0]}, which kube-vip raises only once admin.conf can take a Lease, so the first node hangs${condition}.`,
    fix: access.firstNodeFix?.fix ?? BY_HAND,
    related: [release?.at, endpoint?.host.at].filter((each) => each !== undefined),
    about: hosts,
  };
}

export const firstNodeDeadlock: Check = {
  id: "first-node-deadlock",
  title: "kubeadm init and kube-vip each wait for the other",
  explanation:
    "From Kubernetes 1.29, admin.conf has no rights until kubeadm init binds them, which it does through the cluster's endpoint. If that is a VIP that kube-vip raises only after taking a Lease with admin.conf, neither can go first, and the log says that leases are forbidden. The first node must use super-admin.conf until it is initialised. buoy raises the VIP without any rights.",
  find(model) {
    if (isRunning(model) || model.all("firstNodeSwaps").length > 0) return [];
    return model.all("kubeVipRuns").flatMap((run) => deadlock(run, model) ?? []);
  },
};

export const superAdminMissing: Check = {
  id: "super-admin-conf-missing",
  title: "kube-vip mounts super-admin.conf on nodes that do not have it",
  explanation:
    "Only kubeadm init writes super-admin.conf, and only from Kubernetes 1.29. On a node that joined, kube-vip finds no kubeconfig there and keeps failing, so the VIP cannot leave the first node.",
  *find(model) {
    if (model.all("firstNodeSwaps").length > 0) return;
    const versions = model.all("releases").flatMap(({ version }) => (version.value ? [version.value] : []));
    const isTooOld = isKubeadm(model) && versions.length > 0 && versions.every((each) => isBefore(each, [1, 29, 0]));
    for (const run of model.all("kubeVipRuns")) {
      const { access, hosts } = run.announcer;
      // An installer that knows its hosts picks the file for each of them.
      if (!access || !mounts(run, "super-admin.conf") || access.kubeconfig.isDefault || hosts) continue;
      if (!isTooOld && hostsOf(run).some((host) => withAdmin(model).has(host))) continue;
      const isEverywhere = run.isOnEveryServer || access.form === "workload";
      yield {
        severity: isTooOld || isEverywhere ? "warning" : "info",
        at: access.kubeconfig.at,
        message: isTooOld
          ? "kubeadm writes no super-admin.conf before Kubernetes 1.29, so kube-vip gets no kubeconfig."
          : "Servers that join have no super-admin.conf, so with this manifest they cannot take over the VIP.",
        fix: `Set the hostPath to /etc/kubernetes/admin.conf${isTooOld ? "" : " everywhere but on the first node during kubeadm init"}.`,
      };
    }
  },
};
