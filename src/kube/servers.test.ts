import { expect, test } from "vitest";
import { ip } from "../base/address.ts";
import { type Endpoint, parseEndpoint } from "./endpoint.ts";
import { planServers } from "./servers.ts";
import { type Call, startRack } from "./testing/mock-api.ts";
import { IMPOSTOR } from "./testing/pki.ts";
import { background, failureOf, kubeconfig, rackClient } from "./testing/setup.ts";

const LOCAL = ["127.0.0.1 kubernetes", "::1 kubernetes", "192.0.2.1 kubernetes"];
const [PEER, VIP] = ["192.0.2.2 kubernetes", "192.0.2.9 kubernetes"];

function plan(url: string, profile: object = {}, override?: string): string[] {
  const addresses = {
    local: ["192.0.2.1", "192.0.2.9", "fe80::1"].map(ip),
    others: ["192.0.2.9", "192.0.2.1", "192.0.2.2"].map(ip),
    last: [ip("192.0.2.9")],
  };
  const base = { server: parseEndpoint(url) as Endpoint, viaService: false, insecure: false, ca: "pem" };
  return planServers({ ...base, ...profile }, addresses, 6443, override ? parseEndpoint(override) : undefined).map(
    ({ host, tlsName }) => `${host} ${tlsName}`,
  );
}

test("the configured server comes second, unless it is the VIP or the ClusterIP", () => {
  expect(plan("https://api:6443")).toEqual([...LOCAL, "api api", PEER, VIP]);
  expect(plan("https://192.0.2.9:6443")).toEqual([...LOCAL, PEER, "192.0.2.9 192.0.2.9", VIP]);
  expect(plan("https://10.96.0.1", { viaService: true })).toEqual([...LOCAL, PEER, VIP, "10.96.0.1 10.96.0.1"]);
  expect(plan("https://10.96.0.1", { viaService: true }, "api:6443")).toEqual([...LOCAL, "api api", PEER, VIP]);
});

test("guesses are always verified, and not made at all without the cluster's CA", () => {
  expect(plan("https://api", { insecure: true })).toEqual([...LOCAL, "api undefined", PEER, VIP]);
  expect(plan("https://api", { insecure: true, ca: undefined })).toEqual(["api undefined"]);
  expect(plan("https://api", { ca: undefined })).toEqual(["api api"]);
});

test("a refused connection moves on within the call, and the last error stays the same", async () => {
  const rack = await startRack();
  const { client, get } = rackClient(rack, kubeconfig(rack.named.url));
  for (const api of [rack.local, rack.own, rack.named, rack.peer, rack.vip]) {
    expect(await get()).toEqual({ from: api.host });
    expect(client.stats.server).toBe(api.url);
    await api.stop();
  }
  const message = `cannot connect to ${rack.local.url} (ECONNREFUSED)`;
  expect(await failureOf(get())).toMatchObject({ kind: "unreachable", message });
  // A VIP that nobody holds swallows connections.
  rack.vip.frozen = true;
  await rack.vip.start();
  for (let n = 0; n < 3; n++) expect((await failureOf(get(150))).message).toBe(message);
  await rack.local.start();
  expect(await get()).toEqual({ from: rack.local.host });
});

test("a guessed server with another CA's certificate gets nothing, even under insecure-skip-tls-verify", async () => {
  const rack = await startRack({ local: IMPOSTOR, own: IMPOSTOR, peer: IMPOSTOR });
  const { client } = rackClient(rack, kubeconfig(rack.vip.url, undefined, { "insecure-skip-tls-verify": true }));
  expect(await client.request({ method: "POST", path: "/x", timeoutMs: 5000 })).toEqual({ from: rack.vip.host });
  for (const api of [rack.local, rack.own, rack.peer]) expect([api.connections, api.calls]).toEqual([1, []]);
});

test.each<[string, (call: Call) => void]>([
  ["a time-out", () => {}],
  ["a 500", (call) => call.reply(500)],
])("after %s later calls skip every address of that server, until a trial finds it ready", async (_, ill) => {
  const rack = await startRack();
  const { get, logs } = rackClient(rack, kubeconfig(rack.vip.url), { trialEveryMs: 50 });
  const well = rack.local.handle;
  await get();
  rack.local.handle = rack.own.handle = ill;
  await failureOf(get(300));
  expect(rack.peer.calls).toEqual([]);
  const trials = async () => {
    expect(await get(900)).toEqual({ from: rack.peer.host });
    return rack.own.urls;
  };
  while (!(await trials()).includes("/readyz") && rack.peer.calls.length < 20_000);
  expect([...rack.local.urls, ...rack.own.urls].filter((url) => url === "/api")).toHaveLength(2);
  rack.local.handle = well;
  await expect.poll(get, { timeout: 10_000 }).toEqual({ from: rack.local.host });
  expect(logs.filter(([, message]) => message === "using API server")).toHaveLength(3);
});

test("a 4xx is no reason to change server", async () => {
  const rack = await startRack();
  const { get } = rackClient(rack, kubeconfig(rack.vip.url));
  rack.local.handle = (call) => call.reply(403);
  for (let n = 0; n < 2; n++) expect((await failureOf(get())).status).toBe(403);
});

test("a call with time to spare leaves a server that never finishes the handshake", async () => {
  const rack = await startRack();
  rack.local.frozen = true;
  expect(await rackClient(rack, kubeconfig(rack.vip.url)).get(10_000)).toEqual({ from: rack.peer.host });
});

test("streams on a failing server end once another server works", async () => {
  const rack = await startRack();
  const { client, get } = rackClient(rack, kubeconfig(rack.vip.url));
  rack.local.handle = (call) => (call.url === "/watch" ? call.response.flushHeaders() : call.reply(500));
  const seen: string[] = [];
  const sink = { lifetimeMs: 60_000, onOpen: () => seen.push("open"), onData: () => {} };
  background(() => client.stream("/watch", 5000, sink).then(() => void seen.push("end")));
  await expect.poll(() => seen, { timeout: 5000 }).toEqual(["open"]);
  await failureOf(get());
  expect(seen).toEqual(["open"]);
  await get();
  await expect.poll(() => seen).toEqual(["open", "end"]);
});
