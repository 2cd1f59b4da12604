import type { LogLevel } from "../../base/log.ts";
import { accept, type Parsed, quote, refuse } from "../report.ts";
import { SCHEMA } from "../schema.ts";
import { integer, listOf } from "../values/basic.ts";

/** Before v0.8.10 the scale ran from 0 (panic) through 4 (info) to 6 (trace); now it is -4 (debug) to 8 (error). */
export function parseLogLevel(text: string): Parsed<LogLevel> {
  const word = SCHEMA["log-level"].type.parse(text);
  if (word.ok) return word;
  if (!/^[+-]?\d+$/.test(text)) return refuse(`${quote(text)} is not a log level`, "Use 0 for info, or -4 for debug.");
  const level = Number(text);
  if (level < 0 || level === 5 || level === 6) return accept("debug");
  // 4 is warn on the new scale, but old manifests mean info by it, and changes of state must show.
  if (level === 0 || level === 4) return accept("info");
  return accept(level < 4 ? "warn" : "error");
}

const prefixes = listOf(integer("length", 0, 128));

/** The slash was required up to v0.8.10, and is an error since. `auto` concerns Services only. */
export function parseSubnet(text: string): Parsed<readonly number[]> {
  const parsed = prefixes.parse(text.replace(/(^|,)\s*(\/|auto\b)/g, "$1"));
  return parsed.ok ? parsed : refuse(`${quote(text)} is not a prefix length`, "Write 32, or 32,128 for both families.");
}
