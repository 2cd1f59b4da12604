import { ApiError } from "../kube/api-error.ts";
import type { KubeClient } from "../kube/client.ts";
import type { Problem } from "../plan/services/types.ts";
import { type Edit, requestFor } from "./edit.ts";
import type { StoredService } from "./read/service.ts";

/** Well under the client's own limit, which leaves room for the Leases. */
const AT_ONCE = 8;
const TIMEOUT_MS = 4000;
/** How long to wait for the watch to show a newer Service before writing the old one again. */
const WAIT_MS = { written: 5000, conflict: 1000, outage: 1000, firstRefusal: 1000, lastRefusal: 15_000 };

export interface Write {
  readonly service: StoredService;
  readonly edit: Edit;
  /** Asked again just before it is sent. */
  isAllowed(): boolean;
  onWritten?(): void;
}

interface Rest {
  readonly version: string;
  readonly until: number;
  readonly refusals: number;
  readonly problem?: Problem;
}

/** Writes Services a few at a time. A Service that the API refuses holds up no other. */
export class Writer {
  readonly #client: KubeClient;
  readonly #onDue: () => void;
  readonly #rests = new Map<string, Rest>();
  readonly #flying = new Map<string, Promise<void>>();
  #queue: Write[] = [];
  #pausedUntil = 0;
  #timer: NodeJS.Timeout | undefined;

  /** `onDue`: something that was put off may be tried again. */
  constructor(client: KubeClient, onDue: () => void) {
    this.#client = client;
    this.#onDue = onDue;
  }

  get isBusy(): boolean {
    return this.#flying.size > 0;
  }

  refusalOf(key: string): Problem | undefined {
    return this.#rests.get(key)?.problem;
  }

  get problem(): Problem | undefined {
    for (const { problem } of this.#rests.values()) if (problem) return problem;
    return undefined;
  }

  /** Replaces whatever has not been sent yet. */
  want(writes: readonly Write[]): void {
    const now = performance.now();
    const wanted = new Set(writes.map(({ service }) => service.key));
    for (const key of this.#rests.keys()) if (!wanted.has(key)) this.#rests.delete(key);
    let dueAt = Number.POSITIVE_INFINITY;
    this.#queue = writes.filter(({ service: { key, version } }) => {
      const rest = this.#rests.get(key);
      const until = Math.max(rest?.version === version ? rest.until : 0, this.#pausedUntil);
      if (until > now) dueAt = Math.min(dueAt, until);
      return until <= now && !this.#flying.has(key);
    });
    // Taken from the end: Services that wait for an address go first, the oldest of them before the rest.
    this.#queue.reverse().sort((a, b) => Number(a.edit.ingress !== undefined) - Number(b.edit.ingress !== undefined));
    clearTimeout(this.#timer);
    if (Number.isFinite(dueAt)) this.#timer = setTimeout(this.#onDue, dueAt - now + 1);
    this.#pump();
  }

  /** Sends nothing more, and waits for what is under way. */
  async finish(): Promise<void> {
    this.want([]);
    await Promise.all(this.#flying.values());
  }

  #pump(): void {
    while (this.#flying.size < AT_ONCE) {
      const write = this.#queue.pop();
      if (!write) return;
      if (!write.isAllowed()) continue;
      const { key } = write.service;
      const flight = this.#send(write).finally(() => {
        this.#flying.delete(key);
        this.#pump();
        this.#onDue();
      });
      this.#flying.set(key, flight);
    }
  }

  async #send({ service, edit, onWritten }: Write): Promise<void> {
    const { key, version } = service;
    const rest = (ms: number, more: Partial<Rest> = {}): unknown =>
      this.#rests.set(key, { version, until: performance.now() + ms, refusals: 0, ...more });
    try {
      await this.#client.request({ method: "PUT", ...requestFor(service, edit), timeoutMs: TIMEOUT_MS });
      rest(WAIT_MS.written);
      onWritten?.();
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      const { status } = error;
      if (status === 409 || status === 404) return void rest(WAIT_MS.conflict);
      const refusals = (this.#rests.get(key)?.refusals ?? 0) + 1;
      const problem = {
        id: "write-refused",
        message: `cannot write the Service ${key}: ${error.message}`,
        fix: error.fix,
      };
      const isOutage = status === undefined || status === 401 || status === 429 || status > 500;
      if (isOutage) {
        this.#pausedUntil = performance.now() + WAIT_MS.outage;
        this.#queue = [];
      } else rest(Math.min(WAIT_MS.lastRefusal, WAIT_MS.firstRefusal * 2 ** (refusals - 1)), { refusals, problem });
    }
  }
}
