import { readFileSync } from "node:fs";
import type { Ip } from "../base/address.ts";
import { codeOf, messageOf, UsageError } from "../base/errors.ts";
import type { Check } from "../config/settings.ts";
import type { KubeClient } from "../kube/client.ts";
import { checkApiServer } from "../kube/health.ts";
import { trusting, tryPort, tryUrl } from "../linux/reach.ts";
import type { Verdict } from "../plan/ownership/types.ts";

/** A request that hangs has failed. */
const TIMEOUT_MS = 1000;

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
      return { subject: `${url.origin}${url.pathname}`, run: async () => judged(await tryUrl(url, trust, TIMEOUT_MS)) };
    }
  }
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
  let text: string;
  try {
    text = readFileSync(path, "utf8");
  } catch (error) {
    throw new UsageError(`check-ca-file: cannot read ${path} (${codeOf(error) ?? messageOf(error)})`, { fix });
  }
  const start = text.indexOf("-----BEGIN CERTIFICATE-----");
  if (start < 0) throw new UsageError(`check-ca-file: ${path} holds no certificate`, { fix });
  return text.slice(start);
}
