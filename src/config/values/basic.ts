import { Buffer } from "node:buffer";
import { accept, type Parsed, quote, type Refusal, refuse } from "../report.ts";
import { closest, didYouMean } from "../suggest.ts";

/** A kind of value. Flags, variables and files all reach `parse` as trimmed text. */
export interface ValueType<T> {
  /** Stands for the value in `--help`. */
  readonly placeholder: string;
  /** A switch needs no value on the command line; a list may be repeated. */
  readonly shape?: "switch" | "list";
  /** The accepted range, for the reference page. */
  readonly range?: string;
  parse(text: string): Parsed<T>;
}

export function notSupported(feature: string, fix: string): Refusal {
  return refuse(`${feature} is not supported by this release`, fix);
}

export const boolean: ValueType<boolean> = {
  placeholder: "bool",
  shape: "switch",
  parse(text) {
    if (/^(1|t|true|yes|on)$/i.test(text)) return accept(true);
    if (/^(0|f|false|no|off)$/i.test(text)) return accept(false);
    return refuse(`${quote(text)} is neither true nor false`, "Write true or false.");
  },
};

export function integer(placeholder: string, min: number, max: number): ValueType<number> {
  const range = `${min} to ${max}`;
  return {
    placeholder,
    range,
    parse(text) {
      const fix = `Give a whole number from ${range}.`;
      if (!/^[+-]?\d+$/.test(text)) return refuse(`${quote(text)} is not a whole number`, fix);
      const value = Number(text) || 0; // never -0
      return value >= min && value <= max ? accept(value) : refuse(`${quote(text)} is out of range`, fix);
    },
  };
}

/** Whole seconds, because a Lease and an address's lifetime can hold nothing finer. */
export function seconds(min: number, max: number): ValueType<number> {
  const whole = integer("seconds", min, max);
  return {
    ...whole,
    parse(text) {
      const parsed = whole.parse(text.replace(/(?<=\d)s$/, ""));
      return parsed.ok ? parsed : refuse(parsed.message, `Give whole seconds, from ${whole.range}.`);
    },
  };
}

const UNIT_MS: Readonly<Record<string, number>> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };

function toMs(text: string): number {
  const [, amount, unit = "ms"] = /^(\d+(?:\.\d+)?) ?(ms|s|m|h)?$/.exec(text) ?? [];
  return Number(amount) * (UNIT_MS[unit] ?? Number.NaN);
}

/** Gives milliseconds. The bounds are durations themselves, such as `20ms`. */
export function duration(min: string, max: string): ValueType<number> {
  const range = `${min} to ${max}`;
  return {
    placeholder: "duration",
    range,
    parse(text) {
      const fix = `Give a duration from ${range}, with the unit ms, s, m or h. A bare number is milliseconds.`;
      const ms = toMs(text);
      if (Number.isNaN(ms)) return refuse(`${quote(text)} is not a duration`, fix);
      return ms >= toMs(min) && ms <= toMs(max)
        ? accept(Math.round(ms))
        : refuse(`${quote(text)} is out of range`, fix);
    },
  };
}

export function choice<const Word extends string>(placeholder: string, words: readonly Word[]): ValueType<Word> {
  const range = words.join(", ");
  return {
    placeholder,
    range,
    parse(text) {
      const word = words.find((each) => each === text.toLowerCase());
      if (word !== undefined) return accept(word);
      const fix = `Use one of: ${range}.`;
      const meant = closest(text, words) ?? words.find((each) => text.toLowerCase().startsWith(each));
      return refuse(`${quote(text)} is not a choice`, `${didYouMean(meant, "")} ${fix}`.trim());
    },
  };
}

export function listOf<T>(item: ValueType<T>): ValueType<readonly T[]> {
  return {
    placeholder: item.placeholder,
    shape: "list",
    parse(text) {
      const values = new Set<T>();
      for (const part of text.split(/[,\s]+/).filter((each) => each !== "")) {
        const parsed = item.parse(part);
        if (!parsed.ok) return parsed;
        values.add(parsed.value);
      }
      return accept([...values]);
    },
  };
}

// U+FFFD is what bytes that are not UTF-8 decode to.
const UNPRINTABLE = /[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}\ufffd]/u;

function printableText(text: string, maxBytes: number): Parsed<string> {
  if (UNPRINTABLE.test(text)) {
    return refuse(`${quote(text)} holds an invisible character, or bytes that are not UTF-8`, "Type it again.");
  }
  const bytes = Buffer.byteLength(text);
  return bytes > maxBytes ? refuse(`it is ${bytes} bytes long`, `Use at most ${maxBytes} bytes.`) : accept(text);
}

export const path: ValueType<string> = { placeholder: "file", parse: (text) => printableText(text, 4095) };

export function name(maxBytes: number, fold: (text: string) => string = (text) => text): ValueType<string> {
  return {
    placeholder: "name",
    range: `at most ${maxBytes} bytes`,
    parse(text) {
      if (text === "") return refuse("it is empty", "Give a name.");
      if (/\s/.test(text)) return refuse(`${quote(text)} holds a space`, "Give one name, without spaces.");
      return printableText(fold(text), maxBytes);
    },
  };
}
