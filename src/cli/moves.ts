import { setTimeout as sleep } from "node:timers/promises";
import { parseIp } from "../base/address.ts";
import { OperatorError, UsageError } from "../base/errors.ts";
import { listed } from "../base/text.ts";
import { type AddressStatus, noOrdersThroughGateway } from "../elect/status.ts";
import type { ServicesStatus } from "../services/status.ts";
import { findGroups, type Group, type GroupOptions } from "./groups.ts";
import type { ServiceGroup } from "./service-groups.ts";
import { awaitDrain, moveServiceAddress, refuseRouted, say } from "./service-moves.ts";

const WAIT = { ms: 8000, everyMs: 25 };

export async function move(text: string, options: GroupOptions & { readonly to?: string }): Promise<void> {
  const address = parseIp(text.trim());
  if (!address)
    throw new UsageError(`"${text}" is not an IP address`, { fix: "Give the VIP, as buoy status shows it." });
  const { vips: all, services } = await withStatus(options);
  const to = options.to?.toLowerCase();
  const serving = services.find(({ status }) => status.addresses.some((each) => each.address === address));
  if (serving) return moveServiceAddress(serving.group, serving.status, address, to);
  const found = all.find(({ addresses }) => addresses.includes(address));
  if (!found) {
    const served = [
      ...all.flatMap((each) => each.addresses),
      ...services.flatMap(({ status }) => status.addresses.map((each) => each.address)),
    ];
    throw new UsageError(`buoy does not serve ${address}`, { fix: `It serves: ${listed(served) || "nothing"}.` });
  }
  const { group, status } = found;
  if (status.mesh) throw noOrdersOnMesh(status);
  if (status.decidedBy === "gateway") throw noOrdersThroughGateway();
  if (status.vrrp)
    throw new UsageError(`${address} is under VRRP, where priorities decide the holder`, {
      fix: "To move it off a node, run buoy drain there. To choose the holder, raise its priority.",
    });
  refuseRouted(status);
  const { holder, claim } = status;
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
  const { vips: all, services } = await withStatus(options);
  const serving = services.filter(
    ({ status }) => status.drained.includes(node) || status.members.some((member) => member.node === node),
  );
  const groups = all.filter(
    ({ status }) =>
      !status.mesh && [status.holder, ...status.drained, ...status.members.map((m) => m.node)].includes(node),
  );
  const mesh = all.find(({ status }) => status.mesh);
  if (mesh && groups.length + serving.length === 0) throw noOrdersOnMesh(mesh.status);
  if (all.some(({ status }) => status.vrrp) && groups.length + serving.length === 0)
    throw new UsageError("VRRP carries no orders between members", { fix: `Run the command on ${node}.` });
  const routed = all.find(({ status }) => status.holders);
  if (routed && groups.length + services.length === 0)
    throw new UsageError(
      `this daemon routes ${routed.status.address} for ${routed.status.local?.node}, and hears no other node`,
      {
        fix: `Run the command on ${node}.`,
      },
    );
  if (groups.length + serving.length === 0)
    throw unknownNode(
      node,
      [...all, ...services].flatMap(({ status }): readonly { node: string }[] => status.members),
    );
  for (const { group } of [...groups, ...serving]) await group.drain(node, drained);
  say(`${node} is ${drained ? "drained" : "no longer drained"}`);
  for (const { group, status, addresses } of groups) {
    if (!drained || status.holder !== node) continue;
    if (status.holders) {
      say(`${node} has withdrawn its route to ${addresses.join(", ")}`);
      continue;
    }
    const taker = status.vrrp || status.members.some((member) => !member.drained && canTake(status, member));
    const after = taker || status.decidedBy === "lease" ? await movedFrom(group, node) : undefined;
    if (!after) {
      throw new OperatorError(`${node} still holds ${addresses.join(", ")}: no other member is well and undrained`, {
        fix: "It hands over as soon as one is. See buoy status.",
      });
    }
    say(`${addresses.join(", ")} moved from ${node} to ${after}`);
  }
  if (drained) for (const { group, status } of serving) await awaitDrain(group, status, node);
}

async function withStatus(options: GroupOptions): Promise<{
  vips: { group: Group; status: AddressStatus; addresses: string[] }[];
  services: { group: ServiceGroup; status: ServicesStatus }[];
}> {
  const found = await findGroups(options);
  const all = await Promise.all(found.vips.map(async (group) => ({ group, statuses: await group.status() })));
  return {
    vips: all.flatMap(({ group, statuses }) =>
      statuses[0] ? [{ group, status: statuses[0], addresses: statuses.map((s) => s.address) }] : [],
    ),
    services: await Promise.all(found.services.map(async (group) => ({ group, status: await group.status() }))),
  };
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

function noOrdersOnMesh({ address }: AddressStatus): UsageError {
  return new UsageError(
    `${address} is on a WireGuard mesh, where every well server holds it and each peer picks its own`,
    {
      fix: "To take a server out of use, stop buoy on it: its peers go to another within a second.",
    },
  );
}

function unknownNode(node: string, members: readonly { node: string }[]): UsageError {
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
