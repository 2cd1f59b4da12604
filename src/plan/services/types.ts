import type { Family, Ip, Mac } from "../../base/address.ts";
import type { Range } from "../../base/range.ts";
import type { Labels, Selector } from "../../base/selector.ts";
import type { EgressWish } from "./egress/wish.ts";
import type { BgpAdvert } from "./routed/types.ts";

/** Why something does not work: a stable slug, a sentence without its full stop, and what to do. */
export interface Problem {
  readonly id: string;
  readonly message: string;
  readonly fix: string;
}

/** A node's claim to an address. The higher number wins. */
export interface Tenure {
  /** Empty for nobody. */
  readonly holder: string;
  readonly claim: number;
  /** An operator chose this holder, so no preference undoes it. */
  readonly pinned: boolean;
}

/** A tenure as a Service's annotation has it. */
export interface Placing extends Tenure {
  /** A slug for how the holder came by it. */
  readonly cause: string;
  /** The device that answers for the address, so that the holder does not. */
  readonly blockedBy?: Mac;
}

/** The cause of a placing that an operator has asked for, until its holder has written that it has the address. */
export const ORDERED = "ordered";

export interface Port {
  readonly protocol: string;
  readonly port: number;
}

export interface Service {
  /** `namespace/name`. */
  readonly key: string;
  readonly namespace: string;
  readonly uid: string;
  readonly createdAt: string;
  /** A LoadBalancer of our class. Of any other Service only the addresses matter. */
  readonly isOurs: boolean;
  readonly labels: Labels;
  /** In its order of preference. */
  readonly families: readonly Family[];
  /** With two families, whether one will do. */
  readonly needsAllFamilies: boolean;
  readonly ports: readonly Port[];
  readonly isLocal: boolean;
  /** Its selector as text; empty if it has none. */
  readonly selector: string;
  readonly requested: readonly Ip[];
  /** Those of `requested` that a DHCP server has given it. */
  readonly leased?: readonly Ip[];
  /** MetalLB's annotations made the request, so its rules of sharing apply. */
  readonly asksMetallb: boolean;
  readonly pool: string | undefined;
  readonly sharingKey: string | undefined;
  readonly link: string | undefined;
  /** It asks for port mappings on the gateway, with a lease of so many seconds. */
  readonly upnp?: number | "bad-duration";
  /** Its pods are to send from its address. */
  readonly egress?: EgressWish;
  /** What is wrong with its annotations. */
  readonly fault: Problem | undefined;
  /** Something that it asks for and does not get, although its address works. */
  readonly caveat: Problem | undefined;
  /** The addresses in its status. */
  readonly ingress: readonly Ip[];
  /** Its cluster IPs and external IPs. */
  readonly otherAddresses: readonly Ip[];
  readonly placings: ReadonlyMap<Ip, Placing>;
  /** The node on which kube-vip announced it. */
  readonly formerHost: string | undefined;
  /** `namespace/name` of the Lease that kube-vip would take for it alone. */
  readonly kubeVipLease: string;
}

/** The nodes of a Service's endpoints in one family. An endpoint outside the cluster has the node "". */
export interface Backends {
  readonly ready: readonly string[];
  /** Terminating, but still serving. */
  readonly serving: readonly string[];
  readonly count: number;
}

export interface NodeInfo {
  readonly name: string;
  readonly labels: Labels;
  readonly addresses: readonly Ip[];
  readonly podRanges?: readonly Range[];
  readonly isReady: boolean;
  /** Why it announces nothing. */
  readonly barred: "excluded" | "network-unavailable" | undefined;
}

/** A MetalLB L2Advertisement. */
export interface Advert {
  readonly name: string;
  readonly nodeSelectors: readonly Selector[];
  readonly serviceSelectors: readonly Selector[];
  readonly links: readonly string[];
  readonly preferences: readonly { readonly weight: number; readonly selector: Selector }[];
}

export interface Pool {
  readonly name: string;
  readonly source: "flag" | "kube-vip" | "metallb";
  readonly ranges: readonly Range[];
  /** While it has a problem: its ranges when it last had none. */
  readonly soundRanges?: readonly Range[];
  readonly autoAssign: boolean;
  /** It passes over IPv4 addresses that end in .0 or .255. */
  readonly skipsEnds: boolean;
  readonly descending: boolean;
  /** kube-vip's `0.0.0.0/32`: its Services are to ask a DHCP server. */
  readonly isDhcp?: boolean;
  /** MetalLB's `serviceAllocation`. */
  readonly limits: PoolLimits | undefined;
  /** None means that every node announces it on any link. */
  readonly adverts: readonly Advert[];
  readonly bgpAdverts?: readonly BgpAdvert[];
  readonly problem: Problem | undefined;
}

export interface PoolLimits {
  /** Lower comes first, and 0 last. */
  readonly priority: number;
  readonly namespaces: readonly string[];
  readonly namespaceSelectors: readonly Selector[];
  readonly serviceSelectors: readonly Selector[];
}

export interface Pools {
  /** Those of kube-vip's ConfigMap are named by their keys. */
  readonly all: readonly Pool[];
  /** The ConfigMap's `allow-share-` and `interface-` keys, by namespace or `global`. */
  readonly sharing: ReadonlyMap<string, boolean>;
  readonly links: ReadonlyMap<string, string>;
}

/** What the API says, as last heard. */
export interface Snapshot {
  /** The oldest first. */
  readonly services: readonly Service[];
  readonly nodes: ReadonlyMap<string, NodeInfo>;
  readonly pools: Pools;
  /** Undefined where they are not known. */
  namespaceLabels(namespace: string): Labels | undefined;
  backends(service: string, family: Family): Backends | undefined;
}

/** An address that some Service has, and what that asks of its holder. */
export interface Demand {
  readonly address: Ip;
  readonly services: readonly string[];
  readonly ports: readonly Port[];
  /** Under the Local policy, the nodes that have a pod. */
  readonly only: readonly string[] | undefined;
  /** The link that its Service names. */
  readonly link: string | undefined;
  /** Undefined where its pool has none. Empty where none of them is for this Service. */
  readonly adverts: readonly Advert[] | undefined;
  /** The same for BGP. */
  readonly bgpAdverts?: readonly BgpAdvert[];
  readonly placing: Placing | undefined;
}

/** Every node must reach the same answer, so only the number and the name count. */
export function beats(a: Tenure, b: Tenure | undefined): boolean {
  return b === undefined || a.claim > b.claim || (a.claim === b.claim && a.holder < b.holder);
}

export function later<T extends Tenure>(a: T | undefined, b: T | undefined): T | undefined {
  return b && beats(b, a) ? b : a;
}
