import { familiesOf, type LearntRoute, type Neighbour, Router, type RouterPlan, type SessionState } from "./router.ts";

const CONFIG = "/run/gobgp/gobgpd.json";
const ESTABLISHED = 6;

interface Attribute {
  readonly type: number;
  readonly nexthop?: string;
  readonly as_paths?: readonly { readonly asns: readonly number[] }[];
  readonly communities?: readonly number[];
  readonly value?: unknown;
}

const addressOf = ({ address = "", link }: Neighbour): string => (link ? `${address}%${link}` : address);

function describe(neighbour: Neighbour): unknown {
  const { as, password, multihop, holdSeconds, maxPrefixes, gracefulRestart: enabled = false } = neighbour;
  return {
    config: { "neighbor-address": addressOf(neighbour), "peer-as": as, "auth-password": password },
    transport: { config: { "passive-mode": true } },
    timers: { config: { "hold-time": holdSeconds, "idle-hold-time-after-reset": 1 } },
    "ebgp-multihop": { config: { enabled: multihop !== undefined } },
    "graceful-restart": { config: { enabled } },
    "afi-safis": familiesOf(neighbour).map((family) => ({
      config: { "afi-safi-name": `ipv${family}-unicast` },
      "mp-graceful-restart": { config: { enabled } },
      "prefix-limit": { config: { "max-prefixes": maxPrefixes } },
    })),
  };
}

function configuration(routerId: string, { as, neighbours }: RouterPlan): string {
  const policy = { config: { "default-export-policy": "reject-route" } };
  const global = { config: { as, "router-id": routerId }, "apply-policy": policy };
  return JSON.stringify({ global, neighbors: neighbours.map(describe) });
}

function readPath(prefix: string, attributes: readonly Attribute[]): LearntRoute {
  const of = (type: number): Attribute | undefined => attributes.find((each) => each.type === type);
  const small = of(8)?.communities?.map((each) => `${each >>> 16}:${each & 0xffff}`) ?? [];
  const large = ((of(32)?.value ?? []) as object[]).map((each) => Object.values(each).join(":"));
  return {
    prefix,
    nextHop: (of(14) ?? of(3))?.nexthop ?? "",
    asPath: of(2)?.as_paths?.flatMap(({ asns }) => asns) ?? [],
    communities: [...small, ...large].sort(),
    localPref: of(5)?.value as number | undefined,
  };
}

export class GoBgp extends Router {
  protected readonly programs = { gobgpd: "gobgpd" };

  command(line: string): Promise<string> {
    return this.host.run(["gobgp", "-u", "127.0.0.1", ...line.split(" ")]);
  }

  async session(index = 0): Promise<SessionState> {
    const address = addressOf(this.plan.neighbours[index] ?? { as: 0 });
    const all: { conf: { neighbor_address: string }; state: { session_state: number } }[] = JSON.parse(
      await this.command("-j neighbor"),
    );
    const state = all.find(({ conf }) => conf.neighbor_address === address)?.state.session_state;
    if (state === undefined) throw new Error(`GoBGP has no neighbour ${address}`);
    return { established: state === ESTABLISHED, bfd: undefined };
  }

  protected async launch(): Promise<void> {
    const { kernel, neighbours, extra } = this.plan;
    if (kernel || extra || neighbours.some((each) => each.bfd || each.extra))
      throw new Error("the lab's GoBGP has no BFD, no routes in the kernel and no extra configuration");
    await this.host.writeFile(CONFIG, configuration(this.host.ipv4, this.plan));
    this.spawn(["gobgpd", "-t", "json", "-f", CONFIG, "-p", "--api-hosts", "127.0.0.1:50051", "--pprof-disable"]);
  }

  protected async readRoutes(): Promise<LearntRoute[]> {
    const tables = await Promise.all([4, 6].map((family) => this.command(`-j global rib -a ipv${family}`)));
    const entries = tables.flatMap((text) => Object.entries<{ attrs: Attribute[] }[]>(JSON.parse(text)));
    return entries.flatMap(([prefix, paths]) => paths.map(({ attrs }) => readPath(prefix, attrs)));
  }
}
