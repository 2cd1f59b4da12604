// npm run sim:services -- [--seeds N] [--from N] [--scenario WORDS], or --trace SEED for one seed's whole story.
import { parseArgs } from "node:util";
import { buildSimulator } from "../build.ts";
import { SCENARIOS } from "./scenarios.ts";

const text = { type: "string" } as const;
const { values } = parseArgs({ options: { seeds: text, from: text, scenario: text, trace: text } });

function count(name: keyof typeof values, otherwise: number): number {
  const value = values[name] ?? String(otherwise);
  if (!/^\d+$/.test(value)) throw new Error(`--${name} takes a whole number`);
  return Number(value);
}

const { simulate, traceOf } = await buildSimulator("services");
if (values.trace === undefined) {
  const from = count("from", 0);
  let [passed, failed] = [0, 0];
  for (let seed = from; seed < from + count("seeds", 10_000); seed++) {
    const name = SCENARIOS[seed % SCENARIOS.length]?.name ?? "";
    if (!name.includes(values.scenario ?? "")) continue;
    const failure = simulate(seed);
    if (failure) console.log(`seed ${seed}, "${name}": ${failure.text.split("BROKEN: ").at(-1)}`);
    if (failure) failed++;
    else passed++;
  }
  console.log(`${passed} passed, ${failed} failed`);
  process.exitCode = failed > 0 ? 1 : 0;
} else {
  const seed = count("trace", 0);
  const lines = simulate(seed)?.text.split("\n");
  console.log([lines?.[0] ?? `seed ${seed}`, ...traceOf(seed), lines?.at(-1) ?? "passed"].join("\n"));
}
