import type { Engine } from "./engine.ts";

interface Port {
  readonly index: number;
  readonly onLink: boolean;
}

/** Szudzik's pairing, which is below the square of the number of stations. */
export function pathOf({ index: from }: Port, { index: to }: Port): number {
  return from >= to ? from * from + from + to : to * to + from;
}

/** Which stations of a switch can reach which, in each direction. */
export class Paths {
  readonly #engine: Engine;
  readonly #blocks: Int32Array;
  readonly #openedAt: Float64Array;

  constructor(engine: Engine, stations = 12) {
    this.#engine = engine;
    this.#blocks = new Int32Array(stations ** 2);
    this.#openedAt = new Float64Array(stations ** 2);
  }

  /** Returns the function that mends it. */
  block(from: Port, to: Port): () => void {
    const path = pathOf(from, to);
    (this.#blocks[path] as number)++;
    return () => {
      (this.#blocks[path] as number)--;
      this.#openedAt[path] = this.#engine.now;
    };
  }

  /** Since when frames have been able to pass; Infinity while they cannot. */
  openSince(from: Port, to: Port): number {
    const path = pathOf(from, to);
    return this.#blocks[path] === 0 && from.onLink && to.onLink
      ? (this.#openedAt[path] as number)
      : Number.POSITIVE_INFINITY;
  }
}
