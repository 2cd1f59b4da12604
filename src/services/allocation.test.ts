import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { type Ip, ip } from "../base/address.ts";
import { ipFromNumber } from "../base/range.ts";
import { finish } from "../base/steps.ts";
import { allocate } from "../plan/services/allocate.ts";
import { addressesOf, numbered, useOf } from "../plan/services/pools.ts";
import { allocated, type Cluster, type Draft, snapshotOf } from "./cluster.testing.ts";

/** The outcome is each Service's addresses and problem, with `10.0.0` and `fd00` left out. */
type Row = [name: string, cluster: Cluster, oldestFirst: Draft[], outcome: string];

function rules(title: string, rows: Row[]): void {
  describe(title, () => {
    test.each(rows)("%s", (_, cluster, drafts, outcome) => {
      const each = allocated(cluster, drafts).map(({ has, problem }) =>
        [...has, ...(problem ? [problem] : [])].join(" "),
      );
      expect(each.join(", ").replace(/10\.0\.0|fd00/g, "")).toBe(outcome);
    });
  });
}

const [A1, A2, A3, A9] = ["10.0.0.1", "10.0.0.2", "10.0.0.3", "10.0.0.9"] as const;
const TWO = { flag: "10.0.0.1-10.0.0.2" };
const BOTH = { flag: "10.0.0.1-10.0.0.2,fd00::/64" };
const SHARED = { map: { "range-global": "10.0.0.1-10.0.0.9", "allow-share-global": "true" } };
const V6 = { ipFamilies: ["IPv6"] };
const PREFER = { ipFamilies: ["IPv4", "IPv6"], ipFamilyPolicy: "PreferDualStack" };
const REQUIRE = { ...PREFER, ipFamilyPolicy: "RequireDualStack" };
const LOCAL = { externalTrafficPolicy: "Local" };
const OTHER = { loadBalancerClass: "other" };
const one = (address: string, more = {}) => ({ addresses: [`${address}/32`], ...more });
const limited = (address: string, serviceAllocation: object) => one(address, { serviceAllocation });
const wants = (address: string, prefix = "metallb.io") => ({ [`${prefix}/loadBalancerIPs`]: address });

const most = (limits: Cluster["limits"], cluster: Cluster = { flag: "10.0.0.0/28,fd00::/64" }) => ({
  ...cluster,
  limits,
});

// biome-ignore format: a table reads best with one row on a line
rules("limits", [
  ["the youngest Service is refused", most({ services: 2 }), [{}, {}, {}], ".1, .2, too-many-services"],
  ["also one that asks", most({ services: 1 }), [{ has: [A1] }, { asks: A2 }], ".1, too-many-services"],
  ["also one that would share", most({ services: 1 }), [{ key: "k" }, { key: "k", port: 81 }], ".1, too-many-services"],
  ["those past it keep what they have", most({ services: 1, addresses: 1 }), [{}, { has: [A1] }, { has: [A2] }], "too-many-services, .1, .2"],
  ["and what is on its way to them", most({ services: 1, addresses: 1 }), [{ has: [A1] }, { given: [A2] }], ".1, .2"],
  ["and may change it", most({ services: 1, addresses: 1 }), [{ has: [A1] }, { has: [A2], asks: A9 }], ".1, .9"],
  ["one that is refused otherwise takes no room", most({ services: 1 }), [{ pool: "none" }, {}], "unknown-pool, .1"],
  ["nor does another class's", most({ services: 1 }), [{ has: [A1], spec: OTHER }, {}], ", .2"],
  ["two families are one Service", most({ services: 1 }), [{ spec: REQUIRE }], ".1 ::1"],
  ["and two addresses", most({ addresses: 3 }), [{ spec: REQUIRE }, { spec: REQUIRE }, {}], ".1 ::1, too-many-addresses, .2"],
  ["a shared address counts once", most({ addresses: 1 }, SHARED), [{}, { port: 81 }, {}], ".1, .1, too-many-addresses"],
  ["a second family that is only preferred waits quietly", most({ addresses: 1 }), [{ has: [A1], spec: PREFER }], ".1"],
]);

// biome-ignore format: a table reads best with one row on a line
rules("pools from flags", [
  ["the oldest is served first", TWO, [{}, {}, {}], ".1, .2, pool-full"],
  ["none", {}, [{}], "no-pool"],
  ["in the order given, or by name", { flag: `${A9},b=${A1},c=${A2}` }, [{ pool: "c" }, {}, {}], ".2, .9, .1"],
  [".255 and .0 are passed over", { flag: "10.0.0.254-10.0.1.1" }, [{}, {}], ".254, 10.0.1.1"],
  ["so are nodes' and reserved addresses", { flag: "10.0.0.0/28", forbidden: [A1], reserved: [A2] }, [{}], ".3"],
  ["overlapping pools give an address once", { flag: `${A1},${A1},b=10.0.0.0/30` }, [{}, {}], ".1, .2"],
]);

// biome-ignore format: a table reads best with one row on a line
rules("kube-vip's ConfigMap", [
  ["a namespace's CIDR beats the global one", { map: { "cidr-a": `${A9}/32`, "cidr-global": `${A1}/32` } }, [{}, { ns: "b" }], ".9, .1"],
  ["a full pool does not fall through", { map: { "cidr-a": `${A9}/32`, "cidr-global": `${A1}/32` } }, [{}, {}], ".9, pool-full"],
  ["a global CIDR beats a namespace's range", { map: { "range-a": `${A9}-${A9}`, "cidr-global": `${A1}/32` } }, [{}], ".1"],
  ["a namespace's range beats the global one", { map: { "range-a": `${A9}-${A9}`, "range-global": `${A1}-${A2}` } }, [{}, { ns: "b" }], ".9, .1"],
  ["another namespace's pool is closed", { map: { "cidr-b": `${A1}/32` } }, [{}, { pool: "cidr-b" }], "no-pool, pool-forbids"],
  ["a namespace may end in -global", { ...TWO, map: { "cidr-eu-global": `${A9}/32` } }, [{ ns: "eu-global" }, {}], ".9, .1"],
  ["lowest first, however listed", { map: { "range-global": `${A9}-${A9},${A1}-${A2}` } }, [{}, {}, {}], ".1, .2, .9"],
  ["search-order", { map: { "range-global": `${A9}-${A9},${A1}-${A2}`, "search-order": "desc" } }, [{}, {}], ".9, .2"],
  ["a CIDR's ends are given out", { map: { "cidr-global": "10.0.0.4/30" } }, [{}], ".4"],
  ["skip-end-ips-in-cidr", { map: { "cidr-global": "10.0.0.4/30,10.0.0.16/31", "skip-end-ips-in-cidr": "true" } }, [{}, {}, {}], ".5, .6, .16"],
  ["which first joins halves", { map: { "cidr-global": "10.0.0.12/30,10.0.0.8/30", "skip-end-ips-in-cidr": "true" } }, [{}, {}, {}, {}], ".9, .10, .11, .12"],
  ["families mix", { map: { "cidr-global": `fd00::/64, ${A1}/32` } }, [{ spec: REQUIRE }], ".1 ::1"],
  ["allow-share fills an address port by port", SHARED, [{}, { port: 81 }, {}, { port: 82, ns: "b" }], ".1, .1, .2, .1"],
  ["a namespace may stay out of that", { map: { ...SHARED.map, "allow-share-b": "false" } }, [{ ns: "b", asks: A1, has: [A1] }, { port: 81 }, { ns: "b", port: 82 }], ".1, .2, .3"],
  ["0.0.0.0/32 leaves it to DHCP", { map: { "cidr-global": "0.0.0.0/32" } }, [{}, { has: [A1] }], "to-be-leased, .1"],
  ["a bad entry spoils no other", { map: { "cidr-global": `oops,${A1}/32`, "cidr-b": "", "cidr-c": "128.0.0.0/1" } }, [{ ns: "b" }, { ns: "c" }, {}], "bad-pool, bad-pool, .1"],
]);

// biome-ignore format: a table reads best with one row on a line
rules("MetalLB's pools", [
  ["by priority, 0 last, then the unlimited", { metallb: { a: one(A9), b: limited(A3, {}), c: limited(A2, { priority: 20 }), d: limited(A1, { priority: 3 }) } }, [{}, {}, {}, {}], ".1, .2, .3, .9"],
  ["autoAssign false", { metallb: { p: { addresses: [`${A1} - ${A2}`], autoAssign: false } } }, [{}, { pool: "p" }, { notes: wants(A1) }], "no-pool, .2, .1"],
  ["avoidBuggyIPs", { metallb: { a: { addresses: ["10.0.0.0/31"] }, b: { addresses: ["10.0.1.0/31"], avoidBuggyIPs: true } } }, [{ pool: "a" }, { pool: "b" }], ".0, 10.0.1.1"],
  ["namespaces, united with their selectors", { metallb: { p: { addresses: ["10.0.0.4/30"], serviceAllocation: { namespaces: ["a"], namespaceSelectors: [{ matchLabels: { t: "x" } }] } } }, namespaces: { b: { t: "x" }, c: {} } }, [{}, { ns: "b" }, { ns: "c" }, { ns: "unknown" }], ".4, .5, no-pool, no-pool"],
  ["and serviceSelectors too", { metallb: { p: limited(A1, { namespaces: ["a"], serviceSelectors: [{ matchExpressions: [{ key: "t", operator: "Exists" }] }] }) } }, [{}, { ns: "b", labels: { t: "" } }, { labels: { t: "" } }], "no-pool, no-pool, .1"],
  ["a named pool has no fallback", { metallb: { p: one(A1), q: one(A2) } }, [{ pool: "p" }, { pool: "p" }, { pool: "r" }], ".1, pool-full, unknown-pool"],
  ["the old prefix works, and the new wins even when empty", { metallb: { p: one(A1), q: one(A2) } }, [{ notes: { "metallb.universe.tf/address-pool": "q" } }, { notes: { "metallb.universe.tf/address-pool": "r", "metallb.io/address-pool": "" } }], ".2, .1"],
  ["a name that --pool has too", { ...TWO, metallb: { default: one(A9) } }, [{ pool: "default", has: [A9] }, { pool: "default" }], ".9, .1"],
  ["a bad pool beside a good one", { metallb: { bad: { addresses: [`${A2}-${A1}`] }, good: one(A3) } }, [{ pool: "bad" }, {}], "bad-pool, .3"],
]);

// biome-ignore format: a table reads best with one row on a line
rules("requests", [
  ["each way of asking, also outside the pools", {}, [{ asks: ` ${A1} ` }, { notes: wants(A2) }, { notes: wants(A3, "metallb.universe.tf") }, { spec: { loadBalancerIP: A9 } }], ".1, .2, .3, .9"],
  ["an annotation beats the spec", {}, [{ asks: A1, spec: { loadBalancerIP: A9 } }], ".1"],
  ["a younger request beats an older pick", TWO, [{}, { asks: A1 }], ".2, .1"],
  ["a changed request renumbers", TWO, [{ has: [A1], asks: A9 }], ".9"],
  ["outside the named pool", TWO, [{ asks: A9, pool: "default" }], "bad-request"],
  ["in the wrong family", BOTH, [{ asks: "fd00::5" }], "bad-request"],
  ["a node's address, and the API's VIP", { forbidden: [A1], reserved: [A2] }, [{ asks: A1 }, { asks: A2 }], "address-taken, .2"],
  ["bad ones hold up nobody", TWO, [{ asks: "10.0.0.256" }, { asks: "127.0.0.1" }, { asks: "::" }, { asks: "example" }, {}], "bad-request, bad-request, bad-request, bad-request, .1"],
  ["a typing mistake costs no address", TWO, [{}, { has: [A1], asks: "10.0.0.l1" }, { has: [A9], pool: "defualt" }], ".2, .1 bad-request, .9"],
  ["only requests, where another allocates", { ...TWO, picks: false }, [{}, { asks: A2 }, { has: [A9] }], "not-allocated, .2, .9"],
  ["its own external IP is no obstacle, even when shared", {}, [{ asks: A1, spec: { externalIPs: [A1] } }, { asks: A1, port: 81, spec: { externalIPs: [A1] } }], ".1, .1"],
]);

// biome-ignore format: a table reads best with one row on a line
rules("families", [
  ["IPv6 leaves out the routers' anycast address", BOTH, [{ spec: V6 }], "::1"],
  ["the order follows ipFamilies", BOTH, [{ spec: { ...PREFER, ipFamilies: ["IPv6", "IPv4"] } }], "::1 .1"],
  ["Prefer takes what there is, and Require nothing", TWO, [{ spec: REQUIRE }, { spec: PREFER }], "no-pool, .1"],
  ["one pool with both is preferred", { flag: `${A1},b=${A2},fd00::9` }, [{ spec: PREFER }], ".2 ::9"],
  ["else two will do", { flag: `${A1},b=fd00::9` }, [{ spec: REQUIRE }], ".1 ::9"],
  ["a family is added or dropped alone", BOTH, [{ has: [A9], spec: PREFER }, { has: [A2, "fd00::7"] }], ".9 ::1, .2"],
  ["one family asked for, and one picked", BOTH, [{ asks: "FD00:0::7", spec: REQUIRE }], ".1 ::7"],
]);

// biome-ignore format: a table reads best with one row on a line
rules("sharing", [
  ["by key", TWO, [{ key: "k" }, { key: "k", port: 81 }, { key: "j", port: 82 }], ".1, .1, .2"],
  ["one port in two protocols", TWO, [{ key: "k" }, { key: "k", spec: { ports: [{ port: 80, protocol: "UDP" }] } }], ".1, .1"],
  ["a clash gets its own address, unless it insists", TWO, [{ key: "k", has: [A1] }, { key: "k" }, { key: "k", asks: A1 }], ".1, .2, sharing-clash"],
  ["kube-vip's way is to name one address", {}, [{ asks: A1 }, { asks: A1, port: 81, ns: "b" }], ".1, .1"],
  ["MetalLB's needs a key", { metallb: { p: one(A2) } }, [{ notes: wants(A1) }, { notes: wants(A1), port: 81 }, { asks: A2 }, { asks: A2, port: 81 }], ".1, address-taken, .2, address-taken"],
  ["Local needs the same pods", {}, [{ asks: A1, spec: LOCAL }, { asks: A1, port: 81, spec: LOCAL }, { asks: A1, port: 82, spec: { ...LOCAL, selector: { app: "db" } } }, { asks: A1, port: 83 }], ".1, .1, sharing-clash, .1"],
  ["a later clash is told, and takes nothing", TWO, [{ key: "k", has: [A1] }, { key: "k", has: [A1] }], ".1, .1 sharing-clash"],
  ["the address stays with the last to go", TWO, [{}, { key: "k", has: [A1] }], ".2, .1"],
]);

// biome-ignore format: a table reads best with one row on a line
rules("what is kept", [
  ["after its pool has shrunk or gone", { flag: A1 }, [{ has: [A9] }, { has: [A2], pool: "gone" }], ".9, .2"],
  ["after its pool has closed to it", { metallb: { p: limited(A1, { namespaces: ["b"] }) } }, [{ has: [A1], pool: "p" }], ".1"],
  ["while its named pool is damaged", { metallb: { p: { addresses: ["oops", `${A2}/32`] } } }, [{ has: [A1], pool: "p" }], ".1"],
  ["but not when it names a pool that lacks it", { flag: `${A1},b=${A2}` }, [{ has: [A1], pool: "b" }], ".2"],
  ["in a full pool, across a restart", TWO, [{}, { has: [A2] }, {}, { has: [A1] }], "pool-full, .2, pool-full, .1"],
  ["not a node's address, as k3s writes", { ...TWO, forbidden: [A9] }, [{ has: [A9] }], ".1"],
  ["not a duplicate that nobody meant", TWO, [{ has: [A1] }, { has: [A1], port: 81 }], ".1, .2"],
  ["while the write is on its way", TWO, [{}, { given: [A1] }], ".2, .1"],
  ["also that of a second family", BOTH, [{ spec: V6 }, { has: [A1], given: [A1, "fd00::1"], spec: PREFER }], "::2, .1 ::1"],
  ["or of a move to another pool", TWO, [{}, { has: [A9], given: [A1], pool: "default" }], ".2, .1"],
  ["though any status beats it", TWO, [{ given: [A1] }, { has: [A1] }], ".2, .1"],
  ["others' addresses and requests are left alone", { flag: "10.0.0.0/28" }, [{ has: [A1], spec: OTHER }, { asks: A2, notes: { "kube-vip.io/ignore": "true" } }, { spec: { type: "ClusterIP", clusterIPs: [A3], externalIPs: ["10.0.0.4"] } }, {}], ", , , .5"],
]);

// biome-ignore format: a table reads best with one row on a line
rules("an older tenant gets nothing of another's", [
  ["by request", TWO, [{ ns: "x", asks: A1, port: 81 }, { has: [A1] }], "address-taken, .1"],
  ["by a key of its own", TWO, [{ ns: "x", asks: A1, key: "k", port: 81 }, { has: [A1], asks: A1 }], "address-taken, .1"],
  ["by taking its port", TWO, [{ ns: "x", asks: A1, key: "k" }, { has: [A1], key: "k" }], "sharing-clash, .1"],
  ["by tying it to its own pods", TWO, [{ ns: "x", asks: A1, port: 81, spec: LOCAL }, { has: [A1], asks: A1 }], "sharing-clash, .1"],
  ["by externalIPs", TWO, [{ ns: "x", spec: { externalIPs: [A1] } }, { has: [A1], key: "k" }, { asks: A1, key: "k", port: 81 }], ".2, .1, .1"],
  ["from another load balancer", TWO, [{ ns: "x", asks: A1 }, { has: [A1], spec: OTHER }], "address-taken, "],
  ["from a limited pool, which it cannot use up either", { metallb: { p: limited(A1, { namespaces: ["a"] }) } }, [{ ns: "x", asks: A1 }, { ns: "x", pool: "p" }, {}], "pool-forbids, pool-forbids, .1"],
]);

describe("whatever is asked", () => {
  const SEEDED = { seed: 5, numRuns: 100 };
  const rarely = <T>(value: fc.Arbitrary<T>) => fc.option(value, { nil: undefined, freq: 2 });
  const address = fc.integer({ min: 1, max: 9 }).map((n) => `10.0.0.${n}`);
  const draft = fc.record({
    ns: fc.constantFrom("a", "b"),
    asks: rarely(rarely(address)),
    pool: rarely(fc.constantFrom("default", "p", "gone")),
    key: rarely(fc.constantFrom("j", "k")),
    port: fc.constantFrom(80, 81, 82),
    spec: fc.constantFrom({}, {}, V6, PREFER, REQUIRE, LOCAL),
  });
  const drafts = fc.array(draft, { maxLength: 10 });
  const cluster = fc.record({
    flag: fc.constantFrom("", "10.0.0.0/30", "10.0.0.0/29,fd00::/126"),
    map: fc.constantFrom<Cluster["map"]>({}, SHARED.map, { "cidr-b": "10.0.0.4/30" }),
    metallb: fc.constantFrom<Cluster["metallb"]>({}, { p: { addresses: ["10.0.0.6/31", "fd00::2/127"] } }),
    forbidden: fc.array(address, { maxLength: 2 }),
    reserved: fc.array(address, { maxLength: 2 }),
  });
  const settle = (where: Cluster, before: readonly Draft[]): (Draft & { has: string[] })[] =>
    allocated(where, before).map(({ has }, index) => ({ ...before[index], has }));

  test("an address is shared only on purpose, never forbidden, and reserved only on request", () => {
    const property = fc.property(cluster, drafts, drafts, (where, first, later) => {
      const all = settle(where, [...later, ...settle(where, first)]);
      for (const a of all) {
        for (const each of a.has) {
          expect(where.forbidden).not.toContain(each);
          if (where.reserved.includes(each)) expect(a.asks).toBe(each);
          for (const b of all.filter((other) => other !== a && other.has.includes(each))) {
            const isInvited = where.map === SHARED.map || (a.asks === each && b.asks === each);
            expect([a.port !== b.port, a.key === b.key, a.key !== undefined || isInvited]).toEqual([true, true, true]);
          }
        }
      }
    });
    fc.assert(property, SEEDED);
  });

  test("a Service without an address is told why", () => {
    const property = fc.property(cluster, drafts, (where, all) =>
      allocated(where, all).every(({ has, problem }) => has.length > 0 || problem !== undefined),
    );
    fc.assert(property, SEEDED);
  });

  test("the result stands when it is fed back, from the status or from memory", () => {
    const property = fc.property(cluster, drafts, (where, all) => {
      const once = settle(where, all);
      expect(settle(where, once)).toEqual(once);
      const unwritten = once.map(({ has, ...rest }) => ({ ...rest, given: has }));
      expect(settle(where, unwritten)).toMatchObject(once);
    });
    fc.assert(property, SEEDED);
  });

  test("nothing shifts when Services come and go", () => {
    const property = fc.property(cluster, drafts, drafts, fc.nat(1023), (where, first, more, mask) => {
      const staying = settle(where, first).filter((_, index) => mask & (1 << index));
      const after = settle(where, [...more, ...staying]).slice(more.length);
      expect(after.map(({ has }) => has)).toEqual(staying.map(({ has }) => expect.arrayContaining(has)));
    });
    fc.assert(property, SEEDED);
  });

  test("a pool's use is what counting its addresses gives", () => {
    const at = (n: number) => ipFromNumber(0x0a00_00f0n + BigInt(n), 4);
    const span = fc.tuple(fc.nat(300), fc.nat(270)).map(([from, more]) => `${at(from)}-${at(from + more)}`);
    const spans = fc.array(span, { minLength: 1, maxLength: 3 });
    const taken = fc.uniqueArray(fc.oneof(fc.nat(600), fc.constantFrom(15, 16)).map(at));
    const property = fc.property(spans, fc.boolean(), taken, (addresses, avoidBuggyIPs, inUse) => {
      const { all } = snapshotOf({ metallb: { p: { addresses, avoidBuggyIPs } } }, []).pools;
      const given = new Set(all.flatMap((pool) => [...addressesOf(pool, 4)]));
      const used = inUse.filter((each) => given.has(each)).length;
      expect(all.flatMap((pool) => useOf(pool, numbered(inUse)))).toEqual([{ family: 4, size: given.size, used }]);
    });
    fc.assert(property, { ...SEEDED, numRuns: 25 });
  });
});

test("a /64 costs as many looks as sixteen addresses, and a few for each Service", () => {
  const looks = (flag: string, count: number): number => {
    let sum = 0;
    const reserved = Object.assign(new Set<Ip>(), { has: () => ++sum < 0 });
    const drafts = Array.from({ length: count }, () => ({ spec: V6 }));
    finish(allocate(snapshotOf({ flag }, drafts), { forbidden: new Map(), reserved, given: new Map(), picks: true }));
    return sum;
  };
  expect(looks("fd00::/64", 10)).toBe(looks("fd00::10/124", 10));
  expect(looks("fd00::/64", 300)).toBe(300);
  const uses = snapshotOf({ flag: "fd00::/64" }, []).pools.all.flatMap((pool) =>
    useOf(pool, numbered([ip("fd00::1")])),
  );
  expect(uses).toEqual([{ family: 6, used: 1, size: Number.MAX_SAFE_INTEGER }]);
});
