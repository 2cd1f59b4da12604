import { isDeepStrictEqual } from "node:util";
import { type Fields, fields } from "../../base/json.ts";
import type { Labels } from "../../base/selector.ts";
import { ApiError } from "../../kube/api-error.ts";
import type { ApiRequest, KubeClient } from "../../kube/client.ts";
import { Source } from "../source.ts";
import type { Entries, Entry } from "./statuses.ts";

/** A write that does not stick, for a rival or an older CRD, comes ever more seldom. */
const REST_MS = { first: 3000, last: 600_000, forbidden: 60_000 };

export type Send = (request: Pick<ApiRequest, "method" | "path" | "body">) => Promise<unknown>;

export interface CollectionOptions {
  readonly kind: string;
  readonly plural: string;
  readonly namespace: string;
  /** Marks the objects that buoy makes and deletes. Without it they are the operator's, and only get a status. */
  readonly mark?: Labels;
}

const isAbsent = (value: unknown): boolean => value === null || (Array.isArray(value) && value.length === 0);

function shows(stored: Fields, { status }: Entry): boolean {
  return Object.entries(status).every(
    ([key, value]) => isDeepStrictEqual(stored[key], value) || (stored[key] === undefined && isAbsent(value)),
  );
}

/** The objects of one of MetalLB's kinds, brought to what is wanted one at a time. */
export class Collection {
  readonly source: Source<Fields>;
  readonly #options: CollectionOptions;
  readonly #path: string;
  readonly #rests = new Map<string, { readonly gist: string; readonly ms: number; readonly until: number }>();
  #wanted: Entries | undefined;
  /** The revision of `source` in which nothing differed. */
  #agreedIn: number | undefined;
  #refusal: { readonly error: ApiError; readonly until: number } | undefined;

  constructor(client: KubeClient, options: CollectionOptions) {
    const { plural, namespace, mark = {} } = options;
    this.#options = options;
    this.#path = `/apis/metallb.io/v1beta1/namespaces/${namespace}/${plural}`;
    this.source = new Source(client, {
      what: plural,
      path: this.#path,
      labelSelector: Array.from(Object.entries(mark), (pair) => pair.join("=")).join(),
      pick: ({ status }) => fields(status),
      onChange: () => {},
    });
  }

  /** For the status. */
  get summary(): string {
    const error = this.source.error ?? this.#refusal?.error;
    const why = error?.status === 404 ? "the cluster has no such kind, or no status for it" : error?.message;
    return `${this.#options.kind}: ${why ? `not written, since ${why}` : `${this.#wanted?.size ?? 0} kept`}`;
  }

  want(entries: Entries): void {
    this.#wanted = entries;
    this.#agreedIn = undefined;
  }

  /** The names of those that differ, and may be written now. The old go first. */
  due(now: number): string[] {
    const [wanted, { namespace, mark }] = [this.#wanted, this.#options];
    if (!wanted || !this.source.isListed || this.source.error || now < (this.#refusal?.until ?? 0)) return [];
    if (this.#agreedIn === this.source.revision) return [];
    const present = Array.from(this.source.items.keys(), (key) => key.slice(namespace.length + 1));
    const names = new Set([...present, ...wanted.keys()]);
    for (const name of this.#rests.keys()) if (!names.has(name)) this.#rests.delete(name);
    const differing = [...names].filter((name) => {
      const [entry, stored] = [wanted.get(name), this.#stored(name)];
      return entry && stored ? !shows(stored, entry) : mark !== undefined;
    });
    if (differing.length === 0) this.#agreedIn = this.source.revision;
    return differing.filter((name) => {
      const rest = this.#rests.get(name);
      return rest?.gist !== JSON.stringify(wanted.get(name) ?? null) || now >= rest.until;
    });
  }

  /** False if the API would not have it, so that the others can wait. */
  async write(name: string, send: Send): Promise<boolean> {
    const { kind, namespace, mark } = this.#options;
    const [entry, path] = [this.#wanted?.get(name), `${this.#path}/${name}`];
    const [gist, rest] = [JSON.stringify(entry ?? null), this.#rests.get(name)];
    const ms = rest?.gist === gist ? Math.min(REST_MS.last, 2 * rest.ms) : REST_MS.first;
    this.#rests.set(name, { gist, ms, until: performance.now() + ms });
    try {
      if (mark && entry && !this.#stored(name)) {
        const metadata = { name, namespace, labels: { ...entry.labels, ...mark } };
        await send({ method: "POST", path: this.#path, body: { apiVersion: "metallb.io/v1beta1", kind, metadata } });
      }
      if (entry) await send({ method: "PATCH", path: `${path}/status`, body: { status: entry.status } });
      else if (mark) await send({ method: "DELETE", path });
      this.#refusal = undefined;
      return true;
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      // The watch was behind.
      if (error.status === 409 || (error.status === 404 && !entry)) return true;
      this.#refusal = { error, until: performance.now() + (error.status === 403 ? REST_MS.forbidden : REST_MS.first) };
      return false;
    }
  }

  #stored(name: string): Fields | undefined {
    return this.source.items.get(`${this.#options.namespace}/${name}`);
  }
}
