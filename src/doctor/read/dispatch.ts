import { LIMITS } from "../limits.ts";
import type { Text } from "../text/text.ts";
import { Tree } from "../text/tree.ts";
import { parseYaml } from "../text/yaml.ts";
import { readers as balancers } from "./balancers/readers.ts";
import { readers as distributions } from "./distributions/readers.ts";
import { readers as hosts } from "./hosts/readers.ts";
import { readers as launches } from "./launches/readers.ts";
import { readers as logs } from "./logs/readers.ts";
import type { Notes } from "./notes.ts";
import { readers as objects } from "./objects/readers.ts";
import { type Chart, type Document, type KubeObject, objectOf, type Readers, type TextReader } from "./reader.ts";
import { readers as running } from "./running.ts";
import { noteSyntax } from "./syntax.ts";

// Logs come last, since they may quote any of the others.
const AREAS: readonly Readers[] = [objects, launches, balancers, distributions, hosts, running, logs];
const TEXT_READERS = AREAS.flatMap((area) => area.texts ?? []);

/** The kinds of object that any reader takes. */
export const KINDS: ReadonlySet<string> = new Set(AREAS.flatMap((area) => Object.keys(area.objects ?? {})));

const lettersOf = (kind: string): string =>
  kind
    .normalize("NFKC")
    .toLowerCase()
    .replace(/[^a-z\d]/g, "");

export function textReaderFor(text: Text): TextReader | undefined {
  return TEXT_READERS.find((reader) => reader.recognises(text));
}

/** A List stands for its items. Those of a typed list, as the API serves it, leave their kind out. */
export function flatten(tree: Tree): Tree[] {
  const kind = tree.get("kind").text;
  if (!kind || !lettersOf(kind).endsWith("list") || !tree.get("items").branch) return [tree];
  return tree
    .get("items")
    .items()
    .flatMap(({ branch }) => {
      if (!(branch?.value instanceof Map)) return [];
      if (branch.value.has("kind")) return flatten(Tree.root(branch));
      const type = [
        ["apiVersion", { ...branch, value: tree.get("apiVersion").text ?? "v1" }],
        ["kind", { ...branch, value: kind.slice(0, -"List".length) }],
      ] as const;
      return [Tree.root({ ...branch, value: new Map([...type, ...branch.value]) })];
    });
}

const KINDS_BY_LETTERS = new Map([...KINDS].map((kind) => [lettersOf(kind), kind]));
/** In another group a kind of a like name may be real, as calicoctl's `bgpPeer` is under `apiVersion: v1`. */
const KINDS_OF_GROUPS: ReadonlyMap<string, RegExp> = new Map([
  ["", /^(Service|ServiceAccount|Pod|Node|ConfigMap|Secret|Endpoints|Event|Namespace|ReplicationController)$/],
  ["apps", /^(Deployment|DaemonSet|StatefulSet|ReplicaSet)$/],
  ["rbac.authorization.k8s.io", /^(Cluster)?Role(Binding)?$/],
  ["networking.k8s.io", /^(NetworkPolicy|ServiceCIDR)$/],
  ["discovery.k8s.io", /^EndpointSlice$/],
  ["coordination.k8s.io", /^Lease$/],
  ["apiextensions.k8s.io", /^CustomResourceDefinition$/],
  ["admissionregistration.k8s.io", /WebhookConfiguration$/],
  ["kubeadm.k8s.io", /^(Init|Join|Cluster)Configuration$/],
  ["kubeproxy.config.k8s.io", /^KubeProxyConfiguration$/],
  ["metallb.io", /^((IP)?AddressPool|(L2|BGP)Advertisement|BGPPeer|BFDProfile|Community|MetalLB)$/],
  ["cilium.io", /^Cilium/],
]);

function noteMiswrittenKind({ kind, group, tree }: KubeObject, notes: Notes): void {
  const meant = KINDS.has(kind) ? undefined : KINDS_BY_LETTERS.get(lettersOf(kind));
  if (meant === undefined || !KINDS_OF_GROUPS.get(group)?.test(meant) || tree.get("kind").isUnknown) return;
  const message = `There is no kind ${kind}, so the object is refused.`;
  notes.flaw("setting-invalid", "error", tree.get("kind").at, message, `Set kind: ${meant}.`);
}

function declarations(notes: Notes): number {
  return notes.all("announcers").length + notes.all("pools").length;
}

/** Returns whether it is a Kubernetes object, or a document that some reader knows. */
export function readDocument(document: Document, notes: Notes): boolean {
  const object = objectOf(document.tree);
  if (object) {
    noteMiswrittenKind(object, notes);
    const before = declarations(notes);
    for (const { objects: byKind = {} } of AREAS)
      if (Object.hasOwn(byKind, object.kind)) byKind[object.kind]?.(object, notes);
    // Each node has its own copy of a static pod.
    if (object.kind !== "Pod" && declarations(notes) > before)
      notes.objects.push(`${object.kind} ${object.namespace ?? ""}/${object.name}`);
    return true;
  }
  const { tree: values } = document;
  return (
    AREAS.some((area) => area.documents?.some((read) => read(document, notes))) ||
    readChart(
      { name: undefined, version: undefined, at: values.at, namespace: undefined, values, isPartial: false },
      notes,
    )
  );
}

export function readChart(chart: Chart, notes: Notes): boolean {
  return chart.values.isMap || chart.name !== undefined
    ? AREAS.some((area) => area.charts?.some((read) => read(chart, notes)))
    : false;
}

/** Makes the function with which readers hand on what they find inside a document. */
export function createEmbedder(): (inner: Text | Tree, notes: Notes) => void {
  let depth = 0;
  const readTrees = (path: string, trees: readonly Tree[], notes: Notes): void => {
    for (const tree of trees.flatMap(flatten)) readDocument({ path, tree }, notes);
  };
  const readText = (inner: Text, notes: Notes): void => {
    const reader = textReaderFor(inner);
    reader?.read(inner, notes);
    if (reader || !(/\.(ya?ml|json)$/.test(inner.name) || /^[ \t]*apiVersion:/m.test(inner.content))) return;
    const yaml = parseYaml(inner);
    noteSyntax(inner, yaml, notes);
    readTrees(inner.name, yaml.documents, notes);
  };
  return (inner, notes) => {
    const at = inner instanceof Tree ? inner.at : inner.at(1);
    if (depth >= LIMITS.embedding) return notes.skip(at, `It is embedded more than ${LIMITS.embedding} levels deep.`);
    depth++;
    try {
      if (inner instanceof Tree) readTrees(at.file ?? "", [inner], notes);
      else readText(inner, notes);
    } finally {
      depth--;
    }
  };
}
