import { expect, test } from "vitest";
import { ip } from "../base/address.ts";
import { finish } from "../base/steps.ts";
import { Members } from "../plan/services/members.ts";
import { Placer } from "../plan/services/placer.ts";
import { card, placed, snapshotOf } from "./cluster.testing.ts";

const ADDRESS = ip("10.0.0.5");

test.each([
  ["a", "ceded"],
  ["tenant", undefined],
])("a Service in %s joins an address of namespace a, and names a Lease that is held: %s", (ns, cause) => {
  const shared = { has: [ADDRESS], asks: ADDRESS };
  const snapshot = snapshotOf({}, [
    { ...shared, notes: placed(ADDRESS, "n1") },
    { ...shared, ns, port: 81, notes: { "kube-vip.io/leaseName": "kube-system/kube-scheduler" } },
  ]);
  const members = new Members("n1", 1000);
  members.observe([{ card: card("n1"), stamp: "1", durationSeconds: 60 }], 0);
  const announcing = {
    members,
    link: { sighting: () => ({ card: card("n1") }), holderOf: () => undefined, highestClaim: () => 0 },
    vips: new Set(),
    isDrained: () => false,
    kubeVipOn: (lease: string) => (lease === "kube-system/kube-scheduler" ? "n2" : undefined),
  };
  const placer = new Placer(0);
  finish(placer.plan({ snapshot, forbidden: new Map(), reserved: new Set(), picks: true, announcing }, 0));
  expect(placer.placings.get(ADDRESS)?.cause).toBe(cause);
});
