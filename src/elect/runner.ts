import type { Ownership } from "../plan/ownership/machine.ts";
import type { Effect, Event } from "../plan/ownership/types.ts";

/** A step this late may have frames queued behind it that say more than the clock does. */
const LATE_MS = 20;
const STALLED_MS = 200;

export interface RunnerOptions {
  readonly machine: Ownership;
  perform(effect: Effect): void;
  /** Delivers every frame and kernel event that is waiting. */
  drain(): void;
  onFinished(): void;
}

/** Joins the state machine to the clock: one timer, and one event at a time. */
export class Runner {
  #stalledAt = Number.NEGATIVE_INFINITY;
  readonly #options: RunnerOptions;
  readonly #queue: Event[] = [];
  #timer: NodeJS.Timeout | undefined;
  #armedFor = Number.NaN;
  #now = 0;
  #busy = false;
  #running = false;

  constructor(options: RunnerOptions) {
    this.#options = options;
  }

  start(events: readonly Event[]): void {
    this.#running = true;
    for (const event of events) this.send(event);
  }

  close(): void {
    this.#running = false;
    clearTimeout(this.#timer);
  }

  /** Whether the process has been held up since then, so that a time-out may have measured that. */
  stalledSince(at: number): boolean {
    return this.#stalledAt > at || performance.now() - this.#options.machine.wakeAt > STALLED_MS;
  }

  /** An effect may cause an event, which then waits until the step's other effects are done. */
  readonly send = (event: Event): void => {
    if (!this.#running) return;
    this.#queue.push(event);
    if (this.#busy) return;
    this.#busy = true;
    const { machine, perform, drain } = this.#options;
    try {
      if (performance.now() - machine.wakeAt > LATE_MS || (event.kind === "tick" && !machine.holding)) drain();
      while (this.#queue.length > 0) {
        this.#now = Math.max(this.#now, performance.now());
        if (this.#now - machine.wakeAt > STALLED_MS) this.#stalledAt = this.#now;
        for (const effect of machine.step(this.#queue.splice(0), this.#now)) perform(effect);
      }
    } finally {
      this.#busy = false;
    }
    this.#arm();
  };

  #arm(): void {
    const { machine, onFinished } = this.#options;
    if (machine.wakeAt === this.#armedFor) return;
    clearTimeout(this.#timer);
    this.#armedFor = machine.wakeAt;
    this.#running = !machine.finished;
    if (machine.finished) onFinished();
    else this.#timer = setTimeout(this.#tick, Math.ceil(machine.wakeAt - performance.now()));
  }

  readonly #tick = (): void => {
    // Node's timers count whole milliseconds and may fire a fraction early, which would cost a second wake-up.
    this.#now = Math.max(this.#now, Math.min(this.#armedFor, performance.now() + 1));
    this.#armedFor = Number.NaN;
    this.send({ kind: "tick" });
  };
}
