import { type Clock, NEVER } from "./clock.ts";
import type { Effect, LeaseConfig, LeaseNotes, LeaseRecord, LeaseRequest, LeaseResult, Time } from "./types.ts";

/** `leave` neither renews nor releases. */
export type LeaseWish = "hold" | "release" | "leave";

export interface LeaseIntent {
  readonly wish: LeaseWish;
  readonly heir?: string;
  /** What the Lease should say, and whether that is worth a write of its own. */
  readonly notes: () => LeaseNotes;
  readonly pressing?: boolean;
}

/** How often to read while another's Lease stands between us and confirming the address. */
const CONTESTED_MS = 500;
/** Keeps a run of conflicts, or of watch events, from becoming a hot loop. */
const MIN_GAP_MS = 20;
/** A dead writer can have one write in flight, since each needs the version that the one before it made. */
const PROOF_OF_LIFE = 2;

export interface LeaseOptions extends LeaseConfig {
  readonly node: string;
  readonly deadlineSeconds: number;
  readonly isMember: (node: string) => boolean;
}

/** Our side of client-go's leader election. Requests go out on a schedule and may overlap. */
export class Lease {
  readonly options: LeaseOptions;
  /** The last record seen. It outlives the object's deletion, since its holder may not have noticed. */
  record: LeaseRecord | undefined;
  /** When we first saw the record's present stamp. Expiry counts from here, on our own clock. */
  changedAt: Time = NEVER;
  /** When we first saw the present `unheard` note. */
  notedAt: Time = NEVER;
  /** Whether the present holder has been seen to write. */
  active = false;
  answeredAt: Time = NEVER;
  failedAt: Time = NEVER;
  /** When our last successful renewal was sent. */
  renewedAt: Time = NEVER;
  /** A buoy that we cannot hear has been renewing. It stays true through that holder's death. */
  deaf = false;
  readonly #clock: Clock;
  readonly #emit: (effect: Effect) => void;
  #exists = false;
  #stale = true;
  #sentAt: Time = NEVER;
  #releasedAt: Time = NEVER;
  #urgent = false;
  #lastAction: LeaseRequest["action"] | undefined;
  #countFrom: Time = NEVER;
  /** Writes by the holder since the first answer to a request sent after `#countFrom`. */
  #unheardWrites: number | undefined;

  constructor(clock: Clock, emit: (effect: Effect) => void, options: LeaseOptions) {
    this.#clock = clock;
    this.#emit = emit;
    this.options = options;
  }

  get holder(): string {
    return this.record?.holder ?? "";
  }

  get mine(): boolean {
    return this.holder === this.options.node;
  }

  get confirmed(): boolean {
    return !this.#clock.due(this.renewedAt + this.options.deadlineSeconds * 1000);
  }

  get reachable(): boolean {
    return this.answeredAt > this.failedAt;
  }

  /** Another's, and not expired. */
  get taken(): boolean {
    if (!this.record || this.holder === "" || this.mine) return false;
    return !this.#clock.due(this.changedAt + this.record.durationSeconds * 1000);
  }

  /** Its holder is kube-vip or the like, or a buoy that we have never heard. */
  get outsider(): boolean {
    if (!this.record || this.holder === "" || this.mine) return false;
    return !this.record.byBuoy || !this.options.isMember(this.holder);
  }

  /** Its holder has shown life since we last heard it or began to claim. */
  get renewedUnheard(): boolean {
    return this.taken && (this.#unheardWrites ?? 0) >= PROOF_OF_LIFE;
  }

  /** Only what the holder writes from `at` on can show that it lives. */
  countFrom(at: Time): void {
    this.#countFrom = at;
    this.#unheardWrites = undefined;
  }

  lookAgain(): void {
    this.#stale = true;
    this.#urgent = true;
  }

  run({ wish, heir, notes, pressing = false }: LeaseIntent): void {
    const action = this.#next(wish, pressing);
    const retryMs = this.options.retrySeconds * 1000;
    const news = this.#urgent || (action !== "read" && action !== this.#lastAction && this.reachable);
    const hurried = wish === "hold" && (this.taken || !this.reachable);
    const gapMs = news ? MIN_GAP_MS : hurried ? Math.min(retryMs, this.reachable ? CONTESTED_MS : 1000) : retryMs;
    if (!(news ? this.#clock.due(this.#sentAt + gapMs) : this.#clock.dueSoon(this.#sentAt + gapMs))) return;
    const sentAt = this.#clock.now;
    this.#sentAt = sentAt;
    this.#urgent = false;
    this.#lastAction = action;
    if (action === "release") {
      this.#releasedAt = sentAt;
      this.renewedAt = NEVER;
    }
    const base = this.#exists ? this.record : undefined;
    this.#emit({
      kind: "lease",
      request: action === "read" ? { action, sentAt } : { action, sentAt, base, heir, notes: notes() },
    });
    this.#clock.due(sentAt + Math.min(retryMs, CONTESTED_MS));
  }

  answered(request: LeaseRequest, result: LeaseResult): void {
    if (result.outcome === "conflict") {
      this.lookAgain();
    } else if (result.outcome === "failed") {
      // A request that hung says nothing once a later one has been answered.
      if (request.sentAt >= this.answeredAt) this.failedAt = this.#clock.now;
      // Reading alone must not pass for health when it is the write that is forbidden.
      if (request.action !== "read") this.#lastAction = request.action;
    } else {
      const follows = request.action !== "read" && request.base?.version === this.record?.version;
      // Versions are opaque, so an answer is known to be newer only if it was asked for after the last one came.
      if (follows || request.sentAt >= this.answeredAt) this.#observe(result.record, request.sentAt);
      if (request.action === "hold" && this.mine && request.sentAt > this.#releasedAt) {
        this.renewedAt = Math.max(this.renewedAt, request.sentAt);
      }
    }
  }

  #next(wish: LeaseWish, pressing: boolean): LeaseRequest["action"] {
    if (this.#stale) return "read";
    if (wish === "hold" && !this.taken) return "hold";
    if (!this.#exists) return "read";
    if (wish === "release" && this.mine) return "release";
    return pressing ? "note" : "read";
  }

  #observe(record: LeaseRecord | undefined, sentAt: Time): void {
    const { now } = this.#clock;
    const before = this.record;
    this.answeredAt = now;
    this.#stale = false;
    this.#exists = record !== undefined;
    if (record !== undefined) {
      this.record = record;
      if (record.notes.unheard?.stamp !== before?.notes.unheard?.stamp) this.notedAt = now;
      if (record.stamp !== before?.stamp) this.#written(before);
    }
    if (sentAt >= this.#countFrom) this.#unheardWrites ??= 0;
  }

  #written(before: LeaseRecord | undefined): void {
    this.changedAt = this.#clock.now;
    this.active = before !== undefined;
    if (this.mine) {
      this.deaf = false;
    } else {
      this.renewedAt = NEVER;
    }
    if (this.#unheardWrites === undefined) return;
    if (this.holder === before?.holder) this.#unheardWrites++;
    else this.#unheardWrites = this.outsider ? PROOF_OF_LIFE : 0;
    if (this.renewedUnheard && this.record?.byBuoy) this.deaf = true;
  }
}
