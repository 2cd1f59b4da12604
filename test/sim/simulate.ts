import type { Engine } from "./engine.ts";
import { player } from "./player.ts";
import { SCENARIOS, type Scenario } from "./scenarios.ts";
import { Story } from "./story.ts";
import { type Shape, World } from "./world.ts";

const SHORT = { durationSeconds: 5, deadlineSeconds: 3, retrySeconds: 1 };
const TIMERS = [SHORT, SHORT, SHORT, { durationSeconds: 9, deadlineSeconds: 6, retrySeconds: 2 }];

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

export const { simulate, traceOf } = player<Story, Scenario>(SCENARIOS, (seed, traced, scenario) => {
  const world = new World(seed, traced, (engine) => shapeOf(engine, scenario, seed));
  return { world, story: new Story(world) };
});
