// Whether the host that doctor runs on is part of the set-up, or only someone's laptop.
import { familyOf, hostPrefix, type Ip, inSubnet } from "../../base/address.ts";
import type { Address, Link } from "../../base/network.ts";
import type { Network } from "../../plan/link.ts";
import type { DaemonView, Host } from "./live.ts";
import { type Model, view } from "./model.ts";
import type { NodeFact } from "./nodes.ts";
import type { Place } from "./setting.ts";

/** The names of processes that put floating addresses on links. */
export const HOLDERS: readonly string[] = ["kube-vip", "keepalived", "pacemakerd", "ucarp", "vip-manager"];
export const NODE_AGENTS: readonly string[] = ["kubelet", "k3s", "k3s-server", "k3s-agent", "rke2", "k0s", "kubelite"];
/** The names of processes that may export a kernel table, or speak BGP. */
export const ROUTING_DAEMONS: readonly string[] = [
  "bird",
  "bird6",
  "zebra",
  "bgpd",
  "ospfd",
  "gobgpd",
  "exabgp",
  "holod",
  "babeld",
];
export const IPVS_LINK = "kube-ipvs0";

const THIS_HOST = "this host";
/** Links that CNIs and container engines make. Their subnets are not the node's. */
const INNER_LINK =
  /^(cni|docker|br-[0-9a-f]{12}$|podman|virbr|veth|cali|tunl|flannel|cilium|lxc|weave|vxlan(-v6)?\.calico|wireguard\.cali|kube-|nodelocaldns|antrea|ovn-k8s|ovn0)/;

export type Sight = Pick<Host, "name" | "files" | "vips" | "processes"> & DaemonView & Network;

export function onHost(field?: string): Place {
  return { object: THIS_HOST, field };
}

export function isOuterLink({ loopback, name }: Link): boolean {
  return !loopback && !INNER_LINK.test(name);
}

/** The addresses in the status of Services. */
export const serviceAddresses = view(
  (model): ReadonlySet<Ip> =>
    new Set(model.all("services").flatMap(({ assigned = [] }) => assigned.map(({ value }) => value))),
);

/** The host's addresses on its real links, without VIPs and what looks like a Service's address. */
export function ownAddressesOf({ links, addresses, vips }: Sight, model: Model): Address[] {
  const outer = new Set(links.filter(isOuterLink).map(({ index }) => index));
  const usable = addresses.filter(
    ({ ip, link, scope, dadFailed, deprecated }) =>
      outer.has(link) && scope === "global" && !dadFailed && !deprecated && !vips.includes(ip),
  );
  const isSingle = ({ ip, prefix }: Address): boolean => prefix === hostPrefix(ip);
  const sideOf = ({ ip, link }: Address): string => `${link} ${familyOf(ip)}`;
  const withSubnet = new Set(usable.filter((each) => !isSingle(each)).map(sideOf));
  return usable.filter((each) =>
    isSingle(each) ? !withSubnet.has(sideOf(each)) : !(each.secondary && serviceAddresses(model).has(each.ip)),
  );
}

/** The own address whose subnet holds `target` most narrowly. */
export function attachmentOf(target: Ip, own: readonly Address[]): Address | undefined {
  return own.filter(({ ip, prefix }) => inSubnet(target, ip, prefix)).sort((a, b) => b.prefix - a.prefix)[0];
}

/** Programs differ on case, and on whether a node's name has its domain. */
export function shortName(name: string): string {
  return /^[\d.]+$/.test(name) ? name : name.toLowerCase().replace(/\..*/s, "");
}

/** The nodes in files and in the cluster that are this host. */
export function nodesAt(host: Sight, model: Model): NodeFact[] {
  const own = new Set(ownAddressesOf(host, model).map(({ ip }) => ip));
  return model
    .all("nodes")
    .filter(({ at }) => at.object !== THIS_HOST)
    .filter(({ name, addresses }) =>
      addresses.length > 0 && !addresses.some(({ value }) => host.vips.includes(value))
        ? addresses.some(({ value }) => own.has(value))
        : name !== undefined && shortName(name) === shortName(host.name),
    );
}

/** `maybe`: it is on a VIP's subnet or runs a kubelet, and no list of nodes says that it is not one of them. */
export function membershipOf(host: Sight, model: Model): "yes" | "maybe" | "no" {
  const { vips, addresses, statuses, processes = [] } = host;
  const runs = (names: readonly string[]): boolean => processes.some(({ name }) => names.includes(name));
  const holds = addresses.some(({ ip }) => vips.includes(ip));
  // A routed VIP is on no subnet, so only the daemon or its files show that the host is meant to have it.
  const hasBuoy =
    statuses.length + host.routed.length + host.peers.length > 0 ||
    model.all("announcers").some(({ program, at }) => program === "buoy" && host.files.includes(at.file ?? ""));
  if (holds || hasBuoy || runs(HOLDERS) || nodesAt(host, model).length > 0) return "yes";
  const listed = model.all("nodes").filter(({ at }) => at.object !== THIS_HOST);
  if (listed.some(({ addresses: theirs, name }) => name !== undefined && theirs.length > 0)) return "no";
  const own = ownAddressesOf(host, model);
  return runs(NODE_AGENTS) || vips.some((vip) => attachmentOf(vip, own)) ? "maybe" : "no";
}
