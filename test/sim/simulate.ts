import { type Engine, Violation } from "./engine.ts";
import { SCENARIOS, type Scenario } from "./scenarios.ts";
import { Story } from "./story.ts";
import { type Shape, World } from "./world.ts";

const SHORT = { durationSeconds: 5, deadlineSeconds: 3, retrySeconds: 1 };
const TIMERS = [SHORT, SHORT, SHORT, { durationSeconds: 9, deadlineSeconds: 6, retrySeconds: 2 }];
const TRACE_LINES = 60;

export interface Failure {
  readonly seed: number;
  readonly promise: string;
  /** The seed, the scenario, the broken promise and the last events. */
  readonly text: string;
}

function shapeOf(
  { random }: Engine,
  { shape, elections = ["link", "lease", "lease", "strict"] }: Scenario,
  seed: number,
): Shape {
  return {
    etcd: Math.floor(seed / SCENARIOS.length) % 4 === 3,
    nodes: random.pick([2, 2, 3, 3, 3, 3, 4, 5, 6, 7]),
    election: random.pick(elections),
    gateway: random.chance(0.6),
    deadAfterMs: random.chance(0.02) ? 20 : random.pick([200, 200, 1000]),
    timers: random.pick(TIMERS),
    preferences: random.chance(0.2),
    caches: random.chance(0.2),
    ...shape,
  };
}

function play(seed: number, traced: boolean): { readonly world: World; readonly violation: Violation | undefined } {
  const scenario = SCENARIOS[seed % SCENARIOS.length] as Scenario;
  const world = new World(seed, traced, (engine) => shapeOf(engine, scenario, seed));
  const story = new Story(world);
  try {
    scenario.tell(story);
    world.engine.note("the faults have ended");
    story.settle();
    return { world, violation: undefined };
  } catch (error) {
    return {
      world,
      violation: error instanceof Violation ? error : new Violation("no crash", String((error as Error).stack)),
    };
  }
}

export function traceOf(seed: number): string[] {
  return play(seed, true).world.engine.trace ?? [];
}

export function simulate(seed: number): Failure | undefined {
  const { world, violation } = play(seed, false);
  if (!violation) return undefined;
  const head = `seed ${seed}, "${SCENARIOS[seed % SCENARIOS.length]?.name}" ${JSON.stringify(world.shape)}`;
  const last = `${world.engine.now.toFixed(1).padStart(9)}  BROKEN: ${violation.message}`;
  return {
    seed,
    promise: violation.promise,
    text: [head, ...traceOf(seed).slice(1).slice(-TRACE_LINES), last].join("\n"),
  };
}
