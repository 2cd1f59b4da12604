import { ms, table } from "../report.ts";
import { median } from "../usage.ts";
import type { Loss, Rest } from "./fleet.ts";
import type { ScaleFigures, Trial } from "./scale.ts";

/** Counts over a short window scatter by about this much. */
const SAME = 1.15;

const spread = (values: readonly number[]): string => `${ms(median(values))} / ${ms(Math.max(...values))} ms`;
const times = (losses: readonly Loss[]): number[] => losses.map((each) => each.ms);
const disturbed = ({ losses }: Trial): number => losses.reduce((sum, each) => sum + each.disturbed, 0);
const cpu = ({ cpuPercent }: Rest): string => cpuPercent.map((each) => `${each.toFixed(1)}%`).join(" / ");

const ROWS: readonly [what: string, cell: (trial: Trial) => string][] = [
  ["From start to all served", ({ load }) => `${(load.ms / 1000).toFixed(1)} s`],
  ["The API's own time to create them", ({ load }) => `${(load.apiMs / 1000).toFixed(1)} s`],
  ["Addresses that moved while they loaded", ({ load }) => ms(load.moved)],
  ["Longest silence of a holder meanwhile", ({ load }) => `${ms(load.silenceMs)} ms`],
  ["One more Service, until it is announced", ({ replacedMs }) => spread(replacedMs)],
  ["Power loss, until all have moved", ({ losses }) => spread(times(losses))],
  ["Other addresses that moved", (trial) => ms(disturbed(trial))],
  ["Memory at rest / at its peak", ({ rest }) => `${ms(rest.residentMiB)} / ${ms(rest.peakMiB)} MiB`],
  ["Frames sent a second at rest, all nodes", ({ rest }) => ms(rest.framesPerSecond)],
  ["API requests a second at rest, all nodes", ({ rest }) => rest.requestsPerSecond.toFixed(1)],
  ["CPU at rest, median / busiest node", ({ rest }) => cpu(rest)],
];

function trialTable(trials: readonly Trial[], head: (trial: Trial) => string): string {
  return table(
    ["", ...trials.map(head)],
    ROWS.map(([what, cell]) => [what, ...trials.map(cell)]),
  );
}

type Verdict = [target: string, measured: string, isMet: boolean];
type Rates = Pick<Rest, "framesPerSecond" | "requestsPerSecond">;

function growth(what: string, from: Rates, to: Rates, allowed: number): Verdict {
  const ratios = [to.framesPerSecond / from.framesPerSecond, to.requestsPerSecond / from.requestsPerSecond];
  const measured = `${ratios.map((each) => each.toFixed(2)).join(" and ")} times`;
  return [`Frames and API requests at rest: ${what}`, measured, ratios.every((each) => each <= allowed * SAME)];
}

function serviceVerdicts([none, few, some, many]: readonly Trial[]): Verdict[] {
  if (!none || !few || !some || !many) return [];
  const added = ({ rest }: Trial): number => rest.residentMiB - none.rest.residentMiB;
  const [slower, larger, lossMs] = [many.load.ms / some.load.ms, added(many) / added(some), median(times(some.losses))];
  const memory = `${larger.toFixed(1)} times: ${ms(added(many))} and ${ms(added(some))} MiB`;
  return [
    ["1,000 waiting Services served in 10 s", `${(some.load.ms / 1000).toFixed(1)} s`, some.load.ms <= 10_000],
    ["A third of them moved in 1 s", `${ms(lossMs)} ms`, lossMs <= 1000],
    ["Under 120 MiB with 1,000", `${ms(some.rest.peakMiB)} MiB at the peak`, some.rest.peakMiB < 120],
    ["10,000 take at most ten times as long", `${slower.toFixed(1)} times`, slower <= 10],
    ["10,000 add at most ten times the memory", memory, larger <= 10],
    ["No false failover while 10,000 load", `${many.load.moved} moved`, many.load.moved === 0],
    growth("flat from 100 to 10,000 Services", few.rest, many.rest, 1),
  ];
}

export function scaleTables({ byServices, byNodes, chorus, simulated }: ScaleFigures): string {
  const [few, many, least, most] = [byNodes[0], byNodes.at(-1), simulated[0], simulated.at(-1)];
  const verdicts = serviceVerdicts(byServices);
  if (few && many)
    verdicts.push(
      growth(`linear from ${few.nodes} to ${many.nodes} nodes`, few.rest, many.rest, many.nodes / few.nodes),
    );
  if (least && most)
    verdicts.push(growth(`the same to ${most.nodes} nodes, simulated`, least, most, most.nodes / least.nodes));
  return [
    table(
      ["Target", "Measured", ""],
      verdicts.map(([target, measured, isMet]) => [target, measured, isMet ? "met" : "**missed**"]),
    ),
    byServices.length > 0 && trialTable(byServices.slice(1), ({ services }) => `${ms(services)} Services`),
    byNodes.length > 0 && trialTable(byNodes, ({ nodes }) => `${nodes} nodes`),
    chorus && `A real daemon that hears ${ms(chorus.framesPerSecond)} frames a second takes ${cpu(chorus)} of a core.`,
    simulated.length > 0 &&
      table(
        ["Simulated", ...simulated.map(({ nodes }) => `${nodes} nodes`)],
        [
          ["Power loss, until all have moved", ...simulated.map(({ losses }) => spread(times(losses)))],
          ["Frames in the second after it", ...simulated.map(({ losses }) => ms(median(losses.map((l) => l.frames))))],
          ["Frames sent a second at rest, all nodes", ...simulated.map((each) => ms(each.framesPerSecond))],
          ["API requests a second at rest, all nodes", ...simulated.map((each) => each.requestsPerSecond.toFixed(1))],
        ],
      ),
  ]
    .filter(Boolean)
    .join("\n\n");
}
