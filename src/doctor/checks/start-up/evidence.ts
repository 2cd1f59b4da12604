import type { KubeVipRun } from "../../model/launches.ts";
import { view } from "../../model/model.ts";
import type { Endpoint } from "../../model/nodes.ts";
import { canonicalHost } from "../../model/nodes.ts";

/** The addresses or the name that it holds for the API. */
export function hostsOf({ address, controlPlane }: KubeVipRun): string[] {
  return controlPlane.value && address.value ? address.value.split(",").map((each) => canonicalHost(each.trim())) : [];
}

/** The cluster's declared endpoints, by host. */
export const endpointsOf = view(
  (model): ReadonlyMap<string, Endpoint> =>
    new Map(
      model
        .all("endpoints")
        .flatMap((each) => (each.use === "cluster" ? [[canonicalHost(each.host.value), each]] : [])),
    ),
);

export const isRunning = view(
  (model) => model.all("nodes").some(({ live }) => live) || model.all("kubeVipRuns").some(({ isLive }) => isLive),
);

export const isKubeadm = view((model) => {
  const distributions = model.all("releases").flatMap(({ distribution }) => distribution ?? []);
  return distributions.length > 0 && distributions.every((each) => each === "kubeadm");
});

/** The addresses that something can raise before Kubernetes runs. */
export const raisedEarly = view(
  (model): ReadonlySet<string> =>
    new Set([
      ...model
        .all("announcers")
        .flatMap(({ access, vips }) => (access?.form === "workload" ? [] : vips.map(({ value }) => value))),
      ...model.all("kubeVipRuns").flatMap((run) => (run.announcer.access?.form === "workload" ? [] : hostsOf(run))),
    ]),
);
