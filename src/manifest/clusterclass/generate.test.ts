import { readFileSync } from "node:fs";
import fc from "fast-check";
import { expect, test } from "vitest";
import { stringify } from "yaml";
import { accept } from "../../config/report.ts";
import { diagnoseFiles, findingsIn } from "../../doctor/testing.ts";
import { type Asked, objectsIn, orderOf } from "../testing.ts";
import { toYaml } from "../yaml.ts";
import { clusterClass } from "./generate.ts";

const fromCase = (name: string) =>
  readFileSync(new URL(`../../../test/doctor/cases/clusterclass-vip/${name}.yaml`, import.meta.url), "utf8");
const BROKEN = fromCase("broken/class");
const CLUSTERS = fromCase("broken/clusters");
const ADDRESS = /address, value: "([\d.]+)"/.exec(BROKEN)?.[1] ?? "";
const ENTRY = /^( +)- path: \/etc\/kubernetes\/manifests/m;

const run = (text: string | undefined, asked: Asked = {}) =>
  clusterClass(
    orderOf({ ...asked, options: { ...(text !== undefined && { from: "class.yaml" }), ...asked.options } }),
    async () => accept(Buffer.from(text ?? "")),
  );
const edited = (change: (klass, config) => void, options = {}) => {
  const objects = objectsIn(BROKEN);
  change(objects[0], objects[1].spec.template.spec.kubeadmConfigSpec);
  return objects.map((each) => stringify(each, options)).join("---\n");
};
const podTemplate = (text: string) =>
  objectsIn(text)[0].spec.patches.at(-1).definitions[0].jsonPatches[0].valueFrom.template;

/** Doctor applies the patches as Cluster API would. */
async function expectCured(text: string, clusters = CLUSTERS) {
  const addresses = objectsIn(clusters).map(({ spec }) => spec.topology.variables[0].value);
  expect(new Set(addresses).size).toBe(2);
  expect(await diagnoseFiles({ "class.yaml": text, "clusters.yaml": clusters })).toMatchObject({
    vips: addresses,
    findings: [],
  });
}

test("two Clusters of a class with a literal VIP get their own, from the variable that the class has", async () => {
  expect(await findingsIn({ "class.yaml": BROKEN, "clusters.yaml": CLUSTERS })).toEqual([
    expect.stringContaining("error vip-literal-in-template"),
  ]);
  const { text } = await run(BROKEN);
  await expectCured(text);
  expect(text).not.toContain(ADDRESS);
  expect(objectsIn(text)[0].spec.variables).toEqual(objectsIn(BROKEN)[0].spec.variables);
  expect(podTemplate(text)).toContain("image: localhost/buoy:1.2.3\n");
  expect(await run(text)).toEqual({ text, notes: expect.arrayContaining([expect.stringContaining("already")]) });
});

test("every line but the pod's stays as it is, and the pod takes its comments along", async () => {
  const other = "$1# the proxy\n$1- {path: /etc/proxy, permissions: 0640,   content: ''}   # stays\n";
  const before = `# head\n${BROKEN.replace(ENTRY, `${other}$1# the VIP\n$&`).replace("hostNetwork: true", "$& # needed")}# tail\n---\n`;
  const { text } = await run(before);
  const kept = before
    .slice(0, before.search(/^ +# the VIP/m))
    .split("\n")
    .concat("# tail", "---");
  const lines = text.split("\n");
  expect(kept.filter(Boolean).reduce((from, line) => (from < 0 ? from : lines.indexOf(line, from)), 0)).toBeGreaterThan(
    0,
  );
  expect(podTemplate(text)).toMatch(/^# the VIP\n.*hostNetwork: true # needed/s);
  expect(text).not.toContain("buoy-files");
  await expectCured(text);
});

test("the result does not depend on how the file is laid out", async () => {
  const layout = fc.record({
    indent: fc.integer({ min: 2, max: 5 }),
    indentSeq: fc.boolean(),
    collectionStyle: fc.constantFrom("any", "flow"),
    blockQuote: fc.boolean(),
    lineWidth: fc.constantFrom(0, 40, 80),
    defaultKeyType: fc.constantFrom("PLAIN", "QUOTE_DOUBLE"),
  });
  const shape = fc.record({ before: fc.boolean(), after: fc.boolean(), bare: fc.boolean(), windows: fc.boolean() });
  const meaning = async (text: string) => {
    const objects = objectsIn((await run(text)).text);
    const { valueFrom } = objects[0].spec.patches.at(-1).definitions[0].jsonPatches[0];
    valueFrom.template = objectsIn(valueFrom.template.replace(/\{\{ \.\w+ \}\}/, "VIP"));
    return objects;
  };
  await fc.assert(
    fc.asyncProperty(layout, shape, async (options, { before, after, bare, windows }) => {
      const change = (klass, config) => {
        if (before) config.files.unshift({ path: "/a", content: "a\n# text\n" });
        if (after) config.files.push({ path: "/b", content: "b" });
        if (!bare) return;
        for (const key of ["variables", "patches"]) delete klass.spec[key];
        delete config.initConfiguration;
      };
      const text = edited(change, options);
      expect(await meaning(windows ? `\ufeff${text.trimEnd().replaceAll("\n", "\r\n")}` : text)).toEqual(
        await meaning(toYaml(...objectsIn(text))),
      );
    }),
    { seed: 7, numRuns: 15 },
  );
});

test.each(["v1beta1", "v1beta2"])("the outline for %s gives each Cluster its own pod and endpoint", async (version) => {
  const { text } = await run(undefined, { flags: { vip: "192.0.2.9" }, options: { "api-version": version } });
  const clusters = ["192.0.2.9", "192.0.2.10"].map((value, n) => ({
    apiVersion: `cluster.x-k8s.io/${version}`,
    kind: "Cluster",
    metadata: { name: `c${n}` },
    spec: {
      topology: {
        ...(version === "v1beta1" ? { class: "buoy" } : { classRef: { name: "buoy" } }),
        version: "v1.34.3",
        variables: [{ name: "controlPlaneVip", value }],
      },
    },
  }));
  await expectCured(text, clusters.map((each) => stringify(each)).join("---\n"));
  const { variables, patches } = objectsIn(text)[0].spec;
  expect(variables).toMatchObject([{ required: true, schema: { openAPIV3Schema: { example: "192.0.2.9" } } }]);
  expect(patches.map(({ name }) => name)).toEqual(["buoy-files", "buoy-endpoint", "buoy-vip"]);
});

test("the class's own patch can still append a file when the pod was the only one", async () => {
  const { text } = await run(
    edited(({ spec }) => {
      const { apiVersion, kind } = spec.controlPlane.ref;
      const jsonPatches = [
        { op: "add", path: "/spec/template/spec/kubeadmConfigSpec/files/-", value: { path: "/a", content: "a" } },
      ];
      spec.patches.push({
        name: "more",
        definitions: [{ selector: { apiVersion, kind, matchResources: { controlPlane: true } }, jsonPatches }],
      });
    }),
  );
  await expectCured(text);
});

test("settings replace the pod, at the same path; --keep-image changes only the address", async () => {
  const { text } = await run(BROKEN, { flags: { interface: "bond0" } });
  expect(podTemplate(text)).toMatch(/^path: .*kube-vip.yaml\n.*--interface=bond0/s);
  await expectCured(text);
  const kept = await run(BROKEN, { options: { "keep-image": "true" } });
  expect(JSON.stringify(kept)).not.toContain("localhost/buoy");
});

test("a field of an object, a placeholder, braces for cloud-init and a longer address are all understood", async () => {
  const { text, notes } = await run(
    edited(({ spec }, config) => {
      const [operation] = spec.patches[0].definitions[0].jsonPatches;
      operation.valueFrom = { variable: spec.variables[0].name };
      config.files[0].content += `# {{ local_hostname }} ${ADDRESS}1\n`;
      config.clusterConfiguration = { apiServer: { certSANs: [ADDRESS] } };
    }),
  );
  expect(podTemplate(text)).toMatch(/value: "\{\{ \.\w+\.host \}\}"/);
  expect(podTemplate(text)).toContain(`# {{ "{{" }} local_hostname }} ${ADDRESS}1\n`);
  expect(notes).toContainEqual(expect.stringContaining(`still names ${ADDRESS}`));
  await expectCured((await run(BROKEN.replace(ADDRESS, () => `\${VIP}`))).text);
});

const withPatch = (operation: object) =>
  edited(({ spec }) => spec.patches[0].definitions[0].jsonPatches.push(operation));
const FILES = "/spec/template/spec/kubeadmConfigSpec/files";

test.each<[string, string, RegExp]>([
  ["nothing", "", /holds no ClusterClass/],
  [
    "no template",
    BROKEN.split("---")[0] ?? "",
    /^class.yaml:\d+: the KubeadmControlPlaneTemplate .* is not in this file/,
  ],
  ["bad YAML", "a: [\n", /^class.yaml:\d/],
  ["deep nesting", "[".repeat(100_000), /nests more than/],
  ["too much", "#".repeat(600_000), /larger than 512 KiB/],
  [
    "a repeated key among very many",
    `${Array.from({ length: 10_000 }, (_, n) => `k${n}: 1\n`).join("")}k1: 1`,
    /:10001: this key is repeated/,
  ],
  ["too many classes", BROKEN + `---\n${BROKEN.split("---")[0]}`.repeat(8), /more than 8 classes/],
  ["thousands of aliases", `${"- &a [x]\n- *a\n".repeat(5000)}`, /aliases are too many/],
  ["a circle", "a: &a [*a]\n", /aliases/],
  ["another control plane", BROKEN.replaceAll("KubeadmControlPlane", "RKE2ControlPlane"), /RKE2ControlPlaneTemplate/],
  ["an extension's pod", BROKEN.replace(ADDRESS, "{{ .Address }}"), /is not one IP address/],
  ["a patch's pod", fromCase("fixed/class"), /already writes the VIP's pod/],
  ["a patch by position", withPatch({ op: "add", path: `${FILES}/0/owner`, value: "x" }), /changes the first file/],
  [
    "a fixed endpoint",
    withPatch({ op: "add", path: "/spec/controlPlaneEndpoint", value: {} }),
    /not from one declared variable/,
  ],
  [
    "a list that an alias shares",
    BROKEN.replace("  patches:", "$& &p").replace("---", "  again: *p\n---"),
    /cannot be changed as it is written/,
  ],
])("it refuses %s", (_, text, message) => expect(run(text)).rejects.toThrow(message));
