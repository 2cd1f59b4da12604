// Who has each of the Services' addresses, for the time line. It spares the work of a whole status.

import type { Ip } from "../base/address.ts";
import type { Steps } from "../base/steps.ts";
import { listed } from "../base/text.ts";
import { type Cause, GAP_MS, type Timeline } from "../elect/timeline.ts";
import { PROBLEMS } from "../plan/services/problems.ts";
import { isOnLink, routeOf } from "../plan/services/routed/routes.ts";
import { type Demand, ORDERED } from "../plan/services/types.ts";
import { eligibilityProblem } from "../plan/services/verdict.ts";
import { explainTenure } from "../plan/services/wording.ts";
import type { StatusFacts } from "./status.ts";

/** Only the taker knows why it took an address, until it has written that into the Service. */
const RECORD_MS = 5000;

type Words = Pick<Cause, "reason" | "why">;

/** What this node can tell by itself about nodes that had an address and no longer do. */
function whyLeft(nodes: readonly string[], { standing }: StatusFacts): Words | undefined {
  const gone = nodes.filter((node) => !standing.living.some((card) => card.node === node && card.stage === "ready"));
  if (gone.length > 0) return { reason: "holder-gone", why: `${listed(gone)} left the members` };
  const drained = nodes.filter((node) => standing.field.isDrained(node));
  return drained.length > 0 ? { reason: "drained", why: explainTenure("drained", listed(drained)) } : undefined;
}

function whyOnLink(demand: Demand, from: readonly string[], holder: string | undefined, facts: StatusFacts): Cause {
  const { standing, obstacle } = facts;
  if (holder === undefined) {
    const stranger = demand.placing?.blockedBy;
    const blocked = stranger && PROBLEMS.foreign(demand.address, stranger);
    const problem = obstacle ?? blocked ?? eligibilityProblem(demand, standing.field, standing.living);
    const words = problem ? { reason: problem.id, why: problem.message } : whyLeft(from, facts);
    return { ...(words ?? { reason: "not-placed", why: "no node has taken it" }), since: null, waitMs: GAP_MS };
  }
  const here = facts.localOf?.(demand.address);
  const { placing } = demand;
  const isRecorded = placing?.holder === holder && placing.claim === standing.holderOf(demand.address)?.claim;
  const since = isRecorded && "since" in placing && typeof placing.since === "string" ? placing.since : null;
  const cause = (here?.local?.node === holder ? here.cause : undefined) ?? (isRecorded ? placing.cause : undefined);
  if (cause === undefined)
    return {
      ...(whyLeft(from, facts) ?? { reason: "claimed", why: `${holder} claimed it` }),
      since,
      waitMs: RECORD_MS,
    };
  const reason = cause === ORDERED ? "moved" : cause;
  const isUnderWay = here?.local?.state === "claiming" || here?.local?.state === "blocked";
  return { reason, why: explainTenure(reason, from[0] ?? ""), since, waitMs: isUnderWay ? RECORD_MS : 0 };
}

function whyRouted(from: readonly string[], to: readonly string[], facts: StatusFacts): Words {
  const left = from.filter((node) => !to.includes(node));
  if (left.length > 0)
    return whyLeft(left, facts) ?? { reason: "withdrawn", why: `${listed(left)} no longer routes it` };
  return { reason: "routed", why: `${listed(to.filter((node) => !from.includes(node)))} began to route it` };
}

/** Yields after each address. */
export function* sightServices(facts: StatusFacts, timeline: Timeline): Steps<void> {
  const { standing, routing, obstacle } = facts;
  const nowMs = Date.now();
  for (const [address, demand] of standing.demands) {
    if (routing && routeOf(demand, routing.way) && !isOnLink(demand, routing.way)) {
      const { nodes, problem } = routing.routersOf(demand);
      const to = nodes.toSorted();
      timeline.see(address, to, nowMs, (from) => {
        const words = problem ? { reason: problem.id, why: problem.message } : whyRouted(from, to, facts);
        return { ...words, since: null, waitMs: 0 };
      });
    } else {
      const holder =
        obstacle || demand.placing?.blockedBy ? undefined : standing.holderOf(address)?.holder || undefined;
      timeline.see(address, holder ? [holder] : [], nowMs, (from) => whyOnLink(demand, from, holder, facts));
    }
    yield;
  }
  timeline.keepOnly((address) => standing.demands.has(address as Ip));
}
