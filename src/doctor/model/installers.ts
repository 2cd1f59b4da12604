import type { Ip } from "../../base/address.ts";
import type { Version } from "../../base/version.ts";
import type { Pool } from "./addresses.ts";
import type { KubeProxy, Role } from "./nodes.ts";
import type { Place, Setting, Stated } from "./setting.ts";

/** As it is named in a sentence. */
export type InstallerName = "k3s-ansible" | "kubespray" | "the RKE2 role";

interface Installed {
  readonly installer: InstallerName;
  /** The hosts and all files of variables were read, so that what is missing from them is probably not set. */
  readonly isWhole: boolean;
}

/** The group from which an installer takes its servers. */
export interface ServerGroup extends Installed {
  readonly name: Stated<string>;
  /** Whether a variable can choose another group. */
  readonly canBeRenamed: boolean;
  readonly size: number;
  readonly inventory: Place;
  /** The groups that hold hosts, apart from those that the installer uses for something else. */
  readonly others: readonly string[];
  /** The installer's other groups hold hosts, so the inventory is meant for it. */
  readonly hasSiblings: boolean;
}

/** A variable that has no usable default. */
interface RequiredVariable extends Installed {
  readonly setting: Setting<string>;
  /** What it is needed for, following "needs it". */
  readonly purpose: string;
  /** What to set it to, in words. */
  readonly wanted: string;
}

/** A variable of which a cluster can have only one value. */
export interface SharedVariable {
  readonly installer: InstallerName;
  /** `first`: only the first server's value is used. `each`: every host acts on its own. */
  readonly readFrom: "first" | "each";
  readonly isSecret: boolean;
  /** The first server comes first. */
  readonly values: readonly { readonly host: string; readonly role: Role; readonly setting: Setting<string> }[];
}

/** The RKE2 role's switches. */
export interface HaMode extends Pick<Installed, "isWhole"> {
  readonly ha: Setting<boolean>;
  readonly keepalived: Setting<boolean>;
  readonly kubeVip: Setting<boolean>;
  readonly apiIp: Setting<string>;
  /** The addresses at which Ansible reaches the servers. Undefined where it uses a name. */
  readonly servers: readonly (Ip | undefined)[];
}

/** kubespray's switches for kube-vip, and the endpoint that it gives the cluster. */
interface KubesprayVip extends Pick<Installed, "isWhole"> {
  readonly enabled: Setting<boolean>;
  readonly controlPlane: Setting<boolean>;
  readonly address: Setting<string>;
  readonly balancerAddress: Setting<string>;
}

/** kubespray stops if something that needs strict ARP lacks it. */
interface StrictArpGuard extends KubeProxy {
  readonly neededBy: Stated<boolean>;
  /** The file that holds kube-proxy's settings was among those read. */
  readonly isCertain: boolean;
}

/** The pools of kubespray's `metallb_config`, and the names that its layers give. */
interface PoolLayers {
  readonly pools: readonly Pool[];
  readonly named: readonly Stated<string>[];
}

/** k3s-ansible's `kube_vip_bgp_peers`, where it is in use. */
interface PeerList {
  readonly at: Place;
  readonly localAs: Setting<string>;
  readonly kubeVipVersion: Version | undefined;
}

export interface InstallerFacts {
  readonly serverGroups: ServerGroup;
  readonly requiredVariables: RequiredVariable;
  readonly sharedVariables: SharedVariable;
  readonly haModes: HaMode;
  readonly kubesprayVips: KubesprayVip;
  readonly strictArpGuards: StrictArpGuard;
  readonly poolLayers: PoolLayers;
  readonly peerLists: PeerList;
}
