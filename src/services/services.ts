import type { Router } from "../announce/routes/router.ts";
import type { Ip } from "../base/address.ts";
import { messageOf } from "../base/errors.ts";
import type { Log } from "../base/log.ts";
import type { Link } from "../base/network.ts";
import type { KubernetesElection, ServiceSettings, Settings } from "../config/settings.ts";
import type { KubeClient } from "../kube/client.ts";
import { within } from "../kube/waiting.ts";
import type { Rtnetlink } from "../linux/rtnetlink.ts";
import { demandsOf } from "../plan/services/demands.ts";
import { moveOrder, rebalanceOrders, type Standing } from "../plan/services/orders.ts";
import { PROBLEMS } from "../plan/services/problems.ts";
import { isOnLink } from "../plan/services/routed/routes.ts";
import { forbiddenAddresses } from "../plan/services/surroundings.ts";
import type { Demand, Problem, Tenure } from "../plan/services/types.ts";
import type { Drain } from "../proto/hello.ts";
import type { Seal } from "../proto/seal.ts";
import { Announcer } from "./announcer.ts";
import type { Dynamic } from "./dynamic/dynamic.ts";
import { Extras, type Scene } from "./extras/extras.ts";
import { sceneOf } from "./extras/scene.ts";
import { digest, Leases } from "./leases.ts";
import { linkMember, type Member, RoutedMember } from "./member.ts";
import { Mirror, type StoredSnapshot } from "./mirror.ts";
import { Orders } from "./orders.ts";
import { Pacer } from "./pacer.ts";
import type { Pass } from "./pass.ts";
import type { Summary } from "./records.ts";
import { RoutedServices } from "./routed.ts";
import { ownRecords } from "./ruling-edits.ts";
import { announcedAddresses, heardStanding, listedStanding } from "./standing.ts";
import { type ServicesStatus, servicesStatus } from "./status.ts";
import { Term } from "./term.ts";
import type { Upnp } from "./upnp.ts";
import { WarningLog } from "./warnings.ts";
import { Writer } from "./writer.ts";

/** Stopping must not wait long for an API that is away. */
const FAREWELL_MS = 700;
/** The placer's warnings go on its Lease, which tenants must not be able to fill. */
const MAX_UPNP_WARNINGS = 8;
const NO_DEMANDS: ReadonlyMap<Ip, Demand> = new Map();

export interface ServicesOptions {
  readonly settings: Settings;
  readonly services: ServiceSettings;
  readonly election: KubernetesElection;
  readonly client: KubeClient;
  /** For the Leases, unless a setting names another. */
  readonly namespace: string;
  readonly netlink: Rtnetlink;
  readonly seal: Seal | undefined;
  readonly log: Log;
  /** Undefined in the allocate role. */
  readonly router: Router | undefined;
  /** The WireGuard link that carries the addresses, if one does. */
  readonly tunnel: Link | undefined;
  cluster(): string | undefined;
  onDrains(drains: readonly Drain[]): void;
  readonly upnp?: Upnp;
  readonly labels?: { readonly warnings: readonly Problem[] };
  onPass?(pass: Pass): void;
}

/** LoadBalancer Services on this node: it announces its share, and is the placer while it has that Lease. */
export class Services {
  /** Undefined in the allocate role. */
  readonly member: Member | undefined;
  /** The member, if it answers on a link. */
  readonly announcer: Announcer | undefined;
  readonly #routed: RoutedServices | undefined;
  readonly #options: ServicesOptions;
  readonly #namespace: string;
  readonly #pacer: Pacer;
  readonly #mirror: Mirror;
  readonly #writer: Writer;
  readonly #leases: Leases;
  readonly #orders: Orders;
  readonly #extras: Extras;
  readonly #warningLog: WarningLog;
  #term: { readonly number: number; readonly work: Term } | undefined;
  #snapshot: StoredSnapshot | undefined;
  /** Null while it is being loaded. */
  #dynamic: Dynamic | null | undefined;
  #wanted = NO_DEMANDS;
  #drains: readonly Drain[] | undefined;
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
    this.#orders = new Orders(announcer);
    this.#extras = new Extras({ ...options, onChange });
    this.#options = options;
    this.announcer = announcer;
    this.#namespace = services.lease.namespace ?? options.namespace;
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
      namespace: this.#namespace,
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
  }

  /** `namespace/name` of the placer's Lease. */
  get group(): string {
    return this.#leases.key;
  }

  get scene(): Scene | undefined {
    return this.#extras.scene;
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
      await this.#leases.release(this.#standing().living.find(({ stage }) => stage === "ready")?.node, FAREWELL_MS);
    } finally {
      this.#pacer.close();
      this.#dynamic?.close();
      ending.abort();
      await Promise.all([
        this.#mirror.stop(),
        this.#extras.close(),
        this.#term?.work.stop(),
        announcer?.close(),
        this.#routed?.stop(),
        renewing,
        mapping,
      ]);
    }
  }

  status(): ServicesStatus {
    const { announcer } = this;
    const { kubeVip, placer = null, heard } = this.#leases;
    const term = this.#term?.work;
    const summary = term ? this.#ownSummary() : heard;
    // Another placer's warnings are worth showing here, and our own are there already.
    const others = term ? [] : (summary?.warnings ?? []);
    const snapshot = this.#snapshot ?? this.#mirror.snapshot();
    return servicesStatus({
      placer,
      snapshot,
      routing: this.#routed?.routing(snapshot, this.#overview()),
      standing: this.#standing(),
      drains: this.member?.drains.records,
      pools: summary?.pools ?? [],
      upnp: this.#options.upnp?.status(),
      features: this.#extras.status,
      warnings: [...new Map([...this.#warnings(), ...others].map((each) => [each.message, each])).values()],
      obstacle: kubeVip && announcer ? PROBLEMS.ceded(kubeVip) : undefined,
      problemOf: (service) => this.#writer.refusalOf(service.key) ?? term?.rulings.get(service)?.problem,
      localOf: announcer && ((address) => announcer.viewOf(address)),
    });
  }

  /** For what no event prompts. */
  keepHouse(): void {
    if (this.member instanceof RoutedMember) this.member.readHost();
    this.#followDrains();
    this.#leases.review();
    this.#extras.keepHouse();
    this.#dynamic?.review();
    this.#warningLog.tell(this.#warnings());
  }

  /** Returns the move that it has set going. */
  move(address: Ip, to: string): Map<Ip, Tenure> {
    return this.#order(moveOrder(address, to, this.#standing()));
  }

  rebalance(): Map<Ip, Tenure> {
    return this.#order(rebalanceOrders(this.#standing()));
  }

  drain(drain: Drain): void {
    this.member?.send({ kind: "drain", drain });
    this.#followDrains();
    if (this.member instanceof RoutedMember) this.#leases.requireWayTo(drain.node);
  }

  #order(orders: Map<Ip, Tenure>): Map<Ip, Tenure> {
    this.#orders.give(orders);
    this.#pacer.soon();
    return orders;
  }

  #standing(): Standing {
    const { announcer, member } = this;
    if (announcer) return heardStanding(announcer.speaker, this.#wanted);
    const others = this.#overview()?.living.filter(({ node }) => node !== member?.card.node) ?? [];
    return listedStanding(
      this.#wanted,
      this.#mirror.snapshot().nodes,
      member ? [member.card, ...others] : [],
      member?.drains,
    );
  }

  #warnings(): Problem[] {
    const term = this.#term?.work;
    const api = this.#mirror.problem ?? this.#leases.problem ?? term?.problem;
    const forbidden = term?.lacksPools ? this.#mirror.forbiddenPools : [];
    return [
      api,
      this.#writer.problem,
      ...forbidden,
      ...(this.announcer?.warnings ?? []),
      ...(this.#routed?.warnings ?? []),
      ...(this.#options.upnp?.warnings.slice(0, MAX_UPNP_WARNINGS) ?? []),
      ...this.#extras.warnings,
      ...(this.#dynamic?.warnings ?? []),
      ...(this.#options.labels?.warnings ?? []),
    ].filter((each) => each !== undefined);
  }

  #overview(): Term["overview"] {
    return this.#term?.work.overview ?? this.#leases.heard;
  }

  #ownSummary(): Summary {
    const { services, settings } = this.#options;
    const { living = [], reaches = {}, vips = [], pools = [] } = this.#overview() ?? {};
    const warnings = this.#warnings().map((each) => ({
      ...each,
      message: each.message.replace("this node", settings.nodeName),
    }));
    return { scope: services.scope, living, reaches, vips, pools, warnings };
  }

  #followDrains(): void {
    const drains = this.member?.drains.records;
    if (!drains || drains === this.#drains) return;
    this.#drains = drains;
    this.#options.onDrains(drains);
    this.#pacer.soon();
  }

  #followLease(): void {
    const { client, services, settings, election, log } = this.#options;
    const number = this.#leases.term;
    if (this.#term?.number === number) return;
    this.#term?.work.stop().catch(this.#fail);
    this.#term = undefined;
    log("info", `this node is ${number === undefined ? "no longer" : "now"} the placer`);
    if (number === undefined) return;
    const work = new Term({
      client,
      settings: services,
      node: settings.nodeName,
      lease: { namespace: this.#namespace, key: this.group, renewEveryMs: election.retrySeconds * 1000 },
      member: this.member,
      vips: settings.vips,
      apiPort: settings.port,
      log,
      isOurs: () => this.#leases.term === number,
      onChange: () => this.#pacer.soon(),
    });
    this.#term = { number, work };
    work.start();
    // Our watch may be behind the last placer's writes, and a list is not.
    this.#mirror.refresh();
  }

  /** Brings the speaker, the Services and the Leases up to date with all that is known. */
  #pass(): number | undefined {
    this.#followLease();
    this.#followDrains();
    if (this.#mirror.isComplete && this.#leases.kubeVip !== null) this.#reconcile(this.#mirror.snapshot());
    // Addresses move on the link also while a list is awaited.
    else if (this.scene) this.#extras.review(this.scene);
    else this.#routed?.heedDrains();
    this.#leases.review();
    return this.#mirror.isComplete ? this.#term?.work.wakeAt : undefined;
  }

  async #loadDynamic(): Promise<void> {
    this.#dynamic = null;
    const { Dynamic } = await import("./dynamic/dynamic.ts");
    const onChange = (): void => this.#pacer.soon();
    this.#dynamic = new Dynamic({
      ...this.#options,
      onChange,
      holds: (address) => this.announcer?.viewOf(address).local?.state === "holding",
      roles: () => {
        const rulings = this.#term?.work.rulings;
        const places = (service: unknown): boolean => rulings?.get(service)?.addresses !== undefined;
        return this.#leases.kubeVip ? undefined : { holderOf: this.#standing().holderOf, places };
      },
    });
    onChange();
  }

  #reconcile(stored: StoredSnapshot): void {
    if (this.#dynamic === undefined && stored.services.some(({ isDynamic }) => isDynamic))
      this.#loadDynamic().catch(this.#fail);
    if (this.#dynamic === null) return;
    const snapshot = this.#dynamic?.show(stored, this.#term !== undefined) ?? stored;
    const { member, announcer } = this;
    const { services, settings, cluster, client, router } = this.#options;
    const beganAt = performance.now();
    const forbidden = forbiddenAddresses(snapshot.nodes, member?.host.gateways ?? [], router?.peerAddresses);
    this.#snapshot = snapshot;
    if (member) {
      const cards = announcer?.speaker.context.field().cards ?? [];
      const vips = new Set([
        ...settings.vips,
        ...cards.flatMap((card) => card.vips),
        ...(this.#overview()?.vips ?? []),
      ]);
      const excluded = { has: (address: Ip): boolean => vips.has(address) || forbidden.has(address) };
      this.#wanted = demandsOf(snapshot, (service) => announcedAddresses(service, services.writesStatus), excluded);
      announcer?.demand({
        group: digest(`${cluster()} ${this.group}`, 16),
        snapshot,
        wanted: new Map(
          [...(this.#options.upnp?.lingering(this.#wanted) ?? this.#wanted)].filter(([, demand]) =>
            isOnLink(demand, "link"),
          ),
        ),
        isCeded: Boolean(this.#leases.kubeVip),
        certified: client.certified,
      });
      this.#routed?.want({
        wanted: this.#wanted,
        snapshot,
        roll: this.#overview(),
        bgp: this.#mirror.bgp,
        vips,
        apis: new Set([...vips, ...client.certified]),
      });
      const known = { snapshot, wanted: this.#wanted, card: member.card, isCeded: Boolean(this.#leases.kubeVip) };
      this.#extras.review(sceneOf(known, announcer, () => this.#routed?.routing(snapshot, this.#overview())));
    }
    const own = this.#orders.news();
    const writes = this.#term?.work.plan(snapshot, forbidden, own) ?? ownRecords(snapshot, own, services);
    this.#dynamic?.review();
    this.#writer.want(this.#dynamic?.amend(writes) ?? writes);
    const pass: Pass = {
      services: snapshot.services,
      wanted: this.#wanted,
      holds: (address) => announcer?.viewOf(address).local?.state === "holding",
      isPlacer: this.#term !== undefined,
      seconds: (performance.now() - beganAt) / 1000,
    };
    this.#options.upnp?.observe(pass);
    this.#options.onPass?.(pass);
  }
}
