// Edits of a user's YAML that leave every other byte as it is. Printing a parsed document again would not.
import { isDeepStrictEqual } from "node:util";
import {
  type Document,
  isMap,
  isNode,
  isSeq,
  Lexer,
  type Node,
  Parser,
  parseAllDocuments,
  type Range,
  visit,
  type YAMLMap,
} from "yaml";
import { UsageError } from "../../base/errors.ts";
import { plainOf } from "../../base/yaml.ts";
import { explainSyntax } from "../../config/yaml-syntax.ts";
import { toYaml } from "../yaml.ts";

export const LIMITS = { bytes: 512 * 1024, depth: 64, classes: 8 } as const;

/** The parser's own search for repeated keys takes minutes in a large mapping. */
const PARSING = { prettyErrors: false, uniqueKeys: false, logLevel: "error" } as const;

/** A document's number, then keys and positions. */
export type Path = readonly [document: number, ...keys: (string | number)[]];

export function valueAt(root: unknown, keys: readonly (string | number)[]): unknown {
  const step = (value: unknown, key: string | number): unknown =>
    typeof value === "object" && value !== null && Object.hasOwn(value, key) ? Reflect.get(value, key) : undefined;
  return keys.reduce(step, root);
}

function indent(text: string, columns: number): string {
  return text.replace(/^(?=.)/gm, " ".repeat(columns));
}

function rangeOf(node: unknown): Range {
  return (isNode(node) && node.range) || [0, 0, 0];
}

export class Stream {
  text = "";
  values: unknown[] = [];
  readonly #name: string;
  #documents: Document.Parsed[] = [];

  constructor(name: string, text: string) {
    this.#name = name;
    const parser = new Parser();
    for (const lexeme of new Lexer().lex(text)) {
      Array.from(parser.next(lexeme));
      if (parser.stack.length > LIMITS.depth)
        throw new UsageError(`${name}: it nests more than ${LIMITS.depth} levels deep`, { fix: "Check the brackets." });
    }
    this.#load(text);
  }

  get(path: Path): unknown {
    return valueAt(this.values, path);
  }

  /** Names the nearest place that exists. */
  refuse([document, ...keys]: Path, message: string, fix: string): UsageError {
    const nodes = keys.map((_, n) => this.#node([document, ...keys.slice(0, n + 1)]));
    const [offset] = rangeOf(nodes.findLast(Boolean) ?? this.#node([document]));
    return new UsageError(`${this.#name}:${this.#lineOf(offset)}: ${message}`, { fix });
  }

  /** A list's item as it is written, with the comments in it and just above it, moved to the left margin. */
  source(path: Path): string {
    const [start, end] = rangeOf(this.#node(path));
    const column = this.#column(start);
    const above = this.text.slice(this.#commentsAbove(this.#lineStart(start)), this.#lineStart(start));
    const own = this.text.slice(start, end).replace(new RegExp(`\n {0,${column}}`, "g"), "\n");
    return `${above.replace(/^ +/gm, "")}${own.replace(/\n?$/, "\n")}`;
  }

  /** Adds an item to the list at `path`, which is made if it is absent or empty. */
  insert(path: Path, item: unknown, where: "first" | "last" = "last"): void {
    const before = this.get(path);
    if (before === null) this.remove(path);
    if (before === null || before === undefined) {
      this.set(path, [item]);
      return;
    }
    const list = this.#node(path);
    if (!isSeq(list) || !Array.isArray(before)) throw this.#unfit(path);
    const [start] = rangeOf(list);
    const isFirst = where === "first" || list.items.length === 0;
    const end = rangeOf(list.items.at(-1))[1];
    const json = JSON.stringify(item);
    const block = indent(toYaml([item]), this.#column(start));
    this.#change(path, isFirst ? [item, ...before] : [...before, item], () => {
      if (!list.flow)
        return this.#insert(isFirst ? this.#commentsAbove(this.#lineStart(start)) : this.#lineEnd(end), block);
      return isFirst ? this.#insert(start + 1, json + (end ? ", " : "")) : this.#insert(end, `, ${json}`);
    });
  }

  /** Adds a key that is not there. */
  set(path: Path, value: unknown): void {
    const [parent, key] = split(path);
    const map = this.#node(parent);
    if (!isMap(map)) throw this.#unfit(parent);
    const [start] = rangeOf(map);
    const last = map.items.at(-1);
    const end = last ? rangeOf(last.value ?? last.key)[1] : start + 1;
    this.#change(path, value, () =>
      map.flow
        ? this.#insert(end, `${last ? ", " : ""}${JSON.stringify({ [key]: value }).slice(1, -1)}`)
        : this.#insert(this.#lineEnd(end), indent(toYaml({ [key]: value }), this.#column(start))),
    );
  }

  /** Takes out an item or a key, of which there must be another beside it. An item's comments go with it. */
  remove(path: Path): void {
    const [parent, key] = split(path);
    const holder = this.#node(parent);
    const pair = isMap(holder) ? holder.items.find((each) => String(each.key) === key) : undefined;
    const node = pair ? undefined : this.#node(path);
    if (!(isMap(holder) || isSeq(holder)) || !(pair || node)) throw this.#unfit(parent);
    const start = rangeOf(pair?.key ?? node)[0];
    const end = rangeOf(pair?.value ?? pair?.key ?? node)[1];
    this.#change(path, undefined, () => {
      if (holder.flow) {
        const after = /^\s*,\s*/.exec(this.text.slice(end))?.[0].length;
        return after ? this.#splice(start, end + after, "") : this.#splice(this.text.lastIndexOf(",", start), end, "");
      }
      const from = pair
        ? this.#lineStart(start)
        : this.#commentsAbove(this.#lineStart(this.text.lastIndexOf("-", start - 1)));
      return this.#splice(from, this.#lineEnd(end), "");
    });
  }

  /** Reads the result again, and keeps it only if that one value is all that has changed. */
  #change(path: Path, value: unknown, edit: () => string): void {
    const refusal = this.#unfit(path);
    const [parent, key] = split(path);
    // Through JSON, so that what aliases share comes apart, and a change that reaches two places is noticed.
    const wanted: unknown = JSON.parse(JSON.stringify(this.values));
    const holder = valueAt(wanted, parent) as object;
    if (value !== undefined) Reflect.set(holder, key, value);
    else if (Array.isArray(holder)) holder.splice(Number(key), 1);
    else Reflect.deleteProperty(holder, key);
    const plain = (each: unknown): unknown => JSON.parse(JSON.stringify(each));
    try {
      this.#load(edit());
    } catch {
      throw refusal;
    }
    if (!isDeepStrictEqual(plain(this.values), plain(wanted))) throw refusal;
  }

  #unfit(path: Path): UsageError {
    const field = path.slice(1).join(".");
    return this.refuse(path, `${field} cannot be changed as it is written`, "Write it out, with no anchor or alias.");
  }

  #load(text: string): void {
    this.text = text;
    this.#documents = [...parseAllDocuments(text, { ...PARSING, merge: true })];
    this.values = this.#documents.map((document, index) => {
      const [error] = document.errors;
      if (error) {
        const { line, message, fix } = explainSyntax(text, this.#lineOf(error.pos[0]), error.code);
        throw new UsageError(`${this.#name}:${line}: ${message}`, { fix });
      }
      visit(document, { Map: (_, map) => this.#refuseRepeats(map) });
      try {
        return JSON.parse(JSON.stringify(plainOf(document)));
      } catch {
        throw this.refuse([index], "its aliases are too many, or lead nowhere or in a circle", "Write the values out.");
      }
    });
  }

  #refuseRepeats({ items }: YAMLMap): void {
    const seen = new Set<string>();
    for (const { key } of items) {
      if (seen.has(String(key)))
        throw new UsageError(`${this.#name}:${this.#lineOf(rangeOf(key)[0])}: this key is repeated`, {
          fix: "Give it once. Between two objects there must be a line ---.",
        });
      seen.add(String(key));
    }
  }

  #node([document, ...keys]: Path): Node | undefined {
    const node = this.#documents[document]?.getIn(keys, true);
    return isNode(node) ? node : undefined;
  }

  #lineOf(offset: number): number {
    return this.text.slice(0, offset).split("\n").length;
  }

  #lineStart(offset: number): number {
    return offset === 0 ? 0 : this.text.lastIndexOf("\n", offset - 1) + 1;
  }

  #column(offset: number): number {
    return offset - this.#lineStart(offset);
  }

  /** Just past the line in which a node ends. A block may reach into the next line's indentation. */
  #lineEnd(end: number): number {
    const start = this.#lineStart(end);
    if (this.text.slice(start, end).trim() === "") return start;
    return this.text.indexOf("\n", end) + 1 || this.text.length;
  }

  /** Only those that are indented no further than the line: the others may be the end of a block of text. */
  #commentsAbove(lineStart: number): number {
    const depth = this.text.slice(lineStart).search(/[^ ]/);
    const comment = new RegExp(`^ {0,${depth}}#`);
    let start = lineStart;
    while (start > 0 && comment.test(this.text.slice(this.#lineStart(start - 1), start)))
      start = this.#lineStart(start - 1);
    return start;
  }

  #insert(at: number, text: string): string {
    return this.#splice(at, at, text);
  }

  #splice(start: number, end: number, text: string): string {
    return this.text.slice(0, start) + text + this.text.slice(end);
  }
}

function split([document, ...keys]: Path): [parent: Path, key: string | number] {
  return [[document, ...keys.slice(0, -1)], keys.at(-1) ?? ""];
}
