// A cluster for tests, written as the API's objects and read as the daemon reads them.

import { ip } from "../base/address.ts";
import type { Fields } from "../base/json.ts";
import type { Labels } from "../base/selector.ts";
import { finish } from "../base/steps.ts";
import type { Scope } from "../config/settings.ts";
import { pools } from "../config/values/pools.ts";
import { allocate } from "../plan/services/allocate.ts";
import type { Limits } from "../plan/services/limits.ts";
import type { Backends } from "../plan/services/types.ts";
import type { Card } from "../proto/beacon.ts";
import type { StoredSnapshot } from "./mirror.ts";
import { readBgpAdvert } from "./read/bgp.ts";
import { flagPools, kubeVipPools, metallbPools, readAdvert, readMetallbPool } from "./read/pools.ts";
import { readService } from "./read/service.ts";

export const SCOPE: Scope = {
  className: "kube-buoy/buoy",
  takesClassless: true,
  namespace: undefined,
  configMap: { namespace: "kube-system", name: "kubevip" },
  metallbNamespace: "metallb-system",
  honoursExclusion: true,
  way: "link",
  routesAnyAddress: false,
};

/** A Service, in short. */
export interface Draft {
  readonly name?: string;
  readonly ns?: string;
  /** Its status. */
  readonly has?: readonly string[];
  /** What the placer gave it in the pass before. */
  readonly given?: readonly string[];
  /** kube-vip's annotation. */
  readonly asks?: string;
  readonly pool?: string;
  readonly key?: string;
  readonly port?: number;
  readonly notes?: Labels;
  readonly labels?: Labels;
  readonly spec?: Fields;
  readonly conditions?: readonly Fields[];
}

export interface Cluster {
  readonly flag?: string;
  readonly map?: Labels;
  /** Specs, by name. */
  readonly metallb?: Readonly<Record<string, Fields>>;
  readonly adverts?: readonly Fields[];
  readonly bgpAdverts?: readonly Fields[];
  readonly namespaces?: Readonly<Record<string, Labels>>;
  /** By `namespace/name`. */
  readonly backends?: Readonly<Record<string, Partial<Backends>>>;
  readonly forbidden?: readonly string[];
  readonly reserved?: readonly string[];
  readonly picks?: boolean;
  readonly limits?: Partial<Limits>;
}

export function rawService(draft: Draft, index = 0): Fields {
  const { name = `s${index}`, ns = "a", has = [], port = 80, notes, labels, spec, conditions } = draft;
  const short = {
    "kube-vip.io/loadbalancerIPs": draft.asks,
    "metallb.io/address-pool": draft.pool,
    "metallb.io/allow-shared-ip": draft.key,
  };
  const annotations = { ...Object.fromEntries(Object.entries(short).filter(([, value]) => value)), ...notes };
  return {
    metadata: { name, namespace: ns, uid: name, resourceVersion: "7", annotations, labels },
    spec: { type: "LoadBalancer", ipFamilies: ["IPv4"], ports: [{ port }], selector: { app: "web" }, ...spec },
    status: { loadBalancer: { ingress: has.map((address) => ({ ip: address })) }, conditions },
  };
}

/** The drafts are in order of age. */
export function snapshotOf(cluster: Cluster, drafts: readonly Draft[]): StoredSnapshot {
  const { flag = "", map = {}, metallb = {}, adverts = [], bgpAdverts = [], namespaces, backends } = cluster;
  const [given, kubeVip] = [pools.parse(flag), kubeVipPools(map)];
  const theirs = metallbPools(
    Object.entries(metallb).map(([name, spec]) => readMetallbPool({ metadata: { name, labels: { name } }, spec })),
    adverts.map((spec) => readAdvert({ spec })),
    bgpAdverts.map((spec, index) => readBgpAdvert({ name: `ad${index}`, spec }, new Map())),
  );
  return {
    services: drafts.map((draft, index) => readService(rawService(draft, index), SCOPE)),
    nodes: new Map(),
    pools: { ...kubeVip, all: [...flagPools(given.ok ? given.value : []), ...kubeVip.all, ...theirs] },
    namespaceLabels: (name) => namespaces?.[name],
    backends: (key) => backends && { ready: [], serving: [], count: 0, ...backends[key] },
  };
}

export function allocated(
  cluster: Cluster,
  drafts: readonly Draft[],
): { has: string[]; problem: string | undefined }[] {
  const snapshot = snapshotOf(cluster, drafts);
  const result = finish(
    allocate(snapshot, {
      forbidden: new Map(cluster.forbidden?.map((each) => [ip(each), "a node's"])),
      reserved: new Set(cluster.reserved?.map(ip)),
      given: new Map(drafts.map(({ name, given = [] }, index) => [name ?? `s${index}`, given.map(ip)])),
      picks: cluster.picks ?? true,
      limits: { services: 10_000, addresses: 10_000, members: 100, ...cluster.limits },
    }),
  );
  return snapshot.services.map((service) => {
    const { addresses = [], problem } = result.get(service) ?? {};
    return { has: [...addresses], problem: (service.fault ?? problem)?.id };
  });
}

export function card(node: string, more: Partial<Card> = {}): Card {
  const links = [{ name: "eth0", addresses: [{ ip: ip("10.0.0.200"), prefix: 24 }] }];
  return {
    node,
    stage: "ready",
    preference: 100,
    cutOff: false,
    fresh: true,
    links,
    fixedLink: false,
    vips: [],
    ...more,
  };
}

export function placed(address: string, holder: string, more: Fields = {}): Labels {
  return { "kube-buoy/placement": JSON.stringify({ [address]: { holder, claim: 1, cause: "placed", ...more } }) };
}
