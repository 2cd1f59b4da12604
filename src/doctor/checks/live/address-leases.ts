import type { Announcer, Program } from "../../model/addresses.ts";
import type { Lease } from "../../model/live.ts";
import { type Model, view } from "../../model/model.ts";
import { routesVip, vipMethods } from "../../model/ways.ts";

/** A Lease that decides who holds addresses. */
export interface AddressLease {
  readonly lease: Lease;
  readonly program: Program;
  /** `192.0.2.9`, `the addresses of Services`, `the address of default/shop`. */
  readonly subject: string;
  /** The same, as subjects for hiding. */
  readonly about: readonly string[];
  /** Something that is deployed competes for it. Nothing deletes a Lease, so others may be leftovers. */
  readonly isInUse: boolean;
  readonly isPerService?: boolean;
}

export const API_LEASE = "plndr-cp-lock";

export function keyOfLease({ namespace, name }: Lease): string {
  return `${namespace}/${name}`;
}

/** The name alone, since kube-vip's choice of the namespace has changed between releases. */
function nameIn(key: string | undefined): string | undefined {
  return key?.split("/").at(-1);
}

function isUnelected(announcer: Announcer, model: Model): boolean {
  return routesVip(announcer) || vipMethods(announcer, model).some(({ value }) => value === "mesh");
}

/** The name of the Lease that it competes for, if it does. */
export function leaseNameOf(announcer: Announcer, model: Model): string | undefined {
  const { program, election, access } = announcer;
  if (isUnelected(announcer, model)) return undefined;
  return election?.startsWith("lease/") && (program === "buoy" || access?.needsLease) ? nameIn(election) : undefined;
}

type Role = Omit<AddressLease, "lease">;

function vipRole(program: Program, vips: readonly string[]): Role {
  return { program, subject: vips.join(" and ") || "the API's VIP", about: vips, isInUse: true };
}

/** By the Lease's name, or by `namespace/name`. Later entries override earlier ones. */
function rolesIn(model: Model): Map<string | undefined, Role> {
  const allServices: Role = { program: "kube-vip", subject: "the addresses of Services", about: [], isInUse: true };
  const roles = new Map<string | undefined, Role>([[API_LEASE, { ...vipRole("kube-vip", []), isInUse: false }]]);
  for (const { servicesLease } of model.all("kubeVipRuns")) roles.set(nameIn(servicesLease.value), allServices);
  for (const announcer of model.all("announcers")) {
    const vips = announcer.vips.map(({ value }) => value);
    roles.set(leaseNameOf(announcer, model), vipRole(announcer.program, vips));
  }
  const electsEach = model.all("announcers").some(({ services }) => services?.perService?.value);
  const byCilium = model
    .all("advertisements")
    .some(({ program, method }) => program === "Cilium" && method.value === "arp");
  for (const { namespace = "default", name, assigned = [], policy } of model.all("services")) {
    const key = `${namespace}/${name}`;
    // Under the Local policy, nobody stands while the Service has no pod, which other checks explain.
    const isContested = assigned.length > 0 && policy.value === "Cluster";
    const role = { subject: `the address of ${key}`, about: assigned.map(({ value }) => value), isPerService: true };
    roles.set(`${namespace}/kubevip-${name}`, { ...role, program: "kube-vip", isInUse: electsEach && isContested });
    roles.set(`cilium-l2announce-${namespace}-${name}`, {
      ...role,
      program: "Cilium",
      isInUse: byCilium && isContested,
    });
  }
  return roles;
}

export const addressLeases = view((model): readonly AddressLease[] => {
  const roles = rolesIn(model);
  const unelected = model.all("announcers").filter((each) => isUnelected(each, model));
  const free = new Set(unelected.flatMap(({ vips }) => vips.map(({ value }) => value)));
  return model.all("leases").flatMap((lease): AddressLease[] => {
    if (lease.isForBuoyServices && lease.statuses.length === 0) return [];
    const known = roles.get(keyOfLease(lease)) ?? roles.get(lease.name);
    const signed = lease.statuses.map(({ address }) => address);
    // It is left from before the change of mode.
    if (
      !known?.isInUse &&
      (signed.length > 0 ? signed.every((each) => free.has(each)) : free.size > 0 && lease.name === API_LEASE)
    )
      return [];
    const role = known?.isInUse || signed.length === 0 ? known : vipRole("buoy", signed);
    return role ? [{ ...role, lease }] : [];
  });
});
