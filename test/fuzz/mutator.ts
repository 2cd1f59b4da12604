// Changes bytes, or else whole words, values and lines, which keeps a text's syntax.

/** Values of the wrong type or size, and names that every object has. */
const ODD = [
  ...[
    "__proto__",
    "constructor",
    "toString",
    "length",
    "null",
    "true",
    "~",
    "",
    " ",
    "[]",
    "{}",
    "[[]]",
    "[null]",
    '""',
  ],
  ...["0", "-1", "0.5", "256", "65536", "4294967296", "1e308", "99999999999999999999999", "0x10", "NaN"],
  ...[
    "::",
    "::/0",
    "0.0.0.0/0",
    "255.255.255.255",
    "::ffff:192.0.2.1",
    "fe80::1%eth0",
    "192.0.2.9-192.0.2.1",
    "::1/129",
  ],
  ...["{{ x }}", "$(X)", "*a", "&a", "(", "[", "\\", "%", "$&", "\u0000", "\u2028", "\u{1f6df}", "\t", "\r"],
  '{"toString":1}',
];
const TOKENS = [/[\w./-]+/g, /"[^"\n]*"/g, /(?<=[:=] ?)[^\s,}][^\n,}]*/g, /\[[^[\]]*\]|\{[^{}]*\}/g, /.*\n/g];
const FILLERS = [
  " ",
  "\n",
  "\t",
  "a",
  "0",
  ".",
  ",",
  "-",
  ":",
  "/",
  "\\",
  '"',
  "'",
  "(",
  "[",
  "{",
  "{{",
  "$",
  "#",
  "<",
];

/** Texts are Latin-1, so that any bytes survive. */
export class Mutator {
  readonly #corpus: string[];
  readonly #words: readonly string[];
  #state: number;

  constructor(corpus: readonly Buffer[], words: readonly string[], seed: number) {
    this.#corpus = corpus.map((input) => input.toString("latin1"));
    this.#words = words;
    this.#state = seed;
  }

  add(input: Buffer): void {
    this.#corpus.push(input.toString("latin1"));
  }

  changed(): Buffer {
    let text = this.#pick(this.#corpus);
    const isBinary = text.includes("\0");
    for (let edits = 1 + this.#below(4); edits > 0; edits--)
      text = this.#below(10) < (isBinary ? 9 : 2) ? this.#withBytes(text) : this.#withToken(text);
    return Buffer.from(text, "latin1");
  }

  /** An input with one part repeated up to a size, as it is or with a number in each copy. */
  growing(): { readonly part: string; upTo(bytes: number): Buffer } {
    const text = this.#pick(this.#corpus);
    const at = this.#below(text.length + 1);
    const end = at + 1 + this.#below(8);
    const [head, part, tail] = this.#pick<() => [string, string, string]>([
      () => [text.slice(0, at), this.#pick(FILLERS), text.slice(at)],
      () => [text.slice(0, at), text.slice(at, end) || "a", text.slice(end)],
      () => this.#cut(text, this.#pick([...TOKENS, /(?:.*\n){2,6}/g, /[^,[{]+,/g])),
    ])();
    const isNumbered = this.#below(2) === 0;
    const copy = (_: unknown, index: number): string => (isNumbered ? part.replace(/[a-z]\b/, `$&${index}`) : part);
    const upTo = (bytes: number): Buffer => {
      const length = Math.ceil(bytes / Math.max(1, copy(0, 1000).length));
      return Buffer.from(head + Array.from({ length }, copy).join("") + tail, "latin1");
    };
    return { part: part.slice(0, 40), upTo };
  }

  #withBytes(text: string): string {
    const at = this.#below(text.length + 1);
    const [head, old, size] = [text.slice(0, at), text.charCodeAt(at) || 0, 1 + this.#below(16)];
    const put = (...bytes: number[]): string =>
      head + Buffer.from(bytes).toString("latin1") + text.slice(at + bytes.length);
    const other = this.#pick(this.#corpus);
    const piece = (): string => other.slice(this.#below(other.length)).slice(0, size);
    return this.#pick([
      () => put(this.#below(256)),
      () => put(old ^ (1 << this.#below(8))),
      () => put(old + this.#below(17) - 8),
      () => put(...Array<number>(1 + (size % 6)).fill(this.#pick([0, 0xff]))),
      () => put(this.#pick([0, 1, 2, 4, 16, 32, 0x7f, 0x80])),
      () => put(...Buffer.from(piece(), "latin1")),
      () => head + piece() + text.slice(at),
      () => head + text.slice(at + size),
      () => head + other.slice(at),
      () => head,
    ])();
  }

  #withToken(text: string): string {
    const token = this.#pick(TOKENS);
    const [head, part, tail] = this.#cut(text, token);
    const borrowed = (): string => this.#cut(this.#pick(this.#corpus), token)[1];
    const odd = (): string => Buffer.from(this.#pick(ODD)).toString("latin1");
    const ways = [odd, odd, borrowed, borrowed, () => part + borrowed(), () => this.#pick(this.#words), () => ""];
    return head + this.#pick(ways)() + tail;
  }

  #cut(text: string, token: RegExp): [head: string, part: string, tail: string] {
    const found = [...text.matchAll(token)];
    if (found.length === 0) return ["", text, ""];
    const { index, 0: part } = this.#pick(found);
    return [text.slice(0, index), part, text.slice(index + part.length)];
  }

  #below(limit: number): number {
    this.#state = (Math.imul(this.#state, 1664525) + 1013904223) >>> 0;
    return Math.floor((this.#state / 2 ** 32) * limit);
  }

  #pick<T>(items: readonly T[]): T {
    return items[this.#below(items.length)] as T;
  }
}
