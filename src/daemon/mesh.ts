import { MeshDriver } from "../announce/mesh-driver.ts";
import { MeshLink } from "../announce/mesh-link.ts";
import { isWireGuard } from "../announce/mesh-tunnel.ts";
import type { Ip } from "../base/address.ts";
import type { Log } from "../base/log.ts";
import type { MeshSettings, Settings } from "../config/settings.ts";
import { serverCheckFor } from "../elect/checks.ts";
import type { AddressStatus } from "../elect/status.ts";
import { findProcess } from "../linux/processes.ts";
import type { Rtnetlink } from "../linux/rtnetlink.ts";
import { openWireGuard } from "../linux/wireguard.ts";
import { findLeftovers, type Leftover } from "../plan/leftover.ts";
import { ownAddresses } from "../plan/link.ts";
import { alternatives, rankServers } from "../plan/mesh/choose.ts";
import { type Standing, standingOf, warningsOf } from "../plan/mesh/explain.ts";
import { chooseTunnel, peerFor, refuseTaken } from "../plan/mesh/site.ts";
import type { MeshConfig } from "../plan/mesh/types.ts";
import { Narrator } from "./narrator.ts";

const STOPPED: Standing = { state: "standby", holder: undefined, id: "stopped", message: "buoy is stopping" };

/** The daemon's part for a VIP on a WireGuard mesh. Making it looks at the host and changes nothing. */
export class Mesh {
  readonly narrator: Narrator;
  readonly #settings: Settings;
  readonly #port: number;
  readonly #log: Log;
  readonly #config: MeshConfig;
  readonly #leftovers: readonly Leftover[];
  readonly #wireGuard = openWireGuard();
  readonly #link: MeshLink;
  readonly #driver: MeshDriver;
  readonly #counts = { moves: 0, mends: 0 };
  readonly #toldWell = new Map<Ip, boolean>();
  #chosen: { readonly server: Ip; readonly since: string } | undefined;
  #stopped = false;

  constructor(settings: Settings, { servers, port }: MeshSettings, { netlink, log }: { netlink: Rtnetlink; log: Log }) {
    const { vips, fenceSeconds, check, deadAfterMs } = settings;
    const network = { links: netlink.links(), addresses: netlink.addresses(), routes: netlink.defaultRoutes() };
    const link = chooseTunnel({ name: settings.interface, vips, servers, isWireGuard }, network);
    const running = (): string | undefined => findProcess(["kube-vip", "keepalived"]);
    this.#leftovers = findLeftovers(vips, { ...network, link, prefixes: settings.leftoverPrefixes, running });
    // Rented machines often share a host name, but never an address in the tunnel.
    const own = ownAddresses(network.addresses, vips).find((address) => address.link === link.index);
    const ranked = rankServers(servers, own?.ip ?? settings.nodeName);

    this.narrator = new Narrator(log);
    this.#settings = settings;
    this.#port = port;
    this.#log = log;
    this.#config = { servers, ranked, byUrl: check.kind === "url", deadAfterMs };
    this.#link = new MeshLink({ netlink, link, vips, servers, fenceSeconds });
    this.#driver = new MeshDriver({
      config: this.#config,
      link: this.#link,
      wireGuard: this.#wireGuard,
      vips,
      port,
      fenceSeconds,
      check: serverCheckFor(check, port),
      onChange: () => this.#tell(),
      onMended: () => {
        this.#counts.mends++;
        log("info", `put ${vips.join(", ")} back on ${link.name}`, { event: "mended" });
      },
    });
  }

  /** Reads WireGuard's table, so that a lack of access refuses the start. */
  async plan(): Promise<string[]> {
    const { nodeName, vips, check, fenceSeconds } = this.#settings;
    const { link, self } = this.#link;
    const table = await this.#wireGuard.peers(link);
    refuseTaken(vips, table, link.name);
    const role = self ? `server ${self}, holds` : "no server, reaches";
    const checked =
      check.kind === "url" ? `${new URL(check.url).pathname} at each server` : `tcp on port ${this.#port}`;
    return [
      `node ${nodeName}, ${role} ${vips.join(" and ")} on ${link.name} (${this.#backend()} WireGuard)`,
      `no election; fence ${fenceSeconds} s; checks ${checked}`,
      ...this.#config.ranked
        .filter((server) => server !== self)
        .map((server) => {
          const peer = peerFor(table, server);
          return `server ${server} is ${peer ? `behind the peer ${peer}` : "in no peer's allowed IPs"}`;
        }),
      ...this.#leftovers.map(
        ({ address }) => `${address.ip}/${address.prefix} was left on ${link.name}: it is kept only on a well server`,
      ),
    ];
  }

  async run(stopping: Promise<void>): Promise<void> {
    this.#link.adopt(this.#leftovers);
    try {
      await this.#driver.run(stopping);
      this.#stopped = true;
      this.#tell();
    } finally {
      this.#link.close();
      this.#wireGuard.close();
    }
  }

  stalledSince(time: number): boolean {
    return this.#driver.stalledAt >= time;
  }

  status(): AddressStatus[] {
    const { state, obstacle } = this.#driver;
    const { self, link } = this.#link;
    const circumstances = { link: link.name, port: this.#port, obstacle };
    const standing = this.#stopped ? STOPPED : standingOf(state, circumstances);
    const servers = this.#config.servers.map((address) => {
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
      successor: alternatives(this.#config, state, performance.now())[0] ?? null,
      confirmed: null,
      decidedBy: "mesh",
      claim: null,
      members: servers.map(({ address: node, well }) => {
        const role = node === standing.holder ? "holding" : "standby";
        return { node, mac: "", role, well, drained: false, preference: 0 };
      }),
      drained: [],
      warnings: [...warningsOf(this.#config, state, circumstances), ...this.#driver.warnings],
      local: { node: this.#settings.nodeName, state: standing.state, interface: link.name },
      mesh: { wireguard: this.#backend(), self: self ?? null, servers, ...this.#counts },
    }));
  }

  #backend(): "kernel" | "userspace" {
    return this.#link.link.kind === "wireguard" ? "kernel" : "userspace";
  }

  #tell(): void {
    const { tracks, choice } = this.#driver.state;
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
    // The servers are fixed, and have had their lines above.
    const status = this.status().map((each) => ({ ...each, members: [] }));
    this.narrator.tell(status, released ? { code: "unwell", to: choice.server } : undefined);
  }
}
