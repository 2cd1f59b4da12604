import type { Program } from "../../model/addresses.ts";
import { carriersOf } from "../../model/claims.ts";
import { isComplete, type Model, view } from "../../model/model.ts";
import { advertisementsOf } from "../../model/pools.ts";
import { type Place, spell } from "../../model/setting.ts";
import { isRoute, serviceMethods } from "../../model/ways.ts";
import type { Check } from "../check.ts";
import { allocatorsOf } from "./allocators.ts";

/** Of two rivals, the earlier here is the likelier to be there by accident. */
const UNWANTED_FIRST: readonly Program[] = ["ServiceLB", "kube-vip", "Calico", "Cilium", "MetalLB", "buoy"];

function* pairs<T extends { readonly program: Program }>(rivals: readonly T[]): Iterable<readonly [T, T]> {
  const sorted = rivals.toSorted((a, b) => UNWANTED_FIRST.indexOf(a.program) - UNWANTED_FIRST.indexOf(b.program));
  for (const [index, one] of sorted.entries()) for (const other of sorted.slice(index + 1)) yield [one, other];
}

export const rivalAllocators: Check = {
  id: "rival-allocators",
  title: "Two programs give addresses to the same Services",
  explanation:
    "Each allocator takes every Service without a loadBalancerClass, and MetalLB and Cilium erase an address that is not from their own pools, so the address keeps changing or stays pending. k3s runs ServiceLB unless it is told not to. Keep one allocator, or give the others a class.",
  hides: ["rival-announcers"],
  *find(model) {
    for (const [one, other] of pairs(allocatorsOf(model).filter(({ takesClassless }) => takesClassless))) {
      // Files may describe one that is not deployed, or leave out the flag that switches it off.
      const isCertain = isComplete(model, "Service") && !one.isImplied && !other.isImplied;
      yield {
        severity: isCertain ? "error" : "warning",
        at: one.at,
        message: `${one.program} and ${other.program} both give addresses to Services without a class, and overwrite each other's choice.`,
        fix: one.offFix,
        related: [other.at],
        about: [`${one.program} and ${other.program}`],
      };
    }
  },
};

/** A program that answers ARP for the addresses of Services. */
interface Answerer {
  readonly program: Program;
  readonly at: Place;
  /** It does so for every Service without a class. */
  readonly takesAll: boolean;
  readonly offFix: string;
}

function routesEveryPool(model: Model): boolean {
  const pools = model.all("pools");
  return pools.length > 0 && pools.every((pool) => carriersOf(pool, model).every(({ method }) => isRoute(method)));
}

export const answerersOf = view((model: Model): readonly Answerer[] => {
  const found = new Map<Program, Answerer>();
  const announcers = model.all("announcers");
  for (const announcer of announcers) {
    const { program, services } = announcer;
    if (!services || !serviceMethods(announcer, model).some(({ value }) => value === "arp")) continue;
    if (program === "buoy" && routesEveryPool(model)) continue;
    const { enabled, takesClassless: takesAll } = services;
    const offFix = enabled.knob.form.includes("{}") ? `Set ${spell(enabled, false)}.` : `Remove ${enabled.knob.name}.`;
    if (!found.get(program)?.takesAll) found.set(program, { program, at: enabled.at, takesAll, offFix });
  }
  const selective = new Set(model.all("selectiveAdvertisements"));
  const installs = model.all("metallbInstalls");
  const isOff = {
    MetalLB:
      installs.some(({ lacksSpeaker }) => lacksSpeaker) ||
      (installs.length === 0 && model.all("buoyServices").length > 0),
    Cilium:
      model.all("ciliumSwitches").length > 0 && model.all("ciliumSwitches").every(({ arp }) => arp.value === false),
  };
  for (const program of ["MetalLB", "Cilium"] as const) {
    const byArp = advertisementsOf(model, program).filter(({ method }) => method.value === "arp");
    const general = byArp.find((each) => !selective.has(each));
    const advertisement = general ?? byArp[0];
    if (!advertisement || isOff[program]) continue;
    const hasClass = announcers.some((each) => each.program === program && each.services?.takesClassless === false);
    const offFix = `Remove ${program}'s advertisement ${advertisement.name}, or limit it to other Services.`;
    found.set(program, { program, at: advertisement.at, takesAll: general !== undefined && !hasClass, offFix });
  }
  return [...found.values()];
});

export const rivalAnnouncers: Check = {
  id: "rival-announcers",
  title: "Two programs announce the addresses of the same Services",
  explanation:
    "kube-vip and Cilium announce whatever address is in a Service's status, whoever allocated it. Beside another announcer each elects its own node, so two nodes answer ARP and connections break as neighbours switch between them. Beside k3s's ServiceLB the status holds the nodes' own addresses, which are then claimed as VIPs. One program that only allocates and one that only announces are no rivals.",
  *find(model) {
    const answerers = answerersOf(model).filter(({ takesAll }) => takesAll);
    // buoy leaves the Services to a kube-vip that holds their Lease.
    const rivals = [...pairs(answerers)].filter(
      ([one, other]) => one.program !== "kube-vip" || other.program !== "buoy",
    );
    for (const [one, other] of rivals)
      yield {
        severity: "warning",
        at: one.at,
        message: `${one.program} and ${other.program} both answer ARP for Services without a class, each from a node of its own choosing.`,
        fix: one.offFix,
        related: [other.at],
        about: [`${one.program} and ${other.program}`],
      };
    const serviceLb = allocatorsOf(model).find(({ program }) => program === "ServiceLB");
    if (!serviceLb) return;
    for (const { program, at } of answerers)
      yield {
        severity: "warning",
        at: serviceLb.at,
        message: `ServiceLB gives Services the nodes' own addresses, and ${program} also takes those Services to announce them.`,
        fix: serviceLb.offFix,
        related: [at],
        about: [`ServiceLB and ${program}`],
      };
  },
};
