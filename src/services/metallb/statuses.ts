// MetalLB's status objects, as they should be.

import type { Fields } from "../../base/json.ts";
import type { Labels } from "../../base/selector.ts";
import type { Problem } from "../../plan/services/types.ts";
import type { PoolStatus } from "../lease-records.ts";
import { digest } from "../leases.ts";
import type { Announcement } from "./view.ts";

/** Of each kind. There is one for each Service and node that routes it, which in a large cluster would fill etcd. */
export const MAX_OBJECTS = 5000;
const MAX_FAULTS = 20;
const MAX_LABEL = 63;

export interface Entry {
  readonly labels?: Labels;
  /** Every field that buoy writes. Null is one that must be absent. */
  readonly status: Fields;
}

/** By name. */
export type Entries = ReadonlyMap<string, Entry>;

/** The CRDs forbid a change of the node, so that is in the name. `group` tells one buoy's objects from another's. */
export function serviceEntries(all: readonly Announcement[], protocol: "layer2" | "bgp", group: string): Entries {
  const entries = new Map<string, Entry>();
  for (const { service, [protocol]: nodes } of all) {
    const { name, namespace, key } = service;
    for (const [node, items] of nodes) {
      if (entries.size === MAX_OBJECTS) return entries;
      const labels = {
        "metallb.io/service-name": name,
        "metallb.io/service-namespace": namespace,
        ...(node.length <= MAX_LABEL && { "metallb.io/node": node }),
      };
      const detail = protocol === "bgp" ? { peers: items } : { interfaces: items.map((link) => ({ name: link })) };
      entries.set(`${protocol === "bgp" ? "bgp" : "l2"}-${digest(`${group} ${key} ${node}`, 16)}`, {
        labels,
        status: { node, serviceName: name, serviceNamespace: namespace, ...detail },
      });
    }
  }
  return entries;
}

export interface PoolCounts {
  readonly used: Readonly<Record<4 | 6, number>>;
  readonly size: Readonly<Record<4 | 6, number>>;
}

export function countsOf(pools: readonly PoolStatus[]): Map<string, PoolCounts> {
  const counts = new Map<string, PoolCounts>();
  for (const { name, family, used, size } of pools.filter(({ source }) => source === "metallb")) {
    const before = counts.get(name) ?? { used: { 4: 0, 6: 0 }, size: { 4: 0, 6: 0 } };
    const after = family && { used: { ...before.used, [family]: used }, size: { ...before.size, [family]: size } };
    counts.set(name, after || before);
  }
  return counts;
}

export function poolEntries(pools: readonly PoolStatus[]): Entries {
  return new Map(
    Array.from(countsOf(pools), ([name, { used, size }]) => {
      const available = { availableIPv4: size[4] - used[4], availableIPv6: size[6] - used[6] };
      return [name, { status: { assignedIPv4: used[4], assignedIPv6: used[6], ...available } }];
    }),
  );
}

/** Every node reads the same objects, so one is enough. */
export function stateEntries(faults: readonly Problem[], group: string): Entries {
  const lines = faults.slice(0, MAX_FAULTS).map(({ message, fix }) => `${message}. ${fix}`);
  const status = { result: faults.length > 0 ? "Invalid" : "Valid", errorSummary: lines.join("\n") || null };
  return new Map([[`buoy-${group}`, { labels: { "metallb.io/component-type": "controller" }, status }]]);
}
