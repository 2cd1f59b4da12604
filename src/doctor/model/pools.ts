import { familyOf, type Ip } from "../../base/address.ts";
import { byStart, ipToNumber } from "../../base/range.ts";
import { countBefore, groupBy } from "../grouping.ts";
import type { Advertisement, Pool, Program } from "./addresses.ts";
import { type Model, view } from "./model.ts";

/** How many ranges that start at or below an address are tried, which keeps many copies linear. */
const TRIED = 256;

/** In order of their starts. `reach` is the highest address of that range and of all before it. */
const rangesOf = view((model) => {
  const sorted = model
    .all("pools")
    .flatMap((pool) => pool.ranges.map(({ value }) => ({ ...value, pool })))
    .sort(byStart);
  const reach = { 4: -1n, 6: -1n };
  return sorted.map((range) => {
    if (range.last > reach[range.family]) reach[range.family] = range.last;
    return { ...range, reach: reach[range.family] };
  });
});

/** The pools, of any program, that hold the address. */
export function poolsHolding(model: Model, address: Ip): Pool[] {
  const ranges = rangesOf(model);
  const [family, number] = [familyOf(address), ipToNumber(address)];
  const point = { family, first: number, last: number };
  const low = countBefore(ranges, (range) => byStart(range, point) <= 0);
  const found = new Set<Pool>();
  for (let index = low - 1; index >= low - TRIED; index--) {
    const range = ranges[index];
    if (range?.family !== family || range.reach < number) break;
    if (range.last >= number) found.add(range.pool);
  }
  return [...found];
}

const poolsByProgram = view((model) => groupBy(model.all("pools"), ({ program }) => program));

const advertisementsByProgram = view((model) => groupBy(model.all("advertisements"), ({ program }) => program));

export function poolsOf(model: Model, program: Program): readonly Pool[] {
  return poolsByProgram(model).get(program) ?? [];
}

export function advertisementsOf(model: Model, program: Program): readonly Advertisement[] {
  return advertisementsByProgram(model).get(program) ?? [];
}
