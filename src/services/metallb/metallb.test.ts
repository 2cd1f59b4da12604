import { expect, onTestFinished, test, vi } from "vitest";
import { ApiError } from "../../kube/api-error.ts";
import { card, placed, SCOPE, snapshotOf } from "../cluster.testing.ts";
import { recordedRouting, terrainOf } from "../routed.ts";
import { recordedStanding } from "../standing.ts";
import { poolStatuses } from "../term.ts";
import { Collection } from "./collection.ts";
import { Chronicle } from "./events.ts";
import { MAX_OBJECTS, poolEntries, serviceEntries, stateEntries } from "./statuses.ts";
import { announcementsOf, faultsOf } from "./view.ts";

const METALLB = { link: { addresses: ["10.0.0.0/29", "fd00::/64"] }, routed: { addresses: ["10.9.0.0/24"] } };
const CLUSTER = { metallb: METALLB, bgpAdverts: [{ ipAddressPools: ["routed"], peers: ["tor"] }] };
const sessions = ["tor", "spine"].map((peer) => ({ peer, families: [4] }));
const ROLL = { living: [card("n1"), card("n2")], reaches: { n2: { way: "link", sessions } } };
const on = (node: string, address = "10.0.0.1") => ({ has: [address], notes: placed(address, node) });
const saying = (reason: string) => ({
  conditions: [{ type: "kube-buoy/Ready", status: "False", reason, message: "No." }],
});

function announced(...drafts) {
  const snapshot = snapshotOf(CLUSTER, drafts);
  const routing = recordedRouting(
    terrainOf(snapshot, SCOPE, () => false),
    ROLL,
  );
  return announcementsOf({ ...ROLL, snapshot, routing, standing: recordedStanding(snapshot, ROLL.living, []) });
}

test("a Service has a status for its holder, or for each node that routes it", () => {
  const all = announced(on("n1"), { has: ["10.9.0.1"] }, on("dead", "10.0.0.2"), {});
  const statuses = (protocol) => Array.from(serviceEntries(all, protocol, "g").values(), ({ status }) => status);
  expect(statuses("layer2")).toEqual([
    { node: "n1", serviceName: "s0", serviceNamespace: "a", interfaces: [{ name: "eth0" }] },
  ]);
  expect(statuses("bgp")).toEqual([{ node: "n2", serviceName: "s1", serviceNamespace: "a", peers: ["tor"] }]);

  const wide = {
    ...all[0],
    bgp: new Map(Array.from({ length: MAX_OBJECTS + 1 }, (_, n) => [`${n}`.padEnd(64, "x"), []])),
  };
  const entries = [...serviceEntries([wide], "bgp", "g").values()];
  expect([entries.length, entries[0].labels["metallb.io/node"]]).toEqual([MAX_OBJECTS, undefined]);
});

test("pools are counted by family, and a bad one makes the configuration invalid", () => {
  const snapshot = snapshotOf({ flag: "10.5.0.0/24", metallb: { link: METALLB.link, bad: { addresses: ["x"] } } }, []);
  expect(Object.fromEntries(poolEntries(poolStatuses(snapshot.pools.all, new Set(["10.0.0.1", "10.5.0.1"]))))).toEqual({
    link: { status: { assignedIPv4: 1, availableIPv4: 7, assignedIPv6: 0, availableIPv6: Number.MAX_SAFE_INTEGER } },
    bad: { status: { assignedIPv4: 0, availableIPv4: 0, assignedIPv6: 0, availableIPv6: 0 } },
  });
  const [{ status }] = stateEntries(faultsOf({ snapshot, flaws: [] }), "g").values();
  expect(status).toEqual({ result: "Invalid", errorSummary: expect.stringContaining("the pool bad holds") });
});

test("each change is told once, and a new placer repeats nothing old", () => {
  const chronicle = new Chronicle();
  const told = (draft) => chronicle.news(announced(draft), Date.now()).map(([, { reason }]) => reason);
  expect(told(on("n1"))).toEqual([]);
  expect(told(on("n2"))).toEqual(["nodeAssigned"]);
  expect(told({ ...on("n2"), ...saying("NoReadyEndpoint") })).toEqual([]);
  expect(told({ ...on(""), ...saying("NoEligibleNode") })).toEqual(["announceFailed"]);
  expect(told(saying("PoolFull"))).toEqual(["ClearAssignment", "AllocationFailed"]);
  expect(told(saying("PoolFull"))).toEqual([]);
  expect(told({ asks: "x", ...saying("BadRequest") })).toEqual(["LoadBalancerFailed"]);
  expect(told({ has: ["10.9.0.1"] })).toEqual(["IPAllocated", "nodeAssigned"]);
  expect(told({ has: ["10.9.0.1"], asks: "10.9.0.1,fd00::1", ...saying("AddressTaken") })).toEqual([
    "AdditionalAssignFailed",
  ]);
});

function collectionOf(stored: object, mark?: object) {
  vi.useFakeTimers({ toFake: ["performance"] });
  onTestFinished(() => void vi.useRealTimers());
  const collection = new Collection(undefined, { kind: "K", plural: "ks", namespace: "m", mark });
  vi.spyOn(collection.source, "isListed", "get").mockReturnValue(true);
  collection.source.items = new Map(Object.entries(stored).map(([name, status]) => [`m/${name}`, status]));
  const send = vi.fn();
  const round = async () => {
    send.mockClear();
    for (const name of collection.due(performance.now())) if (!(await collection.write(name, send))) break;
    return send.mock.calls.map(([{ method, path }]) => `${method} ${path.replace(/.*\/ks/, "")}`);
  };
  return { collection, send, round };
}

test("only what differs is written, and an operator's object is never made or deleted", async () => {
  const stored = { same: { a: 1, other: 2 }, old: { a: 1 }, gone: {} };
  const wanted = new Map(
    Object.entries({
      same: { status: { a: 1, b: [], c: null } },
      old: { status: { a: 2 } },
      new: { status: { a: 1 } },
    }),
  );
  const [own, theirs] = [collectionOf(stored, { by: "buoy" }), collectionOf(stored)];
  expect(await own.round()).toEqual([]);
  for (const { collection } of [own, theirs]) collection.want(wanted);
  expect(await own.round()).toEqual(["PATCH /old/status", "DELETE /gone", "POST ", "PATCH /new/status"]);
  expect(await theirs.round()).toEqual(["PATCH /old/status"]);
});

test("a write that does not stick comes ever more seldom, and a refusal stops the whole kind", async () => {
  const { collection, send, round } = collectionOf({ a: {}, b: {} });
  const want = (value: number) => collection.want(new Map(["a", "b"].map((name) => [name, { status: { value } }])));
  const within = async (seconds: number) => {
    let count = 0;
    for (let second = 0; second < seconds; second++, vi.advanceTimersByTime(1000)) count += (await round()).length;
    return count;
  };
  want(1);
  expect(await within(600)).toBe(16);
  want(2);
  send.mockRejectedValue(new ApiError("status", "it is forbidden", { fix: "", status: 403 }));
  expect(await within(59)).toBe(1);
  expect(collection.summary).toBe("K: not written, since it is forbidden");
});
