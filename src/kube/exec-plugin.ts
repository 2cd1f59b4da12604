import { spawn } from "node:child_process";
import { codeOf, messageOf } from "../base/errors.ts";
import { fields, parseJson, text } from "../base/json.ts";
import { printable } from "../base/text.ts";
import { ApiError } from "./api-error.ts";
import { urlOf } from "./endpoint.ts";
import { type Identity, type Issuer, makeIdentity } from "./identity.ts";
import type { ExecConfig } from "./kubeconfig.ts";
import type { Profile } from "./profile.ts";
import { within } from "./waiting.ts";

const MAX_OUTPUT_BYTES = 1 << 20;
/** A plugin that fails, or whose credentials are refused, is run no more often than this. */
const RERUN_MS = 5000;
/** Renewing at this share of the lifetime means that no request waits for the plugin. */
const RENEW_AT = 0.8;

interface Issued {
  readonly identity: Identity;
  /** Both on the wall clock, as the plugin states its expiry. */
  readonly renewAt: number;
  readonly expiresAt: number;
}

/** Runs a client-go credential plugin, one process at a time, and keeps its answer until that expires. */
export class ExecPlugin implements Issuer {
  readonly #exec: ExecConfig;
  readonly #profile: Profile;
  readonly #env: NodeJS.ProcessEnv;
  readonly #timeoutMs: number;
  #issued: Issued | undefined;
  #run: Promise<void> | undefined;
  #failure: { readonly error: ApiError; readonly at: number } | undefined;
  #refusedAt = -Infinity;
  #kill: (() => void) | undefined;

  constructor(exec: ExecConfig, profile: Profile, env: NodeJS.ProcessEnv, timeoutMs: number) {
    this.#exec = exec;
    this.#profile = profile;
    this.#env = env;
    this.#timeoutMs = timeoutMs;
  }

  inHand(): Identity | undefined {
    return this.#issued && Date.now() < this.#issued.expiresAt ? this.#issued.identity : undefined;
  }

  async get(deadline: number, signal?: AbortSignal): Promise<Identity> {
    const resting = this.#failure !== undefined && performance.now() - this.#failure.at < RERUN_MS;
    if (!resting && Date.now() >= (this.#issued?.renewAt ?? 0)) this.#run ??= this.#renew();
    if (this.inHand() === undefined && this.#run) await within(this.#run, deadline - performance.now(), signal);
    signal?.throwIfAborted();
    const identity = this.inHand();
    if (identity) return identity;
    throw this.#failure?.error ?? this.#error("has not answered yet");
  }

  refused(identity: Identity): void {
    if (identity !== this.#issued?.identity || performance.now() - this.#refusedAt < RERUN_MS) return;
    this.#refusedAt = performance.now();
    this.#issued = undefined;
  }

  stop(): void {
    this.#kill?.();
  }

  async #renew(): Promise<void> {
    try {
      this.#issued = this.#accept(await this.#output());
      this.#failure = undefined;
    } catch (cause) {
      // Node's own errors quote the arguments, which may hold secrets.
      const error = this.#error(codeOf(cause) ? `cannot be started (${codeOf(cause)})` : messageOf(cause));
      this.#failure = { error, at: performance.now() };
    }
    this.#run = undefined;
  }

  #error(why: string): ApiError {
    return new ApiError("no-credentials", `the credential plugin ${printable(this.#exec.command)} ${why}`, {
      fix: "Run kubectl with the same kubeconfig and user to see the plugin's own messages.",
    });
  }

  #output(): Promise<string> {
    return new Promise((resolve, reject) => {
      const env = { ...this.#env, ...this.#exec.env, KUBERNETES_EXEC_INFO: this.#request() };
      // Its own process group, so that a shell script's children can be ended with it.
      const child = spawn(this.#exec.command, this.#exec.args, {
        env,
        stdio: ["ignore", "pipe", "ignore"],
        detached: true,
      });
      const finish = (error?: Error): void => {
        clearTimeout(timer);
        if (this.#kill === kill) this.#kill = undefined;
        if (error) reject(error);
        else resolve(Buffer.concat(chunks).toString());
      };
      const kill = (why = "was stopped"): void => {
        finish(new Error(why));
        child.stdout.destroy();
        try {
          if (child.pid !== undefined) process.kill(-child.pid, "SIGKILL");
        } catch {
          // It has ended already.
        }
      };
      const timer = setTimeout(kill, this.#timeoutMs, "did not finish in time");
      const chunks: Buffer[] = [];
      let size = 0;
      this.#kill = kill;
      child.on("error", finish);
      child.on("close", (status, signal) =>
        finish(status === 0 ? undefined : new Error(`failed (${signal ?? status})`)),
      );
      // There is no pipe when spawning ran out of file descriptors.
      child.stdout?.on("data", (chunk: Buffer) => {
        size += chunk.length;
        if (size > MAX_OUTPUT_BYTES) kill("printed more than 1 MiB");
        else chunks.push(chunk);
      });
    });
  }

  #request(): string {
    const { server, tlsServerName, insecure, ca } = this.#profile;
    const cluster = {
      server: urlOf(server),
      "tls-server-name": tlsServerName,
      "insecure-skip-tls-verify": insecure,
      "certificate-authority-data": ca && Buffer.from(ca).toString("base64"),
    };
    const spec = { interactive: false, cluster: this.#exec.provideClusterInfo ? cluster : undefined };
    return JSON.stringify({ apiVersion: this.#exec.apiVersion, kind: "ExecCredential", spec });
  }

  #accept(output: string): Issued {
    const status = fields(fields(parseJson(output)).status);
    const token = text(status.token);
    const certificate = text(status.clientCertificateData);
    if (!token && !certificate) throw new Error("printed no ExecCredential with a token or a certificate");
    const identity = makeIdentity({ ca: this.#profile.ca, token, certificate, key: text(status.clientKeyData) });
    const now = Date.now();
    const expiry = text(status.expirationTimestamp);
    const stated = expiry === undefined ? Infinity : Date.parse(expiry) - now;
    // If it has expired already, our clock may be the wrong one: let the server judge.
    const lifetime = stated > 0 ? stated : RERUN_MS;
    return { identity, renewAt: now + lifetime * RENEW_AT, expiresAt: now + lifetime };
  }
}
