// buoy's VRRP beside keepalived's, from the same keepalived.conf, with their trials in turn.
import {
  type Capture,
  type Host,
  IPV4,
  Lab,
  now,
  type Ping,
  type Process,
  sleep,
  until,
  VIP4,
} from "../test/lab/lib/index.ts";
import { instance, START } from "../test/lab/vrrp-lab.ts";
import { table } from "./report.ts";
import { cpuPercent, median, residentMiB, withChildren } from "./usage.ts";

const PROGRAMS = ["buoy", "keepalived"] as const;
const FAULTS = { power: "Power loss", stop: "Clean stop" } as const;
/** Each interval, and its share of the trials. The shorter an outage, the more its scatter weighs. */
const PACES = [
  [1000, 0.25],
  [100, 1],
  [10, 2],
] as const;
const TARGET = 1.1;
const REST_MS = 5000;
const RESAMPLES = 2000;
const IP_PROTOCOL_AT = 23;

type Program = (typeof PROGRAMS)[number];
type Fault = keyof typeof FAULTS;

export interface VrrpResult extends Record<Fault, number[]> {
  readonly program: Program;
  readonly intervalMs: number;
  /** Of the master. */
  readonly cpuPercent: number;
  readonly residentMiB: number;
}

/** Two members of equal priority, so that each trial's successor is the next one's victim. */
class Pair {
  readonly #daemons = new Map<Host, Process>();
  readonly #captures = new Map<Host, Capture>();
  readonly #lab: Lab;
  readonly #program: Program;
  readonly #intervalMs: number;
  #hosts: readonly Host[] = [];

  constructor(lab: Lab, program: Program, intervalMs: number) {
    [this.#lab, this.#program, this.#intervalMs] = [lab, program, intervalMs];
  }

  async start(): Promise<VrrpResult> {
    const [client, master, backup] = await this.#lab.hosts("client", "a", "b");
    this.#hosts = [client, master, backup];
    const daemon = await this.#run(master);
    await until(() => master.holds(VIP4), { everyMs: 100 });
    await this.#run(backup);
    const [cpu = Number.NaN] = await cpuPercent([daemon.pid], REST_MS);
    const resident = withChildren(daemon.pid).reduce((sum, pid) => sum + residentMiB(pid), 0);
    for (const host of [master, backup]) this.#captures.set(host, await host.capture());
    return {
      program: this.#program,
      intervalMs: this.#intervalMs,
      cpuPercent: cpu,
      residentMiB: resident,
      power: [],
      stop: [],
    };
  }

  async trial(fault: Fault): Promise<number> {
    const [client, ...members] = this.#hosts as [Host, ...Host[]];
    const ping = await this.#lab.ping(client, VIP4);
    await sleep(100 + 1.2 * this.#intervalMs);
    const victim = await ping.answeredBy(members);
    const successor = members.find((host) => host !== victim) as Host;
    const daemon = this.#daemons.get(victim) as Process;
    const at = now();
    await (fault === "power" ? victim.cut() : daemon.child.signal("SIGTERM"));
    await ping.answeredBy(successor);
    await ping.stop();
    const outageMs = fault === "power" ? this.#meanOutage(ping, victim, successor, at) : ping.longestSilence(at);
    await (fault === "power" ? daemon.stop() : daemon.exited());
    await victim.reconnect();
    await this.#run(victim);
    return outageMs;
  }

  /** The moment of a loss falls anywhere between two adverts. Taking it for the middle removes that noise. */
  #meanOutage(ping: Ping, victim: Host, successor: Host, since: number): number {
    const answeredAt = ping.turns(since).find(({ host }) => host === successor.name)?.from ?? Number.NaN;
    const frames = this.#captures
      .get(successor)
      ?.frames({ source: victim.mac, etherType: IPV4, direction: "received" });
    const last = frames?.findLast(({ bytes, at }) => bytes[IP_PROTOCOL_AT] === 112 && at < answeredAt);
    return answeredAt - (last?.at ?? Number.NaN) - this.#intervalMs / 2;
  }

  async #run(host: Host): Promise<Process> {
    const daemon = await START[this.#program](
      host,
      instance(100, ["version 3", `advert_int ${this.#intervalMs / 1000}`]),
    );
    this.#daemons.set(host, daemon);
    return daemon;
  }
}

export async function measureVrrp(trials: number): Promise<VrrpResult[]> {
  const results: VrrpResult[] = [];
  for (const [intervalMs, share] of PACES) {
    const labs = [await Lab.create(), await Lab.create()];
    try {
      const pairs = PROGRAMS.map((program, at) => new Pair(labs[at] as Lab, program, intervalMs));
      const started = await Promise.all(pairs.map((pair) => pair.start()));
      for (let trial = 0; trial < trials * share; trial++)
        for (const fault of ["power", "stop"] as const)
          for (const [at, pair] of pairs.entries()) started[at]?.[fault].push(await pair.trial(fault));
      results.push(...started);
      console.error(`VRRP at ${intervalMs} ms done`);
    } catch (error) {
      for (const lab of labs) console.error(lab.logs());
      throw error;
    } finally {
      for (const lab of labs) await lab.close();
    }
  }
  return results;
}

/** The range in which 95% of the ratios of medians fall, when both sets of trials are drawn anew. */
function confidence(ours: readonly number[], theirs: readonly number[]): string {
  const redrawn = (all: readonly number[]): number =>
    median(all.map(() => all[Math.floor(Math.random() * all.length)] ?? Number.NaN));
  const ratios = Array.from({ length: RESAMPLES }, () => redrawn(ours) / redrawn(theirs)).sort((a, b) => a - b);
  return [0.025, 0.975].map((share) => ratios[share * RESAMPLES]?.toFixed(3)).join(" to ");
}

export function vrrpTable(results: readonly VrrpResult[]): string {
  const both = (intervalMs: number): VrrpResult[] => results.filter((each) => each.intervalMs === intervalMs);
  const spread = (values: readonly number[]): string =>
    `${median(values).toFixed(1)} / ${Math.max(...values).toFixed(1)}`;
  const outages = PACES.flatMap(([intervalMs]) =>
    Object.entries(FAULTS).map(([fault, name]) => {
      const [ours = [], theirs = []] = both(intervalMs).map((each) => each[fault as Fault]);
      const ratio = median(ours) / median(theirs);
      const verdict = `${ratio.toFixed(3)} (${confidence(ours, theirs)}): ${ratio <= TARGET ? "met" : "**missed**"}`;
      return [`${name}, ${intervalMs} ms`, String(ours.length), spread(ours), spread(theirs), verdict];
    }),
  );
  const costs = PACES.map(([intervalMs]) => [
    `${intervalMs} ms`,
    ...both(intervalMs).map((each) => `${each.cpuPercent.toFixed(2)}%, ${Math.round(each.residentMiB)} MiB`),
  ]);
  return [
    table(
      ["Outage in ms, median / worst", "Trials", "buoy", "keepalived", `Ratio (95% range), at most ${TARGET}`],
      outages,
    ),
    table(["A master's CPU and memory", "buoy", "keepalived"], costs),
  ].join("\n\n");
}
