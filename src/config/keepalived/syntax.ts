// The syntax of keepalived.conf, without the meaning of any keyword.
import { expand, INCLUDE, type Surroundings } from "./expand.ts";

export const MAX_NESTING = 32;

export interface Statement {
  readonly line: number;
  /** The first word. In a list, such as `virtual_ipaddress`, it is the item. */
  readonly keyword: string;
  /** The other words, without their quotes. */
  readonly values: readonly string[];
  readonly block?: readonly Statement[];
}

export interface SyntaxFault {
  readonly line: number;
  /** After `too-large`, a limit on expansion or nesting, the rest is not read. */
  readonly kind: "unclosed-block" | "stray-open" | "stray-close" | "unclosed-quote" | "too-large";
}

export interface KeepalivedFile {
  readonly statements: readonly Statement[];
  /** For the caller to follow or report. Each also stands in the tree, where it was written. */
  readonly includes: readonly Statement[];
  /** The configuration ids that `@` conditions name. */
  readonly ids: ReadonlySet<string>;
  readonly faults: readonly SyntaxFault[];
}

interface Draft extends Statement {
  readonly values: string[];
  block?: Draft[];
}

type Token = { readonly kind: "{" | "}" } | { readonly kind: "word" | "unclosed"; readonly text: string };

export function isInclude({ keyword }: Statement): boolean {
  return /^include[rmwba]?$/.test(keyword);
}

function endOfQuote(text: string, start: number): number {
  let index = start + 1;
  while (index < text.length && text[index] !== '"') index += text[index] === "\\" ? 2 : 1;
  return index;
}

/** A variable that nothing defined keeps its braces, so that the caller can tell it for a placeholder. */
function endOfWord(text: string, start: number): number {
  const variable = /\$\{[^{}"]{0,200}\}/y;
  let index = start;
  while (index < text.length && !/[\s"{}]/.test(text.charAt(index))) {
    variable.lastIndex = index;
    index = variable.test(text) ? variable.lastIndex : index + 1;
  }
  return index;
}

function* tokensOf(text: string): Iterable<Token> {
  for (let index = 0; index < text.length; ) {
    const character = text.charAt(index);
    if (character === '"') {
      const end = endOfQuote(text, index);
      yield { kind: end < text.length ? "word" : "unclosed", text: text.slice(index + 1, end) };
      index = end + 1;
    } else if (/[\s{}]/.test(character)) {
      if (character === "{" || character === "}") yield { kind: character };
      index++;
    } else {
      const end = endOfWord(text, index);
      yield { kind: "word", text: text.slice(index, end) };
      index = end;
    }
  }
}

class Builder {
  readonly root: Draft[] = [];
  readonly includes: Statement[] = [];
  readonly faults: SyntaxFault[] = [];
  readonly open: { readonly line: number; readonly block: Draft[] }[] = [];

  get #block(): Draft[] {
    return this.open.at(-1)?.block ?? this.root;
  }

  /** Returns false if blocks nest too deeply. */
  take(text: string, line: number): boolean {
    // The braces of an include belong to its pattern.
    const [, keyword, pattern] = INCLUDE.exec(text) ?? [];
    if (keyword && pattern) {
      const include = { line, keyword, values: [pattern.replace(/^"(.*)"$/, "$1")] };
      this.#block.push(include);
      this.includes.push(include);
      return true;
    }
    let current: Draft | undefined;
    for (const token of tokensOf(text)) {
      if (token.kind === "unclosed") this.faults.push({ line, kind: "unclosed-quote" });
      if (!("text" in token)) {
        current = undefined;
        if (token.kind === "{") this.#enter(line);
        else if (!this.open.pop()) this.faults.push({ line, kind: "stray-close" });
        if (this.open.length > MAX_NESTING) return false;
      } else if (current) {
        current.values.push(token.text);
      } else {
        current = { line, keyword: token.text, values: [] };
        this.#block.push(current);
      }
    }
    return true;
  }

  #enter(line: number): void {
    const owner = this.#block.at(-1);
    const block: Draft[] = [];
    const isOwned = owner !== undefined && owner.block === undefined;
    if (isOwned) owner.block = block;
    else this.faults.push({ line, kind: "stray-open" });
    // keepalived passes over a brace that belongs to nothing, and reads on in the same block.
    this.open.push(isOwned ? { line: owner.line, block } : { line, block: this.#block });
  }
}

/** Reads the file as the host with that configuration id does. Any text gives a tree. */
export function parseKeepalived(source: string, id?: string, surroundings?: Surroundings): KeepalivedFile {
  const { lines, ids, stoppedAt } = expand(source, id, surroundings);
  const builder = new Builder();
  const { root: statements, includes, faults, open } = builder;
  const limitAt = lines.find(({ text, line }) => !builder.take(text, line))?.line ?? stoppedAt;
  const unclosed = open.at(-1);
  if (limitAt !== undefined) faults.push({ line: limitAt, kind: "too-large" });
  else if (unclosed) faults.push({ line: unclosed.line, kind: "unclosed-block" });
  return { statements, includes, ids, faults };
}
