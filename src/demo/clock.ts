/** Milliseconds on CLOCK_MONOTONIC. Unlike `performance.now()`, it reads the same in every process. */
export function now(): number {
  return Number(process.hrtime.bigint()) / 1e6;
}
