// npm run fuzz -- [TARGET...] [--seconds N] [--replay FILE]: see README.md.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { parseArgs } from "node:util";
import { build, type Plugin } from "esbuild";
import { TARGETS, type Target } from "./catalogue.ts";
import type { Job, Progress } from "./harness.ts";

const HERE = import.meta.dirname;
const OUT = join(HERE, "out");
const HARNESS = join(OUT, "built/harness.mjs");
const LIMITS = { grownBytes: 128 * 1024, heapMiB: 1024, hangSeconds: 20, deaths: 3 };

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { seconds: { type: "string", default: "120" }, replay: { type: "string" } },
});
const names = positionals.length > 0 ? positionals : Object.keys(TARGETS);
const seconds = Number(values.seconds);
if (!(seconds > 0) || names.some((name) => !Object.hasOwn(TARGETS, name))) {
  console.error(`Give --seconds a number, and name targets among: ${Object.keys(TARGETS).join(", ")}.`);
  process.exit(2);
}

const withoutSandbox: Plugin = {
  name: "sandbox",
  setup: (plugin) =>
    plugin.onResolve({ filter: /linux\/sandbox\.ts$/ }, () => ({ path: join(HERE, "targets/sandbox.ts") })),
};

/** Libraries stay outside, so that only our own code counts as coverage. */
async function bundle(name: string, { module }: Target): Promise<string> {
  const exported = name.replace(/-(.)/g, (_, letter: string) => letter.toUpperCase());
  const outfile = join(OUT, "built", `${name}.mjs`);
  await build({
    stdin: { contents: `export { ${exported} as run } from "./targets/${module}.ts";`, resolveDir: HERE },
    outfile,
    bundle: true,
    platform: "node",
    format: "esm",
    packages: "external",
    plugins: [withoutSandbox],
  });
  return outfile;
}

function cpuSecondsOf(pid: number | undefined): number {
  const [user, system] = readFileSync(`/proc/${pid}/stat`, "utf8").split(" ").slice(13, 15);
  return (Number(user) + Number(system)) / 100;
}

/** Runs a child until its time is up. One that dies or hangs is a find. */
async function runChild(job: Job): Promise<Progress> {
  const child = spawn(process.execPath, [`--max-old-space-size=${LIMITS.heapMiB}`, HARNESS, JSON.stringify(job)]);
  const complaint = text(child.stderr);
  let progress: Progress = { executions: 0, cpuMs: 0, functions: 0 };
  createInterface(child.stdout).on("line", (line) => {
    progress = JSON.parse(line);
  });
  const watch = setInterval(() => {
    if (cpuSecondsOf(child.pid) - progress.cpuMs / 1000 > LIMITS.hangSeconds) child.kill("SIGKILL");
  }, 1000);
  child.on("exit", () => clearInterval(watch));
  const [status] = await once(child, "close");
  if (status === 0) return progress;
  if (progress.executions === 0) throw new Error(`the target did not start: ${await complaint}`);
  const [find, noted] = [join(job.finds, `died-${job.seed}`), readFileSync(job.current)];
  mkdirSync(job.finds, { recursive: true });
  writeFileSync(find, noted.subarray(4, 4 + noted.readUInt32BE()));
  writeFileSync(`${find}.txt`, `${child.killed ? "It hangs" : "Its process dies"}\n${await complaint}`);
  return progress;
}

/** Returns the number of finds. */
async function fuzz(name: string, target: Target): Promise<number> {
  const [seeds = "", corpus = "", finds = ""] = ["seeds", "corpus", "finds"].map((kind) => join(OUT, kind, name));
  if (!existsSync(seeds)) throw new Error(`no test gave ${name} an input: correct its taps, and remove ${OUT}/seeds`);
  mkdirSync(corpus, { recursive: true });
  const program = await bundle(name, target);
  const mostBytes = target.mostBytes ?? LIMITS.grownBytes;
  const job = { program, seeds, corpus, finds, mostBytes, current: `${program}.input` };
  let [executions, spent, functions] = [0, 0, 0];
  for (let starts = 0; spent < seconds && starts < LIMITS.deaths; starts++) {
    const done = await runChild({ ...job, seconds: seconds - spent, seed: Math.floor(Math.random() * 2 ** 31) });
    [executions, spent, functions] = [executions + done.executions, spent + done.cpuMs / 1000, done.functions];
  }
  const found = existsSync(finds) ? readdirSync(finds).filter((file) => file.endsWith(".txt")) : [];
  console.log(
    `${name}: ${Math.round(spent)} s of CPU, ${executions} executions, ${functions} functions reached, ${found.length} finds`,
  );
  for (const file of found)
    console.log(`  ${join(finds, file.slice(0, -4))}: ${readFileSync(join(finds, file), "utf8").split("\n")[0]}`);
  return found.length;
}

async function replay(name: string, target: Target, file: string): Promise<void> {
  const { run } = await import(await bundle(name, target));
  const began = performance.now();
  await run(readFileSync(file));
  console.log(`${name}: no exception, in ${Math.round(performance.now() - began)} ms`);
}

if (values.replay === undefined) {
  const record = ["vitest", "run", "--config", join(HERE, "seeds.config.ts"), "--root", "."];
  if (!existsSync(join(OUT, "seeds"))) execFileSync("npx", record, { stdio: "inherit" });
  const entryPoints = [join(HERE, "harness.ts")];
  await build({ entryPoints, outfile: HARNESS, bundle: true, platform: "node", format: "esm" });
}
for (const [name, target] of names.map((each) => [each, TARGETS[each] as Target] as const)) {
  if (values.replay !== undefined) await replay(name, target, values.replay);
  else if ((await fuzz(name, target)) > 0) process.exitCode = 1;
}
