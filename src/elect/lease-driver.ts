import { messageOf } from "../base/errors.ts";
import type { KubernetesElection } from "../config/settings.ts";
import { ApiError } from "../kube/api-error.ts";
import { type LeaseApi, type LeaseObject, microTime } from "../kube/lease.ts";
import type { Explanation } from "../plan/ownership/explain.ts";
import type { LeaseRecord, LeaseRequest, LeaseResult } from "../plan/ownership/types.ts";
import { heldFor, holderAnnotation, notesText, readNotes, withNotes, writtenByBuoy } from "./annotations.ts";
import type { AddressStatus } from "./status.ts";

/** Requests overlap, so a hung one delays nothing; this only bounds how many are open. */
const TIMEOUT_MS = 3000;

export interface LeaseDriverOptions {
  readonly api: LeaseApi;
  readonly node: string;
  readonly vips: readonly string[];
  readonly election: KubernetesElection;
  status(): readonly AddressStatus[];
}

/** Whoever has the last word on the holder. */
export interface Authority {
  readonly problem: Explanation | undefined;
  perform(request: LeaseRequest): Promise<LeaseResult>;
  /** Calls `onNews` when the record changes by more than a renewal, until `signal` fires. */
  watch(onNews: () => void, signal: AbortSignal): Promise<void>;
}

/** Carries out the state machine's Lease requests, writing the fields as client-go does. */
export class LeaseDriver implements Authority {
  readonly #options: LeaseDriverOptions;
  readonly #objects = new WeakMap<LeaseRecord, LeaseObject>();
  /** Reads can succeed while writes are refused. */
  readonly #problems: { read?: Explanation; write?: Explanation } = {};
  #othersRenewal: { readonly time: string | undefined; readonly seenAt: number } | undefined;
  #succeededAt = Number.NEGATIVE_INFINITY;

  constructor(options: LeaseDriverOptions) {
    this.#options = options;
  }

  get problem(): Explanation | undefined {
    return this.#problems.read ?? this.#problems.write;
  }

  /** Never rejects. */
  async perform(request: LeaseRequest): Promise<LeaseResult> {
    try {
      const lease = await (request.action === "read" ? this.#options.api.read(TIMEOUT_MS) : this.#write(request));
      this.#succeededAt = Math.max(this.#succeededAt, request.sentAt);
      const inUse = lease && this.#inUseElsewhere(lease);
      if (inUse) {
        this.#problems.read = inUse;
        return { outcome: "failed" };
      }
      const record = lease && this.#recordOf(lease);
      if (request.action !== "read" || (lease && lease.holder !== this.#options.node && lease.holder !== ""))
        delete this.#problems.write;
      delete this.#problems.read;
      return { outcome: "ok", record };
    } catch (error) {
      if (error instanceof ApiError && error.status === 409) return { outcome: "conflict" };
      if (request.sentAt > this.#succeededAt) {
        const fix = error instanceof ApiError ? error.fix : undefined;
        const refused = request.action !== "read" && error instanceof ApiError && (error.status ?? 500) < 500;
        this.#problems[refused ? "write" : "read"] = {
          id: "lease-unavailable",
          message: `cannot use the Lease: ${messageOf(error)}`,
          fix,
        };
      }
      return { outcome: "failed" };
    }
  }

  /** Calls `onNews` when the Lease changes by more than a renewal, so that a release is acted on at once. */
  watch(onNews: () => void, signal: AbortSignal): Promise<void> {
    let known: string | undefined;
    return this.#options.api.follow((lease) => {
      const gist = lease ? `${lease.holder} ${notesText(lease)}` : "";
      if (gist !== known) onNews();
      known = gist;
    }, signal);
  }

  /** Two groups on the same nodes have the same identities, and would pass one Lease back and forth without end. */
  #inUseElsewhere(lease: LeaseObject): Explanation | undefined {
    const addresses = heldFor(lease);
    if (!addresses || addresses.some((address) => this.#options.vips.includes(address))) return undefined;
    const now = performance.now();
    if (!this.#othersRenewal || this.#othersRenewal.time !== lease.renewTime)
      this.#othersRenewal = { time: lease.renewTime, seenAt: now };
    if (now - this.#othersRenewal.seenAt > lease.durationSeconds * 1000) return undefined;
    return {
      id: "lease-shared",
      message: `the Lease is in use for ${addresses.join(" and ")}`,
      fix: "Give each VIP its own --lease-name.",
    };
  }

  #write({ action, base, heir, notes }: Exclude<LeaseRequest, { action: "read" }>): Promise<LeaseObject> {
    const { api, node, election, status } = this.#options;
    const before = base && this.#objects.get(base);
    const annotations = withNotes(before?.annotations ?? {}, notes);
    const now = microTime(Date.now());
    const transitions = before?.transitions ?? 0;
    if (before && action === "note") return api.write(before, { ...before, annotations }, TIMEOUT_MS);
    const holder = action === "hold" ? node : heir;
    if (holder === undefined) {
      return api.write(
        before,
        { holder: "", durationSeconds: 1, acquireTime: now, renewTime: now, transitions, annotations },
        TIMEOUT_MS,
      );
    }
    const renews = before?.holder === holder;
    const next = {
      holder,
      durationSeconds: election.leaseSeconds,
      acquireTime: renews ? before.acquireTime : now,
      renewTime: now,
      transitions: transitions + Number(before !== undefined && !renews),
      annotations: { ...election.leaseAnnotations, ...annotations, ...holderAnnotation(now, status()) },
    };
    return api.write(before, next, TIMEOUT_MS);
  }

  #recordOf(lease: LeaseObject): LeaseRecord {
    const { version, holder, durationSeconds } = lease;
    const stamp = JSON.stringify([holder, durationSeconds, lease.acquireTime, lease.renewTime, lease.transitions]);
    const record = { version, holder, durationSeconds, stamp, byBuoy: writtenByBuoy(lease), notes: readNotes(lease) };
    this.#objects.set(record, lease);
    return record;
  }
}
