import type { Mac } from "../../src/base/address.ts";
import type { Station } from "./link.ts";
import type { Node } from "./node.ts";
import type { World } from "./world.ts";

/** Begins a fault around one node, and returns the function that ends it. */
export type Fault = (world: World, node: Node) => () => void;

const done = (): void => {};

function blockAll(world: World, what: string, paths: readonly (readonly [Station, Station])[]): () => void {
  world.engine.note(what);
  const mends = paths.map(([from, to]) => world.link.block(from, to));
  return () => {
    world.engine.note(`mended: ${what}`);
    for (const mend of mends) mend();
  };
}

const between = (a: readonly Station[], b: readonly Station[]): (readonly [Station, Station])[] =>
  a.flatMap((one) => b.flatMap((other) => (one === other ? [] : [[one, other] as const, [other, one] as const])));

/** Sets a figure for as long as the fault lasts. */
function raising<Key extends string>(
  of: (world: World, node: Node) => Record<Key, number>,
  key: Key,
  by: readonly [number, number] = [1, 1],
): Fault {
  return (world, node) => {
    const owner = of(world, node);
    // Powers of two add and subtract exactly.
    const amount = 2 ** Math.round(Math.log2(world.engine.random.scale(...by)));
    const whose = Object.is(owner, node) ? ` on ${node.name}` : "";
    world.engine.note(`${key} +${amount}${whose}`);
    owner[key] += amount;
    return () => {
      world.engine.note(`mended: ${key}${whose}`);
      owner[key] -= amount;
      if (Object.is(owner, world.link)) world.link.calmSince = world.engine.now;
    };
  };
}

function toggling(set: (node: Node, faulty: boolean) => void): Fault {
  return (_, node) => {
    set(node, true);
    return () => set(node, false);
  };
}

export const powerLoss = toggling((node, faulty) => {
  node.power(!faulty);
  node.start();
});
export const kill = toggling((node, faulty) => (faulty ? node.kill() : node.start()));
export const stop: Fault = (world, node) => {
  node.order({ kind: "stop" });
  return () => {
    node.start();
    world.engine.after(2000, () => node.start());
  };
};
export const freeze = toggling((node, faulty) => node.freeze(faulty));
export const pause = toggling((node, faulty) => node.pause(faulty));
export const unplug = toggling((node, faulty) => node.relink(faulty ? "no-carrier" : "up"));
export const unnumber = toggling((node, faulty) => node.relink(faulty ? "no-address" : "up"));
export const strip: Fault = (_, node) => {
  node.strip();
  return done;
};
export const changeMac: Fault = (_, node) => {
  node.relink(node.linkState, `${node.mac.startsWith("02") ? "06" : "02"}${node.mac.slice(2)}` as Mac);
  return done;
};
export const move: Fault = ({ nodes, engine }, node) => {
  node.order({ kind: "move", to: engine.random.chance(0.5) ? "" : engine.random.pick(nodes).name });
  return done;
};
export const drain: Fault = ({ nodes, engine }, node) => {
  const order = (drained: boolean): void =>
    engine.random
      .pick(nodes)
      .order({ kind: "drain", drain: { node: node.name, drained, stamp: Math.floor(engine.now) } });
  order(true);
  return () => order(false);
};
export const illness: Fault = ({ engine }, node) => {
  node.illness = engine.random.pick(["down", "degraded"] as const);
  engine.note(`${node.name} is ${node.illness}`);
  return () => {
    engine.note(`${node.name} is well`);
    node.illness = "well";
  };
};

export const cut: Fault = (world, node) =>
  blockAll(world, `${node.name} is cut off`, between([node], world.link.stations));
export const split: Fault = (world, node) => {
  const { stations } = world.link;
  const side = stations.filter((station) => station === node || world.engine.random.chance(0.4));
  const rest = stations.filter((station) => !side.includes(station));
  return blockAll(world, `split off ${side.map(({ name }) => name)}`, between(side, rest));
};
export const partial: Fault = (world, node) => {
  const other = world.engine.random.pick(world.nodes);
  return blockAll(world, `no path between ${node.name} and ${other.name}`, between([node], [other]));
};
export const oneWay: Fault = (world, node) => {
  const { random } = world.engine;
  const others = random.chance(0.5) ? [random.pick(world.nodes)] : world.link.stations;
  const deaf = random.chance(0.5);
  const paths = others.map((other) => (deaf ? ([other, node] as const) : ([node, other] as const)));
  return blockAll(world, `no path ${deaf ? "to" : "from"} ${node.name}, for ${others.map(({ name }) => name)}`, paths);
};
export const portIsolation: Fault = (world) => blockAll(world, "port isolation", between(world.nodes, world.nodes));
export const filter = raising(({ link }) => link, "hellosFiltered");
export const loss = raising(({ link }) => link, "loss", [0.01, 0.5]);
export const lightLoss = raising(({ link }) => link, "loss", [1 / 64, 1 / 64]);
export const delay = raising(({ link }) => link, "extraDelayMs", [2, 500]);
export const duplication = raising(({ link }) => link, "duplication", [0.1, 0.5]);

export const apiDown = raising(({ api }) => api, "down");
export const apiStall = raising(({ api }) => api, "stalled");
export const apiSlow = raising(({ api }) => api, "slowMs", [50, 4000]);
export const apiLost = raising((_, node) => node, "apiFaults");

/** Every server loses its etcd, or is restarted. Each notices, and recovers, at its own moment. */
export const commonOutage: Fault = (world, node) => {
  const { engine, nodes } = world;
  const kind = engine.random.pick(["down", "degraded"] as const);
  const [fallMs, riseMs] = kind === "down" ? [600, 4000] : [3000, 3000];
  const mend = (kind === "down" ? apiDown : apiStall)(world, node);
  const began = engine.now;
  const set = (each: Node, to: Node["illness"]) => (): void => {
    engine.note(`${each.name} is ${to}`);
    each.illness = to;
  };
  for (const each of nodes) engine.after(engine.random.between(0, fallMs), set(each, kind));
  return () => {
    const soonest = Math.max(0, began + fallMs + 1500 - engine.now);
    engine.after(soonest, mend);
    for (const each of nodes) {
      const wellMs = soonest + engine.random.between(0, riseMs);
      engine.after(wellMs, set(each, "well"));
      if (kind !== "down" || wellMs < soonest + 2000) continue;
      // A server that is starting answers 403 for a moment, which passes.
      engine.after(wellMs - 2000, set(each, "well"));
      engine.after(wellMs - 1400, set(each, kind));
    }
  };
};

export const rivalStop: Fault = ({ rival }) => {
  rival.stop();
  return () => rival.start();
};
export const rivalKill: Fault = ({ rival }) => {
  rival.kill();
  return () => rival.start();
};
