// What is wrong with a text as YAML, whatever it means.
import { countBefore } from "../grouping.ts";
import type { Place } from "../model/setting.ts";
import type { SyntaxFault } from "../text/full-yaml.ts";
import type { Text } from "../text/text.ts";
import type { Tree } from "../text/tree.ts";
import { parseYaml, type Yaml } from "../text/yaml.ts";
import type { Notes } from "./notes.ts";

/** A tag that stands for whole lines, a key or a block, so that nothing can be said of the text around it. */
const STRUCTURAL_TAG =
  /^[ \t]*(?:\{\{|\$\{)|\{%|<%|%\{|\{\{-?\s*(?:if|range|with|include|template|toYaml)\b|n?indent \d/m;
const VALUE_TAG = /\{\{[^\n]{0,400}?\}\}|\$\{[^\n}]{0,400}\}/g;
const LARGEST_TEMPLATE = 1_000_000;

export function noteSyntaxFault(text: Text, { line, message, fix, isTooLarge }: SyntaxFault, notes: Notes): void {
  if (isTooLarge) notes.skip(text.at(line), `It is past a limit: ${message}. ${fix}`);
  else notes.flaw("file-unreadable", "error", text.at(line), `The YAML cannot be read: ${message}.`, fix);
}

/** The faults that stay once a template is rendered. */
function lastingFaults(text: Text, faults: Yaml["faults"]): Yaml["faults"] {
  if (faults.every(({ isLimit }) => isLimit) || !/\{\{|\{%|<%|[$%]\{/.test(text.content)) return faults;
  if (text.content.length > LARGEST_TEMPLATE || STRUCTURAL_TAG.test(text.content)) return [];
  return parseYaml({ ...text, content: text.content.replace(VALUE_TAG, "x") }).faults;
}

export function noteSyntax(text: Text, { faults }: Yaml, notes: Notes): void {
  const [first] = faults;
  if (!first) return;
  const lasting = lastingFaults(text, faults);
  for (const fault of lasting) noteSyntaxFault(text, fault, notes);
  if (lasting.length < faults.length)
    notes.skip(text.at(first.line), "It is a template, and is not YAML until it is rendered.");
}

/** The index of the last of the ascending `starts` that is not past `line`. */
function indexAt(starts: readonly number[], line: number): number {
  return countBefore(starts, (start) => start <= line) - 1;
}

/** Warns of the keys that are set twice in those `documents` of a file that hold one of the `telling` places. */
export function noteRepeats(
  text: Text,
  { repeats }: Yaml,
  documents: readonly Tree[],
  telling: readonly Place[],
  notes: Notes,
): void {
  const starts = documents.map(({ branch }) => branch?.line ?? 0);
  const wanted = new Set(telling.map(({ line = 0 }) => indexAt(starts, line)));
  // Two objects without a line between them repeat most of their top-level keys, and the first may be the telling one.
  const joined = new Set<number>();
  for (const { key, line, earlierLine } of repeats) {
    const index = indexAt(starts, line);
    if (joined.has(index)) continue;
    const document = documents[index];
    const isTop = document?.get("kind").exists && document.get(key).at.line === line;
    if (isTop && (key === "apiVersion" || key === "kind")) joined.add(index);
    else if (!wanted.has(index)) continue;
    notes.flaw(
      "setting-ignored",
      "warning",
      text.at(line),
      `${key} is set here and on line ${earlierLine}, so a parser either drops the earlier one or refuses the document.`,
      joined.has(index) ? "Put a line with --- between the two objects." : "Merge the two, or remove one.",
    );
  }
}
