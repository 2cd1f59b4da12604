import { expect, test } from "vitest";
import { startRack } from "./testing/mock-api.ts";
import { ALICE, IMPOSTOR } from "./testing/pki.ts";
import { failureOf, kubeconfig, rackClient, userOf } from "./testing/setup.ts";

const USER = { ...userOf(ALICE), token: "s3cret" };
const ANONYMOUS = { user: undefined, authorization: undefined };

test("asks loopback with credentials, then the node's own address, and never another server", async () => {
  const rack = await startRack();
  const { client } = rackClient(rack, kubeconfig(rack.named.url, USER));
  rack.local.handle = (call) => call.reply(500, "ill");
  expect(await client.checkLocal("/readyz", 5000)).toEqual({ status: 500, body: "ill" });
  expect(rack.local.calls).toMatchObject([{ url: "/readyz", user: "alice", authorization: "Bearer s3cret" }]);
  await rack.local.stop();
  expect((await client.checkLocal("/readyz", 5000)).body).toContain(rack.own.host);
  await rack.own.stop();
  expect((await failureOf(client.checkLocal("/readyz", 5000))).message).toContain(rack.local.url);
  expect([rack.named, rack.peer, rack.vip].map((api) => api.connections)).toEqual([0, 0, 0]);
});

test("a hung server is not looked for at another address", async () => {
  const rack = await startRack();
  rack.local.frozen = true;
  expect((await failureOf(rackClient(rack, undefined).client.checkLocal("/readyz", 100))).kind).toBe("timeout");
  expect(rack.own.connections).toBe(0);
});

test.each([
  ["there is no kubeconfig", () => undefined],
  ["the kubeconfig is another cluster's", (url: string) => kubeconfig(url, USER)],
  [
    "the kubeconfig has no CA",
    (url: string) => kubeconfig(url, USER, { "certificate-authority-data": "", "insecure-skip-tls-verify": true }),
  ],
])("asks anonymously, on a kept connection, when %s", async (_, source) => {
  const rack = await startRack({ local: IMPOSTOR });
  const { client } = rackClient(rack, source(rack.vip.url));
  for (let n = 0; n < 4; n++) expect((await client.checkLocal("/readyz", 5000)).status).toBe(200);
  expect(rack.local.calls).toMatchObject(Array(4).fill(ANONYMOUS));
  expect(rack.local.connections).toBeLessThanOrEqual(2);
});

test("asks anonymously when the credentials get 401", async () => {
  const rack = await startRack();
  rack.local.handle = (call) => call.reply(call.user ? 401 : 500);
  expect((await rackClient(rack, kubeconfig(rack.vip.url, USER)).client.checkLocal("/readyz", 5000)).status).toBe(500);
});
