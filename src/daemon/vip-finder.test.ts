import { expect, test } from "vitest";
import { chooseVips } from "./vip-finder.ts";

const [A, B, SIX] = ["192.0.2.1", "192.0.2.2", "2001:db8::1"];

test.each([
  ["first prefers IPv4", [A, B, SIX], [], "first", [A]],
  ["and takes IPv6 where there is no other", [SIX], [], "first", [SIX]],
  ["a lost answer changes no family", [SIX], [A], "first", [A]],
  ["every member takes the lowest, whatever it had", [A, B], [B], "first", [A]],
  ["dual keeps the family that is not answered", [B], [A, SIX], [4, 6], [B, SIX]],
  ["ipv6 takes no IPv4", [A], [], [6], []],
])("%s", (_, found, before, families, chosen) => {
  expect(chooseVips(found, before, families)).toEqual(chosen);
});
