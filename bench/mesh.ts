// How long a peer of a WireGuard mesh takes to leave a failed server, and a dead node.
import { type Host, Lab, now, type Process, sleep, until } from "../test/lab/lib/index.ts";
import { ServiceLab, services } from "../test/lab/lib/services/index.ts";
import { PORT, seesWell, Tunnels, VIP } from "../test/lab/mesh-lab.ts";
import { joinByWireGuard } from "../test/lab/mesh-site.ts";

const FAULTS = {
  silence: "The server falls silent",
  port: "Its port closes",
  stop: "Its buoy is stopped",
} as const;
const SERVICES = 100;
const ROWS = { ...FAULTS, node: `A node falls silent, with its share of ${SERVICES} Services` } as const;
const TARGET_MS = 1000;

type Fault = keyof typeof FAULTS;

/** For each fault, the milliseconds from it to a peer's first answer from another server or node. */
export type MeshResults = Record<keyof typeof ROWS, number[]>;

export async function measureMesh(trials: number): Promise<MeshResults> {
  return { ...(await measureServers(trials)), node: await measureNodes(trials) };
}

async function measureNodes(trials: number): Promise<number[]> {
  const site = await ServiceLab.create();
  try {
    const { client, visitor } = site;
    const mesh = await joinByWireGuard(site);
    client.buoy(["run", "--interface", "wg0", "--pool", "10.78.0.0/24", "--kubeconfig", await site.kubeconfig()]);
    // Under the Cluster policy a live node would send a third of the tries on to the dead node's pod.
    const webs = services("web", SERVICES, { policy: "Local" });
    await site.api.create(...webs);
    const addresses = await site.addresses(...webs);
    await visitor.pages(addresses);
    const results: number[] = [];
    for (let trial = 0; trial < trials; trial++) {
      await sleep(1500 + 200 * Math.random());
      const address = addresses.at(-1 - trial) ?? "";
      const victim = await until(() => mesh.listed(client, `${address}/32`));
      const at = await victim.cut();
      const answers: number[] = [];
      const knock = (): number | undefined => {
        const note = (page: { server: string; at: number }): unknown =>
          page.server === `web-${victim.name}` || answers.push(page.at);
        visitor.fetch(address).then(note, () => {});
        return answers[0];
      };
      results.push((await until(knock, { what: "a page from another node", everyMs: 20 })) - at);
      await victim.reconnect();
    }
    return results;
  } finally {
    await site.close();
  }
}

async function measureServers(trials: number): Promise<Record<Fault, number[]>> {
  const lab = await Lab.create();
  try {
    const [a, b, c, worker] = await lab.hosts("a", "b", "c", "worker");
    const servers = [a, b, c];
    const mesh = await Tunnels.create([...servers, worker]);
    const command = mesh.command(servers);
    const ports = new Map<Host, Process>();
    const daemons = new Map<Host, Process>();
    const mend = async (host: Host): Promise<void> => {
      await host.reconnect();
      if (!ports.get(host)?.running) ports.set(host, await host.listen(PORT));
      if (!daemons.get(host)?.running) daemons.set(host, host.buoy(command));
      await until(() => host.holds(VIP));
    };
    const inflict = async (fault: Fault, host: Host): Promise<number> => {
      if (fault === "silence") return host.cut();
      const at = now();
      await (fault === "port" ? ports.get(host)?.kill() : daemons.get(host)?.stop());
      return at;
    };
    for (const host of servers) await mend(host);
    const buoy = worker.buoy(command);
    const ping = await lab.ping(worker, VIP);

    const results: Record<Fault, number[]> = { silence: [], port: [], stop: [] };
    for (const fault of Object.keys(FAULTS) as Fault[]) {
      for (let trial = 0; trial < trials; trial++) {
        await seesWell(
          buoy,
          servers.map((host) => mesh.address(host)),
        );
        // The random part spreads the faults over the time between two checks.
        await sleep(1500 + 200 * Math.random());
        const victim = await ping.answeredBy(servers);
        const at = await inflict(fault, victim);
        await ping.answeredBy(servers.filter((host) => host !== victim));
        results[fault].push((ping.turns(at).find(({ host }) => host !== victim.name)?.from ?? Number.NaN) - at);
        await mend(victim);
      }
    }
    return results;
  } finally {
    await lab.close();
  }
}

export function meshTable(results: MeshResults): string {
  const rows = Object.entries(ROWS).map(([fault, name]) => {
    const sorted = results[fault as keyof MeshResults].map(Math.round).sort((a, b) => a - b);
    const worst = sorted.at(-1) ?? Number.NaN;
    return `| ${name} | 1 s | ${sorted[sorted.length >> 1]} ms | ${worst} ms${worst <= TARGET_MS ? "" : ": **missed**"} |`;
  });
  return ["| On a WireGuard mesh | Target | Median | Worst |", "| --- | --- | --- | --- |", ...rows].join("\n");
}
