import type { Ip } from "../base/address.ts";
import type { Log } from "../base/log.ts";
import { listed } from "../base/text.ts";
import type { Effect } from "../plan/services/speaker/types.ts";
import { explainLoss, explainTenure } from "../plan/services/wording.ts";

const GATHER_MS = { afterQuiet: 50, inBulk: 2000 };

type Move = Extract<Effect, { kind: "took" | "lost" }>;

/** Logs the addresses that this node takes and loses. A thousand that move for one reason make one line. */
export class Journal {
  readonly counts = { took: 0, lost: 0 };
  readonly #log: Log;
  readonly #batches = new Map<string, { readonly move: Move; readonly addresses: Ip[] }>();
  #timer: NodeJS.Timeout | undefined;
  #flushedAt = Number.NEGATIVE_INFINITY;

  constructor(log: Log) {
    this.#log = log;
  }

  note(move: Move): void {
    const key = `${move.kind} ${move.cause} ${move.node}`;
    const batch = this.#batches.get(key) ?? { move, addresses: [] };
    batch.addresses.push(move.address);
    this.#batches.set(key, batch);
    this.counts[move.kind]++;
    this.#timer ??= setTimeout(
      () => this.flush(),
      Math.max(GATHER_MS.afterQuiet, this.#flushedAt + GATHER_MS.inBulk - performance.now()),
    );
  }

  flush(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#flushedAt = performance.now();
    for (const { move, addresses } of this.#batches.values()) {
      const { kind, cause, node } = move;
      const [verb, why] =
        kind === "took"
          ? ["announcing", explainTenure(cause, node)]
          : ["no longer announcing", explainLoss(cause, node)];
      this.#log("info", `${verb} ${listed(addresses)}: ${why}`, { reason: cause, addresses: addresses.length });
    }
    this.#batches.clear();
  }
}
