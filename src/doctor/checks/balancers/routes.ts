import { formatRange, type Range } from "../../../base/range.ts";
import { groupBy } from "../../grouping.ts";
import type { Pool } from "../../model/addresses.ts";
import type { RouteOptions } from "../../model/balancers.ts";
import { advertisersOf } from "../../model/claims.ts";
import { type Model, view } from "../../model/model.ts";
import { poolsOf } from "../../model/pools.ts";
import { isStated, spell } from "../../model/setting.ts";
import { heirOf } from "../../model/ways.ts";
import type { Check, Fault } from "../check.ts";

const routesByPool = view((model: Model) => {
  const options = groupBy(model.all("routeOptions"), ({ advertisement }) => advertisement);
  return poolsOf(model, "MetalLB").map((pool) => ({
    pool,
    routes: advertisersOf(model, pool).flatMap((each) => options.get(each) ?? []),
  }));
});

/** The prefix length of the largest subnet that lies wholly inside the range. */
function shortestPrefix({ family, first, last }: Range): number {
  const bits = family === 4 ? 32 : 128;
  for (let prefix = 0; prefix < bits; prefix++) {
    const size = 1n << BigInt(bits - prefix);
    if (((first + size - 1n) / size) * size + size - 1n <= last) return prefix;
  }
  return bits;
}

function* tooShort(pool: Pool, aggregation: RouteOptions["aggregation"], isBuoys: boolean): Iterable<Fault> {
  for (const { value: range, at } of pool.ranges) {
    const length = aggregation[range.family];
    if (!isStated(length) || length.value === 0) continue;
    // buoy's pools leave out the anycast address that begins an IPv6 subnet, and its aggregates do not.
    const shortest = shortestPrefix(
      isBuoys && range.first % 2n ** 64n === 1n ? { ...range, first: range.first - 1n } : range,
    );
    if (length.value >= shortest) continue;
    const outcome = isBuoys
      ? `buoy advertises nothing wider than a /${shortest}, which the router's filter may not expect`
      : "MetalLB refuses its configuration";
    yield {
      severity: isBuoys ? "warning" : "error",
      at: length.at,
      message: `A /${length.value} route is wider than ${formatRange(range)} in the pool ${pool.name}, so ${outcome}.`,
      fix: `Set ${spell(length, shortest)}, or remove it to advertise each address by itself.`,
      related: [at],
    };
  }
}

export const aggregationTooShort: Check = {
  id: "aggregation-wider-than-pool",
  title: "A BGP advertisement aggregates to a prefix that is wider than its pool",
  explanation:
    "The route would draw traffic for addresses outside the pool, so MetalLB refuses its whole configuration, and buoy cuts the prefix to fit. For a range, the limit is the largest subnet inside it.",
  *find(model) {
    for (const { pool, routes } of routesByPool(model))
      for (const { aggregation } of routes) yield* tooShort(pool, aggregation, heirOf(model) !== undefined);
    const routing = model.all("buoyServices").find((each) => each.routing?.method?.value === "bgp")?.routing;
    if (!routing) return;
    for (const pool of model.all("pools"))
      if (!advertisersOf(model, pool).some(({ method }) => method.value === "bgp"))
        yield* tooShort(pool, routing.aggregation, true);
  },
};

function meet(a: RouteOptions, b: RouteOptions, families: readonly (4 | 6)[]): boolean {
  const lengthOf = ({ aggregation }: RouteOptions, family: 4 | 6): number =>
    aggregation[family].value ?? (family === 4 ? 32 : 128);
  const [ours, theirs] = [a.advertisement.nodeSelectors, b.advertisement.nodeSelectors];
  return (
    families.some((family) => lengthOf(a, family) === lengthOf(b, family)) &&
    (a.peers.length === 0 || b.peers.length === 0 || a.peers.some((peer) => b.peers.includes(peer))) &&
    (ours.length === 0 || theirs.length === 0 || JSON.stringify(ours) === JSON.stringify(theirs))
  );
}

/** How many of a pool's advertisements are compared with each other. */
const COMPARED = 16;

export const localPrefConflict: Check = {
  id: "local-pref-conflict",
  title: "Two BGP advertisements give one route different local preferences",
  explanation:
    "A route to one peer has one local preference. MetalLB refuses two advertisements that share a pool, an aggregation length, a peer and a node but differ in localPref.",
  *find(model) {
    // buoy takes the highest.
    if (heirOf(model)) return;
    const selective = new Set(model.all("selectiveAdvertisements"));
    for (const { pool, routes: all } of routesByPool(model)) {
      const routes = all.filter((each) => !each.localPref.unknown && !selective.has(each.advertisement));
      const families = [...new Set(pool.ranges.map(({ value }) => value.family))];
      const beyond = routes[COMPARED]?.advertisement;
      if (beyond)
        yield { at: beyond.at, reason: `Only ${COMPARED} advertisements of a pool are compared for their localPref.` };
      for (const [index, route] of routes.slice(0, COMPARED).entries()) {
        const preference = route.localPref.value ?? 0;
        const other = routes
          .slice(0, index)
          .find(
            (each) =>
              each.advertisement.name !== route.advertisement.name &&
              (each.localPref.value ?? 0) !== preference &&
              meet(each, route, families),
          );
        if (!other) continue;
        yield {
          severity: "error",
          at: route.localPref.at,
          message: `${route.advertisement.name} gives the routes of the pool ${pool.name} a localPref of ${preference} and ${other.advertisement.name} gives them ${other.localPref.value ?? 0}, which MetalLB refuses.`,
          fix: `Set ${spell(route.localPref, other.localPref.value ?? 0)}, or give the two different peers or pools.`,
          related: [other.localPref.at],
        };
      }
    }
  },
};
