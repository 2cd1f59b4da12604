import { randomBytes } from "node:crypto";
import { closeSync, openSync, readSync } from "node:fs";
import { codeOf, messageOf, OperatorError, UsageError } from "../base/errors.ts";
import type { Log } from "../base/log.ts";
import { MAX_KEY_FILE_BYTES, parseKeys } from "../config/keys.ts";
import { Seal } from "../proto/seal.ts";

/** The keys that sign the hello, which follow their file. */
export class KeyFile {
  readonly seal: Seal;
  readonly #path: string;
  #problem: string | undefined;

  constructor(path: string) {
    this.#path = path;
    this.seal = new Seal(readKeys(path), randomBytes);
  }

  /** A file that has turned bad leaves the keys in force. */
  reread(log: Log): void {
    try {
      const keys = readKeys(this.#path);
      if (keys.join("\n") !== this.seal.keys.join("\n"))
        log("info", "the hello's keys have changed", { keys: keys.length });
      this.seal.keys = keys;
      this.#problem = undefined;
    } catch (error) {
      if (!(error instanceof OperatorError)) throw error;
      if (error.message !== this.#problem)
        log("warn", `keeping the last good keys: ${error.message}`, { fix: error.fix });
      this.#problem = error.message;
    }
  }
}

function readKeys(path: string): Seal["keys"] {
  const bytes = Buffer.alloc(MAX_KEY_FILE_BYTES + 1);
  let length: number;
  let fd: number | undefined;
  try {
    fd = openSync(path, "r");
    length = readSync(fd, bytes);
  } catch (error) {
    throw new UsageError(`key-file: cannot read ${path} (${codeOf(error) ?? messageOf(error)})`, {
      fix: "Check the path, and the file's owner and mode.",
    });
  } finally {
    if (fd !== undefined) closeSync(fd);
  }
  return parseKeys(path, bytes.subarray(0, length));
}
