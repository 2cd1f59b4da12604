import { messageOf } from "../../base/errors.ts";
import type { Log } from "../../base/log.ts";
import { plural } from "../../base/text.ts";
import { pause, within } from "../../kube/waiting.ts";
import { forgetFlows } from "../../linux/conntrack.ts";
import type { Problem } from "../../plan/services/types.ts";
import type { Flow } from "../../proto/conntrack.ts";

/** A tenant can cause sweeps at will, so they take no more than a fifth of the time. */
const REST_FACTOR = 4;
const LEAST_REST_MS = 200;
const FAREWELL_MS = 500;

/** Deletes tracked connections, one walk of the table at a time. */
export class Sweeper {
  problem: Problem | undefined;
  readonly #feature: string;
  readonly #log: Log;
  readonly #judge: () => (flow: Flow) => boolean;
  readonly #hurry = new AbortController();
  readonly #ending = new AbortController();
  #work: Promise<void> | undefined;
  #isDue = false;

  /** `judge` is called as each walk begins. */
  constructor(feature: string, log: Log, judge: () => (flow: Flow) => boolean) {
    this.#feature = feature;
    this.#log = log;
    this.#judge = judge;
  }

  soon(): void {
    this.#isDue = true;
    this.#work ??= this.#run();
  }

  /** Gives what is due a moment to finish. */
  async close(): Promise<void> {
    this.#hurry.abort();
    if (this.#work) await within(this.#work, FAREWELL_MS);
    this.#ending.abort();
    await this.#work;
  }

  async #run(): Promise<void> {
    do {
      this.#isDue = false;
      const beganAt = performance.now();
      try {
        const count = await forgetFlows(this.#judge(), this.#ending.signal);
        if (count > 0) this.#log("info", `${this.#feature}: forgot ${plural(count, "tracked connection")}`);
        this.problem = undefined;
      } catch (error) {
        const message = `old connections keep their old translations: ${messageOf(error)}`;
        this.problem = { id: `${this.#feature}-not-flushed`, message, fix: "Load the module nf_conntrack_netlink." };
      }
      await pause(Math.max(LEAST_REST_MS, REST_FACTOR * (performance.now() - beganAt)), this.#hurry.signal);
    } while (this.#isDue && !this.#ending.signal.aborted);
    this.#work = undefined;
  }
}
