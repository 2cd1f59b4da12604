// AbortSignal.any and AbortSignal.timeout leak on Node 20 when they are tied to a long-lived signal.

const waiters = new WeakMap<AbortSignal, Set<() => void>>();

function wake(this: AbortSignal): void {
  for (const waiter of [...(waiters.get(this) ?? [])]) waiter();
}

/**
 * Calls `waiter` when `signal`, which must not have fired yet, does. Returns the function that unsubscribes.
 * All waiters share one listener, since Node prints a warning when a signal has more than ten.
 */
export function onAbort(signal: AbortSignal | undefined, waiter: () => void): () => void {
  if (signal === undefined) return () => {};
  const set = waiters.get(signal) ?? new Set();
  waiters.set(signal, set);
  if (set.size === 0) signal.addEventListener("abort", wake);
  set.add(waiter);
  return () => {
    if (set.delete(waiter) && set.size === 0) signal.removeEventListener("abort", wake);
  };
}

/** Resolves after `ms`, or as soon as `signal` fires. */
export async function pause(ms: number, signal: AbortSignal): Promise<void> {
  await within(new Promise<never>(() => {}), ms, signal);
}

/** What `work` gives, or undefined if `ms` pass or `signal` fires first. The work itself goes on. */
export function within<T>(work: Promise<T>, ms: number, signal?: AbortSignal): Promise<T | undefined> {
  return new Promise((resolve, reject) => {
    const finish = (value?: T): void => {
      clearTimeout(timer);
      unsubscribe();
      resolve(value);
    };
    const timer = setTimeout(finish, signal?.aborted ? 0 : Math.max(0, ms));
    const unsubscribe = onAbort(signal, finish);
    work.then(finish, (error: unknown) => {
      reject(error);
      finish();
    });
  });
}
