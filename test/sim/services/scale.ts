import { HOST_FAULTS } from "./faults.ts";
import type { Node } from "./node.ts";
import { replaced, type Scenario, scenario } from "./plots.ts";
import { expect } from "./promises.ts";
import type { Story } from "./story.ts";

const CROWDED = { nodes: 5, maxMembers: 3, services: 8 };

const spares = ({ world }: Story): Node[] => world.nodes.filter(({ daemon }) => daemon?.speaker.isSpare);

function expectSpares(story: Story, count: number, ms: number): void {
  story.within(
    ms,
    "the limit of members holds",
    () => spares(story).length !== count && `${spares(story).length} spare`,
  );
}

export const SCALE_SCENARIOS: readonly Scenario[] = [
  scenario(
    "hundreds of addresses move in parts",
    (story) => {
      story.start();
      story.settle();
      for (let count = 0; count < 300; count++) story.world.create();
      story.within(3000, "they are served", () => story.world.promises.unsettled());
      replaced(story, HOST_FAULTS.powerLoss, 400);
    },
    { nodes: 2 },
  ),
  scenario(
    "nodes past the limit stand by, say why, and fill a vacancy",
    (story) => {
      const { world, random } = story;
      story.boot();
      expectSpares(story, 2, 0);
      story.onlyMoving([]);
      const sent = (): number => spares(story).reduce((sum, node) => sum + node.sent.frames + node.sent.arp, 0);
      const before = sent();
      const key = world.create({ isLocal: true });
      world.runPods(key, [random.pick(spares(story))]);
      story.run(12_000);
      expect(sent() === before, "a spare is silent", () => `${sent() - before} frames`);
      const reason = story.placer()?.daemon?.election.problems.get(key);
      expect(reason === "too-many-members", "a Service says why it has no holder", () => String(reason));
      world.delete(key);
      story.run(100);

      const dead = story.holder();
      const addresses = story.heldBy(dead);
      story.onlyMoving(addresses);
      dead.powerOff();
      story.moves(addresses, 400, (each) => each !== dead);
      expectSpares(story, 1, 25_000);
      story.run(3000);
      dead.start();
      story.run(3000);
      expectSpares(story, 2, 0);
    },
    CROWDED,
  ),
  scenario(
    "a restarted node keeps its seat for an address that only it can hold",
    (story) => {
      const { world } = story;
      story.boot();
      const node = story.holder();
      const key = world.create({ isLocal: true });
      world.runPods(key, [node]);
      story.settle();
      const restart = story.random.pick([HOST_FAULTS.stop, HOST_FAULTS.powerLoss])(world, node);
      expectSpares(story, 1, 35_000);
      story.run(3000);
      restart();
      story.moves(world.services.find((each) => each.key === key)?.ingress ?? [], 3000, (each) => each === node);
    },
    CROWDED,
  ),
];
