import fc from "fast-check";
import { expect, test } from "vitest";
import type { Claim } from "../../proto/hello.ts";
import { QUICK } from "../../proto/wire.testing.ts";
import { beats, byRank, type Rank } from "./rank.ts";

// Sorted by another implementation of FNV-1a over UTF-16 code units. Every release must agree on it.
const ORDER = ["node-a", "node-b", "cp-1", "cp-3", "cp-2", "nœud", "CP-1", "master-0.example.com", "节点", "n🙂"];
const SAME_HASH = ["costarring", "liquid"];

function member(node: string, rest: Partial<Rank & Claim> = {}): Rank & Claim {
  return { node, well: true, drained: false, preference: 100, number: 1, blind: false, ...rest };
}

const anyMember = fc.record({
  node: fc.constantFrom("cp-1", "cp-2", ...SAME_HASH),
  well: fc.boolean(),
  drained: fc.boolean(),
  preference: fc.constantFrom(0, 255),
  number: fc.constantFrom(1, 2 ** 32, 2 ** 48 - 1),
  blind: fc.boolean(),
});

test.each([
  ["a hash of the name", ORDER],
  ["the name, when hashes collide", SAME_HASH],
])("equals are ordered by %s", (_, names) => {
  const members = names.map((node) => member(node)).reverse();
  expect(members.toSorted(byRank).map(({ node }) => node)).toEqual(names);
  expect(members.toSorted((a, b) => (beats(a, b) ? -1 : 1)).map(({ node }) => node)).toEqual(names);
});

test("a successor is chosen by health, then drain, then preference", () => {
  const best = [
    member("cp-2", { preference: 101 }),
    member("cp-1"),
    member("node-b", { drained: true, preference: 200 }),
    member("node-a", { well: false, preference: 255 }),
  ];
  expect(best.toReversed().sort(byRank)).toEqual(best);
});

test.each([
  ["a witnessed claim beats a later blind one", {}, { blind: true, number: 9, preference: 255 }],
  ["a later claim beats a preferred one", { number: 2 }, { preference: 255 }],
  ["preference beats the name, whatever the health", { preference: 101, well: false, drained: true }, {}],
])("%s", (_, winner, loser) => {
  const [a, b] = [member("cp-2", winner), member("cp-1", loser)];
  expect([beats(a, b), beats(b, a)]).toEqual([true, false]);
});

test("of two nodes' claims exactly one wins, and no claim beats itself", () => {
  fc.assert(
    fc.property(anyMember, anyMember, (a, b) => {
      expect(beats(a, a)).toBe(false);
      fc.pre(a.node !== b.node);
      expect(beats(a, b)).toBe(!beats(b, a));
      expect(byRank(a, b) < 0).toBe(byRank(b, a) > 0);
    }),
    QUICK,
  );
});

test("three members never beat each other in a circle", () => {
  fc.assert(
    fc.property(anyMember, anyMember, anyMember, (a, b, c) => {
      if (beats(a, b) && beats(b, c)) expect(beats(a, c)).toBe(true);
      if (byRank(a, b) < 0 && byRank(b, c) < 0) expect(byRank(a, c)).toBeLessThan(0);
    }),
    QUICK,
  );
});
