import fc from "fast-check";
import { expect, test } from "vitest";
import { Sightings } from "./sightings.ts";
import { dualStack, HOLDING } from "./status.testing.ts";
import type { AddressStatus } from "./status.ts";
import { GAP_MS, LIMITS, Timeline } from "./timeline.ts";

const BEGAN = Date.parse("2025-06-01T00:00:00Z");
const NOBODY = { holder: null, since: null, reason: "searching", why: "no holder is heard" };
const TAKEN = { holder: "cp-2", reason: "silent", why: "cp-1 stopped answering" };
const because = (why: string) => () => ({ reason: why, why, since: null, waitMs: 0 });

/** Each step is a time and a difference from cp-1's holding since long ago. */
function story(...steps: [ms: number, change: Partial<AddressStatus>][]): string[] {
  const seen = new Sightings(new Timeline(BEGAN));
  for (const [ms, change] of steps) seen.see(dualStack({ ...HOLDING, ...change }), BEGAN + ms);
  return seen.timeline.moves.map(
    ({ at, count, from, to, why }) => `${Date.parse(at) - BEGAN} ${count} ${from}>${to} ${why}`,
  );
}

test("a holder from before the start is no move, and a failover is one, with its final reason", () => {
  const claiming = { holder: "cp-2", reason: "following", why: "cp-2 has claimed the address" };
  expect(story([0, NOBODY], [10, {}])).toEqual([]);
  expect(story([0, {}], [100, NOBODY], [300, claiming], [350, TAKEN], [9000, TAKEN])).toEqual([
    "300 2 cp-1>cp-2 cp-1 stopped answering",
  ]);
});

test("a gap is told once it has lasted, from its beginning", () => {
  expect(story([0, {}], [100, NOBODY], [GAP_MS, NOBODY], [GAP_MS + 50, {}])).toEqual([]);
  expect(story([0, {}], [100, NOBODY], [GAP_MS + 100, NOBODY], [5000, TAKEN])).toEqual([
    "100 2 cp-1> no holder is heard",
    "5000 2 >cp-2 cp-1 stopped answering",
  ]);
});

test("a route that is withdrawn is told at once", () => {
  const routed = { decidedBy: "bgp", holders: ["cp-1"] } as const;
  expect(story([0, routed], [5, { ...routed, ...NOBODY, holders: [] }])).toEqual(["5 2 cp-1> no holder is heard"]);
});

test("addresses that move alike make one entry, and the list is bounded", () => {
  const timeline = new Timeline(BEGAN);
  for (let n = 0; n < 10_000; n++) timeline.see(`ip${n}`, ["a"], BEGAN, because("placed"));
  expect(timeline.moves).toMatchObject([{ count: 10_000, addresses: { length: LIMITS.addressesNamed } }]);
  for (let n = 0; n < 500; n++) timeline.see("ip0", [n % 2 ? "a" : "b"], BEGAN + n, because("flap"));
  expect(timeline.moves).toHaveLength(LIMITS.moves);
  expect(timeline.moves.at(-1)).toMatchObject({ at: new Date(BEGAN + 499).toISOString(), count: 1 });
});

test("an address that was forgotten comes from nobody", () => {
  const timeline = new Timeline(BEGAN);
  timeline.see("ip", ["a"], BEGAN, because("placed"));
  timeline.keepOnly(() => false);
  timeline.see("ip", ["b"], BEGAN + 1, because("placed"));
  expect(timeline.moves.at(-1)).toMatchObject({ from: [], to: ["b"] });
});

test("whatever is merged, each address's entries retell its way in order", () => {
  const step = fc.tuple(fc.constantFrom("x", "y", "z"), fc.constantFrom("a", "b", ""), fc.nat(3000));
  fc.assert(
    fc.property(fc.array(step, { maxLength: 60, size: "max" }), (steps) => {
      const timeline = new Timeline(BEGAN);
      const ways: Record<string, string[]> = { x: [""], y: [""], z: [""] };
      let now = BEGAN;
      for (const [address, node, ms] of steps) {
        now += ms;
        timeline.see(address, node ? [node] : [], now, because("moved"));
        if (ways[address].at(-1) !== node) ways[address].push(node);
      }
      for (const [address, way] of Object.entries(ways)) {
        const told = timeline.moves.filter(({ addresses }) => addresses.includes(address));
        expect(told.map(({ from, to }) => `${from}>${to}`)).toEqual(way.slice(1).map((to, n) => `${way[n]}>${to}`));
      }
    }),
    { seed: 1, numRuns: 200 },
  );
});
