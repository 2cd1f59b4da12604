// Floods on the lab's link, at default timings. Each prints the rate that its sender reached.
import { describe, expect, test } from "vitest";
import { besiege } from "../flood-stories.ts";
import { flood, malformed, mixed, replayed, sentBy } from "../lib/flood.ts";
import { sleep, VIP4 } from "../lib/index.ts";
import { sharedStage } from "../lib/services/stage.ts";

const RATES = [2000, 20_000, 200_000];
const MS = 4000;
const KEY_FILE = "/run/buoy.key";
const open = sharedStage({ traffic: false });

async function start(mode: string, { isSigned = false } = {}) {
  const stage = await open();
  if (isSigned) await Promise.all(stage.nodes.map((host) => host.writeFile(KEY_FILE, "the-key-of-the-lab-0123\n")));
  const own = ["--kubeconfig", stage.kubeconfig, "--service-mode", mode, ...(isSigned ? ["--key-file", KEY_FILE] : [])];
  const siege = await besiege(stage, (host, args) => stage.launch(host, ["run", ...own, ...args]));
  const withstands = async (name: string, frames: Buffer[], perSecond: number) => {
    const before = await siege.counters(/^process_cpu_seconds_total/);
    const { reached, logged } = await siege.withstands(frames, perSecond, MS);
    const used = (await siege.counters(/^process_cpu_seconds_total/)).map((seconds, index) => seconds - before[index]);
    const percent = Math.round((Math.max(...used) / MS) * 100_000);
    console.log(`${mode}, ${name}: ${reached} of ${perSecond} a second, ${percent}% of a core, ${logged} lines`);
  };
  return { ...siege, stage, withstands };
}

describe.for(["answer", "bind"])("%s", (mode) => {
  test.for(["arp", "ndp"])("each kind of %s moves nothing", async (protocol) => {
    const siege = await start(mode);
    for (const [kind, frames] of Object.entries<Buffer[]>(siege[protocol]))
      await siege.withstands(`${protocol} ${kind}`, frames, 200_000);
  });

  test("malformed hellos and beacons move nothing, whoever seems to send them", async () => {
    const { stage, hello, beacon, withstands } = await start(mode);
    await withstands("hellos", malformed(hello), 200_000);
    await withstands("beacons", malformed(beacon), 200_000);
    const both = mixed(malformed(hello), malformed(beacon));
    const disguised = both.map((frame, n) => sentBy(stage.nodes[n % 3].mac, frame));
    await withstands("both, with the members' MACs", disguised, 200_000);
  });

  test("all kinds at once move nothing, at any rate", async () => {
    const { everything, withstands } = await start(mode);
    for (const perSecond of RATES) await withstands("everything", everything, perSecond);
  });

  test("with a key, nor do whole hellos and beacons from strangers", async () => {
    const { hello, beacon, everything, withstands } = await start(mode, { isSigned: true });
    await withstands("replays", mixed(replayed(hello), replayed(beacon)), 200_000);
    await withstands("replays and everything", [...everything, ...replayed(hello), ...replayed(beacon)], 200_000);
  });

  test("during a flood, a dead node's addresses still move, and no others", async () => {
    const { stage, addresses, holders, arp, ndp, hello, beacon } = await start(mode);
    const victim = stage.node(holders[VIP4]);
    const frames = mixed(arp.scan, arp.questions, ndp.scan, ndp.questions, malformed(hello), malformed(beacon));
    const flooding = flood(stage.site.lab, stage.site.client, frames, { perSecond: 200_000, ms: 8000 });
    await sleep(2000);
    await victim.powerOff();
    await flooding;
    const endedAt = Date.now();
    const taken = stage.except(victim).flatMap((host) =>
      stage
        .daemon(host)
        .log()
        .filter(({ reason }) => reason === "silent" || reason === "holder-lost"),
    );
    const after = await stage.visitor.holders(addresses, { among: stage.except(victim) });
    const lost = addresses.filter((address) => holders[address] === victim.name);
    expect(addresses.filter((address) => after[address] !== holders[address])).toEqual(lost);
    const early = taken.filter(({ time }) => Date.parse(time) < endedAt - 1000).map(({ message }) => message);
    for (const address of lost) expect(early.join()).toContain(address);
  });
});
