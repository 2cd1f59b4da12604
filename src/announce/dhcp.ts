import { randomInt } from "node:crypto";
import { type Family, familyOf, hostPrefix, type Ip, inSubnet, isForHosts } from "../base/address.ts";
import { messageOf } from "../base/errors.ts";
import { openPacketSocket, type PacketSocket } from "../linux/packet-socket.ts";
import type { Rtnetlink } from "../linux/rtnetlink.ts";
import { type EthernetLink, type Network, ownAddresses } from "../plan/link.ts";
import { chooseMeeting, ethernetLinks } from "../plan/services/links.ts";
import { type Client, farewell, hear, wake } from "../proto/dhcp/client.ts";
import type { Ask, Identity } from "../proto/dhcp/types.ts";
import { ETHERTYPES } from "../proto/dhcp/udp.ts";
import * as v4 from "../proto/dhcp/v4.ts";
import * as v6 from "../proto/dhcp/v6.ts";

const CODECS = { 4: v4, 6: v6 };
/** Between two messages, however many leases there are. */
const GAP_MS = 50;
const NETWORK_FRESH_MS = 1000;
const LONGEST_SLEEP_MS = 60_000;

/** One lease that this node looks after. The desk changes `client` and `fault`, and the owner may change the rest. */
export interface Errand {
  readonly family: Family;
  readonly outstays: boolean;
  client: Client;
  /** Why nothing can be sent. */
  fault?: string;
  /** Undefined leaves the choice to the desk. */
  link: string | undefined;
  hostName: string | undefined;
  identity(link: EthernetLink): Identity;
  isReachable(): boolean;
  /** Its lease, its trouble or its fault has changed. */
  onChange(): void;
}

const gistOf = ({ client: { lease, trouble, isBorrowed }, fault }: Errand): string =>
  JSON.stringify([lease, trouble, isBorrowed, fault]);
const random = (): number => randomInt(2 ** 24);

/** Runs any number of DHCP clients over packet sockets. It binds no port, and adds no link or address. */
export class DhcpDesk {
  readonly #netlink: Rtnetlink;
  readonly #errands = new Set<Errand>();
  /** The link that each last sent on, and the only one on which it listens. */
  readonly #links = new WeakMap<Errand, EthernetLink>();
  readonly #sockets = new Map<string, PacketSocket>();
  readonly #releases: (() => void)[] = [];
  #seen: { readonly at: number; readonly network: Network } | undefined;
  #timer: NodeJS.Timeout | undefined;
  #dueAt = Number.POSITIVE_INFINITY;
  #sentAt = Number.NEGATIVE_INFINITY;

  constructor(netlink: Rtnetlink) {
    this.#netlink = netlink;
  }

  /** Also after the owner has made its client due. */
  add(errand: Errand): void {
    this.#errands.add(errand);
    this.#arm(errand.client.wakeAt);
  }

  /** Leaves the lease to another node. */
  drop(errand: Errand): void {
    this.#errands.delete(errand);
    this.#arm(0);
  }

  release(errand: Errand): void {
    const ask = farewell(errand.client, random());
    if (ask) this.#releases.push(() => this.#send(errand, ask));
    this.drop(errand);
  }

  close(): void {
    for (const release of this.#releases.splice(0)) release();
    this.#errands.clear();
    clearTimeout(this.#timer);
    this.#closeUnused();
  }

  #arm(at: number): void {
    const now = performance.now();
    const dueAt = Math.min(Math.max(at, now, this.#sentAt + GAP_MS), now + LONGEST_SLEEP_MS);
    if (dueAt >= this.#dueAt) return;
    this.#dueAt = dueAt;
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#ring(), Math.ceil(dueAt - now));
  }

  #first(): Errand | undefined {
    let first: Errand | undefined;
    for (const errand of this.#errands) if (!first || errand.client.wakeAt < first.client.wakeAt) first = errand;
    return first;
  }

  #ring(): void {
    const [now, errand, release] = [performance.now(), this.#first(), this.#releases.shift()];
    this.#dueAt = Number.POSITIVE_INFINITY;
    if (release) release();
    else if (errand && errand.client.wakeAt <= now) {
      this.#changing(errand, () => {
        const tick = { isReachable: errand.isReachable(), outstays: errand.outstays, random: random() };
        const { client, ask } = wake(errand.client, now, tick);
        errand.client = client;
        errand.fault = this.#send(errand, ask);
      });
    }
    if (this.#releases.length === 0) this.#closeUnused();
    const next = this.#releases.length > 0 ? 0 : this.#first()?.client.wakeAt;
    if (next !== undefined) this.#arm(next);
  }

  #changing(errand: Errand, change: () => void): void {
    const before = gistOf(errand);
    change();
    if (gistOf(errand) !== before) errand.onChange();
  }

  #network(): Network {
    const [netlink, at] = [this.#netlink, performance.now()];
    if (!this.#seen || at - this.#seen.at > NETWORK_FRESH_MS) {
      const network = { links: netlink.links(), addresses: netlink.addresses(), routes: netlink.defaultRoutes() };
      this.#seen = { at, network };
    }
    return this.#seen.network;
  }

  /** Returns why it could not. One lease's failure must not stop the daemon. */
  #send(errand: Errand, ask: Ask): string | undefined {
    this.#sentAt = performance.now();
    try {
      const { family, hostName } = errand;
      const network = this.#network();
      const choice = { meeting: undefined, fixed: undefined, vips: [], allowUnnumbered: false };
      const name = errand.link ?? chooseMeeting(network, choice, ask.address ? [ask.address] : [], undefined);
      const link = ethernetLinks(network, choice).find((each) => each.name === name);
      if (!link) return `there is no Ethernet link ${name === undefined ? "with an address" : `named ${name}`}`;
      const linkLocal = network.addresses.find(
        (each) => each.link === link.index && each.scope === "link" && familyOf(each.ip) === 6 && !each.dadFailed,
      )?.ip;
      if (family === 6 && !linkLocal) return `${link.name} has no IPv6 link-local address`;
      this.#links.set(errand, link);
      const isOnLink = (address: Ip): boolean =>
        network.addresses.some((each) => each.link === link.index && inSubnet(address, each.ip, each.prefix));
      const asker = { identity: errand.identity(link), hostName, mac: link.mac, linkLocal, isOnLink };
      const frame = CODECS[family].encode(ask, asker);
      return this.#socket(link.index, family).send(frame) ? undefined : `${link.name} is down`;
    } catch (error) {
      return messageOf(error);
    }
  }

  #socket(link: number, family: Family): PacketSocket {
    const key = `${link} ${family}`;
    const socket =
      this.#sockets.get(key) ??
      openPacketSocket({
        link,
        etherType: ETHERTYPES[family],
        accept: `dhcp${family}`,
        onFrame: (frame) => this.#heard(frame, link, family),
        // The next message opens another.
        onError: () => {
          this.#sockets.get(key)?.close();
          this.#sockets.delete(key);
        },
      });
    this.#sockets.set(key, socket);
    return socket;
  }

  #closeUnused(): void {
    const used = new Set(Array.from(this.#errands, (each) => `${this.#links.get(each)?.index} ${each.family}`));
    for (const [key, socket] of this.#sockets) {
      if (used.has(key)) continue;
      socket.close();
      this.#sockets.delete(key);
    }
  }

  #heard(frame: Buffer, index: number, family: Family): void {
    const answer = CODECS[family].decode(frame);
    if (!answer.ok) return;
    for (const errand of this.#errands) {
      const link = errand.client.xid === answer.packet.xid ? this.#links.get(errand) : undefined;
      if (link?.index !== index || errand.family !== family) continue;
      if (CODECS[family].clientOf(errand.identity(link)) !== answer.packet.client) continue;
      const network = this.#seen?.network;
      const fits = (address: Ip): boolean => network !== undefined && fitsLink(address, index, network);
      this.#changing(errand, () => {
        errand.client = hear(errand.client, answer.packet, performance.now(), fits);
      });
      this.#arm(errand.client.wakeAt);
    }
  }
}

/** kube-proxy would take the traffic for any address that a server named, so it must be one of that link's. */
export function fitsLink(address: Ip, link: number, network: Pick<Network, "addresses">): boolean {
  const subnets = ownAddresses(network.addresses, [])
    .filter((each) => each.link === link && familyOf(each.ip) === familyOf(address))
    // DHCPv6 gives the node a /128 as well. An IPv4 /32 says nothing of the subnet.
    .map(({ ip, prefix }) => ({ ip, prefix: prefix === 128 ? 64 : prefix }))
    .filter(({ ip, prefix }) => prefix < hostPrefix(ip));
  return (
    isForHosts(address) && (subnets.length === 0 || subnets.some(({ ip, prefix }) => inSubnet(address, ip, prefix)))
  );
}

/** A time of the monotonic clock in RFC 3339, to the second. */
export function timeText(at: number): string | undefined {
  if (!Number.isFinite(at)) return undefined;
  return new Date(Date.now() + at - performance.now()).toISOString().replace(/\.\d+Z$/, "Z");
}
