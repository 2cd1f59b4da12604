// What the tests of the link election share.
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { test as base, expect, type TestContext, vi } from "vitest";
import type { AddressStatus } from "../../../src/elect/status.ts";
import {
  type Buoy,
  type Holders,
  type Host,
  Lab,
  now,
  type Outcome,
  type Process,
  sleep,
  until,
  VIP4,
  VIP6,
} from "./index.ts";
import { PROJECT } from "./project.ts";

export const FAMILIES = [
  { family: "IPv4", vip: VIP4 },
  { family: "IPv6", vip: VIP6 },
] as const;

export const FENCE_MS = 3000;
/** Long enough for the fence to run out, and for every place in the line of succession to have had its turn. */
export const PAST_FENCE_MS = FENCE_MS + 2000;
/** For a test that must act before the fence runs out, however busy the cores. */
export const LONG_FENCE = ["--renew-deadline", "60"];
/** Leaves only the announcements that an event causes, so that a periodic one cannot stand in for them. */
export const NO_REPEATS = ["--announce-every", "1h"];

/** Each host's changes are stamped by its own monitor when it gets to run, so a hand-over can seem to overlap. */
const SKEW_MS = 100;
const PATIENCE_MS = 30_000;

// The tests mostly wait. Many more at once would make daemons miss their fences.
vi.setConfig({ maxConcurrency: 5 });

function labFixture(gateway: boolean) {
  return async ({ task }: Pick<TestContext, "task">, use: (lab: Lab) => Promise<void>): Promise<void> => {
    const lab = await Lab.create({ gateway });
    await use(lab);
    if (task.result?.state === "fail") console.error(`${task.name}\n${lab.logs()}`);
    await lab.close();
  };
}

/** Gives each test a `lab` with a gateway, or a `bareLab` without. Unlike `openLab`, it suits concurrent tests. */
export const test = base.extend<{ lab: Lab; bareLab: Lab }>({ lab: labFixture(true), bareLab: labFixture(false) });

export interface GroupOptions {
  readonly vip?: string;
  readonly size?: 1 | 2 | 3;
  /** For every daemon. */
  readonly args?: readonly string[];
}

/** Hosts a, b and c, which share one address under the link election, and a client. */
export class Group {
  readonly vip: string;
  readonly hosts: readonly Host[];
  readonly client: Host;
  readonly holders: Holders;
  readonly #args: readonly string[];
  readonly #daemons = new Map<Host, Buoy>();
  #formedAt = 0;

  private constructor(vip: string, args: readonly string[], hosts: readonly Host[], client: Host, holders: Holders) {
    this.vip = vip;
    this.hosts = hosts;
    this.client = client;
    this.holders = holders;
    this.#args = args;
  }

  /** Starts no daemon. */
  static async prepare(lab: Lab, { vip = VIP4, size = 3, args = [] }: GroupOptions = {}): Promise<Group> {
    const names = ["a", "b", "c"].slice(0, size);
    const [hosts, client] = await Promise.all([lab.hosts(...names), lab.host("client")]);
    return new Group(vip, args, hosts, client, await lab.holders(vip, hosts));
  }

  static async start(lab: Lab, options?: GroupOptions): Promise<Cast> {
    return (await Group.prepare(lab, options)).form();
  }

  /** Starts the daemons that do not run yet, all at once, and waits for them to agree. The story begins here. */
  async form(): Promise<Cast> {
    for (const host of this.hosts) if (!this.#daemons.has(host)) this.run(host);
    const holder = await this.agreement();
    await until(() => this.hosts.every((host) => this.hears(host).length === this.hosts.length - 1), {
      withinMs: PATIENCE_MS,
    });
    const { successor: name } = await this.status(holder);
    const standbys = this.hosts.filter((host) => host !== holder);
    const [successor, last] = standbys.toSorted((a, b) => Number(b.name === name) - Number(a.name === name));
    this.#formedAt = now();
    return { group: this, holder, successor: successor as Host, last: last as Host, standbys, client: this.client };
  }

  host(name: string): Host {
    const host = this.hosts.find((each) => each.name === name);
    if (!host) throw new Error(`no member is named ${name}`);
    return host;
  }

  /** Starts a daemon on `host`, which becomes its `daemon()`. */
  run(host: Host, args: readonly string[] = []): Buoy {
    const env = { BUOY_RENEW_DEADLINE: String(FENCE_MS / 1000) };
    const daemon = host.buoy(["run", "--vip", this.vip, ...this.#args, ...args], { env });
    this.#daemons.set(host, daemon);
    return daemon;
  }

  daemon(host: Host): Buoy {
    const daemon = this.#daemons.get(host);
    if (!daemon) throw new Error(`no daemon was started on ${host.name}`);
    return daemon;
  }

  async status(host: Host): Promise<AddressStatus> {
    const { addresses } = await this.daemon(host).status<{ addresses: AddressStatus[] }>();
    const status = addresses.find(({ address }) => address === this.vip);
    if (!status) throw new Error(`the status on ${host.name} lacks ${this.vip}`);
    return status;
  }

  /** The other members, by the host's log. */
  hears(host: Host): string[] {
    const entries = this.daemon(host).log();
    const heard = new Map(entries.filter(({ event }) => event === "member").map((entry) => [entry.node, entry.now]));
    return this.hosts.map(({ name }) => name).filter((name) => heard.get(name));
  }

  /** Waits until the host's last logged state has this reason. */
  async explains(host: Host, reason: string): Promise<void> {
    await until(() => this.#state(host)?.reason === reason, { what: `${host.name} to give the reason ${reason}` });
  }

  /** Waits until exactly one of `among` has the address, and all their daemons name it. */
  agreement(among: readonly Host[] = this.hosts): Promise<Host> {
    const agreed = (): Host => {
      const [holder, ...rivals] = among.filter(({ name }) => this.holders.current().includes(name));
      const named = among.map((host) => this.#state(host)?.holder);
      if (holder && rivals.length === 0 && named.every((name) => name === holder.name)) return holder;
      throw new Error(`it is on [${this.holders.current()}], and they name [${named}]`);
    };
    return until(agreed, { what: `${among.map(({ name }) => name)} to agree on a holder`, withinMs: PATIENCE_MS });
  }

  /** Waits until `host` has the address and nobody else does. */
  async heldBy(host: Host): Promise<void> {
    await until(() => this.holders.current().join() === host.name && this.#state(host)?.state === "holding", {
      what: `${host.name} alone to hold ${this.vip}`,
      withinMs: PATIENCE_MS,
    });
  }

  /** Who had the address, in order: `["a", "b"]` is one move, `["a", "a"]` a gap, and `"a+b"` two holders. */
  story(since = this.#formedAt): string[] {
    const periods = this.holders.history(since);
    const told = periods.filter(({ at, hosts }, index) => {
      const next = periods[index + 1];
      if (next === undefined) return true;
      return hosts.length === 1 || (hosts.length > 1 && next.at - at > SKEW_MS);
    });
    return told.map(({ hosts }) => hosts.join("+") || "nobody");
  }

  /** Has `neighbour` look the address up, and trust what it learns for an hour: only an announcement corrects it. */
  async meet(neighbour = this.client): Promise<void> {
    await neighbour.run(`
      for family in ipv4 ipv6; do echo 7200000 >/proc/sys/net/$family/neigh/eth0/base_reachable_time_ms; done`);
    // Nothing listens there; the refusal is the holder's.
    await neighbour.attempt(["curl", "--max-time", "10", `http://${bracketed(this.vip)}:9/`]);
  }

  /** Waits until the cache of a neighbour that has `meet`-ed the address leads to `host`. */
  async leadsTo(host: Host, neighbour = this.client): Promise<void> {
    const cached = async (): Promise<true> => {
      const entry = await neighbour.run(["ip", "neighbour", "show", this.vip]);
      if (entry.includes(host.mac)) return true;
      throw new Error(`it has "${entry}"`);
    };
    await until(cached, { what: `${neighbour.name} to know ${host.name}'s MAC for ${this.vip}`, everyMs: 100 });
  }

  #state(host: Host) {
    return this.daemon(host)
      .log()
      .findLast(({ event }) => event === "state");
  }
}

/** A group's members by the part that they had when it formed. A smaller group has no `last`, or no `successor`. */
export interface Cast {
  readonly group: Group;
  readonly holder: Host;
  readonly successor: Host;
  readonly last: Host;
  readonly standbys: readonly Host[];
  readonly client: Host;
}

export const names = (...hosts: Host[]): string[] => hosts.map(({ name }) => name);

export const bracketed = (address: string): string => (address.includes(":") ? `[${address}]` : address);

/** As `ip address add` takes it. */
export const hostRoute = (address: string): string =>
  address.includes(":") ? `${address}/128 nodad` : `${address}/32`;

/** A command's end, for `toEqual`. */
export const outcome = (status: number, text: RegExp | string): Partial<Outcome> => ({
  status,
  [status === 0 ? "stdout" : "stderr"]:
    typeof text === "string" ? expect.stringContaining(text) : expect.stringMatching(text),
});

/** Serves HTTP on every address, with 200 for any path. */
export async function serveHttp(host: Host, port: number): Promise<Process> {
  const program = `require("http").createServer((_, reply) => reply.end()).listen(${port}, () => console.log("ready"))`;
  const server = host.spawn([process.execPath, "--eval", program]);
  await server.child.next(/^ready$/);
  return server;
}

/** A page of the daemon's default listener. */
export async function get(host: Host, path: string): Promise<{ code: number; body: string }> {
  const output = await host.run(["curl", "--silent", "--write-out", "%{http_code}", `http://127.0.0.1:2112${path}`]);
  return { code: Number(output.slice(-3)), body: output.slice(0, -3) };
}

/** Resolves once the frames have begun to go out. They teach the switch nothing, whatever their source. */
export async function sendFrames(
  lab: Lab,
  host: Host,
  frames: readonly Buffer[],
  { gapMs, rounds = 1 }: { readonly gapMs: number; readonly rounds?: number },
): Promise<Process> {
  await lab.switch.ip.send(`link set ${host.port} type bridge_slave learning off`);
  const agent = join(PROJECT, "test/lab/lib/agent/send.ts");
  const hex = frames.map((frame) => frame.toString("hex"));
  const sender = host.spawn([process.execPath, "--import=tsx", agent, String(gapMs), String(rounds), ...hex]);
  await sender.child.next(/^ready$/);
  return sender;
}

/** Keeps every core busy for that long. Each burner ends by itself, whatever becomes of the test. */
export async function burnCores(host: Host, ms: number): Promise<void> {
  const burn = `for (const end = performance.now() + ${ms}; performance.now() < end; );`;
  await Promise.all(Array.from({ length: availableParallelism() }, () => host.run([process.execPath, "--eval", burn])));
}

/** Row 14: a group with default settings goes through `hardship`, and nothing moves or is even claimed. */
export async function expectNoMove(lab: Lab, hardship: (cast: Cast) => Promise<unknown>): Promise<void> {
  const cast = await Group.start(lab, { args: ["--vip", VIP6, "--renew-deadline", "6"] });
  const { group, holder, standbys } = cast;
  const before = standbys.map((host) => group.daemon(host).states().length);
  await hardship(cast);
  await sleep(500);
  expect(group.story()).toEqual(names(holder));
  expect(standbys.flatMap((host, index) => group.daemon(host).states().slice(before[index]))).not.toContain("claiming");
}
