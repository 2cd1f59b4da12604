import type { Drain } from "../../proto/hello.ts";

/** Well above any control plane. Past it, the oldest records of undrained nodes go first. */
const MAX_RECORDS = 64;
/** Stamps are milliseconds since 1970. One that leaves no room above it could never be undone. */
const MAX_STAMP = 2 ** 47;

/** Which nodes are drained. Members repeat it to each other, so that it outlives the drained node's reboot. */
export class Drains {
  #records: readonly Drain[] = [];

  /** Drained nodes first, then the newest first: a frame that cannot carry them all cuts from the end. */
  get records(): readonly Drain[] {
    return this.#records;
  }

  has(node: string): boolean {
    return this.#find(node)?.drained === true;
  }

  /** An operator's order, which beats what is known even if the clock that stamped it is behind. */
  order(drain: Drain): void {
    this.merge([{ ...drain, stamp: Math.max(drain.stamp, (this.#find(drain.node)?.stamp ?? 0) + 1) }]);
  }

  merge(records: readonly Drain[]): void {
    for (const record of records) {
      if (record.stamp + Number(record.drained) > MAX_STAMP) continue;
      const known = this.#find(record.node);
      if (known && (record.stamp - known.stamp || Number(record.drained) - Number(known.drained)) <= 0) continue;
      this.#records = [record, ...this.#records.filter((other) => other !== known)]
        .sort((a, b) => Number(b.drained) - Number(a.drained) || b.stamp - a.stamp || (a.node < b.node ? -1 : 1))
        .slice(0, MAX_RECORDS);
    }
  }

  #find(node: string): Drain | undefined {
    return this.#records.find((record) => record.node === node);
  }
}
