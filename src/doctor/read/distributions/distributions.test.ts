import fc from "fast-check";
import { describe, expect, test, vi } from "vitest";
import { formatRange } from "../../../base/range.ts";
import { diagnoseFiles, type Files, factsIn, findingsIn, notebookOf } from "../../testing.ts";
import { applyJsonPatch } from "../../text/json-patch.ts";
import { fileText } from "../../text/text.ts";
import { toBranch, toData } from "../../text/tree.ts";
import { parseYaml } from "../../text/yaml.ts";
import { mergeDropIns } from "./rancher-config.ts";
import { parseEndpoint } from "./values.ts";

const K3S = "etc/rancher/k3s/config.yaml";
const RKE2 = "etc/rancher/rke2/config.yaml";

function pod(): string {
  const variables = { address: "192.0.2.9", vip_arp: "true", cp_enable: "true", port: "6443", vip_interface: "eth0" };
  const container = {
    name: "kube-vip",
    image: "ghcr.io/kube-vip/kube-vip:v0.6.4",
    args: ["manager"],
    env: Object.entries(variables).map(([name, value]) => ({ name, value })),
  };
  const spec = { hostNetwork: true, containers: [container] };
  return JSON.stringify({ apiVersion: "v1", kind: "Pod", metadata: { name: "kube-vip" }, spec });
}

function kubeadm(kind: string, body: string, version = "v1beta3"): string {
  return `apiVersion: kubeadm.k8s.io/${version}\nkind: ${kind}Configuration\n${body}`;
}

function node(address: string, version = "v1.30.1"): string {
  return `apiVersion: v1\nkind: Node\nmetadata: {name: s0}\nstatus:\n  nodeInfo: {kubeletVersion: ${version}}\n  addresses: [{type: InternalIP, address: ${address}}]`;
}

function beside(files: Files, ...ids: string[]): Promise<string[]> {
  return findingsIn({ "kube-vip.yaml": pod(), ...files }, ...ids);
}

async function fixBeside(files: Files, id: string): Promise<string | undefined> {
  const { findings } = await diagnoseFiles({ "kube-vip.yaml": pod(), ...files });
  return findings.find((finding) => finding.id === id)?.fix;
}

describe("k3s and RKE2", () => {
  test.each([
    [K3S, "https://192.0.2.9:9345", 1],
    [RKE2, "https://192.0.2.9", 1],
    [RKE2, "https://192.0.2.9:9345", 0],
    [K3S, "https://api.example.org", 0],
  ])("%s joining through %s", async (path, server, count) => {
    const found = await findingsIn({ [path]: `server: ${server}\ntoken: x` });
    expect(found).toEqual(Array(count).fill(`warning setting-invalid ${path}:1`));
  });

  test("a first server is known by its token and its address", async () => {
    const files = { "first.yaml": "token: x\nnode-ip: 192.0.2.9" };
    expect(await beside(files, "node-ip-is-vip")).toEqual(["error node-ip-is-vip first.yaml:2"]);
  });

  test("a k3s server has flannel, ServiceLB and the usual networks", async () => {
    const model = await factsIn({ "config.yaml": "cluster-init: true\ntls-san: 192.0.2.9, API.example.org" });
    expect(model.all("cnis").map(({ name }) => name)).toEqual(["flannel"]);
    expect(model.all("allocators").map(({ offFix }) => offFix)).toEqual(["Add disable: [servicelb] on every server."]);
    expect(model.all("networks").map(({ value }) => formatRange(value))).toEqual(["10.42.0.0/16", "10.43.0.0/16"]);
    expect(model.all("certificates")[0]?.names.value).toEqual(expect.arrayContaining(["192.0.2.9", "api.example.org"]));
  });

  test("what is switched off is left out, and kube-proxy's flags are read", async () => {
    const options = "disable: traefik,servicelb\nflannel-backend: none\nkube-proxy-arg: [proxy-mode=ipvs]";
    const model = await factsIn({ [K3S]: options });
    expect([...model.all("allocators"), ...model.all("cnis")]).toEqual([]);
    expect(model.all("kubeProxies")).toMatchObject([{ mode: { value: "ipvs" }, strictArp: { value: false } }]);
  });

  test("a file that could be an agent's says nothing about servers, and keeps its token", async () => {
    const files = { [K3S]: "server: https://192.0.2.9:6443\ntoken: hunter2hunter2\nnode-ip: 192.0.2.20" };
    const model = await factsIn(files);
    expect([...model.all("allocators"), ...model.all("certificates"), ...model.all("networks")]).toEqual([]);
    expect((await notebookOf(files)).secrets).toContain("hunter2hunter2");
  });

  test("another program's configuration is not taken for k3s's", async () => {
    const model = await factsIn({ "k3s/app/config.yaml": "server: https://example.org\nlisten: 80\nworkers: 2" });
    expect(model.all("kubelets")).toEqual([]);
  });

  test.each([
    [RKE2, "server: https://192.0.2.9:6443\ntoken: t", "error setting-invalid"],
    [K3S, "server: 192.0.2.9:6443\ntoken: t", "error setting-invalid"],
    [K3S, "node-ip: 192.0.2.10/24", "error setting-invalid"],
    [K3S, "tls-sans: [192.0.2.9]", "warning setting-unknown"],
    [RKE2, "server: https://192.0.2.9:9345\ntoken: t", undefined],
    [K3S, "tls-san+: [192.0.2.9]\nnode-ip: NODE_IP", undefined],
  ])("%s with %j", async (path, content, found) => {
    expect(await findingsIn({ [path]: content })).toEqual(found ? [`${found} ${path}:1`] : []);
  });

  test("drop-ins replace, or append with a plus, in the order of their names", () => {
    const files = {
      [`${K3S}.d/20.yaml`]: "tls-san+: [c]\nnode-name: two",
      [K3S]: "tls-san: a\nnode-name: zero",
      [`${K3S}.d/10.yaml`]: "tls-san+: b\nnode-name: one",
    };
    const documents = Object.entries(files).flatMap(([path, content]) =>
      parseYaml(fileText(path, content)).documents.map((tree) => ({ path, tree })),
    );
    const merged = mergeDropIns(documents).map(({ tree }) => [tree.get("tls-san").texts(), tree.get("node-name").text]);
    expect(merged).toEqual([[["a", "b", "c"], "two"]]);
  });
});

describe("kubeadm", () => {
  const asMap = "nodeRegistration: {kubeletExtraArgs: {node-ip: 192.0.2.10}}";
  const asList = "nodeRegistration: {kubeletExtraArgs: [{name: node-ip, value: 192.0.2.10}]}";

  test.each([
    [kubeadm("Init", asMap), undefined],
    [kubeadm("Init", asList, "v1beta4"), undefined],
    [kubeadm("Init", asList), "error setting-invalid"],
    [kubeadm("Join", asMap, "v1beta4"), "error setting-invalid"],
    [kubeadm("Cluster", "controlPlaneEndpoint: https://192.0.2.9:6443"), "error setting-invalid"],
    [kubeadm("Cluster", "apiServer: {certSans: [192.0.2.9]}"), "warning setting-unknown"],
    [kubeadm("Init", "controlPlaneEndpoint: 192.0.2.9"), "warning setting-ignored"],
  ])("%j", async (content, found) => {
    expect(await findingsIn({ "k.yaml": content })).toEqual(found ? [`${found} k.yaml:3`] : []);
  });

  test.each(["https://[2001:db8::9]:6443", '"[2001:db8::8]:6443"'])("the fix for %s can be pasted", async (written) => {
    const files = (line: string) => ({
      "k.yaml": kubeadm("Cluster", line),
      "buoy.service": "[Service]\nExecStart=/usr/bin/buoy run --vip 2001:db8::9 --port 6443\n",
    });
    const { findings } = await diagnoseFiles(files(`controlPlaneEndpoint: ${written}`));
    const [, line = ""] = /^Set (\S+ \S+?)[.,](?: |$)/.exec(findings[0]?.fix ?? "") ?? [];
    expect(line).toBe('controlPlaneEndpoint: "[2001:db8::9]:6443"');
    expect(await findingsIn(files(line))).toEqual([]);
  });

  test("kube-proxy can be left out in two ways", async () => {
    for (const content of [
      kubeadm("Init", "skipPhases: [addon/kube-proxy]"),
      kubeadm("Cluster", "proxy: {disabled: true}", "v1beta4"),
    ])
      expect((await factsIn({ "k.yaml": content })).all("kubeProxies")[0]?.mode.value).toBe("none");
  });

  test("its ConfigMap and cloud-init's files are read, with their lines", async () => {
    const inner = kubeadm("Cluster", "controlPlaneEndpoint: 192.0.2.8").replace(/^/gm, "      ");
    const map = `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: kubeadm-config}\ndata:\n  ClusterConfiguration: |\n${inner}`;
    expect(await beside({ "m.yaml": map }, "endpoint-not-vip")).toEqual(["warning endpoint-not-vip m.yaml:8"]);
    const packed = `{path: /etc/kubernetes/manifests/kube-vip.yaml, encoding: b64, content: ${btoa(pod())}}`;
    const cloud = `#cloud-config\nwrite_files:\n  - ${packed}\n  - path: /kubeadm.yaml\n    content: |\n${inner}`;
    expect(await findingsIn({ "user-data": cloud }, "endpoint-not-vip")).toEqual([
      "warning endpoint-not-vip user-data:8",
    ]);
  });
});

test("a Talos configuration and a kubeconfig for several clusters are listed as not checked", async () => {
  const { notChecked } = await diagnoseFiles({
    "talos.yaml": "version: v1alpha1\nmachine: {type: controlplane}",
    "config.yaml": "apiVersion: v1\nkind: Config\nclusters: [{name: a}, {name: b}]",
  });
  expect(notChecked.map(({ reason }) => /Talos|several clusters/.test(reason))).toEqual([true, true]);
});

describe("the node's own address", () => {
  const noController = "tls-san: 192.0.2.9\ndisable-cloud-controller: true\nnode-name: s0\nnode-ip: ";

  test("a VIP as InternalIP or node-ip is an error, and the fix is to pin", async () => {
    expect(await beside({ "n.yaml": node("192.0.2.9") }, "node-ip-is-vip")).toEqual(["error node-ip-is-vip n.yaml:6"]);
    expect(await fixBeside({ "n.yaml": node("192.0.2.9") }, "node-ip-is-vip")).toMatch(/--node-ip.*Do not add/);
    expect(await beside({ [K3S]: "node-ip: 192.0.2.9" }, "node-ip-is-vip")).toEqual([`error node-ip-is-vip ${K3S}:1`]);
    expect(await beside({ "n.yaml": node("192.0.2.10") }, "node-ip-is-vip")).toEqual([]);
  });

  test.each([
    ["v1.26.7", `${noController}192.0.2.10`, "warning"],
    ["v1.27.6", `${noController}192.0.2.10`, "warning"],
    ["v1.30.1", `${noController}192.0.2.10,2001:db8::10`, "warning"],
    ["v1.26.7", `${noController}192.0.2.8`, "info"],
    ["v1.27.7", `${noController}192.0.2.10`, undefined],
    ["v1.26.7", `${noController}192.0.2.10\nkubelet-arg: [--node-ip=192.0.2.10]`, undefined],
    ["v1.26.7", "tls-san: 192.0.2.9\nnode-ip: 192.0.2.10", undefined],
  ])("RKE2 %s with %j", async (version, config, severity) => {
    const own = /node-ip: ([\d.]+)/.exec(config)?.[1] ?? "";
    const found = await beside({ [RKE2]: config, "n.yaml": node(own, `${version}+rke2r1`) }, "node-ip-not-pinned");
    expect(found).toEqual(severity ? [`${severity} node-ip-not-pinned ${RKE2}:1`] : []);
  });

  test("an unpinned kubeadm node is worth a note only where the VIP sorts below it", async () => {
    const init = (own: string): Files => ({
      "k.yaml": kubeadm("Init", `localAPIEndpoint: {advertiseAddress: ${own}}`),
    });
    expect(await beside(init("192.0.2.10"), "node-ip-not-pinned")).toEqual(["info node-ip-not-pinned k.yaml:1"]);
    expect(await fixBeside(init("192.0.2.10"), "node-ip-not-pinned")).toBe(
      "Set node-ip: 192.0.2.10 under nodeRegistration.kubeletExtraArgs.",
    );
    expect(await beside(init("192.0.2.8"), "node-ip-not-pinned")).toEqual([]);
  });

  test("k3s cannot choose between two addresses on flannel's link", async () => {
    const found = (config: string): Promise<string[]> => beside({ [K3S]: config }, "node-ip-not-pinned");
    expect(await found("flannel-iface: eth0")).toEqual([`warning node-ip-not-pinned ${K3S}:1`]);
    expect(await found("flannel-iface: eth1")).toEqual([]);
    expect(await found("flannel-iface: eth0\nnode-ip: 192.0.2.10")).toEqual([]);
  });

  test("Calico must not find the node's address by the route to the VIP", async () => {
    const calico = (method: string): Files => ({
      "c.yaml": `apiVersion: operator.tigera.io/v1\nkind: Installation\nmetadata: {name: default}\nspec: {calicoNetwork: {nodeAddressAutodetectionV4: {${method}}}}`,
    });
    expect(await beside(calico("canReach: 192.0.2.9"), "cni-may-take-vip")).toEqual([
      "warning cni-may-take-vip c.yaml:4",
    ]);
    expect(await beside(calico("kubernetes: NodeInternalIP"), "cni-may-take-vip")).toEqual([]);
  });
});

describe("certificates and endpoints", () => {
  const IDS = ["certificate-lacks-endpoint", "endpoint-not-vip", "endpoint-unset", "certificate-expires"];
  const joins = "disable: [servicelb]\nserver: https://192.0.2.9:6443\n";

  test.each([
    ["disable: [servicelb]", "warning"],
    ["tls-san: [api.example.org]", "info"],
    [`${joins}tls-san-security: true`, "error"],
    [`${joins}tls-san-security: false`, "info"],
    [`${joins}tls-san: [192.0.2.9]`, undefined],
    [`${joins}tls-san: ["{{ vip }}"]`, undefined],
  ])("k3s with %j", async (config, severity) => {
    const found = await beside({ [K3S]: config }, ...IDS);
    expect(found).toEqual(severity ? [`${severity} certificate-lacks-endpoint ${K3S}:1`] : []);
  });

  test("the fix names the user's setting", async () => {
    expect(await fixBeside({ [K3S]: "tls-san: [192.0.2.90]" }, "certificate-lacks-endpoint")).toBe(
      "Add 192.0.2.9 under tls-san on every server, and restart them.",
    );
    const other = { "k.yaml": kubeadm("Cluster", "controlPlaneEndpoint: 192.0.2.8:6443") };
    expect(await fixBeside(other, "endpoint-not-vip")).toMatch(/^Set controlPlaneEndpoint: 192.0.2.9:6443, or else /);
  });

  test.each([
    ["controlPlaneEndpoint: 192.0.2.9:6443", undefined],
    ["controlPlaneEndpoint: api.example.org", "info certificate-lacks-endpoint k.yaml:1"],
    ["controlPlaneEndpoint: 192.0.2.8:6443", "warning endpoint-not-vip k.yaml:3"],
    ["controlPlaneEndpoint: 192.0.2.9:8443", "warning endpoint-not-vip k.yaml:3"],
    ["kubernetesVersion: v1.28.0", "warning endpoint-unset k.yaml:1"],
  ])("kubeadm with %j", async (body, found) => {
    expect(await beside({ "k.yaml": kubeadm("Cluster", body) }, ...IDS)).toEqual(found ? [found] : []);
  });

  test("joining through a real server is sound", async () => {
    const files = {
      "k3s/first.yaml": "cluster-init: true\ntls-san: 192.0.2.9\nnode-ip: 192.0.2.10",
      "k3s/second.yaml": "server: https://192.0.2.10:6443\ntls-san: 192.0.2.9",
    };
    expect(await beside(files, ...IDS)).toEqual([]);
  });

  test("a PEM certificate is judged by its names and its expiry", async () => {
    const certificate = `
      -----BEGIN CERTIFICATE-----
      MIIBdTCCASegAwIBAgIUfBngRniVse32AAbld/H4J6mvSt8wBQYDK2VwMBkxFzAV
      BgNVBAMMDmt1YmUtYXBpc2VydmVyMB4XDTI2MTIyNTA4MzgzOVoXDTI3MTIyNTA4
      MzgzOVowGTEXMBUGA1UEAwwOa3ViZS1hcGlzZXJ2ZXIwKjAFBgMrZXADIQC17lvV
      bRJ9z3bJExdXW6nHsl5kO/1cDleNgx0t7/pSzaOBgDB+MB0GA1UdDgQWBBQIfIWp
      drFeJ9bwbYdLcaeObV0h9zAfBgNVHSMEGDAWgBQIfIWpdrFeJ9bwbYdLcaeObV0h
      9zAPBgNVHRMBAf8EBTADAQH/MCsGA1UdEQQkMCKCFmt1YmVybmV0ZXMuZGVmYXVs
      dC5zdmOCAnMwhwTAAAIKMAUGAytlcANBAMOPvkrZMg016zvjHYvIx73bStLvLA0G
      DvBUFk5rjMZNJPvVJmzZSSjNY4Ks2O2ZzA8y2ZhfXY1ucckGy7PAZQ0=
      -----END CERTIFICATE-----`;
    const on = async (day: string, files: Files): Promise<string[]> => {
      vi.useFakeTimers({ now: new Date(day), toFake: ["Date"] });
      return findingsIn({ "apiserver.crt": certificate, ...files }, ...IDS).finally(() => vi.useRealTimers());
    };
    expect(await on("2026-12-26", {})).toEqual([]);
    expect(await on("2026-12-26", { "v.yaml": pod() })).toEqual(["error certificate-lacks-endpoint apiserver.crt:1"]);
    expect(await on("2027-12-20", {})).toEqual(["warning certificate-expires apiserver.crt:1"]);
    expect(await on("2028-01-01", {})).toEqual(["error certificate-expires apiserver.crt:1"]);

    const inMonth99 = certificate.replace("DTI3MTIyNTA4", "DTI3OTkyNTA4");
    const { notChecked } = await diagnoseFiles({ "apiserver.crt": inMonth99 });
    expect(notChecked).toMatchObject([{ reason: "The certificate's expiry is not a date." }]);
  });
});

test("an endpoint reads back in every form", () => {
  const host = fc.oneof(fc.ipV4(), fc.constant("2001:db8::9"), fc.domain());
  const property = fc.property(host, fc.integer({ min: 1, max: 65535 }), fc.boolean(), (name, port, isUrl) => {
    const text = `${name.includes(":") ? `[${name}]` : name}:${port}`;
    expect(parseEndpoint(isUrl ? `https://${text}/` : text)).toEqual({ host: name, port });
  });
  fc.assert(property, { seed: 6443, numRuns: 100 });
});

test("a JSON patch changes a copy, and only where the path exists", () => {
  const branch = (data: unknown) => toBranch(data, fileText("f", ""));
  const root = branch({ "a/b": ["x", "y"] });
  const after = (op: "add" | "replace" | "remove", pointer: string): unknown => {
    const patched = applyJsonPatch(root, op, pointer, branch("z"));
    return patched && toData(patched);
  };
  expect(after("add", "/a~1b/-")).toEqual({ "a/b": ["x", "y", "z"] });
  expect(after("add", "/a~1b/0")).toEqual({ "a/b": ["z", "x", "y"] });
  expect(after("replace", "/a~1b/1")).toEqual({ "a/b": ["x", "z"] });
  expect(after("remove", "/a~1b/0")).toEqual({ "a/b": ["y"] });
  expect([after("add", "/c/d"), after("replace", "/c"), after("remove", "/a~1b/2"), after("add", "c")]).toEqual(
    Array(4).fill(undefined),
  );
  expect(toData(root)).toEqual({ "a/b": ["x", "y"] });
});
