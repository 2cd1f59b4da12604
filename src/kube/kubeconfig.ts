import { LineCounter, parseAllDocuments } from "yaml";
import { OperatorError } from "../base/errors.ts";
import { type Fields, fields, isFields, list, text } from "../base/json.ts";
import { plainOf } from "../base/yaml.ts";
import { type Endpoint, parseEndpoint } from "./endpoint.ts";

/** A certificate, key or token: in the kubeconfig itself, or in a file that it names under `field`. */
export type Material = { readonly field: string } & ({ readonly inline: string } | { readonly path: string });

export interface ExecConfig {
  readonly apiVersion: string;
  readonly command: string;
  readonly args: readonly string[];
  readonly env: Readonly<Record<string, string>>;
  readonly provideClusterInfo: boolean;
}

/** The current context of a kubeconfig. Paths are as written. */
export interface Kubeconfig {
  readonly server: Endpoint;
  readonly tlsServerName?: string;
  readonly insecure: boolean;
  readonly ca?: Material;
  readonly certificate?: Material;
  readonly key?: Material;
  readonly token?: Material;
  readonly exec?: ExecConfig;
}

const REPLACE = "Replace it with a complete kubeconfig, such as the admin.conf that kubeadm writes.";
const USE_SUPPORTED = "Use a kubeconfig with a client certificate, a token or an exec plugin.";

/** `cause` continues a sentence whose subject is the kubeconfig, and never quotes a value that could be a secret. */
export function unusable(cause: string, fix = REPLACE): OperatorError {
  return new OperatorError(cause, { fix });
}

/** Throws only what `unusable` makes. */
export function parseKubeconfig(source: string): Kubeconfig {
  const root = firstDocument(source);
  const context = currentContext(root);
  const cluster = entry(root, "cluster", text(context.cluster));
  if (text(cluster["proxy-url"])) {
    throw unusable("sets proxy-url, which buoy does not support", "Remove proxy-url: buoy needs a direct connection.");
  }
  const server = parseEndpoint(text(cluster.server) ?? "");
  if (server === undefined) throw unusable("has no valid server URL", "Set server to https://HOST:PORT.");
  // kubectl sends no credentials in the clear either.
  if (!server.secure) return { server, insecure: false };
  return {
    server,
    tlsServerName: text(cluster["tls-server-name"]),
    insecure: isTrue(cluster["insecure-skip-tls-verify"]),
    ca: pem(cluster, "certificate-authority"),
    ...identity(entry(root, "user", text(context.user))),
  };
}

function firstDocument(source: string): Fields {
  const lineCounter = new LineCounter();
  // With no numbers in the schema, a name or token made of digits stays as written.
  const documents = attempt(() =>
    parseAllDocuments(source.replace(/^\uFEFF/, ""), {
      schema: "failsafe",
      customTags: ["null", "bool"],
      merge: true,
      uniqueKeys: false,
      logLevel: "silent",
      // Otherwise each of a long line's errors copies that line.
      prettyErrors: false,
      lineCounter,
    }),
  );
  for (const document of documents) {
    const [error] = document.errors;
    if (error) throw unusable(`is not valid YAML (line ${lineCounter.linePos(error.pos[0]).line})`);
    const root: unknown = attempt(() => plainOf(document));
    if (isFields(root)) return root;
    if (root !== null && root !== "") throw unusable("is not a kubeconfig");
  }
  throw unusable("is empty", "Wait for the installer to write it, or name another file with --kubeconfig.");
}

/** The YAML library's messages quote the source. */
function attempt<T>(parse: () => T): T {
  try {
    return parse();
  } catch {
    throw unusable("is not valid YAML");
  }
}

function currentContext(root: Fields): Fields {
  const name = text(root["current-context"]);
  if (name !== undefined) return entry(root, "context", name);
  const contexts = list(root.contexts);
  if (contexts.length === 0) throw unusable("has no context");
  if (contexts.length === 1) return fields(fields(contexts[0]).context);
  throw unusable("has several contexts and no current-context", "Choose one with kubectl config use-context.");
}

function entry(root: Fields, kind: "context" | "cluster" | "user", name: string | undefined): Fields {
  if (name === undefined) throw unusable(`has a context that names no ${kind}`);
  const found = list(root[`${kind}s`]).find((item) => fields(item).name === name);
  if (found !== undefined) return fields(fields(found)[kind]);
  // A stray line can become part of the name above it.
  throw unusable(`has no ${kind} ${/^[!-~]{1,100}$/.test(name) ? `named "${name}"` : "of the name that it uses"}`);
}

function identity(user: Fields): Pick<Kubeconfig, "certificate" | "key" | "token" | "exec"> {
  if (isFields(user["auth-provider"])) throw unusable("uses auth-provider, which buoy does not support", USE_SUPPORTED);
  // Ignoring this would use more rights than its author meant to give.
  if (text(user.as)) throw unusable('impersonates a user ("as"), which buoy does not support', USE_SUPPORTED);
  const certificate = pem(user, "client-certificate");
  const key = pem(user, "client-key");
  if (certificate && !key) throw unusable("has a client certificate without its key");
  if (key && !certificate) throw unusable("has a client key without its certificate");
  const path = text(user.tokenFile);
  const inline = text(user.token);
  const token = path ? { field: "tokenFile", path } : inline ? { field: "token", inline } : undefined;
  if (certificate || token) return { certificate, key, token };
  if (isFields(user.exec)) return { exec: execConfig(user.exec) };
  if (text(user.username)) throw unusable("uses a password, which Kubernetes no longer accepts", USE_SUPPORTED);
  // A file that is still being written can end just here, and must not pass for an anonymous user.
  throw unusable("has no credentials for its user");
}

function pem(owner: Fields, field: string): Material | undefined {
  const data = text(owner[`${field}-data`]);
  if (data !== undefined) return { field: `${field}-data`, inline: Buffer.from(data, "base64").toString() };
  const path = text(owner[field]);
  return path === undefined ? undefined : { field, path };
}

function execConfig(exec: Fields): ExecConfig {
  const command = text(exec.command);
  const apiVersion = text(exec.apiVersion);
  if (!command || !apiVersion) throw unusable("has an exec plugin without a command or an apiVersion");
  if (exec.interactiveMode === "Always") throw unusable("has an exec plugin that needs a terminal", USE_SUPPORTED);
  const word = (value: unknown) => (typeof value === "string" || typeof value === "boolean" ? String(value) : "");
  return {
    apiVersion,
    command,
    args: list(exec.args).map(word),
    env: Object.fromEntries(list(exec.env).map((item) => [word(fields(item).name), word(fields(item).value)])),
    provideClusterInfo: isTrue(exec.provideClusterInfo),
  };
}

/** kubectl reads YAML 1.1. */
function isTrue(value: unknown): boolean {
  return value === true || (typeof value === "string" && /^(true|yes|y|on)$/i.test(value));
}
