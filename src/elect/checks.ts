import { familyOf, type Ip } from "../base/address.ts";
import { codeOf, messageOf, UsageError } from "../base/errors.ts";
import type { Check } from "../config/settings.ts";
import type { KubeClient } from "../kube/client.ts";
import { checkApiServer } from "../kube/health.ts";
import { trusting, tryPort, tryUrl } from "../linux/reach.ts";
import { readAtMost } from "../linux/read-file.ts";
import type { Verdict } from "../plan/ownership/types.ts";

/** A request that hangs has failed. */
const TIMEOUT_MS = 1000;
const MAX_CA_BYTES = 4 << 20;

export interface Checked {
  readonly verdict: Verdict;
  readonly detail: string;
}

export interface Checker {
  readonly subject: string;
  run(signal: AbortSignal): Promise<Checked>;
}

export function checkerFor(
  check: Check,
  client: KubeClient | undefined,
  own: () => readonly Ip[],
  timeoutMs: number = TIMEOUT_MS,
): Checker | undefined {
  const judged = (fault: string | undefined): Checked => ({
    verdict: fault === undefined ? "well" : "down",
    detail: fault ?? "ok",
  });
  switch (check.kind) {
    case "none":
      return undefined;
    case "api-server":
      return (
        client && { subject: `the API server on port ${check.port}`, run: (signal) => checkApiServer(client, signal) }
      );
    case "tcp":
      return { subject: `port ${check.port}`, run: async () => judged(await tryLocalPort(own(), check.port)) };
    case "url": {
      const url = new URL(check.url);
      const trust = check.caFile === undefined ? undefined : trusting(readCa(check.caFile));
      return { subject: `${url.origin}${url.pathname}`, run: async () => judged(await tryUrl(url, trust, timeoutMs)) };
    }
  }
}

/** The check of a mesh, made at any server's address. It resolves to undefined for a pass, else to the fault. */
export function serverCheckFor(
  check: Check,
  port: number,
): (server: Ip, timeoutMs: number) => Promise<string | undefined> {
  if (check.kind !== "url") return (server, timeoutMs) => tryPort(server, port, timeoutMs);
  const trust = check.caFile === undefined ? undefined : trusting(readCa(check.caFile));
  return (server, timeoutMs) => {
    const url = new URL(check.url);
    url.hostname = familyOf(server) === 6 ? `[${server}]` : server;
    return tryUrl(url, trust, timeoutMs);
  };
}

/** The node's own address comes first: a server on loopback alone could not serve the VIP, but a proxy may front it. */
async function tryLocalPort(own: readonly Ip[], port: number): Promise<string | undefined> {
  let fault: string | undefined;
  for (const host of [...own.slice(0, 2), "127.0.0.1"]) {
    fault = await tryPort(host, port, TIMEOUT_MS);
    if (fault === undefined || fault === "no answer") break;
  }
  return fault;
}

function readCa(path: string): string {
  const fix = "Set --check-ca-file to a file of PEM certificates.";
  let bytes: Buffer;
  try {
    bytes = readAtMost(path, MAX_CA_BYTES);
  } catch (error) {
    throw new UsageError(`check-ca-file: cannot read ${path} (${codeOf(error) ?? messageOf(error)})`, { fix });
  }
  if (bytes.length > MAX_CA_BYTES) throw new UsageError(`check-ca-file: ${path} is larger than 4 MiB`, { fix });
  const text = bytes.toString("utf8");
  const start = text.indexOf("-----BEGIN CERTIFICATE-----");
  if (start < 0) throw new UsageError(`check-ca-file: ${path} holds no certificate`, { fix });
  return text.slice(start);
}
