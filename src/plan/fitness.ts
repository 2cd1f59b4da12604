import type { CheckPace } from "../config/settings.ts";
import type { Time, Verdict } from "./ownership/types.ts";

/** Whether this node's own server deserves the VIP's traffic. No other node's word is needed to stop. */
export interface Fitness {
  /** Undefined until the first check has ended. */
  readonly isFit: boolean | undefined;
  /** Checks in a row that say otherwise. */
  readonly against: number;
  /** When the first of the present failures began. */
  readonly failingSince: Time | undefined;
  readonly waitMs: number;
}

export interface Finding {
  readonly verdict: Verdict;
  readonly beganAt: Time;
  /** For a server that has lost its etcd: every other server that is known has failed too. */
  readonly isGeneral: boolean;
}

export const UNCHECKED: Fitness = { isFit: undefined, against: 0, failingSince: undefined, waitMs: 0 };

const USUAL = { everyMs: 1000, hurryMs: 250, failures: 3, passes: 2 };
/** Three refusals take half a second. Three time-outs would take too long, and two are as sure. */
const HUNG_MS = 2000;
/** The others answer /readyz from a cached check of etcd for up to 3 s, so their passes prove nothing before this. */
export const DEGRADED_MS = 3500;

export function judgeFitness(before: Fitness, found: Finding, pace: Partial<CheckPace>, now: Time): Fitness {
  const passed = found.verdict === "well";
  const failingSince = passed ? undefined : (before.failingSince ?? found.beganAt);
  const settled = (isFit: boolean): Fitness => ({
    isFit,
    against: 0,
    failingSince,
    waitMs: pace.everyMs ?? (isFit ? USUAL.everyMs : USUAL.everyMs / 2),
  });
  if (before.isFit === undefined || before.isFit === passed) return settled(passed);

  // An outage that all share is no mark against this node, so one slip during it is still only one.
  const against = found.isGeneral ? 0 : before.against + 1;
  const failingMs = now - (failingSince ?? now);
  const isEnough = passed
    ? against >= USUAL.passes
    : found.verdict === "degraded"
      ? failingMs >= DEGRADED_MS && !found.isGeneral && against >= (pace.failures ?? 1)
      : against >= (pace.failures ?? (failingMs >= HUNG_MS ? 2 : USUAL.failures));
  if (isEnough) return settled(passed);
  // A recovery is confirmed quickly whatever the period, which is there to be slow to give up.
  return { ...before, against, failingSince, waitMs: passed ? USUAL.hurryMs : (pace.everyMs ?? USUAL.hurryMs) };
}
