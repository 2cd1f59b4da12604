import { DhcpDesk, type Errand, timeText } from "../announce/dhcp.ts";
import { type Family, familyOf, type Ip } from "../base/address.ts";
import type { VipSource } from "../config/settings.ts";
import { lookUp } from "../linux/names.ts";
import type { Rtnetlink } from "../linux/rtnetlink.ts";
import { derivedMac, leaseProblem } from "../plan/services/leases.ts";
import type { Problem } from "../plan/services/types.ts";
import { begin, unconfirmed } from "../proto/dhcp/client.ts";

const ASK_EVERY_MS = 3000;
/** A dead DNS server costs the resolver ten seconds or more, which a lease must not wait for. */
const FIRST_ANSWER_MS = 1500;

export interface FinderOptions {
  readonly source: VipSource;
  readonly netlink: Rtnetlink;
  readonly link: string | undefined;
  holds(address: Ip): boolean;
}

/** The lowest of each family, so that every member holds the same. One that DNS no longer gives is kept. */
export function chooseVips(found: readonly Ip[], before: readonly Ip[], families: VipSource["families"]): Ip[] {
  const of = (family: Family, all: readonly Ip[]): Ip | undefined => all.find((each) => familyOf(each) === family);
  // A look-up may lose the answer for one family, so `first` stays in the family that it has.
  const wanted = families === "first" ? [...before, ...found].slice(0, 1).map(familyOf) : families;
  return wanted.flatMap((family) => of(family, found) ?? of(family, before) ?? []);
}

/** Learns the VIP from DNS, or from DHCP. Every member asks for the same lease, so none needs to hand it over. */
export class VipFinder {
  readonly #options: FinderOptions;
  readonly #desk: DhcpDesk;
  readonly #errands: Errand[] = [];
  #named: readonly Ip[] = [];
  #found: readonly Ip[] = [];
  #fault: string | undefined = "DNS has not answered yet";
  #held: readonly Ip[] = [];
  #timer: NodeJS.Timeout | undefined;
  #isClosed = false;

  constructor(options: FinderOptions) {
    this.#options = options;
    this.#desk = new DhcpDesk(options.netlink);
  }

  get addresses(): readonly Ip[] {
    if (this.#options.source.hostName === undefined) return this.#named;
    return this.#errands.flatMap(({ client }) => client.lease?.address ?? []);
  }

  get problems(): Problem[] {
    const { name, hostName } = this.#options.source;
    const fix = "Check that this node resolves that name. Meanwhile buoy keeps any address that it has.";
    if (hostName === undefined) {
      const message = `cannot look up ${name}: ${this.#fault}`;
      return this.#fault ? [{ id: "name-unresolved", message, fix }] : [];
    }
    const mac = derivedMac("vip", hostName);
    const problems = this.#errands.flatMap(({ family, fault, client: { lease, trouble } }) => {
      const ends = lease && timeText(lease.endsAt);
      return leaseProblem({ family, mac, address: lease?.address, ends, trouble, fault }) ?? [];
    });
    const missing = this.addresses.find((address) => !this.#found.includes(address));
    if (name === undefined || missing === undefined) return problems;
    const message = `the VIP is leased as ${hostName}, but ${name} does not resolve to ${missing}`;
    const advice = "Have the DHCP server register its clients' names in that domain: buoy sends no DNS update.";
    return [...problems, { id: "name-not-registered", message, fix: advice }];
  }

  /** Resolves once DNS has had its chance. With `onlyLooks`, no DHCP server is asked. */
  async start(onlyLooks: boolean): Promise<void> {
    const { source, link, holds } = this.#options;
    const patience = AbortSignal.timeout(FIRST_ANSWER_MS);
    await Promise.race([this.#lookUp(), new Promise((resolve) => patience.addEventListener("abort", resolve))]);
    const { hostName, families } = source;
    if (hostName === undefined || families === "first") return;
    // kube-vip's client identifier, so that its lease becomes ours.
    const identity = { mac: derivedMac("vip", hostName), clientId: hostName };
    for (const family of families) {
      // What the name stands for is the lease that the cluster has, and serves while the DHCP server is away.
      const known = this.#named.find((each) => familyOf(each) === family);
      const errand: Errand = {
        family,
        outstays: true,
        client: begin({ lease: known && unconfirmed(known), hint: undefined, trouble: undefined, isBorrowed: false }),
        link,
        hostName,
        identity: () => identity,
        isReachable: () => errand.client.lease !== undefined && holds(errand.client.lease.address),
        onChange: () => {},
      };
      this.#errands.push(errand);
      if (!onlyLooks) this.#desk.add(errand);
    }
  }

  /** A new holder asks at once: the old one may have left because the lease was refused. */
  review(): void {
    if (this.#errands.length === 0) return;
    const held = this.addresses.filter(this.#options.holds);
    for (const errand of this.#errands) {
      const { lease, phase } = errand.client;
      if (!lease || phase !== "bound" || !held.includes(lease.address) || this.#held.includes(lease.address)) continue;
      errand.client = { ...errand.client, wakeAt: 0 };
      this.#desk.add(errand);
    }
    this.#held = held;
  }

  /** The lease is the cluster's, so it is not released. */
  close(): void {
    this.#isClosed = true;
    clearTimeout(this.#timer);
    this.#desk.close();
  }

  async #lookUp(): Promise<void> {
    const { name, families } = this.#options.source;
    if (name === undefined) return;
    const { addresses, fault } = await lookUp(name);
    if (this.#isClosed) return;
    this.#found = addresses;
    this.#named = chooseVips(addresses, this.#named, families);
    const lacking = (families === "first" ? this.#named.map(familyOf) : families).find(
      (family) => !addresses.some((each) => familyOf(each) === family),
    );
    this.#fault = fault ?? (lacking && `it has no IPv${lacking} address`);
    this.#timer = setTimeout(() => void this.#lookUp(), ASK_EVERY_MS);
  }
}
