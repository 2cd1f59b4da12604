import { expect, test } from "vitest";
import { findingsIn } from "../../testing.ts";
import { live, service } from "./testing.ts";

const found = (object: object, id: string) => findingsIn({ "a.yaml": JSON.stringify(object) }, id);

test.each([
  ["443", 1],
  ["tcp:443", 0],
])("the egress ports %s draw %i findings", async (ports, count) => {
  const annotations = { "kube-vip.io/egress": "true", "kube-vip.io/egress-destination-ports": ports };
  expect(await found(service({}, { annotations }), "service-egress-invalid")).toHaveLength(count);
});

test.each([
  ["NoEgress", 1],
  ["PoolFull", 0],
])("the reason %s draws %i findings about egress", async (reason, count) => {
  const conditions = [{ type: "kube-buoy/Ready", status: "False", reason, message: "It is so. Fix: mend it." }];
  expect(await found(live("192.0.2.70", {}, { conditions }), "buoy-service-no-egress")).toHaveLength(count);
});
