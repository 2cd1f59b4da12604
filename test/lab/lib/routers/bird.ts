import { familiesOf, type LearntRoute, type Neighbour, Router, type RouterPlan, type SessionState } from "./router.ts";

const [CONFIG, SOCKET] = ["/run/bird/bird.conf", "/run/bird/bird.ctl"];

function protocol(as: number, neighbour: Neighbour, index: number): string {
  const { address, link, password, bfd, multihop, holdSeconds, maxPrefixes } = neighbour;
  const channels = familiesOf(neighbour).map((family) => {
    const limit = maxPrefixes === undefined ? "" : `import limit ${maxPrefixes} action disable;`;
    const extended = family === 4 && neighbour.extendedNextHop ? "extended next hop on;" : "";
    return `ipv${family} { import all; export none; ${limit} ${extended} }`;
  });
  const statements = [
    `local ${multihop ?? ""} as ${as}`,
    `neighbor ${address} as ${neighbour.as}`,
    "passive on",
    "error wait time 1, 1",
    multihop ? "multihop" : "direct",
    `graceful restart ${neighbour.gracefulRestart ? "aware" : "off"}`,
    link && `interface "${link}"`,
    password && `password "${password}"`,
    bfd && `bfd { interval ${bfd.intervalMs} ms; multiplier ${bfd.multiplier}; }`,
    holdSeconds !== undefined && `hold time ${holdSeconds}`,
    ...channels,
    ...(neighbour.extra ?? []),
  ];
  return `protocol bgp n${index} {\n${statements.flatMap((each) => (each ? `  ${each};\n` : [])).join("")}}`;
}

function configuration(routerId: string, { as, neighbours, kernel, extra = "" }: RouterPlan): string {
  const toKernel = (family: number): string =>
    `protocol kernel { learn; merge paths on; ipv${family} { import all; export where source = RTS_BGP; }; }`;
  return [
    `router id ${routerId};`,
    "log stderr all;",
    "debug protocols { states };",
    "protocol device {}",
    ...(kernel ? [4, 6].map(toKernel) : []),
    ...(neighbours.some(({ bfd }) => bfd) ? ["protocol bfd {}"] : []),
    ...neighbours.map((neighbour, index) => protocol(as, neighbour, index)),
    extra,
  ].join("\n");
}

export class Bird extends Router {
  protected readonly programs = { bird: "bird2" };

  command(line: string): Promise<string> {
    return this.host.run(["birdc", "-s", SOCKET, line]);
  }

  async session(index = 0): Promise<SessionState> {
    const { address, bfd } = this.plan.neighbours[index] ?? {};
    const text = await this.command(`show protocols n${index}`);
    if (!text.includes("BGP")) throw new Error(text);
    const sessions = bfd ? (await this.command("show bfd sessions")).split("\n") : [];
    const [, , state] = sessions.find((line) => line.startsWith(`${address} `))?.split(/\s+/) ?? [];
    return { established: text.includes("Established"), bfd: state?.toLowerCase() };
  }

  protected async launch(): Promise<void> {
    await this.host.writeFile(CONFIG, configuration(this.host.ipv4, this.plan));
    this.spawn(["bird", "-f", "-c", CONFIG, "-s", SOCKET]);
  }

  protected async readRoutes(): Promise<LearntRoute[]> {
    const text = await this.command("show route all where source = RTS_BGP");
    let prefix = "";
    // A path's first line names its protocol, and also its prefix unless that is the one of the path before.
    return text.split(/\n(?=.*\[n\d+ )/).flatMap((path) => {
      const attribute = (name: string): string | undefined => new RegExp(`BGP\\.${name}:(.*)`).exec(path)?.[1]?.trim();
      const nextHop = attribute("next_hop")?.replace(/^:: /, "").split(" ")[0];
      if (nextHop === undefined) return [];
      prefix = /^\S+/.exec(path)?.[0] ?? prefix;
      // A long list goes on in lines of its own.
      const communities = Array.from(path.matchAll(/\((\d+(?:, ?\d+){1,2})\)/g), ([, each = ""]) =>
        each.replaceAll(/, ?/g, ":"),
      );
      const asPath = attribute("as_path")?.match(/\d+/g)?.map(Number) ?? [];
      return { prefix, nextHop, asPath, communities: communities.sort(), localPref: Number(attribute("local_pref")) };
    });
  }
}
