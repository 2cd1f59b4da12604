import { distinctBy, indexBy } from "../../grouping.ts";
import type { Notebook } from "../notes.ts";
import type { Layer, Listing } from "./listing.ts";
import { folderOf } from "./names.ts";
import { settingsIn } from "./variable-files.ts";

const KUBESPRAY_GROUPS = ["kube_control_plane", "kube_node", "kube-master", "kube-node"];

/** What two files of one inventory would not both state. */
function claimsOf(listing: Listing): string[] {
  const claims = [...listing.groups].flatMap(([name, { hosts, children, variables }]) => [
    ...(hosts.size + children.size > 0 && name !== "all" && name !== "ungrouped" ? [name] : []),
    ...settingsIn(variables).map((setting) => `${name} ${setting}`),
  ]);
  return listing.isPartial && listing.groups.size === 0 ? ["unreadable"] : claims;
}

/** The same for two spellings of one inventory. */
function fingerprint({ hosts, groups }: Listing): string {
  const values = (layer: Layer): string[] =>
    [...layer].map(([name, { value, line }]) => `${name}=${typeof value === "string" ? value : line}`).sort();
  const facts = [
    ...[...hosts].map(([name, { variables }]) => [name, values(variables)]),
    ...[...groups].flatMap(([name, group]) => [
      ...(name === "all" ? [] : [...group.hosts, ...group.children.keys()]).map((member) => [name, member]),
      ...values(group.variables).map((value) => [name, value]),
    ]),
  ];
  return JSON.stringify(facts.map((fact) => JSON.stringify(fact)).sort());
}

/** Files side by side are one inventory directory if they complete each other, and rivals if any two overlap. */
function combine(files: readonly Listing[]): readonly Listing[] {
  if (files.length === 1) return files;
  const distinct = distinctBy(files, fingerprint);
  const claims = distinct.flatMap(claimsOf);
  const isOne = new Set(claims).size === claims.length && !claims.includes("unreadable");
  const withHosts = distinct.filter(({ hosts, isPartial }) => hosts.size > 0 || isPartial);
  const mains = isOne ? [withHosts[0] ?? distinct[0]].flatMap((main) => main ?? []) : withHosts;
  if (mains.length === 0) return distinct;
  const parts = distinct.filter((file) => (isOne ? file !== mains[0] : file.hosts.size === 0 && !file.isPartial));
  for (const main of mains) for (const part of parts) main.include(part);
  return mains;
}

/** kubespray makes `k8s_cluster` as it runs, and its `group_vars` then apply. */
function addImpliedGroup(listing: Listing): void {
  const at = { file: listing.path };
  const parts = KUBESPRAY_GROUPS.filter((name) => listing.groups.has(name));
  if (parts.length === 0 || listing.groups.get("k8s_cluster")?.children.size) return;
  for (const name of parts) listing.group("k8s_cluster", at).children.set(name, at);
}

export function combineListings(listings: readonly Listing[], book: Notebook): Listing[] {
  const combined = [...indexBy(listings, ({ path }) => [folderOf(path)]).values()].flatMap(combine);
  for (const { path, undeclared, hosts, isPartial } of combined)
    for (const [name, at] of hosts.size > 0 && !isPartial ? undeclared : []) {
      const message = `The group ${name} has no section of its own, so Ansible says that it cannot parse the inventory.`;
      book.file(path).flaw("setting-invalid", "warning", at, message, `Correct the name, or add a line [${name}].`);
    }
  for (const listing of combined) addImpliedGroup(listing);
  return combined;
}
