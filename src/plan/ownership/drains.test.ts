import fc from "fast-check";
import { expect, test } from "vitest";
import type { Drain } from "../../proto/hello.ts";
import { QUICK } from "../../proto/wire.testing.ts";
import { Drains } from "./drains.ts";

const drain = (node: string, stamp: number): Drain => ({ node, drained: true, stamp });
const undrain = (node: string, stamp: number): Drain => ({ node, drained: false, stamp });

function merged(...batches: (readonly Drain[])[]): Drains {
  const drains = new Drains();
  for (const batch of batches) drains.merge(batch);
  return drains;
}

test.each([
  ["nothing is known", [drain("b", 1)], false],
  ["the drain is newer", [drain("a", 2), undrain("a", 1)], true],
  ["the undrain is newer", [undrain("a", 2), drain("a", 1)], false],
  ["both have one stamp", [undrain("a", 1), drain("a", 1)], true],
])("when %s, whichever is heard first", (_, records, drained) => {
  expect([merged(records).has("a"), merged(records.toReversed()).has("a")]).toEqual([drained, drained]);
});

test("an order from a clock that is behind still wins, here and at other members", () => {
  const [here, there] = [merged([drain("a", 1000)]), merged([drain("a", 1000)])];
  here.order(undrain("a", 5));
  there.merge(here.records);
  expect([here.has("a"), there.has("a")]).toEqual([false, false]);
  here.order(drain("a", 2000));
  expect(here.records).toEqual([drain("a", 2000)]);
});

test("drained nodes come first, then the newest", () => {
  const { records } = merged([undrain("a", 3), drain("b", 1), undrain("c", 4), drain("d", 2)]);
  expect(records.map(({ node }) => node)).toEqual(["d", "b", "c", "a"]);
});

test("past 64 records, the oldest undrained nodes are forgotten", () => {
  const many = Array.from({ length: 100 }, (_, n) => undrain(`n${n}`, 10 + n));
  expect(merged([drain("a", 1)], many).records).toEqual([drain("a", 1), ...many.slice(-63).reverse()]);
});

test("the same records are kept in any order, grouping and repetition", () => {
  const kept = ({ records }: Drains) => records.toSorted((a, b) => a.node.localeCompare(b.node));
  const record = fc.record({ node: fc.constantFrom("a", "b", "c"), drained: fc.boolean(), stamp: fc.nat(3) });
  const orders = fc
    .array(record)
    .chain((all) => fc.tuple(fc.constant(all), fc.shuffledSubarray(all, { minLength: all.length })));
  fc.assert(
    fc.property(orders, fc.nat(10), ([all, shuffled], cut) => {
      const expected = kept(merged(all));
      expect(kept(merged(shuffled, all))).toEqual(expected);
      expect(kept(merged(merged(shuffled.slice(cut)).records, merged(shuffled.slice(0, cut)).records))).toEqual(
        expected,
      );
    }),
    QUICK,
  );
});
