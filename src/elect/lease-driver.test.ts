import { expect, test, vi } from "vitest";
import { LeaseDriver } from "./lease-driver.ts";

test("a Lease that another VIP's buoys renew is left alone, until they stop", async () => {
  vi.useFakeTimers({ toFake: ["performance"] });
  const annotations = { "kube-buoy/holder": '{"renewTime":"t","addresses":["192.0.2.10"]}' };
  const lease = { version: "1", holder: "a", durationSeconds: 9, renewTime: "t", transitions: 0, annotations };
  const driver = new LeaseDriver({ api: { read: async () => lease }, node: "a", vips: ["192.0.2.9"] });
  expect(await driver.perform({ action: "read", sentAt: 0 })).toEqual({ outcome: "failed" });
  expect(driver.problem?.fix).toContain("--lease-name");
  vi.advanceTimersByTime(9001);
  expect(await driver.perform({ action: "read", sentAt: 1 })).toMatchObject({ outcome: "ok" });
  expect(driver.problem).toBeUndefined();
  vi.useRealTimers();
});
