// The static pod and the DaemonSet.

import { dirname } from "node:path/posix";
import { UsageError } from "../base/errors.ts";
import { quote } from "../config/report.ts";
import { hasVip } from "../config/vip-source.ts";
import type { Plan } from "./plan.ts";

export const SECRET_FOLDER = "/etc/buoy";
const WIREGUARD_SOCKETS = "/var/run/wireguard";
/** Its value is empty under kubeadm, and true under k3s and RKE2. */
const SERVER_ROLE = "node-role.kubernetes.io/control-plane";
/** That of system-node-critical. The kubelet does not look classes up for a static pod. */
const NODE_CRITICAL = 2_000_001_000;

export interface Naming {
  readonly name: string;
  readonly namespace: string;
}

export interface WorkloadOptions extends Naming {
  readonly image: string;
  readonly inCluster: boolean;
  /** A Secret to mount, in place of files on the nodes. */
  readonly secret?: string;
  /** Run on the control plane only, also where there is no VIP. */
  readonly serversOnly?: boolean;
}

interface Mount {
  readonly name: string;
  readonly path: string;
  readonly source: object;
}

function hostMount(name: string, path: string, type: string): Mount {
  return { name, path, source: { hostPath: { path, type } } };
}

/**
 * A mounted file must exist before the pod starts, and is not seen to be replaced. FileOrCreate would leave an
 * admin.conf that anyone may read. So it is the folder, unless that would hide a part of the image.
 */
function kubeconfigMount(path: string): Mount {
  const folder = dirname(path);
  const isShared = /^(\/[^/]*|\/usr\/local(\/[^/]+)?|\/(usr|var)\/(lib|bin|sbin|run))$/.test(folder);
  return isShared ? hostMount("kubeconfig", path, "File") : hostMount("kubeconfig", folder, "DirectoryOrCreate");
}

function mountsOf({ kubeconfig, files, settings }: Plan, secret: string | undefined): Mount[] {
  const mounts: Mount[] = [];
  const lacks = (file: string): boolean => !mounts.some(({ path }) => `${file}/`.startsWith(`${path}/`));
  if (secret !== undefined) {
    const outside = files.find((file) => dirname(file) !== SECRET_FOLDER);
    if (outside)
      throw new UsageError(`flag --secret: ${quote(outside)} is not in ${SECRET_FOLDER}, where the Secret is mounted`, {
        fix: `Name each file ${SECRET_FOLDER}/KEY, after its key in the Secret.`,
      });
    mounts.push({
      name: "secret",
      path: SECRET_FOLDER,
      source: { secret: { secretName: secret, defaultMode: 0o400 } },
    });
  }
  if (kubeconfig !== undefined && lacks(kubeconfig)) mounts.push(kubeconfigMount(kubeconfig));
  mounts.push(...files.filter(lacks).map((file, index) => hostMount(`file-${index + 1}`, file, "File")));
  // With balancing, only the node can tell whether the servers are a mesh's.
  if (settings.mesh ?? settings.meshOnTunnel?.servers)
    mounts.push(hostMount("wireguard", WIREGUARD_SOCKETS, "DirectoryOrCreate"));
  return mounts;
}

/** Neither path asks the API, so its outage restarts nothing and makes nothing unready. */
function probesOf({ settings }: Plan): object {
  const [listener] = settings.listen;
  if (listener === undefined) return {};
  const host = listener.host === undefined || /^(0\.0\.0\.0|::)$/.test(listener.host) ? "127.0.0.1" : listener.host;
  const probe = (path: string, periodSeconds: number, failureThreshold: number): object => ({
    httpGet: { host, port: listener.port, path },
    periodSeconds,
    timeoutSeconds: 5,
    failureThreshold,
  });
  return {
    startupProbe: probe("/healthz", 2, 150),
    livenessProbe: probe("/healthz", 10, 6),
    readinessProbe: probe("/readyz", 5, 3),
  };
}

/** The kubelet would replace `$(NAME)` by a variable. */
function literal(text: string): string {
  return text.replaceAll("$", () => "$$");
}

export function touchesNetwork(settings: Plan["settings"]): boolean {
  return hasVip(settings) || settings.balance !== undefined || settings.services?.role !== "allocate";
}

function podSpec(plan: Plan, { name, image, inCluster, secret }: WorkloadOptions): object {
  const mounts = mountsOf(plan, secret);
  const signsIn = inCluster && plan.kubeconfig === undefined && plan.settings.election.kind === "kubernetes";
  const nodeName = {
    name: plan.mode === "manager" ? "vip_nodename" : "BUOY_NODE_NAME",
    valueFrom: { fieldRef: { fieldPath: "spec.nodeName" } },
  };
  const env = [
    ...(plan.namesNode ? [] : [nodeName]),
    ...Object.entries(plan.env).map(([name, value]) => ({ name, value: literal(value) })),
  ];
  const unlessEmpty = <T>(items: T[]): T[] | undefined => (items.length > 0 ? items : undefined);
  return {
    hostNetwork: true,
    priorityClassName: "system-node-critical",
    tolerations: [{ operator: "Exists" }],
    serviceAccountName: signsIn ? name : undefined,
    automountServiceAccountToken: signsIn,
    enableServiceLinks: false,
    terminationGracePeriodSeconds: 10,
    securityContext: { seccompProfile: { type: "RuntimeDefault" } },
    containers: [
      {
        name: plan.mode === "manager" ? "kube-vip" : "buoy",
        image,
        imagePullPolicy: "IfNotPresent",
        args: plan.args.map(literal),
        env: unlessEmpty(env),
        // No limits: a throttled or killed holder costs the cluster its address.
        resources: { requests: { cpu: "25m", memory: plan.settings.services ? "128Mi" : "80Mi" } },
        securityContext: {
          // Added capabilities reach only root.
          runAsUser: 0,
          allowPrivilegeEscalation: false,
          readOnlyRootFilesystem: true,
          capabilities: { drop: ["ALL"], add: touchesNetwork(plan.settings) ? ["NET_ADMIN", "NET_RAW"] : undefined },
        },
        ...probesOf(plan),
        terminationMessagePolicy: "FallbackToLogsOnError",
        volumeMounts: unlessEmpty(mounts.map(({ name, path }) => ({ name, mountPath: path, readOnly: true }))),
      },
    ],
    volumes: unlessEmpty(mounts.map(({ name, source }) => ({ name, ...source }))),
  };
}

export function labelsOf(name: string): Record<string, string> {
  return { "app.kubernetes.io/name": name };
}

export function pod(plan: Plan, options: WorkloadOptions): object {
  const { name, namespace } = options;
  return {
    apiVersion: "v1",
    kind: "Pod",
    metadata: { name, namespace, labels: labelsOf(name) },
    spec: { priority: NODE_CRITICAL, ...podSpec(plan, options) },
  };
}

export function daemonSet(plan: Plan, options: WorkloadOptions): object {
  const { mesh, check } = plan.settings;
  // kube-vip's name and selector, so that applying it replaces kube-vip's.
  const name = options.name === "kube-vip" ? "kube-vip-ds" : options.name;
  const labels = labelsOf(name);
  const isForApi = hasVip(plan.settings) && !mesh && (check.kind === "api-server" || plan.settings.port === 6443);
  const nodeSelectorTerms = [{ matchExpressions: [{ key: SERVER_ROLE, operator: "Exists" }] }];
  const affinity = { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } };
  return {
    apiVersion: "apps/v1",
    kind: "DaemonSet",
    metadata: { name, namespace: options.namespace, labels },
    spec: {
      selector: { matchLabels: labels },
      minReadySeconds: 5,
      // Two daemons cannot share a node.
      updateStrategy: { type: "RollingUpdate", rollingUpdate: { maxUnavailable: 1, maxSurge: 0 } },
      template: {
        metadata: { labels },
        spec: {
          nodeSelector: { "kubernetes.io/os": "linux" },
          affinity: isForApi || options.serversOnly ? affinity : undefined,
          ...podSpec(plan, options),
        },
      },
    },
  };
}
