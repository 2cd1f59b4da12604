import { basename, dirname, join } from "node:path";
import type { Command } from "../../../../src/demo/child.ts";
import type { Host } from "../host.ts";
import { flags, Server } from "./server.ts";

const METRICS = "http://127.0.0.1:2381";

export interface EtcdPlan {
  readonly program: string;
  /** The host's kubeadm folder. */
  readonly folder: string;
  readonly members: readonly Host[];
}

const peerUrl = (host: Host): string => `https://${host.ipv4}:2380`;

export class Etcd extends Server {
  readonly #plan: EtcdPlan;

  constructor(host: Host, plan: EtcdPlan) {
    super(host);
    this.#plan = plan;
  }

  get clientUrl(): string {
    return `https://${this.host.ipv4}:2379`;
  }

  /** False also for a member that is stopped or frozen. */
  async leads(): Promise<boolean> {
    if (!this.running) return false;
    const { stdout } = await this.host.attempt(["curl", "--silent", "--max-time", "1", `${METRICS}/metrics`]);
    return /^etcd_server_is_leader 1$/m.test(stdout);
  }

  protected async probe(): Promise<void> {
    await this.host.run(["curl", "--silent", "--show-error", "--fail", "--max-time", "2", `${METRICS}/health`]);
  }

  protected command(): Command {
    const { program, folder, members } = this.#plan;
    const pki = (file: string): string => join(folder, "pki/etcd", file);
    return [
      program,
      ...flags({
        name: this.host.name,
        // A host's /run is its own, and in memory.
        "data-dir": `/run/etcd-${basename(dirname(folder))}`,
        "initial-cluster": members.map((member) => `${member.name}=${peerUrl(member)}`).join(","),
        "initial-advertise-peer-urls": peerUrl(this.host),
        "listen-peer-urls": peerUrl(this.host),
        "advertise-client-urls": this.clientUrl,
        "listen-client-urls": `https://127.0.0.1:2379,${this.clientUrl}`,
        "listen-metrics-urls": METRICS,
        "client-cert-auth": true,
        "trusted-ca-file": pki("ca.crt"),
        "cert-file": pki("server.crt"),
        "key-file": pki("server.key"),
        "peer-client-cert-auth": true,
        "peer-trusted-ca-file": pki("ca.crt"),
        "peer-cert-file": pki("peer.crt"),
        "peer-key-file": pki("peer.key"),
        // The default from etcd 3.5 on. Without it, a member that returns stalls writes a second time.
        "pre-vote": true,
        // Without it, a watch that names no resourceVersion fails on etcd 3.4.
        "experimental-watch-progress-notify-interval": "1s",
      }),
    ];
  }
}
