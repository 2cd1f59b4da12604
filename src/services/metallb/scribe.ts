import { messageOf } from "../../base/errors.ts";
import type { Log } from "../../base/log.ts";
import type { ServiceSettings } from "../../config/settings.ts";
import { ApiError } from "../../kube/api-error.ts";
import type { KubeClient } from "../../kube/client.ts";
import { pause } from "../../kube/waiting.ts";
import { digest } from "../leases.ts";
import type { StoredService } from "../read/service.ts";
import { eventRequest, type Notice } from "../reporter.ts";
import type { FeatureStatus } from "../status.ts";
import { Collection, type Send } from "./collection.ts";
import { Chronicle } from "./events.ts";
import { poolEntries, serviceEntries, stateEntries } from "./statuses.ts";
import { announcementsOf, faultsOf, type View } from "./view.ts";

const TIMING = { gapMs: 100, roundMs: 1000, requestMs: 3000, forbiddenMs: 600_000 };
/** Of each kind in a round, so that a long queue neither starves the others nor goes stale. */
const SHARE = 20;
/** Working out what is wanted takes no more than a twentieth of the time. */
const REST_FACTOR = 19;
const MAX_NOTICES = 2000;

export interface ScribeOptions {
  readonly client: KubeClient;
  readonly services: ServiceSettings;
  readonly node: string;
  readonly log: Log;
  /** Undefined until the placer has made a plan. */
  view(): View | undefined;
  /** Counts the passes, after any of which the view may differ. */
  revision(): number;
  /** Services are being written, which comes first. */
  isBusy(): boolean;
}

/** For one term of the placer: keeps MetalLB's status objects, and writes its Events. No address waits for them. */
export class Scribe {
  readonly #options: ScribeOptions;
  readonly #group: string;
  readonly #collections = new Map<"pools" | "state" | "layer2" | "bgp", Collection>();
  readonly #chronicle = new Chronicle();
  readonly #ending = new AbortController();
  #notices: (readonly [StoredService, Notice])[] = [];
  #noticesFrom = 0;
  #seen = { revision: -1, restedAt: 0 };
  #running: Promise<void> | undefined;

  constructor(options: ScribeOptions) {
    const { client, services } = options;
    const { role, scope, lease } = services;
    this.#options = options;
    this.#group = digest(`${lease.namespace} ${lease.name}`, 8);
    const namespace = scope.metallbNamespace;
    const mark = { "app.kubernetes.io/managed-by": "buoy", "kube-buoy/group": this.#group };
    // Otherwise MetalLB's controller, or a buoy that sees every Service, may be counting too.
    if (role !== "announce" && scope.takesClassless && scope.namespace === undefined)
      this.#collections.set(
        "pools",
        new Collection(client, { kind: "IPAddressPool", plural: "ipaddresspools", namespace }),
      );
    const own = (kind: string, plural: string): Collection => new Collection(client, { kind, plural, namespace, mark });
    this.#collections.set("state", own("ConfigurationState", "configurationstates"));
    if (role === "allocate") return;
    this.#collections.set("layer2", own("ServiceL2Status", "servicel2statuses"));
    this.#collections.set("bgp", own("ServiceBGPStatus", "servicebgpstatuses"));
  }

  get status(): FeatureStatus[] {
    return Array.from(this.#collections.values(), ({ summary }) => ({
      feature: "metallb",
      service: null,
      what: summary,
    }));
  }

  start(): void {
    for (const { source } of this.#collections.values()) source.start();
    this.#running = this.#run();
  }

  /** The objects stay, for the next placer. */
  async stop(): Promise<void> {
    this.#ending.abort();
    await Promise.all([this.#running, ...Array.from(this.#collections.values(), ({ source }) => source.stop())]);
  }

  async #run(): Promise<void> {
    const { signal } = this.#ending;
    for (let fault = ""; !signal.aborted; await pause(TIMING.roundMs, signal)) {
      try {
        await this.#round();
      } catch (error) {
        if (signal.aborted || messageOf(error) === fault) continue;
        fault = messageOf(error);
        this.#options.log("error", `cannot keep MetalLB's statuses, which is a bug: ${fault}`);
      }
    }
  }

  async #round(): Promise<void> {
    if (this.#options.isBusy()) return;
    this.#look();
    for (const collection of this.#collections.values())
      for (const name of collection.due(performance.now()).slice(0, SHARE))
        if (!(await collection.write(name, this.#send))) break;
    for (const [service, notice] of this.#notices.splice(0, SHARE)) await this.#tell(service, notice);
  }

  #look(): void {
    const [revision, beganAt] = [this.#options.revision(), performance.now()];
    const view = revision !== this.#seen.revision && beganAt >= this.#seen.restedAt && this.#options.view();
    if (!view) return;
    // The CRDs may be all that is left of MetalLB.
    const isUsed = view.snapshot.pools.all.some(({ source }) => source === "metallb");
    const all = isUsed ? announcementsOf(view) : [];
    const collections = this.#collections;
    collections.get("pools")?.want(poolEntries(view.pools));
    collections.get("state")?.want(isUsed ? stateEntries(faultsOf(view), this.#group) : new Map());
    for (const protocol of ["layer2", "bgp"] as const)
      collections.get(protocol)?.want(serviceEntries(all, protocol, this.#group));
    this.#notices = [...this.#notices, ...this.#chronicle.news(all, Date.now())].slice(-MAX_NOTICES);
    const now = performance.now();
    this.#seen = { revision, restedAt: now + REST_FACTOR * (now - beganAt) };
  }

  /** A lost Event is not sent again. */
  async #tell(service: StoredService, notice: Notice): Promise<void> {
    if (performance.now() < this.#noticesFrom) return;
    try {
      await this.#send(eventRequest(service, this.#options.node, notice));
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      if (error.status === 403 && error.causes.length === 0) this.#noticesFrom = performance.now() + TIMING.forbiddenMs;
    }
  }

  readonly #send: Send = async (request) => {
    const { signal } = this.#ending;
    do await pause(TIMING.gapMs, signal);
    while (this.#options.isBusy() && !signal.aborted);
    signal.throwIfAborted();
    return this.#options.client.request({ ...request, timeoutMs: TIMING.requestMs, signal });
  };
}
