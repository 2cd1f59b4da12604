import type { Ip, Mac } from "../../../base/address.ts";
import { NEVER } from "../../ownership/clock.ts";
import type { Time } from "../../ownership/types.ts";
import type { Placing, Tenure } from "../types.ts";
import type { Context } from "./context.ts";
import type { Herald } from "./herald.ts";
import { SETTLE_MS } from "./opening.ts";
import type { Voice } from "./voice.ts";

/** A broadcast only finds a MAC, since a switch may answer it from a cache. That MAC must then answer unicast. */
const PROBE = { broadcasts: 2, unicasts: 3, gapMs: 25 };
/** All blocked addresses share this rate, which stays under that of switches with ARP inspection. */
const RECHECK = { everyMs: 1000, gapMs: 125 };
const DEFEND_EVERY_MS = 10_000;

export interface Tools {
  readonly context: Context;
  readonly voice: Voice;
  readonly herald: Herald;
  /** The next free turn for asking about a blocked address again. */
  recheckAt: Time;
  /** A device that was in the way of one address has gone, so it may have left the others too. */
  onCleared(mac: Mac): void;
}

/**
 * This node's hold on one address. `claiming` has told the members and waits for the old holder to let go;
 * `probing` asks whether a stranger has it; `blocked` has found one.
 */
export class Hold {
  readonly address: Ip;
  readonly link: string;
  tenure: Tenure;
  readonly cause: string;
  readonly from: string;
  phase: "claiming" | "probing" | "blocked" | "serving" = "claiming";
  since: Time;
  /** The stranger that has the address, or that announces it while we serve it. */
  stranger: { readonly mac: Mac; readonly at: Time } | undefined;
  /** Since when a better claim has waited for its node. */
  overruledSince: Time | undefined;
  readonly #tools: Tools;
  /** Since when a member with a worse claim has held it too. */
  #rivalSince: Time | undefined;
  #mustProbe: boolean;
  #nextAt: Time;
  #probe: { to: Mac | undefined; left: number; readonly tested: Mac[] } = { to: undefined, left: 0, tested: [] };

  constructor(
    tools: Tools,
    address: Ip,
    taken: { tenure: Tenure; link: string; cause: string; from: string; mustProbe: boolean },
  ) {
    const { clock, timing } = tools.context;
    this.#tools = tools;
    this.address = address;
    this.tenure = taken.tenure;
    this.link = taken.link;
    this.cause = taken.cause;
    this.from = taken.from;
    this.#mustProbe = taken.mustProbe;
    this.since = clock.now;
    // Long enough to hear of a better claim that was made at the same moment. Probing takes longer than that.
    this.#nextAt = clock.now + (taken.mustProbe ? 0 : timing.probeMs);
    this.#tell();
  }

  /** What the Service should say, once that is settled. */
  get placing(): Placing | undefined {
    const blockedBy = this.phase === "serving" ? undefined : this.stranger?.mac;
    // Every pass asks this of every hold, and a spread takes many times as long.
    const { holder, claim, pinned } = this.tenure;
    return this.phase === "serving" || blockedBy ? { holder, claim, pinned, cause: this.cause, blockedBy } : undefined;
  }

  renumber(tenure: Tenure): void {
    this.tenure = tenure;
    this.overruledSince = undefined;
    this.#tell();
    this.#tools.context.emit({ kind: "changed" });
  }

  /** Deals with a member that lists the address under a worse claim. Returns when to look again. */
  contest(hasRival: boolean, isContested: boolean): Time | undefined {
    const { context, herald } = this.#tools;
    const { now } = context.clock;
    const since = this.#rivalSince;
    this.#rivalSince = hasRival ? (since ?? now) : undefined;
    if (this.phase !== "serving") return undefined;
    if (!hasRival && since !== undefined) herald.announce(this.address, this.link);
    if (!isContested) return undefined;
    const until = (since ?? now) + SETTLE_MS;
    if (now < until) return until;
    // It does not hear us, and two must not go on answering.
    this.standBack();
    return undefined;
  }

  /** Returns when it next needs to run. `isContested`: a member still has the address. */
  run(isContested: boolean): Time | undefined {
    const { clock } = this.#tools.context;
    if (this.phase === "serving" || isContested) return undefined;
    if (clock.now < this.#nextAt) return this.#nextAt;
    if (this.phase === "probing") return this.#sendProbe();
    if (this.phase === "claiming" && !this.#mustProbe) return this.#serve();
    this.phase = "probing";
    const to = this.stranger?.mac;
    this.#probe = { to, left: to ? PROBE.unicasts : PROBE.broadcasts, tested: [] };
    return this.#sendProbe();
  }

  recheckNow(): void {
    if (this.phase === "blocked") this.#nextAt = NEVER;
  }

  /** Another MAC has answered for the address, or announced it. */
  heard(mac: Mac, isMember: boolean): void {
    const { context, herald } = this.#tools;
    const { now } = context.clock;
    if (this.phase === "serving") {
      const isNews = now - (this.stranger?.at ?? NEVER) > DEFEND_EVERY_MS;
      // A member's claim is settled by its number, and then the winner announces.
      if (isMember || !isNews) return;
      this.stranger = { mac, at: now };
      herald.announce(this.address, this.link);
      context.emit({ kind: "changed" });
    } else if (this.phase === "probing" && mac !== this.#probe.to) {
      const { tested } = this.#probe;
      if (this.#probe.to || tested.includes(mac)) return;
      this.#probe = { to: mac, left: PROBE.unicasts, tested };
    } else if (this.phase === "probing" && this.#probe.left < PROBE.unicasts) {
      const isNews = this.stranger?.mac !== mac;
      this.phase = "blocked";
      this.stranger = { mac, at: now };
      this.#nextAt = Math.max(now + RECHECK.everyMs, this.#tools.recheckAt);
      this.#tools.recheckAt = this.#nextAt + RECHECK.gapMs;
      if (isNews) this.renumber(this.tenure);
    }
  }

  /** Stops serving, but keeps the claim. */
  standBack(): void {
    const { context, herald } = this.#tools;
    if (this.phase === "serving") context.emit({ kind: "withdraw", address: this.address, link: this.link });
    herald.forget(this.address);
    this.phase = "claiming";
    this.stranger = undefined;
  }

  end(cause: string, node: string): void {
    const { context, voice } = this.#tools;
    if (this.phase === "serving") context.emit({ kind: "lost", address: this.address, cause, node });
    this.standBack();
    const { claim, pinned } = this.tenure;
    voice.tell({ address: this.address, claim, pinned, state: cause === "retired" ? "retired" : "dropped" });
    context.emit({ kind: "changed" });
  }

  #tell(): void {
    const { claim, pinned } = this.tenure;
    // A successor must probe for itself unless we have.
    const isClear = this.phase === "serving" || !this.#mustProbe;
    this.#tools.voice.tell({ address: this.address, claim, pinned, state: isClear ? "held" : "blocked" });
  }

  #sendProbe(): Time | undefined {
    const { context, herald } = this.#tools;
    const probe = this.#probe;
    if (probe.left === 0 && probe.to) {
      this.#probe = { to: undefined, left: PROBE.broadcasts, tested: [...probe.tested, probe.to] };
      if (this.#probe.tested.length < PROBE.unicasts) return this.#sendProbe();
    }
    if (probe.left === 0) return this.#serve();
    if (herald.hasNews || !herald.spend()) return Math.max(herald.freeAt, context.clock.now + 1);
    probe.left--;
    context.emit({ kind: "probe", address: this.address, link: this.link, to: probe.to });
    this.#nextAt = context.clock.now + PROBE.gapMs;
    return this.#nextAt;
  }

  #serve(): undefined {
    const { context, herald, onCleared } = this.#tools;
    const { address, link, cause, from, stranger } = this;
    this.phase = "serving";
    this.since = context.clock.now;
    this.stranger = undefined;
    if (this.#mustProbe) this.#tell();
    this.#mustProbe = false;
    context.emit({ kind: "serve", address, link });
    context.emit({ kind: "took", address, cause, node: from });
    context.emit({ kind: "changed" });
    herald.announce(address, link);
    if (stranger) onCleared(stranger.mac);
    return undefined;
  }
}
