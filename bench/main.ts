// npm run bench -- [--trials N] [--only ID,ID] where an ID is a contender's, a suite's or "footprint".
import { mkdir, writeFile } from "node:fs/promises";
import { availableParallelism, cpus, release } from "node:os";
import { parseArgs } from "node:util";
import { balanceTable, measureBalance } from "./balance.ts";
import { bgpTable, measureBgp } from "./bgp.ts";
import { drawChart } from "./chart.ts";
import { CONTENDERS } from "./contenders.ts";
import { doctorTable, measureDoctor } from "./doctor.ts";
import { measureFailover } from "./failover.ts";
import { measureFootprint } from "./footprint.ts";
import { measureMesh, meshTable } from "./mesh.ts";
import { failoverTables, targetTable } from "./report.ts";
import { measureScale, SCALE_PARTS } from "./scale/scale.ts";
import { scaleTables } from "./scale/tables.ts";
import { measureServices, servicesTable } from "./services.ts";
import { measureVrrp, vrrpTable } from "./vrrp.ts";

const OUT = new URL("out/", import.meta.url);

const { values } = parseArgs({ options: { trials: { type: "string", default: "20" }, only: { type: "string" } } });
const trials = Number(values.trials);
if (!Number.isInteger(trials) || trials < 1) throw new Error("--trials takes a whole number from 1");

type Suite = () => Promise<{ readonly figures: unknown; readonly table: string }>;

function suite<T>(measure: () => T | Promise<T>, tabulate: (figures: T) => string): Suite {
  return async () => {
    const figures = await measure();
    return { figures, table: tabulate(figures) };
  };
}

const upTo = (most: number): number => Math.min(trials, most);
const SUITES: Readonly<Record<string, Suite>> = {
  doctor: suite(measureDoctor, doctorTable),
  services: suite(
    async () => [await measureServices("answer", upTo(6)), await measureServices("bind", upTo(6))],
    servicesTable,
  ),
  scale: suite(() => measureScale(wanted, upTo(3)), scaleTables),
  mesh: suite(() => measureMesh(upTo(10)), meshTable),
  balance: suite(() => measureBalance(upTo(7)), balanceTable),
  bgp: suite(() => measureBgp(trials), bgpTable),
  vrrp: suite(() => measureVrrp(trials), vrrpTable),
};

const ids = [...CONTENDERS.map(({ id }) => id), "footprint", ...Object.keys(SUITES), ...SCALE_PARTS];
const wanted: readonly string[] = values.only?.split(",") ?? ids;
if (wanted.some((id) => !ids.includes(id))) throw new Error(`--only takes some of: ${ids.join(",")}`);

const footprint = wanted.includes("footprint") ? await measureFootprint() : undefined;
const suites: Record<string, unknown> = {};
const tables: string[] = [];
for (const [name, run] of Object.entries(SUITES)) {
  if (!wanted.some((id) => id === name || id.startsWith(`${name}-`))) continue;
  const { figures, table } = await run();
  suites[name] = figures;
  tables.push(table);
}
const results = await measureFailover(
  CONTENDERS.filter(({ id }) => wanted.includes(id)),
  trials,
);

const machine = `${availableParallelism()} cores of ${cpus()[0]?.model}, Linux ${release().split("-")[0]}, Node ${process.versions.node}`;
const text = [
  `On ${machine}.`,
  ...(results.length > 0 || footprint ? [targetTable(results, footprint)] : []),
  ...(results.length > 0 ? [failoverTables(results)] : []),
  ...tables,
].join("\n\n");
await mkdir(OUT, { recursive: true });
await writeFile(new URL("results.json", OUT), JSON.stringify({ machine, footprint, results, ...suites }, undefined, 2));
await writeFile(new URL("results.md", OUT), `${text}\n`);
if (results.length > 0) await writeFile(new URL("failover.svg", OUT), drawChart(results));
console.log(text);
