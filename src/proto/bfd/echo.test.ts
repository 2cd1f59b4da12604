import fc from "fast-check";
import { expect, test } from "vitest";
import { damaged, hex, QUICK } from "../wire.testing.ts";
import { decodeBfdFrame, echoReturned, encodeEcho, isEchoHopeless, NO_ECHO, stepEcho } from "./echo.ts";

const HOP = { from: "02:00:00:00:00:01", to: "02:00:00:00:00:02" };
const FRAME = encodeEcho(HOP, "192.0.2.1", hex("abcd"));
const UP = { state: "up", remote: { echoUs: 80_000 }, profile: { echoMs: 50, multiplier: 3 } };

test("an echo goes to the peer's MAC, from and to our own address", () => {
  expect(FRAME.subarray(0, 24)).toEqual(hex("020000000002 020000000001 0800  45c0 001e 0000 4000 ff11"));
  expect(FRAME.subarray(26, 40)).toEqual(hex("c0000201 c0000201  0ec9 0ec9 000a"));
  expect(decodeBfdFrame(FRAME).packet).toMatchObject({ ...HOP, destination: "192.0.2.1", ttl: 255, port: 3785 });
  fc.assert(
    fc.property(damaged(FRAME), (bytes) => !decodeBfdFrame(bytes).ok || bytes.length >= 42),
    QUICK,
  );
});

function actions(from, session, times) {
  let echo = from;
  const all = times.map((now) => {
    const step = stepEcho(echo, session, now, 0);
    echo = step.echo;
    return step.action ?? "-";
  });
  return { told: all.join(" "), echo };
}

test("it goes at the slower end's interval, and fails by count, so that a pause is no failure", () => {
  const { told } = actions(echoReturned(NO_ECHO), UP, [0, 79, 80, 9000, 9080]);
  expect(told).toBe("send - send send fail");
});

test("a peer that has never sent one back costs no session", () => {
  const { told, echo } = actions(
    NO_ECHO,
    UP,
    Array.from({ length: 20 }, (_, n) => n * 80),
  );
  expect([told.includes("fail"), isEchoHopeless(echo), isEchoHopeless(echoReturned(echo))]).toEqual([
    false,
    true,
    false,
  ]);
});

test.each([{ state: "init" }, { remote: { echoUs: 0 } }, { profile: {} }])("none is sent with %o", (more) => {
  expect(actions(NO_ECHO, { ...UP, ...more }, [0, 100]).told).toBe("- -");
});
