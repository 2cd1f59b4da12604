import { type Family, familyOf, hostPrefix, type Ip } from "../../base/address.ts";
import { OperatorError } from "../../base/errors.ts";
import type { Address, Link } from "../../base/network.ts";
import { openConnections } from "../../linux/connections.ts";
import { openHostRoutes } from "../../linux/host-routes.ts";
import type { Rtnetlink } from "../../linux/rtnetlink.ts";
import type { Leftover } from "../../plan/leftover.ts";
import { ownAddresses } from "../../plan/link.ts";
import type { Explanation } from "../../plan/ownership/explain.ts";
import { isFenced } from "../../proto/rtnetlink.ts";
import { courteously, resetAll } from "../resets.ts";
import { findAgain, linkProblem } from "./tunnel.ts";

export interface MeshLinkOptions {
  readonly netlink: Rtnetlink;
  readonly link: Link;
  readonly vips: readonly Ip[];
  servers(): readonly Ip[];
  readonly fenceSeconds: number;
}

/** The kernel's side of a VIP on a tunnel: the address, the route to it, and this host's connections through it. */
export class MeshLink {
  /** The last that was seen under its name. `wg-quick` makes a new one each time. */
  link: Link;
  /** The server that this host is. */
  self: Ip | undefined;
  readonly #options: MeshLinkOptions;
  readonly #routes = openHostRoutes();
  readonly #connections = openConnections();
  #exists = true;
  #addresses: readonly Address[] = [];
  #fencedAt = Number.NEGATIVE_INFINITY;
  #noResets: Explanation | undefined;

  constructor(options: MeshLinkOptions) {
    this.#options = options;
    this.link = options.link;
    this.read();
  }

  get exists(): boolean {
    return this.#exists;
  }

  /** This host's addresses in the tunnel. */
  get own(): Ip[] {
    return ownAddresses(this.#addresses, this.#options.vips).map(({ ip }) => ip);
  }

  /** Those in which this host has an address that its peers know. */
  get families(): Family[] {
    return [...(this.self ? [this.self] : []), ...this.own].map(familyOf);
  }

  /** The VIPs of those families. Alone, a VIP would be taken for the link's own address. */
  get usable(): Ip[] {
    const { families } = this;
    return this.#options.vips.filter((vip) => families.includes(familyOf(vip)));
  }

  get holds(): boolean {
    return this.#present().some(isFenced);
  }

  /** Why the link cannot carry the VIP. */
  get obstacle(): Explanation | undefined {
    const { name, up } = this.link;
    if (!this.#exists || !up) return linkProblem(name, this.#exists);
    if (this.usable.length > 0) return undefined;
    return { id: "link", message: `${name} has no address of its own in the VIP's family`, fix: "Give it one." };
  }

  get warnings(): Explanation[] {
    const { name } = this.link;
    const strays = this.#present()
      .filter((address) => !isFenced(address))
      .map(({ ip, prefix }) => ({
        id: `stray-${ip}`,
        message: `something else has put ${ip}/${prefix} on ${name}`,
        fix: `Stop what did it, and run: ip address del ${ip}/${prefix} dev ${name}`,
      }));
    const { usable } = this;
    const unserved = this.#options.vips
      .filter((vip) => usable.length > 0 && !usable.includes(vip))
      .map((vip) => ({
        id: `no-ipv${familyOf(vip)}`,
        message: `${name} has no IPv${familyOf(vip)} address of its own, so ${vip} is not served here`,
        fix: "Give the link an address.",
      }));
    return [...strays, ...unserved, ...(this.#noResets ? [this.#noResets] : [])];
  }

  read(): void {
    const { netlink } = this.#options;
    const servers = this.#options.servers();
    const link = findAgain(this.link, netlink);
    this.#exists = link !== undefined;
    this.link = link ?? this.link;
    this.#addresses = link ? netlink.addresses(link.index) : [];
    // A server's address may be on another link than the tunnel.
    this.self =
      servers.find((server) => this.#addresses.some(({ ip }) => ip === server)) ??
      servers.find((server) => this.#routes.wayTo(server) === "local");
  }

  /** Puts a fence on what kube-vip or keepalived left, which makes it ours to withdraw. */
  adopt(leftovers: readonly Leftover[]): void {
    const { netlink, fenceSeconds } = this.#options;
    for (const { link, ip, prefix } of leftovers.map(({ address }) => address)) {
      if (prefix !== hostPrefix(ip)) netlink.remove(link, ip, prefix);
      netlink.putFenced(link, ip, fenceSeconds);
    }
    this.read();
  }

  /** True if a VIP was missing. */
  hold(): boolean {
    const { netlink, vips, fenceSeconds } = this.#options;
    const { usable, link } = this;
    const due = performance.now() - this.#fencedAt > (fenceSeconds * 1000) / 4;
    if (due) this.#fencedAt = performance.now();
    const ipv4 = this.#addresses.filter(({ ip, scope }) => familyOf(ip) === 4 && scope === "global");
    let missing = false;
    for (const vip of usable) {
      const there = this.#present().find(({ ip }) => ip === vip);
      if (there && !isFenced(there)) continue;
      // The kubelet and IPv4 source selection take a link's first address.
      const ahead = there !== undefined && ipv4[0] === there && ownAddresses(ipv4, vips).length > 0;
      if (ahead) netlink.remove(link.index, vip, hostPrefix(vip));
      if (due || ahead || !there) netlink.putFenced(link.index, vip, fenceSeconds);
      missing ||= !there;
    }
    if (missing) this.read();
    return missing;
  }

  withdraw(): void {
    const ours = this.#present().filter(isFenced);
    if (ours.length === 0) return;
    // IPv4 cannot send a reset from an address that is gone.
    this.resetConnections();
    for (const { link, ip, prefix } of ours) this.#options.netlink.remove(link, ip, prefix);
    this.read();
  }

  /** Adds a route for each VIP whose packets would not enter the tunnel. True if it added one. */
  route(): boolean {
    const { index, name } = this.link;
    const astray = this.usable.filter((vip) => this.#routes.wayTo(vip) !== index);
    for (const vip of astray) {
      if (this.#routes.wayTo(vip) !== "local") this.#routes.add(index, vip);
      const way = this.#routes.wayTo(vip);
      if (way === index) continue;
      const cause = way === "local" ? "something else has put it on this host" : "another route or rule takes them";
      throw new OperatorError(`packets for ${vip} do not enter ${name}: ${cause}`, {
        fix: `Remove what this shows: ip ${way === "local" ? "address show to" : "route get"} ${vip}`,
      });
    }
    return astray.length > 0;
  }

  /** The next server knows none of these connections, and an idle client would wait on its own for minutes. */
  resetConnections(): void {
    this.#noResets = courteously(() => resetAll(this.#connections, this.#options.vips));
  }

  close(): void {
    this.#routes.close();
    this.#connections.close();
  }

  #present(): Address[] {
    return this.#addresses.filter(({ ip }) => this.#options.vips.includes(ip));
  }
}
