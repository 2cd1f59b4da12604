import { type Ip, inSubnet } from "../../base/address.ts";
import { ipFromNumber, sizeOf, subnet } from "../../base/range.ts";
import type { Card } from "../../proto/beacon.ts";
import { poolOf } from "./pools.ts";
import type { NodeInfo, Pool, Service } from "./types.ts";

/** The addresses that no Service may have, each with what it is. */
export function forbiddenAddresses(
  nodes: ReadonlyMap<string, NodeInfo>,
  gateways: readonly Ip[],
  routers: readonly Ip[] = [],
): Map<Ip, string> {
  const forbidden = new Map<Ip, string>(gateways.map((gateway) => [gateway, "the nodes' gateway"]));
  for (const router of routers) forbidden.set(router, "a BGP peer");
  for (const { name, addresses } of nodes.values())
    for (const address of addresses) forbidden.set(address, `the address of the node ${name}`);
  return forbidden;
}

/** What the members have on their links, and the ends of those subnets, each with what it is. */
export function takenByMembers(cards: readonly Card[]): Map<Ip, string> {
  const taken = new Map<Ip, string>();
  for (const { node, links } of cards) {
    for (const { ip, prefix } of links.flatMap(({ addresses }) => addresses)) {
      const range = subnet(ip, prefix);
      const ends = sizeOf(range) <= 2n ? [] : range.family === 4 ? [range.first, range.last] : [range.first];
      for (const end of ends) taken.set(ipFromNumber(end, range.family), "an end of the nodes' subnet");
      taken.set(ip, `an address of the node ${node}`);
    }
  }
  return taken;
}

/**
 * Whether an address is known to be no other host's: it is in a pool, or on a subnet of one of `probers`, which ask for it
 * before they take it. A Service may ask for any other, but may neither send from it nor have a gateway open it.
 */
export function isVouchedFor(address: Ip, pools: readonly Pool[], probers: readonly Card[]): boolean {
  const isNear = ({ links }: Card): boolean =>
    links.some(({ addresses }) => addresses.some(({ ip, prefix }) => inSubnet(address, ip, prefix)));
  return poolOf(address, pools) !== undefined || probers.some(isNear);
}

/** kube-proxy takes a Service's ports on its address, whoever else has that address. */
export function objectionTo(
  ofMembers: ReadonlyMap<Ip, string>,
  vips: ReadonlySet<Ip>,
  apiPort: number | undefined,
): (service: Service, address: Ip) => string | undefined {
  return ({ ports }, address) => {
    if (!vips.has(address)) return ofMembers.get(address);
    const isApis = ports.some(({ port, protocol }) => port === apiPort && protocol === "TCP");
    return isApis ? `the API's VIP, on whose port ${apiPort} the API listens` : undefined;
  };
}
