import { expect, test } from "vitest";
import { allSay, alternatesWithClientGo, leaseAloneDecides, outlivesDaemon } from "../kube-stories.ts";
import { sleep } from "../lib/index.ts";
import { LEASE_MS, sharedPlane, tenures } from "../lib/kubernetes/plane.ts";

const open = sharedPlane("one");

test("row 5: a daemon that was killed takes back neither address nor Lease", async () => {
  await outlivesDaemon(await open(), "killed");
});

test.each(["holder's", "standbys'"])(
  "row 10: the link splits with the API on the %s side, then heals",
  async (side) => {
    const scene = await open();
    const { lab, client, store } = scene;
    const [a, b, c] = scene.nodes;
    await scene.form(a);
    const ping = await scene.ping();

    if (side === "holder's") await lab.split([a, store, lab.gateway], [b, c, client]);
    else await lab.split([a], [b, c, client, store, lab.gateway]);
    const next = await ping.answeredBy([b, c]);
    await sleep(LEASE_MS + 1000);
    expect(tenures(scene.holders)).toEqual(["a", next.name]);

    await lab.heal();
    const winner = await scene.settlesOn(scene.nodes);
    await allSay(scene, scene.nodes, winner, "link");
    await scene.renewals(2);
    await ping.answeredBy(winner);
    expect(scene.holders.current()).toEqual([winner.name]);
    expect(tenures(scene.holders)).toEqual(["a", next.name]);
  },
);

test.each([
  ["port isolation", "from the start"],
  ["filtered hellos", "in mid-run"],
] as const)("row 11: with %s %s the Lease alone decides, until the link is mended", async (fault, when) => {
  await leaseAloneDecides(await open(), fault, when);
});

test("row 16: client-go and buoy take over a Lease that has expired, and no sooner", async () => {
  await alternatesWithClientGo(await open(), "expiry");
});
