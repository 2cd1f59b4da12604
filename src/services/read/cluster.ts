import type { Family } from "../../base/address.ts";
import { type Fields, fields, list, text } from "../../base/json.ts";
import { parseCidr } from "../../base/range.ts";
import type { Backends, NodeInfo } from "../../plan/services/types.ts";
import { ips, labelsOf, nameOf, texts } from "./objects.ts";

const EXCLUDED = "node.kubernetes.io/exclude-from-external-load-balancers";

export function readNode(raw: Fields, honoursExclusion: boolean): NodeInfo {
  const status = fields(raw.status);
  const labels = labelsOf(raw);
  const has = (type: string): boolean =>
    list(status.conditions).some((each) => fields(each).type === type && fields(each).status === "True");
  const isExcluded = honoursExclusion && EXCLUDED in labels;
  return {
    name: nameOf(raw),
    labels,
    addresses: ips(list(status.addresses).map((entry) => fields(entry).address)),
    podRanges: texts(fields(raw.spec).podCIDRs).flatMap((each) => parseCidr(each) ?? []),
    isReady: has("Ready"),
    barred: isExcluded ? "excluded" : has("NetworkUnavailable") ? "network-unavailable" : undefined,
  };
}

/** Some of a Service's endpoints in one family. */
export interface BackendPart extends Backends {
  readonly service: string;
  readonly family: Family;
}

const nodesOf = (endpoints: readonly Fields[]): string[] =>
  [...new Set(endpoints.map(({ nodeName }) => text(nodeName) ?? ""))].sort();

export function readEndpointSlice(raw: Fields): BackendPart[] {
  const name = labelsOf(raw)["kubernetes.io/service-name"];
  if (!name || (raw.addressType !== "IPv4" && raw.addressType !== "IPv6")) return [];
  // The controller lists a pod that lacks the target port in a slice with no ports, which the API writes as null.
  const isControllers = labelsOf(raw)["endpointslice.kubernetes.io/managed-by"] === "endpointslice-controller.k8s.io";
  const isPortless = isControllers && list(raw.ports).length === 0;
  const endpoints = isPortless ? [] : list(raw.endpoints).map(fields);
  const service = `${text(fields(raw.metadata).namespace)}/${name}`;
  const ready = nodesOf(endpoints.filter(({ conditions }) => fields(conditions).ready !== false));
  const serving = nodesOf(endpoints.filter(({ conditions }) => fields(conditions).serving === true));
  return [{ service, family: raw.addressType === "IPv4" ? 4 : 6, ready, serving, count: endpoints.length }];
}

/** Endpoints show only a Service's first family, so its pods are taken to serve both. */
export function readEndpoints(raw: Fields): BackendPart[] {
  const subsets = list(raw.subsets).map(fields);
  const ready = subsets.flatMap(({ addresses }) => list(addresses).map(fields));
  const count = ready.length + subsets.flatMap(({ notReadyAddresses }) => list(notReadyAddresses)).length;
  const service = `${text(fields(raw.metadata).namespace)}/${nameOf(raw)}`;
  return ([4, 6] as const).map((family) => ({ service, family, ready: nodesOf(ready), serving: [], count }));
}

export function joinBackends(
  parts: Iterable<readonly BackendPart[]>,
  isWanted: (service: string) => boolean,
): Record<Family, Map<string, Backends>> {
  const joined = { 4: new Map<string, Backends>(), 6: new Map<string, Backends>() };
  const union = (a: readonly string[], b: readonly string[]): string[] => [...new Set([...a, ...b])].sort();
  for (const each of parts) {
    for (const part of each) {
      if (!isWanted(part.service)) continue;
      const other = joined[part.family].get(part.service);
      joined[part.family].set(
        part.service,
        other
          ? {
              ready: union(other.ready, part.ready),
              serving: union(other.serving, part.serving),
              count: other.count + part.count,
            }
          : part,
      );
    }
  }
  return joined;
}
