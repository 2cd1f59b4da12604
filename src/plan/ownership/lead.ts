import type { Mac } from "../../base/address.ts";
import type { Claim, Hello } from "../../proto/hello.ts";
import type { Context } from "./context.ts";
import { beats, claimOf } from "./rank.ts";
import type { Member } from "./roster.ts";
import { intervalOf } from "./timing.ts";
import type { Time } from "./types.ts";

/** The member that a standby takes to have the address, or to be taking it. */
export interface Lead {
  readonly claim: Claim;
  readonly mac: Mac;
  /** Its last sign of life, and how much silence after that is suspicious. */
  readonly aliveAt: Time;
  readonly suspectMs: number;
  readonly holding: boolean;
  /** Its own hello; undefined when we know of it only through another member. */
  readonly hello: Hello | undefined;
}

/** What a hello says of who holds: the sender, or the holder that it follows. */
export function leadFrom({ timing, config }: Context, { hello, mac, heardAt }: Member): Lead | undefined {
  const claim = claimOf(hello);
  if (claim) {
    const suspectMs = Math.max(timing.suspectMs, intervalOf(hello) * 1.2);
    return { claim, mac, aliveAt: heardAt, suspectMs, holding: hello.stance === "holding", hello };
  }
  const { follows } = hello;
  if (!follows || follows.node === config.node || follows.agoMs >= timing.suspectMs) return undefined;
  const aliveAt = heardAt - follows.agoMs;
  return { claim: follows, mac: follows.mac, aliveAt, suspectMs: timing.suspectMs, holding: true, hello: undefined };
}

export function isFresh(lead: Lead, now: Time): boolean {
  return now < lead.aliveAt + lead.suspectMs;
}

export function supersedes(next: Lead, lead: Lead, now: Time): boolean {
  // Hearsay of the very hello that we heard ourselves is no news, though it seems a little later.
  if (!next.hello && next.claim.node === lead.claim.node && next.aliveAt < lead.aliveAt + next.suspectMs / 4)
    return false;
  if (!isFresh(lead, now)) return true;
  // Hearsay adds nothing while we hear a holder ourselves.
  if (next.hello === undefined && lead.hello !== undefined && lead.holding) return false;
  if (next.claim.node === lead.claim.node) return true;
  return next.holding === lead.holding ? beats(next.claim, lead.claim) : next.holding;
}
