// The real speaker and placer on the simulator's clock, link and API. Its times leave out the processor's.
import { Story } from "../../test/sim/services/story.ts";
import { World } from "../../test/sim/services/world.ts";
import type { Loss } from "./fleet.ts";

const REST_MS = 6000;
const SHAPE = { gateway: true, binds: false, strict: false, caches: false, announceRate: 0 };

export interface Simulated {
  readonly nodes: number;
  readonly framesPerSecond: number;
  readonly requestsPerSecond: number;
  /** `frames`: those of all members in the second after it. */
  readonly losses: readonly (Loss & { readonly frames: number })[];
}

/** It throws if a promise is broken, as by an address that has two holders, or moves for no reason. */
export function simulateFleet(nodes: number, services: number, losses: number): Simulated {
  const world = new World(nodes, false, () => ({ ...SHAPE, nodes, services, poolSize: services }));
  const story = new Story(world);
  const frames = (): number => world.nodes.reduce((sum, { sent }) => sum + sent.frames, 0);
  const all = (): number => world.nodes.reduce((sum, { sent }) => sum + sent.arp, frames());
  for (let count = 0; count < services; count++) world.create();
  story.start();
  story.settle();
  story.onlyMoving([]);
  const [sent, requests] = [all(), world.api.requests];
  story.run(REST_MS);
  const perSecond = (count: number): number => (count * 1000) / REST_MS;
  const rest = {
    framesPerSecond: perSecond(all() - sent),
    requestsPerSecond: perSecond(world.api.requests - requests),
  };

  const lose = (): Simulated["losses"][number] => {
    const victim = story.holder();
    const lost = story.heldBy(victim);
    story.run(story.random.between(0, 100));
    story.onlyMoving(lost);
    const [off, before] = [world.engine.now, frames()];
    victim.powerOff();
    story.run(1000);
    story.moves(lost, 1, (node) => node !== victim);
    const loss = { ms: world.promises.movedAt - off, moved: lost.length, disturbed: 0, frames: frames() - before };
    victim.start();
    story.run(1500);
    return loss;
  };
  return { nodes, ...rest, losses: Array.from({ length: losses }, lose) };
}
