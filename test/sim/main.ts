// npm run sim -- [--seeds N] [--from N] [--workers N], or --trace SEED for one seed's whole story.
import { once } from "node:events";
import { availableParallelism } from "node:os";
import { parseArgs } from "node:util";
import { Worker } from "node:worker_threads";
import { loadSimulator, simulatorSource } from "./build.ts";
import type { Failure } from "./player.ts";

const BATCH = 2000;
const SHOWN = 3;
const SERVE = `
const { parentPort } = require("node:worker_threads");
parentPort.on("message", ([from, to]) => {
  const failures = [];
  for (let seed = from; seed < to; seed++) failures.push(module.exports.simulate(seed) ?? []);
  parentPort.postMessage(failures.flat());
});`;

const text = { type: "string" } as const;
const { values } = parseArgs({ options: { seeds: text, from: text, workers: text, trace: text } });

function count(name: keyof typeof values, otherwise: number): number {
  const value = values[name] ?? String(otherwise);
  if (!/^\d+$/.test(value)) throw new Error(`--${name} takes a whole number`);
  return Number(value);
}

async function runSeeds(source: string, from: number, seeds: number, workers: number): Promise<void> {
  const failures: Failure[] = [];
  let [next, done] = [from, 0];
  const work = async (): Promise<void> => {
    const worker = new Worker(source + SERVE, { eval: true, execArgv: [] });
    while (next < from + seeds) {
      const range = [next, Math.min(next + BATCH, from + seeds)] as const;
      next = range[1];
      worker.postMessage(range);
      const [found] = (await once(worker, "message")) as [Failure[]];
      for (const failure of found) {
        console.log(failures.push(failure) <= SHOWN ? `${failure.text}\n` : `seed ${failure.seed}: ${failure.promise}`);
      }
      done += range[1] - range[0];
      if (done % (25 * BATCH) === 0) console.log(`${done} seeds`);
    }
    await worker.terminate();
  };
  await Promise.all(Array.from({ length: Math.max(1, workers) }, work));
  console.log(`${done - failures.length} passed, ${failures.length} failed`);
  process.exitCode = failures.length > 0 ? 1 : 0;
}

const source = await simulatorSource("ownership");
if (values.trace === undefined) {
  await runSeeds(source, count("from", 0), count("seeds", 1_000_000), count("workers", availableParallelism()));
} else {
  const { simulate, traceOf } = loadSimulator(source);
  const seed = count("trace", 0);
  console.log([...traceOf(seed), simulate(seed)?.text.split("\n").at(-1) ?? "passed"].join("\n"));
}
