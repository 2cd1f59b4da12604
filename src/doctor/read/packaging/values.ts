import { posix } from "node:path";
import { type Branch, Tree } from "../../text/tree.ts";
import { parseYaml } from "../../text/yaml.ts";
import type { Notes } from "../notes.ts";
import { noteSyntax } from "../syntax.ts";
import { fieldsOf, madeAt, setIn, without } from "./branches.ts";
import { resolve, type Shelf } from "./shelf.ts";

/** One source of a chart's values. Undefined for one that cannot be seen. */
export type Layer = Branch | undefined;

/** A request to install a chart, in whichever tool's words. */
export interface Release {
  /** A name, a reference or a URL. */
  readonly chart: Tree;
  /** The chart's folder, if it is among the files. */
  readonly folder?: string;
  readonly version: string | undefined;
  readonly namespace: string | undefined;
  /** Later ones win. */
  readonly layers: readonly Layer[];
}

/** Values that are written as a mapping, or as a text of YAML. */
export function inline(tree: Tree, notes: Notes): Layer[] {
  if (!tree.exists) return [];
  const text = tree.embedded("values.yaml");
  if (!text) return [tree.isMap ? tree.branch : undefined];
  const yaml = parseYaml(text);
  noteSyntax(text, yaml, notes);
  if (yaml.faults.length > 0) return [undefined];
  return yaml.documents.map((document) => (document.isMap ? document.branch : undefined));
}

export function fromFile(path: string | undefined, shelf: Shelf): Layer[] {
  const items = path === undefined ? undefined : shelf.take(path);
  return items?.map(({ branch }) => (fieldsOf(branch) ? without(branch, "sops") : undefined)) ?? [undefined];
}

/** The files that `list` names, from the folder of `home`. */
export function fromFiles(list: Tree, home: string, shelf: Shelf): Layer[] {
  return list.texts().flatMap((path) => fromFile(resolve(posix.dirname(home), path), shelf));
}

/** As `helm --set`. An index into a list is not followed. */
export function assigned(path: string | undefined, { branch }: Tree): Layer {
  if (!path || !branch || path.includes("[")) return undefined;
  const keys = path.split(/(?<!\\)\./).map((key) => key.replaceAll("\\", ""));
  const list = typeof branch.value === "string" ? /^\{([^{}]*)\}$/.exec(branch.value)?.[1] : undefined;
  const items = list?.split(",").map((item) => madeAt(branch, item.trim()));
  return setIn(undefined, keys, items ? madeAt(branch, items) : branch);
}

/** From a list of names and values. */
export function parameters(list: Tree): Layer[] {
  return list.items().map((item) => assigned(item.get("name").text, item.get("value")));
}

/** For settings that bring in values from where they cannot be seen. */
export function unseen(...settings: readonly Tree[]): Layer[] {
  return settings.some((tree) => tree.oneOrMore().length > 0) ? [undefined] : [];
}

/** The chart's name in `oci://host/charts/kube-vip:0.6.1`, `repo/metallb` or `https://host/metallb-0.14.5.tgz`. */
export function chartName(reference: string): string {
  const [last = ""] = posix.basename(reference).split(/[:@?]/);
  return last.endsWith(".tgz") ? (last.slice(0, -".tgz".length).split(/-v?\d+\./)[0] ?? last) : last;
}

export function treeOf({ branch }: { readonly branch: Branch }): Tree {
  return Tree.root(branch);
}
