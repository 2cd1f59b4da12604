import { NEVER } from "../../ownership/clock.ts";
import type { Time } from "../../ownership/types.ts";
import { hasSeatFor } from "../limits.ts";
import type { Context } from "./context.ts";

/** Each try costs every member a beacon and its list. */
const RETRY_MS = 10_000;

/** This node's place among the members. One that finds the link full is a spare: it neither speaks nor listens. */
export class Seat {
  isSpare = false;
  readonly #context: Context;
  #isOurs = false;
  #refusedAt: Time = NEVER;

  constructor(context: Context) {
    this.#context = context;
  }

  /** Asked while it joins. A member keeps its seat, and so does a new process on a node that is to hold something. */
  isRefused(): boolean {
    if (this.#isOurs || this.#isFree()) return false;
    const { demands, config, clock } = this.#context;
    this.#isOurs = [...demands.values()].some(({ placing }) => placing?.holder === config.node);
    this.isSpare = !this.#isOurs;
    this.#refusedAt = clock.now;
    return this.isSpare;
  }

  take(): void {
    this.#isOurs = true;
    this.isSpare = false;
  }

  /** Asked when the placer has said who is alive. */
  isWorthTrying(): boolean {
    return this.isSpare && this.#context.clock.since(this.#refusedAt) >= RETRY_MS && this.#isFree();
  }

  #isFree(): boolean {
    const { config, roll } = this.#context;
    const heard = this.#context.living().map(({ beacon }) => beacon.card);
    return hasSeatFor(config.node, heard, roll, config.maxMembers);
  }
}
