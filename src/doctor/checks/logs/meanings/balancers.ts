import type { BalancerSign } from "../../../model/logs.ts";
import type { Meaning } from "./meaning.ts";

const service = (name: string | undefined): string => (name ? `the Service ${name}` : "a Service");
const peer = (address: string | undefined): string => (address ? `the BGP peer ${address}` : "a BGP peer");

export const BALANCERS: Readonly<Record<BalancerSign, Meaning>> = {
  "webhook-unreachable": {
    id: "log-configuration-refused",
    word: (webhook) => [
      `The API server could not call the webhook ${webhook}, so the resource was not stored`,
      "Wait until MetalLB's controller is ready, and apply it again. If that fails too, let the API server reach the controller's pod on port 9443, past any proxy or firewall.",
    ],
  },
  "config-refused": {
    id: "log-configuration-refused",
    word: () => [
      "MetalLB refused its configuration, and goes on with the one before, or none",
      "Mend what the line names, or give doctor the pools and advertisements.",
    ],
  },
  "pool-full": {
    id: "log-no-address",
    followsFrom: ["webhook-unreachable", "config-refused"],
    word: (name) => [
      `No pool had a free address for ${service(name)}`,
      "Widen the pool. If it is not full, check that it exists in the balancer's namespace, assigns automatically, and has the Service's address family.",
    ],
  },
  "no-pool": {
    id: "log-no-address",
    word: () => [
      "kube-vip's cloud provider found no pool for a Service's namespace",
      "Add range-global or cidr-global to the ConfigMap kubevip in kube-system.",
    ],
  },
  "outside-pools": {
    id: "log-no-address",
    followsFrom: ["webhook-unreachable", "config-refused"],
    word: (address) => [
      `A Service asked for ${address}, which was in no pool`,
      `Add ${address} to an IPAddressPool, or ask for an address in one.`,
    ],
  },
  "sharing-refused": {
    id: "log-no-address",
    word: (name) => [
      `MetalLB refused to let two Services share an address (${name})`,
      "Give both the same allow-shared-ip annotation and different ports, or give each its own address.",
    ],
  },
  "ports-taken": {
    id: "log-no-address",
    word: () => [
      "A pod of the built-in ServiceLB found its ports taken on the nodes",
      "If another balancer is to serve the Services, start every k3s server with --disable servicelb. Otherwise give the Service other ports.",
    ],
  },
  "nodes-excluded": {
    id: "log-not-announced",
    word: () => [
      "MetalLB passed over a node with the label node.kubernetes.io/exclude-from-external-load-balancers, and announces nothing if every node has it",
      "Remove the label, or start the speakers with --ignore-exclude-lb (Helm: speaker.ignoreExcludeLB: true).",
    ],
  },
  "no-endpoints": {
    id: "log-not-announced",
    word: (name) => [
      `There was no ready endpoint behind ${service(name)}, so its address is silent or refuses connections`,
      "Check that the Service has a spec.selector, that it matches the pods' labels, and that they are ready.",
    ],
  },
  "no-eligible-node": {
    id: "log-not-announced",
    followsFrom: ["nodes-excluded"],
    word: (name) => [
      `No node could announce ${service(name)}`,
      "Run a speaker on a node that the advertisement selects and, with externalTrafficPolicy: Local, that has a ready pod of the Service.",
    ],
  },
  "member-unreachable": {
    id: "log-members-cut-off",
    word: (address, port) => [
      `A speaker could not reach the one on ${address} at port ${port}, and speakers that do not hear each other announce the same addresses`,
      `Let TCP and UDP port ${port} pass between ${address} and all the other nodes, and check that its speaker runs.`,
    ],
  },
  "member-suspect": {
    id: "log-members-cut-off",
    usualBelow: 3,
    followsFrom: ["member-unreachable", "member-key-differs"],
    word: (node) => [
      `The speaker on ${node} did not answer probes on port 7946`,
      `Unless ${node} was down, let TCP and UDP port 7946 pass between it and all the other nodes.`,
    ],
  },
  "member-key-differs": {
    id: "log-members-cut-off",
    word: () => [
      "The speakers had different memberlist keys, so each announces by itself",
      "Restart all the speakers, so that they read the same Secret.",
    ],
  },
  "status-contested": {
    id: "log-status-contested",
    usualBelow: 10,
    word: (name) => [
      `Something else changed the Service ${name} while the balancer was writing it`,
      "A few such lines are harmless. If they go on, two balancers serve it: switch one off, or give each a loadBalancerClass.",
    ],
  },
  "bgp-unreachable": {
    id: "log-bgp-session-failed",
    word: (address, port) => [
      `Nothing accepted a connection to ${peer(address)} on port ${port || 179}`,
      `Check that ${address} runs BGP and lists this node as a neighbour, with the same password, and that port ${port || 179} is open.`,
    ],
  },
  "bgp-as-differs": {
    id: "log-bgp-session-failed",
    isLasting: true,
    word: (address) => [
      `The node and ${peer(address)} disagreed about an AS number, so no session forms`,
      "Make the peer's AS here equal the router's own, and the local AS equal the one that the router expects of this node.",
    ],
  },
  "bgp-unopened": {
    id: "log-bgp-session-failed",
    word: (address) => [
      `buoy could not dial ${peer(address)} from this node`,
      "The line says what the node lacks: a link, a source address, TCP MD5 or a firewall's leave. Its fix follows it.",
    ],
  },
  "bgp-no-family": {
    id: "log-bgp-session-failed",
    word: (address) => [
      `The session with ${peer(address)} was up, but did not carry one family's routes`,
      "Enable that family for this neighbour on the router, and give the node an address in it.",
    ],
  },
  "bfd-not-up": {
    id: "log-bfd-failed",
    word: (address) => [
      `BFD with ${peer(address)} did not come up, so a dead node keeps its routes for the hold time`,
      "Enable BFD for this node on the router, without authentication. Check that no other program on the node has UDP port 3784 or 4784.",
    ],
  },
  "bfd-failed": {
    id: "log-bfd-failed",
    word: (address) => [
      `BFD ended the session with ${peer(address)}`,
      "Check the router and the path to it. If both were well, lengthen BFD's interval.",
    ],
  },
  "bgp-closed": {
    id: "log-bgp-session-failed",
    followsFrom: ["bgp-as-differs"],
    word: (address) => [
      `The session with ${peer(address)} was closed`,
      "Read the reason in the router's log. Check that it lists this node, that each node has its own router id, and that the CNI has no session with it from the same address.",
    ],
  },
};
