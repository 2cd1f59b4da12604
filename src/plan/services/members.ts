import type { Card } from "../../proto/beacon.ts";
import { LINK_ONLY, type Reach } from "./routed/types.ts";

export interface MemberLease {
  readonly card: Card;
  readonly reach?: Reach;
  readonly durationSeconds: number;
  /** Changes with every renewal. */
  readonly stamp: string;
}

/** What the link says of a member: that it is heard, or when it was found dead. */
export type Sighting = { readonly card: Card } | { readonly deadAt: number } | undefined;

/** The placer's view of who is alive, from the members' Leases and from the link. */
export class Members {
  readonly #self: string;
  readonly #gapMs: number;
  readonly #leases = new Map<string, MemberLease & { readonly changedAt: number; readonly renews: boolean }>();
  /** Since when our own renewals have come back to us without a gap. Only then does another's silence mean anything. */
  #seeingSince = Number.POSITIVE_INFINITY;
  /** When a member was last seen for the first time. */
  joinedAt = Number.NEGATIVE_INFINITY;

  constructor(self: string, renewEveryMs: number) {
    this.#self = self;
    this.#gapMs = 2 * renewEveryMs + 1000;
  }

  get cards(): Card[] {
    return Array.from(this.#leases.values(), ({ card }) => card);
  }

  reachOf(node: string): Reach {
    return this.#leases.get(node)?.reach ?? LINK_ONLY;
  }

  observe(leases: readonly MemberLease[], now: number): void {
    const present = new Set(leases.map(({ card }) => card.node));
    for (const node of this.#leases.keys()) if (!present.has(node)) this.#leases.delete(node);
    for (const lease of leases) {
      const { node, stage } = lease.card;
      const known = this.#leases.get(node);
      if (known?.stamp === lease.stamp) continue;
      if (stage === "ready" && known?.card.stage !== "ready") this.joinedAt = now;
      if (node === this.#self && !this.#isSeeing(now)) this.#seeingSince = now;
      this.#leases.set(node, { ...lease, changedAt: now, renews: known !== undefined });
    }
  }

  living(sightingOf: (node: string) => Sighting, now: number): Card[] {
    return [...this.#leases].flatMap(([node, { card, changedAt, durationSeconds, renews }]) => {
      const sighting = sightingOf(node);
      // While a member is heard, its expired Lease means nothing: after an outage of the API, every Lease has expired.
      if (sighting && "card" in sighting) return [sighting.card];
      if (sighting && sighting.deadAt > changedAt) return [];
      const silentMs = this.#isSeeing(now) ? now - Math.max(changedAt, this.#seeingSince) : 0;
      if (silentMs > durationSeconds * 1000) return [];
      // A Lease that was found as it is may be a dead node's: that keeps what it has, and is given nothing.
      return [renews || card.stage !== "ready" ? card : { ...card, stage: "joining" }];
    });
  }

  #isSeeing(now: number): boolean {
    return now - (this.#leases.get(this.#self)?.changedAt ?? Number.NEGATIVE_INFINITY) <= this.#gapMs;
  }
}
