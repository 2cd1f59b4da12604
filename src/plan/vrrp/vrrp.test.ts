import { expect, test } from "vitest";
import { ip } from "../../base/address.ts";
import { type Advert, encodeAdvert, VRRP_GROUP } from "../../proto/vrrp.ts";
import { type Arrival, admit } from "./admit.ts";
import { fenceFor, type Instance } from "./config.ts";
import { instanceWith, VIP } from "./instance.testing.ts";
import { initial, step, wakeAt } from "./machine.ts";
import { count, type Streak, track } from "./tracking.ts";
import type { Event, State } from "./types.ts";

const [OWN, PEER, OTHER] = [ip("192.0.2.1"), ip("192.0.2.2"), ip("192.0.2.101")];
const UNICAST = { peers: [{ ip: PEER, minTtl: 250, maxTtl: 255 }] };

test.each<[string, Partial<Instance>, Partial<Advert>, Partial<Arrival>]>([
  ["heard", {}, {}, {}],
  ["heard", {}, { intervalMs: 50 }, {}],
  ["heard", UNICAST, {}, { destination: OWN, source: ip("192.0.2.3"), ttl: 9 }],
  ["heard other-addresses", {}, { addresses: [OTHER, VIP] }, {}],
  ["heard other-checksum", { checksum: "plain" }, {}, {}],
  ["bad-ttl", {}, {}, { ttl: 254 }],
  ["bad-ttl", UNICAST, {}, { destination: OWN, ttl: 249 }],
  ["other-mode", {}, {}, { destination: OWN }],
  ["other-mode", UNICAST, {}, {}],
  ["unknown-peer", { ...UNICAST, checksPeers: true }, {}, { destination: OWN, source: ip("192.0.2.3") }],
  ["other-group", {}, { addresses: [OTHER] }, {}],
  ["other-version", {}, { version: 2 }, {}],
  ["other-interval", { version: 2 }, { version: 2, intervalMs: 2000 }, {}],
  ["other-password", { version: 2, password: "61".repeat(8) }, { version: 2 }, {}],
  [
    "other-password",
    { version: 2, password: "61".repeat(8) },
    { version: 2, authType: 1, password: "62".repeat(8) },
    {},
  ],
])("an advert is %s: %j %j %j", (verdict, ours, theirs, way) => {
  const ends = { source: PEER, destination: VRRP_GROUP[4], ttl: 255, ...way };
  const advert = {
    version: 3,
    id: 51,
    priority: 1,
    intervalMs: 1000,
    addresses: [VIP],
    authType: 0,
    password: "",
    ...theirs,
  } as const;
  const { heard, doubt } = admit(instanceWith(ours), { ...ends, bytes: encodeAdvert(advert, ends, "pseudo-header") });
  expect([heard && "heard", doubt?.id].filter(Boolean).join(" ")).toBe(verdict);
});

test.each([
  [100, -2, false, false, 98],
  [100, -2, false, true, 100],
  [100, 20, false, true, 120],
  [100, 20, false, false, 100],
  [100, 20, true, true, 80],
  [100, -20, true, false, 120],
  [100, -253, false, false, 1],
  [100, 253, false, true, 254],
  [255, -20, false, false, 255],
  [100, 0, false, false, "fault"],
  [100, 0, true, true, "fault"],
  [100, 0, true, false, 100],
  [100, 0, false, undefined, "pending"],
  [100, -2, false, undefined, 100],
])("priority %d, weight %d, reversed %s, passing %s: %s", (priority, weight, reverse, passes, outcome) => {
  const tracked = track(
    instanceWith({ priority, trackers: [{ kind: "script", name: "s", weight, reverse }] }),
    () => passes,
  );
  expect(tracked.fault ? "fault" : tracked.isPending ? "pending" : tracked.priority).toBe(outcome);
});

test.each([
  [undefined, "-", "-"],
  [undefined, "+--+---+-++", "++++++----+"],
  [false, "++", "-+"],
])("from %s, with rise 2 and fall 3, %s gives %s", (isPassing, results, states) => {
  let streak: Streak = { isPassing, against: 0 };
  const seen = Array.from(results, (result) => {
    streak = count(streak, result === "+", { rise: 2, fall: 3 });
    return streak.isPassing ? "+" : "-";
  });
  expect(seen.join("")).toBe(states);
});

test("a fence outlasts two adverts, and from 770 ms on ends before three", () => {
  for (let ms = 10; ms <= 40_950; ms += ms < 3000 ? 10 : 330) {
    expect(fenceFor(ms, 3) * 1000).toBeGreaterThanOrEqual(2 * ms);
    if (ms >= 770 && (ms <= 1000 || ms >= 1100)) expect(fenceFor(ms, 3) * 1000 + 250).toBeLessThan(3 * ms);
  }
});

test("a sync group takes over only when every instance can, and yields whole", () => {
  let state: State = initial([instanceWith(), instanceWith({ id: 52 })]);
  const send = (event: Event, now: number): string[] => {
    const frozen = JSON.stringify(state);
    const next = step(state, event, now);
    expect(JSON.stringify(state)).toBe(frozen);
    state = next.state;
    return next.effects.flatMap(([at, { kind }]) => (kind === "fence" || kind === "withdraw" ? `${kind} ${at}` : []));
  };
  const higher = { kind: "advert", at: 1, heard: { source: PEER, priority: 200, intervalMs: 1000 } } as const;
  const footing = { priority: 100, source: OWN, mac: undefined };
  send({ kind: "standing", fitness: "fit", footings: [footing, footing] }, 0);
  send(higher, 3000);
  expect(send({ kind: "tick" }, wakeAt(state))).toEqual([]);
  expect(wakeAt(state)).toBeCloseTo(6609.375);
  expect(send({ kind: "tick" }, wakeAt(state))).toEqual(["fence 0", "fence 1"]);
  expect(send(higher, 7000)).toEqual(["withdraw 0", "withdraw 1"]);
});
