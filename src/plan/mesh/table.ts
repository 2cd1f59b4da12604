import { familyOf, hostPrefix, type Ip } from "../../base/address.ts";
import { covers, type Range, subnet } from "../../base/range.ts";
import type { AllowedIp, Peer } from "../../proto/wireguard.ts";

export interface Entry extends AllowedIp {
  /** The public key of the peer that has it. */
  readonly peer: string;
}

/** One reading of WireGuard's allowed IPs, made quick to ask for a thousand addresses. */
export class Table {
  readonly entries: readonly Entry[];
  readonly #hosts = new Map<Ip, Entry>();
  /** The longest first. */
  readonly #subnets: { readonly entry: Entry; readonly range: Range }[] = [];

  constructor(peers: readonly Peer[]) {
    this.entries = peers.flatMap(({ publicKey, allowed }) => allowed.map((each) => ({ ...each, peer: publicKey })));
    for (const entry of this.entries) {
      if (entry.prefix === hostPrefix(entry.ip)) this.#hosts.set(entry.ip, entry);
      else this.#subnets.push({ entry, range: subnet(entry.ip, entry.prefix) });
    }
    this.#subnets.sort((a, b) => b.entry.prefix - a.entry.prefix);
  }

  /** The entry for this address alone. */
  host(address: Ip): Entry | undefined {
    return this.#hosts.get(address);
  }

  /** The longest entry that covers all of the address or prefix. WireGuard sends its packets to that entry's peer. */
  match(ip: Ip, prefix: number = hostPrefix(ip)): Entry | undefined {
    return (prefix === hostPrefix(ip) ? this.host(ip) : undefined) ?? this.around(ip, prefix);
  }

  /** As `match`, were there no entries for single hosts. */
  around(ip: Ip, prefix: number = hostPrefix(ip)): Entry | undefined {
    if (this.#subnets.length === 0) return undefined;
    const inner = subnet(ip, prefix);
    return this.#subnets.find(({ range }) => covers(range, inner))?.entry;
  }

  /** Tells whether a peer has an entry in an address's family, among those that `counts`. */
  having(counts: (entry: Entry) => boolean): (peer: string, address: Ip) => boolean {
    const found = new Set(this.entries.filter(counts).map(({ peer, ip }) => `${peer} ${familyOf(ip)}`));
    return (peer, address) => found.has(`${peer} ${familyOf(address)}`);
  }

  /**
   * Tells whether a peer has an address of its own outside the pools, in an address's family. Only then can an entry of
   * its inside a pool be told from its own address. A subnet behind it shows nothing.
   */
  livingOutside(pools: readonly Range[], isShared: (address: Ip) => boolean): (peer: string, address: Ip) => boolean {
    return this.having((entry) => this.host(entry.ip) === entry && !isShared(entry.ip) && !isWithin(pools, entry));
  }
}

export function isWithin(ranges: readonly Range[], { ip, prefix }: AllowedIp): boolean {
  if (ranges.length === 0) return false;
  const inner = subnet(ip, prefix);
  return ranges.some((range) => covers(range, inner));
}
