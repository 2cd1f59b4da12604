import type { EtcdElection } from "../config/etcd.ts";
import type { Settings } from "../config/settings.ts";
import { EtcdDriver } from "../elect/etcd-driver.ts";
import { EtcdClient, loadTls } from "../etcd/client.ts";
import { ElectionApi } from "../etcd/election.ts";
import { EtcdError } from "../etcd/errors.ts";
import { family } from "./metrics.ts";

/** The daemon's way to etcd. Making it connects to nothing. */
export class Etcd {
  readonly client: EtcdClient;
  readonly driver: EtcdDriver;
  readonly plan: readonly string[];

  constructor({ nodeName, vips }: Settings, election: EtcdElection) {
    const { name, endpoints, certFile, strict } = election;
    this.client = new EtcdClient(election);
    this.driver = new EtcdDriver({ api: new ElectionApi(this.client, name), node: nodeName, vips, election });
    const identity = certFile === undefined ? "" : `, with the certificate ${certFile}`;
    this.plan = [
      `etcd election ${name} at ${endpoints.join(", ")}${identity}${strict ? ", strict" : ""}`,
      ...lacks(election),
    ];
  }

  metrics(): string {
    const samples = Object.entries(this.client.requests).map(([outcome, count]) => [{ outcome }, count] as const);
    return family("buoy_etcd_requests_total", "Requests to etcd.", samples);
  }
}

/** An installer may write the files after buoy has started, so their absence refuses nothing. */
function lacks(election: EtcdElection): string[] {
  try {
    if (election.endpoints.some((endpoint) => endpoint.startsWith("https:"))) loadTls(election);
    return [];
  } catch (error) {
    if (!(error instanceof EtcdError)) throw error;
    return [`etcd cannot be used yet: ${error.message}`];
  }
}
