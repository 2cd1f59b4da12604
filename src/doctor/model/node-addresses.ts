import { byStart, type Range, subnet } from "../../base/range.ts";
import { countBefore } from "../grouping.ts";
import { type Model, view } from "./model.ts";
import type { NodeAddress, NodeFact } from "./nodes.ts";

/** One source's word that a node has an address. */
export interface NodeSighting {
  readonly value: Range;
  readonly address: NodeAddress;
  readonly node: NodeFact;
}

/** In the order of their addresses. */
export const sightingsOf = view((model): readonly NodeSighting[] =>
  model
    .all("nodes")
    .flatMap((node) => node.addresses.map((address) => ({ value: subnet(address.value), address, node })))
    .sort((a, b) => byStart(a.value, b.value)),
);

/** The index of the first of the sorted sightings that does not start below `range`. */
export function firstFrom(sightings: readonly NodeSighting[], range: Range): number {
  return countBefore(sightings, ({ value }) => byStart(value, range) < 0);
}

export function nodeAddressesIn(model: Model, range: Range): readonly NodeSighting[] {
  const all = sightingsOf(model);
  return all.slice(firstFrom(all, range), firstFrom(all, { ...range, first: range.last + 1n }));
}
