// What a user's class already says about its VIP.

import { parseIp } from "../../base/address.ts";
import { parseYaml } from "../../base/yaml.ts";
import { quote } from "../../config/report.ts";
import { programNamed } from "../../doctor/read/launches/programs.ts";
import { FILES, PATCH, type Reference } from "./patches.ts";
import { type Path, type Stream, valueAt } from "./stream.ts";

const ANNOUNCER = /kube-?vip|buoy/i;
const STATIC_POD = /\/manifests\/[^/\s]*(kube-?vip|buoy)[^/\s]*\.ya?ml/i;
const FIELDS = "[A-Za-z_]\\w*(?:\\.[A-Za-z_]\\w*)*";
export const VARIABLE = new RegExp(`^${FIELDS}$`);

/** The file of the control plane's template that holds the VIP's pod. */
export interface PodFile {
  readonly at: Path;
  readonly image: string;
  /** As it is written: an address, or a placeholder of clusterctl's. */
  readonly address: string;
  readonly port: number | undefined;
}

interface Operation {
  readonly at: Path;
  readonly patch: unknown;
  readonly path: string;
  readonly value: unknown;
}

export interface Survey {
  readonly at: Path;
  readonly controlPlane: Reference;
  readonly infrastructure: Reference;
  /** The control plane template's kubeadmConfigSpec. */
  readonly config: Path;
  readonly pod: PodFile | undefined;
  /** The patch that sets the endpoint. */
  readonly endpoint: { readonly at: Path; readonly variable?: string; readonly enabledIf: unknown } | undefined;
  readonly declared: readonly unknown[];
  readonly isDone: boolean;
}

export const listAt = (value: unknown, ...keys: string[]): unknown[] => {
  const found = valueAt(value, keys);
  return Array.isArray(found) ? found : [];
};

export const textAt = (value: unknown, ...keys: string[]): string => {
  const found = valueAt(value, keys);
  return typeof found === "string" ? found : "";
};

function operationsOf(stream: Stream, at: Path): Operation[] {
  return listAt(stream.get(at), "patches").flatMap((patch, p) =>
    listAt(patch, "definitions").flatMap((definition, d) =>
      listAt(definition, "jsonPatches").map((value, o) => ({
        at: [...at, "patches", p, "definitions", d, "jsonPatches", o] as const,
        patch,
        path: textAt(value, "path"),
        value,
      })),
    ),
  );
}

function variableOf({ path, value }: Operation): string | undefined {
  const isHost = path.endsWith("/host");
  const named = textAt(value, "valueFrom", "variable");
  if (named !== "") return VARIABLE.test(named) ? (isHost ? named : `${named}.host`) : undefined;
  const action = `["']?\\{\\{-? *\\.(${FIELDS}) *(?:\\| *quote *)?-?\\}\\}["']?`;
  const pattern = isHost ? `^\\s*${action}\\s*$` : `\\bhost["']?: *${action} *(?:[,}\\n]|$)`;
  return new RegExp(pattern).exec(textAt(value, "valueFrom", "template"))?.[1];
}

function containersIn(content: string): unknown[] {
  try {
    return listAt(parseYaml(content), "spec", "containers");
  } catch {
    return [];
  }
}

function readPod(stream: Stream, at: Path): PodFile | undefined {
  const [path, content] = [textAt(stream.get(at), "path"), textAt(stream.get(at), "content")];
  if (!path.includes("/manifests/")) return undefined;
  const containers = containersIn(content);
  const container = containers.find((each) => ["kube-vip", "buoy"].includes(programNamed(textAt(each, "image")) ?? ""));
  if (container === undefined) {
    if (!ANNOUNCER.test(path)) return undefined;
    const fix = "Give it as plain YAML under content, or remove the entry, and buoy adds a pod of its own.";
    throw stream.refuse(at, `no kube-vip or buoy container can be read in ${quote(path)}`, fix);
  }
  const words = [...listAt(container, "command"), ...listAt(container, "args")].join(" ");
  const setting = (variables: string[], flags: string): string | undefined =>
    variables
      .map((name) => listAt(container, "env").findLast((each) => textAt(each, "name") === name))
      .map((each) => textAt(each, "value").trim())
      .find(Boolean) ?? new RegExp(`--(?:${flags})[= ](\\S+)`).exec(words)?.[1];
  const address = setting(["BUOY_VIP", "address", "vip_address"], "vip|address") ?? "";
  if (!parseIp(address) && !/^\$\{\w+(:?[=-][^{}]*)?\}$/.test(address)) {
    const fix = "A variable stands for one IP address. Where an extension fills it in, change only the pod's image.";
    throw stream.refuse(at, `the pod's address, ${quote(address)}, is not one IP address`, fix);
  }
  const port = Number(setting(["BUOY_PORT", "port"], "port")) || undefined;
  return { at, image: textAt(container, "image"), address, port };
}

function referenceOf(stream: Stream, at: Path, part: string): Reference & { name: string; namespace: string } {
  const holder = stream.get([...at, part]);
  const ref = valueAt(holder, ["ref"]) ?? valueAt(holder, ["templateRef"]);
  const [apiVersion = "", kind = "", name = ""] = ["apiVersion", "kind", "name"].map((key) => textAt(ref, key));
  if (apiVersion && kind && name) return { apiVersion, kind, name, namespace: textAt(ref, "namespace") };
  const fix = "Give it a ref (v1beta1) or a templateRef (v1beta2), with apiVersion, kind and name.";
  throw stream.refuse([...at, part], `the class names no template under spec.${part}`, fix);
}

function findConfig(stream: Stream, document: number, ref: ReturnType<typeof referenceOf>): Path {
  const at: Path = [document, "spec", "controlPlane"];
  if (ref.kind !== "KubeadmControlPlaneTemplate")
    throw stream.refuse(at, `the control plane is a ${quote(ref.kind)}`, "Only kubeadm's is supported.");
  const namespace = ref.namespace || textAt(stream.get([document]), "metadata", "namespace");
  const found = stream.values.flatMap((each, index) => {
    const own = textAt(each, "metadata", "namespace");
    const isIt = textAt(each, "kind") === ref.kind && textAt(each, "metadata", "name") === ref.name;
    return isIt && (own === namespace || !own || !namespace) ? [index] : [];
  });
  const [only] = found;
  if (only === undefined || found.length > 1) {
    const message = `the ${ref.kind} ${quote(ref.name)} is ${found.length > 1 ? "here more than once" : "not in this file"}`;
    throw stream.refuse(at, message, "Put the class and its one template in one file, with --- between them.");
  }
  const config: Path = [only, "spec", "template", "spec", "kubeadmConfigSpec"];
  if (typeof (stream.get(config) ?? undefined) === "object") return config;
  throw stream.refuse(
    config,
    "the template has no kubeadmConfigSpec",
    "Add kubeadmConfigSpec: {format: cloud-config}.",
  );
}

/** Throws where a rewrite could change what the class's other patches do. */
export function survey(stream: Stream, document: number): Survey {
  const at: Path = [document, "spec"];
  const controlPlane = referenceOf(stream, at, "controlPlane");
  const config = findConfig(stream, document, controlPlane);
  const pods = listAt(stream.get(config), "files").flatMap((_, n) => readPod(stream, [...config, "files", n]) ?? []);
  const [pod, second] = pods;
  if (second) throw stream.refuse(second.at, "the template has a second pod with a VIP", "Leave one of them.");
  const operations = operationsOf(stream, at);
  const isDone = operations.some(({ patch }) => textAt(patch, "name") === PATCH.pod);
  for (const { at: place, patch, path, value } of isDone ? [] : operations) {
    const text = JSON.stringify(value);
    const name = quote(textAt(patch, "name"));
    if (path.startsWith(FILES) && (STATIC_POD.test(text) || /kubeVipPodManifest/.test(text))) {
      const fix = "The class needs no rewriting: change the image where that patch gets the pod from.";
      throw stream.refuse(place, `the patch ${name} already writes the VIP's pod`, fix);
    }
    if (pod?.at.at(-1) === 0 && path.startsWith(`${FILES}/0/`)) {
      const fix = "Remove that patch, or make its change in the template.";
      throw stream.refuse(place, `the patch ${name} changes the first file, which is the pod that would move`, fix);
    }
  }
  if (isDone && pod) throw stream.refuse(pod.at, `the patch ${PATCH.pod} adds a pod too`, "Remove one of the two.");
  const sets = operations.findLast(({ path }) => /\/controlPlane(Endpoint|LoadBalancer)(\/host)?$/.test(path));
  return {
    at,
    controlPlane,
    infrastructure: referenceOf(stream, at, "infrastructure"),
    config,
    pod,
    endpoint: sets && { at: sets.at, variable: variableOf(sets), enabledIf: valueAt(sets.patch, ["enabledIf"]) },
    declared: listAt(stream.get(at), "variables").map((each) => textAt(each, "name")),
    isDone,
  };
}
