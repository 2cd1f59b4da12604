// Today's code reads what each release stored and sent, and writes it back with nothing lost.
import { randomBytes } from "node:crypto";
import { describe, expect, test } from "vitest";
import { servicesText } from "../../src/cli/services-text.ts";
import { statusText } from "../../src/cli/status.ts";
import { parseKeys } from "../../src/config/keys.ts";
import { start } from "../../src/config/testing.ts";
import { REQUEST } from "../../src/daemon/control.ts";
import { heldFor, holderAnnotation, readNotes, statusFromLease, withNotes } from "../../src/elect/annotations.ts";
import { parseRecord } from "../../src/elect/etcd-driver.ts";
import { ElectionApi } from "../../src/etcd/election.ts";
import { toLease } from "../../src/kube/lease.ts";
import { ledgerMetric } from "../../src/plan/mesh/choose.ts";
import { decodeServiceFrame, encodeServiceFrame } from "../../src/proto/beacon.ts";
import { decodeConnections, encodeConnections } from "../../src/proto/connections.ts";
import { decodeFrame, FrameKind } from "../../src/proto/frame.ts";
import { decodeHello, encodeHello } from "../../src/proto/hello.ts";
import { decodeMessages } from "../../src/proto/netlink.ts";
import { decodeNote } from "../../src/proto/rtnetlink-host-route.ts";
import { Seal } from "../../src/proto/seal.ts";
import { hex, unwrap } from "../../src/proto/wire.testing.ts";
import { conditionOf, recordsOf } from "../../src/services/dynamic/record.ts";
import * as onLeases from "../../src/services/lease-records.ts";
import { readService } from "../../src/services/read/service.ts";
import * as records from "../../src/services/records.ts";
import { fixtures, texts } from "./fixtures.ts";
import { STORY } from "./story.ts";

const SCOPE = start("run", { flags: { services: "true", kubeconfig: "/etc/admin.conf" } }).settings.services.scope;

const named = (objects, name: string) => objects.find(({ metadata }) => metadata.name === name);
const parsed = (annotations) => Object.fromEntries(Object.entries(annotations).map(([k, v]) => [k, JSON.parse(v)]));

/** `written` has every value that `stored` has under that key. */
function expectKept(written, stored, key: string): void {
  expect(parsed(written)[key]).toMatchObject(JSON.parse(stored.annotations[key]));
}

describe.each(fixtures("frames.json"))("the frames of %s", (release, all) => {
  const frames = all.map((each) => ({ ...each, bytes: hex(each.hex), frame: unwrap(decodeFrame(hex(each.hex))) }));
  const CODECS = {
    hello: [decodeHello, encodeHello],
    connections: [decodeConnections, (list) => encodeConnections(list)[0]],
    beacon: [decodeServiceFrame, encodeServiceFrame],
    holdings: [decodeServiceFrame, encodeServiceFrame],
    orders: [decodeServiceFrame, encodeServiceFrame],
  };
  const ofKind = (kind: string) => frames.filter(({ frame }) => frame.kind === FrameKind[kind]);
  const read = (kind: string) => ofKind(kind).map(({ frame }) => unwrap(CODECS[kind][0](frame)));
  const like = (fields: object) => expect.objectContaining(fields);

  test.each(Object.keys(CODECS))("%s: each field is written again as it was, or longer", (kind) => {
    expect(ofKind(kind)).not.toEqual([]);
    const [decode, encode] = CODECS[kind];
    for (const { frame } of ofKind(kind)) {
      const { fields } = unwrap(decodeFrame(encode(unwrap(decode(frame)))));
      for (const { type, value } of frame.fields)
        expect(fields.some((each) => each.type === type && value.equals(each.value.subarray(0, value.length)))).toBe(
          true,
        );
    }
  });

  test("they tell the story", () => {
    const hellos = read("hello");
    expect(hellos.map(({ node }) => node)).toEqual(ofKind("hello").map(({ node }) => node));
    for (const hello of hellos) expect(hello).toMatchObject({ cluster: "fixtures", vips: STORY.vips, preference: 100 });
    const drains = [like({ node: "c", drained: true })];
    expect(hellos).toEqual(
      expect.arrayContaining([
        like({ node: "a", released: { cause: "moved", to: "b" } }),
        like({ node: "b", stance: "holding", tenure: like({ cause: "moved", from: "a", pinned: true }), drains }),
        like({ node: "c", stance: "standby", follows: like({ node: "b" }), move: { claim: 1, to: "b" } }),
      ]),
    );
    expect(read("connections")).toContainEqual(
      like({ connections: [like({ local: STORY.vips[0], localPort: STORY.port })] }),
    );
    expect(read("beacon")).toContainEqual(
      like({ node: "b", card: like({ stage: "ready", vips: STORY.vips }), drains }),
    );
    const entries = (kind: string) =>
      read(kind).flatMap(({ entries, ...rest }) => entries.map((each) => ({ ...rest, ...each })));
    expect(entries("holdings")).toContainEqual(like({ node: "b", address: STORY.web[0], state: "held", pinned: true }));
    expect(entries("orders")).toContainEqual(like({ to: "b", address: STORY.web[0], pinned: true }));
  });

  test("the first key of its key file verifies them, and the second does not", () => {
    const keys = parseKeys("buoy.key", Buffer.from(new Map(texts("buoy.key")).get(release)));
    for (const { bytes, frame, mac } of frames)
      expect(keys.map((key) => new Seal([key], randomBytes).open(bytes, frame.length, mac, 0))).toEqual([
        "new",
        "bad-signature",
      ]);
  });
});

describe.each(fixtures("leases.json"))("the Leases of %s", (_, leases) => {
  test("the VIP's", () => {
    const lease = toLease(named(leases, "plndr-cp-lock"));
    const status = statusFromLease(lease, Date.parse(lease.renewTime));
    expect(heldFor(lease)).toEqual(STORY.vips);
    expect(status).toMatchObject(
      STORY.vips.map((address) => ({ address, holder: "b", reason: "moved", drained: ["c"] })),
    );
    expectKept(holderAnnotation(lease.renewTime, status), lease, "kube-buoy/holder");
    expectKept(withNotes({}, readNotes(lease)), lease, "kube-buoy/drains");
  });

  test("the placer's", () => {
    const lease = toLease(named(leases, "plndr-svcs-lock"));
    const summary = onLeases.readSummary(lease);
    expect(onLeases.isBuoys(lease)).toBe(true);
    expect(summary.living.map(({ node }) => node).sort()).toEqual(["a", "b", "c"]);
    expect(summary).toMatchObject({ vips: STORY.vips, scope: { way: "link" }, pools: [{ family: 4 }, { family: 6 }] });
    expectKept(onLeases.placerAnnotation(lease.renewTime, summary), lease, "kube-buoy/placer");
  });

  test("the members'", () => {
    const members = leases.map(toLease).filter(({ annotations }) => "kube-buoy/member" in annotations);
    const cards = ["a", "b", "c"].map((node) => ({ group: STORY.group, card: { node, stage: "ready" } }));
    expect(members.map(onLeases.readMember).sort((x, y) => x.card.node.localeCompare(y.card.node))).toMatchObject(
      cards,
    );
    for (const lease of members)
      expectKept(onLeases.memberAnnotation(onLeases.readMember(lease)), lease, "kube-buoy/member");
  });
});

test.each(fixtures("lease-notes.json"))("the notes of %s on the VIP's Lease", (_, { move, unheard }) => {
  expect(readNotes(toLease(move)).move).toMatchObject({ to: "a" });
  expect(readNotes(toLease(unheard)).unheard).toMatchObject({ node: expect.stringMatching(/^[abc]$/) });
  for (const [key, lease] of Object.entries({ move: toLease(move), unheard: toLease(unheard) }))
    expectKept(withNotes({}, readNotes(lease)), lease, `kube-buoy/${key}`);
});

test.each(fixtures("services.json"))("the placements and conditions of %s", (_, services) => {
  const { placings } = readService(named(services, "web"), SCOPE);
  expect([...placings.keys()]).toEqual(STORY.web);
  expect(placings.get(STORY.web[0])).toMatchObject({ holder: "b", pinned: true });
  const key = records.SERVICE_KEYS.placement;
  expectKept({ [key]: records.placingsText(placings) }, named(services, "web").metadata, key);
  const { conditions } = readService(named(services, "pooled"), SCOPE);
  expect(conditions.get(records.CONDITION.ready)).toMatchObject({
    status: "True",
    reason: records.conditionFor(undefined).reason,
  });

  const refusal = readService(named(services, "refused"), SCOPE).conditions.get(records.CONDITION.ready);
  expect(records.problemIn(refusal)).toMatchObject({ id: "bad-request", fix: expect.stringMatching(/^Give/) });
  expect(records.conditionFor(records.problemIn(refusal))).toEqual(refusal);
  for (const service of services) {
    const ours = service.status.conditions.map(({ type }) => type).filter((type) => type.startsWith("kube-buoy/"));
    expect([...readService(service, SCOPE).conditions.keys()]).toEqual(ours);
  }
});

test.each(fixtures("control.json"))("the control socket's requests and replies of %s", (_, talks) => {
  const commands = new Set(talks.map(({ request }) => request.command));
  expect(commands).toEqual(new Set(["status", "services", "drain", "move", "move-service", "rebalance"]));
  for (const { request, reply } of talks) {
    expect(REQUEST.safeParse(request).data).toEqual(request);
    const shown = statusText(reply.addresses, 0) + (reply.services ? servicesText(reply.services) : "");
    expect(shown).toContain(reply.services ? STORY.web[0] : STORY.vips[0]);
    expect(shown).not.toMatch(/undefined|NaN/);
  }
});

test.each(texts("buoy.yaml"))("the settings file of %s", (_, text) => {
  const files = { "/etc/buoy.yaml": text };
  const { settings, errors, warnings } = start("run", { flags: { config: "/etc/buoy.yaml" }, files });
  expect([...errors, ...warnings]).toEqual([]);
  expect(settings).toMatchObject({ vips: STORY.vips, keyFile: "/etc/buoy.key", election: { kind: "kubernetes" } });
  expect(settings.services.pools[0].ranges).toHaveLength(2);
});

test.each(fixtures("etcd.json"))("the keys of %s in etcd", (_, [record, candidate]) => {
  const stored = parseRecord(record.value);
  expect(stored).toEqual(JSON.parse(record.value));
  expect(stored).toMatchObject({ holder: "a", addresses: [STORY.vips[0]] });
  expect(readNotes(stored).drains).toMatchObject([{ node: "c", drained: true }]);
  expect(candidate).toEqual({
    key: new ElectionApi(undefined, "kube-system-plndr-cp-lock").keyFor(stored.lease),
    value: "a",
  });
});

test.each(fixtures("dhcp.json"))("the DHCP leases of %s", (_, raw) => {
  const service = readService(raw, SCOPE);
  const leases = recordsOf(service);
  expect([leases[4].address, leases[6].address]).toEqual(raw.status.loadBalancer.ingress.map(({ ip }) => ip));
  for (const family of [4, 6])
    expect(conditionOf(leases[family])).toEqual(service.conditions.get(records.LEASE_CONDITIONS[family]));
});

test.each(fixtures("bgp.json"))("what a member of %s says of its routes", (_, { leases }) => {
  const reach = { way: "bgp", sessions: [{ families: [4, 6] }] };
  expect(leases.map(toLease).flatMap((lease) => onLeases.readMember(lease) ?? [])).toMatchObject([{ reach }]);
  expect(onLeases.readSummary(toLease(named(leases, "plndr-svcs-lock")))).toMatchObject({ reaches: { a: reach } });
});

test.each(fixtures("mesh.json"))("the ledger of %s", (_, { ledger }) => {
  const notes = unwrap(decodeMessages(hex(ledger))).map(({ body }) => unwrap(decodeNote(body)));
  expect(notes).toContainEqual({ address: STORY.meshService, metric: ledgerMetric("wg0", "plndr-svcs-lock") });
  expect(notes).not.toContain(undefined);
});
