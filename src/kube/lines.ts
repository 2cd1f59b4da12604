import { unusableAnswer } from "./api-error.ts";

/** etcd keeps objects of up to 1.5 MiB, which JSON can make several times larger. */
const MAX_LINE_BYTES = 8 << 20;
const NEWLINE = 0x0a;

/** Cuts a stream into lines. It decodes only whole lines, since a chunk can end inside a character. */
export class LineSplitter {
  readonly #maxBytes: number;
  #parts: Buffer[] = [];
  #size = 0;

  constructor(maxBytes = MAX_LINE_BYTES) {
    this.#maxBytes = maxBytes;
  }

  /** The lines that `chunk` completes, less blank ones. Throws an ApiError for a line beyond the limit. */
  push(chunk: Buffer): string[] {
    const lines: string[] = [];
    let start = 0;
    for (let end = chunk.indexOf(NEWLINE); end >= 0; end = chunk.indexOf(NEWLINE, start)) {
      this.#keep(chunk.subarray(start, end));
      const line = Buffer.concat(this.#parts).toString();
      if (line.trim() !== "") lines.push(line);
      this.#parts = [];
      this.#size = 0;
      start = end + 1;
    }
    if (start < chunk.length) this.#keep(chunk.subarray(start));
    return lines;
  }

  #keep(part: Buffer): void {
    this.#size += part.length;
    if (this.#size > this.#maxBytes) throw unusableAnswer("a watch event that is too large");
    this.#parts.push(part);
  }
}
