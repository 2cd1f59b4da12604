import type { Ip } from "../../base/address.ts";
import { remembering } from "../../base/remember.ts";
import type { Card } from "../../proto/beacon.ts";
import {
  byStanding,
  type Candidate,
  type Field,
  firstInLine,
  inSuccession,
  isCandidate,
  type Judge,
  judge,
} from "./eligibility.ts";
import type { Sighting } from "./members.ts";
import { beats, type Demand, later, type Placing, type Tenure } from "./types.ts";

/** Members that hear each other settle things well within this. What is left after it is the placer's to do. */
const PATIENCE_MS = 1500;

/** What the placer's own node hears. */
export interface Hearing {
  sighting(node: string): Sighting;
  holderOf(address: Ip): Tenure | undefined;
  highestClaim(address: Ip): number;
}

export interface Scene {
  readonly demands: ReadonlyMap<Ip, Demand>;
  readonly field: Field;
  /** The members that are heard, or that renew their Leases. */
  readonly living: readonly Card[];
  readonly link: Hearing;
  /** The node on which kube-vip had it. */
  formerHost(address: Ip): string | undefined;
  /** kube-vip still has it. */
  isCeded(address: Ip): boolean;
  /** It is announced by route alone, and so has no one holder. */
  isRouted?(demand: Demand): boolean;
}

class Loads {
  readonly #counts = new Map<string, number>();

  of(node: string): number {
    return this.#counts.get(node) ?? 0;
  }

  shift(from: string | undefined, to: string): void {
    if (from !== undefined) this.#counts.set(from, this.of(from) - 1);
    this.#counts.set(to, this.of(to) + 1);
  }

  /** Of equals, the one that holds least, and of those the first. */
  lightest(equals: readonly Candidate[]): Candidate | undefined {
    return equals.reduce<Candidate | undefined>(
      (best, each) => (!best || this.of(each.node) < this.of(best.node) ? each : best),
      undefined,
    );
  }
}

/** The candidates of the best standing. */
function foremost(cards: readonly Card[], verdictOn: Judge): Candidate[] {
  const ranked = ready(cards).map(verdictOn).filter(isCandidate).sort(byStanding);
  return ranked.filter((each) => byStanding(each, ranked[0] ?? each) === 0);
}

/** A scene, with what would otherwise be worked out again for every address. */
interface Survey extends Scene {
  readonly present: ReadonlyMap<string, Card>;
  foremost(verdictOn: Judge): readonly Candidate[];
}

const ready = (cards: readonly Card[]): Card[] => cards.filter(({ stage }) => stage === "ready");

/** Gives each address a first holder, and a new one where the link has not. It moves nothing for balance. */
export class Placement {
  /** What has been decided, until the Services show it or something later. */
  readonly decided = new Map<Ip, Placing>();
  /** When to plan again even if nothing changes. */
  wakeAt = Number.POSITIVE_INFINITY;
  #amissSince = new Map<Ip, number>();

  plan(scene: Scene, now: number): void {
    const loads = new Loads();
    const survey: Survey = {
      ...scene,
      present: new Map(scene.living.flatMap((card) => (card.stage === "out" ? [] : [[card.node, card]]))),
      foremost: remembering((verdictOn: Judge) => foremost(scene.living, verdictOn)),
    };
    const tenures: [Demand, Tenure | undefined][] = [];
    for (const [address, placing] of this.decided) {
      const demand = scene.demands.get(address);
      const heard = scene.link.holderOf(address);
      // A holder that was only slow keeps the address, if the decision against it is not written yet.
      if (!demand || (heard && placing.cause === "released") || !beats(placing, later<Tenure>(demand.placing, heard)))
        this.decided.delete(address);
    }
    for (const demand of scene.demands.values()) {
      const tenure =
        this.decided.get(demand.address) ?? later<Tenure>(demand.placing, scene.link.holderOf(demand.address));
      tenures.push([demand, tenure]);
      if (tenure) loads.shift(undefined, tenure.holder);
    }

    const amissSince = new Map<Ip, number>();
    this.wakeAt = Number.POSITIVE_INFINITY;
    for (const [demand, tenure] of tenures) {
      const { address } = demand;
      const next = betterPlace(demand, tenure, survey, loads);
      if (!next) continue;
      const since = this.#amissSince.get(address) ?? now;
      if (tenure?.holder && next.holder && now < since + PATIENCE_MS) {
        amissSince.set(address, since);
        this.wakeAt = Math.min(this.wakeAt, since + PATIENCE_MS);
      } else {
        this.decided.set(address, {
          ...next,
          claim: Math.max(tenure?.claim ?? 0, scene.link.highestClaim(address)) + 1,
          pinned: false,
        });
        loads.shift(tenure?.holder, next.holder);
      }
    }
    this.#amissSince = amissSince;
  }
}

/** Why a holder should lose the address, if it should. `best` is as good a candidate as any that is ready. */
function causeToMove(
  { address, placing }: Demand,
  tenure: Tenure,
  verdictOn: Judge,
  best: Candidate,
  { present, link }: Survey,
): string | undefined {
  const card = present.get(tenure.holder);
  const holder = card && verdictOn(card);
  if (!isCandidate(holder)) return card ? "ineligible" : "holder-lost";
  // A decision that waits for its turn to be written is one that its holder has not heard of.
  const isTold = !beats(tenure, placing);
  if (isTold && !link.holderOf(address) && "card" in (link.sighting(tenure.holder) ?? {})) return "released";
  if (best.handicap < holder.handicap) return holder.card.cutOff ? "cut-off" : "drained";
  return !tenure.pinned && byStanding(best, holder) < 0 ? "preferred" : undefined;
}

function betterPlace(
  demand: Demand,
  tenure: Tenure | undefined,
  scene: Survey,
  loads: Loads,
): Pick<Placing, "holder" | "cause"> | undefined {
  const { address } = demand;
  if (scene.isCeded(address)) return tenure?.holder ? { holder: "", cause: "ceded" } : undefined;
  if (scene.isRouted?.(demand)) return tenure?.holder === "" ? undefined : { holder: "", cause: "routed" };
  const verdictOn = judge(demand, scene.field);
  const equals = scene.foremost(verdictOn);
  if (!equals[0]) return undefined;
  const cause = tenure?.holder ? causeToMove(demand, tenure, verdictOn, equals[0], scene) : "placed";
  if (!cause) return undefined;
  const formerHost = tenure?.holder ? undefined : scene.formerHost(address);
  const least = loads.of(loads.lightest(equals)?.node ?? "");
  const best =
    equals.find(({ node }) => node === formerHost) ??
    firstInLine(
      address,
      equals.filter(({ node }) => loads.of(node) === least),
    );
  return best && { holder: best.node, cause };
}

/** The moves after which no address could go to an equal node that holds two fewer. */
export function rebalance(
  holders: ReadonlyMap<Demand, string>,
  field: Field,
  living: readonly Card[],
): Map<Ip, string> {
  const loads = new Loads();
  for (const holder of holders.values()) loads.shift(undefined, holder);
  const choices = Array.from(holders, ([demand, holder]) => ({
    address: demand.address,
    from: holder,
    to: holder,
    ranked: inSuccession(demand.address, foremost(living, judge(demand, field))),
  }));
  // Each move lowers the sum of the squared loads, so this ends. The fullest give first, which spares moves.
  for (;;) {
    let moved = false;
    for (const level of [...new Set(choices.map(({ to }) => loads.of(to)))].sort((a, b) => b - a)) {
      for (const choice of choices) {
        const best = loads.of(choice.to) === level ? loads.lightest(choice.ranked) : undefined;
        if (!best || loads.of(best.node) + 1 >= level) continue;
        loads.shift(choice.to, best.node);
        choice.to = best.node;
        moved = true;
      }
      if (moved) break;
    }
    if (!moved) return new Map(choices.flatMap(({ address, from, to }) => (from === to ? [] : [[address, to]])));
  }
}
