import type { Ip } from "../../base/address.ts";
import type { AddressStatus } from "../../elect/status.ts";
import type { Method } from "./addresses.ts";
import { carriersOf } from "./claims.ts";
import type { DaemonView } from "./live.ts";
import { serviceAddresses } from "./membership.ts";
import type { Model } from "./model.ts";
import { poolsHolding } from "./pools.ts";
import type { Stated } from "./setting.ts";
import { isRoute, serviceMethods, vipMethods } from "./ways.ts";

export function isRoutedStatus({ decidedBy }: AddressStatus): boolean {
  return decidedBy === "bgp" || decidedBy === "table" || decidedBy === "gateway";
}

export function hasArp(methods: readonly Stated<Method>[]): boolean {
  return methods.some(({ value }) => value === "arp");
}

/** An address that is routed needs no answer on the link, and may be on many nodes. */
export function isRouted(address: Ip, { statuses, routed }: DaemonView, model: Model): boolean {
  const isIt = (status: AddressStatus): boolean => status.address === address && isRoutedStatus(status);
  if (statuses.some(isIt) || routed.some(isIt)) return true;
  const announcers = model.all("announcers");
  const holders = announcers.filter(({ vips }) => vips.some(({ value }) => value === address));
  if (holders.length > 0) return !holders.some((each) => hasArp(vipMethods(each, model)));
  if (!serviceAddresses(model).has(address)) return false;
  const carriers = poolsHolding(model, address).flatMap((pool) => carriersOf(pool, model));
  if (carriers.length > 0 && carriers.every(({ method }) => isRoute(method))) return true;
  const byArp = hasArp(model.all("advertisements").map(({ method }) => method));
  return !byArp && !announcers.some((each) => hasArp(serviceMethods(each, model)));
}
