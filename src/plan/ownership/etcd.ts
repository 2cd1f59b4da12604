// An etcd election, seen as a Lease. docs/etcd.md explains the two keys.
import type { LeaseConfig, LeaseNotes, LeaseRecord, LeaseRequest, Time } from "./types.ts";

/** A key in etcd's own election, whose value is a name. */
export interface Candidate {
  readonly key: string;
  readonly value: string;
  readonly lease: string;
}

/** What buoys keep beside the election. It is their Lease, and the leading key mirrors it for everyone else. */
export interface Ledger {
  readonly holder: string;
  readonly durationSeconds: number;
  readonly stamp: string;
  /** The etcd lease of the holder's key. */
  readonly lease: string;
  readonly notes: LeaseNotes;
}

export interface Snapshot {
  readonly leader: (Candidate & { readonly revision: string }) | undefined;
  readonly ledger: Ledger | undefined;
  /** "0" while there is no ledger. */
  readonly ledgerRevision: string;
  readonly revision: bigint;
}

export interface Write {
  readonly base: Snapshot;
  readonly candidate: Candidate | "remove" | "keep";
  readonly ledger: Ledger;
}

/** In whole seconds, rounded down. */
export interface Life {
  readonly left: number;
  readonly granted: number;
}

interface Outsider extends Candidate {
  /** The ledger's stamp while it led. That record is void, since its holder's key had gone. */
  readonly over: string | undefined;
  readonly renewals: number;
  /** Its lease ends between these, unless it is renewed. */
  readonly ends: { readonly after: Time; readonly before: Time };
  /** Set once its key has gone. */
  readonly fate?: "resigned" | "expired";
}

/** A candidate's value may be any text, and is shown as its name. */
const MAX_NAME = 253;
const NO_NOTES: LeaseNotes = { unheard: undefined, move: undefined, drains: [] };
const EMPTY: Snapshot = { leader: undefined, ledger: undefined, ledgerRevision: "0", revision: 0n };

/** The leading key, if no buoy wrote it. */
export function outsiderIn({ leader, ledger }: Snapshot): Candidate | undefined {
  return leader && leader.lease === ledger?.lease && leader.value === ledger.holder ? undefined : leader;
}

export class EtcdView {
  readonly #node: string;
  readonly #config: Omit<LeaseConfig, "strict">;
  readonly #snapshots = new WeakMap<LeaseRecord, Snapshot>();
  #outsider: Outsider | undefined;
  #latest = { revision: 0n, at: Number.NEGATIVE_INFINITY };

  constructor(node: string, config: Omit<LeaseConfig, "strict">) {
    this.#node = node;
    this.#config = config;
  }

  /** `life` is that of an outsider's lease, asked for after `sentAt`. Undefined for a key that has none. */
  see(snapshot: Snapshot, life: Life | undefined, sentAt: Time, now: Time): LeaseRecord | undefined {
    const outsider = this.#follow(snapshot, life, sentAt, now);
    // Answers overtake each other, and a restored etcd counts its revisions anew.
    if (snapshot.revision >= this.#latest.revision || sentAt >= this.#latest.at) {
      this.#latest = { revision: snapshot.revision, at: now };
      this.#outsider = outsider;
    }
    const { leader, ledger, ledgerRevision } = snapshot;
    const common = { version: `${leader?.revision ?? 0} ${ledgerRevision}`, notes: ledger?.notes ?? NO_NOTES };
    let record: LeaseRecord | undefined;
    if (outsider?.fate === "resigned") {
      record = { ...common, holder: "", durationSeconds: 1, stamp: `${outsider.key} resigned`, byBuoy: false };
    } else if (outsider) {
      // etcd tells when it has expired. Our own clock counts only while etcd is away, and sees renewals late.
      const durationSeconds = outsider.fate ? 0 : Math.max(0, life?.granted ?? 0) + 2 + 3 * this.#config.retrySeconds;
      const stamp = `${outsider.key} ${outsider.value} ${outsider.fate ?? outsider.renewals}`;
      record = {
        ...common,
        holder: outsider.value.slice(0, MAX_NAME) || "a nameless candidate",
        durationSeconds,
        stamp,
        byBuoy: false,
      };
    } else if (ledger) {
      const { holder, durationSeconds, stamp } = ledger;
      record = { ...common, holder, durationSeconds, stamp, byBuoy: holder !== "" };
    }
    if (record) this.#snapshots.set(record, snapshot);
    return record;
  }

  /** Whether the write needs an etcd lease of ours that has just been renewed. */
  static needsLease({ action, heir }: Exclude<LeaseRequest, { action: "read" }>): boolean {
    return action === "hold" || (action === "release" && heir !== undefined);
  }

  /** Undefined if another's key leads, which only etcd may remove. `own.key` is used if no key leads. */
  plan(
    { action, base: record, heir, notes }: Exclude<LeaseRequest, { action: "read" }>,
    own: Omit<Candidate, "value">,
    stamp: string,
  ): Write | undefined {
    const base = (record && this.#snapshots.get(record)) ?? EMPTY;
    const { leader, ledger } = base;
    const free = { holder: "", durationSeconds: 1, stamp, lease: "0", notes };
    if (action === "note") return { base, candidate: "keep", ledger: ledger ? { ...ledger, notes } : free };
    // A key in our own name is that of a kube-vip which ran on this node.
    if (outsiderIn(base) && leader?.value !== this.#node) return undefined;
    const holder = action === "hold" ? this.#node : heir;
    if (holder === undefined) return { base, candidate: "remove", ledger: free };
    // The key keeps its place at the head of the queue, so no waiting candidate leads between two buoys.
    const isThere = leader?.value === holder && leader.lease === own.lease;
    return {
      base,
      candidate: isThere ? "keep" : { key: leader?.key ?? own.key, value: holder, lease: own.lease },
      ledger: { holder, durationSeconds: this.#config.durationSeconds, stamp, lease: own.lease, notes },
    };
  }

  /** An outsider renews without writing, so a renewal shows only as a later end of its lease. */
  #follow(snapshot: Snapshot, life: Life | undefined, sentAt: Time, now: Time): Outsider | undefined {
    const [known, leader, { ledger }] = [this.#outsider, outsiderIn(snapshot), snapshot];
    if (!leader) {
      const isSuperseded = snapshot.leader || (ledger && ledger.holder !== "" && ledger.stamp !== known?.over);
      if (!known || isSuperseded) return undefined;
      return known.fate ? known : { ...known, fate: now >= known.ends.after ? "expired" : "resigned" };
    }
    const ends = life
      ? { after: sentAt + life.left * 1000, before: now + (life.left + 1) * 1000 }
      : { after: Number.POSITIVE_INFINITY, before: Number.NEGATIVE_INFINITY };
    const seen = { ...leader, over: ledger?.stamp };
    if (!known || known.fate || known.key !== leader.key) return { ...seen, renewals: 0, ends };
    if (ends.after > known.ends.before) return { ...seen, renewals: known.renewals + 1, ends };
    return {
      ...seen,
      renewals: known.renewals,
      ends: { ...known.ends, after: Math.max(known.ends.after, ends.after) },
    };
  }
}
