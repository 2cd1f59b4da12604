import type { Thinning } from "../proto/bpf.ts";

export const WINDOW_MS = 100;
const MOST_ODDS = 4096;
/** How long one turn of reading may go on for strangers. On busy cores a few hundred frames take a second. */
const TURN_MS = { usual: 150, flooded: 10 };
/** Of the time, what one socket may spend on a flood; but so many frames a window are always let through. */
const FLOOD_SHARE = 0.03;
const FEWEST = 20;
const SOURCE_OFFSET = 6;

/** Strangers' frames in one window: how many make a flood, and how many at most are let through while it lasts. */
export interface Allowance {
  readonly usual: number;
  readonly flooded: number;
}

interface Lane {
  /** In this window. */
  seen: number;
  handled: number;
  /** The kernel passes one frame in this many. */
  oneIn: number;
}

/** A frame's source MAC as a number, which costs no allocation. */
export const sourceOf = (frame: Buffer): number =>
  frame.length < SOURCE_OFFSET + 6 ? 0 : frame.readUIntBE(SOURCE_OFFSET, 6);

/**
 * Keeps a flood from crowding the members' frames out of a socket's queue, and from using up the process's time.
 * Strangers are sampled, not shut out, so a newcomer gets through in the end. Unicast is counted apart, so that a
 * broadcast storm loses no answer to a probe.
 */
export class Floodgate {
  readonly #allowance: Allowance;
  readonly #unicast: Lane = { seen: 0, handled: 0, oneIn: 1 };
  readonly #multicast: Lane = { seen: 0, handled: 0, oneIn: 1 };
  #known = 0;
  #since: number;
  #turnAt: number;
  #readAt: number;
  /** Spent reading in this window, waits for a core included. */
  #busyMs = 0;

  constructor(allowance: Allowance, now: number) {
    this.#allowance = allowance;
    this.#since = this.#turnAt = this.#readAt = now;
  }

  /** Undefined while there is no flood. */
  get odds(): Pick<Thinning, "unicast" | "multicast"> | undefined {
    const [unicast, multicast] = [this.#unicast.oneIn, this.#multicast.oneIn];
    return unicast > 1 || multicast > 1 ? { unicast, multicast } : undefined;
  }

  get isDue(): boolean {
    return this.#readAt - this.#since >= WINDOW_MS;
  }

  /** `isFirst`: the process has just turned to this socket. */
  reading(now: number, isFirst: boolean): void {
    if (isFirst) this.#turnAt = now;
    else this.#busyMs += now - this.#readAt;
    this.#readAt = now;
  }

  /** Whether the frame just read is to be handled. */
  admits(frame: Buffer, isKnown: boolean): boolean {
    if (isKnown) {
      this.#known++;
      return true;
    }
    const lane = (frame[0] ?? 0) & 1 ? this.#multicast : this.#unicast;
    const { usual, flooded } = this.#allowance;
    const [most, longestMs] = lane.oneIn > 1 ? [2 * flooded, TURN_MS.flooded] : [usual, TURN_MS.usual];
    lane.seen++;
    if (lane.handled >= most || this.#readAt - this.#turnAt > longestMs) return false;
    lane.handled++;
    return true;
  }

  /**
   * Ends the window, and returns about how many frames were left out in it. `overflowed` frames found the queue full;
   * they are taken to be like those that were read.
   */
  review(now: number, overflowed: number): number {
    const lanes = [this.#unicast, this.#multicast];
    const read = Math.max(1, this.#known + this.#unicast.seen + this.#multicast.seen);
    const handled = Math.max(1, this.#known + this.#unicast.handled + this.#multicast.handled);
    const affordable = (FLOOD_SHARE * WINDOW_MS * handled) / this.#busyMs;
    const wanted = Math.min(this.#allowance.flooded, Math.max(FEWEST, affordable));
    const windows = Math.max(1, (now - this.#since) / WINDOW_MS);
    let shed = 0;
    for (const lane of lanes) {
      const came = lane.seen * lane.oneIn * (1 + overflowed / read);
      const odds = came > lane.handled ? came / windows / wanted : 1;
      shed += came - lane.handled;
      // Powers of two, so that the filter seldom changes. It opens in steps, since a flood may come in gusts.
      lane.oneIn = Math.min(MOST_ODDS, Math.max(1, lane.oneIn / 4, 2 ** Math.ceil(Math.log2(odds))));
      lane.seen = lane.handled = 0;
    }
    this.#known = this.#busyMs = 0;
    this.#since = now;
    return Math.round(shed);
  }
}
