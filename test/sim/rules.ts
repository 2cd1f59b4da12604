/** A safety rule, and the edit to src/plan/ownership that takes it out. */
export interface Rule {
  readonly rule: string;
  readonly file: string;
  readonly find: string;
  readonly put: string;
}

const rule = (text: string, file: string, find: string, put: string): Rule => ({ rule: text, file, find, put });

export const RULES: readonly Rule[] = [
  rule("the fence is short", "fence.ts", 'emit({ kind: "fence", seconds })', 'emit({ kind: "fence", seconds: 60 })'),
  rule("an outsider's renewals in etcd are seen", "etcd.ts", "ends.after > known.ends.before", "false"),
  rule("the fence is extended", "fence.ts", "(seconds * 1000) / 3", "seconds * 2000"),
  rule("the fence ends before the Lease where that decides", "fence.ts", "!lease || !leaseBound", "true"),
  rule("an expired address is not put back after a pause", "holder.ts", "unguarded || this.#fence.expired", "false"),
  rule("a kernel's answer shows life", "witness.ts", "this.#alive = mac", "{}"),
  rule(
    "one unanswered probe is not enough",
    "witness.ts",
    "this.#unicasts >= UNICASTS && !more",
    "this.#unicasts >= 0",
  ),
  rule(
    "only an answer to unicast shows life",
    "witness.ts",
    "if (mac === this.#target) {\n      if (this.#unicasts > 0)",
    "if (mac === this.#target || mac === this.#options.mac) {\n if (true)",
  ),
  rule(
    "silence counts only while a third party is heard",
    "witness.ts",
    "contact.hasAnyBut(this.#options.node)",
    "false",
  ),
  rule("with no third party, carrier is enough", "witness.ts", "contact.hasAnyBut(this.#options.node)", "true"),
  rule("a blind claim ranks last", "rank.ts", "Number(a.blind) - Number(b.blind) || ", ""),
  rule("a paused holder's silence was real", "holder.ts", "wasPaused(before, member)", "false"),
  rule("the later claim wins", "rank.ts", "b.number - a.number || ", ""),
  rule(
    "the lesser claim yields",
    "holder.ts",
    "rivalHolds === this.holding ? beats(claim, this.claim) : rivalHolds",
    "false",
  ),
  rule("a claim is made by hello first", "holder.ts", "grounds.handed === true", "true"),
  rule("a holder that is not heard yields", "holder.ts", "Math.max(UNHEARD_MS, 3 * timing.helloMs)", "Infinity"),
  rule("a holder yields to a Lease that another renews", "holder.ts", "if (lease?.renewedUnheard)", "if (false)"),
  rule("one write does not prove a holder alive", "lease.ts", "PROOF_OF_LIFE = 2", "PROOF_OF_LIFE = 0"),
  rule("a holder yields to a device that announces", "holder.ts", "rival && !lease?.confirmed", "false"),
  rule(
    "a Lease is never taken early",
    "lease.ts",
    "this.record.durationSeconds * 1000",
    "this.record.durationSeconds * 500",
  ),
  rule(
    "kube-vip's Lease is waited for",
    "search.ts",
    "leaseBound || (lease?.outsider === true",
    "leaseBound || (false",
  ),
  rule("a hand-over passes the Lease on", "lease.ts", "base, heir,", "base,"),
  rule("a cold start races for the Lease", "search.ts", 'race ? "tried"', 'false ? "tried"'),
  rule(
    "where the Lease decides, nobody holds without it",
    "holder.ts",
    "context.leaseBound && !lease?.confirmed",
    "false",
  ),
  rule("a holder learns that it is unheard", "notes.ts", "role.unhearing && noteIsDue(context, lease)", "false"),
  rule("elsewhere, the API is not on the data path", "context.ts", "lease.options.strict ||", "true ||"),
  rule("nobody bootstraps while the port accepts", "search.ts", 'knock !== "refused"', "false"),
  rule("a leftover is known as one", "search.ts", "this.#silentAt < lease.changedAt", "false"),
  rule(
    "a member must pass a check begun after ours failed",
    "health.ts",
    "passBeganAt < Math.max(this.#foundAt, this.since + CONFIRM_MS[this.verdict])",
    "false",
  ),
  rule("a member that recovers first is not given the address", "health.ts", "wellSince <= this.#outageSince", "true"),
  rule("a short recovery does not end an outage", "health.ts", "&& !relapse", ""),
  rule("an unwell holder gives way", "handover.ts", "health.shouldGiveWayTo(member)", "false"),
  rule("the VIP is never alone on the link", "holder.ts", 'emit({ kind: "withdraw", reset: false });', ""),
  rule(
    "neighbours are told again after a split",
    "guard.ts",
    "this.#burstLeft = BURST_GAPS_MS;",
    "this.#announceAt += 3000;",
  ),
  rule("a silent process is probed slowly", "search.ts", "RECHECK_MS = 200", "RECHECK_MS = 2"),
];
