import fc from "fast-check";
import { expect, test } from "vitest";
import type { LeaseObject } from "../kube/lease.ts";
import { Drains } from "../plan/ownership/drains.ts";
import type { LeaseNotes } from "../plan/ownership/types.ts";
import { MAX_U48 } from "../proto/fields.ts";
import { damaged, QUICK } from "../proto/wire.testing.ts";
import { holderAnnotation, readNotes, statusFromLease, withNotes, writtenByBuoy } from "./annotations.ts";
import { dualStack, HOLDING } from "./status.testing.ts";

// Every later release has to read these.
const NOTED = {
  "kube-buoy/unheard": '{"node":"cp-3","fit":true,"stamp":"41.9000"}',
  "kube-buoy/move": '{"claim":7,"to":"cp-2"}',
  "kube-buoy/drains":
    '[{"node":"cp-4","drained":true,"stamp":1735689600000},{"node":"cp-5","drained":false,"stamp":1}]',
};
const HELD = {
  "kube-buoy/holder": `{"renewTime":"2025-01-01T00:01:00.000000Z","addresses":["192.0.2.9","2001:db8::9"],\
"since":"2025-01-01T00:00:00.000Z","why":"nobody had it","reason":"first","successor":"cp-2","decidedBy":"link",\
"claim":7,"members":[{"node":"cp-1","mac":"02:00:00:00:00:01","role":"holding","well":true,"drained":false,\
"preference":100}],"warnings":[{"id":"a","message":"b","fix":"c"}]}`,
};
const GOLDEN = { ...NOTED, ...HELD };
const NOTES: LeaseNotes = {
  unheard: { node: "cp-3", fit: true, stamp: "41.9000" },
  move: { claim: 7, to: "cp-2" },
  drains: [
    { node: "cp-4", drained: true, stamp: 1735689600000 },
    { node: "cp-5", drained: false, stamp: 1 },
  ],
};
const NO_NOTES: LeaseNotes = { unheard: undefined, move: undefined, drains: [] };
const STATUS = { ...HOLDING, warnings: [{ id: "a", message: "b", fix: "c" }], drained: ["cp-4"], local: null };
const RENEWED = "2025-01-01T00:01:00.000000Z";
const NOW = Date.parse(RENEWED);

function lease(annotations: Record<string, string>, rest: Partial<LeaseObject> = {}): LeaseObject {
  return {
    version: "1",
    holder: "cp-1",
    durationSeconds: 5,
    renewTime: RENEWED,
    transitions: 0,
    raw: {},
    annotations,
    ...rest,
  };
}

test("the four annotations keep their text", () => {
  expect(withNotes({}, NOTES)).toEqual(NOTED);
  expect(holderAnnotation(RENEWED, dualStack(STATUS))).toEqual(HELD);
  expect(readNotes(lease(GOLDEN))).toEqual(NOTES);
  expect(statusFromLease(lease(GOLDEN), NOW)).toEqual(dualStack(STATUS));
  expect(writtenByBuoy(lease(GOLDEN))).toBe(true);
});

test("notes are removed without touching other annotations", () => {
  const others = { "example.com/team": "platform", "kube-buoy/later": "{}", ...HELD };
  expect(withNotes(Object.freeze({ ...others, ...NOTED }), NO_NOTES)).toStrictEqual(others);
});

test("a later release's keys are passed over", () => {
  const later = Object.entries(GOLDEN).map(([key, text]) => [key, text.replaceAll("{", '{"later":[1],')]);
  expect(readNotes(lease(Object.fromEntries(later)))).toEqual(NOTES);
  expect(statusFromLease(lease(Object.fromEntries(later)), NOW)).toEqual(dualStack(STATUS));
});

test.each(["", "{", "null", "7", "{}", "[null]"])("%j counts as absent, and spoils no other annotation", (text) => {
  for (const note of ["unheard", "move", "drains"] as const) {
    expect(readNotes(lease({ ...GOLDEN, [`kube-buoy/${note}`]: text }))).toEqual({ ...NOTES, [note]: NO_NOTES[note] });
  }
  const spoilt = lease({ ...GOLDEN, "kube-buoy/holder": text });
  expect([statusFromLease(spoilt, NOW), writtenByBuoy(spoilt), readNotes(spoilt)]).toEqual([[], false, NOTES]);
});

test.each([
  ["a name of 256 bytes", "é".repeat(128), 1],
  ["a huge name", "x".repeat(200_000), 1],
  ["a number past 48 bits", "a", 2 ** 48],
  ["a negative number", "a", -1],
  ["a fraction", "a", 1.5],
])("%s, which no hello could repeat, counts as absent", (_, node, count) => {
  const notes = {
    unheard: undefined,
    move: { claim: count, to: node },
    drains: [{ node, drained: true, stamp: count }],
  };
  expect(readNotes(lease(withNotes({}, notes)))).toEqual(NO_NOTES);
});

test("the longest node name and the largest number are read", () => {
  const notes = { ...NO_NOTES, move: { claim: MAX_U48, to: "x".repeat(253) } };
  expect(readNotes(lease(withNotes({}, notes)))).toEqual(notes);
});

test("the longest name that a hello can bring does not hide the other drains on the Lease", () => {
  const drains = [...NOTES.drains, { node: "x".repeat(255), drained: false, stamp: 1 }];
  expect(readNotes(lease(withNotes({}, { ...NO_NOTES, drains }))).drains).toContainEqual(NOTES.drains[0]);
});

test("an order that follows the highest stamp does not hide the other drains on the Lease", () => {
  const drains = new Drains();
  drains.merge([...NOTES.drains, { node: "cp-6", drained: true, stamp: MAX_U48 }]);
  drains.order({ node: "cp-6", drained: false, stamp: NOW });
  expect(readNotes(lease(withNotes({}, { ...NO_NOTES, drains: drains.records }))).drains).toContainEqual(
    NOTES.drains[0],
  );
});

test("damaged text never throws, and what is read can be written again", () => {
  const texts = Object.entries(GOLDEN).map(([key, text]) => [key, damaged(Buffer.from(text)).map(String)] as const);
  fc.assert(
    fc.property(fc.record(Object.fromEntries(texts)), (annotations) => {
      const notes = readNotes(lease(annotations));
      expect(readNotes(lease(withNotes({}, notes)))).toEqual(notes);
      expect(statusFromLease(lease(annotations), NOW).length).toBeLessThanOrEqual(2);
    }),
    QUICK,
  );
});

test("text that is not an address is left out of the status", () => {
  const annotations = { ...NOTED, "kube-buoy/holder": HELD["kube-buoy/holder"].replace("2001:db8::9", "\\u001b[2J") };
  expect(statusFromLease(lease(annotations), NOW)).toEqual([STATUS]);
});

test("when client-go renews and carries our annotation along, its holder is not taken for a buoy", () => {
  const taken = lease(GOLDEN, {
    holder: "old",
    acquireTime: "2025-01-01T00:01:01Z",
    renewTime: "2025-01-01T00:01:02Z",
  });
  expect(writtenByBuoy(taken)).toBe(false);
  expect(writtenByBuoy({ ...taken, holder: "cp-1" })).toBe(false);
  expect(writtenByBuoy(lease({}, { renewTime: undefined }))).toBe(false);
  const stale = { successor: null, claim: null, members: [], warnings: [] };
  expect(statusFromLease(taken, NOW)[0]).toMatchObject({
    ...stale,
    holder: "old",
    since: taken.acquireTime,
    reason: "lease-held",
    decidedBy: "lease",
  });
});

test("a Lease that is free or has run out names no holder", () => {
  const nobody = { holder: null, confirmed: false, reason: "lease-free", members: [], drained: ["cp-4"] };
  expect(statusFromLease(lease(GOLDEN, { holder: "" }), NOW)[0]).toMatchObject(nobody);
  expect(statusFromLease(lease(GOLDEN), NOW + 5000)[0]?.holder).toBe("cp-1");
  expect(statusFromLease(lease(GOLDEN), NOW + 5001)[0]).toMatchObject(nobody);
});
