import { familyOf } from "../../base/address.ts";
import type { StoredService } from "../read/service.ts";
import type { Admission } from "./admission.ts";
import type { Named } from "./names.ts";
import { addressesIn, FAMILIES, problemOf, recordsOf } from "./record.ts";

/** The Service as if it had asked for the addresses that DHCP and DNS have given it, which the allocator then judges. */
export function overlay(service: StoredService, admission: Admission | undefined, named?: Named): StoredService {
  const { records = {} } = admission ?? {};
  const leased = addressesIn(records);
  const requested = [...new Set([...service.requested, ...leased, ...(named?.addresses ?? [])])];
  const before = recordsOf(service);
  // A family that is left out loses its address, and gets none from a pool.
  const families = service.families.filter(
    (family) =>
      requested.some((each) => familyOf(each) === family) || (!before[family] && (!service.wish || service.fault)),
  );
  const problem =
    FAMILIES.map((family) => records[family] && problemOf(records[family], family)).find(Boolean) ??
    admission?.problem ??
    named?.problem;
  // A fault outranks what is said of its pods, but also stops any grant.
  const isSettled = requested.every((each) => service.ingress.includes(each));
  return {
    ...service,
    requested,
    leased,
    families,
    // A tenant's key is trimmed, so nobody can give this one and join a leased address.
    sharingKey: service.sharingKey ?? (leased.length > 0 ? ` ${service.uid}` : undefined),
    fault: service.fault ?? (isSettled ? problem : undefined),
    caveat: problem ?? service.caveat,
  };
}
