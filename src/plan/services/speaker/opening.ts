import type { Holding } from "../../../proto/beacon.ts";
import type { Time } from "../../ownership/types.ts";
import { byStanding, type Candidate, isCandidate, type Judge } from "../eligibility.ts";
import type { Tenure } from "../types.ts";
import type { Context } from "./context.ts";
import type { Peer } from "./peer.ts";

/** How long a member has to take what it was given, or to let go of what it has lost, before others act. */
export const SETTLE_MS = 1000;

/** The latest claim that is known for an address, and how it came to be known. */
export interface Known extends Tenure {
  readonly seenAt: Time;
  /** `given`: by the API or an order. The rest are what its holder last said on the link. */
  readonly state: "given" | Holding["state"];
  readonly cause: string;
}

/** The claim of a peer that lists the address. */
export interface Rival extends Tenure {
  readonly peer: Peer;
}

/** A reason to take an address, and how long to hold back before the line of succession starts. */
export interface Opening {
  readonly cause: string;
  readonly afterMs: number;
}

/** Whether to take an address from a living holder. `readyMs`: how long this node has been ready. */
export function outranks(self: Candidate, rival: Rival, verdictOn: Judge, readyMs: number): Opening | undefined {
  const { card } = rival.peer.beacon;
  const holder = verdictOn(card);
  // A holder that hears from the API lets go by itself. Two that do not could each think the other unfit.
  if (!isCandidate(holder))
    return self.card.fresh && !card.fresh ? { cause: "ineligible", afterMs: SETTLE_MS } : undefined;
  // When a link heals, the first to hear the others finds them all still saying that they are cut off.
  if (self.handicap < holder.handicap && card.cutOff) return { cause: "cut-off", afterMs: SETTLE_MS / 4 };
  if (self.handicap < holder.handicap) return { cause: card.stage === "leaving" ? "stopping" : "drained", afterMs: 0 };
  if (rival.pinned || !self.card.fresh || byStanding(self, holder) >= 0) return undefined;
  return { cause: "preferred", afterMs: readyMs < SETTLE_MS ? SETTLE_MS : SETTLE_MS / 2 };
}

/** An address that nobody lists is left to the placer, unless its holder is one that we hear, or heard die. */
export function orphaned(known: Known, verdictOn: Judge, { peers, config }: Context): Opening | undefined {
  const peer = peers.get(known.holder);
  if (!peer || known.state === "retired") return undefined;
  const { card } = peer.beacon;
  if (peer.deadAt !== undefined) {
    // A claim that we learnt of after its death shows that it lives, and that we do not hear it.
    const isSure = known.seenAt <= peer.deadAt && (!config.strict || card.stage === "out");
    return isSure ? { cause: "holder-lost", afterMs: 0 } : undefined;
  }
  if (!peer.isKnown) return undefined;
  const mayYetTake = (card.stage === "joining" || card.stage === "ready") && isCandidate(verdictOn(card));
  return { cause: "released", afterMs: mayYetTake ? SETTLE_MS : 0 };
}
