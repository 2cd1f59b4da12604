import { execFile, spawn } from "node:child_process";
import { codeOf, OperatorError } from "../base/errors.ts";

const TIMEOUT_MS = 10_000;
const MAX_COMPLAINT = 300;
/** A service's PATH often lacks these. */
const SBIN = "/usr/local/sbin:/usr/sbin:/sbin";

export const environment = (): NodeJS.ProcessEnv => ({ PATH: [process.env.PATH, SBIN].filter(Boolean).join(":") });

/** Each as `FAMILY NAME`. None where nft is not installed. */
export function listNftTables(): Promise<string[]> {
  return new Promise((resolve, reject) => {
    execFile("nft", ["list", "tables"], { env: environment(), timeout: TIMEOUT_MS }, (error, stdout, stderr) => {
      if (!error || codeOf(error) === "ENOENT") return resolve(stdout.match(/(?<=^table ).*/gm) ?? []);
      const cause = stderr.split("\n")[0] || "nft did not finish";
      reject(new OperatorError(`cannot list the nftables tables: ${cause}`, { fix: "Run it as root." }));
    });
  });
}

/** Runs an nftables script as one transaction. Resolves to undefined, or to why it failed. It never rejects. */
export function runNft(script: string): Promise<string | undefined> {
  return new Promise((resolve) => {
    const env = environment();
    const onError = (error: unknown): void =>
      resolve(codeOf(error) === "ENOENT" ? "nft is not installed" : `nft cannot be run (${codeOf(error)})`);
    let complaint = "";
    try {
      const child = spawn("nft", ["-f", "-"], { env, stdio: ["pipe", "ignore", "pipe"], timeout: TIMEOUT_MS });
      child.on("error", onError);
      child.on("close", (status) =>
        resolve(status === 0 ? undefined : complaint.split("\n")[0] || "nft did not finish"),
      );
      // Out of descriptors, the child has no pipes.
      child.stderr?.on("data", (chunk) => {
        complaint = `${complaint}${chunk}`.slice(0, MAX_COMPLAINT);
      });
      child.stdin?.on("error", () => {}).end(script);
    } catch (error) {
      onError(error);
    }
  });
}
