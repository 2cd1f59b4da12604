import { expect, test } from "vitest";
import { type ControlPlaneNode, followControlPlane } from "./nodes.ts";
import { MockCollection, object } from "./testing/mock-collection.ts";
import { background, clientAndServer } from "./testing/setup.ts";

function node(name: string, version: number, ...internal: string[]): object {
  const addresses = internal.map((address) => ({ type: "InternalIP", address }));
  return object(name, version, {
    status: { addresses: [{ type: "ExternalIP", address: "203.0.113.1" }, ...addresses] },
  });
}

test("reports the InternalIPs, and again only when they change", async () => {
  const { api, client } = await clientAndServer();
  const collection = new MockCollection(api, [node("b", 1, "192.0.2.2", "2001:DB8:0::2", "junk"), object("a", 2)]);
  const seen: ControlPlaneNode[][] = [];
  background((signal) => followControlPlane(client, (nodes) => seen.push(nodes), signal));
  const watch = await collection.watch(1);
  expect(watch.query.labelSelector).toBe("node-role.kubernetes.io/control-plane");
  watch.send("MODIFIED", node("b", 11, "192.0.2.2", "2001:db8::2"));
  watch.response.end();
  (await collection.watch(2)).send("MODIFIED", node("a", 12, "192.0.2.1"));
  const b = { name: "b", addresses: ["192.0.2.2", "2001:db8::2"] };
  await expect.poll(() => seen).toEqual([[], ["192.0.2.1"]].map((addresses) => [{ name: "a", addresses }, b]));
});

test("warns once about a missing right", async () => {
  const { api, client, logs } = await clientAndServer();
  api.handle = (call) => call.reply(403);
  background((signal) => followControlPlane(client, () => {}, signal));
  await expect.poll(() => api.calls.length, { timeout: 5000 }).toBeGreaterThan(2);
  expect(logs.filter(([level]) => level === "warn")).toEqual([["warn", expect.stringContaining("may not list nodes")]]);
});
