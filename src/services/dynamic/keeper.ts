import { type DhcpDesk, type Errand, timeText } from "../../announce/dhcp.ts";
import { type Family, familyOf, type Ip } from "../../base/address.ts";
import { begin, type Lease } from "../../proto/dhcp/client.ts";
import type { Identity } from "../../proto/dhcp/types.ts";
import { conditionOf, type LeaseRecord } from "./record.ts";

/** A lease that is wanted. */
export interface Duty {
  /** This node is to look after it. */
  readonly isOurs: boolean;
  readonly family: Family;
  readonly record: LeaseRecord;
  readonly link: string | undefined;
}

interface Kept {
  readonly errand: Errand;
  /** The record as this node knows it, and whether the Service has yet to show that. */
  record: LeaseRecord;
  isNews: boolean;
}

/** Longer than it takes to find a new holder or placer. */
const LATELY_MS = 60_000;

type Desk = Pick<DhcpDesk, "add" | "drop" | "release">;

/** The name is the placer's to change. */
const gistOf = (record: LeaseRecord): string => conditionOf({ ...record, name: undefined }).message;

/** An inherited identity that a new Service would have been refused may be a device's, so its lease is left to end. */
function mayRelease({ inherited, mac, name, address }: LeaseRecord): boolean {
  if (!inherited || !address) return true;
  const isOwnName = !inherited.clientId || inherited.clientId.toLowerCase() === name;
  return isOwnName && (familyOf(address) === 6 || inherited.mac === mac);
}

function leaseIn({ address, server, renew, rebind, ends }: LeaseRecord): Lease | undefined {
  const at = (text: string | undefined, otherwise: number): number =>
    text === undefined ? otherwise : performance.now() + Date.parse(text) - Date.now();
  const times = { renewAt: at(renew, 0), rebindAt: at(rebind, 0), endsAt: at(ends, Number.POSITIVE_INFINITY) };
  return address && { address, server, ...times };
}

/** This node's share of the Services' leases. Each begins from its record, and so goes on where another node stopped. */
export class Keeper {
  readonly #desk: Desk;
  readonly #holds: (address: Ip) => boolean;
  readonly #onChange: () => void;
  readonly #kept = new Map<string, Kept>();
  readonly #leftAt = new Map<string, number>();
  #before: ReadonlyMap<string, Duty> = new Map();

  constructor(desk: Desk, holds: (address: Ip) => boolean, onChange: () => void) {
    this.#desk = desk;
    this.#holds = holds;
    this.#onChange = onChange;
  }

  /**
   * A lease that is no longer among these is given back. The placer does that too, and so does a node that had it
   * lately, since nobody may have it just now.
   */
  want(leases: ReadonlyMap<string, Duty>, isPlacer: boolean): void {
    const now = performance.now();
    for (const [key, at] of this.#leftAt) if (now - at > LATELY_MS) this.#leftAt.delete(key);
    for (const [key, duty] of this.#before)
      if (!leases.has(key) && !this.#kept.has(key) && (isPlacer || this.#leftAt.has(key))) this.#take(key, duty);
    this.#before = leases;
    for (const [key, kept] of this.#kept) {
      const duty = leases.get(key)?.isOurs ? leases.get(key) : undefined;
      const isShown =
        duty !== undefined && (duty.record === kept.record || gistOf(duty.record) === gistOf(kept.record));
      if (isShown) Object.assign(kept, { record: duty.record, isNews: false });
      // Without news of our own, a record that differs is another node's news.
      if (isShown || (duty && kept.isNews)) continue;
      this.#kept.delete(key);
      if (leases.has(key)) this.#leftAt.set(key, now);
      else this.#leftAt.delete(key);
      if (leases.has(key) || !mayRelease(kept.record)) this.#desk.drop(kept.errand);
      else this.#desk.release(kept.errand);
    }
    for (const [key, duty] of leases) {
      if (!duty.isOurs) continue;
      const { errand } = this.#kept.get(key) ?? this.#take(key, duty);
      errand.link = duty.link;
      errand.hostName = duty.record.name;
    }
  }

  news(key: string): LeaseRecord | undefined {
    const kept = this.#kept.get(key);
    return kept?.isNews ? kept.record : undefined;
  }

  #take(key: string, { family, record, link }: Duty): Kept {
    const { mac, inherited, hint, trouble } = record;
    let borrowed: Identity | undefined;
    let recorded = leaseIn(record);
    const errand: Errand = {
      family,
      outstays: false,
      client: begin({ lease: recorded, hint, trouble, isBorrowed: inherited !== undefined }),
      fault: record.fault,
      link,
      hostName: undefined,
      identity: (link) => {
        // kube-vip's IAID is the end of its node's MAC, and its address stays on that node.
        borrowed ??= { mac: inherited?.mac ?? link.mac, clientId: inherited?.clientId };
        return errand.client.isBorrowed ? borrowed : { mac };
      },
      isReachable: () => errand.client.lease !== undefined && this.#holds(errand.client.lease.address),
      onChange: () => {
        const { lease, hint, trouble, isBorrowed } = errand.client;
        const [renew, rebind, ends] = [lease?.renewAt, lease?.rebindAt, lease?.endsAt].map((at) =>
          at ? timeText(at) : undefined,
        );
        kept.record = {
          ...kept.record,
          ...(lease !== recorded && { address: lease?.address, server: lease?.server, renew, rebind, ends }),
          inherited: !isBorrowed ? undefined : lease?.server ? (borrowed ?? inherited) : kept.record.inherited,
          hint,
          trouble,
          fault: errand.fault?.slice(0, 200),
        };
        recorded = lease;
        kept.isNews = true;
        this.#onChange();
      },
    };
    const kept: Kept = { errand, record, isNews: false };
    this.#kept.set(key, kept);
    this.#desk.add(errand);
    return kept;
  }
}
