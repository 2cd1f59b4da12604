import type { Ip, Mac } from "../../../base/address.ts";
import type { Card, Holding } from "../../../proto/beacon.ts";
import { NEVER } from "../../ownership/clock.ts";
import { STANDBY_HELLO_MS } from "../../ownership/timing.ts";
import type { Time } from "../../ownership/types.ts";
import { type Candidate, type Field, inSuccession, isCandidate, type Judge, judge } from "../eligibility.ts";
import { beats, type Demand, later, type Tenure } from "../types.ts";
import type { Context } from "./context.ts";
import type { Herald } from "./herald.ts";
import { Hold, type Tools } from "./hold.ts";
import { type Known, orphaned, outranks, type Rival, SETTLE_MS } from "./opening.ts";
import type { Peer } from "./peer.ts";
import type { Voice } from "./voice.ts";

/** The rest wait for the next step, so that frames are read and sent between the parts of a large move. */
const REVIEWS_PER_STEP = 250;

/** How things stand for all addresses in one step. */
export interface Outlook {
  readonly field: Field;
  /** The peers that can be expected to act. */
  readonly peers: readonly Peer[];
  /** Undefined while this node may take nothing. */
  readonly readyAt: Time | undefined;
  /** Our Lease has lapsed, and these members, who do not hear us, may be given our addresses. */
  readonly usurpers: readonly Card[];
  /** Until then, what we let go of may be with one of them without our knowing. */
  readonly resumeAt: Time;
}

/**
 * Decides, address by address, what this node holds. Every move is made by the taker: it claims with a higher
 * number, and serves once the old holder has let go. So nothing is handed to a node that will not have it.
 */
export class Claims {
  readonly holds = new Map<Ip, Hold>();
  readonly known = new Map<Ip, Known>();
  readonly #context: Context;
  readonly #tools: Tools;
  readonly #stirred = new Set<Ip>();
  readonly #timers = new Map<Ip, Time>();
  #earliest: Time = Number.POSITIVE_INFINITY;
  /** Since when this node has had that reason to take an address. */
  readonly #openings = new Map<Ip, { readonly key: string; readonly at: Time }>();

  constructor(context: Context, voice: Voice, herald: Herald) {
    this.#context = context;
    this.#tools = { context, voice, herald, recheckAt: NEVER, onCleared: (mac) => this.#cleared(mac) };
  }

  stir(address: Ip): void {
    this.#stirred.add(address);
  }

  stirAll(): void {
    const { demands, card } = this.#context;
    // Until it is ready it takes nothing, and becoming so stirs them all.
    if (card.stage !== "ready") this.#openings.clear();
    for (const address of (card.stage === "ready" ? demands : this.holds).keys()) this.#stirred.add(address);
  }

  given(address: Ip, { holder, claim, pinned }: Tenure, cause: string): void {
    const known: Known = { holder, claim, pinned, cause, state: "given", seenAt: this.#context.clock.now };
    const before = this.known.get(address);
    // An address that goes to another Service starts counting again.
    if (!this.#context.demands.has(address) || !(beats(known, before) || before?.state === "retired")) return;
    this.known.set(address, known);
    this.stir(address);
  }

  heard(holder: string, { address, claim, pinned, state }: Holding): void {
    if (!this.#context.demands.has(address)) return;
    const before = this.known.get(address);
    const known: Known = { holder, claim, pinned, state, cause: "", seenAt: this.#context.clock.now };
    if (!before || !beats(before, known)) this.known.set(address, known);
    this.stir(address);
  }

  /** A new process may well take back what the old one held. */
  restarted(node: string): void {
    for (const [address, known] of this.known)
      if (known.holder === node && known.state !== "retired") this.known.set(address, { ...known, state: "given" });
  }

  dropAll(cause: string): void {
    for (const hold of this.holds.values()) this.#drop(hold, cause);
    this.#openings.clear();
  }

  run(outlookOf: () => Outlook): void {
    const { clock } = this.#context;
    if (clock.now >= this.#earliest) {
      this.#earliest = Number.POSITIVE_INFINITY;
      for (const [address, at] of this.#timers) {
        if (at <= clock.now) this.stir(address);
        else this.#earliest = Math.min(this.#earliest, at);
      }
    }
    let outlook: Outlook | undefined;
    let left = REVIEWS_PER_STEP;
    for (const address of this.#stirred) {
      if (left-- === 0) break;
      this.#stirred.delete(address);
      outlook ??= outlookOf();
      const at = this.#review(address, outlook);
      if (at === undefined) this.#timers.delete(address);
      else this.#timers.set(address, at);
      this.#earliest = Math.min(this.#earliest, at ?? this.#earliest);
    }
    clock.wakeAt = Math.min(clock.wakeAt, this.#stirred.size > 0 ? clock.now : this.#earliest);
  }

  /** The best claim among the living peers that list the address. Their lists go stale while we are cut off. */
  rival(address: Ip): Rival | undefined {
    if (this.#context.card.cutOff) return undefined;
    let best: Rival | undefined;
    for (const peer of this.#context.listers.get(address) ?? []) {
      const entry = peer.holdings.get(address);
      if (entry) best = later(best, { holder: peer.beacon.node, claim: entry.claim, pinned: entry.pinned, peer });
    }
    return best;
  }

  /** Returns when to look again, if nothing happens before. */
  #review(address: Ip, outlook: Outlook): Time | undefined {
    const demand = this.#context.demands.get(address);
    const held = this.holds.get(address);
    if (!demand) {
      if (held) this.#drop(held, "retired");
      this.known.delete(address);
      this.#openings.delete(address);
      return undefined;
    }
    const verdictOn = judge(demand, outlook.field);
    const self = verdictOn(this.#context.card);
    const isFenced = outlook.usurpers.some((card) => isCandidate(verdictOn(card)));
    if (held && isCandidate(self) && !isFenced && self.link === held.link) return this.#keep(held);
    if (held) this.#drop(held, isFenced ? "lease-unrenewed" : "ineligible");
    const at = isCandidate(self) && !isFenced ? this.#consider(demand, self, verdictOn, outlook) : undefined;
    if (at === undefined) this.#openings.delete(address);
    return at;
  }

  #keep(hold: Hold): Time | undefined {
    const rival = this.rival(hold.address);
    if (rival && beats(rival, hold.tenure)) return this.#drop(hold, "later-claim", rival.holder);
    const known = this.known.get(hold.address);
    const overruledAt = known && beats(known, hold.tenure) ? this.#overruled(hold, known) : undefined;
    if (!this.holds.has(hold.address)) return undefined;
    // One that hears nobody cannot know that it should let go.
    const isContested = rival !== undefined && !rival.peer.beacon.card.cutOff;
    const times = [overruledAt, hold.contest(rival !== undefined, isContested), hold.run(isContested)];
    const next = Math.min(...times.map((at) => at ?? Number.POSITIVE_INFINITY));
    return Number.isFinite(next) ? next : undefined;
  }

  /** A better claim is on record, and its node does not list the address. */
  #overruled(hold: Hold, known: Known): Time | undefined {
    const { clock, peers, config, card } = this.#context;
    if (known.holder === config.node) return this.#renumber(hold, known.claim, known.pinned);
    const taker = peers.get(known.holder);
    // We would not hear that node take it.
    if (!taker || card.cutOff || (taker.deadAt !== undefined && taker.deadAt < known.seenAt))
      return this.#drop(hold, known.holder ? "placed-elsewhere" : "ceded", known.holder);
    hold.overruledSince ??= clock.now;
    if (clock.now < hold.overruledSince + SETTLE_MS) return hold.overruledSince + SETTLE_MS;
    // Its silence may yet turn out to be our own deafness.
    if (taker.isAlive && clock.since(taker.heardAt) > STANDBY_HELLO_MS) return clock.now + SETTLE_MS / 10;
    return this.#renumber(hold, known.claim + 1, hold.tenure.pinned);
  }

  #consider(demand: Demand, self: Candidate, verdictOn: Judge, outlook: Outlook): Time | undefined {
    const { clock, timing, config } = this.#context;
    const { address } = demand;
    const rival = this.rival(address);
    const known = this.known.get(address);
    if (outlook.readyAt === undefined) return undefined;
    if (known?.holder === config.node && beats(known, rival)) {
      if (known.state !== "given" && clock.now < outlook.resumeAt) return outlook.resumeAt;
      return this.#take(address, self, known.claim, known.cause || "resumed");
    }

    const opening = rival
      ? outranks(self, rival, verdictOn, clock.since(outlook.readyAt))
      : known && orphaned(known, verdictOn, this.#context);
    if (!opening || self.card.cutOff) return undefined;
    const holder = rival?.holder ?? known?.holder;
    const others = outlook.peers
      .filter(({ beacon }) => beacon.node !== holder)
      .map(({ beacon }) => verdictOn(beacon.card));
    const place = inSuccession(address, [self, ...others]).indexOf(self);
    const key = `${holder} ${opening.cause}`;
    const before = this.#openings.get(address);
    const since = before?.key === key ? before.at : clock.now;
    this.#openings.set(address, { key, at: since });
    const dueAt = since + opening.afterMs + place * timing.staggerMs;
    return clock.now < dueAt
      ? dueAt
      : this.#take(address, self, Math.max(known?.claim ?? 0, rival?.claim ?? 0) + 1, opening.cause);
  }

  #take(address: Ip, { node, link }: Candidate, claim: number, cause: string): Time | undefined {
    const known = this.known.get(address);
    const rival = this.rival(address);
    const isClear = rival
      ? rival.peer.holdings.get(address)?.state === "held"
      : known?.holder !== node &&
        !this.#context.peers.get(known?.holder ?? "")?.mayLinger &&
        (known?.state === "held" || known?.state === "dropped");
    const tenure = { holder: node, claim, pinned: known?.claim === claim && known.pinned };
    const from = rival?.holder ?? (known?.holder === node ? "" : (known?.holder ?? ""));
    const hold = new Hold(this.#tools, address, { tenure, link, cause, from, mustProbe: !isClear });
    this.holds.set(address, hold);
    this.known.set(address, { ...tenure, cause, state: "held", seenAt: this.#context.clock.now });
    this.#openings.delete(address);
    return this.#keep(hold);
  }

  #renumber(hold: Hold, claim: number, pinned: boolean): undefined {
    const tenure = { holder: hold.tenure.holder, claim, pinned };
    hold.renumber(tenure);
    this.known.set(hold.address, { ...tenure, cause: hold.cause, state: "held", seenAt: this.#context.clock.now });
    return undefined;
  }

  #drop(hold: Hold, cause: string, node = ""): undefined {
    hold.end(cause, node);
    this.holds.delete(hold.address);
    return undefined;
  }

  #cleared(mac: Mac): void {
    for (const hold of this.holds.values()) {
      if (hold.phase !== "blocked" || hold.stranger?.mac !== mac) continue;
      hold.recheckNow();
      this.stir(hold.address);
    }
  }
}
