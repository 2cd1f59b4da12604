import type { Ip } from "../base/address.ts";
import { type Allowance, sourceOf } from "../plan/floodgate.ts";

/** A little more than a group may have. */
const MAX_MEMBERS = 520;
const MAX_GATEWAYS = 8;

/** In a tenth of a second, on one socket. */
export const STRANGERS = {
  few: { usual: 100, flooded: 50 },
  /** For questions that buoy answers: one client may ask for thousands of addresses at once. */
  many: { usual: 4000, flooded: 250 },
} as const satisfies Record<string, Allowance>;

/** The MACs whose frames a flood must not displace: the members', and the gateways'. */
export class Acquaintances implements Iterable<number> {
  /** The one heard longest ago is first. */
  readonly #members = new Set<number>();
  readonly #gateways = new Map<Ip, number>();

  has(mac: number): boolean {
    if (this.#members.has(mac)) return true;
    for (const each of this.#gateways.values()) if (each === mac) return true;
    return false;
  }

  *[Symbol.iterator](): Iterator<number> {
    yield* this.#members;
    yield* this.#gateways.values();
  }

  heardMember(frame: Buffer): void {
    const mac = sourceOf(frame);
    const [oldest] = this.#members.delete(mac) || this.#members.size < MAX_MEMBERS ? [] : this.#members;
    if (oldest !== undefined) this.#members.delete(oldest);
    this.#members.add(mac);
  }

  heardGateway(address: Ip, frame: Buffer): void {
    if (!this.#gateways.has(address) && this.#gateways.size >= MAX_GATEWAYS) this.#gateways.clear();
    this.#gateways.set(address, sourceOf(frame));
  }
}
