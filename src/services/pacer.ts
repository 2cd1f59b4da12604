import type { Steps } from "../base/steps.ts";

/** However busy the API is, passes take no more than a quarter of the time, which leaves the rest to beacons and ARP. */
const REST_FACTOR = 3;
const LONGEST_REST_MS = 500;
const AFTER_FAULT_MS = 5000;
/** A pass over thousands of Services would otherwise look like a frozen process, to the others and to the speaker. */
const SLICE_MS = 8;

type Work = Steps<number | undefined>;

/** Runs one piece of work soon after anything asks for it, and at the time that it returns. It runs in slices. */
export class Pacer {
  readonly #begin: () => Work;
  readonly #onError: (error: unknown) => void;
  #timer: NodeJS.Timeout | undefined;
  #dueAt = Number.POSITIVE_INFINITY;
  #restedAt = 0;
  #running: { isAskedAgain: boolean; busyMs: number } | undefined;
  #isClosed = false;

  constructor(begin: () => Work, onError: (error: unknown) => void) {
    this.#begin = begin;
    this.#onError = onError;
  }

  soon(): void {
    if (this.#running) this.#running.isAskedAgain = true;
    else this.#at(this.#restedAt);
  }

  /** Work that is under way goes no further. */
  close(): void {
    this.#isClosed = true;
    clearTimeout(this.#timer);
  }

  #at(time: number): void {
    const dueAt = Math.max(time, this.#restedAt);
    if (this.#isClosed || dueAt >= this.#dueAt) return;
    clearTimeout(this.#timer);
    this.#dueAt = dueAt;
    this.#timer = setTimeout(() => this.#slice(this.#begin()), Math.max(0, Math.ceil(dueAt - performance.now())));
  }

  #slice(work: Work): void {
    if (this.#isClosed) return;
    const beganAt = performance.now();
    this.#running ??= { isAskedAgain: false, busyMs: 0 };
    const running = this.#running;
    try {
      let step = work.next();
      while (!step.done && performance.now() < beganAt + SLICE_MS) step = work.next();
      running.busyMs += performance.now() - beganAt;
      if (!step.done) setImmediate(() => this.#slice(work));
      else this.#rest(Math.min(LONGEST_REST_MS, REST_FACTOR * running.busyMs), running.isAskedAgain ? 0 : step.value);
    } catch (error) {
      // What is announced stands, and so does the API's VIP in the same process.
      this.#onError(error);
      this.#rest(AFTER_FAULT_MS, 0);
    }
  }

  #rest(ms: number, wakeAt = Number.POSITIVE_INFINITY): void {
    this.#running = undefined;
    this.#dueAt = Number.POSITIVE_INFINITY;
    this.#restedAt = performance.now() + ms;
    this.#at(wakeAt);
  }
}
