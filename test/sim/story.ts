import { type Random, Violation } from "./engine.ts";
import type { Fault } from "./faults.ts";
import type { Node } from "./node.ts";
import { type Extra, Promises } from "./promises.ts";
import type { World } from "./world.ts";

/** Two Leases' worth, with the longest back-off and the wait after a common outage. */
const SETTLE_MS = 50_000;
const STABLE_MS = 1000;

/** The verbs of a scenario. */
export class Story {
  readonly world: World;
  readonly random: Random;
  readonly #promises: Promises;

  constructor(world: World) {
    this.world = world;
    this.random = world.engine.random;
    this.#promises = new Promises(world);
  }

  promise(extra: Extra): void {
    Object.assign(this.#promises.extra, extra);
  }

  wait(ms: number): void {
    this.world.engine.run(ms, this.#promises.check);
  }

  /** All at once, or some while apart. */
  startAll(): void {
    const spreadMs = this.random.pick([0, 20, 1500]);
    for (const node of this.world.nodes) this.world.engine.after(this.random.between(0, spreadMs), () => node.start());
    this.wait(spreadMs + 1);
  }

  /** Starts every node, and returns the holder once all is quiet. */
  settled(): Node {
    this.startAll();
    this.settle();
    return this.world.holder() as Node;
  }

  other(than: Node): Node {
    return this.random.pick(this.world.nodes.filter((node) => node !== than));
  }

  during(fault: Fault, node: Node | undefined, ms: number): void {
    const mend = fault(this.world, node as Node);
    this.wait(ms);
    mend();
  }

  /** Overlapping faults, aimed at the holder as often as not. Returns when all have ended. */
  storm(faults: readonly Fault[], among?: readonly Node[], most = 7): void {
    const { world, random } = this;
    const spanMs = random.scale(1000, 10_000);
    let endMs = 0;
    for (let count = Math.ceil(random.between(0, most)); count > 0; count--) {
      const [atMs, forMs] = [random.between(0, spanMs), random.scale(20, 12_000)];
      endMs = Math.max(endMs, atMs + forMs);
      world.engine.after(atMs, () => {
        const node = (among === undefined && random.chance(0.5) && world.holder()) || random.pick(among ?? world.nodes);
        world.engine.after(forMs, random.pick(faults)(world, node));
      });
    }
    this.wait(endMs + 1);
  }

  expect(promise: string, holds: boolean): void {
    if (!holds) throw new Violation(promise, `the address is on [${this.world.answering().map(({ name }) => name)}]`);
  }

  /** After `ms`, this node alone has the address. */
  expectHolder(promise: string, node: Node, ms: number): void {
    this.wait(ms);
    const answering = this.world.answering();
    this.expect(promise, answering.length === 1 && answering[0] === node);
  }

  expectMove(promise: string, from: Node, withinMs: number): Node {
    const successor = (): Node | undefined => this.world.nodes.find((node) => node !== from && node.hasVip);
    for (let left = withinMs; left > 0 && !successor(); left -= 50) this.wait(Math.min(50, left));
    this.expect(promise, successor() !== undefined);
    return successor() as Node;
  }

  /** Waits until one well node holds the address, everyone knows it, and that lasts. */
  settle(): void {
    let goodMs = 0;
    for (let ms = 0; goodMs < STABLE_MS; ms += 500) {
      // A supervisor: an order to stop may have waited behind a pause.
      for (const node of this.world.nodes) node.start();
      this.wait(500);
      const wrong = this.#promises.unsettled();
      goodMs = wrong === undefined ? goodMs + 500 : 0;
      if (wrong !== undefined && ms > SETTLE_MS) throw new Violation("the address comes back", wrong);
    }
  }
}
