import type { Ip, Mac } from "../../base/address.ts";
import type { AddressStatus } from "../../elect/status.ts";
import type { BalancedStatus } from "../../plan/balance/status.ts";
import type { Network } from "../../plan/link.ts";
import type { Reach } from "../../plan/services/routed/types.ts";
import type { PeerStatus, Trouble } from "../../proto/bgp/types.ts";
import type { Program } from "./addresses.ts";
import type { Place } from "./setting.ts";

/** Why the API could not be used. */
export interface ApiFailure {
  readonly kind: "api-unreachable" | "api-not-verified" | "api-refuses-user" | "api-unwell";
  readonly at: Place;
  /** The address or name that was dialled. */
  readonly host: string;
  /** Only doctor is stopped by it, while other clients may work. */
  readonly isOurRule?: boolean;
  readonly message: string;
  readonly fix: string;
}

/** A Lease that has been through a server. Its times are by the clocks of those who wrote them. */
export interface Lease {
  readonly namespace: string;
  readonly name: string;
  readonly at: Place;
  /** Empty when it is free. */
  readonly holder: string;
  readonly durationSeconds: number;
  readonly transitions: number;
  readonly createdMs: number | undefined;
  readonly acquiredMs: number | undefined;
  readonly renewedMs: number | undefined;
  /** What a buoy has written on it, as of its last renewal. */
  readonly statuses: readonly AddressStatus[];
  /** It is that of buoy's placer or of one of its members, whose addresses outlast it. */
  readonly isForBuoyServices?: boolean;
  /** What it says of the routes that buoy's members can announce, by node. */
  readonly reaches?: Readonly<Record<string, Reach>>;
}

/** A Lease that looked free or expired by the server's clock, and that nobody wrote while doctor watched. */
interface StalledLease {
  /** `namespace/name`. */
  readonly lease: string;
  readonly watchedSeconds: number;
}

/** A container of a program that announces or allocates addresses, as its Pod's status describes it. */
export interface AnnouncerContainer {
  readonly program: Program;
  readonly namespace: string;
  readonly pod: string;
  readonly name: string;
  readonly node: string | undefined;
  readonly at: Place;
  /** Why it is not running, such as `CrashLoopBackOff`. */
  readonly waiting: string | undefined;
  readonly restarts: number;
  /** From the Pod's start to the container's last one. */
  readonly restartedOverMs: number | undefined;
  readonly lastExit: { readonly code: number; readonly reason: string | undefined } | undefined;
}

/** The field managers that have written one Service's addresses, where there are several. */
interface StatusWriters {
  /** `namespace/name`. */
  readonly service: string;
  readonly at: Place;
  readonly managers: readonly string[];
  /** They were seen to overwrite each other. */
  readonly alternate: boolean;
}

/** A link's sysctls, each combined with that of `all` as the kernel does it. */
export interface LinkSettings {
  readonly arpIgnore: number;
  readonly arpAnnounce: number;
  readonly proxyArp: boolean;
  readonly rpFilter: number;
  readonly forwards: boolean;
  readonly hasIpv6: boolean;
  /** Present if a network manager would remove addresses that it did not add. */
  readonly stripper?: Stripper;
}

export type Stripper =
  { readonly name: "systemd-networkd"; readonly file: string } | { readonly name: "NetworkManager" };

export interface HostProcess {
  readonly name: string;
  /** Which of NET_ADMIN and NET_RAW it lacks. */
  readonly lacks: readonly string[];
  readonly hasNodeIp: boolean;
}

/** The answers to the probes for one address. This host's own are not among them. */
export interface RollCall {
  readonly address: Ip;
  readonly link: string;
  /** The MACs that answered each probe. */
  readonly rounds: readonly (readonly Mac[])[];
}

/** What the buoy daemons on a host say. */
export interface DaemonView {
  /** Of the VIPs. */
  readonly statuses: readonly AddressStatus[];
  /** Of those addresses of Services that are routed. */
  readonly routed: readonly AddressStatus[];
  readonly peers: readonly PeerStatus[];
  /** The Services' warnings about peers, routes and the features beside announcing. */
  readonly troubles: readonly Trouble[];
}

/** What the kernel says that matters to a routed address. */
export interface HostRouting {
  /** The configured peers to which it has no route. */
  readonly unrouted: readonly Ip[];
  /** Those of BFD's ports that some program has. */
  readonly bfdPorts: readonly number[];
  /** The routes to VIPs that have buoy's table and protocol. */
  readonly tableRoutes: readonly { readonly ip: Ip; readonly table: number; readonly protocol: number }[];
}

export interface Host extends Network, DaemonView, HostRouting {
  readonly name: string;
  /** The well-known configuration files that it has. */
  readonly files: readonly string[];
  readonly vips: readonly Ip[];
  /** By the link's index. Missing where /proc/sys cannot be read. */
  readonly settings: ReadonlyMap<number, LinkSettings>;
  /** Those that hold addresses, export routes or run a node. Undefined where other users' cannot be seen. */
  readonly processes: readonly HostProcess[] | undefined;
  /** The capabilities that doctor lacks although it runs as root, as in a container. */
  readonly withheld: readonly string[];
  /** For a VIP that the kernel picks as a source address, one such destination. */
  readonly sources: ReadonlyMap<Ip, Ip>;
  readonly rollCalls: readonly RollCall[];
}

export interface LiveFacts {
  readonly apiFailures: ApiFailure;
  readonly leases: Lease;
  readonly stalledLeases: StalledLease;
  readonly announcerContainers: AnnouncerContainer;
  readonly statusWriters: StatusWriters;
  readonly liveHosts: Host;
  readonly balancedPorts: BalancedStatus;
}
