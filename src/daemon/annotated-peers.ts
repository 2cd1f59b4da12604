import type { Router } from "../announce/routes/router.ts";
import { readAnnotatedPeers } from "../config/kube-vip/annotated-peers.ts";
import type { RoutingSettings } from "../config/settings.ts";
import type { KubeClient } from "../kube/client.ts";
import { follow, logProblems } from "../kube/follow.ts";
import { fields } from "../kube/json.ts";
import { stringMap } from "../services/read/objects.ts";

/** Gives the router the peers in this Node's annotations, until `signal` fires. */
export function followAnnotatedPeers(
  { prefix, like }: NonNullable<RoutingSettings["annotated"]>,
  { client, router, node }: { client: KubeClient; router: Router; node: string },
  signal: AbortSignal,
): Promise<void> {
  let peers: Parameters<Router["learn"]>[1]["peers"] = [];
  const tell = (annotations: Readonly<Record<string, string>>): void => {
    const parsed = readAnnotatedPeers(annotations, prefix, like);
    if (parsed.ok) peers = parsed.value;
    const problems = parsed.ok
      ? []
      : [{ id: "bgp-annotations", message: `the Node ${node} ${parsed.message}`, fix: parsed.fix }];
    router.learn("annotations", { peers, problems });
  };
  return follow(client, {
    path: "/api/v1/nodes",
    labelSelector: `kubernetes.io/hostname=${node}`,
    pick: (raw) => stringMap(fields(raw.metadata).annotations),
    onChange: (items) => tell([...items.values()][0] ?? {}),
    onProblem: logProblems(client, "this Node's BGP annotations"),
    signal,
  });
}
