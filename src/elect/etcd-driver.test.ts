import { afterEach, expect, test, vi } from "vitest";
import { EtcdDriver } from "./etcd-driver.ts";

afterEach(() => vi.useRealTimers());

test.each([true, false])("a holder warns of an etcd that remembers a day: %s", async (remembers) => {
  vi.useFakeTimers({ toFake: ["performance"] });
  const api = {
    grant: async () => "7",
    keepAlive: async () => true,
    keyFor: () => "e/7",
    write: async () => ({ revision: 5n }),
    remembers: async (revision) => revision === 5n && remembers,
  };
  const election = { name: "e", leaseSeconds: 9, retrySeconds: 2 };
  const driver = new EtcdDriver({ api, node: "a", vips: ["192.0.2.9"], election });
  const renew = () => driver.perform({ action: "hold", sentAt: performance.now(), notes: { drains: [] } });
  await renew();
  await renew();
  expect(driver.problem).toBeUndefined();
  vi.advanceTimersByTime(24 * 3_600_000);
  await renew();
  await renew();
  expect(driver.problem?.id).toBe(remembers ? "etcd-uncompacted" : undefined);
});
