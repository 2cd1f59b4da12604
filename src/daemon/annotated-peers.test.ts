import { expect, test } from "vitest";
import { MockCollection } from "../kube/testing/mock-collection.ts";
import { background, clientAndServer } from "../kube/testing/setup.ts";
import { followAnnotatedPeers } from "./annotated-peers.ts";

test.each([
  [/no Node has the label kubernetes.io\/hostname=a/, (api) => new MockCollection(api, [])],
  [/may not list nodes/, (api) => Object.assign(api, { handle: (call) => call.reply(403) })],
])("a node that cannot see its annotations says why: %s", async (message, prepare) => {
  const { api, client } = await clientAndServer();
  prepare(api);
  const told = [];
  const router = { learn: (_, { problems }) => told.push(...problems) };
  background((signal) => followAnnotatedPeers({ prefix: "x", like: {} }, { client, router, node: "a" }, signal));
  await expect.poll(() => told[0]?.message, { interval: 5, timeout: 5000 }).toMatch(message);
});
