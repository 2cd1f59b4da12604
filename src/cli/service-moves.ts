import { setTimeout as sleep } from "node:timers/promises";
import type { Ip } from "../base/address.ts";
import { OperatorError, UsageError } from "../base/errors.ts";
import { listed, plural, printable } from "../base/text.ts";
import type { AddressStatus } from "../elect/status.ts";
import type { ServicesStatus } from "../services/status.ts";
import { findGroups, type GroupOptions } from "./groups.ts";
import type { Move, ServiceGroup } from "./service-groups.ts";

const WAIT = { ms: 8000, everyMs: 50 };

export const say = (text: string): unknown => process.stdout.write(`${printable(text)}\n`);

/** What `pending` still gives when it has given nothing, or time is up. */
async function settle(
  group: ServiceGroup,
  pending: (status: ServicesStatus) => readonly string[],
): Promise<readonly string[]> {
  for (const deadline = performance.now() + WAIT.ms; ; await sleep(WAIT.everyMs)) {
    const left = pending(await group.status());
    if (left.length === 0 || performance.now() > deadline) return left;
  }
}

async function awaitMoves(group: ServiceGroup, moves: readonly Move[]): Promise<void> {
  const late = await settle(group, ({ addresses }) => {
    const holders = new Map<string, string | null>(addresses.map(({ address, holder }) => [address, holder]));
    return moves.flatMap(({ address, to }) => (holders.has(address) && holders.get(address) !== to ? address : []));
  });
  if (late.length > 0)
    throw new OperatorError(`${listed(late)} did not move`, { fix: "See buoy status on the nodes." });
}

const isRouted = ({ decidedBy }: AddressStatus): boolean => decidedBy !== "link" && decidedBy !== "lease";

export function refuseRouted(status: AddressStatus | undefined): void {
  if (!status || !isRouted(status)) return;
  throw new UsageError(`${status.address} has no one holder: every node that can serve it does`, {
    fix: "To take a node out of use, run: buoy drain NODE",
  });
}

export async function moveServiceAddress(
  group: ServiceGroup,
  status: ServicesStatus,
  address: Ip,
  to: string | undefined,
): Promise<void> {
  const found = status.addresses.find((each) => each.address === address);
  refuseRouted(found);
  const { holder = null, why, fix } = found ?? {};
  if (holder === null) throw new OperatorError(`${address} has no holder: ${why}`, { fix: fix ?? "See buoy status." });
  if (holder === to) return void say(`${address} is already on ${to}`);
  const moves = await group.move(address, to ?? "");
  await awaitMoves(group, moves);
  say(`${address} moved from ${holder} to ${moves[0]?.to}`);
}

/** Waits for a drained node's addresses to go, and fails if some have nowhere to go. */
export async function awaitDrain(group: ServiceGroup, before: ServicesStatus, node: string): Promise<void> {
  const heldIn = ({ addresses }: ServicesStatus): ServicesStatus["addresses"] =>
    addresses.filter((each) => each.holder === node && !isRouted(each));
  await settle(group, (status) => {
    const takers = status.members.flatMap((member) => (member.drained ? [] : member.node));
    return heldIn(status).flatMap(({ address, successor }) =>
      successor !== null && takers.includes(successor) ? address : [],
    );
  });
  const after = await group.status();
  const routed = before.addresses.filter(({ holders }) => holders?.includes(node)).map(({ address }) => address);
  if (routed.length > 0) say(`${node} withdraws ${plural(routed.length, "route")}`);
  const dark = after.addresses.flatMap(({ address, holder }) =>
    holder === null && routed.includes(address) ? address : [],
  );
  if (dark.length > 0) say(`no other node announces ${listed(dark)}`);
  const left = heldIn(after).map(({ address }) => address);
  const moved = heldIn(before).length - left.length;
  if (moved > 0) say(`${plural(moved, "Service address", "Service addresses")} moved from ${node}`);
  if (left.length > 0) {
    throw new OperatorError(`${node} still holds ${listed(left)}: no other member is eligible and undrained`, {
      fix: "It hands over as soon as one is. Under the Local policy, that takes a pod on another node.",
    });
  }
}

export async function rebalance(options: GroupOptions): Promise<void> {
  const { services } = await findGroups(options);
  if (services.length === 0)
    throw new OperatorError("no buoy that serves Services was found", {
      fix: "Start it with --services, or use credentials that may list them.",
    });
  for (const group of services) {
    const moves = await group.rebalance();
    await awaitMoves(group, moves);
    const { members } = await group.status();
    const loads = members.map(({ node, addresses }) => `${node} ${addresses}`).join(", ");
    say(
      `${moves.length === 0 ? "nothing to move" : `${plural(moves.length, "address", "addresses")} moved`}: ${loads}`,
    );
  }
}
