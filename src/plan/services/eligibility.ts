import type { Ip } from "../../base/address.ts";
import { holding, type Range, subnet } from "../../base/range.ts";
import { remembering } from "../../base/remember.ts";
import { matches, matchesAny } from "../../base/selector.ts";
import type { Card, CardLink } from "../../proto/beacon.ts";
import type { Advert, Demand, NodeInfo } from "./types.ts";

/** What every node knows alike, so that all of them put the candidates in the same order. It is of one moment. */
export interface Field {
  readonly nodes: ReadonlyMap<string, NodeInfo>;
  /** Of every member that is known, dead ones too. */
  readonly cards: readonly Card[];
  isDrained(node: string): boolean;
}

export type Refusal = NonNullable<NodeInfo["barred"]> | "no-pod" | "not-selected" | "no-link" | "other-subnet";

export interface Candidate {
  readonly node: string;
  readonly card: Card;
  readonly link: string;
  /** Above 0 if it should hold an address only when no other can: drained, cut off, leaving. */
  readonly handicap: number;
  /** An advertisement's weights, then the node's own preference. */
  readonly favour: number;
}

const subnets = new WeakMap<CardLink, readonly Range[]>();

function subnetsOf(link: CardLink): readonly Range[] {
  const known = subnets.get(link);
  if (known) return known;
  const ranges = link.addresses.map(({ ip, prefix }) => subnet(ip, prefix));
  subnets.set(link, ranges);
  return ranges;
}

export type Judge = (card: Card) => Candidate | Refusal;

/** Addresses on the same subnets that ask the same get the same verdicts, so the work does not grow with both counts. */
class Bench {
  readonly #field: Field;
  readonly #subnets: readonly Range[];
  readonly #adverts: Advert[] = [];
  readonly #judges = new Map<string, Judge>();

  constructor(field: Field) {
    const all = field.cards.flatMap(({ links }) => links.flatMap(subnetsOf));
    this.#field = field;
    this.#subnets = [...new Map(all.map((each) => [`${each.family} ${each.first} ${each.last}`, each])).values()];
  }

  judgeFor(demand: Demand): Judge {
    const { address, adverts, only, link = "" } = demand;
    const isIn = holding(address);
    let kind = "";
    for (let at = 0; at < this.#subnets.length; at++) if (isIn(this.#subnets[at] as Range)) kind += `${at},`;
    if (adverts || only || link) kind += JSON.stringify([adverts?.map((each) => this.#numberOf(each)), only, link]);
    let known = this.#judges.get(kind);
    if (!known) {
      known = remembering(judgeAfresh(demand, this.#field), Number.POSITIVE_INFINITY);
      this.#judges.set(kind, known);
    }
    return known;
  }

  #numberOf(advert: Advert): number {
    return this.#adverts.includes(advert) ? this.#adverts.indexOf(advert) : this.#adverts.push(advert) - 1;
  }
}

const benches = new WeakMap<Field, Bench>();

/** Judges nodes for one address. In one field, addresses that are alike get the very same function. */
export function judge(demand: Demand, field: Field): Judge {
  const bench = benches.get(field);
  if (bench) return bench.judgeFor(demand);
  benches.set(field, new Bench(field));
  return judge(demand, field);
}

function judgeAfresh(demand: Demand, field: Field): Judge {
  const isIn = holding(demand.address);
  const isAttached = (link: CardLink): boolean => subnetsOf(link).some(isIn);
  // Where no node is on its subnet, a router must be sending it to their link.
  const needsSubnet = field.cards.some(({ links }) => links.some(isAttached));
  return (card) => {
    const { node } = card;
    const { labels = {}, barred } = field.nodes.get(node) ?? {};
    if (barred) return barred;
    const adverts = demand.adverts?.filter(({ nodeSelectors }) => matchesAny(nodeSelectors, labels));
    if (adverts?.length === 0) return "not-selected";
    if (demand.only && !demand.only.includes(node)) return "no-pod";

    const advertised = adverts?.every(({ links }) => links.length > 0)
      ? adverts.flatMap(({ links }) => links)
      : undefined;
    const names = demand.link ? [demand.link] : advertised;
    const links = names
      ? card.links.filter(({ name }) => names.includes(name))
      : card.links.slice(0, card.fixedLink ? 1 : undefined);
    // A link that is named may be a VLAN on which the node has no address.
    const isNamed = names !== undefined || card.fixedLink;
    const link =
      links.find(isAttached) ?? links.find(({ addresses }) => !needsSubnet || (isNamed && addresses.length === 0));
    if (!link) return links.length === 0 ? "no-link" : "other-subnet";

    const preferences = adverts?.flatMap((advert) => advert.preferences) ?? [];
    const weight = preferences.reduce((sum, each) => sum + (matches(each.selector, labels) ? each.weight : 0), 0);
    const handicap = 4 * Number(card.stage === "leaving") + 2 * Number(card.cutOff) + Number(field.isDrained(node));
    return { node, card, link: link.name, handicap, favour: weight * 256 + card.preference };
  };
}

export function isCandidate(verdict: Candidate | Refusal | undefined): verdict is Candidate {
  return typeof verdict === "object";
}

/** Below 0 if `a` has the better right to an address, and 0 between equals. */
export function byStanding(a: Candidate, b: Candidate): number {
  return a.handicap - b.handicap || b.favour - a.favour;
}

function fnv(start: number, text: string): number {
  let sum = start;
  for (let at = 0; at < text.length; at++) sum = Math.imul(sum ^ text.charCodeAt(at), 0x01000193);
  return sum;
}

/** 32-bit FNV-1a, then MurmurHash3's finaliser, since names and addresses differ only in their last characters. */
function lot(node: string, address: Ip): number {
  let sum = fnv(fnv(fnv(0x811c9dc5, node), "#"), address);
  sum = Math.imul(sum ^ (sum >>> 16), 0x85ebca6b);
  sum = Math.imul(sum ^ (sum >>> 13), 0xc2b2ae35);
  return (sum ^ (sum >>> 16)) >>> 0;
}

/** The order of succession. Equals draw lots for each address, which spreads a dead node's over the rest. */
export function inSuccession(address: Ip, verdicts: readonly (Candidate | Refusal)[]): Candidate[] {
  return verdicts
    .filter(isCandidate)
    .map((candidate) => ({ candidate, lot: lot(candidate.node, address) }))
    .sort(
      (a, b) => byStanding(a.candidate, b.candidate) || a.lot - b.lot || (a.candidate.node < b.candidate.node ? -1 : 1),
    )
    .map(({ candidate }) => candidate);
}

/** The head of `inSuccession`, without the sorting. */
export function firstInLine(address: Ip, candidates: readonly Candidate[]): Candidate | undefined {
  let first: Candidate | undefined;
  let firstLot = 0;
  for (const each of candidates) {
    const standing = first ? byStanding(each, first) : -1;
    if (standing > 0) continue;
    const drawn = lot(each.node, address);
    if ((standing || drawn - firstLot || (each.node < (first?.node ?? "") ? -1 : 1)) > 0) continue;
    first = each;
    firstLot = drawn;
  }
  return first;
}
