import { type Fields, fields, list, text } from "../../base/json.ts";
import { ApiError } from "../../kube/api-error.ts";
import type { ReadOnlyApi } from "../../kube/read-only.ts";
import type { Notes } from "../read/notes.ts";
import { ourFault } from "../read/notes.ts";
import { objectOf } from "../read/reader.ts";
import { programOf, readRunning } from "../read/running.ts";
import { Tree } from "../text/tree.ts";
import type { Collection } from "./discovery.ts";

const MAX_OBJECTS = 20_000;
const SYSTEM = "kube-system";
const CNI_IMAGE = /cilium|calico|flannel|kube-proxy/;
const SELECTORS: ReadonlyMap<string, string> = new Map([
  ["Pod", "status.phase!=Succeeded,status.phase!=Failed"],
  ["Event", "involvedObject.kind=Service,type=Warning"],
  ["Lease", "metadata.namespace!=kube-node-lease"],
  ["ConfigMap", "metadata.name!=kube-root-ca.crt"],
]);

interface Query {
  readonly namespace?: string;
  readonly selector?: string;
}

/** Lists collections and hands each object to the readers. No more than a page is held at a time. */
export class Lister {
  /** The resourceVersion of each Service of type LoadBalancer, by `namespace/name`. */
  readonly balancers = new Map<string, unknown>();
  /** Whether any list has been allowed. */
  hasListed = false;
  readonly #api: ReadOnlyApi;
  readonly #notes: Notes;
  /** Where the programs that doctor knows keep their ConfigMaps. Others are large, and none of its business. */
  readonly #homes = new Set([SYSTEM]);

  constructor(api: ReadOnlyApi, notes: Notes) {
    this.#api = api;
    this.#notes = notes;
  }

  /** Resolves to what kept it from reading every object, if anything did. */
  async read(collection: Collection): Promise<ApiError | undefined> {
    const { kind, isNamespaced } = collection;
    if (kind === "ConfigMap")
      return this.#attempt(
        collection,
        [...this.#homes].map((namespace) => ({ namespace })),
      );
    // The announcers' Pods come first, so that the limit does not cut them off.
    if (kind === "Pod")
      return this.#attempt(collection, [{ namespace: SYSTEM }, { selector: `metadata.namespace!=${SYSTEM}` }]);
    const error = await this.#attempt(collection, [{}]);
    if (error?.status === 403 && isNamespaced) await this.#attempt(collection, [{ namespace: SYSTEM }]);
    return error;
  }

  async #attempt(collection: Collection, queries: readonly Query[]): Promise<ApiError | undefined> {
    const { base, resource, kind } = collection;
    let failure: ApiError | undefined;
    let count = 0;
    for (const { namespace, selector } of queries) {
      const path = `${base}${namespace ? `/namespaces/${encodeURIComponent(namespace)}` : ""}/${resource}`;
      try {
        for await (const item of this.#api.items(path, [SELECTORS.get(kind), selector].filter(Boolean).join(","))) {
          this.hasListed = true;
          if (++count > MAX_OBJECTS) return new ApiError("status", `there are more than ${MAX_OBJECTS}`, { fix: "" });
          this.#take(collection, item);
        }
        this.hasListed = true;
      } catch (error) {
        if (!(error instanceof ApiError)) throw error;
        if (error.status !== 403) return error;
        failure = error;
      }
    }
    return failure;
  }

  #take({ apiVersion, kind }: Collection, item: Fields): void {
    const metadata = fields(item.metadata);
    const spec = fields(item.spec);
    const isBalancer = kind === "Service" && spec.type === "LoadBalancer";
    if (isBalancer) this.balancers.set(keyOf(item), metadata.resourceVersion);
    if (kind === "Pod") this.#noteHomes(text(metadata.namespace), list(spec.containers).map(fields));
    const slim = isBalancer ? metadata : { ...metadata, managedFields: undefined };
    const at = { object: `${kind} ${keyOf(item)}` };
    try {
      const tree = Tree.of({ ...item, apiVersion, kind, metadata: slim }, at);
      this.#notes.embed(tree);
      readRunning(objectOf(tree), this.#notes);
    } catch (error) {
      this.#notes.skip(at, ourFault(error));
    }
  }

  #noteHomes(namespace: string | undefined, containers: readonly Fields[]): void {
    for (const { image, env } of containers) {
      if (!programOf(text(image) ?? "") && !CNI_IMAGE.test(text(image) ?? "")) continue;
      const pools = list(env).find((each) => fields(each).name === "KUBEVIP_NAMESPACE");
      for (const home of [namespace, text(fields(pools).value)]) if (home) this.#homes.add(home);
    }
  }
}

/** `namespace/name`, or the name alone. */
export function keyOf({ metadata }: Fields): string {
  const { namespace, name } = fields(metadata);
  return [text(namespace), text(name)].filter(Boolean).join("/");
}
