import { expect, onTestFinished, test } from "vitest";
import { MockCollection } from "../kube/testing/mock-collection.ts";
import { clientAndServer } from "../kube/testing/setup.ts";
import { memberAnnotation } from "./lease-records.ts";
import { LeaseWatch } from "./lease-watch.ts";

const GROUP = "buoy/plndr-svcs-lock";
const renewTime = "2025-01-01T00:00:00.000000Z";

/** It claims to be a member named for its namespace, and to hold a VIP. */
function lease(namespace: string, vip: string): object {
  const flags = { cutOff: false, fresh: true, fixedLink: false };
  const card = { node: namespace, stage: "ready", preference: 100, links: [], vips: [], ...flags } as const;
  const annotations = {
    ...memberAnnotation({ group: GROUP, card, drains: [{ node: "a", drained: true, stamp: 1 }] }),
    "kube-buoy/holder": JSON.stringify({ renewTime, addresses: [vip] }),
  };
  const spec = { holderIdentity: namespace, leaseDurationSeconds: 15, renewTime };
  return { metadata: { name: "x", namespace, resourceVersion: "1", annotations }, spec };
}

test("a Lease in a tenant's namespace makes no member, drains no node and reserves no address", async () => {
  const { api, client } = await clientAndServer();
  new MockCollection(api, [lease("buoy", "192.0.2.1"), lease("kube-system", "192.0.2.2"), lease("shop", "192.0.2.3")]);
  const watch = new LeaseWatch(client, "buoy", () => {});
  onTestFinished(() => watch.stop());
  watch.start();
  await expect.poll(() => watch.source.items.size, { timeout: 10_000 }).toBe(3);
  expect(watch.members(GROUP).map(({ card }) => card.node)).toEqual(["buoy"]);
  expect(watch.vips()).toEqual(["192.0.2.1", "192.0.2.2"]);
});
