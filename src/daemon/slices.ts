// Work for onlookers, which must never hold up a failover.

import { setTimeout as sleep } from "node:timers/promises";
import type { Steps } from "../base/steps.ts";

const SLICE_MS = 4;
const BREATH_MS = 2;
/** A result stands for three times as long as it took to make, so all who ask cost a quarter of the time at most. */
const REST = { factor: 3, longestMs: 3000 };
const ITEMS_A_PIECE = 200;

/** Runs a generator to its end, and lets the event loop turn every few milliseconds. */
export async function inSlices<T>(steps: Steps<T>): Promise<{ value: T; restMs: number }> {
  let workedMs = 0;
  for (;;) {
    const beganAt = performance.now();
    let step = steps.next();
    while (!step.done && performance.now() - beganAt < SLICE_MS) step = steps.next();
    workedMs += performance.now() - beganAt;
    if (step.done) return { value: step.value, restMs: Math.min(REST.longestMs, REST.factor * workedMs) };
    await sleep(BREATH_MS);
  }
}

/** However many ask, and however often, they share one run at a time. */
export function rationed<T>(work: () => Steps<T>): () => Promise<T> {
  let shared: Promise<T> | undefined;
  const forget = (): void => {
    shared = undefined;
  };
  const run = async (): Promise<T> => {
    const { value, restMs } = await inSlices(work());
    setTimeout(forget, restMs).unref();
    return value;
  };
  return () => {
    if (shared) return shared;
    shared = run();
    shared.catch(forget);
    return shared;
  };
}

/** As JSON.stringify, for plain objects whose long arrays are not inside other arrays. */
export function* jsonPieces(whole: object): Steps<Buffer[]> {
  const pieces: Buffer[] = [];
  let text = "";
  function* write(value: unknown): Steps<void> {
    if (Array.isArray(value) && value.length > ITEMS_A_PIECE) {
      for (let at = 0; at < value.length; at += ITEMS_A_PIECE) {
        const items = JSON.stringify(value.slice(at, at + ITEMS_A_PIECE)).slice(1, -1);
        pieces.push(Buffer.from(`${text}${at === 0 ? "[" : ","}${items}`));
        text = "";
        yield;
      }
      text = "]";
    } else if (typeof value === "object" && value !== null && !Array.isArray(value)) {
      const entries = Object.entries(value).filter(([, each]) => each !== undefined);
      text += "{";
      for (const [index, [key, each]] of entries.entries()) {
        text += `${index === 0 ? "" : ","}${JSON.stringify(key)}:`;
        yield* write(each);
      }
      text += "}";
    } else text += JSON.stringify(value);
  }
  yield* write(whole);
  return [...pieces, Buffer.from(text)];
}
