import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, beforeAll, onTestFinished } from "vitest";
import type { AddressStatus } from "../../../../src/elect/status.ts";
import type { Buoy, BuoyOptions, LogEntry } from "../buoy.ts";
import type { Holders } from "../holders.ts";
import type { Host } from "../host.ts";
import { Lab, VIP4 } from "../lab.ts";
import type { Ping } from "../ping.ts";
import type { Process } from "../process.ts";
import { until } from "../wait.ts";
import type { Cluster, Lease, RivalOptions } from "./cluster.ts";

export const LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases";
export const LEASE_MS = 5000;
export const PATIENCE = { withinMs: 45_000, everyMs: 200 };
/** Each host's monitor stamps an event when it gets to read it, so on busy cores a clean hand-over can seem to overlap. */
export const STAMP_NOISE_MS = 150;

const TIMINGS = ["--lease-duration", "5", "--renew-deadline", "3", "--retry-period", "1"];
const STORE_ON_MANAGEMENT = "198.19.0.15";
const AUDIT_POLICY = {
  apiVersion: "audit.k8s.io/v1",
  kind: "Policy",
  omitStages: ["RequestReceived"],
  rules: [{ level: "Metadata", userGroups: ["system:serviceaccounts"] }],
};

/**
 * `one`: the only API server is on `store`, and the nodes check nothing. `three`: each node has one, with its etcd on
 * `store`. `stacked`: each node has an etcd member too. b's API server refuses anonymous requests.
 */
export type Layout = "one" | "three" | "stacked";

interface Plane {
  readonly layout: Layout;
  readonly lab: Lab;
  readonly cluster: Cluster;
  readonly nodes: readonly [Host, Host, Host];
  readonly client: Host;
  readonly store: Host;
  readonly servers: readonly Host[];
}

export interface Request {
  readonly verb: string;
  readonly requestURI: string;
  readonly requestReceivedTimestamp: string;
  readonly responseStatus: { readonly code: number };
}

/** One cluster for a file's tests, since API servers are costly. Each test begins by calling what this returns. */
export function sharedPlane(layout: Layout): () => Promise<Scene> {
  let lab: Lab | undefined;
  let plane: Plane;
  let scenes = 0;
  beforeAll(async () => {
    lab = await Lab.create({ gateway: true });
    plane = await build(lab, layout);
  }, 240_000);
  afterAll(() => lab?.close());
  return async () => {
    await mend(plane);
    const scene = new Scene(plane, `lease-${++scenes}`, await plane.lab.holders(VIP4, plane.nodes));
    await scene.begin();
    return scene;
  };
}

async function build(lab: Lab, layout: Layout): Promise<Plane> {
  const host = (name: string) => lab.host(name, { management: true });
  const [a, b, c, client, store] = await Promise.all([host("a"), host("b"), host("c"), host("client"), host("store")]);
  const nodes = [a, b, c] as const;
  const servers = layout === "one" ? ([store] as const) : nodes;
  const etcd = layout === "stacked" ? undefined : store;
  const cluster = await lab.cluster({ vip: [VIP4, STORE_ON_MANAGEMENT], servers, etcd });
  await writeFile(join(lab.folder, "audit.json"), JSON.stringify(AUDIT_POLICY));
  const plane = { layout, lab, cluster, nodes, client, store, servers };
  await startServers(plane);
  for (const { name, ipv4 } of layout === "one" ? [] : nodes) {
    await cluster.api().json("POST", "/api/v1/nodes", {
      metadata: { name, labels: { "node-role.kubernetes.io/control-plane": "" } },
      status: { addresses: [{ type: "InternalIP", address: ipv4 }] },
    });
  }
  return plane;
}

async function startServers({ lab, cluster, servers }: Plane): Promise<void> {
  await cluster.start([]);
  const flags = ({ name }: Host): string[] => [
    `--audit-policy-file=${join(lab.folder, "audit.json")}`,
    `--audit-log-path=${join(lab.folder, `audit-${name}.log`)}`,
    `--anonymous-auth=${name !== "b"}`,
  ];
  await Promise.all(servers.filter((host) => host.powered).map((host) => cluster.api(host).start(flags(host))));
}

/** Undoes whatever the last test broke, whether or not it got to its end. */
async function mend(plane: Plane): Promise<void> {
  const { lab, cluster, nodes, client, servers } = plane;
  await lab.heal();
  for (const host of nodes) {
    if (!host.powered) await host.powerOn();
    await host.reconnect();
    await host.run(["ip", "address", "flush", "to", VIP4]);
  }
  await client.run("ip neighbour flush all");
  for (const server of [cluster.etcd(), ...servers.map((host) => cluster.api(host))]) if (server.running) server.thaw();
  await startServers(plane);
}

/** One test's daemons and Lease, on nodes a, b and c. They have the narrowest rights that any installer gives. */
export class Scene {
  readonly lab: Lab;
  readonly cluster: Cluster;
  readonly nodes: readonly [Host, Host, Host];
  readonly client: Host;
  readonly store: Host;
  readonly leaseName: string;
  readonly holders: Holders;
  /** It points at the VIP, unless the API server is on `store`. */
  kubeconfig = "";
  /** Makes a daemon reach `store` over the management link. */
  readonly overManagement = ["--api-server", `https://${STORE_ON_MANAGEMENT}:6443`];
  readonly #plane: Plane;
  readonly #daemons: Buoy[] = [];
  readonly #processes: Process[] = [];
  readonly #endings: (() => unknown)[] = [];

  constructor(plane: Plane, leaseName: string, holders: Holders) {
    this.lab = plane.lab;
    this.cluster = plane.cluster;
    this.nodes = plane.nodes;
    this.client = plane.client;
    this.store = plane.store;
    this.leaseName = leaseName;
    this.holders = holders;
    this.#plane = plane;
  }

  async begin(): Promise<void> {
    onTestFinished(async ({ task }) => {
      if (task.result?.state === "fail" || process.env.BUOY_LAB_VERBOSE) console.error(this.#record());
      this.holders.stop();
      for (const end of this.#endings) await end();
      await Promise.all(this.#processes.map((process) => process.kill()));
    });
    this.kubeconfig = await this.cluster.narrowConf({ via: this.#plane.layout === "one" ? this.store : undefined });
  }

  /** Starts `buoy run` at 5/3/1. A `--kubeconfig` among `args` replaces the scene's. */
  start(host: Host, args: readonly string[] = []): Buoy {
    const kubeconfig = args.includes("--kubeconfig") ? [] : ["--kubeconfig", this.kubeconfig];
    const check = this.#plane.layout === "one" ? ["--check", "none"] : [];
    const common = ["run", "--vip", VIP4, "--election", "kubernetes", "--lease-name", this.leaseName, ...TIMINGS];
    return this.launch(host, [...common, ...kubeconfig, ...check, ...args]);
  }

  /** Starts buoy with exactly these arguments. */
  launch(host: Host, args: readonly string[], options?: BuoyOptions): Buoy {
    const daemon = this.own(host.buoy(args, options));
    this.#daemons.push(daemon);
    return daemon;
  }

  /** Starts all three so that `first` holds the address and the Lease, and hears the others say that they are well. */
  async form(first: Host, args: readonly string[] = []): Promise<void> {
    await this.start(first, args).reaches("holding", PATIENCE.withinMs);
    for (const host of this.except(first)) this.start(host, args);
    await this.settlesOn(first);
    await this.hearsAllWell(first);
  }

  async hearsAllWell(host: Host): Promise<void> {
    const ready = async () => (await this.status(host)).members.filter(({ well }) => well).length === 3;
    await until(ready, { ...PATIENCE, what: `${host.name} to know three well members` });
  }

  /** Waits until one of `hosts` alone has the address, has the Lease too, and returns it. */
  settlesOn(hosts: Host | readonly Host[]): Promise<Host> {
    const wanted = [hosts].flat();
    const settled = async (): Promise<Host> => {
      const leaseHolder = await this.leaseHolder();
      const holding = this.holders.current().join(" and ");
      const host = wanted.find(({ name }) => name === leaseHolder && name === holding);
      if (host) return host;
      throw new Error(`${holding || "nobody"} has the address, and ${leaseHolder ?? "nobody"} the Lease`);
    };
    return until(settled, { ...PATIENCE, what: `${wanted.map(({ name }) => name).join(" or ")} to have both` });
  }

  /** Waits for the Lease to be renewed that many times, which shows that its holder reaches the API. */
  async renewals(count: number): Promise<void> {
    const seen = new Set<string | undefined>();
    const enough = async () => seen.add((await this.lease()).spec.renewTime).size > count;
    await until(enough, { ...PATIENCE, what: `${count} renewals of the Lease` });
  }

  except(...hosts: Host[]): Host[] {
    return this.nodes.filter((host) => !hosts.includes(host));
  }

  /** The daemon last started there. */
  daemon(host: Host): Buoy {
    const daemon = this.#daemons.findLast((each) => each.host === host);
    if (daemon === undefined) throw new Error(`buoy was never started on ${host.name}`);
    return daemon;
  }

  status(host: Host): Promise<AddressStatus> {
    return statusOf(this.daemon(host));
  }

  async lease(): Promise<Lease> {
    const lease = await this.cluster.lease({ name: this.leaseName });
    if (lease === undefined) throw new Error(`there is no Lease ${this.leaseName}`);
    return lease;
  }

  leaseHolder(): Promise<string | undefined> {
    return this.cluster.leaseHolder({ name: this.leaseName });
  }

  async ping(): Promise<Ping> {
    const ping = await this.lab.ping(this.client, VIP4);
    this.atEnd(() => ping.stop());
    return ping;
  }

  /** Starts the servers that do not run, and waits until all are ready. */
  startServers(): Promise<void> {
    return startServers(this.#plane);
  }

  /** Waits until kubectl on the client gets an answer from etcd through the VIP. */
  async kubectlWorks(): Promise<void> {
    await kubectlWorks(this.cluster, this.client);
  }

  /** What that API server's audit log has of the daemons' requests since `sinceWallMs`. */
  async requestsTo(host: Host, sinceWallMs: number): Promise<Request[]> {
    const lines = (await readFile(join(this.lab.folder, `audit-${host.name}.log`), "utf8")).split("\n").slice(0, -1);
    const requests = lines.map((line): Request => JSON.parse(line));
    return requests.filter((request) => Date.parse(request.requestReceivedTimestamp) >= sinceWallMs);
  }

  /** Ends the process with the test, and prints its log if the test fails. */
  own<P extends Process>(process: P): P {
    this.#processes.push(process);
    return process;
  }

  atEnd(ending: () => unknown): void {
    this.#endings.push(ending);
  }

  #record(): string {
    const lines = [
      ...this.holders.history().map(({ at, hosts }) => ({ at, text: `=== the address is on [${hosts}]` })),
      ...this.#processes.flatMap(({ label, child }) =>
        child.lines
          .slice(label.endsWith(" buoy") ? -150 : -5)
          .map(({ at, text }) => ({ at, text: `${label} ${text}` })),
      ),
    ];
    const stamped = ({ at, text }: (typeof lines)[number]) =>
      `${((at - this.lab.startedAt) / 1000).toFixed(3)} ${text}`;
    return lines
      .sort((x, y) => x.at - y.at)
      .map(stamped)
      .join("\n");
  }
}

export async function statusOf(daemon: Buoy): Promise<AddressStatus> {
  const [status] = (await daemon.status<{ addresses: AddressStatus[] }>()).addresses;
  if (status === undefined) throw new Error(`${daemon.label} has no address in its status`);
  return status;
}

/** Waits for a warning in the daemon's status whose message matches. */
export function warns(daemon: Buoy, pattern: RegExp): Promise<AddressStatus["warnings"][number]> {
  const warning = async () => (await statusOf(daemon)).warnings.find(({ message }) => pattern.test(message));
  return until(warning, { ...PATIENCE, what: `${daemon.label} to warn of ${pattern}` });
}

export function logged(daemon: Buoy, pattern: RegExp): LogEntry[] {
  return daemon.log().filter(({ message }) => pattern.test(message));
}

/** Who took the address, in order: `["a"]` is no move, `["a", "b"]` is one, and `["a", "a"]` is a gap. */
export function tenures(holders: Holders, since = 0): string[] {
  const periods = holders.history(since);
  return periods.flatMap(({ hosts }, index) => hosts.filter((host) => !periods[index - 1]?.hosts.includes(host)));
}

export async function kubectlWorks(cluster: Cluster, client: Host, args: readonly string[] = []): Promise<void> {
  const answered = async (): Promise<true> => {
    const { status, stderr } = await cluster.kubectl(client, [...args, "get", "namespace", "kube-system"], {
      timeoutSeconds: 5,
    });
    if (status !== 0) throw new Error(stderr);
    return true;
  };
  await until(answered, { ...PATIENCE, what: "kubectl to work through the VIP" });
}

/** kube-vip as the link and the API see it: client-go's elector, with a permanent /32 announced while it leads. */
export class KubeVip {
  readonly #host: Host;
  readonly #elector: Process;
  #announcing: NodeJS.Timeout | undefined;
  #work: Promise<unknown> = Promise.resolve();

  private constructor(host: Host, elector: Process) {
    this.#host = host;
    this.#elector = elector;
    elector.child.onLine(({ text }) => /successfully acquired lease/i.test(text) && this.#lead());
    void elector.exited().then((status) => status !== "SIGKILL" && this.#withdraw());
  }

  /** Returns once it competes. */
  static async start(scene: Scene, host: Host, options: RivalOptions = {}): Promise<KubeVip> {
    const kubeVip = new KubeVip(
      host,
      scene.own(await scene.cluster.rival(host, { ...options, name: scene.leaseName })),
    );
    scene.atEnd(() => kubeVip.kill());
    await competes(kubeVip.#elector);
    return kubeVip;
  }

  /** Like kube-vip, it does not wait for the address to go before it releases the Lease. */
  async stop(): Promise<void> {
    await Promise.all([this.#withdraw(), this.#elector.stop()]);
  }

  /** Leaves the address behind. */
  async kill(): Promise<void> {
    clearInterval(this.#announcing);
    await this.#elector.kill();
    await this.#work;
  }

  #lead(): void {
    const mac = this.#host.mac.replaceAll(":", "");
    const vip = Buffer.from(VIP4.split(".").map(Number)).toString("hex");
    const frame = Buffer.from(`ffffffffffff${mac}08060001080006040002${mac}${vip}ffffffffffff${vip}`, "hex");
    const announce = () => this.#next(() => this.#host.send(frame));
    void this.#next(() => this.#host.run(["ip", "address", "replace", `${VIP4}/32`, "dev", "eth0"]));
    void announce();
    this.#announcing = setInterval(announce, 3000);
  }

  #withdraw(): Promise<unknown> {
    if (this.#announcing === undefined) return this.#work;
    clearInterval(this.#announcing);
    this.#announcing = undefined;
    return this.#next(() => this.#host.run(["ip", "address", "delete", `${VIP4}/32`, "dev", "eth0"]));
  }

  #next(step: () => Promise<unknown>): Promise<unknown> {
    this.#work = this.#work.then(step);
    return this.#work;
  }
}

export async function competes(scheduler: Process): Promise<void> {
  const what = `${scheduler.label} to compete for the Lease`;
  await until(() => /attempting to acquire leader lease/i.test(scheduler.output()), { ...PATIENCE, what });
}
