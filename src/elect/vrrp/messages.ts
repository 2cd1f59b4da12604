// What the VRRP thread and the main thread tell each other.
import type { Ip, Mac } from "../../base/address.ts";
import type { Group, Tracker } from "../../plan/vrrp/config.ts";
import type { Trouble } from "../../plan/vrrp/site.ts";
import type { Heard, Loss, Role } from "../../plan/vrrp/types.ts";

export const PULSE_EVERY_MS = 1000;

export interface Verdicts {
  /** By name. A script with no result yet is missing. */
  readonly scripts: ReadonlyMap<string, boolean>;
  readonly isReluctant: boolean;
  /** Nothing starts yet. */
  readonly isEarly: boolean;
}

export interface Setup {
  readonly hasWitness: boolean;
  readonly arpProxies: readonly Mac[];
}

export type ToVrrp =
  | { readonly kind: "configure"; readonly groups: readonly Group[]; readonly verdicts: Verdicts }
  | { readonly kind: "verdicts"; readonly verdicts: Verdicts }
  | { readonly kind: "pulse" }
  | { readonly kind: "stop" };

export interface InstanceView {
  readonly name: string;
  readonly role: Role;
  readonly loss: Loss | undefined;
  readonly priority: number;
  readonly source: Ip | undefined;
  readonly mac: Mac | undefined;
  readonly master: Heard | undefined;
  /** The MAC that keeps a claiming instance from its addresses. */
  readonly blocker: Mac | undefined;
  readonly fault: Trouble | undefined;
  readonly failing: readonly Tracker[];
  readonly warnings: readonly Trouble[];
}

export interface Counts {
  readonly sent: { vrrp: number; arp: number; ndp: number };
  readonly drops: Map<string, number>;
}

/** `generation` counts the configurations, so that a view is read with the one that it is of. */
export type FromVrrp =
  | { readonly kind: "views"; readonly generation: number; readonly views: readonly InstanceView[] }
  | { readonly kind: "counts"; readonly counts: Counts };
