import { expect, test } from "vitest";
import { ip } from "../base/address.ts";
import { finish } from "../base/steps.ts";
import { allocate } from "../plan/services/allocate.ts";
import { objectionTo, takenByMembers } from "../plan/services/surroundings.ts";
import { card, placed, rawService, SCOPE, snapshotOf } from "./cluster.testing.ts";
import { requestFor } from "./edit.ts";
import { readService } from "./read/service.ts";
import { editFor } from "./ruling-edits.ts";

const FINALIZER = "service.kubernetes.io/load-balancer-cleanup";
const BRIEF = {
  role: "both",
  writesStatus: true,
  writesVipHost: false,
  picks: true,
  pools: [],
  placingOf: () => undefined,
};
const READY = [{ type: "kube-buoy/Ready", status: "True", reason: "Announced", message: "Its address is announced." }];

function after(draft, metadata, brief = {}) {
  const raw = rawService(draft);
  const service = readService({ ...raw, metadata: { ...raw.metadata, ...metadata } }, SCOPE);
  const ruling = service.isOurs ? { addresses: service.ingress, problem: undefined } : undefined;
  const edit = editFor(service, ruling, { ...BRIEF, ...brief });
  return edit && requestFor(service, edit).body;
}

test("the cloud provider's finalizer goes from a deleted Service, once no provider is there to do it", () => {
  const draft = { asks: "10.0.0.5", has: ["10.0.0.5"], conditions: READY };
  const finalizers = ["example.com/keep", FINALIZER];
  const deleted = { finalizers, deletionTimestamp: "2026-01-01T00:00:00Z" };
  expect(after(draft, deleted).metadata.finalizers).toEqual(["example.com/keep"]);
  expect(after(draft, deleted, { picks: false })).toBeUndefined();
  expect(after(draft, { finalizers })).toBeUndefined();
  expect(after({ ...draft, spec: { loadBalancerClass: "example.com/cloud" } }, deleted)).toBeUndefined();
  expect(after({ spec: { type: "ClusterIP" } }, deleted)).toBeUndefined();
});

test("a Service that buoy no longer serves loses its marks, unless it may be another buoy's", () => {
  const notes = placed("10.0.0.5", "n1");
  for (const change of [
    { notes: { ...notes, "kube-vip.io/ignore": "true" } },
    { notes, spec: { type: "ClusterIP" } },
  ]) {
    const { metadata, status } = after({ conditions: READY, ...change }, {});
    expect([metadata.annotations["kube-buoy/placement"], status.conditions]).toEqual([undefined, []]);
  }
  expect(after({ conditions: READY, notes, spec: { loadBalancerClass: "other" } }, {})).toBeUndefined();
});

test.each([
  ["10.0.0.9", 443, undefined],
  ["10.0.0.9", 6443, "it asks for 10.0.0.9, which is the API's VIP, on whose port 6443 the API listens"],
  ["10.0.0.8", 6443, undefined],
  ["10.0.0.200", 80, "it asks for 10.0.0.200, which is an address of the node n1"],
  ["10.0.0.255", 80, "it asks for 10.0.0.255, which is an end of the nodes' subnet"],
])("a request for %s on port %i", (asks, port, message) => {
  const objection = objectionTo(takenByMembers([card("n1")]), new Set([ip("10.0.0.9")]), 6443);
  const around = { forbidden: new Map(), reserved: new Set(), given: new Map(), picks: true, objection };
  const [{ addresses, problem }] = finish(allocate(snapshotOf({}, [{ asks, port }]), around)).values();
  expect([addresses, problem?.message]).toEqual([message ? [] : [asks], message]);
});
