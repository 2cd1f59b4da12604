import type { Family, Ip, Mac } from "../base/address.ts";
import type { LogLevel } from "../base/log.ts";
import type { Range } from "../base/range.ts";
import type { BgpPeer, Community } from "../proto/bgp/types.ts";
import type { BalanceSettings } from "./balance.ts";
import type { EtcdElection } from "./etcd.ts";
import type { AllowedVlan } from "./values/vlans.ts";
import type { VrrpElection } from "./vrrp.ts";

/** Everything the daemon needs, checked, whichever flags, variables or file it came from. */
export interface Settings {
  /** One address, or one of each family. They move together. With `services` there may be none. */
  readonly vips: readonly Ip[];
  /** The VIP comes from DNS or DHCP, and `vips` is empty until it has. */
  readonly vipSource: VipSource | undefined;
  readonly services: ServiceSettings | undefined;
  /** The VIP is on a WireGuard mesh, and no election is held. */
  readonly mesh: MeshSettings | undefined;
  /** What `mesh` becomes if the VIP's link turns out to be WireGuard's. */
  readonly meshOnTunnel: MeshSettings | undefined;
  /** kube-vip's WireGuard mode: every address is reached through a tunnel that a Secret describes. */
  readonly gateway?: true;
  readonly routing: RoutingSettings;
  readonly balance?: BalanceSettings;
  readonly interface: string | undefined;
  /** Hold the VIP although the link has no address of its own in that family. */
  readonly allowUnnumbered: boolean;
  /** Prefix lengths with which kube-vip may have left the VIP on the link (`vip_subnet`). */
  readonly leftoverPrefixes: readonly number[];
  readonly nodeName: string;
  readonly nodeLabels?: true;
  readonly clusterName: string | undefined;
  readonly election: Election;
  /** The port that clients use on the VIP. Always set under the Kubernetes election. */
  readonly port: number | undefined;
  readonly check: Check;
  /** 0 to 255. A well node with a higher one is given the address. */
  readonly preference: number;
  /** How much silence means that a holder is dead. */
  readonly deadAfterMs: number;
  readonly announceEveryMs: number;
  /** The address's valid lifetime, which is also the Lease's renew deadline. */
  readonly fenceSeconds: number;
  /** Routers that answer ARP on behalf of others: their answers are no evidence. */
  readonly arpProxies: readonly Mac[];
  readonly keyFile: string | undefined;
  /** Where `/metrics`, `/healthz` and `/readyz` are served. No host means every address. */
  readonly listen: readonly { readonly host: string | undefined; readonly port: number }[];
  /** Where the web page is served. */
  readonly web?: Settings["listen"][number];
  /** `/metrics` has kube-vip's names too. */
  readonly kubeVipMetrics?: true;
  readonly log: { readonly level: LogLevel; readonly format: "auto" | "text" | "json" };
  readonly dryRun: boolean;
}

export interface VipSource {
  readonly name: string | undefined;
  /** With one, the addresses are leased under it. Otherwise they are the name's. */
  readonly hostName: string | undefined;
  readonly families: readonly Family[] | "first";
}

/** How the network learns of an address. */
export type Way = "link" | "bgp" | "table";

export interface RoutingSettings {
  /** The VIP's. */
  readonly way: Way;
  readonly peers: readonly ConfiguredPeer[];
  readonly routerId: Ip | undefined;
  /** The link whose address is the router ID, unless one is given. */
  readonly routerLink: string | undefined;
  /** The Node's annotations under `prefix` replace the peers. What they do not say is as in `like`. */
  readonly annotated: { readonly prefix: string; readonly like: ConfiguredPeer } | undefined;
  readonly communities: readonly Community[];
  readonly localPref: number | undefined;
  /** Of the prefixes for the Services' addresses. */
  readonly lengths: Readonly<Record<Family, number>>;
  readonly table: TableSettings;
  /** Where the user has set it. */
  readonly pace: Partial<CheckPace>;
}

export interface ConfiguredPeer extends BgpPeer {
  readonly passwordFile: string | undefined;
}

export interface TableSettings {
  readonly id: number;
  readonly protocol: number;
  readonly type: "unicast" | "local" | "blackhole";
  /** No kube-vip uses that table and protocol beside us. */
  readonly isAllOurs: boolean;
}

/** Of the check that decides whether this node routes the VIP. */
export interface CheckPace {
  readonly everyMs: number;
  readonly timeoutMs: number;
  readonly failures: number;
}

export interface MeshSettings {
  /** Undefined where they are to be found. */
  readonly servers: readonly Ip[] | undefined;
  readonly port: number;
  /** Ranges that lead wherever the VIP does. */
  readonly pools: readonly Range[];
  /** The VIP is left to a `buoy run --servers` that has it on this host. */
  readonly yields: boolean;
}

/** Which Services, pools and nodes are buoy's. The placer publishes it, so that `buoy status` reads the same. */
export interface Scope {
  readonly className: string;
  readonly takesClassless: boolean;
  readonly namespace: string | undefined;
  readonly configMap: { readonly namespace: string; readonly name: string };
  readonly metallbNamespace: string;
  readonly honoursExclusion: boolean;
  /** The daemon makes it `mesh` where it finds a tunnel. */
  readonly way: Way | "mesh";
  /** A Service may have a route to an address outside every pool, as under kube-vip. */
  readonly routesAnyAddress: boolean;
  readonly egress?: boolean;
  /** The names of the VLAN links that may be made. */
  readonly vlans?: readonly string[];
}

export interface ServiceSettings {
  readonly role: "both" | "announce" | "allocate";
  /** Addresses go on the link, rather than only being answered for. */
  readonly binds: boolean;
  readonly link: string | undefined;
  readonly pools: readonly NamedRanges[];
  readonly scope: Scope;
  readonly lease: { readonly namespace: string | undefined; readonly name: string };
  readonly announceRate: number;
  readonly limits: { readonly services: number; readonly addresses: number; readonly members: number };
  readonly upnp?: true;
  /** How many Services may have leases, and whether a tenant may name any MAC for one. */
  readonly dhcp: { readonly limit: number; readonly takesAnyMac: boolean };
  readonly writesStatus: boolean;
  /** `kube-vip.io/vipHost` is kept up to date. */
  readonly writesVipHost: boolean;
  readonly egress: EgressSettings;
  readonly vlans?: readonly AllowedVlan[];
  /** The link that gets a copy of all traffic. */
  readonly mirrorTo?: string;
}

export interface EgressSettings {
  /** Undefined where they are to be found. */
  readonly podRanges: readonly Range[] | undefined;
  readonly serviceRanges: readonly Range[] | undefined;
  readonly sparesInternal: boolean;
  readonly cleansKubeVip: boolean;
  readonly kubeVipInstance: string | undefined;
}

export interface NamedRanges {
  readonly name: string;
  readonly ranges: readonly Range[];
}

export type Election = { readonly kind: "link" } | KubernetesElection | EtcdElection | VrrpElection;

export interface KubernetesElection {
  readonly kind: "kubernetes";
  readonly strict: boolean;
  /** Undefined means the usual places, then the pod's ServiceAccount. */
  readonly kubeconfig: string | undefined;
  /** Replaces the kubeconfig's server. */
  readonly apiServer: string | undefined;
  readonly leaseName: string;
  /** Set when the user named one in a way that beats the ServiceAccount's namespace. */
  readonly leaseNamespace: string | undefined;
  /** Used when neither `leaseNamespace` nor a ServiceAccount gives one. */
  readonly fallbackNamespace: string;
  readonly leaseAnnotations: Readonly<Record<string, string>>;
  readonly leaseSeconds: number;
  readonly retrySeconds: number;
}

/** What tells whether this node can serve. */
export type Check =
  | { readonly kind: "none" }
  | { readonly kind: "api-server"; readonly port: number }
  | { readonly kind: "tcp"; readonly port: number }
  | { readonly kind: "url"; readonly url: string; readonly caFile: string | undefined };
