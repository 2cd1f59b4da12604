import { afterEach, beforeEach, expect, test, vi } from "vitest";
import type { Settings } from "../config/settings.ts";
import { HOSTILE, HOSTILE_SHOWN } from "../elect/status.testing.ts";
import { createLog } from "./logger.ts";

const NOW = new Date(2025, 0, 1, 9, 8, 7, 6);

beforeEach(() => {
  vi.useFakeTimers({ now: NOW, toFake: ["Date", "performance"] });
  vi.stubEnv("NO_COLOR", "");
});

afterEach(() => {
  vi.useRealTimers();
  vi.unstubAllEnvs();
});

function open(format: Settings["log"]["format"], isTTY = false) {
  const lines: string[] = [];
  const log = createLog({ level: "info", format }, { isTTY, write: (text) => lines.push(text) });
  const flood = (count: number, level: "debug" | "info" | "error" = "info"): number => {
    const before = lines.length;
    for (let n = 0; n < count; n++) log(level, "again");
    return lines.length - before;
  };
  return { log, lines, flood };
}

const JSON_LINE = `{"time":"${NOW.toISOString()}","level":"warn","message":"late","ms":3}\n`;

test.each([
  ["auto", false, JSON_LINE],
  ["json", true, JSON_LINE],
  ["text", false, "09:08:07.006 warn  late ms=3\n"],
  ["auto", true, "09:08:07.006 \x1b[33mwarn \x1b[0m late ms=3\n"],
] as const)("format %s, on a terminal: %s", (format, isTTY, line) => {
  const { log, lines } = open(format, isTTY);
  log("warn", "late", { ms: 3, absent: undefined });
  expect(lines).toEqual([line]);
});

test("NO_COLOR is obeyed, an event's fields are not repeated, and a fix has its own line", () => {
  vi.stubEnv("NO_COLOR", "1");
  const { log, lines } = open("auto", true);
  log("error", "no link", { event: "state", why: "no link", fix: "Plug it in." });
  expect(lines).toEqual(["09:08:07.006 error no link\n                   fix: Plug it in.\n"]);
});

test("a hostile name stays text in a message, a field and a fix", () => {
  const { log, lines } = open("text");
  log("info", HOSTILE, { node: HOSTILE, fix: HOSTILE });
  expect(lines).toEqual([
    `09:08:07.006 info  ${HOSTILE_SHOWN} node=${HOSTILE_SHOWN}\n                   fix: ${HOSTILE_SHOWN}\n`,
  ]);
});

test("a hostile name stays one value on one line of JSON", () => {
  const { log, lines } = open("json");
  log("info", HOSTILE, { node: HOSTILE });
  expect(
    lines
      .join("")
      .trimEnd()
      .split("\n")
      .map((line) => JSON.parse(line)),
  ).toMatchObject([{ message: HOSTILE, node: HOSTILE }]);
});

test("JSON cannot drive a terminal either, since kubectl logs prints it as it is", () => {
  const { log, lines } = open("json");
  log("info", HOSTILE);
  expect(lines.join("").trimEnd()).not.toMatch(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/u);
});

test("a flood is cut to a burst and then two lines a second, and quiet time saves up only one burst", () => {
  const { flood } = open("json");
  expect(flood(500)).toBe(200);
  vi.advanceTimersByTime(3000);
  expect(flood(500)).toBe(6);
  vi.advanceTimersByTime(3_600_000);
  expect(flood(500)).toBe(200);
});

test("lines below the level are neither written nor counted", () => {
  const { flood } = open("json");
  expect([flood(500, "debug"), flood(200)]).toEqual([0, 200]);
});

test.each([
  ["json", '"linesSkipped":50}'],
  ["text", " linesSkipped=50"],
] as const)("in %s an error gets through a flood, and tells once how much was skipped", (format, count) => {
  const { log, lines, flood } = open(format);
  flood(250);
  log("error", "first", { event: "state" });
  log("error", "second");
  expect(lines.slice(200)).toEqual([expect.stringContaining(count), expect.not.stringContaining("linesSkipped")]);
});

test("a run of errors does not silence the log after it has ended", () => {
  const { flood } = open("json");
  expect(flood(1000, "error")).toBe(1000);
  vi.advanceTimersByTime(60_000);
  expect(flood(1)).toBe(1);
});
