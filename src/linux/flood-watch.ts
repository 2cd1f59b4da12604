import { type Allowance, Floodgate, sourceOf, WINDOW_MS } from "../plan/floodgate.ts";
import type { Thinning } from "../proto/bpf.ts";
import { tolerating } from "./errors.ts";
import { libc } from "./libc.ts";
import { attachFilter, check } from "./socket.ts";

export const SOL_PACKET = 263;
const PACKET_STATISTICS = 6;

export interface FloodPolicy {
  readonly allowance: Allowance;
  /** Source MACs that are never thinned out. */
  readonly known: Iterable<number> & { has(mac: number): boolean };
  /** Called about ten times a second during a flood, with an estimate of the frames that were not handled. */
  onShed(frames: number): void;
}

interface WatchedSocket {
  readonly fd: number;
  filterFor(thinning?: Thinning): Buffer;
  drain(): void;
  onError(error: unknown): void;
}

/** Joins a floodgate to a packet socket's filter. */
export class FloodWatch {
  readonly #socket: WatchedSocket;
  readonly #policy: FloodPolicy;
  readonly #gate: Floodgate;
  #filter: Buffer | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(socket: WatchedSocket, policy: FloodPolicy) {
    this.#socket = socket;
    this.#policy = policy;
    this.#gate = new Floodgate(policy.allowance, performance.now());
  }

  /** Before each read. */
  reading(isFirst: boolean): void {
    this.#gate.reading(performance.now(), isFirst);
  }

  admits(frame: Buffer): boolean {
    const isKnown = this.#policy.known.has(sourceOf(frame));
    if (!isKnown && this.#gate.isDue) this.#review();
    return this.#gate.admits(frame, isKnown);
  }

  close(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
  }

  #review(): void {
    const { fd, filterFor } = this.#socket;
    const counts = new Uint32Array(2); // struct tpacket_stats, which reading resets
    const result = libc.getsockopt(fd, SOL_PACKET, PACKET_STATISTICS, new Uint8Array(counts.buffer), Uint32Array.of(8));
    check(result, { action: "count a packet socket's losses" });
    const shed = this.#gate.review(performance.now(), counts[1] ?? 0);
    if (shed > 0) this.#policy.onShed(shed);
    const { odds } = this.#gate;
    if (!odds && !this.#filter) return;

    const filter = filterFor(odds && { ...odds, known: [...this.#policy.known].sort((a, b) => a - b) });
    // A host may allow a socket too little memory for a long filter. The gate then does without.
    if (!this.#filter?.equals(filter)) tolerating(["ENOMEM"], () => attachFilter(fd, filter));
    this.#filter = odds && filter;
    this.close();
    // When the flood ends, no frame may come to tell us.
    if (odds) this.#timer = setTimeout(() => this.#attempt(), 2 * WINDOW_MS).unref();
  }

  #attempt(): void {
    try {
      // After a pause, what has queued up shows that the flood goes on.
      const timer = this.#timer;
      this.#socket.drain();
      if (timer === this.#timer) this.#review();
    } catch (error) {
      this.#socket.onError(error);
    }
  }
}
