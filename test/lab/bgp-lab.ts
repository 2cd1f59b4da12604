// The BGP speaker without the daemon, for tests against real routers.
import { join } from "node:path";
import { build } from "esbuild";
import { hostPrefix, type Ip, ip } from "../../src/base/address.ts";
import type { BfdProfile, BgpPeer, BgpRoute, PeerStatus } from "../../src/proto/bgp/types.ts";
import type { Commands } from "./fixtures/bgp-speaker.ts";
import { Buoy, withCapabilities } from "./lib/buoy.ts";
import { type Host, type Lab, until } from "./lib/index.ts";
import { NODE, PROJECT } from "./lib/project.ts";
import { type Neighbour, type Router, type RouterKind, type RouterPlan, startRouter } from "./lib/routers/index.ts";
import { openLab } from "./lib/vitest.ts";

export const [OUR_AS, THEIR_AS] = [64513, 64512];
/** Slow enough for busy cores. */
export const BFD: BfdProfile = {
  receiveMs: 100,
  transmitMs: 100,
  multiplier: 5,
  passive: false,
  minimumTtl: undefined,
};
export const THEIR_BFD = { intervalMs: 100, multiplier: 5 };

const FOLDER = "/run/lab/buoy/speaker";

export function peer(address: string, more: Partial<BgpPeer> = {}): BgpPeer {
  const unset = { routerId: undefined, password: undefined, multihop: undefined, sourceAddress: undefined };
  return {
    name: "router",
    at: { ip: ip(address) },
    port: 179,
    localAs: OUR_AS,
    as: THEIR_AS,
    ...unset,
    sourceLink: undefined,
    families: "own",
    nextHops: {},
    holdSeconds: 90,
    keepaliveSeconds: undefined,
    retrySeconds: 0.5,
    restartSeconds: undefined,
    bfd: undefined,
    ...more,
  };
}

/** `192.0.2.1` or `192.0.2.0/24`. */
export function route(text: string, more: Partial<BgpRoute> = {}): BgpRoute {
  const [address = "", prefix = hostPrefix(ip(address))] = text.split("/");
  return { ip: ip(address), prefix: Number(prefix), communities: [], localPref: undefined, peers: undefined, ...more };
}

export function manyRoutes(count: number): BgpRoute[] {
  return Array.from({ length: count }, (_, n) => route(`10.${n >> 16}.${(n >> 8) & 255}.${n & 255}`));
}

let bundled: Promise<{ readonly path: string; readonly text: string }[]> | undefined;

function bundle(): NonNullable<typeof bundled> {
  const entryPoints = {
    main: join(PROJECT, "test/lab/fixtures/bgp-speaker.ts"),
    "bfd-worker": join(PROJECT, "src/announce/bgp/bfd-worker.ts"),
  };
  const options = { bundle: true, format: "esm", platform: "node", write: false } as const;
  bundled ??= build({ ...options, entryPoints, outdir: FOLDER, external: ["koffi"] }).then((all) => all.outputFiles);
  return bundled;
}

/** It runs with NET_ADMIN and NET_RAW alone. */
export class Speaker {
  readonly process: Buoy;
  #id = 0;

  private constructor(process: Buoy) {
    this.process = process;
  }

  static async start(host: Host): Promise<Speaker> {
    await Promise.all((await bundle()).map(({ path, text }) => host.writeFile(path, text)));
    const { child } = host.spawn(withCapabilities([NODE, `${FOLDER}/main.js`], {}));
    child.stream(() => {}); // the answers would crowd the log out
    return new Speaker(new Buoy(host, child));
  }

  async ask<C extends keyof Commands>(
    command: C,
    ...args: Parameters<Commands[C]>
  ): Promise<Awaited<ReturnType<Commands[C]>>> {
    const answer = this.process.child.next(new RegExp(`^${++this.#id} `));
    this.process.child.write(`${JSON.stringify([this.#id, command, ...args])}\n`);
    return JSON.parse((await answer).text.replace(/^\d+ /, ""));
  }

  configure(...peers: BgpPeer[]): Promise<void> {
    return this.ask("configure", peers);
  }

  advertise(routes: readonly BgpRoute[], isComplete = true, unwanted: readonly BgpRoute[] = []): Promise<void> {
    return this.ask("advertise", routes, isComplete, unwanted);
  }

  async status(name = "router"): Promise<PeerStatus> {
    const found = (await this.ask("status")).find((each) => each.name === name);
    if (!found) throw new Error(`no peer is named ${name}`);
    return found;
  }

  /** Waits for a peer's status to meet a condition. */
  sees(condition: (status: PeerStatus) => boolean, name?: string, withinMs?: number): Promise<PeerStatus> {
    const isMet = async (): Promise<PeerStatus> => {
      const status = await this.status(name);
      if (condition(status)) return status;
      throw new Error(`the status is ${JSON.stringify(status)}`);
    };
    return until(isMet, { what: String(condition), everyMs: 40, withinMs });
  }

  established(name?: string): Promise<PeerStatus> {
    return this.sees(({ state }) => state === "established", name);
  }

  async fails(id: string, name?: string): Promise<NonNullable<PeerStatus["lastError"]>> {
    const { lastError } = await this.sees((status) => status.lastError?.id === id, name);
    return lastError as NonNullable<PeerStatus["lastError"]>;
  }

  warns(id: string): Promise<PeerStatus> {
    return this.sees(({ warnings }) => warnings.some((warning) => warning.id === id));
  }

  /** Stops the speaker, and lets the process end by itself. */
  async stop(): Promise<number | NodeJS.Signals> {
    await this.ask("stop");
    this.process.child.endInput();
    return this.process.exited();
  }
}

export interface Pair {
  readonly lab: Lab;
  readonly node: Host;
  readonly top: Host;
  readonly router: Router;
  readonly speaker: Speaker;
}

/** A node at 198.18.0.11 and a router at 198.18.0.12 that has it as its one neighbour. No peer is configured yet. */
export async function pair(
  kind: RouterKind,
  neighbour: Partial<Neighbour> = {},
  plan: Partial<RouterPlan> = {},
): Promise<Pair> {
  const lab = await openLab();
  const [node, top] = await lab.hosts("node", "top");
  const neighbours = [{ address: node.ipv4, as: OUR_AS, ...neighbour }];
  const [router, speaker] = await Promise.all([
    startRouter(kind, top, { as: THEIR_AS, neighbours, ...plan }),
    Speaker.start(node),
  ]);
  return { lab, node, top, router, speaker };
}

export const NODE6 = ip("2001:db8::11");
export const LINK_LOCAL: Readonly<Record<"node" | "top", Ip>> = {
  node: ip("fe80::ff:fe00:11"),
  top: ip("fe80::ff:fe00:12"),
};

/** The router is two hops away, at `far`, and expects the node to come from `source`, which is on its loopback. */
export async function farPair(
  kind: RouterKind,
  family: 4 | 6,
  neighbour: Partial<Neighbour> = {},
): Promise<Pair & { readonly far: Ip; readonly source: Ip }> {
  const lab = await openLab({ gateway: true });
  const [node, top] = await lab.hosts("node", "top");
  const [source, far] = family === 4 ? [ip("10.255.0.1"), ip("10.255.0.2")] : [ip("fd00::1"), ip("fd00::2")];
  const on = (host: Host): string => (family === 4 ? host.ipv4 : host.ipv6);
  const noRedirects = "for each in /proc/sys/net/ipv*/conf/*/accept_redirects; do echo 0 >$each; done";
  await lab.gateway.run(`echo 1 >/proc/sys/net/ipv4/ip_forward; echo 1 >/proc/sys/net/ipv6/conf/all/forwarding
    ip route add ${source} via ${on(node)}; ip route add ${far} via ${on(top)}`);
  await node.run(`${noRedirects}; ip address add ${source} dev lo`);
  await top.run(`${noRedirects}; ip address add ${far} dev lo; ip route add ${source} via ${on(lab.gateway)}`);
  const neighbours = [{ address: source, as: OUR_AS, multihop: far, ...neighbour }];
  const router = await startRouter(kind, top, { as: THEIR_AS, neighbours, kernel: kind !== "gobgp" });
  return { lab, node, top, router, speaker: await Speaker.start(node), far, source };
}
