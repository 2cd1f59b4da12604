import { fields, text } from "../base/json.ts";
import { ApiError, statusError, unusableAnswer } from "./api-error.ts";
import type { KubeClient } from "./client.ts";
import { follow, logProblems } from "./follow.ts";

export interface LeaseObject {
  /** The resourceVersion. */
  readonly version: string;
  /** Empty when the Lease is free. */
  readonly holder: string;
  readonly durationSeconds: number;
  readonly acquireTime?: string;
  readonly renewTime?: string;
  readonly transitions: number;
  /** All of them, other writers' too. */
  readonly annotations: Record<string, string>;
  readonly raw: unknown;
}

/** One Lease. It uses only verbs that installers grant kube-vip: no patch and no delete. */
export class LeaseApi {
  readonly #client: KubeClient;
  readonly #namespace: string;
  readonly #name: string;
  readonly #collection: string;
  readonly #path: string;

  constructor(client: KubeClient, namespace: string, name: string) {
    this.#client = client;
    this.#namespace = namespace;
    this.#name = name;
    this.#collection = `/apis/coordination.k8s.io/v1/namespaces/${encodeURIComponent(namespace)}/leases`;
    this.#path = `${this.#collection}/${encodeURIComponent(name)}`;
  }

  /** Undefined if the Lease does not exist. */
  async read(timeoutMs: number, signal?: AbortSignal): Promise<LeaseObject | undefined> {
    try {
      return toLease(await this.#client.request({ method: "GET", path: this.#path, timeoutMs, signal }));
    } catch (error) {
      if (error instanceof ApiError && error.status === 404) return undefined;
      throw error;
    }
  }

  /**
   * Replaces `base`, or creates the Lease. Rejects with status 409 if it is no longer as `base` says; that, like a
   * time-out, can also follow a write of our own whose answer was lost. `next.annotations` replace those of `base`.
   */
  async write(
    base: LeaseObject | undefined,
    next: Omit<LeaseObject, "version" | "raw">,
    timeoutMs: number,
    signal?: AbortSignal,
  ): Promise<LeaseObject> {
    const raw = fields(base?.raw);
    const body = {
      ...raw,
      apiVersion: "coordination.k8s.io/v1",
      kind: "Lease",
      metadata: {
        ...fields(raw.metadata),
        name: this.#name,
        namespace: this.#namespace,
        resourceVersion: base?.version,
        annotations: next.annotations,
        // Most of the object's size. The server keeps its own copy when they are left out.
        managedFields: undefined,
      },
      spec: {
        ...fields(raw.spec),
        holderIdentity: next.holder,
        leaseDurationSeconds: next.durationSeconds,
        acquireTime: next.acquireTime,
        renewTime: next.renewTime,
        leaseTransitions: next.transitions,
      },
    };
    const [method, path] = base ? (["PUT", this.#path] as const) : (["POST", this.#collection] as const);
    try {
      return toLease(await this.#client.request({ method, path, body, timeoutMs, signal }));
    } catch (error) {
      // Losing to a deletion is a lost race like any other.
      if (base && error instanceof ApiError && error.status === 404) throw statusError(409, undefined, method, path);
      throw error;
    }
  }

  /** Reports the Lease as first found, then each new version, until `signal` fires. */
  follow(onChange: (lease: LeaseObject | undefined) => void, signal: AbortSignal): Promise<void> {
    const key = `${this.#namespace}/${this.#name}`;
    let reported: string | undefined;
    return follow(this.#client, {
      path: this.#collection,
      fieldSelector: `metadata.name=${this.#name}`,
      pick: toLease,
      onChange: (items) => {
        const lease = items.get(key);
        const version = lease?.version ?? "";
        if (version === reported) return;
        reported = version;
        onChange(lease);
      },
      onProblem: logProblems(this.#client, `the Lease ${key}`),
      signal,
    });
  }
}

export function toLease(raw: unknown): LeaseObject {
  const metadata = fields(fields(raw).metadata);
  const spec = fields(fields(raw).spec);
  const version = text(metadata.resourceVersion);
  // An update with no version would overwrite whatever is there.
  if (version === undefined) throw unusableAnswer("a Lease without a resourceVersion");
  const count = (value: unknown): number => (typeof value === "number" ? value : 0);
  const annotations = Object.entries(fields(metadata.annotations));
  return {
    version,
    holder: text(spec.holderIdentity) ?? "",
    durationSeconds: count(spec.leaseDurationSeconds),
    acquireTime: text(spec.acquireTime),
    renewTime: text(spec.renewTime),
    transitions: count(spec.leaseTransitions),
    annotations: Object.fromEntries(annotations.map(([name, value]) => [name, text(value) ?? ""])),
    raw,
  };
}

/** A MicroTime. The API server refuses any number of fraction digits but six. */
export function microTime(epochMs: number): string {
  const whole = Math.floor(epochMs);
  const micros = String(Math.floor((epochMs - whole) * 1000)).padStart(3, "0");
  return `${new Date(whole).toISOString().slice(0, -1)}${micros}Z`;
}
