import type { Ip, Mac } from "../../../base/address.ts";
import type { Beacon, Holding, Holdings } from "../../../proto/beacon.ts";
import { NEVER } from "../../ownership/clock.ts";
import type { Time } from "../../ownership/types.ts";

/** Past this, a peer's further addresses are not believed. */
const MAX_HOLDINGS = 65_536;

/** The peers that list each address, so that finding its holder does not mean asking every one. */
export type Listers = Map<Ip, readonly Peer[]>;

/** Another member, as the link shows it. */
export class Peer {
  beacon: Beacon;
  mac: Mac;
  heardAt: Time;
  deadAt: Time | undefined;
  /** Its host still answered when it was given up, so it may be only its frames that do not reach us. */
  mayLinger = false;
  /** What about it bears on every address, as the roster last saw it. */
  standing = -1;
  /** When it was last asked for its whole list. */
  askedAt: Time = NEVER;
  readonly holdings = new Map<Ip, Holding>();
  /** The last of its frames that `holdings` is complete up to. */
  #version: number | undefined;
  /** The last of its frames that was read. */
  #latest = 0;
  /** The addresses of a whole list that has come without a gap so far. */
  #listing: Set<Ip> | undefined;
  readonly #listers: Listers;

  constructor(beacon: Beacon, mac: Mac, now: Time, listers: Listers) {
    this.#listers = listers;
    this.beacon = beacon;
    this.mac = mac;
    this.heardAt = now;
    this.#version = beacon.version === 0 ? 0 : undefined;
  }

  get isAlive(): boolean {
    return this.deadAt === undefined;
  }

  get isKnown(): boolean {
    return this.#version !== undefined && this.#version >= Math.max(this.beacon.version, this.#latest);
  }

  /** Returns the entries that it changed. What a frame says is true even if frames before it were lost. */
  read({ version, opens, closes, entries }: Holdings): Holding[] {
    if (version <= this.#latest) return [];
    const follows = version === this.#latest + 1;
    this.#latest = version;
    this.#listing = opens ? new Set() : follows ? this.#listing : undefined;
    const changed: Holding[] = [];
    for (const entry of entries) {
      const { address, state, claim, pinned } = entry;
      const known = this.holdings.get(address);
      this.#listing?.add(address);
      if (known?.state === state && known.claim === claim && known.pinned === pinned) continue;
      if (state === "dropped" || state === "retired") this.#unlist(address);
      else if (this.holdings.size < MAX_HOLDINGS) this.#list(entry);
      changed.push(entry);
    }
    if (closes && this.#listing) {
      for (const [address, entry] of this.holdings) {
        if (this.#listing.has(address)) continue;
        this.#unlist(address);
        changed.push({ ...entry, state: "dropped" });
      }
      this.#listing = undefined;
      this.#version = version;
    } else if (this.#version === version - 1) this.#version = version;
    return changed;
  }

  bury(now: Time): void {
    this.deadAt = now;
    for (const address of this.holdings.keys()) this.#unlist(address);
    this.#version = undefined;
  }

  #list(entry: Holding): void {
    const { address } = entry;
    if (!this.holdings.has(address)) this.#listers.set(address, this.#listers.get(address)?.concat(this) ?? [this]);
    this.holdings.set(address, entry);
  }

  #unlist(address: Ip): void {
    if (!this.holdings.delete(address)) return;
    const others = this.#listers.get(address)?.filter((peer) => peer !== this);
    if (others?.length) this.#listers.set(address, others);
    else this.#listers.delete(address);
  }
}
