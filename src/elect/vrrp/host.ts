// What all instances share of this host: the links that they name, and the addresses that they have put there.
import { familyOf, type Ip, type Mac } from "../../base/address.ts";
import type { Address, Link } from "../../base/network.ts";
import { createNetlinkClient } from "../../linux/netlink-client.ts";
import { NETLINK_ROUTE } from "../../linux/netlink-socket.ts";
import { openPacketSocket, type PacketSocket } from "../../linux/packet-socket.ts";
import type { Reader } from "../../linux/poll.ts";
import { type Change, openRtnetlink, watchNetwork } from "../../linux/rtnetlink.ts";
import { VirtualLinks } from "../../linux/virtual-links.ts";
import { addressesOf, type Instance } from "../../plan/vrrp/config.ts";
import { putFencedRequest } from "../../proto/rtnetlink.ts";
import type { Counts } from "./messages.ts";

export interface Placed {
  readonly link: number;
  readonly ip: Ip;
  readonly prefix: number;
}

type Stale = "links" | "addresses";

const keyOf = ({ link, ip, prefix }: Placed): string => `${link} ${ip}/${prefix}`;

export class VrrpHost {
  readonly counts: Counts = { sent: { vrrp: 0, arp: 0, ndp: 0 }, drops: new Map() };
  readonly virtualLinks = new VirtualLinks();
  readonly onError: (error: unknown) => void;
  links: readonly Link[] = [];
  addresses: readonly Address[] = [];
  vips: ReadonlySet<Ip> = new Set();
  readonly #netlink = openRtnetlink();
  readonly #client = createNetlinkClient(NETLINK_ROUTE);
  readonly #watch: Reader;
  readonly #senders = new Map<number, PacketSocket>();
  readonly #wanted = new Map<object, readonly Placed[]>();
  readonly #placed = new Map<string, Placed>();
  readonly #stale = new Set<Stale>();
  #names: ReadonlySet<string | undefined> = new Set();
  #macs = new Set<Mac | undefined>();

  constructor(onChange: () => void, onError: (error: unknown) => void) {
    this.onError = onError;
    // One look serves a burst of changes, as when many addresses go at once.
    const look = (): void => {
      if (this.#stale.has("links")) this.read();
      else this.#readAddresses();
      this.#stale.clear();
      onChange();
    };
    const note = (change: Change): void => {
      const stale = this.#outdates(change);
      if (stale && this.#stale.size === 0) setImmediate(look);
      if (stale) this.#stale.add(stale);
    };
    this.#watch = watchNetwork({ onChange: note, onError });
  }

  follow(instances: readonly Instance[]): void {
    this.vips = new Set(instances.flatMap(addressesOf).map(({ ip }) => ip));
    this.#names = new Set(
      instances.flatMap((each) => [
        each.link,
        each.virtualLink?.name,
        ...addressesOf(each).map(({ link }) => link),
        ...each.trackers.map(({ kind, name }) => (kind === "link" ? name : undefined)),
      ]),
    );
    this.read();
  }

  read(): void {
    const all = this.#netlink.links();
    this.#macs = new Set(all.map(({ mac }) => mac));
    this.links = all.filter(({ name }) => this.#names.has(name));
    this.#readAddresses();
    for (const [index, socket] of this.#senders) {
      if (this.links.some((link) => link.index === index)) continue;
      socket.close();
      this.#senders.delete(index);
    }
  }

  #readAddresses(): void {
    this.addresses = this.links.flatMap(({ index }) => this.#netlink.addresses(index));
  }

  /** A second port on the same segment answers our probes too. */
  hasMac(mac: Mac): boolean {
    return this.#macs.has(mac);
  }

  /** A socket that sends any frame and receives none. */
  senderOn(link: number): PacketSocket {
    const socket =
      this.#senders.get(link) ?? openPacketSocket({ link, etherType: 0, onFrame() {}, onError: this.onError });
    this.#senders.set(link, socket);
    return socket;
  }

  send(link: number, protocol: keyof Counts["sent"], frame: Buffer): void {
    if (this.senderOn(link).send(frame)) this.counts.sent[protocol]++;
  }

  /** What `owner` had before stays until `sweep`, so that an address can change hands with no gap. */
  put(owner: object, wanted: readonly Placed[], seconds: number): void {
    this.#wanted.set(owner, wanted);
    for (const each of wanted) {
      const { link, ip, prefix } = each;
      // IPv6 has one entry for an address, whose prefix cannot be changed.
      if (familyOf(ip) === 6 && !this.#placed.has(keyOf(each)))
        for (const old of this.#placed.values()) if (old.link === link && old.ip === ip) this.#remove(old);
      this.#placed.set(keyOf(each), each);
      const attempt = { action: `add ${ip} to link ${link}`, needs: "NET_ADMIN" } as const;
      this.#client.command(putFencedRequest(link, ip, seconds, "global", prefix), attempt);
    }
  }

  withdraw(owner: object): void {
    this.#wanted.delete(owner);
    this.sweep();
  }

  sweep(): void {
    const wanted = [...this.#wanted.values()].flat();
    if (wanted.length === this.#placed.size) return;
    const kept = new Set(wanted.map(keyOf));
    for (const [key, each] of this.#placed) if (!kept.has(key)) this.#remove(each);
  }

  /**
   * Whether all are there, as last read. The kubelet and IPv4's choice of a source take a link's first address, so one
   * of ours that has come to be first is taken off, to be added again behind.
   */
  isIntact(wanted: readonly Placed[]): boolean {
    const isOwn = ({ ip }: Address): boolean => !this.vips.has(ip);
    const ahead = wanted.filter(({ link, ip }) => {
      const ipv4 = this.addresses.filter(
        (each) => each.link === link && each.scope === "global" && familyOf(each.ip) === 4,
      );
      const place = ipv4.findIndex((each) => each.ip === ip);
      return place >= 0 && place < ipv4.findIndex(isOwn);
    });
    for (const each of ahead) this.#remove(each);
    const present = new Set(this.addresses.map(keyOf));
    return ahead.length === 0 && wanted.every((each) => present.has(keyOf(each)));
  }

  close(): void {
    this.#watch.close();
    this.virtualLinks.keepOnly([]);
  }

  #remove(placed: Placed): void {
    this.#netlink.remove(placed.link, placed.ip, placed.prefix);
    this.#placed.delete(keyOf(placed));
  }

  /** Pods come and go all day, so only a change to a link of ours costs a look at all of them. */
  #outdates(change: Change): Stale | undefined {
    if (change.kind === "route") return undefined;
    if (change.kind === "overflow") return "links";
    const isKnown = this.links.some(({ index }) => index === change.link);
    if (change.kind !== "address")
      return isKnown || this.#names.has(this.#netlink.link(change.link)?.name ?? "") ? "links" : undefined;
    const isOursOrAService = this.vips.has(change.ip) ? !change.removed : change.fenced;
    return isKnown && !isOursOrAService ? "addresses" : undefined;
  }
}
