import { append } from "../../grouping.ts";
import { ancestry } from "../names.ts";
import type { Deployed } from "./deploy.ts";
import { kindOf, nameOf } from "./shelf.ts";

type Entry<T> = { readonly path: string; readonly value: T };

/** Finds what a name means for a document, where several clusters or applications may each define it. */
export class Nearest<T> {
  readonly #entries = new Map<string, Entry<T>[]>();
  /** By key and folder. Undefined where the folder holds different values. */
  readonly #indexes = new Map<string, Map<string, T | undefined>>();

  add(name: string, { top, home }: Deployed, value: T): void {
    append(this.#entries, `${top}\0${name}`, { path: home, value });
    append(this.#entries, name, { path: top, value });
  }

  /** The one that is deployed with it, or else the nearest by folder. Undefined if two are equally near. */
  get(name: string, { top, home }: Deployed): T | undefined {
    const own = `${top}\0${name}`;
    return this.#entries.has(own) ? this.#find(own, home) : this.#find(name, top);
  }

  #find(key: string, from: string): T | undefined {
    const index = this.#indexes.get(key) ?? new Map<string, T | undefined>();
    if (!this.#indexes.has(key))
      for (const { path, value } of this.#entries.get(key) ?? [])
        for (const folder of [...ancestry(path), ""])
          index.set(folder, !index.has(folder) || index.get(folder) === value ? value : undefined);
    this.#indexes.set(key, index);
    return index.get(ancestry(from).find((folder) => index.has(folder)) ?? "");
  }
}

/** The objects that others refer to, under `Kind/name`. */
export function referable(items: readonly Deployed[]): Nearest<Deployed> {
  const objects = new Nearest<Deployed>();
  for (const item of items)
    if (/^(?:ConfigMap|Secret|OCIRepository|HelmChart|HelmChartConfig)$/.test(kindOf(item)))
      objects.add(`${kindOf(item)}/${nameOf(item)}`, item, item);
  return objects;
}
