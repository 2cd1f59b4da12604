import { isDeepStrictEqual } from "node:util";
import { UsageError } from "../../base/errors.ts";
import { parseYaml } from "../../base/yaml.ts";
import { quote } from "../../config/report.ts";
import { toYaml } from "../yaml.ts";
import { endpointPatch, filesPatch, podPatch, templated, vipVariable } from "./patches.ts";
import { LIMITS, type Path, Stream } from "./stream.ts";
import { listAt, type PodFile, type Survey, survey, textAt } from "./survey.ts";

export const USUAL_VARIABLE = "controlPlaneVip";

export interface Wishes {
  readonly variable: string | undefined;
  readonly example: string | undefined;
  /** Undefined keeps that of the user's pod. */
  readonly image: string | undefined;
  /** buoy's own pod, for a class that has none. */
  readonly pod: { readonly text: string; readonly address: string; readonly port: number };
  /** It also takes the place of the user's. */
  readonly replacesPod: boolean;
}

/** The user's entry with its comments, unless its spelling hides the address or depends on the rest of the file. */
function movedEntry(stream: Stream, { at, image, address }: PodFile, variable: string, wanted = image): string {
  const entry = stream.get(at);
  const content = textAt(entry, "content");
  const written = stream.source(at);
  const count = (text: string, part: string): number => text.split(part).length;
  const isWhole = (): boolean => {
    try {
      return isDeepStrictEqual(parseYaml(written), entry);
    } catch {
      return false;
    }
  };
  const isPlain = [address, image, "{{"].every((part) => count(written, part) >= count(content, part));
  const text = isPlain && isWhole() ? written : toYaml(entry);
  const naming = new RegExp(`(image[\\\\"']*:\\s+[\\\\"']*|"image\\\\?":\\\\?")${image.replace(/\W/g, "\\$&")}`, "g");
  return templated(text.replace(naming, `$1${wanted.replaceAll("$", "$$$$")}`), address, variable);
}

function entryOf(stream: Stream, { pod }: Survey, variable: string, wishes: Wishes): string {
  if (pod && !wishes.replacesPod) return movedEntry(stream, pod, variable, wishes.image);
  // Scripts of the template may edit the file by its name.
  const path = pod ? textAt(stream.get(pod.at), "path") : "/etc/kubernetes/manifests/buoy.yaml";
  const entry = toYaml({ path, owner: "root:root", permissions: "0600", content: wishes.pod.text });
  return templated(entry, wishes.pod.address, variable);
}

function chooseVariable(stream: Stream, { endpoint, declared }: Survey, wishes: Wishes): string {
  const variable = wishes.variable ?? (endpoint ? endpoint.variable : USUAL_VARIABLE);
  const [root] = variable?.split(".") ?? [];
  if (variable !== undefined && (declared.includes(root) || (!endpoint && root === variable))) return variable;
  const fix = "Name the declared variable that holds the VIP with --variable, as NAME or NAME.FIELD.";
  if (endpoint && !wishes.variable)
    throw stream.refuse(endpoint.at, "this sets the endpoint, and not from one declared variable", fix);
  throw new UsageError(`flag --variable: the class declares no variable ${quote(root ?? "")}`, { fix });
}

function removePod(stream: Stream, config: Path, pod: PodFile): void {
  if (listAt(stream.get(config), "files").length > 1) {
    stream.remove(pod.at);
    return;
  }
  // v1beta2 refuses an empty kubeadmConfigSpec. This is the default.
  if (Object.keys(stream.get(config) ?? {}).length === 1) stream.set([...config, "format"], "cloud-config");
  stream.remove([...config, "files"]);
}

/** Makes each class of the file take its VIP from one variable. Returns the file, and what the user must know. */
export function rewrite(name: string, original: string, wishes: Wishes): { text: string; notes: string[] } {
  const stream = new Stream(name, original.replace(/(?<!\n)$/, "\n"));
  const classes = stream.values.flatMap((each, n) =>
    textAt(each, "kind") === "ClusterClass" ? [survey(stream, n)] : [],
  );
  if (classes.length === 0)
    throw new UsageError(`${name}: it holds no ClusterClass`, {
      fix: "Give the file with the class and its KubeadmControlPlaneTemplate, as documents and not as a List.",
    });
  if (classes.length > LIMITS.classes)
    throw new UsageError(`${name}: it holds more than ${LIMITS.classes} classes`, { fix: "Split the file." });
  const notes: string[] = [];
  const labelOf = ([document]: Path): string => quote(textAt(stream.get([document]), "metadata", "name"));
  const todo = classes
    .filter(({ isDone }) => !isDone)
    .map((found) => {
      const variable = chooseVariable(stream, found, wishes);
      return { ...found, variable, entry: entryOf(stream, found, variable, wishes) };
    });
  for (const { at } of classes.filter(({ isDone }) => isDone))
    notes.push(`the class ${labelOf(at)} has buoy's patch already, and is left as it is`);

  // Classes may share a template.
  const moved = new Map(todo.flatMap(({ config, pod }) => (pod ? [[config[0], { config, pod }] as const] : [])));
  for (const { config, pod } of moved.values()) {
    removePod(stream, config, pod);
    notes.push(
      `the template ${labelOf(config)} has changed. If it is applied already, it needs a new name, also in the class`,
    );
  }
  for (const { at, config, controlPlane, infrastructure, endpoint, declared, pod, variable, entry } of todo) {
    const patches: Path = [...at, "patches"];
    if (!declared.includes(variable.split(".")[0])) {
      stream.insert([...at, "variables"], vipVariable(variable, wishes.example));
      notes.push(`each Cluster of the class ${labelOf(at)} must set the variable ${variable}`);
    }
    // First, since the class's own patches may append to the list too.
    if (listAt(stream.get(config), "files").length === 0) stream.insert(patches, filesPatch(controlPlane), "first");
    const port = (wishes.replacesPod ? undefined : pod?.port) ?? wishes.pod.port;
    if (!endpoint) stream.insert(patches, endpointPatch(infrastructure, variable, port));
    stream.insert(patches, podPatch(controlPlane, entry, endpoint?.enabledIf));
  }
  for (const address of new Set([...moved.values()].map(({ pod }) => pod.address))) {
    const left = stream.values.filter(
      (each) =>
        textAt(each, "kind").endsWith("Template") && templated(JSON.stringify(each), address, "\0").includes("\0"),
    );
    for (const each of left)
      notes.push(
        `the ${textAt(each, "kind")} ${quote(textAt(each, "metadata", "name"))} still names ${address}, for every Cluster`,
      );
  }
  return { text: stream.text, notes };
}
