import type { Log } from "../base/log.ts";
import { ApiError } from "../kube/api-error.ts";
import type { ApiRequest, KubeClient } from "../kube/client.ts";
import type { Problem } from "../plan/services/types.ts";
import type { StoredService } from "./read/service.ts";
import { CONDITION, conditionFor } from "./records.ts";

/** A new Service has no endpoints for a moment, which is not worth an Event. */
const LASTING_MS = 1000;
const MAX_QUEUED = 2000;
const AT_ONCE = 4;
const FORBIDDEN_PAUSE_MS = 600_000;

interface Trouble {
  readonly message: string;
  readonly since: number;
  isTold: boolean;
}

export interface Notice {
  readonly type: "Normal" | "Warning";
  readonly reason: string;
  readonly message: string;
}

export function eventRequest(
  { name, namespace, uid }: StoredService,
  node: string,
  { type, reason, message }: Notice,
): Pick<ApiRequest, "method" | "path" | "body"> {
  const now = new Date().toISOString().replace(/\.\d+Z$/, "Z");
  const body = {
    apiVersion: "v1",
    kind: "Event",
    metadata: { generateName: `${name}.`, namespace },
    involvedObject: { apiVersion: "v1", kind: "Service", name, namespace, uid },
    type,
    reason,
    message,
    source: { component: "buoy", host: node },
    firstTimestamp: now,
    lastTimestamp: now,
    count: 1,
  };
  return { method: "POST", path: `/api/v1/namespaces/${namespace}/events`, body };
}

/** Tells of each Service's lasting problems, and of their end, in the log and as Events. */
export class Reporter {
  /** When to call `review` again even if nothing changes. */
  wakeAt = Number.POSITIVE_INFINITY;
  readonly #client: KubeClient;
  readonly #node: string;
  readonly #log: Log;
  #troubles: Map<string, Trouble> | undefined;
  #queued = 0;
  readonly #lanes = new Map<number, Promise<void>>();
  #forbiddenUntil = 0;

  constructor(client: KubeClient, node: string, log: Log) {
    this.#client = client;
    this.#node = node;
    this.#log = log;
  }

  review(problems: Iterable<readonly [StoredService, Problem | undefined]>, now: number): void {
    const troubles = new Map<string, Trouble>();
    this.wakeAt = Number.POSITIVE_INFINITY;
    for (const [service, problem] of problems) {
      const known = this.#troubles?.get(service.uid);
      if (!problem) {
        if (known?.isTold) this.#tell(service, undefined);
        continue;
      }
      const { message } = conditionFor(problem);
      // The placer before us has told of what the Service says already.
      const isOld =
        !this.#troubles &&
        [CONDITION.ready, CONDITION.allocated].some((type) => service.conditions.get(type)?.message === message);
      const trouble = known?.message === message ? known : { message, since: now, isTold: isOld };
      troubles.set(service.uid, trouble);
      if (trouble.isTold) continue;
      trouble.isTold = now >= trouble.since + LASTING_MS;
      if (trouble.isTold) this.#tell(service, problem);
      else this.wakeAt = Math.min(this.wakeAt, trouble.since + LASTING_MS);
    }
    this.#troubles = troubles;
  }

  #tell(service: StoredService, problem: Problem | undefined): void {
    if (problem)
      this.#log("warn", `Service ${service.key}: ${problem.message}`, { reason: problem.id, fix: problem.fix });
    else this.#log("info", `Service ${service.key} is served again`);
    if (this.#queued >= MAX_QUEUED) return;
    this.#queued++;
    // One Service keeps to one lane, so that its Events stay in order.
    const lane = service.uid.charCodeAt(1) % AT_ONCE;
    const before = this.#lanes.get(lane) ?? Promise.resolve();
    this.#lanes.set(
      lane,
      before.then(() => this.#post(service, problem)).finally(() => this.#queued--),
    );
  }

  /** Events are a courtesy: installers do not grant kube-vip the right, and a lost one is not sent again. */
  async #post(service: StoredService, problem: Problem | undefined): Promise<void> {
    if (performance.now() < this.#forbiddenUntil) return;
    const notice: Notice = { ...conditionFor(problem), type: problem ? "Warning" : "Normal" };
    try {
      await this.#client.request({ ...eventRequest(service, this.#node, notice), timeoutMs: 3000 });
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      // A namespace that is being deleted refuses too, with a cause.
      if (error.status === 403 && error.causes.length === 0)
        this.#forbiddenUntil = performance.now() + FORBIDDEN_PAUSE_MS;
    }
  }
}
