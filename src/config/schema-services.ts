import type { Setting } from "./schema.ts";
import { way } from "./schema-routing.ts";
import { boolean, choice, integer, name } from "./values/basic.ts";
import { namespace, objectName } from "./values/kubernetes.ts";
import { pools } from "./values/pools.ts";

/** The part of the schema for LoadBalancer Services. */
export const SERVICES = {
  services: {
    group: "Services",
    type: boolean,
    otherwise: "true with --pool",
    help: "Serve LoadBalancer Services",
  },
  pool: {
    group: "Services",
    type: pools,
    help: "Addresses for Services: a CIDR, FIRST-LAST or one address. NAME= before it starts a named pool",
  },
  "service-role": {
    group: "Services",
    type: choice("role", ["both", "announce", "allocate"]),
    default: "both",
    help: "announce leaves allocation to another program; allocate stands in for kube-vip's cloud provider",
  },
  "service-announce": {
    group: "Services",
    type: way,
    otherwise: "as --announce",
    help: "How the network learns of the Services' addresses. Under link, MetalLB's BGPAdvertisements count too",
  },
  "service-mode": {
    group: "Services",
    type: choice("mode", ["answer", "bind"]),
    default: { run: "answer", manager: "bind" },
    help: "Only answer ARP and NDP for an address, or put it on the link",
  },
  "service-interface": {
    group: "Services",
    type: name(127),
    otherwise: "the link on each address's subnet",
    help: "The link for the Services' addresses",
  },
  "service-namespace": {
    group: "Services",
    type: namespace,
    otherwise: "all",
    help: "Serve only this namespace",
  },
  "load-balancer-class": {
    group: "Services",
    type: name(317),
    default: { run: "kube-buoy/buoy", manager: "kube-vip.io/kube-vip-class" },
    help: "The loadBalancerClass to serve, beside Services that have none",
  },
  "class-only": {
    group: "Services",
    type: boolean,
    default: "false",
    help: "Leave Services without a class to another load balancer",
  },
  "ignore-exclude-label": {
    group: "Services",
    type: boolean,
    default: { run: "false", manager: "true" },
    help: "Announce also from nodes labelled exclude-from-external-load-balancers",
  },
  "announce-rate": {
    group: "Services",
    type: integer("packets", 0, 100_000),
    default: "0",
    help: "The most announcements and probes a second, for switches with ARP inspection. 0 is no limit",
  },
  "max-services": {
    group: "Services",
    type: integer("count", 1, 65_536),
    default: "10000",
    help: "The most Services that get an address. Those that have one keep it",
  },
  "max-addresses": {
    group: "Services",
    type: integer("count", 1, 65_536),
    default: "10000",
    help: "The most addresses that are given to Services",
  },
  "max-members": {
    group: "Services",
    type: integer("count", 1, 500),
    default: "100",
    help: "The most nodes that announce Services on a link. Further ones stand by",
  },
  upnp: {
    group: "Services",
    type: boolean,
    default: "false",
    help: "Have the gateway forward the ports of Services annotated kube-vip.io/forwardUPNP",
  },
  "dhcp-limit": {
    group: "Services",
    type: integer("count", 0, 2000),
    default: "250",
    help: "The most Services that may get an address by DHCP",
  },
  "dhcp-any-mac": {
    group: "Services",
    type: boolean,
    default: "false",
    help: "Let kube-vip.io/hwaddr name any MAC, and so any device's lease",
  },
  "pool-config-map": {
    group: "Services",
    type: objectName("ConfigMap"),
    default: "kube-system/kubevip",
    help: "kube-vip's ConfigMap of pools, as name or namespace/name",
  },
  "metallb-namespace": {
    group: "Services",
    type: namespace,
    default: "metallb-system",
    help: "Where MetalLB's objects are read",
  },
  "services-lease-name": {
    group: "Services",
    type: objectName("Lease"),
    otherwise: "plndr-svcs-lock, or kube-vip-cloud-controller in the allocate role",
    help: "The placer's Lease, as name or namespace/name",
  },
} as const satisfies Record<string, Setting>;
