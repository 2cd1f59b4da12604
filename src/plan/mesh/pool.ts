// A peer without credentials knows no Service, so it sends a whole pool to the VIP's server.
import { hostPrefix, type Ip } from "../../base/address.ts";
import { ipFromNumber, type Range } from "../../base/range.ts";
import type { AllowedIp } from "../../proto/wireguard.ts";
import { type Entry, isWithin, type Table } from "./table.ts";

/** The fewest prefixes that make up the range exactly. */
export function prefixesOf({ family, first, last }: Range): AllowedIp[] {
  const bits = family === 4 ? 32 : 128;
  const prefixes: AllowedIp[] = [];
  for (let at = first; at <= last; ) {
    let hostBits = 0;
    const fits = (size: bigint): boolean => at % size === 0n && at + size - 1n <= last;
    while (fits(2n << BigInt(hostBits))) hostBits++;
    prefixes.push({ ip: ipFromNumber(at, family), prefix: bits - hostBits });
    at += 1n << BigInt(hostBits);
  }
  return prefixes;
}

export interface PoolScene {
  readonly table: Table;
  readonly pools: readonly Range[];
  readonly vips: readonly Ip[];
  /** The addresses that a daemon with credentials steers on this host, which knows better. */
  readonly steered: ReadonlySet<Ip>;
  /** The peers that lead to a server, under which the pools may have been put before. */
  readonly carriers: ReadonlySet<string>;
}

/** The entries within a pool that may be their peers' own addresses. */
export function residents({ table, pools, vips, steered, carriers }: PoolScene): Entry[] {
  const isShared = (address: Ip): boolean => vips.includes(address) || steered.has(address);
  const livesOutside = table.livingOutside(pools, isShared);
  return table.entries.filter(
    (each) =>
      !isShared(each.ip) && isWithin(pools, each) && !carriers.has(each.peer) && !livesOutside(each.peer, each.ip),
  );
}

/** What must be listed under `peer`: the pools' prefixes, and the user's narrower entries, which would beat them. */
export function poolAstray(scene: PoolScene, peer: string): AllowedIp[] {
  const { table, pools, steered } = scene;
  const kept = residents(scene);
  const isFree = ({ ip, prefix }: AllowedIp): boolean =>
    !(steered.has(ip) && prefix === hostPrefix(ip)) &&
    !kept.some((entry) => entry.ip === ip && entry.prefix === prefix);
  const astray = [
    ...pools.flatMap(prefixesOf).filter(({ ip, prefix }) => table.match(ip, prefix)?.peer !== peer),
    ...table.entries.filter((entry) => entry.peer !== peer && isWithin(pools, entry)),
  ];
  return [...new Map(astray.filter(isFree).map(({ ip, prefix }) => [`${ip}/${prefix}`, { ip, prefix }])).values()];
}
