import type { Ip } from "../../../base/address.ts";
import type { Card } from "../../../proto/beacon.ts";
import { Clock } from "../../ownership/clock.ts";
import { Drains } from "../../ownership/drains.ts";
import { type Timing, timingFor } from "../../ownership/timing.ts";
import type { Time } from "../../ownership/types.ts";
import type { Field } from "../eligibility.ts";
import type { Demand, NodeInfo } from "../types.ts";
import type { Listers, Peer } from "./peer.ts";
import type { Effect, HostFacts, SpeakerConfig } from "./types.ts";

/** What the parts of the speaker share. */
export class Context {
  readonly config: SpeakerConfig;
  readonly timing: Timing;
  readonly clock: Clock;
  readonly drains = new Drains();
  readonly peers = new Map<string, Peer>();
  readonly listers: Listers = new Map();
  effects: Effect[] = [];
  host: HostFacts = { meeting: undefined, gateway: undefined, links: [] };
  demands: ReadonlyMap<Ip, Demand> = new Map();
  nodes: ReadonlyMap<string, NodeInfo> = new Map();
  /** The members that the placer last knew to be alive. */
  roll: readonly Card[] = [];
  card: Card;
  /** The next beacon goes at once, and asks every member for one. */
  rollCall = false;

  constructor(config: SpeakerConfig, now: Time) {
    const { node, preference, fixedLink, vips } = config;
    this.config = config;
    this.timing = timingFor(config.deadAfterMs);
    this.clock = new Clock(now);
    this.card = { node, stage: "out", preference, cutOff: false, fresh: false, links: [], fixedLink, vips };
  }

  readonly emit = (effect: Effect): void => {
    this.effects.push(effect);
  };

  living(): Peer[] {
    return [...this.peers.values()].filter(({ isAlive }) => isAlive);
  }

  field(): Field {
    const cards = [this.card, ...Array.from(this.peers.values(), ({ beacon }) => beacon.card), ...this.roll];
    return { nodes: this.nodes, cards, isDrained: (node) => this.drains.has(node) };
  }
}
