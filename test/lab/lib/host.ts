import { basename, posix } from "node:path";
import { familyOf, ip, mac as parseMac } from "../../../src/base/address.ts";
import type { Command, Environment, Outcome } from "../../../src/demo/child.ts";
import { Namespace, type RunOptions } from "../../../src/demo/namespace.ts";
import { startResponder } from "../../../src/demo/pings.ts";
import { Prompt } from "../../../src/demo/prompt.ts";
import type { Nic, Switch } from "../../../src/demo/switch.ts";
import { Buoy, type BuoyOptions, buoyCommand } from "./buoy.ts";
import { Capture, whoAnswers } from "./capture.ts";
import { Connection } from "./connection.ts";
import { type Faults, from, to } from "./faults.ts";
import { Process } from "./process.ts";
import { MOUNT_PROJECT } from "./project.ts";
import type { Scratch } from "./scratch.ts";

/** The parts of a lab that its hosts share. */
export interface Site {
  readonly switch: Switch;
  readonly faults: Faults;
  readonly scratch: Scratch;
  readonly processes: Process[];
}

export interface Cable extends Nic {
  readonly bridge: string;
  /** The name of the switch's end. */
  readonly port: string;
}

export interface HostPlan {
  readonly name: string;
  readonly cables: readonly [eth0: Cable, ...others: Cable[]];
  readonly gateways: readonly string[];
}

export interface HostAddress {
  readonly link: string;
  readonly address: string;
  readonly prefix: number;
  readonly scope: string;
  readonly deprecated: boolean;
  readonly tentative: boolean;
  /** Infinity for a permanent address. */
  readonly validSeconds: number;
}

interface PowerObserver {
  off(at: number): void;
  /** Awaited before the host is back on the link. */
  on(): Promise<void>;
}

interface IpLink {
  readonly ifname: string;
  readonly addr_info: readonly {
    readonly local: string;
    readonly prefixlen: number;
    readonly scope: string;
    readonly deprecated?: true;
    readonly tentative?: true;
    readonly valid_life_time: number;
  }[];
}

// A new network namespace copies these from the machine, and tests must not depend on the machine.
const RESET_SYSCTLS = `
for name in forwarding rp_filter arp_filter arp_ignore arp_announce arp_accept arp_notify proxy_arp promote_secondaries; do
  for link in all default; do echo 0 >/proc/sys/net/ipv4/conf/$link/$name; done
done`;

const OVERLAY_ETC = `
mkdir /run/lab/etc /run/lab/etc.work
mount -n -t overlay -o lowerdir=/etc,upperdir=/run/lab/etc,workdir=/run/lab/etc.work etc /etc`;

/** A machine on the lab's link. Each fault returns the instant, by `now()`, from which it is known to be in effect. */
export class Host {
  readonly name: string;
  readonly #observers: PowerObserver[] = [];
  readonly #site: Site;
  readonly #plan: HostPlan;
  readonly #responders = new Map<string, Promise<void>>();
  #namespace: Namespace;
  #mac: string;
  #powered = true;
  #ownEtc: Promise<unknown> | undefined;

  private constructor(site: Site, plan: HostPlan, namespace: Namespace) {
    this.name = plan.name;
    this.#site = site;
    this.#plan = plan;
    this.#namespace = namespace;
    this.#mac = plan.cables[0].mac;
  }

  static async create(site: Site, plan: HostPlan): Promise<Host> {
    const setup = [`hostname ${plan.name}`, MOUNT_PROJECT, RESET_SYSCTLS].join("\n");
    const namespace = await Namespace.create({ name: plan.name, setup });
    const host = new Host(site, plan, namespace);
    try {
      for (const cable of plan.cables) await site.switch.addPort(cable.bridge, cable.port, namespace, cable);
      await host.#boot();
    } catch (error) {
      await namespace.close();
      throw error;
    }
    return host;
  }

  /** Replaced by `powerOn`. */
  get namespace(): Namespace {
    return this.#namespace;
  }

  /** eth0's. */
  get mac(): string {
    return this.#mac;
  }

  get ipv4(): string {
    return this.#ownAddress(4);
  }

  get ipv6(): string {
    return this.#ownAddress(6);
  }

  /** The switch's end of eth0's cable. */
  get port(): string {
    return this.#plan.cables[0].port;
  }

  get powered(): boolean {
    return this.#powered;
  }

  /** Runs a command, or a line of shell, that must succeed. Returns its standard output. */
  run(command: Command | string, options?: RunOptions): Promise<string> {
    return this.#namespace.run(asCommand(command), options);
  }

  /** Like `run`, for a command that may fail. */
  attempt(command: Command | string, options?: RunOptions): Promise<Outcome> {
    return this.#namespace.attempt(asCommand(command), options);
  }

  spawn(command: Command, { env }: { readonly env?: Environment } = {}): Process {
    return this.#track(new Process(`${this.name} ${basename(command[0])}`, this.#namespace.spawn(command, env)));
  }

  /** Starts the daemon, as in `host.buoy(["run", "--vip", VIP4])`. */
  buoy(args: readonly string[], options: BuoyOptions = {}): Buoy {
    return this.#track(new Buoy(this, this.#namespace.spawn(buoyCommand(args, options))));
  }

  /** Runs a buoy command to its end. */
  cli(args: readonly string[], options: BuoyOptions = {}): Promise<Outcome> {
    return this.#namespace.attempt(buoyCommand(args, options));
  }

  /** Replaces a file under /etc or /run in one step, for this host alone. It survives a loss of power. */
  async writeFile(path: string, content: string): Promise<void> {
    const [, top] = posix.normalize(path).match(/^\/(etc|run|var\/run)\//) ?? [];
    if (top === undefined) throw new Error(`${path} would be the real machine's: only /etc and /run are a host's own`);
    if (top === "etc") {
      this.#ownEtc ??= this.run(OVERLAY_ETC);
      await this.#ownEtc;
    }
    await this.run(["sh", "-ec", 'umask 022; mkdir -p "$(dirname "$0")"; cat >"$0.new"; mv "$0.new" "$0"', path], {
      input: content,
    });
  }

  /** In the kernel's order, without loopback's own. */
  async addresses(): Promise<HostAddress[]> {
    const links: IpLink[] = JSON.parse(await this.run(["ip", "-json", "address"]));
    const all = links.flatMap(({ ifname, addr_info }) =>
      addr_info.map((info) => ({
        link: ifname,
        address: info.local,
        prefix: info.prefixlen,
        scope: info.scope,
        deprecated: info.deprecated ?? false,
        tentative: info.tentative ?? false,
        validSeconds: info.valid_life_time === 0xffff_ffff ? Number.POSITIVE_INFINITY : info.valid_life_time,
      })),
    );
    return all.filter(({ address }) => address !== "127.0.0.1" && address !== "::1");
  }

  async holds(address: string): Promise<boolean> {
    return (await this.addresses()).some((own) => own.address === ip(address));
  }

  /** The MACs that answer one ARP request or neighbour solicitation from here. This host's own cache is untouched. */
  async whoAnswers(address: string): Promise<string[]> {
    return whoAnswers(this.#namespace, await this.#site.scratch.agent("frames"), ip(address));
  }

  /** Puts a whole Ethernet frame on the link. */
  async send(frame: Uint8Array): Promise<void> {
    const agent = await this.#site.scratch.agent("frames");
    await this.run([process.execPath, agent, "eth0", Buffer.from(frame).toString("hex"), "0"]);
  }

  /** Records the frames on this host's cable, except the lab's pings. */
  async capture(): Promise<Capture> {
    return Capture.start(this.#site.switch.namespace, await this.#site.scratch.agent("frames"), this.port);
  }

  /** Accepts TCP connections on every address, and keeps them open. */
  async listen(port: number): Promise<Process> {
    const listener = this.spawn([process.execPath, await this.#site.scratch.agent("tcp"), "listen", String(port)]);
    await listener.child.next(/^ready$/);
    return listener;
  }

  /** Opens a TCP connection and leaves it idle. */
  async connect(address: string, port: number, options: { readonly keepAliveMs?: number } = {}): Promise<Connection> {
    const agent = await this.#site.scratch.agent("tcp");
    const args = ["connect", String(port), address, String(options.keepAliveMs ?? 0)];
    return Connection.open(this.#namespace.spawn([process.execPath, agent, ...args]));
  }

  /** Answers the lab's pings to `address` whenever this host has it. `Lab.ping` calls this. */
  respondTo(address: string): Promise<void> {
    const started = this.#responders.get(address) ?? this.#startResponder(address);
    this.#responders.set(address, started);
    return started;
  }

  /** Drops every frame to and from eth0. The host keeps its carrier. */
  cut(): Promise<number> {
    return this.#site.faults.set(`cut ${this.name}`, [from(this.port), to(this.port)]);
  }

  reconnect(): Promise<number> {
    return this.#site.faults.set(`cut ${this.name}`, []);
  }

  /** Takes eth0's carrier away. */
  async unplug(): Promise<number> {
    return (await this.#site.switch.ip.send(`link set ${this.port} down`)).at;
  }

  async plug(): Promise<number> {
    await this.#site.switch.ip.send(`link set ${this.port} up`);
    return this.#site.switch.forwarding(this.port);
  }

  /** As when a bond fails over. The kernel tells no neighbour. */
  async changeMac(mac: string): Promise<number> {
    const prompt = new Prompt(this.#namespace, "ip");
    const { at } = await prompt.send(`link set eth0 address ${mac}`).finally(() => prompt.close());
    this.#mac = parseMac(mac);
    return at;
  }

  /** Silence with no goodbye; then every process dies and every address is gone. */
  async powerOff(): Promise<number> {
    const ports = this.#plan.cables.map((cable) => cable.port);
    const at = await this.#site.faults.set(`power ${this.name}`, [from(...ports), to(...ports)]);
    this.#powered = false;
    for (const observer of this.#observers) observer.off(at);
    await this.#namespace.killAll();
    // Taking links down here would hold a lock that all namespaces share, and delay the failover being measured.
    await this.run(["ip", "address", "flush", "scope", "global"]);
    return at;
  }

  /** Boots with a new network stack, so no socket, address or neighbour is remembered. Files are. Starts no program. */
  async powerOn(): Promise<number> {
    if (this.#powered) throw new Error(`${this.name} is already on`);
    const old = this.#namespace;
    this.#namespace = await Namespace.create({ name: this.name, inside: old, setup: RESET_SYSCTLS });
    try {
      for (const { name } of this.#plan.cables)
        await old.run(["ip", "link", "set", name, "netns", `${this.#namespace.pid}`]);
    } finally {
      await old.close();
    }
    await this.#boot();
    this.#powered = true;
    await Promise.all([...this.#responders.keys()].map((address) => this.#startResponder(address)));
    await Promise.all(this.#observers.map((observer) => observer.on()));
    return this.#site.faults.set(`power ${this.name}`, []);
  }

  observe(observer: PowerObserver): void {
    this.#observers.push(observer);
  }

  async #boot(): Promise<void> {
    const { cables, gateways } = this.#plan;
    for (const cable of cables) await this.#site.switch.bringUp(cable.port, this.#namespace, cable);
    for (const gateway of gateways) await this.run(["ip", "route", "add", "default", "via", gateway]);
    this.#mac = cables[0].mac;
  }

  async #startResponder(address: string): Promise<void> {
    if (this.#powered) await startResponder(this.#namespace, await this.#site.scratch.agent("ping"), address);
  }

  #ownAddress(family: 4 | 6): string {
    const addresses = this.#plan.cables[0].addresses.map((address) => ip(address.replace(/\/.*/, "")));
    const own = addresses.find((address) => familyOf(address) === family);
    if (own === undefined) throw new Error(`${this.name} has no IPv${family} address`);
    return own;
  }

  #track<P extends Process>(process: P): P {
    this.#site.processes.push(process);
    return process;
  }
}

function asCommand(command: Command | string): Command {
  return typeof command === "string" ? ["sh", "-ec", command] : command;
}
