import type { Engine } from "../engine.ts";
import { player } from "../player.ts";
import type { Scenario } from "./plots.ts";
import { SCENARIOS } from "./scenarios.ts";
import { Story } from "./story.ts";
import { type Shape, World } from "./world.ts";

function shapeOf({ random }: Engine, { shape }: Scenario): Shape {
  return {
    nodes: random.pick([2, 2, 3, 3, 3, 3, 4, 4, 5, 6]),
    services: random.pick([1, 2, 3, 5, 8]),
    poolSize: 2000,
    gateway: random.chance(0.6),
    binds: random.chance(0.4),
    strict: false,
    caches: random.chance(0.2),
    announceRate: 0,
    ...shape,
  };
}

export const { simulate, traceOf } = player<Story, Scenario>(SCENARIOS, (seed, traced, scenario) => {
  const world = new World(seed, traced, (engine) => shapeOf(engine, scenario));
  return { world, story: new Story(world) };
});
