// The macvlans that carry VRRP's virtual MACs.

import { readFileSync, writeFileSync } from "node:fs";
import type { Family, Mac } from "../base/address.ts";
import type { Link } from "../base/network.ts";
import type { NetlinkRequest } from "../proto/netlink.ts";
import { linksRequest } from "../proto/rtnetlink.ts";
import { removeLinkRequest, setUpRequest } from "../proto/rtnetlink-link.ts";
import {
  addMacvlanRequest,
  type Ipv4Settings,
  noLinkLocalRequest,
  readIpv4Setting,
  setIpv4Request,
} from "../proto/rtnetlink-macvlan.ts";
import { tolerating } from "./errors.ts";
import type { NetlinkClient } from "./netlink-client.ts";
import type { Rtnetlink } from "./rtnetlink.ts";

/** Left at 0, the parent would answer for the addresses, and ask from them, with its real MAC. */
const ON_PARENT = { arp_ignore: 1, arp_announce: 2 } as const;
/** It answers for its own addresses only, and hears clients whose route back is through the parent. */
const ON_MACVLAN: Ipv4Settings = { arp_ignore: 1, rp_filter: 2 };

export interface VirtualLink {
  readonly name: string;
  readonly parent: number;
  readonly mac: Mac;
  readonly family: Family;
}

export class VirtualLinks {
  readonly #client: NetlinkClient;
  readonly #netlink: Rtnetlink;
  readonly #made = new Map<string, VirtualLink & { readonly index: number }>();
  /** What each parent had before. */
  readonly #before = new Map<number, Ipv4Settings>();

  constructor(client: NetlinkClient, netlink: Rtnetlink) {
    this.#client = client;
    this.#netlink = netlink;
  }

  /** Returns its index. A new one is down. One of that name and MAC that we did not make is a leftover, and goes. */
  ensure(wanted: VirtualLink, links: readonly Link[]): number {
    const { name, parent, mac, family } = wanted;
    const found = links.find((link) => link.name === name);
    const made = this.#made.get(name);
    if (made && found?.index === made.index && made.parent === parent && made.mac === mac) return made.index;
    if (found?.kind === "macvlan" && (found.mac === mac || found.index === made?.index)) this.remove(found.index);
    this.#do(addMacvlanRequest(name, parent, mac), `create the macvlan ${name}`);
    const index = this.#netlink.links().find((link) => link.name === name)?.index ?? 0;
    this.#made.set(name, { ...wanted, index });
    tolerating(["EAFNOSUPPORT"], () => this.#do(noLinkLocalRequest(index), `configure ${name}`));
    this.#do(setIpv4Request(index, ON_MACVLAN), `configure ${name}`);
    tolerating(["EROFS", "EACCES", "EPERM", "ENOENT"], () => writeFileSync(acceptRa(name), "0"));
    if (family === 4) this.#quieten(parent);
    return index;
  }

  /** Netlink cannot switch that off, and /proc/sys is read-only in a pod. */
  heedsRouters(name: string): boolean {
    return tolerating(["ENOENT", "EACCES"], () => readFileSync(acceptRa(name), "utf8").trim() !== "0") ?? false;
  }

  setUp(index: number, up: boolean): void {
    tolerating(["ENODEV"], () => this.#do(setUpRequest(index, up), `set link ${index} ${up ? "up" : "down"}`));
  }

  remove(index: number): void {
    tolerating(["ENODEV"], () => this.#do(removeLinkRequest(index), `remove link ${index}`));
  }

  /** Removes the others that we made, and gives their parents their settings back. */
  keepOnly(names: readonly string[]): void {
    for (const [name, { index }] of this.#made) {
      if (names.includes(name)) continue;
      this.remove(index);
      this.#made.delete(name);
    }
    for (const [index, settings] of this.#before) {
      if ([...this.#made.values()].some(({ parent, family }) => parent === index && family === 4)) continue;
      tolerating(["ENODEV"], () => this.#do(setIpv4Request(index, settings), `configure link ${index}`));
      this.#before.delete(index);
    }
  }

  #quieten(parent: number): void {
    const unset = (body: Buffer): (keyof typeof ON_PARENT)[] =>
      (["arp_ignore", "arp_announce"] as const).filter((name) => readIpv4Setting(body, name) === 0);
    const attempt = { action: `read link ${parent}` };
    const names = this.#client.query(linksRequest(parent), attempt, (bodies) => Array.from(bodies, unset).flat());
    if (names.length === 0) return;
    this.#before.set(parent, Object.fromEntries(names.map((name) => [name, 0])));
    const settings = Object.fromEntries(names.map((name) => [name, ON_PARENT[name]]));
    this.#do(setIpv4Request(parent, settings), `configure link ${parent}`);
  }

  #do(request: NetlinkRequest, action: string): void {
    this.#client.command(request, { action, needs: "NET_ADMIN" });
  }
}

function acceptRa(name: string): string {
  return `/proc/sys/net/ipv6/conf/${name}/accept_ra`;
}
