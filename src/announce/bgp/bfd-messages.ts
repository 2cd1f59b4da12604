// What the main thread and the BFD thread say to each other.
import type { Ip } from "../../base/address.ts";
import type { Binding } from "../../linux/inet.ts";
import type { BfdState } from "../../proto/bfd/packet.ts";
import type { BfdFailure } from "../../proto/bfd/session.ts";
import type { BfdProfile } from "../../proto/bgp/types.ts";

export interface BfdPath extends Binding {
  readonly source: Ip;
  readonly peer: Ip;
  readonly isMultihop: boolean;
  readonly profile: BfdProfile;
  /** Where echo is asked for and can work: the link that the peer is on. */
  readonly echoLink?: number;
  /** An earlier process may have parked the session for a graceful restart. */
  readonly mayResume: boolean;
}

/** Why a session cannot come up, where that is known. */
export type BfdObstacle =
  | { readonly kind: "socket"; readonly code: string; readonly message: string }
  | { readonly kind: "ttl"; readonly ttl: number; readonly least: number }
  | { readonly kind: "authenticated" };

export interface BfdReport {
  readonly key: string;
  readonly state: BfdState;
  readonly isPeerDisabled: boolean;
  /** Echo packets are sent, and none has ever come back. */
  readonly isEchoLost: boolean;
  readonly failure: BfdFailure | undefined;
  /** When the peer was last heard before this change, by `sharedNow()`. */
  readonly heardAt: number;
  readonly obstacle: BfdObstacle | undefined;
}

export type ToBfd =
  | { readonly kind: "want"; readonly paths: readonly BfdPath[] }
  /** The sessions with these keys are parked for so many seconds, and the others disabled. */
  | { readonly kind: "stop"; readonly parked: ReadonlyMap<string, number> };

/** Milliseconds on a clock that all threads share. */
export function sharedNow(): number {
  return Number(process.hrtime.bigint()) / 1e6;
}

/** The main thread adds one to a shared counter this often. */
export const PULSE_EVERY_MS = 500;

/**
 * A main thread that is stuck can withdraw nothing, so BFD must not go on vouching for the node. This many pulses, 5 s,
 * is far more than any honest work takes. They are counted, not timed, so a pause of the whole process is not blamed.
 */
export const MOST_MISSED_PULSES = 10;

/** There is one session for each path, however many peers use it. */
export function keyOf({ source, peer, device, scope, isMultihop }: BfdPath): string {
  return [source, peer, device, scope, isMultihop].join(" ");
}
