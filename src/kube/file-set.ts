import { closeSync, constants, fstatSync, openSync, readFileSync, statSync } from "node:fs";
import { codeOf, OperatorError } from "../base/errors.ts";

export const ABSENT = "does not exist";
const MAX_FILE_BYTES = 1 << 20;
/** File times are coarse: a file this young can change again and keep its stamp. */
const SETTLE_MS = 1000;
const NAME_ANOTHER = "Wait for the installer to write it, mount it into the pod, or name another with --kubeconfig.";

/** Reads small files, and tells cheaply whether any of them, found or not, has changed since. */
export class FileSet {
  readonly #stamps = new Map<string, string | undefined>();

  changed(): boolean {
    for (const [path, stamp] of this.#stamps) if (stamp === undefined || stamp !== stampOf(path)) return true;
    return false;
  }

  /** Throws an OperatorError whose message continues a sentence about the file. */
  read(path: string): string {
    this.#stamps.set(path, stampOf(path));
    try {
      return decode(readSmallFile(path));
    } catch (error) {
      if (error instanceof OperatorError) throw error;
      // Access can be granted, and a passing error can end, with no change to the file.
      if (codeOf(error) !== "ENOENT") this.#stamps.set(path, undefined);
      throw explain(codeOf(error));
    }
  }
}

function stampOf(path: string): string | undefined {
  try {
    const stats = statSync(path, { throwIfNoEntry: false });
    if (stats === undefined) return "absent";
    if (Math.abs(Date.now() - stats.ctimeMs) < SETTLE_MS) return undefined;
    return `${stats.dev} ${stats.ino} ${stats.size} ${stats.ctimeMs}`;
  } catch {
    return undefined;
  }
}

function readSmallFile(path: string): Buffer {
  // Opening a named pipe would otherwise block the whole daemon.
  const fd = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOCTTY);
  try {
    const stats = fstatSync(fd);
    if (stats.isDirectory()) {
      throw new OperatorError("is a directory", {
        fix: "Remove the directory and write the file. Mounting a path that does not exist makes such a directory.",
      });
    }
    if (!stats.isFile()) throw new OperatorError("is not a regular file", { fix: NAME_ANOTHER });
    if (stats.size > MAX_FILE_BYTES) {
      throw new OperatorError("is larger than 1 MiB", { fix: "Check the path, or keep only this cluster's entries." });
    }
    return readFileSync(fd);
  } finally {
    closeSync(fd);
  }
}

/** Windows PowerShell saves redirected output as UTF-16. */
function decode(bytes: Buffer): string {
  return bytes.toString(bytes[0] === 0xff && bytes[1] === 0xfe ? "utf16le" : "utf8").replace(/^\uFEFF/, "");
}

function explain(code: string | undefined): OperatorError {
  if (code === "ENOENT") return new OperatorError(ABSENT, { fix: NAME_ANOTHER });
  const fix = code === "EACCES" ? "Run buoy as the file's owner, or let its user read the file." : "Check the path.";
  return new OperatorError(`cannot be read (${code ?? "unknown error"})`, { fix });
}
