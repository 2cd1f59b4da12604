import type { Card } from "../../proto/beacon.ts";

/** Past these, what is new is refused. Whatever is served stays so. */
export interface Limits {
  /** Services that have an address. */
  readonly services: number;
  readonly addresses: number;
  /** Nodes that announce on a link. Each of them hears every other. */
  readonly members: number;
}

/** A member that is about to start counts before `self` only by its name, so that all who start at once agree. */
export function hasSeatFor(self: string, heard: readonly Card[], roll: readonly Card[], most: number): boolean {
  const isAhead = ({ node, stage }: Card): boolean => stage === "ready" || (stage === "joining" && node < self);
  const seated = [...heard.filter(isAhead), ...roll.filter(({ stage }) => stage === "ready")];
  return new Set(seated.flatMap(({ node }) => (node === self ? [] : node))).size < most;
}

/** The nodes that stand by: they have a link and renew their Leases, and all seats are taken. */
export function sparesAmong(living: readonly Card[], most: number): Card[] {
  const isFull = living.filter(({ stage }) => stage === "ready").length >= most;
  return isFull ? living.filter(({ stage, links }) => stage === "out" && links.length > 0) : [];
}
