// What VRRP is to do, whether it came from flags or from a keepalived.conf. It is plain data, and crosses to a thread.
import type { Family, Ip } from "../../base/address.ts";
import type { ChecksumForm } from "../../proto/vrrp.ts";

export const OWNER = 255;

export interface VirtualAddress {
  readonly ip: Ip;
  /** Used only where the link has no address of its own in that subnet. */
  readonly prefix: number;
  /** Where it goes, if not on the instance's link. */
  readonly link: string | undefined;
}

export interface Tracker {
  readonly kind: "script" | "link";
  readonly name: string;
  /** Above 0 it is added while passing, and below 0 while failing. At 0, failing is a fault. */
  readonly weight: number;
  readonly reverse: boolean;
}

export interface UnicastPeer {
  readonly ip: Ip;
  readonly minTtl: number;
  readonly maxTtl: number;
}

/** Gratuitous ARP or neighbour advertisements. A time of 0 means never. */
export interface Cadence {
  readonly repeat: number;
  readonly againMs: number;
  readonly refreshMs: number;
  readonly refreshRepeat: number;
  /** After an advert of lower priority. */
  readonly lowerRepeat: number;
  readonly lowerAgainMs: number;
}

export interface Instance {
  readonly name: string;
  readonly link: string;
  readonly family: Family;
  readonly id: number;
  readonly version: 2 | 3;
  readonly intervalMs: number;
  /** How many adverts may be missed. */
  readonly downAdverts: number;
  readonly priority: number;
  readonly preempt: boolean;
  readonly preemptDelayMs: number;
  /** As `wirePassword` gives it. */
  readonly password: string;
  readonly checksum: ChecksumForm;
  readonly addresses: readonly VirtualAddress[];
  /** Held, but not advertised. */
  readonly excluded: readonly VirtualAddress[];
  readonly source: Ip | undefined;
  readonly group: Ip;
  /** Empty for multicast. */
  readonly peers: readonly UnicastPeer[];
  readonly checksPeers: boolean;
  readonly unicastTtl: number;
  /** The macvlan that carries the virtual MAC, and whether adverts keep the real one. */
  readonly virtualLink: { readonly name: string; readonly advertsFromBase: boolean } | undefined;
  readonly tracksOwnLink: boolean;
  readonly trackers: readonly Tracker[];
  readonly cadence: Cadence;
  readonly answersLower: boolean;
  /** With one last advert, as it yields. */
  readonly answersHigher: boolean;
  readonly fenceSeconds: number;
}

/** Instances that move together. Most have one. */
export interface Group {
  readonly name: string | undefined;
  readonly instances: readonly Instance[];
}

/** keepalived's, but for the refresh: a second master that died unheard may have left the neighbours with its MAC. */
export const USUAL_CADENCE: Cadence = {
  repeat: 5,
  againMs: 5000,
  refreshMs: 10_000,
  refreshRepeat: 1,
  lowerRepeat: 5,
  lowerAgainMs: 5000,
};

/** The kernel removes an address up to a quarter of a second late. */
const EXPIRY_SLACK_MS = 300;

/**
 * The longest fence that ends before a backup with no witness, such as keepalived, takes over. It is extended with an
 * advert, so it must also outlast two of those. Lifetimes are whole seconds: below 770 ms, both cannot hold.
 */
export function fenceFor(intervalMs: number, downAdverts: number): number {
  const beforeTakeover = Math.floor((Math.min(3, downAdverts) * intervalMs - EXPIRY_SLACK_MS) / 1000);
  return Math.max(Math.ceil((2 * intervalMs) / 1000), beforeTakeover);
}

export function addressesOf({ addresses, excluded }: Instance): readonly VirtualAddress[] {
  return [...addresses, ...excluded];
}

export function instancesOf(groups: readonly Group[]): Instance[] {
  return groups.flatMap(({ instances }) => instances);
}
