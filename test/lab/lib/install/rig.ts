import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, beforeAll, onTestFinished } from "vitest";
import { parseAllDocuments } from "yaml";
import type { Buoy } from "../buoy.ts";
import type { Host } from "../host.ts";
import type { Cluster } from "../kubernetes/cluster.ts";
import { flags } from "../kubernetes/server.ts";
import { Lab, VIP4 } from "../lab.ts";
import { Api, type Resource } from "../services/api.ts";
import type { ApiRequest } from "../services/lab.ts";
import { ingressOf, type Service, service } from "../services/objects.ts";
import { tokenOf } from "../services/rights.ts";
import { until } from "../wait.ts";

export const PATIENCE = { withinMs: 45_000, everyMs: 50 };
export const ADMIN_CONF = "/etc/kubernetes/admin.conf";

const ACCOUNT = "/run/secrets/kubernetes.io/serviceaccount";
const AUDIT_POLICY = {
  apiVersion: "audit.k8s.io/v1",
  kind: "Policy",
  omitStages: ["RequestReceived"],
  rules: [{ level: "Metadata", userGroups: ["system:serviceaccounts"] }],
};

interface Probe {
  readonly httpGet: { readonly host: string; readonly port: number; readonly path: string };
}

export interface Container {
  readonly args: readonly string[];
  readonly env?: readonly {
    readonly name: string;
    readonly value?: string;
    readonly valueFrom?: { readonly fieldRef: { readonly fieldPath: string } };
  }[];
  readonly securityContext?: { readonly capabilities?: { readonly add?: readonly string[] } };
  readonly startupProbe?: Probe;
  readonly livenessProbe?: Probe;
  readonly readinessProbe?: Probe;
}

export interface PodSpec {
  readonly hostNetwork?: boolean;
  readonly serviceAccountName?: string;
  readonly containers: readonly [Container];
}

/** As Kubernetes reads them, which is by YAML 1.1. */
export function objectsIn(text: string): Resource[] {
  return parseAllDocuments(text, { version: "1.1" }).flatMap((document) => document.toJS() ?? []);
}

export function podIn(text: string): PodSpec {
  const spec = objectsIn(text).find(({ kind }) => kind === "Pod" || kind === "DaemonSet")?.spec;
  return (spec as { template?: { spec: PodSpec } }).template?.spec ?? (spec as PodSpec);
}

/** One cluster for a file's tests. Each test begins by calling what this returns. */
export function sharedRig(servers: 1 | 2): () => Promise<Rig> {
  let lab: Lab | undefined;
  let parts: Parts | undefined;
  beforeAll(async () => {
    lab = await Lab.create({ gateway: true });
    parts = await build(lab, servers);
  }, 240_000);
  afterAll(() => {
    parts?.api.close();
    return lab?.close();
  });
  return async () => {
    if (parts === undefined) throw new Error("the cluster did not start");
    const { api, nodes, cluster } = parts;
    // A test that blocks, as those with Helm do, keeps us from seeing the server close an idle connection.
    api.close();
    await api.deleteAt("/apis/coordination.k8s.io/v1/namespaces/kube-system/leases");
    await api.delete(service("web"));
    for (const host of nodes) {
      if (!host.powered) await host.powerOn().then(() => cluster.start([host]));
      await host.writeFile(ADMIN_CONF, "");
      await host.run(["rm", "-rf", ADMIN_CONF, ACCOUNT]);
    }
    return new Rig(parts);
  };
}

interface Parts {
  readonly lab: Lab;
  readonly cluster: Cluster;
  readonly api: Api;
  /** Each has an API server. The first is never switched off. */
  readonly nodes: readonly [Host, ...Host[]];
  readonly client: Host;
}

async function build(lab: Lab, servers: 1 | 2): Promise<Parts> {
  const [a, client] = await lab.hosts("a", "client");
  const nodes = [a, ...(servers === 2 ? [await lab.host("b")] : [])] as const;
  const policy = join(lab.folder, "audit.json");
  await writeFile(policy, JSON.stringify(AUDIT_POLICY));
  const apiFlags = flags({ "audit-policy-file": policy, "audit-log-path": join(lab.folder, "audit.log") });
  const cluster = await lab.cluster({ vip: VIP4, servers: nodes, etcd: client, apiFlags });
  const [api] = await Promise.all([Api.open(lab, cluster, a), cluster.start()]);
  await cluster.grantAdmin();
  for (const { name, ipv4 } of nodes) {
    const metadata = { name, labels: { "node-role.kubernetes.io/control-plane": "" } };
    const status = {
      addresses: [{ type: "InternalIP", address: ipv4 }],
      conditions: [{ type: "Ready", status: "True" }],
    };
    await api.create({ apiVersion: "v1", kind: "Node", metadata, status });
  }
  return { lab, cluster, api, nodes, client };
}

/** Stands in for the kubelet, which the lab may not run: it gives buoy a container's words, credentials and capabilities. */
export class Rig implements Parts {
  readonly lab: Lab;
  readonly cluster: Cluster;
  readonly api: Api;
  readonly nodes: Parts["nodes"];
  readonly client: Host;
  readonly #daemons: Buoy[] = [];
  readonly #sinceWallMs = Date.now();

  constructor(parts: Parts) {
    this.lab = parts.lab;
    this.cluster = parts.cluster;
    this.api = parts.api;
    this.nodes = parts.nodes;
    this.client = parts.client;
    onTestFinished(async ({ task }) => {
      if (task.result?.state === "fail") for (const each of this.#daemons) console.error(each.label, each.output());
      await Promise.all(this.#daemons.map((daemon) => daemon.kill()));
      for (const host of this.nodes.filter(({ powered }) => powered))
        await host.run(["ip", "address", "flush", "dev", "eth0", "deprecated"]);
    });
  }

  /** What `buoy manifest` prints. */
  async manifest(...args: string[]): Promise<string> {
    const { status, stdout, stderr } = await this.client.cli(["manifest", ...args]);
    if (status !== 0) throw new Error(`buoy manifest ended with ${status}: ${stderr}`);
    return `${stdout}\n`;
  }

  /** Under strict validation, and with any warning as a failure. */
  async apply(text: string, ...more: string[]): Promise<void> {
    const args = ["apply", "--server-side", "--validate=strict", "--warnings-as-errors", "-f", "-", ...more];
    const options = { via: this.nodes[0], input: text, timeoutSeconds: 60 };
    const { status, stderr } = await this.cluster.kubectl(this.client, args, options);
    if (status !== 0) throw new Error(stderr);
  }

  async start(host: Host, { hostNetwork, serviceAccountName, containers: [container] }: PodSpec): Promise<Buoy> {
    const fields: Record<string, string> = { "spec.nodeName": host.name };
    const env = Object.fromEntries(
      (container.env ?? []).map(({ name, value = "", valueFrom }) => [
        name,
        (valueFrom && fields[valueFrom.fieldRef.fieldPath]) ?? value,
      ]),
    );
    if (serviceAccountName) {
      await host.writeFile(`${ACCOUNT}/ca.crt`, await readFile(join(this.cluster.folder(), "pki/ca.crt"), "utf8"));
      await host.writeFile(`${ACCOUNT}/namespace`, "kube-system");
      await host.writeFile(`${ACCOUNT}/token`, await tokenOf(this.api, serviceAccountName));
    }
    // No kube-proxy runs. On a node the ClusterIP leads nowhere, as after a boot; an ordinary pod is given a way.
    const [server, port] = hostNetwork ? ["198.19.128.1", "443"] : [this.nodes[0].ipv4, "6443"];
    const daemon = host.buoy(container.args, {
      // A second of silence, so that busy cores are not taken for a dead node.
      env: {
        KUBERNETES_SERVICE_HOST: server,
        KUBERNETES_SERVICE_PORT: port,
        BUOY_DEAD_AFTER: "1s",
        ...env,
        PATH: "/usr/bin",
      },
      capabilities: (container.securityContext?.capabilities?.add ?? []).map((name) => name.toLowerCase()),
    });
    this.#daemons.push(daemon);
    return daemon;
  }

  async probesPass(host: Host, { containers: [container] }: PodSpec): Promise<void> {
    for (const probe of [container.startupProbe, container.livenessProbe, container.readinessProbe]) {
      const url = probe ? `http://${probe.httpGet.host}:${probe.httpGet.port}${probe.httpGet.path}` : "no-probe:";
      await until(() => host.run(["curl", "--silent", "--show-error", "--fail", url]), { ...PATIENCE, what: url });
    }
  }

  /** Waits until the client reaches the API through the VIP, and `host` has both it and the Lease. */
  async serves(host: Host): Promise<void> {
    const ca = join(this.cluster.folder(), "pki/ca.crt");
    const curl = ["curl", "--silent", "--show-error", "--fail", "--max-time", "2", "--cacert", ca] as const;
    const lease = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/plndr-cp-lock";
    const holder = async () =>
      (await this.api.json<{ spec: { holderIdentity: string } }>("GET", lease)).spec.holderIdentity;
    await until(async () => (await holder()) === host.name, { ...PATIENCE, what: `${host.name} to have the Lease` });
    await until(() => host.holds(VIP4), PATIENCE);
    await until(() => this.client.run([...curl, `${this.cluster.url}/version`]), PATIENCE);
  }

  /** Makes a Service, and waits until it has an address for which one of the nodes answers. */
  async announces(annotations: Record<string, string> = {}): Promise<string> {
    const web = service("web", { annotations });
    await this.api.apply(web);
    const address = await until(async () => ingressOf(await this.api.get<Service>(web))[0], PATIENCE);
    const macs = this.nodes.map(({ mac }) => mac);
    await until(async () => macs.includes((await this.client.whoAnswers(address)).join()), PATIENCE);
    return address;
  }

  /** What ServiceAccounts have asked of the API in this test. */
  async requests(): Promise<ApiRequest[]> {
    const lines = (await readFile(join(this.lab.folder, "audit.log"), "utf8")).split("\n").slice(0, -1);
    const all = lines.map((line): ApiRequest => JSON.parse(line));
    return all.filter((each) => Date.parse(each.requestReceivedTimestamp) >= this.#sinceWallMs);
  }

  async refused(): Promise<string[]> {
    const forbidden = (await this.requests()).filter(({ responseStatus }) => responseStatus.code === 403);
    return forbidden.map(({ verb, requestURI }) => `${verb} ${requestURI}`);
  }
}
