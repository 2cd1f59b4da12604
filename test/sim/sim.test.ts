import { describe, expect, test } from "vitest";
import { buildSimulator } from "./build.ts";
import { RULES } from "./rules.ts";

const SEEDS = 6000;

test(`the promises hold for ${SEEDS} seeds`, { timeout: 300_000 }, async () => {
  const { simulate } = await buildSimulator("ownership");
  for (let seed = 0; seed < SEEDS; seed++) expect(simulate(seed)?.text).toBeUndefined();
});

test("a seed always gives the same run", async () => {
  const { traceOf } = await buildSimulator("ownership");
  expect(traceOf(1)).toEqual(traceOf(1));
  expect(traceOf(1)).not.toEqual(traceOf(2));
});

describe("the simulator notices the loss of the rule that", () => {
  test.each(RULES)("$rule", { timeout: 300_000 }, async (rule) => {
    const { simulate } = await buildSimulator("ownership", rule);
    let failure: ReturnType<typeof simulate>;
    for (let seed = 0; seed < SEEDS && !failure; seed++) failure = simulate(seed);
    expect(failure?.text).toMatch(/^seed \d+.*BROKEN/s);
    expect(failure?.promise).not.toBe("no crash");
  });
});
