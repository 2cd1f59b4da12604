import { type Family, familyOf } from "../../../base/address.ts";
import { type Range, sizeOf } from "../../../base/range.ts";
import { groupBy } from "../../grouping.ts";
import type { Pool, Program } from "../../model/addresses.ts";
import { type Gap, isComplete, type Model, view } from "../../model/model.ts";
import { poolsOf } from "../../model/pools.ts";
import { spell } from "../../model/setting.ts";
import type { Check } from "../check.ts";
import { enumerate } from "../wording.ts";
import { type Demand, demandsOf, limitsOf, ownPoolsHolding, POOL_KINDS, refusalOf } from "./demand.ts";

/** The Services that still need an address, and that can take one from the same pools. */
interface Queue {
  readonly pools: readonly Pool[];
  readonly demands: readonly [Demand, ...Demand[]];
}

function isWaiting({ service, program, requested, isUnclear }: Demand): boolean {
  // kube-vip may share an address among Services that do not ask for it, so only a pending one shows a lack.
  const needsOne = service.isPending || (service.assigned === undefined && POOL_KINDS.has(program));
  return Boolean(needsOne) && requested.length === 0 && !isUnclear;
}

/** One program's pools, sorted by what a Service needs to get an address from them. */
function shelvesOf(model: Model, program: Program): { byName: Map<string, Pool>; general: Pool[]; limited: Pool[] } {
  const byName = new Map(poolsOf(model, program).map((pool) => [pool.name, pool]));
  const automatic = [...byName.values()].filter(({ autoAssign }) => autoAssign);
  const isLimited = (pool: Pool): boolean =>
    Boolean(pool.namespaces || limitsOf(model).get(pool)?.serviceSelectors.length);
  return { byName, general: automatic.filter((pool) => !isLimited(pool)), limited: automatic.filter(isLimited) };
}

/** Past this many pools for chosen Services, matching each Service against each is left undone. */
const LIMITED_POOLS = 256;

const queuesOf = view((model): readonly (Queue | Gap)[] =>
  [...groupBy(demandsOf(model).filter(isWaiting), ({ program }) => program)].flatMap<Queue | Gap>(
    ([program, waiting]) => {
      const { byName, general, limited } = shelvesOf(model, program);
      const extra = limited[LIMITED_POOLS];
      if (extra)
        return [
          { at: extra.at, reason: `With over ${LIMITED_POOLS} pools for chosen Services, their room is not counted.` },
        ];
      const queues = new Map<string, { pools: Pool[]; demands: [Demand, ...Demand[]] }>();
      for (const demand of waiting) {
        const name = demand.pool?.value;
        const named = name === undefined ? undefined : byName.get(name);
        const candidates = name === undefined ? limited : named ? [named] : [];
        const open = candidates.filter((pool) => !refusalOf(model, pool, demand.service));
        const key = JSON.stringify([name, open.map((pool) => pool.name)]);
        const queue = queues.get(key);
        if (queue) queue.demands.push(demand);
        else queues.set(key, { pools: name === undefined ? [...open, ...general] : open, demands: [demand] });
      }
      return [...queues.values()];
    },
  ),
);

function usable(range: Range, skipsEnds: boolean): bigint {
  if (!skipsEnds || range.family === 6) return sizeOf(range);
  const endsBelow = (end: bigint): bigint => (end + 255n) / 256n + end / 256n;
  return sizeOf(range) - (endsBelow(range.last + 1n) - endsBelow(range.first));
}

/** The addresses that Services hold or ask for, by their pool. */
const takenOf = view((model) => {
  const taken = demandsOf(model).flatMap(({ program, service, requested }) =>
    (service.assigned?.length ? service.assigned : requested).flatMap(({ value: address }) =>
      ownPoolsHolding(model, program, address).map((pool) => ({ pool, address })),
    ),
  );
  return groupBy(taken, ({ pool }) => pool);
});

export const poolTooSmall: Check = {
  id: "pool-too-small",
  title: "There are more Services than addresses",
  explanation:
    "Each Service takes an address of its own unless it carries a sharing key. When the pools that are open to it are full it stays pending, and a Service that names a pool never falls back on another.",
  hides: ["service-pending", "service-reports-fault"],
  *find(model) {
    const holders = demandsOf(model).filter((demand) => !isWaiting(demand));
    const heldKeys = new Set(holders.map(({ service }) => service.sharingKey));
    for (const queue of queuesOf(model)) {
      if ("reason" in queue) {
        yield queue;
        continue;
      }
      const { pools, demands } = queue;
      const ranges = pools.flatMap((pool) => pool.ranges.map((range) => ({ ...range, pool })));
      const family: Family = ranges.some(({ value }) => value.family === 4) ? 4 : 6;
      const counted = ranges.filter(({ value }) => value.family === family);
      const [first] = counted;
      if (!first || pools.some(({ isPartial }) => isPartial)) continue;
      const size = counted.reduce((sum, { value, pool }) => sum + usable(value, pool.skipsEnds), 0n);
      const taken = pools.flatMap((pool) => takenOf(model).get(pool) ?? []).map(({ address }) => address);
      const used = new Set(taken.filter((address) => familyOf(address) === family)).size;
      const waiting = demands.filter(({ service: { sharingKey } }) => !sharingKey || !heldKeys.has(sharingKey));
      const needed = new Set(waiting.map(({ name, service }) => service.sharingKey ?? name)).size;
      if (needed === 0 || BigInt(used + needed) <= size) continue;
      const names = waiting.map(({ name }) => name);
      const which = `${pools.length > 1 ? "pools" : "pool"} ${enumerate(pools.map(({ name }) => name))}`;
      yield {
        severity: waiting.some(({ service }) => service.isPending) ? "error" : "warning",
        at: first.at,
        message: `Services need ${used + needed} addresses from the ${which}, with room for ${size}, so not all of ${enumerate(names)} can get one.`,
        fix: "Add addresses to the pool, or let Services on different ports share one.",
        about: names,
      };
    }
  },
};

export const noAutomaticPool: Check = {
  id: "no-pool-assigns",
  title: "No pool gives an address to a Service that names none",
  explanation:
    "A pool with autoAssign off serves only Services that name it or one of its addresses, and a pool may be limited to some namespaces or labels. A Service that no pool is open to stays pending.",
  hides: ["service-pending", "service-reports-fault"],
  *find(model) {
    for (const queue of queuesOf(model)) {
      if ("reason" in queue) continue;
      const { pools: open, demands } = queue;
      const [{ program, pool: named, service }] = demands;
      const kind = POOL_KINDS.get(program);
      const pools = poolsOf(model, program);
      if (open.length > 0 || named?.value || !kind || (pools.length === 0 && !isComplete(model, kind))) continue;
      const manual = pools.find((pool) => !pool.autoAssign && !refusalOf(model, pool, service));
      const setting = manual && limitsOf(model).get(manual)?.autoAssign;
      const names = demands.map(({ name }) => name);
      yield {
        severity: isComplete(model, kind) ? "error" : "warning",
        at: setting?.at ?? service.at,
        message: `None of ${program}'s pools gives an address unasked to ${enumerate(names)}, which will stay pending.`,
        fix: setting
          ? `Set ${spell(setting, true)}, or annotate each Service with metallb.io/address-pool: ${manual?.name}.`
          : "Create a pool for them, or widen the namespaces and labels that a pool selects.",
        about: names,
      };
    }
  },
};
