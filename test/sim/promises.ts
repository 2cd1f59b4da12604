import { Violation } from "./engine.ts";
import type { Station } from "./link.ts";
import { EXPIRY_SLACK_MS, Node } from "./node.ts";
import type { World } from "./world.ts";

const ARP_PER_SECOND = 15;

/** What a scenario's faults cannot excuse. The promises of every scenario are in `Promises` itself. */
export interface Extra {
  /** Two kernels never have the address at once, whether or not they hear each other. */
  neverTwo?: boolean;
  /** This node keeps the address without a break, and no other ever has it. */
  keeper?: Station;
  arpRate?: boolean;
}

/** Checks the promises after every event. */
export class Promises {
  readonly extra: Extra = {};
  readonly #world: World;
  #reportsAt = 0;

  constructor(world: World) {
    this.#world = world;
  }

  readonly check = (): void => {
    const { link, nodes, engine } = this.#world;
    const { neverTwo, keeper, arpRate } = this.extra;
    let first: Station | undefined;
    for (const station of link.stations) {
      if (arpRate && station.arpSent.length > ARP_PER_SECOND)
        throw new Violation("ARP stays under a switch's limit", station.name);
      if (!station.hasVip) continue;
      if (keeper && station !== keeper)
        throw new Violation("nothing moves", `${station.name} took the address from ${keeper.name}`);
      if (first && neverTwo) throw new Violation("never two holders", `${first.name} and ${station.name}`);
      if (first)
        for (const other of link.stations)
          if (other.hasVip && other.index < station.index) this.#checkPair(other, station);
      station.heldAt = engine.now;
      first ??= station;
    }
    if (keeper && !first) throw new Violation("nothing moves", `${keeper.name} dropped the address`);
    for (const node of nodes) if (node.hasVip) this.#checkHolder(node);
    if (engine.now >= this.#reportsAt) this.#checkReports();
  };

  #checkPair(a: Station, b: Station): void {
    const { link, engine, shape, rival } = this.#world;
    // A process that does not run is the fence's business, and a killed kube-vip's address is beyond us.
    const runs = (station: Station): boolean =>
      station instanceof Node ? station.running && station.machine?.holding === true : rival.running;
    if (!runs(a) || !runs(b) || link.loss > 0 || link.extraDelayMs > 0) return;
    const [forth, back] = [link.openSince(a, b), link.openSince(b, a)];
    const flowingFor = (since: number): number =>
      engine.now - Math.max(since, link.calmSince, a.changedAt, b.changedAt);
    const byHello = a instanceof Node && b instanceof Node && link.hellosFiltered === 0;
    const heard = (sender: Station, since: number): number =>
      flowingFor(Math.max(since, sender instanceof Node ? sender.saidCutOffAt : 0));
    const late = byHello
      ? flowingFor(Math.max(forth, back)) > Math.max(300, shape.deadAfterMs) ||
        Math.max(heard(a, forth), heard(b, back)) > 2500
      : flowingFor(Math.max(forth, back)) > shape.timers.deadlineSeconds * 1000 + 7000;
    if (late) throw new Violation("one holder on a link", `${a.name} and ${b.name} both go on answering`);
  }

  #checkHolder(node: Node): void {
    if (node.clock - node.ranAt > node.config.fenceSeconds * 1000 + EXPIRY_SLACK_MS + 1) {
      throw new Violation("a dead buoy holds no address for long", node.name);
    }
    const overdue = node.clock - node.renewedAt > node.config.fenceSeconds * 1000 + 2;
    if (overdue && node.config.lease?.strict && node.running && node.machine?.holding) {
      throw new Violation("--strict holds only with the Lease", node.name);
    }
    if (node.running && node.linkState === "no-address")
      throw new Violation("a VIP is never the node's address", node.name);
  }

  /** A node may be wrong about the holder for a while, but not for good. */
  #checkReports(): void {
    const { link, nodes, engine, shape } = this.#world;
    this.#reportsAt = engine.now + 1000;

    for (const node of nodes) {
      if (!node.running || engine.now - node.changedAt < 2000) continue;
      const named = node.machine?.report().holder;
      const heldAt = link.stations.find(({ name }) => name === named?.node)?.heldAt ?? 0;
      // The Lease's holder is named on the Lease's word.
      if (!named?.tenure || engine.now - heldAt < 4000 + 10 * shape.deadAfterMs) continue;
      throw new Violation("no silent failure", `${node.name} says that ${named.node} has the address`);
    }
  }

  /** What is still wrong, once the faults have ended; undefined if nothing. */
  unsettled(): string | undefined {
    const { nodes, gateway, api, shape, rival } = this.#world;
    const answering = this.#world.answering();
    const [holder] = answering;
    if (!holder || answering.length > 1) return `the address is on [${answering.map(({ name }) => name)}]`;
    if (gateway.learned !== holder.mac) return `clients do not send to ${holder.name}`;
    if (shape.election !== "link" && api.record?.holder !== holder.name) return `${holder.name} has not got the Lease`;
    if (api.record?.notes.unheard && holder !== rival) return "the Lease still says that members are unheard";
    for (const node of nodes) {
      const report = node.machine?.report();
      if (report?.holder?.node !== holder.name) return `${node.name} does not know that ${holder.name} holds`;
      if (holder !== rival && report.lease?.decides === "unheard") return `${node.name} still goes by the Lease alone`;
      if (node !== holder) continue;
      const fit = nodes.filter(({ illness }) => illness === "well");
      if (fit.length > 0 && !fit.includes(node)) return `${node.name} holds, and is not well`;
      if (report.drained.includes(node.name) && fit.some(({ name }) => !report.drained.includes(name)))
        return `${node.name} holds, and is drained`;
    }
    return undefined;
  }
}
