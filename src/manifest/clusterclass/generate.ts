import { UsageError } from "../../base/errors.ts";
import { decodeText } from "../../base/text.ts";
import { accept, type Parsed, quote, refuse } from "../../config/report.ts";
import { SCHEMA } from "../../config/schema.ts";
import { boolean, choice, path } from "../../config/values/basic.ts";
import { type Order, type Output, option, planWorkload } from "../generate.ts";
import { pod } from "../workload.ts";
import { toYaml } from "../yaml.ts";
import { rewrite, USUAL_VARIABLE, type Wishes } from "./rewrite.ts";
import { LIMITS } from "./stream.ts";
import { VARIABLE } from "./survey.ts";

/** In the pod until the variable takes its place. No other setting is likely to hold it. */
const STAND_IN = "203.0.113.253";
const VERSIONS = choice("version", ["v1beta1", "v1beta2"]);
const INFRASTRUCTURE = "infrastructure.cluster.x-k8s.io";

function parseVariable(text: string): Parsed<string> {
  return VARIABLE.test(text) && text.length <= 256 && !/^builtin(\.|$)/.test(text)
    ? accept(text)
    : refuse(`${quote(text)} cannot name a variable in a template`, "Use letters and digits, as in controlPlaneVip.");
}

function parseKind(text: string): Parsed<{ version: string | undefined; kind: string }> {
  const [, version, kind] = /^(?:(v\d\w{0,20})\/)?([A-Z][A-Za-z0-9]{0,50}Template)$/.exec(text) ?? [];
  return kind
    ? accept({ version, kind })
    : refuse(`${quote(text)} is not a template's kind`, "Write VSphereClusterTemplate, or v1beta1/KKClusterTemplate.");
}

function exampleOf({ flags }: Order): string | undefined {
  const given = [...(flags.vip ?? []), ...(flags.address ?? [])].join(",");
  if (given === "") return undefined;
  const parsed = SCHEMA.vip.type.parse(given);
  if (!parsed.ok) throw new UsageError(`flag --vip: ${parsed.message}`, { fix: parsed.fix });
  if (parsed.value.wish?.name) return parsed.value.wish.name;
  if (parsed.value.length === 1) return parsed.value[0];
  throw new UsageError("flag --vip: a Cluster's endpoint is one address", { fix: "Give one." });
}

/** A class with nothing but what the VIP needs. */
function outline(order: Order, { variable = USUAL_VARIABLE, example = "192.0.2.10" }: Wishes): string {
  const version = option(order, "api-version", VERSIONS.parse) ?? "v1beta2";
  const provider = option(order, "infrastructure", parseKind);
  const metadata = { name: "buoy" };
  const plane = { apiVersion: `controlplane.cluster.x-k8s.io/${version}`, kind: "KubeadmControlPlaneTemplate" };
  const refer = (to: object): object => ({ [version === "v1beta1" ? "ref" : "templateRef"]: { ...to, ...metadata } });
  const infrastructure = refer({
    apiVersion: `${INFRASTRUCTURE}/${provider?.version ?? version}`,
    kind: provider?.kind ?? "Metal3ClusterTemplate",
  });
  const spec = { infrastructure, controlPlane: refer(plane) };
  return `# An outline: add your provider's templates, or let --from FILE put this into a class that you have.
# A Cluster then states its VIP once, in spec.topology:
#   variables:
#     - {name: ${variable}, value: "${example}"}
${toYaml(
  { apiVersion: `cluster.x-k8s.io/${version}`, kind: "ClusterClass", metadata, spec },
  { ...plane, metadata, spec: { template: { spec: { kubeadmConfigSpec: { format: "cloud-config" } } } } },
)}`;
}

/** Reads little more than `limit` bytes. */
export type Read = (path: string, limit: number) => Promise<Parsed<Uint8Array>>;

async function readClass(order: Order, file: string, read: Read): Promise<string> {
  const refusal = (message: string, fix: string): UsageError => new UsageError(`flag --from: ${message}`, { fix });
  const idle = ["api-version", "infrastructure"].find((flag) => order.options[flag]);
  if (idle) throw refusal(`the class itself decides what --${idle} would`, "Remove one of the two.");
  const bytes = await read(file, LIMITS.bytes);
  if (!bytes.ok) throw refusal(bytes.message, bytes.fix);
  if (bytes.value.length > LIMITS.bytes)
    throw refusal(
      `it is larger than ${LIMITS.bytes >> 10} KiB`,
      "Give only the class and its control plane's template.",
    );
  const text = decodeText(bytes.value);
  if (text === undefined) throw refusal("it is not text", "Save it as UTF-8.");
  return text;
}

export async function clusterClass(order: Order, read: Read): Promise<Output> {
  const { vip: _vip, address, ...settings } = order.flags;
  const example = exampleOf(order);
  const flags = { ...settings, [address ? "address" : "vip"]: [STAND_IN] };
  const { plan, options, notes } = planWorkload("pod", { ...order, flags, env: {} });
  if (plan.namesNode)
    throw new UsageError("every node of every Cluster would have the same name", { fix: "Leave the node's name out." });
  const keepsImage = option(order, "keep-image", boolean.parse);
  const wishes: Wishes = {
    variable: option(order, "variable", parseVariable),
    example,
    image: keepsImage ? undefined : options.image,
    pod: { text: toYaml(pod(plan, options)), address: STAND_IN, port: plan.settings.port ?? 6443 },
    replacesPod: Object.keys(settings).length > 0,
  };
  const file = option(order, "from", path.parse);
  const { text, notes: more } =
    file === undefined
      ? rewrite("the outline", outline(order, wishes), wishes)
      : rewrite(file === "-" ? "standard input" : file, await readClass(order, file, read), wishes);
  const isUnused = (note: string): boolean => note.includes(options.image) && !text.includes(options.image);
  return { text, notes: [...notes.filter((note) => !isUnused(note)), ...more] };
}
