import { isDeepStrictEqual } from "node:util";
import { type Ip, parseIp } from "../base/address.ts";
import { type Fields, fields, list, text } from "../base/json.ts";
import type { KubeClient } from "./client.ts";
import { follow, logProblems } from "./follow.ts";

export interface ControlPlaneNode {
  name: string;
  /** Its InternalIPs. */
  addresses: Ip[];
}

/** Reports the control-plane nodes, sorted by name, at first and whenever a name or an address changes. */
export function followControlPlane(
  client: KubeClient,
  onChange: (nodes: ControlPlaneNode[]) => void,
  signal: AbortSignal,
): Promise<void> {
  let reported: ControlPlaneNode[] | undefined;
  return follow(client, {
    path: "/api/v1/nodes",
    labelSelector: "node-role.kubernetes.io/control-plane",
    pick: toNode,
    onChange: (items) => {
      const nodes = [...items.values()].sort((a, b) => (a.name < b.name ? -1 : 1));
      if (isDeepStrictEqual(nodes, reported)) return;
      reported = nodes;
      onChange(structuredClone(nodes));
    },
    onProblem: logProblems(client, "the control-plane nodes"),
    signal,
  });
}

function toNode(raw: Fields): ControlPlaneNode {
  const addresses = list(fields(raw.status).addresses)
    .map(fields)
    .filter(({ type }) => type === "InternalIP")
    .flatMap(({ address }) => parseIp(text(address) ?? "") ?? []);
  return { name: text(fields(raw.metadata).name) ?? "", addresses: [...new Set(addresses)] };
}
