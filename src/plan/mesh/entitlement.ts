// A tenant can ask for any address, so each must be shown to be nobody's before its packets are steered.
import { familyOf, type Ip } from "../../base/address.ts";
import { contains, ipToNumber, type Range, sizeOf } from "../../base/range.ts";
import { hostEntry } from "../../proto/wireguard.ts";
import type { Problem } from "./demand.ts";
import { isWithin, type Table } from "./table.ts";

/** Who made an address's entry, if it has one. A `borrowed` one is the user's: it is moved, and never removed. */
export type Mark = "made" | "borrowed";

export interface Ground {
  readonly link: string;
  readonly table: Table;
  /** This host's addresses, on any link. */
  readonly own: ReadonlySet<Ip>;
  /** Those of the tunnel's addresses. */
  readonly subnets: readonly Range[];
  readonly pools: readonly Range[];
  /** Users list these under every peer, so they show nothing about one. */
  readonly vips: ReadonlySet<Ip>;
  readonly ledger: ReadonlyMap<Ip, Mark>;
}

export class Entitlement {
  /** Whether the user has given a peer an entry in an address's family. */
  readonly carries: (peer: string, address: Ip) => boolean;
  readonly #livesOutsidePools: (peer: string, address: Ip) => boolean;
  readonly #ground: Ground;

  constructor(ground: Ground) {
    const { table, ledger, pools, vips } = ground;
    const isShared = (address: Ip): boolean => ledger.has(address) || vips.has(address);
    this.#ground = ground;
    this.carries = table.having((entry) => !isShared(entry.ip) || table.host(entry.ip) !== entry);
    this.#livesOutsidePools = table.livingOutside(pools, isShared);
  }

  /** The peer whose own address this is, as far as can be told. Our note yields to a peer that has nothing else. */
  ownerOf(address: Ip): string | undefined {
    const { table, ledger, pools } = this.#ground;
    const peer = table.host(address)?.peer;
    if (peer === undefined) return undefined;
    const isLent = ledger.has(address)
      ? this.carries(peer, address)
      : isWithin(pools, hostEntry(address)) && this.#livesOutsidePools(peer, address);
    return isLent ? undefined : peer;
  }

  /** Why the address may not lead to `peer`, or with none, to this host. */
  objection(address: Ip, peer: string | undefined): Problem | undefined {
    const { link, table, own, subnets, pools } = this.#ground;
    const taken = (what: string, fix = "Ask for another address."): Problem => ({
      id: "address-taken",
      message: `${address} is ${what}`,
      fix,
    });
    if (own.has(address)) return taken("an address of this host");
    const owner = this.ownerOf(address);
    if (owner !== undefined)
      return taken(
        `an address of the peer ${owner} of ${link}`,
        "Ask for another address. If it is meant for Services, take it out of that peer's AllowedIPs.",
      );
    if (!subnets.some(({ family }) => family === familyOf(address))) {
      const message = `${link} has no IPv${familyOf(address)} address of its own, so ${address} is not served here`;
      return { id: "no-family", message, fix: "Give the link an address." };
    }
    const home = subnets.find((range) => contains(range, address));
    if (home && isEnd(home, address)) return taken(`an end of the subnet of ${link}`);
    if (pools.some((range) => contains(range, address))) return undefined;
    // Within the subnet, an address that no peer covers leads nowhere, so nobody loses by it.
    const wider = table.around(address);
    if (home && (wider === undefined || peer === undefined || wider.peer === peer)) return undefined;
    const where = home ? `may be a host behind the peer ${wider?.peer}` : `is outside the subnet of ${link}`;
    return {
      id: "outside-pools",
      message: `${address} is in no pool that buoy knows of, and ${where}`,
      fix: "Ask for an address of a pool, or name its range with --pool (BUOY_POOL).",
    };
  }
}

function isEnd(range: Range, address: Ip): boolean {
  const number = ipToNumber(address);
  return sizeOf(range) > 2n && (number === range.first || (range.family === 4 && number === range.last));
}
