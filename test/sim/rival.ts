import type { LeaseRecord, LeaseResult } from "../../src/plan/ownership/types.ts";
import type { Api, Client } from "./api.ts";
import type { Engine } from "./engine.ts";
import { type Link, Station } from "./link.ts";

export interface Timers {
  readonly durationSeconds: number;
  readonly deadlineSeconds: number;
  readonly retrySeconds: number;
}

const ANNOUNCE_MS = 3000;
const NO_NOTES = { unheard: undefined, move: undefined, drains: [] };

/** kube-vip: client-go's elector, a permanent address, and an announcement every 3 s. */
export class Rival extends Station implements Client {
  readonly byBuoy = false;
  readonly durationSeconds: number;
  apiFaults = 0;
  running = false;
  readonly #engine: Engine;
  readonly #link: Link;
  readonly #api: Api;
  readonly #timers: Timers;
  #life = 0;
  #seen: { readonly record: LeaseRecord | undefined; readonly at: number } | undefined;
  #renewedAt = 0;

  constructor(engine: Engine, link: Link, api: Api, timers: Timers) {
    super(link, "kube-vip");
    this.#engine = engine;
    this.#link = link;
    this.#api = api;
    this.#timers = timers;
    this.durationSeconds = timers.durationSeconds;
  }

  start(): void {
    if (this.running) return;
    this.#engine.note("kube-vip starts");
    this.running = true;
    this.hasVip = false;
    this.#seen = undefined;
    this.#poll();
    this.#every(ANNOUNCE_MS, () => this.hasVip && this.#link.announce(this));
    this.#every(100, () => {
      if (this.hasVip && this.#engine.now - this.#renewedAt > this.#timers.deadlineSeconds * 1000) this.#lead(false);
    });
  }

  /** Leaves the address behind. */
  kill(): void {
    this.#engine.note("kube-vip ends");
    this.running = false;
    this.#life++;
  }

  stop(): void {
    if (!this.running) return;
    const base = this.#seen?.record;
    if (base?.holder === this.name)
      this.#api.request(this, { action: "release", sentAt: 0, base, notes: base.notes }, () => {});
    this.#lead(false);
    this.kill();
  }

  #poll(): void {
    const engine = this.#engine;
    const again = (): void => {
      const jitter = this.hasVip ? 1 : engine.random.between(1, 2.2);
      engine.after(
        this.#timers.retrySeconds * 1000 * jitter,
        this.#whileAlive(() => this.#poll()),
      );
    };
    const onRead = (result: LeaseResult): unknown => {
      if (result.outcome !== "ok") return again();
      const base = result.record;
      this.#seen = {
        record: base,
        at: this.#seen && this.#seen.record?.stamp === base?.stamp ? this.#seen.at : engine.now,
      };
      const others = base !== undefined && base.holder !== "" && base.holder !== this.name;
      if (others && engine.now < this.#seen.at + base.durationSeconds * 1000) return again();
      const sentAt = engine.now;
      const onWritten = (written: LeaseResult): void => {
        if (written.outcome === "ok" && engine.now - sentAt < this.#timers.deadlineSeconds * 1000) {
          this.#seen = { record: written.record, at: engine.now };
          this.#renewedAt = sentAt;
          this.#lead(true);
        }
        again();
      };
      return this.#api.request(
        this,
        { action: "hold", sentAt, base, notes: base?.notes ?? NO_NOTES },
        this.#whileAlive(onWritten),
      );
    };
    this.#api.request(this, { action: "read", sentAt: 0 }, this.#whileAlive(onRead));
  }

  #lead(leads: boolean): void {
    if (leads === this.hasVip) return;
    this.#engine.note(`kube-vip ${leads ? "adds" : "removes"} the address`);
    this.hasVip = leads;
    this.changedAt = this.#engine.now;
  }

  #every(ms: number, work: () => void): void {
    this.#engine.after(
      ms,
      this.#whileAlive(() => {
        work();
        this.#every(ms, work);
      }),
    );
  }

  #whileAlive<A extends unknown[]>(work: (...args: A) => void): (...args: A) => void {
    const life = this.#life;
    return (...args) => {
      if (life === this.#life) work(...args);
    };
  }
}
