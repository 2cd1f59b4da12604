import { type Family, familyOf, type Ip, parseIp } from "../../base/address.ts";
import type { Labels } from "../../base/selector.ts";
import { boolean } from "../../config/values/basic.ts";
import { isHostName } from "../../config/values/network.ts";
import { ips } from "./objects.ts";

export const DHCP_KEYS = {
  mac: "kube-vip.io/hwaddr",
  addresses: "kube-vip.io/requestedIP",
  hostName: "kube-vip.io/loadbalancerHostname",
  ddns: "kube-vip.io/ddns",
} as const;
const MAX_TEXT = 254;

/** The addresses that a Service wants from DHCP or DNS. Its texts are a tenant's, and are not checked yet. */
export interface Wish {
  readonly leases: readonly Family[];
  readonly names: readonly string[];
  readonly hostName: string | undefined;
  readonly mac: string | undefined;
  /** What kube-vip says that it has leased. */
  readonly leased: readonly Ip[];
}

const isUnspecified = (item: string): boolean => ["0.0.0.0", "::"].includes(parseIp(item) ?? "");

/** A name needs a dot, so that a stray word is reported as one. */
export const isWish = (item: string): boolean => isUnspecified(item) || (isHostName(item) && /\.\w/.test(item));

/** `items` are those of its request for which `isWish` holds. */
export function readWish(items: readonly string[], annotations: Labels, families: readonly Family[]): Wish | undefined {
  if (items.length === 0) return undefined;
  const value = (key: string): string | undefined => annotations[key]?.trim().slice(0, MAX_TEXT) || undefined;
  const names = items.filter((item) => !isUnspecified(item)).map((name) => name.toLowerCase().replace(/\.$/, ""));
  const ddns = boolean.parse(value(DHCP_KEYS.ddns) ?? "");
  const registered = ddns.ok && ddns.value ? names.shift() : undefined;
  return {
    leases: [...new Set([...ips(items).map(familyOf), ...(registered ? families : [])])],
    names: [...new Set(names)],
    hostName: registered?.split(".")[0] ?? value(DHCP_KEYS.hostName),
    mac: value(DHCP_KEYS.mac),
    leased: ips(value(DHCP_KEYS.addresses)?.split(/[\s,]+/) ?? []),
  };
}
