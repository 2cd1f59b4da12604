// What keepalived does to a line before it reads keywords: comments, conditions, variables and loops.

/** Far above real use. They count only the text that variables and loops make. */
export const EXPANSION_LIMITS = { characters: 200_000, depth: 32 } as const;

export interface Line {
  /** Counted from 1. What a variable or loop makes has the number of the line that uses it. */
  readonly line: number;
  readonly text: string;
}

export interface Expansion {
  readonly lines: readonly Line[];
  /** Every configuration id that a condition names. */
  readonly ids: ReadonlySet<string>;
  /** The line at which a limit was reached. Nothing after it is read. */
  readonly stoppedAt: number | undefined;
}

/** What only a reader on the host itself can supply. */
export interface Surroundings {
  /** The files that an include names. Their lines are numbered from `base` + 1, so that no two share a number. */
  include(keyword: string, pattern: string, line: number): Iterable<{ readonly source: string; readonly base: number }>;
  /** `_PWD`, or `_ENV NAME`. */
  builtIn(name: string, line: number): string | undefined;
}

export const INCLUDE = /^(include[rmwba]?)\s+(.+)$/s;
const DEFINITION = /^\$([A-Za-z_]\w*)=/;
const CONDITION = /^@(\^?)(\S*)\s*/;
const LOOP = /^~(SEQx?|LST)\s*\(([^)]*)\)\s*/;
const USE = /\$\{(\w+|_ENV \w+)\}|\$(\w+)(?=\s|$)/g;

class TooMuch extends Error {}

function withoutComment(text: string): string {
  let quoted = false;
  for (let index = 0; index < text.length; index++) {
    const character = text[index];
    if (character === "\\") index++;
    else if (character === '"') quoted = !quoted;
    else if (!quoted && (character === "#" || character === "!")) return text.slice(0, index).trim();
  }
  return text.trim();
}

type Round = readonly (readonly [name: string, value: string])[];

const listOf = (text: string): string[] => text.split(",").map((item) => item.trim());

/** `var, end`, `var, start, end` or `var, start, step, end`. */
function* sequence(specification: string, radix: number): Iterable<Round> {
  const [name = "", ...rest] = listOf(specification);
  const numbers = rest.map(Number);
  const end = numbers.at(-1);
  if (end === undefined || !numbers.every(Number.isSafeInteger)) return;
  const start = (numbers.length > 1 ? numbers[0] : undefined) ?? (end < 0 ? -1 : 1);
  const step = (numbers.length > 2 ? numbers[1] : undefined) ?? (end < start ? -1 : 1);
  for (let value = start; step !== 0 && (step > 0 ? value <= end : value >= end); value += step)
    yield [[name, value.toString(radix)]];
}

/** `var, a, b`, or `{var1, var2}, {a1, a2}, {b1, b2}`. */
function list(specification: string): Round[] {
  const groups = [...specification.matchAll(/\{([^{}]*)\}/g)].map(([, inner = ""]) => listOf(inner));
  const [names = [], ...rows] = groups.length > 0 ? groups : listOf(specification).map((item) => [item]);
  if (names.length * rows.length > EXPANSION_LIMITS.characters) throw new TooMuch();
  return rows.map((row) => names.map((name, index) => [name, row[index] ?? ""]));
}

class Expander {
  readonly lines: Line[] = [];
  readonly ids = new Set<string>();
  readonly #id: string | undefined;
  readonly #values = new Map([
    ["_HASH", "#"],
    ["_BANG", "!"],
  ]);
  readonly #surroundings: Surroundings | undefined;
  #made = 0;

  constructor(id: string | undefined, surroundings: Surroundings | undefined) {
    this.#surroundings = surroundings;
    this.#id = id;
    if (id !== undefined) this.#values.set("_INSTANCE", id);
  }

  take(text: string, line: number, depth: number): void {
    if (depth > 0) this.#made += text.length + 1;
    if (depth > EXPANSION_LIMITS.depth || this.#made > EXPANSION_LIMITS.characters) throw new TooMuch();
    const condition = CONDITION.exec(text);
    const definition = DEFINITION.exec(text);
    const loop = LOOP.exec(text);
    if (condition) {
      const [whole, negation, id = ""] = condition;
      this.ids.add(id);
      if ((id === this.#id) !== (negation === "^")) this.take(text.slice(whole.length), line, depth + 1);
    } else if (definition) {
      this.#values.set(definition[1] ?? "", text.slice(definition[0].length).trim());
    } else if (loop) {
      const [whole, kind, written = ""] = loop;
      const specification = this.#substitute(written, line);
      for (const round of kind === "LST" ? list(specification) : sequence(specification, kind === "SEQ" ? 10 : 16)) {
        for (const [name, value] of round) this.#values.set(name, value);
        this.take(text.slice(whole.length), line, depth + 1);
      }
    } else {
      const replaced = this.#substitute(text, line);
      const [, keyword, pattern = ""] = (this.#surroundings && INCLUDE.exec(text)) ?? [];
      if (replaced !== text) for (const part of replaced.split("\n")) this.take(part.trim(), line, depth + 1);
      else if (keyword) this.#include(keyword, pattern.replace(/^"(.*)"$/, "$1"), line);
      else if (text !== "") this.lines.push({ line, text });
    }
  }

  #include(keyword: string, pattern: string, line: number): void {
    for (const { source, base } of this.#surroundings?.include(keyword, pattern, line) ?? [])
      for (const each of logicalLines(source)) this.take(each.text, base + each.line, 0);
  }

  /** One level only, since a value may hold definitions that its later lines use. Undefined names stay. */
  #substitute(text: string, line: number): string {
    return text.replace(USE, (whole, braced?: string, bare?: string) => {
      const name = braced ?? bare ?? "";
      const value = this.#values.get(name) ?? this.#surroundings?.builtIn(name, line);
      this.#made += value?.length ?? 0;
      if (this.#made > EXPANSION_LIMITS.characters) throw new TooMuch();
      return value ?? whole;
    });
  }
}

/** Lines without their comments. A definition goes on for as long as its lines end in a backslash. */
function* logicalLines(source: string): Iterable<Line> {
  const lines = source.split("\n");
  for (let index = 0; index < lines.length; index++) {
    const line = index + 1;
    let text = withoutComment(lines[index] ?? "");
    const parts: string[] = [];
    const isDefinition = DEFINITION.test(text.replace(CONDITION, ""));
    while (isDefinition && text.endsWith("\\")) {
      parts.push(text.slice(0, -1).trim());
      text = withoutComment(lines[++index] ?? "");
    }
    yield { line, text: [...parts, text].join("\n") };
  }
}

/** `id` is the host's configuration id. Without one, the host is none of those that conditions name. */
export function expand(source: string, id: string | undefined, surroundings?: Surroundings): Expansion {
  const expander = new Expander(id, surroundings);
  const { lines, ids } = expander;
  for (const { line, text } of logicalLines(source)) {
    try {
      expander.take(text, line, 0);
    } catch (error) {
      if (!(error instanceof TooMuch)) throw error;
      return { lines: lines.filter((each) => each.line < line), ids, stoppedAt: line };
    }
  }
  return { lines, ids, stoppedAt: undefined };
}
