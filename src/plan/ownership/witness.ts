import type { Mac } from "../../base/address.ts";
import { NEVER } from "./clock.ts";
import type { Context } from "./context.ts";
import type { Time } from "./types.ts";

const UNICASTS = 5;
/** Of those, how many must follow a sign that we are on the link. */
const WITNESSED = 3;
/** With no holder to ask, a stranger gets more time: it may be a slow device. */
const COLD = { broadcasts: 4, gapMs: 100 };
/** How long to wait for a third party; routers answer ARP from a slow processor. */
const PATIENCE = { asks: 4, gapMs: 80 };
/** Bounds a search among MACs that answer broadcasts only. */
const MAX_TESTED = 4;

export type Finding =
  | { readonly kind: "alive"; readonly mac: Mac }
  /** `blind`: there was no third party to ask. */
  | { readonly kind: "silent"; readonly blind: boolean }
  /** Nothing answered, but neither did the third parties that used to. */
  | { readonly kind: "isolated" };

export interface WitnessOptions {
  /** Who is believed to have the address. */
  readonly mac: Mac | undefined;
  /** The silent holder, which is no third party. */
  readonly node: string | undefined;
  readonly cold: boolean;
  readonly ignores: (mac: Mac) => boolean;
}

/**
 * One burst of probes that asks whether any kernel has the address. It counts probes, never time,
 * so our own pause is no evidence. A broadcast only finds a MAC, since a switch may answer it from a cache.
 */
export class Witness {
  readonly #context: Context;
  readonly #options: WitnessOptions;
  readonly #beganAt: Time;
  readonly #gapMs: number;
  readonly #tested = new Set<Mac>();
  #target: Mac | undefined;
  #nominees: Mac[] = [];
  #alive: Mac | undefined;
  #nextAt: Time = NEVER;
  #unicasts = 0;
  #broadcasts = 0;
  #witnessed = 0;
  /** Third parties are asked before the probes that count, and again from this moment, among them. */
  #secondAskAt: Time | undefined;
  #asks = 0;
  #waits = 0;

  constructor(context: Context, options: WitnessOptions) {
    this.#context = context;
    this.#options = options;
    this.#beganAt = context.clock.now;
    this.#gapMs = options.cold ? Math.max(COLD.gapMs, context.timing.probeMs) : context.timing.probeMs;
    this.#target = options.mac;
  }

  answered(mac: Mac): void {
    if (mac === this.#target) {
      if (this.#unicasts > 0) this.#alive = mac;
    } else if (!this.#tested.has(mac) && !this.#nominees.includes(mac) && !this.#options.ignores(mac)) {
      if (this.#tested.size + this.#nominees.length < MAX_TESTED) this.#nominees.push(mac);
    }
  }

  run(): Finding | undefined {
    const { clock, contact } = this.#context;
    if (this.#alive) return { kind: "alive", mac: this.#alive };
    if (!clock.due(this.#nextAt)) return undefined;
    const heard = contact.at >= this.#beganAt;
    const needsParty = contact.hasAnyBut(this.#options.node);
    let gapMs = this.#gapMs;
    if (this.#probe(heard && this.#witnessed < WITNESSED)) {
      if (heard) this.#witnessed++;
      if (heard ? this.#witnessed === WITNESSED - 1 : this.#asks < 2) this.#ask(heard);
    } else if (contact.at >= (this.#secondAskAt ?? Number.POSITIVE_INFINITY)) {
      return { kind: "silent", blind: false };
    } else if (!needsParty) {
      return { kind: "silent", blind: true };
    } else if (this.#waits++ < PATIENCE.asks) {
      this.#ask(heard);
      gapMs = Math.max(gapMs, PATIENCE.gapMs);
    } else {
      return { kind: "isolated" };
    }
    this.#nextAt = clock.now + gapMs;
    clock.due(this.#nextAt);
    return undefined;
  }

  /** Sends the next probe, if one is left. With `more`, one is. */
  #probe(more: boolean): boolean {
    if (this.#target !== undefined && this.#unicasts >= UNICASTS && !more) {
      // From here on this MAC's answers may be a cache's.
      this.#tested.add(this.#target);
      this.#target = undefined;
    }
    if (this.#target === undefined && this.#nominees.length > 0) {
      this.#target = this.#nominees.shift();
      this.#unicasts = 0;
    }
    if (this.#target !== undefined) this.#unicasts++;
    else if (this.#broadcasts < (this.#options.cold ? COLD.broadcasts : 1)) this.#broadcasts++;
    else if (!more) return false;
    else this.#retest();
    this.#context.emit({ kind: "probe", to: this.#target });
    return true;
  }

  /** The probes so far may have been lost with the link, so the believed holder is asked again. */
  #retest(): void {
    this.#target = this.#options.mac;
    this.#unicasts = UNICASTS;
    this.#broadcasts = Math.max(0, this.#broadcasts - 1);
  }

  /** A roll call costs no ARP, so the first ask is only that; most bursts end with the first probe's answer. */
  #ask(heard: boolean): void {
    const context = this.#context;
    const second = heard && this.#secondAskAt === undefined;
    if (second) this.#secondAskAt = context.clock.now;
    context.rollCall();
    if (this.#asks > Number(second)) context.contact.ping(second ? 0 : this.#waits, this.#options.node);
    this.#asks++;
  }
}
