import { realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { OperatorError } from "../base/errors.ts";
import type { Child } from "./child.ts";
import { now } from "./clock.ts";
import type { Namespace } from "./namespace.ts";
import { Network } from "./network.ts";
import { Pings, startPinger, startResponder } from "./pings.ts";
import { Timeline } from "./timeline.ts";

const VIP = "198.18.0.100";
const HOSTS = ["a", "b", "c"];
const STEADY_MS = 1500;
const GIVE_UP_MS = 25_000;
const FRAME_MS = 25;
const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

export interface DemoOptions {
  /** The path of dist/buoy.js. */
  readonly program: string;
}

interface Member {
  readonly host: Namespace;
  readonly daemon: Child;
  state?: string;
  powered: boolean;
}

/** Shows a failover in private namespaces. On a signal it cleans up, and then dies of that signal. */
export async function runDemo({ program }: DemoOptions): Promise<void> {
  const network = await Network.create();
  const interruption = new AbortController();
  const interrupt = (signal: NodeJS.Signals): void => interruption.abort(signal);
  for (const signal of SIGNALS) process.once(signal, interrupt);
  try {
    await new Show(network, realpathSync(program), interruption.signal).play();
  } catch (error) {
    if (!interruption.signal.aborted) throw error;
  } finally {
    await network.close();
    for (const signal of SIGNALS) process.off(signal, interrupt);
  }
  if (interruption.signal.aborted) process.kill(process.pid, interruption.signal.reason);
}

class Show {
  readonly #network: Network;
  readonly #program: string;
  readonly #interruption: AbortSignal;
  readonly #deadline = now() + GIVE_UP_MS;
  readonly #pings = new Pings();
  readonly #timeline = new Timeline(process.stdout, this.#pings);
  readonly #members: Member[] = [];
  #turnsShown = 0;

  constructor(network: Network, program: string, interruption: AbortSignal) {
    this.#network = network;
    this.#program = program;
    this.#interruption = interruption;
  }

  async play(): Promise<void> {
    console.log(`Hosts a, b and c share ${VIP}, in private network namespaces on this kernel.`);
    console.log(`Each runs \`buoy run --vip ${VIP}\`. A client pings that address every millisecond.\n`);
    try {
      await this.#setUp();
      const holder = await this.#until("no host took the address", () => this.#settledHolder());
      await this.#watchFor(STEADY_MS);

      holder.powered = false;
      const cutAt = await this.#network.cutPower(holder.host);
      this.#timeline.event(cutAt, holder.host.name, "POWER CUT");
      const successor = await this.#until("no host took over", () => this.#settledHolder());
      await this.#watchFor(STEADY_MS);

      this.#timeline.finish();
      const outage = Math.round(this.#pings.longestSilence(cutAt));
      console.log(`Outage: ${outage} ms. ${holder.host.name} lost power, and ${successor.host.name} took over.`);
    } finally {
      this.#timeline.clear();
    }
  }

  async #setUp(): Promise<void> {
    const agent = join(dirname(this.#program), "demo-agent.js");
    const all = await this.#network.addHosts([...HOSTS, "client"]);
    const hosts = all.filter(({ name }) => HOSTS.includes(name));
    await Promise.all(
      all.map((host) =>
        hosts.includes(host) ? startResponder(host, agent, VIP) : startPinger(host, agent, VIP, this.#pings),
      ),
    );
    for (const host of hosts) this.#startDaemon(host);
  }

  #startDaemon(host: Namespace): void {
    const args = ["run", "--vip", VIP, "--node-name", host.name, "--log-format", "json"];
    const member: Member = { host, daemon: host.spawn([process.execPath, this.#program, ...args]), powered: true };
    this.#members.push(member);
    member.daemon.onLine(({ at, text }) => {
      const { event, state, why } = fieldsOf(text);
      if (event !== "state" || state === member.state || !member.powered) return;
      member.state = state;
      this.#timeline.event(at, host.name, why ? `${state}: ${why}` : `${state}`);
    });
  }

  /** The member that holds the address and answers the client, once every other one stands by. */
  #settledHolder(): Member | undefined {
    const active = this.#members.filter(({ powered, state }) => powered && state !== "standby");
    const [only] = active;
    const settled = active.length === 1 && only?.state === "holding" && this.#pings.answering() === only.host.name;
    return settled ? only : undefined;
  }

  async #watchFor(ms: number): Promise<void> {
    const end = now() + ms;
    await this.#until("the demo ran out of time", () => (now() >= end ? true : undefined));
  }

  async #until<T>(failure: string, found: () => T | undefined): Promise<T> {
    for (;;) {
      await sleep(FRAME_MS, undefined, { signal: this.#interruption });
      this.#draw();
      const dead = this.#members.find(({ powered, daemon }) => powered && !daemon.running);
      if (dead) throw this.#failure(`buoy ended on host ${dead.host.name} with ${(await dead.daemon.ended).status}`);
      const result = found();
      if (result !== undefined) return result;
      if (now() > this.#deadline) throw this.#failure(failure);
    }
  }

  #draw(): void {
    for (const { from, host } of this.#pings.turns().slice(this.#turnsShown)) {
      this.#timeline.event(from, "client", `answered by ${host}`);
      this.#turnsShown++;
    }
    this.#timeline.redraw();
  }

  #failure(message: string): OperatorError {
    const logs = this.#members.flatMap(({ host, daemon }) =>
      daemon.lines.slice(-5).map(({ text }) => `  ${host.name}: ${text}`),
    );
    return new OperatorError([message, ...logs].join("\n"), {
      fix: "Unless the lines above name a cause on this machine, report them as a bug, with the output of `uname -r`.",
    });
  }
}

function fieldsOf(line: string): { readonly event?: string; readonly state?: string; readonly why?: string } {
  try {
    return JSON.parse(line) ?? {};
  } catch {
    return {}; // Node's own warnings are not JSON
  }
}
