import type { Ip } from "../base/address.ts";
import type { Log } from "../base/log.ts";
import { formatRange } from "../base/range.ts";
import type { Steps } from "../base/steps.ts";
import type { ServiceSettings } from "../config/settings.ts";
import type { KubeClient } from "../kube/client.ts";
import { Members } from "../plan/services/members.ts";
import { Placer, type Ruling } from "../plan/services/placer.ts";
import { numbered, useOf } from "../plan/services/pools.ts";
import { PROBLEMS } from "../plan/services/problems.ts";
import { objectionTo, takenByMembers } from "../plan/services/surroundings.ts";
import type { Placing, Pool, Problem } from "../plan/services/types.ts";
import type { Card } from "../proto/beacon.ts";
import { fittingRoll, type PoolStatus, type Summary, worthTelling } from "./lease-records.ts";
import { LeaseWatch } from "./lease-watch.ts";
import type { Member } from "./member.ts";
import type { StoredSnapshot } from "./mirror.ts";
import type { StoredService } from "./read/service.ts";
import { Reporter } from "./reporter.ts";
import { Rivals } from "./rivals.ts";
import { editFor } from "./ruling-edits.ts";
import type { Write } from "./writer.ts";

/** The summary must fit an annotation. */
const SHOWN = { pools: 200, ranges: 8 };

export interface TermOptions {
  readonly client: KubeClient;
  readonly settings: ServiceSettings;
  readonly node: string;
  readonly lease: { readonly namespace: string; readonly key: string; readonly renewEveryMs: number };
  /** Undefined in the allocate role. */
  readonly member: Member | undefined;
  readonly vips: readonly Ip[];
  readonly apiPort: number | undefined;
  readonly log: Log;
  isOurs(): boolean;
  onChange(): void;
}

export function poolStatuses(pools: readonly Pool[], inUse: ReadonlySet<Ip>): PoolStatus[] {
  const numbers = numbered(inUse);
  return pools.slice(0, SHOWN.pools).flatMap((pool) => {
    const { name, source, ranges, problem = null } = pool;
    const uses = ranges.length > 0 ? useOf(pool, numbers) : [{ family: null, used: 0, size: 0 }];
    return uses.map((use) => {
      // `buoy status` can read the other pools for itself.
      const most = source === "flag" ? undefined : SHOWN.ranges;
      const shown = ranges.filter(({ family }) => family === use.family).slice(0, most);
      return { name, source, ...use, ranges: shown.map(formatRange), problem };
    });
  });
}

/** One unbroken spell as the placer. It trusts nothing that an earlier one knew. */
export class Term {
  /** Undefined until the first plan. */
  overview: Pick<Summary, "living" | "reaches" | "vips" | "pools"> | undefined;
  /** A Service waits for want of any pool. */
  lacksPools = false;
  /** When to plan again even if nothing changes. */
  wakeAt = Number.POSITIVE_INFINITY;
  /** The latest rulings, which the Services may not show yet. */
  rulings: ReadonlyMap<unknown, Ruling> = new Map();
  readonly #options: TermOptions;
  readonly #placer = new Placer(performance.now());
  readonly #rivals = new Rivals();
  readonly #members: Members;
  readonly #leases: LeaseWatch | undefined;
  readonly #reporter: Reporter;
  #services: readonly StoredService[] = [];
  #suspects: { readonly services: unknown; readonly key: string; readonly found: boolean } | undefined;
  #dynamic: ReadonlySet<string> = new Set();
  #gist = "";

  constructor(options: TermOptions) {
    const { client, node, lease, member, log } = options;
    this.#options = options;
    this.#members = new Members(node, lease.renewEveryMs);
    this.#leases = member && new LeaseWatch(client, lease.namespace, () => this.#leasesChanged());
    this.#reporter = new Reporter(client, node, log);
  }

  get problem(): Problem | undefined {
    return this.#leases?.source.problem;
  }

  get refusals(): readonly Problem[] {
    const { living = [] } = this.overview ?? {};
    const told = fittingRoll(living).length;
    return [...this.#placer.refusals, ...(told < living.length ? [PROBLEMS.rollFull(living.length, told)] : [])];
  }

  /** Whether the last plan ruled on the addresses of this Service, which has a wish or a lease. */
  placesDynamic(uid: string): boolean {
    return this.#dynamic.has(uid);
  }

  start(): void {
    this.#leases?.start();
  }

  async stop(): Promise<void> {
    await this.#leases?.stop();
  }

  /** `own` gives what this node, as a holder, has to record. */
  *plan(
    snapshot: StoredSnapshot,
    forbidden: ReadonlyMap<Ip, string>,
    own: (address: Ip) => Placing | undefined,
  ): Steps<Write[] | undefined> {
    const { settings, member, client, isOurs } = this.#options;
    const [leases, members, now] = [this.#leases, this.#members, performance.now()];
    this.wakeAt = Number.POSITIVE_INFINITY;
    if (leases && !leases.source.isListed) return undefined;
    this.#services = snapshot.services;

    const vips = new Set([
      ...this.#options.vips,
      ...members.cards.flatMap((card) => card.vips),
      ...(leases?.vips() ?? []),
    ]);

    const ofMembers = takenByMembers(members.cards);
    const reserved = new Set([...vips, ...client.certified, ...ofMembers.keys()]);
    const objection = objectionTo(ofMembers, vips, this.#options.apiPort);
    const picks = settings.role !== "announce" && settings.writesStatus && leases?.cloudProvider(now) === undefined;
    const { limits } = settings;
    const ceded = this.#ceded(now);
    const announcing = member && {
      members,
      link: member.hearing,
      vips,
      isDrained: (node: string) => member.drains.has(node),
      kubeVipOn: (lease: string) => ceded.get(lease),
      routes: { ...settings.scope, apis: client.certified },
    };
    const rulings = yield* this.#placer.plan(
      { snapshot, forbidden, reserved, picks, limits, objection, announcing },
      now,
    );
    this.rulings = rulings;
    this.wakeAt = this.#placer.wakeAt;
    const [inUse, dynamic] = [new Set<Ip>(), new Set<string>()];
    let lacksPools = false;
    for (const service of snapshot.services) {
      const { addresses, problem } = rulings.get(service) ?? {};
      for (const address of addresses ?? service.ingress) inUse.add(address);
      if (addresses && service.isDynamic) dynamic.add(service.uid);
      lacksPools ||= problem?.id === "no-pool";
    }
    this.lacksPools = lacksPools;
    this.#dynamic = dynamic;
    yield;
    this.overview = {
      living: this.#living(now),
      reaches: this.#reaches(now),
      vips: [...vips].sort(),
      pools: poolStatuses(snapshot.pools.all, inUse),
    };
    if (rulings.size === 0 && snapshot.services.some((service) => service.isOurs)) return undefined;

    const brief = {
      ...settings,
      picks,
      pools: snapshot.pools.all,
      placingOf: (address: Ip) => this.#placer.placings.get(address) ?? own(address),
    };
    const problems: [StoredService, Problem | undefined][] = [];
    const writes: Write[] = [];
    for (const service of snapshot.services) {
      yield;
      const ruling = rulings.get(service);
      const truce = ruling && this.#rivals.truce(service, now);
      if (ruling) problems.push([service, truce?.problem ?? ruling.problem]);
      if (truce) this.wakeAt = Math.min(this.wakeAt, truce.until);
      const asked = truce ? { addresses: undefined, problem: truce.problem } : ruling;
      const edit = truce?.hasExplained ? undefined : editFor(service, asked, brief);
      if (edit)
        writes.push({
          service,
          edit,
          isAllowed: isOurs,
          onWritten: () => this.#rivals.written(service, edit, performance.now()),
        });
    }
    this.#rivals.forgetOld(now);
    this.#reporter.review(problems, now);
    this.wakeAt = Math.min(this.wakeAt, this.#reporter.wakeAt);
    return writes;
  }

  /** The Services' own Leases that a kube-vip holds, each with its node. */
  #ceded(now: number): Map<string, string> {
    const ceded = new Map<string, string>();
    const foreign = this.#leases?.foreign(now);
    // This is asked at every renewal of any Lease, and hardly ever is one of them a Service's.
    if (!foreign || !this.#hasServiceAmong(foreign)) return ceded;
    const owners = new Map<Ip, string>();
    for (const { isOurs, namespace, ingress, kubeVipLease, placings } of this.#services) {
      if (!isOurs) continue;
      for (const address of ingress) if (!owners.has(address)) owners.set(address, namespace);
      // A namespace that has joined another's address cannot give it away with a Lease of its own making.
      if (ingress.some((address) => owners.get(address) !== namespace)) continue;
      const isServed = [...placings.values()].some(({ holder }) => holder !== "");
      const node = this.#leases?.kubeVipOn(kubeVipLease, isServed, now);
      if (node) ceded.set(kubeVipLease, node);
    }
    return ceded;
  }

  #hasServiceAmong(leases: ReadonlySet<string>): boolean {
    const [services, key] = [this.#services, [...leases].join()];
    if (this.#suspects?.services !== services || this.#suspects.key !== key)
      this.#suspects = {
        services,
        key,
        found: services.some(({ isOurs, kubeVipLease }) => isOurs && leases.has(kubeVipLease)),
      };
    return this.#suspects.found;
  }

  #living(now: number): Card[] {
    const hearing = this.#options.member?.hearing;
    return this.#members.living((node) => hearing?.sighting(node), now);
  }

  #reaches(now: number): Summary["reaches"] {
    const told = this.#living(now).map(({ node }) => [node, worthTelling(this.#members.reachOf(node))] as const);
    return Object.fromEntries(told.flatMap(([node, reach]) => (reach ? [[node, reach]] : [])));
  }

  /** Leases are renewed all the time, and a plan is made only when that changes who is alive or what is kube-vip's. */
  #leasesChanged(): void {
    const { member, lease, onChange } = this.#options;
    const [leases, now] = [this.#leases, performance.now()];
    if (!leases) return;
    const records = leases.members(lease.key);
    this.#members.observe(records, now);
    member?.learnDrains(records.flatMap(({ drains }) => drains));

    const gist = JSON.stringify([
      leases.source.isListed,
      this.problem,
      this.#living(now),
      this.#reaches(now),
      member?.drains.records,
      leases.cloudProvider(now),
      leases.vips(),
      [...this.#ceded(now)],
    ]);
    if (gist !== this.#gist) onChange();
    this.#gist = gist;
  }
}
