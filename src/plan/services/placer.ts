import type { Ip } from "../../base/address.ts";
import type { Steps } from "../../base/steps.ts";
import type { Card } from "../../proto/beacon.ts";
import { type Allocation, allocate, type Surroundings } from "./allocate.ts";
import { demandsOf } from "./demands.ts";
import { type EgressSetting, egressAddresses, egressObjection } from "./egress/wish.ts";
import { type Field, isCandidate, judge } from "./eligibility.ts";
import { sparesAmong } from "./limits.ts";
import type { Members } from "./members.ts";
import { type Hearing, Placement } from "./placement.ts";
import { forRouting } from "./pools.ts";
import { PROBLEMS } from "./problems.ts";
import { reachesOf } from "./routed/members.ts";
import { belongsOnLink, isOnLink, routeOf, routersOf, type Terrain } from "./routed/routes.ts";
import type { Demand, Placing, Problem, Service, Snapshot } from "./types.ts";
import { backendProblem, eligibilityProblem } from "./verdict.ts";

/** At first start, how long after the last member came to wait for the next: with Nodes that lack one, and with no Nodes. */
const GATHER = { forNodesMs: 2200, blindMs: 1000, atMostMs: 5000 };

export interface PlacerInput extends Omit<Surroundings, "given"> {
  readonly snapshot: Snapshot;
  /** Undefined where buoy only allocates. */
  readonly announcing: Announcing | undefined;
}

export interface Announcing {
  readonly members: Members;
  readonly link: Hearing;
  /** The API's addresses. A Service may share one, and then follows its holder. */
  readonly vips: ReadonlySet<Ip>;
  isDrained(node: string): boolean;
  /** The node of the kube-vip that holds this Lease. */
  kubeVipOn(lease: string): string | undefined;
  /** Without it, every address is on the link. */
  readonly routes?: Pick<Terrain, "way" | "routesAnyAddress" | "apis">;
}

/** What a Service should show. */
export interface Ruling {
  /** Undefined leaves them as they are. */
  readonly addresses: readonly Ip[] | undefined;
  readonly problem: Problem | undefined;
}

function limitsMet(allocations: ReadonlyMap<Service, Allocation>): Problem[] {
  const met = new Map<string, Problem>();
  for (const { problem } of allocations.values()) if (problem?.id.startsWith("too-many-")) met.set(problem.id, problem);
  return [...met.values()];
}

/** The elected node's part: addresses for Services, holders for addresses, and a reason for whatever has neither. */
export class Placer {
  readonly #startedAt: number;
  readonly #placement = new Placement();
  #given = new Map<string, readonly Ip[]>();
  #hasBegun = false;
  /** The limits that refuse something now. */
  refusals: readonly Problem[] = [];
  /** When to plan again even if nothing changes. */
  wakeAt = Number.POSITIVE_INFINITY;

  constructor(now: number) {
    this.#startedAt = now;
  }

  get placings(): ReadonlyMap<Ip, Placing> {
    return this.#placement.decided;
  }

  /** Empty while it waits for the members. */
  *plan({ snapshot, announcing, ...around }: PlacerInput, now: number): Steps<Map<Service, Ruling>> {
    const living = announcing?.members.living((node) => announcing.link.sighting(node), now) ?? [];
    const gathers = announcing && !this.#hasBegun && (announcing.routes?.way ?? "link") === "link";
    this.wakeAt = gathers ? this.#gatherUntil(snapshot, living, announcing.members) : now;
    if (now < this.wakeAt) return new Map();
    this.#hasBegun = true;
    this.wakeAt = Number.POSITIVE_INFINITY;

    const allocations = yield* allocate(snapshot, { ...around, given: this.#given });
    this.#given = new Map();
    for (const [{ uid }, { addresses }] of allocations) this.#given.set(uid, addresses);
    yield;
    const spares = sparesAmong(living, around.limits?.members ?? Number.POSITIVE_INFINITY);
    const crowding = (nodes: readonly Card[]): Problem | undefined =>
      around.limits && nodes.length > 0
        ? PROBLEMS.tooManyMembers(nodes.map(({ node }) => node).sort(), around.limits.members)
        : undefined;
    this.refusals = [...limitsMet(allocations), crowding(spares)].filter((each) => each !== undefined);
    const forWantOfSeat = (demand: Demand, field: Field): Problem | undefined =>
      crowding(spares.filter((card) => isCandidate(judge(demand, field)(card))));
    if (announcing) return yield* this.#place(snapshot, allocations, { ...announcing, forWantOfSeat }, living, now);
    return new Map(
      Array.from(allocations, ([service, { addresses, problem }]) => [
        service,
        { addresses, problem: service.fault ?? problem },
      ]),
    );
  }

  /** Otherwise the first node to start would get every address, and keep them. */
  #gatherUntil({ nodes, services }: Snapshot, living: readonly Card[], { joinedAt }: Members): number {
    const present = new Set(living.flatMap(({ node, stage }) => (stage === "ready" ? node : [])));
    const isFirstStart = services.every(({ placings }) => placings.size === 0);
    const lacksNodes = [...nodes.values()].some(
      ({ name, isReady, barred }) => isReady && !barred && !present.has(name),
    );
    const isComing = living.some(({ stage }) => stage === "joining");
    const quietMs =
      present.size === 0 || (isFirstStart && (lacksNodes || isComing))
        ? GATHER.forNodesMs
        : isFirstStart && nodes.size === 0
          ? GATHER.blindMs
          : 0;
    return Math.min(Math.max(joinedAt, this.#startedAt) + quietMs, this.#startedAt + GATHER.atMostMs);
  }

  *#place(
    snapshot: Snapshot,
    allocations: ReadonlyMap<Service, Allocation>,
    announcing: Announcing & { forWantOfSeat(demand: Demand, field: Field): Problem | undefined },
    everyone: readonly Card[],
    now: number,
  ): Steps<Map<Service, Ruling>> {
    const { members, link, vips, isDrained, kubeVipOn, routes = { way: "link", routesAnyAddress: true } } = announcing;
    const terrain: Terrain = { ...routes, nodes: snapshot.nodes, pools: forRouting(snapshot.pools.all), isDrained };
    const reaches = reachesOf(everyone, (node) => members.reachOf(node), terrain);
    const living = everyone.filter(({ node }) => members.reachOf(node).way === "link");
    const demands = demandsOf(snapshot, (service) => allocations.get(service)?.addresses ?? [], vips);
    yield;
    const field: Field = { nodes: snapshot.nodes, cards: [...living, ...members.cards], isDrained };
    const ceded = new Set<Ip>();
    const formerHosts = new Map<Ip, string>();
    for (const [{ namespace, kubeVipLease, formerHost }, { addresses }] of allocations) {
      for (const address of addresses) {
        // A Service may name any Lease, so one that has joined another namespace's address cannot give it away.
        const isOwner = (): boolean => demands.get(address)?.services[0]?.startsWith(`${namespace}/`) ?? false;
        if (kubeVipOn(kubeVipLease) && isOwner()) ceded.add(address);
        if (formerHost) formerHosts.set(address, formerHost);
      }
    }
    // MetalLB's objects may be leftovers, and must not take away an address that works on the link.
    const isBgpWorking = routes.way !== "link" || [...reaches.values()].some(({ sessions }) => sessions.length > 0);
    const scene = {
      demands,
      field,
      living,
      link,
      formerHost: (address: Ip) => formerHosts.get(address),
      isCeded: (address: Ip) => ceded.has(address),
      isRouted: (demand: Demand) =>
        !belongsOnLink(demand, routes.way) && (isBgpWorking || demand.placing?.cause === "routed"),
    };
    yield;
    this.#placement.plan(scene, now);
    this.wakeAt = this.#placement.wakeAt;

    const holderProblem = (demand: Demand | undefined): Problem | undefined => {
      if (!demand) return undefined;
      const blockedBy = demand.placing?.blockedBy;
      const isHeld = isOnLink(demand, routes.way);
      const unfit = isHeld ? eligibilityProblem(demand, field, living) : undefined;
      if (unfit) return announcing.forWantOfSeat(demand, field) ?? unfit;
      const onLink = isHeld && blockedBy ? PROBLEMS.foreign(demand.address, blockedBy) : undefined;
      return onLink ?? (routeOf(demand, routes.way) && routersOf(demand, terrain, reaches).problem);
    };
    const egressSetting: EgressSetting = {
      pools: terrain.pools,
      neighbours: routes.routesAnyAddress ? everyone : [],
      routersOf: (demand) => (routeOf(demand, routes.way) ? routersOf(demand, terrain, reaches).nodes : []),
    };
    const egressProblem = ({ egress }: Service, addresses: readonly Ip[]): Problem | undefined =>
      egress &&
      egressAddresses(egress, addresses)
        .map((address) => egressObjection(address, demands.get(address), egressSetting))
        .find(Boolean);
    const rulingOn = (service: Service, { addresses, problem }: Allocation): Ruling => {
      const kubeVip = kubeVipOn(service.kubeVipLease);
      if (kubeVip) return { addresses: undefined, problem: PROBLEMS.ceded(kubeVip) };
      const backends = backendProblem(service, addresses, snapshot);
      // Pods that are not ready yet are the commonest state, and must not hide a fault that will outlast it.
      const network =
        backends && service.isLocal
          ? undefined
          : addresses.map((each) => holderProblem(demands.get(each))).find(Boolean);
      const graver = backends?.id === "no-selector" ? backends : (network ?? backends);
      return {
        addresses,
        problem: service.fault ?? problem ?? graver ?? service.caveat ?? egressProblem(service, addresses),
      };
    };
    const rulings = new Map<Service, Ruling>();
    for (const [service, allocation] of allocations) {
      yield;
      rulings.set(service, rulingOn(service, allocation));
    }
    return rulings;
  }
}
