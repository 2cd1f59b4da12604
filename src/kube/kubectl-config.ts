import { existsSync } from "node:fs";
import { delimiter, dirname, join, resolve } from "node:path";
import { OperatorError, UsageError } from "../base/errors.ts";
import { type Fields, fields, list, text } from "../base/json.ts";
import { printable } from "../base/text.ts";
import { parseYaml } from "../base/yaml.ts";
import { ExecPlugin } from "./exec-plugin.ts";
import { FileSet } from "./file-set.ts";
import { fixedIssuer, type Issuer, makeIdentity } from "./identity.ts";
import { unusable } from "./kubeconfig.ts";
import { type Profile, readKubeconfig, readServiceAccount } from "./profile.ts";

const NODE_PATHS = ["/etc/kubernetes/admin.conf", "/etc/rancher/k3s/k3s.yaml", "/etc/rancher/rke2/rke2.yaml"];
const SERVICE_ACCOUNT_DIR = "/var/run/secrets/kubernetes.io/serviceaccount";
const PATH_FIELDS = ["certificate-authority", "client-certificate", "client-key", "tokenFile"];
const EXEC_TIMEOUT_MS = 30_000;

/** Credentials that are read once, for a command that soon ends. */
export interface Access {
  /** Where they came from, for messages. */
  readonly origin: string;
  readonly profile: Profile;
  readonly issuer: Issuer;
}

/** Looks where kubectl does, then where a node or a pod has credentials. Throws a UsageError if none can be used. */
export function findAccess(kubeconfig: string | undefined, env: NodeJS.ProcessEnv): Access {
  const paths = kubeconfig === undefined ? usualPaths(env) : [kubeconfig];
  const [first] = paths;
  if (first === undefined && !env.KUBERNETES_SERVICE_HOST) {
    throw new UsageError("there is no kubeconfig in $KUBECONFIG, in ~/.kube/config or where a node keeps one", {
      fix: "Pass --kubeconfig FILE, or run this on a control-plane node with sudo.",
    });
  }
  const origin = first === undefined ? "the pod's ServiceAccount" : printable(paths.join(delimiter));
  try {
    const profile =
      first === undefined
        ? readServiceAccount(SERVICE_ACCOUNT_DIR, env, new FileSet())
        : readKubeconfig(first, paths.length > 1 ? new MergedFiles(paths) : new FileSet());
    const issuer = profile.exec
      ? new ExecPlugin(profile.exec, profile, env, EXEC_TIMEOUT_MS)
      : fixedIssuer(makeIdentity(profile));
    return { origin, profile, issuer };
  } catch (error) {
    throw error instanceof OperatorError ? new UsageError(`${origin} ${error.message}`, { fix: error.fix }) : error;
  }
}

function usualPaths(env: NodeJS.ProcessEnv): string[] {
  const named = (env.KUBECONFIG ?? "").split(delimiter).filter(Boolean);
  const present = named.filter((path) => existsSync(path));
  // A mistake in $KUBECONFIG must not lead to another cluster.
  if (named.length > 0) return present.length > 0 ? present : named.slice(0, 1);
  const home = env.HOME ?? env.USERPROFILE;
  return [...(home ? [join(home, ".kube", "config")] : []), ...NODE_PATHS]
    .filter((path) => existsSync(path))
    .slice(0, 1);
}

/** Gives the first file as the sum of all. As in kubectl, the first to set something wins. */
class MergedFiles extends FileSet {
  readonly #paths: readonly string[];

  constructor(paths: readonly string[]) {
    super();
    this.#paths = paths;
  }

  override read(path: string): string {
    if (path !== this.#paths[0]) return super.read(path);
    const parts = this.#paths.map((each) => ({ folder: dirname(each), root: rootOf(super.read(each)) }));
    const entries = (kind: string): Fields[] =>
      parts.flatMap(({ folder, root }) =>
        list(root[`${kind}s`])
          .map(fields)
          .map((entry) => ({ ...entry, [kind]: anchored(fields(entry[kind]), folder) })),
      );
    return JSON.stringify({
      "current-context": parts.map(({ root }) => text(root["current-context"])).find(Boolean),
      contexts: entries("context"),
      clusters: entries("cluster"),
      users: entries("user"),
    });
  }
}

function rootOf(source: string): Fields {
  try {
    return fields(parseYaml(source, { schema: "failsafe", customTags: ["null", "bool"] }));
  } catch {
    // The library's message quotes the source.
    throw unusable("has a file that is not valid YAML");
  }
}

/** Paths are relative to the file that names them. */
function anchored(entry: Fields, folder: string): Fields {
  const result = { ...entry };
  for (const field of PATH_FIELDS) {
    const path = text(entry[field]);
    if (path !== undefined) result[field] = resolve(folder, path);
  }
  const command = text(fields(entry.exec).command);
  if (command?.includes("/")) result.exec = { ...fields(entry.exec), command: resolve(folder, command) };
  return result;
}
