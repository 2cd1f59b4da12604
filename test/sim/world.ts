import { Api } from "./api.ts";
import { Engine } from "./engine.ts";
import { Etcd } from "./etcd.ts";
import { Gateway, Link, Station, VIP } from "./link.ts";
import { Node } from "./node.ts";
import { Rival, type Timers } from "./rival.ts";

export interface Shape {
  readonly nodes: number;
  readonly election: "link" | "lease" | "strict";
  /** etcd stands in the place of the API. */
  readonly etcd: boolean;
  readonly gateway: boolean;
  readonly deadAfterMs: number;
  readonly timers: Timers;
  readonly preferences: boolean;
  /** The switch answers ARP from a cache. */
  readonly caches: boolean;
}

/** Everything in one simulation. */
export class World {
  readonly shape: Shape;
  readonly engine: Engine;
  readonly link: Link;
  readonly api: Api;
  readonly nodes: readonly Node[];
  /** Present on every link, to stand for the clients. The nodes route through it only if the shape says so. */
  readonly gateway: Gateway;
  readonly rival: Rival;
  /** Somebody else's machine. */
  readonly device: Station;
  /** Something accepts connections on the VIP without answering ARP for it. */
  portOpen = false;

  constructor(seed: number, traced: boolean, shapeOf: (engine: Engine) => Shape) {
    const engine = new Engine(seed, traced);
    const shape = shapeOf(engine);
    const link = new Link(engine);
    const api = shape.etcd ? new Etcd(engine, shape.timers) : new Api(engine);
    const { durationSeconds, deadlineSeconds, retrySeconds } = shape.timers;
    this.shape = shape;
    this.engine = engine;
    this.link = link;
    this.api = api;
    this.gateway = new Gateway(link, "gateway");
    this.rival = new Rival(engine, link, api, shape.timers);
    this.device = new Station(link, "device");
    link.caches = shape.caches;
    const site = {
      engine,
      link,
      api,
      gateway: shape.gateway ? this.gateway.address : undefined,
      portOpen: () => this.portOpen,
    };
    this.nodes = Array.from({ length: shape.nodes }, (_, index) => {
      return new Node(site, {
        node: "abcdefg".charAt(index),
        vips: [VIP],
        preference: shape.preferences ? engine.random.pick([100, 100, 150, 200]) : 100,
        deadAfterMs: shape.deadAfterMs,
        announceEveryMs: 3000,
        fenceSeconds: deadlineSeconds,
        checks: true,
        knocks: true,
        arpProxies: [],
        lease:
          shape.election === "link"
            ? undefined
            : { strict: shape.election === "strict", durationSeconds, retrySeconds },
      });
    });
    engine.note(JSON.stringify(shape));
  }

  /** The stations whose kernels answer for the address. */
  answering(): Station[] {
    return this.link.stations.filter((station) => station.hasVip && station.onLink);
  }

  holder(): Node | undefined {
    return this.nodes.find((node) => node.hasVip && node.machine?.holding);
  }
}
