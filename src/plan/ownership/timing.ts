/** How often a member that does not hold the address says hello. */
export const STANDBY_HELLO_MS = 500;
/** A member that has been silent for this long has no place in the line of succession. */
export const MEMBER_TIMEOUT_MS = 2000;

/** How late a hello may be on a healthy host. */
const JITTER_MS = 6;

/** Everything that follows from the one setting, `--dead-after`. */
export interface Timing {
  readonly helloMs: number;
  /** Silence after which the successor asks the holder's kernel: one hello missed. A probe is cheaper than more hellos. */
  readonly suspectMs: number;
  /** Between the six probes that fill the rest of `--dead-after`, and from a claim to its first use. */
  readonly probeMs: number;
  /** Each place in the line of succession waits this much longer, so that those ahead can claim first. */
  readonly staggerMs: number;
  /** A step that comes this late means that the process did not run. */
  readonly pauseMs: number;
}

export function timingFor(deadAfterMs: number): Timing {
  const suspectMs = deadAfterMs * 0.6;
  return {
    helloMs: Math.min(deadAfterMs / 2, suspectMs - JITTER_MS, STANDBY_HELLO_MS),
    suspectMs,
    probeMs: (deadAfterMs * 0.4) / 6,
    staggerMs: Math.max(200, Math.min(deadAfterMs, 1000)),
    pauseMs: Math.max(100, deadAfterMs / 2),
  };
}

/** No member is slower than a standby, and believing one that says so would put off its replacement. */
export function intervalOf({ intervalMs }: { readonly intervalMs: number }): number {
  return Math.min(intervalMs, STANDBY_HELLO_MS);
}
