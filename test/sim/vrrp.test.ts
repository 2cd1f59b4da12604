import { describe, expect, test } from "vitest";
import { USUAL_CADENCE } from "../../src/plan/vrrp/config.ts";
import { type Node, type Plan, seeded, World } from "./vrrp-world.ts";

const SEEDS = Number(process.env.BUOY_VRRP_SEEDS ?? 40);

function formed(...plans: Plan[]): { world: World; nodes: [Node, Node, ...Node[]] } {
  const world = new World(plans);
  for (const node of world.nodes) world.start(node);
  world.run(12_000);
  return { world, nodes: world.nodes as [Node, Node] };
}

/** How long until `node` alone holds, and the most holders on the way. */
function until(world: World, node: Node): { ms: number; most: number } {
  const since = world.now;
  let [ms, most] = [Number.POSITIVE_INFINITY, 0];
  world.run(15_000, () => {
    const holders = world.holders();
    most = Math.max(most, holders.length);
    if (holders.length === 1 && holders[0] === node) ms = Math.min(ms, world.now - since);
  });
  expect(world.holders()).toEqual([node]);
  return { ms, most };
}

describe.each([10, 100, 1000])("at %d ms", (intervalMs) => {
  const pair = (isPlain: boolean) => formed({ intervalMs, priority: 150, isPlain }, { intervalMs, isPlain });

  test.each(["power", "stop", "power behind a caching switch"])(
    "the witness adds nothing to a takeover after %s",
    (fault) => {
      const [ours, theirs] = [false, true].map((isPlain) => {
        const { world, nodes } = pair(isPlain);
        const [a, b] = nodes;
        if (fault.endsWith("switch")) world.proxied = a.mac;
        if (fault === "stop") world.send(a, { kind: "stop" });
        else world.powerOff(a);
        return until(world, b).ms;
      });
      expect(Math.abs((ours ?? 0) - (theirs ?? 0))).toBeLessThan(0.5);
    },
  );

  test("a killed master leaves one holder, where plain VRRP leaves two", () => {
    for (const isPlain of [false, true]) {
      const { world, nodes } = pair(isPlain);
      nodes[0].state = undefined;
      if (isPlain) world.run(10_000);
      expect(isPlain ? world.holders().length : until(world, nodes[1]).most).toBe(isPlain ? 2 : 1);
    }
  });

  test("one move stays under the 15 ARP packets a second at which switches shut a port", () => {
    for (const [phase, fault] of ["power", "preempt", ...Array(20).fill("kill")].entries()) {
      const { world, nodes } = pair(false);
      const [a, b] = nodes;
      world.run(53 * phase);
      world.arpSent.length = 0;
      if (fault === "power") world.powerOff(a);
      else if (fault === "kill") a.state = undefined;
      else world.stand(Object.assign(b, { priority: 200 }), "fit");
      until(world, b);
      const times = world.arpSent.filter(({ node }) => node === b).map(({ at }) => at);
      const peak = Math.max(...times.map((from) => times.filter((at) => at >= from && at < from + 1000).length));
      expect(peak, fault).toBeLessThanOrEqual(15);
    }
  });
});

test("the master-down time is the standard's: 3.61 s at priority 100", () => {
  const world = new World([{ version: 2 }]);
  const [node] = world.nodes as [Node];
  world.start(node);
  expect(until(world, node).ms).toBeCloseTo(3609.375, 3);
});

test("at 1 s, a killed buoy's fence ends before a plain backup of any priority takes over", () => {
  const { world, nodes } = formed({ priority: 255 }, { priority: 254, isPlain: true });
  nodes[0].state = undefined;
  expect(until(world, nodes[1]).most).toBe(1);
});

test.each<[string, Plan, number | undefined]>([
  ["a higher priority preempts", { priority: 101 }, 3600],
  ["after its delay", { priority: 101, preemptDelayMs: 5000 }, 8000],
  ["an owner does so at once", { priority: 255, preempt: false }, 0],
  ["an equal does not", {}, undefined],
  ["nor does one without preemption", { priority: 200, preempt: false }, undefined],
])("%s", (_name, plan, ms) => {
  const world = new World([{}, plan]);
  const [a, b] = world.nodes as [Node, Node];
  world.start(a);
  world.run(5000);
  world.start(b);
  const result = until(world, ms === undefined ? a : b);
  expect(result.most).toBe(1);
  expect(result.ms).toBeGreaterThanOrEqual(ms ?? 0);
  expect(result.ms).toBeLessThan((ms ?? 0) + (ms ? 1500 : 1000));
});

test("a host that only answers does not take the address from a master, and is named", () => {
  const { world, nodes } = formed({ priority: 150 }, {});
  Object.assign(nodes[1], { state: undefined, heldUntil: Number.POSITIVE_INFINITY });
  world.run(5000, () => expect(world.holders()).toContain(nodes[0]));
  expect(nodes[0].state?.members[0]?.intruder).toBe(nodes[1].mac);
});

test("after a split, the clients are sent back to the winner, even if it never heard the loser's adverts", () => {
  const cadence = { ...USUAL_CADENCE, againMs: 0, refreshMs: 0 };
  const { world, nodes } = formed({ priority: 150, intervalMs: 100, cadence }, { intervalMs: 5000, cadence });
  nodes[0].side = 1;
  world.run(1000);
  expect(world.cached).toBe(nodes[1].mac);
  nodes[0].side = 0;
  world.run(101);
  expect(world.cached).toBe(nodes[0].mac);
});

test.each([
  [2400, "master"],
  [2900, "backup"],
])("a master that wakes %d ms after its last advert is a %s", (ms, role) => {
  const { world, nodes } = formed({ priority: 150 }, {});
  const [a] = nodes;
  world.run((a.state?.members[0]?.advertAt ?? 0) - world.now + 1);
  a.queue = [];
  world.run(ms);
  expect(world.holders()).toEqual([]);
  world.thaw(a);
  world.run(1);
  expect([a.state?.role, world.holders().length]).toEqual([role, Number(role === "master")]);
});

type Fault = "pause" | "kill" | "power" | "stop" | "weight" | "drain" | "fault" | "filter" | "split";
const OF_ONE_NODE: readonly Fault[] = ["pause", "kill", "power", "stop", "weight", "drain", "fault"];

/** Returns the longest time for which two hosts that reach each other held the address. */
function storm(seed: number, faults: readonly Fault[], plain: readonly boolean[]): number {
  const random = seeded(seed);
  const pick = <T>(items: readonly T[]): T => items[Math.floor(random() * items.length)] as T;
  const intervalMs = pick([200, 500, 1000]);
  const plans = plain.map((isPlain) => ({
    isPlain,
    intervalMs,
    priority: pick([100, 100, 101, 200]),
    preempt: random() < 0.7,
  }));
  const world = new World(plans, seed);
  let [since, longest]: [number | undefined, number] = [undefined, 0];
  const watch = (): void => {
    const sides = world.holders().map(({ side }) => side);
    if (since !== undefined) longest = Math.max(longest, world.now - since);
    since = new Set(sides).size < sides.length ? (since ?? world.now) : undefined;
  };
  for (const node of world.nodes) {
    world.start(node);
    world.run(random() * 1000, watch);
  }
  for (let round = 0; round < 8; round++) {
    world.run(random() * 8 * intervalMs, watch);
    const [fault, node] = [pick(faults), pick([...world.nodes, ...world.holders(), ...world.holders()])];
    const ms = random() * 8 * intervalMs;
    // Nothing mends what keepalived leaves behind, and a drain is buoy's.
    if (node.isPlain && plain.includes(false) && ["pause", "kill", "drain"].includes(fault)) continue;
    if (fault === "pause") node.queue = [];
    else if (fault === "kill") node.state = undefined;
    else if (fault === "power") world.powerOff(node);
    else if (fault === "stop") world.send(node, { kind: "stop" });
    else if (fault === "weight") world.stand(Object.assign(node, { priority: pick([50, 100, 250]) }), "fit");
    else if (fault === "filter") for (const each of world.nodes) each.isDeaf = random() < 0.6;
    else if (fault === "split") node.side = 1;
    else world.stand(node, fault === "drain" ? "reluctant" : "fault");
    world.run(ms, watch);
    node.side = 0;
    if (fault === "pause") world.thaw(node);
    else if (["kill", "power", "stop"].includes(fault)) world.start(node);
    else world.stand(node, "fit");
  }
  // A filter stays, and the group must settle all the same.
  world.run(20_000, watch);
  const settled = world.holders();
  expect(
    settled.map(({ mac }) => mac),
    `seed ${seed}`,
  ).toEqual([world.cached]);
  let changes = 0;
  world.run(5000, () => (changes += Number(world.holders()[0] !== settled[0] || world.holders().length !== 1)));
  expect(changes, `seed ${seed}`).toBe(0);
  return longest;
}

describe("random faults end with one holder, which the clients know", () => {
  // A holder that freezes just after a split has healed stays for an interval and a fence: 3.25 s.
  const BUOYS = [false, false, false];
  test.each<[string, readonly Fault[], boolean[], number]>([
    ["pauses, kills and drains", OF_ONE_NODE, BUOYS, 1],
    ["and filters", [...OF_ONE_NODE, "filter", "filter"], BUOYS, 1500],
    ["and partitions", [...OF_ONE_NODE, "split", "split"], BUOYS, 3300],
    ["and both", [...OF_ONE_NODE, "filter", "filter", "split", "split"], BUOYS, 3500],
    ["with a plain member and filters", [...OF_ONE_NODE, "filter", "filter"], [false, true, false], 3300],
    ["with a plain member and partitions", [...OF_ONE_NODE, "split", "split"], [false, true, false], 3300],
  ])("%s", { timeout: 30_000 + 100 * SEEDS }, (_name, faults, plain, mostMs) => {
    for (let seed = 0; seed < SEEDS; seed++) expect(storm(seed, faults, plain), `seed ${seed}`).toBeLessThan(mostMs);
  });

  test("plain VRRP fails the same test", () => {
    expect(() => {
      for (let seed = 0; seed < 20; seed++) storm(seed, ["filter"], [true, true, true]);
    }).toThrow(/seed/);
  });
});
