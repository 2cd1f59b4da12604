// biome-ignore-all lint/suspicious/noTemplateCurlyInString: clusterctl's placeholders and Go's groups look like these
import { readFileSync } from "node:fs";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { diagnoseFiles, type Files, findingsIn } from "../../testing.ts";
import { renderTemplate } from "./go-template/render.ts";
import { Stop, UNKNOWN, type Value } from "./go-template/values.ts";

function caseFile(path: string): string {
  return readFileSync(new URL(`../../../../test/doctor/cases/clusterclass-vip/${path}.yaml`, import.meta.url), "utf8");
}

const [LITERAL, SOUND, CLUSTERS] = [caseFile("broken/class"), caseFile("fixed/class"), caseFile("fixed/clusters")];
const [DEV = "", STAGING = ""] = CLUSTERS.split("---\n");

function edited(text: string, from: string, to: string): string {
  expect(text).toContain(from);
  return text.replace(from, () => to);
}

async function grave(clusterClass: string, clusters = CLUSTERS): Promise<string[]> {
  const found = await findingsIn({ "class.yaml": clusterClass, "clusters.yaml": clusters });
  return found.filter((each) => !each.startsWith("info"));
}

async function vipsIn(files: Files): Promise<readonly string[]> {
  return (await diagnoseFiles(files)).vips;
}

describe("a VIP in a class", () => {
  test("from a variable, each Cluster gets its own", async () => {
    expect(await grave(SOUND)).toEqual([]);
    expect(await vipsIn({ "c.yaml": `${SOUND}---\n${CLUSTERS}` })).toEqual(["198.51.100.100", "198.51.100.101"]);
  });

  test.each([
    ["two Clusters", CLUSTERS, "error"],
    ["one Cluster with another endpoint", STAGING, "error"],
    ["one Cluster that agrees", DEV, "warning"],
    ["no Cluster", "", "warning"],
  ])("a literal with %s is reported once", async (_, clusters, severity) => {
    expect(await grave(LITERAL, clusters)).toEqual([`${severity} vip-literal-in-template class.yaml:53`]);
  });

  test("thousands of keys on the line of the address change nothing", async () => {
    const keys = Array.from({ length: 4000 }, (_, n) => `k${n}: v, `).join("");
    const crowded = edited(SOUND, "{name: address, ", `{${keys}name: address, `);
    expect(await vipsIn({ "c.yaml": `${crowded}---\n${CLUSTERS}` })).toEqual(["198.51.100.100", "198.51.100.101"]);
  });

  test("the fix reuses the endpoint's variable", async () => {
    const { findings } = await diagnoseFiles({ "class.yaml": LITERAL, "clusters.yaml": CLUSTERS });
    expect(findings[0]?.fix).toContain("{{ .controlPlaneLoadBalancer }} in place of 198.51.100.100");
  });

  test("a literal inside a patch's template is one too", async () => {
    const literal = edited(SOUND, '"{{ .controlPlaneLoadBalancer }}"}', '"198.51.100.100"}');
    expect(await grave(literal)).toEqual(["error vip-literal-in-template class.yaml:55"]);
  });

  test("a clusterctl placeholder beside real endpoints stays as text", async () => {
    const placeholder = edited(LITERAL, "198.51.100.100", "${kube_vip}");
    expect(await grave(placeholder)).toEqual(["warning placeholder-in-template class.yaml:53"]);
    expect(await grave(placeholder, edited(DEV, "198.51.100.100", '"${kube_vip}"'))).toEqual([]);
  });

  test("v1beta2's references are followed", async () => {
    const clusters = CLUSTERS.replaceAll("class: metal", "classRef: {name: metal}");
    expect(await grave(LITERAL.replaceAll(" ref:", " templateRef:"), clusters)).toHaveLength(1);
  });

  test("a pod from a variable, with its address rewritten, is shown where the Cluster has it", async () => {
    const start = SOUND.indexOf("content: |\n");
    const pod = SOUND.slice(start, SOUND.indexOf("---"))
      .replace("content", "value")
      .replace(/\{\{.*\}\}/, "0.0.0.0");
    const rewrite = `content: {{ printf "%q" (regexReplaceAll "(name: address, value:)[^}]*" .pod (printf "$1 %s" .controlPlaneLoadBalancer)) }}\n`;
    const clusterClass = edited(
      SOUND.slice(0, start) + rewrite + SOUND.slice(SOUND.indexOf("---")),
      "  variables:\n",
      "  variables:\n    - name: pod\n",
    );
    const cluster = `${DEV}      - name: pod\n        ${edited(pod, "vip_arp", "vip_apr")}`;
    expect(await vipsIn({ "c.yaml": `${clusterClass}---\n${cluster}` })).toEqual(["198.51.100.100"]);
    expect(await grave(clusterClass, cluster)).toContainEqual(
      expect.stringMatching(/setting-unknown clusters.yaml:27$/),
    );
  });

  test("Nutanix's extension is stood in for", async () => {
    const clusterClass = edited(
      edited(LITERAL, "198.51.100.100", "{{ .Address }}"),
      "  patches:\n",
      "  patches:\n    - {name: caren, external: {discoverVariablesExtension: d}}\n",
    );
    const cluster = (more: string): string =>
      `${DEV}      - {name: clusterConfig, value: {nutanix: {controlPlaneEndpoint: {host: 198.51.100.100${more}}}}}\n`;
    expect(await vipsIn({ "c.yaml": `${clusterClass}---\n${cluster(", virtualIP: {}")}` })).toEqual(["198.51.100.100"]);
    expect(await vipsIn({ "c.yaml": `${clusterClass}---\n${cluster("")}` })).toEqual([]);
  });

  test("from 1.29 the pod deadlocks, unless a command swaps its kubeconfig", async () => {
    const cluster = edited(DEV, "v1.25.3", "v1.30.1");
    expect(await grave(SOUND, cluster)).toEqual([expect.stringContaining("first-node-deadlock class.yaml")]);
    const swap =
      "        preKubeadmCommands: [sed -i s/admin.conf/super-admin.conf/ /etc/kubernetes/manifests/kube-vip.yaml]\n";
    expect(await grave(SOUND + swap, cluster)).toEqual([]);
  });

  test("a script that swaps it counts only if something runs it", async () => {
    const cluster = edited(DEV, "v1.25.3", "v1.30.1");
    const script = edited(
      SOUND,
      "value: []",
      "value: [{path: /etc/swap.sh, content: sed -i s/admin.conf/super-admin.conf/ x}]",
    );
    expect(await grave(script, cluster)).toEqual([expect.stringContaining("first-node-deadlock")]);
    expect(await grave(`${script}        preKubeadmCommands: [sh /etc/swap.sh]\n`, cluster)).toEqual([]);
  });

  test("a VIP from a variable is shown where the Cluster sets it", async () => {
    const same = `${DEV}---\n${edited(STAGING, "198.51.100.101", "198.51.100.100")}`;
    expect(await grave(SOUND, same)).toEqual([expect.stringContaining("clusters-share-address clusters.yaml")]);
  });

  test.each([
    ["198.51.100.101-198.51.100.110", "198.51.100.1", []],
    ["198.51.100.96/28", "198.51.100.1", ["settings-contradict"]],
    ["203.0.113.16/28", "203.0.113.1", ["address-off-subnet"]],
  ])("the machines' addresses %s are compared with it", async (range, gateway, ids) => {
    const template = `---\napiVersion: infrastructure.cluster.x-k8s.io/v1beta1\nkind: KKClusterTemplate\nmetadata: {name: metal}
spec: {template: {spec: {ipv4Config: {addresses: [${range}], gateway: ${gateway}, prefix: 24}}}}`;
    expect((await grave(SOUND + template, DEV)).map((each) => each.split(" ")[1])).toEqual(ids);
  });
});

describe("patches and variables", () => {
  test.each([
    ["files/-", "files/1", "error class-patch-refused class.yaml:38"],
    ["op: add", "op: merge", "error class-patch-refused class.yaml:23"],
    ["{ controlPlane: true }", "{ infrastructureCluster: true }", "error class-patch-refused class.yaml:31"],
    ["Balancer }}", "Balancer }", "error class-patch-refused class.yaml:26"],
    [
      'template: "host: {{ .controlPlaneLoadBalancer }}"',
      "variable: builtin.cluster.endpoint",
      "error class-patch-refused class.yaml:26",
    ],
    ["kubeadmConfigSpec/files\n", "kubeadmConfigSpec/users\n", "warning class-patch-fails class.yaml:38"],
    ["host: {{", "host: [{{", "error class-patch-fails class.yaml:26"],
    [
      'value: "{{ .controlPlaneLoadBalancer',
      'value: "{{ .controlPlaneLoadbalancer',
      "error class-variable-mismatch class.yaml:55",
    ],
    [
      "- name: vip\n",
      "- name: vip\n      enabledIf: '{{ if .kubeVip }}true{{ end }}'\n",
      "warning class-variable-mismatch class.yaml:28",
    ],
  ])("%j as %j", async (from, to, found) => {
    expect(await grave(edited(SOUND, from, to))).toEqual([found]);
  });

  test("a Cluster's variables are held against the declarations", async () => {
    const misspelt = edited(DEV, "controlPlaneLoadBalancer", "controlPlaneLoadBalanser");
    expect(await grave(SOUND, misspelt)).toEqual(["error class-variable-mismatch clusters.yaml:10"]);
    const missing = DEV.slice(0, DEV.indexOf("    variables"));
    expect(await grave(SOUND, missing)).toEqual(["error class-variable-mismatch clusters.yaml:6"]);
    const withDefault = edited(SOUND, "{ type: string }", "{ type: string, default: 198.51.100.7 }");
    expect(await vipsIn({ "c.yaml": `${withDefault}---\n${missing}` })).toEqual(["198.51.100.7"]);
  });

  test("a function that doctor lacks is not checked, and not guessed", async () => {
    const clusterClass = edited(
      SOUND,
      'value: "{{ .controlPlaneLoadBalancer',
      'value: "{{ sha1sum .controlPlaneLoadBalancer',
    );
    const { findings, notChecked, vips } = await diagnoseFiles({
      "class.yaml": clusterClass,
      "clusters.yaml": CLUSTERS,
    });
    expect([findings, vips]).toEqual([[], []]);
    expect(notChecked.find(({ reason }) => reason.includes("sha1sum"))?.at.line).toBe(55);
  });
});

test("a Cluster without a class is held against its own endpoint", async () => {
  const plane = LITERAL.slice(LITERAL.indexOf("---"))
    .replace("PlaneTemplate", "Plane")
    .replace("  template:\n    spec:\n", "");
  const files = (host: string): Files => ({
    "plane.yaml": plane,
    "cluster.yaml": `
      apiVersion: cluster.x-k8s.io/v1beta1
      kind: Cluster
      metadata: {name: dev}
      spec:
        controlPlaneRef: {kind: KubeadmControlPlane, name: metal}
        infrastructureRef: {kind: KKCluster, name: dev}
      ---
      apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
      kind: KKCluster
      metadata: {name: dev}
      spec: {controlPlaneLoadBalancer: {host: ${host}}}`,
  });
  expect(await findingsIn(files("198.51.100.101"), "endpoint-not-vip")).toEqual([
    "warning endpoint-not-vip cluster.yaml:11",
  ]);
  expect(await findingsIn(files("198.51.100.100"), "endpoint-not-vip")).toEqual([]);
});

describe("Go templates", () => {
  const DATA = new Map<string, Value>([
    ["s", "text"],
    ["n", 6443],
    ["big", 1_000_000],
    ["list", ["a", "b"]],
    [
      "map",
      new Map([
        ["z", "1"],
        ["a", "2"],
      ]),
    ],
    ["hidden", UNKNOWN],
  ]);

  function outcome(source: string): string {
    const result = renderTemplate(source, DATA);
    return result instanceof Stop ? result.kind : result.text;
  }

  test.each([
    ["{{ .n }} {{ .big }} {{ .list }} {{ .map }} {{ .none.at.all }}", "6443 1e+06 [a b] map[a:2 z:1] <no value>"],
    ["a \n{{- /* }} */ -}}\n b {{- .s }}", "abtext"],
    ['{{ if eq .s "x" "y" }}1{{ else if and .s (not .none) }}2{{ else }}3{{ end }}', "2"],
    ["{{ range $k, $v := .map }}{{ $k }}={{ . }}{{ $.s | len }},{{ end }}", "a=24,z=14,"],
    ["{{ $x := 1 }}{{ with .map }}{{ $x = .a }}{{ end }}{{ $x }}{{ (.map).z }}", "21"],
    ['{{ .none | default "d" | quote | nindent 2 }}', '\n  "d"'],
    ['{{ printf "%s:%v %q" .s .n "a\\nb" }}', 'text:6443 "a\\nb"'],
    ['{{ regexReplaceAll "(e)(x)" .s "${1}_$2$1y" }}', "te_xt"],
    ['{{ semverCompare ">= v1.29" "v1.30.1" }} {{ semverCompare "<1.29.0-0" "v1.29.0" }}', "true false"],
    ["{{ toJson .map }} {{ index .list 1 }}", '{"a":"2","z":"1"} b'],
    ['{{ printf "%s:1" .hidden.host }}', "${unknown}:1"],
    ["{{ if .hidden }}x{{ end }}", "unchecked"],
    ["{{ constructor .s }}", "unchecked"],
    ["{{ eq .n 6443 }}", "invalid"],
    ["{{ if .s }}", "invalid"],
    ["{{ .control-plane }}", "invalid"],
    [`${"{{ range $.list }}".repeat(40)}${"{{ end }}".repeat(40)}`, "limit"],
    [`{{ $x := .s }}${'{{ $x = printf "%s%s" $x $x }}'.repeat(40)}`, "limit"],
    [`{{ $x := .s }}${"{{ $x = list $x $x }}".repeat(40)}{{ $x }}`, "limit"],
    [`{{ regexMatch "(a+)+$" "${"a".repeat(60)}!" }}`, "limit"],
  ])("case %#", (source, expected) => {
    expect(outcome(source)).toBe(expected);
  });

  test("any mix of words ends in a text or a stop, with a line for each line", () => {
    const words =
      "if else end range with ( ) | := $x $ . .s .list .map.a .hidden 1 -2.5 nil eq and printf index indent join default len toJson";
    const word = fc.constantFrom(...words.split(" "), '"%v"', '"', "\n");
    const action = fc.array(word, { maxLength: 5 }).map((each) => `{{ ${each.join(" ")} }}`);
    const source = fc.array(fc.oneof(action, fc.constantFrom("x\n", "{{", "{{ end -}}\n")), { maxLength: 4 });
    const property = fc.property(source, (parts) => {
      const result = renderTemplate(parts.join(""), DATA);
      if (!(result instanceof Stop)) expect(result.lines).toHaveLength(result.text.split("\n").length);
    });
    fc.assert(property, { seed: 1129, numRuns: 2000 });
  });
});
