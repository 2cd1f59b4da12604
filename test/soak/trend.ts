import { median } from "../../bench/usage.ts";

export interface Sample {
  readonly at: number;
  readonly value: number;
}

export interface Trend {
  /** Medians of the first and the second half. */
  readonly early: number;
  readonly late: number;
  /** From the first sample to the last. */
  readonly rise: number;
}

const FEWEST = 4;

/** By the median of the slopes between all pairs (Theil and Sen), which a spike does not sway. Undefined for too few. */
export function trendOf(samples: readonly Sample[]): Trend | undefined {
  if (samples.length < FEWEST) return undefined;
  const slopes = samples.flatMap((a, index) =>
    samples.slice(index + 1).map((b) => (b.value - a.value) / (b.at - a.at)),
  );
  const [values, half] = [samples.map(({ value }) => value), Math.floor(samples.length / 2)];
  const spanMs = (samples.at(-1)?.at ?? 0) - (samples[0]?.at ?? 0);
  return { early: median(values.slice(0, half)), late: median(values.slice(half)), rise: median(slopes) * spanMs };
}
