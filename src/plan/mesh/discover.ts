// Which hosts are the servers, where --servers does not say.
import { familyOf, type Ip } from "../../base/address.ts";
import type { Table } from "./table.ts";

const MAX_FOUND = 32;

export interface Clues {
  readonly table: Table;
  readonly vips: readonly Ip[];
  /** This host's addresses in the tunnel. */
  readonly own: readonly Ip[];
  /** The addresses of each other control-plane Node. Undefined until the API has told of any, this host included. */
  readonly nodes: readonly (readonly Ip[])[] | undefined;
  /** Entries that are for Services. */
  readonly steered: ReadonlySet<Ip>;
  /** Peers' addresses that have accepted a connection on the port. */
  readonly accepted: ReadonlySet<Ip>;
  entersTunnel(address: Ip): boolean;
}

export interface Discovery {
  /** This host first. */
  readonly servers: readonly Ip[];
  /** The peers' addresses that may be servers too. None once the API accounts for all. */
  readonly suspects: readonly Ip[];
}

export function discover({ table, vips, own, nodes, steered, accepted, entersTunnel }: Clues): Discovery {
  const isHosts = (address: Ip): boolean => !vips.includes(address) && !steered.has(address);
  // One address for each host, or it would count as two servers behind a hub.
  const best = (addresses: readonly Ip[], fits: (address: Ip) => boolean): Ip | undefined =>
    vips.flatMap((vip) => addresses.filter((each) => familyOf(each) === familyOf(vip))).find(fits);
  const isReached = (address: Ip): boolean =>
    isHosts(address) && table.match(address) !== undefined && entersTunnel(address);
  const self = best(own, isHosts);
  const told = nodes?.filter((each) => !each.some((ip) => own.includes(ip))).map((each) => best(each, isReached));
  const known = (told ?? []).filter((address) => address !== undefined);

  const byPeer = new Map<string, Ip[]>();
  if (told === undefined || known.length < told.length) {
    const counted = new Set(known.map((address) => table.match(address)?.peer));
    for (const { ip, peer } of table.entries.filter((entry) => table.host(entry.ip) === entry && isHosts(entry.ip)))
      if (!counted.has(peer)) byPeer.set(peer, [...(byPeer.get(peer) ?? []), ip]);
  }
  // WireGuard may give a peer's entries in any order, and one that has been found stays.
  const peers = [...byPeer.values()].map((each) => each.filter(isReached));
  const found = peers.flatMap((each) => best(each, (address) => accepted.has(address)) ?? []);
  const suspects = peers
    .filter((each) => !each.some((address) => accepted.has(address)))
    .flatMap((each) => each.filter((address) => best([address], () => true)));
  const others = [...new Set([...known, ...found])].sort();
  return { servers: [...(self ? [self] : []), ...others].slice(0, MAX_FOUND), suspects };
}
