import fc from "fast-check";
import { expect, test } from "vitest";
import { damaged, hex, patched, QUICK, unwrap } from "../wire.testing.ts";
import { decodeBfd, encodeBfd } from "./packet.ts";
import { bfdWakeAt, detectionMs, startBfd, stepBfd } from "./session.ts";

// Captured from BIRD 2.0.12 and FRR 8.4.4.
const BIRD_DOWN = hex("20 40 03 18 c6a2535b 00000000 000f4240 0000c350 00000000");
const BIRD_FINAL = hex("20 d0 03 18 c6a2535b 2b52ea69 0000c350 0000c350 00000000");
const FRR_POLL = hex("20 e0 03 18 2b52ea69 c6a2535b 0000c350 0000c350 0000c350");
const FAST = { receiveMs: 50, transmitMs: 50, multiplier: 3, passive: false, minimumTtl: undefined };

test("we begin, and answer FRR's poll, with BIRD's bytes", () => {
  const first = stepBfd(startBfd(FAST, 0xc6a2535b), { kind: "tick" }, 0, 0);
  expect(encodeBfd(first.send)).toEqual(BIRD_DOWN);
  const packet = unwrap(decodeBfd(FRR_POLL));
  expect(packet).toMatchObject({ state: "up", poll: true, final: false, mine: 0x2b52ea69, transmitUs: 50_000 });
  expect(encodeBfd(stepBfd({ ...first.session, state: "init" }, { kind: "packet", packet }, 1, 0).send)).toEqual(
    BIRD_FINAL,
  );
});

test.each([
  ["bad-version", 0, "40"],
  ["authenticated", 1, "c4"],
  ["multipoint", 1, "c1"],
  ["bad-multiplier", 2, "00"],
  ["bad-length", 3, "17"],
  ["bad-length", 3, "19"],
  ["bad-discriminator", 4, "00000000"],
  ["bad-discriminator", 8, "00000000"],
])("a packet is dropped as %s", (drop, at, bytes) => {
  expect(decodeBfd(patched(FRR_POLL, at, bytes))).toEqual({ ok: false, drop });
});

test("any bytes are dropped, or survive the round trip and leave a session with a time to wake", () => {
  const property = fc.property(damaged(BIRD_DOWN, BIRD_FINAL, FRR_POLL), (bytes) => {
    const result = decodeBfd(bytes);
    if (!result.ok) return;
    expect(decodeBfd(encodeBfd(result.packet))).toEqual(result);
    const { session } = stepBfd(startBfd(FAST, 1), { kind: "packet", packet: result.packet }, 0, 0);
    expect(bfdWakeAt(stepBfd(session, { kind: "tick" }, 0, 0).session)).toBeGreaterThan(0);
  });
  fc.assert(property, QUICK);
});

/** Two ends on a wire with a delay of 1 ms. */
class Wire {
  now = 0;
  failures = [];
  sent = [[], []];
  isLost = (_from, _packet) => false;
  #flying = [];

  constructor(...profiles) {
    this.ends = profiles.map((profile, n) => startBfd(profile, n + 1));
  }

  step(end, event) {
    const { session, send, failure } = stepBfd(this.ends[end], event, this.now, (this.now * 0.618) % 1);
    this.ends[end] = session;
    if (failure) this.failures.push({ end, failure, at: this.now });
    if (send) this.sent[end].push({ ...send, at: this.now });
    if (send && !this.isLost(end, send)) this.#flying.push({ to: 1 - end, packet: send, at: this.now + 1 });
  }

  run(ms) {
    for (const until = this.now + ms; ; ) {
      const times = [this.#flying[0]?.at ?? until, ...this.ends.map(bfdWakeAt)];
      const next = Math.min(...times);
      this.now = Math.max(this.now, Math.min(next, until));
      if (next >= until) return this;
      if (next === times[0]) {
        const { to, packet } = this.#flying.shift();
        this.step(to, { kind: "packet", packet });
      } else this.step(times.indexOf(next) - 1, { kind: "tick" });
    }
  }

  get states() {
    return this.ends.map(({ state }) => state).join();
  }
}

test("silence is a failure after the detection time, and the other end is told", () => {
  const wire = new Wire(FAST, FAST).run(2000);
  const gaps = wire.sent[0].slice(-20).map(({ at }, n, all) => at - (all[n - 1]?.at ?? at - 50));
  expect(gaps.filter((gap) => gap < 37.5 || gap > 50.001)).toEqual([]);
  const last = wire.sent[1].at(-1).at + 1;
  wire.isLost = (from) => from === 1;
  expect(wire.run(3000).failures).toEqual([
    { end: 0, failure: "silence", at: last + 150 },
    { end: 1, failure: "told", at: last + 151 },
  ]);
  expect(wire.sent[0].at(-1)).toMatchObject({ state: "down", yours: 0, transmitUs: 1e6, diagnostic: 1 });
});

test("AdminDown is no failure, and a stall is one at both ends", () => {
  const [disabled, stalled] = [new Wire(FAST, FAST).run(2000), new Wire(FAST, FAST).run(2000)];
  disabled.step(0, { kind: "disable" });
  expect([disabled.run(5000).states, disabled.failures]).toEqual(["admin-down,down", []]);
  stalled.step(0, { kind: "fail" });
  expect(stalled.run(2).failures.map(({ failure }) => failure)).toEqual(["stalled", "told"]);
});

test.each([
  [100_000, []],
  [121_000, [{ end: 1, failure: "silence", at: 122_001 }]],
])("a session parked for 120 s is taken up by a new process after %i ms", (awayMs, failures) => {
  const wire = new Wire(FAST, FAST).run(2000);
  wire.step(0, { kind: "park", seconds: 120 });
  wire.isLost = () => true;
  wire.run(awayMs);
  wire.ends[0] = startBfd(FAST, 99, wire.now);
  wire.isLost = () => false;
  wire.run(3000);
  expect(wire.failures.filter(({ end }) => end === 1)).toEqual(failures);
  expect([wire.states, detectionMs(wire.ends[1])]).toEqual(["up,up", 150]);
});

test("with nothing to take up, a session begins as usual", () => {
  const wire = new Wire(FAST, { ...FAST, passive: true });
  wire.ends[0] = startBfd(FAST, 99, 0);
  expect([wire.run(1400).states, wire.run(200).states]).toEqual(["down,down", "up,up"]);
});

test("a passive end waits to be spoken to", () => {
  const passive = { ...FAST, passive: true };
  expect(new Wire(passive, passive).run(5000).sent).toEqual([[], []]);
  expect(new Wire(passive, FAST).run(100).states).toBe("up,up");
});

test("a pause of ours is excused once", () => {
  const tick = (session, now) => stepBfd(session, { kind: "tick" }, now, 0);
  const woken = tick(new Wire(FAST, FAST).run(2000).ends[0], 3000);
  expect(woken.session.state).toBe("up");
  expect(tick(woken.session, 3060).failure).toBe("silence");
});

test("rates change in any order without a failure, though Finals are lost", () => {
  const interval = fc.constantFrom(20, 50, 300, 2000);
  const anyProfile = fc
    .record({ receiveMs: interval, transmitMs: interval, multiplier: fc.integer({ min: 2, max: 5 }) })
    .map((rates) => ({ ...FAST, ...rates }));
  const changes = fc.array(fc.tuple(fc.nat(1), anyProfile, fc.nat(400)), { maxLength: 6 });
  const property = fc.property(anyProfile, anyProfile, changes, fc.nat(3), (a, b, changes, losses) => {
    const wire = new Wire(a, b).run(100);
    let left = losses;
    wire.isLost = (_, { final }) => final && left-- > 0;
    for (const [end, profile, ms] of changes) wire.run(ms).step(end, { kind: "profile", profile });
    const [ours, theirs] = wire.run(20_000).ends.map(({ profile }) => profile);
    expect([wire.states, wire.failures]).toEqual(["up,up", []]);
    expect(detectionMs(wire.ends[0])).toBe(theirs.multiplier * Math.max(ours.receiveMs, theirs.transmitMs));
    expect(wire.sent.flat().some(({ poll, final }) => poll && final)).toBe(false);
  });
  fc.assert(property, { ...QUICK, numRuns: 100 });
});
