import { canonicalHost } from "../../model/nodes.ts";
import { spell } from "../../model/setting.ts";
import type { Check } from "../check.ts";
import { endpointsOf, hostsOf, isKubeadm, isRunning, raisedEarly } from "./evidence.ts";

export const dialsOwnVip: Check = {
  id: "api-through-own-vip",
  title: "kube-vip reaches the API through the VIP that it is to raise",
  explanation:
    "kube-vip takes a Lease before it raises the VIP. If it dials the API at that VIP, nobody can take the Lease once the address is down, and it stays down.",
  *find(model) {
    for (const run of model.all("kubeVipRuns")) {
      const { access } = run.announcer;
      if (!access?.needsLease || access.host === undefined || !hostsOf(run).includes(access.host)) continue;
      const local = access.via.knob.name.endsWith("kubernetes_addr") ? "https://127.0.0.1:6443" : "127.0.0.1";
      yield {
        severity: "error",
        at: access.via.at,
        message: `kube-vip dials the API at ${access.host}, which it raises only after the API has given it a Lease.`,
        fix: `Set ${spell(access.via, local)}, or the node's own address.`,
        about: [access.host],
      };
    }
  },
};

export const clusterIpLoop: Check = {
  id: "cluster-ip-loop",
  title: "The VIP waits for the CNI, which waits for the VIP",
  explanation:
    "Without kube-proxy, only the CNI can make the API's ClusterIP work. If kube-vip dials the ClusterIP while the CNI dials the VIP, neither starts. One of them must use a node's own API server, as buoy does.",
  *find(model) {
    const modes = model.all("kubeProxies").map(({ mode }) => mode);
    const isOff = modes.some(({ value }) => value === "none");
    const mayBeOff = isOff || modes.every(({ value }) => value === undefined);
    const cnis = new Map(
      model
        .all("cnis")
        .flatMap((cni) =>
          cni.apiHost?.value && (isOff || cni.replacesKubeProxy?.value)
            ? [[canonicalHost(cni.apiHost.value), cni]]
            : [],
        ),
    );
    for (const run of mayBeOff ? model.all("kubeVipRuns") : []) {
      const { access } = run.announcer;
      const host = hostsOf(run).find((each) => cnis.has(each) && !raisedEarly(model).has(each));
      const cni = host === undefined ? undefined : cnis.get(host);
      if (!host || !cni || !access?.needsLease || access.via.value !== "cluster-ip") continue;
      yield {
        severity: isOff ? "error" : "warning",
        at: access.via.at,
        message: `${isOff ? "There is no kube-proxy, so" : "Unless kube-proxy runs too,"} kube-vip needs ${cni.name} to reach the API's ClusterIP, while ${cni.name} reaches the API through kube-vip's ${host}.`,
        fix: `Set ${spell(access.via, "127.0.0.1")}, and KUBERNETES_SERVICE_PORT to the API server's port.`,
        related: [cni.apiHost?.at ?? cni.at],
        about: [host],
      };
    }
  },
};

export const endpointNeedsCluster: Check = {
  id: "endpoint-needs-cluster",
  title: "kubeadm's endpoint is an address that only a running cluster can raise",
  explanation:
    "Under kubeadm the kubelets reach the API through the endpoint, and so learn of no DaemonSet or Service until it is up. An endpoint that one of those provides hangs kubeadm init, and keeps the cluster down after all its servers restart. It takes a static pod or a systemd unit.",
  *find(model) {
    if (!isKubeadm(model)) return;
    const byWorkload = model
      .all("kubeVipRuns")
      .flatMap((run) => hostsOf(run).map((host) => ({ host, at: run.announcer.at, what: "kube-vip, as a workload," })));
    const byService = model
      .all("services")
      .flatMap(({ name, requested }) =>
        requested.map(({ value, at }) => ({ host: value, at, what: `the Service ${name},` })),
      );
    const outcome = isRunning(model)
      ? "the cluster cannot come back after all its servers restart"
      : "kubeadm init cannot finish";
    for (const { host, at, what } of [...byWorkload, ...byService]) {
      const endpoint = endpointsOf(model).get(host);
      if (!endpoint || raisedEarly(model).has(host)) continue;
      yield {
        severity: "warning",
        at,
        message: `The endpoint ${host} comes from ${what} which needs the cluster to be up, so ${outcome} unless something else raises it first.`,
        fix: "Hold the endpoint from a static pod on each server.",
        related: [endpoint.host.at],
        about: [host],
      };
    }
  },
};

export const noFirstServer: Check = {
  id: "every-server-joins",
  title: "Every k3s or RKE2 server joins through the VIP",
  explanation:
    "The first server must start a cluster of its own. If it too is told to join through a VIP that a DaemonSet raises, there is nothing to join, and no DaemonSet.",
  *find(model) {
    const joins = model
      .all("endpoints")
      .filter(({ use, role, host }) => use === "join" && role === "server" && !host.isDefault);
    // Only an inventory says that these are all of the servers.
    const runs = model.all("kubeVipRuns").filter(({ announcer }) => announcer.hosts?.length);
    const servers = new Set(runs.flatMap(({ announcer }) => announcer.hosts ?? []));
    for (const run of runs) {
      if (run.announcer.access?.form !== "workload" || isRunning(model)) continue;
      const through = joins.filter(({ host }) => hostsOf(run).includes(canonicalHost(host.value)));
      const [first] = through;
      if (!first || through.length < servers.size) continue;
      const { host } = first;
      yield {
        severity: "error",
        at: host.at,
        message: `Every server is told to join through ${host.value}, which kube-vip raises only once a server is up.`,
        fix: `Leave ${host.knob.name} out on the first server.`,
        about: [canonicalHost(host.value)],
      };
    }
  },
};
