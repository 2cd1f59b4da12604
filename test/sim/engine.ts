/** mulberry32: small, fast, and the same on every machine. */
export class Random {
  #state: number;

  constructor(seed: number) {
    this.#state = Math.imul(seed + 1, 0x9e3779b1);
  }

  next(): number {
    this.#state = (this.#state + 0x6d2b79f5) | 0;
    let mixed = Math.imul(this.#state ^ (this.#state >>> 15), this.#state | 1);
    mixed ^= mixed + Math.imul(mixed ^ (mixed >>> 7), mixed | 61);
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32;
  }

  between(low: number, high: number): number {
    return low + this.next() * (high - low);
  }

  /** As likely to be short as long, since faults near each time-out matter alike. */
  scale(low: number, high: number): number {
    return low * (high / low) ** this.next();
  }

  chance(probability: number): boolean {
    return this.next() < probability;
  }

  pick<T>(items: readonly T[]): T {
    return items[Math.floor(this.next() * items.length)] as T;
  }
}

interface Task {
  readonly at: number;
  readonly order: number;
  readonly run: () => void;
}

const precedes = (a: Task, b: Task): boolean => a.at < b.at || (a.at === b.at && a.order < b.order);

export class Violation extends Error {
  readonly promise: string;

  constructor(promise: string, detail: string) {
    super(`${promise}: ${detail}`);
    this.promise = promise;
  }
}

/** True time, in ms, and the tasks that wait for it. */
export class Engine {
  now = 0;
  events = 0;
  /** More than this is taken for a hot loop. */
  eventsPerMs = 50;
  readonly random: Random;
  /** Undefined unless a trace is wanted, so that passing seeds build no text. */
  readonly trace: string[] | undefined;
  readonly #heap: Task[] = [];
  #order = 0;

  constructor(seed: number, traced: boolean) {
    this.random = new Random(seed);
    this.trace = traced ? [] : undefined;
  }

  note(text: string): void {
    this.trace?.push(`${this.now.toFixed(1).padStart(9)}  ${text}`);
  }

  after(ms: number, run: () => void): void {
    const heap = this.#heap;
    const task = { at: this.now + Math.max(0, ms), order: this.#order++, run };
    let at = heap.length;
    for (; at > 0 && precedes(task, heap[(at - 1) >> 1] as Task); at = (at - 1) >> 1)
      heap[at] = heap[(at - 1) >> 1] as Task;
    heap[at] = task;
  }

  run(ms: number, afterEachEvent: () => void): void {
    const end = this.now + ms;
    const budget = this.events + 2000 + ms * this.eventsPerMs;
    for (let task = this.#heap[0]; task && task.at <= end; task = this.#heap[0]) {
      this.#pop();
      this.now = task.at;
      task.run();
      afterEachEvent();
      if (++this.events > budget) throw new Violation("no hot loop", "far too many events");
    }
    this.now = end;
  }

  #pop(): void {
    const heap = this.#heap;
    const last = heap.pop() as Task;
    let at = 0;
    for (let child = 1; child < heap.length; at = child, child = 2 * at + 1) {
      if (child + 1 < heap.length && precedes(heap[child + 1] as Task, heap[child] as Task)) child++;
      if (!precedes(heap[child] as Task, last)) break;
      heap[at] = heap[child] as Task;
    }
    if (heap.length > 0) heap[at] = last;
  }
}
