import { ApiError } from "../kube/api-error.ts";
import { type LeaseApi, type LeaseObject, microTime } from "../kube/lease.ts";
import { onAbort } from "../kube/waiting.ts";
import type { Problem } from "../plan/services/types.ts";

const MIN_GAP_MS = 100;
/** After etcd loses its leader, one write hangs for 7 s while later ones succeed. */
const TIMEOUT_MS = 2000;

export interface LeaseTimers {
  readonly leaseSeconds: number;
  readonly deadlineSeconds: number;
  readonly retrySeconds: number;
}

export interface LeaseKeeperOptions {
  readonly api: LeaseApi;
  /** For messages. */
  readonly name: string;
  readonly node: string;
  readonly timers: LeaseTimers;
  /** What to write beside the others' annotations. */
  annotate(existing: LeaseObject["annotations"], renewTime: string): LeaseObject["annotations"];
  /** A new version has been seen. */
  onLease?(lease: LeaseObject | undefined): void;
  /** A write of ours, sent then, has succeeded. */
  onRenewed(sentAt: number): void;
}

/** Stands for a Lease by client-go's rules, and renews it while it is ours. It never takes one early. */
export class LeaseKeeper {
  lease: LeaseObject | undefined;
  problem: Problem | undefined;
  /** Counts the spells for which the Lease has been ours without a break. */
  term = 0;
  readonly #options: LeaseKeeperOptions;
  #changedAt = Number.NEGATIVE_INFINITY;
  #heardAt = Number.NEGATIVE_INFINITY;
  #renewedAt = Number.NEGATIVE_INFINITY;
  #isHurried = false;
  #wake: (() => void) | undefined;

  constructor(options: LeaseKeeperOptions) {
    this.#options = options;
  }

  get isOurs(): boolean {
    const { node, timers } = this.#options;
    return this.lease?.holder === node && performance.now() - this.#renewedAt < timers.deadlineSeconds * 1000;
  }

  /** Renews now, since there is something new to say. */
  hurry(): void {
    this.#isHurried = true;
    this.#wake?.();
  }

  /** What a watch has seen. Our own writes come back through it, and may be older than what we have. */
  observe(lease: LeaseObject | undefined): void {
    if (this.isOurs && lease?.holder === this.#options.node && lease.renewTime !== this.lease?.renewTime) return;
    if (this.isOurs && lease && this.lease && lease.transitions < this.lease.transitions) return;
    const wasOurs = this.isOurs;
    this.#see(lease);
    if (!wasOurs && this.#mayTake()) this.hurry();
  }

  async run(signal: AbortSignal): Promise<void> {
    const retryMs = this.#options.timers.retrySeconds * 1000;
    while (!signal.aborted) {
      const beganAt = performance.now();
      this.#isHurried = false;
      const isRaced = await this.#attempt(signal);
      await this.#sleep(MIN_GAP_MS, signal, false);
      const untilExpiry = this.isOurs || this.problem ? retryMs : this.#expiresAt() - beganAt;
      if (!isRaced && !this.#isHurried)
        await this.#sleep(beganAt + Math.min(retryMs, untilExpiry) - performance.now(), signal, true);
    }
  }

  /** Call it once `run` has ended. With an heir, the Lease is never free for a waiting kube-vip to take. */
  async release(heir: string | undefined, timeoutMs: number): Promise<void> {
    const { api, node } = this.#options;
    this.#renewedAt = Number.NEGATIVE_INFINITY;
    if (this.lease?.holder !== node) return;
    try {
      const lease = await api.read(timeoutMs);
      if (lease?.holder === node) await api.write(lease, this.#next(lease, heir ?? ""), timeoutMs);
    } catch (error) {
      // It will expire instead.
      if (!(error instanceof ApiError)) throw error;
    }
  }

  #see(lease: LeaseObject | undefined): void {
    const before = this.lease;
    this.#heardAt = performance.now();
    if (lease?.holder !== before?.holder || lease?.renewTime !== before?.renewTime) this.#changedAt = this.#heardAt;
    this.lease = lease;
    if (lease?.version !== before?.version) this.#options.onLease?.(lease);
  }

  #expiresAt(): number {
    return this.#changedAt + (this.lease?.durationSeconds ?? 0) * 1000;
  }

  #mayTake(): boolean {
    return !this.lease?.holder || this.lease.holder === this.#options.node || performance.now() >= this.#expiresAt();
  }

  #next(base: LeaseObject | undefined, holder: string): Omit<LeaseObject, "version" | "raw"> {
    const { timers, annotate } = this.#options;
    const now = microTime(Date.now());
    const isSame = base?.holder === holder;
    return {
      holder,
      durationSeconds: holder ? timers.leaseSeconds : 1,
      acquireTime: isSame ? base.acquireTime : now,
      renewTime: now,
      transitions: (base?.transitions ?? 0) + Number(base !== undefined && !isSame && holder !== ""),
      annotations: annotate(base?.annotations ?? {}, now),
    };
  }

  /** Returns whether it lost a race, and should look again at once. */
  async #attempt(signal: AbortSignal): Promise<boolean> {
    const { api, node, timers, name, onRenewed } = this.#options;
    try {
      // While a watch keeps us up to date, standing by costs no request.
      if (performance.now() - this.#heardAt > 2 * timers.retrySeconds * 1000)
        this.#see(await api.read(TIMEOUT_MS, signal));
      if (this.#mayTake()) {
        const [sentAt, wasOurs] = [performance.now(), this.isOurs];
        const lease = await api.write(this.lease, this.#next(this.lease, node), TIMEOUT_MS, signal);
        if (!wasOurs || !this.isOurs) this.term++;
        this.#renewedAt = sentAt;
        this.#see(lease);
        onRenewed(sentAt);
      }
      this.problem = undefined;
      return false;
    } catch (error) {
      if (signal.aborted) return false;
      if (!(error instanceof ApiError)) throw error;
      this.#heardAt = Number.NEGATIVE_INFINITY;
      if (error.status !== 409)
        this.problem = {
          id: "lease-unavailable",
          message: `cannot use the Lease ${name}: ${error.message}`,
          fix: error.fix,
        };
      return error.status === 409;
    }
  }

  #sleep(ms: number, signal: AbortSignal, isLight: boolean): Promise<void> {
    return new Promise((resolve) => {
      const finish = (): void => {
        clearTimeout(timer);
        unsubscribe();
        this.#wake = undefined;
        resolve();
      };
      const timer = setTimeout(finish, signal.aborted ? 0 : Math.max(0, ms));
      const unsubscribe = onAbort(signal, finish);
      this.#wake = isLight ? finish : undefined;
    });
  }
}
