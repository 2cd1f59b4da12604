import { expect, test } from "vitest";
import { judgeFitness, UNCHECKED } from "./fitness.ts";

const VERDICTS = { "+": "well", "-": "down", "~": "degraded", "=": "degraded" };

/** A letter for each check: + passes, - fails, ~ has lost etcd, = so have all. Gives Y or n after each. */
function play(checks, { pace = {}, takesMs = 0 } = {}) {
  let [state, now] = [UNCHECKED, 0];
  return Array.from(checks, (check) => {
    const found = { verdict: VERDICTS[check], beganAt: now, isGeneral: check === "=" };
    state = judgeFitness(state, found, pace, now + takesMs);
    now += takesMs + state.waitMs;
    return state.isFit ? "Y" : "n";
  }).join("");
}

test.each([
  ["the first check decides", "+", {}, "Y"],
  ["a server that is not there yet is not routed to", "--++", {}, "nnnY"],
  ["a slip or two withdraw nothing", "+--+--+", {}, "YYYYYYY"],
  ["three refusals do", "+---", {}, "YYYn"],
  ["so do two time-outs", "+--", { takesMs: 1100 }, "YYn"],
  ["a flapping server stays out", "----+-+-++", {}, "nnnnnnnnnY"],
  ["a server that alone has lost etcd goes", "+~~", { takesMs: 2000 }, "YYn"],
  ["when all have lost it, all stay", "+=======+", { takesMs: 2000 }, "YYYYYYYYY"],
  ["also through a slip", "+===-==", { takesMs: 2000 }, "YYYYYYY"],
  ["until another recovers first", "+====~", { takesMs: 2000 }, "YYYYYn"],
  ["kube-vip's threshold counts", "+-----", { pace: { failures: 5, everyMs: 5000 } }, "YYYYYn"],
])("%s", (_, checks, options, expected) => {
  expect(play(checks, options)).toBe(expected);
});
