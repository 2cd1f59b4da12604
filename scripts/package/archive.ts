// Archives whose bytes depend on the files' names, contents and execute bits alone. They need GNU tar.
import { createHash } from "node:crypto";
import { createReadStream, createWriteStream, readdirSync, renameSync, rmSync } from "node:fs";
import { pipeline } from "node:stream/promises";
import { createGzip } from "node:zlib";
import { run } from "./shared.ts";

/** Not 0, of which tar warns as it unpacks. */
export const EPOCH_SECONDS = Number(process.env.SOURCE_DATE_EPOCH) || 946_684_800;

export function sha256(bytes: Uint8Array): string {
  return createHash("sha256").update(bytes).digest("hex");
}

export function archive(folder: string, file: string): void {
  const same = ["--format=gnu", "--sort=name", `--mtime=@${EPOCH_SECONDS}`, "--hard-dereference"];
  const owner = ["--owner=0", "--group=0", "--numeric-owner"];
  const names = readdirSync(folder).sort();
  run("tar", ["--create", ...same, ...owner, "--file", `${file}.partial`, "--directory", folder, "--", ...names]);
  renameSync(`${file}.partial`, file);
}

/** Returns the SHA-256 of the archive before compression. */
export async function compress(folder: string, file: string): Promise<string> {
  const [plain, hash] = [`${folder}.tar`, createHash("sha256")];
  archive(folder, plain);
  const source = createReadStream(plain).on("data", (chunk) => hash.update(chunk));
  await pipeline(source, createGzip(), createWriteStream(`${file}.partial`));
  renameSync(`${file}.partial`, file);
  rmSync(plain);
  return hash.digest("hex");
}
