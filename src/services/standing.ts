import type { Ip } from "../base/address.ts";
import { demandsOf } from "../plan/services/demands.ts";
import type { Standing } from "../plan/services/orders.ts";
import type { Speaker } from "../plan/services/speaker/speaker.ts";
import { type Demand, ORDERED, type Service, type Snapshot } from "../plan/services/types.ts";
import type { Card } from "../proto/beacon.ts";

/** A tenant can write a Service's annotations but not its status, so only the status counts where buoy writes one. */
export function announcedAddresses(service: Service, writesStatus: boolean): readonly Ip[] {
  return writesStatus
    ? service.ingress
    : [...service.placings.keys()].filter((each) => [...service.ingress, ...service.requested].includes(each));
}

/** As the API alone tells it. */
export function recordedStanding(
  snapshot: Snapshot,
  living: readonly Card[],
  drained: readonly string[],
  shared: readonly Ip[] = [],
): Standing {
  const vips = new Set([...shared, ...living.flatMap((card) => card.vips)]);
  const demands = demandsOf(snapshot, (service) => announcedAddresses(service, service.ingress.length > 0), vips);
  return {
    demands,
    living,
    field: { nodes: snapshot.nodes, cards: living, isDrained: (node) => drained.includes(node) },
    holderOf: (address) => {
      const { placing, only } = demands.get(address) ?? {};
      const isThere = living.some(({ node }) => node === placing?.holder && (only?.includes(node) ?? true));
      return isThere && placing?.cause !== ORDERED ? placing : undefined;
    },
    highestClaim: (address) => demands.get(address)?.placing?.claim ?? 0,
  };
}

/** As a member knows it: the link first, and the API for the members that it does not hear. */
export function heardStanding(speaker: Speaker, demands: ReadonlyMap<Ip, Demand>): Standing {
  const { context } = speaker;
  const heard = [context.card, ...context.living().map(({ beacon }) => beacon.card)];
  const isRemote = ({ node }: Card): boolean =>
    node !== context.card.node && (!context.peers.has(node) || speaker.unheard.some((each) => each.node === node));
  const remote = context.roll.filter((card) => isRemote(card) && !heard.some(({ node }) => node === card.node));
  return {
    demands,
    living: [...heard, ...remote],
    field: context.field(),
    holderOf: (address) => {
      const placing = demands.get(address)?.placing;
      const isThere = placing?.cause !== ORDERED && remote.some(({ node }) => node === placing?.holder);
      return speaker.holderOf(address) ?? (isThere ? placing : undefined);
    },
    highestClaim: (address) => speaker.highestClaim(address),
  };
}

/** As a member knows it that has no link to hear anything on, and so no address with one holder. */
export function listedStanding(
  demands: ReadonlyMap<Ip, Demand>,
  nodes: Snapshot["nodes"],
  living: readonly Card[],
  drains: { has(node: string): boolean } | undefined,
): Standing {
  const field = { nodes, cards: living, isDrained: (node: string) => drains?.has(node) ?? false };
  return { demands, living, field, holderOf: () => undefined, highestClaim: () => 0 };
}
