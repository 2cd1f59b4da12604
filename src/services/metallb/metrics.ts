// What dashboards and alerts made for MetalLB ask for, under its names and labels.
import { hostPort, type Ip } from "../../base/address.ts";
import type { PeerStatus } from "../../proto/bgp/types.ts";
import type { ServicesStatus } from "../status.ts";
import { countsOf, type PoolCounts } from "./statuses.ts";

type Sample = readonly [labels: Readonly<Record<string, string>>, value: number | boolean];
export type Metric = readonly [name: string, type: "gauge" | "counter", help: string, samples: readonly Sample[]];

export interface MetricFacts {
  readonly node: string;
  readonly status: ServicesStatus;
  readonly peers: readonly PeerStatus[];
  readonly frames: ReadonlyMap<Ip, { readonly answers: number; readonly announcements: number }>;
  readonly isLoaded: boolean;
  readonly isFaulty: boolean;
  isBgp(address: Ip): boolean;
}

/** Only the placer has them, as only MetalLB's controller does, so that a sum over the nodes is right. */
function allocator({ node, status }: MetricFacts): Metric[] {
  const pools = status.placer === node ? [...countsOf(status.pools)] : [];
  return Object.entries({ "": [4, 6], ipv4_: [4], ipv6_: [6] } as const).flatMap(([prefix, families]): Metric[] => {
    const each = (key: keyof PoolCounts): Sample[] =>
      pools.map(([pool, counts]) => [{ pool }, [...families].reduce((sum, family) => sum + counts[key][family], 0)]);
    return [
      [`metallb_allocator_${prefix}addresses_total`, "gauge", "Addresses in a pool.", each("size")],
      [`metallb_allocator_${prefix}addresses_in_use_total`, "gauge", "Those that Services have.", each("used")],
    ];
  });
}

function announced({ node, status, isBgp }: MetricFacts): Sample[] {
  return status.addresses.flatMap(({ address: ip, services, holders, local, decidedBy }) => {
    const isHeld = local?.state === "holding" && (decidedBy === "link" || decidedBy === "lease");
    const protocols = [...(isHeld ? ["layer2"] : []), ...(holders?.includes(node) && isBgp(ip) ? ["bgp"] : [])];
    return protocols.flatMap((protocol) => services.map((service): Sample => [{ service, protocol, node, ip }, 1]));
  });
}

/** MetalLB's own speaker names a peer with its port, and frr-k8s without. A scrape must not have a series twice. */
function sessions(peers: readonly PeerStatus[], prefix: "metallb" | "frrk8s"): Metric[] {
  const nameOf = ({ name, address, port }: PeerStatus): string =>
    address ? (prefix === "metallb" ? hostPort(address, port) : address) : name;
  const each = (value: (peer: PeerStatus) => number | boolean, among = peers): Sample[] =>
    Array.from(new Map(among.map((peer) => [nameOf(peer), value(peer)])), ([peer, now]) => [{ peer }, now]);
  const watched = peers.filter(({ bfd }) => bfd !== null);
  return [
    [`${prefix}_bgp_session_up`, "gauge", "Whether it is established.", each(({ state }) => state === "established")],
    [`${prefix}_bgp_updates_total`, "counter", "UPDATE messages sent.", each(({ counts }) => counts.updates)],
    [`${prefix}_bgp_announced_prefixes_total`, "gauge", "Prefixes sent.", each(({ advertised }) => advertised)],
    [`${prefix}_bfd_session_up`, "gauge", "Whether BFD is up.", each(({ bfd }) => bfd === "up", watched)],
  ];
}

export function metallbMetrics(facts: MetricFacts): Metric[] {
  const { frames, peers, isLoaded, isFaulty } = facts;
  const sent = (key: "answers" | "announcements"): Sample[] => Array.from(frames, ([ip, each]) => [{ ip }, each[key]]);
  return [
    ...allocator(facts),
    ["metallb_speaker_announced", "gauge", "1 for each address that this node announces.", announced(facts)],
    ["metallb_layer2_requests_received", "counter", "Questions for an address of this node's.", sent("answers")],
    ["metallb_layer2_responses_sent", "counter", "Answers to those.", sent("answers")],
    ["metallb_layer2_gratuitous_sent", "counter", "Announcements that nobody asked for.", sent("announcements")],
    ["metallb_k8s_client_config_loaded_bool", "gauge", "Whether the objects have been read.", [[{}, isLoaded]]],
    ["metallb_k8s_client_config_stale_bool", "gauge", "Whether one of them is not valid.", [[{}, isFaulty]]],
    ...sessions(peers, "metallb"),
    ...sessions(peers, "frrk8s"),
  ];
}
