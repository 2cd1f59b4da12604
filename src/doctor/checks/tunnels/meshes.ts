import type { Ip } from "../../../base/address.ts";
import { covers, formatRange, type Range, sizeOf, subnet } from "../../../base/range.ts";
import { groupBy } from "../../grouping.ts";
import { type Model, view } from "../../model/model.ts";
import type { NodeAddress } from "../../model/nodes.ts";
import type { Tunnel } from "../../model/tunnels.ts";

/** The files of all the hosts that appear to be on one WireGuard network. */
export interface Mesh {
  readonly tunnels: readonly Tunnel[];
  readonly subnets: readonly Range[];
  /** The name of its link, where a file gives it. */
  readonly link: string | undefined;
  /** The names that its link may have. */
  readonly names: ReadonlySet<string | undefined>;
  /** The addresses of nodes that are on it. */
  readonly nodes: readonly NodeAddress[];
}

function subnetsOf({ addresses }: Tunnel): Range[] {
  return addresses.map(({ value }) => subnet(value.ip, value.prefix)).filter((range) => sizeOf(range) > 1n);
}

export function isWithin(subnets: readonly Range[], range: Range): boolean {
  return subnets.some((each) => covers(each, range));
}

/** The addresses of the tunnel's own end, and those that its peers have to themselves. */
function endsOf({ addresses, peers = [] }: Tunnel): string[] {
  const theirs = peers.flatMap(({ allowed }) => allowed.map(({ value }) => formatRange(value)));
  return [...addresses.map(({ value }) => value.ip), ...theirs];
}

export const meshesOf = view((model: Model): readonly Mesh[] => {
  const byNetwork = groupBy(
    model.all("tunnels"),
    (tunnel) => subnetsOf(tunnel).map(formatRange).sort().join() || (tunnel.link ?? tunnel.stem ?? ""),
  );
  if (byNetwork.size === 0) return [];

  // An address that the kubelet uses says more than one that only Ansible does.
  const addresses = new Map<string, NodeAddress>();
  for (const address of model.all("nodes").flatMap((node) => node.addresses))
    if ((addresses.get(address.value)?.use ?? "login") === "login") addresses.set(address.value, address);
  const points = [...addresses.values()].map((address) => ({ address, point: subnet(address.value) }));

  return [...byNetwork.values()].map((tunnels) => {
    const subnets = tunnels.slice(0, 1).flatMap(subnetsOf);
    const own = new Set<Ip>(tunnels.flatMap((tunnel) => tunnel.addresses.map(({ value }) => value.ip)));
    const ends = new Set(tunnels.flatMap(endsOf));
    const inside = points.filter(({ address, point }) => own.has(address.value) || isWithin(subnets, point));
    // A client may be given an address in the LAN's own subnet, which puts no node on the tunnel.
    const isTheirs = inside.some(({ address }) => ends.has(address.value));
    return {
      tunnels,
      subnets,
      link: tunnels.find(({ link }) => link !== undefined)?.link,
      names: new Set(tunnels.flatMap(({ link, stem }) => link ?? stem ?? [])),
      nodes: isTheirs ? inside.map(({ address }) => address) : [],
    };
  });
});
