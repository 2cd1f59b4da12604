import type { Rule } from "../rules.ts";

/** A rule, the edit to src/plan/services that takes it out, and words from the name of a scenario that then fails. */
export interface ServiceRule extends Rule {
  readonly scenario: string;
}

function rule(text: string, scenario: string, file: string, find: string, put: string): ServiceRule {
  return { rule: text, scenario, file, find, put };
}

export const RULES: readonly ServiceRule[] = [
  rule("a taker waits for the holder", "frozen holder", "speaker/hold.ts", '"serving" || isContested)', '"serving")'),
  rule(
    "a live host is given its grace",
    "killed or frozen",
    "speaker/voice.ts",
    "fenceSeconds * 1000 + EXPIRY_SLACK_MS",
    "0",
  ),
  rule(
    "silence counts only with a third party",
    "standby is cut off",
    "speaker/watch.ts",
    "!this.#hasThirdParty(peer)",
    "true",
  ),
  rule("the lesser claim yields", "VM is paused", "speaker/claims.ts", "rival && beats(rival, hold.tenure)", "false"),
  rule(
    "a stranger is looked for",
    "device has an address",
    "speaker/claims.ts",
    "mustProbe: !isClear",
    "mustProbe: false",
  ),
  rule("an unheard holder needs its Lease", "are filtered", "speaker/speaker.ts", "[card] : unheard", "[card] : []"),
  rule("the API is not on the data path", "API fails", "speaker/speaker.ts", "config.strict ? [card]", "true ? [card]"),
  rule("an old roll proves no life", "first roll after", "speaker/roster.ts", "if (isDoubtful)", "if (false)"),
  rule(
    "silence counts from when we listen",
    "before its lists",
    "speaker/speaker.ts",
    '"out" ? Number.POSITIVE_INFINITY',
    '"out" ? clock.now',
  ),
  rule(
    "the grace follows --dead-after",
    "pause within",
    "speaker/voice.ts",
    "pastDeadAfterMs: 1300",
    "pastDeadAfterMs: -9000",
  ),
  rule("the rate is kept", "paced", "speaker/herald.ts", "1000 / config.announceRate", "1"),
  rule("a full link takes no member", "past the limit", "speaker/seat.ts", "|| this.#isFree())", "|| true)"),
  rule("a holder's seat is kept", "keeps its seat", "speaker/seat.ts", "placing?.holder === config.node", "false"),
  rule("the placer waits for the members", "first start", "placer.ts", "forNodesMs: 2200", "forNodesMs: 0"),
];
