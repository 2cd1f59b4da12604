import type { Range } from "../../base/range.ts";
import type { Announcer, Method, Program } from "./addresses.ts";
import type { Knob, Place, Setting, Stated } from "./setting.ts";

/** What a kube-vip deployment does beyond announcing. */
export interface KubeVipRun {
  readonly announcer: Announcer;
  /** The control plane's address as written, which may be a name. */
  readonly address: Setting<string>;
  readonly controlPlane: Setting<boolean>;
  /** An installer puts it on every server, the first included. A hand-written manifest may be any one node's copy. */
  readonly isOnEveryServer: boolean;
  /** It was read from a running cluster. */
  readonly isLive: boolean;
  /** It dials the name `kubernetes`, which nothing in the pod resolves. */
  readonly lacksAlias: boolean;
  /** A holder without an API server of its own passes connections on to the others. */
  readonly forwards: boolean;
  readonly leaseName: Setting<string>;
  /** `namespace/name` of the Lease that covers all Services, where there is one. */
  readonly servicesLease: Setting<string>;
  /** The one namespace whose Services it serves. */
  readonly watches: Setting<string>;
  /** It heeds the annotation that asks for an election of a Service's own. */
  readonly electsOnDemand: Setting<boolean>;
  /** The URL on which the API's route depends. */
  readonly healthCheck: Setting<string>;
}

export type Capability = "NET_ADMIN" | "NET_RAW";

/** What a container is allowed. Whatever is unknown may be allowed. */
export interface Confinement {
  readonly hostNetwork: Setting<boolean>;
  /** Those that it certainly lacks. The knob is that which adds one. */
  readonly lacks: Stated<readonly Capability[]>;
  /** Present if it does not run as root. */
  readonly nonRoot?: Place;
}

export interface Sandbox extends Confinement {
  readonly program: Program;
  readonly needs: readonly Capability[];
}

/** Requests that a program makes of the API. */
export interface Need {
  readonly group: string;
  readonly resource: string;
  readonly verbs: readonly string[];
  /** `*` for all of them at once. Undefined where it is not known. */
  readonly namespace: string | undefined;
  /** Completes "which it needs". */
  readonly purpose: string;
  /** Without it, no address is served. */
  readonly isVital: boolean;
  /** The same verbs on this will do instead. */
  readonly otherwise?: { readonly group: string; readonly resource: string };
  /** It is needed only if there are pools in this program's form. */
  readonly forPoolsOf?: Program;
  /** It is needed only if buoy opens the sessions of MetalLB's BGPPeers, or for each Secret that those name. */
  readonly forPeers?: "any" | "secrets";
  /** It is needed only while the VIP is elected, which on a mesh it is not. */
  readonly forElection?: boolean;
  /** The one object that it is about. */
  readonly name?: string;
}

export interface Account {
  /** Undefined where the manifest leaves it to the installer. */
  readonly namespace: string | undefined;
  readonly name: string;
}

/** A program that uses the API as a ServiceAccount. */
export interface ApiUser {
  readonly program: Program;
  readonly at: Place;
  readonly account: Account;
  readonly needs: readonly Need[];
}

export interface RbacRole {
  readonly kind: "Role" | "ClusterRole";
  readonly namespace: string | undefined;
  readonly name: string;
  readonly at: Place;
  /** Undefined where they cannot be seen, as in a role that is aggregated from others. */
  readonly rules: readonly RbacRule[] | undefined;
}

export interface RbacRule {
  readonly at: Place;
  readonly groups: readonly string[];
  readonly resources: readonly string[];
  /** Empty means every object. */
  readonly names: readonly string[];
  readonly verbs: readonly string[];
}

export interface RbacBinding {
  readonly kind: "RoleBinding" | "ClusterRoleBinding";
  readonly namespace: string | undefined;
  readonly role: { readonly kind: string; readonly name: string; readonly at: Place };
  readonly subjects: readonly (Account & { readonly kind: string; readonly at: Place })[];
}

/** A ConfigMap of pools for kube-vip's cloud provider. */
export interface PoolMap {
  readonly namespace: string | undefined;
  readonly name: string;
  readonly at: Place;
}

/** How a buoy that announces Services routes them. */
export interface ServiceRouting {
  readonly method: Stated<Method> | undefined;
  /** It opens the sessions of MetalLB's BGPPeers. */
  readonly readsPeers: boolean;
  /** Its own settings name peers, or may. */
  readonly mayHavePeers: boolean;
  readonly hasVip: boolean;
  readonly routesAnyAddress: boolean;
  /** For the pools that have no advertisement. */
  readonly aggregation: Readonly<Record<4 | 6, Setting<number>>>;
}

/** A buoy that serves Services. */
export interface BuoyServices {
  readonly at: Place;
  readonly allocates: boolean;
  /** Announcements a second. 0 is no limit. */
  readonly announceRate: Setting<number>;
  readonly metallbNamespace: Setting<string>;
  /** Undefined if it only allocates. */
  readonly routing?: ServiceRouting;
}

export interface LaunchFacts {
  readonly buoyServices: BuoyServices;
  /** Addresses of Services that a buoy on a mesh sends to the VIP's server, whoever allocates them. */
  readonly meshedRanges: Stated<Range>;
  /** A script gives kube-vip `super-admin.conf` while the first node is initialised, and `admin.conf` otherwise. */
  readonly firstNodeSwaps: { readonly at: Place };
  readonly kubeVipRuns: KubeVipRun;
  readonly sandboxes: Sandbox;
  readonly apiUsers: ApiUser;
  readonly serviceAccounts: Account;
  readonly rbacRoles: RbacRole;
  readonly rbacBindings: RbacBinding;
  readonly poolMaps: PoolMap;
  /** The ConfigMap that a cloud provider reads, or a buoy, which has a setting for it. */
  readonly poolMapReaders: PoolMap & { readonly buoys?: Knob };
}
