import { type Ip, ip } from "../../../src/base/address.ts";
import { ipToNumber } from "../../../src/base/range.ts";
import type { NodeInfo, Pools, Service, Snapshot } from "../../../src/plan/services/types.ts";
import { Engine } from "../engine.ts";
import { Api, type State } from "./api.ts";
import { Client, Link, Stranger } from "./link.ts";
import { Node } from "./node.ts";
import { Promises } from "./promises.ts";

export interface Shape {
  readonly nodes: number;
  readonly services: number;
  readonly poolSize: number;
  readonly gateway: boolean;
  /** Addresses are put in the kernel, not only answered for. */
  readonly binds: boolean;
  readonly strict: boolean;
  readonly caches: boolean;
  readonly announceRate: number;
  readonly maxMembers?: number;
  readonly deadAfterMs?: number;
}

export const FIRST_ADDRESS = ip("10.0.1.1");

function poolsOf(size: number): Pools {
  const first = ipToNumber(FIRST_ADDRESS);
  const ranges = [{ family: 4, first, last: first + BigInt(size - 1) } as const];
  const plain = { autoAssign: true, skipsEnds: false, descending: false, limits: undefined, problem: undefined };
  return {
    all: [{ name: "pool", source: "flag", ranges, adverts: [], ...plain }],
    sharing: new Map(),
    links: new Map(),
  };
}

/** A cluster, its link, and what its users do through the API. */
export class World {
  readonly engine: Engine;
  readonly shape: Shape;
  readonly link: Link;
  readonly api: Api;
  /** It is the gateway too, where there is one. */
  readonly client: Client;
  readonly stranger: Stranger;
  readonly nodes: readonly Node[];
  readonly promises: Promises;
  /** The Services' own Leases that a kube-vip holds. */
  readonly ceded = new Set<string>();
  readonly drained = new Set<string>();
  readonly #infos: ReadonlyMap<string, NodeInfo>;
  readonly #pools: Pools;
  #created = 0;

  constructor(seed: number, traced: boolean, shapeOf: (engine: Engine) => Shape) {
    this.engine = new Engine(seed, traced);
    this.shape = shapeOf(this.engine);
    this.link = new Link(this.engine, this.shape.nodes + 2);
    // Each member hears every other.
    this.engine.eventsPerMs *= Math.max(1, (this.shape.nodes / 6) ** 2);
    this.link.caches = this.shape.caches;
    this.api = new Api(this.engine);
    this.client = new Client(this.link, "client");
    this.stranger = new Stranger(this.link, "stranger");
    this.nodes = Array.from({ length: this.shape.nodes }, (_, index) => new Node(this, "abcdef"[index] ?? `n${index}`));
    this.promises = new Promises(this);
    this.#pools = poolsOf(this.shape.poolSize);
    this.#infos = new Map(
      this.nodes.map(({ name, address }) => [
        name,
        { name, labels: {}, addresses: [address], isReady: true, barred: undefined },
      ]),
    );
  }

  get services(): readonly Service[] {
    return this.api.state.services;
  }

  get addresses(): Ip[] {
    return [...new Set(this.services.flatMap(({ ingress }) => ingress))];
  }

  snapshotOf(state: State | undefined): Snapshot {
    return {
      services: state?.services ?? [],
      nodes: this.#infos,
      pools: this.#pools,
      namespaceLabels: () => ({}),
      backends: (key) => state?.backends.get(key),
    };
  }

  holders(address: Ip): Node[] {
    return this.nodes.filter((node) => node.answers(address));
  }

  create(more: Partial<Service> = {}): string {
    const number = ++this.#created;
    const service: Service = {
      key: `default/s${number}`,
      namespace: "default",
      uid: `uid-${number}`,
      createdAt: String(number).padStart(6, "0"),
      isOurs: true,
      labels: {},
      families: [4],
      needsAllFamilies: false,
      ports: [{ protocol: "TCP", port: number }],
      isLocal: false,
      selector: `app=s${number}`,
      requested: [],
      asksMetallb: false,
      pool: undefined,
      sharingKey: undefined,
      link: undefined,
      fault: undefined,
      caveat: undefined,
      ingress: [],
      otherAddresses: [],
      placings: new Map(),
      formerHost: undefined,
      kubeVipLease: `default/kubevip-s${number}`,
      ...more,
    };
    this.engine.note(`${service.key} is created ${JSON.stringify(more)}`);
    this.api.set("services", [...this.services, service]);
    return service.key;
  }

  delete(key: string): void {
    this.engine.note(`${key} is deleted`);
    this.api.set(
      "services",
      this.services.filter((each) => each.key !== key),
    );
  }

  runPods(key: string, nodes: readonly Node[]): void {
    const ready = nodes.map(({ name }) => name);
    this.engine.note(`${key} has pods on [${ready}]`);
    this.api.set("backends", new Map(this.api.state.backends).set(key, { ready, serving: [], count: ready.length }));
  }
}
