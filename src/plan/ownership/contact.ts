import type { Ip, Mac } from "../../base/address.ts";
import { type Clock, NEVER } from "./clock.ts";
import { MAX_MEMBERS, type Member } from "./roster.ts";
import { intervalOf } from "./timing.ts";
import type { Effect, Time } from "./types.ts";

const GATEWAY_PING_MS = 5000;
const GATEWAY = "";

interface Party {
  readonly address: Ip | undefined;
  mac: Mac;
  heardAt: Time;
  readonly forgetAfterMs: number;
}

/**
 * The third parties that show we are still on the link: the gateway and the members.
 * One is forgotten only by staying silent while another is heard, so being cut off forgets nobody.
 */
export class Contact {
  /** When a third party was last heard. */
  at: Time = NEVER;
  readonly #clock: Clock;
  readonly #emit: (effect: Effect) => void;
  readonly #parties = new Map<string, Party>();
  #gateway: Ip | undefined;
  #gatewayPingAt: Time = NEVER;

  constructor(clock: Clock, emit: (effect: Effect) => void) {
    this.#clock = clock;
    this.#emit = emit;
  }

  get hasGateway(): boolean {
    return this.#parties.has(GATEWAY);
  }

  get hasMembers(): boolean {
    return this.#parties.size > Number(this.hasGateway);
  }

  hasAnyBut(node: string | undefined): boolean {
    return this.#parties.size > Number(node !== undefined && this.#parties.has(node));
  }

  isGateway(mac: Mac): boolean {
    return this.#parties.get(GATEWAY)?.mac === mac;
  }

  /** A route that goes with the carrier is no news of the gateway, so undefined keeps the last one. */
  setGateway(gateway: Ip | undefined): void {
    if (gateway === undefined || gateway === this.#gateway) return;
    this.#gateway = gateway;
    this.#gatewayPingAt = NEVER;
    this.#parties.delete(GATEWAY);
  }

  heardMember({ hello, mac, heardAt }: Member): void {
    if (this.#parties.size > MAX_MEMBERS) this.#parties.delete(hello.node);
    else
      this.#parties.set(hello.node, {
        address: hello.address,
        mac,
        heardAt,
        forgetAfterMs: 2.4 * intervalOf(hello),
      });
    this.#touch();
  }

  heardAnswer(address: Ip, mac: Mac): void {
    const heardAt = this.#clock.now;
    if (address === this.#gateway) {
      this.#parties.set(GATEWAY, { address, mac, heardAt, forgetAfterMs: 3.2 * GATEWAY_PING_MS });
      this.#touch();
      return;
    }
    for (const party of this.#parties.values()) {
      if (party.address !== address || party.mac !== mac) continue;
      party.heardAt = heardAt;
      this.#touch();
    }
  }

  /** Keeps the gateway's standing fresh. */
  run(): void {
    if (this.#gateway === undefined || !this.#clock.dueSoon(this.#gatewayPingAt)) return;
    const known = this.#parties.get(GATEWAY);
    // After a miss, ask everyone: the router's MAC may have changed.
    const fresh = known !== undefined && this.#clock.since(known.heardAt) < 1.5 * GATEWAY_PING_MS;
    this.#emit({ kind: "ping", address: this.#gateway, to: fresh ? known.mac : undefined });
    this.#gatewayPingAt = this.#clock.now + GATEWAY_PING_MS;
  }

  /** Asks one third party's kernel, the gateway on turn 0. It answers even while that member's process does not. */
  ping(turn: number, but?: string): void {
    const parties = [...this.#parties].filter(([node, { address }]) => node !== but && address !== undefined);
    parties.sort(([a], [b]) => Number(b === GATEWAY) - Number(a === GATEWAY));
    const party = parties[turn % parties.length]?.[1];
    if (party?.address) this.#emit({ kind: "ping", address: party.address, to: party.mac });
  }

  #touch(): void {
    this.at = this.#clock.now;
    for (const [node, party] of this.#parties)
      if (this.at - party.heardAt > party.forgetAfterMs) this.#parties.delete(node);
  }
}
