import type { Hello } from "../../proto/hello.ts";
import { type Clock, NEVER } from "./clock.ts";
import type { Member } from "./roster.ts";
import type { Effect, Time, Verdict } from "./types.ts";

type Illness = Exclude<Verdict, "well">;

/**
 * How long after our first failed check began another member's pass starts to count.
 * An API server goes on answering /readyz from a cached etcd check for up to 3 s.
 */
const CONFIRM_MS: Record<Illness, number> = { down: 1000, degraded: 3500 };
/** After an outage that hit everyone, how much sooner than us a member must recover to be given the address. */
const RECOVERY_MS: Record<Illness, number> = { down: 5000, degraded: 10_000 };

/** A server that is starting may pass a check and fail the next. A shorter recovery does not end an outage. */
const RELAPSE_MS = 3000;

/** This node's own checks, one at a time. */
export class Health {
  verdict: Verdict | undefined;
  everWell = false;
  /** When the first check of the present run of passes, or of failures, began. */
  since: Time = NEVER;
  readonly #clock: Clock;
  readonly #emit: (effect: Effect) => void;
  readonly #checks: boolean;
  #foundAt: Time = NEVER;
  #outageSince: Time = NEVER;
  #lastBeganAt: Time = NEVER;
  #endedAt: Time = NEVER;
  #beganAt: Time | undefined;

  constructor(clock: Clock, emit: (effect: Effect) => void, checks: boolean) {
    this.#clock = clock;
    this.#emit = emit;
    this.#checks = checks;
    if (!checks) this.checked("well");
  }

  get well(): boolean {
    return this.verdict === "well";
  }

  run(everyMs: number): void {
    if (!this.#checks || this.#beganAt !== undefined || !this.#clock.dueSoon(this.#endedAt + everyMs)) return;
    this.#beganAt = this.#clock.now;
    this.#emit({ kind: "check" });
  }

  checked(verdict: Verdict): void {
    const { now } = this.#clock;
    this.#lastBeganAt = this.#beganAt ?? now;
    if (this.verdict === undefined || this.well !== (verdict === "well")) {
      const relapse = this.#outageSince > NEVER && now - this.since < RELAPSE_MS;
      if (verdict !== "well" && !relapse) this.#outageSince = this.#lastBeganAt;
      this.since = this.#lastBeganAt;
      this.#foundAt = now;
    }
    this.verdict = verdict;
    this.everWell ||= this.well;
    this.#beganAt = undefined;
    this.#endedAt = now;
  }

  forHello(): Hello["well"] {
    if (!this.well) return undefined;
    const clock = this.#clock;
    return { forMs: clock.since(this.since), checkedAgoMs: this.#checks ? clock.since(this.#lastBeganAt) : 0 };
  }

  /** When etcd stalls every node falls ill, each at its own moment, and a move would help nobody. */
  shouldGiveWayTo({ hello: { well }, heardAt }: Member): boolean {
    if (this.verdict === undefined || this.verdict === "well" || well === undefined) return false;
    const passBeganAt = heardAt - well.checkedAgoMs;
    const wellSince = heardAt - well.forMs;
    if (passBeganAt < Math.max(this.#foundAt, this.since + CONFIRM_MS[this.verdict])) return false;
    return wellSince <= this.#outageSince || passBeganAt - wellSince >= RECOVERY_MS[this.verdict];
  }
}
