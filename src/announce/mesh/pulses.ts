import type { Ip } from "../../base/address.ts";
import { knock } from "../../linux/knock.ts";
import { type Health, NO_PULSES, PULSE_PORT, type PulseEvent, stepPulses } from "../../plan/mesh/pulse.ts";
import { paceOf } from "../../plan/mesh/step.ts";
import type { Pace } from "../../plan/mesh/track.ts";

export interface PulseOptions {
  readonly deadAfterMs: number;
  /** Some node's health has changed. */
  onChange(): void;
  onError(error: unknown): void;
}

/** Joins the nodes' step function to sockets and a timer. Watching none stops it. */
export class PulseTaker {
  readonly #options: PulseOptions;
  readonly #pace: Pace;
  #state = NO_PULSES;
  #timer: NodeJS.Timeout | undefined;

  constructor(options: PulseOptions) {
    this.#options = options;
    this.#pace = paceOf({ byUrl: false, deadAfterMs: options.deadAfterMs }, "vip");
  }

  health(node: Ip): Health {
    return this.#state.nodes.get(node)?.health ?? "unknown";
  }

  watch(nodes: ReadonlySet<Ip>): void {
    this.#send({ kind: "watch", nodes });
  }

  #send(event: PulseEvent): void {
    const now = performance.now();
    const { state, tries, changed } = stepPulses(this.#pace, this.#state, event, now);
    this.#state = state;
    clearTimeout(this.#timer);
    if (Number.isFinite(state.wakeAt))
      this.#timer = setTimeout(() => this.#send({ kind: "tick" }), Math.ceil(state.wakeAt - now));
    for (const node of tries) {
      knock(node, PULSE_PORT, this.#pace.silenceMs)
        .then((fault) => this.#send({ kind: "answer", node, triedAt: now, fault }))
        .catch(this.#options.onError);
    }
    if (changed) this.#options.onChange();
  }
}
