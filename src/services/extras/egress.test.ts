import fc from "fast-check";
import { expect, test } from "vitest";
import { ip } from "../../base/address.ts";
import { formatRange, parseCidr } from "../../base/range.ts";
import { selectorOf } from "../../base/selector.ts";
import { start } from "../../config/testing.ts";
import { demandsOf } from "../../plan/services/demands.ts";
import { egressTable, planRules, staleFlows } from "../../plan/services/egress/rules.ts";
import { egressAddresses, egressObjection, readEgress } from "../../plan/services/egress/wish.ts";
import { clash } from "../../plan/services/sharing.ts";
import { QUICK } from "../../proto/wire.testing.ts";
import { card, rawService, SCOPE, snapshotOf } from "../cluster.testing.ts";
import { readNode } from "../read/cluster.ts";
import { readService } from "../read/service.ts";
import { sparing } from "./egress-spared.ts";
import { flowsTo } from "./flush.ts";
import { readPod } from "./local-pods.ts";

const [ADDRESS, POD, NODE, FAR] = ["10.0.0.7", "10.1.0.5", "10.0.0.200", "192.0.2.9"].map(ip);
const notesOf = (more = {}) => ({
  "kube-vip.io/egress": "true",
  ...Object.fromEntries(Object.entries(more).map(([key, value]) => [`kube-vip.io/egress-${key}`, value])),
});
const wishOf = (more = {}) => readEgress(notesOf(more))?.wish;
const applicant = (more = {}, service = "a/mail") => ({
  service,
  namespace: "a",
  selector: selectorOf({ app: "mail" }),
  address: ADDRESS,
  wish: wishOf(more),
  spared: [parseCidr("10.1.0.0/16")],
});
const pod = ({ metadata = {}, spec = {}, status = {} } = {}) =>
  readPod({
    metadata: { namespace: "a", labels: { app: "mail" }, ...metadata },
    spec,
    status: { phase: "Running", podIP: POD, ...status },
  });
const plan = (applicants, pods) => planRules(applicants, pods.filter(Boolean), (_, each) => ({ ip: each, link: 9 }));
const flow = (to, as, { port = 443, protocol = 6, from = POD, isAnswered = false } = {}) => ({
  protocol,
  isAnswered,
  original: { source: from, destination: to, sourcePort: 4000, destinationPort: port },
  reply: { source: to, destination: as, sourcePort: port, destinationPort: 4000 },
});
const LEAVING = { metadata: { deletionTimestamp: "2030-01-01T00:00:00Z" } };

test("lists are read as people write them", () => {
  expect(wishOf({ "destination-ports": " TCP:443,\r\nudp:53, ", "no-internal-traffic": "False" })).toMatchObject({
    destinationPorts: [
      { protocol: "tcp", port: 443 },
      { protocol: "udp", port: 53 },
    ],
    rewritesInternal: false,
  });
  expect(readEgress({ "kube-vip.io/egress": "false" })).toBeUndefined();
});

test.each([
  ["destination-ports", "tcp:443,icmp:1"],
  ["destination-ports", "tcp:65536"],
  ["source-ports", "443"],
  ["allowed-networks", "10.0.0.0/33"],
  ["denied-networks", "10.0.0.0/8 } flush ruleset"],
  ["denied-networks", "10.0.0.1,".repeat(257)],
  ["denied-networks", `${",".repeat(300)}x`],
])("a bad %s refuses it all (%#)", (name, value) => {
  expect(readEgress(notesOf({ [name]: value }))).toMatchObject({ key: `kube-vip.io/egress-${name}` });
});

test("no annotation puts a word of its own into the table", () => {
  const item = fc.oneof(fc.constantFrom("tcp:1", "sctp:9", "10.0.0.0/8", "::/0", "1.1.1.1-1.1.1.9"), fc.string());
  const value = fc.array(item, { maxLength: 2 }).map((items) => items.join());
  const names = fc.constantFrom("destination-ports", "allowed-networks", "denied-networks", "detect-api-server");
  const words = (more) => new Set(egressTable(plan([applicant(more)], [pod()]), 9).match(/[^\s\d.,/-]+/g));
  const known = words({
    "destination-ports": "tcp:1,sctp:1",
    "allowed-networks": "1.0.0.0/8",
    "denied-networks": "::/0",
  });
  const holds = (more) => !wishOf(more) || [...words(more)].every((word) => known.has(word));
  fc.assert(fc.property(fc.dictionary(names, value, { maxKeys: 2 }), holds), QUICK);
});

test.each([
  ["its own pod", [pod()], [POD]],
  ["another namespace's", [pod({ metadata: { namespace: "b" } })], []],
  ["one with other labels", [pod({ metadata: { labels: {} } })], []],
  ["one on the host's network", [pod({ spec: { hostNetwork: true } })], []],
  ["one that has ended", [pod({ status: { phase: "Succeeded" } })], []],
  ["one that is terminating", [pod(LEAVING)], []],
  ["an address that two pods show", [pod(), pod({ metadata: { namespace: "b" } })], []],
  ["an address that an ended pod had", [pod(), pod({ status: { phase: "Failed" } })], [POD]],
])("%s gives the senders %#", (_, pods, senders) => {
  const [older, younger] = plan([applicant(), applicant({}, "a/second")], pods);
  expect([older.senders.map((each) => each.ip), younger.senders]).toEqual([senders, []]);
});

test.each([
  ["one that began before the rule", {}, [pod()], flow(FAR, NODE), true],
  ["one that is right", {}, [pod()], flow(FAR, ADDRESS), false],
  ["one inside the cluster", {}, [pod()], flow(ip("10.1.2.2"), POD), false],
  ["one to the node itself", {}, [pod()], flow(NODE, POD), false],
  ["another pod's", {}, [pod()], flow(FAR, NODE, { from: ip("10.1.0.6") }), false],
  ["one to another port", { "destination-ports": "udp:443" }, [pod()], flow(FAR, NODE), false],
  ["one from another port", { "source-ports": "tcp:4001" }, [pod()], flow(FAR, NODE), false],
  ["one that is now denied", { "denied-networks": "192.0.2.0/24" }, [pod()], flow(FAR, ADDRESS), true],
  ["one that is not allowed", { "allowed-networks": "::/0" }, [pod()], flow(FAR, NODE), false],
  ["a terminating pod's", {}, [pod(LEAVING)], flow(FAR, ADDRESS), false],
  ["a deleted pod's", {}, [], flow(FAR, ADDRESS), true],
])("of flows, %s", (_, more, pods, each, isStale) => {
  const past = { senders: new Set([POD]), addresses: new Set([ADDRESS]), local: new Set([NODE]) };
  expect(staleFlows(plan([applicant(more)], pods), past)(each)).toBe(isStale);
});

test("IPv6 is translated when it is asked for, or is all that there is", () => {
  const six = ip("fd00::7");
  expect(egressAddresses(wishOf(), [six, ADDRESS])).toEqual([ADDRESS]);
  expect(egressAddresses(wishOf({ ipv6: "true" }), [six, ADDRESS])).toEqual([ADDRESS, six]);
  expect(egressAddresses(wishOf(), [six])).toEqual([six]);
});

test("the address goes to the pods, and must be the namespace's alone, near, and routed by one node", () => {
  const read = (draft) => readService(rawService({ has: [ADDRESS], ...draft }), { ...SCOPE, egress: true });
  const [mail, stranger] = [read({ notes: notesOf() }), read({ ns: "b", port: 81 })];
  const cluster = snapshotOf({ flag: "10.0.0.0/28", backends: { "a/s0": { ready: ["n2"] } } }, []);
  const demandOf = (...services) => demandsOf({ ...cluster, services }, (each) => each.ingress, new Set()).get(ADDRESS);
  const objection = (demand, more = {}) =>
    egressObjection(ADDRESS, demand, { pools: cluster.pools.all, neighbours: [], routersOf: () => [], ...more })
      ?.message;
  expect(demandOf(mail).only).toEqual(["n2"]);
  expect(objection(demandOf(mail))).toBeUndefined();
  expect(objection(demandOf(mail), { pools: [], neighbours: [card("n1")] })).toBeUndefined();
  expect(objection(demandOf(mail), { pools: [] })).toMatch(/in no pool/);
  const routed = { neighbours: [card("n1")], routersOf: () => ["n1"] };
  expect(objection(demandOf(mail), routed)).toBeUndefined();
  expect(objection(demandOf(mail), { ...routed, pools: [] })).toMatch(/in no pool/);
  expect(objection(demandOf(mail), { routersOf: () => ["n1", "n2"] })).toMatch(/replies may reach any/);
  expect(objection(demandOf(mail, stranger))).toMatch(/another namespace/);
  expect(objection(undefined)).toMatch(/API's VIP/);
  expect(clash(stranger, mail)).toMatch(/another namespace/);
  expect(read({ notes: notesOf(), spec: { selector: {} } }).caveat.message).toMatch(/no selector/);
});

const PODS = ["10.1.0.0/24", "10.1.1.0/24", "fd01::/64"];
const CLUSTER_IPS = ["10.96.0.1", "10.96.7.7"];
const REWRITES = { "no-internal-traffic": "true" };

// biome-ignore format: a table reads best with one row on a line
test.each([
  ["by default, the Nodes' pod networks and every cluster IP", {}, {}, [...PODS, ...CLUSTER_IPS]],
  ["with egress_podcidr, those in the Nodes' place", { egress_podcidr: "10.8.0.0/14" }, {}, ["10.8.0.0/14", ...CLUSTER_IPS]],
  ["with egress_servicecidr, those in the cluster IPs' place", { egress_servicecidr: "10.96.0.0/12,fd02::/112" }, {}, [...PODS, "10.96.0.0/12", "fd02::/112"]],
  ["with egress-no-internal-traffic, nothing", { egress_servicecidr: "10.96.0.0/12" }, REWRITES, []],
  ["with egress_enableinternalsnat, all of them all the same", { egress_enableinternalsnat: "true" }, REWRITES, [...PODS, ...CLUSTER_IPS]],
  ["with egress-detect-api-server, the API", {}, { ...REWRITES, "detect-api-server": "false" }, ["192.0.2.6", "10.96.0.1"]],
])("egress leaves alone, %s", (_, env, more, wanted) => {
  const { egress } = start("manager", { env: { svc_enable: "true", ...env } }).settings.services;
  const drafts = [{ ns: "default", name: "kubernetes", spec: { clusterIPs: ["10.96.0.1"] } }, { spec: { clusterIPs: ["10.96.7.7"] } }];
  const nodes = [PODS.slice(0, 1), PODS.slice(1), []].map((podCIDRs) => readNode({ spec: { podCIDRs } }, false));
  const spared = sparing(egress, { ...snapshotOf({}, drafts), nodes: new Map(nodes.entries()) }, "192.0.2.6")(wishOf(more));
  expect(spared.map((range) => formatRange(range).replace("/32", ""))).toEqual(wanted);

  const table = egressTable(plan([{ ...applicant(more), spared }], [pod()]), 9);
  for (const each of wanted.filter((network) => !network.includes(":"))) expect(table).toContain(each);
  expect(table.includes(" return")).toBe(wanted.length > 0);
});

test("a flush takes only the Service's ports, and spares answered TCP", () => {
  const ports = ["TCP", "UDP"].map((protocol) => ({ protocol, port: 53 }));
  const isFlushed = (more) => flowsTo(new Map([[ADDRESS, ports]]))(flow(ADDRESS, FAR, { port: 53, ...more }));
  const cases = [{}, { isAnswered: true }, { protocol: 17, isAnswered: true }, { port: 54 }, { protocol: 132 }];
  expect(cases.map(isFlushed)).toEqual([true, false, true, false, false]);
});
