import type { Ip } from "../../base/address.ts";
import type { Range } from "../../base/range.ts";
import { type AllowedIp, hostEntry } from "../../proto/wireguard.ts";
import type { Mark } from "./entitlement.ts";
import { prefixesOf } from "./pool.ts";
import type { Entry, Table } from "./table.ts";

/** What the daemon was told to serve. These entries have no note. */
export interface Served {
  readonly vips: readonly Ip[];
  readonly pools: readonly Range[];
}

const keyOf = ({ ip, prefix }: AllowedIp): string => `${ip}/${prefix}`;

export function entriesFor({ vips, pools }: Served): AllowedIp[] {
  return [...vips.map(hostEntry), ...pools.flatMap(prefixesOf)];
}

/** The allowed IPs that a stopped daemon has left. A peer that would have none in that family has them as its own. */
export function entriesLeft(table: Table, served: Served, ledger: ReadonlyMap<Ip, Mark>): Entry[] {
  const ours = new Set(entriesFor(served).map(keyOf));
  for (const [address, mark] of ledger) {
    if (mark === "made") ours.add(keyOf(hostEntry(address)));
    else ours.delete(keyOf(hostEntry(address)));
  }
  const hasAnother = table.having((entry) => !ours.has(keyOf(entry)));
  return table.entries.filter((entry) => ours.has(keyOf(entry)) && hasAnother(entry.peer, entry.ip));
}
