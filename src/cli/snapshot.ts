import { type AddressStatus, lacksHolder } from "../elect/status.ts";
import type { Move } from "../elect/timeline.ts";
import type { BalancedStatus } from "../plan/balance/status.ts";
import type { PeerStatus } from "../proto/bgp/types.ts";
import type { ServicesStatus } from "../services/status.ts";
import type { Groups } from "./groups.ts";

/** All that `buoy status` shows, at one moment. */
export interface Snapshot {
  readonly groups: readonly (readonly AddressStatus[])[];
  readonly services: readonly ServicesStatus[];
  readonly peers: readonly PeerStatus[];
  readonly balanced: readonly BalancedStatus[];
  /** Only a daemon keeps one. */
  readonly timeline: readonly Move[] | undefined;
}

export async function takeSnapshot({ vips, services, peers = [], balanced = [], timeline }: Groups): Promise<Snapshot> {
  return {
    groups: await Promise.all(vips.map((group) => group.status())),
    services: await Promise.all(services.map((group) => group.found ?? group.status())),
    peers,
    balanced,
    timeline,
  };
}

export function addressesIn({ groups, services }: Snapshot): AddressStatus[] {
  return [...groups.flat(), ...services.flatMap((each) => each.addresses)];
}

export function isAllHeld(snapshot: Snapshot): boolean {
  return !addressesIn(snapshot).some(lacksHolder);
}

/** What `--format json` prints. */
export function snapshotJson(snapshot: Snapshot): object {
  const { services, peers, balanced, timeline } = snapshot;
  return {
    ...joined(services),
    addresses: addressesIn(snapshot),
    ...(peers.length > 0 && { peers }),
    ...(balanced.length > 0 && { balanced }),
    timeline,
  };
}

/** A host may run one daemon for each class of Service. */
function joined(all: readonly ServicesStatus[]): Partial<ServicesStatus> {
  if (all.length < 2) return all[0] ?? {};
  const upnp = all.flatMap((each) => each.upnp ?? []);
  const features = all.flatMap((each) => each.features ?? []);
  return {
    placer: all[0]?.placer,
    services: [
      ...new Map(
        all.toReversed().flatMap(({ services }) => services.map((each) => [each.service, each] as const)),
      ).values(),
    ],
    pools: all.flatMap(({ pools }) => pools),
    members: all.flatMap(({ members }) => members),
    drained: [...new Set(all.flatMap(({ drained }) => drained))],
    warnings: all.flatMap(({ warnings }) => warnings),
    ...(upnp.length > 0 && { upnp }),
    ...(features.length > 0 && { features }),
  };
}
