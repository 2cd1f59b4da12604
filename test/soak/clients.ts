import { now, sleep } from "../lab/lib/index.ts";
import type { Visitor } from "../lab/lib/services/visitor.ts";
import { Broken, within } from "./broken.ts";

const GAP_MS = 200;
/** Questions in a row, not seconds, so that a pause of the whole machine is no evidence. Each takes 0.25 s or more. */
const LIMITS = { doubled: 16, silent: 50, silentWhilePinned: 8 };
const SETTLE_MS = 90_000;

interface Record {
  answerers: readonly string[];
  /** When the question that they answered was asked. */
  askedAt: number;
  /** The last to answer alone. */
  holder: string | undefined;
  isPinned: boolean;
  doubled: number;
  silent: number;
}

/** Asks the link who has each address, from the first round to the last, and judges every answer. */
export class Clients {
  readonly counts = { questions: 0, moves: 0, mostDoubled: 0, mostSilent: 0 };
  allowsDoubles = false;
  readonly #visitor: Visitor;
  readonly #note: (text: string) => void;
  readonly #records = new Map<string, Record>();

  constructor(visitor: Visitor, note: (text: string) => void) {
    this.#visitor = visitor;
    this.#note = note;
  }

  watch(addresses: readonly string[]): void {
    for (const address of addresses.filter((each) => !this.#records.has(each)))
      this.#records.set(address, {
        answerers: [],
        askedAt: 0,
        holder: undefined,
        isPinned: false,
        doubled: 0,
        silent: 0,
      });
  }

  forget(addresses: readonly string[]): void {
    for (const address of addresses) this.#records.delete(address);
  }

  get addresses(): string[] {
    return [...this.#records.keys()];
  }

  holderOf(address: string): string | undefined {
    return this.#records.get(address)?.holder;
  }

  heldBy(node: string): string[] {
    return this.addresses.filter((address) => this.holderOf(address) === node);
  }

  /** From now on, every address but these must stay where it is. */
  pinAllBut(free: readonly string[]): void {
    for (const [address, record] of this.#records) record.isPinned = !free.includes(address);
  }

  /** Waits until one node, which is not `but`, answers a new question for each address. */
  settled(addresses: readonly string[] = this.addresses, but?: string): Promise<void> {
    const since = now();
    const unsettled = (): string | undefined => {
      for (const address of addresses) {
        const { answerers, askedAt } = this.#records.get(address) ?? {};
        if (answerers && ((askedAt ?? 0) < since || answerers.length !== 1 || answerers[0] === but))
          return `${address} is answered for by [${answerers}]`;
      }
      return undefined;
    };
    return within(SETTLE_MS, "oneHolder", unsettled, 100);
  }

  /** Rejects at the first broken promise. */
  async run(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      const [asked, askedAt] = [[...this.#records], now()];
      const answers = await this.#visitor.answerers(asked.map(([address]) => address));
      const moves = new Map<string, string[]>();
      try {
        for (const [address, record] of asked) {
          if (this.#records.get(address) !== record) continue;
          const before = record.holder;
          this.#judge(address, Object.assign(record, { answerers: answers[address] ?? [], askedAt }));
          if (before === undefined || before === record.holder) continue;
          const way = `from ${before} to ${record.holder}`;
          moves.set(way, [...(moves.get(way) ?? []), address]);
          this.counts.moves++;
        }
      } finally {
        for (const [way, addresses] of moves) this.#note(`  ${way}: ${addresses.join(" ")}`);
      }
      await sleep(GAP_MS);
    }
  }

  #judge(address: string, record: Record): void {
    const { answerers, holder, isPinned } = record;
    const { counts } = this;
    record.doubled = answerers.length > 1 && !this.allowsDoubles ? record.doubled + 1 : 0;
    // A new Service may wait for its endpoints, which `settled` allows for.
    record.silent = answerers.length === 0 && holder !== undefined ? record.silent + 1 : 0;
    counts.questions++;
    counts.mostDoubled = Math.max(counts.mostDoubled, record.doubled);
    counts.mostSilent = Math.max(counts.mostSilent, record.silent);
    if (record.doubled > LIMITS.doubled)
      throw new Broken("oneHolder", `[${answerers}] answered ${record.doubled} questions in a row for ${address}`);
    if (record.silent > (isPinned ? LIMITS.silentWhilePinned : LIMITS.silent))
      throw new Broken(isPinned ? "noMove" : "served", `${record.silent} questions for ${address} went unanswered`);
    if (isPinned && answerers.some((node) => node !== holder))
      throw new Broken("noMove", `${address} was on ${holder}, and is answered for by [${answerers}]`);
    if (answerers.length === 1) record.holder = answerers[0];
  }
}
