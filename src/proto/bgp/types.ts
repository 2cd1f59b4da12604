import type { Family, Ip } from "../../base/address.ts";

/** One BGP session, whichever settings or objects described it. */
export interface BgpPeer {
  /** Unique among the peers. Routes, the status and the log use it. */
  readonly name: string;
  /** A link alone is an unnumbered peer: the one IPv6 router on it. A link-local address needs its link. */
  readonly at: { readonly ip: Ip; readonly link?: string } | { readonly ip?: undefined; readonly link: string };
  readonly port: number;
  readonly localAs: number;
  /** A number, or any AS that equals ours, differs from it, or either. */
  readonly as: number | "internal" | "external" | "any";
  /** Undefined means the session's own IPv4 address, else another of the node's, else a hash of its name. */
  readonly routerId: Ip | undefined;
  /** For TCP MD5. A secret. */
  readonly password: string | undefined;
  /** Undefined means a neighbour on the link for eBGP, and any distance for iBGP. */
  readonly multihop: boolean | undefined;
  readonly sourceAddress: Ip | undefined;
  /** The link or VRF to which the sockets are bound. */
  readonly sourceLink: string | undefined;
  /** `own` is the family of the session's transport. */
  readonly families: "own" | "both";
  /** Without one: the session's own address, else that family's on the same link, or an extended next hop. */
  readonly nextHops: Readonly<Partial<Record<Family, Ip>>>;
  readonly holdSeconds: number;
  /** Undefined means a third of the agreed hold time. */
  readonly keepaliveSeconds: number | undefined;
  /** The longest wait between two attempts to connect. */
  readonly retrySeconds: number;
  /** How long the peer keeps our routes when the connection is lost. Undefined turns graceful restart off. */
  readonly restartSeconds: number | undefined;
  readonly bfd: BfdProfile | undefined;
}

export interface BfdProfile {
  readonly receiveMs: number;
  readonly transmitMs: number;
  readonly multiplier: number;
  /** Sends nothing until the peer does. */
  readonly passive: boolean;
  /** For multihop only. */
  readonly minimumTtl: number | undefined;
  /** Turns echo on, with this least interval in both directions. */
  readonly echoMs?: number;
  /** This host's kernel sends the peer's echo packets back. */
  readonly loopsEcho?: boolean;
}

/** Two numbers are a community (RFC 1997), and three a large one (RFC 8092). */
export type Community = readonly [number, number] | readonly [number, number, number];

export interface BgpRoute {
  /** With its host bits clear. */
  readonly ip: Ip;
  readonly prefix: number;
  readonly communities: readonly Community[];
  /** For iBGP, where undefined means 100. */
  readonly localPref: number | undefined;
  /** Undefined means every peer. */
  readonly peers: readonly string[] | undefined;
}

/** One entry of `peers` in `buoy status --format json`. Scripts rely on these names. */
export interface PeerStatus {
  readonly name: string;
  /** Null while an unnumbered peer is not found. */
  readonly address: Ip | null;
  readonly port: number;
  /** The peer's AS, once it is known. */
  readonly as: number | null;
  readonly localAs: number;
  readonly routerId: Ip | null;
  readonly state: "idle" | "connect" | "open-sent" | "open-confirm" | "established";
  /** RFC 3339: when the session last came up or went down. */
  readonly since: string | null;
  /** The families that the session can carry: agreed with the peer, and with a next hop. */
  readonly families: readonly Family[];
  /** Prefixes that the peer has been sent. */
  readonly advertised: number;
  readonly holdSeconds: number | null;
  readonly gracefulRestart: boolean;
  readonly bfd: "down" | "init" | "up" | "admin-down" | null;
  /** Why the session last failed, in words. It stays after the session is up again. */
  readonly lastError: (Trouble & { readonly at: string }) | null;
  /** What is wrong although the session is up, such as a family that cannot be carried, or BFD that never came up. */
  readonly warnings: readonly Trouble[];
  readonly counts: { readonly established: number; readonly updates: number };
}

export interface Trouble {
  readonly id: string;
  readonly message: string;
  readonly fix: string;
}
