// A keepalived.conf with the files that it includes, as one tree whose lines can be traced back.
import { decodeText } from "../../base/text.ts";
import type { Environment } from "../inputs.ts";
import { type Parsed, quote, type Report, type Source } from "../report.ts";
import { EXPANSION_LIMITS, type Surroundings } from "./expand.ts";
import { MAX_NESTING, parseKeepalived, type Statement, type SyntaxFault } from "./syntax.ts";

export const CONF_LIMITS = { bytes: 1 << 20, files: 256, alternatives: 64, listings: 1024 } as const;

export interface ConfFiles {
  /** At most `CONF_LIMITS.bytes` + 1 bytes. */
  read(path: string): Parsed<Uint8Array>;
  /** The names in a folder, or none. */
  list(folder: string): readonly string[];
  isFile(path: string): boolean;
}

export interface ConfInputs {
  readonly path: string;
  /** What `@` conditions are matched against. */
  readonly id: string;
  readonly env: Environment;
  readonly files: ConfFiles;
}

const SYNTAX: Readonly<Record<SyntaxFault["kind"], readonly [message: string, fix: string]>> = {
  "unclosed-block": ["this block, or one inside it, is never closed", "Add the missing }."],
  "unclosed-quote": ["a double quote is never closed", 'Add the missing ".'],
  "stray-open": ["this { belongs to no keyword", "Remove it, or put its keyword before it."],
  "stray-close": ["this } closes nothing", "Remove it, or add the { that is missing above."],
  "too-large": [
    `the file expands to over ${EXPANSION_LIMITS.characters} characters, or nests over ${MAX_NESTING} deep`,
    "Look for a loop or a variable that never ends.",
  ],
};

const folderOf = (path: string): string => (path.includes("/") ? path.slice(0, path.lastIndexOf("/")) || "/" : ".");
const isGlob = (text: string): boolean => /[*?[]/.test(text);

function alternatives(pattern: string): string[] {
  const found = [pattern];
  for (let at = 0; at < found.length && found.length <= CONF_LIMITS.alternatives; ) {
    const [, before, list, after] = /^(.*?)\{([^{}]*)\}(.*)$/s.exec(found[at] ?? "") ?? [];
    if (list === undefined) at++;
    else found.splice(at, 1, ...list.split(",").map((each) => `${before}${each}${after}`));
  }
  return found;
}

/** As the shell matches one name. It goes back only to the last `*`, so no pattern is slow. */
export function matchesGlob(pattern: string, name: string): boolean {
  if (name.startsWith(".") && !pattern.startsWith(".")) return false;
  const parts = pattern.match(/\[[!^]?[^\]]+\]|./gs) ?? [];
  const fits = (part: string, character: string): boolean => {
    if (part.length === 1) return part === "?" || part === character;
    const ranges = [...part.replace(/^\[[!^]?|\]$/g, "").matchAll(/(.)(?:-(.))?/gs)];
    return ranges.some(([, low = "", high = low]) => character >= low && character <= high) !== /^\[[!^]/.test(part);
  };
  let [part, at, star, retry] = [0, 0, -1, 0];
  while (at < name.length) {
    const next = parts[part];
    if (next === "*") [star, retry, part] = [part, at, part + 1];
    else if (next !== undefined && fits(next, name.charAt(at))) [part, at] = [part + 1, at + 1];
    else if (star >= 0) [part, at, retry] = [star + 1, retry + 1, retry + 1];
    else return false;
  }
  return parts.slice(part).every((each) => each === "*");
}

export class Sources implements Surroundings {
  readonly statements: readonly Statement[];
  readonly #inputs: ConfInputs;
  readonly #report: Report;
  readonly #files: { readonly path: string; readonly base: number }[] = [];
  readonly #open: string[] = [];
  #used = { lines: 0, bytes: 0, listings: 0 };
  #isOverLimit = false;

  constructor(inputs: ConfInputs, report: Report) {
    this.#inputs = inputs;
    this.#report = report;
    const main = this.#load(inputs.path, { kind: "default", name: "keepalived-conf" });
    this.#open.push(inputs.path);
    const { statements, faults } = parseKeepalived(main?.source ?? "", inputs.id, this);
    for (const { kind, line } of faults)
      report[kind.startsWith("stray") ? "warn" : "error"](this.at(line), ...SYNTAX[kind]);
    this.statements = statements;
  }

  at(line: number, name?: string): Source {
    const { path, base } = this.#files.findLast((file) => file.base < line) ?? { path: this.#inputs.path, base: 0 };
    return { kind: "file", path, line: line - base, name };
  }

  builtIn(name: string, line: number): string | undefined {
    if (name === "_PWD") return this.#folderAt(line);
    return name.startsWith("_ENV ") ? (this.#inputs.env[name.slice("_ENV ".length)] ?? "") : undefined;
  }

  *include(keyword: string, pattern: string, line: number): Iterable<{ source: string; base: number }> {
    const at = this.at(line, keyword);
    const patterns = alternatives(pattern);
    if (patterns.length > CONF_LIMITS.alternatives) return this.#refuseSize(at);
    const full = patterns.map((each) => (each.startsWith("/") ? each : `${this.#folderAt(line)}/${each}`));
    const paths = full.flatMap((each) => this.#matches(each, at));
    if (paths.length === 0 && !this.#isOverLimit) {
      const isStrict = /[mba]$/.test(keyword) || (keyword === "includew" && isGlob(pattern));
      this.#report[isStrict ? "error" : "warn"](at, `no file matches ${quote(pattern)}`, "Check the path.");
    }
    for (const path of paths) {
      if (this.#open.includes(path) || this.#open.length >= MAX_NESTING) {
        this.#report.error(at, `${quote(path)} includes itself, or includes nest too deeply`, "Remove this line.");
        this.#isOverLimit = true;
      }
      const file = this.#isOverLimit ? undefined : this.#load(path, at);
      if (!file) continue;
      this.#open.push(path);
      yield file;
      this.#open.pop();
    }
  }

  #folderAt(line: number): string {
    return folderOf(this.#files.findLast((file) => file.base < line)?.path ?? this.#inputs.path);
  }

  #matches(pattern: string, at: Source): string[] {
    const { files } = this.#inputs;
    const [first = "", ...parts] = pattern.split("/");
    let paths = [first];
    for (const part of parts) {
      this.#used.listings += isGlob(part) ? paths.length : 0;
      if (this.#used.listings > CONF_LIMITS.listings) this.#refuseSize(at);
      if (this.#isOverLimit) return [];
      const namesIn = (folder: string): readonly string[] =>
        isGlob(part) ? files.list(folder || "/").filter((name) => matchesGlob(part, name)) : [part];
      paths = paths.flatMap((folder) => namesIn(folder).map((name) => `${folder}/${name}`));
    }
    return paths.filter((path) => files.isFile(path)).sort();
  }

  #refuseSize(at: Source): void {
    const limits = `${CONF_LIMITS.files} files, 1 MiB, ${CONF_LIMITS.listings} folders or ${CONF_LIMITS.alternatives} names in braces`;
    if (!this.#isOverLimit) this.#report.error(at, `with its includes, the file is over ${limits}`, "Include less.");
    this.#isOverLimit = true;
  }

  #load(path: string, at: Source): { source: string; base: number } | undefined {
    const bytes = this.#report.take(at, this.#inputs.files.read(path));
    if (!bytes) return undefined;
    this.#used.bytes += bytes.length;
    if (this.#used.bytes > CONF_LIMITS.bytes || this.#files.length === CONF_LIMITS.files)
      return void this.#refuseSize(at);
    const source = decodeText(bytes);
    if (source === undefined)
      return void this.#report.error(at, `${quote(path)} is not a text file`, "Check the path.");
    const base = this.#used.lines;
    this.#files.push({ path, base });
    this.#used.lines += source.split("\n").length;
    return { source, base };
  }
}
