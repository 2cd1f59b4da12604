import { readFile } from "node:fs/promises";
import type { Child } from "../../../src/demo/child.ts";
import { now } from "../../../src/demo/clock.ts";
import type { Host } from "./host.ts";
import { until } from "./wait.ts";
import { fromWallClock } from "./wall-clock.ts";

/** From `at` until the next period, exactly these hosts had the address. */
export interface Period {
  readonly at: number;
  readonly hosts: readonly string[];
}

interface Change {
  readonly at: number;
  readonly host: string;
  readonly holds: boolean;
}

const EVENT = /^\[(?<time>[\dT:-]+)(?<fraction>\.\d+)\] (?<deleted>Deleted )?\d+: (?<link>\S+) +inet6? (?<cidr>\S+)/;

/** Which hosts have an address, over time. It listens to each kernel's events, so it misses nothing and costs little. */
export class Holders {
  readonly #address: string;
  readonly #changes: Change[] = [];
  readonly #monitors: Child[] = [];
  readonly #startedAt = now();
  #stoppedAt: number | undefined;

  private constructor(address: string) {
    this.#address = address;
  }

  static async start(address: string, hosts: readonly Host[]): Promise<Holders> {
    const holders = new Holders(address);
    for (const host of hosts) {
      host.observe({
        off: (at) => holders.#note({ at, host: host.name, holds: false }),
        on: () => holders.#watch(host, now()),
      });
    }
    await Promise.all(hosts.filter((host) => host.powered).map((host) => holders.#watch(host, holders.#startedAt)));
    return holders;
  }

  /** The hosts that have it now, by name. */
  current(): readonly string[] {
    return this.history().at(-1)?.hosts ?? [];
  }

  /** The period that was running at `since`, and all after it. */
  history(since = 0): Period[] {
    const holding = new Set<string>();
    const periods: Period[] = [{ at: this.#startedAt, hosts: [] }];
    for (const { at, host, holds } of this.#changes.toSorted((a, b) => a.at - b.at)) {
      if (holding.has(host) === holds) continue;
      if (holds) holding.add(host);
      else holding.delete(host);
      if (at === periods.at(-1)?.at) periods.pop();
      periods.push({ at, hosts: [...holding].sort() });
    }
    return periods.filter((_, index) => (periods[index + 1]?.at ?? Number.POSITIVE_INFINITY) > since);
  }

  /** Milliseconds in which two or more hosts had it, whether or not they could hear each other. */
  msWithTwo(since = 0): number {
    return this.#msWith((count) => count > 1, since);
  }

  msWithNone(since = 0): number {
    return this.#msWith((count) => count === 0, since);
  }

  stop(): void {
    this.#stoppedAt ??= now();
    for (const monitor of this.#monitors) monitor.signal("SIGKILL");
  }

  #msWith(counts: (holders: number) => boolean, since: number): number {
    const end = this.#stoppedAt ?? now();
    return this.history(since)
      .map(({ at, hosts }, index, all) =>
        counts(hosts.length) ? (all[index + 1]?.at ?? end) - Math.max(at, since) : 0,
      )
      .reduce((sum, ms) => sum + ms, 0);
  }

  #note(change: Change): void {
    if (this.#stoppedAt === undefined) this.#changes.push(change);
  }

  async #watch(host: Host, startedAt: number): Promise<void> {
    if (this.#stoppedAt !== undefined) return;
    const monitor = host.namespace.spawn(["ip", "-tshort", "-oneline", "monitor", "address"], { TZ: "UTC" });
    this.#monitors.push(monitor);
    // The address can be there more than once, under two prefix lengths or on two links.
    const copies = new Map<string, boolean>();
    const note = (at: number): void => this.#note({ at, host: host.name, holds: [...copies.values()].includes(true) });
    monitor.stream((line) => {
      const { time, fraction, deleted, link, cidr } = EVENT.exec(line)?.groups ?? {};
      if (!cidr?.startsWith(`${this.#address}/`) || !host.powered) return;
      copies.set(`${link} ${cidr}`, deleted === undefined);
      note(fromWallClock(Date.parse(`${time}Z`) + Number(fraction) * 1000));
    });
    await until(() => isSubscribed(monitor.pid), { what: `ip monitor to start in ${host.name}`, everyMs: 2 });
    for (const { link, address, prefix } of await host.addresses()) {
      const copy = `${link} ${address}/${prefix}`;
      if (address !== this.#address || copies.has(copy)) continue;
      copies.set(copy, true);
      note(startedAt);
    }
  }
}

/** A process's first netlink socket is numbered with its pid; the next column is the groups that it has joined. */
async function isSubscribed(pid: number): Promise<boolean> {
  return new RegExp(`^\\S+ +0 +${pid} +0*[1-9a-f]`, "m").test(await readFile(`/proc/${pid}/net/netlink`, "utf8"));
}
