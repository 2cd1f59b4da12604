import type { Router } from "../announce/routes/router.ts";
import { fields } from "../base/json.ts";
import { readAnnotatedPeers } from "../config/kube-vip/annotated-peers.ts";
import type { RoutingSettings } from "../config/settings.ts";
import type { KubeClient } from "../kube/client.ts";
import { follow, logProblems } from "../kube/follow.ts";
import { stringMap } from "../services/read/objects.ts";

/** Gives the router the peers in this Node's annotations, until `signal` fires. */
export function followAnnotatedPeers(
  { prefix, like }: NonNullable<RoutingSettings["annotated"]>,
  { client, router, node }: { client: KubeClient; router: Router; node: string },
  signal: AbortSignal,
): Promise<void> {
  let peers: Parameters<Router["learn"]>[1]["peers"] = [];
  const label = `kubernetes.io/hostname=${node}`;
  let isHeard = false;
  const tell = (problem?: { readonly message: string; readonly fix: string }): void =>
    router.learn("annotations", { peers, problems: problem ? [{ id: "bgp-annotations", ...problem }] : [] });
  const read = (annotations: Readonly<Record<string, string>> | undefined): Parameters<typeof tell>[0] => {
    if (!annotations)
      return { message: `no Node has the label ${label}`, fix: "Set vip_nodename to this Node's value of that label." };
    const parsed = readAnnotatedPeers(annotations, prefix, like);
    if (!parsed.ok) return { message: `the Node ${node} ${parsed.message}`, fix: parsed.fix };
    peers = parsed.value;
    return undefined;
  };
  const what = "this Node's BGP annotations";
  const logProblem = logProblems(client, what);
  return follow(client, {
    path: "/api/v1/nodes",
    labelSelector: label,
    pick: (raw) => stringMap(fields(raw.metadata).annotations),
    onChange: (items) => {
      isHeard = true;
      tell(read([...items.values()][0]));
    },
    onProblem: (error) => {
      logProblem(error);
      if (error && !isHeard) tell({ message: `cannot read ${what}: ${error.message}`, fix: error.fix });
    },
    signal,
  });
}
