import { type Family, familyOf, type Ip } from "../base/address.ts";
import { messageOf, OperatorError } from "../base/errors.ts";
import type { Log } from "../base/log.ts";
import { within } from "../kube/waiting.ts";
import type { Igd } from "../linux/upnp.ts";
import type { Demand, Problem } from "../plan/services/types.ts";
import { type Facts, slotOf, staleAmong, unmapped, type Wish, wishesOf } from "../plan/services/upnp.ts";
import { type Mapping, UPNP_ERROR } from "../proto/upnp.ts";

const TIMING = {
  /** A gateway that restarts forgets its mappings, and tells nobody. */
  lookMs: 60_000,
  firstRetryMs: 1000,
  /** Edits of a Service cannot make rounds come faster. */
  gapMs: 250,
  /** However slowly the gateway answers. */
  roundMs: 60_000,
  lingerMs: 3000,
} as const;

/** One port in `buoy status --format json`. Scripts rely on these names. */
export interface MappingStatus {
  readonly service: string;
  readonly protocol: string;
  readonly port: number;
  readonly address: Ip;
  readonly gateway: Ip;
  /** The gateway's own word for its outside address. Null for a pinhole. */
  readonly outside: Ip | null;
}

export type Gateway = Pick<Igd, "gateway" | "outside" | "list" | "add" | "remove">;

interface Made {
  readonly wish: Wish;
  readonly demand: Demand | undefined;
  readonly renewAt: number;
}

/** Keeps the gateway's ports open in one family, for this node's addresses. They stay when it stops, for its successor. */
export class Mapper {
  readonly #family: Family;
  readonly #log: Log;
  readonly #find: (gateway: Ip, signal: AbortSignal) => Promise<Gateway>;
  readonly #made = new Map<string, Made>();
  /** Until when each address is kept, so that its mappings can be removed from it. */
  readonly #lingering = new Map<Ip, number>();
  #pass: Facts | undefined;
  #asked: ReturnType<typeof wishesOf> = { wishes: [], problems: [] };
  #gist = "";
  #problems: Problem[] = [];
  #place: Pick<MappingStatus, "gateway" | "outside"> | undefined;
  #wake = (): void => {};
  #onChange = (): void => {};

  constructor(family: Family, log: Log, find: (gateway: Ip, signal: AbortSignal) => Promise<Gateway>) {
    this.#family = family;
    this.#log = log;
    this.#find = find;
  }

  get warnings(): Problem[] {
    return [...this.#asked.problems, ...this.#problems];
  }

  status(): MappingStatus[] {
    const place = this.#place;
    return [...this.#made.values()].flatMap(({ wish: { service, protocol, port, address } }) =>
      place ? { service, protocol, port, address, ...place } : [],
    );
  }

  /** `wanted`, and for a moment the addresses that have gone but still have mappings. */
  lingering(wanted: ReadonlyMap<Ip, Demand>): ReadonlyMap<Ip, Demand> {
    const all = new Map(wanted);
    const gone = [...this.#made.values()].flatMap(({ demand }) =>
      demand && !wanted.has(demand.address) ? demand : [],
    );
    for (const address of this.#lingering.keys())
      if (!gone.some((each) => each.address === address)) this.#lingering.delete(address);
    for (const demand of gone) {
      if (!this.#lingering.has(demand.address)) {
        this.#lingering.set(demand.address, performance.now() + TIMING.lingerMs);
        setTimeout(this.#onChange, TIMING.lingerMs + 10).unref();
      }
      if (performance.now() < (this.#lingering.get(demand.address) ?? 0)) all.set(demand.address, demand);
    }
    return all;
  }

  observe(pass: Facts): void {
    this.#pass = pass;
    this.#asked = wishesOf(pass, this.#family);
    const gist = JSON.stringify([this.#asked.wishes, [...pass.wanted.keys()].filter(pass.holds)]);
    if (gist !== this.#gist) this.#wake();
    this.#gist = gist;
  }

  async run(gateways: () => readonly Ip[], onChange: () => void, signal: AbortSignal): Promise<void> {
    this.#onChange = onChange;
    for (let failures = 0; !signal.aborted; ) {
      const woken = new Promise<void>((resolve) => {
        this.#wake = resolve;
      });
      this.#problems = await this.#attempt(gateways(), signal);
      failures = this.#problems.length > 0 ? failures + 1 : 0;
      onChange();
      const now = performance.now();
      const renewals = [...this.#made.values()].map(({ renewAt }) => renewAt - now);
      // A renewal that is overdue has just failed.
      const waits = [TIMING.lookMs, ...renewals.filter((ms) => failures === 0 || ms > 0)];
      if (failures > 0) waits.push(TIMING.firstRetryMs * 2 ** Math.min(failures - 1, 6));
      await within(new Promise(() => {}), TIMING.gapMs, signal);
      await within(woken, Math.min(...waits) - TIMING.gapMs, signal);
    }
  }

  async #attempt(gateways: readonly Ip[], signal: AbortSignal): Promise<Problem[]> {
    const pass = this.#pass;
    if (!pass) return [];
    for (const [slot, { wish }] of this.#made)
      if (pass.wanted.has(wish.address) && !pass.holds(wish.address)) this.#made.delete(slot);
    // A dead holder's mappings are looked for. Its pinholes could not be found.
    const hasWork = this.#family === 4 ? [...pass.wanted.keys()].some(pass.holds) : this.#asked.wishes.length > 0;
    if (this.#made.size === 0 && !hasWork) return [];
    const round = new AbortController();
    const end = (): void => round.abort();
    const timer = setTimeout(end, TIMING.roundMs);
    signal.addEventListener("abort", end);
    try {
      // That of the best default route: by any other, the replies would not return.
      const gateway = gateways.find((each) => familyOf(each) === this.#family);
      if (!gateway)
        throw new OperatorError(`this node has no IPv${this.#family} default gateway`, { fix: "Give it one." });
      return await this.#round(await this.#find(gateway, round.signal));
    } catch (error) {
      // Whatever a reply sets off, it must not cost the addresses.
      const fix = error instanceof OperatorError ? error.fix : "This is a bug in buoy. Please report it.";
      if (signal.aborted || this.#made.size + this.#asked.wishes.length === 0) return [];
      const [id, what] =
        this.#family === 4 ? ["upnp-unavailable", "map ports"] : ["upnp-no-pinholes", "open IPv6 ports"];
      return [{ id, message: `cannot ${what} by UPnP: ${messageOf(error)}`, fix }];
    } finally {
      clearTimeout(timer);
      signal.removeEventListener("abort", end);
    }
  }

  async #round(igd: Gateway): Promise<Problem[]> {
    this.#place = { gateway: igd.gateway, outside: (await igd.outside()) ?? null };
    const found = new Map((await igd.list()).map((each) => [slotOf(each), each]));
    const { wishes } = this.#asked;
    const problems: Problem[] = [];
    const made = [...this.#made.values()].map(({ wish }) => wish);
    const answersFor = (address: Ip): boolean =>
      this.#pass?.holds(address) || (!this.#pass?.wanted.has(address) && made.some((each) => each.address === address));
    // Some gateways list nothing. A port that is listed as another's is no longer ours.
    const known = [...found.values(), ...made.filter((each) => !found.has(slotOf(each)))];
    for (const stale of staleAmong(known, wishes, answersFor)) {
      await this.#remove(igd, stale);
      found.delete(slotOf(stale));
    }
    for (const [slot, { wish }] of this.#made)
      if (!wishes.some((each) => slotOf(each) === slot && each.address === wish.address)) this.#made.delete(slot);
    for (const wish of wishes) {
      const problem = this.#pass?.holds(wish.address) && (await this.#map(igd, wish, found.get(slotOf(wish))));
      if (!problem) continue;
      this.#made.delete(slotOf(wish));
      problems.push(problem);
    }
    return problems;
  }

  async #remove(igd: Gateway, mapping: Mapping): Promise<void> {
    const error = await igd.remove(mapping);
    const what = `the gateway's mapping of ${slotOf(mapping)} to ${mapping.address}`;
    if (error === 0) this.#log("info", `removed ${what}`);
    else if (error !== UPNP_ERROR.noSuchEntry)
      this.#log("warn", `cannot remove ${what} (UPnP error ${error})`, { fix: "Remove it there, or let it expire." });
  }

  async #map(igd: Gateway, wish: Wish, there: Mapping | undefined): Promise<Problem | undefined> {
    const { service, address, seconds } = wish;
    const slot = slotOf(wish);
    // Some gateways would let us replace it.
    if (there && there.address !== address)
      return unmapped(service, `the gateway forwards ${slot} to ${there.address}`, "Remove that, or use another port.");
    const before = this.#made.get(slot);
    if (there && before?.wish.seconds === seconds && performance.now() < before.renewAt) {
      this.#made.set(slot, { ...before, wish });
      return undefined;
    }
    const demand = this.#pass?.wanted.get(address);
    const renewAt = performance.now() + seconds * 500;
    const error = await igd.add(wish, seconds);
    if (error !== 0) {
      const advice =
        this.#family === 4
          ? `Free that port on the gateway, and allow it for ${address}.`
          : "Open it in the gateway's firewall: most give no pinhole below port 1024.";
      const fix = `${advice} A gateway in secure mode needs --service-mode bind.`;
      return unmapped(service, `the gateway refuses ${slot} (UPnP error ${error})`, fix);
    }
    this.#made.set(slot, { wish, demand, renewAt });
    if (!before) this.#log("info", `the gateway ${igd.gateway} forwards ${slot} to ${address}`, { service });
    return undefined;
  }
}
