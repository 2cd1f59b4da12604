import { parseRange } from "../../base/range.ts";
import { groupBy } from "../grouping.ts";

const BLANK = "***";
const SECRET_NAME =
  /pass|secret|token|credential|(?:private|preshared|api|access|client|certificate)[-_.]?key|bgp[-_]?peers/i;

const INDEXED_LENGTH = 8;

/** Finds any of very many texts, in a time that does not grow with their number. */
class Finder {
  /** By their first few characters, the longest first. */
  readonly #byStart: ReadonlyMap<string, readonly string[]>;
  readonly #lengths: readonly number[];

  constructor(texts: readonly string[]) {
    const longestFirst = texts.toSorted((a, b) => b.length - a.length);
    this.#byStart = groupBy(longestFirst, (text) => text.slice(0, INDEXED_LENGTH));
    this.#lengths = [...new Set([...this.#byStart.keys()].map(({ length }) => length))];
  }

  *spansIn(text: string): Iterable<readonly [start: number, end: number]> {
    for (let at = 0; at < text.length; at++)
      for (const length of this.#lengths) {
        const found = this.#byStart.get(text.slice(at, at + length))?.find((each) => text.startsWith(each, at));
        if (found) yield [at, at + found.length];
      }
  }
}

/** Keeps secrets out of what doctor prints. Readers name the ones that they know; patterns catch the rest. */
export class Redactor {
  readonly #secrets: Finder;
  /** Blanking a word such as `kubernetes` in a sentence would give it away, and so would blanking an address. */
  readonly #distinctive: Finder;

  constructor(secrets: Iterable<string>) {
    const all = [...secrets].map((secret) => secret.trim()).filter(Boolean);
    this.#secrets = new Finder(all);
    this.#distinctive = new Finder(
      all.filter((secret) => secret.length >= 8 && !/^[a-z./-]{0,20}$/.test(secret) && !parseRange(secret)),
    );
  }

  sentence(text: string): string {
    let [clean, done] = ["", 0];
    for (const [start, end] of this.#distinctive.spansIn(text)) {
      if (start >= done) clean += text.slice(done, start) + BLANK;
      done = Math.max(done, end);
    }
    return clean + text.slice(done);
  }

  /** A line of a user's file, cut off where a secret may begin. `before` is the line above, which may name it. */
  line(text: string, before: string): string {
    const named = SECRET_NAME.exec(text);
    const [known] = this.#secrets.spansIn(text);
    const starts = [
      named && named.index + (/^[\w.-]*["']?\s*[:=]?\s*/.exec(text.slice(named.index))?.[0].length ?? 0),
      SECRET_NAME.test(before) && /(?:name:.*|[:|>-])\s*$/.test(before.slice(-200))
        ? /\S/.exec(text)?.index
        : undefined,
      /(?<=:\/\/)[^/\s]{1,200}@|[A-Za-z0-9+/]{40}/.exec(text)?.index,
      known?.[0],
    ].filter((start): start is number => typeof start === "number" && start >= 0 && start < text.length);
    return starts.length === 0 ? text : `${text.slice(0, Math.min(...starts))}${BLANK}`;
  }

  /** Nobody knows what the lines of a file mean if it does not parse. */
  mayHoldSecrets(content: string): boolean {
    return SECRET_NAME.test(content);
  }
}
