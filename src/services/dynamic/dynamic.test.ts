import fc from "fast-check";
import { describe, expect, test, vi } from "vitest";
import { fitsLink } from "../../announce/dhcp.ts";
import { ip } from "../../base/address.ts";
import { finish } from "../../base/steps.ts";
import { allocate } from "../../plan/services/allocate.ts";
import { PROBLEMS } from "../../plan/services/problems.ts";
import { type Draft, snapshotOf } from "../cluster.testing.ts";
import { conditionFor } from "../records.ts";
import { admit } from "./admission.ts";
import { Keeper } from "./keeper.ts";
import { MAX_NAMES, Names } from "./names.ts";
import { overlay } from "./overlay.ts";
import { conditionOf, recordsOf } from "./record.ts";

const [A1, A2] = ["10.0.0.1", "10.0.0.2"];
const [OURS, DEVICE] = ["00:00:6c:00:00:01", "52:54:00:00:00:01"];
const POLICY = { limit: 3, takesAnyMac: false, names: ["Node1.example.com"] };
const dhcp = (notes = {}, more: Draft = {}): Draft => ({
  asks: "0.0.0.0",
  notes: Object.fromEntries(Object.entries(notes).map(([key, value]) => [`kube-vip.io/${key}`, String(value)])),
  ...more,
});
const recorded = (record) => ({ conditions: [{ type: "kube-buoy/DHCPv4", ...conditionOf({ mac: OURS, ...record }) }] });
const heir = (hwaddr: string, address: string, more = {}) =>
  dhcp({ hwaddr, requestedIP: address }, { has: [address], ...more });
const admitted = (drafts: Draft[], policy = {}) => {
  const { services } = snapshotOf({}, drafts);
  const all = admit(services, { ...POLICY, ...policy });
  return services.map((service) => all.get(service));
};

// biome-ignore format: a table reads best with one row on a line
test.each<[string, Draft[], string, object?]>([
  ["a MAC is made", [dhcp()], "made"],
  ["or taken from the open ranges", [dhcp({ hwaddr: "00-00-6C-00-00-01" })], OURS],
  ["a device's is refused", [dhcp({ hwaddr: DEVICE })], "bad-request"],
  ["unless the operator allows it", [dhcp({ hwaddr: DEVICE })], DEVICE, { takesAnyMac: true }],
  ["which a VIP's or a group's never is", [dhcp({ hwaddr: "b6:0c:00:00:00:01" }), dhcp({ hwaddr: "01:00:5e:00:00:01" })], "bad-request, bad-request", { takesAnyMac: true }],
  ["an older Service cannot claim a recorded one", [dhcp({ hwaddr: OURS }), dhcp({}, recorded({}))], `bad-request, ${OURS}`],
  ["nor an heir's", [dhcp({ hwaddr: OURS }), heir(OURS, A1)], `bad-request, ${OURS} inherits ${OURS}`],
  ["two heirs to one MAC each fall back on their own", [heir(OURS, A1), heir(OURS, A2)], `made inherits ${OURS}, made inherits ${OURS}`],
  ["an heir keeps a device's MAC for that address alone", [heir(DEVICE, A1)], `made inherits ${DEVICE}`],
  ["annotations alone make no heir", [dhcp({ hwaddr: DEVICE, requestedIP: A1 })], "bad-request"],
  ["nor does an address that buoy gave", [heir(DEVICE, A1, { conditions: [{ type: "kube-buoy/Ready", reason: "Announced" }] })], "bad-request"],
  ["but one that an earlier release refused does", [heir(DEVICE, A1, { conditions: [{ type: "kube-buoy/Ready", ...conditionFor(PROBLEMS.unsupported("an address by DHCP")) }] })], `made inherits ${DEVICE}`],
  ["a later edit changes no identity", [dhcp({ hwaddr: DEVICE }, recorded({}))], OURS],
  ["the limit spares those that have a lease", [dhcp(), dhcp({}, recorded({}))], `too-many-leases, ${OURS}`, { limit: 1 }],
  ["a name goes to the one that has it", [dhcp({ loadbalancerHostname: "Web" }), dhcp({ loadbalancerHostname: "web" }, recorded({ name: "web" }))], `made bad-host-name, ${OURS} web`],
  ["a node's, a proxy's and a malformed one go to none", ["node1", "wpad", "a b"].map((loadbalancerHostname) => dhcp({ loadbalancerHostname })), "made bad-host-name, made bad-host-name, made bad-host-name"],
  ["ddns takes the first label", [dhcp({ ddns: "True" }, { asks: "Shop.example.com" })], "made shop"],
])("admission: %s", (_, drafts, outcome, policy = {}) => {
  const told = admitted(drafts, policy).map(({ records: { 4: record }, problem }) => {
    const inherits = record?.inherited && `inherits ${record.inherited.mac}`;
    return [record?.mac.replace(/^b6:0b:.*/, "made"), record?.name, inherits, problem?.id].filter(Boolean).join(" ");
  });
  expect(told.join(", ")).toBe(outcome);
});

test("whatever the annotations hold, a record can be read back, and no two share a MAC or a name", () => {
  const text = fc.oneof(fc.string({ unit: "binary", maxLength: 300, size: "max" }), fc.constantFrom(OURS, "web", A1));
  const draft = fc
    .tuple(text, text, text, fc.boolean())
    .map(([hwaddr, loadbalancerHostname, requestedIP, has]) =>
      dhcp({ hwaddr, loadbalancerHostname, requestedIP }, { has: has ? [A1] : [] }),
    );
  const check = (drafts) => {
    const records = admitted(drafts).flatMap(({ records }) => records[4] ?? []);
    const { services } = snapshotOf({}, records.map(recorded));
    expect(services.map((service) => recordsOf(service)[4])).toEqual(records);
    for (const keys of [records.map(({ mac }) => mac), records.flatMap(({ name }) => name ?? [])])
      expect(new Set(keys).size).toBe(keys.length);
  };
  fc.assert(fc.property(fc.array(draft, { maxLength: 4 }), check), { seed: 9, numRuns: 150 });
});

// biome-ignore format: a table reads best with one row on a line
test.each<[string, Draft[], string]>([
  ["it waits, and takes nothing from a pool", [dhcp({}, { has: [A1] })], "awaiting-lease"],
  ["its lease is granted", [dhcp({}, recorded({ address: A2 }))], A2],
  ["trouble costs no address", [dhcp({}, { has: [A2], ...recorded({ address: A2, trouble: { kind: "silent", detail: "" } }) })], `${A2} lease-at-risk`],
  ["naming another link does", [dhcp({ serviceInterface: "eth9" }, { has: [A2], ...recorded({ address: A2 }) })], "awaiting-lease"],
  ["an ended lease does", [dhcp({}, { has: [A2], ...recorded({ trouble: { kind: "expired", detail: A2 } }) })], "no-lease"],
  ["so does asking for DHCP no more", [{ has: [A2], ...recorded({ address: A2 }) }], ""],
  ["a typing mistake does not", [{ asks: "0.0.0", has: [A2], ...recorded({ address: A2 }) }], `${A2} bad-request`],
  ["another Service has it", [{ asks: A2, has: [A2] }, dhcp({}, { port: 81, ...recorded({ address: A2 }) })], `${A2}, lease-clash`],
  ["it is the API's", [dhcp({}, recorded({ address: "10.0.0.9" }))], "lease-clash"],
  ["nobody joins it by asking", [{ asks: A2, port: 81, key: " s1" }, dhcp({}, { has: [A2], ...recorded({ address: A2 }) })], `address-taken, ${A2}`],
  ["it has no such family", [{ asks: "::" }], "bad-request"],
])("allocation: %s", (_, drafts, outcome) => {
  const stored = snapshotOf({ flag: A1 }, drafts);
  const admissions = admit(stored.services, POLICY);
  const services = stored.services.map((each) => (each.isDynamic ? overlay(each, admissions.get(each)) : each));
  const around = { forbidden: new Map(), reserved: new Set([ip("10.0.0.9")]), given: new Map(), picks: true };
  const result = finish(allocate({ ...stored, services }, around));
  const told = services.map((each) => [...result.get(each).addresses, (each.fault ?? result.get(each).problem)?.id ?? ""]);
  expect(told.map((each) => each.join(" ").trim()).join(", ")).toBe(outcome);
});

test("a lease is released when it is wanted no more, and not when it moves; news is kept until it is written", () => {
  const desk = { add: vi.fn(), drop: vi.fn(), release: vi.fn() };
  const keeper = new Keeper(
    desk,
    () => true,
    () => {},
  );
  const want = (record, isOurs = true) =>
    keeper.want(new Map([["k", { family: 4, isOurs, record: { mac: OURS, ...record } }]]), false);
  const counts = () => Object.values(desk).map((each) => each.mock.calls.length);
  want({ address: A1 });
  const [errand] = desk.add.mock.calls[0];
  errand.fault = "eth0 is down";
  errand.onChange();
  want({ address: A1 });
  expect(keeper.news("k")).toMatchObject({ address: A1, fault: "eth0 is down" });
  want({ address: A1, fault: "eth0 is down", name: "web" });
  expect([keeper.news("k"), errand.hostName, counts()]).toEqual([undefined, "web", [1, 0, 0]]);
  want({ address: A2 });
  expect(counts()).toEqual([2, 1, 0]);
  want({ address: A2 }, false);
  expect(counts()).toEqual([2, 2, 0]);
  want({ address: A2 });
  keeper.want(new Map(), false);
  expect(counts()).toEqual([3, 2, 1]);
  for (const isPlacer of [false, true]) {
    want({ address: A2 }, false);
    keeper.want(new Map(), isPlacer);
    expect(desk.release).toHaveBeenCalledTimes(isPlacer ? 2 : 1);
  }
  want({ address: A2 });
  want({ address: A2 }, false);
  keeper.want(new Map(), false);
  expect(desk.release).toHaveBeenCalledTimes(3);
});

test.each([
  [{ mac: OURS }, undefined, 1],
  [{ mac: OURS, clientId: "Web" }, "web", 1],
  [{ mac: OURS, clientId: "web" }, undefined, 0],
  [{ mac: DEVICE }, undefined, 0],
])("a lease inherited as %j, and named %s, is released %i times", (inherited, name, times) => {
  const desk = { add: vi.fn(), drop: vi.fn(), release: vi.fn() };
  const keeper = new Keeper(desk, vi.fn(), vi.fn());
  keeper.want(new Map([["k", { family: 4, isOurs: true, record: { mac: OURS, address: A1, inherited, name } }]]), true);
  keeper.want(new Map(), true);
  expect(desk.release).toHaveBeenCalledTimes(times);
});

test("a leased address must be on the link's subnet, where it has one", () => {
  const on = (address: string, prefix: number) => ({
    link: 2,
    ip: address,
    prefix,
    scope: "global",
    validSeconds: Infinity,
  });
  const network = { addresses: [on(A1, 24), on("fd00::1", 128)] };
  const fits = (link: number) =>
    [A2, "8.8.8.8", "fd00::2", "fd01::2", "127.0.0.1"].map((each) => fitsLink(ip(each), link, network));
  expect([fits(2), fits(3)]).toEqual([
    [true, false, true, false, false],
    [true, true, true, true, false],
  ]);
});

describe("names", () => {
  const asking = (name: string, had = []) => ({ names: [name], families: [4], had });

  test("it keeps the address that it has among several, and all through a fault", async () => {
    let found = { addresses: [A1, A2], seconds: 0, fault: undefined };
    const changed = vi.fn();
    const names = new Names(async () => found, changed);
    names.want([asking("a.test")]);
    expect(names.answer(asking("a.test", [A2]))).toEqual({ addresses: [A2], problem: undefined });
    names.poll();
    await vi.waitFor(() => expect(changed).toHaveBeenCalledTimes(1), { interval: 1 });
    expect([[], [A2]].map((had) => names.answer(asking("a.test", had)).addresses)).toEqual([[A1], [A2]]);

    found = { addresses: [], seconds: 0, fault: "no DNS server answers" };
    vi.spyOn(performance, "now").mockReturnValueOnce(performance.now() + 3001);
    names.poll();
    await vi.waitFor(() => expect(changed).toHaveBeenCalledTimes(2), { interval: 1 });
    expect(names.answer(asking("a.test", [A2]))).toMatchObject({ addresses: [A2], problem: { id: "name-unresolved" } });
  });

  test("only so many are followed, a few at a time, and those in use come first", () => {
    const ask = vi.fn(() => new Promise(() => {}));
    const names = new Names(ask, () => {});
    const all = [
      ...Array.from({ length: MAX_NAMES }, (_, index) => asking(`n${index}.test`)),
      asking("old.test", [A1]),
    ];
    names.want(all);
    names.poll();
    names.poll();
    expect(ask).toHaveBeenCalledTimes(8);
    expect(names.answer(all.at(-1)).problem).toBeUndefined();
    expect(names.answer(all.at(-2)).problem.message).toContain("256 names at most");
  });
});
