import { parseCidr, type Range } from "../base/range.ts";
import { accept, quote, refuse } from "./report.ts";
import type { Setting } from "./schema.ts";
import { boolean, listOf, name } from "./values/basic.ts";
import { vlans } from "./values/vlans.ts";

const cidrs = listOf<Range>({
  placeholder: "cidr",
  parse(text) {
    const range = parseCidr(text);
    return range ? accept(range) : refuse(`${quote(text)} is not a CIDR`, "Give networks such as 10.244.0.0/16.");
  },
});

/** The part of the schema for what buoy does beside announcing. */
export const EXTRAS = {
  egress: {
    group: "Services",
    type: boolean,
    default: { run: "false", manager: "true" },
    help: "Let a Service's pods send from its address, if it asks with kube-vip.io/egress",
  },
  "egress-pod-cidr": {
    group: "Services",
    type: cidrs,
    otherwise: "the Nodes' podCIDRs",
    help: "The pods' networks, which egress leaves alone",
  },
  "egress-service-cidr": {
    group: "Services",
    type: cidrs,
    otherwise: "every Service's cluster IPs",
    help: "The cluster IPs' networks, which egress leaves alone",
  },
  "egress-spare-internal": {
    group: "Services",
    type: boolean,
    default: "false",
    help: "Leave those networks alone even for a Service with egress-no-internal-traffic",
  },
  "egress-clean": {
    group: "Services",
    type: boolean,
    default: "false",
    help: "Remove the nftables tables that kube-vip made for egress on this node",
  },
  "kube-vip-instance": {
    group: "Services",
    type: name(243),
    help: "kube-vip's instance_name, which is in the names of those tables",
  },
  "service-vlan": {
    group: "Services",
    type: vlans,
    help: "A VLAN link that buoy may make when a Service asks with kube-vip.io/serviceVLAN, as PARENT.TAG or PARENT.TAG=SUBNET",
  },
  "mirror-interface": {
    group: "Services",
    type: name(15),
    help: "Copy every frame of the Services' link to this one",
  },
  "node-labels": {
    group: "Kubernetes",
    type: boolean,
    default: "false",
    election: "kubernetes",
    help: "Label this Node with the addresses that it has, as kube-vip does",
  },
} as const satisfies Record<string, Setting>;
