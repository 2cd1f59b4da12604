import type { Ip } from "../base/address.ts";
import { messageOf } from "../base/errors.ts";
import type { Steps } from "../base/steps.ts";
import type { Timeline } from "../elect/timeline.ts";
import { within } from "../kube/waiting.ts";
import { moveOrder, rebalanceOrders } from "../plan/services/orders.ts";
import { PROBLEMS } from "../plan/services/problems.ts";
import type { Problem, Tenure } from "../plan/services/types.ts";
import type { Drain } from "../proto/hello.ts";
import { Announcer } from "./announcer.ts";
import { Extras, type Scene } from "./extras/extras.ts";
import type { Summary } from "./lease-records.ts";
import { Leases } from "./leases.ts";
import { linkMember, type Member, RoutedMember } from "./member.ts";
import type { Metallb } from "./metallb/metallb.ts";
import { Mirror } from "./mirror.ts";
import type { ServicesOptions } from "./options.ts";
import { Pacer } from "./pacer.ts";
import { Reconciler } from "./reconciler.ts";
import { RoutedServices } from "./routed.ts";
import { sightServices } from "./sightings.ts";
import { type ServicesStatus, type StatusFacts, servicesStatus, statusInSteps } from "./status.ts";
import { WarningLog } from "./warnings.ts";
import { Writer } from "./writer.ts";

/** Stopping must not wait long for an API that is away. */
const FAREWELL_MS = 700;
/** The placer's warnings go on its Lease, which tenants must not be able to fill. */
const MAX_UPNP_WARNINGS = 8;

/** LoadBalancer Services on this node: it announces its share, and is the placer while it has that Lease. */
export class Services {
  /** Undefined in the allocate role. */
  readonly member: Member | undefined;
  /** The member, if it answers on a link. */
  readonly announcer: Announcer | undefined;
  readonly #routed: RoutedServices | undefined;
  readonly #options: ServicesOptions;
  readonly #pacer: Pacer;
  readonly #mirror: Mirror;
  readonly #writer: Writer;
  readonly #leases: Leases;
  readonly #reconciler: Reconciler;
  readonly #extras: Extras;
  readonly #warningLog: WarningLog;
  /** Null while it is being loaded. */
  #metallb: Metallb | null | undefined;
  #fail: (error: unknown) => void = () => {};

  constructor(options: ServicesOptions) {
    const { settings, services, election, client, router, log } = options;
    const onError = (error: unknown): void => this.#fail(error);
    const onChange = (): void => this.#pacer.soon();
    const announcer =
      router && services.scope.way === "link" ? new Announcer({ ...options, onChange, onError }) : undefined;
    const card = { node: settings.nodeName, preference: settings.preference, vips: settings.vips };
    const member =
      router && (announcer ? linkMember(announcer) : new RoutedMember(card, options.netlink, options.tunnel?.name));
    router?.watch(onChange);
    this.member = member;
    this.#routed =
      router && member && new RoutedServices({ ...options, scope: services.scope, member, router, onChange, onError });
    this.#warningLog = new WarningLog(log);
    this.#extras = new Extras({ ...options, onChange });
    this.#options = options;
    this.announcer = announcer;
    const namespace = services.lease.namespace ?? options.namespace;
    this.#pacer = new Pacer(
      () => this.#pass(),
      (error) =>
        log("error", `cannot bring the Services up to date, which is a bug: ${messageOf(error)}`, {
          stack: error instanceof Error ? error.stack : undefined,
        }),
    );
    this.#mirror = new Mirror(client, {
      scope: services.scope,
      pools: services.pools,
      needsEndpoints: member !== undefined,
      onChange,
    });
    this.#writer = new Writer(client, onChange);
    this.#leases = new Leases({
      client,
      namespace,
      name: services.lease.name,
      node: settings.nodeName,
      timers: {
        leaseSeconds: election.leaseSeconds,
        deadlineSeconds: settings.fenceSeconds,
        retrySeconds: election.retrySeconds,
      },
      member,
      log,
      reach: () => this.#routed?.reach,
      summary: () => this.#ownSummary(),
      onChange,
    });
    this.#reconciler = new Reconciler(options, {
      member,
      announcer,
      routed: this.#routed,
      mirror: this.#mirror,
      writer: this.#writer,
      leases: this.#leases,
      extras: this.#extras,
      namespace,
      onChange,
      onError,
    });
  }

  /** `namespace/name` of the placer's Lease. */
  get group(): string {
    return this.#leases.key;
  }

  get scene(): Scene | undefined {
    return this.#extras.scene;
  }

  get metallb(): Metallb | undefined {
    return this.#metallb ?? undefined;
  }

  /** Resolves after `stopping` does, once the addresses and the Lease are handed over. */
  async run(stopping: Promise<void>): Promise<void> {
    const { announcer } = this;
    const ending = new AbortController();
    const failed = new Promise<never>((_, reject) => {
      this.#fail = reject;
    });
    const renewing = this.#leases.run(ending.signal).catch(this.#fail);
    const gateways = (): readonly Ip[] => this.member?.host.gateways ?? [];
    const mapping = this.#options.upnp?.run(gateways, () => this.#pacer.soon(), ending.signal).catch(this.#fail);
    try {
      announcer?.start();
      this.#routed?.start();
      this.#mirror.start();
      await Promise.race([stopping, failed]);
      await Promise.race([Promise.all([this.member?.leave(), this.#options.router?.stop()]), failed]);
      this.#pacer.close();
      await within(this.#writer.finish(), FAREWELL_MS);
      ending.abort();
      await renewing;
      await this.#leases.release(
        this.#reconciler.standing().living.find(({ stage }) => stage === "ready")?.node,
        FAREWELL_MS,
      );
    } finally {
      this.#pacer.close();
      this.#reconciler.dynamic?.close();
      ending.abort();
      await Promise.all([
        this.#mirror.stop(),
        this.#extras.close(),
        this.#metallb?.close(),
        this.#reconciler.term?.stop(),
        announcer?.close(),
        this.#routed?.stop(),
        renewing,
        mapping,
      ]);
    }
  }

  status(): ServicesStatus {
    return servicesStatus(this.#facts());
  }

  statusInSteps(): Steps<ServicesStatus> {
    return statusInSteps(this.#facts());
  }

  sight(timeline: Timeline): Steps<void> {
    return sightServices(this.#facts(), timeline);
  }

  #facts(): StatusFacts {
    const { announcer } = this;
    const { kubeVip, placer = null, heard } = this.#leases;
    const term = this.#reconciler.term;
    const summary = term ? this.#ownSummary() : heard;
    // Another placer's warnings are worth showing here, and our own are there already.
    const others = term ? [] : (summary?.warnings ?? []);
    const snapshot = this.#reconciler.snapshot;
    return {
      placer,
      snapshot,
      routing: this.#routed?.routing(snapshot, this.#reconciler.overview),
      standing: this.#reconciler.standing(),
      drains: this.member?.drains.records,
      pools: summary?.pools ?? [],
      upnp: this.#options.upnp?.status(),
      features: [...this.#extras.status, ...(this.#metallb?.status ?? [])],
      warnings: [...new Map([...this.#warnings(), ...others].map((each) => [each.message, each])).values()],
      obstacle: kubeVip && announcer ? PROBLEMS.ceded(kubeVip) : undefined,
      problemOf: (service) => this.#writer.refusalOf(service.key) ?? term?.rulings.get(service)?.problem,
      localOf: announcer && ((address) => announcer.viewOf(address)),
    };
  }

  /** For what no event prompts. */
  keepHouse(): void {
    if (this.member instanceof RoutedMember) this.member.readHost();
    this.#reconciler.followDrains();
    this.#leases.review();
    this.#extras.keepHouse();
    this.#reconciler.dynamic?.review();
    this.#warningLog.tell(this.#warnings(), this.#leases.problem);
  }

  /** Returns the move that it has set going. */
  move(address: Ip, to: string): Map<Ip, Tenure> {
    return this.#reconciler.order(moveOrder(address, to, this.#reconciler.standing()));
  }

  rebalance(): Map<Ip, Tenure> {
    return this.#reconciler.order(rebalanceOrders(this.#reconciler.standing()));
  }

  drain(drain: Drain): void {
    this.member?.send({ kind: "drain", drain });
    this.#reconciler.followDrains();
    if (this.member instanceof RoutedMember) this.#leases.requireWayTo(drain.node);
  }

  *#pass(): Steps<number | undefined> {
    const wakeAt = yield* this.#reconciler.pass();
    if (this.#metallb === undefined && this.#mirror.hasMetallb) this.#loadMetallb().catch(this.#fail);
    this.#metallb?.review();
    return wakeAt;
  }

  async #loadMetallb(): Promise<void> {
    this.#metallb = null;
    const { Metallb } = await import("./metallb/metallb.ts");
    const tools = { announcer: this.announcer, routed: this.#routed, mirror: this.#mirror, writer: this.#writer };
    this.#metallb = new Metallb(this.#options, { ...tools, reconciler: this.#reconciler });
    this.#pacer.soon();
  }

  #warnings(): Problem[] {
    const term = this.#reconciler.term;
    const api = this.#mirror.problem ?? this.#leases.problem ?? term?.problem;
    const forbidden = term?.lacksPools ? this.#mirror.forbiddenPools : [];
    return [
      api,
      this.#writer.problem,
      ...forbidden,
      ...(term?.refusals ?? []),
      ...(this.announcer?.warnings ?? []),
      ...(this.#routed?.warnings ?? []),
      ...(this.#options.upnp?.warnings.slice(0, MAX_UPNP_WARNINGS) ?? []),
      ...this.#extras.warnings,
      ...(this.#reconciler.dynamic?.warnings ?? []),
      ...(this.#options.labels?.warnings ?? []),
    ].filter((each) => each !== undefined);
  }

  #ownSummary(): Summary {
    const { services, settings } = this.#options;
    const { living = [], reaches = {}, vips = [], pools = [] } = this.#reconciler.overview ?? {};
    const warnings = this.#warnings().map((each) => ({
      ...each,
      message: each.message.replace("this node", settings.nodeName),
    }));
    return { scope: services.scope, living, reaches, vips, pools, warnings };
  }
}
