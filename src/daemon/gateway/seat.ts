import type { Ip } from "../../base/address.ts";
import { messageOf, OperatorError } from "../../base/errors.ts";
import type { Log } from "../../base/log.ts";
import type { Tunnel } from "../../config/kube-vip/tunnels.ts";
import type { AddressStatus } from "../../elect/status.ts";
import type { LeaseApi } from "../../kube/lease.ts";
import { pause, within } from "../../kube/waiting.ts";
import { SystemError } from "../../linux/errors.ts";
import type { Opening } from "../../plan/services/gateway.ts";
import type { Problem } from "../../plan/services/types.ts";
import { LeaseKeeper, type LeaseTimers } from "../../services/lease-keeper.ts";
import { Narrator } from "../narrator.ts";
import { type Kernel, TunnelEnd } from "./end.ts";

const TEND_MS = 500;
const RELEASE_MS = 700;
/** Long enough for another node to take the Lease. */
const AFTER_FAULT_MS = 10_000;

export interface SeatOptions extends Kernel {
  readonly api: LeaseApi;
  readonly lease: string;
  readonly annotations: Readonly<Record<string, string>>;
  readonly node: string;
  readonly timers: LeaseTimers;
  readonly log: Log;
}

/** What the tunnels are to carry, and why this node should not have them, if it should not. */
export interface Load extends Opening {
  readonly unfit: Problem | undefined;
}

export function unheld(address: Ip, node: string, { id, message, fix }: Problem): AddressStatus {
  return {
    ...{ address, holder: null, since: null, why: message, reason: id, fix: fix || null, successor: null },
    ...{ confirmed: null, decidedBy: "gateway", claim: null, members: [], drained: [], warnings: [] },
    local: { node, state: "blocked", interface: "" },
  };
}

/** Tunnels that one Lease decides. The nodes share each key, so only the Lease's holder may have the link at all. */
export class Seat {
  readonly narrator: Narrator;
  load: Load;
  readonly #options: SeatOptions;
  readonly #ends: readonly TunnelEnd[];
  readonly #keeper: LeaseKeeper;
  readonly #ending = new AbortController();
  #running: Promise<unknown> = Promise.resolve();
  #until = 0;
  #fault: Problem | undefined;
  #obstacle: Problem | undefined;
  #wake = (): void => {};

  constructor(tunnels: readonly Tunnel[], load: Load, options: SeatOptions) {
    const { api, lease, node, timers, annotations, log } = options;
    this.load = load;
    this.#options = options;
    this.narrator = new Narrator(log);
    this.#ends = tunnels.map((tunnel) => new TunnelEnd(tunnel, options));
    this.#keeper = new LeaseKeeper({
      ...{ api, name: lease, node, timers },
      annotate: (existing) => ({ ...annotations, ...existing }),
      onRenewed: (sentAt) => {
        this.#until = sentAt + timers.deadlineSeconds * 1000;
        this.#wake();
      },
    });
  }

  get holds(): boolean {
    return this.#keeper.isOurs && this.#ends.every(({ isUp }) => isUp);
  }

  start(onError: (error: unknown) => void): void {
    const { signal } = this.#ending;
    const watching = this.#options.api.follow((lease) => this.#keeper.observe(lease), signal);
    this.#running = Promise.all([watching, this.#run(signal, onError)]).catch(onError);
  }

  async stop(): Promise<void> {
    this.#ending.abort();
    await this.#running;
  }

  status(): AddressStatus[] {
    const { node, lease: name } = this.#options;
    const { lease, problem: ofLease } = this.#keeper;
    const problem = this.#fault ?? this.#obstacle ?? this.load.unfit ?? ofLease;
    // While the API is away, what the Lease last said may be stale.
    const holder = this.holds ? node : lease?.holder && lease.holder !== node && !ofLease ? lease.holder : undefined;
    const waiting = { id: "listening", message: `nobody has taken the Lease ${name} yet`, fix: "" };
    const state = this.holds ? "holding" : holder ? "standby" : problem ? "blocked" : "listening";
    return this.#ends.map(({ tunnel, warning }) => ({
      ...unheld(tunnel.vip, node, problem ?? waiting),
      ...(holder && {
        ...{ holder, since: lease?.acquireTime ?? null, confirmed: true, reason: "lease-held", fix: null },
        why: `${holder} has the Lease, and with it the tunnel ${tunnel.name}`,
        warnings: [warning, problem === this.load.unfit ? undefined : problem].filter((each) => each !== undefined),
      }),
      local: { node, state, interface: tunnel.name },
    }));
  }

  /** Each new try after a fault begins by listening, which is no news. */
  #tell(): void {
    const status = this.status();
    if (status[0]?.reason !== "listening") this.narrator.tell(status);
  }

  #mayStand(): boolean {
    this.#obstacle = this.#ends.map((end) => end.obstacle()).find(Boolean);
    return !this.#obstacle && !this.load.unfit;
  }

  async #run(signal: AbortSignal, onError: (error: unknown) => void): Promise<void> {
    while (!signal.aborted) {
      if (this.#mayStand()) await this.#stand(signal, onError);
      if (!signal.aborted) this.#tell();
      await pause(this.#fault ? AFTER_FAULT_MS : TEND_MS, signal);
      this.#fault = undefined;
    }
  }

  /** The links go before the Lease does. */
  async #stand(signal: AbortSignal, onError: (error: unknown) => void): Promise<void> {
    const term = new AbortController();
    const renewing = this.#keeper.run(term.signal).catch(onError);
    try {
      while (!signal.aborted && !this.load.unfit) {
        const woken = new Promise<void>((resolve) => {
          this.#wake = resolve;
        });
        for (const end of this.#ends) await (this.#keeper.isOurs ? end.hold(this.load, () => this.#until) : end.drop());
        this.#tell();
        await within(woken, TEND_MS, signal);
      }
    } catch (error) {
      if (!(error instanceof OperatorError || error instanceof SystemError)) throw error;
      const fix = error instanceof OperatorError ? error.fix : "See that nothing else uses the tunnel's port or table.";
      this.#fault = { id: "tunnel-failed", message: messageOf(error), fix };
    } finally {
      term.abort();
      for (const end of this.#ends) await end.drop();
      await renewing;
      await this.#keeper.release(undefined, RELEASE_MS);
    }
  }
}
