import { describe, expect, test } from "vitest";
import { ip, mac } from "../../../base/address.ts";
import type { AddressStatus } from "../../../elect/status.ts";
import { address, link, route } from "../../../plan/network.testing.ts";
import type { Announcer, Method } from "../../model/addresses.ts";
import type { Host, Lease, LinkSettings } from "../../model/live.ts";
import type { NodeFact } from "../../model/nodes.ts";
import type { Service } from "../../model/services.ts";
import { createEmbedder } from "../../read/dispatch.ts";
import { Notebook } from "../../read/notes.ts";
import { objectOf } from "../../read/reader.ts";
import { readers } from "../../read/running.ts";
import { modelWith, stated } from "../../testing.ts";
import { Tree } from "../../text/tree.ts";
import type { Fault } from "../check.ts";
import { checks } from "./checks.ts";

type Given = Parameters<typeof modelWith>[0];

const VIP = ip("192.0.2.9");
const [OTHER, THIRD] = [mac("02:00:00:00:00:02"), mac("02:00:00:00:00:03")];
const ETH0 = link(2, "eth0");
const OWN = address(2, "192.0.2.10/24");
const HELD = address(2, "192.0.2.9/32", { deprecated: true });
const KUBE_VIP = { name: "kube-vip", lacks: [], hasNodeIp: false };

function faults(facts: Given): (Fault & { id: string })[] {
  const model = modelWith(facts);
  return checks.flatMap(({ id, find }) =>
    [...find(model)].flatMap((each) => ("reason" in each ? [] : [{ ...each, id }])),
  );
}

const found = (facts: Given): string[] => faults(facts).map(({ severity, id }) => `${severity} ${id}`);

function announcer(rest: Partial<Announcer> = {}): Announcer {
  return {
    program: "kube-vip",
    at: { file: "kube-vip.yaml", line: 1 },
    methods: [stated<Method>("arp")],
    vips: [{ ...stated(VIP), deprecated: true }],
    link: stated("eth0", "vip_interface"),
    election: "lease/kube-system/plndr-cp-lock",
    access: { form: "static-pod", kubeconfig: stated(""), via: stated("loopback" as const), needsLease: true },
    ...rest,
  };
}

function node(name: string, own: string, ready = true): NodeFact {
  const live = { labels: {}, taints: [], ready, networkUnavailable: false };
  return { name, at: {}, role: "server", addresses: [{ ...stated(ip(own)), use: "internal" }], live };
}

function settings(rest: Partial<LinkSettings>, index = 2): Pick<Host, "settings"> {
  const usual = { arpIgnore: 0, arpAnnounce: 0, proxyArp: false, rpFilter: 0, forwards: true, hasIpv6: true };
  return { settings: new Map([[index, { ...usual, ...rest }]]) };
}

const answers = (...rounds: Host["rollCalls"][number]["rounds"]): Pick<Host, "rollCalls"> => ({
  rollCalls: [{ address: VIP, link: "eth0", rounds }],
});

/** A sound holder, unless changed. */
function on(host: Partial<Host>, program: Partial<Announcer> = {}, rest: Given = {}): Given {
  const sound: Host = {
    ...{ name: "a", files: ["kube-vip.yaml"], vips: [VIP], statuses: [], withheld: [], sources: new Map() },
    ...{ links: [ETH0], addresses: [OWN, HELD], routes: [route(2, "192.0.2.1")], processes: [KUBE_VIP] },
    ...{ routed: [], peers: [], troubles: [], unrouted: [], bfdPorts: [], tableRoutes: [] },
    ...settings({}),
    ...answers([], [], []),
  };
  return { liveHosts: [{ ...sound, ...host }], announcers: [announcer(program)], ...rest };
}

const BYSTANDER = { files: [], processes: [], addresses: [OWN], rollCalls: [] };
const STANDBY = { addresses: [OWN], ...answers([OTHER], [OTHER], [OTHER]) };
const ETH9 = { link: stated("eth9", "vip_interface") };
const BGP = { methods: [stated<Method>("bgp")] };
const PLAIN = { addresses: [OWN, address(2, "192.0.2.9/32")] };
const SERVICES = { services: { enabled: stated(true), className: stated(undefined), takesClassless: true } };
const NETWORKD = settings({ stripper: { name: "systemd-networkd", file: "/run/systemd/network/10-eth0.network" } });
const IPVS = {
  links: [ETH0, link(3, "kube-ipvs0", { noArp: true })],
  addresses: [OWN, HELD, address(3, "192.0.2.80/32"), address(3, "10.96.0.1/32")],
};
const TWO_LINKS = { links: [ETH0, link(3, "eth1")], ...settings({ rpFilter: 1 }) };

function status(rest: Partial<AddressStatus>): Pick<Host, "statuses"> {
  return { statuses: [{ address: VIP, holder: "a", fix: null, warnings: [], local: null, ...rest } as AddressStatus] };
}

function advertisedOn(...names: string[]): Given {
  const everything = { pools: [], poolSelectors: [], nodeSelectors: [] };
  const links = names.map((name) => stated(name));
  const advertisements = [
    { program: "MetalLB", name: "l2", at: {}, method: stated("arp" as const), links, ...everything } as const,
  ];
  return on({}, {}, { nodes: [node("a", "192.0.2.10")], advertisements });
}

describe("a host", () => {
  test.each<[string, Given, ...string[]]>([
    ["that holds the VIP soundly", on({})],
    ["that stands by", on(STANDBY)],
    ["without the link", on({}, ETH9), "error link-missing"],
    ["without the link, and perhaps no node", on(BYSTANDER, ETH9), "warning link-missing"],
    ["without the link, and none of the nodes", on(BYSTANDER, ETH9, { nodes: [node("b", "192.0.2.11")] })],
    ["without the link, on another network", on({ ...BYSTANDER, addresses: [address(2, "198.51.100.7/24")] }, ETH9)],
    ["without another node's link", on({}, { ...ETH9, hosts: ["b"] })],
    ["without the links that MetalLB is limited to", advertisedOn("eth8", "eth9"), "warning link-missing"],
    ["with one of them", advertisedOn("eth0", "eth9")],
    ["whose link has no carrier", on({ links: [link(2, "eth0", { carrier: false })] }), "error link-down"],
    ["whose link is bonded", on({ links: [link(2, "eth0", { master: 3 }), link(3, "bond0")] }), "error link-is-a-port"],
    ["whose link is in a VRF", on({ links: [link(2, "eth0", { master: 3 }), link(3, "red", { kind: "vrf" })] })],
    ["whose link has no ARP", on({ links: [link(2, "eth0", { noArp: true })] }), "error link-without-arp"],
    ["whose link needs no ARP", on({ links: [link(2, "eth0", { noArp: true })] }, BGP)],
    ["without IPv6, for an IPv4 VIP", on(settings({ hasIpv6: false }))],
    [
      "without IPv6, for an IPv6 VIP",
      on(settings({ hasIpv6: false }), { vips: [{ ...stated(ip("2001:db8::9")), deprecated: true }] }),
      "error ipv6-disabled",
    ],
    ["with the VIP first", on({ addresses: [HELD, OWN] }), "warning vip-first-on-link"],
    ["with the VIP alone", on({ addresses: [HELD], processes: [] }), "warning vip-first-on-link"],
    ["with a low VIP that is not deprecated", on(PLAIN), "warning vip-sorts-first"],
    [
      "with such a VIP, and a pinned kubelet",
      on({ ...PLAIN, processes: [KUBE_VIP, { name: "kubelet", lacks: [], hasNodeIp: true }] }),
    ],
    ["with such a VIP, and no Kubernetes", on(PLAIN, { program: "keepalived" })],
    ["that sends from the VIP", on({ sources: new Map([[VIP, ip("192.0.2.1")]]) }), "warning vip-is-source"],
    ["with the VIP and no daemon", on({ processes: [] }), "warning vip-left-behind"],
    ["with the VIP and hidden processes", on({ processes: undefined })],
    ["with a VIP that expires", on({ processes: [], addresses: [OWN, { ...HELD, validSeconds: 3 }] })],
    ["that shares the VIP with another", on(answers([OTHER], [OTHER], [])), "error address-answered-twice"],
    ["that shares a routed VIP", on(answers([OTHER], [OTHER], [OTHER]), BGP)],
    ["that hears two", on({ ...STANDBY, ...answers([OTHER, THIRD], [OTHER, THIRD]) }), "error address-answered-twice"],
    ["that hears a move", on({ ...STANDBY, ...answers([OTHER], [OTHER, THIRD], [THIRD]) })],
    ["that hears nobody", on({ addresses: [OWN] }), "warning address-unanswered"],
    ["that hears nobody for a planned VIP", on({ ...BYSTANDER, ...answers([]) }), "info address-unanswered"],
    ["that hears one for a planned VIP", on({ ...BYSTANDER, ...STANDBY }), "info address-answered"],
    ["with IPVS and lax ARP", on(IPVS), "warning kernel-answers-for-ipvs"],
    ["with IPVS and strict ARP", on({ ...IPVS, ...settings({ arpIgnore: 1, arpAnnounce: 2 }) })],
    ["that ignores ARP", on(settings({ arpIgnore: 8 })), "error arp-ignored"],
    ["with proxy ARP", on(settings({ proxyArp: true })), "info proxy-arp-on"],
    ["with a strict filter on its main link", on(TWO_LINKS)],
    [
      "with a strict filter on a second link",
      on({ ...TWO_LINKS, routes: [route(3, "198.51.100.1")] }),
      "info strict-rp-filter",
    ],
    ["that does not forward", on(settings({ forwards: false }))],
    ["that does not forward for Services", on(settings({ forwards: false }), SERVICES), "warning forwarding-off"],
    [
      "under networkd, with an old kube-vip",
      on(NETWORKD, { version: [0, 4, 0] }),
      "warning network-manager-strips-vip",
    ],
    ["under networkd, with buoy", on(NETWORKD, { program: "buoy" }), "info network-manager-strips-vip"],
    [
      "whose kube-vip lacks NET_RAW",
      on({ processes: [{ ...KUBE_VIP, lacks: ["NET_RAW"] }] }),
      "error capability-withheld",
    ],
    ["whose kube-vip needs no NET_RAW", on({ processes: [{ ...KUBE_VIP, lacks: ["NET_RAW"] }] }, BGP)],
    ["whose buoy is content", on(status({}))],
    ["whose buoy has no holder", on(status({ holder: null, reason: "foreign" })), "error buoy-has-no-holder"],
    ["whose buoy has just started", on(status({ holder: null, reason: "listening" })), "warning buoy-has-no-holder"],
    ["whose buoy warns", on(status({ warnings: [{ id: "alone", message: "alone" }] })), "warning buoy-warns"],
  ])("%s", (_, facts, ...expected) => expect(found(facts)).toEqual(expected));

  test("is offered the link on the VIP's subnet first, and none of the CNI's", () => {
    const links = [link(1, "eno1"), link(2, "enp3s0"), link(3, "cni0")];
    const addresses = [address(1, "198.51.100.7/24"), OWN, HELD, address(3, "10.42.0.1/24")];
    expect(faults(on({ links, addresses, rollCalls: [] }))).toMatchObject([
      { fix: "Set vip_interface: enp3s0. This host has enp3s0 (192.0.2.10/24), eno1 (198.51.100.7/24)." },
    ]);
  });
});

const DAY_MS = 86_400_000;

function lease(rest: Partial<Lease> = {}): Lease {
  return {
    ...{ namespace: "kube-system", name: "plndr-cp-lock", at: { object: "Lease" }, statuses: [] },
    ...{
      holder: "a",
      durationSeconds: 15,
      transitions: 3,
      createdMs: 0,
      acquiredMs: 9.5 * DAY_MS,
      renewedMs: 10 * DAY_MS,
    },
    ...rest,
  };
}

describe("a Lease", () => {
  const inCluster = (one: Partial<Lease>, rest: Given = {}): Given => ({
    announcers: [announcer({ at: { object: "Pod" } })],
    nodes: [node("a", "192.0.2.10"), node("b", "192.0.2.11", false)],
    completeKinds: ["Node", "Lease"],
    leases: [lease(one)],
    ...rest,
  });
  const stalledLeases = [{ lease: "kube-system/plndr-cp-lock", watchedSeconds: 15 }];
  const dumped = (renewedMs: number): Given => ({
    leases: [lease({ at: { file: "dump" }, renewedMs }), lease({ at: { file: "dump" }, name: "kube-scheduler" })],
  });
  const unelected = announcer({ at: { object: "Pod" }, access: undefined });

  test.each<[string, Given, ...string[]]>([
    ["that is renewed", inCluster({})],
    ["that is not", inCluster({}, { stalledLeases }), "error lease-not-held"],
    [
      "that buoy does not renew",
      inCluster({}, { stalledLeases, announcers: [announcer({ program: "buoy" })] }),
      "warning lease-not-held",
    ],
    ["that a removed kube-vip left", inCluster({ holder: "" }, { stalledLeases, announcers: [] })],
    ["that was never made", inCluster({ name: "other" }), "warning lease-not-held"],
    ["that nothing needs", inCluster({ name: "other" }, { announcers: [unelected] })],
    ["that a dump shows to be old", dumped(9 * DAY_MS), "warning lease-not-held"],
    ["that a dump shows to be fresh", dumped(10 * DAY_MS - 60_000)],
    ["held under the node's long name", inCluster({ holder: "A.example.com" })],
    ["held by no node", inCluster({ holder: "c" }), "warning lease-holder-not-ready"],
    ["held by a node that may exist", inCluster({ holder: "c" }, { completeKinds: [] })],
    ["held by an unready node", inCluster({ holder: "b" }), "warning lease-holder-not-ready"],
    ["held before any node is ready", inCluster({}, { nodes: [node("a", "192.0.2.10", false)] })],
    ["that keeps changing hands", inCluster({ transitions: 400 }), "warning lease-flapping"],
    ["that used to", inCluster({ transitions: 400, acquiredMs: DAY_MS })],
  ])("%s", (_, facts, ...expected) => expect(found(facts)).toEqual(expected));

  test("for each of many Services is worth knowing of", () => {
    const withServices = (length: number): Given => {
      const names = Array.from({ length }, (_, index) => `s${index}`);
      const services = names.map((name) => ({ name, policy: stated("Cluster") }) as Service);
      return { services, leases: names.map((name) => lease({ namespace: "default", name: `kubevip-${name}` })) };
    };
    expect(found(withServices(5))).toEqual([]);
    expect(found(withServices(30))).toEqual(["info lease-per-service"]);
  });
});

describe("a dumped Pod", () => {
  function podWith(image: string, container: object): Given {
    const notes = new Notebook(createEmbedder()).file("dump");
    const status = { startTime: "2026-01-01T00:00:00Z", containerStatuses: [{ name: "c", ...container }] };
    const pod = {
      apiVersion: "v1",
      kind: "Pod",
      metadata: { name: "p" },
      spec: { containers: [{ name: "c", image }] },
      status,
    };
    const object = objectOf(Tree.of(pod, { file: "dump", line: 1 }));
    if (object) readers.objects?.Pod?.(object, notes);
    return { announcerContainers: notes.all("announcerContainers") };
  }
  const IMAGE = "ghcr.io/kube-vip/kube-vip:v0.8.2";
  const waiting = (reason: string) => ({ state: { waiting: { reason } } });
  const restarted = (startedAt: string) => ({ restartCount: 90, state: { running: { startedAt } } });

  test.each<[string, Given, ...string[]]>([
    ["in a crash loop", podWith(IMAGE, waiting("CrashLoopBackOff")), "error announcer-crashing"],
    ["of another program in a crash loop", podWith("nginx", waiting("CrashLoopBackOff"))],
    ["without its image", podWith("quay.io/metallb/speaker", waiting("ImagePullBackOff")), "error announcer-crashing"],
    ["that is starting", podWith(IMAGE, waiting("ContainerCreating"))],
    ["that restarts often", podWith(IMAGE, restarted("2026-01-03T00:00:00Z")), "warning announcer-crashing"],
    ["that restarts now and then", podWith(IMAGE, restarted("2026-09-01T00:00:00Z"))],
  ])("%s", (_, facts, ...expected) => expect(found(facts)).toEqual(expected));
});
