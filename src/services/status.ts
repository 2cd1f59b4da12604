import type { Ip } from "../base/address.ts";
import { finish, type Steps } from "../base/steps.ts";
import { listed } from "../base/text.ts";
import type { Scope } from "../config/settings.ts";
import type { AddressStatus } from "../elect/status.ts";
import { type Standing, successorOf } from "../plan/services/orders.ts";
import { PROBLEMS } from "../plan/services/problems.ts";
import { isOnLink, type Routers, routeOf } from "../plan/services/routed/routes.ts";
import type { Demand, Problem } from "../plan/services/types.ts";
import { eligibilityProblem } from "../plan/services/verdict.ts";
import { explainTenure } from "../plan/services/wording.ts";
import type { Drain } from "../proto/hello.ts";
import type { PoolStatus } from "./lease-records.ts";
import type { StoredSnapshot } from "./mirror.ts";
import type { StoredService } from "./read/service.ts";
import { CONDITION, problemIn } from "./records.ts";
import { announcedAddresses } from "./standing.ts";
import type { MappingStatus } from "./upnp.ts";

/** The Services' part of `buoy status --format json`. Scripts rely on these names. */
export interface ServicesStatus {
  readonly placer: string | null;
  readonly addresses: readonly (AddressStatus & { readonly services: readonly string[] })[];
  readonly services: readonly ServiceStatus[];
  readonly pools: readonly PoolStatus[];
  readonly members: readonly ServiceMember[];
  /** With `--upnp`: the mappings that this node keeps. */
  readonly upnp?: readonly MappingStatus[];
  /** Present or not. */
  readonly drained: readonly string[];
  readonly warnings: readonly Problem[];
  /** What the daemon that answers does beside announcing. */
  readonly features?: readonly FeatureStatus[];
}

export interface FeatureStatus {
  readonly feature: string;
  readonly service: string | null;
  readonly what: string;
}

export interface ServiceStatus {
  /** `namespace/name`. */
  readonly service: string;
  readonly addresses: readonly Ip[];
  readonly ready: boolean;
  readonly reason: string;
  readonly why: string;
  readonly fix: string | null;
}

export interface ServiceMember {
  readonly node: string;
  readonly stage: string;
  readonly drained: boolean;
  readonly preference: number;
  readonly addresses: number;
}

/** What is known of the addresses that are routed. */
export interface Routing {
  readonly way: Scope["way"];
  /** Undefined when the API is all that is known. */
  readonly self?: string;
  routersOf(demand: Demand): Routers;
}

export interface StatusFacts {
  readonly routing?: Routing;
  readonly upnp?: ServicesStatus["upnp"];
  readonly features?: readonly FeatureStatus[];
  readonly placer: string | null;
  readonly snapshot: StoredSnapshot;
  readonly standing: Standing;
  readonly drains?: readonly Drain[];
  readonly pools: readonly PoolStatus[];
  readonly warnings: readonly Problem[];
  /** Why no Service can be served at all. */
  readonly obstacle: Problem | undefined;
  /** What the Service may not show yet, or cannot be told. */
  problemOf?(service: StoredService): Problem | undefined;
  /** What this node is doing about an address; undefined when the API is all that is known. */
  localOf?(address: Ip): {
    readonly local: AddressStatus["local"];
    readonly isHeard: boolean;
    readonly cause?: string;
    readonly from?: string;
  };
}

const UNSEEN: Problem = {
  id: "not-placed",
  message: "the placer has not dealt with it yet",
  fix: "If this lasts, see the warnings in buoy status.",
};

const ROUTED = { bgp: "advertised by BGP from", table: "in the routing table of", mesh: "reached across the mesh at" };

/** An address that is on the link as well keeps its holder there. */
function withRoutes(
  status: ServicesStatus["addresses"][number],
  demand: Demand,
  routing: Routing | undefined,
): ServicesStatus["addresses"][number] {
  const route = routing && routeOf(demand, routing.way);
  if (!route) return status;
  const { nodes: holders, problem } = routing.routersOf(demand);
  if (isOnLink(demand, routing.way)) return { ...status, holders };
  const { self } = routing;
  const holds = holders.some((node) => node === self);
  const { id: reason = "routed", message: why = `${ROUTED[route]} ${listed(holders)}`, fix = null } = problem ?? {};
  const local = self === undefined ? null : { node: self, state: holds ? "holding" : "standby", interface: "" };
  const holder = (holds ? self : holders[0]) ?? null;
  const unplaced = { since: null, successor: null, confirmed: null, claim: null };
  return { ...status, ...unplaced, holder, holders, why, reason, fix, decidedBy: route, local };
}

function addressStatus(
  demand: Demand,
  facts: StatusFacts,
  stored: StoredService | undefined,
): ServicesStatus["addresses"][number] {
  const { address, services } = demand;
  const { standing } = facts;
  const tenure = standing.holderOf(address);
  const placing = stored?.placings.get(address);
  const recorded = placing?.holder === tenure?.holder ? placing : undefined;
  const here = facts.localOf?.(address);
  const cause = here?.cause ?? recorded?.cause ?? "claimed";
  const lack = (): Problem => eligibilityProblem(demand, standing.field, standing.living) ?? UNSEEN;
  const shown = problemIn(stored?.conditions.get(CONDITION.ready));
  const blocked = recorded?.blockedBy && PROBLEMS.foreign(address, recorded.blockedBy);
  const problem = facts.obstacle ?? blocked ?? (tenure?.holder ? undefined : (shown ?? lack()));
  return {
    address,
    services,
    holder: problem ? null : (tenure?.holder ?? null),
    since: problem ? null : (recorded?.since ?? null),
    why: problem?.message ?? explainTenure(cause, here?.from ?? ""),
    reason: problem?.id ?? cause,
    fix: problem?.fix ?? null,
    successor: successorOf(demand, standing)?.node ?? null,
    confirmed: recorded !== undefined,
    decidedBy: here?.isHeard ? "link" : "lease",
    claim: tenure?.claim ?? null,
    members: [],
    drained: [],
    warnings: [],
    local: here?.local ?? null,
  };
}

function serviceStatus(
  service: StoredService,
  facts: StatusFacts,
  byAddress: ReadonlyMap<Ip, AddressStatus>,
): ServiceStatus {
  const { conditions } = service;
  const addresses = announcedAddresses(service, service.ingress.length > 0);
  const unheld = addresses.map((address) => byAddress.get(address)).find((each) => each?.holder === null);
  const problem =
    facts.obstacle ??
    problemIn(conditions.get(CONDITION.allocated)) ??
    facts.problemOf?.(service) ??
    problemIn(conditions.get(CONDITION.ready)) ??
    (unheld && { id: unheld.reason, message: unheld.why, fix: unheld.fix ?? "" }) ??
    (addresses.length === 0 ? UNSEEN : undefined);
  const { id: reason = "announced", message: why = "its address is announced", fix = null } = problem ?? {};
  return { service: service.key, addresses, ready: problem === undefined, reason, why, fix };
}

function* stepwise<T, U>(items: Iterable<T>, make: (item: T) => U): Steps<U[]> {
  const made: U[] = [];
  for (const item of items) {
    made.push(make(item));
    yield;
  }
  return made;
}

export function servicesStatus(facts: StatusFacts): ServicesStatus {
  return finish(statusInSteps(facts));
}

/** Yields wherever the caller may break off for other work. */
export function* statusInSteps(facts: StatusFacts): Steps<ServicesStatus> {
  const { snapshot, standing, placer, pools, warnings } = facts;
  const ours = snapshot.services.filter(({ isOurs }) => isOurs);
  const byKey = new Map(ours.map((service) => [service.key, service]));
  const addresses = yield* stepwise(standing.demands.values(), (demand) =>
    withRoutes(addressStatus(demand, facts, byKey.get(demand.services[0] ?? "")), demand, facts.routing),
  );
  const byAddress = new Map(addresses.map((status) => [status.address, status]));
  const services = yield* stepwise(ours, (service) => serviceStatus(service, facts, byAddress));
  const loads = new Map<string | null, number>();
  for (const { holder, holders = [] } of addresses) {
    for (const node of new Set([holder, ...holders])) loads.set(node, (loads.get(node) ?? 0) + 1);
    yield;
  }
  const members = standing.living.map(({ node, stage, preference }) => ({
    node,
    stage,
    drained: standing.field.isDrained(node),
    preference,
    addresses: loads.get(node) ?? 0,
  }));
  return {
    placer,
    addresses,
    services: services.sort((a, b) => (a.service < b.service ? -1 : 1)),
    pools,
    members: members.sort((a, b) => (a.node < b.node ? -1 : 1)),
    upnp: facts.upnp,
    drained: facts.drains?.flatMap(({ node, drained }) => (drained ? node : [])) ?? [],
    warnings,
    ...(facts.features?.length && { features: facts.features }),
  };
}
