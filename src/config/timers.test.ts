import fc from "fast-check";
import { expect, test } from "vitest";
import { start } from "./testing.ts";

function timers(mode: "run" | "manager", given: readonly (number | undefined)[]): number[] | string[] {
  const [BUOY_LEASE_DURATION, BUOY_RENEW_DEADLINE, BUOY_RETRY_PERIOD] = given.map((each) => each?.toString());
  const env = { BUOY_VIP: "192.0.2.10", BUOY_ELECTION: "kubernetes" };
  const { settings, errors } = start(mode, {
    env: { ...env, BUOY_LEASE_DURATION, BUOY_RENEW_DEADLINE, BUOY_RETRY_PERIOD },
  });
  if (settings?.election.kind !== "kubernetes") return errors;
  return [settings.election.leaseSeconds, settings.fenceSeconds, settings.election.retrySeconds];
}

test.each([
  ["run", [], [9, 6, 2]],
  ["manager", [], [15, 10, 2]],
  ["run", [5], [5, 3, 1]],
  ["manager", [5], [5, 3, 1]],
  ["run", [30], [30, 6, 2]],
  ["run", [undefined, 20], [30, 20, 2]],
  ["run", [undefined, undefined, 5], [23, 15, 5]],
] as const)("%s with %j takes %j", (mode, given, expected) => {
  expect(timers(mode, given)).toEqual(expected);
});

test("a conflict names both sources", () => {
  expect(timers("run", [5, 5])).toEqual([
    expect.stringMatching(/^variable BUOY_LEASE_DURATION: .*BUOY_RENEW_DEADLINE/),
  ]);
  expect(timers("run", [9, 6, 5])).toEqual([
    expect.stringMatching(/^variable BUOY_RENEW_DEADLINE: .*BUOY_RETRY_PERIOD/),
  ]);
  expect(timers("run", [5, undefined, 4])).toEqual([expect.stringMatching(/LEASE_DURATION: .*BUOY_RETRY_PERIOD/)]);
});

test("timings are refused only when no choice of the missing ones satisfies client-go", () => {
  const some = (min: number) => fc.option(fc.integer({ min, max: 16 }), { nil: undefined, freq: 3 });
  const any = (given: number | undefined, min: number) =>
    given ? [given] : Array.from({ length: 24 }, (_, i) => min + i);
  const valid = ([duration = 0, deadline = 0, retry = 0]: number[]) =>
    duration > deadline && 10 * deadline > 12 * retry;
  const property = fc.property(fc.constantFrom("run", "manager"), some(3), some(2), some(1), (mode, ...given) => {
    const [duration, deadline, retry] = given;
    const possible = any(duration, 3).some((a) =>
      any(deadline, 2).some((b) => any(retry, 1).some((c) => valid([a, b, c]))),
    );
    const result = timers(mode, given);
    expect(typeof result[0]).toBe(possible ? "number" : "string");
    if (!possible) return;
    expect(valid(result as number[])).toBe(true);
    expect(result).toEqual(given.map((each, i) => each ?? result[i]));
  });
  fc.assert(property, { seed: 962, numRuns: 500 });
});
