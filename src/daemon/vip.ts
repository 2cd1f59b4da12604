import type { Log } from "../base/log.ts";
import type { Settings } from "../config/settings.ts";
import { Elector, type ElectorOptions } from "../elect/elector.ts";
import type { Rtnetlink } from "../linux/rtnetlink.ts";
import type { Seal } from "../proto/seal.ts";
import type { Kubernetes } from "./kubernetes.ts";
import { Narrator } from "./narrator.ts";
import { describePlan, type Survey, surveyHost } from "./survey.ts";

/** The daemon's part for its own VIP. Making it looks at the host and changes nothing. */
export class Vip {
  readonly survey: Survey;
  readonly plan: readonly string[];
  readonly elector: Elector;
  readonly narrator: Narrator;

  constructor(
    settings: Settings,
    tools: { netlink: Rtnetlink; kubernetes: Kubernetes | undefined; seal: Seal | undefined; log: Log } & Pick<
      ElectorOptions,
      "forwarded" | "etcd"
    >,
  ) {
    const { netlink, kubernetes, seal, log } = tools;
    this.survey = surveyHost(settings, netlink);
    this.plan = describePlan(settings, this.survey);
    this.narrator = new Narrator(log);
    this.elector = new Elector({
      settings,
      netlink,
      link: this.survey.link,
      leftovers: this.survey.leftovers,
      client: kubernetes?.client,
      leaseApi: kubernetes?.leaseApi,
      etcd: tools.etcd,
      seal,
      forwarded: tools.forwarded,
      onChange: (left) => this.narrator.tell(this.elector.status(), left),
    });
  }

  keepHouse(cluster: string | undefined): void {
    this.elector.link.review();
    this.elector.setCluster(cluster);
    this.narrator.tell(this.elector.status());
  }
}
