import { Fleet, type Load, type Loss, type Rest } from "./fleet.ts";
import { type Simulated, simulateFleet } from "./simulated.ts";

export const SCALE_PARTS = ["scale-services", "scale-nodes", "scale-simulated"] as const;

/** Thirty real daemons use most of two cores at rest, and starve each other and the API server when there is work. */
const SIZES = { services: [0, 100, 1000, 10_000], realNodes: [3, 10], simulatedNodes: [3, 30, 100] };
/** While the number of nodes varies. */
const SERVICES = 1000;
const CHORUS = 100;

export interface Trial {
  readonly nodes: number;
  readonly services: number;
  readonly load: Load;
  readonly rest: Rest;
  readonly replacedMs: readonly number[];
  readonly losses: readonly Loss[];
}

export interface ScaleFigures {
  readonly byServices: readonly Trial[];
  readonly byNodes: readonly Trial[];
  /** Three real daemons that hear a hundred members. */
  readonly chorus: Rest | undefined;
  readonly simulated: readonly Simulated[];
}

async function measure(fleet: Fleet, services: number, trials: number): Promise<Trial> {
  const [load, rest] = [await fleet.load(services), await fleet.rest()];
  const trial = { nodes: fleet.nodes.length, services, load, rest, replacedMs: [] as number[], losses: [] as Loss[] };
  const victims = fleet.nodes.slice(0, services === 0 ? 0 : trials);
  for (const _ of victims) trial.replacedMs.push(await fleet.replaceOne());
  for (const victim of victims) trial.losses.push(await fleet.powerLoss(victim, victim !== victims.at(-1)));
  console.error(JSON.stringify(trial));
  return trial;
}

export async function measureScale(parts: readonly string[], trials: number): Promise<ScaleFigures> {
  const wants = <T>(part: (typeof SCALE_PARTS)[number], sizes: T[]): T[] =>
    parts.includes("scale") || parts.includes(part) ? sizes : [];
  const [byServices, byNodes]: [Trial[], Trial[]] = [[], []];
  let chorus: Rest | undefined;
  for (const count of wants("scale-services", SIZES.services))
    byServices.push(await Fleet.run(3, (fleet) => measure(fleet, count, trials)));
  for (const nodes of wants("scale-nodes", SIZES.realNodes)) {
    await Fleet.run(nodes, async (fleet) => {
      byNodes.push(await measure(fleet, SERVICES, trials));
      if (nodes > 3) return;
      await fleet.addChorus(CHORUS);
      chorus = await fleet.rest();
    });
  }
  const simulated = wants("scale-simulated", SIZES.simulatedNodes).map((nodes) =>
    simulateFleet(nodes, SERVICES, trials),
  );
  return { byServices, byNodes, chorus, simulated };
}
