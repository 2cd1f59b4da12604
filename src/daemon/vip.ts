import type { Tally } from "../announce/tally.ts";
import type { Ip } from "../base/address.ts";
import type { Log } from "../base/log.ts";
import type { Settings } from "../config/settings.ts";
import { Elector, type ElectorOptions } from "../elect/elector.ts";
import type { AddressStatus } from "../elect/status.ts";
import type { Drain } from "../proto/hello.ts";
import type { Kubernetes } from "./kubernetes.ts";
import { Narrator } from "./narrator.ts";
import { describePlan, surveyHost } from "./survey.ts";
import type { VipPart } from "./vip-part.ts";

interface Tools extends Pick<ElectorOptions, "netlink" | "seal" | "forwarded" | "etcd"> {
  readonly kubernetes: Kubernetes | undefined;
  readonly log: Log;
  cluster(): string | undefined;
}

/** A VIP that one of the hosts on a link holds. */
export class Vip implements VipPart {
  readonly plan: readonly string[];
  readonly narrator: Narrator;
  readonly #elector: Elector;
  readonly #cluster: Tools["cluster"];

  constructor(settings: Settings, { kubernetes, log, cluster, ...tools }: Tools) {
    const survey = surveyHost(settings, tools.netlink);
    this.plan = describePlan(settings, survey);
    this.narrator = new Narrator(log);
    this.#cluster = cluster;
    this.#elector = new Elector({
      ...tools,
      settings,
      link: survey.link,
      leftovers: survey.leftovers,
      client: kubernetes?.client,
      leaseApi: kubernetes?.leaseApi,
      onChange: (left) => this.narrator.tell(this.status(), left),
    });
  }

  get own(): readonly Ip[] {
    return this.#elector.link.own;
  }

  get tally(): Tally {
    return this.#elector.wire.tally;
  }

  run(stopping: Promise<void>): Promise<void> {
    this.#elector.setCluster(this.#cluster());
    void stopping.then(() => this.#elector.send({ kind: "stop" })).catch((error) => this.#elector.abort(error));
    return this.#elector.run();
  }

  status(): AddressStatus[] {
    return this.#elector.status();
  }

  keepHouse(): void {
    this.#elector.link.review();
    this.#elector.setCluster(this.#cluster());
    this.narrator.tell(this.status());
  }

  stalledSince(at: number): boolean {
    return this.#elector.stalledSince(at);
  }

  move(to: string): void {
    this.#elector.send({ kind: "move", to });
  }

  drain(drain: Drain): void {
    this.#elector.send({ kind: "drain", drain });
  }
}
