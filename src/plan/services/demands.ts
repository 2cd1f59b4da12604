import { familyOf, type Ip } from "../../base/address.ts";
import { matchesAny, type Selector } from "../../base/selector.ts";
import { forRouting, poolOf } from "./pools.ts";
import { type Demand, later, type Placing, type Pools, type Service, type Snapshot } from "./types.ts";

/** kube-proxy passes over a Service with either label, and its ports then lead to the node's own. */
export function isProxied({ labels }: Service): boolean {
  return !("service.kubernetes.io/service-proxy-name" in labels || "service.kubernetes.io/headless" in labels);
}

/** kube-proxy falls back on terminating pods only where there is no ready one. */
export function podNodes(service: Service, address: Ip, snapshot: Snapshot): readonly string[] {
  const { ready = [], serving = [] } = snapshot.backends(service.key, familyOf(address)) ?? {};
  return ready.length > 0 ? ready : serving;
}

/** A Service that has no pod, or none beside an older one's, does not take the address from those that it shares with. */
function nodesFor(address: Ip, services: readonly Service[], snapshot: Snapshot): readonly string[] | undefined {
  let only: readonly string[] | undefined;
  for (const service of services.filter(({ isLocal, egress }) => isLocal || egress)) {
    const nodes = podNodes(service, address, snapshot).filter((node) => only?.includes(node) ?? true);
    if (nodes.length > 0) only = nodes;
  }
  return only;
}

function demandFor(address: Ip, services: readonly [Service, ...Service[]], snapshot: Snapshot): Demand {
  const { all, links } = snapshot.pools;
  const [oldest] = services;
  const advertised = all.filter(({ adverts }) => adverts.length > 0);
  const routed = forRouting(all.filter(({ bgpAdverts }) => bgpAdverts?.length));
  const isFor = ({ serviceSelectors }: { readonly serviceSelectors: readonly Selector[] }): boolean =>
    services.some(({ labels }) => matchesAny(serviceSelectors, labels));
  // Another namespace may join an address, but that gives it no say in where the address goes.
  const owners = services.filter(({ namespace }) => namespace === oldest.namespace);
  const latest = (among: readonly Service[]): Placing | undefined =>
    among.map(({ placings }) => placings.get(address)).reduce(later);
  return {
    address,
    services: services.map(({ key }) => key),
    ports: services.filter(isProxied).flatMap(({ ports }) => ports),
    only: nodesFor(address, owners, snapshot) ?? (services.every(({ isLocal }) => isLocal) ? [] : undefined),
    link: oldest.link ?? links.get(oldest.namespace) ?? links.get("global"),
    adverts: poolOf(address, advertised)?.adverts.filter(isFor),
    bgpAdverts: poolOf(address, routed)?.bgpAdverts?.filter(isFor),
    placing: latest(owners) ?? latest(services),
  };
}

const made = new WeakMap<Service, { readonly pools: Pools; readonly demand: Demand }>();

/** Most addresses have one Service, which seldom changes, and ask nothing of its pods. */
function recalledDemand(address: Ip, services: readonly [Service, ...Service[]], snapshot: Snapshot): Demand {
  const [service] = services;
  if (services.length > 1 || service.isLocal || service.egress) return demandFor(address, services, snapshot);
  const known = made.get(service);
  if (known?.pools === snapshot.pools && known.demand.address === address) return known.demand;
  const demand = demandFor(address, services, snapshot);
  made.set(service, { pools: snapshot.pools, demand });
  return demand;
}

/** The addresses to announce. `addressesOf` gives a Service's; those in `excluded` are somebody else's to hold. */
export function demandsOf(
  snapshot: Snapshot,
  addressesOf: (service: Service) => readonly Ip[],
  excluded: { has(address: Ip): boolean },
): Map<Ip, Demand> {
  const users = new Map<Ip, [Service, ...Service[]]>();
  for (const service of snapshot.services) {
    for (const address of service.isOurs ? addressesOf(service) : []) {
      const others = users.get(address);
      if (others) others.push(service);
      else if (!excluded.has(address)) users.set(address, [service]);
    }
  }
  const demands = new Map<Ip, Demand>();
  for (const [address, services] of users) demands.set(address, recalledDemand(address, services, snapshot));
  return demands;
}

const sameItems = <T>(a: readonly T[] | undefined, b: readonly T[] | undefined): boolean =>
  a === b || (a?.length === b?.length && (a ?? []).every((item, index) => item === b?.[index]));

/** An object that has not changed keeps its parts, so comparing them by identity is enough. */
export function isSameDemand(a: Demand, b: Demand): boolean {
  if (a === b) return true;
  return (
    a.placing === b.placing &&
    a.link === b.link &&
    sameItems(a.only, b.only) &&
    sameItems(a.adverts, b.adverts) &&
    sameItems(a.services, b.services) &&
    sameItems(a.ports, b.ports)
  );
}
