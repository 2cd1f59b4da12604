import type { Ip } from "../../base/address.ts";
import { parseIp } from "../../base/address.ts";
import type { Labels, Selector } from "../../base/selector.ts";
import type { Version } from "../../base/version.ts";
import type { Place, Setting, Stated } from "./setting.ts";

export type Role = "server" | "agent";
export type Distribution = "kubeadm" | "k3s" | "RKE2";

/** One source's view of a machine. An inventory and a Node object may each describe the same one. */
export interface NodeFact {
  /** Undefined for a configuration file that does not name its node. */
  readonly name: string | undefined;
  readonly at: Place;
  readonly role: Role | undefined;
  readonly addresses: readonly NodeAddress[];
  /** Present for a Node object. */
  readonly live?: LiveNode;
}

export interface NodeAddress extends Stated<Ip> {
  /**
   * `login`: where Ansible connects, which may be another network. `configured`: a node-ip or advertise address.
   * `internal` and `external`: from a Node's status. `detected`: what the CNI took for the node's address.
   */
  readonly use: "login" | "configured" | "internal" | "external" | "detected";
  readonly prefix?: number;
  /** It is the API server's advertise address, and not the kubelet's. */
  readonly isAdvertised?: boolean;
}

export interface LiveNode {
  readonly labels: Labels;
  readonly taints: readonly Taint[];
  readonly ready: boolean | undefined;
  readonly networkUnavailable: boolean;
}

export interface Taint {
  readonly key: string;
  readonly value: string;
  readonly effect: string;
}

/** Where a pod template may run. */
export interface Placement {
  readonly at: Place;
  /** Any one of them admits a node; none means every node. */
  readonly selectors: readonly Selector[];
  /** An empty key or effect stands for all, and so does an undefined value. */
  readonly tolerations: readonly { readonly key: string; readonly value?: string; readonly effect: string }[];
  readonly nodeName?: string;
}

/** Which Kubernetes it is. */
export interface Release {
  readonly distribution: Distribution | undefined;
  readonly version: Setting<Version>;
}

/** How a kubelet comes by its node's address. */
export interface Kubelet {
  readonly distribution: Distribution;
  readonly at: Place;
  readonly node: string | undefined;
  readonly role: Role | undefined;
  /** k3s's and RKE2's own `node-ip`, which does not always reach the kubelet. */
  readonly nodeIp?: Setting<string>;
  /** The kubelet's own `--node-ip`. */
  readonly kubeletNodeIp: Setting<string>;
  /** Whether the embedded cloud controller of k3s or RKE2 runs. */
  readonly cloudController?: Setting<boolean>;
  /** k3s's `flannel-iface`, from which it takes the address if it has no `node-ip`. */
  readonly addressLink?: Setting<string>;
  /** What to write for "this node's address" in the user's terms, such as `{{ ansible_host }}`. */
  readonly ownAddress?: string;
}

/** Where nodes or clients expect the API. */
export interface Endpoint {
  /** An address or a name. */
  readonly host: Stated<string>;
  readonly port: number | undefined;
  /** Where the port is set, if not together with the host. */
  readonly portSetting?: Setting<unknown>;
  /** `cluster`: the cluster's declared endpoint. `join`: where a node joins. `client`: a kubeconfig. */
  readonly use: "cluster" | "join" | "client";
  /** What joins there, where that is known. */
  readonly role?: Role;
}

/** The names in the API's serving certificate: as it is, or as the configuration will make it. */
export interface Certificate {
  /** The place and knob are those of the setting that adds a name. Addresses are in canonical form. */
  readonly names: Stated<readonly string[]>;
  /** Some of the names cannot be seen. */
  readonly isPartial: boolean;
  /** Present for a real certificate. */
  readonly issued?: { readonly secondsLeft: number; readonly notAfter: string };
  /** For k3s and RKE2: `tls-san-security`, without which they add any name that a client asks for. */
  readonly sanSecurity?: Setting<boolean>;
  /** For kubeadm: `controlPlaneEndpoint`, whose host becomes one of the names. */
  readonly controlPlaneEndpoint?: Setting<string>;
  /** Cluster API makes it, so the endpoint may be a provider's load balancer. */
  readonly isManaged?: boolean;
}

const PROXY_MODES = ["ipvs", "iptables", "nftables"] as const;
type ProxyMode = (typeof PROXY_MODES)[number];

export function parseProxyMode(text: string): ProxyMode | undefined {
  return PROXY_MODES.find((mode) => mode === text);
}

export interface KubeProxy {
  readonly mode: Setting<ProxyMode | "none">;
  readonly strictArp: Setting<boolean>;
}

export interface Cni {
  /** In lower case: `flannel`, `canal`, `calico`, `cilium`. */
  readonly name: string;
  readonly at: Place;
  /** The link of the overlay. Unset means that of the default route. */
  readonly link?: Setting<string>;
  /** Calico's method of finding the node's address, such as `first-found` or `interface=eth0`. */
  readonly detection?: Setting<string>;
  readonly replacesKubeProxy?: Setting<boolean>;
  /** Where it reaches the API, when not through the ClusterIP. */
  readonly apiHost?: Setting<string>;
}

/** An address in canonical form, or a name in lower case. */
export function canonicalHost(text: string): string {
  // Failing to parse an address is slow, and only IPv6 has other spellings.
  return (text.includes(":") ? parseIp(text) : undefined) ?? text.toLowerCase();
}
