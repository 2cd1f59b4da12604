import type { Ip } from "../base/address.ts";
import type { Log } from "../base/log.ts";
import type { KubernetesElection, Settings } from "../config/settings.ts";
import { KubeClient } from "../kube/client.ts";
import { CredentialSource } from "../kube/credentials.ts";
import { LeaseApi } from "../kube/lease.ts";
import { type ControlPlaneNode, followControlPlane } from "../kube/nodes.ts";

const OTHERS_TIMEOUT_MS = 1000;

/** The daemon's way to the API: the local server first, then the other nodes'. */
export class Kubernetes {
  readonly client: KubeClient;
  readonly leaseApi: LeaseApi;
  /** For the Leases. */
  readonly namespace: string;
  /** Undefined until the API has been heard. */
  controlPlane: readonly ControlPlaneNode[] | undefined;
  readonly #settings: Settings;
  readonly #credentials: CredentialSource;
  #own: readonly Ip[] = [];
  #others: readonly Ip[] = [];

  constructor(settings: Settings, election: KubernetesElection, log: Log) {
    const credentials = new CredentialSource({ kubeconfig: election.kubeconfig, env: process.env });
    const namespace = election.leaseNamespace ?? credentials.serviceAccountNamespace() ?? election.fallbackNamespace;
    this.namespace = namespace;
    this.#settings = settings;
    this.#credentials = credentials;
    this.client = new KubeClient({ credentials, localPort: settings.port, server: election.apiServer, log });
    this.leaseApi = new LeaseApi(this.client, namespace, election.leaseName);
  }

  get clusterId(): string | undefined {
    return this.#credentials.clusterId();
  }

  setOwnAddresses(own: readonly Ip[]): void {
    if (own.join() === this.#own.join()) return;
    this.#own = own;
    this.#plan();
  }

  /** False where the control plane is unknown, since a well server may be among it. */
  async areOthersUnwell(signal: AbortSignal): Promise<boolean> {
    return Boolean(this.controlPlane?.length) && !(await this.client.isAnotherReady(OTHERS_TIMEOUT_MS, signal));
  }

  /** Learns the other API servers until `signal` fires. */
  async follow(signal: AbortSignal): Promise<void> {
    const { nodeName, vips } = this.#settings;
    await followControlPlane(
      this.client,
      (nodes) => {
        this.controlPlane = nodes;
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
