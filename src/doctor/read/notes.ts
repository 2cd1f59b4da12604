import { messageOf } from "../../base/errors.ts";
import { append } from "../grouping.ts";
import type { Facts, Flaw, Gap, Severity } from "../model/model.ts";
import type { Place } from "../model/setting.ts";
import type { Text } from "../text/text.ts";
import type { Tree } from "../text/tree.ts";

/** Whose facts they are. */
export type Origin =
  /** A file, which belongs to whichever cluster it lies beside. */
  | { readonly kind: "file"; readonly path: string }
  /** A cluster that an inventory at `path` declares. The files beside it belong to it. */
  | { readonly kind: "inventory"; readonly path: string; readonly name: string }
  /** A cluster that Cluster API declares. The files beside it are the management cluster's. */
  | { readonly kind: "managed"; readonly path: string; readonly name: string }
  /** The live cluster, or this host. */
  | { readonly kind: "live" };

/** Reads what is inside something else with all the readers, into the same notes. */
type Embedder = (inner: Text | Tree, notes: Notes) => void;

/** What readers write down about one origin. */
export class Notes {
  readonly origin: Origin;

  /** The objects that declare addresses. Two folders that each hold the same one are two clusters. */
  readonly objects: string[] = [];
  readonly #facts = new Map<keyof Facts, unknown[]>();
  readonly #book: Notebook;
  #count = 0;

  constructor(origin: Origin, book: Notebook) {
    this.origin = origin;
    this.#book = book;
  }

  get count(): number {
    return this.#count;
  }

  get facts(): ReadonlyMap<keyof Facts, readonly unknown[]> {
    return this.#facts;
  }

  all<Kind extends keyof Facts>(kind: Kind): readonly Facts[Kind][] {
    return (this.#facts.get(kind) ?? []) as Facts[Kind][];
  }

  add<Kind extends keyof Facts>(kind: Kind, fact: Facts[Kind]): void {
    append(this.#facts, kind, fact);
    this.#count++;
  }

  flaw(kind: Flaw["kind"], severity: Severity, at: Place, message: string, fix: string): void {
    this.add("flaws", { kind, severity, at, message, fix });
  }

  /** Lists something under `notChecked`. The reason is a sentence. */
  skip(at: Place, reason: string): void {
    this.#book.gaps.push({ at, reason });
  }

  /** The text is blanked wherever it would be printed. */
  secret(text: string | undefined): void {
    if (text) this.#book.secrets.add(text);
  }

  embed(inner: Text | Tree | undefined): void {
    if (inner) this.#book.embedder(inner, this);
  }
}

/** Everything that one run has read. */
export class Notebook {
  readonly notes: Notes[] = [];
  readonly gaps: Gap[] = [];
  readonly secrets = new Set<string>();
  /** The paths of the files that configure this host, with `--host`. */
  readonly hostFiles = new Set<string>();
  readonly embedder: Embedder;
  readonly #files = new Map<string, Notes>();

  constructor(embedder: Embedder) {
    this.embedder = embedder;
  }

  open(origin: Origin): Notes {
    const notes = new Notes(origin, this);
    this.notes.push(notes);
    return notes;
  }

  file(path: string): Notes {
    const notes = this.#files.get(path) ?? this.open({ kind: "file", path });
    this.#files.set(path, notes);
    return notes;
  }

  /** A fault of ours in one reader costs only what that reader was given. */
  guarded<T>(at: Place, read: () => T): T | undefined {
    try {
      return read();
    } catch (error) {
      this.gaps.push({ at, reason: ourFault(error) });
      return undefined;
    }
  }
}

/** Why something is not checked when a reader has thrown. */
export function ourFault(error: unknown): string {
  return `doctor failed while reading it, which is a bug in buoy: ${messageOf(error)}`;
}
