import type { Time } from "./types.ts";

const SLACK_MS = 110;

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

  /** For routine work, which can wait for the next hello to wake the process: waking is most of its cost at rest. */
  dueSoon(at: Time): boolean {
    return this.due(at + SLACK_MS) || this.now >= at;
  }

  since(at: Time): number {
    return this.now - at;
  }
}

/** Long ago: for things that have not happened yet. */
export const NEVER: Time = Number.NEGATIVE_INFINITY;
