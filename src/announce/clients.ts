import { randomInt } from "node:crypto";
import type { Ip } from "../base/address.ts";
import type { Connection } from "../base/network.ts";
import type { Connections } from "../linux/connections.ts";
import type { Explanation } from "../plan/ownership/explain.ts";
import { type ConnectionList, encodeConnections } from "../proto/connections.ts";
import { courteously, resetAll } from "./resets.ts";

const MAX_CONNECTIONS = 8192;
/** The kernel walks its whole TCP table for a listing, so a slow listing is made less often. */
const LIST = { everyMs: 2000, cpuShare: 0.002, atLeastEveryMs: 30_000 };
/** An unchanged list is sent again for members that have started since. */
const REPEAT_MS = 10_000;
/** After a takeover: once neighbours have our first announcement, and once more after the burst. */
const TICKLE_AT_MS = [10, 1200];
/** Paces frames and ACKs, so that neither a peer's queue nor our own hellos suffer. */
const BATCH = { frames: 16, tickles: 200, gapMs: 5 };

type Task = "list" | "reset" | "send";

export interface ClientsOptions {
  readonly connections: Connections;
  readonly vips: readonly Ip[];
  /** Those that are passed on to other servers, and so have no socket here. */
  readonly forwarded?: () => readonly Connection[];
  toMembers(frame: Buffer): void;
}

/**
 * Keeps clients from waiting on connections that a move has broken. A holder that lets go resets them. For a holder
 * that dies, its successor has their list, and prods each client into sending a segment that draws a reset.
 */
export class Clients {
  readonly #failures = new Map<Task, Explanation>();
  readonly #options: ClientsOptions;
  readonly #timers = new Set<NodeJS.Timeout>();
  #heldAt: number | undefined;
  #shared = { key: "", at: 0 };
  #known: { round: number; connections: Connection[] } = { round: -1, connections: [] };

  constructor(options: ClientsOptions) {
    this.#options = options;
  }

  get warning(): Explanation | undefined {
    return [...this.#failures.values()][0];
  }

  heard({ round, connections }: ConnectionList): void {
    const ours = connections.filter(({ local }) => this.#options.vips.includes(local));
    // The same hosts may share another VIP, whose lists must not replace ours.
    if (ours.length === 0) return;
    if (this.#heldAt !== undefined) {
      // The last holder's parting list.
      if (performance.now() - this.#heldAt < LIST.everyMs && this.#timers.size < 256) this.#tickleSoon(ours);
      return;
    }
    if (round !== this.#known.round) this.#known = { round, connections: [] };
    this.#known.connections.push(...ours.slice(0, MAX_CONNECTIONS - this.#known.connections.length));
  }

  holding(holds: boolean): void {
    if (holds === (this.#heldAt !== undefined)) return;
    this.close();
    this.#heldAt = holds ? performance.now() : undefined;
    if (!holds) return;
    this.#tickleSoon(this.#known.connections);
    this.#known = { round: -1, connections: [] };
    this.#shared = { key: "", at: 0 };
    this.#after(LIST.everyMs, () => this.#keepSharing());
  }

  /** Resets while the address is still there to send from. Clients that come back before `withdraw` are passed on. */
  resetAround(withdraw: () => void): void {
    const { connections, vips } = this.#options;
    this.#guarded("reset", () => resetAll(connections, vips));
    withdraw();
    // After the hello that hands over.
    setImmediate(() =>
      this.#guarded("list", () => {
        const left = this.#list();
        if (left.length === 0) return;
        this.#share(left, Number.POSITIVE_INFINITY);
        connections.reset(vips);
      }),
    );
  }

  close(): void {
    for (const timer of this.#timers) clearTimeout(timer);
    this.#timers.clear();
  }

  #keepSharing(): void {
    const began = performance.now();
    this.#guarded("list", () => {
      const connections = this.#list();
      const key = connections.map(({ remote, remotePort, localPort }) => `${remote} ${remotePort} ${localPort}`).join();
      if (key === "" || (key === this.#shared.key && began - this.#shared.at < REPEAT_MS)) return;
      this.#shared = { key, at: began };
      this.#share(connections, BATCH.frames);
    });
    const affordableMs = (performance.now() - began) / LIST.cpuShare;
    this.#after(Math.min(Math.max(LIST.everyMs, affordableMs), LIST.atLeastEveryMs), () => this.#keepSharing());
  }

  #list(): Connection[] {
    const { connections, vips, forwarded } = this.#options;
    return [...connections.list(vips), ...(forwarded?.() ?? [])]
      .filter(({ remote }) => !vips.includes(remote))
      .slice(0, MAX_CONNECTIONS);
  }

  #share(connections: readonly Connection[], batch: number): void {
    this.#paced(encodeConnections({ round: randomInt(2 ** 32), connections }), batch, this.#options.toMembers);
  }

  #tickleSoon(connections: readonly Connection[]): void {
    if (connections.length === 0) return;
    const tickle = (connection: Connection): unknown => this.#options.connections.tickle(connection);
    for (const ms of TICKLE_AT_MS) this.#after(ms, () => this.#paced(connections, BATCH.tickles, tickle));
  }

  #paced<T>(items: readonly T[], batch: number, send: (item: T) => unknown): void {
    this.#guarded("send", () => {
      for (const item of items.slice(0, batch)) send(item);
      if (items.length > batch) this.#after(BATCH.gapMs, () => this.#paced(items.slice(batch), batch, send));
    });
  }

  #after(ms: number, work: () => void): void {
    const timer = setTimeout(() => {
      this.#timers.delete(timer);
      work();
    }, ms);
    this.#timers.add(timer);
  }

  /** A warning stands until the same task succeeds. */
  #guarded(task: Task, work: () => void): void {
    const failure = courteously(work);
    if (failure) this.#failures.set(task, failure);
    else this.#failures.delete(task);
  }
}
