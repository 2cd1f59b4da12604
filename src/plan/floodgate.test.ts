import { expect, test } from "vitest";
import { Floodgate, WINDOW_MS } from "./floodgate.ts";

const [BROADCAST, UNICAST] = [Buffer.alloc(60, 0xff), Buffer.alloc(60, 2)];
const open = () => new Floodgate({ usual: 1000, flooded: 100 }, 0);
const admitted = (gate: Floodgate, count: number, frame = BROADCAST, isKnown = false) =>
  Array.from({ length: count }).filter(() => gate.admits(frame, isKnown)).length;

test("a flood is thinned to the allowance for as long as it lasts, and leaves members and unicast alone", () => {
  const gate = open();
  expect([admitted(gate, 6400), admitted(gate, 5000, BROADCAST, true), admitted(gate, 9, UNICAST)]).toEqual([
    1000, 5000, 9,
  ]);
  expect(gate.review(WINDOW_MS, 0)).toBe(5400);
  expect(gate.odds).toEqual({ unicast: 1, multicast: 64 });
  expect(admitted(gate, 100)).toBe(100);
  expect(gate.review(2 * WINDOW_MS, 0)).toBe(6300);
  expect(gate.odds).toEqual({ unicast: 1, multicast: 64 });
  for (const window of [3, 4, 5]) gate.review(window * WINDOW_MS, 0);
  expect(gate.odds).toBeUndefined();
});

test("a long turn of reading ends for strangers, and sooner in a flood, but never for members", () => {
  const gate = open();
  const verdicts = () => {
    gate.reading(0, true);
    return [5, 100, 1000].map((turnMs) => {
      gate.reading(turnMs, false);
      return gate.admits(BROADCAST, false);
    });
  };
  expect(verdicts()).toEqual([true, true, false]);
  admitted(gate, 6400);
  gate.review(WINDOW_MS, 0);
  expect(verdicts()).toEqual([true, false, false]);
  expect(gate.admits(BROADCAST, true)).toBe(true);
});

test("a process that is short of time lets less of a flood through", () => {
  const gate = open();
  admitted(gate, 6400);
  gate.reading(60, false);
  gate.review(WINDOW_MS, 0);
  expect(gate.odds?.multicast).toBe(128);
});

test.for([
  ["a burst that the queue held", { strangers: 1000, known: 0, windows: 1, overflowed: 0 }, undefined],
  ["a trickle that overflowed during a pause", { strangers: 600, known: 0, windows: 100, overflowed: 3000 }, undefined],
  ["members that overflowed the queue", { strangers: 5, known: 600, windows: 1, overflowed: 5000 }, undefined],
  ["strangers that overflowed the queue", { strangers: 600, known: 0, windows: 1, overflowed: 2600 }, 32],
])("%s", ([, { strangers, known, windows, overflowed }, oneIn]) => {
  const gate = open();
  admitted(gate, strangers);
  admitted(gate, known, BROADCAST, true);
  gate.review(windows * WINDOW_MS, overflowed);
  expect(gate.odds?.multicast).toBe(oneIn);
});
