import type { ApiError } from "../kube/api-error.ts";
import type { KubeClient } from "../kube/client.ts";
import { type FollowOptions, follow } from "../kube/follow.ts";
import type { Problem } from "../plan/services/types.ts";

const TIMING = { lastRetryMs: 2000, lastRefusedRetryMs: 12_000 };

export interface SourceOptions<T>
  extends Pick<FollowOptions<T>, "path" | "labelSelector" | "fieldSelector" | "pick" | "matters"> {
  /** In the plural, for messages. */
  readonly what: string;
  onChange(): void;
}

/** One collection, as last heard. Through an outage or a refusal its items stand. */
export class Source<T> {
  items: ReadonlyMap<string, T> = new Map();
  /** Counts the changes of `items`. */
  revision = 0;
  /** Counts the times that `items` was replaced as a whole. */
  lists = 0;
  error: ApiError | undefined;
  readonly #client: KubeClient;
  readonly #options: SourceOptions<T>;
  #ending: AbortController | undefined;
  #running: Promise<unknown> = Promise.resolve();
  #isListed = false;

  constructor(client: KubeClient, options: SourceOptions<T>) {
    this.#client = client;
    this.#options = options;
  }

  get isStarted(): boolean {
    return this.#ending !== undefined;
  }

  /** It has been listed since it was last started. */
  get isListed(): boolean {
    return this.#isListed;
  }

  get isRefused(): boolean {
    return this.error?.status === 403 || this.error?.status === 404;
  }

  /** It has been listed, or is known not to be there or not to be allowed. */
  get isSettled(): boolean {
    return this.#isListed || this.isRefused;
  }

  get problem(): Problem | undefined {
    const { error } = this;
    const stale = this.revision > 0 ? ", so what buoy knows of them may be stale" : "";
    return (
      error && {
        id: "api-unavailable",
        message: `cannot follow ${this.#options.what}${stale}: ${error.message}`,
        fix: error.fix,
      }
    );
  }

  /** Lists afresh, also if it is running. */
  start(): void {
    const { onChange } = this.#options;
    this.#ending?.abort();
    this.#ending = new AbortController();
    this.#isListed = false;
    if (this.isRefused) this.error = undefined;
    const following = follow(this.#client, {
      ...this.#options,
      signal: this.#ending.signal,
      timing: TIMING,
      onChange: (items) => {
        if (!this.#isListed) this.error = undefined;
        if (items !== this.items) this.lists++;
        this.items = items;
        this.revision++;
        this.#isListed = true;
        onChange();
      },
      onProblem: (error) => {
        this.error = error;
        onChange();
      },
    });
    this.#running = Promise.all([this.#running, following]).then(() => {});
  }

  async stop(): Promise<void> {
    this.#ending?.abort();
    this.#ending = undefined;
    this.#isListed = false;
    this.error = undefined;
    await this.#running;
  }
}
