import { getEventListeners } from "node:events";
import { expect, test } from "vitest";
import { UsageError } from "../base/errors.ts";
import { type Call, MockApi } from "./testing/mock-api.ts";
import { ALICE, BOB, CA, certify, IMPOSTOR, OTHER_CA } from "./testing/pki.ts";
import { base64, clientAndServer, clientFor, failureOf, kubeconfig, userOf } from "./testing/setup.ts";

const LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases";
const NO_CA = { "certificate-authority-data": "" };

test("sends JSON and the token under the server's prefix", async () => {
  const api = await new MockApi("127.0.0.3").start();
  const { client } = clientFor(kubeconfig(`${api.url}/k8s/c-1/`));
  const answer = await client.request({ method: "PUT", path: "/x", body: { name: "é" }, timeoutMs: 5000 });
  expect(answer).toEqual({ from: api.host });
  expect(api.calls).toMatchObject([
    { method: "PUT", url: "/k8s/c-1/x", body: '{"name":"é"}', authorization: "Bearer s3cret" },
  ]);
});

test("many requests share one connection, and leave no listener or timer behind", async () => {
  const { api, client, get } = await clientAndServer();
  const { signal } = new AbortController();
  const timers = () => process.getActiveResourcesInfo().filter((kind) => kind === "Timeout").length;
  const before = timers();
  for (let n = 0; n < 300; n++) await get(60_000, signal);
  expect(timers() - before).toBeLessThan(5);
  expect(api.connections).toBe(1);
  expect(getEventListeners(signal, "abort")).toEqual([]);
  expect(client.stats).toMatchObject({ requests: { ok: 300, timeout: 0 }, server: api.url });
});

test("speaks plain HTTP, and sends no token over it", async () => {
  const api = await new MockApi("127.0.0.1", "plain").start();
  await clientFor(kubeconfig(api.url)).get();
  await clientFor(kubeconfig("https://unused.invalid"), { server: api.url }).get();
  expect(api.calls.map((call) => call.authorization)).toEqual([undefined, undefined]);
});

test("refuses a server setting that is not a URL", () => {
  expect(() => clientFor(undefined, { server: "https://" })).toThrow(UsageError);
});

test("resolves a server's name for overlapping requests", async () => {
  const api = await new MockApi("localhost").start();
  const { get } = clientFor(kubeconfig(api.url, undefined, { "tls-server-name": "kubernetes" }));
  await Promise.all([get(), get(), get()]);
  expect(api.calls).toHaveLength(3);
});

test("verifies the server's name, which tls-server-name replaces", async () => {
  const api = await new MockApi("127.0.0.1").start();
  const get = (name?: string) => clientFor(kubeconfig(api.url, undefined, { "tls-server-name": name })).get();
  expect(await failureOf(get())).toMatchObject({ kind: "tls", fix: expect.stringContaining("certSANs") });
  expect((await failureOf(get("wrong"))).kind).toBe("tls");
  expect(api.calls).toEqual([]);
  await get("kubernetes");
  await get("127.0.0.9");
});

test("trusts another CA's server only under insecure-skip-tls-verify", async () => {
  const api = await new MockApi("127.0.0.3", IMPOSTOR).start();
  expect((await failureOf(clientFor(kubeconfig(api.url)).get())).kind).toBe("tls");
  expect((await failureOf(clientFor(kubeconfig(api.url, undefined, NO_CA)).get())).kind).toBe("tls");
  expect(api.calls).toEqual([]);
  await clientFor(kubeconfig(api.url, undefined, { ...NO_CA, "insecure-skip-tls-verify": true })).get();
});

test("trusts an intermediate CA without its root", async () => {
  const issuer = certify("intermediate", { issuer: OTHER_CA, ca: true });
  const api = await new MockApi("127.0.0.3", certify("api", { issuer, names: "IP:127.0.0.3" })).start();
  const { get } = clientFor(kubeconfig(api.url, undefined, { "certificate-authority-data": base64(issuer.cert) }));
  expect(await get()).toEqual({ from: api.host });
});

test("works once the kubeconfig appears, and goes on when it turns bad, with one warning", async () => {
  const api = await new MockApi("127.0.0.3").start();
  const { client, files, get, logs } = clientFor(undefined);
  expect((await failureOf(get())).kind).toBe("no-credentials");
  files.write("config", kubeconfig(api.url));
  await expect.poll(() => get().catch(() => {}), { timeout: 5000 }).toBeDefined();
  files.write("config", "");
  const warnings = () => get().then(() => logs.filter(([level]) => level === "warn"));
  await expect.poll(warnings, { timeout: 5000 }).toHaveLength(1);
  expect(await warnings()).toEqual([["warn", expect.stringMatching(/keeping the last good .* is empty/)]]);
  expect(client.stats.requests["no-credentials"]).toBeGreaterThan(0);
});

test("after a 401 it reads the files at once, repeats the request, and closes the old connection", async () => {
  const api = await new MockApi("127.0.0.3").start();
  const { files, get } = clientFor(kubeconfig(api.url, userOf(ALICE)));
  api.handle = (call) => call.reply(call.user === "bob" ? 200 : 401);
  expect((await failureOf(get())).status).toBe(401);
  expect(api.calls).toHaveLength(1);
  files.write("config", kubeconfig(api.url, userOf(BOB)));
  await get();
  await expect.poll(() => api.sockets.size).toBe(1);
});

test("after a TLS failure on either side it reads the files at once", async () => {
  const api = await new MockApi("127.0.0.3", { ...IMPOSTOR, rejectUnauthorized: true }).start();
  const bundle = { "certificate-authority-data": base64(CA.cert + OTHER_CA.cert) };
  const { files, get } = clientFor(kubeconfig(api.url));
  expect((await failureOf(get())).message).toContain("UNABLE_TO_");
  files.write("config", kubeconfig(api.url, undefined, bundle));
  expect(await failureOf(get())).toMatchObject({ kind: "tls", message: expect.stringContaining("ALERT") });
  files.write("config", kubeconfig(api.url, userOf(ALICE), bundle));
  await get();
});

test.each([
  ["GET", `${LEASES}/lock`, "get leases.coordination.k8s.io in namespace kube-system"],
  ["PUT", `${LEASES}/lock`, "update leases.coordination.k8s.io in namespace kube-system"],
  ["POST", LEASES, "create leases.coordination.k8s.io in namespace kube-system"],
  ["GET", "/api/v1/nodes?limit=500", "list nodes"],
  ["GET", "/api/v1/nodes?watch=true", "watch nodes"],
  ["PUT", "/api/v1/namespaces/a/services/b/status", "update services/status in namespace a"],
] as const)("a 403 to %s %s names the right", async (method, path, right) => {
  const { api, client } = await clientAndServer();
  api.handle = (call) => call.reply(403, { message: 'x is forbidden: User "carol" cannot do resource "x"' });
  const error = await failureOf(client.request({ method, path, timeoutMs: 5000 }));
  expect(error).toMatchObject({ kind: "status", status: 403, message: `user "carol" may not ${right} (403)` });
  expect(client.stats.requests.forbidden).toBe(1);
});

test.each([
  [403, { message: "denied by\npolicy" }, "answered 403 Forbidden: denied by\\u{a}policy"],
  [504, { message: "gave up after 7.01s" }, "answered 504 Gateway Timeout"],
  [502, "<html>", "answered 502 Bad Gateway"],
  [200, "<html>", "sent an answer that is not a JSON object"],
])("explains %i %j", async (status, body, message) => {
  const { api, get } = await clientAndServer();
  api.handle = (call) => call.reply(status, body);
  expect((await failureOf(get())).message).toBe(`the API server ${message}`);
});

test("limits the size of an answer", async () => {
  const { api, get } = await clientAndServer();
  api.handle = (call) => call.response.write(Buffer.alloc(33 << 20, " "));
  expect((await failureOf(get(20_000))).message).toContain("more than 32 MiB");
});

test.each<[string, (call: Call) => void]>([
  ["headers", () => {}],
  ["body", (call) => call.response.write("{")],
])("times out waiting for the %s, and closes the connection", async (_, handle) => {
  const { api, get } = await clientAndServer();
  await get();
  api.handle = handle;
  expect((await failureOf(get(200))).kind).toBe("timeout");
  await expect.poll(() => api.sockets.size).toBe(0);
});

test("times out waiting for the handshake", async () => {
  const { api, get } = await clientAndServer();
  api.frozen = true;
  expect((await failureOf(get(100))).kind).toBe("timeout");
});

test("an answer that came while this process stalled is not a time-out", async () => {
  const { api, get } = await clientAndServer();
  await get();
  api.handle = (call) => {
    call.reply(200, { from: "in time" });
    setImmediate(() => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 600));
  };
  expect(await get(500)).toEqual({ from: "in time" });
});

test("repeats a write once if a kept-alive connection is reset, and never on a new one", async () => {
  const { api, client, get } = await clientAndServer();
  const put = () => client.request({ method: "PUT", path: "/x", body: {}, timeoutMs: 5000 });
  await Promise.all([get(), get()]);
  let resets = 1;
  api.handle = (call) => (resets-- > 0 ? call.response.destroy() : call.reply(200));
  await put();
  expect(api.connections).toBe(3);
  resets = 5;
  expect((await failureOf(put())).kind).toBe("unreachable");
  expect(resets).toBe(3);
  await failureOf(put());
  expect(resets).toBe(2);
});

test("requests overlap up to a bound, and one signal cancels them all", async () => {
  const { api, get } = await clientAndServer();
  const controller = new AbortController();
  api.handle = () => {};
  const hung = Promise.allSettled(Array.from({ length: 32 }, () => get(20_000, controller.signal)));
  expect((await failureOf(get())).message).toContain("too many requests");
  await expect.poll(() => api.calls.length, { timeout: 10_000 }).toBe(32);
  expect(getEventListeners(controller.signal, "abort")).toHaveLength(1);
  controller.abort("enough");
  expect(await hung).toEqual(Array(32).fill({ status: "rejected", reason: "enough" }));
  await expect(get(100, controller.signal)).rejects.toBe("enough");
  api.handle = (call) => call.reply(200);
  await get();
  await expect.poll(() => api.sockets.size).toBe(1);
});

test("close fails what is under way and what follows, and leaves no connection", async () => {
  const { api, client, get } = await clientAndServer();
  await Promise.all([get(), get()]);
  api.handle = () => client.close();
  expect((await failureOf(get())).message).toContain("closed");
  expect((await failureOf(get())).message).toContain("closed");
  await expect.poll(() => api.sockets.size).toBe(0);
});
