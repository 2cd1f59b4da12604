// Every annotation, label and key of kube-vip up to v1.2.3, and every field of MetalLB 0.16.
import { readAnnotatedPeers } from "../../src/config/kube-vip/annotated-peers.ts";
import { start } from "../../src/config/testing.ts";
import { planLabels } from "../../src/plan/node-labels.ts";
import { requestFor } from "../../src/services/edit.ts";
import { readAliases, readBgpAdvert, readPeers, selects } from "../../src/services/read/bgp.ts";
import { kubeVipPools, readAdvert, readMetallbPool } from "../../src/services/read/pools.ts";
import { readService } from "../../src/services/read/service.ts";
import { editFor } from "../../src/services/ruling-edits.ts";
import type { Probe } from "./probe.ts";

const { services } = start("manager", { env: { svc_enable: "true", BUOY_SERVICE_VLAN: "eth0.7" } }).settings;
const SELECTORS = [{ matchLabels: { a: "b" } }];

/** A probe for each key of `values`. A key with dots is a path, if `nests`. */
function each(prefix: string, base: object, values: object, reader: (input) => unknown, nests = true): Probe[] {
  const put = (into, [key, ...rest]: string[], value) => ({
    ...into,
    [key]: rest.length > 0 ? put(into?.[key], rest, value) : value,
  });
  return Object.entries(values).map(([key, value]) => ({
    name: prefix + key,
    read: (isSet) => reader(isSet ? put(base, nests ? key.split(".") : [key], value) : base),
  }));
}

const prefixed = (prefix: string, values: object) =>
  Object.fromEntries(Object.entries(values).map(([key, value]) => [prefix + key, value]));

function service(annotations: object, spec = {}) {
  const usual = { type: "LoadBalancer", ipFamilies: ["IPv4"], selector: { app: "web" }, ports: [{ port: 80 }] };
  return readService(
    { metadata: { name: "web", namespace: "n", annotations }, spec: { ...usual, ...spec } },
    services.scope,
  );
}

/** Without the copy of the object, which differs for any annotation. */
function served(annotations: object, spec = {}) {
  const { json: _, ...read } = service(annotations, spec);
  return (read.fault ?? read.caveat) ? undefined : read;
}

const annotations = (prefix: string, base: object, values: object): Probe[] =>
  each("", prefixed(prefix, base), prefixed(prefix, values), served, false);

/** It works if buoy writes it when it gives a Service an address from a pool of that source. */
function written(name: string, source: string, find: (body) => unknown): Probe {
  const pools = [{ ...readMetallbPool({ metadata: { name: "p" }, spec: { addresses: ["192.0.2.64/28"] } }), source }];
  const placingOf = () => ({ holder: "a", claim: 1, pinned: false, cause: "placed" });
  const edit = editFor(service({}), { addresses: ["192.0.2.65"] }, { ...services, picks: true, pools, placingOf });
  return { name, read: (isSet) => isSet && find(requestFor(service({}), edit).body) !== undefined };
}

const writtenAnnotation = (name: string, source: string): Probe =>
  written(name, source, ({ metadata }) => metadata.annotations[name]);

/** It works if the holder of that Service's address, or else of the VIP, gets the label. */
function label(name: string, service?: string): Probe {
  const nodes = new Map([["a", { labels: {}, isReady: true }]]);
  const holding = { service, address: "192.0.2.65", isSole: true };
  return { name, read: (isSet) => planLabels("a", nodes, isSet ? [holding] : [], () => true).get("a")?.[name] ?? null };
}

const NODE = { "node-asn": "65000", "peer-asn": "64512", "src-ip": "192.0.2.7", "peer-ip": "192.0.2.1" };

export const KUBE_VIP_OBJECTS: readonly Probe[] = [
  ...annotations(
    "kube-vip.io/",
    {},
    {
      ...{ loadbalancerIPs: "192.0.2.80", ignore: "true", serviceInterface: "eth7", serviceVLAN: "eth0.7" },
      ...{ leaseName: "other", forcePerServiceElection: "true", "allow-reconcile-without-endpoints": "true" },
      ...{ "ignore-service-security": "true", forwardUPNP: "true", egress: "true", "flush-conntrack": "true" },
    },
  ),
  ...annotations("kube-vip.io/", { forwardUPNP: "true" }, { "upnp-lease-duration": "30m" }),
  ...annotations(
    "kube-vip.io/",
    { loadbalancerIPs: "0.0.0.0" },
    {
      ...{ hwaddr: "00:00:6c:00:00:07", requestedIP: "192.0.2.80", loadbalancerHostname: "web" },
      ...{ macvlanName: "web0", "dhcp-broadcast": "true", rp_filter: "2" },
    },
  ),
  ...annotations("kube-vip.io/", { loadbalancerIPs: "web.example.com" }, { ddns: "true" }),
  ...annotations(
    "kube-vip.io/",
    { egress: "true" },
    {
      ...{ "egress-ipv6": "true", "egress-internal": "true", "egress-no-internal-traffic": "true" },
      ...{ "egress-destination-ports": "tcp:443", "egress-source-ports": "udp:53", "egress-detect-api-server": "true" },
      ...{ "egress-allowed-networks": "10.0.0.0/8", "egress-denied-networks": "10.0.0.0/8" },
      ...{ "active-endpoint": "10.0.0.7", "active-endpoint-ipv6": "fd00::7", "egress-nftables-table": "t" },
    },
  ),
  ...annotations("development.kube-vip.io/", {}, { "synthetic-api-server-error-on-update": "true" }),
  writtenAnnotation("kube-vip.io/vipHost", "kube-vip"),
  label("kube-vip.io/has-ip"),
  label("service-provided.kube-vip.io/NAME.NAMESPACE", "NAMESPACE/NAME"),
  written("implementation=kube-vip", "kube-vip", ({ metadata }) => metadata.labels?.implementation),
  ...each(
    "PREFIX/",
    NODE,
    {
      ...{ "node-asn": "65001", "peer-asn": "64513", "src-ip": "192.0.2.8", "peer-ip": "192.0.2.2" },
      ...{ "bgp-pass": "czNjcmV0", "peer-multi-hop": "true", "bgp-peers-1-peer-ip": "192.0.2.3" },
    },
    (values) => readAnnotatedPeers(prefixed("p/", values), "p", {}).value,
  ),
  ...each(
    "",
    { "cidr-other": "198.51.100.0/28" },
    {
      ...{ "cidr-global": "192.0.2.64/28", "range-global": "192.0.2.80-192.0.2.90", "allow-share-global": "true" },
      ...{
        "cidr-NAMESPACE": "192.0.2.64/28",
        "range-NAMESPACE": "192.0.2.80-192.0.2.90",
        "allow-share-NAMESPACE": "true",
      },
      ...{
        "interface-global": "eth7",
        "interface-NAMESPACE": "eth7",
        "search-order": "desc",
        "skip-end-ips-in-cidr": "true",
      },
    },
    kubeVipPools,
  ),
];

const PEER = { myASN: 65000, peerASN: 64512, peerAddress: "192.0.2.1" };
const COVERAGE = {
  ipAddressPools: ["p"],
  ipAddressPoolSelectors: SELECTORS,
  nodeSelectors: SELECTORS,
  serviceSelectors: SELECTORS,
};

function peer(spec, profile = {}) {
  const named = { name: "r", spec };
  const { peers } = readPeers(
    { peers: [named], profiles: [{ name: "fast", spec: profile }], secret: (name) => name },
    [],
  );
  return peers[0] && [peers[0], selects(named, {})];
}

function bgpAdvert(spec, communities = []) {
  const advert = readBgpAdvert({ name: "a", spec }, readAliases([{ name: "c", spec: { communities } }]));
  return advert.problem ? undefined : advert;
}

const OF_SERVICES = { "address-pool": "p", loadBalancerIPs: "192.0.2.80", "allow-shared-ip": "key" };

export const METALLB: readonly Probe[] = [
  ...annotations("metallb.io/", {}, OF_SERVICES),
  ...annotations("metallb.universe.tf/", {}, OF_SERVICES),
  writtenAnnotation("metallb.io/ip-allocated-from-pool", "metallb"),
  ...each("Service.", {}, { loadBalancerIP: "192.0.2.80", loadBalancerClass: "other" }, (spec) => served({}, spec)),
  ...each(
    "IPAddressPool.",
    { addresses: ["192.0.2.64/28"], serviceAllocation: {} },
    {
      ...{ addresses: ["192.0.2.80-192.0.2.90"], autoAssign: false, avoidBuggyIPs: true },
      ...prefixed("serviceAllocation.", {
        priority: 1,
        namespaces: ["n"],
        namespaceSelectors: SELECTORS,
        serviceSelectors: SELECTORS,
      }),
    },
    (spec) => readMetallbPool({ spec }),
  ),
  ...each(
    "L2Advertisement.",
    {},
    { ...COVERAGE, interfaces: ["eth7"], preferredNodeSelectors: [{ weight: 7, preference: SELECTORS[0] }] },
    (spec) => readAdvert({ spec }),
  ),
  ...each(
    "BGPAdvertisement.",
    {},
    { ...COVERAGE, aggregationLength: 28, aggregationLengthV6: 124, localPref: 7, communities: ["1:2"], peers: ["r"] },
    bgpAdvert,
  ),
  ...each(
    "BGPPeer.",
    PEER,
    {
      ...{ myASN: 65001, peerASN: 64513, localASN: 65002, peerAddress: "192.0.2.2", sourceAddress: "192.0.2.7" },
      ...{ peerPort: 180, holdTime: "30s", keepaliveTime: "5s", connectTime: "9s", routerID: "192.0.2.7" },
      ...{ nodeSelectors: SELECTORS, password: "s3cret", "passwordSecret.name": "s", bfdProfile: "fast" },
      ...{ enableGracefulRestart: true, ebgpMultiHop: true, vrf: "red", dualStackAddressFamily: true, disableMP: true },
    },
    peer,
  ),
  ...each("BGPPeer.", { ...PEER, passwordSecret: { name: "s" } }, { "passwordSecret.namespace": "other" }, peer),
  ...each(
    "BGPPeer.",
    { myASN: 65000, dynamicASN: "internal", interface: "eth0" },
    { dynamicASN: "external", interface: "eth7" },
    peer,
  ),
  ...each(
    "BFDProfile.",
    {},
    {
      receiveInterval: 70,
      transmitInterval: 70,
      detectMultiplier: 7,
      echoMode: true,
      passiveMode: true,
      minimumTtl: 7,
    },
    (profile) => peer({ ...PEER, bfdProfile: "fast" }, profile),
  ),
  ...each("BFDProfile.", { echoMode: true }, { echoInterval: 70 }, (profile) =>
    peer({ ...PEER, bfdProfile: "fast" }, profile),
  ),
  ...each(
    "Community.",
    { communities: [{ name: "x", value: "1:2" }] },
    { communities: [{ name: "x", value: "large:1:2:3" }] },
    (spec) => bgpAdvert({ communities: ["x"] }, spec.communities),
  ),
];

/** What MetalLB writes, by the resource that a program must be allowed to write for it. */
export const METALLB_STATUS = {
  "ipaddresspools/status": ["assignedIPv4", "assignedIPv6", "availableIPv4", "availableIPv6"].map(
    (name) => `IPAddressPool.status.${name}`,
  ),
  servicel2statuses: ["ServiceL2Status"],
  servicebgpstatuses: ["ServiceBGPStatus"],
  configurationstates: ["ConfigurationState"],
};
