import type { Ip } from "../../base/address.ts";
import type { Explanation } from "../ownership/explain.ts";

/** A Service's address on a WireGuard mesh, and the nodes that can take its packets. */
export interface MeshDemand {
  readonly address: Ip;
  /** Those that are drained or not Ready are here only if there is no other. None means that it leads nowhere. */
  readonly nodes: readonly MeshNode[];
}

export interface MeshNode {
  readonly name: string;
  readonly isSelf: boolean;
  /** All that its Node and its buoy tell of, in the tunnel or not. */
  readonly addresses: readonly Ip[];
}

export type Problem = Required<Explanation>;

/** Where an address leads from this host: to a node, or nowhere for a reason. */
export type Steered =
  { readonly node: string; readonly problem?: undefined } | { readonly node?: undefined; readonly problem: Problem };
