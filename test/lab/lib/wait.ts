import { setTimeout as sleep } from "node:timers/promises";
import { inspect } from "node:util";
import { messageOf } from "../../../src/base/errors.ts";
import { now } from "../../../src/demo/clock.ts";

/** Unmet when it throws, or gives false, null or undefined. */
type Condition<T> = () => T | Promise<T>;
type Met<T> = Exclude<T, false | null | undefined>;

export interface WaitOptions {
  /** Completes "expected ..." in a failure. The default is the condition's source text. */
  readonly what?: string;
  readonly everyMs?: number;
}

type Verdict<T> = { readonly met: true; readonly value: Met<T> } | { readonly met: false; readonly saw: string };

async function judge<T>(condition: Condition<T>): Promise<Verdict<T>> {
  try {
    const value = await condition();
    if (value === false || value === null || value === undefined) return { met: false, saw: `gave ${inspect(value)}` };
    return { met: true, value: value as Met<T> };
  } catch (error) {
    return { met: false, saw: `threw: ${messageOf(error)}` };
  }
}

function describe(condition: Condition<unknown>, what: string | undefined): string {
  return what ?? `\`${String(condition).replace(/^(async )?\(\) =>\s*|__vi\w+__\./g, "")}\``;
}

/** Waits for a condition, and returns its value. */
export async function until<T>(
  condition: Condition<T>,
  { what, everyMs = 20, withinMs = 15_000 }: WaitOptions & { readonly withinMs?: number } = {},
): Promise<Met<T>> {
  const deadline = now() + withinMs;
  for (;;) {
    const late = now() > deadline;
    const verdict = await judge(condition);
    if (verdict.met) return verdict.value;
    if (late) throw new Error(`expected ${describe(condition, what)} within ${withinMs} ms, but it ${verdict.saw}`);
    await sleep(everyMs);
  }
}

/** Fails as soon as a condition is unmet in the next `ms`. It samples: `Ping` and `Holders` miss nothing. */
export async function stays(
  condition: Condition<unknown>,
  ms: number,
  { what, everyMs = 50 }: WaitOptions = {},
): Promise<void> {
  const start = now();
  for (;;) {
    const elapsed = Math.round(now() - start);
    const verdict = await judge(condition);
    if (!verdict.met) {
      throw new Error(`expected ${describe(condition, what)} for ${ms} ms, but after ${elapsed} ms it ${verdict.saw}`);
    }
    if (elapsed >= ms) return;
    await sleep(everyMs);
  }
}
