// VRRP's real step function on a fake link, with a kernel that answers probes and ends fences, and a seeded clock.
import { type Ip, ip, type Mac, mac } from "../../src/base/address.ts";
import type { Instance } from "../../src/plan/vrrp/config.ts";
import { instanceWith } from "../../src/plan/vrrp/instance.testing.ts";
import { initial, step, wakeAt } from "../../src/plan/vrrp/machine.ts";
import type { Action, Event, State } from "../../src/plan/vrrp/types.ts";

const NEVER = Number.POSITIVE_INFINITY;
const LATE_EXPIRY_MS = 250;

export function seeded(seed: number): () => number {
  let state = Math.imul(seed + 1, 0x9e3779b1);
  return () => {
    state = (state + 0x6d2b79f5) | 0;
    const mixed = Math.imul(state ^ (state >>> 15), state | 1);
    const more = mixed ^ (mixed + Math.imul(mixed ^ (mixed >>> 7), mixed | 61));
    return ((more ^ (more >>> 14)) >>> 0) / 2 ** 32;
  };
}

export interface Plan extends Partial<Instance> {
  /** As keepalived with higher_prio_send_advert and a refresh: no witness, and an address that never expires. */
  readonly isPlain?: boolean;
}

export class Node {
  readonly source: Ip;
  readonly mac: Mac;
  readonly instance: Instance;
  readonly isPlain: boolean;
  state: State | undefined;
  priority: number;
  heldUntil = -NEVER;
  isPowered = true;
  /** What arrives while the daemon is frozen. */
  queue: Event[] | undefined;
  side = 0;
  isDeaf = false;

  constructor(number: number, { isPlain = false, ...given }: Plan) {
    this.source = ip(`192.0.2.${number}`);
    this.mac = mac(`02:00:00:00:00:0${number}`);
    this.isPlain = isPlain;
    this.instance = instanceWith({ ...given, ...(isPlain && { fenceSeconds: 1e9 }) });
    this.priority = this.instance.priority;
  }
}

export class World {
  readonly nodes: readonly Node[];
  readonly random: () => number;
  now = 0;
  /** Where a client's ARP cache says that the address is. */
  cached: Mac | undefined;
  /** A switch answers broadcasts with this MAC, from its cache. */
  proxied: Mac | undefined;
  readonly arpSent: { readonly node: Node; readonly at: number }[] = [];
  #flights: { readonly at: number; arrive(): void }[] = [];

  constructor(plans: readonly Plan[], seed = 0) {
    this.nodes = plans.map((plan, at) => new Node(at + 1, plan));
    this.random = seeded(seed);
  }

  holders(): Node[] {
    return this.nodes.filter(({ heldUntil }) => heldUntil > this.now);
  }

  start(node: Node): void {
    Object.assign(node, { state: initial([node.instance]), heldUntil: -NEVER, isPowered: true, queue: undefined });
    this.stand(node, "fit");
  }

  stand(node: Node, fitness: "fit" | "fault" | "reluctant"): void {
    const footing = { priority: node.priority, source: node.source, mac: node.isPlain ? undefined : node.mac };
    this.send(node, { kind: "standing", fitness, footings: [footing] });
  }

  powerOff(node: Node): void {
    Object.assign(node, { state: undefined, heldUntil: -NEVER, isPowered: false });
  }

  thaw(node: Node): void {
    const { queue = [] } = node;
    node.queue = undefined;
    for (const event of queue) this.send(node, event);
  }

  send(node: Node, event: Event): void {
    if (node.queue) node.queue.push(event);
    if (node.queue || !node.state) return;
    const { state, effects } = step(node.state, event, this.now);
    node.state = state;
    for (const [, action] of effects) this.#act(node, action);
  }

  /** `watch` is called after everything that happens, the end of a fence included. */
  run(ms: number, watch: () => void = () => {}): void {
    const end = this.now + ms;
    const wakeOf = ({ state, queue }: Node): number => (state && !queue ? wakeAt(state) : NEVER);
    for (let still = 0; this.now < end; still++) {
      const expiries = this.holders().map(({ heldUntil }) => heldUntil);
      const next = Math.min(end, this.#flights[0]?.at ?? NEVER, ...this.nodes.map(wakeOf), ...expiries);
      if (next > this.now) [this.now, still] = [next, 0];
      if (still > 1000) throw new Error(`a step at ${this.now} ms asks to be woken at once, for ever`);
      const due = this.nodes.find((node) => wakeOf(node) <= this.now);
      if ((this.#flights[0]?.at ?? NEVER) <= this.now) this.#flights.shift()?.arrive();
      else if (due) this.send(due, { kind: "tick" });
      watch();
    }
  }

  /** Frames keep their order, as on a switch. */
  #fly(from: Node, arrive: (to: Node) => void): void {
    const at = Math.max(this.#flights.at(-1)?.at ?? 0, this.now + 0.05 + 0.2 * this.random());
    for (const to of this.nodes)
      if (to !== from && to.side === from.side) this.#flights.push({ at, arrive: () => to.isPowered && arrive(to) });
  }

  #act(node: Node, action: Action): void {
    const { intervalMs, fenceSeconds } = node.instance;
    const announce = (mac: Mac): void => {
      this.arpSent.push({ node, at: this.now });
      if (node.side === 0) this.cached = mac;
      this.#fly(node, (to) => to.mac !== mac && this.send(to, { kind: "announcement", at: 0, mac }));
    };
    if (action.kind === "fence") node.heldUntil = this.now + fenceSeconds * 1000 + LATE_EXPIRY_MS * this.random();
    else if (action.kind === "withdraw") node.heldUntil = -NEVER;
    else if (action.kind === "refer") announce(action.mac);
    else if (action.kind === "announce") for (let count = 0; count < action.count; count++) announce(node.mac);
    else if (action.kind === "advert") {
      const heard = { source: node.source, priority: action.priority, intervalMs };
      this.#fly(node, (to) => !to.isDeaf && this.send(to, { kind: "advert", at: 0, heard }));
    } else if (action.kind === "probe") {
      const { proxied } = this;
      const answer = (from: Node, mac: Mac): void =>
        this.#fly(from, (to) => to === node && this.send(node, { kind: "answer", at: 0, mac }));
      this.arpSent.push({ node, at: this.now });
      if (proxied && !action.to)
        this.#flights.push({ at: this.now, arrive: () => this.send(node, { kind: "answer", at: 0, mac: proxied }) });
      this.#fly(node, (to) => to.heldUntil > this.now && (action.to ?? to.mac) === to.mac && answer(to, to.mac));
    }
  }
}
