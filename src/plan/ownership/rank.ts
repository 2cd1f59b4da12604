import type { Claim, Hello } from "../../proto/hello.ts";

export interface Rank {
  readonly node: string;
  readonly well: boolean;
  readonly drained: boolean;
  readonly preference: number;
}

/** Sorts the best successor first. Every release must agree on this order. */
export function byRank(a: Rank, b: Rank): number {
  return Number(b.well) - Number(a.well) || Number(a.drained) - Number(b.drained) || byStanding(a, b);
}

/** Health is left out: two claimants must reach the same answer, and may have different news of it. */
export function beats(a: Claim, b: Claim): boolean {
  return (Number(a.blind) - Number(b.blind) || b.number - a.number || byStanding(a, b)) < 0;
}

export function claimOf({ node, preference, tenure }: Hello): Claim | undefined {
  return tenure && { node, preference, number: tenure.number, blind: tenure.blind };
}

function byStanding(a: Pick<Rank, "node" | "preference">, b: Pick<Rank, "node" | "preference">): number {
  return b.preference - a.preference || hash(a.node) - hash(b.node) || (a.node < b.node ? -1 : Number(a.node > b.node));
}

/** 32-bit FNV-1a over UTF-16 code units. */
function hash(text: string): number {
  let sum = 0x811c9dc5;
  for (let at = 0; at < text.length; at++) sum = Math.imul(sum ^ text.charCodeAt(at), 0x01000193);
  return sum >>> 0;
}
