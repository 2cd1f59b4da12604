import type { Command, Line } from "../../../../src/demo/child.ts";
import { missingPrograms } from "../../../../src/demo/programs.ts";
import type { Host } from "../host.ts";
import type { Process } from "../process.ts";
import { until } from "../wait.ts";

export interface Neighbour {
  /** With `link`, a link-local address. FRR takes a link alone for an unnumbered peer. */
  readonly address?: string;
  readonly link?: string;
  readonly as: number;
  readonly password?: string;
  /** Not with GoBGP, which has none. */
  readonly bfd?: { readonly intervalMs: number; readonly multiplier: number };
  /** Without it, the router does not even help. */
  readonly gracefulRestart?: boolean;
  /** The router's own address on a multihop session. */
  readonly multihop?: string;
  readonly extendedNextHop?: boolean;
  /** Both by default. */
  readonly families?: readonly (4 | 6)[];
  readonly holdSeconds?: number;
  readonly maxPrefixes?: number;
  /** In the router's own syntax: statements of BIRD's protocol, or what follows `neighbor X` for FRR. */
  readonly extra?: readonly string[];
}

export interface RouterPlan {
  readonly as: number;
  readonly neighbours: readonly Neighbour[];
  /** Forwards, over every best path, by a hash of addresses and ports. Not with GoBGP. */
  readonly kernel?: boolean;
  /** Appended to the configuration. */
  readonly extra?: string;
}

/** One path to a prefix. */
export interface LearntRoute {
  readonly prefix: string;
  /** The first, where there is also a link-local one. */
  readonly nextHop: string;
  readonly asPath: readonly number[];
  /** `65000:1` or `65000:1:2`, sorted as text. */
  readonly communities: readonly string[];
  /** BIRD says 100 where none was sent. */
  readonly localPref: number | undefined;
}

export interface SessionState {
  readonly established: boolean;
  /** Undefined without a BFD session. */
  readonly bfd: string | undefined;
}

const FORWARD = `
echo 1 >/proc/sys/net/ipv4/ip_forward; echo 1 >/proc/sys/net/ipv6/conf/all/forwarding
for family in ipv4 ipv6; do echo 1 >/proc/sys/net/$family/fib_multipath_hash_policy; done
for link in /proc/sys/net/ipv4/conf/*; do echo 0 >$link/send_redirects; done`;

export function familiesOf({ families = [4, 6] }: Neighbour): readonly (4 | 6)[] {
  return families;
}

/** A real routing daemon on a lab host. It waits for its neighbours to connect, and sends them no route. */
export abstract class Router {
  readonly host: Host;
  readonly plan: RouterPlan;
  #processes: Process[] = [];

  constructor(host: Host, plan: RouterPlan) {
    this.host = host;
    this.plan = plan;
  }

  /** Every path that it has accepted, or those to one prefix. */
  async routes(prefix?: string): Promise<LearntRoute[]> {
    const routes = (await this.readRoutes()).filter((route) => prefix === undefined || route.prefix === prefix);
    return routes.sort((a, b) => a.prefix.localeCompare(b.prefix) || a.nextHop.localeCompare(b.nextHop));
  }

  async nextHops(prefix: string): Promise<string[]> {
    return (await this.routes(prefix)).map(({ nextHop }) => nextHop);
  }

  /** The gateways that the kernel forwards to, sorted. */
  async kernelNextHops(prefix: string): Promise<string[]> {
    const text = await this.host.run(["ip", prefix.includes(":") ? "-6" : "-4", "route", "show", prefix]);
    return Array.from(text.matchAll(/via (?:inet6 )?(\S+)/g), ([, gateway = ""]) => gateway).sort();
  }

  /** Waits until it has that many paths, and returns them. */
  learns(count: number, withinMs?: number): Promise<LearntRoute[]> {
    const isThere = async (): Promise<LearntRoute[]> => {
      const routes = await this.routes();
      if (routes.length === count) return routes;
      throw new Error(`it has ${routes.length}: ${routes.slice(0, 10).map(({ prefix }) => prefix)}`);
    };
    return until(isThere, { what: `${this.host.name} to have ${count} routes`, everyMs: 50, withinMs });
  }

  /** Starts it, also again after `kill`, and waits until it listens. */
  async start(): Promise<this> {
    const missing = missingPrograms(this.programs);
    if (missing) throw new Error(`This test needs ${missing}. Run scripts/test, which installs what is missing.`);
    if (this.plan.kernel) await this.host.run(FORWARD);
    await this.launch();
    const isListening = async (): Promise<boolean> => {
      for (let index = 0; index < this.plan.neighbours.length; index++) await this.session(index);
      return (await this.host.run(["ss", "-Htln", "sport = :179"])) !== "";
    };
    await until(isListening, { what: `the router on ${this.host.name} to listen` });
    return this;
  }

  /** What it has logged since it started. BIRD logs each change of a session's state. */
  log(): Line[] {
    return this.#processes.flatMap(({ child }) => child.lines);
  }

  /** As a crash would. */
  async kill(): Promise<void> {
    await Promise.all(this.#processes.splice(0).map((process) => process.kill()));
  }

  freeze(): void {
    for (const process of this.#processes) process.freeze();
  }

  thaw(): void {
    for (const process of this.#processes) process.thaw();
  }

  /** Of the neighbour at that place in the plan. */
  abstract session(index?: number): Promise<SessionState>;

  /**
   * Runs a line of birdc or gobgp, or lines of vtysh: in bgpd, or in another daemon after `bfdd: ` or `zebra: `.
   * BIRD's sessions and FRR's BFD profiles are named n0, n1 and so on.
   */
  abstract command(line: string): Promise<string>;

  protected abstract readonly programs: Readonly<Record<string, string>>;
  protected abstract launch(): Promise<void>;
  protected abstract readRoutes(): Promise<LearntRoute[]>;

  protected spawn(command: Command): void {
    this.#processes.push(this.host.spawn(command));
  }
}
