import { expect, test } from "vitest";
import { KINDS, rounds } from "./soak/plan.ts";
import { trendOf } from "./soak/trend.ts";

const riseOf = (value: (at: number) => number, length = 41) =>
  trendOf(Array.from({ length }, (_, at) => ({ at, value: value(at) })))?.rise;

test("a leak shows under a saw-tooth, and a saw-tooth or a spike is no leak", () => {
  expect(riseOf((at) => 60 + at / 4 + (at % 5))).toBeCloseTo(10);
  expect(riseOf((at) => 60 + (at % 5))).toBe(0);
  expect(riseOf((at) => (at > 37 ? 200 : 60))).toBe(0);
  expect(riseOf((at) => at, 3)).toBeUndefined();
});

test("a seed gives the same rounds, with every kind among the first", () => {
  const dealt = (seed: number) => {
    const all = rounds(seed);
    return KINDS.map(() => all.next().value);
  };
  expect(dealt(1)).toEqual(dealt(1));
  expect(dealt(1)).not.toEqual(dealt(2));
  expect(new Set(dealt(1).map(({ fault, backdrop }) => fault ?? backdrop))).toEqual(new Set(KINDS));
});
