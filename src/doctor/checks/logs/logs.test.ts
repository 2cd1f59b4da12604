import fc from "fast-check";
import { expect, test } from "vitest";
import type { Sign } from "../../model/logs.ts";
import { isLog } from "../../read/logs/recognise.ts";
import { scan } from "../../read/logs/scan.ts";
import { factsIn, notebookOf } from "../../testing.ts";
import { fileText } from "../../text/text.ts";
import type { Fault } from "../check.ts";
import { checks } from "./checks.ts";
import { logFaults, SHARED_IDS } from "./faults.ts";

const IDS = [...SHARED_IDS, "vip-not-routed-in-wireguard", ...checks.map(({ id }) => id)];
const KLOG = "E0301 10:00:00.000001       1 leaderelection.go:332] ";
const START = 'time="2025-03-01T10:00:00Z" level=info msg="Starting kube-vip.io [v0.8.2]"';
const LOCK = "error retrieving resource lock kube-system/plndr-cp-lock:";
const DEADLOCK = `${KLOG}${LOCK} leases.coordination.k8s.io "plndr-cp-lock" is forbidden: User "kubernetes-admin" cannot get resource "leases"`;
const NO_ROUTE = "Unable to connect to the server: dial tcp 192.0.2.100:6443: connect: no route to host";
const speaker = (fields: string): string => `{"caller":"main.go:1",${fields},"ts":"2025-03-01T10:00:00Z"}`;

/** For each sign: what it is reported as, a name that the finding gives, and a line. */
const SAMPLES: Readonly<Record<Sign, readonly [finding: string, names: string, line: string]>> = {
  "admin-forbidden": ["error first-node-deadlock", "super-admin.conf", DEADLOCK],
  forbidden: [
    "warning rbac-lacks-verb",
    "list on endpointslices (API group discovery.k8s.io)",
    'User "system:serviceaccount:kube-system:kube-vip" cannot list resource "endpointslices" in API group "discovery.k8s.io"',
  ],
  "kubelet-name-missing": [
    "error node-ip-is-vip",
    "192.0.2.9",
    'Get "https://192.0.2.9:10250/containerLogs/a": x509: certificate is valid for 127.0.0.1, 192.0.2.10, not 192.0.2.9',
  ],
  "api-name-missing": [
    "error certificate-lacks-endpoint",
    "Add 192.0.2.9 to",
    "x509: certificate is valid for 10.96.0.1, 192.0.2.10, not 192.0.2.9.",
  ],
  "certificate-expired": [
    "warning log-credentials-rejected",
    "expired",
    `${LOCK} x509: certificate has expired or is not yet valid`,
  ],
  "credentials-foreign": ["warning log-credentials-rejected", "stale", `${LOCK} Unauthorized`],
  "cluster-ip-unreachable": ["warning log-api-unreachable", "10.96.0.1", `${LOCK} dial tcp 10.96.0.1:443: i/o timeout`],
  "api-name-unresolved": [
    "warning log-api-unreachable",
    "hostAliases",
    "dial tcp: lookup kubernetes on 192.0.2.53:53: no such host",
  ],
  "local-api-down": [
    "info log-api-unreachable",
    "6443",
    `${LOCK} dial tcp 127.0.0.1:6443: connect: connection refused`,
  ],
  "endpoint-unreachable": ["warning log-endpoint-unreachable", "192.0.2.100:6443", NO_ROUTE],
  "init-timed-out": [
    "warning log-endpoint-unreachable",
    "gave up",
    "error execution phase wait-control-plane: timed out",
  ],
  "lease-lost": [
    "warning log-lease-lost",
    "kube-system/plndr-cp-lock",
    "failed to renew lease kube-system/plndr-cp-lock: timed out",
  ],
  throttled: [
    "info log-lease-lost",
    "rate limit",
    "Waited for 2s due to client-side throttling, request: GET:https://a/leases/kubevip-shop",
  ],
  "watch-ended": ["warning log-watch-ended", "watch", "too old resource version: 1 (9)"],
  "webhook-unreachable": [
    "warning log-configuration-refused",
    "9443",
    'failed calling webhook "ipaddresspoolvalidationwebhook.metallb.io": dial tcp 10.96.0.1:443: i/o timeout',
  ],
  "config-refused": [
    "warning log-configuration-refused",
    "refused",
    speaker('"error":"failed to parse the configuration"'),
  ],
  "pool-full": [
    "warning log-no-address",
    "default/shop",
    speaker('"error":"no available IPs","service":"default/shop"'),
  ],
  "no-pool": [
    "warning log-no-address",
    "range-global",
    "failed to ensure load balancer: no address pools could be found",
  ],
  "outside-pools": [
    "warning log-no-address",
    "192.0.2.7",
    speaker('"error":"[\\"192.0.2.7\\"] is not allowed in config"'),
  ],
  "sharing-refused": ["warning log-no-address", "192.0.2.7", "port TCP/80 is already in use on 192.0.2.7"],
  "ports-taken": [
    "warning log-no-address",
    "servicelb",
    "pod/svclb-shop 1 node(s) didn't have free ports for the requested pod ports",
  ],
  "nodes-excluded": [
    "warning log-not-announced",
    "--ignore-exclude-lb",
    "speaker's node has labeled 'node.kubernetes.io/exclude-from-external-load-balancers'",
  ],
  "no-endpoints": ["warning log-not-announced", "spec.selector", "Type:    LoadBalancer\nEndpoints:    <none>"],
  "no-eligible-node": [
    "warning log-not-announced",
    "default/shop",
    speaker('"reason":"no available nodes","service":"default/shop"'),
  ],
  "member-unreachable": [
    "warning log-members-cut-off",
    "192.0.2.2 at port 7946",
    speaker(
      '"error":"1 error occurred:\\n\\t* Failed to join 192.0.2.2:7946: dial tcp 192.0.2.2:7946: i/o timeout\\n"',
    ),
  ],
  "member-suspect": [
    "info log-members-cut-off",
    "node-b",
    speaker('"component":"Memberlist","msg":"memberlist: Suspect node-b has failed, no acks received"'),
  ],
  "member-key-differs": [
    "warning log-members-cut-off",
    "keys",
    speaker('"msg":"No installed keys could decrypt the message"'),
  ],
  "status-contested": [
    "info log-status-contested",
    "shop",
    'Operation cannot be fulfilled on services "shop": the object has been modified',
  ],
  "bgp-unreachable": [
    "warning log-bgp-session-failed",
    "192.0.2.1 on port 179",
    speaker('"error":"dial \\"192.0.2.1:179\\": timeout","msg":"failed to connect to peer"'),
  ],
  "bgp-as-differs": [
    "error log-bgp-session-failed",
    "192.0.2.1",
    speaker('"error":"got BGP notification code 0x0202 (Bad peer AS)","peer":"192.0.2.1:179"'),
  ],
  "bgp-closed": [
    "warning log-bgp-session-failed",
    "192.0.2.1",
    'level=info msg="Peer Down" Key=192.0.2.1 Reason=hold-timer-expired',
  ],
  "bgp-unopened": [
    "warning log-bgp-session-failed",
    "eth9",
    "warn  BGP peer eth9 does not come up: this node has no link named eth9",
  ],
  "bgp-no-family": [
    "warning log-bgp-session-failed",
    "tor",
    "warn  BGP peer tor needs attention: the peer does not take IPv6 routes on this session",
  ],
  "bfd-not-up": [
    "warning log-bfd-failed",
    "3784",
    "warn  BGP peer tor needs attention: BFD is off, since another program has UDP port 3784",
  ],
  "bfd-failed": [
    "warning log-bfd-failed",
    "fe80::1%eth0",
    "warn  BGP peer fe80::1%eth0 is down: the peer declared BFD down",
  ],
  "link-missing": [
    "error link-missing",
    "eth0",
    'level=fatal msg="eth0 is not valid interface, reason: get eth0 failed, error: Link not found"',
  ],
  "link-without-mac": [
    "warning vip-not-routed-in-wireguard",
    "tunnel",
    'level=warning msg="\\"\\" is not an Ethernet MAC address"',
  ],
  "not-permitted": ["error log-cannot-run", "NET_ADMIN", "could not add ip: operation not permitted"],
  "vip-malformed": ["warning log-cannot-run", "vip_subnet", "invalid CIDR address: 192.0.2.100/"],
  "no-features": ["error log-cannot-run", "cp_enable", "no features are enabled"],
  "port-taken": ["warning log-cannot-run", "2112", "listen tcp :2112: bind: address already in use"],
  "out-of-memory": ["warning log-cannot-run", "memory", "Image:  ghcr.io/kube-vip/kube-vip\nReason:   OOMKilled"],
  "dhcp-failed": ["warning log-dhcp-failed", "DHCP", "renew failed, error: got an error while processing the request"],
  "dad-failed": [
    "warning log-address-contested",
    "2001:db8::9",
    "    inet6 2001:db8::9/128 scope global dadfailed tentative",
  ],
  "address-answered": [
    "warning log-address-contested",
    "02:00:00:00:00:01",
    "another device (02:00:00:00:00:01) answers for the address",
  ],
  "address-removed": [
    "info log-address-removed",
    "KeepConfiguration",
    "Re-applying the VIP configuration [192.0.2.100] to the interface [eth0]",
  ],
  "node-ip-absent": [
    "warning log-node-address-moved",
    "192.0.2.9",
    `node IP: \\"192.0.2.9\\" not found in the host's network interfaces`,
  ],
  "etcd-address-changed": [
    "warning log-node-address-moved",
    "192.0.2.9",
    "not a member of the etcd cluster. Found [a=https://192.0.2.1:2380], expect: a=https://192.0.2.9:2380",
  ],
  "etcd-source-refused": [
    "warning log-node-address-moved",
    "2001:db8::9",
    'tls: \\"2001:db8::9\\" does not match any of DNSNames',
  ],
  "vrrp-authentication": ["warning log-vrrp-adverts-dropped", "VI_1", "(VI_1) received an invalid passwd!"],
  "vrrp-router-id": [
    "info log-vrrp-adverts-dropped",
    "52",
    "Unknown VRID(52) received on interface(eth0). ignoring...",
  ],
  "vrrp-timing": [
    "warning log-vrrp-adverts-dropped",
    "advert_int",
    "(VI_1) advertisement interval mismatch mine=1 sec rcv'd=2 sec",
  ],
  "vrrp-addresses": [
    "warning log-vrrp-adverts-dropped",
    "other addresses",
    "(VI_1) ip address associated with VRID 51 not present in MASTER advert: 192.0.2.9",
  ],
  "vrrp-one-way": [
    "info log-vrrp-adverts-dropped",
    "192.0.2.2",
    "(VI_1) Received advert from 192.0.2.2 with lower priority 90, ours 100",
  ],
  "vrrp-script-failed": ["warning log-vrrp-check-failed", "api", "VRRP_Script(api) failed (exited with status 1)"],
  "vrrp-script-disabled": ["warning log-vrrp-check-failed", "api", "Disabling track script api due to insecure"],
  "vrrp-weights-ignored": [
    "warning log-vrrp-check-failed",
    "255",
    "(VI_1) ignoring tracked script api with weights due to address_owner",
  ],
  "wireguard-no-peer": [
    "warning log-wireguard-dropped",
    "192.0.2.200",
    "wireguard: wg0: No peer has allowed IPs matching 192.0.2.200",
  ],
  "wireguard-no-handshake": [
    "warning log-wireguard-dropped",
    "51820",
    "wg0: Handshake for peer 1 (203.0.113.1:51820) did not complete after 5 seconds",
  ],
  "hellos-filtered": [
    "warning log-members-cut-off",
    "0x88b5",
    "the members cannot hear each other, so the Lease alone decides",
  ],
  "members-differ": ["warning log-address-contested", "--node-name", "02:00:00:00:00:01 uses this node's name too"],
  "link-unready": ["warning log-members-cut-off", "cable", "standby for 192.0.2.100: the link is down"],
};

async function faultsIn(...lines: string[]): Promise<(Fault & { finding: string })[]> {
  const model = await factsIn({ "-": lines.join("\n") });
  return IDS.flatMap((id) => logFaults(model, id).map((fault) => ({ ...fault, finding: `${fault.severity} ${id}` })));
}

const findings = async (...lines: string[]): Promise<string[]> =>
  (await faultsIn(...lines)).map(({ finding }) => finding);

test.each(Object.entries(SAMPLES))("%s", async (sign, [finding, names, line]) => {
  expect(scan(fileText("-", `${START}\n${line}`)).sightings).toMatchObject([{ sign }]);
  const [fault] = await faultsIn(START, line);
  expect(fault?.finding).toBe(finding);
  expect(`${fault?.message} ${fault?.fix}`).toContain(names);
});

test.each([
  'leases.coordination.k8s.io "kube-scheduler" is forbidden: User "system:kube-scheduler" cannot get resource "leases"',
  "failed to renew lease kube-system/kube-controller-manager: timed out",
  'failed to pull image: Get "https://registry.example/v2/": x509: certificate signed by unknown authority',
  'Get "https://shop.example": x509: certificate is valid for a.example, not shop.example',
  "reflector.go:1] watch of *v1.Pod ended with: too old resource version",
])("%s is not ours", async (line) => {
  expect(await findings(START, KLOG + line)).toEqual([]);
});

test("a sign is reported once, at its first line, and hides its symptom", async () => {
  expect(await faultsIn("It hangs. This is the log:", "", DEADLOCK, DEADLOCK, NO_ROUTE)).toMatchObject([
    { finding: "error first-node-deadlock", at: { line: 3 }, message: expect.stringContaining("logged 2 times") },
  ]);
});

test("what a later line shows to have passed is only a note", async () => {
  const acquired = `${KLOG}successfully acquired lease kube-system/plndr-cp-lock`;
  expect(await findings(DEADLOCK, acquired)).toEqual(["info first-node-deadlock"]);
  expect(await findings(DEADLOCK, acquired, DEADLOCK)).toEqual(["error first-node-deadlock"]);
  expect(await findings(START, "VRRP_Script(a) failed", "VRRP_Script(b) failed", "VRRP_Script(a) succeeded")).toEqual([
    "info log-vrrp-check-failed",
    "warning log-vrrp-check-failed",
  ]);
});

test.each([
  ["out.txt", `Mar 01 10:00:00 node-a k3s[812]: ${DEADLOCK}`],
  ["out", `[pod/kube-vip-a/kube-vip] 2025-03-01T10:00:00.1Z stderr F ${DEADLOCK}`],
  ["out.json", JSON.stringify({ log: DEADLOCK, stream: "stderr" })],
  ["out", `Problem: it hangs\n\n${DEADLOCK}`],
  ["out", "2025/03/01 10:00:00 INFO kube-vip.io version=v1.0.0"],
  ["out", "Mar  1 10:00:00 node-a Keepalived_vrrp[77]: (VI_1) Entering MASTER STATE"],
  ["out", '{"time":"2025-03-01T10:00:00.000Z","level":"info","message":"holding 192.0.2.100"}'],
  ["out", "10:00:00.000 info  holding 192.0.2.100: it was free"],
  ["out", "[init] Using Kubernetes version: v1.29.5"],
  ["out", "Name:         shop\nNamespace:    default\nLabels:       <none>"],
  ["-", "x509: certificate is valid for 127.0.0.1, 192.0.2.10, not 192.0.2.9"],
])("%s with %j is a log", (name, content) => {
  expect(isLog(fileText(name, content))).toBe(true);
});

test.each([
  ["faults.md", `# Faults\n\n${DEADLOCK}`],
  ["check", `#!/bin/sh\n${DEADLOCK}`],
  ["check", `set -e\necho ${DEADLOCK}`],
  ["-", `# ${DEADLOCK}\nkube_vip_enabled: true`],
  ["-", `note: |\n  ${DEADLOCK}`],
  ["-", `apiVersion: v1\nkind: Event\nmessage: ${DEADLOCK}`],
  ["-", JSON.stringify({ apiVersion: "v1", kind: "Event", message: DEADLOCK })],
  ["hosts", "[master]\n192.0.2.1\n\n[init]\nnode-a"],
  ["notes.txt", "If you see no address pools could be found, add a pool."],
])("%s with %j is no log", (name, content) => {
  expect(isLog(fileText(name, content))).toBe(false);
});

test("kubeadm's output is read inside Ansible's one long line", async () => {
  const stderr = `${"[kubelet-check] waiting\n".repeat(300)}error execution phase wait-control-plane: timed out`;
  expect(await findings(`fatal: [node-a]: FAILED! => ${JSON.stringify({ stderr })}`)).toEqual([
    "warning log-endpoint-unreachable",
  ]);
});

test("a log without a known sign is not checked", async () => {
  expect((await notebookOf({ out: START })).gaps).toMatchObject([{ reason: expect.stringContaining("is a log") }]);
});

test("tokens on a quoted line are secrets, and in no finding", async () => {
  const line = `${NO_ROUTE} token=abcdef.0123456789abcdef Authorization: Bearer opaque-value`;
  expect([...(await notebookOf({ out: line })).secrets]).toEqual(["abcdef.0123456789abcdef", "opaque-value"]);
  expect(JSON.stringify(await faultsIn(line))).not.toMatch(/abcdef|opaque/);
});

test("a prefix, and quoting as JSON, change no sighting", () => {
  const oneLine = Object.values(SAMPLES).flatMap(([, , line]) => (line.includes("\n") ? [] : [line]));
  const seen = (line: string): unknown => scan(fileText("-", `${START}\n${line}`)).sightings;
  const property = fc.property(
    fc.constantFrom(...oneLine),
    fc.stringMatching(/^[\w :.[\]/-]{0,40}$/),
    (line, prefix) => {
      expect(seen(`${prefix} ${JSON.stringify({ log: line })}`)).toEqual(seen(line));
    },
  );
  fc.assert(property, { seed: 7946, numRuns: 300 });
});
