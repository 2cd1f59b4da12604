import { dirname, join, resolve } from "node:path";
import { hostPort, parseIp, rangeOf } from "../base/address.ts";
import { OperatorError } from "../base/errors.ts";
import { printable } from "../base/text.ts";
import { type Endpoint, parseEndpoint } from "./endpoint.ts";
import type { FileSet } from "./file-set.ts";
import type { Secrets } from "./identity.ts";
import { type ExecConfig, type Material, parseKubeconfig, unusable } from "./kubeconfig.ts";

/** One way into a cluster, with every file read. Plain data, so that two readings can be compared. */
export interface Profile extends Secrets {
  readonly server: Endpoint;
  /** The server is the `kubernetes` Service, which works only once kube-proxy or the CNI does. */
  readonly viaService: boolean;
  readonly tlsServerName?: string;
  readonly insecure: boolean;
  readonly exec?: ExecConfig;
}

export function readKubeconfig(path: string, files: FileSet): Profile {
  const { ca, certificate, key, token, exec, ...cluster } = parseKubeconfig(files.read(path));
  const directory = dirname(path);
  const load = (material: Material | undefined): string | undefined => {
    if (material === undefined || "inline" in material) return material?.inline;
    const file = resolve(directory, material.path);
    // People paste a key or token where its path belongs, so quote only what looks like a path.
    const shown = /^(\.{0,2}\/.{1,200}|.{1,200}\.(crt|key|pem))$/.test(material.path) ? ` (${printable(file)})` : "";
    return read(files, file, `names a ${material.field}${shown} that`, `Correct ${material.field}, or write the file.`);
  };
  return {
    ...cluster,
    viaService: /^kubernetes\.default(\.svc(\..*)?)?$/.test(cluster.server.host),
    ca: load(ca),
    certificate: load(certificate),
    key: load(key),
    token: load(token)?.trim(),
    exec: exec?.command.includes("/") ? { ...exec, command: resolve(directory, exec.command) } : exec,
  };
}

export function readServiceAccount(directory: string, env: NodeJS.ProcessEnv, files: FileSet): Profile {
  const host = (env.KUBERNETES_SERVICE_HOST ?? "").replace(/^\[|\]$/g, "");
  const server = parseEndpoint(hostPort(host, Number(env.KUBERNETES_SERVICE_PORT || 443)));
  if (server === undefined) {
    throw unusable("has no valid server address", "Correct KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT.");
  }
  // Manifests override the host to bypass the Service. The kubelet's other variable still has the ClusterIP.
  const clusterIp = parseIp(env.KUBERNETES_PORT_443_TCP_ADDR ?? "");
  const address = parseIp(server.host);
  const viaService = clusterIp ? address === clusterIp : address !== undefined && rangeOf(address) !== "loopback";
  const load = (name: string): string => {
    const file = join(directory, name);
    return read(files, file, `needs ${file}, which`, "Give the pod a ServiceAccount, or mount a kubeconfig.");
  };
  return { server, viaService, insecure: false, token: load("token").trim(), ca: load("ca.crt") };
}

function read(files: FileSet, path: string, subject: string, fix: string): string {
  try {
    return files.read(path);
  } catch (error) {
    throw error instanceof OperatorError ? unusable(`${subject} ${error.message}`, fix) : error;
  }
}
