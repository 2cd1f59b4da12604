import { type Family, familyOf, type Ip } from "../../base/address.ts";
import type { Steps } from "../../base/steps.ts";
import type { Limits } from "./limits.ts";
import { addressesOf, admits, inPool, poolOf, poolsFor } from "./pools.ts";
import { PROBLEMS } from "./problems.ts";
import { clash, consent, isSamePort, sharesFreely } from "./sharing.ts";
import type { Pool, Problem, Service, Snapshot } from "./types.ts";

export interface Surroundings {
  /** Addresses that no Service may have, each with what it is: "the address of node a". */
  readonly forbidden: ReadonlyMap<Ip, string>;
  /** Addresses that a Service gets only by asking, such as the API's VIP. */
  readonly reserved: ReadonlySet<Ip>;
  /** What each Service was given before, by UID. It stands until the Service's status shows something usable. */
  readonly given: ReadonlyMap<string, readonly Ip[]>;
  /** False where another allocator picks addresses, and only requests are honoured. */
  readonly picks: boolean;
  readonly limits?: Limits;
  /** What an address is, if that rules out granting it to this Service. */
  objection?(service: Service, address: Ip): string | undefined;
}

export interface Allocation {
  readonly addresses: readonly Ip[];
  readonly problem?: Problem;
}

function add<Key, Item>(lists: Map<Key, Item[]>, key: Key, item: Item): void {
  const list = lists.get(key);
  if (list) list.push(item);
  else lists.set(key, [item]);
}

/** One pass over all Services. It costs as much as the addresses in use, whatever the size of the pools. */
class Allocator {
  readonly #snapshot: Snapshot;
  readonly #around: Surroundings;
  readonly #users = new Map<Ip, Service[]>();
  /** Cluster IPs, external IPs, and what other load balancers have given out. */
  readonly #spoken = new Map<Ip, Service[]>();
  /** Requests that are not for buoy to grant. One that buoy refuses keeps nothing from anybody. */
  readonly #wished = new Set<Ip>();
  /** The addresses that invite others, by their first Service's key. Without one it is "". */
  readonly #open = new Map<string, Ip[]>();
  /** How many of those are known to have a port in use. */
  readonly #passed = new Map<string, number>();
  readonly #cursors = new Map<string, { readonly rest: Generator<Ip>; next: Ip | undefined }>();
  /** Services that have an address, or had one until this pass. */
  #served = 0;
  readonly result = new Map<Service, Allocation>();

  constructor(snapshot: Snapshot, around: Surroundings) {
    this.#snapshot = snapshot;
    this.#around = around;
    for (const service of snapshot.services) {
      const { isOurs, fault, otherAddresses, ingress, requested } = service;
      for (const address of isOurs ? otherAddresses : [...otherAddresses, ...ingress])
        add(this.#spoken, address, service);
      if (isOurs && ingress.length > 0) this.#served++;
      if (!isOurs || fault) for (const address of requested) this.#wished.add(address);
    }
  }

  /** A Service keeps what it has unless it asks for something else, by address or by naming a pool that lacks it. */
  keep(service: Service, had: readonly Ip[]): void {
    const { pools } = this.#snapshot;
    const named = this.#named(service);
    const isBound = this.#around.picks && named.length > 0 && !named.some(({ problem }) => problem);
    let problem: Problem | undefined;
    const addresses = had.filter((address) => {
      if (this.#around.forbidden.has(address) || !service.families.includes(familyOf(address))) return false;
      const requests = service.requested.filter((each) => familyOf(each) === familyOf(address));
      if (requests.length > 0 ? !requests.includes(address) : isBound && !poolOf(address, named)) return false;
      const others = this.#users.get(address) ?? [];
      const means = (each: Service): boolean =>
        each.sharingKey !== undefined || each.requested.includes(address) || sharesFreely(each, pools);
      // Two that never meant to share were given it by two allocators, and the younger gives way.
      if (this.#around.picks && !means(service) && !others.every(means)) return false;
      for (const other of others) {
        const why = clash(service, other);
        if (why) problem ??= PROBLEMS.sharingClash(address, other.key, why);
      }
      return true;
    });
    this.#give(service, addresses, problem);
  }

  /** A write may be on its way, so what was given stands in each family that the status does not settle. */
  recall(service: Service): void {
    const settled = this.result.get(service)?.addresses.map(familyOf) ?? [];
    const given = this.#around.given.get(service.uid)?.filter((address) => !settled.includes(familyOf(address)));
    if (given?.length) this.keep(service, given);
  }

  grant(service: Service): void {
    for (const address of service.requested) {
      if (this.result.get(service)?.addresses.includes(address)) continue;
      const isLeased = service.leased?.includes(address);
      const isApis = isLeased && this.#around.reserved.has(address);
      const problem =
        this.#objection(service, address) ?? (isApis ? PROBLEMS.addressTaken(address, "the API's") : undefined);
      if (problem) this.#give(service, [], isLeased ? PROBLEMS.leaseClash(address, problem) : problem);
      else this.#giveNew(service, [address], true);
    }
  }

  pick(service: Service): void {
    const { addresses = [], problem } = this.result.get(service) ?? {};
    const lacking = service.families.filter(
      (family) => ![...addresses, ...service.requested].some((each) => familyOf(each) === family),
    );
    if (lacking.length === 0 || problem) return;
    const isNeeded = addresses.length === 0 || service.needsAllFamilies;
    const pools = this.#poolsOf(service);
    if (!Array.isArray(pools)) {
      if (isNeeded) this.#give(service, [], pools);
      return;
    }
    if (pools[0]?.isDhcp && addresses.length === 0 && service.requested.length === 0 && lacking.includes(4)) {
      this.#give(service, [], PROBLEMS.toBeLeased());
      return;
    }
    const offers = pools.map((pool) => ({ free: lacking.map((family) => this.#offer(service, pool, family)) }));
    const whole = offers.find(({ free }) => free.every(Boolean));
    const chosen = lacking.map((_, index) => whole ?? offers.find(({ free }) => free[index]));
    const missing = lacking.find((_, index) => !chosen[index]);
    const picked = chosen.flatMap((offer, index) => offer?.free[index] ?? []);
    if (missing === undefined || (!service.needsAllFamilies && picked.length > 0))
      this.#giveNew(service, picked, isNeeded);
    else if (isNeeded) this.#give(service, [], PROBLEMS.noAddress(pools, missing, service.namespace));
  }

  #giveNew(service: Service, more: readonly Ip[], isNeeded: boolean): void {
    const excess = this.#excess(service, more);
    if (!excess) this.#give(service, more);
    else if (isNeeded) this.#give(service, [], excess);
  }

  /** A Service that changes its address is no newcomer, so no limit costs it the one that it had. */
  #excess(service: Service, more: readonly Ip[]): Problem | undefined {
    const { limits } = this.#around;
    const [has, had] = [this.result.get(service)?.addresses.length ?? 0, service.ingress.length];
    if (!limits || has + more.length <= had) return undefined;
    if (has + had === 0 && this.#served >= limits.services) return PROBLEMS.tooManyServices(limits.services);
    const unused = more.filter((address) => !this.#users.has(address)).length;
    const isOver = unused > 0 && this.#users.size + unused > limits.addresses;
    return isOver ? PROBLEMS.tooManyAddresses(limits.addresses) : undefined;
  }

  #give(service: Service, more: readonly Ip[], problem?: Problem): void {
    const before = this.result.get(service);
    const rank = (address: Ip): number => service.families.indexOf(familyOf(address));
    const all = before ? before.addresses.concat(more) : more;
    const addresses = all.length > 1 ? all.toSorted((a, b) => rank(a) - rank(b)) : all;
    if (more.length > 0 && more.length === addresses.length && service.ingress.length === 0) this.#served++;
    this.result.set(service, { addresses, problem: before?.problem ?? problem });
    const invites = service.sharingKey !== undefined || sharesFreely(service, this.#snapshot.pools);
    for (const address of more) {
      if (invites && !this.#users.has(address)) add(this.#open, service.sharingKey ?? "", address);
      add(this.#users, address, service);
    }
  }

  /** Pools from different sources may have one name, and then count as one. */
  #named({ pool }: Service): Pool[] {
    return pool === undefined ? [] : this.#snapshot.pools.all.filter(({ name }) => name === pool);
  }

  #objection(service: Service, address: Ip): Problem | undefined {
    const { pools } = this.#snapshot;
    // Listing an address that is ours already, or that one asks for too, leaves it to the rules of sharing.
    const owner = this.#users.has(address)
      ? undefined
      : this.#spoken.get(address)?.find(({ isOurs, requested }) => !(isOurs && requested.includes(address)));
    const what =
      this.#around.forbidden.get(address) ??
      this.#around.objection?.(service, address) ??
      (owner && `in use by the Service ${owner.key}`);
    if (what) return PROBLEMS.addressTaken(address, what);
    if (!service.families.includes(familyOf(address))) return PROBLEMS.wrongFamily(address);
    const homes = pools.all.filter((pool) => inPool(address, pool));
    const limited = homes.find(({ limits }) => limits);
    if (limited && !homes.some((pool) => admits(pool, service, this.#snapshot)))
      return PROBLEMS.poolForbids(limited.name);
    const named = this.#named(service);
    if (named[0] && !poolOf(address, named)) return PROBLEMS.outsidePool(address, named[0].name);
    for (const other of this.#users.get(address) ?? []) {
      if (!consent(service, other, address, pools)) return PROBLEMS.notShared(address, other.key);
      const why = clash(service, other);
      if (why) return PROBLEMS.sharingClash(address, other.key, why);
    }
    return undefined;
  }

  #poolsOf(service: Service): Pool[] | Problem {
    if (!this.#around.picks) return PROBLEMS.notAllocated();
    if (service.pool === undefined) return poolsFor(service, this.#snapshot);
    const named = this.#named(service);
    if (named.length === 0) return PROBLEMS.unknownPool(service.pool, this.#snapshot.pools.all);
    const open = named.filter((pool) => admits(pool, service, this.#snapshot));
    return open.length > 0 ? open : PROBLEMS.poolForbids(service.pool);
  }

  #offer(service: Service, pool: Pool, family: Family): Ip | undefined {
    return this.#shareable(service, pool, family) ?? this.#free(pool, family);
  }

  #shareable(service: Service, pool: Pool, family: Family): Ip | undefined {
    const { pools } = this.#snapshot;
    if (service.sharingKey === undefined && !(pool.source === "kube-vip" && sharesFreely(service, pools)))
      return undefined;
    // That another Service asked for its address does not invite strangers to it.
    const invites = (other: Service): boolean =>
      service.sharingKey === undefined ? sharesFreely(other, pools) : other.sharingKey === service.sharingKey;
    const open = this.#open.get(service.sharingKey ?? "") ?? [];
    // Many Services have the same port, and each would try all the addresses of those before it.
    const [port] = service.ports;
    const key = `${port?.port} ${port?.protocol} ${service.sharingKey ?? ""}`;
    const hasPort = ({ ports }: Service): boolean => ports.some((each) => port && isSamePort(each, port));
    let passed = this.#passed.get(key) ?? 0;
    while (passed < open.length && this.#users.get(open[passed] as Ip)?.some(hasPort)) passed++;
    this.#passed.set(key, passed);
    for (const address of open.slice(passed)) {
      const users = this.#users.get(address) ?? [];
      if (familyOf(address) !== family || this.#around.reserved.has(address)) continue;
      const fits = users.every((other) => invites(other) && !clash(service, other));
      if (fits && inPool(address, pool) && users.every((other) => consent(service, other, address, pools)))
        return address;
    }
    return undefined;
  }

  #free(pool: Pool, family: Family): Ip | undefined {
    const key = `${pool.source} ${pool.name} ${family}`;
    const cursor = this.#cursors.get(key) ?? { rest: addressesOf(pool, family), next: undefined };
    this.#cursors.set(key, cursor);
    const { forbidden, reserved } = this.#around;
    const taken = [this.#users, this.#spoken, this.#wished, forbidden, reserved];
    const isTaken = (address: Ip): boolean => taken.some((each) => each.has(address));
    cursor.next ??= cursor.rest.next().value;
    while (cursor.next && isTaken(cursor.next)) cursor.next = cursor.rest.next().value;
    return cursor.next;
  }
}

/** The addresses of each of our Services. Everything that is in use is counted before anything is given. */
export function* allocate(snapshot: Snapshot, around: Surroundings): Steps<ReadonlyMap<Service, Allocation>> {
  const allocator = new Allocator(snapshot, around);
  const ours = snapshot.services.filter(({ isOurs }) => isOurs);
  // A typing mistake in an annotation must not cost a Service the address that it has.
  const sound = ours.filter(({ fault }) => !fault);
  for (const service of ours) yield allocator.keep(service, service.ingress);
  for (const service of ours) yield allocator.recall(service);
  for (const service of sound) yield allocator.grant(service);
  for (const service of sound) yield allocator.pick(service);
  return allocator.result;
}
