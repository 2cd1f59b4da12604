import { familyOf, type Ip } from "../../base/address.ts";
import { tryPort } from "../../linux/reach.ts";
import { type Change, watchNetwork } from "../../linux/rtnetlink.ts";
import type { WireGuard } from "../../linux/wireguard.ts";
import { alternatives } from "../../plan/mesh/choose.ts";
import { peerFor, siteOf } from "../../plan/mesh/site.ts";
import { paceOf, START, step } from "../../plan/mesh/step.ts";
import type { MeshConfig, MeshEvent, MeshState, Target } from "../../plan/mesh/types.ts";
import type { Explanation } from "../../plan/ownership/explain.ts";
import { hostEntry, type Peer } from "../../proto/wireguard.ts";
import type { MeshLink } from "./link.ts";
import type { MeshPool } from "./pool.ts";
import { LOOK_EVERY_MS, refusalOf } from "./tunnel.ts";

export interface MeshDriverOptions {
  readonly link: MeshLink;
  readonly pool: MeshPool | undefined;
  readonly wireGuard: WireGuard;
  readonly vips: readonly Ip[];
  readonly port: number;
  readonly fenceSeconds: number;
  config(): MeshConfig;
  /** Brings the servers of `config` up to date with this reading of the table. False while too little is known. */
  findServers(table: readonly Peer[]): boolean;
  /** Resolves to undefined for a pass, else to the fault. */
  check(server: Ip, timeoutMs: number): Promise<string | undefined>;
  onChange(): void;
  /** Something else had undone our work. */
  onMended(): void;
}

/** `keep` leaves the address to another daemon of this host, which will go on renewing it. */
export type Parting = "withdraw" | "keep";

type Part = "address" | "peers" | "pool";

/** Joins the mesh's step function to sockets, timers, the link and WireGuard's table. */
export class MeshDriver {
  state: MeshState = START;
  /** When a timer last showed that the process had not been running. */
  stalledAt = Number.NEGATIVE_INFINITY;
  readonly #options: MeshDriverOptions;
  #timer: NodeJS.Timeout | undefined;
  #running = false;
  #fail: (error: unknown) => void = () => {};
  #steering: Promise<void> | undefined;
  #steerAgain = false;
  /** Where the VIP was last made to lead: a peer's key, or "self". */
  #way: string | undefined;
  readonly #faults = new Map<Part, Explanation>();

  constructor(options: MeshDriverOptions) {
    this.#options = options;
  }

  /** A server that holds the VIP can serve it without reading WireGuard's table. */
  get obstacle(): Explanation | undefined {
    const { link } = this.#options;
    return link.obstacle ?? this.#faults.get("address") ?? (link.holds ? undefined : this.#faults.get("peers"));
  }

  get warnings(): Explanation[] {
    const { link, pool } = this.#options;
    const faults = [link.holds ? this.#faults.get("peers") : undefined, this.#faults.get("pool")];
    return [...link.warnings, ...(pool?.warnings ?? []), ...faults.filter((fault) => fault !== undefined)];
  }

  /** The entry and the route outlast it, so that a restart costs this host's clients nothing. */
  async run(stopping: Promise<Parting>): Promise<void> {
    const failed = new Promise<never>((_, reject) => {
      this.#fail = reject;
    });
    this.#running = true;
    this.state = START;
    this.#way = undefined;
    let parting: Parting = "withdraw";
    const watch = watchNetwork({ onChange: (change) => this.#changed(change), onError: this.#fail });
    const everyMs = Math.min(LOOK_EVERY_MS, (this.#options.fenceSeconds * 1000) / 4);
    const looking = setInterval(() => this.#reconcile(), everyMs);
    try {
      this.#reconcile();
      parting = await Promise.race([stopping, failed]);
    } finally {
      this.#running = false;
      clearInterval(looking);
      clearTimeout(this.#timer);
      watch.close();
      await (parting === "keep" ? this.#steering : this.#leave());
    }
  }

  /** For news that no event of the driver's own tells of. */
  look(): void {
    this.#reconcile();
  }

  /** A server's own clients are sent on to another server. */
  async #leave(): Promise<void> {
    const { config, link, pool, wireGuard } = this.#options;
    const next = link.holds ? alternatives(config(), this.state, performance.now())[0] : undefined;
    link.read();
    link.withdraw();
    await this.#steering;
    const peer = next && this.state.site?.peers.get(next);
    if (!peer || link.obstacle) return;
    try {
      link.route();
      await wireGuard.allow(link.link, peer, link.usable.map(hostEntry));
      if (pool) await this.#steerPool(await wireGuard.peers(link.link), peer);
    } catch (error) {
      this.#note("peers", error);
    }
  }

  #send(event: MeshEvent): void {
    if (!this.#running) return;
    const now = performance.now();
    const before = this.state;
    if (now - before.wakeAt > LOOK_EVERY_MS) this.stalledAt = now;
    const { state, effects } = step(this.#options.config(), before, event, now);
    this.state = state;
    clearTimeout(this.#timer);
    if (Number.isFinite(state.wakeAt))
      this.#timer = setTimeout(() => this.#send({ kind: "tick" }), Math.ceil(state.wakeAt - now));
    for (const effect of effects) {
      if (effect.kind === "try") this.#try(effect.target, now).catch(this.#fail);
    }
    if (effects.some(({ kind }) => kind === "reconcile")) this.#reconcile();
    if (event.kind === "pointed" || summary(before) !== summary(state)) this.#options.onChange();
  }

  async #try(target: Target, triedAt: number): Promise<void> {
    const { config, port, check } = this.#options;
    const timeoutMs = paceOf(config(), target).silenceMs;
    const fault = await (target === "vip" ? tryPort(this.#vip(), port, timeoutMs) : check(target, timeoutMs));
    this.#send({ kind: "answer", target, triedAt, fault });
  }

  /** Of two, the one in the servers' family, which every host must have. */
  #vip(): Ip {
    const { config, link, vips } = this.#options;
    const { usable } = link;
    const [vip] = [
      ...usable.filter((each) => config().servers.some((s) => familyOf(s) === familyOf(each))),
      ...usable,
      ...vips,
    ];
    if (vip === undefined) throw new RangeError("a mesh needs a VIP");
    return vip;
  }

  #changed(change: Change): void {
    const { link } = this.#options;
    const elsewhere = "link" in change && change.link !== link.link.index && link.exists;
    const renewal = change.kind === "address" && change.fenced && !change.removed;
    if (!elsewhere && !renewal) this.#reconcile();
  }

  /** The address never waits for WireGuard's program, which may hang. */
  #reconcile(): void {
    if (!this.#running) return;
    try {
      this.#tendAddress();
      this.#faults.delete("address");
    } catch (error) {
      this.#note("address", error);
    }
    this.#steerAgain = true;
    this.#steering ??= this.#keepSteering().catch(this.#fail);
  }

  #tendAddress(): void {
    const { link } = this.#options;
    const { index } = link.link;
    link.read();
    // What was seen through a link that is gone says nothing about the servers.
    if (this.state.site && (link.obstacle || link.link.index !== index)) this.#send({ kind: "site", site: undefined });
    const server = this.state.choice?.server;
    if (link.obstacle || link.self === undefined || (server !== undefined && server !== link.self)) link.withdraw();
    else if (server !== undefined) this.#arrived(server, "self", link.hold());
  }

  async #keepSteering(): Promise<void> {
    // Lets the caller note that a run is under way before this one can ask for another.
    await Promise.resolve();
    while (this.#steerAgain && this.#running) {
      this.#steerAgain = false;
      try {
        await this.#steer();
        this.#faults.delete("peers");
      } catch (error) {
        this.#note("peers", error);
      }
      if (this.#running) this.#options.onChange();
    }
    this.#steering = undefined;
  }

  async #steer(): Promise<void> {
    const { config, link, wireGuard, findServers } = this.#options;
    if (link.obstacle) return;
    const seen = link.link;
    const table = await wireGuard.peers(seen);
    if (link.obstacle || link.link.index !== seen.index || !this.#running || !findServers(table)) return;
    const site = siteOf(config(), { table, self: link.self, vip: this.#vip(), holds: link.holds });
    this.#send({ kind: "site", site });
    const server = this.state.choice?.server;
    const peer = server && site.peers.get(server);
    if (server && peer) {
      const routed = link.route();
      const astray = link.usable.filter((vip) => peerFor(table, vip) !== peer);
      await wireGuard.allow(seen, peer, astray.map(hostEntry));
      if (server === this.state.choice?.server) this.#arrived(server, peer, routed || astray.length > 0);
    }
    if (server) await this.#steerPool(table, peer);
  }

  async #steerPool(table: readonly Peer[], peer: string | undefined): Promise<void> {
    const { link, pool, wireGuard } = this.#options;
    try {
      const astray = pool?.tend(link, table, this.state.site?.peers.values() ?? [], peer) ?? [];
      if (peer) await wireGuard.allow(link.link, peer, astray);
      this.#faults.delete("pool");
    } catch (error) {
      this.#note("pool", error);
    }
  }

  #arrived(server: Ip, way: string, changed: boolean): void {
    const { link, onMended } = this.#options;
    const before = this.#way;
    this.#way = way;
    // After a mere mending the far end is the same, and still knows the connections.
    if (changed && before === way) onMended();
    else if (changed) link.resetConnections();
    if (changed || !this.state.vip) this.#send({ kind: "pointed", server, changed });
  }

  #note(part: Part, error: unknown): void {
    const refusal = refusalOf(error, this.#options.link.link.name);
    if (refusal) this.#faults.set(part, refusal);
    else this.#fail(error);
  }
}

/** What a status shows of a state. */
function summary({ choice, vip, tracks }: MeshState): string {
  return [choice?.server, vip?.verdict, ...Array.from(tracks.values(), ({ verdict }) => verdict)].join();
}
