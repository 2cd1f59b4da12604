// The web page and status --watch, on a real API server.
import { expect, test } from "vitest";
import { buoyCommand } from "../lib/buoy.ts";
import { VIP4 } from "../lib/index.ts";
import { endpointSlice, service, services } from "../lib/services/index.ts";
import { type Stage, sharedStage } from "../lib/services/stage.ts";
import { PEERING, ROUTED_POOLS, rackOf } from "../rack.ts";
import { heldBy, POOLS, populate, requesting } from "../services-stories.ts";
import { visit, WEB } from "../web-lab.ts";

const open = sharedStage({ traffic: false });
const PATIENCE = { timeout: 45_000, interval: 200 };

async function withPods(stage: Stage, resources) {
  await stage.api.create(...resources.map((each) => endpointSlice(each, ["a", "b", "c"])));
  return resources;
}

test("a VIP and many Services: pages, search, pools, and one line for a dead node's addresses", async () => {
  const stage = await open();
  await stage.form([...POOLS, ...WEB, "--vip", VIP4, "--check", "none"]);
  const { holders } = await populate(stage, await withPods(stage, services("web", 120)));
  await stage.api.create(service("odd", { annotations: requesting("<i>10.0.0.1</i>\u202e") }));
  const victim = await stage.holder(VIP4);
  const [viewer, other] = stage.except(victim);
  const { page, texts, faults, picture } = await visit(stage.site.lab, viewer);
  await expect.poll(() => texts("#figures dd"), PATIENCE).toEqual(["121 of 121", "120 of 121", "3 of 3"]);
  expect(await texts("#range")).toEqual(["1 to 50 of 122"]);
  const [vip, odd] = await texts("#addresses tbody tr");
  expect(vip).toContain(`${VIP4} VIP on the link ${victim.name}`);
  expect(odd).toMatch(/^pending default\/odd nobody .*<i>10\.0\.0\.1<\/i>\\+u/);
  expect(await texts("#pools tbody tr")).toContainEqual(expect.stringMatching(/ 120 of /));
  for (const range of ["51 to 100", "101 to 122"]) {
    await page.click("#next");
    await expect.poll(() => texts("#range"), PATIENCE).toEqual([`${range} of 122`]);
  }
  expect(await page.isDisabled("#next")).toBe(true);
  await page.fill("#search", "WEB-11");
  await expect.poll(() => texts("#addresses tbody tr"), PATIENCE).toHaveLength(11);

  await victim.powerOff();
  const lost = heldBy(holders, victim).length;
  for (const host of [viewer, other]) {
    const moved = async () => {
      const { timeline } = await stage.daemon(host).status();
      const moves = timeline.filter(({ from }) => from[0] === victim.name);
      expect(new Set(moves.map(({ why }) => why))).toEqual(new Set([`${victim.name} stopped answering`]));
      return moves.reduce((sum, { count }) => sum + count, 0);
    };
    await expect.poll(moved, PATIENCE).toBe(lost + 1);
  }
  await expect
    .poll(async () => (await texts("#timeline li")).filter((text) => text.includes("stopped answering")), PATIENCE)
    .toHaveLength(3);
  await page.fill("#search", "d-1");
  await expect.poll(() => texts("#addresses"), PATIENCE).toEqual(["No address to show."]);
  await page.fill("#search", "");
  await expect.poll(() => texts("#addresses tbody tr"), PATIENCE).toHaveLength(50);
  await expect.poll(() => texts("#nodes tbody tr"), PATIENCE).toContain(`${victim.name} not heard 0`);
  await picture("services");
  await page.setViewportSize({ width: 400, height: 800 });
  expect(await page.evaluate("document.documentElement.scrollWidth")).toBe(400);
  await picture("narrow");
  expect(faults).toEqual([]);
});

test("routed Services: a drained node's routes go in one line", async () => {
  const stage = await open();
  await rackOf(stage);
  await stage.form(["--pool", ROUTED_POOLS.join(), ...PEERING, ...WEB]);
  await stage.api.create(...(await withPods(stage, services("web", 5))));
  const [a] = stage.nodes;
  const { texts, picture } = await visit(stage.site.lab, a);
  await expect
    .poll(() => texts("#addresses tbody tr"), PATIENCE)
    .toEqual(Array(5).fill(expect.stringContaining("advertised by BGP from a, b, c")));
  await stage.order(["drain", "b"], a);
  await expect
    .poll(async () => (await texts("#timeline li"))[0], PATIENCE)
    .toContain("5 addresses a, b, c→ a, c b was drained");
  await picture("routed");
});

test("status --watch --kubeconfig waits for buoy, follows a move, and outlasts the API server", async () => {
  const stage = await open();
  const { client, cluster } = stage.site;
  const watch = client.spawn(buoyCommand(["status", "--watch", "--kubeconfig", stage.kubeconfig], {}));
  stage.atEnd(() => watch.kill());
  const prints = (text: string) => expect.poll(() => watch.output(), PATIENCE).toContain(text);
  await prints("no status: no buoy has held the Lease");
  await stage.form([...POOLS, "--vip", VIP4, "--check", "none"]);
  await prints("the status is back");
  const { addresses, holders } = await populate(stage, await withPods(stage, [service("web")]));
  await prints(`on ${holders[addresses[0]]}`);
  const [to] = stage.except(stage.node(holders[addresses[0]]));
  await stage.order(["move", addresses[0], "--to", to.name]);
  await prints(`${addresses[0]}  on ${to.name}: an operator moved it there`);
  await prints(VIP4);

  const seen = watch.output().length;
  await cluster.api().stop();
  await expect.poll(() => watch.output().slice(seen), PATIENCE).toContain("no status: ");
  await stage.site.startApi();
  await stage.api.create(service("late"));
  await expect.poll(() => watch.output().slice(seen), PATIENCE).toContain("default/late");
  expect(await watch.stop()).toBe(0);
});
