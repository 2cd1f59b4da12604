// npm run soak -- [--minutes N] [--seed N] [--only KIND,KIND] [--log FILE]
import { randomInt } from "node:crypto";
import { writeFileSync } from "node:fs";
import { parseArgs } from "node:util";
import { messageOf } from "../../src/base/errors.ts";
import { now } from "../lab/lib/index.ts";
import { Broken } from "./broken.ts";
import { Gauges } from "./gauges.ts";
import { ELDER, KINDS, rounds } from "./plan.ts";
import { play } from "./play.ts";
import { checkCalm } from "./promises.ts";
import { story, table } from "./report.ts";
import { World } from "./world.ts";

const COLLECTIONS = 12;

function readOptions(): { minutes: number; seed: number; only: readonly string[]; log: string | undefined } {
  const text = { type: "string" } as const;
  const { values } = parseArgs({ options: { minutes: text, seed: text, only: text, log: text } });
  const { minutes = "30", seed = `${randomInt(1e6)}`, log } = values;
  const only = values.only?.split(",").map((kind) => kind.trim()) ?? KINDS;
  if (!(Number(minutes) > 0 && Number(minutes) <= 1440))
    throw new Error("--minutes takes a number above 0, up to 1440");
  if (!/^\d{1,9}$/.test(seed)) throw new Error("--seed takes a whole number of up to nine digits");
  if (!only.every((kind) => KINDS.includes(kind))) throw new Error(`--only takes some of: ${KINDS.join(", ")}`);
  return { minutes: Number(minutes), seed: Number(seed), only, log };
}

let options: ReturnType<typeof readOptions>;
try {
  options = readOptions();
} catch (error) {
  console.error(messageOf(error));
  process.exit(2);
}
const { minutes, seed, only, log } = options;
console.log(`Seed ${seed}, for ${minutes} minutes.`);

const world = await World.create(seed);
const [gauges, played, ending] = [new Gauges(), new Map<string, number>(), new AbortController()];
const [beganAt, runMs] = [now(), minutes * 60_000];
let count = 0;

async function soak(): Promise<void> {
  const elder = world.site.nodes[ELDER];
  await world.open();
  await checkCalm(world, elder);
  let collectAt = 0;
  for (const round of rounds(seed, only)) {
    const collects = now() >= collectAt;
    if (collects) collectAt = now() + runMs / COLLECTIONS;
    await gauges.sample(world, elder, collects);
    if (now() > beganAt + runMs) break;
    world.note(`ROUND ${++count}`);
    await play(world, round);
    for (const kind of [round.fault, round.backdrop]) if (kind) played.set(kind, (played.get(kind) ?? 0) + 1);
  }
  const risen = gauges.readings().filter(({ trend, limit }) => trend && trend.rise > limit);
  if (risen.length > 0) throw new Broken("flat", `${risen.map(({ name }) => name).join(", ")} rose past the limit`);
}

const failure: unknown = await Promise.race([soak(), world.clients.run(ending.signal), world.failed]).catch(
  (error) => error,
);
ending.abort();
const { whole, end } = story(world, beganAt);
const { questions, moves, mostDoubled, mostSilent } = world.clients.counts;
if (log) writeFileSync(log, `${whole.join("\n")}\n`);
const verdict =
  failure instanceof Broken ? `BROKEN. ${failure.message}` : `The lab failed: ${(failure as Error | undefined)?.stack}`;
console.log(
  [
    ...(failure ? [...end, ""] : []),
    `${count} rounds in ${((now() - beganAt) / 60_000).toFixed(1)} minutes, and ${world.tenants.created} Services created.`,
    `Faults: ${KINDS.map((kind) => `${kind} ${played.get(kind) ?? 0}`).join(", ")}.`,
    `The client asked ${questions} questions and saw ${moves} moves.`,
    `The most in a row for one address: ${mostSilent} unanswered, ${mostDoubled} answered twice.`,
    "",
    ...table(gauges.readings()),
    "",
    failure
      ? `${verdict}\nSeed ${seed}, round ${count}. --log FILE keeps the whole time line.`
      : "Every promise was kept.",
  ].join("\n"),
);
await world.close();
// After a failure, the round is still waiting for something.
process.exit(failure ? 1 : 0);
