import { Buffer } from "node:buffer";
import {
  type Document,
  type ErrorCode,
  isAlias,
  isMap,
  isScalar,
  isSeq,
  Lexer,
  LineCounter,
  type ParsedNode,
  Parser,
  parseAllDocuments,
} from "yaml";
import type { Files } from "./inputs.ts";
import { type Given, quote, type Report } from "./report.ts";

export const FILE_LIMITS = { bytes: 64 * 1024, depth: 16, aliases: 32 } as const;

/** Scalars stay text, so that YAML's own typing cannot turn `010` into 8 or `off` into false. Null is empty text. */
export type Tree = string | readonly Tree[] | Mapping;
export type Mapping = Map<string, { readonly line: number; readonly value: Tree }>;

class Unreadable extends Error {
  readonly line: number | undefined;
  readonly fix: string;

  constructor(line: number | undefined, message: string, fix: string) {
    super(message);
    this.line = line;
    this.fix = fix;
  }
}

const STANDARD_TAG = /^!!(int|float|bool|null)$/;
const QUOTE_IT = "Check the indentation and brackets, and put quotes around a value with any of : [ { # * & ! @ in it.";

// The parser's own messages can repeat the file's text, which may be a password.
const SYNTAX: Partial<Record<ErrorCode, readonly [message: string, fix: string]>> = {
  TAB_AS_INDENT: ["a tab is used to indent", "Indent with spaces: YAML forbids tabs there."],
  BAD_INDENT: ["the indentation is wrong, or a bracket is not closed", QUOTE_IT],
  MISSING_CHAR: ["a closing quote, a colon or a comma is missing", "Write each setting as name: value."],
  BAD_DQ_ESCAPE: ["a backslash starts an unknown escape", "Use single quotes around this value."],
  BLOCK_AS_IMPLICIT_KEY: ["a value holds a colon, or the next line is indented too far", QUOTE_IT],
  MULTILINE_IMPLICIT_KEY: ["a colon, or the space after it, is missing", "Write each setting as name: value."],
  TAG_RESOLVE_FAILED: ["a value has a tag, such as !vault", "Write the value itself, in quotes if it starts with !."],
};

/** Text pasted from elsewhere, on which the parser's own diagnosis would mislead. */
const PASTED: readonly (readonly [line: RegExp, message: string, fix: string])[] = [
  [/^\s*```/, "the line is a Markdown fence", "Remove the lines with backticks."],
  [/^\s*\/\//, "the line is a // comment", "Start comments with #."],
  [/^[^#]*\u00a0/, "the line holds a no-break space", "Replace it with an ordinary space."],
];

function syntaxFault(text: string, line: number, code: ErrorCode): Unreadable {
  // The parser may notice the fault a line before or after its cause.
  const near = text
    .split("\n")
    .map((content, index) => ({ content, line: index + 1 }))
    .slice(Math.max(0, line - 2), line + 1);
  for (const [pattern, message, fix] of PASTED) {
    const cause = near.find(({ content }) => pattern.test(content));
    if (cause) return new Unreadable(cause.line, message, fix);
  }
  const [message, fix] = SYNTAX[code] ?? ["this is not valid YAML", QUOTE_IT];
  return new Unreadable(line, message, fix);
}

function decode(bytes: Uint8Array): string {
  const buffer = Buffer.from(bytes);
  const [first, second] = buffer;
  // YAML 1.2 §5.2: without a byte-order mark, the zero half of the first character shows UTF-16.
  const big = (first === 0xfe && second === 0xff) || first === 0;
  const little = (first === 0xff && second === 0xfe) || second === 0;
  const wide = (big || little) && buffer.length % 2 === 0;
  const text = wide ? (big ? buffer.swap16() : buffer).toString("utf16le") : buffer.toString("utf8");
  if (text.includes("\0")) throw new Unreadable(undefined, "it is not UTF-8 or UTF-16 text", "Save it as UTF-8.");
  return text.replace(/^\ufeff+/, "").replace(/\r\n?/g, "\n");
}

function tooDeep(line: number): Unreadable {
  return new Unreadable(line, `it nests more than ${FILE_LIMITS.depth} levels deep`, "Check the brackets and aliases.");
}

/** The composer recurses, so depth is measured first, on the parser's own stack. */
function checkDepth(text: string): void {
  let line = 1;
  const parser = new Parser(() => line++);
  for (const lexeme of new Lexer().lex(text)) {
    Array.from(parser.next(lexeme));
    // The document and the innermost scalar are on the stack too.
    if (parser.stack.length > FILE_LIMITS.depth + 2) throw tooDeep(line);
  }
}

function toTree(document: Document.Parsed, lines: LineCounter): Tree {
  let aliases = 0;
  const lineOf = (node: ParsedNode): number => lines.linePos(node.range[0]).line;

  function convert(node: ParsedNode | null, depth: number): Tree {
    if (node === null) return "";
    if (depth > FILE_LIMITS.depth) throw tooDeep(lineOf(node));
    if (isAlias(node)) {
      if (++aliases > FILE_LIMITS.aliases) {
        throw new Unreadable(lineOf(node), `it uses more than ${FILE_LIMITS.aliases} aliases`, "Write the values out.");
      }
      const target = node.resolve(document);
      if (target === undefined) throw new Unreadable(lineOf(node), "an alias has no anchor", QUOTE_IT);
      return convert(target as ParsedNode, depth);
    }
    if (isSeq(node)) return node.items.map((item) => convert(item, depth + 1));
    if (!isMap(node))
      return node.type === "PLAIN" && /^(~|null|Null|NULL)$/.test(node.source) ? "" : node.source.trim();

    const mapping: Mapping = new Map();
    for (const { key, value } of node.items) {
      if (!isScalar(key)) {
        throw new Unreadable(
          lineOf(node),
          "a key is not a plain name",
          "If this is a {{ template }}, render it first.",
        );
      }
      const line = lineOf(key);
      if (key.source === "<<") throw new Unreadable(line, "merge keys (<<) are not read", "Write the settings out.");
      const earlier = mapping.get(key.source);
      if (earlier) throw new Unreadable(line, `${quote(key.source)} is also set on line ${earlier.line}`, "Keep one.");
      mapping.set(key.source, { line, value: convert(value, depth + 1) });
    }
    return mapping;
  }

  return convert(document.contents, 0);
}

function parse(bytes: Uint8Array): Mapping {
  if (bytes.length > FILE_LIMITS.bytes) {
    throw new Unreadable(
      undefined,
      `it is larger than ${FILE_LIMITS.bytes / 1024} KiB`,
      "Check that it is the right file.",
    );
  }
  const text = decode(bytes);
  checkDepth(text);
  const lines = new LineCounter();
  const options = { schema: "failsafe", lineCounter: lines, prettyErrors: false, uniqueKeys: false } as const;
  let settings: Mapping | undefined;
  for (const document of parseAllDocuments(text, options)) {
    // The standard tags, such as !!int, change nothing here; any other asks for work that buoy does not do.
    const foreignTag = document.warnings.find(
      ({ code, pos }) => code === "TAG_RESOLVE_FAILED" && !STANDARD_TAG.test(text.slice(pos[0], pos[1])),
    );
    const fault = document.errors[0] ?? foreignTag;
    if (fault) throw syntaxFault(text, lines.linePos(fault.pos[0]).line, fault.code);
    const tree = toTree(document, lines);
    if (tree === "") continue;
    const line = lines.linePos(document.contents?.range[0] ?? 0).line;
    if (!(tree instanceof Map)) {
      throw new Unreadable(line, "it holds no settings", "Write each as name: value, with a space after the colon.");
    }
    if (settings)
      throw new Unreadable(line, "a second YAML document starts here", "Keep the settings in one document.");
    settings = tree;
  }
  return settings ?? new Map();
}

/** Reads the YAML or JSON file that a setting names. Undefined means that the report says why not. */
export function readYamlFile({ text: path, source }: Given, files: Files, report: Report): Mapping | undefined {
  const bytes = report.take(source, files.read(path));
  if (bytes === undefined) return undefined;
  try {
    return parse(bytes);
  } catch (error) {
    if (!(error instanceof Unreadable)) throw error;
    report.error({ kind: "file", path, line: error.line }, error.message, error.fix);
    return undefined;
  }
}
