import { MeshServices } from "../announce/mesh/services.ts";
import type { Router } from "../announce/routes/router.ts";
import type { Ip } from "../base/address.ts";
import type { Log } from "../base/log.ts";
import type { Link } from "../base/network.ts";
import type { Scope, Settings } from "../config/settings.ts";
import type { Rtnetlink } from "../linux/rtnetlink.ts";
import { forRouting } from "../plan/services/pools.ts";
import { meshDemands, reachesOf } from "../plan/services/routed/members.ts";
import {
  bgpRoutes,
  isLeftToApi,
  mayRoute,
  type Routers,
  routeOf,
  routersOf,
  type Terrain,
} from "../plan/services/routed/routes.ts";
import type { BgpAdvert, Reach } from "../plan/services/routed/types.ts";
import type { Demand, Problem, Snapshot } from "../plan/services/types.ts";
import type { BgpMirror } from "./bgp-mirror.ts";
import type { Summary } from "./lease-records.ts";
import type { Member } from "./member.ts";
import type { Routing } from "./status.ts";

export interface RoutedOptions {
  readonly settings: Settings;
  readonly scope: Scope;
  readonly member: Member;
  readonly router: Router;
  readonly tunnel: Link | undefined;
  readonly netlink: Rtnetlink;
  readonly log: Log;
  onChange(): void;
  onError(error: unknown): void;
}

export interface RoutedBriefing {
  readonly wanted: ReadonlyMap<Ip, Demand>;
  readonly snapshot: Snapshot;
  readonly roll: Roll | undefined;
  readonly bgp: BgpMirror;
  readonly vips: ReadonlySet<Ip>;
  /** The API's addresses, to which another daemon may keep a route. */
  readonly apis: ReadonlySet<Ip>;
}

/** The other members, as the placer last told of them. */
export type Roll = Pick<Summary, "living" | "reaches">;

export function terrainOf(snapshot: Snapshot, scope: Scope, isDrained: (node: string) => boolean): Terrain {
  const { way, routesAnyAddress } = scope;
  return { nodes: snapshot.nodes, pools: forRouting(snapshot.pools.all), way, routesAnyAddress, isDrained };
}

/** Who routes each address, as the members' Leases tell it. */
export function recordedRouting(terrain: Terrain, { living, reaches }: Roll): Routing {
  const all = reachesOf(living, (node) => reaches[node], terrain);
  return { way: terrain.way, routersOf: (demand) => routersOf(demand, terrain, all) };
}

/** The Services' addresses that this node announces by route, or steers across a mesh. It needs no other node's word. */
export class RoutedServices {
  readonly #options: RoutedOptions;
  readonly #plain: BgpAdvert;
  readonly #mesh: MeshServices | undefined;
  #apis: ReadonlySet<Ip> | undefined;
  /** Offers the routes of the last briefing, as the drains now stand. */
  #offer: (() => void) | undefined;

  constructor(options: RoutedOptions) {
    const { communities, localPref, lengths } = options.settings.routing;
    const { tunnel, settings } = options;
    this.#options = options;
    const group = settings.services?.lease.name ?? "";
    this.#mesh = tunnel && new MeshServices({ ...options, link: tunnel, deadAfterMs: settings.deadAfterMs, group });
    this.#plain = {
      nodeSelectors: [],
      serviceSelectors: [],
      peers: undefined,
      problem: undefined,
      communities,
      localPref,
      lengths,
    };
  }

  get reach(): Reach {
    return this.#options.router.reach(this.#options.scope.way);
  }

  get warnings(): Problem[] {
    return [...this.#options.router.warnings, ...(this.#mesh?.warnings ?? [])];
  }

  start(): void {
    this.#mesh?.start();
  }

  async stop(): Promise<void> {
    await this.#mesh?.stop();
  }

  want({ wanted, snapshot, roll, bgp, vips, apis }: RoutedBriefing): void {
    const { settings, scope, router } = this.#options;
    const node = settings.nodeName;
    this.#apis = apis;
    const terrain = this.#terrain(snapshot);
    const demands = [...wanted.values()].filter((demand) => routeOf(demand, scope.way));
    const learnt = bgp.peersFor(snapshot.nodes.get(node)?.labels ?? { "kubernetes.io/hostname": node });
    const isOthers = (address: Ip): boolean =>
      apis.has(address) || snapshot.services.some(({ ingress }) => ingress.includes(address));
    this.#mesh?.want(meshDemands(demands, node, this.#roll(roll).living, terrain), {
      pools: terrain.pools.flatMap(({ ranges }) => ranges),
      vips,
      isNode: snapshot.nodes.has(node),
    });
    this.#offer = () =>
      router.offer("services", {
        bgp: bgpRoutes(demands, node, terrain, this.#plain),
        table:
          scope.way === "table" ? demands.flatMap((each) => (mayRoute(each, node, terrain) ? each.address : [])) : [],
        // Of another namespace's Services nothing is known, and another daemon may serve them.
        isStale: (address) =>
          scope.way === "table" &&
          !isLeftToApi(address, terrain) &&
          (wanted.has(address) || (scope.namespace === undefined && !isOthers(address))),
      });
    this.#offer();
    // After the routes, so that a new session never says that it has none.
    if (learnt) router.learn("metallb", learnt);
  }

  /** For when the API's word is missing or incomplete: a drain must not wait for it. */
  heedDrains(): void {
    const { settings, member, router } = this.#options;
    if (this.#offer) this.#offer();
    else if (member.drains.has(settings.nodeName)) router.offer("services", { bgp: [], table: [] });
  }

  routing(snapshot: Snapshot, roll: Roll | undefined): Routing {
    const { settings } = this.#options;
    const recorded = recordedRouting(this.#terrain(snapshot), this.#roll(roll));
    const steered = (demand: Demand): Routers => {
      const [all, here] = [recorded.routersOf(demand), this.#mesh?.steered(demand.address)];
      if (!here || all.problem) return all;
      return here.problem ? { nodes: [], problem: here.problem } : { nodes: [here.node] };
    };
    return { ...recorded, routersOf: steered, self: settings.nodeName };
  }

  #terrain(snapshot: Snapshot): Terrain {
    const { scope, member } = this.#options;
    return { ...terrainOf(snapshot, scope, (node) => member.drains.has(node)), apis: this.#apis };
  }

  /** What this node knows of itself is fresher. */
  #roll(roll: Roll | undefined): Roll {
    const { card } = this.#options.member;
    const others = roll?.living.filter(({ node }) => node !== card.node) ?? [];
    return { living: [card, ...others], reaches: { ...roll?.reaches, [card.node]: this.reach } };
  }
}
