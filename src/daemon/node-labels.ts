import { messageOf } from "../base/errors.ts";
import type { Fields } from "../base/json.ts";
import type { Log } from "../base/log.ts";
import { listed } from "../base/text.ts";
import type { Settings } from "../config/settings.ts";
import type { AddressStatus } from "../elect/status.ts";
import { ApiError } from "../kube/api-error.ts";
import type { KubeClient } from "../kube/client.ts";
import { pause } from "../kube/waiting.ts";
import {
  type Holding,
  type LabelledNode,
  labelKey,
  labelValue,
  planLabels,
  serviceOfLabel,
  VIP_LABEL,
} from "../plan/node-labels.ts";
import type { Problem } from "../plan/services/types.ts";
import type { Scene } from "../services/extras/extras.ts";
import { readNode } from "../services/read/cluster.ts";
import { Source } from "../services/source.ts";

const EVERY_MS = 1000;
const AFTER_FAILURE_MS = 5000;
const TIMEOUT_MS = 3000;
/** Stopping must not wait long for an API that is away. */
const FAREWELL_MS = 700;

export interface LabelSources {
  vips(): readonly AddressStatus[];
  /** Undefined until the Services are known, and where none are announced. */
  scene(): Scene | undefined;
}

function readLabelled(raw: Fields): LabelledNode {
  const { labels, isReady } = readNode(raw, false);
  const ours = Object.entries(labels).filter(([key]) => key === VIP_LABEL || serviceOfLabel(key));
  return { labels: Object.fromEntries(ours), isReady };
}

/** Keeps kube-vip's labels on this Node for the addresses that it has. No address waits for them. */
export class NodeLabels {
  warnings: Problem[] = [];
  readonly #settings: Settings;
  readonly #client: KubeClient;
  readonly #log: Log;
  readonly #nodes: Source<LabelledNode>;
  /** What was last written here, which the watch may not show yet. */
  #written: Record<string, string> = {};

  constructor(settings: Settings, client: KubeClient, log: Log) {
    this.#settings = settings;
    this.#client = client;
    this.#log = log;
    this.#nodes = new Source(client, { what: "Nodes", path: "/api/v1/nodes", pick: readLabelled, onChange: () => {} });
  }

  /** Resolves after `stopping` does, with the labels taken off. */
  async run(stopping: Promise<void>, sources: LabelSources): Promise<void> {
    const ending = new AbortController();
    void stopping.then(() => ending.abort());
    const { signal } = ending;
    const { nodeName } = this.#settings;
    this.#nodes.start();
    while (!signal.aborted) {
      const isDone = await this.#review(sources, signal);
      await pause(isDone ? EVERY_MS : AFTER_FAILURE_MS, signal);
    }
    const labels = { ...this.#nodes.items.get(nodeName)?.labels, ...this.#written };
    const last = planLabels(
      nodeName,
      new Map([[nodeName, { labels, isReady: true }]]),
      [],
      this.#judge(sources.scene()),
    );
    await this.#nodes.stop();
    for (const [node, patch] of last)
      await this.#patch(node, patch, FAREWELL_MS).catch((error: unknown) =>
        this.#log("warn", `cannot take buoy's labels off the Node ${node}: ${messageOf(error)}`),
      );
  }

  async #review(sources: LabelSources, signal: AbortSignal): Promise<boolean> {
    const { nodeName } = this.#settings;
    const scene = sources.scene();
    const holdings = [...this.#vipHoldings(sources.vips()), ...serviceHoldings(scene)];
    const problems: Problem[] = [];
    const refused = (error: unknown): void => {
      const grant = "Let buoy list, watch and patch nodes: buoy manifest rbac --node-labels.";
      const [why, fix] = [messageOf(error), error instanceof ApiError && error.status !== 403 ? error.fix : grant];
      problems.push({ id: "labels-refused", message: `the Nodes' labels may be out of date: ${why}`, fix });
    };
    if (this.#nodes.isRefused) refused(this.#nodes.error);
    try {
      for (const [node, patch] of planLabels(nodeName, this.#nodes.items, holdings, this.#judge(scene)))
        await this.#patch(node, patch, TIMEOUT_MS, signal);
    } catch (error) {
      if (signal.aborted) return false;
      refused(error);
    }
    const isDone = problems.length === 0;
    const long = [...new Set(holdings.flatMap(({ service }) => (service && !labelKey(service) ? service : [])))];
    if (long.length > 0) {
      const fix = "Keep a Service's name and namespace within 62 characters together.";
      problems.push({ id: "labels-too-long", message: `no label can name ${listed(long)}`, fix });
    }
    // The Services log these among their own.
    for (const { id, message, fix } of this.#settings.services ? [] : problems)
      if (!this.warnings.some((each) => each.id === id)) this.#log("warn", message, { reason: id, fix });
    this.warnings = problems;
    return isDone;
  }

  #vipHoldings(statuses: readonly AddressStatus[]): Holding[] {
    return statuses
      .filter(({ holder, mesh }) => (mesh ? mesh.self !== null : holder === this.#settings.nodeName))
      .map(({ address, holders, mesh }) => ({ service: undefined, address, isSole: !holders && !mesh }));
  }

  /** Another daemon on this host may label it for its own VIP, class or namespace, and so may kube-vip. */
  #judge(scene: Scene | undefined): (key: string, value: string) => boolean {
    const { vips, services } = this.#settings;
    const others = new Set(scene?.snapshot.services.flatMap(({ key, isOtherClass }) => (isOtherClass ? key : [])));
    const within = services?.scope.namespace === undefined ? "" : `${services.scope.namespace}/`;
    return (key, value) => {
      const service = serviceOfLabel(key);
      if (service === undefined) return vips.some((vip) => labelValue(vip) === value);
      return scene !== undefined && !scene.isCeded && service.startsWith(within) && !others.has(service);
    };
  }

  async #patch(
    node: string,
    labels: Record<string, string | null>,
    timeoutMs: number,
    signal?: AbortSignal,
  ): Promise<void> {
    if (node === this.#settings.nodeName)
      this.#written = Object.fromEntries(
        Object.entries(labels).flatMap(([key, value]) => (value ? [[key, value]] : [])),
      );
    const path = `/api/v1/nodes/${encodeURIComponent(node)}`;
    await this.#client.request({ method: "PATCH", path, body: { metadata: { labels } }, timeoutMs, signal });
  }
}

function serviceHoldings(scene: Scene | undefined): Holding[] {
  if (!scene) return [];
  return [...scene.wanted.values()].filter(scene.holds).flatMap((demand) => {
    const isSole = scene.routersOf(demand).length === 0;
    return demand.services.map((service) => ({ service, address: demand.address, isSole }));
  });
}
