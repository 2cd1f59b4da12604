import type { Ip } from "../../../base/address.ts";
import { matchesAny } from "../../../base/selector.ts";
import type { Pool, Program } from "../../model/addresses.ts";
import { type Model, view } from "../../model/model.ts";
import { poolsHolding } from "../../model/pools.ts";
import type { Service } from "../../model/services.ts";
import type { Setting, Stated } from "../../model/setting.ts";
import { allocatorsOf } from "./allocators.ts";

/** The allocators that keep to their pools, with the kind of object that a pool is. */
export const POOL_KINDS: ReadonlyMap<Program, string> = new Map([
  ["MetalLB", "IPAddressPool"],
  ["Cilium", "CiliumLoadBalancerIPPool"],
]);

/** What one Service asks of the one allocator that serves it. */
export interface Demand {
  /** `namespace/name`. */
  readonly name: string;
  readonly service: Service;
  readonly program: Program;
  /** Only the requests that this allocator reads. */
  readonly requested: readonly Stated<Ip>[];
  readonly pool: Setting<string> | undefined;
  /** It asks for an address that cannot be seen. */
  readonly isUnclear: boolean;
}

const MARKS: ReadonlyMap<Program, RegExp> = new Map([
  ["MetalLB", /metallb/],
  ["Cilium", /cilium/],
  ["kube-vip", /kube-vip/],
]);

function allocatorFor(model: Model, { className }: Service): Program | undefined {
  if (className.unknown) return undefined;
  if (className.value?.startsWith("io.cilium/") && className.value !== "io.cilium/node") return "Cilium";
  const takers = allocatorsOf(model).filter((each) =>
    className.value === undefined ? each.takesClassless : each.className.value === className.value,
  );
  return takers.length === 1 ? takers[0]?.program : undefined;
}

/** Services that have several allocators, or none in sight, are left out. */
export const demandsOf = view((model): readonly Demand[] => {
  const demands = new Map<string, Demand>();
  for (const service of model.all("services")) {
    const program = service.onlyExternal ? undefined : allocatorFor(model, service);
    const mark = program && MARKS.get(program);
    if (!program || !mark) continue;
    const { annotations, namespace = "default" } = service;
    const name = `${namespace}/${service.name}`;
    const requested = service.requested.filter(({ at, knob }) => {
      const source = `${knob.name} ${at.field}`;
      return mark.test(source) || ![...MARKS.values()].some((other) => other.test(source));
    });
    const pool = annotations.get("metallb.io/address-pool") ?? annotations.get("metallb.universe.tf/address-pool");
    const isUnclear = [...annotations].some(([key, { unknown }]) => unknown && mark.test(key));
    demands.set(name, { name, service, program, requested, pool: program === "MetalLB" ? pool : undefined, isUnclear });
  }
  return [...demands.values()];
});

export const limitsOf = view((model) => new Map(model.all("poolLimits").map((limits) => [limits.pool, limits])));

/** Why the pool does not serve the Service, if that is so. */
export function refusalOf(
  model: Model,
  pool: Pool,
  { namespace, name, labels, isFromChart }: Service,
): string | undefined {
  if (namespace !== undefined && pool.namespaces && !pool.namespaces.includes(namespace))
    return `is not open to the namespace ${namespace}`;
  const selectors = limitsOf(model).get(pool)?.serviceSelectors ?? [];
  // Cilium lets a selector match these as if they were labels.
  const own = { "io.kubernetes.service.name": name, "io.kubernetes.service.namespace": namespace ?? "" };
  const isUndecided = namespace === undefined && selectors.flat().some(({ key }) => Object.hasOwn(own, key));
  // A chart adds labels of its own.
  if (selectors.length === 0 || isFromChart || isUndecided || matchesAny(selectors, { ...labels, ...own }))
    return undefined;
  return "does not select the Service's labels";
}

export function isSkipped(pool: Pool, address: Ip): boolean {
  return pool.skipsEnds && /\.(0|255)$/.test(address);
}

export function ownPoolsHolding(model: Model, program: Program, address: Ip): Pool[] {
  return poolsHolding(model, address).filter((pool) => pool.program === program);
}
