import { now } from "../../../src/demo/clock.ts";

/** Turns a recent time stamp of the kernel's or of `ip`'s, in milliseconds since 1970, into a time of `now()`. */
export function fromWallClock(ms: number): number {
  return ms - WALL_CLOCK_LEAD;
}

/** `Date.now()` drops the fraction, so the largest of many readings across a tick is the true difference. */
function measureLead(): number {
  let lead = Number.NEGATIVE_INFINITY;
  for (const end = now() + 3; now() < end; ) lead = Math.max(lead, Date.now() - now());
  return lead;
}

const WALL_CLOCK_LEAD = measureLead();
