import type { LeaseRecord, LeaseRequest, LeaseResult } from "../../src/plan/ownership/types.ts";
import { type Engine, Violation } from "./engine.ts";

const TIMEOUT_MS = 3000;
/** The most by which a simulated clock runs fast or slow. */
export const DRIFT = 0.005;

export interface Client {
  readonly name: string;
  readonly byBuoy: boolean;
  readonly durationSeconds: number;
  /** How many faults keep it from the API. */
  apiFaults: number;
  /** Another for each start of a buoy's process. */
  readonly machine?: object;
}

/** An API server with one Lease. It also checks that nobody breaks client-go's rules. */
export class Api {
  record: LeaseRecord | undefined;
  /** Requests are refused. */
  down = 0;
  /** Requests hang, and some of them take effect long after their time-out. */
  stalled = 0;
  /** The most that a request, and then its answer, is delayed. */
  slowMs = 0;
  readonly watchers: (() => void)[] = [];
  readonly #engine: Engine;
  #version = 0;
  #renewedAt = 0;

  constructor(engine: Engine) {
    this.#engine = engine;
  }

  request(client: Client, request: LeaseRequest, done: (result: LeaseResult) => void): void {
    const engine = this.#engine;
    const process = client.machine;
    const delay = (): number => engine.random.between(1, 5 + this.slowMs);
    const fail = (ms: number): void => engine.after(ms, () => done({ outcome: "failed" }));
    if (this.down > 0 || client.apiFaults > 0) {
      fail(engine.random.chance(0.5) ? 1 : TIMEOUT_MS);
    } else if (this.stalled > 0) {
      if (engine.random.chance(0.3))
        engine.after(engine.random.between(0, 7000), () => this.apply(client, request, process));
      fail(TIMEOUT_MS);
    } else {
      const [there, back] = [delay(), delay()];
      if (there + back > TIMEOUT_MS) fail(TIMEOUT_MS);
      engine.after(there, () => {
        const result = this.apply(client, request, process);
        if (there + back <= TIMEOUT_MS) engine.after(back, () => done(result));
      });
    }
  }

  protected apply(client: Client, request: LeaseRequest, _process?: object): LeaseResult {
    const engine = this.#engine;
    const before = this.record;
    if (request.action === "read") return { outcome: "ok", record: before };
    if (request.base?.version !== before?.version) return { outcome: "conflict" };
    const version = String(++this.#version);
    const { action, notes } = request;
    if (before && action === "note") {
      this.record = { ...before, version, notes };
    } else {
      const others = before !== undefined && before.holder !== "" && before.holder !== client.name;
      if (
        others &&
        (action === "release" || engine.now - this.#renewedAt < before.durationSeconds * 1000 * (1 - DRIFT))
      ) {
        throw new Violation("a Lease is never taken early", `${client.name} took it from ${before.holder}`);
      }
      const holder = action === "hold" ? client.name : (request.heir ?? "");
      const durationSeconds = holder === "" ? 1 : client.durationSeconds;
      this.record = {
        version,
        holder,
        durationSeconds,
        stamp: version,
        byBuoy: client.byBuoy && holder !== "",
        notes,
      };
      this.#renewedAt = engine.now;
    }
    if (this.record.holder !== before?.holder || notes.unheard?.stamp !== before.notes.unheard?.stamp) {
      engine.note(`Lease: "${this.record.holder}"${notes.unheard ? `, unheard by ${notes.unheard.node}` : ""}`);
      for (const watcher of this.watchers)
        if (engine.random.chance(0.9)) engine.after(engine.random.between(1, 5 + this.slowMs), watcher);
    }
    return { outcome: "ok", record: this.record };
  }
}
