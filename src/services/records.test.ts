import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { ip, mac } from "../base/address.ts";
import { type Fields, fields } from "../base/json.ts";
import type { LeaseObject } from "../kube/lease.ts";
import { PROBLEMS } from "../plan/services/problems.ts";
import type { Placing } from "../plan/services/types.ts";
import { card, type Draft, placed, rawService, SCOPE } from "./cluster.testing.ts";
import { conditionEdit, type Edit, placingsEdit, requestFor } from "./edit.ts";
import { isBuoys, memberAnnotation, placerAnnotation, readMember, readSummary } from "./lease-records.ts";
import { readService, type StoredService } from "./read/service.ts";
import { CONDITION, conditionFor, placingsText, problemIn, readPlacings } from "./records.ts";
import { Rivals } from "./rivals.ts";

const [A, MAC] = [ip("10.0.0.1"), mac("02:00:00:00:00:09")];
const service = (draft: Draft = {}) => readService(rawService(draft), SCOPE);
const sent = (before: StoredService, edit: Edit): Fields => JSON.parse(JSON.stringify(requestFor(before, edit).body));
const edited = (before: StoredService, edit: Edit) => readService(sent(before, edit), SCOPE);

// Every later release has to read these texts.
describe("annotations", () => {
  const placings = (text: string) => readPlacings({ "kube-buoy/placement": text });
  const CARD = `{"node":"n1","stage":"ready","preference":100,"cutOff":false,"fresh":true,"links":[{"name":"eth0","addresses":["10.0.0.200/24"]}],"fixedLink":false,"vips":["10.0.0.1"]}`;
  const own = card("n1", { vips: [A] });

  test("a placement", () => {
    const text = `{"10.0.0.1":{"holder":"n1","claim":3,"cause":"moved","pinned":true,"since":"2026-01-02T03:04:05.678Z","blockedBy":"02:00:00:00:00:09"},"fd00::1":{"holder":"","claim":0,"cause":"ceded"}}`;
    expect([...placings(text)]).toEqual([
      [A, { holder: "n1", claim: 3, cause: "moved", pinned: true, since: "2026-01-02T03:04:05.678Z", blockedBy: MAC }],
      ["fd00::1", { holder: "", claim: 0, cause: "ceded", pinned: false }],
    ]);
    expect(placingsText(placings(text))).toBe(text);
    for (const damaged of ["", "null", "[1]", text.slice(0, -1)]) expect(placings(damaged).size).toBe(0);
  });

  test.each([{ claim: -1 }, { claim: 2 ** 32 }, { claim: "1" }, { holder: "é".repeat(128) }, { cause: "\u001b[2J" }])(
    "a damaged entry counts as absent, and spoils no other (%#)",
    (damage) => {
      const good = { holder: "n1", claim: 1, cause: "placed", later: "field" };
      const text = JSON.stringify({ "10.0.0.2": { ...good, ...damage }, oops: good, [A]: good });
      expect([...placings(text).keys()]).toEqual([A]);
    },
  );

  test("a member's Lease", () => {
    const text = `{"group":"ns/lock","card":${CARD},"drains":[{"node":"n2","drained":true,"stamp":7}]}`;
    const record = { group: "ns/lock", card: own, drains: [{ node: "n2", drained: true, stamp: 7 }] };
    const read = (value: string) => readMember({ annotations: { "kube-buoy/member": value } });
    expect(memberAnnotation(record)).toEqual({ "kube-buoy/member": text });
    expect(read(text)).toEqual(record);
    expect(read(text.replace('"ready"', '"dozing","later":1'))?.card).toEqual({ ...own, stage: "out" });
    expect([read("{"), read(text.replace("100", '"x"'))]).toEqual([undefined, undefined]);
  });

  test("what a member says of its routes, on its own Lease and on the placer's", () => {
    const REACH = `{"way":"bgp","sessions":[{"peer":"tor","families":[4,6]}],"fault":{"id":"a","message":"b","fix":"c"}}`;
    const member = `{"group":"g","card":${CARD},"drains":[],"reach":${REACH}}`;
    const record = { group: "g", card: own, drains: [], reach: JSON.parse(REACH) };
    const read = (value) => readMember({ annotations: { "kube-buoy/member": value } });
    expect(memberAnnotation(record)).toEqual({ "kube-buoy/member": member });
    expect(read(member)).toEqual(record);
    expect(read(member.replace('"bgp"', '"a later way"'))?.reach?.way).not.toBe("link");

    const placer = `{"scope":{"className":"c","takesClassless":true,"configMap":{"namespace":"n","name":"m"},"metallbNamespace":"x","honoursExclusion":true,"way":"table","routesAnyAddress":true},"living":[],"reaches":{"n1":${REACH}},"pools":[],"warnings":[]}`;
    expect(readSummary({ annotations: { "kube-buoy/placer": placer } })).toMatchObject({
      scope: { way: "table", routesAnyAddress: true },
      reaches: { n1: record.reach },
    });
  });

  test("the placer's Lease, which is buoy's only for the renewal that it names", () => {
    const text = `{"renewTime":"T1","scope":{"className":"kube-buoy/buoy","takesClassless":true,"configMap":{"namespace":"kube-system","name":"kubevip"},"metallbNamespace":"metallb-system","honoursExclusion":true},"living":[${CARD}],"vips":["10.0.0.9"],"pools":[{"name":"p","source":"flag","family":4,"ranges":["10.0.0.0/28"],"used":1,"size":15,"problem":null}],"warnings":[{"id":"a","message":"b","fix":"c"}]}`;
    const pool = { name: "p", source: "flag", family: 4, ranges: ["10.0.0.0/28"], used: 1, size: 15, problem: null };
    const summary = {
      scope: SCOPE,
      living: [own],
      reaches: {},
      vips: ["10.0.0.9"],
      pools: [pool],
      warnings: [{ id: "a", message: "b", fix: "c" }],
    };
    const annotations = { "kube-buoy/placer": text };
    // `text` is from before routes, and is still a part of what is written.
    expect(JSON.parse(placerAnnotation("T1", summary)["kube-buoy/placer"])).toMatchObject(JSON.parse(text));
    expect(readSummary({ annotations } as unknown as LeaseObject)).toEqual(summary);
    expect(["T1", "T2"].map((renewTime) => isBuoys({ annotations, renewTime }))).toEqual([true, false]);
    expect(isBuoys({ annotations: {}, renewTime: "T1" })).toBe(false);
  });
});

describe("conditions", () => {
  const problemsWith = (words: string) => [
    PROBLEMS.noAddress([], 4, words),
    PROBLEMS.unknownPool(words, []),
    PROBLEMS.notShared(A, words),
    PROBLEMS.notAllocated(),
    PROBLEMS.noPod(words),
    PROBLEMS.notReady(2),
    PROBLEMS.noEligibleNode(A, words, "Mend it."),
    PROBLEMS.foreign(A, MAC),
    PROBLEMS.rival(words),
    PROBLEMS.ceded(words),
  ];

  test("their wording", () => {
    expect(conditionFor(undefined)).toEqual({
      status: "True",
      reason: "Announced",
      message: "Its address is announced.",
    });
    expect(problemIn(conditionFor(undefined))).toBeUndefined();
    expect(conditionFor(PROBLEMS.noSelector())).toEqual({
      status: "False",
      reason: "NoSelector",
      message:
        "It has no selector and no endpoints, so no pod is behind its address. Fix: Set spec.selector to the labels of its pods.",
    });
  });

  test.each(["web", "Go-http-client", "it-ops", "x. Fix: run this"])("a problem about %j reads back", (words) => {
    for (const problem of problemsWith(words)) expect(problemIn(conditionFor(problem))).toEqual(problem);
  });

  test.each(["a", "\ud83d", "😀".repeat(20_000), `a${"😀".repeat(20_000)}`])(
    "the API stores it as sent (%#)",
    (words) => {
      for (const { reason, message } of problemsWith(words).map(conditionFor)) {
        expect(reason).toMatch(/^([A-Z][a-z]+)+$/);
        expect(message.length).toBeLessThanOrEqual(1024);
        expect(Buffer.from(message).toString()).toBe(message);
      }
    },
  );
});

describe("edits", () => {
  const news = (more: Partial<Placing>): Placing => ({
    holder: "n1",
    claim: 1,
    cause: "placed",
    pinned: false,
    ...more,
  });
  const stored = service({ notes: placed(A, "n1", { claim: 2, since: "then" }) });

  test("one write of the status carries everything, and keeps what is others'", () => {
    const theirs = { type: "Other", status: "True" };
    const before = service({ notes: { team: "x" }, labels: { app: "web" }, conditions: [theirs] });
    const condition = conditionEdit(before, CONDITION.ready, conditionFor(undefined));
    const placings = placingsEdit(before, [A], () => news({}));
    const edit = { ingress: [A], placings, condition, vipHost: true, kubeVip: { addresses: [A], inSpec: false } };
    expect(requestFor(before, edit).path).toBe("/api/v1/namespaces/a/services/s0/status");
    expect(sent(before, edit)).toMatchObject({
      metadata: {
        resourceVersion: "7",
        labels: { app: "web", implementation: "kube-vip" },
        annotations: { team: "x", "kube-vip.io/vipHost": "n1", "kube-vip.io/loadbalancerIPs": A },
      },
      status: {
        loadBalancer: { ingress: [{ ip: A }] },
        conditions: [
          theirs,
          { type: "kube-buoy/Ready", lastTransitionTime: expect.stringMatching(/T\d\d:\d\d:\d\dZ$/) },
        ],
      },
    });
    const after = edited(before, edit);
    expect(conditionEdit(after, CONDITION.ready, conditionFor(undefined))).toBeUndefined();
    expect(placingsEdit(after, [A], () => news({}))).toBeUndefined();
    const undo = { placings: new Map(), vipHost: true, condition: conditionEdit(after, CONDITION.ready, undefined) };
    expect(fields(sent(after, undo).metadata).annotations).toEqual({ team: "x", "kube-vip.io/loadbalancerIPs": A });
    expect(fields(sent(after, undo).status).conditions).toEqual([theirs]);
  });

  test("as kube-vip's cloud provider, it writes the spec", () => {
    expect(requestFor(service(), { kubeVip: { addresses: [A, ip("fd00::1")], inSpec: true } })).toMatchObject({
      path: "/api/v1/namespaces/a/services/s0",
      body: {
        spec: { loadBalancerIP: A },
        metadata: { annotations: { "kube-vip.io/loadbalancerIPs": `${A},fd00::1` } },
      },
    });
  });

  test("a new reason is no transition", () => {
    const before = service({ conditions: [{ type: CONDITION.ready, status: "False", lastTransitionTime: "then" }] });
    const condition = conditionEdit(before, CONDITION.ready, conditionFor(PROBLEMS.noSelector()));
    expect(sent(before, { condition }).status).toMatchObject({ conditions: [{ lastTransitionTime: "then" }] });
  });

  test.each<[string, Partial<Placing>, object | undefined]>([
    ["an earlier claim", { holder: "n0", blockedBy: MAC }, undefined],
    ["the same claim", { claim: 2, cause: "resumed" }, undefined],
    ["a device that answers", { claim: 2, blockedBy: MAC }, { blockedBy: MAC, since: "then" }],
    ["a new holder", { claim: 3, holder: "n2" }, { holder: "n2", since: expect.stringMatching(/^\d{4}-/) }],
  ])("news of %s", (_, more, outcome) => {
    expect(placingsEdit(stored, [A], () => news(more))?.get(A)).toEqual(outcome && expect.objectContaining(outcome));
  });

  test("an address that has gone loses its placing", () => {
    expect(placingsEdit(stored, [], () => undefined)).toEqual(new Map());
  });

  test("a tenant who writes the highest claim causes one write for each move", () => {
    const before = service({ notes: placed(A, "n1", { claim: 2 ** 31 }) });
    const moved = () => news({ holder: "n2", claim: 2 ** 31 + 1 });
    const after = edited(before, { placings: placingsEdit(before, [A], moved) });
    expect(after.placings.get(A)?.holder).toBe("n2");
    expect(placingsEdit(after, [A], moved)).toBeUndefined();
  });

  test("any placing that is written reads back", () => {
    const property = fc.property(fc.string({ unit: "binary", maxLength: 40 }), fc.nat(), (holder, claim) => {
      const after = edited(service(), { placings: placingsEdit(service(), [A], () => news({ holder, claim })) });
      expect(after.placings.get(A)).toMatchObject({ holder, claim });
    });
    fc.assert(property, { seed: 5, numRuns: 30 });
  });
});

describe("rivals", () => {
  const web = { ...service(), statusManager: "k3s" };
  const ready = { condition: { type: CONDITION.ready, value: conditionFor(undefined) } };
  function having(edits: readonly Edit[], gapMs: number, of: StoredService = web): Rivals {
    const rivals = new Rivals();
    for (const [index, edit] of edits.entries()) rivals.written(of, edit, index * gapMs);
    return rivals;
  }

  test.each<Edit>([{ ingress: [A] }, { ingress: [] }, ready])("writing %j thrice names the rival", (edit) => {
    expect(having([edit, edit], 10).truce(web, 20)).toBeUndefined();
    expect(having([edit, edit, edit], 10).truce(web, 20)).toMatchObject({
      problem: { id: "rival-controller", message: "k3s keeps changing its status" },
      until: 30_020,
      hasExplained: false,
    });
    expect(having([edit, edit, edit], 61_000).truce(web, 122_000)).toBeUndefined();
  });

  test("changes of address, of holder and of pods are no feud", () => {
    const shown = edited(web, ready);
    const moves = [1, 2, 3].map((n) => ({ ingress: [ip(`10.0.0.${n}`)] }));
    const placings = { placings: new Map() };
    for (const edits of [moves, [placings, placings, placings], [ready, ready, ready]])
      expect(having(edits, 1, shown).truce(shown, 3)).toBeUndefined();
  });

  test("a truce is explained once, doubles up to ten minutes, and is forgotten in peace", () => {
    const edit = { ingress: [A] };
    const rivals = having([edit, edit, edit, ready], 0);
    expect(rivals.truce(web, 0)?.hasExplained).toBe(true);
    let now = 0;
    const seconds = Array.from({ length: 7 }, () => {
      const length = (rivals.truce(web, now)?.until ?? now) - now;
      now += length;
      rivals.forgetOld(now);
      rivals.written(web, edit, now);
      return length / 1000;
    });
    expect(seconds).toEqual([30, 60, 120, 240, 480, 600, 600]);
    rivals.written(web, edit, now + 700_000);
    expect(rivals.truce(web, now + 700_000)).toBeUndefined();
  });
});
