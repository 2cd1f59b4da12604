// One instance's sockets and addresses: it turns packets into events, and carries out actions.
import { type Ip, ipToBytes, type Mac } from "../../base/address.ts";
import { messageOf } from "../../base/errors.ts";
import { openVrrpSocket, type VrrpSocket } from "../../linux/vrrp-socket.ts";
import { type Arrival, admit } from "../../plan/vrrp/admit.ts";
import { addressesOf, type Instance } from "../../plan/vrrp/config.ts";
import { type Site, siteOf, type Trouble } from "../../plan/vrrp/site.ts";
import type { Action, Heard } from "../../plan/vrrp/types.ts";
import { ETHERTYPE_IPV6, encodeEthernet } from "../../proto/ethernet.ts";
import { encodeIp } from "../../proto/ip.ts";
import { AUTH, encodeAdvert, groupMac, IPPROTO_VRRP, virtualMac } from "../../proto/vrrp.ts";
import type { Placed, VrrpHost } from "./host.ts";
import type { Setup } from "./messages.ts";
import { Neighbours, type Sighting, secondAnswer } from "./neighbours.ts";

const ETHERTYPE_IPV4 = 0x0800;
const NETWORK_CONTROL = 0xc0;
const RETRY_MS = 5000;
const WARN_FOR_MS = 5000;

export type PortEvent = { readonly kind: "advert"; readonly heard: Heard } | Sighting;

export class Port {
  instance: Instance;
  /** Exactly one of these two is set after `review`. */
  site: Site | undefined;
  trouble: Trouble | undefined;
  onEvent: (event: PortEvent) => void = () => {};
  readonly #host: VrrpHost;
  readonly #neighbours: Neighbours;
  readonly #warnings = new Map<string, Trouble & { readonly until: number }>();
  /** One for each target, by priority. */
  readonly #adverts = new Map<number, readonly Buffer[]>();
  readonly #unshared = new Set<Ip>();
  #vrrp: { readonly key: string; readonly socket: VrrpSocket } | undefined;
  #placed: readonly Placed[] = [];
  #macvlan: { readonly index: number; isUp: boolean } | undefined;
  #isHolding = false;
  #refusal: (Trouble & { readonly until: number }) | undefined;

  constructor(instance: Instance, host: VrrpHost, setup: Setup) {
    this.instance = instance;
    this.#host = host;
    this.#neighbours = new Neighbours(this, host, setup);
  }

  get mac(): Mac | undefined {
    return this.#neighbours.mac;
  }

  get isHolding(): boolean {
    return this.#isHolding;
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
    const found = this.#refusal ?? siteOf(this.instance, this.#host, this.#host.vips, this.#unshared);
    [this.site, this.trouble] = "id" in found ? [undefined, found] : [found, undefined];
    this.#adverts.clear();
    const { site } = this;
    if (site) this.#attempt(() => this.#open(site));
  }

  act(action: Action): void {
    if (action.kind === "withdraw") {
      this.#isHolding = false;
      this.#host.withdraw(this);
    } else if (action.kind === "fence") this.#attempt(() => this.#fence());
    else if (action.kind === "advert") this.#advertise(action.priority);
    else if (action.kind === "announce") for (let round = 0; round < action.count; round++) this.#neighbours.announce();
    else if (action.kind === "refer") this.#neighbours.refer(action.mac);
    else if (action.kind === "probe") this.#neighbours.probe(action.to);
  }

  /** Taking a link down is slow, so it comes after the packets of a step. */
  tidy(): void {
    const macvlan = this.#macvlan;
    if (this.#isHolding || !macvlan?.isUp) return;
    this.#host.virtualLinks.setUp(macvlan.index, false);
    macvlan.isUp = false;
  }

  /** A master's advert comes before its announcement, and must be read first. */
  onSighting(sighting: Sighting): void {
    this.#vrrp?.socket.drain();
    this.onEvent(sighting);
  }

  onStray(mac: Mac, ip: Ip): void {
    this.#warn(secondAnswer(mac, ip));
  }

  drain(): void {
    this.#vrrp?.socket.drain();
    this.#neighbours.drain();
  }

  close(): void {
    this.#closeVrrp();
    this.#neighbours.close();
  }

  #closeVrrp(): void {
    this.#vrrp?.socket.close();
    this.#vrrp = undefined;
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

  #open(site: Site): void {
    const { link, source, spots } = site;
    const { id, family, group, peers, unicastTtl, virtualLink } = this.instance;
    const { onError, virtualLinks, links } = this.#host;
    this.#warnings.delete("accept-ra");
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
          Number.POSITIVE_INFINITY,
        );
      }
    } else this.#macvlan = undefined;
    this.#placed = spots.map(({ ip, prefix, link, isVirtual }) => ({
      ip,
      prefix,
      link: (isVirtual ? this.#macvlan?.index : undefined) ?? link.index,
    }));
    this.#neighbours.open(site);
    const joined = peers.length > 0 ? undefined : group;
    const key = [link.index, link.name, id, source, joined, unicastTtl].join();
    if (key === this.#vrrp?.key) return;
    this.#closeVrrp();
    const onAdvert = (arrival: Arrival): void => this.#heard(arrival);
    this.#vrrp = { key, socket: openVrrpSocket({ link, id, source, group: joined, unicastTtl, onAdvert, onError }) };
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

  #advertise(priority: number): void {
    const { instance } = this;
    const { family, id, version, intervalMs, password, checksum, group, virtualLink } = instance;
    // With the link or the source gone, there is nothing to send from.
    const source = this.site?.source;
    if (!this.site || !source) return;
    const peers = instance.peers.map(({ ip }) => ip).filter((ip) => ip !== source);
    const targets = instance.peers.length > 0 ? peers : [group];
    const encode = (): Buffer[] => {
      const [addresses, authType] = [instance.addresses.map(({ ip }) => ip), password ? AUTH.password : AUTH.none];
      const advert = { version, id, priority, intervalMs, addresses, password, authType };
      return targets.map((destination) => encodeAdvert(advert, { source, destination }, checksum));
    };
    const adverts = this.#adverts.get(priority) ?? encode();
    this.#adverts.set(priority, adverts);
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
        this.#host.send(this.site.link.index, "vrrp", encodeEthernet(frame));
        continue;
      }
      const failure = this.#vrrp?.socket.send(payload, to);
      if (failure === undefined) this.#host.counts.sent.vrrp++;
      else {
        const fix = "Let IP protocol 112 out through this host's firewall, and check the route to that peer.";
        this.#warn({ id: "not-sent", message: `adverts to ${to} cannot be sent (${failure})`, fix });
      }
    }
  }

  #warn(trouble: Trouble, forMs: number = Math.max(WARN_FOR_MS, 3 * this.instance.intervalMs)): void {
    this.#warnings.set(trouble.id, { ...trouble, until: performance.now() + forMs });
  }

  /** keepalived up to 2.3.2 ignores a master whose list differs, so only the witness keeps the two apart. */
  #narrow(listed: readonly Ip[]): void {
    const before = this.#unshared.size;
    for (const { ip } of addressesOf(this.instance)) if (!listed.includes(ip)) this.#unshared.add(ip);
    if (this.#unshared.size > before) this.review();
  }

  #heard(arrival: Arrival): void {
    if (arrival.source === this.site?.source) return;
    const { heard, doubt, listed } = admit(this.instance, arrival);
    if (listed) this.#narrow(listed);
    const { drops } = this.#host.counts;
    if (doubt) this.#warn({ id: doubt.id, message: `adverts from ${arrival.source} ${doubt.what}`, fix: doubt.fix });
    if (heard) this.onEvent({ kind: "advert", heard });
    else drops.set(doubt.id, (drops.get(doubt.id) ?? 0) + 1);
  }
}
