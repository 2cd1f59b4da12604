import { ip, type Mac } from "../../../src/base/address.ts";
import { RANDOM_SCENARIOS } from "./chaos.ts";
import { API_FAULTS, HOST_FAULTS, LINK_FAULTS } from "./faults.ts";
import { apart, atRest, CLEAN_FAULTS, cutOff, graceMs, replaced, type Scenario, scenario } from "./plots.ts";
import { expect } from "./promises.ts";
import { SCALE_SCENARIOS } from "./scale.ts";
import { FIRST_ADDRESS } from "./world.ts";

export const SCENARIOS: readonly Scenario[] = [
  scenario("the first start spreads evenly, and a new Service answers at once", (story) => {
    story.boot();
    story.expectEven();
    story.onlyMoving([]);
    const key = story.world.create();
    story.within(200, "a new Service answers in time", () => {
      const [address] = story.world.services.find((each) => each.key === key)?.ingress ?? [];
      return (!address || story.world.holders(address).length === 0) && key;
    });
  }),
  scenario("rest costs the same for many Services", atRest, { services: 60 }),
  scenario("a holder loses power", (story) => {
    story.boot();
    replaced(story, HOST_FAULTS.powerLoss, 400);
  }),
  scenario("a holder loses power while the API is away", (story) => {
    story.boot();
    const mend = API_FAULTS.outage(story.world);
    story.run(story.random.scale(10, 20_000));
    replaced(story, HOST_FAULTS.powerLoss, 400, mend);
  }),
  scenario("the first roll after an outage names a holder that died during it", (story) => {
    story.boot();
    const { world } = story;
    const { living, drains } = world.api.state.placer;
    const mend = API_FAULTS.outage(world);
    const dead = story.holder();
    HOST_FAULTS.powerLoss(world, dead);
    story.run(25_000);
    story.onlyMoving([]);
    for (const { daemon } of world.nodes) daemon?.post({ kind: "roll", living, drains });
    story.run(2000);
    story.moves(world.addresses, 10, (each) => each !== dead);
    mend();
  }),
  scenario("a node that started during an outage gets the roll before its lists", (story) => {
    story.boot();
    const { world } = story;
    const { living, drains } = world.api.state.placer;
    const mend = API_FAULTS.outage(world);
    const node = story.holder();
    story.during(HOST_FAULTS.kill, node, 100);
    story.run(25_000);
    node.daemon?.post({ kind: "renewed", sentAt: node.now });
    node.daemon?.post({ kind: "roll", living, drains });
    story.run(100);
    const unheard = node.daemon?.speaker.unheard.map((card) => card.node);
    expect(unheard?.length === 0, "nobody is unheard before we listen", () => `${unheard}`);
    mend();
  }),
  scenario(
    "a pause within --dead-after moves nothing",
    (story) => {
      story.boot();
      const node = story.holder();
      const addresses = story.heldBy(node);
      story.onlyMoving([]);
      story.during(HOST_FAULTS.freeze, node, story.random.between(1500, 2400));
      story.run(20);
      story.moves(addresses, 10, (each) => each === node);
      story.run(5000);
    },
    { deadAfterMs: 3000, binds: false },
  ),
  scenario("a holder gets SIGTERM", (story) => {
    story.boot();
    replaced(story, HOST_FAULTS.stop, 50);
  }),
  scenario("a holder is killed or frozen", (story) => {
    story.boot();
    replaced(story, story.random.pick([HOST_FAULTS.kill, HOST_FAULTS.freeze]), graceMs(story));
  }),
  scenario(
    "one address's move stays under the rate of ARP inspection",
    (story) => {
      story.boot();
      const { nodes } = story.world;
      story.random.pick(CLEAN_FAULTS)(story.world, story.holder());
      const counts: number[][] = [];
      for (let tenth = 0; tenth < 90; tenth++) {
        const sent = nodes.map(({ sent }) => sent.arp);
        const before = counts[counts.push(sent) - 11] ?? counts[0];
        const rates = sent.map((count, node) => count - (before?.[node] ?? 0));
        expect(Math.max(...rates) <= 15, "ARP stays under 15 a second", () => `${rates}`);
        story.run(100);
      }
    },
    { services: 1 },
  ),
  scenario(
    "a holder goes deaf or mute",
    (story) => {
      story.boot();
      replaced(story, story.random.pick([LINK_FAULTS.deaf, LINK_FAULTS.mute]), 2500);
    },
    { gateway: true },
  ),
  scenario(
    "two nodes lose power together",
    (story) => {
      story.boot();
      const first = story.holder();
      const dead = [first, story.other(first)];
      const addresses = dead.flatMap((node) => story.heldBy(node));
      story.onlyMoving(addresses);
      for (const node of dead) node.powerOff();
      story.moves(addresses, 700, () => true);
    },
    { nodes: 4 },
  ),
  scenario("a holder's VM is paused", (story) => {
    story.boot();
    replaced(story, HOST_FAULTS.pause, 400);
  }),
  scenario("a holder loses carrier", (story) => {
    story.boot();
    replaced(story, HOST_FAULTS.carrierLoss, 400);
  }),
  scenario(
    "a holder is cut off",
    (story) => {
      story.boot();
      replaced(story, cutOff(story), 400);
    },
    { gateway: true },
  ),
  scenario("a holder restarts at once, and keeps its addresses", (story) => {
    story.boot();
    const node = story.holder();
    const addresses = story.heldBy(node);
    story.onlyMoving(addresses);
    story.during(HOST_FAULTS.kill, node, story.random.scale(1, 500));
    story.run(50);
    story.moves(addresses, 600, (each) => each === node);
  }),
  scenario("the API fails, for all or for one", (story) => {
    story.boot();
    story.onlyMoving([]);
    for (let turn = 0; turn < 2; turn++) {
      story.during(story.random.pick(Object.values(API_FAULTS)), story.holder(), story.random.scale(2000, 40_000));
      story.run(story.random.scale(100, 12_000));
    }
  }),
  scenario(
    "a standby is cut off",
    (story) => {
      story.boot();
      story.onlyMoving([]);
      const standby = story.random.pick(story.world.nodes.filter((node) => story.heldBy(node).length === 0));
      story.during(cutOff(story), standby, story.random.scale(50, 30_000));
      story.run(3000);
    },
    { nodes: 4, services: 3 },
  ),
  scenario(
    "2% loss for two minutes",
    (story) => {
      story.boot();
      story.onlyMoving([]);
      story.world.link.loss = 0.02;
      story.run(120_000);
      story.world.link.loss = 0;
    },
    { nodes: 3 },
  ),
  scenario("the processors are busy", (story) => {
    story.boot();
    story.onlyMoving([]);
    for (let turn = 0; turn < 30; turn++) {
      story.during(HOST_FAULTS.freeze, story.random.pick(story.world.nodes), story.random.scale(20, 800));
      story.run(story.random.scale(1, 300));
    }
  }),
  scenario("kube-vip takes a Service, and gives it back", (story) => {
    const { world } = story;
    story.boot();
    const { kubeVipLease, ingress } = story.random.pick(world.services);
    story.onlyMoving(ingress);
    world.ceded.add(kubeVipLease);
    story.within(2500, "kube-vip's Service is left alone", () =>
      ingress.find((each) => world.holders(each).length > 0),
    );
    story.run(story.random.scale(10, 5000));
    world.ceded.clear();
    story.moves(ingress, 2500, () => true);
  }),
  scenario("the link splits and heals", (story) => {
    story.boot();
    story.during(LINK_FAULTS.split, story.holder(), story.random.scale(100, 20_000));
    story.run(1000);
    story.moves(story.world.addresses, 2000, () => true);
  }),
  scenario("a lasting fault of the link does not make addresses flap", (story) => {
    const { world, random } = story;
    const { cutOff, deaf, mute, oneWay, split } = LINK_FAULTS;
    for (const node of world.nodes) if (random.chance(0.1)) node.preference = 150;
    story.boot();
    const mends = [random.pick([cutOff, deaf, mute, oneWay, oneWay, split])(world, story.holder())];
    if (random.chance(0.3)) mends.push(API_FAULTS.outage(world));
    story.run(20_000);
    story.onlyMoving([]);
    story.run(10_000);
    story.onlyMoving(world.addresses);
    for (const mend of mends) mend();
  }),
  scenario("ports are isolated", apart(LINK_FAULTS.isolation)),
  scenario("buoy's frames are filtered", apart(LINK_FAULTS.filter)),
  scenario("move, drain and rebalance", (story) => {
    const { world, random } = story;
    story.boot();
    const node = story.holder();
    const [address, target] = [random.pick(story.heldBy(node)), story.other(node)];
    story.onlyMoving([address]);
    story.move(random.pick(world.nodes), address, target, random.chance(0.3));
    story.moves([address], 50, (each) => each === target);
    story.run(random.scale(10, 3000));
    const drained = story.heldBy(target);
    story.onlyMoving(drained);
    story.drain(random.pick(world.nodes), target, true);
    story.moves(drained, 50, (each) => each !== target);
    story.onlyMoving([]);
    story.settle();
    story.drain(random.pick(world.nodes), target, false);
    story.run(3000);
    story.onlyMoving(world.addresses);
    story.rebalance(random.pick(world.nodes), random.chance(0.3));
    story.run(50);
    story.expectEven();
  }),
  scenario("an address is moved away from a frozen holder", (story) => {
    story.boot();
    const node = story.holder();
    const [address, target] = [story.random.pick(story.heldBy(node)), story.other(node)];
    story.onlyMoving([address]);
    node.freeze(true);
    story.move(target, address, target);
    story.run(story.random.scale(20, 800));
    node.freeze(false);
    story.moves([address], 50, (each) => each === target);
  }),
  scenario("a preferred node returns", (story) => {
    const node = story.random.pick(story.world.nodes);
    node.preference = 200;
    story.boot();
    story.during(story.random.pick(CLEAN_FAULTS), node, story.random.scale(100, 20_000));
    story.run(1000);
    story.moves(story.world.addresses, 2000, (each) => each === node);
  }),
  scenario("an address follows its pods", (story) => {
    const { world, random } = story;
    story.boot();
    story.onlyMoving([]);
    const key = world.create({ isLocal: true });
    for (let turn = 0; turn < 5; turn++) {
      const pods = world.nodes.filter(() => random.chance(0.4));
      world.runPods(key, pods);
      story.run(100);
      const addresses = world.services.at(-1)?.ingress ?? [];
      if (pods.length > 0) story.moves(addresses, 100, (each) => pods.includes(each));
      story.run(random.scale(10, 3000));
    }
  }),
  scenario("a device has an address", (story) => {
    const { world } = story;
    world.stranger.has.add(FIRST_ADDRESS);
    world.promises.still = new Set([FIRST_ADDRESS]);
    story.boot();
    const problem = story.placer()?.daemon?.election.problems.get("default/s1");
    expect(problem === "address-in-use", "no silent failure", () => String(problem));
    const node = world.nodes.find(({ daemon }) => daemon?.speaker.claims.holds.has(FIRST_ADDRESS));
    if (node) story.during(story.random.pick(CLEAN_FAULTS), node, story.random.scale(100, 12_000));
    story.run(1000);
    story.settle();
    world.promises.still = new Set();
    world.stranger.has.clear();
    story.moves([FIRST_ADDRESS], 2000, () => true);
  }),
  scenario(
    "a device has many addresses, and gives one up",
    (story) => {
      const { world } = story;
      for (let last = 1; last <= 30; last++) world.stranger.has.add(ip(`10.0.1.${last}`));
      story.boot();
      const address = story.random.pick(world.addresses);
      story.onlyMoving([address]);
      world.stranger.has.delete(address);
      story.moves([address], 4000, () => true);
    },
    { nodes: 2, services: 30 },
  ),
  scenario("a holder's MAC changes, or its address is stripped", (story) => {
    story.boot();
    story.onlyMoving([]);
    const node = story.holder();
    const addresses = story.heldBy(node);
    node.mac = "02:00:00:00:01:00" as Mac;
    node.daemon?.post({ kind: "host", host: node.facts });
    story.moves(addresses, 50, (each) => each === node);
    node.bound.clear();
    for (const address of addresses) node.daemon?.post({ kind: "stripped", address });
    story.moves(addresses, 50, (each) => each === node);
  }),
  scenario(
    "announcements are paced",
    (story) => {
      story.boot();
      const node = story.holder();
      const addresses = story.heldBy(node);
      node.powerOff();
      story.moves(addresses, 400 + 110 * addresses.length, (each) => each !== node);
    },
    { announceRate: 10, services: 20 },
  ),
  scenario(
    "under --strict the Leases decide",
    (story) => {
      story.boot();
      const node = story.holder();
      const addresses = story.heldBy(node);
      const mend = story.random.pick([...CLEAN_FAULTS, API_FAULTS.ownOutage])(story.world, node);
      story.moves(addresses, 35_000, (each) => each !== node);
      mend();
      story.run(1000);
    },
    { strict: true },
  ),
  ...SCALE_SCENARIOS,
  ...RANDOM_SCENARIOS,
];
