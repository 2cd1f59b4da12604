import { Arena, type Fault, type Rest, type Trial } from "./arena.ts";
import type { Contender } from "./contenders.ts";

export interface Result {
  readonly id: string;
  readonly name: string;
  readonly isBuoy: boolean;
  readonly trials: Trial[];
  rest?: Rest;
  /** null: the client was still waiting after `IDLE_PATIENCE_MS`. */
  readonly idleClientMs: (number | null)[];
}

export const IDLE_PATIENCE_MS = 10_000;
const IDLE_CLIENTS = ["buoy", "keepalived-100ms"];
const IDLE_TRIALS = 3;
const REST_MS = 10_000;

/**
 * Whatever is counted in milliseconds has the machine to itself. Trials that wait for seconds run four labs at a
 * time, or the run would take an hour.
 */
export async function measureFailover(contenders: readonly Contender[], trials: number): Promise<Result[]> {
  const slow: (() => Promise<void>)[] = [];
  const results: Result[] = [];
  for (const contender of contenders) {
    const { id, name, isBuoy, periodMs } = contender;
    const result: Result = { id, name, isBuoy, trials: [], idleClientMs: [] };
    const repeat = async (arena: Arena, ...faults: Fault[]): Promise<void> => {
      for (let trial = 0; trial < trials; trial++)
        result.trials.push(await arena.trial(faults[trial % faults.length] as Fault));
      console.error(`${name}: ${faults.join(" or ")} done`);
    };
    const later = (...faults: Fault[]): unknown =>
      slow.push(() => Arena.with(contender, (arena) => repeat(arena, ...faults)));
    results.push(result);
    await Arena.with(contender, async (arena) => {
      result.rest = await arena.rest(REST_MS);
      const faults: Fault[] = isBuoy ? ["power", "stop", "move"] : ["power", "stop"];
      for (const fault of faults) periodMs >= 1000 ? later(fault) : await repeat(arena, fault);
      for (let trial = 0; IDLE_CLIENTS.includes(id) && trial < Math.min(trials, IDLE_TRIALS); trial++) {
        result.idleClientMs.push((await arena.idleClientMs(IDLE_PATIENCE_MS)) ?? null);
      }
    });
    later("kill", "freeze");
  }
  const lane = async (): Promise<void> => {
    for (let work = slow.pop(); work; work = slow.pop()) await work();
  };
  await Promise.all([lane(), lane(), lane(), lane()]);
  return results;
}
