import { formatSelector, type Requirement, type Selector } from "../../../base/selector.ts";
import { isComplete, type Model, view } from "../../model/model.ts";
import type { Placement, Taint } from "../../model/nodes.ts";
import type { Service, Workload } from "../../model/services.ts";
import { spell } from "../../model/setting.ts";
import type { Check, Fault } from "../check.ts";
import { admits, areDisjoint, tolerates } from "../launches/scheduling.ts";
import { enumerate } from "../wording.ts";
import { about, keyOf, kubeVipAnnotation } from "./common.ts";
import { advertisedFrom, nodesOf, reachOf, speakersOf } from "./eligibility.ts";
import { type Backed, backedServices, liveEndpoints, nameOf } from "./pods.ts";
import { electingKubeVip, type ServiceAnnouncer } from "./servers.ts";

const SERVER_ROLE = /^node-role\.kubernetes\.io\/(?:control-plane|master)$/;
/** Lists of node selectors that are longer than this are not compared with each other. */
const MAX_TERMS = 64;
const SERVER_TAINT: Taint = { key: "node-role.kubernetes.io/control-plane", value: "", effect: "NoSchedule" };

function everyTerm({ selectors }: Placement, test: (requirement: Requirement) => boolean): boolean {
  return selectors.length > 0 && selectors.every((selector) => selector.some(test));
}

function isOnServers({ placement, access, vips }: ServiceAnnouncer): boolean {
  if (access?.form === "static-pod") return vips.some(({ forApi }) => forApi);
  return placement !== undefined && selectsServers(placement);
}

function selectsServers(placement: Placement): boolean {
  return everyTerm(placement, ({ key, operator }) => SERVER_ROLE.test(key) && /^(?:In|Exists)$/.test(operator));
}

function shunsServers({ placement }: Workload): boolean {
  return everyTerm(placement, ({ key, operator }) =>
    SERVER_ROLE.test(key)
      ? /^(?:NotIn|DoesNotExist)$/.test(operator)
      : key === "node-role.kubernetes.io/worker" && /^(?:In|Exists)$/.test(operator),
  );
}

function apart(service: Service, severity: Fault["severity"], announcer: ServiceAnnouncer, where: string): Fault {
  return about(service, {
    severity,
    at: service.policy.at,
    message: `Service ${keyOf(service)} has the Local traffic policy, which needs a pod on the announcing node, but ${announcer.program} ${where}.`,
    fix: `Set ${spell(service.policy, "Cluster")}, or let ${announcer.program} announce from the nodes of the pods.`,
    related: [announcer.at],
  });
}

function apartOnNodes(backed: Backed, announcers: readonly ServiceAnnouncer[], model: Model): Fault[] {
  const { service, workloads = [] } = backed;
  const [announcer] = announcers;
  const running = liveEndpoints(backed)?.flatMap(({ node, ready }) => (ready && node) || []);
  const all = nodesOf(model);
  const hosts =
    running ?? all.filter((node) => workloads.some(({ placement }) => admits(placement, node))).map(({ name }) => name);
  const reaches = announcers.map((each) => reachOf(model).get(each)?.nodes ?? new Set<string>());
  const [usable] = reaches.filter(({ size }) => size > 0);
  if (!announcer || !usable || hosts.length === 0 || hosts.some((host) => reaches.some((nodes) => nodes.has(host))))
    return [];
  // A dump of some Nodes says nothing of the others.
  if (running && !all.some(({ name }) => running.includes(name))) return [];
  const where = `announces only from ${enumerate(usable)}, and the pods ${running ? "are" : "can run only"} on ${enumerate(hosts)}`;
  return [apart(service, isComplete(model, "Node") ? "error" : "warning", announcer, where)];
}

function apartByRole(
  { service, workloads = [] }: Backed,
  announcers: readonly ServiceAnnouncer[],
  model: Model,
): Fault[] {
  const [[announcer], [workload]] = [announcers, workloads];
  if (!announcer || !workload) return [];
  const limitOf = ({ program, placement }: ServiceAnnouncer): readonly Selector[] =>
    (advertisedFrom(model).get(program)?.selectors ?? placement?.selectors ?? []).slice(0, MAX_TERMS + 1);
  const isApart = (each: ServiceAnnouncer): boolean =>
    limitOf(each).length <= MAX_TERMS &&
    workloads.every(({ placement }) => areDisjoint(limitOf(each), placement.selectors));
  if (!announcers.every(isOnServers)) {
    if (!announcers.every(isApart)) return [];
    const [ours, theirs] = [limitOf(announcer), workload.placement.selectors].map((each) =>
      enumerate(each.map(formatSelector)),
    );
    return [
      apart(
        service,
        "warning",
        announcer,
        `announces only from nodes with ${ours}, and ${nameOf(workload)} runs only on those with ${theirs}`,
      ),
    ];
  }
  const where = `runs only on control-plane nodes, and ${nameOf(workload)}`;
  if (workloads.every(shunsServers)) return [apart(service, "warning", announcer, `${where} keeps its pods off them`)];
  if (workloads.some(({ placement }) => placement.nodeName || tolerates(placement, SERVER_TAINT))) return [];
  if (workloads.some(({ placement }) => selectsServers(placement))) return [];
  if (hasWorkers(model) && !usesKubeadm(model))
    return [apart(service, "warning", announcer, `${where} may be put on a worker`)];
  // Only kubeadm taints them unasked.
  const isTainted = announcer.access?.form === "static-pod" || usesKubeadm(model);
  return [
    apart(
      service,
      isTainted ? "warning" : "info",
      announcer,
      `${where} cannot run there ${isTainted ? "under kubeadm's taint" : "if they are tainted"}`,
    ),
  ];
}

const hasWorkers = view((model) => model.all("nodes").some(({ role }) => role === "agent"));
const usesKubeadm = view((model) => model.all("releases").some(({ distribution }) => distribution === "kubeadm"));

function localServices(model: Model): Backed[] {
  return backedServices(model).filter(({ service }) => service.policy.value === "Local");
}

function withOneLeader({ service, workloads = [] }: Backed, model: Model): Fault[] {
  const announcer = electingKubeVip(service, model);
  const perService = announcer?.services.perService;
  if (!announcer || perService?.value !== false || kubeVipAnnotation(service, "forcePerServiceElection") === "true")
    return [];
  const isEverywhere =
    workloads.some(({ kind }) => kind === "DaemonSet") || reachOf(model).get(announcer)?.nodes.size === 1;
  // A chart may make a DaemonSet.
  if (isEverywhere || service.isFromChart) return [];
  return [
    about(service, {
      severity: "warning",
      at: service.policy.at,
      message: `Service ${keyOf(service)} has the Local traffic policy, but kube-vip elects one node for all Services, so the address works only while a pod happens to be on that node.`,
      fix: `Set ${spell(perService, true)} for kube-vip, or ${spell(service.policy, "Cluster")} on the Service.`,
      related: [perService.at],
    }),
  ];
}

export const checks: readonly Check[] = [
  {
    id: "local-traffic-misses-pods",
    title: "A Service with the Local policy has no pod on an announcing node",
    explanation:
      "With externalTrafficPolicy: Local, a node passes traffic only to its own pods, so only such a node may announce the address. If the announcer runs on control-plane nodes and the pods on workers, the Service stays pending or times out. The Cluster policy forwards between nodes, at the price of the client's address.",
    hides: ["service-pending", "local-traffic-one-leader", "service-backends-on-one-node"],
    find: (model) =>
      localServices(model).flatMap((backed) =>
        (nodesOf(model).length > 0 ? apartOnNodes : apartByRole)(backed, speakersOf(backed.service, model), model),
      ),
  },
  {
    id: "local-traffic-one-leader",
    title: "The Local policy is used under kube-vip's single election",
    explanation:
      "Without svc_election, one kube-vip holds the addresses of all Services, wherever their pods are. A Service with externalTrafficPolicy: Local is then served only while it has a pod on that node. With svc_election, only the nodes that have a pod stand for its address.",
    hides: ["service-pending"],
    find: (model) => localServices(model).flatMap((backed) => withOneLeader(backed, model)),
  },
];
