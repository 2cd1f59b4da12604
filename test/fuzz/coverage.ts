// V8's own block coverage, so the code under test is the code that ships.
import { Session } from "node:inspector/promises";

/** By where each function starts: which of its characters have run. */
export type Reached = Map<number, Uint8Array>;

export class Coverage {
  readonly #session = new Session();
  readonly #known: Reached = new Map();
  readonly #program: string;

  constructor(program: string) {
    this.#program = program;
  }

  get functions(): number {
    return this.#known.size;
  }

  /** It must come before the program is loaded. */
  async start(): Promise<void> {
    this.#session.connect();
    await this.#session.post("Profiler.enable");
    await this.#session.post("Profiler.startPreciseCoverage", { callCount: true, detailed: true });
  }

  /** The functions in which something new has run since the last call. */
  async news(): Promise<Reached> {
    const { result } = await this.#session.post("Profiler.takePreciseCoverage");
    const news: Reached = new Map();
    for (const { ranges } of result.find(({ url }) => url.endsWith(this.#program))?.functions ?? []) {
      const [whole] = ranges;
      if (!whole?.count) continue;
      const at = whole.startOffset;
      const ran = new Uint8Array(whole.endOffset - at);
      // Inner ranges come after those around them.
      for (const { startOffset, endOffset, count } of ranges) ran.fill(count && 1, startOffset - at, endOffset - at);
      const known = this.#known.get(at) ?? new Uint8Array(ran.length);
      for (let index = 0; index < ran.length; index++) ran[index] ||= known[index] ?? 0;
      if (Buffer.compare(ran, known) !== 0) news.set(at, ran);
    }
    return news;
  }

  learn(news: Reached): void {
    for (const [at, ran] of news) this.#known.set(at, ran);
  }
}
