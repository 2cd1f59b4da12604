import fc from "fast-check";
import { expect, test } from "vitest";
import { mac } from "../base/address.ts";
import { discoveryMessages, routerSign } from "./router-discovery.ts";
import { damaged, hex, patched, QUICK } from "./wire.testing.ts";

const ADVERTISEMENT = hex("86 00 0000 00 00 0000 00000000 00000000 0101 020000000011");
const ECHO = hex("80 00 0000 62756f79");

test("our advertisement makes us nobody's default router", () => {
  expect(discoveryMessages(mac("02:00:00:00:00:11"))).toEqual([
    { to: "ff02::1", bytes: ADVERTISEMENT },
    { to: "ff02::2", bytes: hex("85 00 0000 00000000 0101 020000000011") },
    { to: "ff02::2", bytes: ECHO },
  ]);
});

test("a router advertises from the link, or answers our own echo", () => {
  const reply = patched(ECHO, 0, "81");
  expect([routerSign(ADVERTISEMENT, 255), routerSign(reply, 64)]).toEqual(["advertises", "answers"]);
  expect(routerSign(patched(reply, 4, "00"), 64)).toBeUndefined();
  const isIgnored = (bytes) => routerSign(bytes, 254) !== "advertises";
  fc.assert(fc.property(damaged(ADVERTISEMENT, reply), isIgnored), QUICK);
});
