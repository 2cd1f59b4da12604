// Turns who holds what, seen again and again, into a short list of moves.

/** One entry of `timeline` in `buoy status --format json`. Scripts rely on these names. */
export interface Move {
  /** RFC 3339: when it was first seen. */
  readonly at: string;
  /** The first few of `count` addresses that went the same way for the same reason. */
  readonly addresses: readonly string[];
  readonly count: number;
  /** Empty for nobody. Only a routed address has more than one holder. */
  readonly from: readonly string[];
  readonly to: readonly string[];
  readonly reason: string;
  readonly why: string;
}

export interface Cause {
  readonly reason: string;
  readonly why: string;
  /** Since when the holder says that it has the address, in RFC 3339. */
  readonly since: string | null;
  /** How long to wait, since a new holder or a better explanation may yet come. */
  readonly waitMs: number;
}

export const LIMITS = { moves: 100, addressesNamed: 8, mergeMs: 5000 };
/** A failover passes through a moment with no holder, which is no move of its own. */
export const GAP_MS = 2000;

/** Where an address was last known to be. Addresses that moved together share one. */
interface Stop {
  readonly serial: number;
  readonly to: readonly string[];
}

interface Entry extends Stop {
  readonly atMs: number;
  readonly from: readonly string[];
  readonly cause: Cause;
  readonly addresses: string[];
  count: number;
}

const NOWHERE: Stop = { serial: 0, to: [] };
const isSame = (a: readonly string[], b: readonly string[]): boolean =>
  a.length === b.length && a.every((node, index) => node === b[index]);

/** Times are milliseconds of the wall clock. */
export class Timeline {
  readonly #beganMs: number;
  readonly #entries: Entry[] = [];
  readonly #stops = new Map<string, Stop>();
  readonly #pending = new Map<string, { readonly to: readonly string[]; readonly atMs: number }>();
  #found = NOWHERE;
  #serial = 0;

  constructor(beganMs: number) {
    this.#beganMs = beganMs;
  }

  /** Whether a move waits to be told, so that it is worth looking again soon. */
  get isWaiting(): boolean {
    return this.#pending.size > 0;
  }

  /** The oldest first. */
  get moves(): Move[] {
    return this.#entries
      .toSorted((a, b) => a.atMs - b.atMs)
      .map(({ atMs, addresses, count, from, to, cause: { reason, why } }) => {
        return { at: new Date(atMs).toISOString(), addresses: [...addresses], count, from, to, reason, why };
      });
  }

  /** `explain` is called only for a change, and is given the earlier holders. */
  see(address: string, to: readonly string[], nowMs: number, explain: (from: readonly string[]) => Cause): void {
    const stop = this.#stops.get(address) ?? NOWHERE;
    const pending = this.#pending.get(address);
    if (pending) this.#pending.delete(address);
    if (isSame(stop.to, to)) return;
    const cause = explain(stop.to);
    const atMs = pending && isSame(pending.to, to) ? pending.atMs : nowMs;
    // It was there before we looked, so we saw no move.
    if (stop === NOWHERE && cause.since !== null && Date.parse(cause.since) < this.#beganMs) {
      if (!isSame(this.#found.to, to)) this.#found = { serial: 0, to };
      this.#stops.set(address, this.#found);
    } else if (Math.abs(nowMs - atMs) < cause.waitMs) this.#pending.set(address, { to, atMs });
    else this.#stops.set(address, this.#record(address, stop, { atMs, to, cause }));
  }

  /** Forgets where the other addresses were. Their moves stay. */
  keepOnly(isKnown: (address: string) => boolean): void {
    for (const map of [this.#stops, this.#pending])
      for (const address of map.keys()) if (!isKnown(address)) map.delete(address);
  }

  #record(address: string, last: Stop, { atMs, to, cause }: Pick<Entry, "atMs" | "to" | "cause">): Entry {
    const isAlike = (entry: Entry): boolean =>
      // An entry from before this address's last move would tell its story out of order.
      entry.serial > last.serial &&
      Math.abs(entry.atMs - atMs) < LIMITS.mergeMs &&
      entry.cause.why === cause.why &&
      isSame(entry.from, last.to) &&
      isSame(entry.to, to);
    let entry = this.#entries.findLast(isAlike);
    if (!entry) {
      entry = { serial: ++this.#serial, atMs, from: last.to, to, cause, addresses: [], count: 0 };
      if (this.#entries.push(entry) > LIMITS.moves) this.#entries.shift();
    }
    if (entry.count++ < LIMITS.addressesNamed) entry.addresses.push(address);
    return entry;
  }
}

export function inOrder(moves: readonly Move[]): Move[] {
  return moves.toSorted((a, b) => Date.parse(a.at) - Date.parse(b.at));
}
