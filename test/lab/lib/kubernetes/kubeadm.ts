import { cp, mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Host } from "../host.ts";
import type { Tools } from "./tools.ts";

export const API_PORT = 6443;
export const SERVICE_SUBNET = "198.19.128.0/24";

/** What `kubeadm join` copies from the first node. */
const SHARED_FILES = ["ca", "front-proxy-ca", "etcd/ca"]
  .flatMap((name) => [`${name}.crt`, `${name}.key`])
  .concat("sa.key", "sa.pub");

export interface KubeadmPlan {
  readonly tools: Tools;
  readonly host: Host;
  /** Stands for /etc/kubernetes. */
  readonly folder: string;
  /** The first node's folder, for a later node. */
  readonly joins?: string;
  readonly endpoint: string;
  readonly extraSans: readonly string[];
}

/** Runs kubeadm's `certs` and `kubeconfig` phases, the only two that change nothing outside `folder`. */
export async function runKubeadm({ tools, host, folder, joins, endpoint, extraSans }: KubeadmPlan): Promise<void> {
  await mkdir(folder, { recursive: true });
  if (joins) await Promise.all(SHARED_FILES.map((file) => cp(join(joins, "pki", file), join(folder, "pki", file))));
  const apiVersion = "kubeadm.k8s.io/v1beta4";
  const documents = [
    {
      apiVersion,
      kind: "InitConfiguration",
      localAPIEndpoint: { advertiseAddress: host.ipv4, bindPort: API_PORT },
      nodeRegistration: { name: host.name, criSocket: "unix:///run/none.sock" },
    },
    {
      apiVersion,
      kind: "ClusterConfiguration",
      // Without a version, kubeadm asks the internet for the newest.
      kubernetesVersion: (await host.run([tools.kubeadm, "version", "--output=short"])).trim(),
      controlPlaneEndpoint: endpoint,
      certificatesDir: join(folder, "pki"),
      encryptionAlgorithm: "ECDSA-P256",
      networking: { serviceSubnet: SERVICE_SUBNET },
      apiServer: { certSANs: extraSans },
    },
  ];
  const config = join(folder, "kubeadm.yaml");
  await writeFile(config, documents.map((document) => `---\n${JSON.stringify(document, null, 2)}\n`).join(""));
  await host.run([tools.kubeadm, "init", "phase", "certs", "all", "--config", config]);
  await host.run([tools.kubeadm, "init", "phase", "kubeconfig", "all", "--config", config, "--kubeconfig-dir", folder]);
}
