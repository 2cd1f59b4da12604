import { expect, test } from "vitest";
import { OPEN, stepFirewall } from "./firewall.ts";
import { spreadOf } from "./spread.ts";

const front = { address: "192.0.2.9", front: 443, back: 6443, isLoopback: false };
const backend = (last: number, well?: boolean) => ({ address: `192.0.2.${last}`, port: 6443, isOwn: last === 1, well });
const lasts = (targets) => targets.map(({ address }) => Number(address.split(".")[3]));
const grew =
  (...names: string[]) =>
  (name: string) =>
    names.includes(name);

test("only servers that have passed are used, and with none the holder serves alone", () => {
  const spread = (all, forwarding = "yes") => spreadOf(front, all, { forwarding, standIn: undefined });
  const all = [backend(1, true), backend(2, true), backend(3, false), backend(4)];
  expect(lasts(spread(all).fromOutside)).toEqual([1, 2]);
  expect([lasts(spread(all, "no").fromOutside), lasts(spread(all, "no").fromHere)]).toEqual([[1], [1, 2]]);
  expect(spread([backend(2, false)]).fromOutside).toEqual([{ address: front.address, port: 6443 }]);
});

test("loopback tries every server when none is well, and leaves a server's own port alone", () => {
  const local = { ...front, address: "127.0.0.1", isLoopback: true };
  const all = [backend(1, false), backend(2, false)];
  const given = { forwarding: "no", standIn: "192.0.2.1" };
  expect(lasts(spreadOf(local, all, given).fromHere)).toEqual([1, 2]);
  expect(spreadOf({ ...local, front: 6443 }, all, given)).toBeUndefined();
});

test("a firewall is shut by drops alone, tried ever more rarely, and opened by an answer", () => {
  expect(stepFirewall(OPEN, grew("asked_in", "asked_out"), 0)).toBe(OPEN);
  expect(stepFirewall(OPEN, grew("asked_in", "asked_out", "answered_in"), 0).kind).toBe("shut");
  const shut = stepFirewall(OPEN, grew("asked_in"), 0);
  expect(stepFirewall(shut, grew("asked_in"), 500)).toBe(shut);
  expect(stepFirewall(shut, grew("asked_in"), 4000)).toEqual({ kind: "shut", until: 10_000, waitMs: 6000 });
  expect(stepFirewall(shut, grew("answered_in", "answered_out"), 4000)).toBe(OPEN);
});
