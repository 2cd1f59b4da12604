import { expect, test } from "vitest";
import { Pings } from "./pings.ts";

function record(reportedAt: number, ...answers: [at: number, host: string, sequence: number][]): Pings {
  const pings = new Pings();
  pings.add({ at: 0, answers: [] });
  pings.add({ at: reportedAt, answers: answers.map(([at, host, sequence]) => ({ at, host, sequence })) });
  return pings;
}

test("a silence that is running at the start of the window counts in full", () => {
  const pings = record(702, [500, "a", 0], [501, "a", 1], [701, "b", 201]);
  expect(pings.longestSilence()).toBe(500);
  expect(pings.longestSilence(600)).toBe(200);
  expect(pings.lost(600)).toBe(199);
  expect(pings.hosts(600)).toEqual(["b"]);
});

test("a silence that has not ended counts", () => {
  expect(record(900, [1, "a", 0], [2, "a", 1]).longestSilence()).toBe(898);
  expect(record(900).longestSilence(100)).toBe(800);
  expect(record(900).lost()).toBe(0);
});

test("late, reordered and doubled answers are not losses", () => {
  const pings = record(60, [1, "a", 0], [50, "a", 2], [51, "a", 1], [52, "b", 2], [53, "a", 3]);
  expect(pings.lost()).toBe(0);
  expect(pings.hosts()).toEqual(["a", "b", "a"]);
});
