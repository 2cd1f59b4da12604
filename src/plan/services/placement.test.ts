import fc from "fast-check";
import { expect, test } from "vitest";
import { type Ip, ip } from "../../base/address.ts";
import { firstInLine, inSuccession, isCandidate, judge } from "./eligibility.ts";
import { Placement } from "./placement.ts";

const card = (node: string, own = "10.0.0.200", more = {}) => ({
  node,
  stage: "ready",
  preference: 100,
  cutOff: false,
  fixedLink: false,
  links: [{ name: "eth0", addresses: [{ ip: ip(own), prefix: 24 }] }],
  ...more,
});
const demand = (address: string, more = {}) => ({ address: ip(address), services: [], ports: [], ...more });
const fieldOf = (cards) => ({ nodes: new Map(), cards, isDrained: () => false });
const ADDRESS = ip("10.0.0.1");

function placing() {
  const living = [card("a"), card("b")];
  const placement = new Placement();
  const plan = (now: number, recorded?, heard?) => {
    const link = { sighting: () => ({ card: living[0] }), holderOf: () => heard, highestClaim: () => 0 };
    const demands = new Map([[ADDRESS, demand(ADDRESS, { placing: recorded })]]);
    placement.plan({ demands, field: fieldOf(living), living, link, formerHost() {}, isCeded: () => false }, now);
    return placement.decided.get(ADDRESS);
  };
  return plan;
}

test("a decision stands for however long it waits to be written", () => {
  const plan = placing();
  const first = plan(0);
  expect(first).toMatchObject({ cause: "placed", claim: 1 });
  expect([plan(1000), plan(10_000), plan(60_000)]).toEqual([first, first, first]);
});

test("a holder that is slow to take its address keeps it, if the move is not written yet", () => {
  const plan = placing();
  const recorded = plan(0);
  plan(100, recorded);
  expect(plan(2000, recorded)).toMatchObject({ cause: "released", claim: 2 });
  expect(plan(2100, recorded, recorded)).toBeUndefined();
});

test("sharing verdicts between addresses changes none, and the first in line heads the succession", () => {
  const subnet = fc.nat(2);
  const cards = fc.array(fc.tuple(subnet, fc.constantFrom(50, 100), fc.boolean()), { minLength: 1, maxLength: 6 });
  const advert = (links: string[]) => ({ name: "", nodeSelectors: [], serviceSelectors: [], links, preferences: [] });
  const [eth0, eth1] = [advert(["eth0"]), advert(["eth1"])];
  const asks = fc.record({
    only: fc.constantFrom(undefined, [], ["n0"], ["n1", "n2"]),
    link: fc.constantFrom(undefined, "eth0", "eth1"),
    adverts: fc.constantFrom(undefined, [], [eth0], [eth1]),
  });
  const property = fc.property(cards, fc.array(fc.tuple(subnet, fc.nat(99), asks)), (shapes, wishes) => {
    const all = shapes.map(([net, preference, cutOff], at) =>
      card(`n${at}`, `10.0.${net}.200`, { preference, cutOff }),
    );
    const shared = fieldOf(all);
    for (const [net, host, more] of wishes) {
      const wanted = demand(`10.0.${net}.${host}`, more);
      const verdicts = all.map(judge(wanted, shared));
      expect(verdicts).toEqual(all.map(judge(wanted, fieldOf(all))));
      const address: Ip = wanted.address;
      expect(firstInLine(address, verdicts.filter(isCandidate))).toBe(inSuccession(address, verdicts)[0]);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 100 });
});
