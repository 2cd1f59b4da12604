import type { Ip } from "../../base/address.ts";
import { type Fields, fields, list, text } from "../../base/json.ts";
import { openHostRoutes } from "../../linux/host-routes.ts";
import { isKernelAtLeast } from "../../linux/kernel.ts";
import type { LocalPod, Sender } from "../../plan/services/egress/rules.ts";
import type { Problem } from "../../plan/services/types.ts";
import { ips, labelsOf } from "../read/objects.ts";
import { Source } from "../source.ts";
import type { ExtraTools } from "./extras.ts";

/** kube-vip's role may list pods and not watch them. */
const LIST_EVERY_MS = 1900;

/** Before Linux 5.5, the postrouting hook does not know by which link a packet came. */
const KNOWS_INPUT = isKernelAtLeast(5, 5);

/** Only the kubelet writes a pod's status, whereas a tenant may write EndpointSlices and annotations. */
export function readPod(raw: Fields): LocalPod | undefined {
  const [metadata, spec, status] = [fields(raw.metadata), fields(raw.spec), fields(raw.status)];
  if (spec.hostNetwork === true || status.phase === "Succeeded" || status.phase === "Failed") return undefined;
  const containers = [...list(status.initContainerStatuses), ...list(status.containerStatuses)];
  return {
    namespace: text(metadata.namespace) ?? "",
    labels: labelsOf(raw),
    addresses: ips([status.podIP, ...list(status.podIPs).map((each) => fields(each).ip)]),
    isLeaving: text(metadata.deletionTimestamp) !== undefined,
    life: [text(metadata.uid), ...containers.map((each) => text(fields(each).containerID))].join(),
  };
}

/** This node's pods, as the API and the kernel know them. */
export class LocalPods {
  readonly #tools: ExtraTools;
  readonly #source: Source<LocalPod | undefined>;
  readonly #routes = openHostRoutes();
  /** The link on which each pod's address was first found. If it turns up on another, it has been given away. */
  readonly #links = new Map<string, Map<Ip, number>>();
  #listedAt = 0;

  constructor(tools: ExtraTools) {
    const { namespace } = tools.services.scope;
    this.#tools = tools;
    this.#source = new Source(tools.client, {
      what: "this node's pods",
      path: `/api/v1/${namespace === undefined ? "" : `namespaces/${namespace}/`}pods`,
      fieldSelector: `spec.nodeName=${tools.settings.nodeName}`,
      pick: readPod,
      onChange: tools.onChange,
    });
  }

  get problem(): Problem | undefined {
    const { error, isListed, revision } = this.#source;
    if (!error || (isListed && error.status === 403)) return undefined;
    const effect = revision > 0 ? "egress may be out of date" : "no Service gets egress";
    const fix = error.status === 403 ? "Grant buoy list and watch on pods: buoy manifest rbac --egress." : error.fix;
    return { id: "egress-pods-unknown", message: `cannot list this node's pods, so ${effect}: ${error.message}`, fix };
  }

  /** Undefined until they have been listed. */
  read(): LocalPod[] | undefined {
    const source = this.#source;
    const isDue = source.isListed && source.isRefused && performance.now() - this.#listedAt > LIST_EVERY_MS;
    if (!source.isStarted || isDue) {
      this.#listedAt = performance.now();
      source.start();
    }
    if (source.revision === 0) return undefined;
    const pods = [...source.items.values()].filter((each) => each !== undefined);
    const lives = new Set(pods.map(({ life }) => life));
    for (const life of this.#links.keys()) if (!lives.has(life)) this.#links.delete(life);
    // Now, while the news is fresh: this node may take the address much later, with the API away.
    for (const pod of pods.filter(({ life, addresses }) => addresses.length > 0 && !this.#links.has(life))) {
      this.#links.set(pod.life, new Map());
      for (const ip of pod.addresses) this.locate(pod, ip);
    }
    return pods;
  }

  locate({ life }: LocalPod, ip: Ip): Sender | undefined {
    const way = this.#routes.wayTo(ip);
    if (way === "local") return undefined;
    const known = this.#links.get(life)?.get(ip);
    if (known !== undefined) return way === known ? { ip, link: KNOWS_INPUT ? known : undefined } : undefined;
    const link = way === "none" ? undefined : this.#tools.netlink.link(way);
    // Cilium routes to every pod by one veth, and their packets come by others.
    if (link?.kind !== "veth" || link.name.startsWith("cilium_")) return { ip, link: undefined };
    this.#links.set(life, (this.#links.get(life) ?? new Map()).set(ip, link.index));
    return { ip, link: KNOWS_INPUT ? link.index : undefined };
  }

  async close(): Promise<void> {
    await this.#source.stop();
    this.#routes.close();
  }
}
