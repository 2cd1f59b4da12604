import fc from "fast-check";
import { expect, test } from "vitest";
import { inSlices, jsonPieces, rationed } from "./slices.ts";

function* busy(ms: number): Generator<void, string> {
  for (let left = ms; left > 0; left--) {
    for (const end = performance.now() + 1; performance.now() < end; );
    yield;
  }
  return "done";
}

test("the pieces are JSON.stringify's text", async () => {
  const long = fc.tuple(fc.jsonValue({ maxDepth: 1 }), fc.nat(700)).map(([item, length]) => Array(length).fill(item));
  const flat = fc.dictionary(fc.string(), fc.oneof(long, fc.jsonValue({ maxDepth: 2 }), fc.constant(undefined)), {
    maxKeys: 3,
  });
  await fc.assert(
    fc.asyncProperty(fc.dictionary(fc.string(), fc.oneof(long, flat), { maxKeys: 3 }), async (whole) => {
      expect(Buffer.concat((await inSlices(jsonPieces(whole))).value).toString()).toBe(JSON.stringify(whole));
    }),
    { seed: 1, numRuns: 50 },
  );
});

test("other work goes on meanwhile", async () => {
  let turns = 0;
  const ticker = setInterval(() => turns++, 1);
  expect((await inSlices(busy(40))).value).toBe("done");
  clearInterval(ticker);
  expect(turns).toBeGreaterThanOrEqual(5);
});

test("all who ask share a run, also just after it, and a failure is not kept", async () => {
  let runs = 0;
  const ask = rationed(function* () {
    if (++runs === 1) throw new Error("bug");
    return yield* busy(10);
  });
  await expect(ask()).rejects.toThrow("bug");
  await Promise.all(Array.from({ length: 100 }, ask));
  await ask();
  expect(runs).toBe(2);
  await expect.poll(() => ask().then(() => runs), { timeout: 5000 }).toBe(3);
});
