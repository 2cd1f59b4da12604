// One instance's ARP and NDP: its announcements, the witness's probes, and what other hosts say of its addresses.
import { familyOf, type Ip, type Mac } from "../../base/address.ts";
import { openPacketSocket, type PacketSocket } from "../../linux/packet-socket.ts";
import type { Instance } from "../../plan/vrrp/config.ts";
import { hasNeighbours, ownOn, type Site, type Spot, type Trouble } from "../../plan/vrrp/site.ts";
import { ETHERTYPE_ARP, ETHERTYPE_IPV6 } from "../../proto/ethernet.ts";
import { announceFrame, probeFrame, readNeighbourFrame } from "../../proto/neighbour.ts";
import { virtualMac } from "../../proto/vrrp.ts";
import type { VrrpHost } from "./host.ts";
import type { Setup } from "./messages.ts";

const MOST_REMEMBERED = 64;

export interface Sighting {
  readonly kind: "answer" | "announcement";
  readonly mac: Mac;
}

export interface Owner {
  readonly instance: Instance;
  readonly site: Site | undefined;
  readonly isHolding: boolean;
  onSighting(sighting: Sighting): void;
  /** Another host answers for one of several addresses that we hold. */
  onStray(mac: Mac, ip: Ip): void;
}

export function secondAnswer(mac: Mac, address = "the address"): Trouble {
  const fix = "Take the address off that host. If it only answers on behalf of others, name it with --arp-proxy.";
  return { id: "second-answer", message: `${mac} answers for ${address} too`, fix };
}

export class Neighbours {
  readonly #owner: Owner;
  readonly #host: VrrpHost;
  readonly #setup: Setup;
  readonly #announcers = new Set<Mac>();
  /** Made ahead, since a takeover must not wait for them. */
  #announcements: readonly (readonly [Spot, Buffer])[] = [];
  #witness: { readonly key: string; readonly socket: PacketSocket } | undefined;
  #hasSeenVirtualMac = false;

  constructor(owner: Owner, host: VrrpHost, setup: Setup) {
    this.#owner = owner;
    this.#host = host;
    this.#setup = setup;
  }

  /** The MAC with which we answer for the witnessed address. */
  get mac(): Mac | undefined {
    const spot = this.#owner.site?.witnessed[0];
    return spot && this.#setup.hasWitness ? this.#macOf(spot) : undefined;
  }

  open({ spots, witnessed: [asked] }: Site): void {
    this.#announcements = spots.flatMap((spot) => {
      const mac = hasNeighbours(spot.link) && this.#macOf(spot);
      return mac ? [[spot, announceFrame(mac, spot.ip, "request")] as const] : [];
    });
    for (const [{ link }] of this.#announcements) this.#host.senderOn(link.index);
    const key = `${asked?.link.index} ${asked?.ip}`;
    if (key === this.#witness?.key) return;
    this.close();
    if (!asked || !this.#setup.hasWitness) return;
    const isIpv4 = familyOf(asked.ip) === 4;
    const socket = openPacketSocket({
      link: asked.link.index,
      etherType: isIpv4 ? ETHERTYPE_ARP : ETHERTYPE_IPV6,
      accept: isIpv4 ? { arpFor: [asked.ip] } : "neighbour-advertisements",
      onFrame: (frame) => this.#sighted(frame),
      onError: this.#host.onError,
    });
    this.#witness = { key, socket };
  }

  drain(): void {
    this.#witness?.socket.drain();
  }

  close(): void {
    this.#witness?.socket.close();
    this.#witness = undefined;
  }

  announce(): void {
    if (this.#owner.site) for (const [spot, frame] of this.#announcements) this.#send(spot, frame);
  }

  /** The frame comes from our own MAC, or the switch would look for the other host on our port. */
  refer(mac: Mac): void {
    const link = this.#owner.site?.witnessed[0]?.link;
    for (const [spot] of this.#announcements.filter(([each]) => each.link === link)) {
      const frame = announceFrame(mac, spot.ip, "request");
      frame.write(spot.link.mac?.replaceAll(":", "") ?? "", 6, "hex");
      this.#send(spot, frame);
    }
  }

  probe(to: Mac | undefined, spot: Spot | undefined = this.#owner.site?.witnessed[0]): void {
    const mac = spot?.link.mac;
    if (!spot || !mac) return;
    const own = familyOf(spot.ip) === 6 ? ownOn(this.#host, spot.link, this.#host.vips) : [];
    const linkLocal = own.find(({ ip }) => ip.startsWith("fe80:"));
    this.#send(spot, probeFrame({ mac, ipv4: undefined, ipv6: linkLocal?.ip }, spot.ip, to));
  }

  #macOf({ link, isVirtual }: Spot): Mac | undefined {
    const { family, id } = this.#owner.instance;
    return isVirtual ? virtualMac(family, id) : link.mac;
  }

  #send({ link, ip }: Spot, frame: Buffer): void {
    this.#host.send(link.index, familyOf(ip) === 4 ? "arp" : "ndp", frame);
  }

  #sighted(frame: Buffer): void {
    const read = readNeighbourFrame(frame);
    const [asked, second] = this.#owner.site?.witnessed ?? [];
    if (!read.ok || !asked) return;
    const { kind, address, mac } = read.packet;
    if (kind === "other" || (address !== asked.ip && address !== second?.ip) || !this.#counts(mac, kind)) return;
    if (kind === "announcement") {
      if (address === asked.ip) this.#owner.onSighting({ kind, mac });
    } else if (second && address === asked.ip) {
      const { isHolding } = this.#owner;
      if (isHolding && mac !== this.mac) this.#owner.onStray(mac, address);
      this.probe(isHolding && mac === this.mac ? undefined : mac, second);
    } else this.#owner.onSighting({ kind, mac });
  }

  /** FRR's backups keep the addresses on a macvlan that is down, and Linux answers for those with the real MAC. */
  #counts(mac: Mac, kind: Sighting["kind"]): boolean {
    const { family, id, virtualLink } = this.#owner.instance;
    const isVirtual = mac === virtualMac(family, id);
    this.#hasSeenVirtualMac ||= isVirtual;
    if (isVirtual) return true;
    if (this.#host.hasMac(mac) || this.#setup.arpProxies.includes(mac)) return false;
    if (kind === "announcement" && this.#announcers.size < MOST_REMEMBERED) this.#announcers.add(mac);
    return this.#announcers.has(mac) || !(virtualLink || this.#hasSeenVirtualMac);
  }
}
