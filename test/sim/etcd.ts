import { EtcdView, type Ledger, outsiderIn, type Snapshot } from "../../src/plan/ownership/etcd.ts";
import type { LeaseRecord, LeaseRequest, LeaseResult } from "../../src/plan/ownership/types.ts";
import { Api, type Client, DRIFT } from "./api.ts";
import { type Engine, Violation } from "./engine.ts";
import type { Timers } from "./rival.ts";

/** How often etcd looks for leases that have run out. */
const SWEEP_MS = 500;
const NO_NOTES = { unheard: undefined, move: undefined, drains: [] };

/** etcd with one election. Buoys use it through the real EtcdView, and kube-vip queues as etcd's own client does. */
export class Etcd extends Api {
  readonly #engine: Engine;
  readonly #timers: Timers;
  readonly #processes = new WeakMap<object, { readonly view: EtcdView; lease: string }>();
  /** When each lease ends. */
  readonly #leases = new Map<string, number>();
  /** Oldest first. */
  #queue: NonNullable<Snapshot["leader"]>[] = [];
  #ledger: Ledger | undefined;
  #ledgerRevision = "0";
  #revision = 0;
  #renewedAt = 0;

  constructor(engine: Engine, timers: Timers) {
    super(engine);
    this.#engine = engine;
    this.#timers = timers;
    engine.after(SWEEP_MS, () => this.#sweep());
  }

  protected override apply(client: Client, request: LeaseRequest, process?: object): LeaseResult {
    const result = process ? this.#forBuoy(client, request, process) : this.#forRival(client, request);
    this.#publish();
    return result;
  }

  get #snapshot(): Snapshot {
    const [leader] = this.#queue;
    return { leader, ledger: this.#ledger, ledgerRevision: this.#ledgerRevision, revision: BigInt(this.#revision) };
  }

  #keepAlive(lease: string): void {
    this.#leases.set(lease, this.#engine.now + this.#timers.durationSeconds * 1000);
  }

  #forBuoy({ name }: Client, request: LeaseRequest, process: object): LeaseResult {
    const { now } = this.#engine;
    const own = this.#processes.get(process) ?? { view: new EtcdView(name, this.#timers), lease: "" };
    this.#processes.set(process, own);
    if (request.action !== "read") {
      if (EtcdView.needsLease(request)) {
        if (!this.#leases.has(own.lease)) own.lease = `${name}${++this.#revision}`;
        this.#keepAlive(own.lease);
      }
      const write = own.view.plan(request, { key: own.lease, lease: own.lease }, `${++this.#revision}`);
      const [before, revision] = [this.#snapshot, `${this.#revision}`];
      if (!write || write.base.leader?.revision !== before.leader?.revision) return { outcome: "conflict" };
      if (write.base.ledgerRevision !== before.ledgerRevision) return { outcome: "conflict" };
      if (request.action !== "note") this.#checkTaking(name, before);
      if (write.candidate === "remove") this.#queue.shift();
      else if (write.candidate !== "keep") this.#queue[0] = { ...write.candidate, revision };
      this.#ledger = write.ledger;
      this.#ledgerRevision = revision;
    }
    const snapshot = this.#snapshot;
    const ends = this.#leases.get(outsiderIn(snapshot)?.lease ?? "");
    const granted = this.#timers.durationSeconds;
    const life = ends === undefined ? undefined : { left: Math.max(0, Math.floor((ends - now) / 1000)), granted };
    return { outcome: "ok", record: own.view.see(snapshot, life, now, now) };
  }

  #checkTaking(name: string, { leader, ledger }: Snapshot): void {
    const { now } = this.#engine;
    const isYoung = now - this.#renewedAt < this.#timers.durationSeconds * 1000 * (1 - DRIFT);
    if (leader && leader.value !== name && (isYoung || leader.lease !== ledger?.lease))
      throw new Violation("a Lease is never taken early", `${name} took it from ${leader.value}`);
    this.#renewedAt = now;
  }

  /** The rival speaks client-go's words. It is told of a Lease that never expires until its own key leads. */
  #forRival({ name }: Client, request: LeaseRequest): LeaseResult {
    const revision = `${++this.#revision}`;
    if (request.action === "release") {
      this.#queue = this.#queue.filter(({ key }) => key !== name);
    } else {
      this.#keepAlive(name);
      if (!this.#queue.some(({ key }) => key === name))
        this.#queue.push({ key: name, value: name, lease: name, revision });
    }
    const record = { ...this.#summary(), stamp: revision };
    return request.action === "hold" && record.holder !== name ? { outcome: "conflict" } : { outcome: "ok", record };
  }

  #summary(): LeaseRecord {
    const { durationSeconds } = this.#timers;
    const notes = this.#ledger?.notes ?? NO_NOTES;
    return { version: "", holder: this.#queue[0]?.value ?? "", durationSeconds, stamp: "", byBuoy: false, notes };
  }

  /** A new leader gives every lease its whole time again, so none ends during an outage. */
  #sweep(): void {
    for (const [lease, ends] of this.#leases) {
      if (this.down + this.stalled > 0) this.#keepAlive(lease);
      else if (ends <= this.#engine.now) this.#leases.delete(lease);
    }
    const left = this.#queue.filter(({ lease }) => this.#leases.has(lease));
    if (left.length < this.#queue.length) this.#revision++;
    this.#queue = left;
    this.#publish();
    this.#engine.after(SWEEP_MS, () => this.#sweep());
  }

  #publish(): void {
    const [engine, before, record] = [this.#engine, this.record, this.#summary()];
    this.record = record;
    if (record.holder === (before?.holder ?? "") && record.notes.unheard?.stamp === before?.notes.unheard?.stamp)
      return;
    engine.note(`etcd: "${record.holder}" leads`);
    for (const watcher of this.watchers)
      if (engine.random.chance(0.9)) engine.after(engine.random.between(1, 5 + this.slowMs), watcher);
  }
}
