// The destinations that egress leaves alone, beside those that a Service denies.
import type { Ip } from "../../base/address.ts";
import { type Range, subnet } from "../../base/range.ts";
import type { ServiceSettings } from "../../config/settings.ts";
import type { EgressWish } from "../../plan/services/egress/wish.ts";
import type { StoredSnapshot } from "../mirror.ts";
import { ips } from "../read/objects.ts";

type Settings = ServiceSettings["egress"];

export function podRangesOf({ podRanges }: Settings, { nodes }: StoredSnapshot): readonly Range[] {
  return podRanges ?? [...nodes.values()].flatMap((node) => node.podRanges ?? []);
}

/** A list is as long as the cluster has Services, so wishes that are alike get the same one. */
export function sparing(
  settings: Settings,
  snapshot: StoredSnapshot,
  apiHost: string | undefined,
): (wish: EgressWish) => readonly Range[] {
  const { services } = snapshot;
  const hosts = (addresses: readonly Ip[]): Range[] => addresses.map((ip) => subnet(ip));
  const internal = (): Range[] => [
    ...podRangesOf(settings, snapshot),
    ...(settings.serviceRanges ?? hosts(services.flatMap(({ clusterIps }) => clusterIps))),
  ];
  const api = (): Range[] =>
    hosts(ips([apiHost, ...(services.find(({ key }) => key === "default/kubernetes")?.clusterIps ?? [])]));
  const lists = new Map<string, readonly Range[]>();
  return ({ rewritesInternal, sparesApi }) => {
    const sparesInternal = !rewritesInternal || settings.sparesInternal;
    const key = `${sparesInternal} ${sparesApi}`;
    const list = lists.get(key) ?? [...(sparesInternal ? internal() : []), ...(sparesApi ? api() : [])];
    lists.set(key, list);
    return list;
  };
}
