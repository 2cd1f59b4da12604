import { connect } from "node:net";
import { until } from "../wait.ts";
import { familiesOf, type LearntRoute, type Neighbour, Router, type RouterPlan, type SessionState } from "./router.ts";

const HOME = "/run/frr";
// FRR keeps its crash logs in /var/tmp, which would be the real machine's.
const PREPARE = `mkdir -p ${HOME}; chown frr:frr ${HOME}; mount -n -t tmpfs tmp /var/tmp; rm -f ${HOME}/*.vty ${HOME}/*.api`;

interface Path {
  readonly valid?: boolean;
  readonly aspath?: { readonly string: string };
  readonly nexthops?: readonly { readonly ip: string }[];
  readonly community?: { readonly string: string };
  readonly largeCommunity?: { readonly string: string };
  readonly locPrf?: number;
}

const nameOf = ({ address, link }: Neighbour): string => address ?? link ?? "";

function statements(neighbour: Neighbour, index: number): string[] {
  const { address, link, password, bfd, multihop, holdSeconds } = neighbour;
  const lines = [
    `${address ? "" : "interface "}remote-as ${neighbour.as}`,
    address && link && `interface ${link}`,
    "passive",
    neighbour.gracefulRestart ? "graceful-restart-helper" : "graceful-restart-disable",
    password && `password ${password}`,
    multihop && `update-source ${multihop}`,
    multihop && "ebgp-multihop",
    neighbour.extendedNextHop && "capability extended-nexthop",
    holdSeconds !== undefined && `timers ${Math.floor(holdSeconds / 3)} ${holdSeconds}`,
    bfd && "bfd",
    bfd && `bfd profile n${index}`,
    ...(neighbour.extra ?? []),
  ];
  return lines.flatMap((line) => (line ? ` neighbor ${nameOf(neighbour)} ${line}` : []));
}

function bgpConfiguration(routerId: string, { as, neighbours, extra = "" }: RouterPlan): string[] {
  const family = (number: 4 | 6): string[] => [
    ` address-family ipv${number} unicast`,
    ...neighbours
      .filter((each) => familiesOf(each).includes(number))
      .flatMap((each) => [
        `  neighbor ${nameOf(each)} activate`,
        `  neighbor ${nameOf(each)} route-map nothing out`,
        ...(each.maxPrefixes === undefined ? [] : [`  neighbor ${nameOf(each)} maximum-prefix ${each.maxPrefixes}`]),
      ]),
    " exit-address-family",
  ];
  return [
    "route-map nothing deny 1",
    "exit",
    `router bgp ${as}`,
    ` bgp router-id ${routerId}`,
    " bgp log-neighbor-changes",
    " no bgp ebgp-requires-policy",
    " no bgp default ipv4-unicast",
    " bgp bestpath as-path multipath-relax",
    ...neighbours.flatMap(statements),
    ...family(4),
    ...family(6),
    extra,
  ];
}

function bfdConfiguration({ neighbours }: RouterPlan): string[] {
  const profiles = neighbours.flatMap(({ bfd }, index) =>
    bfd
      ? [
          ` profile n${index}`,
          `  receive-interval ${bfd.intervalMs}`,
          `  transmit-interval ${bfd.intervalMs}`,
          `  detect-multiplier ${bfd.multiplier}`,
          " exit",
        ]
      : [],
  );
  return ["bfd", ...profiles, "exit"];
}

export class Frr extends Router {
  protected readonly programs = { vtysh: "frr" };

  command(line: string): Promise<string> {
    const [, daemon = "bgpd", rest = line] = /^(\w+): (.*)/s.exec(line) ?? [];
    return this.#ask(daemon, rest);
  }

  async session(index = 0): Promise<SessionState> {
    const name = nameOf(this.plan.neighbours[index] ?? { as: 0 });
    const { bgpState, peerBfdInfo } = JSON.parse(await this.command(`show bgp neighbors ${name} json`))[name];
    return { established: bgpState === "Established", bfd: peerBfdInfo?.status.toLowerCase() };
  }

  protected async launch(): Promise<void> {
    await this.host.run(PREPARE);
    await this.#start("zebra", []);
    if (this.plan.neighbours.some(({ bfd }) => bfd)) await this.#start("bfdd", bfdConfiguration(this.plan));
    await this.#start("bgpd", bgpConfiguration(this.host.ipv4, this.plan));
  }

  protected async readRoutes(): Promise<LearntRoute[]> {
    const tables = await Promise.all([4, 6].map((each) => this.command(`show bgp ipv${each} unicast json detail`)));
    const entries = tables.flatMap((text) => Object.entries<Path[]>(JSON.parse(text).routes ?? {}));
    return entries.flatMap(([prefix, paths]) =>
      paths
        .filter(({ valid }) => valid)
        .map(({ nexthops, aspath, community, largeCommunity, locPrf }) => ({
          prefix,
          nextHop: nexthops?.[0]?.ip ?? "",
          asPath: aspath?.string.match(/\d+/g)?.map(Number) ?? [],
          communities: [community, largeCommunity].flatMap((each) => each?.string.split(" ") ?? []).sort(),
          localPref: locPrf,
        })),
    );
  }

  async #start(daemon: string, lines: readonly string[]): Promise<void> {
    const file = `${HOME}/${daemon}.conf`;
    await this.host.writeFile(file, `${lines.join("\n")}\n`);
    const withoutKernel = daemon === "bgpd" && !this.plan.kernel ? ["--no_kernel"] : [];
    this.spawn([`/usr/lib/frr/${daemon}`, "-f", file, "-P", "0", "--log", "stdout", ...withoutKernel]);
    await until(() => this.#ask(daemon, "show version"), { what: `${daemon} to start` });
  }

  /** As vtysh does, which itself takes long to start. An answer ends with three zeros and a status. */
  #ask(daemon: string, line: string): Promise<string> {
    return new Promise((resolve, reject) => {
      const socket = connect(`/proc/${this.host.namespace.pid}/root${HOME}/${daemon}.vty`).setEncoding("latin1");
      const lines = ["enable", ...line.split("\n")];
      let text = "";
      const next = (): unknown => socket.write(`${lines.shift()}\0`);
      socket.on("error", reject).on("connect", next);
      socket.on("close", () => reject(new Error(`${daemon} hung up`)));
      socket.on("data", (chunk) => {
        text += chunk;
        if (text.slice(-4, -1) !== "\0\0\0") return;
        const [answer, status] = [text.slice(0, -4), text.at(-1)];
        text = "";
        if (status === "\0" && lines.length > 0) return void next();
        if (status === "\0") resolve(answer);
        else reject(new Error(`${daemon}: ${answer}`));
        socket.destroy();
      });
    });
  }
}
