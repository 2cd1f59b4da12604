import { describe, expect, test } from "vitest";
import { Journal } from "../../../announce/bgp/journal.ts";
import { createLog } from "../../../daemon/logger.ts";
import { TROUBLE } from "../../../proto/bgp/troubles.ts";
import { diagnose } from "../../diagnose.ts";
import { toJson } from "../../output/json.ts";
import { toSarif } from "../../output/sarif.ts";
import { Redactor } from "../../output/secrets.ts";
import { toText } from "../../output/text.ts";
import { alarmsIn, daemonSet, manifest, type Variant } from "../../read/launches/fixtures.testing.ts";
import { diagnoseFiles, type Files, notebookOf } from "../../testing.ts";
import { fileText } from "../../text/text.ts";
import { l2, metallb, node, object, peer, pool, proxy, routes, service, speaker } from "../balancers/testing.ts";

const VIP = "--vip=203.0.113.10";
const POOL = "--pool=203.0.113.64/27";
const [AS, PEER, BFD] = ["--bgp-as=65000", "--bgp-peer=192.0.2.1 as=64512", "--bgp-bfd=3x300ms"];
const BGP = [AS, PEER, BFD];
const IPVS = proxy("mode: ipvs");
const CALICO = object("projectcalico.org/v3", "BGPPeer", "name: tor", "spec: {peerIP: 192.0.2.1, asNumber: 64512}");
const WATCHED = [peer({ bfdProfile: "fast" }), metallb("BFDProfile", "fast", "")].join("\n---\n");
const NO_ENV = { vip_arp: undefined, cp_enable: undefined, address: undefined };

const launch = (args: string[], env: Variant["env"], name = "buoy"): string =>
  daemonSet({ env, container: { image: "example.org/buoy:0.1.0", args } }, name);
const buoy = (...args: string[]): string => launch(["run", ...args], NO_ENV);
const manager = (env: Variant["env"]): string =>
  launch(["manager"], {
    vip_arp: "false",
    bgp_enable: "true",
    address: "203.0.113.10",
    vip_interface: "lo",
    bgp_peers: "192.0.2.1:64512",
    BUOY_BGP_BFD: "3x300ms",
    ...env,
  });
const file = (...documents: string[]): Files => ({ "a.yaml": [node("a", "192.0.2.11"), ...documents].join("\n---\n") });
const ids = async (files: Files): Promise<string[]> =>
  (await diagnoseFiles(files)).findings.map(({ severity, id }) => `${severity} ${id}`);
const unit = (args: string): string => `[Service]\nExecStart=/usr/local/bin/buoy run ${args}\n`;

// biome-ignore format: a table reads best with one row on a line
test.each<[string, faulty: string[], sound: string[]]>([
  ["warning address-off-subnet", [buoy(VIP)], [buoy(VIP, ...BGP)]],
  ["warning address-off-subnet", [buoy(VIP, POOL, "--service-announce=bgp", ...BGP)], [buoy("--vip=192.0.2.9", POOL, "--service-announce=bgp", ...BGP)]],
  ["warning address-off-subnet", [buoy("--services"), pool(), l2()], [buoy("--services", "--announce=table"), pool(), l2()]],
  ["error ipvs-without-strict-arp", [buoy("--pool=192.0.2.64/27"), IPVS], [buoy("--vip=192.0.2.9", POOL, "--service-announce=table"), IPVS]],
  ["error ipvs-without-strict-arp", [buoy("--services"), pool("", "192.0.2.64/27"), IPVS], [buoy("--services"), pool(), routes(), WATCHED, IPVS]],
  ["error arp-on-loopback", [manager({ address: "192.0.2.9", bgp_enable: "false", vip_arp: "true" })], [manager({})]],
  ["warning bgp-peer-is-plain-node", [buoy(VIP, AS, BFD, "--bgp-peer=192.0.2.11 as=64512")], [buoy(VIP, ...BGP)]],
  ["warning bgp-peer-is-plain-node", [manager({ bgp_peers: "192.0.2.11:64512" })], [manager({ bgp_hold_time: "9" })]],
  ["warning bgp-router-id-shared", [buoy(VIP, ...BGP, "--bgp-router-id=192.0.2.11")], [buoy(VIP, ...BGP, "--bgp-router-id=$(HOST_IP)")]],
  ["warning bgp-source-invalid", [buoy(VIP, AS, BFD, `${PEER} source=192.0.2.11`)], [buoy(VIP, AS, BFD, "--bgp-peer=fe80::1%eth0 as=1,fe80::1%eth1 as=1,eth2 as=external")]],
  ["warning bgp-as-invalid", [buoy(VIP, BFD, PEER, "--bgp-as=65535")], [buoy(VIP, BFD, PEER, "--bgp-as=$(AS)")]],
  ["warning bgp-family-not-carried", [buoy("--vip=2001:db8::a", AS, BFD, `${PEER} families=own`)], [buoy("--vip=2001:db8::a", ...BGP)]],
  ["info bgp-slow-failover", [buoy(VIP, AS, `${PEER},192.0.2.2 as=64512`)], [buoy(VIP, AS, PEER, "--bgp-hold-time=9")]],
  ["warning bgp-slow-failover", [buoy(VIP, AS, PEER, "--bgp-hold-time=0")], [buoy(VIP, AS, `${PEER} bfd=3x50ms`, "--bgp-hold-time=0")]],
  ["info bgp-slow-failover", [buoy("--services"), pool(), routes(), peer()], [pool(), routes(), peer()]],
  ["warning bgp-restart-without-bfd", [buoy(VIP, AS, PEER, "--bgp-graceful-restart=120")], [buoy(VIP, ...BGP, "--bgp-graceful-restart=120")]],
  ["warning bgp-restart-without-bfd", [buoy("--services"), pool(), routes(), peer({ enableGracefulRestart: true })], [buoy("--services"), pool(), routes(), WATCHED]],
  ["info bgp-address-on-link", [buoy("--vip=192.0.2.9", ...BGP)], [buoy("--vip=192.0.2.9")]],
  ["info bgp-address-on-link", [buoy("--pool=192.0.2.64/27", "--announce=table")], [buoy(POOL, "--announce=table")]],
  ["warning bgp-speakers-share-peer", [buoy(VIP, ...BGP), CALICO], [buoy(VIP, "--announce=table"), CALICO]],
  ["warning bgp-speakers-share-peer", [buoy(VIP, ...BGP), launch(["run", POOL, ...BGP], NO_ENV, "b")], [buoy(VIP, ...BGP), launch(["run", VIP, ...BGP], NO_ENV, "b")]],
  ["warning bgp-speakers-share-peer", [buoy("--services", "--class-only", "--announce=bgp"), speaker(), pool(), routes(), peer()], [buoy("--services", "--class-only"), speaker(), pool(), routes(), peer()]],
  ["warning bgp-advertisement-without-peer", [buoy(POOL, "--announce=bgp")], [buoy(POOL, "--announce=bgp"), WATCHED]],
  ["warning bgp-advertisement-without-peer", [buoy("--services"), pool(), routes()], [buoy("--services", ...BGP), pool(), routes()]],
  ["warning aggregation-wider-than-pool", [buoy(POOL, ...BGP, "--bgp-aggregate=24")], [buoy(POOL, ...BGP, "--bgp-aggregate=27")]],
  ["warning aggregation-wider-than-pool", [buoy("--pool=2001:db8::/64", ...BGP, "--bgp-aggregate-v6=48")], [buoy("--pool=2001:db8::/64", ...BGP, "--bgp-aggregate-v6=64")]],
  ["warning aggregation-wider-than-pool", [buoy("--services"), pool(), WATCHED, routes("aggregationLength: 24")], [buoy("--services"), pool(), WATCHED, routes("localPref: 1"), routes("localPref: 2", "b")]],
  ["warning routed-address-outside-pools", [buoy(POOL, ...BGP), service("a", "loadBalancerIP: 203.0.113.7")], [buoy(POOL, ...BGP), service("a", "loadBalancerIP: 203.0.113.70")]],
  ["warning routing-replaced-by-mesh", [manager({ vip_interface: "wg0", bgp_peers: "192.0.2.11:1" })], [manager({ vip_interface: "wg0", bgp_enable: "false", vip_arp: "true" })]],
  ["error setting-invalid", [buoy(VIP, "--announce=bgp")], [buoy(VIP, "--announce=bgp", "--config=/etc/buoy.yaml")]],
])("%s, twins %#", async (expected, faulty, sound) => {
  expect(await ids(file(...faulty))).toEqual([expected]);
  expect(await ids(file(...sound))).toEqual([]);
});

test("a unit and a file of settings are read as a pod is, and a fix is in their own terms", async () => {
  const settings = "vip: 203.0.113.10\nbgp-as: 65000\nbgp-peer:\n  - 192.0.2.1 as=1 bfd=3x1s\n  - 192.0.2.11 as=1\n";
  expect((await diagnoseFiles({ ...file(), "buoy.yaml": settings })).findings).toMatchObject([
    { id: "bgp-peer-is-plain-node", at: { line: 5 } },
    { id: "bgp-slow-failover", at: { line: 5 }, fix: expect.stringContaining("Set bgp-bfd: 3x300ms,") },
  ]);
  expect((await diagnoseFiles({ "buoy.service": unit(`${VIP} ${AS} "${PEER}"`) })).findings).toMatchObject([
    { id: "bgp-slow-failover", fix: expect.stringMatching(/--bgp-bfd 3x300ms.*--bgp-hold-time 9/) },
  ]);
});

test("a BGPPeer's hold time is given one unit", async () => {
  const { findings } = await diagnoseFiles(file(buoy("--services"), pool(), routes(), peer()));
  expect(findings).toMatchObject([{ id: "bgp-slow-failover", fix: expect.stringMatching(/holdTime: 9s\.$/) }]);
});

describe("rights", () => {
  const RBAC = "rbac.authorization.k8s.io/v1";
  const rule = (group: string, resources: string[], more = {}) => ({
    apiGroups: [group],
    resources,
    verbs: ["*"],
    ...more,
  });
  const subjects = [{ kind: "ServiceAccount", name: "kube-vip", namespace: "kube-system" }];
  const alarms = (rules: object[], ...documents: string[]) =>
    alarmsIn(
      file(
        manifest("v1", "ServiceAccount", "kube-vip", {}),
        manifest(RBAC, "ClusterRole", "r", { rules }),
        manifest(RBAC, "ClusterRoleBinding", "r", { roleRef: { kind: "ClusterRole", name: "r" }, subjects }),
        ...documents,
      ),
    );
  const core = rule("", ["services", "services/status", "nodes", "endpoints"]);
  const usual = [core, rule("coordination.k8s.io", ["leases"])];

  test("only an elected VIP needs a Lease", async () => {
    const onLink = { address: "192.0.2.9", vip_arp: "true", bgp_enable: "false", vip_interface: "eth0" };
    expect(await alarms([core], manager(onLink))).toEqual([expect.stringContaining(" leases ")]);
    expect(await alarms([core], manager({}))).toEqual([]);
    expect(await alarms([core], manager({ ...onLink, vip_interface: "wg0" }))).toEqual([]);
  });

  test("BGPPeers, and each Secret by its name", async () => {
    const others = rule("metallb.io", ["bgpadvertisements", "bfdprofiles", "communities"]);
    expect(await alarms([...usual, others], buoy(POOL, ...BGP))).toEqual([]);
    expect(await alarms([...usual, others], buoy(POOL, "--announce=bgp"), peer())).toEqual([
      expect.stringMatching(/^error.* bgppeers /),
    ]);
    const named = (name: string) => [
      ...usual,
      rule("metallb.io", ["*"]),
      rule("", ["secrets"], { resourceNames: [name] }),
    ];
    const documents = [buoy(POOL, "--announce=bgp"), peer({ passwordSecret: "{name: tor}" })];
    expect(await alarms(named("tor"), ...documents)).toEqual([]);
    expect(await alarms(named("other"), ...documents)).toEqual([
      expect.stringMatching(
        /^error.* secrets\/tor in metallb-system.*resourceNames: \[tor\].* a Role in metallb-system/,
      ),
    ]);
  });
});

test("on a tunnel, buoy with credentials is a mesh, and --pool beside --servers carries MetalLB's pool", async () => {
  const wg = { "wg0.conf": "[Interface]\nAddress = 10.77.0.1/24\n[Peer]\nPublicKey = a\nAllowedIPs = 10.77.0.2/32\n" };
  const onTunnel = async (files: Files) =>
    (await ids({ ...wg, ...files })).filter((id) => /tunnel|not-routed|rival/.test(id));
  const mesh = "--vip 10.77.0.200 --interface wg0";
  expect(await onTunnel({ "buoy.service": unit(mesh) })).toEqual(["error vip-not-routed-in-wireguard"]);
  expect(await onTunnel({ "buoy.service": unit(`${mesh} --kubeconfig /k --pool 10.77.0.80/28`) })).toEqual([]);
  const pools = { "a.yaml": [node("a", "10.77.0.1"), speaker(), pool("", "10.77.0.80/28"), l2()].join("\n---\n") };
  const servers = `${mesh} --port 6443 --servers 10.77.0.1`;
  expect(await onTunnel({ ...pools, "buoy.service": unit(servers) })).toEqual(["error l2-pool-on-tunnel"]);
  expect(await onTunnel({ ...pools, "buoy.service": unit(`${servers} --pool 10.77.0.80/28`) })).toEqual([]);
});

test.each<[string, Files]>([
  ["bgp_peers", file(manager({ bgp_peers: "192.0.2.11:64512:hunter2:false" }))],
  ["bgp_peers that does not parse", file(manager({ bgp_peers: "192.0.2.11:hunter2" }))],
  ["bgp_peerpass", file(manager({ bgp_peers: undefined, bgp_peeraddress: "192.0.2.11", bgp_peerpass: "hunter2" }))],
  ["an option", file(buoy(VIP, AS, `${PEER} password=hunter2`))],
  ["kube-vip's form in a flag", file(buoy(VIP, AS, "--bgp-peer", "192.0.2.1:64512:hunter2:false"))],
  ["kube-vip's form in a unit", { "buoy.service": unit(`${VIP} ${AS} --bgp-peer 192.0.2.1:64512:hunter2`) }],
  ["kube-vip's form in a file", { "buoy.yaml": "vip: 203.0.113.10\nbgp-peer: [192.0.2.1:64512:hunter2]\n" }],
  ["a flag that does not exist", { "buoy.service": unit(`${VIP} ${AS} "${PEER}" --bgp-password hunter2`) }],
  ["a BGPPeer", file(buoy("--services"), peer({ password: "hunter2", peerAddress: "192.0.2.11" }))],
])("a password in %s is in no format", async (_, files) => {
  const book = await notebookOf(files);
  const redactor = new Redactor(book.secrets);
  const diagnosis = diagnose(book, { clean: (text) => redactor.sentence(text) });
  const texts = new Map(Object.entries(files).map(([path, content]) => [path, fileText(path, content)]));
  expect(diagnosis.findings).not.toEqual([]);
  const printed = [toText(diagnosis, { colour: false, texts, redactor }), toJson(diagnosis), toSarif(diagnosis, "1")];
  expect(JSON.stringify(printed)).not.toContain("hunter2");
});

test.each(["text", "json"] as const)("the daemon's own log is understood, as %s", async (format) => {
  let log = "";
  const journal = new Journal(
    "192.0.2.1 port 1179",
    createLog({ level: "info", format }, { write: (text) => (log += text) }),
  );
  journal.closed("buoy is stopping");
  expect(await ids({ "-": log })).toEqual([]);
  journal.failed(TROUBLE.refused(1179), "nothing");
  expect(await alarmsIn({ "-": log })).toEqual([expect.stringMatching(/^warning log-bgp.* 192.0.2.1 on port 1179/)]);
  journal.failed(TROUBLE.wrongAs(64513, 64512, 65000), "connected");
  expect(await ids({ "-": log })).toContain("error log-bgp-session-failed");
  journal.up({});
  expect(await alarmsIn({ "-": log })).toEqual([]);
});
