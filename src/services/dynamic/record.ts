// What buoy keeps of a lease, in the Service's status, which a tenant cannot write. docs/dhcp.md specifies it.
import * as z from "zod/mini";
import { type Family, familyOf, type Ip, isForHosts, type Mac, parseIp, parseMac } from "../../base/address.ts";
import { parseJson } from "../../base/json.ts";
import { leaseProblem } from "../../plan/services/leases.ts";
import type { Problem } from "../../plan/services/types.ts";
import type { StoredService } from "../read/service.ts";
import { type Condition, LEASE_CONDITIONS } from "../records.ts";

export const FAMILIES = [4, 6] as const;

const mac = z.custom<Mac>((value) => typeof value === "string" && parseMac(value) === value);
const short = z.string().check(z.maxLength(300));
const time = z.optional(short.check(z.refine((value) => !Number.isNaN(Date.parse(value)))));
const address = z.optional(z.custom<Ip>((value) => typeof value === "string" && parseIp(value) === value));
export const CLIENT_ID = /^[ -~]{0,120}$/;

/** The order of the keys here is their order in the text. */
const RECORD = z.object({
  address,
  ends: time,
  mac,
  name: z.optional(z.string().check(z.regex(/^[a-z0-9-]{1,63}$/))),
  /** The link that the Service named, on which the lease is given back whatever it names by then. */
  link: z.optional(short),
  /** kube-vip's identity for it, for as long as the server honours that. */
  inherited: z.optional(z.object({ mac: z.optional(mac), clientId: z.optional(z.string().check(z.regex(CLIENT_ID))) })),
  server: z.optional(z.object({ id: short, via: mac })),
  renew: time,
  rebind: time,
  hint: address,
  trouble: z.optional(z.object({ kind: z.enum(["silent", "expired", "refused", "unusable"]), detail: short })),
  fault: z.optional(short),
});
export type LeaseRecord = z.infer<typeof RECORD>;
export type Records = { readonly [F in Family]?: LeaseRecord };

const known = new WeakMap<StoredService["conditions"], Records>();

function readRecord(condition: Condition | undefined, family: Family): LeaseRecord | undefined {
  const record = condition && RECORD.safeParse(parseJson(condition.message)).data;
  const isSound = (each: Ip | undefined): boolean => !each || (familyOf(each) === family && isForHosts(each));
  return record && isSound(record.address) && isSound(record.hint) ? record : undefined;
}

/** A damaged one counts as absent. */
export function recordsOf({ conditions }: StoredService): Records {
  const records = known.get(conditions) ?? {
    4: readRecord(conditions.get(LEASE_CONDITIONS[4]), 4),
    6: readRecord(conditions.get(LEASE_CONDITIONS[6]), 6),
  };
  known.set(conditions, records);
  return records;
}

export const addressesIn = (records: Records): Ip[] => FAMILIES.flatMap((family) => records[family]?.address ?? []);

/** Always true, since doctor takes a false one's message for a complaint. Trouble is told in kube-buoy/Ready. */
export function conditionOf(record: LeaseRecord): Condition {
  const message = JSON.stringify(RECORD.safeParse(record).data ?? {});
  return { status: "True", reason: record.address ? "Leased" : "Asking", message };
}

export function problemOf(record: LeaseRecord, family: Family): Problem | undefined {
  const { address, ends, trouble, fault } = record;
  return leaseProblem({ family, mac: record.inherited?.mac ?? record.mac, address, ends, trouble, fault });
}

/** The families in which it is to have a lease. A typing mistake in its request costs it none that it has. */
export function leasedFamilies(service: StoredService): readonly Family[] {
  if (!service.isOurs) return [];
  return service.fault ? FAMILIES.filter((family) => recordsOf(service)[family]) : (service.wish?.leases ?? []);
}
