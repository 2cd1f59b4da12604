import type { Fault, Trial } from "./arena.ts";
import { IDLE_PATIENCE_MS, type Result } from "./failover.ts";
import type { Footprint } from "./footprint.ts";
import { median } from "./usage.ts";

export const ms = (value: number): string => Math.round(value).toLocaleString("en-US");

const trialsOf = (result: Result | undefined, ...faults: Fault[]): Trial[] =>
  result?.trials.filter(({ fault }) => faults.includes(fault)) ?? [];

export const outages = (result: Result | undefined, ...faults: Fault[]): number[] =>
  trialsOf(result, ...faults).map(({ outageMs }) => outageMs);

export function table(head: readonly string[], rows: readonly (readonly string[])[]): string {
  return [head, head.map(() => "---"), ...rows].map((cells) => `| ${cells.join(" | ")} |`).join("\n");
}

function spread(values: readonly number[]): string {
  return values.length === 0 ? "" : `${ms(median(values))} / ${ms(Math.max(...values))}`;
}

function twoHolders(result: Result, ...faults: Fault[]): string {
  const trials = trialsOf(result, ...faults);
  const lasting = trials.filter(({ endedWithTwo }) => endedWithTwo).length;
  return lasting > 0
    ? `never ended in ${lasting} of ${trials.length}`
    : spread(trials.map(({ twoHoldersMs }) => twoHoldersMs));
}

export function failoverTables(results: readonly Result[]): string {
  const idle = results
    .filter(({ idleClientMs }) => idleClientMs.length > 0)
    .map(
      ({ name, idleClientMs }) =>
        `${name}: ${idleClientMs.map((each) => (each === null ? `over ${ms(IDLE_PATIENCE_MS)}` : ms(each))).join(", ")}`,
    );
  return [
    "Outage that a client sees, in ms, median / worst:",
    table(
      ["", "Power loss", "Clean stop", "`buoy move`", "Daemon killed or frozen"],
      results.map((r) => [
        r.name,
        ...[outages(r, "power"), outages(r, "stop"), outages(r, "move"), outages(r, "kill", "freeze")].map(spread),
      ]),
    ),
    "Time with two holders, in ms, median / worst, and the cost at rest:",
    table(
      ["", "Power loss, stop or move", "Daemon killed or frozen", "Packets a second, all hosts", "CPU, busiest host"],
      results.map((r) => [
        r.name,
        twoHolders(r, "power", "stop", "move"),
        twoHolders(r, "kill", "freeze"),
        ms(r.rest?.packetsPerSecond ?? 0),
        `${r.rest?.cpuPercent.toFixed(2)}%`,
      ]),
    ),
    `An idle TCP client's wait for a reset after a power loss, in ms, for each trial. ${idle.join(". ")}.`,
  ].join("\n\n");
}

type Target = readonly [what: string, target: string, measured: string, met: boolean];

function failoverTargets(results: readonly Result[]): Target[] {
  const of = (id: string): Result | undefined => results.find((result) => result.id === id);
  const power = (id: string): number => median(outages(of(id), "power"));
  const against = (what: string, id: string, peer: string): Target[] =>
    of(id) && of(peer)
      ? [
          [
            what,
            `no slower than ${of(peer)?.name}`,
            `${(power(id) / power(peer)).toFixed(2)} times its outage`,
            power(id) <= power(peer),
          ],
        ]
      : [];
  const buoys = results.filter(({ isBuoy }) => isBuoy);
  const defaults = buoys.filter(({ id }) => id !== "buoy-fastest");
  if (defaults.length === 0) return [];
  const worstMedian = (...faults: Fault[]): number =>
    Math.max(...faults.flatMap((fault) => defaults.map((each) => median(outages(each, fault)))));
  const overlapMs = Math.max(
    ...buoys.flatMap((each) => trialsOf(each, "kill", "freeze")).map(({ twoHoldersMs }) => twoHoldersMs),
  );
  return [
    ["Power loss, default settings", "at most 250 ms", `${ms(worstMedian("power"))} ms`, worstMedian("power") <= 250],
    ...against("Power loss, default settings", "buoy", "keepalived-100ms"),
    ...against("Power loss, fastest setting", "buoy-fastest", "keepalived-10ms"),
    [
      "Planned move or stop",
      "at most 50 ms",
      `${ms(worstMedian("move", "stop"))} ms`,
      worstMedian("move", "stop") <= 50,
    ],
    ["Killed or frozen daemon", "never two holders", `${ms(overlapMs)} ms with two, at worst`, overlapMs === 0],
  ];
}

function footprintTargets({ firstVipMs, cpuPercent: cpu, residentMiB: memory }: Footprint): Target[] {
  const extra = memory.holder - memory.bare;
  const percent = (value: number): string => `${value.toFixed(2)}%`;
  return [
    [
      "First VIP after start",
      "within 2 s",
      `${spread(firstVipMs)} ms, median / worst`,
      Math.max(...firstVipMs) <= 2000,
    ],
    [
      "CPU at rest",
      "at most 1% of a core",
      `holder ${percent(cpu.holder)}, standby ${percent(cpu.standby)}; bare Node ${percent(cpu.bare)}`,
      Math.max(cpu.holder, cpu.standby) <= 1,
    ],
    [
      "Memory at rest",
      "within 15 MiB of bare Node",
      `${memory.holder.toFixed(1)} MiB against ${memory.bare.toFixed(1)} MiB; keepalived ${memory.keepalived.toFixed(1)} MiB`,
      extra <= 15,
    ],
  ];
}

export function targetTable(results: readonly Result[], footprint: Footprint | undefined): string {
  const targets = [...failoverTargets(results), ...(footprint ? footprintTargets(footprint) : [])];
  return table(
    ["", "Target", "Measured", ""],
    targets.map(([what, target, measured, met]) => [what, target, measured, met ? "met" : "**missed**"]),
  );
}
