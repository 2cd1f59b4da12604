import { getEventListeners } from "node:events";
import { expect, test } from "vitest";
import { checkApiServer } from "./health.ts";
import { type Call, startRack } from "./testing/mock-api.ts";
import { kubeconfig, rackClient } from "./testing/setup.ts";

type Script = (call: Call) => void;
const hang: Script = () => {};
const reset: Script = (call) => call.response.destroy();
const answer =
  (status: number, failed: string[] = [], afterMs = 0): Script =>
  (call) => {
    const body = `[+]ping ok\n${failed.map((name) => `[-]${name} failed: reason withheld\n`).join("")}`;
    setTimeout(() => call.reply(status, body), afterMs);
  };

async function start(full: Script, withoutEtcd: Script) {
  const rack = await startRack();
  await rack.own.stop();
  const { client } = rackClient(rack, kubeconfig(rack.vip.url));
  await client.checkLocal("/warm", 5000);
  rack.local.calls.length = 0;
  rack.local.handle = (call) => (call.url === "/readyz" ? full : withoutEtcd)(call);
  const controller = new AbortController();
  return { api: rack.local, controller, check: () => checkApiServer(client, controller.signal) };
}

test("a well server costs one request", async () => {
  const { api, check, controller } = await start(answer(200), hang);
  expect(await check()).toEqual({ verdict: "well", detail: "ready" });
  expect(api.urls).toEqual(["/readyz"]);
  expect(getEventListeners(controller.signal, "abort")).toEqual([]);
});

test.each<[string, Script, Script, string, string]>([
  ["is slow", answer(200, [], 1300), answer(200), "well", "ready"],
  ["is ready late, while the second request hangs", answer(200, [], 500), hang, "well", "ready"],
  ["answers 401", answer(401), hang, "well", "serving, but readiness is unknown: /readyz answers 401"],
  ["answers 403", answer(403), hang, "well", "serving, but readiness is unknown: /readyz answers 403"],
  ["lost etcd", answer(500, ["etcd-readiness", "etcd"]), answer(200), "degraded", "not ready: etcd"],
  ["says so after 2 s", answer(500, ["etcd"], 2000), answer(200), "degraded", "not ready: etcd"],
  ["waits for etcd", hang, answer(200), "degraded", "not ready: etcd"],
  ["is stopping", answer(500, ["etcd", "shutdown"]), answer(500, ["shutdown"]), "down", "not ready: shutdown"],
  ["is starting", hang, answer(500, [..."dcba"]), "down", "not ready: a, b, c and more"],
  ["is something else", answer(404), hang, "down", "/readyz answers 404"],
  ["resets connections", reset, hang, "down", "the connection to the API server broke"],
])("a server that %s", async (_, full, withoutEtcd, verdict, detail) => {
  expect(await (await start(full, withoutEtcd)).check()).toEqual({ verdict, detail });
});

test("a hung server is down without waiting for the first request, which is cancelled", async () => {
  const { api, check } = await start(hang, hang);
  const startedAt = performance.now();
  expect(await check()).toEqual({ verdict: "down", detail: "no answer" });
  expect(api.urls).toEqual(["/readyz", "/readyz?exclude=etcd&exclude=etcd-readiness"]);
  await expect.poll(() => api.sockets.size).toBe(0);
  expect(performance.now() - startedAt).toBeLessThan(2400);
});

test("a refused connection is down", async () => {
  const { api, check } = await start(hang, hang);
  await api.stop();
  expect(await check()).toEqual({ verdict: "down", detail: `cannot connect to ${api.url} (ECONNREFUSED)` });
});

test("a cancelled check gives no verdict", async () => {
  const { check, controller } = await start(hang, () => controller.abort("stopping"));
  await expect(check()).rejects.toBe("stopping");
});
