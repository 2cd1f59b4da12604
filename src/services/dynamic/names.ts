import { type Family, familyOf, type Ip } from "../../base/address.ts";
import type { Found } from "../../linux/names.ts";
import type { Problem } from "../../plan/services/types.ts";

export const MAX_NAMES = 256;
const AT_ONCE = 8;
const SECONDS = { soonest: 3, latest: 60, afterFault: 5 };

interface Entry {
  readonly name: string;
  readonly family: Family;
  dueAt: number;
  /** The last that were found. They outlast a fault. */
  addresses: readonly Ip[];
  fault: string | undefined;
}

export interface Asking {
  readonly names: readonly string[];
  readonly families: readonly Family[];
  /** What it has now. */
  readonly had: readonly Ip[];
}

export interface Named {
  readonly addresses: readonly Ip[];
  readonly problem: Problem | undefined;
}

/** Follows the DNS names that Services ask for. */
export class Names {
  readonly #ask: (name: string, family: Family) => Promise<Found>;
  readonly #onChange: () => void;
  #entries = new Map<string, Entry>();
  #flying = 0;

  constructor(ask: (name: string, family: Family) => Promise<Found>, onChange: () => void) {
    this.#ask = ask;
    this.#onChange = onChange;
  }

  /** Those that have an address come first, so that no newcomer takes their place. */
  want(askings: readonly Asking[]): void {
    const [entries, names] = [new Map<string, Entry>(), new Set<string>()];
    for (const asking of askings.toSorted((a, b) => Math.sign(b.had.length) - Math.sign(a.had.length))) {
      for (const name of asking.names) {
        if (names.size >= MAX_NAMES && !names.has(name)) continue;
        names.add(name);
        for (const family of asking.families) {
          const key = `${name} ${family}`;
          const fresh = { name, family, dueAt: performance.now(), addresses: [], fault: undefined };
          entries.set(key, this.#entries.get(key) ?? fresh);
        }
      }
    }
    this.#entries = entries;
  }

  poll(): void {
    const now = performance.now();
    const due = [...this.#entries.values()].filter(({ dueAt }) => dueAt <= now).sort((a, b) => a.dueAt - b.dueAt);
    for (const entry of due.slice(0, AT_ONCE - this.#flying)) {
      entry.dueAt = Number.POSITIVE_INFINITY;
      this.#flying++;
      void this.#ask(entry.name, entry.family).then(({ addresses, seconds, fault }) => {
        const isNews = fault !== entry.fault || (!fault && addresses.join() !== entry.addresses.join());
        const wait = fault ? SECONDS.afterFault : Math.min(SECONDS.latest, Math.max(SECONDS.soonest, seconds));
        Object.assign(entry, { fault, dueAt: performance.now() + wait * 1000 }, !fault && { addresses });
        this.#flying--;
        this.poll();
        if (isNews) this.#onChange();
      });
    }
  }

  /** One address for each name and family. Where DNS has not said, it keeps what it has. */
  answer({ names, families, had }: Asking): Named {
    const addresses = new Set<Ip>();
    let problem: Problem | undefined;
    for (const name of names) {
      const entries = families.map((family) => ({ family, ...this.#entries.get(`${name} ${family}`) }));
      for (const { family, addresses: found = [] } of entries) {
        const chosen = found.find((each) => had.includes(each)) ?? found[0];
        const kept = had.filter((each) => familyOf(each) === family).slice(0, names.length);
        for (const each of chosen ? [chosen] : kept) addresses.add(each);
      }
      // On a dual-stack Service, a name with one family only is in order.
      const works = entries.some((entry) => entry.addresses?.length && !entry.fault);
      const fault = entries.some((entry) => !entry.name)
        ? `buoy follows ${MAX_NAMES} names at most`
        : entries.find((entry) => entry.fault)?.fault;
      if (works || (!fault && addresses.size > 0)) continue;
      const message = `it asks for the address of ${name}, and ${fault ?? "DNS has not answered yet"}`;
      const fix = "Check that the nodes resolve that name. Meanwhile the Service keeps any address that it has.";
      problem ??= { id: "name-unresolved", message, fix };
    }
    return { addresses: [...addresses], problem };
  }
}
