import { UsageError } from "../base/errors.ts";
import { printable } from "../base/text.ts";

/** Where a value came from. `name` is the setting as it is spelled there. */
export type Source =
  | { readonly kind: "flag" | "variable"; readonly name: string }
  | { readonly kind: "file"; readonly path: string; readonly line?: number; readonly name?: string }
  | { readonly kind: "default"; readonly name: string };

/** A value as the user wrote it. The items of a list are joined by commas. */
export interface Given {
  readonly text: string;
  readonly source: Source;
}

export interface Finding {
  readonly severity: "error" | "warning";
  readonly source: Source;
  readonly message: string;
  readonly fix: string;
}

export interface Refusal {
  readonly ok: false;
  readonly message: string;
  readonly fix: string;
}

export type Parsed<T> = { readonly ok: true; readonly value: T } | Refusal;

export function accept<T>(value: T): Parsed<T> {
  return { ok: true, value };
}

export function refuse(message: string, fix: string): Refusal {
  return { ok: false, message, fix };
}

/** Collects findings, so that one start shows every mistake. */
export class Report {
  readonly findings: Finding[] = [];

  error(source: Source, message: string, fix: string): void {
    this.findings.push({ severity: "error", source, message, fix });
  }

  warn(source: Source, message: string, fix: string): void {
    this.findings.push({ severity: "warning", source, message, fix });
  }

  /** The value, or undefined once the refusal is on record. */
  take<T>(source: Source, parsed: Parsed<T>): T | undefined {
    if (parsed.ok) return parsed.value;
    this.error(source, parsed.message, parsed.fix);
    return undefined;
  }

  get failed(): boolean {
    return this.findings.some((finding) => finding.severity === "error");
  }
}

const MAX_QUOTED = 80;
const MAX_LISTED = 20;

/** A user's text, for a message. A URL loses its user, password and query, even when it is malformed. */
export function quote(text: string): string {
  const safe = text.replace(/^([a-z]+:\/\/)?.*@/is, "$1***@").replace(/\?.+/s, "?***");
  return `"${printable(safe.length > MAX_QUOTED ? `${safe.slice(0, MAX_QUOTED)}...` : safe)}"`;
}

export function describeSource(source: Source): string {
  if (source.kind === "default") return source.name;
  if (source.kind !== "file") return `${source.kind} ${source.name}`;
  const place = source.line === undefined ? source.path : `${source.path}:${source.line}`;
  return source.name === undefined ? place : `${place}: ${source.name}`;
}

function headline({ source, message }: Finding): string {
  return printable(`${describeSource(source)}: ${message}`);
}

export function describeFinding(finding: Finding): string {
  return `${headline(finding)}. ${printable(finding.fix)}`;
}

/** Warnings are listed too: a misspelt variable is often the cause of a missing setting. */
export function usageError(findings: readonly Finding[]): UsageError {
  const [only] = findings;
  if (only !== undefined && findings.length === 1) return new UsageError(headline(only), { fix: printable(only.fix) });
  const lines = [
    ...findings.filter(({ severity }) => severity === "error").map(describeFinding),
    ...findings.filter(({ severity }) => severity === "warning").map((each) => `(warning) ${describeFinding(each)}`),
  ];
  const listed = lines.slice(0, MAX_LISTED).map((line) => `\n  - ${line}`);
  const more = lines.length > MAX_LISTED ? `\n  and ${lines.length - MAX_LISTED} more` : "";
  return new UsageError(`${lines.length} problems with the settings:${listed.join("")}${more}`, {
    fix: "Correct the settings above, then start buoy again. Nothing was changed.",
  });
}
