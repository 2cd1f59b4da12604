import type { Card } from "../../../proto/beacon.ts";
import type { MeshDemand, MeshNode } from "../../mesh/demand.ts";
import type { Demand } from "../types.ts";
import { mayRoute, type Terrain } from "./routes.ts";
import { LINK_ONLY, type Reach } from "./types.ts";

/**
 * The nodes that may route an address. On a mesh the far end needs only kube-proxy, so every Node counts, and a member
 * that is no Node, such as a hub, does not.
 */
export function reachesOf(
  living: readonly Card[],
  said: (node: string) => Reach | undefined,
  { way, nodes }: Terrain,
): Map<string, Reach> {
  const members = living.filter(({ stage }) => stage !== "leaving").map(({ node }) => node);
  if (way !== "mesh") return new Map(members.map((node) => [node, said(node) ?? LINK_ONLY]));
  return new Map((nodes.size > 0 ? [...nodes.keys()] : members).map((node) => [node, { ...LINK_ONLY, way }]));
}

/** For each address, the nodes to which `self` may send its packets. */
export function meshDemands(
  demands: Iterable<Demand>,
  self: string,
  living: readonly Card[],
  terrain: Terrain,
): MeshDemand[] {
  const all = Array.from(reachesOf(living, () => undefined, terrain).keys(), (name): MeshNode => {
    const told = living.find(({ node }) => node === name)?.links.flatMap(({ addresses }) => addresses) ?? [];
    const addresses = new Set([...told.map(({ ip }) => ip), ...(terrain.nodes.get(name)?.addresses ?? [])]);
    return { name, isSelf: name === self, addresses: [...addresses] };
  });
  return Array.from(demands, (demand) => {
    const nodes = all.filter(({ name }) => mayRoute(demand, name, terrain));
    const ready = nodes.filter(({ name }) => terrain.nodes.get(name)?.isReady ?? true);
    return { address: demand.address, nodes: ready.length > 0 ? ready : nodes };
  });
}
