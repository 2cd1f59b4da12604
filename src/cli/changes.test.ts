import fc from "fast-check";
import { expect, test } from "vitest";
import { dualStack, HOLDING, HOSTILE, HOSTILE_SHOWN, member } from "../elect/status.testing.ts";
import type { AddressStatus } from "../elect/status.ts";
import { changesBetween, factsOf, moveText } from "./changes.ts";
import { fitted } from "./screen.ts";

const facts = (change: Partial<AddressStatus>) =>
  factsOf({ groups: [dualStack({ ...HOLDING, ...change })], services: [], peers: [], balanced: [], timeline: [] });

test("each change has a line, and addresses that change alike share one", () => {
  const warnings = [{ id: "slow", message: "the API is slow" }];
  const after = { holder: "cp-2", why: "cp-1 stopped answering", members: [member("cp-2")], drained: ["cp-3"] };
  expect(changesBetween(facts({ warnings }), facts({ warnings }))).toEqual([]);
  expect(changesBetween(facts({ warnings }), facts(after))).toEqual([
    "cp-1  no longer a member",
    "resolved: the API is slow",
    "192.0.2.9, 2001:db8::9  on cp-2: cp-1 stopped answering",
    "cp-2  a member, and well",
    "cp-3  drained",
  ]);
});

test("other people's text cannot forge a line or drive the terminal", () => {
  const warnings = [{ id: "x", message: HOSTILE }];
  const lines = [
    ...changesBetween(facts({}), facts({ holder: HOSTILE, why: HOSTILE, drained: [HOSTILE], warnings })),
    moveText({ at: "", addresses: [], count: 9, from: [HOSTILE], to: [HOSTILE], reason: "", why: HOSTILE }),
  ];
  expect(lines).toEqual(Array(4).fill(expect.stringContaining(HOSTILE_SHOWN)));
  expect(lines.join("")).not.toMatch(/[\p{Cc}\p{Cf}]/u);
});

test("a picture is whole if it fits, and otherwise says that it is cut", () => {
  expect(fitted(["abcdef", ""], ["m"], { columns: 4, rows: 9 })).toEqual(["abcd", "ef", "", "m"]);
  expect(fitted([..."1234567"], [..."xyz"], { columns: 3, rows: 7 })).toEqual([..."123", "...", ..."xy"]);
  const lines = fc.array(fc.string({ maxLength: 40 }), { maxLength: 30 });
  const size = fc.record({ columns: fc.integer({ min: 1, max: 50 }), rows: fc.integer({ min: 2, max: 30 }) });
  fc.assert(
    fc.property(lines, lines, size, (body, foot, { columns, rows }) => {
      const picture = fitted(body, foot, { columns, rows });
      return picture.length < rows && picture.every(({ length }) => length <= columns);
    }),
    { seed: 1 },
  );
});
