import { plural, printable } from "../../base/text.ts";
import type { Diagnosis, Finding } from "../diagnose.ts";
import { append } from "../grouping.ts";
import type { Gap } from "../model/model.ts";
import { describePlace, type Place } from "../model/setting.ts";
import type { Text } from "../text/text.ts";
import type { Redactor } from "./secrets.ts";

interface TextOptions {
  readonly colour: boolean;
  readonly texts: ReadonlyMap<string, Text>;
  readonly redactor: Redactor;
}

const SGR = { error: "1;31", warning: "1;33", info: "1;36", strong: "1", faint: "2", fix: "32" } as const;
const SHOWN = { lineLength: 160, places: 3 };

class Page {
  readonly #options: TextOptions;
  readonly #files = new Map<string, { readonly lines: readonly string[]; readonly hasSecrets: boolean }>();

  constructor(options: TextOptions) {
    this.#options = options;
  }

  paint(style: keyof typeof SGR, text: string): string {
    return this.#options.colour ? `\x1b[${SGR[style]}m${printable(text)}\x1b[0m` : printable(text);
  }

  #sourceLine({ id, at: { file = "", line = 0 } }: Finding): string | undefined {
    const { texts, redactor } = this.#options;
    const content = texts.get(file)?.content ?? "";
    const known = this.#files.get(file) ?? { lines: content.split("\n"), hasSecrets: redactor.mayHoldSecrets(content) };
    this.#files.set(file, known);
    const text = known.lines[line - 1];
    if (!text?.trim() || (id === "file-unreadable" && known.hasSecrets)) return undefined;
    const clean = redactor.line(text.slice(0, 4096), known.lines[line - 2] ?? "");
    const shown = clean.replaceAll("\t", " ").trim();
    return shown.length > SHOWN.lineLength ? `${shown.slice(0, SHOWN.lineLength)}...` : shown;
  }

  finding(finding: Finding): string {
    const { id, severity, at, message, fix, related = [] } = finding;
    const source = this.#sourceLine(finding);
    return [
      `${this.paint("strong", describePlace(at))}: ${this.paint(severity, severity)} ${this.paint("faint", `[${id}]`)}`,
      source && `  ${this.paint("faint", `${at.line} |`)} ${printable(source)}`,
      `  ${printable(message)}`,
      related.length > 0 && `  ${this.paint("faint", `see also: ${places(related)}`)}`,
      `  ${this.paint("fix", "fix:")} ${printable(fix)}`,
    ]
      .filter(Boolean)
      .join("\n");
  }

  notChecked(gaps: readonly Gap[]): string {
    const byReason = new Map<string, Place[]>();
    for (const { at, reason } of gaps) append(byReason, reason, at);
    const lines = [...byReason].map(
      ([reason, at]) => `  ${printable([places(at), reason].filter(Boolean).join(": "))}`,
    );
    return [this.paint("strong", "Not checked"), ...lines].join("\n");
  }
}

function places(all: readonly Place[]): string {
  const names = [...new Set(all.map(describePlace))];
  const more = names.length - SHOWN.places;
  return `${names.slice(0, SHOWN.places).join(", ")}${more > 0 ? ` and ${more} more` : ""}`;
}

function summary({ vips, findings, notChecked, isEmpty }: Diagnosis): string {
  if (isEmpty && findings.length === 0) return "Nothing was found to check: no VIP, pool, Service or cluster setting.";
  const count = (severity: Finding["severity"]): number => findings.filter((each) => each.severity === severity).length;
  const counts = [plural(count("error"), "error"), plural(count("warning"), "warning"), plural(count("info"), "note")];
  const addresses = vips.length === 0 ? "" : ` ${vips.length === 1 ? "VIP" : "VIPs"}: ${vips.join(", ")}.`;
  const hint = findings.length === 0 ? "" : "\nbuoy doctor --explain ID says more, and --ignore ID leaves one out.";
  return `${counts.join(", ")}; ${notChecked.length} not checked.${addresses}${hint}`;
}

export function toText(diagnosis: Diagnosis, options: TextOptions): string {
  const page = new Page(options);
  const { findings, notChecked } = diagnosis;
  return [
    ...findings.map((finding) => page.finding(finding)),
    ...(notChecked.length > 0 ? [page.notChecked(notChecked)] : []),
    summary(diagnosis),
  ].join("\n\n");
}
