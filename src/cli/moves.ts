import { setTimeout as sleep } from "node:timers/promises";
import { parseIp } from "../base/address.ts";
import { OperatorError, UsageError } from "../base/errors.ts";
import { printable } from "../base/text.ts";
import type { AddressStatus } from "../elect/status.ts";
import { findGroups, type Group, type GroupOptions } from "./groups.ts";

const WAIT = { ms: 8000, everyMs: 25 };

const say = (text: string): unknown => process.stdout.write(`${printable(text)}\n`);

export async function move(text: string, options: GroupOptions & { readonly to?: string }): Promise<void> {
  const address = parseIp(text.trim());
  if (!address)
    throw new UsageError(`"${text}" is not an IP address`, { fix: "Give the VIP, as buoy status shows it." });
  const all = await withStatus(options);
  const found = all.find(({ addresses }) => addresses.includes(address));
  if (!found)
    throw new UsageError(`buoy does not serve ${address}`, {
      fix: `It serves: ${all.flatMap((each) => each.addresses).join(", ")}.`,
    });
  const { group, status } = found;
  const { holder, claim } = status;
  const to = options.to?.toLowerCase();
  if (to !== undefined && to === holder) return void say(`${address} is already on ${to}`);
  if (holder === null || claim === null)
    throw new OperatorError(`${address} has no holder that buoy can ask: ${status.why}`, {
      fix: status.fix ?? "See buoy status.",
    });
  refuseTarget(status, to);
  await group.move(claim, to ?? "");
  const after = await movedFrom(group, holder);
  if (after) return void say(`${address} moved from ${holder} to ${after}`);
  await group.cancelMove();
  throw new OperatorError(`${address} is still on ${holder}`, {
    fix: `Check buoy status on ${holder}: the two nodes must hear each other.`,
  });
}

export async function drain(name: string, drained: boolean, options: GroupOptions): Promise<void> {
  const node = name.toLowerCase();
  const all = await withStatus(options);
  const groups = all.filter(({ status }) =>
    [status.holder, ...status.drained, ...status.members.map((m) => m.node)].includes(node),
  );
  if (groups.length === 0)
    throw unknownNode(
      node,
      all.flatMap(({ status }) => status.members),
    );
  for (const { group } of groups) await group.drain(node, drained);
  say(`${node} is ${drained ? "drained" : "no longer drained"}`);
  for (const { group, status, addresses } of groups) {
    if (!drained || status.holder !== node) continue;
    const taker = status.members.some((member) => !member.drained && canTake(status, member));
    const after = taker || status.decidedBy === "lease" ? await movedFrom(group, node) : undefined;
    if (!after) {
      throw new OperatorError(`${node} still holds ${addresses.join(", ")}: no other member is well and undrained`, {
        fix: "It hands over as soon as one is. See buoy status.",
      });
    }
    say(`${addresses.join(", ")} moved from ${node} to ${after}`);
  }
}

async function withStatus(
  options: GroupOptions,
): Promise<{ group: Group; status: AddressStatus; addresses: string[] }[]> {
  const all = await Promise.all(
    (await findGroups(options)).map(async (group) => ({ group, statuses: await group.status() })),
  );
  return all.flatMap(({ group, statuses }) =>
    statuses[0] ? [{ group, status: statuses[0], addresses: statuses.map((s) => s.address) }] : [],
  );
}

function canTake({ members, holder }: AddressStatus, member: AddressStatus["members"][number]): boolean {
  return member.role === "standby" && (member.well || !members.some(({ node, well }) => node === holder && well));
}

function refuseTarget(status: AddressStatus, to: string | undefined): void {
  const fix = "See buoy status.";
  if (to === undefined) {
    if (status.members.some((member) => !member.drained && canTake(status, member))) return;
    throw new OperatorError(`no other member can take ${status.address}: none is heard, well and undrained`, { fix });
  }
  const member = status.members.find(({ node }) => node === to);
  if (!member) throw unknownNode(to, status.members);
  if (member.drained) throw new OperatorError(`${to} is drained`, { fix: `Run: buoy undrain ${to}` });
  if (!canTake(status, member))
    throw new OperatorError(`${to} ${member.role === "standby" ? "fails its health check" : "is not ready"}`, { fix });
}

function unknownNode(node: string, members: AddressStatus["members"]): UsageError {
  return new UsageError(`no member is named "${node}"`, {
    fix: `The members are: ${[...new Set(members.map((m) => m.node))].join(", ")}.`,
  });
}

/** The next holder, or undefined if none comes in time. */
async function movedFrom(group: Group, holder: string): Promise<string | undefined> {
  for (const deadline = performance.now() + WAIT.ms; performance.now() < deadline; await sleep(WAIT.everyMs)) {
    // The move resets our own connection if it goes through the VIP.
    const [status] = await group.status().catch(() => []);
    if (status?.holder && status.holder !== holder) return status.holder;
  }
  return undefined;
}
