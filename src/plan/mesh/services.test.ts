import fc from "fast-check";
import { expect, test } from "vitest";
import { type Ip, ip } from "../../base/address.ts";
import { parsePrefixed, parseRange, type Range } from "../../base/range.ts";
import { QUICK } from "../../proto/wire.testing.ts";
import type { Mark } from "./entitlement.ts";
import { NO_PULSES, type PulseEvent, stepPulses } from "./pulse.ts";
import { type Plan, planServices } from "./services.ts";
import { paceOf } from "./step.ts";
import { Table } from "./table.ts";

const NODES = { a: "10.77.0.1", b: "10.77.0.2", c: "10.77.0.3" };
const USERS = { "10.77.0.1/32": "a", "10.77.0.2/32": "b", "10.77.0.3/32": "c", "10.77.0.85/32": "laptop" };
const ranges = (...texts: string[]) => texts.map((text) => parseRange(text) as Range);
const many = (count: number) => Array.from({ length: count }, (_, at) => `10.78.${at >> 8}.${at & 255}`);

/** A host with the peers a, b, c and a laptop, in time that is only a number. */
class World {
  now = 0;
  silent = new Set<string>();
  ledger: ReadonlyMap<Ip, Mark> = new Map();
  plan: Plan | undefined;
  self = "";
  readonly entries: Map<string, string>;
  #wanted: Record<string, string> = {};
  #pulses = NO_PULSES;

  constructor(entries: Record<string, string> = {}) {
    this.entries = new Map(Object.entries({ ...USERS, ...entries }));
  }

  /** Each address with the letters of its nodes. */
  want(wanted: Record<string, string> = this.#wanted) {
    this.#wanted = wanted;
    const demands = Object.entries(wanted).map(([address, names]) => ({
      address: ip(address),
      nodes: [...names].map((name) => ({
        name,
        isSelf: name === this.self,
        addresses: ["203.0.113.1", NODES[name] ?? []].flat().map(ip),
      })),
    }));
    const plan = planServices(demands, {
      link: "wg0",
      table: new Table([...this.entries].map(([text, publicKey]) => ({ publicKey, allowed: [parsePrefixed(text)] }))),
      own: new Set([ip("10.77.0.4")]),
      subnets: ranges("10.77.0.0/24"),
      pools: ranges("10.77.0.80-10.77.0.90", "10.78.0.0/16"),
      vips: new Set([ip("10.77.0.200")]),
      ledger: this.ledger,
      salt: "10.77.0.4",
      chosen: this.plan?.chosen ?? new Map(),
      health: (node) => this.#pulses.nodes.get(node)?.health ?? "unknown",
      entersTunnel: () => true,
    });
    for (const [peer, addresses] of plan.allow) for (const each of addresses) this.entries.set(`${each}/32`, peer);
    for (const each of plan.forget) this.entries.delete(`${each}/32`);
    [this.plan, this.ledger] = [plan, plan.ledger];
    this.#send({ kind: "watch", nodes: plan.watched });
    return this;
  }

  run(ms: number) {
    const end = this.now + ms;
    while (this.#pulses.wakeAt <= end) {
      this.now = this.#pulses.wakeAt;
      this.#send({ kind: "tick" });
    }
    this.now = end;
    return this;
  }

  peerOf = (address: string) => this.entries.get(`${address}/32`);
  outcome = (address: string) => {
    const steered = this.plan?.steered.get(ip(address));
    return steered?.node ?? steered?.problem?.id;
  };

  #send(event: PulseEvent) {
    const pace = paceOf({ byUrl: false, deadAfterMs: 200 }, "vip");
    const { state, tries, changed } = stepPulses(pace, this.#pulses, event, this.now);
    this.#pulses = state;
    for (const node of tries.filter((each) => !this.silent.has(each)))
      this.#send({ kind: "answer", node, triedAt: this.now, fault: undefined });
    if (changed) this.want();
  }
}

test("a thousand addresses spread over the nodes, and only a dead node's move, within 800 ms and for good", () => {
  const addresses = many(1000);
  const world = new World().want(Object.fromEntries(addresses.map((each) => [each, "abc"]))).run(1001);
  const before = addresses.map(world.peerOf);
  for (const node of "abc") expect(before.filter((each) => each === node).length).toBeGreaterThan(280);
  world.silent.add(NODES.a);
  const after = addresses.map(world.run(800).peerOf);
  expect(after).not.toContain("a");
  expect(after.filter((_, at) => before[at] !== "a")).toEqual(before.filter((each) => each !== "a"));
  expect(world.plan?.watched).toEqual(new Set([NODES.b, NODES.c]));
  world.silent.clear();
  expect(addresses.map(world.run(5000).want().peerOf)).toEqual(after);
});

test("when every node falls silent nothing moves, nor when they return one by one", () => {
  const addresses = many(20);
  const world = new World().want(Object.fromEntries(addresses.map((each) => [each, "abc"]))).run(1000);
  const before = addresses.map(world.peerOf);
  world.silent = new Set(Object.values(NODES));
  expect(world.run(3000).outcome("10.78.0.1")).toBe("no-live-node");
  for (const node of Object.values(NODES)) {
    world.silent.delete(node);
    world.run(200);
  }
  expect(addresses.map(world.run(3000).outcome)).toEqual(before);
});

test.each<[string, string, Record<string, string>?]>([
  ["10.77.0.80", "a"],
  ["10.78.1.1", "a"],
  ["10.77.0.150", "a"],
  ["10.77.0.4", "address-taken"],
  ["10.77.0.2", "address-taken"],
  ["10.77.0.85", "address-taken"],
  ["10.77.0.86", "address-taken", { "10.77.0.86/32": "laptop", "fd77::85/128": "laptop" }],
  ["10.77.0.150", "address-taken", { "10.77.0.150/32": "b" }],
  ["10.77.0.85", "address-taken", { "10.77.0.200/32": "laptop" }],
  ["10.77.0.85", "address-taken", { "192.168.1.0/24": "laptop" }],
  ["10.77.0.255", "address-taken"],
  ["8.8.8.8", "outside-pools"],
  ["10.77.0.150", "outside-pools", { "10.77.0.128/25": "router" }],
  ["10.77.0.80", "a", { "10.77.0.0/24": "router" }],
  ["fd77::80", "no-family"],
])("a request for %s comes to %s", (address, outcome, entries = {}) => {
  const world = new World(entries).want({ [address]: "a" });
  expect(world.outcome(address)).toBe(outcome);
  const made = outcome === "a" ? { [`${address}/32`]: "a" } : {};
  expect(Object.fromEntries(world.entries)).toEqual({ ...USERS, ...entries, ...made });
});

test("the user's entry in a pool is moved and never removed, and ours yields to a new peer of that address", () => {
  const world = new World({ "10.77.0.80/32": "c" }).want({ "10.77.0.80": "a", "10.77.0.81": "a", "10.77.0.82": "a" });
  world.entries.set("10.77.0.82/32", "phone");
  expect(["10.77.0.80", "10.77.0.81", "10.77.0.82"].map(world.want({}).peerOf)).toEqual(["a", undefined, "phone"]);
  expect(world.ledger.size).toBe(0);
});

test("this host serves what it can, a hub needs no entry, and a node outside the tunnel is named", () => {
  const world = new World().want({ "10.77.0.80": "a" });
  world.self = "d";
  world.want({ "10.77.0.80": "ad", "10.77.0.81": "x" });
  expect([world.outcome("10.77.0.80"), world.peerOf("10.77.0.80")]).toEqual(["d", undefined]);
  expect([world.outcome("10.77.0.81"), world.plan?.unreached, world.plan?.watched.size]).toEqual(["no-peer", ["x"], 0]);

  const spoke = new World();
  spoke.entries.clear();
  spoke.entries.set("10.77.0.0/24", "hub");
  spoke.want({ "10.77.0.150": "a", "10.78.0.1": "a" });
  expect(Object.fromEntries(spoke.entries)).toEqual({ "10.77.0.0/24": "hub", "10.78.0.1/32": "hub" });
});

test("whatever is asked for, the user's entries stay, and nothing of ours outlasts its Service or a restart", () => {
  const address = fc.constantFrom(
    ...[1, 2, 4, 80, 81, 85, 150].map((last) => `10.77.0.${last}`),
    "10.78.0.1",
    "8.8.8.8",
  );
  const round = fc.tuple(fc.dictionary(address, fc.constantFrom("", "a", "bc", "abc", "x", "ad")), fc.boolean());
  fc.assert(
    fc.property(fc.array(round, { maxLength: 5 }), (rounds) => {
      const world = new World();
      world.self = "d";
      for (const [wanted, restarts] of rounds) {
        if (restarts) world.plan = undefined;
        expect(Object.fromEntries(world.want(wanted).entries)).toMatchObject(USERS);
        expect([world.want().plan?.allow.size, world.plan?.forget]).toEqual([0, []]);
      }
      expect(Object.fromEntries(world.want({}).entries)).toEqual(USERS);
    }),
    { ...QUICK, numRuns: 60 },
  );
});
