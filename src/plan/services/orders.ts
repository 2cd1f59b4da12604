import type { Ip } from "../../base/address.ts";
import { OperatorError, UsageError } from "../../base/errors.ts";
import { listed } from "../../base/text.ts";
import type { Card } from "../../proto/beacon.ts";
import { type Candidate, type Field, firstInLine, isCandidate, judge } from "./eligibility.ts";
import { rebalance } from "./placement.ts";
import type { Demand, Tenure } from "./types.ts";
import { explainRefusal } from "./verdict.ts";

/** How the addresses stand, as a daemon knows it or as the API tells it. */
export interface Standing {
  readonly demands: ReadonlyMap<Ip, Demand>;
  readonly field: Field;
  readonly living: readonly Card[];
  holderOf(address: Ip): Tenure | undefined;
  highestClaim(address: Ip): number;
}

export function successorOf(demand: Demand, { field, living, holderOf }: Standing): Candidate | undefined {
  const holder = holderOf(demand.address)?.holder;
  const others = living.filter(({ node, stage }) => stage === "ready" && node !== holder);
  return firstInLine(demand.address, others.map(judge(demand, field)).filter(isCandidate));
}

function order(address: Ip, holder: string, pinned: boolean, standing: Standing): [Ip, Tenure] {
  const claim = Math.max(standing.highestClaim(address), standing.holderOf(address)?.claim ?? 0) + 1;
  return [address, { holder, claim, pinned }];
}

/** `to` is "" for the successor. Throws if the address cannot go there. */
export function moveOrder(address: Ip, to: string, standing: Standing): Map<Ip, Tenure> {
  const demand = standing.demands.get(address);
  if (!demand) throw new UsageError(`no Service has ${address}`, { fix: "See buoy status." });
  const card = standing.living.find(({ node }) => node === to);
  if (to && !card)
    throw new UsageError(`no member is named "${to}"`, {
      fix: `The members are: ${listed(standing.living.map(({ node }) => node))}.`,
    });
  const target = card ? judge(demand, standing.field)(card) : successorOf(demand, standing);
  if (target !== undefined && !isCandidate(target)) {
    const { why, fix } = explainRefusal(target, demand);
    throw new OperatorError(`${to} cannot announce ${address}: it has ${why}`, { fix });
  }
  if (to && standing.field.isDrained(to))
    throw new OperatorError(`${to} is drained`, { fix: `Run: buoy undrain ${to}` });
  if (!target || target.handicap > 0 || target.card.stage !== "ready")
    throw new OperatorError(to ? `${to} is not ready` : `no other member can take ${address}`, {
      fix: "See buoy status.",
    });
  return new Map([order(address, target.node, true, standing)]);
}

export function rebalanceOrders(standing: Standing): Map<Ip, Tenure> {
  const holders = new Map<Demand, string>();
  for (const demand of standing.demands.values()) {
    const holder = standing.holderOf(demand.address)?.holder;
    if (holder) holders.set(demand, holder);
  }
  const moves = rebalance(holders, standing.field, standing.living);
  return new Map(Array.from(moves, ([address, to]) => order(address, to, false, standing)));
}
