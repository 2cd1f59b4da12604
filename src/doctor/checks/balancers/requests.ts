import { familyOf, hostPrefix, type Ip } from "../../../base/address.ts";
import { formatRange } from "../../../base/range.ts";
import { closest } from "../../../config/suggest.ts";
import { groupBy } from "../../grouping.ts";
import type { Pool } from "../../model/addresses.ts";
import { isComplete, type Model, view } from "../../model/model.ts";
import { poolsOf } from "../../model/pools.ts";
import { isStated } from "../../model/setting.ts";
import { isPlaceholder } from "../../text/tree.ts";
import type { Check, Fault } from "../check.ts";
import { enumerate } from "../wording.ts";
import { type Demand, demandsOf, isSkipped, ownPoolsHolding, POOL_KINDS, refusalOf } from "./demand.ts";
import { answerersOf } from "./rivals.ts";

type Verdict = Pick<Fault, "message" | "fix"> & { readonly isCertain: boolean };

function rangesOf(pools: readonly Pool[]): string {
  return enumerate(pools.slice(0, 8).flatMap(({ ranges }) => ranges.map(({ value }) => formatRange(value))));
}

const outlineOf = view((model) => {
  const outline = (pools: readonly Pool[]) => ({
    isPartial: pools.some(({ isPartial }) => isPartial),
    families: new Set(pools.flatMap(({ ranges }) => ranges.map(({ value }) => value.family))),
    names: new Set(pools.map(({ name }) => name)),
  });
  const byProgram = groupBy(model.all("pools"), ({ program }) => program);
  return new Map([...byProgram].map(([program, pools]) => [program, outline(pools)]));
});

function judge(model: Model, { name, service, program, pool: named }: Demand, address: Ip): Verdict | undefined {
  const pools = poolsOf(model, program);
  const holders = ownPoolsHolding(model, program, address);
  const asks = `${name} asks for ${address}`;
  const [holder] = holders;
  if (!holder) {
    const isCertain = isComplete(model, POOL_KINDS.get(program) ?? "");
    const { isPartial, families } = outlineOf(model).get(program) ?? { isPartial: !isCertain, families: new Set() };
    if (isPartial) return undefined;
    const family = familyOf(address);
    const hasFamily = families.has(family);
    const cause = hasFamily ? `which is in none of ${program}'s pools` : `and ${program} has no IPv${family} pool`;
    const choose = pools.length > 0 ? `, or ask for an address in ${rangesOf(pools)}` : "";
    const fix = `Add ${address}/${hostPrefix(address)} to a pool${choose}.`;
    return { isCertain, message: `${asks}, ${cause}, so it stays pending.`, fix };
  }
  if (holders.every((pool) => isSkipped(pool, address))) {
    const message = `${asks}, which the pool ${holder.name} passes over because it ends in .0 or .255.`;
    return { isCertain: true, message, fix: "Ask for another address, or switch avoidBuggyIPs off." };
  }
  const wanted = named?.value;
  if (wanted && holders.every((pool) => pool.name !== wanted) && outlineOf(model).get(program)?.names.has(wanted)) {
    const message = `${asks} from the pool ${wanted}, but that address is in the pool ${holder.name}.`;
    return { isCertain: true, message, fix: `Name the pool ${holder.name}, or none.` };
  }
  const refusals = holders.map((pool) => refusalOf(model, pool, service));
  if (refusals.includes(undefined)) return undefined;
  const message = `${asks}, but its pool ${holder.name} ${refusals[0]}.`;
  const fix = `Open the pool ${holder.name} to this Service, or ask for an address from another.`;
  return { isCertain: service.assigned !== undefined, message, fix };
}

export const requestOutsidePools: Check = {
  id: "requested-address-outside-pools",
  title: "A Service asks for an address that no pool can give it",
  explanation:
    "MetalLB and Cilium grant a requested address only from a pool that holds it and admits the Service. They do not fall back on another address. kube-vip takes any address, so it is not judged here.",
  hides: ["service-pending", "service-reports-fault"],
  *find(model) {
    // These announce a requested address without waiting for any allocator.
    if (answerersOf(model).some(({ program, takesAll }) => takesAll && !POOL_KINDS.has(program))) return;
    for (const demand of demandsOf(model)) {
      if (!POOL_KINDS.has(demand.program)) continue;
      for (const { value: address, at } of demand.requested) {
        if (demand.service.assigned?.some(({ value }) => value === address)) continue;
        const verdict = judge(model, demand, address);
        if (!verdict) continue;
        const { isCertain, message, fix } = verdict;
        yield { severity: isCertain ? "error" : "warning", at, message, fix, about: [demand.name] };
      }
    }
  },
};

export const requestedPoolMissing: Check = {
  id: "requested-pool-unusable",
  title: "A Service names a pool that does not exist, or that does not admit it",
  explanation:
    "MetalLB gives a Service with the address-pool annotation an address from that pool or none at all. The annotation overrides autoAssign, but not the pool's serviceAllocation.",
  hides: ["service-pending", "service-reports-fault"],
  *find(model) {
    const pools = new Map(poolsOf(model, "MetalLB").map((pool) => [pool.name, pool]));
    const names = [...pools.keys()];
    const complete = isComplete(model, "IPAddressPool");
    if ((pools.size === 0 && !complete) || names.some(isPlaceholder)) return;
    for (const { name, service, pool: named } of demandsOf(model)) {
      if (!isStated(named)) continue;
      const pool = pools.get(named.value);
      const refusal = pool ? refusalOf(model, pool, service) : `is not among MetalLB's (${enumerate(names) || "none"})`;
      if (refusal === undefined) continue;
      const meant = names.length === 1 ? names[0] : closest(named.value, names.slice(0, 64));
      yield {
        severity: complete ? "error" : "warning",
        at: named.at,
        message: `${name} names the pool ${named.value}, which ${refusal}, so it stays pending.`,
        fix: pool
          ? `Admit the Service in the pool's serviceAllocation, or name another pool.`
          : `Name ${meant ?? "one of those"} instead, or remove the annotation.`,
        about: [name],
      };
    }
  },
};
