import type { Time } from "./types.ts";

/** The time of the current step, and the earliest moment that anything in it asked about. */
export class Clock {
  now: Time;
  wakeAt: Time;

  constructor(now: Time) {
    this.now = now;
    this.wakeAt = now;
  }

  /** Whether `at` has come. If not, the machine is woken then, so no deadline needs a timer of its own. */
  due(at: Time): boolean {
    if (this.now >= at) return true;
    if (at < this.wakeAt) this.wakeAt = at;
    return false;
  }

  since(at: Time): number {
    return this.now - at;
  }
}

/** Long ago: for things that have not happened yet. */
export const NEVER: Time = Number.NEGATIVE_INFINITY;
