import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { until, VIP4 } from "../lib/index.ts";
import { needProgram, printed, run } from "../lib/install/programs.ts";
import { ADMIN_CONF, objectsIn, PATIENCE, podIn, type Rig, sharedRig } from "../lib/install/rig.ts";
import { PROJECT } from "../lib/project.ts";

const CASE = join(PROJECT, "test/doctor/cases/clusterclass-vip/broken");
const broken = readFileSync(join(CASE, "class.yaml"), "utf8").replace(
  "hostNetwork: true",
  "$& # {{{ for_cloud_init }}",
);
const cured = () => printed(["manifest", "clusterclass", "--from", "-"], broken);
const outline = (version: string) => printed(["manifest", "clusterclass", "--api-version", version]);
const open = sharedRig(1);

/** The file that the class's last patch adds for a Cluster. Helm has the same engine and functions as Cluster API. */
async function fileFor({ lab }: Rig, text: string, value: string): Promise<string> {
  const { variables, patches } = objectsIn(text)[0].spec;
  const { template } = patches.at(-1).definitions[0].jsonPatches[0].valueFrom;
  const chart = join(lab.folder, "engine");
  mkdirSync(join(chart, "templates"), { recursive: true });
  writeFileSync(join(chart, "Chart.yaml"), "{apiVersion: v2, name: engine, version: 1.0.0}");
  writeFileSync(join(chart, "templates/file.yaml"), `{{ with .Values }}${template}{{ end }}`);
  const values = JSON.stringify({ [variables[0].name]: value });
  const [file] = objectsIn(run(await needProgram("helm"), ["template", chart, "--values", "-"], values));
  return String(file?.content);
}

test.each([
  ["the cured case", cured],
  ["the outline", () => outline("v1beta2")],
])("under Go's engine, %s gives each Cluster a pod with its own address, and the pod holds it", async (_, make) => {
  const rig = await open();
  const [a] = rig.nodes;
  const text = make();
  const [ours, theirs] = [await fileFor(rig, text, VIP4), await fileFor(rig, text, "2001:db8::99")];
  expect(ours).toContain(VIP4);
  expect(theirs).toBe(ours.replace(VIP4, "2001:db8::99"));
  expect(ours.includes("# {{{ for_cloud_init }}")).toBe(make === cured);
  await rig.api.apply({
    apiVersion: "v1",
    kind: "ServiceAccount",
    metadata: { name: "default", namespace: "kube-system" },
  });
  await rig.apply(theirs, "--dry-run=server");
  await a.writeFile(ADMIN_CONF, readFileSync(rig.cluster.adminConf(a), "utf8"));
  await rig.start(a, podIn(ours));
  await rig.serves(a);
});

// Cluster API's CRDs are not ours to ship, and made-up ones would check nothing.
const CRDS = process.env.BUOY_CAPI_CRDS;
if (CRDS)
  test("Cluster API's own CRDs accept the classes and templates, in both versions", async () => {
    const rig = await open();
    for (const name of readdirSync(CRDS).filter((each) => each.endsWith(".yaml")))
      await rig.api.create(...objectsIn(readFileSync(join(CRDS, name), "utf8")));
    for (const kind of [
      "cluster.x-k8s.io/v1beta2/clusterclasses",
      "controlplane.cluster.x-k8s.io/v1beta2/kubeadmcontrolplanetemplates",
    ])
      await until(() => rig.api.list(`/apis/${kind}`), PATIENCE);
    // v1beta1 draws a warning that it is deprecated. With no conversion webhook it can be checked, and not stored.
    const check = (text: string) =>
      rig.cluster.kubectl(rig.client, ["create", "--dry-run=server", "--validate=strict", "-f", "-"], {
        via: rig.nodes[0],
        input: text,
      });
    for (const text of [outline("v1beta2"), outline("v1beta1"), cured()]) {
      expect(await check(text)).toMatchObject({ status: 0, stdout: expect.stringMatching(/^clusterclass.*\nkubeadm/) });
      expect((await check(text.replace("jsonPatches", "jsonPatch"))).stderr).toContain("unknown field");
    }
  });
