import type { Ip } from "../../../src/base/address.ts";
import { demandsOf } from "../../../src/plan/services/demands.ts";
import type { Standing } from "../../../src/plan/services/orders.ts";
import { Speaker } from "../../../src/plan/services/speaker/speaker.ts";
import type { Effect, Event } from "../../../src/plan/services/speaker/types.ts";
import { beats, type Placing, type Service, type Snapshot, type Tenure } from "../../../src/plan/services/types.ts";
import type { Card } from "../../../src/proto/beacon.ts";
import { PARTS, type Part, type State } from "./api.ts";
import { Election, LEASE } from "./election.ts";
import type { Node } from "./node.ts";

export const FENCE_SECONDS = 6;
export const LATE_EXPIRY_MS = 1100;
/** What the sockets of a frozen process hold. */
const QUEUE = 200;
const NONE = new Set<Ip>();

function isNews(placing: Placing, stored: Placing | undefined): boolean {
  if (!stored || beats(placing, stored)) return true;
  return !beats(stored, placing) && (placing.blockedBy !== stored.blockedBy || placing.pinned !== stored.pinned);
}

/** One run of buoy: what the drivers do around the speaker. */
export class Daemon {
  readonly node: Node;
  readonly speaker: Speaker;
  readonly election = new Election(this);
  view: State | undefined;
  steps = 0;
  /** When it last became ready, by true time. */
  readyAt: number | undefined;
  readonly #revisions = new Map<Part, number>();
  readonly #writing = new Set<string>();
  readonly #pending = new Set<string>();
  #queue: Event[] = [];
  #timerAt = Number.POSITIVE_INFINITY;
  #card: Card | undefined;
  #renewals = { sent: 0, stored: 0 };

  constructor(node: Node) {
    const { shape, engine } = node.world;
    this.node = node;
    this.speaker = new Speaker(
      {
        node: node.name,
        boot: Math.floor(engine.random.next() * 2 ** 32),
        preference: node.preference,
        deadAfterMs: shape.deadAfterMs ?? 200,
        fenceSeconds: shape.binds ? FENCE_SECONDS : undefined,
        announceRate: shape.announceRate,
        maxMembers: shape.maxMembers ?? 100,
        arpProxies: [],
        vips: [],
        fixedLink: false,
        strict: shape.strict,
        leaseSeconds: LEASE.durationMs / 1000,
        renewDeadlineSeconds: LEASE.deadlineMs / 1000,
      },
      node.now,
    );
  }

  get snapshot(): Snapshot {
    return this.node.world.snapshotOf(this.view);
  }

  get standing(): Standing {
    const { speaker } = this;
    const { context } = speaker;
    const heard = [context.card, ...context.living().map(({ beacon }) => beacon.card)];
    return {
      demands: context.demands,
      field: context.field(),
      living: [...heard, ...speaker.unheard],
      holderOf: (address) => speaker.holderOf(address) ?? context.demands.get(address)?.placing,
      highestClaim: (address) => speaker.highestClaim(address),
    };
  }

  start(): void {
    this.post({ kind: "host", host: this.node.facts });
    this.list(() => {
      this.node.bound.clear();
      this.#tick();
    });
  }

  list(then: () => void): void {
    const { api } = this.node.world;
    this.request(
      () => ({ state: api.state, revision: api.revision }),
      (listed) => {
        if (!listed) return this.list(then);
        this.view ??= listed.state;
        for (const part of PARTS) this.deliver(part, listed.state, listed.revision);
        // The watch goes on from the list.
        if (api.revision > listed.revision) for (const part of PARTS) this.deliver(part, api.state, api.revision);
        then();
      },
    );
  }

  request<T>(apply: () => T, done: (result: T | undefined) => void): void {
    this.node.world.api.request(this.node, apply, (result) => this.node.soon(this, () => done(result)));
  }

  deliver(part: Part, state: State, revision: number): void {
    const before = this.view;
    if (!before || revision <= (this.#revisions.get(part) ?? -1)) return;
    const isFirst = !this.#revisions.has(part);
    this.#revisions.set(part, revision);
    this.view = { ...before, [part]: state[part] };
    if (part === "placer" && (isFirst || state.placer !== before.placer)) this.election.observe(state.placer, isFirst);
    if (part === "services" || part === "backends") this.once("demands", () => this.#demand());
    if (part !== "placer") this.election.replan();
  }

  post(event: Event): void {
    if (event.kind === "frame" && !this.node.isRunning && this.#queue.length >= QUEUE) return;
    this.#queue.push(event);
    if (this.node.isRunning && event.kind === "frame" && this.#queue.length === 1) this.#step();
    else this.once("step", () => this.#step(), 0);
  }

  /** Work that many changes ask for is done once. */
  once(key: string, run: () => void, afterMs = 1): void {
    if (this.#pending.has(key)) return;
    this.#pending.add(key);
    this.node.at(this, this.node.now + afterMs, () => {
      this.#pending.delete(key);
      run();
    });
  }

  order(orders: ReadonlyMap<Ip, Tenure>, viaApi: boolean): void {
    if (!viaApi) this.post({ kind: "orders", orders });
    const { api } = this.node.world;
    for (const [address, tenure] of orders) {
      if (!viaApi && "card" in (this.speaker.sighting(tenure.holder) ?? {})) continue;
      const store = (service: Service): boolean =>
        service.ingress.includes(address) &&
        beats(tenure, service.placings.get(address)) &&
        api.replace(service, { ...service, placings: new Map([[address, { ...tenure, cause: "moved" }]]) });
      this.request(
        () => api.state.services.map(store),
        () => {},
      );
    }
  }

  /** One write for each Service at a time. Whatever comes of it, the caller looks again. */
  write(old: Service, next: Service): void {
    if (this.#writing.has(old.key)) return;
    this.#writing.add(old.key);
    this.request(
      () => this.node.world.api.replace(old, next),
      (isStored) =>
        this.node.at(this, this.node.now + (isStored ? 10 : 50), () => {
          this.#writing.delete(old.key);
          this.once("record", () => this.#record());
          this.election.replan();
        }),
    );
  }

  #demand(): void {
    const { snapshot } = this;
    const demands = demandsOf(snapshot, ({ ingress }) => ingress, NONE);
    this.post({ kind: "demands", group: "sim", demands, nodes: snapshot.nodes });
    this.once("record", () => this.#record());
  }

  #record(): void {
    for (const service of this.view?.services ?? []) {
      for (const address of service.ingress) {
        const placing = this.speaker.claims.holds.get(address)?.placing;
        if (placing && isNews(placing, service.placings.get(address)))
          this.write(service, { ...service, placings: new Map(service.placings).set(address, placing) });
      }
    }
  }

  #tick(): void {
    this.#renew();
    this.election.tick();
    this.node.at(this, this.node.now + LEASE.renewMs, () => this.#tick());
  }

  #renew(): void {
    const { api } = this.node.world;
    const { card, config } = this.speaker.context;
    const [sentAt, number] = [this.node.now, ++this.#renewals.sent];
    const lease = { card, durationSeconds: config.leaseSeconds, stamp: `${config.boot} ${number}` };
    this.#card = card;
    const store = (): boolean => {
      if (number < this.#renewals.stored) return false;
      this.#renewals.stored = number;
      api.set("leases", [...api.state.leases.filter((each) => each.card.node !== card.node), lease]);
      return true;
    };
    this.request(store, (isStored) => isStored && this.post({ kind: "renewed", sentAt }));
  }

  #step(): void {
    const { node, speaker } = this;
    const events = this.#queue;
    this.#queue = [];
    this.steps++;
    for (const effect of speaker.step(events, node.now)) this.#perform(effect);
    this.readyAt = speaker.context.card.stage === "ready" ? (this.readyAt ?? node.world.engine.now) : undefined;
    if (this.view && speaker.context.card !== this.#card) this.#renew();
    if (speaker.finished) {
      this.election.release();
      node.kill("exits");
    } else if (speaker.wakeAt < this.#timerAt) this.#arm(speaker.wakeAt);
  }

  #arm(time: number): void {
    const { node, speaker } = this;
    this.#timerAt = time;
    node.at(this, Math.max(time, node.now) + node.world.engine.random.between(0.05, 1), () => {
      if (this.#timerAt !== time) return;
      this.#timerAt = Number.POSITIVE_INFINITY;
      if (speaker.wakeAt <= node.now) this.#step();
      else if (Number.isFinite(speaker.wakeAt)) this.#arm(speaker.wakeAt);
    });
  }

  #perform(effect: Effect): void {
    const { node } = this;
    const { link, promises, shape } = node.world;
    promises.effect(node, effect);
    if (effect.kind === "frame") link.frame(node, effect.frame);
    else if (effect.kind === "ping" || effect.kind === "probe") link.ask(node, effect.address, effect.to);
    else if (effect.kind === "announce") link.announce(node, effect.address);
    else if (effect.kind === "serve" && shape.binds) node.bind(effect.address);
    else if (effect.kind === "withdraw") node.bound.delete(effect.address);
    else if (effect.kind === "changed") {
      this.once("record", () => this.#record());
      this.election.replan();
    }
  }
}
