import { expect, test } from "vitest";
import { ip } from "../../base/address.ts";
import { retryMs, startSession, stepSession, wakeAt } from "./session.ts";

const OURS = {
  as: 64513,
  holdSeconds: 9,
  routerId: ip("198.18.0.11"),
  families: [4, 6],
  fourByteAs: true,
  routeRefresh: true,
  extendedNextHop: true,
  restart: { seconds: 120, isRestarting: true, forwarding: [4, 6] },
} as const;
const THEIRS = { ...OURS, as: 64512, routerId: ip("198.18.0.1") };
const KEEPALIVE = { kind: "keepalive" } as const;
const TICK = { kind: "tick", taken: 0, waiting: 0, jitter: 0 } as const;

function opened(theirs = {}, terms = {}) {
  const { session } = startSession({ open: OURS, peerAs: 64512, keepaliveSeconds: undefined, ...terms }, 0);
  return stepSession(session, { kind: "open", open: { ...THEIRS, ...theirs } }, 0);
}

const established = (theirs?, terms?) => stepSession(opened(theirs, terms).session, KEEPALIVE, 0).session;

/** Rings every timer on time, until the session ends or a minute has passed. */
function run(start, { tick = () => TICK, isHeard = false } = {}) {
  const keepalives = [];
  for (let session = start, now = wakeAt(start); now <= 60_000; now = wakeAt(session)) {
    const step = stepSession(isHeard ? stepSession(session, KEEPALIVE, now).session : session, tick(now), now);
    if (step.trouble) return { keepalives, end: [now, step.trouble.id, step.send.notification.code] };
    if (step.send) keepalives.push(now);
    session = step.session;
  }
  return { keepalives, end: undefined };
}

test("only what both offer is agreed", () => {
  const poor = { holdSeconds: 6, families: [6], fourByteAs: false, extendedNextHop: false, restart: undefined };
  const { restart: _, ...agreed } = poor;
  expect(established(poor)).toMatchObject({ phase: "established", agreement: { ...agreed, gracefulRestart: false } });
  expect(stepSession(established(poor), { kind: "refresh", family: 4 }, 1).refresh).toBeUndefined();
  expect(stepSession(established(poor), { kind: "refresh", family: 6 }, 1).refresh).toBe(6);
});

test.each([
  [64512, 64514, "bgp-wrong-peer-as"],
  ["internal", 64512, "bgp-wrong-peer-as"],
  ["external", 64513, "bgp-wrong-peer-as"],
  ["any", 0, "bgp-wrong-peer-as"],
  ["any", 7, undefined],
  ["internal", 64513, undefined],
  ["external", 64512, undefined],
])("expecting %s and meeting AS %i gives %s", (peerAs, as, id) => {
  expect(opened({ as }, { peerAs }).trouble?.id).toBe(id);
});

test("the same router ID is a fault only within an AS", () => {
  expect(opened({ routerId: OURS.routerId }).trouble).toBeUndefined();
  expect(opened({ routerId: OURS.routerId, as: OURS.as }, { peerAs: "any" }).trouble?.id).toBe("bgp-same-router-id");
});

test("a silent peer gets keepalives until the hold time is over", () => {
  expect(run(established())).toEqual({ keepalives: [3000, 6000], end: [9000, "bgp-hold-time", 4] });
  expect(run(established({}, { keepaliveSeconds: 4 })).keepalives).toEqual([4000, 8000]);
  expect(run(established({ holdSeconds: 3 }, { keepaliveSeconds: 4 })).keepalives).toEqual([1000, 2000]);
});

test("a hold time of 0 stops every timer, but only after the handshake", () => {
  expect(wakeAt(established({ holdSeconds: 0 }, { keepaliveSeconds: 1 }))).toBe(Number.POSITIVE_INFINITY);
  expect(run(opened({ holdSeconds: 0 }).session)).toEqual({ keepalives: [], end: [30_000, "bgp-no-open", 4] });
});

test("a pause of ours prolongs the hold time by as much", () => {
  const woken = stepSession(established(), TICK, 23_000);
  expect(woken.send).toEqual(KEEPALIVE);
  expect(run(woken.session).end).toEqual([29_000, "bgp-hold-time", 4]);
});

test("a peer that talks but takes nothing is dropped, and a slow one is not", () => {
  const waiting = (taken) => ({ ...TICK, taken, waiting: 5000 });
  expect(run(established(), { isHeard: true, tick: () => waiting(0) }).end).toEqual([18_000, "bgp-send-hold-time", 8]);
  expect(run(established(), { isHeard: true, tick: (now) => waiting(now) }).end).toBeUndefined();
});

test("retries begin fast, and double up to the limit", () => {
  expect([1, 2, 3, 7, 5000].map((failures) => retryMs(failures, 5, 0))).toEqual([100, 200, 400, 5000, 5000]);
  expect(retryMs(7, 5, 1)).toBe(3750);
});
