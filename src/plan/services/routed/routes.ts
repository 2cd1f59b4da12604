import { familyOf, hostPrefix, type Ip } from "../../../base/address.ts";
import { covers, ipFromNumber, type Range, subnet } from "../../../base/range.ts";
import { matchesAny } from "../../../base/selector.ts";
import { listed } from "../../../base/text.ts";
import type { Scope } from "../../../config/settings.ts";
import type { BgpRoute } from "../../../proto/bgp/types.ts";
import type { Field, Refusal } from "../eligibility.ts";
import { poolOf } from "../pools.ts";
import { PROBLEMS } from "../problems.ts";
import type { Demand, Pool, Problem } from "../types.ts";
import { explainRefusal } from "../verdict.ts";
import { ANY_PEER, type BgpAdvert, type Reach, type Route } from "./types.ts";

/** What every node knows alike of the routed addresses. */
export interface Terrain extends Pick<Field, "nodes" | "isDrained">, Pick<Scope, "way" | "routesAnyAddress"> {
  readonly pools: readonly Pool[];
  /** The API's addresses. A daemon that only routes a VIP takes no Lease, so the certificate is all that tells of it. */
  readonly apis?: ReadonlySet<Ip>;
}

type RouteRefusal = Exclude<Refusal, "no-link" | "other-subnet"> | "drained";

export function routeOf(demand: Demand, way: Scope["way"]): Route | undefined {
  return way === "link" ? demand.bgpAdverts && "bgp" : way;
}

/** As in MetalLB, a pool with advertisements of both kinds is announced in both ways. */
export function belongsOnLink(demand: Demand, way: Scope["way"]): boolean {
  return way === "link" && (demand.bgpAdverts === undefined || demand.adverts !== undefined);
}

/** An address that belongs to BGP alone is on the link until the placer has seen a session, and takes its holder away. */
export function isOnLink(demand: Demand, way: Scope["way"]): boolean {
  return belongsOnLink(demand, way) || (way === "link" && Boolean(demand.placing?.holder));
}

/** A route from every node would take the API's packets from its servers. */
export function isLeftToApi(address: Ip, { apis, pools }: Terrain): boolean {
  return apis?.has(address) === true && !poolOf(address, pools);
}

/** Why no node routes the address, whatever their state. */
function obstacleTo({ address, bgpAdverts }: Demand, terrain: Terrain): Problem | undefined {
  const { pools, routesAnyAddress } = terrain;
  if (isLeftToApi(address, terrain)) return PROBLEMS.apiAddress(address);
  // Whoever may create a Service could otherwise draw any address of the network to it.
  if (!routesAnyAddress && pools.length > 0 && !poolOf(address, pools)) return PROBLEMS.outsidePools(address);
  if (terrain.way === "table" || terrain.way === "mesh" || !bgpAdverts) return undefined;
  if (bgpAdverts.length === 0) return PROBLEMS.notAdvertised(address, "BGPAdvertisements");
  return bgpAdverts.every(({ problem }) => problem) ? bgpAdverts[0]?.problem : undefined;
}

/** The advertisements under which a node routes an address, undefined for the plain way, or why it does not. */
function termsFor(demand: Demand, node: string, terrain: Terrain): readonly BgpAdvert[] | undefined | RouteRefusal {
  const { labels = {}, barred } = terrain.nodes.get(node) ?? {};
  if (barred) return barred;
  const adverts =
    routeOf(demand, terrain.way) === "bgp"
      ? demand.bgpAdverts?.filter(({ nodeSelectors, problem }) => !problem && matchesAny(nodeSelectors, labels))
      : undefined;
  if (adverts?.length === 0) return "not-selected";
  if (demand.only && !demand.only.includes(node)) return "no-pod";
  return terrain.isDrained(node) ? "drained" : adverts;
}

export function mayRoute(demand: Demand, node: string, terrain: Terrain): boolean {
  return typeof termsFor(demand, node, terrain) !== "string" && !obstacleTo(demand, terrain);
}

/** The aggregate never reaches past the pool, so it draws nobody else's addresses. */
function prefixFor(address: Ip, length: number, pools: readonly Pool[]): { ip: Ip; prefix: number } {
  const host = { ip: address, prefix: hostPrefix(address) };
  if (length >= host.prefix) return host;
  // A pool leaves out the anycast address that begins its IPv6 subnet.
  const whole = (range: Range): Range =>
    range.first % 2n ** 64n === 1n ? { ...range, first: range.first - 1n } : range;
  const ranges = poolOf(address, pools)?.ranges.map(whole) ?? [];
  for (let prefix = length; prefix < host.prefix; prefix++) {
    const block = subnet(address, prefix);
    if (ranges.some((range) => covers(range, block))) return { ip: ipFromNumber(block.first, block.family), prefix };
  }
  return host;
}

/** What `node` sends its peers. `plain` is for a pool that has no advertisement. */
export function bgpRoutes(demands: Iterable<Demand>, node: string, terrain: Terrain, plain: BgpAdvert): BgpRoute[] {
  const routes: BgpRoute[] = [];
  for (const demand of demands) {
    const terms = routeOf(demand, terrain.way) === "bgp" ? termsFor(demand, node, terrain) : "not-selected";
    if (typeof terms === "string" || obstacleTo(demand, terrain)) continue;
    for (const { lengths, communities, localPref, peers } of terms ?? [plain]) {
      // An aggregate would draw a Local Service's clients to nodes that drop them, so its own route goes along.
      const wanted = [
        lengths[familyOf(demand.address)],
        ...(demand.only && !terms ? [hostPrefix(demand.address)] : []),
      ];
      for (const length of new Set(wanted))
        routes.push({ ...prefixFor(demand.address, length, terrain.pools), communities, localPref, peers });
    }
  }
  return routes;
}

/** Who routes an address, or why nobody does. */
export type Routers =
  | { readonly nodes: readonly [string, ...string[]]; readonly problem?: undefined }
  | { readonly nodes: readonly []; readonly problem: Problem };

/** `reaches` has the living members. On a mesh it has every node that can take packets, with or without a buoy. */
export function routersOf(demand: Demand, terrain: Terrain, reaches: ReadonlyMap<string, Reach>): Routers {
  const { address } = demand;
  const obstacle = obstacleTo(demand, terrain);
  if (obstacle) return { nodes: [], problem: obstacle };
  const route = routeOf(demand, terrain.way);
  const nodes: string[] = [];
  const refused = new Map<RouteRefusal, string[]>();
  const lackOf = ({ way, sessions }: Reach): Omit<Problem, "id"> =>
    route === "bgp"
      ? lackOfSession(sessions, address)
      : { message: `buoy announces by ${way}`, fix: "Give every node the same --announce." };
  let cutOff: Problem | undefined;
  for (const [node, reach] of reaches) {
    const terms = termsFor(demand, node, terrain);
    if (typeof terms === "string") refused.get(terms)?.push(node) ?? refused.set(terms, [node]);
    else if (route === "bgp" ? carries(reach, address, terms) : reach.way === route && !reach.fault) nodes.push(node);
    else cutOff ??= PROBLEMS.noRoute(address, node, reach.fault ?? lackOf(reach));
  }
  const [first, ...rest] = nodes.sort();
  return first === undefined ? { nodes: [], problem: cutOff ?? refusal(demand, refused) } : { nodes: [first, ...rest] };
}

function carries({ sessions }: Reach, address: Ip, adverts: readonly BgpAdvert[] | undefined): boolean {
  return sessions.some(
    ({ peer, families }) =>
      families.includes(familyOf(address)) &&
      (peer === ANY_PEER || (adverts?.some(({ peers }) => peers?.includes(peer) ?? true) ?? true)),
  );
}

export function lackOfSession(sessions: Reach["sessions"], address: Ip): Omit<Problem, "id"> {
  if (sessions.length === 0)
    return { message: "it has no BGP peer", fix: "Add --bgp-peer, or a BGPPeer whose nodeSelectors match the node." };
  return sessions.some(({ families }) => families.includes(familyOf(address)))
    ? { message: "its advertisements name none of the node's peers", fix: "Correct their spec.peers." }
    : {
        message: `no session carries IPv${familyOf(address)}`,
        fix: "Add a peer of that family, or turn both families on at both ends.",
      };
}

function refusal(demand: Demand, refused: ReadonlyMap<RouteRefusal, readonly string[]>): Problem {
  if (refused.size === 0)
    return PROBLEMS.noEligibleNode(demand.address, "no buoy has made itself known", "See buoy status on the nodes.");
  const reasons = [...refused].map(([kind, nodes]) => {
    const { why, fix } =
      kind === "drained"
        ? { why: "been drained", fix: "Run: buoy undrain NODE." }
        : kind === "not-selected"
          ? { why: "no BGPAdvertisement that selects it", fix: "Widen the advertisement's nodeSelectors." }
          : explainRefusal(kind, demand);
    return { why: `${listed(nodes.toSorted())} ${nodes.length === 1 ? "has" : "have"} ${why}`, fix };
  });
  const joined = (key: "why" | "fix", by: string): string =>
    reasons
      .map((each) => each[key])
      .sort()
      .join(by);
  return PROBLEMS.noEligibleNode(demand.address, joined("why", "; "), joined("fix", " "));
}
