import { familyOf, type Ip } from "../../base/address.ts";
import { listed } from "../../base/text.ts";
import type { Card } from "../../proto/beacon.ts";
import { podNodes } from "./demands.ts";
import { type Field, isCandidate, judge, type Refusal } from "./eligibility.ts";
import { PROBLEMS } from "./problems.ts";
import type { Demand, Problem, Service, Snapshot } from "./types.ts";

const REFUSALS: Readonly<Record<Refusal, (demand: Demand) => readonly [why: string, fix: string]>> = {
  excluded: () => [
    "the label node.kubernetes.io/exclude-from-external-load-balancers",
    "Remove that label, or start buoy with --ignore-exclude-label.",
  ],
  "network-unavailable": () => ["the condition NetworkUnavailable", "Mend the CNI on those nodes."],
  "not-selected": () => ["no L2Advertisement that selects it", "Widen the advertisement's nodeSelectors."],
  "no-pod": ({ only = [] }) => [
    `none of its pods, which the Local policy or egress needs and which are on ${listed(only)}`,
    "Run buoy on the pods' nodes, or set externalTrafficPolicy to Cluster.",
  ],
  "no-link": ({ link, adverts = [] }) => [
    `no working link named ${link ?? listed(adverts.flatMap(({ links }) => links))}`,
    "Name a link that the nodes have, or name none.",
  ],
  "other-subnet": () => ["no link on its subnet", "Run buoy on a node of that subnet, or use another pool."],
};

export function explainRefusal(refusal: Refusal, demand: Demand): { readonly why: string; readonly fix: string } {
  const [why, fix] = REFUSALS[refusal](demand);
  return { why, fix };
}

/** Why none of these nodes may hold the address, if that is so. */
export function eligibilityProblem(demand: Demand, field: Field, cards: readonly Card[]): Problem | undefined {
  const { address } = demand;
  if (demand.adverts?.length === 0) return PROBLEMS.notAdvertised(address);
  const verdictOn = judge(demand, field);
  if (cards.some((card) => card.stage !== "out" && isCandidate(verdictOn(card)))) return undefined;
  const refused = new Map<Refusal, string[]>();
  for (const card of cards) {
    const verdict = verdictOn(card);
    if (card.stage === "out" || isCandidate(verdict)) continue;
    if (refused.has(verdict)) refused.get(verdict)?.push(card.node);
    else refused.set(verdict, [card.node]);
  }
  if (refused.size === 0)
    return PROBLEMS.noEligibleNode(address, "no buoy has a working link", "See buoy status on the nodes.");
  const reasons = [...refused].map(([refusal, nodes]) => ({ nodes: nodes.sort(), ...explainRefusal(refusal, demand) }));
  const why = reasons.map(({ nodes, why }) => `${listed(nodes)} ${nodes.length === 1 ? "has" : "have"} ${why}`);
  return PROBLEMS.noEligibleNode(
    address,
    why.sort().join("; "),
    reasons
      .map(({ fix }) => fix)
      .sort()
      .join(" "),
  );
}

/** What stands between a Service's address and a pod. */
export function backendProblem(service: Service, addresses: readonly Ip[], snapshot: Snapshot): Problem | undefined {
  for (const address of addresses) {
    const backends = snapshot.backends(service.key, familyOf(address));
    if (!backends && service.isLocal) return PROBLEMS.endpointsUnknown();
    if (!backends || podNodes(service, address, snapshot).length > 0) continue;
    if (backends.count > 0) return PROBLEMS.notReady(backends.count);
    return service.selector ? PROBLEMS.noPod(service.selector) : PROBLEMS.noSelector();
  }
  return undefined;
}
