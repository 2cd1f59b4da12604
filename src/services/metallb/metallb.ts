import type { Ip } from "../../base/address.ts";
import { routeOf } from "../../plan/services/routed/routes.ts";
import type { ServicesOptions } from "../options.ts";
import type { Parts, Reconciler } from "../reconciler.ts";
import type { FeatureStatus, ServicesStatus } from "../status.ts";
import type { Term } from "../term.ts";
import { type Metric, metallbMetrics } from "./metrics.ts";
import { Scribe } from "./scribe.ts";
import { faultsOf, type View } from "./view.ts";

type Tools = Pick<Parts, "announcer" | "routed" | "mirror" | "writer"> & { readonly reconciler: Reconciler };

/** What MetalLB shows of its work. It is loaded only where the cluster has MetalLB's kinds. */
export class Metallb {
  readonly #options: ServicesOptions;
  readonly #tools: Tools;
  readonly #frames = new Map<Ip, { answers: number; announcements: number }>();
  #scribe: { readonly term: Term; readonly work: Scribe } | undefined;
  #retired: Promise<unknown> = Promise.resolve();
  #passes = 0;

  constructor(options: ServicesOptions, tools: Tools) {
    this.#options = options;
    this.#tools = tools;
    tools.announcer?.wire.watch((address, kind) => {
      const counts = this.#frames.get(address) ?? { answers: 0, announcements: 0 };
      counts[kind]++;
      this.#frames.set(address, counts);
    });
  }

  get status(): FeatureStatus[] {
    return this.#scribe?.work.status ?? [];
  }

  /** After each pass. */
  review(): void {
    const { client, services, settings, log } = this.#options;
    const { reconciler, writer, announcer } = this.#tools;
    const { term } = reconciler;
    this.#passes++;
    for (const address of this.#frames.keys())
      if (!announcer?.speaker.claims.holds.has(address)) this.#frames.delete(address);
    if (term === this.#scribe?.term) return;
    void this.close();
    if (!term || !services.writesStatus) return;
    const work = new Scribe({
      ...{ client, services, log, node: settings.nodeName },
      view: () => this.#view(term),
      revision: () => this.#passes,
      isBusy: () => writer.isBusy,
    });
    this.#scribe = { term, work };
    work.start();
  }

  metrics(status: ServicesStatus): Metric[] {
    const { settings, services, router } = this.#options;
    const { reconciler, mirror } = this.#tools;
    const { demands } = reconciler.standing();
    const isBgp = (address: Ip): boolean => {
      const demand = demands.get(address);
      return demand !== undefined && routeOf(demand, services.scope.way) === "bgp";
    };
    return metallbMetrics({
      ...{ node: settings.nodeName, status, peers: router?.peers ?? [], frames: this.#frames, isBgp },
      isLoaded: mirror.hasMetallb,
      isFaulty: faultsOf({ snapshot: reconciler.snapshot, flaws: mirror.bgp.flaws }).length > 0,
    });
  }

  async close(): Promise<void> {
    this.#retired = Promise.all([this.#retired, this.#scribe?.work.stop()]).then(() => {});
    this.#scribe = undefined;
    await this.#retired;
  }

  #view({ overview }: Term): View | undefined {
    const { reconciler, routed, mirror } = this.#tools;
    if (!overview || !mirror.isComplete) return undefined;
    const { snapshot } = reconciler;
    const routing = routed?.routing(snapshot, overview);
    return { ...overview, snapshot, routing, standing: reconciler.standing(), flaws: mirror.bgp.flaws };
  }
}
