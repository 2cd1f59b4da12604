// From the results of scripts and the state of links to a priority, or to a fault.
import { type Instance, OWNER, type Tracker } from "./config.ts";

export interface Streak {
  /** Undefined until the first run, which decides at once. */
  readonly isPassing: boolean | undefined;
  /** Results in a row that said otherwise. */
  readonly against: number;
}

export function count(streak: Streak, passed: boolean, { rise, fall }: { rise: number; fall: number }): Streak {
  const isTurning = streak.isPassing === undefined || streak.against + 1 >= (passed ? rise : fall);
  if (passed === streak.isPassing || isTurning) return { isPassing: passed, against: 0 };
  return { ...streak, against: streak.against + 1 };
}

export interface Tracked {
  readonly priority: number;
  /** The first tracker of weight 0 that fails. */
  readonly fault: Tracker | undefined;
  /** One of weight 0 has no result yet. */
  readonly isPending: boolean;
  readonly failing: readonly Tracker[];
}

export function track({ priority, trackers }: Instance, passes: (tracker: Tracker) => boolean | undefined): Tracked {
  let sum = priority;
  let fault: Tracker | undefined;
  let isPending = false;
  for (const tracker of trackers) {
    const { weight, reverse } = tracker;
    const result = passes(tracker);
    if (result === undefined) isPending ||= weight === 0;
    else if (weight === 0) fault ??= result === reverse ? tracker : undefined;
    else if (result === weight > 0) sum += reverse ? -weight : weight;
  }
  const failing = trackers.filter((tracker) => passes(tracker) === false);
  return { priority: priority === OWNER ? OWNER : Math.max(1, Math.min(OWNER - 1, sum)), fault, isPending, failing };
}
