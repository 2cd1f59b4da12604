import { expect, test } from "vitest";
import { LeaseApi, microTime } from "./lease.ts";
import { MockCollection, object } from "./testing/mock-collection.ts";
import { background, clientAndServer, failureOf } from "./testing/setup.ts";

const LEASES = "/apis/coordination.k8s.io/v1/namespaces/ns/leases";
const TIME = "2026-01-02T03:04:05.006000Z";
const STORED = {
  metadata: { resourceVersion: "7", uid: "u", labels: { a: "b" }, annotations: { old: "1" }, managedFields: [{}] },
  spec: { holderIdentity: "cp1", leaseDurationSeconds: 15, renewTime: TIME, leaseTransitions: 2, strategy: "x" },
  future: true,
};
const NEXT = { holder: "cp2", durationSeconds: 5, acquireTime: TIME, transitions: 3, annotations: { new: "2" } };
const SPEC = { holderIdentity: "cp2", leaseDurationSeconds: 5, acquireTime: TIME, leaseTransitions: 3 };
const TYPE = { apiVersion: "coordination.k8s.io/v1", kind: "Lease" };
const METADATA = { name: "lock", namespace: "ns", annotations: { new: "2" } };

async function start() {
  const { api, client } = await clientAndServer();
  const answer = (status: number, body?: object) => {
    api.handle = (call) => call.reply(status, body);
  };
  answer(200, STORED);
  const sent = () => api.calls.map(({ method, url, body }) => [method, url, body && JSON.parse(body)]).at(-1);
  return { api, answer, sent, leases: new LeaseApi(client, "ns", "lock") };
}

test("reads a Lease, a blank one, and the lack of one", async () => {
  const { answer, leases } = await start();
  expect(await leases.read(5000)).toEqual({
    ...{ version: "7", holder: "cp1", durationSeconds: 15, renewTime: TIME, transitions: 2 },
    ...{ annotations: { old: "1" }, raw: STORED },
  });
  answer(200, object("lock", 1));
  expect(await leases.read(5000)).toMatchObject({ holder: "", durationSeconds: 0, transitions: 0, annotations: {} });
  answer(404);
  expect(await leases.read(5000)).toBeUndefined();
  answer(403);
  expect((await failureOf(leases.read(5000))).status).toBe(403);
  answer(200, {});
  expect((await failureOf(leases.read(5000))).message).toContain("without a resourceVersion");
});

test("creates with POST", async () => {
  const { leases, sent } = await start();
  expect((await leases.write(undefined, NEXT, 5000)).version).toBe("7");
  expect(sent()).toEqual(["POST", LEASES, { ...TYPE, metadata: METADATA, spec: SPEC }]);
});

test("updates with PUT and the version, keeping what it does not know", async () => {
  const { leases, sent } = await start();
  await leases.write(await leases.read(5000), NEXT, 5000);
  const metadata = { ...METADATA, resourceVersion: "7", uid: "u", labels: { a: "b" } };
  expect(sent()).toEqual([
    "PUT",
    `${LEASES}/lock`,
    { ...TYPE, metadata, spec: { ...SPEC, strategy: "x" }, future: true },
  ]);
});

test("a lost race is 409, also against a deletion, but a missing namespace is not", async () => {
  const { answer, leases } = await start();
  const base = await leases.read(5000);
  const statuses = () =>
    Promise.all([base, undefined].map(async (from) => (await failureOf(leases.write(from, NEXT, 5000))).status));
  answer(409);
  expect(await statuses()).toEqual([409, 409]);
  answer(404);
  expect(await statuses()).toEqual([409, 404]);
});

test("follows the Lease from absence to deletion, reporting each version once", async () => {
  const { api, leases } = await start();
  const collection = new MockCollection(api, []);
  const seen: (string | undefined)[] = [];
  background((signal) => leases.follow((lease) => seen.push(lease?.holder), signal));
  const lease = object("lock", 11, { spec: { holderIdentity: "cp1" } }, "ns");
  const watch = await collection.watch(1);
  expect(watch.query.fieldSelector).toBe("metadata.name=lock");
  collection.items = [lease];
  watch.send("ADDED", lease);
  watch.send("ERROR", { code: 410 });
  (await collection.watch(2)).send("DELETED", lease);
  await expect.poll(() => seen).toEqual([undefined, "cp1", undefined]);
});

test("microTime has six fraction digits", () => {
  expect(microTime(0)).toBe("1970-01-01T00:00:00.000000Z");
  expect(microTime(Date.UTC(2026, 0, 2, 3, 4, 5, 6) + 0.0625)).toBe("2026-01-02T03:04:05.006062Z");
});
