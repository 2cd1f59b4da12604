import { readdirSync, readFileSync } from "node:fs";
import { residentMiB } from "../../bench/usage.ts";
import { type Buoy, type Host, now } from "../lab/lib/index.ts";
import { boundOn, rulesOn } from "./promises.ts";
import { MODES } from "./tenants.ts";
import { type Sample, type Trend, trendOf } from "./trend.ts";
import type { World } from "./world.ts";

/** A daemon grows until its code is compiled and its connections are open. */
const WARM_MS = 5 * 60_000;

const sum = (values: readonly number[]): number => values.reduce((total, value) => total + value, 0);

async function liveHeapMiB({ child }: Buoy): Promise<number> {
  const line = child.next(/^heap \d+$/);
  child.signal("SIGUSR2");
  return Number((await line).text.split(" ")[1]) / 2 ** 20;
}

export interface Reading {
  readonly name: string;
  /** The most that it may rise. */
  readonly limit: number;
  readonly trend: Trend | undefined;
}

/** What must not pile up: in the daemons that last the whole run, and on all nodes. */
export class Gauges {
  readonly #series = new Map<string, { readonly limit: number; readonly from: number; readonly samples: Sample[] }>();
  readonly #beganAt = now();

  /** `collects` also forces a collection of garbage. That hides what an idle daemon would keep, so it is done seldom. */
  async sample(world: World, elder: Host, collects: boolean): Promise<void> {
    const from = this.#beganAt + WARM_MS;
    for (const [index, daemon] of world.daemons(elder).entries()) {
      const [who, { pid }] = [`${MODES[index]} daemon`, daemon];
      this.#add(`${who}: resident MiB`, 8, residentMiB(pid), from);
      if (collects) this.#add(`${who}: live heap MiB`, 1.5, await liveHeapMiB(daemon), from);
      // The placer has a few more watches, and idle connections come and go.
      this.#add(`${who}: descriptors`, 4, readdirSync(`/proc/${pid}/fd`).length, from);
      this.#add(`${who}: threads`, 1, readdirSync(`/proc/${pid}/task`).length, from);
    }
    const { nodes, api } = world.site;
    const tables = await Promise.all(nodes.map(rulesOn));
    const groups = nodes.flatMap(
      ({ namespace }) => readFileSync(`/proc/${namespace.pid}/net/igmp6`, "utf8").match(/ eth0 /g) ?? [],
    );
    this.#add("all nodes: nft rules", 0.5, sum(tables.map(({ rules }) => rules)));
    this.#add("all nodes: nft set elements", 0.5, sum(tables.map(({ elements }) => elements)));
    this.#add("all nodes: bound addresses", 0.5, (await Promise.all(nodes.map(boundOn))).flat().length);
    this.#add("all nodes: multicast groups", 2, groups.length);
    this.#add("API: Leases", 0.5, (await api.list("/apis/coordination.k8s.io/v1/leases")).length);
  }

  /** The trends of the last two thirds of the run. */
  readings(): Reading[] {
    const thirdAt = this.#beganAt + (now() - this.#beganAt) / 3;
    return Array.from(this.#series, ([name, { limit, from, samples }]) => {
      return { name, limit, trend: trendOf(samples.filter(({ at }) => at >= Math.max(from, thirdAt))) };
    });
  }

  #add(name: string, limit: number, value: number, from = 0): void {
    const series = this.#series.get(name) ?? { limit, from, samples: [] };
    series.samples.push({ at: now(), value });
    this.#series.set(name, series);
  }
}
