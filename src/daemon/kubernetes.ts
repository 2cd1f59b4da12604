import type { Ip } from "../base/address.ts";
import type { Log } from "../base/log.ts";
import type { Settings } from "../config/settings.ts";
import { KubeClient } from "../kube/client.ts";
import { CredentialSource } from "../kube/credentials.ts";
import { LeaseApi } from "../kube/lease.ts";
import { followControlPlane } from "../kube/nodes.ts";

/** The daemon's way to the API: the local server first, then the other nodes'. */
export class Kubernetes {
  readonly client: KubeClient;
  readonly leaseApi: LeaseApi | undefined;
  readonly #settings: Settings;
  readonly #credentials: CredentialSource;
  #own: readonly Ip[] = [];
  #others: readonly Ip[] = [];

  /** Undefined when neither the election nor the health check needs it. */
  static of(settings: Settings, log: Log): Kubernetes | undefined {
    return settings.election.kind === "kubernetes" || settings.check.kind === "api-server"
      ? new Kubernetes(settings, log)
      : undefined;
  }

  private constructor(settings: Settings, log: Log) {
    const election = settings.election.kind === "kubernetes" ? settings.election : undefined;
    const credentials = new CredentialSource({ kubeconfig: election?.kubeconfig, env: process.env });
    const localPort = settings.check.kind === "api-server" ? settings.check.port : settings.port;
    this.#settings = settings;
    this.#credentials = credentials;
    this.client = new KubeClient({ credentials, localPort, server: election?.apiServer, log });
    if (election) {
      const namespace = election.leaseNamespace ?? credentials.serviceAccountNamespace() ?? election.fallbackNamespace;
      this.leaseApi = new LeaseApi(this.client, namespace, election.leaseName);
    }
  }

  get clusterId(): string | undefined {
    return this.#credentials.clusterId();
  }

  setOwnAddresses(own: readonly Ip[]): void {
    if (own.join() === this.#own.join()) return;
    this.#own = own;
    this.#plan();
  }

  /** Learns the other API servers until `signal` fires. */
  async follow(signal: AbortSignal): Promise<void> {
    if (!this.leaseApi) return;
    const { nodeName, vips } = this.#settings;
    await followControlPlane(
      this.client,
      (nodes) => {
        this.#others = nodes
          .flatMap(({ name, addresses }) => (name === nodeName ? [] : addresses))
          .filter((ip) => !vips.includes(ip));
        this.#plan();
      },
      signal,
    );
  }

  #plan(): void {
    this.client.setAddresses({ local: this.#own, others: this.#others, last: this.#settings.vips });
  }
}
