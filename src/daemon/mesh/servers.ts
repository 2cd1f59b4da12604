import { MeshFinder } from "../../announce/mesh/finder.ts";
import type { MeshLink } from "../../announce/mesh/link.ts";
import type { Ip } from "../../base/address.ts";
import type { Log } from "../../base/log.ts";
import type { MeshSettings, Settings } from "../../config/settings.ts";
import type { ControlPlaneNode } from "../../kube/nodes.ts";
import { rankServers } from "../../plan/mesh/choose.ts";
import type { MeshConfig } from "../../plan/mesh/types.ts";
import type { Peer } from "../../proto/wireguard.ts";

interface Tools {
  readonly log: Log;
  /** This host's address in the tunnel. */
  readonly own: Ip | undefined;
  controlPlane(): readonly ControlPlaneNode[] | undefined;
}

/** A mesh's servers: those that were given, else those that have been found so far. */
export class MeshServers {
  config: MeshConfig;
  readonly #settings: Settings;
  readonly #mesh: MeshSettings;
  readonly #tools: Tools;
  readonly #finder: MeshFinder | undefined;
  #hasAdvised = false;

  constructor(settings: Settings, mesh: MeshSettings, tools: Tools) {
    const { vips, nodeName } = settings;
    const nodes = (): Ip[][] | undefined => {
      const all = tools.controlPlane() ?? [];
      return all.length > 0 ? all.flatMap(({ name, addresses }) => (name === nodeName ? [] : [addresses])) : undefined;
    };
    this.#settings = settings;
    this.#mesh = mesh;
    this.#tools = tools;
    this.#finder = mesh.servers ? undefined : new MeshFinder({ vips, port: mesh.port, nodes });
    this.config = this.#configFor(mesh.servers ?? (tools.own ? [tools.own] : []));
  }

  /** False until a first choice can be made without passing over a server that is merely not found yet. */
  update(link: MeshLink, table: readonly Peer[], onNews: () => void): boolean {
    const { log } = this.#tools;
    const servers = this.#finder?.find(link, table, onNews) ?? this.config.servers;
    if (this.#finder?.isSettled === false) return false;
    const command = (): string => this.#command(link.link.name);
    if (servers.join() !== this.config.servers.join()) {
      this.config = this.#configFor(servers);
      link.read();
      const fix = this.#hasAdvised ? `Where peers run buoy with --servers, make it: ${command()}` : undefined;
      log("info", `the servers are ${servers.join(", ")}`, { event: "servers", servers: servers.join(), fix });
    }
    if (this.#mesh.yields && !this.#hasAdvised) {
      this.#hasAdvised = true;
      const message = `each peer of ${link.link.name} picks a server for itself, so one without buoy cannot follow the VIP`;
      log("warn", message, { event: "peers-need-buoy", fix: `On every such peer, run: ${command()}` });
    }
    return true;
  }

  close(): void {
    this.#finder?.close();
  }

  #command(link: string): string {
    const { servers, port } = this.#mesh;
    // Every host then prints the same.
    const list = servers ?? this.config.servers.toSorted();
    const name = /^[\w.-]+$/.test(link) ? link : `'${link.replaceAll("'", "'\\''")}'`;
    return `buoy run --vip ${this.#settings.vips.join()} --interface ${name} --port ${port} --servers ${list.join()}`;
  }

  #configFor(servers: readonly Ip[]): MeshConfig {
    const { check, deadAfterMs, nodeName } = this.#settings;
    // Rented machines often share a host name, but never an address in the tunnel.
    const ranked = rankServers(servers, this.#tools.own ?? nodeName);
    return { servers, ranked, byUrl: check.kind === "url", deadAfterMs };
  }
}
