import { formatSelector, matches } from "../../../base/selector.ts";
import { isUnset, knob, type Setting } from "../../model/setting.ts";
import type { Tree } from "../../text/tree.ts";
import type { Notes } from "../notes.ts";
import { hasUnknown, namespaceOf } from "../objects/metadata.ts";
import { placementOf } from "../objects/placement.ts";
import type { KubeObject } from "../reader.ts";
import { aliasOf, confinementOf, hostNetworkOf, mountsOf } from "./container.ts";
import { Environment, judgeUnquoted, variableKnob } from "./environment.ts";
import type { Launch } from "./launch.ts";
import { type Launched, noteLaunch, programNamed, versionOf } from "./programs.ts";
import { commandIn } from "./shell.ts";

const TELLING = /^(vip_(arp|interface|leaderelection|address)|cp_enable|svc_enable)$/;

export function isTellingVariable(name: string): boolean {
  return TELLING.test(name);
}

function programOf(container: Tree): Launched | undefined {
  const named = programNamed(container.get("command", 0).text) ?? programNamed(container.get("image").text);
  if (named) return named;
  const names = container
    .get("env")
    .items()
    .map((item) => item.get("name").text ?? "");
  if (names.includes("BUOY_VIP")) return "buoy";
  return names.filter(isTellingVariable).length >= 2 ? "kube-vip" : undefined;
}

/** What follows the program's name. Undefined if the container runs something else from the program's image. */
export function argumentsOf(container: Tree, env: Environment): Setting<string>[] | undefined {
  const words = (key: string): Setting<string>[] =>
    container
      .get(key)
      .oneOrMore()
      .map((word) => env.argument(word));
  const [command, args] = [words("command"), words("args")];
  if (command.length === 0) return args;
  const line = commandIn([...command, ...args]);
  const start = line.findIndex(({ value }) => programNamed(value));
  return start < 0 ? undefined : line.slice(start + 1);
}

function ownerOf({ tree }: KubeObject): string | undefined {
  return tree.get("metadata", "ownerReferences", 0, "kind").text;
}

function formOf(object: KubeObject, spec: Tree, kubeconfig: Setting<string>): Launch["form"] {
  const owner = ownerOf(object);
  if (object.kind !== "Pod" || (owner !== undefined && owner !== "Node")) return "workload";
  const hasAccount = spec.get("serviceAccountName").exists || spec.get("serviceAccount").exists;
  const isAmongStatic = /(etc\/kubernetes\/manifests|pod-manifests)\//.test(spec.branch?.source.name ?? "");
  return hasAccount && isUnset(kubeconfig) && !isAmongStatic ? "workload" : "static-pod";
}

function nodesOf({ kind, tree, isLive }: KubeObject): Launch["nodes"] {
  if (kind === "DaemonSet") return "many";
  if (kind === "Pod") return isLive ? 1 : "unknown";
  const replicas = tree.get("spec", "replicas");
  return replicas.exists ? (replicas.integer ?? "unknown") : 1;
}

function readContainer(program: Launched, container: Tree, pod: Tree, object: KubeObject, notes: Notes): void {
  const spec = pod.get("spec");
  const image = container.get("image");
  const hasSelector = object.kind === "Pod" || object.tree.get("spec", "selector").exists;
  if (!image.exists || (!hasSelector && !spec.get("hostNetwork").exists && program !== "cloud-provider")) {
    notes.skip(container.at, "It is only part of a workload, as a patch is.");
    return;
  }
  const env = new Environment(notes);
  env.addAll(container.get("env"), variableKnob);
  const args = argumentsOf(container, env);
  if (args === undefined && program !== "cloud-provider") {
    notes.skip(container.get("command").at, `doctor cannot tell how this command starts ${program}.`);
    return;
  }
  const values = container
    .get("env")
    .items()
    .map((item) => item.get("value"));
  judgeUnquoted([...values, ...container.get("args").items()], notes);

  const mounts = mountsOf(container.get("volumeMounts"), spec.get("volumes"));
  const form = formOf(object, spec, mounts.kubeconfig);
  const hostNetwork = hostNetworkOf(spec.get("hostNetwork"));
  // Multus gives the pod a link of its own on the nodes' network.
  const isAttached = pod.get("metadata", "annotations", "k8s.v1.cni.cncf.io/networks").exists;
  const isScripted = /(^|\/)(ba)?sh$/.test(container.get("command", 0).text ?? "");
  const account = spec.get("serviceAccountName").exists ? spec.get("serviceAccountName") : spec.get("serviceAccount");
  const launch: Launch = {
    at: image.at,
    version: versionOf(
      programNamed(image.text) ? image.setting(knob("image")) : { ...image.setting(), value: undefined },
    ),
    args: args ?? [],
    env: env.variables,
    isPartial: env.isPartial || isScripted || container.get("envFrom").oneOrMore().length > 0,
    missing: (variable) => ({ at: container.get("env").at, knob: variableKnob(variable) }),
    namespace: namespaceOf(object),
    form,
    nodes: nodesOf(object),
    placement: object.kind === "Pod" ? undefined : placementOf(spec),
    ...mounts,
    ...aliasOf(spec.get("hostAliases"), mounts),
    confinement: confinementOf(
      isAttached ? { ...hostNetwork, value: undefined, unknown: true } : hostNetwork,
      container.get("securityContext"),
      spec.get("securityContext"),
    ),
    isLive: object.isLive,
    serviceAccount: form === "workload" && !account.isUnknown ? account.text || "default" : undefined,
  };
  noteLaunch(program, launch, notes);
}

function judgeSelector({ kind, tree }: KubeObject, pod: Tree, notes: Notes): void {
  const [selector, labels] = [tree.get("spec", "selector"), pod.get("metadata", "labels")];
  if (!labels.isMap || [selector, labels].some(hasUnknown) || matches(selector.selector(), labels.labels())) return;
  const message = `The ${kind} selects ${formatSelector(selector.selector())}, which its own pods are not labelled with, so the API server refuses it.`;
  notes.flaw(
    "settings-contradict",
    "error",
    selector.at,
    message,
    "Give spec.selector.matchLabels the labels of spec.template.",
  );
}

export function readWorkload(object: KubeObject, notes: Notes): void {
  if (nodesOf(object) === 0) return;
  // A live cluster also lists the workload that owns the pod.
  if (object.kind === "Pod" && notes.origin.kind === "live" && (ownerOf(object) ?? "Node") !== "Node") return;
  const pod = object.kind === "Pod" ? object.tree : object.tree.get("spec", "template");
  for (const container of pod.get("spec", "containers").items()) {
    const program = programOf(container);
    if (!program) continue;
    readContainer(program, container, pod, object, notes);
    judgeSelector(object, pod, notes);
  }
}
