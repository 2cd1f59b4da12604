// Runs one target in a child of main.ts, and keeps what it finds. Times are the processor's, which a busy machine
// does not stretch.
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, openSync, readdirSync, readFileSync, writeFileSync, writeSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { Coverage } from "./coverage.ts";
import { Mutator } from "./mutator.ts";

export interface Job {
  readonly program: string;
  readonly seconds: number;
  readonly seeds: string;
  readonly corpus: string;
  readonly finds: string;
  /** A file for the input that is being run, after its length, in case the run never ends. */
  readonly current: string;
  readonly mostBytes: number;
  readonly seed: number;
}

export interface Progress {
  readonly executions: number;
  readonly cpuMs: number;
  readonly functions: number;
}

const CHANGED_BYTES = 8192;
const SLOW_MS = 2000;
/** Reading the coverage takes milliseconds, so it is read for a batch of inputs. */
const BATCH_MS = 100;
/** Four times the input may take nine times as long, once that is long enough to measure. It gets a share of the time. */
const GROWTH = { factor: 4, most: 9, fromMs: 200, share: 0.35 };

const job: Job = JSON.parse(process.argv[2] ?? "");
const hash = (content: Buffer | string): string => createHash("sha1").update(content).digest("hex").slice(0, 12);
const cpuMs = (): number => {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
};

const coverage = new Coverage(job.program);
await coverage.start();
const { run }: { run(input: Buffer): unknown } = await import(pathToFileURL(job.program).href);
coverage.learn(await coverage.news());
const current = openSync(job.current, "w");
const began = cpuMs();
let [executions, toldAt] = [0, 0];

function keep(kind: string, input: Buffer, detail: string): void {
  const path = join(job.finds, hash(kind));
  if (existsSync(path) && readFileSync(path).length <= input.length) return;
  mkdirSync(job.finds, { recursive: true });
  writeFileSync(path, input);
  writeFileSync(`${path}.txt`, `${detail}\n`);
}

/** One fault has many inputs, and its messages differ in what they quote. */
function kindOf({ message, stack = "" }: Error): string {
  const words = (message.split("\n")[0] ?? "").replace(/(["']).*\1|\d+/g, "").slice(0, 140);
  return `${words} ${/^ +at (?!.*node:)(\S+)/m.exec(stack)?.[1]}`;
}

function tell(): void {
  toldAt = cpuMs();
  const progress: Progress = { executions, cpuMs: toldAt - began, functions: coverage.functions };
  writeSync(1, `${JSON.stringify(progress)}\n`);
}

/** Returns how long it took. */
async function attempt(input: Buffer): Promise<number> {
  const noted = Buffer.concat([Buffer.alloc(4), input]);
  noted.writeUInt32BE(input.length);
  writeSync(current, noted, 0, noted.length, 0);
  executions++;
  const before = cpuMs();
  if (before > toldAt + 500) tell();
  try {
    await run(noted.subarray(4));
  } catch (thrown) {
    const error = thrown instanceof Error ? thrown : new Error(String(thrown));
    keep(kindOf(error), input, error.stack ?? error.message);
  }
  return cpuMs() - before;
}

/** Of inputs that have just been run, those that reached new code. It halves the batch to find them. */
async function novel(batch: readonly Buffer[]): Promise<Buffer[]> {
  const news = await coverage.news();
  if (news.size === 0) return [];
  if (batch.length === 1) {
    coverage.learn(news);
    return [...batch];
  }
  const found: Buffer[] = [];
  for (const half of [batch.slice(0, batch.length >> 1), batch.slice(batch.length >> 1)]) {
    for (const input of half) await attempt(input);
    found.push(...(await novel(half)));
  }
  return found;
}

async function change(mutator: Mutator): Promise<void> {
  const batch: Buffer[] = [];
  for (let spent = 0; spent < BATCH_MS; ) {
    const input = mutator.changed().subarray(0, CHANGED_BYTES);
    const ms = await attempt(input);
    if (ms > SLOW_MS) keep("slow", input, `${Math.round(ms)} ms for ${input.length} bytes`);
    else batch.push(input);
    spent += ms;
  }
  for (const input of await novel(batch)) {
    mutator.add(input);
    writeFileSync(join(job.corpus, hash(input)), input);
  }
}

async function grow(mutator: Mutator): Promise<void> {
  const { part, upTo } = mutator.growing();
  for (let [last, bytes] = [0, job.mostBytes / GROWTH.factor ** 2]; bytes <= job.mostBytes; bytes *= GROWTH.factor) {
    const input = upTo(bytes);
    let ms = await attempt(input);
    const isSteep = (): boolean => ms > GROWTH.fromMs && ms > (last > 0 ? last * GROWTH.most : SLOW_MS);
    // The collector or the compiler may have run.
    if (isSteep() && ms < SLOW_MS) ms = Math.min(ms, await attempt(input));
    if (isSteep()) {
      const told = `${Math.round(ms)} ms for ${input.length} bytes, and ${Math.round(last)} ms for a quarter of that`;
      return keep(`steep ${part}`, input, `${told}, by repeating ${JSON.stringify(part)}`);
    }
    last = ms;
  }
}

/** The short strings in a target's code are the words that it looks for. */
function wordsIn(program: string): string[] {
  const found = readFileSync(program, "utf8").matchAll(/"([\w./:{}%$@<>=[\]-]{2,48})"|\b(\w{3,32})(?=: )/g);
  return [...new Set(Array.from(found, ([, text, key]) => text ?? key ?? ""))];
}

const inputs = [job.seeds, job.corpus].flatMap((at) => readdirSync(at).map((name) => readFileSync(join(at, name))));
const mutator = new Mutator(inputs, wordsIn(job.program), job.seed);
for (const input of inputs) await attempt(input);
coverage.learn(await coverage.news());
for (let growingMs = 0; cpuMs() - began < job.seconds * 1000; ) {
  await change(mutator);
  const before = cpuMs();
  while (growingMs + cpuMs() - before < (cpuMs() - began) * GROWTH.share) await grow(mutator);
  coverage.learn(await coverage.news());
  growingMs += cpuMs() - before;
}
tell();
process.exit(0);
