// npm run bench -- [--trials N] [--only ID,ID] where an ID is a contender's, "footprint", "services", "mesh", "balance", "bgp", "vrrp" or "doctor".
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
import { measureServices, servicesTable } from "./services.ts";
import { measureVrrp, vrrpTable } from "./vrrp.ts";

const OUT = new URL("out/", import.meta.url);

const { values } = parseArgs({ options: { trials: { type: "string", default: "20" }, only: { type: "string" } } });
const ids = [...CONTENDERS.map(({ id }) => id), "footprint", "services", "mesh", "balance", "bgp", "vrrp", "doctor"];
const wanted = values.only?.split(",") ?? ids;
const trials = Number(values.trials);
if (!Number.isInteger(trials) || trials < 1) throw new Error("--trials takes a whole number from 1");
if (wanted.some((id) => !ids.includes(id))) throw new Error(`--only takes some of: ${ids.join(",")}`);

const doctor = wanted.includes("doctor") ? measureDoctor() : undefined;
const footprint = wanted.includes("footprint") ? await measureFootprint() : undefined;
const losses = Math.min(trials, 6);
const services = wanted.includes("services")
  ? [await measureServices("answer", losses), await measureServices("bind", losses)]
  : undefined;
const mesh = wanted.includes("mesh") ? await measureMesh(Math.min(trials, 10)) : undefined;
const balance = wanted.includes("balance") ? await measureBalance(Math.min(trials, 7)) : undefined;
const bgp = wanted.includes("bgp") ? await measureBgp(trials) : undefined;
const vrrp = wanted.includes("vrrp") ? await measureVrrp(trials) : undefined;
const results = await measureFailover(
  CONTENDERS.filter(({ id }) => wanted.includes(id)),
  trials,
);

const machine = `${availableParallelism()} cores of ${cpus()[0]?.model}, Linux ${release().split("-")[0]}, Node ${process.versions.node}`;
const text = [
  `On ${machine}.`,
  ...(results.length > 0 || footprint ? [targetTable(results, footprint)] : []),
  ...(results.length > 0 ? [failoverTables(results)] : []),
  ...(services ? [servicesTable(services)] : []),
  ...(mesh ? [meshTable(mesh)] : []),
  ...(balance ? [balanceTable(balance)] : []),
  ...(bgp ? [bgpTable(bgp)] : []),
  ...(vrrp ? [vrrpTable(vrrp)] : []),
  ...(doctor ? [doctorTable(doctor)] : []),
].join("\n\n");
await mkdir(OUT, { recursive: true });
await writeFile(
  new URL("results.json", OUT),
  JSON.stringify({ machine, footprint, results, services, mesh, balance, bgp, vrrp, doctor }, undefined, 2),
);
await writeFile(new URL("results.md", OUT), `${text}\n`);
if (results.length > 0) await writeFile(new URL("failover.svg", OUT), drawChart(results));
console.log(text);
