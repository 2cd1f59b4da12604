// npm run formats -- NAME [--previous]: records what a real build stores and sends, in test/formats/NAME. Needs root.
import { execFile, execFileSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parseArgs, promisify } from "node:util";
import { mountPrevious, previousRelease } from "../lab/lib/previous.ts";
import { PROJECT } from "../lab/lib/project.ts";
import { ServiceLab } from "../lab/lib/services/index.ts";
import { FORMATS } from "./fixtures.ts";
import { Recorder } from "./recorder.ts";
import { bgp, dhcp, etcd, linkAndApi, mesh } from "./scenes.ts";
import { commandsOf } from "./story.ts";

const { values, positionals } = parseArgs({ allowPositionals: true, options: { previous: { type: "boolean" } } });
const [name = ""] = positionals;
if (!/^\w[\w.-]*$/.test(name)) {
  console.error("Name the folder: npm run formats -- 0.2.0. With --previous, the previous release is recorded.");
  process.exit(2);
}
const source = values.previous ? previousRelease() : PROJECT;
const buoy = join(source, "dist/buoy.js");
const files = new Map<string, string>();
const keep = (file: string, value: unknown): void =>
  void files.set(file, typeof value === "string" ? value : `${JSON.stringify(value, undefined, 1)}\n`);

/** `--help` hides most of kube-vip's flags and names few variables, so those come from the release's source. */
async function names(): Promise<string[]> {
  const load = (file: string) => import(join(source, "src", file));
  const { SETTINGS, variableOf } = await load("config/schema.ts");
  const { KUBE_VIP_SETTINGS } = await load("config/kube-vip/table.ts");
  const { CHECKS } = await load("doctor/checks/catalogue.ts");
  const help = async (command: string[]): Promise<string> =>
    (await promisify(execFile)(process.execPath, [buoy, ...command, "--help"])).stdout;
  const settings: string[] = SETTINGS.map(([setting]: [string]) => setting);
  const theirs: { variable?: string; flag?: string; key?: string; use: { kind: string } }[] = KUBE_VIP_SETTINGS;
  const accepted = theirs.filter(({ use }) => use.kind !== "unbuilt");
  keep("names.json", {
    commands: await commandsOf(help),
    settings,
    variables: settings.map((setting) => variableOf(setting)),
    kubeVip: Object.fromEntries(
      (["variable", "flag", "key"] as const).map((kind) => [kind, accepted.flatMap((each) => each[kind] ?? [])]),
    ),
    checks: CHECKS.map(({ id }: { id: string }) => id),
  });
  return settings;
}

function doctor(): void {
  const input = `apiVersion: v1
kind: Pod
metadata: {name: buoy, namespace: kube-system}
spec:
  hostNetwork: true
  containers: [{name: buoy, image: "buoy:1", args: [run, --vip, 192.0.2.85, --pool, 192.0.2.80-192.0.2.90]}]
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {type: LoadBalancer, ports: [{port: 80}]}
---
unknown: document
`;
  const script = '"$0" "$1" doctor - --format json; test $? -le 1';
  const output = execFileSync("sh", ["-c", script, process.execPath, buoy], { input, encoding: "utf8" });
  keep("doctor.json", { input, output: JSON.parse(output) });
}

const settings = await names();
doctor();
const site = await ServiceLab.create({ traffic: false });
try {
  const program = values.previous ? await mountPrevious([...site.nodes, site.client]) : undefined;
  const recorder = new Recorder(site, await site.kubeconfig(), program, keep);
  const has = (setting: string): boolean => settings.includes(setting);
  const scenes = [linkAndApi, has("etcd-endpoints") && etcd, has("dhcp-limit") && dhcp, has("bgp-peer") && bgp];
  // The mesh changes the Nodes' addresses, so it comes last. Its ledger is as old as routing is.
  for (const scene of [...scenes, has("announce") && mesh]) {
    if (scene) await scene(recorder);
    await recorder.clear();
  }
} catch (error) {
  console.error(site.lab.logs());
  throw error;
} finally {
  await site.close();
}
mkdirSync(join(FORMATS, name), { recursive: true });
for (const [file, text] of files) writeFileSync(join(FORMATS, name, file), text);
console.log(`test/formats/${name}: ${[...files.keys()].join(", ")}`);
