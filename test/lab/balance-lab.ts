import type { BalancedStatus } from "../../src/plan/balance/status.ts";
import { type Buoy, type Host, type Lab, type Process, until } from "./lib/index.ts";

export const [API, JOIN] = [6443, 9345];
export const FORWARD = "echo 1 >/proc/sys/net/ipv4/ip_forward; echo 1 >/proc/sys/net/ipv6/conf/all/forwarding";

/** Servers that name themselves, and clients that count who answered. */
export async function echoes(lab: Lab) {
  const program = [process.execPath, await lab.agent("echo")] as const;
  return {
    async serve(host: Host, ...ports: number[]): Promise<Process> {
      const server = host.spawn([...program, "serve", host.name, ...ports.map(String)]);
      await server.child.next(/^ready$/);
      return server;
    },
    async count(from: Host, address: string, port: number, times = 6): Promise<Record<string, number>> {
      return JSON.parse(await from.run([...program, "count", address, `${port}`, `${times}`]));
    },
    /** Gives a function that lists the servers of the connections that have ended. */
    async hold(from: Host, address: string, port: number, times: number, everyMs = 0): Promise<() => string[]> {
      const { child } = from.spawn([...program, "hold", address, `${port}`, `${times}`, `${everyMs}`]);
      await child.next(/^\{/);
      return () => child.lines.flatMap(({ text }) => /^ended (\w+)/.exec(text)?.[1] ?? []).sort();
    },
  };
}

/** What `count` gives when each of these took `each` connections. */
export function evenly(hosts: readonly Host[], port: number, each: number): Record<string, number> {
  return Object.fromEntries(hosts.map(({ name }) => [`${name}:${port}`, each]));
}

export async function balanced(buoy: Buoy): Promise<BalancedStatus[]> {
  return (await buoy.status<{ balanced: BalancedStatus[] }>()).balanced;
}

export const metricsOf = (host: Host): Promise<string> => host.run(["curl", "-s", "http://127.0.0.1:2112/metrics"]);

/** Waits until the kernel's rules use that many backends, over all fronts. */
export async function uses(host: Host, count: number): Promise<void> {
  const used = async () => (await metricsOf(host)).match(/^buoy_balance_backend_used.* 1$/gm)?.length ?? 0;
  await until(async () => (await used()) === count, {
    what: `${host.name} to use ${count} backends`,
    withinMs: 30_000,
  });
}

export function warned(buoy: Buoy, id: string, event = "warning") {
  return until(() => buoy.log().find((line) => line.event === event && line.id === id), {
    what: `${event} ${id}`,
    withinMs: 30_000,
  });
}
