import { MeshDriver, type Parting } from "../../announce/mesh/driver.ts";
import { MeshLink } from "../../announce/mesh/link.ts";
import { MeshPool } from "../../announce/mesh/pool.ts";
import { LOOK_EVERY_MS } from "../../announce/mesh/tunnel.ts";
import type { Ip } from "../../base/address.ts";
import type { Log } from "../../base/log.ts";
import type { Link } from "../../base/network.ts";
import { formatRange } from "../../base/range.ts";
import type { MeshSettings, Settings } from "../../config/settings.ts";
import { serverCheckFor } from "../../elect/checks.ts";
import type { AddressStatus } from "../../elect/status.ts";
import type { ControlPlaneNode } from "../../kube/nodes.ts";
import { pause } from "../../kube/waiting.ts";
import { findProcess } from "../../linux/processes.ts";
import type { Rtnetlink } from "../../linux/rtnetlink.ts";
import { openWireGuard } from "../../linux/wireguard.ts";
import { findLeftovers, type Leftover } from "../../plan/leftover.ts";
import { ownAddresses } from "../../plan/link.ts";
import { alternatives } from "../../plan/mesh/choose.ts";
import { type Standing, standingOf, warningsOf } from "../../plan/mesh/explain.ts";
import { peerFor, refuseTaken } from "../../plan/mesh/site.ts";
import { Narrator } from "../narrator.ts";
import type { VipPart } from "../vip-part.ts";
import { Companion } from "./companion.ts";
import { MeshServers } from "./servers.ts";

const STOPPED: Standing = { state: "standby", holder: undefined, id: "stopped", message: "buoy is stopping" };

export interface MeshTools {
  readonly link: Link;
  readonly netlink: Rtnetlink;
  readonly log: Log;
  /** Undefined until the API has been heard. */
  controlPlane(): readonly ControlPlaneNode[] | undefined;
}

/** A VIP on a WireGuard mesh, which every well server holds. */
export class Mesh implements VipPart {
  plan: readonly string[] = [];
  readonly narrator: Narrator;
  /** The status of the daemon to which the VIP is left, while there is one. */
  relayed: readonly AddressStatus[] | undefined;
  readonly #settings: Settings;
  readonly #mesh: MeshSettings;
  readonly #log: Log;
  readonly #wireGuard = openWireGuard();
  readonly #servers: MeshServers;
  readonly #link: MeshLink;
  readonly #pool: MeshPool | undefined;
  readonly #driver: MeshDriver;
  readonly #companion: Companion;
  readonly #counts = { moves: 0, mends: 0 };
  readonly #toldWell = new Map<Ip, boolean>();
  #leftovers: readonly Leftover[];
  #chosen: { readonly server: Ip; readonly since: string } | undefined;
  #stopping = false;
  #stopped = false;

  /** Reads WireGuard's table, so that a lack of access refuses the start. */
  static async open(settings: Settings, meshSettings: MeshSettings, tools: MeshTools): Promise<Mesh> {
    const mesh = new Mesh(settings, meshSettings, tools);
    mesh.plan = await mesh.#describe();
    return mesh;
  }

  private constructor(settings: Settings, mesh: MeshSettings, tools: MeshTools) {
    const { vips, fenceSeconds, check } = settings;
    const { link, netlink, log } = tools;
    const network = { links: netlink.links(), addresses: netlink.addresses(), routes: netlink.defaultRoutes() };
    const running = (): string | undefined => findProcess(["kube-vip", "keepalived"]);
    this.#leftovers = findLeftovers(vips, { ...network, link, prefixes: settings.leftoverPrefixes, running });
    const own = ownAddresses(network.addresses, vips).find((address) => address.link === link.index);

    this.narrator = new Narrator(log);
    this.#settings = settings;
    this.#mesh = mesh;
    this.#log = log;
    this.#companion = new Companion(vips, mesh.yields ? "leads" : "yields");
    this.#servers = new MeshServers(settings, mesh, { ...tools, own: own?.ip });
    this.#link = new MeshLink({ netlink, link, vips, servers: () => this.#servers.config.servers, fenceSeconds });
    this.#pool = mesh.pools.length > 0 ? new MeshPool(mesh.pools, vips) : undefined;
    this.#driver = new MeshDriver({
      link: this.#link,
      pool: this.#pool,
      wireGuard: this.#wireGuard,
      vips,
      port: mesh.port,
      fenceSeconds,
      config: () => this.#servers.config,
      findServers: (table) => this.#servers.update(this.#link, table, () => this.#driver.look()),
      check: serverCheckFor(check, mesh.port),
      onChange: () => this.#tell(),
      onMended: () => {
        this.#counts.mends++;
        log("info", `put ${vips.join(", ")} back on ${link.name}`, { event: "mended" });
      },
    });
  }

  /** This host's addresses in the tunnel. */
  get own(): readonly Ip[] {
    return this.#link.own;
  }

  /** The VIPs that this daemon leaves to a `buoy run --servers`, and takes over when that one goes. */
  get yields(): readonly Ip[] | undefined {
    return this.#mesh.yields && !this.#stopping ? this.#settings.vips : undefined;
  }

  async #describe(): Promise<string[]> {
    const { nodeName, vips, check, fenceSeconds } = this.#settings;
    const { servers, port, pools } = this.#mesh;
    const { link, self } = this.#link;
    const table = await this.#wireGuard.peers(link);
    refuseTaken(vips, table, link.name);
    const role = self ? `server ${self}, holds` : "no server, reaches";
    const checked = check.kind === "url" ? `${new URL(check.url).pathname} at each server` : `tcp on port ${port}`;
    return [
      `node ${nodeName}, ${role} ${vips.join(" and ")} on ${link.name} (${this.#backend()} WireGuard)`,
      `no election; fence ${fenceSeconds} s; checks ${checked}`,
      ...(servers ? [] : [`the other servers are the control-plane Nodes, else the peers that accept on port ${port}`]),
      ...this.#servers.config.ranked
        .filter((server) => server !== self)
        .map((server) => {
          const peer = peerFor(table, server);
          return `server ${server} is ${peer ? `behind the peer ${peer}` : "in no peer's allowed IPs"}`;
        }),
      ...pools.map((pool) => `the pool ${formatRange(pool)} follows the VIP; nothing is allocated from it here`),
      ...this.#leftovers.map(
        ({ address }) => `${address.ip}/${address.prefix} was left on ${link.name}: it is kept only on a well server`,
      ),
    ];
  }

  async run(stopping: Promise<void>): Promise<void> {
    const ending = new AbortController();
    void stopping.then(() => {
      this.#stopping = true;
      ending.abort();
    });
    try {
      while (!this.#stopping) {
        if (this.#mesh.yields) await this.#standBy(ending.signal);
        if (this.#stopping) break;
        this.#link.adopt(this.#leftovers);
        this.#leftovers = [];
        await this.#driver.run(this.#parting(stopping, ending.signal));
      }
      this.#stopped = true;
      this.#tell();
    } finally {
      ending.abort();
      for (const each of [this.#link, this.#pool, this.#servers, this.#wireGuard]) each?.close();
    }
  }

  /** Lasts while a `buoy run --servers` has the VIP. That one leaves its address in place when it stops. */
  async #standBy(signal: AbortSignal): Promise<void> {
    const vips = this.#settings.vips.join(", ");
    for (let answer = await this.#companion.find(); answer; answer = await this.#companion.find()) {
      if (!this.relayed) this.#log("info", `leaving ${vips} to buoy run on this host`, { event: "yield", now: true });
      this.relayed = answer.addresses;
      this.#leftovers = [];
      await pause(LOOK_EVERY_MS, signal);
      if (signal.aborted) return;
    }
    if (this.relayed) this.#log("info", `taking over ${vips}, as buoy run is gone`, { event: "yield", now: false });
    this.relayed = undefined;
    // Its last renewal may be seconds old, and finding the servers takes one more.
    this.#link.read();
    if (this.#link.holds) this.#link.hold();
  }

  async #parting(stopping: Promise<void>, signal: AbortSignal): Promise<Parting> {
    if (!this.#mesh.yields) await stopping;
    do {
      await pause(LOOK_EVERY_MS, signal);
      if (await this.#companion.find()) return "keep";
    } while (!signal.aborted);
    return "withdraw";
  }

  stalledSince(time: number): boolean {
    return this.#driver.stalledAt >= time;
  }

  /** None while the VIP is left to another daemon, which tells of it itself. */
  status(): AddressStatus[] {
    if (this.relayed) return [];
    const { config } = this.#servers;
    const { state, obstacle } = this.#driver;
    const { self, link } = this.#link;
    const circumstances = { link: link.name, port: this.#mesh.port, obstacle };
    const standing = this.#stopped ? STOPPED : standingOf(state, circumstances);
    const servers = config.servers.map((address) => {
      const track = state.tracks.get(address);
      const well = track?.verdict === "well";
      const fault = well ? null : (track?.fault ?? "not checked");
      const chosen = address === state.choice?.server;
      return { address, peer: state.site?.peers.get(address) ?? null, well, fault, chosen };
    });
    return this.#settings.vips.map((address) => ({
      address,
      holder: standing.holder ?? null,
      since: standing.holder ? (this.#chosen?.since ?? null) : null,
      why: standing.message,
      reason: standing.id,
      fix: standing.fix ?? null,
      successor: alternatives(config, state, performance.now())[0] ?? null,
      confirmed: null,
      decidedBy: "mesh",
      claim: null,
      members: servers.map(({ address: node, well }) => {
        const role = node === standing.holder ? "holding" : "standby";
        return { node, mac: "", role, well, drained: false, preference: 0 };
      }),
      drained: [],
      warnings: [...warningsOf(config, state, circumstances), ...this.#driver.warnings],
      local: { node: this.#settings.nodeName, state: standing.state, interface: link.name },
      mesh: { wireguard: this.#backend(), self: self ?? null, servers, ...this.#counts },
    }));
  }

  #backend(): "kernel" | "userspace" {
    return this.#link.link.kind === "wireguard" ? "kernel" : "userspace";
  }

  #tell(): void {
    const { tracks, choice } = this.#driver.state;
    for (const server of this.#toldWell.keys())
      if (!this.#servers.config.servers.includes(server)) this.#toldWell.delete(server);
    for (const [server, { verdict, fault }] of tracks) {
      const well = verdict === "well";
      if (verdict === "unknown" || well === this.#toldWell.get(server)) continue;
      this.#toldWell.set(server, well);
      const message = `server ${server} is ${well ? "well" : `unwell: ${fault}`}`;
      this.#log(well ? "info" : "warn", message, { event: "server", server, well });
    }
    const before = this.#chosen?.server;
    const moved = choice !== undefined && choice.server !== before;
    if (moved) this.#chosen = { server: choice.server, since: new Date().toISOString() };
    if (moved && before) this.#counts.moves++;
    const released = moved && before !== undefined && before === this.#link.self;
    // The servers have had their lines above.
    const status = this.status().map((each) => ({ ...each, members: [] }));
    this.narrator.tell(status, released ? { code: "unwell", to: choice.server } : undefined);
  }
}
