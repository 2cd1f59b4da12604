// A rolling upgrade from the previous release's real build, and the way back.
import { expect, test } from "vitest";
import { fixtures } from "../formats/fixtures.ts";
import { fieldsOf, STORY } from "../formats/story.ts";
import { type Buoy, type Host, VIP4 } from "./lib/index.ts";
import { STAMP_NOISE_MS, tenures } from "./lib/kubernetes/plane.ts";
import { mountPrevious } from "./lib/previous.ts";
import { ingressOf, service, services } from "./lib/services/index.ts";
import { eventually, sharedStage } from "./lib/services/stage.ts";
import { POOLS } from "./services-stories.ts";

const LINK_VIP = "198.18.0.101";
const VIPS = [VIP4, LINK_VIP];
const KEY = ["--key-file", "/etc/buoy.key"];
const open = sharedStage({ traffic: false });

test("node by node to this release and back: each address keeps one holder, and moves only off a stopping node", async () => {
  const stage = await open();
  const { nodes, site, visitor } = stage;
  const previous = await mountPrevious(nodes);
  const running = new Map<Host, Buoy[]>();
  const start = async (host: Host, program: string | undefined) => {
    await host.writeFile("/etc/buoy.key", STORY.keyFile);
    const onLink = ["run", "--vip", LINK_VIP, "--dead-after", "1s", "--listen", "off", ...KEY];
    running.set(host, [
      stage.launch(host, onLink, { program }),
      stage.start(host, ["--vip", VIP4, "--check", "none", ...POOLS, ...KEY], { program }),
    ]);
  };
  /** Every node hears every other, whatever their releases, and the Lease is with the holder. */
  const settled = (host: Host) =>
    eventually(async () => {
      const { addresses, members, placer } = await stage.status(host);
      const rows = VIPS.map((vip) => addresses.find(({ address }) => address === vip));
      expect(rows.map((row) => row?.members.filter(({ well }) => well).length)).toEqual([3, 3]);
      expect(rows[0]?.confirmed).toBe(true);
      expect(members.filter(({ stage }) => stage === "ready")).toHaveLength(3);
      expect(placer).not.toBeNull();
    });

  await Promise.all(nodes.map((host) => start(host, previous)));
  const webs = services("web", 3, { families: [4, 6] });
  await stage.api.create(...webs);
  const addresses = await site.addresses(...webs);
  await settled(nodes[0]);
  const all = [...VIPS, ...addresses];
  let before = await visitor.holders(all);
  const census = stage.census(addresses, { everyMs: 50 });
  const watches = await Promise.all(VIPS.map((vip) => site.lab.holders(vip, nodes)));
  const turns = VIPS.map((vip) => [before[vip]]);

  for (const program of [undefined, previous]) {
    for (const host of nodes) {
      const statuses = await Promise.all(running.get(host).map((daemon) => daemon.stop()));
      expect(statuses).toEqual([0, 0]);
      const after = await visitor.holders(all, { among: stage.except(host) });
      expect(all.filter((each) => after[each] !== before[each])).toEqual(
        all.filter((each) => before[each] === host.name),
      );
      for (const [index, vip] of VIPS.entries()) {
        if (after[vip] === before[vip]) continue;
        turns[index].push(after[vip]);
        // Had it not understood the farewell, it would have taken the address after a silence.
        const { addresses: rows } = await stage.status(stage.node(after[vip]));
        expect(rows.find(({ address }) => address === vip)?.reason).toBe("stopping");
      }
      await start(host, program);
      await settled(host);
      expect(await visitor.holders(all)).toEqual(after);
      expect((await Promise.all(webs.map((web) => stage.read(web)))).flatMap(ingressOf)).toEqual(addresses);
      before = after;
    }
    // Whichever release now allocates knows the other's addresses to be taken.
    const [fresh] = await stage.expose(program ? "after-roll-back" : "after-upgrade");
    expect(addresses).not.toContain(fresh);
    if (!program) await printsEveryField(stage);
  }

  expect(census.doubled()).toEqual({});
  expect(watches.map((watch) => tenures(watch))).toEqual(turns);
  for (const watch of watches) expect(watch.msWithTwo()).toBeLessThan(STAMP_NOISE_MS);
}, 240_000);

async function printsEveryField(stage) {
  await stage.api.create(service("refused", { annotations: { "kube-vip.io/loadbalancerIPs": "not-an-address" } }));
  await stage.says("refused", "BadRequest");
  await eventually(async () => {
    const [local, throughApi] = await Promise.all([stage.status(stage.nodes[0]), stage.status()]);
    const printed = fieldsOf({ local, throughApi });
    for (const [, recorded] of fixtures("status.json"))
      expect(fieldsOf(recorded).filter((field) => !printed.includes(field))).toEqual([]);
  });
}
