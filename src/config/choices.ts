import type { ValueType } from "./values/basic.ts";

/** The words that a setting takes, if it takes nothing else. */
export function choicesOf({ range, parse }: ValueType<unknown>): readonly string[] {
  const words = range?.split(", ") ?? [];
  return words.every((word) => /^[\w-]+$/.test(word) && parse(word).ok) ? words : [];
}
