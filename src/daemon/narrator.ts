import type { Log } from "../base/log.ts";
import type { AddressStatus } from "../elect/status.ts";
import { explainLoss } from "../plan/ownership/explain.ts";
import type { Loss } from "../plan/ownership/types.ts";

/** A lasting fault may go round several symptoms as it is retried. Each is told once, up to this many. */
const MAX_SYMPTOMS = 16;

/** Writes a line for each difference between one status and the next. */
export class Narrator {
  readonly counts = { acquired: 0, lost: new Map<string, number>() };
  readonly #log: Log;
  readonly #warnings = new Map<string, { last: string; readonly told: Set<string> }>();
  #last: AddressStatus | undefined;

  constructor(log: Log) {
    this.#log = log;
  }

  tell(all: readonly AddressStatus[], left?: Loss): void {
    const [first] = all;
    if (!first) return;
    const vips = all.map(({ address }) => address).join(", ");
    if (left) {
      const why = explainLoss(left);
      this.counts.lost.set(left.code, (this.counts.lost.get(left.code) ?? 0) + 1);
      this.#log("to" in left && left.code !== "link-lost" ? "info" : "warn", `gave up ${vips}: ${why}`, {
        event: "released",
        reason: left.code,
        why,
      });
    }
    const status = this.#withoutHearsay(first);
    this.#tellState(status, vips);
    this.#tellMembers(status);
    this.tellWarnings(status);
    this.#last = status;
  }

  /** When a hello is lost, another member's word stands in for it, which does not say why the holder holds. */
  #withoutHearsay(status: AddressStatus): AddressStatus {
    const last = this.#last;
    const isOldNews = status.reason === "following" && status.holder !== null && status.holder === last?.holder;
    return isOldNews && last.fix === null ? { ...status, why: last.why } : status;
  }

  #tellState({ local, holder, why, reason, fix, confirmed }: AddressStatus, vips: string): void {
    const last = this.#last;
    const state = local?.state;
    const holds = state === "holding";
    const held = last?.local?.state === "holding";
    if (holds && !held) this.counts.acquired++;
    if (reason === "stopped") {
      if (last?.reason !== reason) this.#log("info", "stopping", { event: "state", state, reason, why });
    } else if (state !== last?.local?.state || why !== last?.why || holder !== last.holder) {
      const subject = holds
        ? `holding ${vips}`
        : holder === null
          ? `${state} for ${vips}`
          : `standby, ${holder} holds ${vips}`;
      const fields = { event: "state", state, holder: holder ?? undefined, reason, why, fix: fix ?? undefined };
      this.#log(
        fix === null ? "info" : "warn",
        state === "claiming" ? `claiming ${vips}` : `${subject}: ${why}`,
        fields,
      );
    }
    if (holds && confirmed !== null && confirmed !== (held && last.confirmed)) {
      const message = confirmed ? "the Lease confirms this node" : "holding on without the Lease";
      this.#log(confirmed ? "info" : "warn", message, { event: "lease", confirmed });
    }
  }

  #tellMembers({ members, drained, local }: AddressStatus): void {
    const names = (list: AddressStatus["members"]): string[] =>
      list.map(({ node }) => node).filter((node) => node !== local?.node);
    const tell = (
      before: readonly string[],
      now: readonly string[],
      event: string,
      came: string,
      went: string,
    ): void => {
      for (const node of now)
        if (!before.includes(node)) this.#log("info", `${node} ${came}`, { event, node, now: true });
      for (const node of before)
        if (!now.includes(node)) this.#log("info", `${node} ${went}`, { event, node, now: false });
    };
    tell(names(this.#last?.members ?? []), names(members), "member", "is a member", "is no longer heard");
    tell(this.#last?.drained ?? [], drained, "drained", "is drained", "is no longer drained");
  }

  tellWarnings({ warnings }: Pick<AddressStatus, "warnings">): void {
    for (const { id, message, fix } of warnings) {
      const told = this.#warnings.get(id)?.told ?? new Set();
      this.#warnings.set(id, { last: message, told });
      if (told.has(message) || told.size === MAX_SYMPTOMS) continue;
      told.add(message);
      this.#log("warn", message, { event: "warning", id, fix });
    }
    for (const [id, { last }] of this.#warnings) {
      if (warnings.some((warning) => warning.id === id)) continue;
      this.#warnings.delete(id);
      this.#log("info", `resolved: ${last}`, { event: "resolved", id });
    }
  }
}
