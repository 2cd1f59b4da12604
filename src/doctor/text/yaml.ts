import { LIMITS, mebibytes } from "../limits.ts";
import { FullReader, type Piece, type Repeat, type SyntaxFault } from "./full-yaml.ts";
import { standardised } from "./lenient.ts";
import { QuickReader } from "./quick-yaml.ts";
import type { Text } from "./text.ts";
import { type Branch, Tree } from "./tree.ts";

export interface Yaml {
  /** Those that parse and are not empty. */
  readonly documents: readonly Tree[];
  readonly faults: readonly SyntaxFault[];
  readonly repeats: readonly Repeat[];
}

/** What a document costs beyond its values or characters, so that many tiny ones meet the limits too. */
const DOCUMENT_COST = 20;
/** How much of a document that is too large for the library is searched for a fault. */
const EXCERPT_CHARACTERS = 65_536;

function lineBreaksIn(text: string): number {
  let count = 0;
  for (let at = text.indexOf("\n"); at >= 0; at = text.indexOf("\n", at + 1)) count++;
  return count;
}

/** A line that starts with `---` starts a document, whatever is open. Directives stay with theirs. */
function* documentsIn(content: string): Iterable<Piece> {
  let [start, line, hasDirective] = [0, 1, false];
  for (const { index, 0: mark } of content.matchAll(/(?<![^\n])(?:---(?![^ \t\n])|%(?:YAML|TAG) )/g)) {
    if (!hasDirective && index > start) {
      const text = content.slice(start, index);
      yield { text, line };
      [start, line] = [index, line + lineBreaksIn(text)];
    }
    hasDirective = mark !== "---";
  }
  yield { text: content.slice(start), line };
}

function tooLarge(line: number, message: string): SyntaxFault {
  return { line, message, fix: "Split it, or dump fewer kinds of object.", isLimit: true, isTooLarge: true };
}

function readLeniently(piece: Piece, reader: FullReader): Branch[] | SyntaxFault {
  const strict = reader.read(piece);
  if (Array.isArray(strict) || strict.isLimit) return strict;
  const text = standardised(piece.text);
  const lenient =
    text === piece.text || text.length > 2 * piece.text.length + 4096 ? strict : reader.read({ ...piece, text });
  return Array.isArray(lenient) ? lenient : strict;
}

/** The fault in the top-level entry at `start`, unless it may come of cutting the entry out. */
function faultAt({ text, line }: Piece, start: number, source: Text): SyntaxFault | undefined {
  const rest = text.slice(start, start + EXCERPT_CHARACTERS);
  // After a list's items, the next key of the mapping around them would look like a fault.
  const end = rest.startsWith("- ") ? rest.search(/\n\w+:/) : -1;
  const excerpt = { text: end < 0 ? rest : rest.slice(0, end + 1), line: line + lineBreaksIn(text.slice(0, start)) };
  const fault = readLeniently(excerpt, new FullReader(source));
  if (Array.isArray(fault) || fault.message.includes("alias")) return undefined;
  const isCut = end < 0 && start + rest.length < text.length;
  return isCut && !fault.isLimit && fault.line >= excerpt.line + lineBreaksIn(rest) - 1 ? undefined : fault;
}

/** Reads YAML or JSON. A document that does not parse costs only itself. */
export function parseYaml(source: Text): Yaml {
  const full = new FullReader(source);
  const documents: Tree[] = [];
  const faults: SyntaxFault[] = [];
  const left: Record<"values" | "characters", number> = { values: LIMITS.values, characters: LIMITS.intricateBytes };

  const read = (piece: Piece): Branch[] | SyntaxFault => {
    const quick = new QuickReader(source, piece.text, piece.line, left.values);
    const branch = quick.read();
    left.values -= quick.values + DOCUMENT_COST;
    if (left.values < 0) return tooLarge(piece.line, `it holds more than ${LIMITS.values} values`);
    if (branch) return [branch];
    if (piece.text.length + DOCUMENT_COST <= left.characters) {
      left.characters -= piece.text.length + DOCUMENT_COST;
      return readLeniently(piece, full);
    }
    const message = `more than ${mebibytes(LIMITS.intricateBytes)} of it is in documents with anchors, tags or rarer syntax`;
    return faultAt(piece, quick.entryStart, source) ?? tooLarge(piece.line, message);
  };

  for (const piece of documentsIn(source.content)) {
    const result = faults.length < LIMITS.faults ? read(piece) : undefined;
    if (Array.isArray(result)) {
      for (const branch of result) if (branch.value !== null) documents.push(Tree.root(branch));
      continue;
    }
    faults.push(result ?? tooLarge(piece.line, `it has more than ${LIMITS.faults} documents that cannot be read`));
    if (!result || left.values < 0 || (result.isLimit && !result.isTooLarge)) break;
  }
  return { documents, faults, repeats: full.repeats };
}
