import { type Family, familyOf, type Ip } from "../../base/address.ts";
import type { Mapping } from "../../proto/upnp.ts";
import { isProxied } from "./demands.ts";
import type { Demand, Problem, Service } from "./types.ts";

/** What one Service may take of the gateway's table, and of each round. */
export const MAX_PORTS = 32;
const MARK = "buoy ";
/** What miniupnpd keeps of a description. */
const MAX_DESCRIPTION = 63;

export interface Wish extends Mapping {
  readonly service: string;
  readonly seconds: number;
}

/** All IPv4 addresses share the gateway's outside ports. A pinhole is for one address. */
export function slotOf({ protocol, port, address }: Omit<Mapping, "description">): string {
  return `${protocol} ${port}${familyOf(address) === 6 ? ` of ${address}` : ""}`;
}

export interface Facts {
  /** The oldest first. */
  readonly services: readonly Service[];
  readonly wanted: ReadonlyMap<Ip, Demand>;
  holds(address: Ip): boolean;
  isVouchedFor(address: Ip): boolean;
}

export const isBuoys = ({ description }: Mapping): boolean => description.startsWith(MARK);

export function unmapped(service: string, why: string, fix: string): Problem {
  return { id: `upnp-${service}`, message: `UPnP does not forward all of the Service ${service}: ${why}`, fix };
}

/** The mappings for the addresses that this node holds. Every node sees all Services, so no two ask for one port. */
export function wishesOf(facts: Facts, family: Family): { wishes: Wish[]; problems: Problem[] } {
  const { services, wanted, holds, isVouchedFor } = facts;
  const found: { wishes: Wish[]; problems: Problem[] } = { wishes: [], problems: [] };
  const taken = new Map<string, string>();
  for (const service of services) {
    const { key, upnp, ports, ingress, placings } = service;
    if (upnp === undefined) continue;
    const demands = [...ingress, ...placings.keys()]
      .flatMap((address) => wanted.get(address) ?? [])
      .filter((each) => each.services.includes(key));
    const demand = demands.find(({ address }) => familyOf(address) === family);
    if (!demand) continue;
    const { address } = demand;
    const refuse = (why: string, fix: string): unknown =>
      holds(address) && found.problems.push(unmapped(key, why, fix));
    if (upnp === "bad-duration") {
      refuse("kube-vip.io/upnp-lease-duration is not a time from 10s to 168h", "Write it as 30m, or remove it.");
      continue;
    }
    if (!isProxied(service)) {
      refuse("a label makes kube-proxy pass over it", "Remove its service-proxy-name or headless label.");
      continue;
    }
    if (!isVouchedFor(address)) {
      refuse(`${address} is in no pool and on none of this node's subnets`, "Add it to a pool.");
      continue;
    }
    if (ports.length > MAX_PORTS) refuse(`it has more than ${MAX_PORTS} ports`, "Forward the rest in the gateway.");
    for (const { protocol, port } of ports.slice(0, MAX_PORTS)) {
      if (protocol !== "TCP" && protocol !== "UDP") {
        refuse("UPnP maps only TCP and UDP", `Forward port ${port} in the gateway.`);
        continue;
      }
      const slot = slotOf({ protocol, port, address });
      const older = taken.get(slot);
      // Or a Service could join another's address, list its port, and so open that to the world.
      const isShared = demand.ports.filter((each) => each.port === port && each.protocol === protocol).length > 1;
      if (older) refuse(`the older Service ${older} has ${slot} on the gateway`, "Give one of them another port.");
      else if (isShared) refuse(`another Service on ${address} has ${slot} too`, "Give one of them another port.");
      else {
        taken.set(slot, key);
        const description = `${MARK}${key}`.slice(0, MAX_DESCRIPTION);
        if (holds(address)) found.wishes.push({ protocol, port, address, description, service: key, seconds: upnp });
      }
    }
  }
  return found;
}

/** Ours, and no longer asked for. `answersFor`: this node holds that address, or made the mapping and nobody does. */
export function staleAmong(
  found: readonly Mapping[],
  wishes: readonly Wish[],
  answersFor: (address: Ip) => boolean,
): Mapping[] {
  const wished = new Map(wishes.map((wish) => [slotOf(wish), wish.address]));
  return found.filter((each) => isBuoys(each) && answersFor(each.address) && wished.get(slotOf(each)) !== each.address);
}
