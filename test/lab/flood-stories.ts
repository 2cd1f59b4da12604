// A cluster with a VIP and Services, and floods for it. services.test.ts sends one, and full/flood.test.ts the rest.
import { expect } from "vitest";
import { flood, malformed, mixed, neighbourFloods } from "./lib/flood.ts";
import { type Host, until, VIP4, VIP6 } from "./lib/index.ts";
import { services } from "./lib/services/index.ts";
import { PATIENCE, type Stage } from "./lib/services/stage.ts";
import { FAMILIES, POOLS, populate } from "./services-stories.ts";

const [KIND_AT, HELLO, BEACON] = [19, 1, 3];
/** For each node. A warning names at most 16 MACs. */
const MOST_LINES = 20;

/** `start` gets the arguments that every node needs. */
export async function besiege(stage: Stage, start: (host: Host, args: string[]) => unknown) {
  const { site, nodes, visitor } = stage;
  const cable = await site.client.capture();
  for (const host of nodes) start(host, [...POOLS, "--vip", `${VIP4},${VIP6}`, "--check", "none"]);
  await stage.gathered();
  const { addresses } = await populate(stage, services("web", 3, { families: FAMILIES }));
  addresses.push(VIP4, VIP6);
  const real = (kind: number) =>
    until(() => cable.frames({ kind: "hello" }).findLast(({ bytes }) => bytes[KIND_AT] === kind)?.bytes);
  const [hello, beacon] = [await real(HELLO), await real(BEACON)];
  await cable.stop();
  const isConfirmed = async () => (await stage.status(nodes[0])).addresses.every(({ confirmed }) => confirmed);
  await until(isConfirmed, PATIENCE);
  const holders = await visitor.holders(addresses);

  const [arp, ndp] = [false, true].map((v6) =>
    neighbourFloods(
      addresses.filter((address) => address.includes(":") === v6),
      nodes,
    ),
  );
  const everything = mixed(...Object.values(arp), ...Object.values(ndp), malformed(hello), malformed(beacon));

  /** Every counter of the nodes' whose name matches, by node. */
  const counters = (names: RegExp) =>
    Promise.all(
      nodes.map(async (host) => {
        const lines = (await host.run("curl --silent --max-time 20 http://127.0.0.1:2112/metrics")).split("\n");
        return lines.reduce((sum, line) => sum + (names.test(line) ? Number(line.split(" ").at(-1)) : 0), 0);
      }),
    );
  const moves = () => counters(/^buoy_(acquisitions|releases|service_moves)_total/);
  const lines = () => nodes.map((host) => stage.daemon(host).log());

  /** Sends a flood. No node may take or give up an address, even for a moment, nor log much. */
  async function withstands(frames: Buffer[], perSecond: number, ms: number) {
    const [movesBefore, linesBefore] = [await moves(), lines()];
    const reached = await flood(site.lab, site.client, frames, { perSecond, ms });
    expect(await visitor.holders(addresses)).toEqual(holders);
    expect(await moves()).toEqual(movesBefore);
    const logged = lines().map((all, index) => all.length - linesBefore[index].length);
    expect(Math.max(...logged)).toBeLessThanOrEqual(MOST_LINES);
    return { reached, logged };
  }

  return { addresses, holders, arp, ndp, hello, beacon, everything, counters, withstands };
}
