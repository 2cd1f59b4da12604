// What MetalLB would say of each Service, from what the placer knows.
import { familyOf, type Ip } from "../../base/address.ts";
import { matchesAny } from "../../base/selector.ts";
import { isCandidate, judge } from "../../plan/services/eligibility.ts";
import type { Standing } from "../../plan/services/orders.ts";
import { isOnLink, routeOf } from "../../plan/services/routed/routes.ts";
import { ANY_PEER } from "../../plan/services/routed/types.ts";
import type { Demand, Problem } from "../../plan/services/types.ts";
import type { Summary } from "../lease-records.ts";
import type { StoredSnapshot } from "../mirror.ts";
import type { StoredService } from "../read/service.ts";
import { CONDITION, problemIn } from "../records.ts";
import type { Routing } from "../status.ts";

export interface View extends Pick<Summary, "reaches" | "pools"> {
  readonly snapshot: StoredSnapshot;
  readonly standing: Standing;
  /** Undefined in the allocate role. */
  readonly routing: Routing | undefined;
  /** Of MetalLB's objects for BGP. */
  readonly flaws: readonly Problem[];
}

export interface Announcement {
  readonly service: StoredService;
  /** By node: the links on which it answers, and the peers to which it sends a route. */
  readonly layer2: ReadonlyMap<string, readonly string[]>;
  readonly bgp: ReadonlyMap<string, readonly string[]>;
  /** As its condition has it. */
  readonly problem: Problem | undefined;
}

function peersOf({ address, bgpAdverts }: Demand, node: string, { reaches, snapshot }: View): string[] {
  const labels = snapshot.nodes.get(node)?.labels ?? {};
  const adverts = bgpAdverts?.filter(({ nodeSelectors, problem }) => !problem && matchesAny(nodeSelectors, labels));
  return (reaches[node]?.sessions ?? [])
    .filter(({ peer, families }) => peer !== ANY_PEER && families.includes(familyOf(address)))
    .map(({ peer }) => peer)
    .filter((peer) => adverts?.some(({ peers }) => peers?.includes(peer) ?? true) ?? true);
}

function add(lists: Map<string, string[]>, node: string, items: readonly string[]): void {
  lists.set(node, [...new Set([...(lists.get(node) ?? []), ...items])].sort());
}

function announcementOf(service: StoredService, view: View): Announcement {
  const { standing, routing } = view;
  const [layer2, bgp] = [new Map<string, string[]>(), new Map<string, string[]>()];
  const demandOf = (address: Ip): Demand | [] => standing.demands.get(address) ?? [];
  for (const demand of routing ? service.ingress.flatMap(demandOf) : []) {
    const way = routing?.way ?? "link";
    const holder = isOnLink(demand, way) && !demand.placing?.blockedBy && standing.holderOf(demand.address)?.holder;
    const card = holder ? standing.living.find(({ node }) => node === holder) : undefined;
    const verdict = card && judge(demand, standing.field)(card);
    if (card) add(layer2, card.node, isCandidate(verdict) ? [verdict.link] : []);
    if (routeOf(demand, way) === "bgp")
      for (const node of routing?.routersOf(demand).nodes ?? []) add(bgp, node, peersOf(demand, node, view));
  }
  const { conditions } = service;
  const problem = problemIn(conditions.get(CONDITION.allocated)) ?? problemIn(conditions.get(CONDITION.ready));
  return { service, layer2, bgp, problem };
}

export function announcementsOf(view: View): Announcement[] {
  return view.snapshot.services.flatMap((service) => (service.isOurs ? announcementOf(service, view) : []));
}

/** What is wrong with MetalLB's objects. */
export function faultsOf({ snapshot, flaws }: Pick<View, "snapshot" | "flaws">): Problem[] {
  return [...snapshot.pools.all.flatMap(({ source, problem }) => (source === "metallb" && problem) || []), ...flaws];
}
