import { NEVER } from "./clock.ts";
import type { Context } from "./context.ts";
import type { Time } from "./types.ts";

/** The kernel removes an expired address up to this late. */
export const FENCE_SLACK_MS = 1300;
/** And up to 20 ms early. Extending an address that is gone would create it again. */
const MARGIN_MS = 100;

/** The address's lifetime in the kernel, which takes it away if we stop extending it. */
export class Fence {
  readonly #context: Context;
  #until: Time = Number.POSITIVE_INFINITY;
  #extendAt: Time = NEVER;
  #present = false;

  constructor(context: Context) {
    this.#context = context;
  }

  get expired(): boolean {
    return this.#context.clock.due(this.#until - MARGIN_MS);
  }

  get present(): boolean {
    return this.#present;
  }

  /** The address is off the link, and `run` is to put it back. */
  missing(): void {
    this.#present = false;
  }

  /** Returns whether it has just put the address on the link. */
  run(): boolean {
    const { clock, emit } = this.#context;
    if (this.#present && !clock.dueSoon(this.#extendAt)) return false;
    const seconds = this.#allowedSeconds();
    const until = clock.now + seconds * 1000;
    if (seconds < 1 || (this.#present && until <= this.#until)) return false;
    emit({ kind: "fence", seconds });
    const added = !this.#present;
    this.#present = true;
    this.#until = until;
    // Each extension wakes every netlink listener on the host, so a third of the lifetime is often enough.
    this.#extendAt = clock.now + (seconds * 1000) / 3;
    clock.dueSoon(this.#extendAt);
    return added;
  }

  /** Where the Lease alone decides, the address must be gone before anyone else can take the Lease. */
  #allowedSeconds(): number {
    const { clock, config, lease, leaseBound } = this.#context;
    if (!lease || !leaseBound) return config.fenceSeconds;
    const { durationSeconds } = lease.options;
    // A 3 s Lease has no room for all the slack, since a lifetime under 2 s cannot be extended in time.
    const slackMs = Math.min(FENCE_SLACK_MS, durationSeconds * 1000 - 2300);
    return Math.min(config.fenceSeconds, Math.floor(durationSeconds - (clock.since(lease.renewedAt) + slackMs) / 1000));
  }
}
