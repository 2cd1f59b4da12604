import { hostPort } from "../../base/address.ts";
import { pause } from "../../kube/waiting.ts";
import { knock } from "../../linux/knock.ts";
import type { Target } from "../../plan/balance/rules.ts";

/** Two in a row, after a pause of 500 ms, leave time to change the rules within 2 s. */
const TIMEOUT_MS = 600;
const IN_A_ROW = 2;
/** A host that answers no SYN for this long is gone, and so are its connections. */
const GONE = { knocks: 5, timeoutMs: 1000 };

export interface BackendsOptions {
  readonly everyMs: number;
  /** Resolves to undefined for a pass, else to the fault. */
  check(target: Target, timeoutMs: number): Promise<string | undefined>;
  onChange(): void;
  onGone(target: Target): void;
  onError(error: unknown): void;
}

interface Track {
  readonly ending: AbortController;
  well?: boolean;
  fault?: string;
}

const keyOf = ({ address, port }: Target): string => hostPort(address, port);

/** Checks each server's port in a loop of its own, so that a silent one delays no other. */
export class Backends {
  readonly #options: BackendsOptions;
  readonly #tracks = new Map<string, Track>();

  constructor(options: BackendsOptions) {
    this.#options = options;
  }

  verdict(target: Target): { readonly well: boolean | undefined; readonly fault: string | undefined } {
    const track = this.#tracks.get(keyOf(target));
    return { well: track?.well, fault: track?.fault };
  }

  /** What is known of any other target is forgotten. */
  watch(targets: readonly Target[]): void {
    const wanted = new Map(targets.map((target) => [keyOf(target), target]));
    for (const [key, track] of this.#tracks) {
      if (wanted.has(key)) continue;
      track.ending.abort();
      this.#tracks.delete(key);
    }
    for (const [key, target] of wanted) {
      if (this.#tracks.has(key)) continue;
      const track = { ending: new AbortController() };
      this.#tracks.set(key, track);
      this.#follow(target, track).catch(this.#options.onError);
    }
  }

  async #follow(target: Target, track: Track): Promise<void> {
    const { everyMs, check, onChange } = this.#options;
    const { signal } = track.ending;
    let contrary = 0;
    let host = "unknown" as "unknown" | "being-asked" | "gone";
    while (!signal.aborted) {
      // One that is out has longer, or a distant server's handshake could never finish.
      const fault = await check(target, track.well ? TIMEOUT_MS : 2 * TIMEOUT_MS);
      if (signal.aborted) return;
      const well = fault === undefined;
      contrary = well === track.well ? 0 : contrary + 1;
      if (track.well === undefined || contrary >= IN_A_ROW) {
        Object.assign(track, { well, fault });
        contrary = 0;
        onChange();
      }
      if (!track.well && !well) track.fault = fault;
      if (well && host === "gone") host = "unknown";
      if (!track.well && !well && host === "unknown") {
        host = "being-asked";
        this.#isSilent(target, signal)
          .then((silent) => {
            host = silent && !track.well ? "gone" : "unknown";
            if (host === "gone") this.#options.onGone(target);
          })
          .catch(this.#options.onError);
      }
      if (well || !track.well) await pause(everyMs, signal);
    }
  }

  /** A server that is unready, busy or shutting down still has a kernel that answers, and keeps its connections. */
  async #isSilent({ address, port }: Target, signal: AbortSignal): Promise<boolean> {
    for (let knocks = 0; knocks < GONE.knocks && !signal.aborted; knocks++) {
      const began = performance.now();
      if ((await knock(address, port, GONE.timeoutMs)) === undefined) return false;
      await pause(began + GONE.timeoutMs - performance.now(), signal);
    }
    return !signal.aborted;
  }
}
