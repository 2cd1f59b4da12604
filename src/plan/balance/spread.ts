import { familyOf, type Ip } from "../../base/address.ts";
import type { PortPair } from "../../config/balance.ts";
import type { Spread, Target } from "./rules.ts";

export interface Front extends PortPair {
  readonly address: Ip;
  readonly isLoopback: boolean;
}

export interface Backend extends Target {
  /** It is on this host. */
  readonly isOwn: boolean;
  /** Undefined until it has been checked. */
  readonly well: boolean | undefined;
  readonly fault: string | undefined;
}

export interface Circumstances {
  /** Whether other hosts' connections can be passed on. */
  readonly forwarding: "yes" | "no" | "on-trial";
  /** An address of this host, in the front's family. */
  readonly standIn: Ip | undefined;
}

export function backendsOf({ address, back }: Front, all: readonly Backend[]): Backend[] {
  return all.filter((each) => each.port === back && familyOf(each.address) === familyOf(address));
}

/** A server's own port on loopback is that server's, and its connections must not be disturbed. */
export function isTaken({ isLoopback, front }: Front, all: readonly Backend[]): boolean {
  return isLoopback && all.some(({ isOwn, port }) => isOwn && port === front);
}

/** Where a front's connections go. Undefined if it needs no rule. */
export function spreadOf(
  front: Front,
  all: readonly Backend[],
  { forwarding, standIn }: Circumstances,
): Spread | undefined {
  const backends = backendsOf(front, all);
  const well = backends.filter((each) => each.well);
  const at = { address: front.address, port: front.front };
  if (front.isLoopback) {
    if (backends.length === 0 || standIn === undefined || isTaken(front, all)) return undefined;
    // With none well, the checks may be what is wrong, and any server is better than none.
    return { ...at, fromHere: well.length > 0 ? well : backends, fromOutside: [], standIn };
  }
  const alone = front.front === front.back ? [] : [{ address: front.address, port: front.back }];
  const orAlone = (targets: readonly Target[]): readonly Target[] => (targets.length > 0 ? targets : alone);
  return {
    ...at,
    fromHere: orAlone(well),
    fromOutside: orAlone(forwarding === "yes" ? well : well.filter(({ isOwn }) => isOwn)),
    trial: forwarding === "on-trial" ? well.find(({ isOwn }) => !isOwn) : undefined,
  };
}

export const isSame = (a: Target, b: Target): boolean => a.address === b.address && a.port === b.port;

/** The targets to which connections from there could go, and no longer can. */
export function leftOut(before: readonly Spread[], now: readonly Spread[], from: "here" | "outside"): Target[] {
  const targetsOf = (spreads: readonly Spread[]): Target[] =>
    spreads.flatMap(({ fromHere, fromOutside, trial }) =>
      from === "here" ? fromHere : [...fromOutside, ...(trial ? [trial] : [])],
    );
  const kept = targetsOf(now);
  return targetsOf(before).filter((target) => !kept.some((other) => isSame(other, target)));
}
