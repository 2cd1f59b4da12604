import { formatSelector, type Labels, matches, matchesAny, type Selector } from "../../../base/selector.ts";
import { isBefore } from "../../../base/version.ts";
import type { Announcer } from "../../model/addresses.ts";
import type { Model } from "../../model/model.ts";
import { isComplete } from "../../model/model.ts";
import type { NodeFact, Placement } from "../../model/nodes.ts";
import type { Check, Fault } from "../check.ts";
import { admits, tolerates } from "./scheduling.ts";

const ROLE = "node-role.kubernetes.io/control-plane";
const OLD_ROLE = "node-role.kubernetes.io/master";

type Placed = Announcer & { readonly placement: Placement };

/** The workloads that hold the API's VIP. */
function holdersIn(model: Model): Placed[] {
  return model
    .all("announcers")
    .filter((each): each is Placed => each.placement !== undefined && each.vips.some(({ forApi }) => forApi));
}

/** The role labels that the distribution gives a server. Undefined if that is not known. */
function serverLabels(model: Model): { labels: Labels; giver: string } | undefined {
  const releases = model.all("releases");
  const givers = new Set(releases.flatMap(({ distribution }) => distribution ?? []));
  const [giver] = givers;
  if (giver === undefined || givers.size > 1) return undefined;
  if (giver !== "kubeadm") return { giver, labels: { [ROLE]: "true", [OLD_ROLE]: "true" } };
  const isRecent = releases.some(({ version }) => version.value && !isBefore(version.value, [1, 24, 0]));
  return { giver, labels: isRecent ? { [ROLE]: "" } : { [ROLE]: "", [OLD_ROLE]: "" } };
}

function onRoles(selector: Selector): Selector {
  return selector.filter(({ key }) => key === ROLE || key === OLD_ROLE);
}

function amongNodes({ program, placement }: Placed, servers: readonly NodeFact[], model: Model): Fault | undefined {
  if (servers.some((node) => admits(placement, node))) return undefined;
  const selected = servers.find(({ live }) => matchesAny(placement.selectors, live?.labels ?? {}));
  const taint = selected?.live?.taints.find((each) => !tolerates(placement, each));
  const runsNowhere = !model.all("nodes").some((node) => admits(placement, node));
  return {
    severity: runsNowhere && isComplete(model, "Node") ? "error" : "warning",
    at: placement.at,
    message: taint
      ? `${program} does not tolerate the servers' taint ${taint.key}, so it runs on none of them.`
      : `${program} selects ${placement.selectors.map(formatSelector).join(" or ") || placement.nodeName}, which no server matches.`,
    fix: taint
      ? `Add a toleration with key: ${taint.key} and operator: Exists.`
      : `Require only that the label ${ROLE} exists.`,
  };
}

function byLabels({ program, placement }: Placed, model: Model): Fault | undefined {
  const known = serverLabels(model);
  const { selectors, at } = placement;
  if (!known || selectors.length === 0 || selectors.some((each) => matches(onRoles(each), known.labels)))
    return undefined;
  const given = Object.entries(known.labels).map(([key, value]) => `${key}="${value}"`);
  return {
    severity: "warning",
    at,
    message: `${program} selects ${selectors.map(formatSelector).join(" or ")}, but ${known.giver} labels its servers ${given.join(" and ")}.`,
    fix: `Require only that the label ${ROLE} exists.`,
  };
}

export const runsOnNoServer: Check = {
  id: "announcer-on-no-server",
  title: "The workload that holds the API's VIP can run on no server",
  explanation:
    "Its node selector or the servers' taints keep it off every node that has an API server. The role label is empty under kubeadm and true under k3s and RKE2, and kubeadm dropped the master label in 1.24.",
  *find(model) {
    const servers = model.all("nodes").filter(({ live, role }) => live && role === "server");
    for (const holder of holdersIn(model)) {
      const fault = servers.length > 0 ? amongNodes(holder, servers, model) : byLabels(holder, model);
      if (fault) yield fault;
    }
  },
};

export const vipOnWorkers: Check = {
  id: "api-vip-on-workers",
  title: "A worker can take the API's VIP",
  explanation:
    "kube-vip does not check that the holder runs an API server. When a worker wins the Lease, connections to the VIP are refused until it happens to move again.",
  *find(model) {
    const workers = model.all("nodes").filter(({ role }) => role === "agent");
    const live = workers.filter((node) => node.live);
    for (const { announcer, forwards } of model.all("kubeVipRuns")) {
      const { placement, vips, access, methods, hosts } = announcer;
      const [vip] = vips;
      // Through loopback a worker finds no API server, and so never wins.
      const mayWin = access?.via.value === "cluster-ip" || access?.via.value === "address";
      if (!placement || !vip || forwards || hosts || !mayWin || methods[0]?.value === "table") continue;
      const isAnywhere = placement.selectors.length === 0 && !placement.nodeName;
      const worker = live.length === 0 && isAnywhere ? workers[0] : live.find((node) => admits(placement, node));
      if (!worker) continue;
      yield {
        severity: "warning",
        at: placement.at,
        message: `kube-vip also runs on workers${worker.name ? `, such as ${worker.name}` : ""}, where no API server answers on ${vip.value}.`,
        fix: `Add a node affinity that requires the label ${ROLE} to exist.`,
        related: [worker.at],
      };
    }
  },
};
