import type { Ip } from "../../base/address.ts";
import type { Labels, Selector } from "../../base/selector.ts";
import type { Placement } from "./nodes.ts";
import type { Place, Setting, Stated } from "./setting.ts";

/** A Service of type LoadBalancer, or one with external IPs. */
export interface Service {
  /** Undefined where the manifest leaves it to the installer. */
  readonly namespace: string | undefined;
  readonly name: string;
  /** Present once a server has held it. */
  readonly uid?: string;
  readonly at: Place;
  readonly labels: Labels;
  readonly annotations: ReadonlyMap<string, Setting<string>>;
  readonly className: Setting<string>;
  readonly policy: Stated<"Cluster" | "Local">;
  readonly selector: Setting<Labels>;
  readonly ports: readonly ServicePort[];
  /** What it asks for, by any program's annotation or by `spec.loadBalancerIP`. DHCP requests are left out. */
  readonly requested: readonly Stated<Ip>[];
  readonly externalIps: readonly Stated<Ip>[];
  /** What its status says. Undefined for a manifest that has not been through a server. */
  readonly assigned: readonly Stated<Ip>[] | undefined;
  /** MetalLB's or Cilium's key for sharing an address. */
  readonly sharingKey: string | undefined;
  /** It has external IPs but another type, so no allocator serves it. */
  readonly onlyExternal?: boolean;
  /** A server holds it with neither an address nor a host name in its status. */
  readonly isPending?: boolean;
  /** A controller made it, and may supply its endpoints too. */
  readonly isOwned?: boolean;
  /** It has `spec.loadBalancerIP`, which every load balancer reads. */
  readonly asksInSpec?: boolean;
  /** It is known only from a chart's values, so what they leave out is the chart's choice. */
  readonly isFromChart?: boolean;
  /** The conditions in its status that report a fault. */
  readonly complaints?: readonly Complaint[];
}

export interface Complaint {
  readonly at: Place;
  readonly reason: string;
  readonly message: string;
  /** It is a condition that buoy has written, whose message ends with a fix. */
  readonly isBuoys?: boolean;
}

/** A warning Event about a Service. */
interface ServiceEvent extends Complaint {
  /** `namespace/name`. */
  readonly service: string;
  /** The Service's, which tells it from an earlier one of the same name. */
  readonly uid?: string;
}

export interface ServicePort {
  readonly at: Place;
  readonly name?: string;
  readonly protocol: string;
  readonly port: number | undefined;
  /** The port itself where none is written. Undefined if it cannot be seen. */
  readonly targetPort: number | string | undefined;
}

/** A Pod, or the template from which a controller makes them. */
export interface Workload {
  readonly kind: string;
  readonly namespace: string | undefined;
  readonly name: string;
  readonly at: Place;
  readonly labels: Labels;
  /** Some of its labels or ports cannot be seen. */
  readonly isPartial: boolean;
  readonly ports: readonly ContainerPort[];
  readonly placement: Placement;
  readonly hostNetwork: boolean;
  /** Present where the number is written. */
  readonly replicas?: Stated<number>;
  /** Present for a Pod with a status. */
  readonly running?: { readonly ready: boolean };
}

export interface ContainerPort {
  readonly name: string | undefined;
  readonly port: number | undefined;
  /** Undefined where it is left at TCP. */
  readonly protocol: string | undefined;
}

/** An Endpoints object or an EndpointSlice. */
export interface Backends {
  readonly namespace: string | undefined;
  readonly service: string;
  readonly at: Place;
  readonly isLive: boolean;
  readonly isPartial: boolean;
  readonly endpoints: readonly { readonly node: string | undefined; readonly ready: boolean }[];
  /** An unnamed port has the empty name. */
  readonly portNames: readonly string[];
}

/** A NetworkPolicy that limits what reaches pods. */
export interface IngressPolicy {
  readonly namespace: string | undefined;
  readonly name: string;
  readonly at: Place;
  readonly pods: Selector;
  /** The ports that it opens to clients that are not pods. */
  readonly opens: readonly OpenPorts[];
}

/** What is undefined stands for all. */
export interface OpenPorts {
  readonly protocol?: string;
  readonly port?: number | string;
  readonly endPort?: number;
}

export interface ServiceFacts {
  readonly services: Service;
  readonly serviceEvents: ServiceEvent;
  readonly workloads: Workload;
  readonly backends: Backends;
  readonly ingressPolicies: IngressPolicy;
  /** A policy in a CNI's own format, which may admit what the NetworkPolicies do not. */
  readonly cniPolicies: Place;
}

/** Where a program reads several keys, the first that is present counts. */
export const REQUEST_KEYS = {
  "kube-vip": ["kube-vip.io/loadbalancerIPs"],
  MetalLB: ["metallb.io/loadBalancerIPs", "metallb.universe.tf/loadBalancerIPs"],
  Cilium: ["lbipam.cilium.io/ips", "io.cilium/lb-ipam-ips"],
  Calico: ["projectcalico.org/loadBalancerIPs"],
} as const;
