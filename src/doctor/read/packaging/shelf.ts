import { posix } from "node:path";
import { messageOf } from "../../../base/errors.ts";
import { append } from "../../grouping.ts";
import type { Place } from "../../model/setting.ts";
import type { Branch } from "../../text/tree.ts";
import { ancestry } from "../names.ts";
import type { Notebook } from "../notes.ts";
import type { Document } from "../reader.ts";
import { sizeOf, textAt } from "./branches.ts";

export const PACKAGING_LIMITS = {
  /** Kustomizations inside each other, Flux's included. */
  nesting: 32,
  /** Values that pass through kustomizations and charts in one run, each counted at every level. */
  values: 20_000_000,
  /** Characters that variables may add in one run. */
  substituted: 16 * 1024 * 1024,
} as const;

/** What a document costs beyond its values, so that many tiny ones meet the limit too. */
const DOCUMENT_COST = 50;

/** A document on its way to a cluster. */
export interface Item {
  readonly branch: Branch;
  /** The file that it is written in. */
  readonly home: string;
  readonly size: number;
  /** What it was called before a prefix or suffix. Patches may use any of them. */
  readonly formerNames?: readonly string[];
  /** Something that cannot be seen adds to it. */
  readonly isPartial?: boolean;
}

export const kindOf = ({ branch }: Item): string => textAt(branch, "kind") ?? "";
export const groupOf = ({ branch }: Item): string => /^([^/]*)\//.exec(textAt(branch, "apiVersion") ?? "")?.[1] ?? "";
export const nameOf = ({ branch }: Item): string => textAt(branch, "metadata", "name") ?? "";
export const namesOf = (item: Item): string[] => [nameOf(item), ...(item.formerNames ?? [])];
export const namespaceOf = ({ branch }: Item): string | undefined => textAt(branch, "metadata", "namespace");

export function itemOf(branch: Branch, home: string): Item {
  return { branch, home, size: sizeOf(branch) + DOCUMENT_COST };
}

export function resolve(folder: string, path: string): string {
  return posix.join(folder, path.replaceAll("\\", "/"), ".");
}

/** The documents by file and folder, under normalised paths. */
export class Shelf {
  readonly files = new Map<string, Item[]>();
  /** The files and folders directly inside each folder. */
  readonly folders = new Map<string, string[]>();
  /** Files that were read as part of something else, and are no documents of their own. */
  readonly consumed = new Set<string>();
  readonly #written = new Map<string, string>();
  readonly #book: Notebook;
  #left: number = PACKAGING_LIMITS.values;

  constructor(documents: readonly Document[], book: Notebook) {
    this.#book = book;
    for (const { path, tree } of documents) {
      const home = resolve("", path);
      if (!this.#written.has(home)) this.#enter(home);
      this.#written.set(home, path);
      if (tree.branch) append(this.files, home, itemOf(tree.branch, home));
    }
  }

  #enter(path: string): void {
    const folder = posix.dirname(path);
    if (folder === path) return;
    const isNew = !this.folders.has(folder);
    append(this.folders, folder, path);
    if (isNew) this.#enter(folder);
  }

  /** The path as the user gave it. */
  written(path: string): string {
    return this.#written.get(path) ?? path;
  }

  /** The documents of a file that serves another. Undefined if it is not among the files. */
  take(path: string): readonly Item[] | undefined {
    this.consumed.add(path);
    return this.files.get(path);
  }

  /** A path from the top of the repository that holds `from`. The top may lie above the files that were given. */
  locate(path: string, from: string): string | undefined {
    const parts = resolve("", path)
      .split("/")
      .filter((part) => part !== "" && part !== ".");
    if (parts.length === 0 || parts.length > PACKAGING_LIMITS.nesting) return undefined;
    const below = ancestry(posix.dirname(from)).map((top) => resolve(top, parts.join("/")));
    const cut = parts.slice(1, -1).map((_, index) => parts.slice(index + 1).join("/"));
    return [...below, ...cut].find((each) => this.folders.has(each) || this.files.has(each));
  }

  skip(at: Place, reason: string): void {
    this.#book.gaps.push({ at, reason });
  }

  /** Whether the run can still afford that many values. */
  afford(values: number, at: Place): boolean {
    this.#left -= values;
    if (this.#left < 0)
      this.skip(at, `The kustomizations and charts expand to more than ${PACKAGING_LIMITS.values} values.`);
    return this.#left >= 0;
  }

  /** A fault of ours costs only what `work` would have given. */
  guarded<T>(home: string, work: () => readonly T[]): readonly T[] {
    try {
      return work();
    } catch (error) {
      const reason = `doctor failed while unpacking it, which is a bug in buoy: ${messageOf(error)}`;
      this.skip({ file: this.written(home) }, reason);
      return [];
    }
  }
}

export function costOf(items: readonly Item[]): number {
  return items.reduce((sum, { size }) => sum + size, 0);
}
