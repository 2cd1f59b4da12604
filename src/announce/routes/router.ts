import type { Ip } from "../../base/address.ts";
import type { Log } from "../../base/log.ts";
import type { Settings } from "../../config/settings.ts";
import type { Rtnetlink } from "../../linux/rtnetlink.ts";
import type { Reach } from "../../plan/services/routed/types.ts";
import type { Problem } from "../../plan/services/types.ts";
import type { BgpPeer, BgpRoute, PeerStatus } from "../../proto/bgp/types.ts";
import { BgpSpeaker } from "../bgp/speaker.ts";
import { OwnPeers } from "./peers.ts";
import { Table } from "./table.ts";

/** The two parts of a daemon that have routes. They share its sessions and its table. */
export type Part = "vip" | "services";

export interface Offer {
  readonly bgp: readonly BgpRoute[];
  /** Routes that a peer may have kept through a restart, and must lose even before the other part is known. */
  readonly withheld?: readonly BgpRoute[];
  readonly table: readonly Ip[];
  /** Which of the routes that an earlier process left in the table should go. Asked once. */
  isStale?(address: Ip): boolean;
}

/** Peers that the API tells of. */
export interface LearntPeers {
  readonly peers: readonly BgpPeer[];
  readonly problems: readonly Problem[];
}

export interface RouterOptions {
  readonly settings: Settings;
  /** Until each has made an offer, the peers are not told that the routes are complete. */
  readonly parts: readonly Part[];
  readonly netlink: Rtnetlink;
  readonly log: Log;
  onError(error: unknown): void;
}

const placeOf = ({ at, port, sourceLink }: BgpPeer): string => [at.ip, at.link, port, sourceLink].join();

/** Everything that this node announces by route. Making it reads the host and changes nothing. */
export class Router {
  readonly #options: RouterOptions;
  readonly #own: OwnPeers;
  readonly #speaker: BgpSpeaker;
  readonly #table: Table | undefined;
  readonly #offers = new Map<Part, Offer>();
  readonly #learnt = new Map<"annotations" | "metallb", LearntPeers>();
  readonly #listeners: (() => void)[] = [];
  #peers: readonly BgpPeer[] = [];
  #clashes: Problem[] = [];
  #stage: "new" | "running" | "stopped" = "new";
  #stopping: Promise<void> | undefined;

  constructor(options: RouterOptions) {
    const { settings, netlink, log, onError } = options;
    const { routing, services, vips } = settings;
    this.#options = options;
    this.#own = new OwnPeers(routing, netlink, vips);
    this.#speaker = new BgpSpeaker({
      node: settings.nodeName,
      netlink,
      log,
      isVirtual: (ip) => vips.includes(ip),
      onChange: () => this.#changed(),
      onError,
    });
    const usesTable = (vips.length > 0 && routing.way === "table") || services?.scope.way === "table";
    const link = (vips.length > 0 ? undefined : services?.link) ?? settings.interface;
    this.#table = usesTable ? new Table({ settings: routing.table, link, netlink, log }) : undefined;
  }

  get peers(): PeerStatus[] {
    return this.#speaker.status();
  }

  /** No Service may have one. */
  get peerAddresses(): Ip[] {
    return this.#peers.flatMap(({ at }) => at.ip ?? []);
  }

  /** The longest that a router may go on sending packets after this process has gone. */
  get restartSeconds(): number {
    return Math.max(0, ...this.#peers.map(({ restartSeconds = 0 }) => restartSeconds));
  }

  /** What is wrong beside the sessions, each of which has its own status. */
  get warnings(): Problem[] {
    const learnt = [...this.#learnt.values()].flatMap(({ problems }) => problems);
    return [this.#own.problem, this.#table?.problem, ...learnt, ...this.#clashes].filter((each) => each !== undefined);
  }

  isInTable(address: Ip): boolean {
    return this.#table?.present.has(address) ?? false;
  }

  reach(way: Reach["way"]): Reach {
    const { peers } = this;
    const sessions = peers.flatMap(({ name, state, families }) =>
      state === "established" ? { peer: name, families } : [],
    );
    const down = peers.find(({ state }) => state !== "established");
    const { message = "it has not come up yet", fix = "See buoy status on that node." } = down?.lastError ?? {};
    const fault = down && { id: "bgp-down", message: `the session with ${down.name} is down: ${message}`, fix };
    const lack = peers.length === 0 ? this.warnings[0] : undefined;
    // One route that is refused says nothing about the others.
    const refusal = this.#table?.present.size === 0 ? this.#table.problem : undefined;
    return { way, sessions, fault: way === "table" ? refusal : (fault ?? lack) };
  }

  /** Calls `listener` whenever a session, a peer or the table's state changes. */
  watch(listener: () => void): void {
    this.#listeners.push(listener);
  }

  start(): void {
    this.#stage = "running";
    this.#configure();
  }

  learn(source: "annotations" | "metallb", learnt: LearntPeers): void {
    if (JSON.stringify(learnt) === JSON.stringify(this.#learnt.get(source))) return;
    this.#learnt.set(source, learnt);
    this.#configure();
    this.#changed();
  }

  offer(part: Part, offer: Offer): void {
    if (this.#stage !== "running") return;
    const sweeps = !this.#isComplete() || (offer.isStale !== undefined && !this.#offers.get(part)?.isStale);
    this.#offers.set(part, offer);
    const offers = [...this.#offers.values()];
    this.#speaker.advertise(
      offers.flatMap(({ bgp }) => bgp),
      this.#isComplete(),
      offers.flatMap(({ withheld = [] }) => withheld),
    );
    // A VIP that fails its check must lose a stale route now, and not when the Services are known.
    const isStale = sweeps && ((address: Ip): boolean => offers.some((each) => each.isStale?.(address) === true));
    this.#tendTable((table) => table.want(new Set(offers.flatMap((each) => each.table)), isStale || undefined));
  }

  /** Resolves once the peers have been sent what was last offered. */
  flushed(): Promise<void> {
    return this.#speaker.flushed();
  }

  keepHouse(): void {
    if (this.#stage !== "running") return;
    this.#own.reread();
    this.#configure();
    this.#tendTable((table) => table.review());
  }

  /** Withdraws everything, except from the peers that wait for a restart. */
  stop(): Promise<void> {
    if (this.#stage === "running") this.#table?.close();
    this.#stage = "stopped";
    this.#stopping ??= this.#speaker.stop();
    return this.#stopping;
  }

  #isComplete(): boolean {
    return this.#options.parts.every((part) => this.#offers.has(part));
  }

  #tendTable(work: (table: Table) => void): void {
    const table = this.#table;
    if (!table) return;
    const before = table.problem?.message;
    work(table);
    if (before !== table.problem?.message) this.#changed();
  }

  #configure(): void {
    if (this.#stage !== "running") return;
    const annotated = this.#learnt.get("annotations")?.peers ?? [];
    const wanted = [
      ...(annotated.length > 0 ? annotated : this.#own.all),
      ...(this.#learnt.get("metallb")?.peers ?? []),
    ];
    const isFirst = (peer: BgpPeer): boolean =>
      wanted.find((other) => other.name === peer.name || placeOf(other) === placeOf(peer)) === peer;
    this.#clashes = wanted
      .filter((peer) => !isFirst(peer))
      .map(({ name }) => ({
        id: `bgp-peer-twice-${name}`,
        message: `the peer ${name} is left out, since this node has another at that address`,
        fix: "Remove one of the two, or narrow its nodeSelectors.",
      }));
    this.#peers = wanted.filter(isFirst).map((peer) => ({ ...peer, routerId: peer.routerId ?? this.#own.routerId }));
    this.#speaker.configure(this.#peers);
  }

  #changed(): void {
    for (const listener of this.#listeners) listener();
  }
}
