import type { Ip, Mac } from "../../base/address.ts";
import type { Instance } from "./config.ts";
import type { Witness } from "./witness.ts";

/**
 * `claiming` is a master on the wire that does not have the addresses yet, because another host still answers for
 * them. `idle` has not started, or has stopped.
 */
export type Role = "idle" | "fault" | "backup" | "claiming" | "master";

export type Loss = "outranked" | "handed-over" | "fault" | "paused" | "rival" | "stopped";

/** What the host and the trackers make of one instance. */
export interface Footing {
  readonly priority: number;
  readonly source: Ip | undefined;
  /** The MAC with which this host answers for the addresses. Undefined where no witness can be asked. */
  readonly mac: Mac | undefined;
}

export interface Heard {
  readonly source: Ip;
  readonly priority: number;
  readonly intervalMs: number;
}

/** Another host that seems to have the address that we hold. */
export interface Rival {
  readonly mac: Mac;
  readonly hasAnnounced: boolean;
  readonly at: number;
  readonly answers: number;
  /** Probes since its last answer. */
  readonly unanswered: number;
}

/** One instance's part of the state. Times are monotonic milliseconds, and Infinity is never. */
export interface Member {
  instance: Instance;
  footing: Footing;
  master: Heard | undefined;
  downAt: number;
  isDown: boolean;
  lowerSince: number | undefined;
  witness: Witness;
  advertAt: number;
  fencedAt: number;
  fencedUntil: number;
  announcedAt: number;
  announceAgain: { readonly at: number; readonly count: number };
  refreshAt: number;
  lookAt: number;
  rival: Rival | undefined;
  /** A host that answers for the address beside us, and acts as no master. */
  intruder: Mac | undefined;
}

/** One sync group, or one instance that is in none. */
export interface State {
  role: Role;
  /** Drained or unwell: it holds only while no other member will. */
  isReluctant: boolean;
  /** Why it last stopped being master. */
  loss: Loss | undefined;
  members: Member[];
}

/** `at` is the instance's place in its group. */
export type Event =
  | { readonly kind: "tick" | "stop" }
  | { readonly kind: "advert"; readonly at: number; readonly heard: Heard }
  | { readonly kind: "answer" | "announcement"; readonly at: number; readonly mac: Mac }
  | { readonly kind: "stripped"; readonly at: number }
  | {
      readonly kind: "standing";
      readonly fitness: "pending" | "fault" | "reluctant" | "fit";
      readonly footings: readonly Footing[];
    };

export type Action =
  | { readonly kind: "advert"; readonly priority: number }
  | { readonly kind: "fence" | "withdraw" }
  | { readonly kind: "announce"; readonly count: number }
  /** Tells the neighbours that the addresses are at another host. */
  | { readonly kind: "refer"; readonly mac: Mac }
  | { readonly kind: "probe"; readonly to: Mac | undefined };

export interface Step {
  readonly state: State;
  readonly effects: readonly (readonly [at: number, action: Action])[];
}

/** A step in the making. `state` is a copy, which the rules change in place. */
export interface Turn {
  readonly state: State;
  readonly now: number;
  act(member: Member, action: Action): void;
}
