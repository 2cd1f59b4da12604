import { readFile } from "node:fs/promises";
import { Agent, request } from "node:https";
import { join } from "node:path";
import type { Host } from "../host.ts";
import type { Response } from "../kubernetes/api-server.ts";
import type { Cluster } from "../kubernetes/cluster.ts";
import { API_PORT } from "../kubernetes/kubeadm.ts";
import type { Lab } from "../lab.ts";

const CONNECTIONS = 16;
const TIMEOUT_MS = 60_000;
const PLURALS: Readonly<Record<string, string>> = {
  Endpoints: "endpoints",
  Community: "communities",
  ServiceL2Status: "servicel2statuses",
  ServiceBGPStatus: "servicebgpstatuses",
};

export const pluralOf = (kind: string): string => PLURALS[kind] ?? `${kind.toLowerCase()}s`;

/** Enough of an object to find it. */
export interface Resource {
  readonly apiVersion: string;
  readonly kind: string;
  readonly metadata: { readonly name: string; readonly namespace?: string; readonly [field: string]: unknown };
  readonly [field: string]: unknown;
}

function collectionOf({ apiVersion, kind, metadata: { namespace } }: Resource): string {
  const group = apiVersion === "v1" ? "/api/v1" : `/apis/${apiVersion}`;
  return `${group}${namespace ? `/namespaces/${namespace}` : ""}/${pluralOf(kind)}`;
}

const pathOf = (resource: Resource): string => `${collectionOf(resource)}/${resource.metadata.name}`;

/** The API with full rights, over kept connections that no fault on the link touches. It starts no process. */
export class Api {
  readonly #agent: Agent;
  readonly #socketPath: string;

  private constructor(agent: Agent, socketPath: string) {
    this.#agent = agent;
    this.#socketPath = socketPath;
  }

  static async open(lab: Lab, cluster: Cluster, server: Host): Promise<Api> {
    const socketPath = join(lab.folder, `api-${server.name}.sock`);
    await server.spawn([process.execPath, await lab.agent("relay"), socketPath, `${API_PORT}`]).child.next(/^ready$/);
    const ca = await readFile(join(cluster.folder(server), "pki/ca.crt"));
    const pem = await readFile(join(cluster.folder(server), "super-admin.pem"));
    const tls = { ca, cert: pem, key: pem, servername: "kubernetes" };
    return new Api(new Agent({ ...tls, keepAlive: true, maxSockets: CONNECTIONS }), socketPath);
  }

  /** A PATCH is a merge patch. */
  request(method: string, path: string, body?: unknown): Promise<Response> {
    const text = body === undefined ? "" : JSON.stringify(body);
    const headers = {
      "content-type": method === "PATCH" ? "application/merge-patch+json" : "application/json",
      "content-length": Buffer.byteLength(text),
      "user-agent": "lab",
    };
    return new Promise((resolve, reject) => {
      const options = { agent: this.#agent, socketPath: this.#socketPath, method, path, headers, timeout: TIMEOUT_MS };
      const sent = request(options, (response) => {
        const done = (parts: Buffer[]) =>
          resolve({ status: response.statusCode ?? 0, body: `${Buffer.concat(parts)}` });
        response.toArray().then(done, reject);
      });
      sent.on("timeout", () => sent.destroy(new Error(`${method} ${path} got no answer`)));
      sent.on("error", reject).end(text);
    });
  }

  /** Like `request`, for one that must succeed. */
  async json<Result>(method: string, path: string, body?: unknown): Promise<Result> {
    const response = await this.request(method, path, body);
    if (response.status >= 300) throw new Error(`${method} ${path} gave ${response.status}: ${response.body}`);
    return JSON.parse(response.body);
  }

  async list<Item>(collection: string): Promise<Item[]> {
    return (await this.json<{ items: Item[] }>("GET", collection)).items;
  }

  get<Result>(resource: Resource): Promise<Result> {
    return this.json("GET", pathOf(resource));
  }

  /** Many at once, so in no certain order. */
  async create(...resources: readonly Resource[]): Promise<void> {
    await Promise.all(resources.map((resource) => this.json("POST", collectionOf(resource), resource)));
  }

  /** Creates each in turn, or merges it into the one that is there. */
  async apply(...resources: readonly Resource[]): Promise<void> {
    for (const resource of resources) {
      const { status, body } = await this.request("POST", collectionOf(resource), resource);
      if (status === 409) await this.patch(resource, resource);
      else if (status !== 201) throw new Error(`creating ${pathOf(resource)} gave ${status}: ${body}`);
    }
  }

  /** A null removes a field. */
  async patch(resource: Resource, changes: object): Promise<void> {
    await this.json("PATCH", pathOf(resource), changes);
  }

  async patchStatus(resource: Resource, status: object, manager = "lab"): Promise<void> {
    await this.json("PATCH", `${pathOf(resource)}/status?fieldManager=${manager}`, { status });
  }

  /** At once, and content if it is not there. */
  async delete(...resources: readonly Resource[]): Promise<void> {
    await Promise.all(resources.map((resource) => this.deleteAt(pathOf(resource))));
  }

  /** One object, or a whole collection. */
  async deleteAt(path: string): Promise<void> {
    const { status, body } = await this.request("DELETE", path, { gracePeriodSeconds: 0 });
    if (status >= 300 && status !== 404) throw new Error(`DELETE ${path} gave ${status}: ${body}`);
  }

  close(): void {
    this.#agent.destroy();
  }
}
