import type { Family, Ip, Mac } from "./address.ts";

export interface Link {
  readonly index: number;
  readonly name: string;
  /** Undefined unless the link is Ethernet. */
  readonly mac: Mac | undefined;
  /** `veth`, `bond`, `wireguard` and so on; undefined for hardware and loopback. */
  readonly kind: string | undefined;
  readonly mtu: number;
  readonly up: boolean;
  readonly carrier: boolean;
  readonly loopback: boolean;
  readonly noArp: boolean;
  /** The bond or bridge that this link is a port of. */
  readonly master: number | undefined;
}

export interface Address {
  readonly link: number;
  readonly ip: Ip;
  readonly prefix: number;
  readonly scope: "global" | "link" | "host" | "other";
  readonly secondary: boolean;
  readonly deprecated: boolean;
  readonly tentative: boolean;
  readonly dadFailed: boolean;
  /** Seconds left; Infinity for an address that never expires. */
  readonly validSeconds: number;
  /** IFA_PROTO: who made the address. 0 when unset, as always before Linux 5.18. */
  readonly protocol: number;
}

/** A default route of the main table; a multipath route gives one for each next hop. */
export interface DefaultRoute {
  readonly family: Family;
  readonly link: number;
  readonly gateway: Ip | undefined;
  readonly source: Ip | undefined;
  readonly metric: number;
}

/** A TCP connection. IPv4-mapped addresses are given as IPv4. */
export interface Connection {
  readonly local: Ip;
  readonly localPort: number;
  readonly remote: Ip;
  readonly remotePort: number;
}
