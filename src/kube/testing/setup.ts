import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { onTestFinished } from "vitest";
import { stringify } from "yaml";
import { ip } from "../../base/address.ts";
import type { LogLevel } from "../../base/log.ts";
import { ApiError } from "../api-error.ts";
import { type ClientOptions, KubeClient } from "../client.ts";
import { CredentialSource } from "../credentials.ts";
import { MockApi, type Rack } from "./mock-api.ts";
import { CA, type Pair } from "./pki.ts";

export function base64(text: string): string {
  return Buffer.from(text).toString("base64");
}

export function userOf({ cert, key }: Pair): object {
  return { "client-certificate-data": base64(cert), "client-key-data": base64(key) };
}

export function kubeconfig(server: string, user: object = { token: "s3cret" }, cluster: object = {}): string {
  return stringify({
    clusters: [{ name: "c", cluster: { server, "certificate-authority-data": base64(CA.cert), ...cluster } }],
    contexts: [{ name: "x", context: { cluster: "c", user: "u" } }],
    "current-context": "x",
    users: [{ name: "u", user }],
  });
}

/** A directory that goes when the test ends. */
export function scratch() {
  const root = mkdtempSync(join(tmpdir(), "buoy-kube-"));
  onTestFinished(() => rmSync(root, { recursive: true }));
  const path = (name: string): string => join(root, name);
  const write = (name: string, content: string | Buffer): string => {
    mkdirSync(dirname(path(name)), { recursive: true });
    writeFileSync(path(name), content, { mode: 0o700 });
    return path(name);
  };
  return { root, path, write };
}

/** A client whose kubeconfig is the file `config`, which does not exist if `source` is undefined. */
export function clientFor(source: string | undefined, options: Partial<ClientOptions> = {}) {
  const files = scratch();
  if (source !== undefined) files.write("config", source);
  const logs: [LogLevel, string][] = [];
  const client = new KubeClient({
    credentials: new CredentialSource({ kubeconfig: files.path("config"), env: {} }),
    log: (level, message) => logs.push([level, message]),
    ...options,
  });
  onTestFinished(() => client.close());
  const get = (timeoutMs = 5000, signal?: AbortSignal) =>
    client.request<{ from: string }>({ method: "GET", path: "/api", timeoutMs, signal });
  return { client, files, logs, get };
}

export function rackClient(rack: Rack, source: string | undefined, options: Partial<ClientOptions> = {}) {
  const made = clientFor(source, { localPort: rack.port, ...options });
  made.client.setAddresses({ local: [ip(rack.own.host)], others: [ip(rack.peer.host)], last: [ip(rack.vip.host)] });
  return made;
}

/** One server, and a client that knows no other. */
export async function clientAndServer() {
  const api = await new MockApi("127.0.0.3").start();
  return { api, ...clientFor(kubeconfig(api.url)) };
}

export async function failureOf(work: Promise<unknown>): Promise<ApiError> {
  const outcome = await work.catch((error: unknown) => error);
  if (outcome instanceof ApiError) return outcome;
  throw new Error(`expected an ApiError, got ${outcome instanceof Error ? outcome.stack : JSON.stringify(outcome)}`);
}

/** Starts a task that is stopped and awaited when the test ends. */
export function background(start: (signal: AbortSignal) => Promise<void>) {
  const controller = new AbortController();
  const done = start(controller.signal);
  const stop = (): Promise<void> => {
    controller.abort();
    return done;
  };
  onTestFinished(stop);
  return { signal: controller.signal, stop };
}
