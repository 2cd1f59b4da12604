import { messageOf } from "../../src/base/errors.ts";
import { until } from "../lab/lib/index.ts";

export const PROMISES = {
  oneHolder: "One holder on a link",
  fence: "A dead buoy holds no address for long",
  noMove: "Only a fault of its holder moves or drops an address",
  notTheNode: "A VIP is never the node's address",
  onlyOurs: "buoy changes only what it made",
  noSilence: "Each address has a holder or a stated reason",
  served: "Clients are served, and the hosts' own ports are closed",
  runs: "The daemon runs, and obeys",
  flat: "Nothing piles up",
} as const;

export type PromiseName = keyof typeof PROMISES;

export class Broken extends Error {
  constructor(promise: PromiseName, detail: string) {
    super(`${PROMISES[promise]}: ${detail}`);
  }
}

/** Waits until `fault` gives nothing. If time runs out first, its last words are how the promise was broken. */
export async function within(
  ms: number,
  promise: PromiseName,
  fault: () => string | undefined | Promise<string | undefined>,
  everyMs = 500,
): Promise<void> {
  let last: string | undefined;
  const isKept = async (): Promise<boolean> => {
    try {
      last = await fault();
    } catch (error) {
      last = messageOf(error);
    }
    return last === undefined;
  };
  await until(isKept, { withinMs: ms, everyMs }).catch(() => {
    throw new Broken(promise, `after ${ms / 1000} s, ${last}`);
  });
}
