import type { Ip } from "../../base/address.ts";
import { poolOf } from "./pools.ts";
import type { Pools, Port, Service } from "./types.ts";

/** kube-vip's `allow-share` keys. */
export function sharesFreely({ namespace, sharingKey }: Service, { sharing }: Pools): boolean {
  return sharingKey === undefined && (sharing.get(namespace) ?? sharing.get("global") ?? false);
}

/** Whether both mean to share it. Under kube-vip, naming the same address is enough; MetalLB wants a key. */
export function consent(a: Service, b: Service, address: Ip, pools: Pools): boolean {
  if (a.sharingKey !== undefined || b.sharingKey !== undefined) return a.sharingKey === b.sharingKey;
  if (a.asksMetallb || b.asksMetallb || poolOf(address, pools.all)?.source === "metallb") return false;
  return [a, b].every((service) => service.requested.includes(address) || sharesFreely(service, pools));
}

export const isSamePort = (a: Port, b: Port): boolean => a.port === b.port && a.protocol === b.protocol;

/** Why one address cannot serve both, as the end of a sentence about `b`. */
export function clash(a: Service, b: Service): string | undefined {
  const port = a.ports.find((mine) => b.ports.some((theirs) => isSamePort(mine, theirs)));
  if (port) return `also uses port ${port.port}/${port.protocol}`;
  if ((a.egress || b.egress) && a.namespace !== b.namespace)
    return "is in another namespace, while egress makes the address the identity of one";
  // One node holds the address, and it must have pods of both.
  if ((a.isLocal || b.isLocal) && a.namespace !== b.namespace)
    return "is in another namespace, while the Local policy ties the address to the pods of one";
  return a.isLocal && b.isLocal && a.selector !== b.selector ? "has the Local policy too, with other pods" : undefined;
}
