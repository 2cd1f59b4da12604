import type { Ip } from "../../../base/address.ts";
import { NEVER } from "../../ownership/clock.ts";
import type { Time } from "../../ownership/types.ts";
import type { Context } from "./context.ts";

/** After the first announcement of an address, in case that was lost. Some devices heed only one form of ARP. */
const ROUNDS = [
  { form: "request", thenMs: 150 },
  { form: "reply", thenMs: 1000 },
  { form: "request", thenMs: undefined },
] as const;
/** Without a limit of rate, this still leaves time to read frames, and a listener room in its queue. */
const BURST = { packets: 100, gapMs: 2 };
/** At rest the addresses take turns, so that the rate does not grow with their number. */
const REMINDER = { gapMs: 1000, atMostEveryMs: 3000 };

/** Tells the neighbours where the addresses are, and keeps all unasked ARP and NDP within the rate. */
export class Herald {
  readonly #context: Context;
  /** The link of each address that is served, the one announced longest ago first. */
  readonly #served = new Map<Ip, string>();
  /** For each round, when each address is due, in that order. */
  readonly #rounds = ROUNDS.map((round) => ({ ...round, queue: new Map<Ip, Time>() }));
  #remindedAt: Time = NEVER;
  #burstAt: Time = NEVER;
  /** When the rate next allows a packet. */
  freeAt: Time = NEVER;

  constructor(context: Context) {
    this.#context = context;
  }

  get served(): ReadonlyMap<Ip, string> {
    return this.#served;
  }

  /** Under a limit, an address that the neighbours have not been told of goes before any probe. */
  get hasNews(): boolean {
    return this.#context.config.announceRate > 0 && (this.#rounds[0]?.queue.size ?? 0) > 0;
  }

  /** Takes room for one packet, if there is any. */
  spend(): boolean {
    const { config, clock } = this.#context;
    if (config.announceRate === 0) return true;
    if (!clock.due(this.freeAt)) return false;
    this.freeAt = clock.now + 1000 / config.announceRate;
    return true;
  }

  announce(address: Ip, link: string): void {
    this.forget(address);
    this.#served.set(address, link);
    this.#rounds[0]?.queue.set(address, this.#context.clock.now);
  }

  /** It skips the first round, which leaves time to give up what others have a better claim to. */
  repeatAll(): void {
    const queue = this.#rounds[1]?.queue;
    const at = this.#context.clock.now + ROUNDS[0].thenMs;
    for (const address of this.#served.keys()) if (!queue?.has(address)) queue?.set(address, at);
  }

  forget(address: Ip): void {
    this.#served.delete(address);
    for (const { queue } of this.#rounds) queue.delete(address);
  }

  run(): void {
    const { clock, emit, card } = this.#context;
    let left = BURST.packets;
    for (const [index, { form, thenMs, queue }] of this.#rounds.entries()) {
      for (const [address, at] of queue) {
        if (!clock.due(at)) break;
        if (left-- === 0) this.#burstAt = clock.now;
        if (!clock.due(this.#burstAt + BURST.gapMs) || !this.spend()) return;
        queue.delete(address);
        emit({ kind: "announce", address, link: this.#served.get(address) ?? "", form });
        if (thenMs !== undefined) this.#rounds[index + 1]?.queue.set(address, clock.now + thenMs);
        this.#remindedAt = clock.now;
      }
    }
    // If it is we who were cut off, these would draw traffic from the rightful holders when the link returns.
    if (card.cutOff) return;
    const [next] = this.#served;
    const gapMs = Math.max(REMINDER.gapMs, REMINDER.atMostEveryMs / this.#served.size);
    if (!next || !clock.dueSoon(this.#remindedAt + gapMs) || !this.spend()) return;
    const [address, link] = next;
    this.#served.delete(address);
    this.#served.set(address, link);
    this.#remindedAt = clock.now;
    emit({ kind: "announce", address, link, form: "request" });
  }
}
