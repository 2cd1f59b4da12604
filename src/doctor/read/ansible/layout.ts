import { posix } from "node:path";
import { append, indexBy } from "../../grouping.ts";
import { ancestry } from "../names.ts";
import type { Notebook } from "../notes.ts";
import { combineListings } from "./directories.ts";
import type { Inventory } from "./inventory.ts";
import type { Listing } from "./listing.ts";
import { folderOf } from "./names.ts";
import type { Playbook, SlottedFile, Survey } from "./survey.ts";
import { settingsIn, type VariableFile } from "./variable-files.ts";

/** The files that go with one inventory. */
export interface Site {
  readonly path: string;
  readonly folder: string;
  readonly listing: Listing | undefined;
  /** Sets of `group_vars` and `host_vars`: the inventory's own, and then the playbooks'. */
  readonly roots: (readonly SlottedFile[])[];
  readonly loose: VariableFile[];
  readonly playbooks: Playbook[];
  readonly requirements: Inventory["requirements"][];
}

const SAMPLE = /(^|\/)inventory\/sample$/;
/** kubespray ships this one too. */
const LOCAL = /(^|\/)inventory\/local$/;
/** Folders that a project keeps its files in, so that the project itself starts above. */
const SHELF = /^(playbooks?|plays|collections|roles|vars|inventory|inventories)$/;

function siteAt(path: string, folder: string, listing?: Listing): Site {
  return { path, folder, listing, roots: [], loose: [], playbooks: [], requirements: [] };
}

function projectOf(path: string): string {
  const folder = folderOf(path);
  return SHELF.test(posix.basename(folder)) ? posix.dirname(folder) : folder;
}

function hasSettings(files: readonly VariableFile[]): boolean {
  return files.some(({ variables, isPartial }) => isPartial || settingsIn(variables).length > 0);
}

/** Finds the sites that a file in some folder serves. */
class Sites {
  readonly all: Site[] = [];
  readonly #at = new Map<string, Site[]>();
  readonly #below = new Map<string, Site[]>();

  add(site: Site): Site {
    this.all.push(site);
    append(this.#at, site.folder, site);
    for (const folder of ancestry(site.folder)) append(this.#below, folder, site);
    return site;
  }

  at(folder: string): readonly Site[] {
    return this.#at.get(folder) ?? [];
  }

  below(folder: string): readonly Site[] {
    return this.#below.get(folder) ?? [];
  }

  /** Those in its project. Files that were named one by one may lie anywhere, so a lone bare inventory counts too. */
  servedBy(path: string, mayStray: boolean): readonly Site[] {
    const project = projectOf(path);
    const near = [this.below(folderOf(path)), this.below(project), this.at(posix.dirname(project))];
    const found = near.find((sites) => sites.length > 0);
    return found ?? (mayStray && this.all.length === 1 && this.all[0]?.listing ? this.all : []);
  }
}

function attachRoots(found: Survey, sites: Sites): void {
  const playFolders = new Set(found.playbooks.map(({ path }) => folderOf(path)));
  // The deepest first, so that variables without hosts still get those that they share.
  const roots = [...indexBy(found.slotted, ({ root }) => [root])].sort(
    ([a], [b]) => ancestry(b).length - ancestry(a).length,
  );
  for (const [root, files] of roots) for (const site of sites.at(root)) site.roots.push(files);
  for (const [root, files] of roots) {
    const isForPlays = playFolders.has(root) || /^(playbooks?|plays)$/.test(posix.basename(root));
    if (!isForPlays && sites.at(root).length > 0) continue;
    const isAlone = roots.length === 1;
    const served = isForPlays || isAlone ? sites.servedBy(posix.join(root, "group_vars"), isAlone) : sites.below(root);
    // Without a playbook there, nothing says that these override the inventory's own.
    for (const site of served)
      if (site.folder !== root) site.roots.splice(isForPlays ? site.roots.length : 0, 0, files);
    const main = files.find((file) => hasSettings([file])) ?? files[0];
    if (served.length === 0 && main) sites.add(siteAt(main.path, root)).roots.push(files);
  }
}

function withoutSamples(sites: readonly Site[], book: Notebook): readonly Site[] {
  const inProject = indexBy(sites, ({ folder }) => [posix.dirname(folder), posix.dirname(posix.dirname(folder))]);
  const isUsers = ({ folder }: Site): boolean => !SAMPLE.test(folder) && !LOCAL.test(folder);
  const hasOwn = sites.some((site) => isUsers(site) && hasSettings([...site.roots.flat(), ...site.loose]));
  return sites.filter((site) => {
    const shelf = posix.dirname(site.folder);
    const siblings = inProject.get(shelf) ?? [];
    if (isUsers(site) || !siblings.some(({ folder }) => SAMPLE.test(folder))) return true;
    if (!hasOwn && !siblings.some(isUsers)) return SAMPLE.test(site.folder) || site.roots.length > 0;
    book.gaps.push({
      at: { file: site.folder },
      reason: "It is the installer's sample, and there is another inventory.",
    });
    return false;
  });
}

/** Decides which files go together. */
export function findSites(found: Survey, book: Notebook): readonly Site[] {
  const sites = new Sites();
  for (const listing of combineListings(found.listings, book))
    sites.add(siteAt(listing.path, folderOf(listing.path), listing));
  attachRoots(found, sites);
  const isAlone = new Set(found.loose.map(({ path }) => folderOf(path))).size === 1;
  for (const file of found.loose) {
    const folder = folderOf(file.path);
    const served = sites.at(folder).length > 0 ? sites.at(folder) : sites.servedBy(file.path, isAlone);
    for (const site of served.length > 0 ? served : [sites.add(siteAt(file.path, folder))]) site.loose.push(file);
  }
  for (const playbook of found.playbooks) {
    const served = sites.servedBy(playbook.path, true);
    for (const site of served) site.playbooks.push(playbook);
    if (served.length > 0) continue;
    if (playbook.plays.some(({ layers }) => layers.flatMap(settingsIn).length > 0))
      sites.add(siteAt(playbook.path, folderOf(playbook.path))).playbooks.push(playbook);
    else book.gaps.push({ at: { file: playbook.path }, reason: "It is a playbook, and no inventory goes with it." });
  }
  for (const { path, entries } of found.requirements)
    for (const site of sites.servedBy(path, true)) site.requirements.push(entries);
  return withoutSamples(sites.all, book);
}

/** Makes the function that lists the files in a site's project. */
export function projectFiles(found: Survey, paths: readonly string[]): (site: Site) => readonly string[] {
  const starts = new Set([...found.projects, ...found.playbooks.map(({ path }) => projectOf(path))]);
  const below = indexBy(paths, (path) => ancestry(folderOf(path)));
  return ({ folder }) => below.get(ancestry(folder).find((each) => starts.has(each)) ?? folder) ?? [];
}
