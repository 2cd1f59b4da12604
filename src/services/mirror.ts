import { isDeepStrictEqual } from "node:util";
import type { Fields } from "../base/json.ts";
import type { Labels } from "../base/selector.ts";
import type { NamedRanges, Scope } from "../config/settings.ts";
import type { KubeClient } from "../kube/client.ts";
import { recalling } from "../plan/services/pools.ts";
import type { Backends, NodeInfo, Pools, Problem, Snapshot } from "../plan/services/types.ts";
import { BgpMirror } from "./bgp-mirror.ts";
import { type BackendPart, joinBackends, readEndpointSlice, readEndpoints, readNode } from "./read/cluster.ts";
import { labelsOf, stringMap } from "./read/objects.ts";
import {
  flagPools,
  kubeVipPools,
  type MetallbAdvert,
  type MetallbPool,
  metallbPools,
  readAdvert,
  readMetallbPool,
} from "./read/pools.ts";
import { readService, type StoredService } from "./read/service.ts";
import { Source, type SourceOptions } from "./source.ts";

const NO_BACKENDS: Backends = { ready: [], serving: [], count: 0 };

export interface StoredSnapshot extends Snapshot {
  readonly services: readonly StoredService[];
}

export interface MirrorOptions {
  readonly scope: Scope;
  readonly pools: readonly NamedRanges[];
  readonly needsEndpoints: boolean;
  onChange(): void;
}

/** Computes again only when the key differs, so that what has not changed keeps its identity. */
function cached<T>(compute: (before: T | undefined) => T): (...key: unknown[]) => T {
  let last: { readonly key: string; readonly value: T } | undefined;
  return (...parts) => {
    if (last?.key !== parts.join()) last = { key: parts.join(), value: compute(last?.value) };
    return last.value;
  };
}

const unlessSame = <T>(before: T | undefined, next: T): T =>
  before !== undefined && isDeepStrictEqual(before, next) ? before : next;

/** Everything in the API that bears on the Services' addresses. Only the Services themselves are indispensable. */
export class Mirror {
  readonly services: Source<StoredService>;
  readonly bgp: BgpMirror;
  readonly #options: MirrorOptions;
  readonly #nodes: Source<NodeInfo>;
  readonly #slices: Source<BackendPart[]>;
  readonly #endpoints: Source<BackendPart[]>;
  readonly #configMap: Source<Labels>;
  readonly #metallbPools: Source<MetallbPool>;
  readonly #adverts: Source<MetallbAdvert>;
  readonly #namespaces: Source<Labels>;
  #wasRefused = false;
  /** Counts the Services that have become ours, whose endpoints were of no interest until then. */
  #adoptions = 0;

  constructor(client: KubeClient, options: MirrorOptions) {
    const { scope } = options;
    const within = scope.namespace === undefined ? "" : `namespaces/${scope.namespace}/`;
    const metallb = `/apis/metallb.io/v1beta1/namespaces/${scope.metallbNamespace}`;
    const source = <T>(
      what: string,
      path: string,
      pick: (raw: Fields) => T,
      more: Partial<SourceOptions<T>> = {},
    ): Source<T> => new Source(client, { what, path, pick, onChange: () => this.#changed(), ...more });
    // Pods come and go all day, and most are behind no LoadBalancer.
    const ofOurs: Partial<SourceOptions<BackendPart[]>> = {
      labelSelector: "!service.kubernetes.io/headless",
      matters: (before = [], after = []) =>
        [...before, ...after].some(({ service }) => this.#isOurs(service)) && !isDeepStrictEqual(before, after),
    };
    this.#options = options;
    this.services = source("Services", `/api/v1/${within}services`, (raw) => readService(raw, scope), {
      matters: (before, after) => {
        if (after?.isOurs && !before?.isOurs) this.#adoptions++;
        return true;
      },
    });
    this.#nodes = source("Nodes", "/api/v1/nodes", (raw) => readNode(raw, scope.honoursExclusion), {
      matters: (before, after) => !isDeepStrictEqual(before, after),
    });
    this.#slices = source(
      "EndpointSlices",
      `/apis/discovery.k8s.io/v1/${within}endpointslices`,
      readEndpointSlice,
      ofOurs,
    );
    this.#endpoints = source("Endpoints", `/api/v1/${within}endpoints`, readEndpoints, ofOurs);
    this.#configMap = source(
      "kube-vip's ConfigMap",
      `/api/v1/namespaces/${scope.configMap.namespace}/configmaps`,
      ({ data }) => stringMap(data),
      {
        fieldSelector: `metadata.name=${scope.configMap.name}`,
      },
    );
    this.#metallbPools = source("IPAddressPools", `${metallb}/ipaddresspools`, readMetallbPool);
    this.#adverts = source("L2Advertisements", `${metallb}/l2advertisements`, readAdvert);
    this.#namespaces = source("Namespaces", "/api/v1/namespaces", labelsOf);
    this.bgp = new BgpMirror(client, scope, () => this.#changed());
  }

  get #all(): Source<unknown>[] {
    return [
      this.services,
      this.#nodes,
      this.#slices,
      this.#endpoints,
      this.#configMap,
      this.#metallbPools,
      this.#adverts,
      this.#namespaces,
      ...this.bgp.sources,
    ];
  }

  /** Everything has answered once, so that nothing is decided on half the facts. */
  get isComplete(): boolean {
    return this.services.isListed && this.#all.every(({ isStarted, isSettled }) => !isStarted || isSettled);
  }

  /** The first thing that is missed. A pool's source that has never been there, or been allowed, is not. */
  get problem(): Problem | undefined {
    const endpoints = this.#endpoints.isListed ? this.#endpoints : this.#slices;
    const pools = [this.#configMap, this.#metallbPools, this.#adverts].filter(
      ({ revision, isRefused, error }) => !isRefused || (revision > 0 && error?.status === 403),
    );
    return (
      [this.services, this.#nodes, endpoints, this.#namespaces, ...pools].find(({ error }) => error)?.problem ??
      this.bgp.problem
    );
  }

  /** MetalLB's kinds are defined, and buoy has been able to read its pools. */
  get hasMetallb(): boolean {
    return this.#metallbPools.revision > 0;
  }

  /** The sources of pools that buoy may not read. */
  get forbiddenPools(): Problem[] {
    return [this.#configMap, this.#metallbPools].flatMap(({ error, problem }) =>
      error?.status === 403 && problem ? problem : [],
    );
  }

  start(): void {
    for (const source of [this.services, this.#nodes, this.#configMap, this.#metallbPools, this.#adverts])
      source.start();
    if (this.#options.needsEndpoints) this.#slices.start();
  }

  /** Lists the Services afresh, and asks again for whatever was refused: rights are granted all at once. */
  refresh(): void {
    this.services.start();
    this.#askAgain();
  }

  #askAgain(): void {
    for (const source of this.#all) if (source !== this.services && source.isRefused) source.start();
  }

  async stop(): Promise<void> {
    await Promise.all([...this.#all, this.bgp].map((source) => source.stop()));
  }

  snapshot(): StoredSnapshot {
    const endpoints = this.#slices.revision > 0 ? this.#slices : this.#endpoints;
    const backends = this.#backends(
      this.#slices.revision,
      this.#endpoints.revision,
      this.services.lists,
      this.#adoptions,
    );
    const namespaces = this.#namespaces.items;
    return {
      services: this.#sorted(this.services.revision),
      nodes: this.#stableNodes(this.#nodes.revision),
      pools: this.#currentPools(),
      namespaceLabels: (name) => namespaces.get(name),
      backends: (service, family) =>
        endpoints.revision > 0 ? (backends[family].get(service) ?? NO_BACKENDS) : undefined,
    };
  }

  /** It starts from the last order, which a sort then has little to do about. */
  readonly #sorted = cached<StoredService[]>((before = []) => {
    const { items } = this.services;
    const all = before.map(({ key }) => items.get(key)).filter((each) => each !== undefined);
    const known = all.length < items.size ? new Set(all) : undefined;
    if (known) for (const service of items.values()) if (!known.has(service)) all.push(service);
    return all.sort((a, b) =>
      a.createdAt === b.createdAt ? (a.key < b.key ? -1 : 1) : a.createdAt < b.createdAt ? -1 : 1,
    );
  });

  #isOurs(service: string): boolean {
    return this.services.items.get(service)?.isOurs === true;
  }

  readonly #stableNodes = cached<ReadonlyMap<string, NodeInfo>>((before) =>
    unlessSame(before, new Map(this.#nodes.items)),
  );

  readonly #backends = cached(() => {
    const { items } = this.#slices.revision > 0 ? this.#slices : this.#endpoints;
    return joinBackends(items.values(), (key) => this.#isOurs(key));
  });

  readonly #pools = cached<Pools>((before) => {
    const [data = {}] = this.#configMap.items.values();
    const kubeVip = kubeVipPools(data);
    const metallb = metallbPools(
      this.#metallbPools.items.values(),
      [...this.#adverts.items.values()],
      this.bgp.adverts,
    );
    const all = recalling([...flagPools(this.#options.pools), ...kubeVip.all, ...metallb], before?.all ?? []);
    return unlessSame(before, { ...kubeVip, all });
  });

  #currentPools(): Pools {
    return this.#pools(
      this.#configMap.revision,
      this.#metallbPools.revision,
      this.#adverts.revision,
      this.bgp.revision,
    );
  }

  /** Some collections are read only once something shows that they are needed. */
  #changed(): void {
    if (this.#wasRefused && !this.services.isRefused) this.#askAgain();
    this.#wasRefused = this.services.isRefused;
    // The RKE2 role lets kube-vip read Endpoints, and not EndpointSlices.
    if (this.#slices.isRefused && this.#slices.revision === 0 && !this.#endpoints.isStarted) this.#endpoints.start();
    if (this.#options.needsEndpoints) this.bgp.review(this.#metallbPools.isListed);
    const selectsNamespaces = this.#currentPools().all.some(({ limits }) => limits?.namespaceSelectors.length);
    if (selectsNamespaces && !this.#namespaces.isStarted) this.#namespaces.start();
    this.#options.onChange();
  }
}
