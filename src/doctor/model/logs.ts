import type { Place } from "./setting.ts";

/** What a line says about reaching and using the API. */
export type ApiSign =
  | "admin-forbidden"
  | "forbidden"
  | "kubelet-name-missing"
  | "api-name-missing"
  | "certificate-expired"
  | "credentials-foreign"
  | "cluster-ip-unreachable"
  | "api-name-unresolved"
  | "local-api-down"
  | "endpoint-unreachable"
  | "init-timed-out"
  | "lease-lost"
  | "throttled"
  | "watch-ended";

/** What a line says about the addresses of Services, or about BGP. */
export type BalancerSign =
  | "webhook-unreachable"
  | "config-refused"
  | "pool-full"
  | "no-pool"
  | "outside-pools"
  | "sharing-refused"
  | "ports-taken"
  | "nodes-excluded"
  | "no-endpoints"
  | "no-eligible-node"
  | "member-unreachable"
  | "member-suspect"
  | "member-key-differs"
  | "status-contested"
  | "bgp-unreachable"
  | "bgp-as-differs"
  | "bgp-closed"
  | "bgp-unopened"
  | "bgp-no-family"
  | "bfd-not-up"
  | "bfd-failed";

/** What a line says about a host, its links and the programs that put addresses on them. */
export type HostSign =
  | "link-missing"
  | "link-without-mac"
  | "not-permitted"
  | "vip-malformed"
  | "no-features"
  | "port-taken"
  | "out-of-memory"
  | "dhcp-failed"
  | "dad-failed"
  | "address-answered"
  | "address-removed"
  | "node-ip-absent"
  | "etcd-address-changed"
  | "etcd-source-refused"
  | "vrrp-authentication"
  | "vrrp-router-id"
  | "vrrp-timing"
  | "vrrp-addresses"
  | "vrrp-one-way"
  | "vrrp-script-failed"
  | "vrrp-script-disabled"
  | "vrrp-weights-ignored"
  | "wireguard-no-peer"
  | "wireguard-no-handshake"
  | "hellos-filtered"
  | "members-differ"
  | "link-unready";

export type Sign = ApiSign | BalancerSign | HostSign;

/** All the lines of one log that show the same sign about the same subject. */
export interface Sighting {
  readonly sign: Sign;
  /** The first of them. */
  readonly at: Place;
  /** The addresses and names that the sign is about, and never free text. Empty where the line omits one. */
  readonly subject: readonly string[];
  readonly count: number;
  /** A line after the last of them shows that it passed. */
  readonly isOver: boolean;
}

export interface LogFacts {
  readonly sightings: Sighting;
}
