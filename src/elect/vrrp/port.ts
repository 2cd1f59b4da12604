// One instance's sockets and addresses: it turns packets into events, and carries out actions.
import { familyOf, ipToBytes, type Mac } from "../../base/address.ts";
import { messageOf } from "../../base/errors.ts";
import { openPacketSocket, type PacketSocket } from "../../linux/packet-socket.ts";
import { openVrrpSocket, type VrrpSocket } from "../../linux/vrrp-socket.ts";
import { type Arrival, admit } from "../../plan/vrrp/admit.ts";
import type { Instance } from "../../plan/vrrp/config.ts";
import { hasNeighbours, ownOn, type Site, type Spot, siteOf, type Trouble } from "../../plan/vrrp/site.ts";
import type { Action, Heard } from "../../plan/vrrp/types.ts";
import { ETHERTYPE_ARP, ETHERTYPE_IPV6, encodeEthernet } from "../../proto/ethernet.ts";
import { encodeIp } from "../../proto/ip.ts";
import { announceFrame, probeFrame, readNeighbourFrame } from "../../proto/neighbour.ts";
import { AUTH, encodeAdvert, groupMac, IPPROTO_VRRP, virtualMac } from "../../proto/vrrp.ts";
import type { Placed, VrrpHost } from "./host.ts";
import type { Setup } from "./messages.ts";

const ETHERTYPE_IPV4 = 0x0800;
const NETWORK_CONTROL = 0xc0;
const RETRY_MS = 5000;
const WARN_FOR_MS = 5000;
const MOST_REMEMBERED = 64;

export type PortEvent =
  { readonly kind: "advert"; readonly heard: Heard } | { readonly kind: "answer" | "announcement"; readonly mac: Mac };

export class Port {
  instance: Instance;
  /** Exactly one of these two is set after `review`. */
  site: Site | undefined;
  trouble: Trouble | undefined;
  onEvent: (event: PortEvent) => void = () => {};
  readonly #host: VrrpHost;
  readonly #setup: Setup;
  readonly #warnings = new Map<string, Trouble & { readonly until: number }>();
  /** Bytes that are made once, since a takeover must not wait for them. */
  readonly #made = new Map<string, readonly Buffer[]>();
  readonly #announcers = new Set<Mac>();
  #sockets: { readonly key: string; readonly vrrp: VrrpSocket; witness?: PacketSocket } | undefined;
  #placed: readonly Placed[] = [];
  #macvlan: { readonly index: number; isUp: boolean } | undefined;
  #isHolding = false;
  #hasSeenVirtualMac = false;
  #refusal: (Trouble & { readonly until: number }) | undefined;

  constructor(instance: Instance, host: VrrpHost, setup: Setup) {
    this.instance = instance;
    this.#host = host;
    this.#setup = setup;
  }

  /** The MAC with which we answer for the witnessed address. */
  get mac(): Mac | undefined {
    const spot = this.site?.witnessed[0];
    return spot && this.#setup.hasWitness ? this.#macOf(spot) : undefined;
  }

  get isRefused(): boolean {
    return this.#refusal !== undefined;
  }

  get isIntact(): boolean {
    return !this.#isHolding || this.#host.isIntact(this.#placed);
  }

  get warnings(): Trouble[] {
    const now = performance.now();
    for (const [id, { until }] of this.#warnings) if (until < now) this.#warnings.delete(id);
    return Array.from(this.#warnings.values(), ({ id, message, fix }) => ({ id, message, fix }));
  }

  /** Fits the sockets to the host and the settings as they now are. */
  review(): void {
    if (this.#refusal && this.#refusal.until <= performance.now()) this.#refusal = undefined;
    const found = this.#refusal ?? siteOf(this.instance, this.#host, this.#host.vips);
    [this.site, this.trouble] = "id" in found ? [undefined, found] : [found, undefined];
    this.#made.clear();
    const { site } = this;
    if (site) this.#attempt(() => this.#open(site));
  }

  act(action: Action): void {
    if (action.kind === "withdraw") {
      this.#isHolding = false;
      this.#host.withdraw(this);
    } else if (action.kind === "fence") this.#attempt(() => this.#fence());
    else if (action.kind === "advert") this.#advertise(action.priority);
    else if (action.kind === "announce") for (let round = 0; round < action.count; round++) this.#announce();
    else if (action.kind === "refer") this.#refer(action.mac);
    else if (action.kind === "probe") this.#probe(0, action.to);
  }

  /** Taking a link down is slow, so it comes after the packets of a step. */
  tidy(): void {
    const macvlan = this.#macvlan;
    if (this.#isHolding || !macvlan?.isUp) return;
    this.#host.virtualLinks.setUp(macvlan.index, false);
    macvlan.isUp = false;
  }

  drain(): void {
    this.#sockets?.vrrp.drain();
    this.#sockets?.witness?.drain();
  }

  close(): void {
    this.#sockets?.vrrp.close();
    this.#sockets?.witness?.close();
    this.#sockets = undefined;
  }

  /** What the kernel refuses faults this instance for a while, and no other. */
  #attempt(work: () => void): void {
    try {
      work();
    } catch (error) {
      const fix = "buoy tries again every 5 s. Check the link, and that the source address is one of this host's.";
      this.#refusal = { id: "refused", message: messageOf(error), fix, until: performance.now() + RETRY_MS };
      [this.site, this.trouble] = [undefined, this.#refusal];
    }
  }

  #open({ link, source, spots, witnessed: [asked, second] }: Site): void {
    const { id, family, group, peers, unicastTtl, virtualLink } = this.instance;
    const { onError, virtualLinks, links } = this.#host;
    if (virtualLink) {
      const index = virtualLinks.ensure(
        { name: virtualLink.name, parent: link.index, mac: virtualMac(family, id), family },
        links,
      );
      this.#macvlan = { index, isUp: links.some((each) => each.index === index && each.up) };
      if (virtualLinks.heedsRouters(virtualLink.name)) {
        const fix = "Set net.ipv6.conf.default.accept_ra to 0, or let buoy write to /proc/sys.";
        this.#warn(
          { id: "accept-ra", message: `${virtualLink.name} would take IPv6 addresses from routers`, fix },
          60_000,
        );
      }
    } else this.#macvlan = undefined;
    this.#placed = spots.map(({ ip, prefix, link, isVirtual }) => ({
      ip,
      prefix,
      link: (isVirtual ? this.#macvlan?.index : undefined) ?? link.index,
    }));
    for (const spot of spots) if (hasNeighbours(spot.link)) this.#host.senderOn(spot.link.index);
    this.#announcements();
    const joined = peers.length > 0 ? undefined : group;
    const key = [
      link.index,
      link.name,
      id,
      source,
      joined,
      unicastTtl,
      asked?.link.index,
      asked?.ip,
      second?.ip,
    ].join();
    if (key === this.#sockets?.key) return;
    this.close();
    const onAdvert = (arrival: Arrival): void => this.#heard(arrival);
    const vrrp = openVrrpSocket({ link, id, source, group: joined, unicastTtl, onAdvert, onError });
    // The key is set last, so that a failure here is tried again.
    this.#sockets = { key: "", vrrp };
    if (asked && this.#setup.hasWitness) {
      this.#sockets.witness = openPacketSocket({
        link: asked.link.index,
        etherType: family === 4 ? ETHERTYPE_ARP : ETHERTYPE_IPV6,
        accept: family === 4 ? { arpFor: [asked.ip] } : "neighbour-advertisements",
        onFrame: (frame) => this.#sighted(frame),
        onError,
      });
    }
    this.#sockets = { ...this.#sockets, key };
  }

  #fence(): void {
    const macvlan = this.#macvlan;
    if (!this.site) return;
    this.#isHolding = true;
    if (macvlan && !macvlan.isUp) {
      this.#host.virtualLinks.setUp(macvlan.index, true);
      macvlan.isUp = true;
    }
    this.#host.put(this, this.#placed, this.instance.fenceSeconds);
  }

  #macOf({ link, isVirtual }: Spot): Mac | undefined {
    return isVirtual ? virtualMac(this.instance.family, this.instance.id) : link.mac;
  }

  #once(key: string, make: () => readonly Buffer[]): readonly Buffer[] {
    const bytes = this.#made.get(key) ?? make();
    if (this.#made.size < MOST_REMEMBERED) this.#made.set(key, bytes);
    return bytes;
  }

  #advertise(priority: number): void {
    const { instance } = this;
    const { family, id, version, intervalMs, password, checksum, group, virtualLink } = instance;
    // With the link or the source gone, there is nothing to send from.
    const source = this.site?.source;
    if (!this.site || !source) return;
    const peers = instance.peers.map(({ ip }) => ip).filter((ip) => ip !== source);
    const targets = instance.peers.length > 0 ? peers : [group];
    const adverts = this.#once(`advert ${priority}`, () => {
      const addresses = instance.addresses.map(({ ip }) => ip);
      const advert = {
        version,
        id,
        priority,
        intervalMs,
        addresses,
        password,
        authType: password ? AUTH.password : AUTH.none,
      };
      return targets.map((destination) => encodeAdvert(advert, { source, destination }, checksum));
    });
    for (const [at, payload] of adverts.entries()) {
      const to = targets[at] ?? group;
      // While another host holds the addresses, a frame from the virtual MAC would draw its traffic to us.
      if (virtualLink && !virtualLink.advertsFromBase && to === group && this.#isHolding) {
        const packet = { source: ipToBytes(source), destination: ipToBytes(to), protocol: IPPROTO_VRRP, payload };
        const type = family === 4 ? ETHERTYPE_IPV4 : ETHERTYPE_IPV6;
        const frame = {
          to: groupMac(to),
          from: virtualMac(family, id),
          type,
          payload: encodeIp(packet, 255, NETWORK_CONTROL),
        };
        this.#send(this.site.link.index, "vrrp", encodeEthernet(frame));
        continue;
      }
      const failure = this.#sockets?.vrrp.send(payload, to);
      if (failure === undefined) this.#host.counts.sent.vrrp++;
      else {
        const fix = "Let IP protocol 112 out through this host's firewall, and check the route to that peer.";
        this.#warn({ id: "not-sent", message: `adverts to ${to} cannot be sent (${failure})`, fix });
      }
    }
  }

  get #announced(): Spot[] {
    return this.site?.spots.filter(({ link }) => hasNeighbours(link)) ?? [];
  }

  #announcements(): readonly Buffer[] {
    return this.#once("announce", () =>
      this.#announced.map((spot) => announceFrame(this.#macOf(spot) as Mac, spot.ip, "request")),
    );
  }

  #announce(): void {
    const frames = this.#announcements();
    for (const [at, spot] of this.#announced.entries()) this.#sendAbout(spot, frames[at]);
  }

  /** The frame comes from our own MAC, or the switch would look for the other host on our port. */
  #refer(mac: Mac): void {
    const link = this.site?.witnessed[0]?.link;
    for (const spot of this.#announced.filter((each) => each.link === link)) {
      const frame = announceFrame(mac, spot.ip, "request");
      frame.write(spot.link.mac?.replaceAll(":", "") ?? "", 6, "hex");
      this.#sendAbout(spot, frame);
    }
  }

  #probe(which: 0 | 1, to: Mac | undefined): void {
    const spot = this.site?.witnessed[which];
    const mac = spot?.link.mac;
    if (!spot || !mac) return;
    const [frame] = this.#once(`probe ${which} ${to}`, () => {
      const linkLocal = ownOn(this.#host, spot.link, this.#host.vips).find(({ ip }) => ip.startsWith("fe80:"));
      return [probeFrame({ mac, ipv4: undefined, ipv6: linkLocal?.ip }, spot.ip, to)];
    });
    this.#sendAbout(spot, frame);
  }

  #sendAbout({ link, ip }: Spot, frame: Buffer | undefined): void {
    if (frame) this.#send(link.index, familyOf(ip) === 4 ? "arp" : "ndp", frame);
  }

  #send(link: number, protocol: "vrrp" | "arp" | "ndp", frame: Buffer): void {
    if (this.#host.senderOn(link).send(frame)) this.#host.counts.sent[protocol]++;
  }

  #warn(trouble: Trouble, forMs: number = Math.max(WARN_FOR_MS, 3 * this.instance.intervalMs)): void {
    this.#warnings.set(trouble.id, { ...trouble, until: performance.now() + forMs });
  }

  #heard(arrival: Arrival): void {
    if (arrival.source === this.site?.source) return;
    const { heard, doubt } = admit(this.instance, arrival);
    const { drops } = this.#host.counts;
    if (doubt) this.#warn({ id: doubt.id, message: `adverts from ${arrival.source} ${doubt.what}`, fix: doubt.fix });
    if (heard) this.onEvent({ kind: "advert", heard });
    else drops.set(doubt.id, (drops.get(doubt.id) ?? 0) + 1);
  }

  #sighted(frame: Buffer): void {
    const read = readNeighbourFrame(frame);
    const [asked, second] = this.site?.witnessed ?? [];
    if (!read.ok || !asked) return;
    const { kind, address, mac } = read.packet;
    if (kind === "other" || (address !== asked.ip && address !== second?.ip) || !this.#counts(mac, kind)) return;
    // A master's advert comes before its announcement, and must be read first.
    this.#sockets?.vrrp.drain();
    if (kind === "announcement") {
      if (address === asked.ip) this.onEvent({ kind, mac });
    } else if (second && address === asked.ip) this.#probe(1, mac === this.mac && this.#isHolding ? undefined : mac);
    else this.onEvent({ kind, mac });
  }

  /** FRR's backups keep the addresses on a macvlan that is down, and Linux answers for those with the real MAC. */
  #counts(mac: Mac, kind: "answer" | "announcement"): boolean {
    const isVirtual = mac === virtualMac(this.instance.family, this.instance.id);
    this.#hasSeenVirtualMac ||= isVirtual;
    if (isVirtual) return true;
    if (this.#host.hasMac(mac) || this.#setup.arpProxies.includes(mac)) return false;
    if (kind === "announcement" && this.#announcers.size < MOST_REMEMBERED) this.#announcers.add(mac);
    return this.#announcers.has(mac) || !(this.instance.virtualLink || this.#hasSeenVirtualMac);
  }
}
