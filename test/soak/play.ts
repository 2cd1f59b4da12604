import { type Host, sleep, VIP4 } from "../lab/lib/index.ts";
import { beginBackdrop, FAULTS, type Fault } from "./faults.ts";
import type { Round } from "./plan.ts";
import { checkCalm, checkFence } from "./promises.ts";
import { VIPS, type World } from "./world.ts";

/** For what a mended fault sets going a moment later. */
const REST_MS = 2500;

function freeAddresses({ clients }: World, { moves }: Fault, victim: Host): string[] {
  const held = clients.heldBy(victim.name);
  return { none: [], vip: held.filter((each) => VIPS.includes(each)), "victim's": held, any: clients.addresses }[moves];
}

/** Addresses stay where they land, so they would all end on the node that never dies. */
async function aim(world: World, victim: Host): Promise<void> {
  world.note(`rebalance, and move the VIP to ${victim.name}`);
  world.clients.pinAllBut(world.clients.addresses);
  await world.order(victim, "rebalance");
  await world.order(victim, "move", VIP4, "--to", victim.name);
  await world.clients.settled();
}

async function strike(world: World, round: Round, fault: Fault, victim: Host, churn: () => unknown): Promise<void> {
  const { clients } = world;
  const free = freeAddresses(world, fault, victim);
  clients.pinAllBut(free);
  clients.allowsDoubles = fault.doubles === true;
  world.note(`${round.fault} ${victim.name}`);
  const mend = await fault.begin(world, victim);
  if (!round.isBlip) {
    await churn();
    await Promise.all([fault.isFenced && checkFence(victim), fault.evicts && clients.settled(free, victim.name)]);
  }
  await sleep(round.ms);
  world.note(`${round.fault} ends`);
  await mend();
  clients.allowsDoubles = false;
}

/** Services come and go just before the round, during it while the API serves, and as it ends. */
export async function play(world: World, round: Round): Promise<void> {
  const { clients, tenants, site } = world;
  const { fault, backdrop } = round;
  const victim = site.nodes[round.victim];
  const churn = (): Promise<void> => tenants.churn((addresses) => clients.forget(addresses));
  if (round.isAimed) await aim(world, victim);
  clients.pinAllBut([]);
  await churn();

  if (backdrop) world.note(backdrop);
  const mend = backdrop && (await beginBackdrop(world, backdrop));
  if (backdrop) await sleep(round.backdropMs);
  const hasApi = backdrop === undefined || backdrop === "loss";
  if (fault) await strike(world, round, FAULTS[fault], victim, () => hasApi && churn());
  await mend?.();
  if (backdrop) world.note(`${backdrop} ends`);

  await churn();
  await sleep(REST_MS);
  await checkCalm(world, victim);
  clients.pinAllBut([]);
}
