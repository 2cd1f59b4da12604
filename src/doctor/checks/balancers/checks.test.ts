import { describe, expect, test } from "vitest";
import { diagnose } from "../../diagnose.ts";
import { notebookOf } from "../../testing.ts";
import { checks as bgpChecks } from "../bgp/checks.ts";
import { checks } from "./checks.ts";
import {
  cilium,
  controller,
  kubeVip,
  kubeVipBgp,
  l2,
  legacy,
  metallb,
  node,
  object,
  peer,
  pool,
  proxy,
  release,
  routes,
  service,
  services,
  speaker,
  state,
  webhook,
  workload,
} from "./testing.ts";

const IDS = new Set([...checks, ...bgpChecks].map(({ id }) => id));
/** Stands among the documents for a cluster of which everything was listed. */
const WHOLE = "# whole";
const KINDS = ["IPAddressPool", "L2Advertisement", "BGPAdvertisement", "BGPPeer", "BFDProfile", "Service", "Node"];

async function findings(documents: readonly string[]) {
  const book = await notebookOf({ "a.yaml": documents.join("\n---\n") });
  if (documents.includes(WHOLE)) for (const kind of KINDS) book.file("a.yaml").add("completeKinds", kind);
  const { findings: all, notChecked } = diagnose(book);
  expect(notChecked.filter(({ reason }) => reason.includes("a bug in buoy"))).toEqual([]);
  return all.filter(({ id }) => IDS.has(id));
}
const found = async (documents: readonly string[]) =>
  (await findings(documents)).map(({ severity, id }) => `${severity} ${id}`);

const FRR = speaker("v0.15.2", "env: [{name: METALLB_BGP_TYPE, value: frr}]");
const SERVICE_LB = workload("DaemonSet", "rancher/klipper-lb:v0.4.9", "", "svclb-web");
const ARP_SERVICES = kubeVip({ vip_arp: "true", svc_enable: "true" });
const CILIUM_POOL = cilium("CiliumLoadBalancerIPPool", "blocks: [{cidr: 203.0.113.16/28}]");
const CILIUM_L2 = cilium("CiliumL2AnnouncementPolicy", "loadBalancerIPs: true");
const CILIUM_ON = "kubeProxyReplacement: true\nl2announcements: {enabled: true}";
const CILIUM_EXPORT = cilium("CiliumBGPPeerConfig", "families: [{advertisements: {matchLabels: {send: bgp}}}]");
const CALICO_BLOCKS = object(
  "projectcalico.org/v3",
  "BGPConfiguration",
  "name: default",
  "spec: {serviceLoadBalancerIPs: [{cidr: 198.51.100.0/24}]}",
);
const calicoPeer = (address: string) =>
  object("projectcalico.org/v3", "BGPPeer", "name: x", `spec: {peerIP: "${address}", asNumber: 64512}`);
const NAMES_POOL = "metallb.io/address-pool: main";
const ASKS = "loadBalancerIP: 198.51.100.17";
const NODE = node("a", "192.0.2.11", "projectcalico.org/IPv4Address: 192.0.2.11/24");

/** The finding, what is common, and what makes the set-up faulty or sound. */
type Row = readonly [finding: string, common: string[], faulty: string[], sound: string[]];

function twins(rows: readonly Row[]): void {
  test.each(rows)("%s (%#)", async (finding, common, faulty, sound) => {
    expect(await found([...common, ...faulty])).toEqual([finding]);
    expect(await found([...common, ...sound])).toEqual([]);
  });
}

describe("advertisements", () => {
  twins([
    ["warning pool-not-advertised", [pool()], [], [l2()]],
    ["warning pool-not-advertised", [pool(), controller()], [], [CALICO_BLOCKS]],
    ["warning pool-not-advertised", [pool(), controller()], [], [ARP_SERVICES]],
    ["error pool-not-advertised", [pool(), WHOLE], [l2("ipAddressPoolSelectors: [{matchLabels: {a: b}}]")], [l2()]],
    ["warning pool-not-advertised", [CILIUM_POOL, CILIUM_ON], [], [CILIUM_L2]],
    ["warning advertised-pool-missing", [l2("ipAddressPools: [mian]")], [pool()], []],
    [
      "warning advertisement-selects-no-node",
      [pool(), NODE],
      [l2("nodeSelectors: [{matchLabels: {role: core}}]")],
      [l2("nodeSelectors: [{matchLabels: {role: edge}}]")],
    ],
    [
      "warning balancer-object-repeated",
      [pool(), l2()],
      [pool("", "203.0.113.0/28")],
      [pool("", "203.0.113.0/28", "b")],
    ],
    ["warning bgp-reference-missing", [pool(), peer()], [routes("peers: [192.0.2.1]")], [routes("peers: [router]")]],
    ["error bgp-reference-missing", [peer({ bfdProfile: "fast" }), WHOLE], [], [metallb("BFDProfile", "fast", "")]],
    [
      "warning bgp-reference-missing",
      [pool(), peer(), routes("communities: [quiet, '64512:1']")],
      [],
      [metallb("Community", "all", "communities: [{name: quiet, value: '65535:65282'}]")],
    ],
    [
      "error aggregation-wider-than-pool",
      [pool("", "198.51.100.10-198.51.100.40"), peer()],
      [routes("aggregationLength: 27")],
      [routes("aggregationLength: 28")],
    ],
    [
      "error local-pref-conflict",
      [pool(), peer(), routes("localPref: 100")],
      [routes("localPref: 200", "b")],
      [routes("localPref: 200, aggregationLength: 28", "b")],
    ],
    ["warning cilium-feature-off", [CILIUM_POOL, CILIUM_L2], ["kubeProxyReplacement: true"], [CILIUM_ON]],
    ["warning cilium-feature-off", [CILIUM_POOL, CILIUM_L2], ["l2announcements: {enabled: true}"], []],
    [
      "warning cilium-sends-no-routes",
      [CILIUM_EXPORT],
      [cilium("CiliumBGPAdvertisement", "", "send: all")],
      [cilium("CiliumBGPAdvertisement", "", "send: bgp")],
    ],
  ]);

  test("a misspelt pool is one finding, with the name to write", async () => {
    expect(await findings([pool(), l2("ipAddressPools: [mian]"), WHOLE])).toMatchObject([
      { severity: "error", at: { line: 9 }, fix: "Change it to main, which nothing announces now." },
    ]);
  });
});

describe("MetalLB itself", () => {
  const inline = "configInline: {address-pools: [{name: a, protocol: layer2, addresses: [203.0.113.0/28]}]}";
  const noFrr = "speaker: {frr: {enabled: false}}";
  const stray = metallb("L2Advertisement", "l2", "", "default");
  twins([
    ["warning metallb-wrong-namespace", [pool()], [stray], [l2()]],
    ["error metallb-wrong-namespace", [pool(), speaker()], [stray], [l2()]],
    ["error metallb-config-not-read", [legacy("layer2")], [speaker()], [speaker("v0.12.1")]],
    ["error metallb-config-not-read", [pool(), l2()], [speaker("v0.12.1")], [speaker()]],
    ["error metallb-needs-frr", [peer({ keepaliveTime: "10s" })], [speaker()], [FRR]],
    [
      "error metallb-config-not-read",
      [],
      [release("metallb", "0.14.9", inline)],
      [release("metallb", "0.12.1", inline)],
    ],
    ["error metallb-config-not-read", [], [release("metallb", "4.1.0", inline)], [release("metallb", "2.6.0", inline)]],
    [
      "error metallb-needs-frr",
      [metallb("BFDProfile", "a", "")],
      [release("metallb", "0.14.9", noFrr)],
      [release("metallb", "0.16.1", noFrr)],
    ],
    ["error metallb-config-rejected", [], [state("Invalid")], [state("Valid")]],
    ["error metallb-webhook-down", [], webhook(false), webhook(true)],
  ]);
});

describe("what Services ask for", () => {
  const outside = "warning requested-address-outside-pools";
  twins([
    [outside, [pool(), l2()], [service("a", "loadBalancerIP: 198.51.100.5")], [service("a", ASKS)]],
    [outside, [pool(), l2()], [service("a", "", "metallb.io/loadBalancerIPs: '2001:db8::5'")], []],
    [outside, [CILIUM_L2, service("a", ASKS)], [CILIUM_POOL], []],
    [outside, [l2(), service("a", ASKS)], [pool("", "203.0.113.0/28")], [pool("", "$RANGE")]],
    [outside, [l2(), service("a", ASKS)], [pool("serviceAllocation: {namespaces: [web]}")], [pool()]],
    [
      outside,
      [l2(), pool("", "203.0.113.0/28")],
      [service("a", ASKS)],
      [service("a", `${ASKS}, loadBalancerClass: a/b`)],
    ],
    ["warning requested-pool-unusable", [l2(), service("a", "", NAMES_POOL)], [pool("", undefined, "b")], [pool()]],
    ["warning no-pool-assigns", [pool("autoAssign: false"), l2()], [service("a")], [service("a", "", NAMES_POOL)]],
    ["warning pool-too-small", [pool("", "198.51.100.16/31"), l2()], services(3), services(2)],
    [
      "warning pool-too-small",
      [pool("", "198.51.100.16/31"), l2()],
      services(3),
      services(3, "metallb.io/allow-shared-ip: k"),
    ],
    [
      "warning pool-too-small",
      [l2(), ...services(2)],
      [pool("avoidBuggyIPs: true", "198.51.100.0/31")],
      [pool("", "198.51.100.0/31")],
    ],
  ]);
});

describe("rivals", () => {
  twins([
    [
      "warning rival-allocators",
      [pool(), l2(), SERVICE_LB],
      [],
      [controller("args: [--lb-class=a/b]"), speaker("v0.15.2", "args: [--lb-class=a/b]")],
    ],
    ["error rival-allocators", [pool(), l2(), controller(), WHOLE], [SERVICE_LB], []],
    [
      "warning rival-allocators",
      [pool(), CILIUM_POOL, CILIUM_L2],
      [l2()],
      [`${CILIUM_ON}\ndefaultLBServiceIPAM: none`],
    ],
    [
      "warning rival-announcers",
      [pool(), l2()],
      [ARP_SERVICES],
      [kubeVip({ vip_arp: "true", svc_enable: "true", lb_class_only: "true" })],
    ],
    ["warning rival-announcers", [ARP_SERVICES], [SERVICE_LB], []],
    [
      "error ipvs-without-strict-arp",
      [pool(), l2()],
      [proxy("mode: ipvs")],
      [proxy("mode: ipvs\n    ipvs: {strictARP: true}")],
    ],
    ["error ipvs-without-strict-arp", [ARP_SERVICES], [proxy("mode: ipvs")], [proxy('mode: ""')]],
    ["error ipvs-without-strict-arp", [pool(), proxy("mode: ipvs")], [l2()], [routes(), peer()]],
    ["info arp-inspection-limit", [pool(), l2()], services(16), services(15)],
  ]);

  test("the fixes are in the user's terms", async () => {
    const all = await findings([pool(), l2(), ARP_SERVICES, proxy("mode: ipvs")]);
    expect(all.map(({ fix }) => fix)).toEqual([
      "Set ipvs.strictARP: true, then restart kube-proxy.",
      expect.stringMatching(/svc_enable.*false/),
    ]);
  });
});

describe("BGP", () => {
  const oneNode = "[{matchLabels: {kubernetes.io/hostname: a}}]";
  const policy = (address: string) =>
    cilium(
      "CiliumBGPPeeringPolicy",
      `virtualRouters: [{localASN: 64513, neighbors: [{peerAddress: ${address}, peerASN: 64512}]}]`,
    );
  const instances = "bgpInstances: [{localASN: 64513, peers: [{peerAddress: 192.0.2.1, peerASN: 64512}]}]";
  const api = { cp_enable: "true", address: "198.51.100.9" };
  twins([
    ["warning bgp-peer-is-plain-node", [NODE], [peer({ peerAddress: "192.0.2.11" })], [calicoPeer("192.0.2.11")]],
    [
      "warning bgp-peer-is-plain-node",
      [NODE],
      [kubeVipBgp({ bgp_peers: "192.0.2.11:64512" })],
      [kubeVipBgp({ bgp_peers: "127.0.0.1:64512" })],
    ],
    ["error bgp-peer-invalid", [], [peer({ peerAddress: "router.example.com" })], [calicoPeer("192.0.2.1:1790")]],
    ["error bgp-peer-invalid", [], [peer({ peerAddress: null })], [peer({ peerAddress: null, interface: "eth1" })]],
    ["warning bgp-peer-invalid", [peer(), routes()], [pool("", "192.0.2.0/28")], [pool()]],
    [
      "warning bgp-peer-off-link",
      [NODE],
      [peer({ peerAddress: "203.0.113.1" })],
      [peer({ peerAddress: "203.0.113.1", ebgpMultiHop: true })],
    ],
    ["warning bgp-peer-off-link", [NODE], [policy("203.0.113.1/32")], [policy("192.0.2.1/32")]],
    ["warning bgp-speakers-share-peer", [cilium("CiliumBGPClusterConfig", instances)], [peer()], []],
    ["warning bgp-peer-repeated", [peer()], [peer({}, "b")], [peer({ peerAddress: "192.0.2.2" }, "b")]],
    ["warning bgp-peer-repeated", [], [kubeVipBgp({ bgp_peers: "192.0.2.1:64512,192.0.2.1:64512" })], [kubeVipBgp()]],
    ["error bgp-peers-disagree", [peer(), peer({ myASN: 64514, peerAddress: "192.0.2.2" }, "b")], [FRR], [speaker()]],
    ["warning bgp-speakers-share-peer", [kubeVipBgp()], [peer()], [peer({ nodeSelectors: oneNode })]],
    ["warning bgp-speakers-share-peer", [peer()], [calicoPeer("192.0.2.1")], [calicoPeer("192.0.2.2")]],
    ["warning bgp-advertisement-without-peer", [pool(), routes(), FRR], [], [peer()]],
    ["error bgp-advertisement-without-peer", [], [legacy("bgp")], [legacy("layer2")]],
    [
      "warning bgp-router-id-shared",
      [],
      [peer({ routerID: "192.0.2.11" })],
      [peer({ routerID: "192.0.2.11", nodeSelectors: oneNode })],
    ],
    ["error bgp-router-id-invalid", [], [peer({ routerID: "'2001:db8::1'" })], [peer()]],
    ["error bgp-router-id-invalid", [], [kubeVipBgp({ bgp_routerinterface: "" })], [kubeVipBgp()]],
    ["warning bgp-router-id-invalid", [], [peer({ routerID: "127.0.0.1", nodeSelectors: oneNode })], []],
    ["error bgp-as-invalid", [], [peer({ myASN: 0 })], [peer({ myASN: 4200000000 })]],
    ["error bgp-as-invalid", [], [peer({ peerASN: null })], [peer({ peerASN: null, dynamicASN: "external" })]],
    ["warning bgp-as-invalid", [], [peer({ peerASN: 23456 })], [peer({ peerASN: "$AS" })]],
    ["error bgp-multihop-with-ibgp", [], [peer({ peerASN: 64513, ebgpMultiHop: true })], [peer({ peerASN: 64513 })]],
    ["error bgp-timers-invalid", [], [peer({ holdTime: "2s" })], [peer({ holdTime: "0s" })]],
    [
      "error bgp-timers-invalid",
      [],
      [peer({ holdTime: "9s", keepaliveTime: "30s" })],
      [peer({ holdTime: "9s", keepaliveTime: "3s" })],
    ],
    [
      "warning bgp-source-invalid",
      [],
      [peer({ sourceAddress: "192.0.2.11" })],
      [peer({ sourceAddress: "192.0.2.11", nodeSelectors: oneNode })],
    ],
    ["error bgp-source-invalid", [], [peer({ sourceAddress: "'2001:db8::1'" })], []],
    [
      "warning bgp-family-not-carried",
      [pool("", "2001:db8:1::/120"), routes(), FRR],
      [peer()],
      [peer({ dualStackAddressFamily: true })],
    ],
    ["info bgp-api-route-unchecked", [], [kubeVipBgp(api)], [kubeVipBgp({ ...api, vip_leaderelection: "true" })]],
  ]);

  test("a dotted AS is converted, and a prefix is taken off a peer", async () => {
    const all = await findings([peer({ myASN: "1.10", peerAddress: "192.0.2.1/24" })]);
    expect(all.map(({ fix }) => fix)).toEqual(["Set spec.peerAddress: 192.0.2.1.", "Set spec.myASN: 65546."]);
  });
});
