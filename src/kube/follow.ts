import { setImmediate as yieldToLoop } from "node:timers/promises";
import { messageOf } from "../base/errors.ts";
import { type Fields, fields, list, parseJson, text } from "../base/json.ts";
import { ApiError, statusError, unusableAnswer } from "./api-error.ts";
import type { KubeClient } from "./client.ts";
import { LineSplitter } from "./lines.ts";
import { pause } from "./waiting.ts";

/** Parsing a page of this size holds up the event loop for a few milliseconds only. */
const PAGE_SIZE = 500;

const EVENTS: readonly unknown[] = ["ADDED", "MODIFIED", "DELETED", "BOOKMARK"];

const TIMING = {
  requestMs: 10_000,
  /** The server is asked to end each watch after 1 to 1.5 times this. One that outlives that has gone silent. */
  watchSeconds: 30,
  graceMs: 5000,
  /** A watch fails with a 200 and then an error, so only one that has lasted this long is known to work. */
  settleMs: 1000,
  firstRetryMs: 100,
  lastRetryMs: 5000,
  /** For a collection that has never been there, or never been allowed: a CRD that is not installed, say. */
  lastRefusedRetryMs: 0,
  /** After etcd is restored from a backup, a watch from a version in its future stays empty and reports no error. */
  relistAfterQuietMs: 600_000,
};

export interface FollowOptions<T> {
  /** A collection, such as `/api/v1/nodes`. */
  readonly path: string;
  readonly labelSelector?: string;
  readonly fieldSelector?: string;
  /** Keeps only what is needed of an object. */
  readonly pick?: (raw: Fields) => T;
  /** Whether an event is worth `onChange`. Its item is stored either way. */
  matters?(before: T | undefined, after: T | undefined): boolean;
  /** After each list and each change. Keys are `namespace/name`, or the bare name. The map changes later on. */
  readonly onChange: (items: ReadonlyMap<string, T>) => void;
  /** When the problem changes; undefined when it is over. Meanwhile the last items stand, and may be stale. */
  readonly onProblem: (error: ApiError | undefined) => void;
  readonly signal: AbortSignal;
  readonly timing?: Partial<typeof TIMING>;
}

/** Keeps a copy of a collection until `signal` fires, and then resolves. */
export function follow<T = Fields>(client: KubeClient, options: FollowOptions<T>): Promise<void> {
  return new Follower(client, options).run();
}

/** An `onProblem` for a watch that buoy can do without. An outage is already reported by whoever needs the API. */
export function logProblems(client: KubeClient, what: string): (error: ApiError | undefined) => void {
  let warned = false;
  return (error) => {
    if (error === undefined) {
      client.log(warned ? "info" : "debug", `following ${what} again`);
      warned = false;
      return;
    }
    const forbidden = error.status === 403;
    const fix = forbidden ? `${error.fix} An API server that is starting refuses everyone for a moment.` : error.fix;
    warned ||= forbidden;
    client.log(forbidden ? "warn" : "debug", `cannot follow ${what}: ${error.message}`, { fix });
  };
}

class Follower<T> {
  readonly #client: KubeClient;
  readonly #options: FollowOptions<T>;
  readonly #timing: typeof TIMING;
  #items = new Map<string, T>();
  /** Undefined when a list is due. */
  #version: string | undefined;
  #heardAt = 0;
  /** Attempts since a watch last worked. */
  #attempts = 0;
  #problem: string | undefined;
  #bug: string | undefined;

  constructor(client: KubeClient, options: FollowOptions<T>) {
    this.#client = client;
    this.#options = options;
    this.#timing = { ...TIMING, ...options.timing };
  }

  async run(): Promise<void> {
    const { signal } = this.#options;
    while (!signal.aborted) {
      this.#attempts++;
      let { lastRetryMs } = this.#timing;
      try {
        this.#version ??= await this.#list();
        await this.#watch(this.#version);
        if (performance.now() - this.#heardAt > this.#timing.relistAfterQuietMs) this.#version = undefined;
        if (this.#attempts === 0) continue;
      } catch (error) {
        if (signal.aborted) return;
        if (!(error instanceof ApiError)) throw error;
        if (this.#heardAt === 0 && (error.status === 403 || error.status === 404))
          lastRetryMs = Math.max(lastRetryMs, this.#timing.lastRefusedRetryMs);
        const outdated = isOutdated(error);
        // After an answer that we could not read, only a list can tell what we missed.
        if (outdated || (error.kind === "status" && error.status === undefined)) this.#version = undefined;
        // Being outdated once or twice is routine, and so is one watch cut off by a proxy or a restart.
        if (this.#attempts > (outdated ? 3 : 0) || (error.kind === "status" && !outdated)) this.#report(error);
      }
      const ceiling = Math.min(lastRetryMs, this.#timing.firstRetryMs * 2 ** this.#attempts);
      await pause(ceiling * (0.5 + Math.random() / 2), signal);
    }
  }

  /** Names no version, so that a server whose cache is behind cannot take us back in time. */
  async #list(): Promise<string> {
    const { signal } = this.#options;
    const items = new Map<string, T>();
    let next: string | undefined;
    for (;;) {
      const path = this.#path({ limit: String(PAGE_SIZE), continue: next });
      const page = await this.#client.request<Fields>({
        method: "GET",
        path,
        timeoutMs: this.#timing.requestMs,
        signal,
      });
      const version = text(fields(page.metadata).resourceVersion);
      const previous = next;
      next = text(fields(page.metadata).continue);
      const isList = page.items === null || Array.isArray(page.items);
      if (!isList || !version || (next && next === previous)) throw unusableAnswer("a malformed list");
      for (const item of list(page.items)) this.#store(items, fields(item));
      if (next === undefined) {
        this.#items = items;
        this.#heardAt = performance.now();
        this.#publish();
        return version;
      }
      await yieldToLoop();
    }
  }

  async #watch(resourceVersion: string): Promise<void> {
    const { requestMs, watchSeconds, graceMs, settleMs } = this.#timing;
    const seconds = Math.floor(watchSeconds * (1 + Math.random() / 2));
    const query = { watch: "true", resourceVersion, allowWatchBookmarks: "true", timeoutSeconds: String(seconds) };
    const path = this.#path(query);
    let lines = new LineSplitter();
    let settling: NodeJS.Timeout | undefined;
    const onOpen = (): void => {
      lines = new LineSplitter();
      clearTimeout(settling);
      settling = setTimeout(() => {
        this.#attempts = 0;
        this.#report(undefined);
      }, settleMs);
    };
    const onData = (chunk: Buffer): void => {
      let changed = false;
      try {
        for (const line of lines.push(chunk)) changed = this.#apply(fields(parseJson(line)), path) || changed;
      } finally {
        if (changed) this.#publish();
      }
    };
    try {
      const sink = { lifetimeMs: seconds * 1000 + graceMs, onOpen, onData };
      await this.#client.stream(path, requestMs, sink, this.#options.signal);
    } finally {
      clearTimeout(settling);
    }
  }

  /** True if the items changed in a way that matters. */
  #apply(event: Fields, path: string): boolean {
    const object = fields(event.object);
    if (event.type === "ERROR" && typeof object.code === "number") throw statusError(object.code, object, "GET", path);
    const version = text(fields(object.metadata).resourceVersion);
    if (version === undefined) throw unusableAnswer("a malformed watch event");
    if (!EVENTS.includes(event.type)) throw unusableAnswer("a malformed watch event");
    const key = event.type === "BOOKMARK" ? undefined : keyOf(object);
    this.#version = version;
    this.#heardAt = performance.now();
    if (key === undefined) return false;
    const before = this.#items.get(key);
    if (event.type === "DELETED") this.#items.delete(key);
    else this.#store(this.#items, object);
    return this.#options.matters?.(before, this.#items.get(key)) ?? true;
  }

  #store(items: Map<string, T>, object: Fields): void {
    const key = keyOf(object);
    const { pick } = this.#options;
    // An object that `pick` cannot read still exists, so it keeps its last value.
    if (this.#items.has(key)) items.set(key, this.#items.get(key) as T);
    this.#guard(() => items.set(key, pick ? pick(object) : (object as T)));
  }

  #publish(): void {
    if (!this.#options.signal.aborted) this.#guard(() => this.#options.onChange(this.#items));
  }

  #report(error: ApiError | undefined): void {
    if (error?.message === this.#problem) return;
    this.#problem = error?.message;
    this.#guard(() => this.#options.onProblem(error));
  }

  #guard(callback: () => void): void {
    try {
      callback();
    } catch (error) {
      if (messageOf(error) === this.#bug) return;
      this.#bug = messageOf(error);
      const stack = error instanceof Error ? error.stack : undefined;
      this.#client.log("error", `cannot handle a change of ${this.#options.path}: ${this.#bug}`, { stack });
    }
  }

  #path(query: Readonly<Record<string, string | undefined>>): string {
    const { path, labelSelector, fieldSelector } = this.#options;
    const search = new URLSearchParams();
    for (const [name, value] of Object.entries({ labelSelector, fieldSelector, ...query })) {
      if (value) search.set(name, value);
    }
    return `${path}?${search}`;
  }
}

function keyOf(object: Fields): string {
  const { name, namespace } = fields(object.metadata);
  if (typeof name !== "string") throw unusableAnswer("an object without a name");
  return text(namespace) ? `${namespace}/${name}` : name;
}

/** The server no longer has our version, or does not have it yet. */
function isOutdated({ status, causes, detail }: ApiError): boolean {
  return (
    status === 410 || causes.includes("ResourceVersionTooLarge") || /Too large resource version/.test(detail ?? "")
  );
}
