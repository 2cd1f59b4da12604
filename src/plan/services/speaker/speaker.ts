import type { Ip, Mac } from "../../../base/address.ts";
import type { Card, Stage } from "../../../proto/beacon.ts";
import { NEVER } from "../../ownership/clock.ts";
import type { Time } from "../../ownership/types.ts";
import { isSameDemand } from "../demands.ts";
import type { Sighting } from "../members.ts";
import { type Demand, later, ORDERED, type Tenure } from "../types.ts";
import { Claims, type Outlook } from "./claims.ts";
import { Context } from "./context.ts";
import { Herald } from "./herald.ts";
import { Roster } from "./roster.ts";
import { Seat } from "./seat.ts";
import type { Effect, Event, HostFacts, SpeakerConfig } from "./types.ts";
import { graceFor, Voice } from "./voice.ts";
import { Watch } from "./watch.ts";

/** Time to hear everyone, and at most how long to wait for a list that does not come. */
const JOIN = { rollCallsMs: [0, 50, 100], ms: 150, atMostMs: 1000 };
/** With nobody to take them, addresses are dropped after this. */
const LEAVE_MS = 700;
/** A request may get through before the watches have caught up with what the placer did meanwhile. */
const CATCH_UP_MS = 3000;

/** Holds this node's share of the Services' addresses. It has no I/O and no clock: events and the time go in, effects come out. */
export class Speaker {
  readonly context: Context;
  readonly claims: Claims;
  finished = false;
  readonly #voice: Voice;
  readonly #herald: Herald;
  readonly #watch: Watch;
  readonly #roster: Roster;
  readonly #seat: Seat;
  #isStarted = false;
  #stage: Stage = "out";
  #stageAt: Time;
  #joinedAt: Time = Number.POSITIVE_INFINITY;
  #rollCalls = 0;
  #renewedAt: Time = NEVER;
  #extendedAt: Time = NEVER;
  /** When our Lease was last renewed after it had expired. */
  #revivedAt: Time = NEVER;

  constructor(config: SpeakerConfig, now: Time) {
    const context = new Context(config, now);
    const [voice, herald, watch] = [new Voice(context), new Herald(context), new Watch(context)];
    this.context = context;
    this.claims = new Claims(context, voice, herald);
    this.#voice = voice;
    this.#herald = herald;
    this.#watch = watch;
    this.#roster = new Roster({ context, claims: this.claims, voice, herald, watch });
    this.#seat = new Seat(context);
    this.#stageAt = now;
  }

  get wakeAt(): Time {
    return this.context.clock.wakeAt;
  }

  /** Members that renew their Leases and that this node does not hear. */
  get unheard(): readonly Card[] {
    return this.isSpare ? [] : this.#roster.unheard;
  }

  get isSpare(): boolean {
    return this.#seat.isSpare;
  }

  /** The link on which to answer for an address. After a pause there is none, until a step has read what came meanwhile. */
  answersOn(address: Ip, now: Time): string | undefined {
    return now - this.wakeAt < this.context.timing.pauseMs ? this.#herald.served.get(address) : undefined;
  }

  /** Who has the address now, of this node and those that it hears. */
  holderOf(address: Ip): Tenure | undefined {
    return later<Tenure>(this.claims.holds.get(address)?.tenure, this.claims.rival(address));
  }

  highestClaim(address: Ip): number {
    return this.claims.known.get(address)?.claim ?? 0;
  }

  sighting(node: string): Sighting {
    const { config, card, peers } = this.context;
    const peer = peers.get(node);
    if (node === config.node) return { card };
    if (!peer || config.strict) return undefined;
    return peer.deadAt === undefined ? (card.cutOff ? undefined : { card: peer.beacon.card }) : { deadAt: peer.deadAt };
  }

  step(events: readonly Event[], now: Time): Effect[] {
    const { context } = this;
    const { clock, config } = context;
    const lateMs = now - clock.wakeAt;
    clock.now = now;
    clock.wakeAt = Number.POSITIVE_INFINITY;
    context.effects = [];
    // The others may have taken over, and the frames that said so may have overflowed their queue.
    if (lateMs > 0.6 * graceFor(config) && this.#stage !== "out") this.#join("paused");
    for (const event of events) this.#handle(event);
    if (this.#stage !== "out") this.#watch.run();
    this.#advance();
    if (this.#roster.hasChanged()) {
      this.claims.stirAll();
      context.emit({ kind: "changed" });
    }
    this.claims.run(() => this.#outlook());
    if (this.#stage === "leaving") this.#leave();
    this.#extend();
    this.#herald.run();
    if (this.#isStarted && context.host.meeting) this.#voice.run();
    return context.effects;
  }

  #handle(event: Event): void {
    const { context, claims } = this;
    switch (event.kind) {
      case "host":
        this.#onHost(event.host);
        break;
      case "demands":
        if (event.nodes !== context.nodes) claims.stirAll();
        context.nodes = event.nodes;
        this.#voice.group = event.group;
        this.#onDemands(event.demands);
        break;
      case "frame":
        if (this.#stage !== "out") this.#roster.onFrame(event.frame, event.mac);
        break;
      case "answer":
      case "announcement":
        this.#onNeighbour(event.kind, event.address, event.mac);
        break;
      case "introduce":
        this.#voice.owe("beacon");
        break;
      case "renewed":
        if (context.clock.since(this.#renewedAt) > context.config.leaseSeconds * 1000)
          this.#revivedAt = context.clock.now;
        this.#renewedAt = Math.max(this.#renewedAt, event.sentAt);
        break;
      case "roll":
        context.drains.merge(event.drains);
        this.#roster.onRoll(event.living, this.#joinedAt);
        if (this.#stage === "out" && this.#seat.isWorthTrying()) this.#join("started");
        break;
      case "orders":
        for (const [address, tenure] of event.orders) claims.given(address, tenure, "moved");
        this.#voice.order(event.orders);
        break;
      case "drain":
        context.drains.order(event.drain);
        break;
      case "stripped":
        this.#restore(event.address);
        break;
      case "stop":
        if (this.#stage !== "leaving" && !this.finished) this.#enter("leaving");
        break;
    }
  }

  #enter(stage: Stage): void {
    this.#stage = stage;
    this.#stageAt = this.context.clock.now;
  }

  #join(cause: string): void {
    const { clock, peers, host } = this.context;
    this.claims.dropAll(cause);
    this.#watch.reset();
    if (this.#stage === "leaving" || this.finished) return;
    // Their silence while we were away says nothing.
    for (const peer of peers.values()) if (peer.isAlive) peer.heardAt = clock.now;
    this.#rollCalls = 0;
    this.#enter(this.#isStarted && host.meeting ? "joining" : "out");
    // A node that is out reads no frames.
    this.#joinedAt = this.#stage === "out" ? Number.POSITIVE_INFINITY : clock.now;
  }

  #onHost(host: HostFacts): void {
    const before = this.context.host.meeting;
    this.context.host = host;
    if (before?.name !== host.meeting?.name) this.#join("link-lost");
    else if (before?.mac !== host.meeting?.mac)
      for (const [address, link] of [...this.#herald.served]) this.#herald.announce(address, link);
    this.#voice.owe("beacon");
  }

  #onDemands(demands: ReadonlyMap<Ip, Demand>): void {
    const { context, claims } = this;
    const before = context.demands;
    context.demands = demands;
    for (const address of before.keys()) if (!demands.has(address)) claims.stir(address);
    for (const [address, demand] of demands) {
      const old = before.get(address);
      if (old && isSameDemand(old, demand)) continue;
      claims.stir(address);
      if (demand.placing && demand.placing !== old?.placing)
        claims.given(address, demand.placing, demand.placing.cause === ORDERED ? "moved" : demand.placing.cause);
      if (old || context.card.cutOff) continue;
      for (const { beacon, holdings } of context.listers.get(address) ?? []) {
        const entry = holdings.get(address);
        if (entry) claims.heard(beacon.node, entry);
      }
    }
    if (this.#isStarted) return;
    this.#isStarted = true;
    this.#join("started");
  }

  #onNeighbour(kind: "answer" | "announcement", address: Ip, mac: Mac): void {
    const { context, claims } = this;
    if (kind === "answer") this.#watch.answered(address, mac);
    const hold = claims.holds.get(address);
    if (!hold || context.config.arpProxies.includes(mac)) return;
    const isMember = [...context.peers.values()].some((peer) => peer.mac === mac);
    hold.heard(mac, isMember);
    claims.stir(address);
  }

  #restore(address: Ip): void {
    const link = this.#herald.served.get(address);
    if (link === undefined) return;
    this.context.emit({ kind: "serve", address, link });
    this.#herald.announce(address, link);
  }

  #advance(): void {
    const { context } = this;
    const { clock, config, host, card } = context;
    if (this.#stage === "joining" && this.#seat.isRefused()) {
      context.peers.clear();
      context.listers.clear();
      this.#watch.reset();
      this.#enter("out");
    }
    if (this.#stage === "joining") {
      if (clock.due(this.#stageAt + (JOIN.rollCallsMs[this.#rollCalls] ?? Number.POSITIVE_INFINITY))) {
        context.rollCall = true;
        this.#rollCalls++;
      }
      const knowsAll = context.living().every(({ isKnown }) => isKnown);
      if (clock.due(this.#stageAt + (knowsAll ? JOIN.ms : JOIN.atMostMs))) this.#enter("ready");
    }
    if (this.#stage === "ready") this.#seat.take();
    const fresh = !clock.due(this.#renewedAt + config.renewDeadlineSeconds * 1000);
    const [stage, { cutOff }] = [this.#stage, this.#watch];
    if (card.stage === stage && card.fresh === fresh && card.cutOff === cutOff && card.links === host.links) return;
    context.card = { ...card, stage, fresh, cutOff, links: host.links };
    // The neighbours may have heard of other holders meanwhile.
    if (card.cutOff && !cutOff) this.#herald.repeatAll();
  }

  #outlook(): Outlook {
    const { context } = this;
    const { card, config } = context;
    const unheard = this.unheard.filter(({ node }) => !context.peers.get(node)?.isAlive || card.cutOff);
    return {
      field: context.field(),
      peers: context.living().filter((peer) => peer.beacon.card.stage === "ready" && !this.#watch.isSilent(peer)),
      readyAt: this.#stage === "ready" ? this.#stageAt : undefined,
      usurpers: card.fresh ? [] : config.strict ? [card] : unheard,
      resumeAt: unheard.length > 0 ? this.#revivedAt + CATCH_UP_MS : NEVER,
    };
  }

  #leave(): void {
    const { context, claims } = this;
    const hasHeirs = context.living().some(({ beacon }) => beacon.card.stage === "ready");
    if (hasHeirs && claims.holds.size > 0 && !context.clock.due(this.#stageAt + LEAVE_MS)) return;
    claims.dropAll("stopping");
    this.#enter("out");
    this.#advance();
    this.finished = true;
  }

  /** Each extension is an event to every netlink listener on the host, so it is done seldom. */
  #extend(): void {
    const { clock, config, emit } = this.context;
    if (config.fenceSeconds === undefined || !clock.dueSoon(this.#extendedAt + (config.fenceSeconds * 1000) / 3))
      return;
    this.#extendedAt = clock.now;
    for (const [address, link] of this.#herald.served) emit({ kind: "serve", address, link });
  }
}
