import { DhcpDesk } from "../../announce/dhcp.ts";
import type { Family, Ip } from "../../base/address.ts";
import { listed, plural } from "../../base/text.ts";
import type { ServiceSettings, Settings } from "../../config/settings.ts";
import { askDns } from "../../linux/names.ts";
import type { Rtnetlink } from "../../linux/rtnetlink.ts";
import { PROBLEMS } from "../../plan/services/problems.ts";
import type { Problem } from "../../plan/services/types.ts";
import { conditionEdit, type Edit } from "../edit.ts";
import type { StoredSnapshot } from "../mirror.ts";
import type { StoredService } from "../read/service.ts";
import { DHCP_KEYS } from "../read/wish.ts";
import { LEASE_CONDITIONS } from "../records.ts";
import type { Write } from "../writer.ts";
import { type Admission, admit } from "./admission.ts";
import { type Duty, Keeper } from "./keeper.ts";
import { type Asking, Names } from "./names.ts";
import { overlay } from "./overlay.ts";
import { addressesIn, conditionOf, FAMILIES, leasedFamilies, problemOf, recordsOf } from "./record.ts";

export interface DynamicOptions {
  readonly settings: Settings;
  readonly services: ServiceSettings;
  readonly netlink: Rtnetlink;
  /** Whether this node answers for the address. */
  holds(address: Ip): boolean;
  /** Undefined while kube-vip has every Service. */
  roles(): Roles | undefined;
  onChange(): void;
}

export interface Roles {
  holderOf(address: Ip): { readonly holder: string } | undefined;
  /** This node is the placer, and has not left that Service to kube-vip. */
  places(service: StoredService): boolean;
}

/** A Service as the API has it, as the placer is shown it, and what it is admitted to. */
interface Subject {
  readonly stored: StoredService;
  readonly shown: StoredService;
  readonly admission: Admission | undefined;
}

/** On another link it is another lease. */
const keyOf = (service: StoredService, family: Family): string =>
  `${service.uid} ${family} ${recordsOf(service)[family]?.link ?? ""}`;

function askingOf(service: StoredService): Asking | undefined {
  const { wish, families, ingress, requested, isOurs, fault } = service;
  if (!isOurs || fault || !wish?.names.length) return undefined;
  const others = [...requested, ...addressesIn(recordsOf(service))];
  return { names: wish.names, families, had: ingress.filter((each) => !others.includes(each)) };
}

/**
 * The Services' addresses that come from DHCP or DNS. The placer follows the names and admits the leases. An address's
 * holder renews its lease, which needs no API; the placer does so for those that have no holder.
 */
export class Dynamic {
  readonly #options: DynamicOptions;
  readonly #desk: DhcpDesk;
  readonly #keeper: Keeper;
  readonly #names: Names;
  /** Why no lease can be had here, and whether no name can either. */
  readonly #obstacle: string | undefined;
  #subjects: readonly Subject[] = [];
  #isPlacer = false;
  #links: ReadonlyMap<string, string> = new Map();

  constructor(options: DynamicOptions) {
    const { writesStatus, scope } = options.services;
    this.#options = options;
    this.#desk = new DhcpDesk(options.netlink);
    this.#keeper = new Keeper(this.#desk, options.holds, options.onChange);
    this.#names = new Names(askDns, options.onChange);
    const onMesh = scope.way === "mesh" ? "an address by DHCP on a WireGuard mesh" : undefined;
    this.#obstacle = writesStatus ? onMesh : "an address by DHCP or DNS name under disable_service_updates";
  }

  /** This node's own knowledge comes first, since it may not be able to write it. */
  get warnings(): Problem[] {
    const troubled = this.#subjects.flatMap(({ stored }) =>
      leasedFamilies(stored).flatMap((family) => {
        const record = this.#keeper.news(keyOf(stored, family)) ?? recordsOf(stored)[family];
        const problem = record && problemOf(record, family);
        return problem?.id === "lease-at-risk" ? { ...problem, key: stored.key } : [];
      }),
    );
    const [first] = troubled;
    if (!first) return [];
    const whose = listed([...new Set(troubled.map(({ key }) => key))]);
    const message = `${plural(troubled.length, "lease")} cannot be renewed, for ${whose}: ${first.message}`;
    return [{ id: "leases-at-risk", message, fix: first.fix }];
  }

  show(snapshot: StoredSnapshot, isPlacer: boolean): StoredSnapshot {
    const [{ settings, services }, obstacle] = [this.#options, this.#obstacle];
    const concerned = snapshot.services.filter(({ isDynamic }) => isDynamic);
    const works = isPlacer && services.role !== "allocate";
    const names = [...snapshot.nodes.keys(), settings.nodeName, settings.vipSource?.name ?? ""];
    const admissions = works && !obstacle ? admit(concerned, { ...services.dhcp, names }) : undefined;
    this.#names.want(works && services.writesStatus ? concerned.flatMap((each) => askingOf(each) ?? []) : []);

    const show = (service: StoredService): StoredService => {
      if (!isPlacer || !service.isOurs) return service;
      // Whatever announces it obtains the address.
      if (!works) return service.wish ? { ...service, families: [], requested: [] } : service;
      if (obstacle && service.wish && (service.wish.leases.length > 0 || !services.writesStatus))
        return { ...service, fault: PROBLEMS.unsupported(obstacle) };
      const asking = askingOf(service);
      return overlay(service, admissions?.get(service), asking && this.#names.answer(asking));
    };
    this.#isPlacer = isPlacer;
    this.#links = snapshot.pools.links;
    this.#subjects = concerned.map((stored) => ({ stored, shown: show(stored), admission: admissions?.get(stored) }));
    const shown = new Map(this.#subjects.map((each) => [each.stored, each.shown]));
    return { ...snapshot, services: snapshot.services.map((service) => shown.get(service) ?? service) };
  }

  /** Takes up and lays down leases as addresses move, and asks DNS again. */
  review(): void {
    const { settings, services } = this.#options;
    const roles = this.#options.roles();
    const leases = new Map<string, Duty>();
    for (const { stored, shown } of services.role === "allocate" || this.#obstacle ? [] : this.#subjects) {
      const named = this.#links.get(stored.namespace) ?? this.#links.get("global");
      for (const family of leasedFamilies(stored)) {
        const record = recordsOf(stored)[family];
        const link = record?.link ?? named ?? services.link ?? settings.interface;
        const holder = record?.address && roles?.holderOf(record.address)?.holder;
        const isOurs = holder ? holder === settings.nodeName : roles?.places(shown);
        if (record) leases.set(keyOf(stored, family), { family, record, link, isOurs: isOurs ?? false });
      }
    }
    this.#keeper.want(leases, this.#isPlacer);
    this.#names.poll();
  }

  /** Adds the leases' records to what is to be written, since a Service takes one write at a time. */
  amend(writes: readonly Write[]): Write[] {
    const { roles, services } = this.#options;
    const all = new Map(writes.map((write) => [write.service, write]));
    const now = roles();
    for (const subject of services.role === "allocate" || !services.writesStatus ? [] : this.#subjects) {
      const { shown } = subject;
      // One that is ours no more has no ruling, and its records must go.
      const lease = this.#editOf(subject, shown.isOurs ? (now?.places(shown) ?? false) : this.#isPlacer);
      const write = all.get(shown) ?? { service: shown, edit: {}, isAllowed: () => true };
      if (lease) all.set(shown, { ...write, edit: { ...write.edit, lease } });
    }
    return [...all.values()];
  }

  close(): void {
    this.#names.want([]);
    this.#subjects = [];
    this.#desk.close();
  }

  #editOf({ stored, admission }: Subject, places: boolean): Edit["lease"] {
    const before = recordsOf(stored);
    const base = places ? (admission?.records ?? {}) : before;
    const newsOf = (family: Family): unknown => this.#keeper.news(keyOf(stored, family));
    if (!places && !FAMILIES.some(newsOf)) return undefined;
    const [v4, v6] = FAMILIES.map((family) => {
      const news = this.#keeper.news(keyOf(stored, family));
      return (
        base[family] && { ...(news && news.link === base[family].link ? news : base[family]), name: base[family].name }
      );
    });
    const after = { 4: v4, 6: v6 };
    const conditions = FAMILIES.flatMap((family) => {
      const record = after[family];
      if (!places && !newsOf(family)) return [];
      return conditionEdit(stored, LEASE_CONDITIONS[family], record && conditionOf(record)) ?? [];
    });
    if (conditions.length === 0) return undefined;
    // kube-vip reads these, so that it keeps the lease after a roll-back.
    const [mac, addresses] = [v4?.inherited?.mac ?? (v4 ?? v6)?.mac, addressesIn(after).join(",")];
    const isDisowned = before[4]?.inherited !== undefined && v4?.inherited === undefined;
    const isNews = addresses !== "" && (isDisowned || addresses !== addressesIn(before).join(","));
    return { conditions, annotations: isNews ? { [DHCP_KEYS.mac]: mac, [DHCP_KEYS.addresses]: addresses } : {} };
  }
}
