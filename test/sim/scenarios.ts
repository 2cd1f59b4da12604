import * as faults from "./faults.ts";
import type { Node } from "./node.ts";
import type { Story } from "./story.ts";
import type { Shape } from "./world.ts";

export interface Scenario {
  readonly name: string;
  /** What the scenario fixes; the seed chooses the rest. */
  readonly shape?: Partial<Shape>;
  readonly elections?: readonly Shape["election"][];
  tell(story: Story): void;
}

const { powerLoss, kill, stop, freeze, pause, strip, move, drain, illness, unplug, unnumber, changeMac } = faults;
const PROCESS = [powerLoss, kill, stop, freeze, strip, move, drain, illness, unnumber, changeMac];
const NETWORK = [
  faults.cut,
  faults.split,
  faults.partial,
  faults.oneWay,
  faults.portIsolation,
  faults.filter,
  faults.loss,
  faults.delay,
  faults.duplication,
  unplug,
];
const API = [faults.apiDown, faults.apiStall, faults.apiSlow, faults.apiLost];
const DEFAULTS = { deadAfterMs: 200, preferences: false } as const;
const OPEN = ["link", "lease"] as const;

const chaos: Scenario = {
  name: "anything at all",
  tell(story) {
    story.startAll();
    story.storm([...PROCESS, ...NETWORK, ...API, pause]);
    // One node stays ill, and must not end up with the address.
    story.random.pick(story.world.nodes).illness = story.random.pick(["well", "down"] as const);
  },
};

/** Each seed picks one. The numbers are the rows of the fault table in docs/failover.md. */
export const SCENARIOS: readonly Scenario[] = [
  chaos,
  chaos,
  chaos,
  {
    name: "on a sound link there are never two holders, whatever befalls the processes and the API (1-5, 7, 13)",
    tell(story) {
      story.promise({ neverTwo: true });
      story.startAll();
      story.storm([...PROCESS.filter((fault) => fault !== changeMac), ...API]);
    },
  },
  {
    name: "--strict never has two holders, whatever befalls the link",
    elections: ["strict"],
    tell(story) {
      story.promise({ neverTwo: true });
      story.startAll();
      story.storm([...PROCESS, ...NETWORK, ...API, ...API]);
    },
  },
  {
    name: "the API's troubles move nothing (6)",
    elections: ["lease"],
    shape: { preferences: false },
    tell(story) {
      story.promise({ keeper: story.settled() });
      story.storm(API);
    },
  },
  {
    name: "an outage of every server moves nothing, nor does their recovery (6)",
    elections: OPEN,
    shape: { preferences: false },
    tell(story) {
      const keeper = story.settled();
      story.promise({ keeper });
      story.during(faults.commonOutage, keeper, story.random.scale(500, 15_000));
      story.wait(9000);
    },
  },
  {
    name: "a strict holder loses the link and the API, and then its process",
    elections: ["strict"],
    tell(story) {
      const { world, random } = story;
      const holder = story.settled();
      story.promise({ neverTwo: true });
      const mends = [faults.cut, faults.apiLost].map((fault) => fault(world, holder));
      story.wait(random.between(0, world.shape.timers.deadlineSeconds * 1000));
      story.during(random.pick([kill, freeze]), holder, world.shape.timers.durationSeconds * 1000 + 3000);
      for (const mend of mends) mend();
    },
  },
  {
    name: "members that meet just as they claim make one holder (2)",
    elections: ["link"],
    shape: DEFAULTS,
    tell(story) {
      story.promise({ neverTwo: true });
      for (const node of story.world.nodes) story.world.engine.after(1, () => node.start());
      story.during(faults.filter, story.world.nodes[0], story.random.between(350, 530));
    },
  },
  {
    name: "holders that hear only each other's ARP become one (11)",
    elections: ["link"],
    shape: DEFAULTS,
    tell(story) {
      const node = story.random.pick(story.world.nodes);
      const mend = faults.filter(story.world, node);
      story.startAll();
      story.during(faults.split, node, 3000);
      story.wait(14_000);
      mend();
    },
  },
  {
    name: "a holder that cannot see kube-vip on the link yields to its Lease (16)",
    elections: ["lease"],
    tell(story) {
      const { world } = story;
      const mendLink = world.nodes.map((node) => world.link.block(world.rival, node));
      const mendApi = world.nodes.map((node) => faults.apiLost(world, node));
      world.rival.start();
      story.startAll();
      story.wait(3000);
      for (const mend of mendApi) mend();
      story.wait(world.shape.timers.retrySeconds * 3000 + 6000);
      story.expect("the Lease has the last word", world.answering().length === 1);
      for (const mend of mendLink) mend();
    },
  },
  {
    name: "a standby's troubles move nothing (9, 14)",
    elections: OPEN,
    shape: { ...DEFAULTS, gateway: true },
    tell(story) {
      const keeper = story.settled();
      const others = story.world.nodes.filter((node) => node !== keeper);
      story.promise({ keeper });
      if (story.random.chance(0.3)) story.during(faults.lightLoss, keeper, 8000);
      // A node that restarts while cut off remembers no third party, and may claim.
      else
        story.storm(
          story.random.pick([
            [faults.cut, unplug, freeze, pause],
            [powerLoss, kill, stop, freeze, illness],
          ]),
          others,
        );
    },
  },
  {
    name: "a standby that claimed with no third party gives way on its return (9, 18)",
    elections: ["link"],
    shape: { ...DEFAULTS, nodes: 2, gateway: false },
    tell(story) {
      const holder = story.settled();
      story.during(faults.cut, story.other(holder), story.random.scale(100, 5000));
      story.expectHolder("a returning standby takes nothing", holder, 1000);
    },
  },
  {
    name: "a dead holder is replaced at once, and takes nothing back (3, 5, 7, 15, 17, 18, 19)",
    elections: OPEN,
    shape: DEFAULTS,
    tell(story) {
      const holder = story.settled();
      const fault = story.random.pick([powerLoss, pause, freeze, kill, stop]);
      const fenceMs = fault === freeze || fault === kill ? holder.config.fenceSeconds * 1000 + 1200 : 0;
      const mendApi = story.random.chance(0.3) ? faults.apiStall(story.world, holder) : undefined;
      story.promise({ arpRate: true, neverTwo: fault !== pause });
      story.wait(story.random.between(0, 2000));
      const mend = fault(story.world, holder);
      const successor = story.expectMove("failover is quick", holder, fenceMs + (fault === stop ? 10 : 250));
      story.wait(story.random.scale(200, 4000));
      story.promise({ arpRate: false });
      mend();
      mendApi?.();
      story.expectHolder("a returning holder takes nothing back", successor, 2000);
    },
  },
  {
    name: "the successor takes over even from a holder that has only just started (3)",
    elections: ["link"],
    shape: DEFAULTS,
    tell(story) {
      const { world } = story;
      story.promise({ arpRate: true });
      for (const node of world.nodes) node.start();
      story.wait(story.random.between(650, 1200));
      const holder = world.holder() as Node;
      const named = holder.machine?.report().successor;
      const mend = powerLoss(world, holder);
      story.expect("the successor succeeds", story.expectMove("failover is quick", holder, 250).name === named);
      mend();
    },
  },
  {
    name: "a holder that says that it is slow is replaced all the same",
    elections: OPEN,
    shape: DEFAULTS,
    tell(story) {
      const { world } = story;
      const holder = story.settled();
      const hello = world.link.hello.bind(world.link);
      world.link.hello = (from, event) =>
        hello(
          from,
          from === holder && event.kind === "hello"
            ? { ...event, hello: { ...event.hello, intervalMs: 65_535 } }
            : event,
        );
      story.wait(200);
      const mend = powerLoss(world, holder);
      story.expectMove("failover is quick", holder, 1000);
      mend();
    },
  },
  {
    name: "an unwell holder gives way to a well member (8)",
    elections: OPEN,
    shape: DEFAULTS,
    tell(story) {
      const holder = story.settled();
      illness(story.world, holder);
      story.promise({ neverTwo: true });
      story.expectMove("an unwell holder gives way", holder, holder.illness === "down" ? 2000 : 5000);
    },
  },
  {
    name: "after a split there is one holder, and clients know it (10)",
    elections: ["link"],
    shape: DEFAULTS,
    tell(story) {
      story.during(faults.split, story.settled(), story.random.scale(300, 6000));
      story.wait(1200);
      const [holder] = story.world.answering();
      story.expect("neighbours are told again", holder !== undefined && story.world.gateway.learned === holder.mac);
    },
  },
  {
    name: "members that cannot hear each other go by the Lease (11)",
    elections: ["lease"],
    shape: DEFAULTS,
    tell(story) {
      const { world, random } = story;
      const mend = random.pick([faults.portIsolation, faults.filter])(world, random.pick(world.nodes));
      story.promise({ neverTwo: true });
      story.startAll();
      story.wait(world.shape.timers.durationSeconds * 2000);
      const holder = world.holder();
      story.expect("status says that the Lease decides", holder?.machine?.report().lease?.decides === "unheard");
      if (!holder) return;
      const mendHolder = random.pick([powerLoss, faults.apiLost, kill, stop])(world, holder);
      story.expectMove("the Lease replaces the holder", holder, world.shape.timers.durationSeconds * 1000 + 5000);
      story.promise({ neverTwo: false });
      mendHolder();
      mend();
    },
  },
  {
    name: "a one-way or partial fault settles, and does not flap",
    elections: ["lease"],
    shape: DEFAULTS,
    tell(story) {
      const { world } = story;
      const holder = story.settled();
      const mend = world.link.block(holder, story.other(holder));
      story.wait(world.shape.timers.durationSeconds * 1000 + 4000);
      const answering = world.answering();
      story.expect("one holder on a link", answering.length === 1);
      story.promise({ keeper: answering[0] });
      story.wait(4000);
      story.promise({ keeper: undefined });
      mend();
    },
  },
  {
    name: "somebody else's address is left alone (12)",
    tell(story) {
      const { world, random } = story;
      const byArp = random.chance(0.7);
      world.device.hasVip = byArp;
      world.portOpen = !byArp;
      story.promise({ keeper: byArp ? world.device : undefined });
      story.startAll();
      story.storm([kill, stop, freeze, ...API]);
      story.expect("buoy changes only what it made", world.holder() === undefined);
      story.promise({ keeper: undefined });
      world.device.hasVip = false;
      world.portOpen = false;
    },
  },
  {
    name: "a rolling swap with kube-vip has one holder throughout (16)",
    elections: ["lease", "strict"],
    tell(story) {
      const { world, random } = story;
      world.rival.start();
      story.wait(100);
      story.promise({ neverTwo: true });
      story.startAll();
      story.wait(1500);
      story.storm([faults.rivalStop], undefined, 2);
      story.wait(1000);
      story.during(random.pick([move, drain]), world.holder() ?? world.nodes[0], 500);
      // A buoy that claims by the link can cross with a kube-vip that takes a free Lease.
      story.promise({ neverTwo: false });
      story.storm([stop, faults.rivalStop], undefined, 3);
    },
  },
  {
    name: "a killed kube-vip is replaced when its Lease expires, and its leftover is reported (16)",
    elections: ["lease", "strict"],
    tell(story) {
      const { world } = story;
      world.rival.start();
      story.wait(100);
      story.startAll();
      story.wait(story.random.between(0, 4000));
      world.rival.kill();
      story.wait(world.shape.timers.durationSeconds * 1000 + 7000);
      story.expect(
        "a leftover is reported",
        world.holder()?.machine?.report().bystanders.includes(world.rival.mac) === true,
      );
      world.rival.start();
    },
  },
  {
    name: "anything at all, beside kube-vip",
    elections: ["lease", "strict"],
    tell(story) {
      story.world.rival.start();
      story.startAll();
      story.storm([...PROCESS, ...NETWORK, ...API, faults.rivalStop, faults.rivalKill]);
    },
  },
];
