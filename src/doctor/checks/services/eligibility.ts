import { formatSelector, type Labels, labelOf, matchesAny, type Selector } from "../../../base/selector.ts";
import { isComplete, type Model, view } from "../../model/model.ts";
import type { LiveNode, NodeFact } from "../../model/nodes.ts";
import type { Service } from "../../model/services.ts";
import { isUnset, knob, type Place, spell } from "../../model/setting.ts";
import type { Check, Fault } from "../check.ts";
import { admits } from "../launches/scheduling.ts";
import { enumerate } from "../wording.ts";
import { keyOf } from "./common.ts";
import { announcersOf, type ServiceAnnouncer, serversOf } from "./servers.ts";

type Node = NodeFact & { readonly name: string; readonly live: LiveNode };

const EXCLUDED = "node.kubernetes.io/exclude-from-external-load-balancers";

/** The Node objects that have a status, and so are more than a patch of labels. */
export const nodesOf = view((model): readonly Node[] => {
  const nodes = model.all("nodes").filter((node): node is Node => node.live !== undefined && node.addresses.length > 0);
  return [...new Map(nodes.map((node) => [node.name, node])).values()];
});

/** MetalLB's advertisements, in files, stand for the speaker that reads them. */
const impliedSpeakers = view((model): ServiceAnnouncer[] => {
  const resource = model
    .all("definitions")
    .find(({ program, kind }) => program === "MetalLB" && kind.endsWith("Advertisement"));
  const isSeen = [model.all("metallbInstalls"), model.all("buoyServices"), model.all("completeKinds")].some(
    ({ length }) => length > 0,
  );
  if (!resource || isSeen || serversOf(model).announcers.some(({ program }) => program === "MetalLB")) return [];
  const { at } = resource;
  const on = {
    value: true,
    at,
    knob: knob("speaker.ignoreExcludeLB", "speaker.ignoreExcludeLB: true in MetalLB's Helm values"),
  };
  const services = { enabled: on, className: { ...on, value: undefined }, takesClassless: true, honoursExclusion: on };
  return [{ program: "MetalLB", at, methods: [], vips: [], services }];
});

export function speakersOf(service: Service, model: Model): ServiceAnnouncer[] {
  const isPlain = !service.onlyExternal && isUnset(service.className);
  return [...announcersOf(service, model), ...(isPlain ? impliedSpeakers(model) : [])];
}

interface Bar {
  readonly at: Place;
  /** What follows "because". */
  readonly reason: string;
  readonly fix: string;
}

/** The node selectors of the program's advertisements, of which any one will do. */
export const advertisedFrom = view((model) => {
  const limits = new Map<string, { at: Place; selectors: Selector[] }>();
  for (const { program, at, nodeSelectors } of model.all("advertisements")) {
    const { selectors = [] } = limits.get(program) ?? {};
    selectors.push(...(nodeSelectors.length > 0 ? nodeSelectors : [[]]));
    limits.set(program, { at, selectors });
  }
  return limits;
});

function unselected(program: string, labels: Labels, model: Model): Bar | undefined {
  const limit = advertisedFrom(model).get(program);
  if (!limit || matchesAny(limit.selectors, labels)) return undefined;
  const reason = `its advertisements select only nodes with ${enumerate(limit.selectors.map(formatSelector))}`;
  return { at: limit.at, reason, fix: "Label the nodes to match, or remove the node selector." };
}

/** Why the announcer will not use the node, if it will not. */
function barOf({ program, placement, services, access }: ServiceAnnouncer, node: Node, model: Model): Bar | undefined {
  if (placement && access?.form !== "static-pod" && !admits(placement, node))
    return {
      at: placement.at,
      reason: `its node selector and tolerations keep it off ${node.name}`,
      fix: `Give ${program} a node selector and tolerations that the nodes satisfy.`,
    };
  const { honoursExclusion } = services;
  if (honoursExclusion?.value && labelOf(node.live.labels, EXCLUDED) !== undefined)
    return {
      at: node.at,
      reason: `${node.name} has the label ${EXCLUDED}`,
      fix: `Run kubectl label node ${node.name} ${EXCLUDED}-, or set ${spell(honoursExclusion, true)}.`,
    };
  if ((program === "MetalLB" || program === "buoy") && node.live.networkUnavailable)
    return {
      at: node.at,
      reason: `${node.name} has the condition NetworkUnavailable`,
      fix: "Mend the CNI on the nodes.",
    };
  return unselected(program, node.live.labels, model);
}

/** For each announcer, the nodes that it can use, and what keeps it from the first other that it runs on. */
export const reachOf = view((model) => {
  const reach = (announcer: ServiceAnnouncer): { nodes: ReadonlySet<string>; bar: Bar | undefined } => {
    const bars = nodesOf(model).map((node) => ({ node, bar: barOf(announcer, node, model) }));
    const isOnServers = announcer.access?.form === "static-pod" && announcer.vips.some(({ forApi }) => forApi);
    const usable = bars.filter(({ node, bar }) => !bar && !(isOnServers && node.role === "agent"));
    const found = bars.flatMap(({ bar }) => bar ?? []);
    const bar = found.find(({ at }) => at !== announcer.placement?.at) ?? found[0];
    return { nodes: new Set(usable.map(({ node }) => node.name)), bar };
  };
  return new Map(
    [...serversOf(model).announcers, ...impliedSpeakers(model)].map((announcer) => [announcer, reach(announcer)]),
  );
});

function* withoutNodes(model: Model): Iterable<Fault> {
  const severity = isComplete(model, "Node") ? "error" : "warning";
  const count = nodesOf(model).length;
  for (const [announcer, { nodes, bar }] of reachOf(model)) {
    if (!bar || nodes.size > 0) continue;
    // Advertisements that select no node at all have a check of their own.
    if (nodesOf(model).every(({ live }) => unselected(announcer.program, live.labels, model))) continue;
    const served = model.all("services").filter((service) => speakersOf(service, model).includes(announcer));
    yield {
      severity,
      at: bar.at,
      message: `${announcer.program} can announce from ${count === 1 ? "no node" : `none of the ${count} nodes`}, because ${bar.reason}${count > 1 ? ", and the others are barred too" : ""}.`,
      fix: bar.fix,
      related: [announcer.at],
      about: served.map(keyOf),
    };
  }
}

export const checks: readonly Check[] = [
  {
    id: "no-eligible-node",
    title: "No node may announce the addresses of Services",
    explanation: `An announcer needs a node that its pods may run on and that its advertisements select. MetalLB also passes over nodes with the condition NetworkUnavailable or the label ${EXCLUDED}, which kubeadm puts on control-plane nodes. With none left, addresses are still assigned, and nothing announces them.`,
    hides: ["service-pending"],
    find: withoutNodes,
  },
];
