import { type Family, familyOf, type Ip, type Mac } from "../../base/address.ts";
import { listed } from "../../base/text.ts";
import type { Pool, Problem } from "./types.ts";

const problem = (id: string, message: string, fix: string): Problem => ({ id, message, fix });

function noAddress(pools: readonly Pool[], family: Family, namespace: string): Problem {
  const fitting = pools.filter(({ ranges }) => ranges.some((range) => range.family === family));
  const broken = pools.find((pool) => pool.problem)?.problem;
  if (broken && fitting.length === 0) return broken;
  if (fitting.length === 0) {
    const fix = "Add one with --pool, in kube-vip's ConfigMap or as a MetalLB IPAddressPool, or request an address.";
    return problem(
      "no-pool",
      `no pool gives IPv${family} addresses to this Service of the namespace ${namespace}`,
      fix,
    );
  }
  const names = listed(fitting.map(({ name }) => name));
  return problem(
    "pool-full",
    `no IPv${family} address is free in the pool ${names}`,
    "Widen the pool, or let Services share an address.",
  );
}

/** Every reason that a Service can be given. The same words go to its condition, its Event, the log and the status. */
// biome-ignore format: a table reads best with one row on a line
export const PROBLEMS = {
  noAddress,
  unknownPool: (name: string, pools: readonly Pool[]) => problem("unknown-pool", `there is no pool named ${name}`, `The pools are: ${listed(pools.map((pool) => pool.name)) || "none"}.`),
  poolForbids: (name: string) => problem("pool-forbids", `the pool ${name} is kept for other namespaces or Services`, "Use another pool, or widen this one's limits."),
  outsidePool: (address: Ip, name: string) => problem("bad-request", `it asks for ${address} and for the pool ${name}, which does not hold that address`, "Remove one of the two requests."),
  wrongFamily: (address: Ip) => problem("bad-request", `it asks for ${address}, but has no IPv${familyOf(address)} cluster IP`, "Set spec.ipFamilyPolicy to PreferDualStack on a dual-stack cluster, or remove that address."),
  badRequest: (where: string, what: string) => problem("bad-request", `${where} ${what}`, "Give it IP addresses that a host can have, DNS names, or 0.0.0.0 for DHCP, with commas between them."),
  unsupported: (what: string) => problem("unsupported", `it asks for ${what}, which this release does not support`, "Remove that request, or leave the Service to kube-vip."),
  addressTaken: (address: Ip, what: string) => problem("address-taken", `it asks for ${address}, which is ${what}`, "Ask for another address."),
  notShared: (address: Ip, other: string) => problem("address-taken", `it asks for ${address}, which the Service ${other} has`, "Ask for another address, or give both the same metallb.io/allow-shared-ip."),
  sharingClash: (address: Ip, other: string, why: string) => problem("sharing-clash", `it cannot share ${address} with the Service ${other}, which ${why}`, "Change one of the two, or give it an address of its own."),
  tooManyServices: (most: number) => problem("too-many-services", `the limit of ${most} Services with an address is reached`, "Delete Services, give some to a second buoy with its own --load-balancer-class and --services-lease-name, or raise --max-services."),
  tooManyAddresses: (most: number) => problem("too-many-addresses", `the limit of ${most} addresses for Services is reached`, "Let Services share addresses, delete some, or raise --max-addresses."),
  tooManyMembers: (nodes: readonly string[], most: number) => problem("too-many-members", `the limit of ${most} nodes that announce on a link is reached, so ${listed(nodes)} ${nodes.length === 1 ? "stands" : "stand"} by`, "Run buoy on fewer nodes, announce by BGP, or raise --max-members."),
  rollFull: (members: number, told: number) => problem("roll-full", `the placer's Lease has room for ${told} of the ${members} members, so the rest are missing from the other nodes' status and from a mesh`, "Run buoy on fewer nodes."),
  toBeLeased: () => problem("to-be-leased", "its pool leaves it to a DHCP server", "If this lasts, see the warnings in buoy status."),
  leaseClash: (address: Ip, { message }: Problem) => problem("lease-clash", `a DHCP server has leased it ${address}, which it cannot use: ${message}`, "Keep the server's range apart from pools and fixed addresses. Then create the Service again, or free that address."),
  notAllocated: () => problem("not-allocated", "buoy leaves allocation to another program here, and that has given it no address", "Check the allocator's log and its pools, or request an address."),
  noSelector: () => problem("no-selector", "it has no selector and no endpoints, so no pod is behind its address", "Set spec.selector to the labels of its pods."),
  noPod: (selector: string) => problem("no-ready-endpoint", `no running pod with its target ports matches the selector ${selector}`, "Compare the selector and targetPort with the pods of its namespace."),
  notReady: (count: number) => problem("no-ready-endpoint", `none of its ${count} endpoints is ready`, "See why its pods fail their readiness probes."),
  endpointsUnknown: () => problem("endpoints-unknown", "it has the Local policy, and buoy may read neither EndpointSlices nor Endpoints", "Grant buoy list and watch on endpointslices."),
  notAdvertised: (address: Ip, kind = "L2Advertisements") => problem("not-advertised", `the pool of ${address} has ${kind}, and none of them selects this Service`, "Widen their serviceSelectors, or label the Service."),
  noEligibleNode: (address: Ip, why: string, fix: string) => problem("no-eligible-node", `no node can announce ${address}: ${why}`, fix),
  outsidePools: (address: Ip) => problem("outside-pools", `${address} is in no pool, and buoy routes only the pools' addresses`, "Add it to a pool, or ask for another address."),
  apiAddress: (address: Ip) => problem("outside-pools", `${address} is in the API's certificate and in no pool, so buoy sends no route to it for a Service`, "If it is the API's VIP, the Service is reached wherever that is routed. Otherwise add it to a pool."),
  noRoute: (address: Ip, node: string, { message, fix }: Omit<Problem, "id">) => problem("no-route", `no node announces a route to ${address}. On ${node}, ${message}`, fix),
  foreign: (address: Ip, mac: Mac) => problem("address-in-use", `the device ${mac} answers for ${address}, so buoy does not`, "Take the address off that device, stop the load balancer that announces it, or leave it out of the pool and create the Service again. If it is a router that answers by proxy, name it with --arp-proxy."),
  rival: (manager: string | undefined) => problem("rival-controller", `${manager ?? "another controller"} keeps changing its status`, "Stop that controller (on k3s: --disable servicelb), or give each its own spec.loadBalancerClass."),
  ceded: (holder: string) => problem("left-to-kube-vip", `kube-vip on ${holder} holds its Lease, so buoy leaves it alone`, "Nothing is wrong during a migration: buoy takes over when the last kube-vip has gone."),
} satisfies Record<string, (...facts: never[]) => Problem>;
