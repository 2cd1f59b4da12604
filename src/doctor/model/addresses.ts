import type { Ip } from "../../base/address.ts";
import type { Range } from "../../base/range.ts";
import type { Labels, Selector } from "../../base/selector.ts";
import type { Version } from "../../base/version.ts";
import type { Placement } from "./nodes.ts";
import type { Place, Setting, Stated } from "./setting.ts";

export type Program = "buoy" | "kube-vip" | "MetalLB" | "keepalived" | "Cilium" | "Calico" | "ServiceLB";

/**
 * How packets are drawn to an address. `arp` includes NDP, `gateway` is kube-vip's tunnel to one outside peer, and
 * `mesh` is buoy moving an address among WireGuard peers.
 */
export type Method = "arp" | "bgp" | "table" | "gateway" | "mesh";

/** A program that is deployed and draws packets to addresses. One that is switched off is no announcer. */
export interface Announcer {
  readonly program: Program;
  readonly at: Place;
  readonly version?: Version;
  /** Each with the setting that switches it on. MetalLB, Cilium and Calico leave this to their advertisements. */
  readonly methods: readonly Stated<Method>[];
  /** Where it finds its link to be a WireGuard tunnel, it acts as a mesh whatever its methods. */
  readonly followsTunnel?: boolean;
  /** The routes that it makes under the method `table`, where they are known. */
  readonly table?: { readonly id: number; readonly protocol: number };
  /** The addresses that it holds itself, as opposed to those of Services. */
  readonly vips: readonly Vip[];
  /** Announcers with the same election agree on one holder: `lease/kube-system/plndr-cp-lock`, `vrrp/51`. */
  readonly election?: string;
  /** Unset means the link of the default route. */
  readonly link?: Setting<string>;
  /** Present if it announces the addresses of Services. */
  readonly services?: ServiceRole;
  /** The nodes that it runs on, where a pod template says so. */
  readonly placement?: Placement;
  /** The names of the hosts that it runs on, where an inventory says so. */
  readonly hosts?: readonly string[];
  /** How it reaches the API, if it needs to. */
  readonly access?: ApiAccess;
}

export interface Vip extends Stated<Ip> {
  /** The prefix length that it gets on the link. */
  readonly prefix?: Setting<number>;
  /** It fronts the Kubernetes API. Undefined where the files do not say, as with keepalived. */
  readonly forApi?: boolean;
  /** The port on which the API is expected there. */
  readonly port?: Setting<number>;
  /** It goes on the link deprecated, which hides it from name look-ups. */
  readonly deprecated: boolean;
  /** It is the value that the installer's sample comes with. */
  readonly isSample?: boolean;
}

export interface ServiceRole {
  /** The setting that switches it on. */
  readonly enabled: Stated<boolean>;
  /** The `loadBalancerClass` that it serves, and whether it takes Services without one. */
  readonly className: Setting<string>;
  readonly takesClassless: boolean;
  /** Where they may differ from the announcer's own. */
  readonly methods?: readonly Stated<Method>[];
  /** Where it differs from the announcer's own link. */
  readonly link?: Setting<string>;
  /** False: one node holds every Service's address, wherever the pods are. */
  readonly perService?: Setting<boolean>;
  /** It passes over nodes labelled `exclude-from-external-load-balancers`. */
  readonly honoursExclusion?: Setting<boolean>;
}

export interface ApiAccess {
  /** A static pod or a systemd unit starts before the API does; a DaemonSet needs the API. */
  readonly form: "static-pod" | "workload" | "unit";
  /** The host's kubeconfig that it reads. Unset means the ServiceAccount. */
  readonly kubeconfig: Setting<string>;
  /** `loopback`: the local API server. `cluster-ip`: through kube-proxy or the CNI. */
  readonly via: Stated<"loopback" | "cluster-ip" | "address" | "unknown">;
  /** The host that it dials, where `via` is `address`. */
  readonly host?: string;

  /** It takes a Lease before it raises the VIP. */
  readonly needsLease: boolean;
  /** The installer's own remedy, as a sentence, if it cannot bring up the first node with this kubeconfig. */
  readonly firstNodeFix?: { readonly at: Place; readonly fix: string };
}

/** Something that gives Services their addresses, and is deployed. */
export interface Allocator {
  readonly program: Program;
  readonly at: Place;
  readonly className: Setting<string>;
  readonly takesClassless: boolean;
  /** How to switch it off, as a sentence. */
  readonly offFix: string;
  /** It was not seen to run. It is a default that a file unseen may switch off, or only its pools were seen. */
  readonly isImplied?: boolean;
}

/** Addresses for Services. One that is switched off, or that nothing reads, is no pool. */
export interface Pool {
  readonly program: Program;
  readonly name: string;
  readonly at: Place;
  readonly ranges: readonly Stated<Range>[];
  /** Some of its ranges could not be read. */
  readonly isPartial?: boolean;
  /** Pools of one program with the same key are one pool, or hide each other, and never clash. */
  readonly key?: string;
  readonly labels?: Labels;
  readonly autoAssign: boolean;
  /** The namespaces that it is limited to. */
  readonly namespaces?: readonly string[];
  /** It passes over IPv4 addresses that end in .0 or .255. */
  readonly skipsEnds: boolean;
  readonly isSample?: boolean;
}

/** Says how the pools of MetalLB, Cilium or Calico are announced. */
export interface Advertisement {
  readonly program: Program;
  readonly name: string;
  readonly at: Place;
  readonly method: Stated<"arp" | "bgp">;
  /** With neither names nor selectors it covers every pool of its program. */
  readonly pools: readonly Stated<string>[];
  readonly poolSelectors: readonly Selector[];
  readonly nodeSelectors: readonly Selector[];
  /** Empty means every link. */
  readonly links: readonly Stated<string>[];
}

export interface Network extends Stated<Range> {
  /** `link`: a subnet that the nodes are attached to, with its true prefix length. */
  readonly use: "pods" | "services" | "link" | "dhcp";
  readonly link?: string;
  readonly gateway?: Ip;
}
