/** How often a member that does not hold the address says hello. */
export const STANDBY_HELLO_MS = 500;
/** A member that has been silent for this long has no place in the line of succession. */
export const MEMBER_TIMEOUT_MS = 2000;

/** Everything that follows from the one setting, `--dead-after`. */
export interface Timing {
  readonly helloMs: number;
  /** Silence after which the successor asks the holder's kernel: two hellos missed, and some slack. */
  readonly suspectMs: number;
  /** Between the six probes that fill the rest of `--dead-after`, and from a claim to its first use. */
  readonly probeMs: number;
  /** Each place in the line of succession waits this much longer, so that those ahead can claim first. */
  readonly staggerMs: number;
  /** A step that comes this late means that the process did not run. */
  readonly pauseMs: number;
}

export function timingFor(deadAfterMs: number): Timing {
  return {
    helloMs: Math.min(deadAfterMs / 4, STANDBY_HELLO_MS),
    suspectMs: deadAfterMs * 0.6,
    probeMs: (deadAfterMs * 0.4) / 6,
    staggerMs: Math.max(200, Math.min(deadAfterMs, 1000)),
    pauseMs: Math.max(100, deadAfterMs / 2),
  };
}

/** How long a sender of that interval may be silent before it is missed. */
export function missedAfter(intervalMs: number): number {
  return intervalMs * 2.4;
}
