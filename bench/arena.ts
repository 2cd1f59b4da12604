import {
  type Cluster,
  type Holders,
  type Host,
  Lab,
  now,
  type Process,
  sleep,
  until,
  VIP4,
} from "../test/lab/lib/index.ts";
import type { Contender } from "./contenders.ts";
import { cpuPercent, withChildren } from "./usage.ts";

export type Fault = "stop" | "move" | "power" | "kill" | "freeze";

export interface Trial {
  readonly fault: Fault;
  /** The longest silence that the client saw. */
  readonly outageMs: number;
  readonly twoHoldersMs: number;
  /** Two hosts still had the address when the trial ended. */
  readonly endedWithTwo: boolean;
}

export interface Rest {
  /** All that the three hosts send. */
  readonly packetsPerSecond: number;
  /** Of one core, on the busiest host. */
  readonly cpuPercent: number;
}

/** How long a trial goes on after the successor has the address. */
const AFTER_MS = { left: 2000, gone: 200 };

/** Three hosts that run one contender, a gateway and a client. */
export class Arena {
  readonly contender: Contender;
  readonly #lab: Lab;
  readonly #client: Host;
  readonly #hosts: readonly Host[];
  readonly #holders: Holders;
  readonly #cluster: Cluster | undefined;
  readonly #daemons = new Map<Host, Process>();
  #readyAt = 0;

  private constructor(
    contender: Contender,
    lab: Lab,
    [client, ...hosts]: [Host, ...Host[]],
    holders: Holders,
    cluster: Cluster | undefined,
  ) {
    this.contender = contender;
    this.#lab = lab;
    this.#client = client;
    this.#hosts = hosts;
    this.#holders = holders;
    this.#cluster = cluster;
  }

  static async with<T>(contender: Contender, work: (arena: Arena) => Promise<T>): Promise<T> {
    const lab = await Lab.create({ gateway: true });
    try {
      const hosts = await lab.hosts("client", "a", "b", "c");
      const cluster = contender.usesApi
        ? await lab.cluster({ vip: VIP4, servers: [await lab.host("api")] })
        : undefined;
      await cluster?.start();
      const arena = new Arena(contender, lab, hosts, await lab.holders(VIP4, hosts.slice(1)), cluster);
      for (const host of arena.#hosts) await arena.#start(host);
      return await work(arena);
    } catch (error) {
      console.error(lab.logs());
      throw error;
    } finally {
      await lab.close();
    }
  }

  async rest(ms: number): Promise<Rest> {
    await this.#holder();
    await sleep(ms / 2);
    const captures = await Promise.all(this.#hosts.map((host) => host.capture()));
    await sleep(ms / 2);
    await Promise.all(captures.map((capture) => capture.stop()));
    const pids = [...this.#daemons.values()].map(({ pid }) => pid);
    return {
      packetsPerSecond: captures.reduce((sum, capture) => sum + capture.perSecond({ direction: "sent" }), 0),
      cpuPercent: Math.max(...(await cpuPercent(pids, ms))),
    };
  }

  async trial(fault: Fault): Promise<Trial> {
    const victim = await this.#holder();
    const others = this.#hosts.filter((host) => host !== victim);
    const ping = await this.#lab.ping(this.#client, VIP4);
    await ping.answeredBy(victim);
    await sleep(100 + Math.random() * Math.max(200, this.contender.periodMs));
    const at = now();
    await this.#strike(victim, fault);
    await until(() => others.some(({ name }) => this.#holders.current().includes(name)), { withinMs: 30_000 });
    await ping.answeredBy(others);
    await sleep(fault === "kill" || fault === "freeze" ? AFTER_MS.left : AFTER_MS.gone);
    await ping.stop();
    const trial = {
      fault,
      outageMs: ping.longestSilence(at),
      twoHoldersMs: this.#holders.msWithTwo(at),
      endedWithTwo: this.#holders.current().length > 1,
    };
    if (fault !== "move") await this.#reboot(victim);
    return trial;
  }

  /** How long after a power loss an idle TCP client learns of it; undefined if it has not within `withinMs`. */
  async idleClientMs(withinMs: number): Promise<number | undefined> {
    const victim = await this.#holder();
    await victim.listen(6000);
    const connection = await this.#client.connect(VIP4, 6000);
    await sleep(2500 + Math.random() * 500);
    const at = await victim.powerOff();
    const ending = await connection.ended(withinMs).catch(() => undefined);
    await this.#reboot(victim);
    return ending && ending.at - at;
  }

  async #strike(victim: Host, fault: Fault): Promise<void> {
    const daemon = this.#daemons.get(victim) as Process;
    if (fault === "stop") daemon.child.signal("SIGTERM");
    else if (fault === "power") await victim.powerOff();
    else if (fault === "move") await victim.cli(["move", VIP4]);
    else {
      // keepalived is two processes, and either cleans up after the other.
      const pids = withChildren(daemon.pid);
      for (const pid of pids) process.kill(pid, "SIGSTOP");
      if (fault === "kill") for (const pid of pids.reverse()) process.kill(pid, "SIGKILL");
    }
  }

  async #reboot(host: Host): Promise<void> {
    if (host.powered) await host.powerOff();
    await host.powerOn();
    await this.#start(host);
  }

  async #start(host: Host): Promise<void> {
    this.#daemons.set(host, await this.contender.start(host, this.#hosts.indexOf(host), this.#cluster));
    this.#readyAt = now() + this.contender.readyMs;
  }

  async #holder(): Promise<Host> {
    await sleep(Math.max(0, this.#readyAt - now()));
    const [name] = await until(() => this.#holders.current().length === 1 && this.#holders.current(), {
      withinMs: 30_000,
    });
    return this.#hosts.find((host) => host.name === name) as Host;
  }
}
