import { posix } from "node:path";
import { Tree } from "../../text/tree.ts";
import { ancestry } from "../names.ts";
import { textAt } from "./branches.ts";
import { Kustomizer } from "./kustomize.ts";
import { costOf, groupOf, type Item, kindOf, nameOf, namespaceOf, PACKAGING_LIMITS, type Shelf } from "./shelf.ts";

export interface Deployed extends Item {
  /** The file of the top-most kustomization that takes it in, or else its own. */
  readonly top: string;
  /** The Flux Kustomization that applies it. */
  readonly appliedBy?: Deployed;
}

export function isFluxKustomization(item: Item): boolean {
  return kindOf(item) === "Kustomization" && groupOf(item) === "kustomize.toolkit.fluxcd.io";
}

/** Static pods, programs' own configuration and Flux's entry points are put in place by other means. */
function needsListing(item: Item): boolean {
  return nameOf(item) !== "" && kindOf(item) !== "Pod" && !isFluxKustomization(item);
}

class Deployment {
  readonly #shelf: Shelf;
  readonly #kustomizer: Kustomizer;
  readonly #contents = new Map<string, { items: readonly Item[]; homes: ReadonlySet<string> }>();
  readonly #seen = new Set<string>();

  constructor(shelf: Shelf) {
    this.#shelf = shelf;
    this.#kustomizer = new Kustomizer(shelf);
  }

  /** The files and kustomizations under a path. Flux takes all of them from a folder without a kustomization. */
  #unitsIn(path: string): string[] {
    const inside = this.#kustomizer.kustomizations.has(path) ? undefined : this.#shelf.folders.get(path);
    return inside?.flatMap((each) => this.#unitsIn(each)) ?? [path];
  }

  #itemsOf(unit: string): readonly Item[] {
    if (this.#kustomizer.kustomizations.has(unit)) return this.#kustomizer.build(unit);
    return this.#shelf.consumed.has(unit) ? [] : (this.#shelf.files.get(unit) ?? []).filter(kindOf);
  }

  /** The folder that a Flux Kustomization applies, unless that holds the Kustomization itself, as Flux's first does. */
  #targetOf(item: Item): string | undefined {
    const path = isFluxKustomization(item) ? textAt(item.branch, "spec", "path") : undefined;
    const folder = path === undefined ? undefined : this.#shelf.locate(path, item.home);
    if (folder === undefined) return undefined;
    if (!this.#contents.has(folder)) {
      const items = this.#unitsIn(folder).flatMap((unit) => this.#itemsOf(unit));
      this.#contents.set(folder, { items, homes: new Set(items.map(({ home }) => home)) });
    }
    return this.#contents.get(folder)?.homes.has(item.home) ? undefined : folder;
  }

  /** The item, and whatever it applies in turn. */
  #follow(item: Deployed, depth: number): readonly Deployed[] {
    const folder = this.#targetOf(item);
    if (folder === undefined) return [item];
    const spec = Tree.root(item.branch).get("spec");
    const { items = [] } = this.#contents.get(folder) ?? {};
    if (depth >= PACKAGING_LIMITS.nesting || !this.#shelf.afford(costOf(items), spec.at)) return [item];
    const applied = this.#shelf.guarded(item.home, () =>
      this.#kustomizer.customise(items, spec, folder, "targetNamespace"),
    );
    const scope = `${namespaceOf(item)}/${nameOf(item)}`;
    const fresh = applied.filter((each) => this.#isNew(each, item.top, nameOf(each).includes("${") ? scope : ""));
    return [item, ...fresh.flatMap((each) => this.#follow({ ...each, top: item.top, appliedBy: item }, depth + 1))];
  }

  /** An object that reaches one cluster by two ways is still one object. */
  #isNew(item: Item, top: string, scope = ""): boolean {
    const key = JSON.stringify([
      top,
      scope,
      item.home,
      item.branch.line,
      kindOf(item),
      namespaceOf(item),
      nameOf(item),
    ]);
    return this.#seen.size < this.#seen.add(key).size;
  }

  run(): Deployed[] {
    const { files, consumed } = this.#shelf;
    const { kustomizations, listed, commentedOut } = this.#kustomizer;
    const targets = new Set([...files.values()].flat().flatMap((item) => this.#targetOf(item) ?? []));
    const taken = new Set([...listed, ...[...targets].flatMap((folder) => this.#unitsIn(folder))]);
    const isOff = (path: string): boolean => ancestry(path).some((each) => commentedOut.has(each) && !taken.has(each));

    const roots: Deployed[] = [];
    for (const [folder, { home: top }] of kustomizations)
      if (!taken.has(folder) && !isOff(folder))
        for (const item of this.#kustomizer.build(folder)) if (this.#isNew(item, top)) roots.push({ ...item, top });
    for (const [top, items] of files) {
      const isBeside = kustomizations.has(posix.dirname(top));
      const isLoose = !taken.has(top) && !isOff(top);
      for (const item of consumed.has(top) ? [] : items)
        if (kindOf(item) === "" ? !listed.has(top) : isLoose && !(isBeside && needsListing(item)))
          roots.push({ ...item, top });
    }

    const deployed = roots.flatMap((item) => this.#follow(item, 0));
    const reached = new Set(deployed.map(({ home }) => home));
    for (const path of files.keys())
      if (!reached.has(path) && !consumed.has(path))
        this.#shelf.skip({ file: this.#shelf.written(path) }, "No kustomization that is in use deploys it.");
    return deployed;
  }
}

/** The documents as kustomize and Flux would apply them, before variables are filled in. */
export function deploy(shelf: Shelf): Deployed[] {
  return new Deployment(shelf).run();
}
