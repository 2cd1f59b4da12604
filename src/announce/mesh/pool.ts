import { familyOf, type Ip } from "../../base/address.ts";
import type { Link } from "../../base/network.ts";
import type { Range } from "../../base/range.ts";
import { listed } from "../../base/text.ts";
import { openHostRoutes } from "../../linux/host-routes.ts";
import { openLedger } from "../../linux/wireguard-ledger.ts";
import { type PoolScene, poolAstray, prefixesOf, residents } from "../../plan/mesh/pool.ts";
import { Table } from "../../plan/mesh/table.ts";
import type { Explanation } from "../../plan/ownership/explain.ts";
import type { AllowedIp, Peer } from "../../proto/wireguard.ts";
import type { MeshLink } from "./link.ts";

/** The pools that follow the VIP on a peer without credentials. A fault here is a warning, and never costs the VIP. */
export class MeshPool {
  warnings: readonly Explanation[] = [];
  readonly #pools: readonly Range[];
  readonly #vips: readonly Ip[];
  readonly #routes = openHostRoutes();
  readonly #ledger = openLedger();

  constructor(pools: readonly Range[], vips: readonly Ip[]) {
    this.#pools = pools;
    this.#vips = vips;
  }

  /** Adds the routes, and gives the entries that `peer` lacks. On a server there is no peer: its kube-proxy serves. */
  tend(link: MeshLink, peers: readonly Peer[], carriers: Iterable<string>, peer: string | undefined): AllowedIp[] {
    const { name } = link.link;
    const scene: PoolScene = {
      table: new Table(peers),
      pools: this.#pools.filter(({ family }) => link.families.includes(family)),
      vips: this.#vips,
      carriers: new Set(carriers),
      steered: new Set(this.#ledger.notes().map(({ address }) => address)),
    };
    const unrouted = scene.pools.flatMap(prefixesOf).filter((prefix) => !this.#route(link.link, prefix));
    const warning = (id: string, entries: readonly AllowedIp[], what: string, fix: string): Explanation[] => {
      const names = listed(entries.map(({ ip, prefix }) => `${ip}/${prefix}`));
      return entries.length > 0 ? [{ id, message: `${names} of the pool is not served here: ${what}`, fix }] : [];
    };
    const unnumbered = this.#pools.flatMap(prefixesOf).filter(({ ip }) => !link.families.includes(familyOf(ip)));
    this.warnings = [
      ...warning(
        "pool-taken",
        residents(scene),
        `a peer of ${name} has it`,
        "Leave the peers' own addresses out of --pool.",
      ),
      ...warning(
        "pool-unrouted",
        unrouted,
        "another route or rule takes its packets",
        `Remove what this shows: ip route get ${unrouted[0]?.ip}`,
      ),
      ...warning(
        "pool-family",
        unnumbered,
        `${name} has no address of its own in that family`,
        "Give the link an address.",
      ),
    ];
    return peer === undefined ? [] : poolAstray(scene, peer);
  }

  close(): void {
    this.#routes.close();
    this.#ledger.close();
  }

  #route({ index }: Link, { ip, prefix }: AllowedIp): boolean {
    const way = this.#routes.wayTo(ip);
    if (way === index) return true;
    // Under IPVS the first address may be this host's, which says nothing about the rest.
    this.#routes.add(index, ip, prefix);
    return way === "local" || this.#routes.wayTo(ip) === index;
  }
}
