// Nodes behind a real router, which spreads a client's connections over every path that it has learnt.
import { expect } from "vitest";
import type { Host, Lab } from "./lib/index.ts";
import { type Neighbour, type Router, type RouterKind, startRouter } from "./lib/routers/index.ts";
import { eventually, type Stage } from "./lib/services/stage.ts";
import { Visitor } from "./lib/services/visitor.ts";
import { openLab } from "./lib/vitest.ts";

/** On no link. */
export const ROUTED = { 4: "203.0.113.10", 6: "2001:db8:a::10" };
export const ROUTED_POOLS = ["203.0.113.64/27", "2001:db8:b::/112"];
export const [NODE_AS, ROUTER_AS] = [65000, 64512];
export const TOR = "198.18.0.1";
export const PEERING = ["--bgp-as", `${NODE_AS}`, "--bgp-peer", `${TOR} as=${ROUTER_AS}`];
export const PORT = 6443;

/** With this many, a third of the paths goes unused once in 10^10 tries. */
const CONNECTIONS = 60;

export const prefixOf = (address: string): string =>
  address.includes("/") ? address : `${address}/${address.includes(":") ? 128 : 32}`;

interface RackOptions {
  readonly kind?: RouterKind;
  readonly as?: number;
  readonly neighbour?: Partial<Neighbour> | ((host: Host) => Partial<Neighbour>);
}

export class Rack {
  readonly router: Router;
  readonly visitor: Visitor;

  constructor(router: Router, visitor: Visitor) {
    this.router = router;
    this.visitor = visitor;
  }

  static async start(
    lab: Lab,
    nodes: readonly Host[],
    client: Host,
    visitor: Visitor,
    options: RackOptions,
  ): Promise<Rack> {
    const { kind = "bird", as = ROUTER_AS, neighbour } = options;
    const neighbours = nodes.map((host) => ({
      ...{ address: host.ipv4, as: NODE_AS },
      ...(typeof neighbour === "function" ? neighbour(host) : neighbour),
    }));
    // The client is on the nodes' link, and a redirect would pin it to one of them.
    await client.run("echo 0 >/proc/sys/net/ipv6/conf/eth0/accept_redirects");
    return new Rack(await startRouter(kind, lab.gateway, { as, neighbours, kernel: kind !== "gobgp" }), visitor);
  }

  /** Waits until the router forwards to exactly these nodes. */
  leads(address: string, hosts: readonly Host[]): Promise<void> {
    const wanted = hosts.map((host) => (address.includes(":") ? host.ipv6 : host.ipv4)).sort();
    const { router } = this;
    return eventually(async () => {
      expect(await router.nextHops(prefixOf(address))).toEqual(wanted);
      if (router.plan.kernel) expect(await router.kernelNextHops(prefixOf(address))).toHaveLength(wanted.length);
    });
  }

  /** Who serves many new connections, every one of which must succeed. */
  async servers(address: string, port = 80): Promise<string[]> {
    const names = new Set<string>();
    for (let count = 0; count < CONNECTIONS; count++) names.add((await this.visitor.fetch(address, port, 5000)).server);
    return [...names].sort();
  }
}

/** Three servers and no Kubernetes. `serve` starts a host's page on PORT. */
export async function openRack(options: RackOptions = {}) {
  const lab = await openLab({ gateway: true });
  const [a, b, c, client] = await lab.hosts("a", "b", "c", "client");
  const nodes = [a, b, c] as const;
  const visitor = await Visitor.start(client, await lab.agent("visitor"), (mac) => mac);
  const serve = async (host: Host) => {
    const server = host.spawn([process.execPath, await lab.agent("page"), host.name, `${PORT}`]);
    await server.child.next(/^ready$/);
    return server;
  };
  return { lab, nodes, client, serve, rack: await Rack.start(lab, nodes, client, visitor, options) };
}

/** Makes a cluster's gateway its router, until the test ends. */
export async function rackOf(stage: Stage, options: RackOptions = {}): Promise<Rack> {
  const { lab, client } = stage.site;
  const rack = await Rack.start(lab, stage.nodes, client, stage.visitor, options);
  stage.atEnd(async () => {
    await rack.router.kill();
    await lab.gateway.run("for family in -4 -6; do ip $family route flush proto bird; done");
  });
  return rack;
}

/** BIRD on a node, as docs/routing-table.md has it. */
export async function exportTable(host: Host): Promise<() => Promise<unknown>> {
  const both = (text: (family: number) => string): string => [4, 6].map(text).join(" ");
  const config = [
    `router id ${host.ipv4}; log stderr all; protocol device {}`,
    both((v) => `protocol kernel buoy${v} { kernel table 198; learn; ipv${v} { import all; export none; }; }`),
    `protocol bgp tor { local as ${NODE_AS}; neighbor ${TOR} as ${ROUTER_AS}; connect delay time 1;`,
    both((v) => `ipv${v} { import none; export where proto = "buoy${v}"; next hop self; };`),
    "}",
  ];
  await host.writeFile("/run/bird/bird.conf", config.join("\n"));
  const bird = host.spawn(["bird", "-f", "-c", "/run/bird/bird.conf", "-s", "/run/bird/bird.ctl"]);
  return () => bird.kill();
}

/** The destinations in table 198, each with its protocol. */
export async function tableOf(host: Host): Promise<string[]> {
  const routes = JSON.parse(await host.run("ip -json -details route show table all"));
  return routes.flatMap(({ table, dst, protocol }) => (table === "198" ? `${dst} ${protocol}` : [])).sort();
}
