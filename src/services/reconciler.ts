import type { Ip } from "../base/address.ts";
import type { Steps } from "../base/steps.ts";
import { demandsOf } from "../plan/services/demands.ts";
import type { Standing } from "../plan/services/orders.ts";
import { isOnLink } from "../plan/services/routed/routes.ts";
import { forbiddenAddresses, isVouchedFor } from "../plan/services/surroundings.ts";
import type { Demand, Tenure } from "../plan/services/types.ts";
import type { Drain } from "../proto/hello.ts";
import type { Announcer } from "./announcer.ts";
import type { Dynamic } from "./dynamic/dynamic.ts";
import type { Extras } from "./extras/extras.ts";
import { sceneOf } from "./extras/scene.ts";
import { digest, type Leases } from "./leases.ts";
import type { Member } from "./member.ts";
import type { Mirror, StoredSnapshot } from "./mirror.ts";
import type { ServicesOptions } from "./options.ts";
import { Orders } from "./orders.ts";
import type { Pass } from "./pass.ts";
import type { RoutedServices } from "./routed.ts";
import { ownRecords } from "./ruling-edits.ts";
import { announcedAddresses, heardStanding, listedStanding } from "./standing.ts";
import { Term } from "./term.ts";
import type { Writer } from "./writer.ts";

const NO_DEMANDS: ReadonlyMap<Ip, Demand> = new Map();

/** What a pass reads and acts on. `Services` starts and stops them. */
export interface Parts {
  readonly member: Member | undefined;
  readonly announcer: Announcer | undefined;
  readonly routed: RoutedServices | undefined;
  readonly mirror: Mirror;
  readonly writer: Writer;
  readonly leases: Leases;
  readonly extras: Extras;
  /** Of the Leases. */
  readonly namespace: string;
  /** Asks for another pass. */
  onChange(): void;
  onError(error: unknown): void;
}

/** The pass over the Services, and what it keeps from one to the next. */
export class Reconciler {
  readonly #options: ServicesOptions;
  readonly #parts: Parts;
  readonly #orders: Orders;
  #term: { readonly number: number; readonly work: Term } | undefined;
  #snapshot: StoredSnapshot | undefined;
  /** Null while it is being loaded. */
  #dynamic: Dynamic | null | undefined;
  #wanted = NO_DEMANDS;
  #drains: readonly Drain[] | undefined;

  constructor(options: ServicesOptions, parts: Parts) {
    this.#options = options;
    this.#parts = parts;
    this.#orders = new Orders(parts.announcer);
  }

  /** While this node is the placer. */
  get term(): Term | undefined {
    return this.#term?.work;
  }

  get dynamic(): Dynamic | undefined {
    return this.#dynamic ?? undefined;
  }

  get snapshot(): StoredSnapshot {
    return this.#snapshot ?? this.#parts.mirror.snapshot();
  }

  get overview(): Term["overview"] {
    return this.#term?.work.overview ?? this.#parts.leases.heard;
  }

  standing(): Standing {
    const { announcer, member } = this.#parts;
    if (announcer) return heardStanding(announcer.speaker, this.#wanted);
    const others = this.overview?.living.filter(({ node }) => node !== member?.card.node) ?? [];
    return listedStanding(
      this.#wanted,
      this.#parts.mirror.snapshot().nodes,
      member ? [member.card, ...others] : [],
      member?.drains,
    );
  }

  order(orders: Map<Ip, Tenure>): Map<Ip, Tenure> {
    this.#orders.give(orders);
    this.#parts.onChange();
    return orders;
  }

  followDrains(): void {
    const drains = this.#parts.member?.drains.records;
    if (!drains || drains === this.#drains) return;
    this.#drains = drains;
    this.#options.onDrains(drains);
    this.#parts.onChange();
  }

  #followLease(): void {
    const { member, leases, mirror, namespace, onChange, onError } = this.#parts;
    const { client, services, settings, election, log } = this.#options;
    const number = leases.term;
    if (this.#term?.number === number) return;
    this.#term?.work.stop().catch(onError);
    this.#term = undefined;
    log("info", `this node is ${number === undefined ? "no longer" : "now"} the placer`);
    if (number === undefined) return;
    const work = new Term({
      client,
      settings: services,
      node: settings.nodeName,
      lease: { namespace, key: leases.key, renewEveryMs: election.retrySeconds * 1000 },
      member,
      vips: settings.vips,
      apiPort: settings.port,
      log,
      isOurs: () => leases.term === number,
      onChange,
    });
    this.#term = { number, work };
    work.start();
    // Our watch may be behind the last placer's writes, and a list is not.
    mirror.refresh();
  }

  /** Brings the speaker, the Services and the Leases up to date with all that is known. */
  *pass(): Steps<number | undefined> {
    const { mirror, leases, extras, routed } = this.#parts;
    this.#followLease();
    this.followDrains();
    if (mirror.isComplete && leases.kubeVip !== null) yield* this.#reconcile(mirror.snapshot());
    // Addresses move on the link also while a list is awaited.
    else if (extras.scene) extras.review(extras.scene);
    else routed?.heedDrains();
    leases.review();
    return mirror.isComplete ? this.#term?.work.wakeAt : undefined;
  }

  async #loadDynamic(): Promise<void> {
    this.#dynamic = null;
    const { Dynamic } = await import("./dynamic/dynamic.ts");
    const { onChange } = this.#parts;
    this.#dynamic = new Dynamic({
      ...this.#options,
      onChange,
      holds: (address) => this.#parts.announcer?.viewOf(address).local?.state === "holding",
      roles: () => {
        const places = ({ uid }: { readonly uid: string }): boolean => this.#term?.work.placesDynamic(uid) === true;
        return this.#parts.leases.kubeVip ? undefined : { holderOf: this.standing().holderOf, places };
      },
    });
    onChange();
  }

  *#reconcile(stored: StoredSnapshot): Steps<void> {
    const { member, announcer, routed, mirror, writer, leases, extras } = this.#parts;
    if (this.#dynamic === undefined && stored.services.some(({ isDynamic }) => isDynamic))
      this.#loadDynamic().catch(this.#parts.onError);
    if (this.#dynamic === null) return;
    const snapshot = this.#dynamic?.show(stored, this.#term !== undefined) ?? stored;
    const { services, settings, cluster, client, router } = this.#options;
    const beganAt = performance.now();
    const forbidden = forbiddenAddresses(snapshot.nodes, member?.host.gateways ?? [], router?.peerAddresses);
    this.#snapshot = snapshot;
    if (member) {
      const cards = announcer?.speaker.context.field().cards ?? [];
      const vips = new Set([...settings.vips, ...cards.flatMap((card) => card.vips), ...(this.overview?.vips ?? [])]);
      const excluded = { has: (address: Ip): boolean => vips.has(address) || forbidden.has(address) };
      yield;
      this.#wanted = demandsOf(snapshot, (service) => announcedAddresses(service, services.writesStatus), excluded);
      const lingering = this.#options.upnp?.lingering(this.#wanted) ?? this.#wanted;
      const hasRoutedOnly = [...lingering.values()].some((demand) => !isOnLink(demand, "link"));
      announcer?.demand({
        group: digest(`${cluster()} ${leases.key}`, 16),
        snapshot,
        wanted: hasRoutedOnly ? new Map([...lingering].filter(([, each]) => isOnLink(each, "link"))) : lingering,
        isCeded: Boolean(leases.kubeVip),
        certified: client.certified,
      });
      yield;
      routed?.want({
        wanted: this.#wanted,
        snapshot,
        roll: this.overview,
        bgp: mirror.bgp,
        vips,
        apis: new Set([...vips, ...client.certified]),
      });
      const known = { snapshot, wanted: this.#wanted, card: member.card, isCeded: Boolean(leases.kubeVip) };
      extras.review(sceneOf(known, announcer, () => routed?.routing(snapshot, this.overview)));
    }
    const own = this.#orders.news();
    const ruled = this.#term && (yield* this.#term.work.plan(snapshot, forbidden, own));
    const writes = ruled ?? ownRecords(snapshot, own, services);
    yield;
    this.#dynamic?.review();
    writer.want(this.#dynamic?.amend(writes) ?? writes);
    const pass: Pass = {
      services: snapshot.services,
      wanted: this.#wanted,
      holds: (address) => announcer?.viewOf(address).local?.state === "holding",
      isPlacer: this.#term !== undefined,
      seconds: (performance.now() - beganAt) / 1000,
    };
    this.#options.upnp?.observe({
      ...pass,
      isVouchedFor: (address) => isVouchedFor(address, snapshot.pools.all, member ? [member.card] : []),
    });
    this.#options.onPass?.(pass);
  }
}
