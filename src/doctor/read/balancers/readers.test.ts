import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { formatRange, parseRange } from "../../../base/range.ts";
import { parseGoSeconds } from "../../../config/kube-vip/go.ts";
import type { Model } from "../../model/model.ts";
import { diagnoseFiles, factsIn, notebookOf, stated } from "../../testing.ts";
import { Notebook } from "../notes.ts";
import { metallbRanges } from "./metallb-ranges.ts";
import { readers } from "./readers.ts";

const SEEDED = { seed: 7, numRuns: 200 };

function object(apiVersion: string, kind: string, body: string, name = "x"): string {
  return `apiVersion: ${apiVersion}\nkind: ${kind}\nmetadata: {name: ${name}}\n${body}\n`;
}
const metallb = (kind: string, spec: string, version = "v1beta1") =>
  object(`metallb.io/${version}`, kind, `spec: {${spec}}`);
const cilium = (kind: string, spec: string) => object("cilium.io/v2alpha1", kind, `spec: {${spec}}`);
const daemonSet = (name: string, container: string) =>
  object("apps/v1", "DaemonSet", `spec: {selector: {}, template: {spec: {containers: [{${container}}]}}}`, name);
const read = (text: string) => factsIn({ "a.yaml": text });
const flaws = async (text: string) => (await read(text)).all("flaws").map((f) => `${f.severity}: ${f.fix}`);
const ranges = (model: Model) => model.all("pools").flatMap((pool) => pool.ranges.map((r) => formatRange(r.value)));
const pods = (model: Model) => model.all("networks").map(({ use, value }) => `${use} ${formatRange(value)}`);

describe("MetalLB's ranges", () => {
  function parse(text: string) {
    const notes = new Notebook(() => {}).file("a");
    const found = metallbRanges([stated(text)], notes).map(({ value }) => formatRange(value));
    return { found, flaws: notes.all("flaws") };
  }

  test.each([
    ["192.0.2.7", "Write 192.0.2.7/32."],
    ["2001:db8::7", "Write 2001:db8::7/128."],
    ["192.0.2.20-192.0.2.10", "Write 192.0.2.10-192.0.2.20."],
    ["192.0.2.1-20", "Write 192.0.2.1-192.0.2.20."],
    ["192.0.2.1 – 192.0.2.9", "Write 192.0.2.1-192.0.2.9."],
    ["192.0.2.1-192.0.2.9/24", "Write 192.0.2.1-192.0.2.9."],
    ["192.0.2.1-2001:db8::1", "Write one entry for each family."],
    ["192.0.2.0/28,192.0.2.32/28", "Give each CIDR or range a list item of its own."],
    ["192.0.2.0/33", expect.stringContaining("Write a CIDR")],
  ])("%s is refused with its cure", (text, fix) => {
    expect(parse(text)).toMatchObject({ found: [], flaws: [{ fix }] });
  });

  test("any text gives either a range or a flaw", () => {
    const unit = fc.constantFrom("192.0.2.1", "192.0.2.9", "2001:db8::1", "-", " ", "/", "24", ".", "–", ",");
    const property = fc.property(fc.string({ unit, maxLength: 5 }), (text) => {
      const { found, flaws } = parse(text);
      expect(found.length + flaws.length).toBe(1);
      if (found[0]) expect(parseRange(found[0])).toEqual(parseRange(text));
    });
    fc.assert(property, SEEDED);
  });
});

test("a duration is the sum of its parts, and needs units", () => {
  const property = fc.property(fc.nat(99), fc.nat(99), (minutes, seconds) => {
    expect(parseGoSeconds(`${minutes}m${seconds}s`)).toBe(minutes * 60 + seconds);
    expect(parseGoSeconds(`${minutes}m${seconds}`)).toBeUndefined();
  });
  fc.assert(property, SEEDED);
});

describe("fields", () => {
  const PEER = "myASN: 64513, peerASN: 64512, peerAddress: 192.0.2.1";
  const POOL = "addresses: [192.0.2.16/28]";
  test.each([
    [metallb("IPAddressPool", `${POOL}, autoassign: false`), "warning: Rename it to autoAssign."],
    [metallb("IPAddressPool", `${POOL}, priority: 5`), "warning: Move it under spec.serviceAllocation."],
    [metallb("IPAddressPool", "addresses: 192.0.2.16/28"), 'error: Make it a list, with "- " before each item.'],
    [metallb("IPAddressPool", ""), "error: List a CIDR or a range under spec.addresses."],
    [metallb("IPAddressPool", POOL, "v1beta2"), "error: Set apiVersion: metallb.io/v1beta1."],
    [`${metallb("L2Advertisement", "")}interfaces: [eth0]`, "warning: Indent interfaces under spec."],
    [metallb("L2Advertisement", "ipAddressPools: [a, a]"), "error: Remove one."],
    [metallb("BGPAdvertisement", "aggregationLength: 33"), "error: Make it a whole number from 1 to 32."],
    [metallb("BGPAdvertisement", "communities: ['70000:1']"), expect.stringContaining("error: Write two numbers")],
    [metallb("BGPPeer", `${PEER}, holdTime: 90`), "error: Write it with a unit, as in 90s."],
    [metallb("BGPPeer", `${PEER}, vrf: red`), "warning: Set apiVersion: metallb.io/v1beta2."],
    [metallb("BGPPeer", `${PEER}, dynamicASN: external`, "v1beta2"), "error: Remove one of them."],
    [metallb("BFDProfile", "detectMultiplier: 1"), "error: Make it a whole number from 2 to 255."],
    [cilium("CiliumLoadBalancerIPPool", "blocks: [{cidr: 192.0.2.7}]"), "error: Write 192.0.2.7/32."],
    [
      cilium("CiliumLoadBalancerIPPool", "blocks: [{start: 192.0.2.9, stop: 192.0.2.2}]"),
      "error: Swap start and stop.",
    ],
    [cilium("CiliumL2AnnouncementPolicy", "interfaces: [eth0]"), "error: Set spec.loadBalancerIPs: true."],
    [cilium("CiliumBGPPeerConfig", "timers: {holdTimeSeconds: 9}"), "error: Set spec.timers.keepAliveTimeSeconds: 3."],
    ["kubeProxyReplacement: true\nl2Announcements: {enabled: true}", "warning: Rename it to l2announcements."],
  ])("flaw %#", async (text, flaw) => {
    expect(await flaws(text)).toEqual([flaw]);
  });

  test.each([
    metallb("IPAddressPool", "addresses: ['192.0.2.16 - 192.0.2.20', $MORE], autoAssign: True"),
    metallb("L2Advertisement", "nodeSelectors: [{matchExpressions: [{key: a, operator: DoesNotExist, values: []}]}]"),
    metallb("BGPPeer", `${PEER}, holdTime: 1m30s, keepaliveTime: 0s, passwordSecret: {}, peerPort: "179"`, "v1beta2"),
    cilium("CiliumL2AnnouncementPolicy", "externalIPs: true"),
    object("example.com/v1", "BGPPeer", "spec: {anything: 1}"),
  ])("sound %#", async (text) => {
    expect(await flaws(text)).toEqual([]);
  });

  test("a password is a secret, and a placeholder is not checked", async () => {
    const text = `${metallb("BGPPeer", `${PEER}, password: hunter2`)}---\n${metallb("IPAddressPool", "addresses: [$A]")}`;
    const book = await notebookOf({ "a.yaml": text });
    expect([...book.secrets]).toEqual(["hunter2"]);
    expect(book.gaps.map(({ at }) => at.line)).toContain(9);
  });

  test("no shape of any object makes a reader or a check fail", async () => {
    const key = fc.constantFrom(
      ...["addresses", "blocks", "cidr", "peers", "bgpInstances", "virtualRouters", "neighbors", "nodeSelectors"],
      ...["peerAddress", "communities", "families", "advertisements", "config", "__proto__", "constructor"],
    );
    const { value } = fc.letrec((tie) => ({
      value: fc.oneof(
        { maxDepth: 4 },
        fc.constantFrom(null, "", "192.0.2.1", "192.0.2.0/28", "$X", 0, true),
        fc.array(tie("value"), { maxLength: 2 }),
        fc.dictionary(key, tie("value"), { maxKeys: 4 }),
      ),
    }));
    const groups = ["metallb.io/v1beta1", "cilium.io/v2", "projectcalico.org/v3"];
    const property = fc.asyncProperty(value, async (spec) => {
      const items = Object.keys(readers.objects ?? {}).flatMap((kind) =>
        groups.map((apiVersion) => ({ apiVersion, kind, metadata: { name: "x" }, spec })),
      );
      await diagnoseFiles({ "a.json": JSON.stringify({ apiVersion: "v1", kind: "List", items }) });
    });
    await fc.assert(property, { ...SEEDED, numRuns: 15 });
  });
});

test("the old ConfigMap gives pools and peers, with the lines of its text", async () => {
  const model = await factsIn({
    "a.yaml": `
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: config, namespace: metallb-system}
      data:
        config: |
          peers:
          - {peer-address: 192.0.2.1, peer-asn: 64512, my-asn: 64513}
          address-pools:
          - name: main
            protocol: bgp
            autoassign: false
            addresses: [198.51.100.0/28]
      `,
  });
  expect(ranges(model)).toEqual(["198.51.100.0/28"]);
  expect(model.all("advertisements")).toMatchObject([{ method: { value: "bgp" }, pools: [{ value: "main" }] }]);
  expect(model.all("bgpSessions")).toMatchObject([{ peerAddress: { value: "192.0.2.1", at: { line: 7 } } }]);
  expect(model.all("flaws")).toMatchObject([{ severity: "error", at: { line: 11 }, fix: "Rename it to auto-assign." }]);
});

test("MetalLB's speaker gives its release, class and backend", async () => {
  const args = "args: [--lb-class, example.com/lb, --ignore-exclude-lb]";
  const model = await read(daemonSet("speaker", `image: "quay.io/metallb/speaker:v0.14.8", ${args}`));
  expect(model.all("metallbInstalls")).toMatchObject([{ version: [0, 14, 8], isNative: true, reads: "resources" }]);
  expect(model.all("announcers")).toMatchObject([
    { services: { className: { value: "example.com/lb" }, takesClassless: false, honoursExclusion: { value: false } } },
  ]);
});

test("MetalLB's values are recognised under a wrapping chart's key", async () => {
  const model = await read("metallb: {speaker: {enabled: false}, controller: {}}");
  expect(model.all("allocators")).toMatchObject([{ program: "MetalLB", takesClassless: true }]);
  expect(model.all("announcers")).toEqual([]);
});

test("Cilium's pools come in every shape, and only a plain name is a link", async () => {
  const blocks = "[{cidr: 192.0.2.16/29}, {start: 192.0.2.40, stop: 192.0.2.42}, {start: 192.0.2.50}]";
  const model = await read(
    [
      cilium("CiliumLoadBalancerIPPool", `allowFirstLastIPs: "No", blocks: ${blocks}`),
      cilium("CiliumLoadBalancerIPPool", "cidrs: [{cidr: 198.51.100.0/28}]"),
      cilium("CiliumLoadBalancerIPPool", "disabled: true, blocks: [{cidr: 203.0.113.0/28}]"),
      cilium("CiliumL2AnnouncementPolicy", "loadBalancerIPs: true, interfaces: ['^wg0$']"),
      cilium("CiliumL2AnnouncementPolicy", "loadBalancerIPs: true, interfaces: ['^eth[0-9]+']"),
    ].join("---\n"),
  );
  expect(ranges(model)).toEqual(["192.0.2.17-192.0.2.22", "192.0.2.40-192.0.2.42", "192.0.2.50", "198.51.100.0/28"]);
  expect(model.all("advertisements").map(({ links }) => links.map(({ value }) => value))).toEqual([["wg0"], []]);
});

test("Cilium's values give the CNI and its pod network", async () => {
  const model = await read(
    "kubeProxyReplacement: strict\nk8sServiceHost: 192.0.2.9\nipam: {operator: {clusterPoolIPv4PodCIDRList: [10.42.0.0/16]}}",
  );
  expect(model.all("cnis")).toMatchObject([{ replacesKubeProxy: { value: true }, apiHost: { value: "192.0.2.9" } }]);
  expect(pods(model)).toEqual(["pods 10.42.0.0/16"]);
});

test("Calico's pools are for pods or for Services, and its detection is read in both forms", async () => {
  const network = "{ipPools: [{cidr: 10.44.0.0/16}], nodeAddressAutodetectionV4: {interface: eth1}}";
  const model = await read(
    [
      object("projectcalico.org/v3", "IPPool", "spec: {cidr: 10.43.0.0/16}"),
      object("crd.projectcalico.org/v1", "IPPool", "spec: {cidr: 192.0.2.16/28, allowedUses: [LoadBalancer]}"),
      object("operator.tigera.io/v1", "Installation", `spec: {calicoNetwork: ${network}}`),
      daemonSet("calico-node", "image: 'docker.io/calico/node:v3.28.0'"),
    ].join("---\n"),
  );
  expect(pods(model)).toEqual(["pods 10.43.0.0/16", "pods 10.44.0.0/16"]);
  expect(ranges(model)).toEqual(["192.0.2.16/28"]);
  expect(model.all("cnis").map(({ detection }) => detection?.value)).toEqual(["interface=eth1", "first-found"]);
});

test("flannel gives its link and its network, and ServiceLB shows in its DaemonSets", async () => {
  const model = await read(
    [
      daemonSet("kube-flannel-ds", "image: 'ghcr.io/flannel-io/flannel:v0.26.0', args: [--iface=wg0]"),
      object("v1", "ConfigMap", `data: {net-conf.json: '{"Network": "10.244.0.0/16"}'}`),
      daemonSet("svclb-web-1", "image: 'rancher/klipper-lb:v0.4.9'"),
    ].join("---\n"),
  );
  expect(model.all("cnis")).toMatchObject([{ name: "flannel", link: { value: "wg0" } }]);
  expect(pods(model)).toEqual(["pods 10.244.0.0/16"]);
  expect(model.all("allocators")).toMatchObject([{ program: "ServiceLB" }]);
});
