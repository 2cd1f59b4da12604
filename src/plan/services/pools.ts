import { type Family, familyOf, type Ip } from "../../base/address.ts";
import { byStart, holding, ipFromNumber, ipToNumber, type Range, sizeOf } from "../../base/range.ts";
import { matches, matchesAny } from "../../base/selector.ts";
import type { Pool, Pools, Service, Snapshot } from "./types.ts";

/** kube-vip takes the first of these keys that is there, and never falls through to the next. */
function kubeVipPoolFor({ all }: Pools, namespace: string): Pool | undefined {
  return [`cidr-${namespace}`, "cidr-global", `range-${namespace}`, "range-global"]
    .map((key) => all.find(({ source, name }) => source === "kube-vip" && name === key))
    .find(Boolean);
}

const scopeOf = (key: string): string => key.slice(key.indexOf("-") + 1);

export function admits({ limits, source, name }: Pool, service: Service, snapshot: Snapshot): boolean {
  if (source === "kube-vip") return ["global", service.namespace].includes(scopeOf(name));
  if (!limits) return true;
  const { namespaces, namespaceSelectors, serviceSelectors } = limits;
  const labels = snapshot.namespaceLabels(service.namespace);
  const inNamespace =
    namespaces.length + namespaceSelectors.length === 0 ||
    namespaces.includes(service.namespace) ||
    (labels !== undefined && namespaceSelectors.some((selector) => matches(selector, labels)));
  return inNamespace && matchesAny(serviceSelectors, service.labels);
}

/** The pools that a Service which names none is served from, in order: those meant for it come first. */
export function poolsFor(service: Service, snapshot: Snapshot): Pool[] {
  const open = snapshot.pools.all.filter((pool) => pool.autoAssign && admits(pool, service, snapshot));
  const limited = open
    .filter(({ limits }) => limits)
    .sort((a, b) => (a.limits?.priority || Number.MAX_SAFE_INTEGER) - (b.limits?.priority || Number.MAX_SAFE_INTEGER));
  const kubeVip = kubeVipPoolFor(snapshot.pools, service.namespace);
  if (kubeVip && scopeOf(kubeVip.name) !== "global") return [...limited, kubeVip];
  return [...limited, ...open.filter((pool) => !pool.limits && (pool.source !== "kube-vip" || pool === kubeVip))];
}

export function poolOf(address: Ip, pools: readonly Pool[]): Pool | undefined {
  const holds = holding(address);
  return pools.find(({ ranges }) => ranges.some(holds));
}

/** Gives each pool that has turned bad what it held `before`. */
export function recalling(pools: readonly Pool[], before: readonly Pool[]): Pool[] {
  return pools.map((pool) => {
    const was = pool.problem && before.find(({ source, name }) => source === pool.source && name === pool.name);
    const soundRanges = was?.problem ? was.soundRanges : was?.ranges;
    return soundRanges ? { ...pool, soundRanges } : pool;
  });
}

/** The pools as routes go by them. A slip of the pen in one must not withdraw the addresses that it gave out. */
export function forRouting(pools: readonly Pool[]): Pool[] {
  return pools.map((pool) => (pool.soundRanges ? { ...pool, ranges: [...pool.ranges, ...pool.soundRanges] } : pool));
}

export function inPool(address: Ip, { ranges }: Pool): boolean {
  return ranges.some(holding(address));
}

const isEnd = (number: bigint): boolean => (number + 1n) % 256n < 2n;

/** The addresses of one family that the pool gives out, in its order. */
export function* addressesOf({ ranges, descending, skipsEnds }: Pool, family: Family): Generator<Ip> {
  for (const { first, last, family: its } of descending ? ranges.toReversed() : ranges) {
    if (its !== family) continue;
    for (let step = 0n; step <= last - first; step++) {
      const number = descending ? last - step : first + step;
      if (!(skipsEnds && family === 4 && isEnd(number))) yield ipFromNumber(number, family);
    }
  }
}

function usableIn(range: Range, skipsEnds: boolean): bigint {
  const endsBelow = (number: bigint): bigint => (number + 255n) / 256n + number / 256n;
  return sizeOf(range) - (skipsEnds && range.family === 4 ? endsBelow(range.last + 1n) - endsBelow(range.first) : 0n);
}

/** In order, with those that overlap joined. */
export function disjoint(ranges: readonly Range[]): Range[] {
  const joined: Range[] = [];
  for (const range of ranges.toSorted(byStart)) {
    const before = joined.at(-1);
    if (before?.family !== range.family || before.last < range.first) joined.push(range);
    else if (before.last < range.last) joined.splice(-1, 1, { ...before, last: range.last });
  }
  return joined;
}

export interface PoolUse {
  readonly family: Family;
  readonly used: number;
  /** At most Number.MAX_SAFE_INTEGER, which a /64 passes. */
  readonly size: number;
}

/** Addresses as numbers, so that many pools can count them and none has to parse them. */
export function numbered(addresses: Iterable<Ip>): Record<Family, bigint[]> {
  const numbers: Record<Family, bigint[]> = { 4: [], 6: [] };
  for (const address of addresses) numbers[familyOf(address)].push(ipToNumber(address));
  return numbers;
}

export function useOf(pool: Pool, inUse: Record<Family, readonly bigint[]>): PoolUse[] {
  return [...new Set(pool.ranges.map(({ family }) => family))].map((family) => {
    const ranges = disjoint(pool.ranges).filter((each) => each.family === family);
    const size = ranges.reduce((sum, each) => sum + usableIn(each, pool.skipsEnds), 0n);
    // An end that was asked for by address takes none of the room that `size` counts.
    const skipsEnds = pool.skipsEnds && family === 4;
    let used = 0;
    for (const { first, last } of ranges)
      for (const number of inUse[family])
        if (first <= number && number <= last && !(skipsEnds && isEnd(number))) used++;
    return { family, used, size: Math.min(Number(size), Number.MAX_SAFE_INTEGER) };
  });
}
