import { type Ip, parseIp } from "../../../base/address.ts";
import type { BgpSession } from "../../model/bgp.ts";
import { isComplete, view } from "../../model/model.ts";
import type { Setting } from "../../model/setting.ts";
import { sessionsOf } from "../../model/ways.ts";

export function addressIn(setting: Setting<string> | undefined): Ip | undefined {
  return setting?.value === undefined ? undefined : parseIp(setting.value);
}

export function asNumberIn({ value = "" }: Setting<string>): number | undefined {
  return /^\d{1,10}$/.test(value) && Number(value) < 2 ** 32 ? Number(value) : undefined;
}

/** Undefined where either AS cannot be seen. */
export function isInternal({ localAs, peerAs, isExternal }: BgpSession): boolean | undefined {
  if (isExternal) return false;
  const [ours, theirs] = [asNumberIn(localAs), asNumberIn(peerAs)];
  return ours === undefined || theirs === undefined ? undefined : ours === theirs;
}

interface Peering {
  readonly session: BgpSession;
  readonly peer: Ip;
}

/** The sessions whose peer has a known address. */
export const peeringsOf = view((model): readonly Peering[] =>
  sessionsOf(model).flatMap((session) => {
    const peer = addressIn(session.peerAddress);
    return peer ? [{ session, peer }] : [];
  }),
);

/** In words, if several nodes open it. A cluster that is known to have one node has one, whatever is deployed on it. */
export const crowdOf = view((model) => {
  const isAlone = isComplete(model, "Node") && model.all("nodes").filter(({ live }) => live).length < 2;
  return (nodes: BgpSession["nodes"]): string | undefined => {
    if (nodes === "many") return isAlone ? undefined : "every node that runs it";
    return nodes !== "unknown" && nodes > 1 ? `${nodes} nodes` : undefined;
  };
});
