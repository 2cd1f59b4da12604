import type { Child } from "../../../src/demo/child.ts";
import { now } from "../../../src/demo/clock.ts";
import { Pings, startPinger } from "../../../src/demo/pings.ts";
import type { Host } from "./host.ts";
import { until } from "./wait.ts";

/** A client's record of who answers, with ways to wait on it. */
export class Ping extends Pings {
  #pinger: Child | undefined;

  static async start(client: Host, agent: string, address: string): Promise<Ping> {
    const ping = new Ping();
    ping.#pinger = await startPinger(client.namespace, agent, address, ping);
    return ping;
  }

  /** Waits for an answer, later than this call, from one of `hosts`. Returns the host that gave it. */
  answeredBy(hosts: Host | readonly Host[], withinMs?: number): Promise<Host> {
    const wanted = [hosts].flat();
    const since = now();
    const answerer = (): Host => {
      const last = this.answers.at(-1);
      const host = wanted.find(({ name }) => last !== undefined && last.at > since && last.host === name);
      if (host) return host;
      throw new Error(
        last ? `${last.host} answered last, ${Math.round(now() - last.at)} ms ago` : "nobody ever answered",
      );
    };
    return until(answerer, { what: `an answer from ${wanted.map(({ name }) => name).join(" or ")}`, withinMs });
  }

  /** Waits for the record to reach the present, and ends it there. */
  async stop(): Promise<void> {
    const at = now();
    await until(() => this.reportedAt >= at, { what: "a report from the pinging client", everyMs: 5 });
    this.#pinger?.signal("SIGKILL");
    await this.#pinger?.ended;
  }
}
