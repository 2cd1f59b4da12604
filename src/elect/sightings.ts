// What the status of an address says about its last move.
import type { AddressStatus } from "./status.ts";
import { type Cause, GAP_MS, type Timeline } from "./timeline.ts";

/** States on the way to a holder, whose reason is known only once it is there. */
const PASSING = ["claiming", "following", "vrrp-claiming", "vrrp-still-answered"];

function holdersOf({ holder, holders, decidedBy }: AddressStatus): readonly string[] {
  if (holders && (decidedBy === "bgp" || decidedBy === "table")) return holders;
  return holder === null ? [] : [holder];
}

/** VRRP's adverts give no reason, but the priorities before and after do. */
function whyMaster(status: AddressStatus, before: AddressStatus | undefined): Pick<Cause, "reason" | "why"> {
  const [now, then] = [status.vrrp?.masterPriority, before?.vrrp?.masterPriority];
  const from = before?.holder;
  if (status.reason !== "vrrp-master" || !from || now == null || then == null) return status;
  if (then === 0) return { reason: "vrrp-resigned", why: `${from} resigned` };
  if (now > then) return { reason: "vrrp-preempted", why: `its priority of ${now} beats the ${then} of ${from}` };
  return { reason: "vrrp-silent", why: `${from} stopped advertising` };
}

/** Feeds whole statuses to a time line. */
export class Sightings {
  readonly timeline: Timeline;
  /** Under VRRP, the last status that named a master. */
  readonly #mastered = new Map<string, AddressStatus>();

  constructor(timeline: Timeline) {
    this.timeline = timeline;
  }

  see(all: readonly AddressStatus[], nowMs: number): void {
    for (const status of all) {
      const { address, since, vrrp } = status;
      const holders = holdersOf(status);
      const isPassing = PASSING.includes(status.reason) || (holders.length === 0 && !status.holders);
      this.timeline.see(address, holders, nowMs, ([from]) => {
        const before = this.#mastered.get(address);
        const { reason, why } = whyMaster(status, before?.holder === from ? before : undefined);
        return { reason, why, since, waitMs: isPassing ? GAP_MS : 0 };
      });
      if (vrrp && !isPassing) this.#mastered.set(address, status);
    }
    const known = new Set<string>(all.map(({ address }) => address));
    this.timeline.keepOnly((address) => known.has(address));
    for (const address of this.#mastered.keys()) if (!known.has(address)) this.#mastered.delete(address);
  }
}
