import { Random } from "../sim/engine.ts";
import { FAULTS, type FaultName } from "./faults.ts";

export const BACKDROPS = ["api-stall", "etcd-stall", "api-stop", "loss"] as const;
export type Backdrop = (typeof BACKDROPS)[number];

/** Each node by its place: `ELDER`'s daemons last the whole run, so that a leak can show. */
export const NODES = [0, 1, 2] as const;
export const ELDER = 2;

/** A fault of one node, something that is wrong with the whole cluster, or the one during the other. */
export interface Round {
  readonly fault: FaultName | undefined;
  readonly backdrop: Backdrop | undefined;
  readonly victim: (typeof NODES)[number];
  /** The victim is first given the VIP and its share of the Services. */
  readonly isAimed: boolean;
  /** The fault is mended after `ms`, whether or not the others have dealt with it. */
  readonly isBlip: boolean;
  readonly ms: number;
  readonly backdropMs: number;
}

export const KINDS: readonly string[] = [...Object.keys(FAULTS), ...BACKDROPS];

/** The rounds depend on the seed alone. They are dealt like cards, so that every kind comes early and often. */
export function* rounds(seed: number, only: readonly string[] = KINDS): Generator<Round> {
  const random = new Random(seed);
  const backdrops = BACKDROPS.filter((each) => only.includes(each));
  for (;;) {
    const deck = only.map((kind) => ({ kind, key: random.next() })).sort((a, b) => a.key - b.key);
    for (const { kind } of deck) {
      const fault = kind in FAULTS ? (kind as FaultName) : undefined;
      const during = random.chance(0.35) ? random.pick(backdrops) : undefined;
      const spared = fault && "endsDaemons" in FAULTS[fault] ? ELDER : undefined;
      yield {
        fault,
        backdrop: fault ? during : (kind as Backdrop),
        victim: random.pick(NODES.filter((node) => node !== spared)),
        isAimed: fault !== undefined && random.chance(0.7),
        isBlip: random.chance(0.3),
        ms: random.scale(200, 8000),
        backdropMs: fault ? random.scale(200, 12_000) : random.scale(5000, 30_000),
      };
    }
  }
}
