import { join } from "node:path";
import type { Command } from "../../../../src/demo/child.ts";
import type { Host } from "../host.ts";
import { API_PORT, SERVICE_SUBNET } from "./kubeadm.ts";
import { flags, Server } from "./server.ts";

export interface ApiServerPlan {
  readonly program: string;
  /** The host's kubeadm folder. */
  readonly folder: string;
  readonly etcdUrl: string;
  readonly extraFlags: readonly string[];
}

export interface Response {
  readonly status: number;
  readonly body: string;
}

export class ApiServer extends Server {
  readonly #plan: ApiServerPlan;

  constructor(host: Host, plan: ApiServerPlan) {
    super(host);
    this.#plan = plan;
  }

  get url(): string {
    return `https://${this.host.ipv4}:${API_PORT}`;
  }

  /** Asks with full rights, from the server's own host, so no fault on the link is in the way. Cheaper than kubectl. */
  async request(method: string, path: string, body?: unknown): Promise<Response> {
    const type = method === "PATCH" ? "application/merge-patch+json" : "application/json";
    const output = await this.host.run(
      [
        "curl",
        ...["--silent", "--show-error", "--max-time", "10", "--write-out", "\n%{http_code}", "--request", method],
        ...["--cacert", this.#pki("ca.crt"), "--cert", join(this.#plan.folder, "super-admin.pem")],
        ...(body === undefined ? [] : ["--header", `Content-Type: ${type}`, "--data-binary", "@-"]),
        this.url + path,
      ],
      { input: JSON.stringify(body) },
    );
    return { status: Number(output.slice(-3)), body: output.slice(0, -4) };
  }

  /** Like `request`, for one that must succeed. */
  async json<Result>(method: string, path: string, body?: unknown): Promise<Result> {
    const response = await this.request(method, path, body);
    if (response.status >= 300) throw new Error(`${method} ${path} gave ${response.status}: ${response.body}`);
    return JSON.parse(response.body);
  }

  protected async probe(): Promise<void> {
    const { status, body } = await this.request("GET", "/readyz");
    if (status !== 200) throw new Error(`/readyz gave ${status}: ${body.match(/^\[-\].*/gm)?.join("; ") ?? body}`);
    // Made by a controller that readiness does not wait for.
    await this.json("GET", "/api/v1/namespaces/kube-system");
  }

  protected command(): Command {
    const { program, etcdUrl, extraFlags } = this.#plan;
    return [
      program,
      ...flags({
        "advertise-address": this.host.ipv4,
        "secure-port": API_PORT,
        "etcd-servers": etcdUrl,
        "etcd-cafile": this.#pki("etcd/ca.crt"),
        "etcd-certfile": this.#pki("apiserver-etcd-client.crt"),
        "etcd-keyfile": this.#pki("apiserver-etcd-client.key"),
        "client-ca-file": this.#pki("ca.crt"),
        "tls-cert-file": this.#pki("apiserver.crt"),
        "tls-private-key-file": this.#pki("apiserver.key"),
        "service-account-key-file": this.#pki("sa.pub"),
        "service-account-signing-key-file": this.#pki("sa.key"),
        "service-account-issuer": "https://kubernetes.default.svc.cluster.local",
        "service-cluster-ip-range": SERVICE_SUBNET,
        "authorization-mode": "Node,RBAC",
        "enable-admission-plugins": "NodeRestriction",
        "allow-privileged": true,
      }),
      ...extraFlags,
    ];
  }

  #pki(file: string): string {
    return join(this.#plan.folder, "pki", file);
  }
}
