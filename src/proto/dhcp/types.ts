// What DHCP (RFC 2131) and DHCPv6 (RFC 8415) have in common, so that one client serves both.
import type { Ip, Mac } from "../../base/address.ts";

/** What a server knows a lease by. It is the same on every node. */
export interface Identity {
  /** No frame comes from it. It is `chaddr`, or gives the DUID and the IAID. */
  readonly mac: Mac;
  /** As kube-vip sends it: the whole client identifier, or the end of a DUID-EN. */
  readonly clientId?: string;
}

export interface Server {
  /** Its IPv4 address, or its DUID in hex. */
  readonly id: string;
  /** The station that its answer came from. Nothing is ever unicast to another. */
  readonly via: Mac;
}

/** `confirm` extends a lease without being reachable at its address. */
export interface Ask {
  readonly kind: "discover" | "request" | "confirm" | "renew" | "rebind" | "release";
  /** 24 bits. */
  readonly xid: number;
  readonly address: Ip | undefined;
  readonly server: Server | undefined;
  readonly elapsedMs: number;
}

export interface Asker {
  readonly identity: Identity;
  /** One DNS label. */
  readonly hostName: string | undefined;
  /** The link's own. */
  readonly mac: Mac;
  readonly linkLocal: Ip | undefined;
  isOnLink(address: Ip): boolean;
}

export interface Grant {
  readonly address: Ip;
  readonly seconds: number;
}

/** `unknown`: the server has no record of the lease, and may be asked for it afresh. */
export interface Answer {
  readonly kind: "offer" | "ack" | "refusal" | "unknown";
  readonly xid: number;
  /** As `clientOf` gives it. */
  readonly client: string;
  readonly server: Server;
  readonly grants: readonly Grant[];
  /** T1 and T2, or 0. */
  readonly renewSeconds: number;
  readonly rebindSeconds: number;
  readonly text: string;
}

const MAX_TEXT = 80;

/** A server's words go into logs and conditions. */
export function plainText(bytes: Buffer | undefined): string {
  return bytes?.toString("latin1", 0, MAX_TEXT).replace(/[^\w ,:/()-]/g, "") ?? "";
}
