import { randomUUID } from "node:crypto";
import * as z from "zod/mini";
import { parseJson } from "../base/json.ts";
import type { EtcdElection } from "../config/etcd.ts";
import type { ElectionApi, Found } from "../etcd/election.ts";
import { EtcdError, STATUS } from "../etcd/errors.ts";
import { pause } from "../kube/waiting.ts";
import { EtcdView, type Ledger, outsiderIn, type Snapshot } from "../plan/ownership/etcd.ts";
import type { Explanation } from "../plan/ownership/explain.ts";
import type { LeaseRequest, LeaseResult } from "../plan/ownership/types.ts";
import { readNotes, withNotes } from "./annotations.ts";
import type { Authority } from "./lease-driver.ts";

const WATCH_AGAIN_MS = 1000;
/** Longer than etcd's usual settings keep history. */
const COMPACTED_WITHIN_MS = 24 * 3_600_000;

/** docs/etcd.md specifies it, and every later release has to read it. */
const RECORD = z.object({
  holder: z.string().check(z.refine((text) => Buffer.byteLength(text) <= 255)),
  seconds: z.int().check(z.minimum(1), z.maximum(3600)),
  stamp: z.string(),
  lease: z.string(),
  addresses: z.array(z.string()),
  annotations: z.record(z.string(), z.string()),
});
type Stored = z.infer<typeof RECORD>;

/** A record that somebody has damaged counts as absent. */
export const parseRecord = (text: string | undefined): Stored | undefined =>
  RECORD.safeParse(parseJson(text ?? "")).data;

export interface EtcdDriverOptions {
  readonly api: ElectionApi;
  readonly node: string;
  readonly vips: readonly string[];
  readonly election: Pick<EtcdElection, "name" | "leaseSeconds" | "retrySeconds">;
}

/** Carries out the state machine's Lease requests in an etcd election. */
export class EtcdDriver implements Authority {
  readonly #options: EtcdDriverOptions;
  readonly #view: EtcdView;
  /** Reads can succeed while writes are refused. */
  readonly #problems: { read?: Explanation; write?: Explanation; growth?: Explanation } = {};
  #lease: string | undefined;
  #succeededAt = Number.NEGATIVE_INFINITY;
  #mark: { readonly revision: bigint; readonly at: number } | undefined;

  constructor(options: EtcdDriverOptions) {
    const { leaseSeconds, retrySeconds } = options.election;
    this.#options = options;
    this.#view = new EtcdView(options.node, { durationSeconds: leaseSeconds, retrySeconds });
  }

  get problem(): Explanation | undefined {
    return this.#problems.read ?? this.#problems.write ?? this.#problems.growth;
  }

  async perform(request: LeaseRequest): Promise<LeaseResult> {
    const { api, node, vips, election } = this.#options;
    try {
      const found = await (request.action === "read" ? api.read() : this.#write(request));
      if (!found) return { outcome: "conflict" };
      const stored = parseRecord(found.record?.value);
      const snapshot = snapshotOf(found, stored);
      const outsider = outsiderIn(snapshot);
      const askedAt = performance.now();
      const life = outsider && outsider.lease !== "0" ? await api.timeToLive(outsider.lease) : undefined;
      this.#succeededAt = Math.max(this.#succeededAt, request.sentAt);
      // Two groups on the same nodes have the same names, and would pass one key back and forth without end.
      if (found.leader && !outsider && !stored?.addresses.some((address) => vips.includes(address))) {
        const message = `the election ${election.name} is in use for ${stored?.addresses.join(" and ")}`;
        this.#problems.read = { id: "lease-shared", message, fix: "Give each VIP its own --etcd-election." };
        return { outcome: "failed" };
      }
      const record = this.#view.see(snapshot, life, askedAt, performance.now());
      if (request.action !== "read" || (record && record.holder !== node && record.holder !== ""))
        delete this.#problems.write;
      delete this.#problems.read;
      if (request.action === "hold") this.#watchGrowth(found.revision);
      return { outcome: "ok", record };
    } catch (error) {
      if (!(error instanceof EtcdError)) throw error;
      // Our lease ended between its renewal and the write.
      if (error.status === STATUS.notFound) return { outcome: "conflict" };
      if (request.sentAt > this.#succeededAt) {
        const refused = request.action !== "read" && (error.status ?? STATUS.unavailable) !== STATUS.unavailable;
        const problem = { id: "etcd-unavailable", message: `cannot use etcd: ${error.message}`, fix: error.fix };
        this.#problems[refused ? "write" : "read"] = problem;
      }
      return { outcome: "failed" };
    }
  }

  async watch(onNews: () => void, signal: AbortSignal): Promise<void> {
    let known: string | undefined;
    const onChange = (text: string | undefined): void => {
      const stored = parseRecord(text);
      const gist = stored && JSON.stringify([stored.holder, stored.annotations]);
      if (!signal.aborted && (gist === undefined || gist !== known)) onNews();
      known = gist ?? known;
    };
    const ended = new Promise((resolve) => signal.addEventListener("abort", resolve, { once: true }));
    const following = async (): Promise<void> => {
      while (!signal.aborted) {
        // The reads go on regardless, and say what is wrong.
        await this.#options.api.watch(onChange).catch(() => {});
        await pause(WATCH_AGAIN_MS, signal);
      }
    };
    // The stream ends with the client, which is closed later.
    await Promise.race([following(), ended]);
  }

  async #write(request: Exclude<LeaseRequest, { action: "read" }>): Promise<Found | undefined> {
    const { api, vips } = this.#options;
    const lease = EtcdView.needsLease(request) ? await this.#renewLease() : "0";
    const write = this.#view.plan(request, { key: api.keyFor(lease), lease }, randomUUID());
    if (!write) return undefined;
    const { base, candidate, ledger } = write;
    const stored: Stored = {
      holder: ledger.holder,
      seconds: ledger.durationSeconds,
      stamp: ledger.stamp,
      lease: ledger.lease,
      addresses: [...vips],
      annotations: withNotes({}, ledger.notes),
    };
    const record = JSON.stringify(stored);
    return api.write({ leader: base.leader, recordRevision: base.ledgerRevision, candidate, record });
  }

  async #renewLease(): Promise<string> {
    const { api, election } = this.#options;
    const known = this.#lease;
    if (known !== undefined && (await api.keepAlive(known))) return known;
    this.#lease = await api.grant(election.leaseSeconds);
    return this.#lease;
  }

  /** Each renewal is a revision, and an etcd that no API server uses keeps them all unless it is told not to. */
  #watchGrowth(revision: bigint): void {
    const [mark, at] = [this.#mark, performance.now()];
    if (mark && at - mark.at < COMPACTED_WITHIN_MS) return;
    this.#mark = { revision, at };
    if (!mark) return;
    const message = "etcd has not been compacted for a day, so the renewals will fill it in the end";
    const growth = { id: "etcd-uncompacted", message, fix: "Start etcd with --auto-compaction-retention=1h." };
    this.#options.api.remembers(mark.revision).then(
      (remembers) => Object.assign(this.#problems, { growth: remembers ? growth : undefined }),
      () => {},
    );
  }
}

function snapshotOf({ leader, record, revision }: Found, stored: Stored | undefined): Snapshot {
  const ledger: Ledger | undefined = stored && {
    holder: stored.holder,
    durationSeconds: stored.seconds,
    stamp: stored.stamp,
    lease: stored.lease,
    notes: readNotes(stored),
  };
  return { leader, ledger, ledgerRevision: record?.revision ?? "0", revision };
}
