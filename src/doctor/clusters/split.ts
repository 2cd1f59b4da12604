// Files do not say which cluster they are for. Two neighbours in a folder are taken for two clusters when they cannot
// be one: each has an inventory, or its own API address, or its own copy of the same object.

import { resolve, sep } from "node:path";
import { parseIp } from "../../base/address.ts";
import { append, groupBy } from "../grouping.ts";
import type { Notes } from "../read/notes.ts";

/** The notes of one cluster. */
export interface Variant {
  readonly name: string;
  readonly own: readonly Notes[];
  /** Lists of notes that lie beside it and beside other clusters. */
  readonly borrowed: readonly (readonly Notes[])[];
  /** Variants with the same value are drafts or copies of one file, rather than clusters that run side by side. */
  readonly draftOf?: string;
}

interface Folder {
  readonly children: Map<string, Folder>;
  readonly notes: Notes[];
}

interface Split {
  readonly common: readonly Notes[];
  readonly variants: readonly Variant[];
  /** What a cluster has only one of. `OWN` stands for a value that no neighbour can share. */
  readonly marks: ReadonlyMap<string, string>;
}

const OWN = "";
const PARENT_OF_CLUSTERS = /^(clusters|environments|envs|sites|inventories)$/i;
/** These, and the folders in them, are usually parts of one cluster, any of which may bring a pool of its own. */
const PARTS =
  /^(apps?|applications|infra(structure)?|components|overlays|namespaces|addons|platform|services|system)$/i;
const CLUSTER_NAME = /^(prod(uction)?|stag(e|ing)|dev(elopment)?|test(ing)?|qa|cluster[-_]?(\d+|[a-z]))$/i;

function marksOf(notes: Notes): Map<string, string> {
  const marks = new Map(notes.objects.map((object) => [`object ${object}`, OWN]));
  const vips = notes.all("announcers").flatMap(({ vips }) => vips.filter(({ forApi }) => forApi));
  const endpoint = notes.all("endpoints").find(({ use, host }) => use === "cluster" && parseIp(host.value));
  const [vip] = vips.map(({ value }) => value).sort();
  if (vip) marks.set("vip", vip);
  if (endpoint) marks.set("endpoint", endpoint.host.value);
  if (notes.origin.kind === "inventory") marks.set("inventory", OWN);
  else for (const { program } of notes.all("pools")) marks.set(`pools ${program}`, OWN);
  return marks;
}

function treeOf(all: readonly Notes[]): Folder {
  const root: Folder = { children: new Map(), notes: [] };
  for (const notes of all) {
    const { origin } = notes;
    if (origin.kind === "live") continue;
    const names = resolve(origin.path).split(sep);
    let folder = root;
    for (const name of origin.kind === "file" ? names : [...names.slice(0, -1), `${names.at(-1)} (${origin.name})`]) {
      const child = folder.children.get(name) ?? { children: new Map(), notes: [] };
      folder.children.set(name, child);
      folder = child;
    }
    folder.notes.push(notes);
  }
  return root;
}

interface Child extends Split {
  readonly name: string;
  readonly isFile: boolean;
}

/** A child's marks as its neighbours see them. */
function claimsOf({ name, isFile, marks }: Child, parent: string): [string, string][] {
  // One folder often holds a file for each pool, but one cluster seldom has pools in several folders.
  const isPart = isFile || PARTS.test(name) || PARTS.test(parent);
  const claims = [...marks].filter(([slot]) => !(isPart && slot.startsWith("pools ")));
  if (!isFile && name !== "base" && marks.size > 0 && (PARENT_OF_CLUSTERS.test(parent) || CLUSTER_NAME.test(name)))
    claims.push(["name", OWN]);
  return claims.map(([slot, value]) => [slot, value === OWN ? `/${name}` : value]);
}

/** The children that contradict a neighbour, with those that agree among themselves grouped. */
function rivalsAmong(children: readonly Child[], parent: string): Child[][] {
  const claims = children.map((child) => [child, claimsOf(child, parent)] as const);
  const firstValue = new Map<string, string>();
  const contested = new Set<string>();
  for (const [slot, value] of claims.flatMap(([, each]) => each)) {
    if ((firstValue.get(slot) ?? value) !== value) contested.add(slot);
    firstValue.set(slot, value);
  }
  const groups = new Map<string, Child[]>();
  for (const [child, each] of claims) {
    const values = new Set(each.filter(([slot]) => contested.has(slot)).map(([, value]) => value));
    const key = [...values].sort().join(" ");
    if (key) append(groups, key, child);
  }
  return [...groups.values()];
}

/** `apps/prod` and `infrastructure/prod` are one cluster. */
function joinByName(variants: readonly Variant[]): Variant[] {
  return [...groupBy(variants, ({ name }) => name)].map(([name, parts]) => ({
    name,
    own: parts.flatMap(({ own }) => own),
    borrowed: parts.flatMap(({ borrowed }) => borrowed),
    draftOf: parts.length === 1 ? parts[0]?.draftOf : undefined,
  }));
}

/** Hands each cluster the files below `depth` that lie in a folder of its name, though they show no cluster themselves. */
function adopt({ common, variants }: Omit<Split, "marks">, depth: number): Omit<Split, "marks"> {
  if (variants.length === 0) return { common, variants };
  const adopted = new Map(variants.map(({ name }): [string, Notes[]] => [name, []]));
  const rest = common.filter((notes) => {
    const folders = notes.origin.kind === "file" ? resolve(notes.origin.path).split(sep).slice(depth, -1) : [];
    return !adopted.get(folders.findLast((folder) => adopted.has(folder)) ?? "")?.push(notes);
  });
  return {
    common: rest,
    variants: variants.map((each) => ({ ...each, own: [...each.own, ...(adopted.get(each.name) ?? [])] })),
  };
}

function variantsOf(group: readonly Child[], path: string): Variant[] {
  const name = group[0]?.name ?? "";
  const common = group.flatMap((child) => child.common);
  const inner = joinByName(group.flatMap((child) => child.variants));
  if (inner.length > 0)
    return inner.map((each) => ({ ...each, name: `${name}/${each.name}`, borrowed: [...each.borrowed, common] }));
  const isDraft = group.every(({ isFile }) => isFile) && common.every(({ origin }) => origin.kind === "file");
  return [{ name, own: common, borrowed: [], draftOf: isDraft ? path : undefined }];
}

function split(folder: Folder, name: string, path: string): Split {
  if (folder.children.size === 0)
    return { common: folder.notes, variants: [], marks: new Map(folder.notes.flatMap((notes) => [...marksOf(notes)])) };
  const children = [...folder.children].map(
    ([childName, child]): Child => ({
      ...split(child, childName, `${path}/${childName}`),
      name: childName,
      isFile: child.children.size === 0,
    }),
  );
  const groups = rivalsAmong(children, name);
  const rivals = new Set(groups.flat());
  const others = children.filter((child) => !rivals.has(child));
  const common = [...folder.notes, ...others.flatMap((child) => child.common)];
  const variants = joinByName([
    ...groups.flatMap((group) => variantsOf(group, path)),
    ...others.flatMap((child) => child.variants),
  ]);
  return {
    ...adopt({ common, variants }, path.split("/").length - 1),
    marks: new Map(children.flatMap((child) => [...child.marks])),
  };
}

/** Always at least one. */
export function splitIntoClusters(all: readonly Notes[]): Variant[] {
  const { common, variants } = split(treeOf(all), "", "");
  if (variants.length === 0) return [{ name: "", own: common, borrowed: [] }];
  return variants.map((variant) => ({ ...variant, borrowed: [...variant.borrowed, common] }));
}
