/** A Lease's timings, in seconds, under client-go's names. */
export interface Timers {
  readonly duration: number;
  readonly deadline: number;
  readonly retry: number;
}

/** client-go wants the deadline above 1.2 times the retry period. */
export function shortestDeadline(retry: number): number {
  return Math.floor((6 * retry) / 5) + 1;
}

/**
 * Keeps what was given, and each default that goes with it. The rest follow the proportions of 9/6/2,
 * so the result breaks client-go's rules only where no choice could keep them.
 */
export function fitTimers(given: Partial<Timers>, defaults: Timers): Timers {
  const deadline = given.deadline ?? fitDeadline(given, defaults);
  return {
    duration: given.duration ?? (defaults.duration > deadline ? defaults.duration : Math.ceil(1.5 * deadline)),
    deadline,
    retry: given.retry ?? Math.min(defaults.retry, Math.max(1, Math.floor(deadline / 3))),
  };
}

function fitDeadline({ duration, retry = 1 }: Partial<Timers>, defaults: Timers): number {
  const shortest = shortestDeadline(retry);
  const wanted = defaults.deadline >= shortest ? defaults.deadline : 3 * retry;
  if (duration === undefined || wanted < duration) return wanted;
  return Math.max(shortest, Math.floor((2 * duration) / 3));
}
