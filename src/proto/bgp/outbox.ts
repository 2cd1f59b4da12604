// What one session has told its peer, and the UPDATEs that would bring that up to date.
import { type Family, familyOf } from "../../base/address.ts";
import type { Agreement } from "./session.ts";
import { type Entry, keyOf, type View } from "./table.ts";
import { encodeAnnouncement, encodeEndOfRib, encodeWithdrawal, type NextHop, type Prefix } from "./update.ts";

export type NextHops = Readonly<Partial<Record<Family, NextHop>>>;

const NO_ROUTES: ReadonlyMap<string, Entry> = new Map();

class Told {
  readonly sent = new Map<string, Entry>();
  /** Sent, but to be sent again. */
  readonly outdated = new Set<string>();
  /** The peer may have kept these from an earlier session. */
  readonly doubtful = new Map<string, Prefix>();
  readonly disowned = new Set<string>();
  nextHop: string | undefined;
  hasEnded = false;
}

export class Outbox {
  readonly #agreement: Agreement;
  readonly #told = { 4: new Told(), 6: new Told() };

  /** `leftovers` are those of the session before. */
  constructor(agreement: Agreement, leftovers: readonly Prefix[] = []) {
    this.#agreement = agreement;
    if (!agreement.gracefulRestart) return;
    for (const prefix of leftovers) this.#told[familyOf(prefix.ip)].doubtful.set(keyOf(prefix), prefix);
  }

  get advertised(): number {
    return this.#told[4].sent.size + this.#told[6].sent.size;
  }

  /** What a peer that helps us to restart keeps when this session is lost. */
  leftovers(): Prefix[] {
    return Object.values(this.#told).flatMap(({ sent, doubtful }) => [...sent.values(), ...doubtful.values()]);
  }

  refresh(family: Family): void {
    const { sent, outdated } = this.#told[family];
    if (outdated.size < sent.size) for (const key of sent.keys()) outdated.add(key);
  }

  /**
   * A message counts as sent once it is yielded. The caller takes them as fast as the peer reads, and starts afresh
   * when anything changes, so a slow peer never hears of what came and went meanwhile.
   */
  *updates(view: View, nextHops: NextHops): Generator<Buffer, void> {
    for (const family of this.#agreement.families) {
      const [told, nextHop] = [this.#told[family], nextHops[family]];
      const wanted = nextHop ? view.routes[family] : NO_ROUTES;
      if (told.nextHop !== nextHop?.join()) this.refresh(family);
      told.nextHop = nextHop?.join();
      // An aggregate arrives before the routes that it replaces go.
      if (nextHop) yield* this.#announce(family, wanted, nextHop);
      yield* this.#withdraw(family, wanted, view);
      if (!view.isComplete || told.hasEnded) continue;
      told.hasEnded = true;
      yield encodeEndOfRib(family);
    }
  }

  *#announce(family: Family, wanted: ReadonlyMap<string, Entry>, nextHop: NextHop): Generator<Buffer, void> {
    const { sent, outdated, doubtful } = this.#told[family];
    const sameness = this.#agreement.isInternal ? "internalKey" : "externalKey";
    const groups = new Map<string, [Entry, ...Entry[]]>();
    for (const [key, entry] of wanted) {
      const kind = entry.attributes[sameness];
      if (sent.get(key)?.attributes[sameness] === kind && !outdated.has(key)) continue;
      if (groups.get(kind)?.push(entry) === undefined) groups.set(kind, [entry]);
    }
    for (const entries of groups.values()) {
      const path = { ...this.#agreement, ...entries[0].attributes, nextHop };
      for (let from = 0; from < entries.length; ) {
        const { bytes, count } = encodeAnnouncement(family, path, entries, from);
        for (const entry of entries.slice(from, from + count)) {
          const key = keyOf(entry);
          sent.set(key, entry);
          outdated.delete(key);
          doubtful.delete(key);
        }
        from += count;
        yield bytes;
      }
    }
  }

  *#withdraw(family: Family, wanted: ReadonlyMap<string, Entry>, view: View): Generator<Buffer, void> {
    const { sent, outdated, doubtful, disowned, hasEnded } = this.#told[family];
    // End-of-RIB would remove what an earlier process left, but it may be long in coming.
    const mayHaveLeftovers = this.#agreement.gracefulRestart && !hasEnded;
    for (const prefix of mayHaveLeftovers ? view.unwanted : []) {
      const key = keyOf(prefix);
      if (familyOf(prefix.ip) !== family || disowned.has(key) || sent.has(key)) continue;
      disowned.add(key);
      doubtful.set(key, prefix);
    }
    const gone: Prefix[] = [];
    for (const known of [sent, doubtful]) for (const [key, prefix] of known) if (!wanted.has(key)) gone.push(prefix);
    for (let from = 0; from < gone.length; ) {
      const { bytes, count } = encodeWithdrawal(family, gone, from);
      for (const key of gone.slice(from, from + count).map(keyOf)) {
        for (const known of [sent, outdated, doubtful]) known.delete(key);
        if (mayHaveLeftovers) disowned.add(key);
      }
      from += count;
      yield bytes;
    }
  }
}
