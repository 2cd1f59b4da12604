import { describe, expect, test } from "vitest";
import { buildSimulator } from "./build.ts";
import { RULES } from "./services/rules.ts";
import { SCENARIOS } from "./services/scenarios.ts";

const ROUNDS = 2;
const simulator = await buildSimulator("services");
const seedsOf = (index: number, rounds: number): number[] =>
  Array.from({ length: rounds }, (_, round) => index + round * SCENARIOS.length);

describe("the Services' promises hold when", () => {
  test.each(SCENARIOS.map(({ name }, index) => ({ name, index })))("$name", { timeout: 120_000 }, ({ index }) => {
    for (const seed of seedsOf(index, ROUNDS)) expect(simulator.simulate(seed)?.text).toBeUndefined();
  });
});

test("a seed always gives the same run", () => {
  expect(simulator.traceOf(0)).toEqual(simulator.traceOf(0));
  expect(simulator.traceOf(0)).not.toEqual(simulator.traceOf(SCENARIOS.length));
});

describe("the simulator notices the loss of the rule that", () => {
  test.each(RULES)("$rule", { timeout: 120_000 }, async (rule) => {
    const { simulate } = await buildSimulator("services", rule);
    const index = SCENARIOS.findIndex(({ name }) => name.includes(rule.scenario));
    let failure: ReturnType<typeof simulate>;
    for (const seed of seedsOf(index, 50)) failure ??= simulate(seed);
    expect(failure?.text).toMatch(/^seed \d+.*BROKEN/s);
    expect(failure?.promise).not.toBe("no crash");
  });
});
