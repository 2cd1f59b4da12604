import { groupBy } from "../../grouping.ts";
import type { Allocator, Program } from "../../model/addresses.ts";
import { type Model, view } from "../../model/model.ts";
import { poolsOf } from "../../model/pools.ts";
import { knob, spell } from "../../model/setting.ts";

function ciliumOf(model: Model): Pick<Allocator, "takesClassless" | "offFix" | "isImplied"> {
  const switches = model.all("ciliumSwitches").map(({ takesClassless }) => takesClassless);
  const setting = switches.find(({ knob: { name } }) => /service-?ipam$/i.test(name));
  const how = setting ? spell(setting, "none") : "defaultLBServiceIPAM: none in its Helm values";
  return {
    takesClassless: !switches.some(({ value }) => value === false),
    isImplied: !switches.some(({ value }) => value),
    offFix: `Remove Cilium's pools, or keep it to Services of its own classes with ${how}.`,
  };
}

/** One for each program. A pool stands for the allocator that reads it. */
export const allocatorsOf = view((model): readonly Allocator[] => {
  const found = new Map<Program, Allocator>();
  for (const [program, all] of groupBy(model.all("allocators"), (each) => each.program)) {
    // Where sources disagree, the one with a class is the override.
    const allocator =
      all.find(({ takesClassless }) => !takesClassless) ?? all.find(({ isImplied }) => !isImplied) ?? all[0];
    if (allocator) found.set(program, allocator);
  }
  // buoy serves the pools of the programs that it replaces.
  const implied: readonly Program[] = found.has("buoy")
    ? ["Cilium", "Calico"]
    : ["MetalLB", "kube-vip", "Cilium", "Calico"];
  for (const program of implied) {
    const [pool] = poolsOf(model, program);
    if (!pool || found.has(program)) continue;
    found.set(program, {
      program,
      at: pool.at,
      className: { value: undefined, at: pool.at, knob: knob("loadBalancerClass") },
      takesClassless: true,
      isImplied: true,
      offFix: `Remove ${program}'s pools, or keep it to a loadBalancerClass of its own.`,
      ...(program === "Cilium" && ciliumOf(model)),
    });
  }
  // buoy leaves allocation to kube-vip's cloud provider while that runs.
  if (found.get("kube-vip")?.takesClassless) found.delete("buoy");
  return [...found.values()];
});
