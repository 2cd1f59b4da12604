import { type Buoy, type Host, now, type Process, VIP4, VIP6 } from "../lab/lib/index.ts";
import { ServiceLab } from "../lab/lib/services/index.ts";
import { Random } from "../sim/engine.ts";
import { Broken } from "./broken.ts";
import { Clients } from "./clients.ts";
import { BOUND_CLASS, MODES, type Mode, Tenants } from "./tenants.ts";

export const VIPS: readonly string[] = [VIP4, VIP6];
/** Each node serves a page there. It stands for the API server behind the VIP. */
export const HOST_PORT = 8080;
export const FENCE_SECONDS = 6;

/** So much silence that busy cores are not taken for a dead node. */
const COMMON = ["--dead-after", "3s", "--renew-deadline", `${FENCE_SECONDS}`];
const ARGS: Record<Mode, readonly string[]> = {
  answer: [
    ...["--vip", VIPS.join(), "--election", "kubernetes", "--check-url", `http://127.0.0.1:${HOST_PORT}/`],
    ...["--pool", "198.18.8.0/24,2001:db8::1:0/120"],
  ],
  bind: [
    ...["--service-mode", "bind", "--load-balancer-class", BOUND_CLASS, "--class-only", "--listen", "off"],
    ...["--pool", "198.18.9.0/24,2001:db8::2:0/120", "--services-lease-name", "bound"],
  ],
};
const OTHERS_TABLE = "nft 'add table inet other; add chain inet other kept; add rule inet other kept tcp dport 9 drop'";
/** All that is not buoy's. Its addresses are deprecated, and its IPv6 ones have routes that expire with them. */
const OTHERS_STATE = `
ip -oneline address show permanent | grep -v deprecated | cut -d '\\' -f 1 | sort
ip -4 route; ip -6 route | grep -v expires; ip rule; nft list table inet other`;

/** Loaded into each daemon: SIGUSR2 collects the garbage, and prints how many bytes are left. */
const HEAP_PROBE = {
  path: "/run/heap-probe.cjs",
  source: `process.on("SIGUSR2", () => {
    require("node:v8").setFlagsFromString("--expose-gc");
    require("node:vm").runInNewContext("gc")();
    const { heapUsed, external } = process.memoryUsage();
    console.log("heap " + (heapUsed + external));
  });`,
};

export interface Moment {
  readonly at: number;
  readonly text: string;
}

/** Three nodes with two daemons each: one for the VIP and the answered Services, and one for the bound Services. */
export class World {
  readonly site: ServiceLab;
  readonly clients: Clients;
  readonly tenants: Tenants;
  readonly timeLine: Moment[] = [];
  /** Also those that have ended. */
  readonly everyDaemon: Buoy[] = [];
  /** Rejects when a daemon ends unasked, or logs an error. */
  readonly failed: Promise<never>;
  readonly #running = new Map<Host, Buoy[]>();
  readonly #servers = new Map<Host, Process>();
  readonly #asBooted = new Map<Host, string>();
  #kubeconfig = "";
  #fail: (error: Broken) => void = () => {};

  constructor(site: ServiceLab, seed: number) {
    this.site = site;
    this.clients = new Clients(site.visitor, (text) => this.note(text));
    this.tenants = new Tenants(site, new Random(~seed));
    this.failed = new Promise((_, reject) => {
      this.#fail = reject;
    });
  }

  static async create(seed: number): Promise<World> {
    return new World(await ServiceLab.create(), seed);
  }

  async open(): Promise<void> {
    this.#kubeconfig = await this.site.kubeconfig();
    // The client then trusts its cache for an hour, so only an announcement can correct it.
    await this.site.client.run(
      "for family in ipv4 ipv6; do echo 7200000 >/proc/sys/net/$family/neigh/eth0/base_reachable_time_ms; done",
    );
    for (const host of this.site.nodes) await this.#boot(host);
    await this.tenants.start();
  }

  note(text: string): void {
    this.timeLine.push({ at: now(), text });
  }

  others(host: Host): Host[] {
    return this.site.nodes.filter((each) => each !== host);
  }

  /** In the order of `MODES`. */
  daemons(host: Host): readonly Buoy[] {
    return this.#running.get(host) ?? [];
  }

  start(host: Host): void {
    const env = { NODE_OPTIONS: `--require ${HEAP_PROBE.path}` };
    const daemons = MODES.map((mode) =>
      host.buoy(["run", "--kubeconfig", this.#kubeconfig, ...COMMON, ...ARGS[mode]], { env }),
    );
    this.#running.set(host, daemons);
    this.everyDaemon.push(...daemons);
    for (const daemon of daemons) {
      daemon.child.onLine(({ text }) => {
        if (text.includes('"level":"error"')) this.#fail(new Broken("runs", `${daemon.label} logged ${text}`));
      });
      void daemon.exited().then((status) => {
        if (this.daemons(host).includes(daemon)) this.#fail(new Broken("runs", `${daemon.label} ended with ${status}`));
      });
    }
  }

  async end(host: Host, how: "kill" | "stop"): Promise<void> {
    const daemons = this.daemons(host);
    this.#running.delete(host);
    const ends = await Promise.all(daemons.map((daemon) => daemon[how]()));
    if (how === "stop" && ends.some((status) => status !== 0))
      throw new Broken("runs", `SIGTERM ended the daemons of ${host.name} with ${ends}`);
  }

  async powerOff(host: Host): Promise<void> {
    this.#running.delete(host);
    await host.powerOff();
  }

  async powerOn(host: Host): Promise<void> {
    await this.site.powerOn(host);
    await this.#boot(host);
  }

  async startServer(host: Host): Promise<void> {
    this.#servers.set(host, await this.site.serveOnHost(host, HOST_PORT));
  }

  async stopServer(host: Host): Promise<void> {
    await this.#servers.get(host)?.kill();
  }

  async flushRuleset(host: Host): Promise<void> {
    await host.run(`nft flush ruleset; ${OTHERS_TABLE}`);
  }

  /** Runs a command of buoy's that must succeed. */
  async order(host: Host, ...args: string[]): Promise<void> {
    const { status, stderr } = await host.cli(args);
    if (status !== 0)
      throw new Broken("runs", `buoy ${args.join(" ")} on ${host.name} ended with ${status}: ${stderr}`);
  }

  /** The lines of addresses, routes and rules, other than buoy's, that have come or gone since the node booted. */
  async changesOn(host: Host): Promise<string[]> {
    const [before, after] = [this.#asBooted.get(host) ?? "", await host.run(OTHERS_STATE)].map((text) =>
      text.split("\n"),
    );
    const only = (these: string[] = [], those: string[] = []) => these.filter((line) => !those.includes(line));
    return [
      ...only(before, after).map((line) => `lost ${line}`),
      ...only(after, before).map((line) => `gained ${line}`),
    ];
  }

  async close(): Promise<void> {
    this.#running.clear();
    await this.site.close();
  }

  async #boot(host: Host): Promise<void> {
    const last = host.ipv4.split(".").at(-1);
    await host.run(`ip address add 198.18.7.${last}/32 dev eth0; ${OTHERS_TABLE}`);
    await Promise.all([this.startServer(host), host.writeFile(HEAP_PROBE.path, HEAP_PROBE.source)]);
    this.#asBooted.set(host, await host.run(OTHERS_STATE));
    this.start(host);
  }
}
