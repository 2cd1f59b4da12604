import { expect, test } from "vitest";
import type { LogFields } from "../base/log.ts";
import { dualStack, HOLDING, HOSTILE, HOSTILE_SHOWN, member } from "../elect/status.testing.ts";
import type { AddressStatus } from "../elect/status.ts";
import type { Loss } from "../plan/ownership/types.ts";
import { createLog } from "./logger.ts";
import { Narrator } from "./narrator.ts";

type Change = Partial<AddressStatus>;

const inState = (state: string): Change => ({ local: { node: "cp-1", state, interface: "eth0" } });
const STANDBY = { ...inState("standby"), holder: "cp-2" };

/** A narrator that has been told of HOLDING. `tell` returns the lines that a change to HOLDING adds. */
function listen() {
  const lines: string[] = [];
  const fields: (LogFields | undefined)[] = [];
  const narrator = new Narrator((level, message, more) => {
    lines.push(`${level}: ${message}`);
    fields.push(more);
  });
  const tell = (change: Change, left?: Loss): string[] => {
    narrator.tell([{ ...HOLDING, ...change }], left);
    return lines.splice(0);
  };
  tell({});
  fields.length = 0;
  return { narrator, tell, fields };
}

test.each<[string, Change, Change, string[]]>([
  ["taking the address", STANDBY, {}, ["info: holding 192.0.2.9: nobody had it", "info: the Lease confirms this node"]],
  ["taking it before the Lease", STANDBY, { confirmed: false }, ["info: holding 192.0.2.9: nobody had it"]],
  ["taking it with no Lease at all", STANDBY, { confirmed: null }, ["info: holding 192.0.2.9: nobody had it"]],
  ["getting the Lease", { confirmed: false }, {}, ["info: the Lease confirms this node"]],
  ["losing the Lease", {}, { confirmed: false }, ["warn: holding on without the Lease"]],
  ["claiming", STANDBY, inState("claiming"), ["info: claiming 192.0.2.9"]],
  ["another holder", STANDBY, { ...STANDBY, holder: "cp-3" }, ["info: standby, cp-3 holds 192.0.2.9: nobody had it"]],
  ["a lost hello, made up for by hearsay", STANDBY, { ...STANDBY, reason: "following", why: "it has claimed" }, []],
  ["another reason", STANDBY, { ...STANDBY, why: "asked" }, ["info: standby, cp-2 holds 192.0.2.9: asked"]],
  [
    "a state that needs a fix",
    STANDBY,
    { ...inState("blocked"), holder: null, why: "no link", fix: "Plug it in." },
    ["warn: blocked for 192.0.2.9: no link"],
  ],
  ["stopping", {}, { ...STANDBY, reason: "stopped" }, ["info: stopping"]],
  [
    "members",
    { members: [member("a"), member("b")] },
    { members: [member("c"), member("cp-1"), member("b")] },
    ["info: c is a member", "info: a is no longer heard"],
  ],
  ["drains", { drained: ["a", "b"] }, { drained: ["c", "b"] }, ["info: c is drained", "info: a is no longer drained"]],
])("%s: told once", (_, before, after, lines) => {
  const { tell } = listen();
  tell(before);
  expect(tell(after)).toEqual(lines);
  expect(tell(structuredClone(after))).toEqual([]);
});

test("a planned release is news and a forced one a warning, and both are counted", () => {
  const { narrator, tell, fields } = listen();
  const losses: Loss[] = [
    { code: "moved", to: "cp-2" },
    { code: "moved", to: "" },
    { code: "link-lost", to: "cp-2" },
    { code: "later-claim", node: "cp-2" },
  ];
  const firstLines = losses.map((loss) => {
    tell({});
    return tell(STANDBY, loss)[0];
  });
  expect(firstLines).toEqual([
    "info: gave up 192.0.2.9: an operator asked; handed to cp-2",
    "info: gave up 192.0.2.9: an operator asked",
    "warn: gave up 192.0.2.9: the link is not ready",
    "warn: gave up 192.0.2.9: cp-2 has the better claim",
  ]);
  expect(fields[0]).toMatchObject({ event: "released", reason: "moved" });
  expect(narrator.counts.acquired).toBe(4);
  expect(Object.fromEntries(narrator.counts.lost)).toEqual({ moved: 2, "link-lost": 1, "later-claim": 1 });
});

test("each symptom of a warning is told once, until it has been resolved", () => {
  const { tell, fields } = listen();
  const warn = (message: string) => tell({ warnings: [{ id: "api", message, fix: "Start it." }] });
  expect(["refused", "refused", "slow", "refused"].map(warn)).toEqual([["warn: refused"], [], ["warn: slow"], []]);
  expect(fields[0]).toEqual({ event: "warning", id: "api", fix: "Start it." });
  expect([tell({}), tell({}), warn("slow")]).toEqual([["info: resolved: refused"], [], ["warn: slow"]]);
});

test("a warning whose text never repeats falls silent, and does not silence others", () => {
  const { tell } = listen();
  const lines = Array.from({ length: 100 }, (_, n) => tell({ warnings: [{ id: "api", message: `try ${n}` }] }));
  expect(lines.flat()).toHaveLength(16);
  expect(tell({ warnings: [{ id: "key", message: "try 0" }] })).toEqual(["warn: try 0", "info: resolved: try 99"]);
});

test("two addresses share their lines, and a hostile name stays text in each", () => {
  const lines: string[] = [];
  const narrator = new Narrator(createLog({ level: "info", format: "text" }, { write: (text) => lines.push(text) }));
  const status = { ...HOLDING, ...STANDBY, holder: HOSTILE, members: [member(HOSTILE)], drained: [HOSTILE] };
  narrator.tell(dualStack(status), { code: "later-claim", node: HOSTILE });
  expect(lines.map((line) => line.slice(19))).toEqual([
    `gave up 192.0.2.9, 2001:db8::9: ${HOSTILE_SHOWN} has the better claim\n`,
    `standby, ${HOSTILE_SHOWN} holds 192.0.2.9, 2001:db8::9: nobody had it\n`,
    `${HOSTILE_SHOWN} is a member\n`,
    `${HOSTILE_SHOWN} is drained\n`,
  ]);
});
