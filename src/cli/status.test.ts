import { expect, test } from "vitest";
import { dualStack, HOLDING, HOSTILE, HOSTILE_SHOWN, member } from "../elect/status.testing.ts";
import type { AddressStatus } from "../elect/status.ts";
import { statusText } from "./status.ts";

const SINCE = Date.parse("2025-01-01T00:00:00Z");

function show(change: Partial<AddressStatus>, seconds = 5): string {
  return statusText([{ ...HOLDING, ...change }], SINCE + seconds * 1000);
}

test("a group is shown once, under all its addresses", () => {
  const members = [...HOLDING.members, member("control-2", { role: "out", well: false, preference: 5 })];
  const warnings = [
    { id: "a", message: "the API is slow", fix: "Look at etcd." },
    { id: "b", message: "a frame was replayed" },
  ];
  expect(
    statusText(dualStack({ ...HOLDING, members, warnings, drained: ["a", "b"] }), SINCE + 5000),
  ).toBe(`192.0.2.9, 2001:db8::9
  holder      cp-1, confirmed by the Lease
  since       2025-01-01T00:00:00.000Z (5 s)
  why         nobody had it
  successor   cp-2
  decided by  hellos on the link
  this node   cp-1, holding on eth0
  members     cp-1       holding   well    preference 100  02:00:00:00:00:01
              control-2  out       unwell  preference 5  02:00:00:00:00:01
  drained     a, b
  warning     the API is slow
  fix         Look at etcd.
  warning     a frame was replayed`);
});

test("an address with no holder has a reason and a fix, and no empty rows", () => {
  const nobody = { holder: null, since: null, successor: null, confirmed: false, members: [], local: null };
  expect(show({ ...nobody, decidedBy: "lease", why: "the Lease is free", fix: "Start buoy." })).toBe(`192.0.2.9
  holder      nobody
  why         the Lease is free
  fix         Start buoy.
  successor   none
  decided by  the Lease alone`);
});

test("the Lease is mentioned only where there is one", () => {
  expect(show({ confirmed: false })).toContain("cp-1, not confirmed by the Lease\n");
  expect(show({ confirmed: null })).not.toContain("Lease");
});

test.each([
  [-30, "0 s"],
  [119.9, "119 s"],
  [120, "2 min"],
  [7199, "119 min"],
  [7200, "2 h"],
  [172_799, "47 h"],
  [172_800, "2 days"],
])("%d seconds are shown as %s", (seconds, age) => {
  expect(show({}, seconds)).toContain(`Z (${age})\n`);
});

test("hostile text stays text in every row", () => {
  const everywhere = (text: string): string =>
    show({
      holder: text,
      since: text,
      why: text,
      fix: text,
      successor: text,
      local: { node: text, state: text, interface: text },
      members: [member(text, { mac: text, role: text })],
      drained: [text],
      warnings: [{ id: text, message: text, fix: text }],
    });
  expect(everywhere(HOSTILE)).toBe(everywhere("harmless").replaceAll("harmless", HOSTILE_SHOWN));
});
