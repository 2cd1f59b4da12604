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
  type ParentSetting,
  readIpv4Setting,
  readRaised,
  setIpv4Request,
} from "../proto/rtnetlink-macvlan.ts";
import { decodeStackedLink } from "../proto/rtnetlink-vlan.ts";
import { tolerating } from "./errors.ts";
import { createNetlinkClient } from "./netlink-client.ts";
import { fromKernel, NETLINK_ROUTE } from "./netlink-socket.ts";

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

export interface Macvlan {
  readonly index: number;
  readonly name: string;
  readonly parent: number | undefined;
  /** The parent's settings that were 0 before buoy came. */
  readonly raised: readonly ParentSetting[];
}

const ipv6Setting = (link: string, name: string): string => `/proc/sys/net/ipv6/conf/${link}/${name}`;

export class VirtualLinks {
  readonly #client = createNetlinkClient(NETLINK_ROUTE);
  readonly #made = new Map<string, VirtualLink & Macvlan>();

  /** Those that any buoy on this host has made. */
  marked(): Macvlan[] {
    return this.#client.query(linksRequest(), { action: "list the links" }, (bodies) =>
      Array.from(bodies, (body): Macvlan[] => {
        const [{ index, name, parent, kind }, raised] = [fromKernel(decodeStackedLink(body)), readRaised(body)];
        return raised && kind === "macvlan" ? [{ index, name, parent, raised }] : [];
      }).flat(),
    );
  }

  /** Returns its index. A new one is down. One of that name and MAC that we did not make is a leftover, and goes. */
  ensure(wanted: VirtualLink, links: readonly Link[]): number {
    const { name, parent, mac, family } = wanted;
    const found = links.find((link) => link.name === name);
    const made = this.#made.get(name);
    if (made && found?.index === made.index && made.parent === parent && made.mac === mac) return made.index;
    if (made) this.remove(made);
    if (found?.kind === "macvlan" && found.mac === mac)
      this.remove(this.marked().find(({ index }) => index === found.index) ?? { ...found, parent, raised: [] });
    const raised = family === 4 ? [...new Set([...this.#raisedOn(parent), ...this.#unsetOn(parent)])] : [];
    this.#do(addMacvlanRequest(name, parent, mac, raised), `create the macvlan ${name}`);
    const index = this.marked().find((link) => link.name === name)?.index ?? 0;
    this.#made.set(name, { ...wanted, index, raised });
    tolerating(["EAFNOSUPPORT"], () => this.#do(noLinkLocalRequest(index), `configure ${name}`));
    this.#configure(index, ON_MACVLAN);
    tolerating(["EROFS", "EACCES", "EPERM", "ENOENT"], () => writeFileSync(ipv6Setting(name, "accept_ra"), "0"));
    this.#configure(parent, Object.fromEntries(raised.map((each) => [each, ON_PARENT[each]])));
    return index;
  }

  /** Netlink cannot switch that off, and /proc/sys is read-only in a pod. A link that forwards needs a 2 for it. */
  heedsRouters(name: string): boolean {
    const read = (setting: string): number =>
      Number(tolerating(["ENOENT", "EACCES"], () => readFileSync(ipv6Setting(name, setting), "utf8")) ?? 0);
    return read("accept_ra") > (read("forwarding") > 0 ? 1 : 0);
  }

  setUp(index: number, up: boolean): void {
    tolerating(["ENODEV"], () => this.#do(setUpRequest(index, up), `set link ${index} ${up ? "up" : "down"}`));
  }

  /** The last one on a parent gives that its settings back. */
  remove({ index, name, parent, raised }: Macvlan): void {
    tolerating(["ENODEV"], () => this.#do(removeLinkRequest(index), `remove the macvlan ${name}`));
    if (parent === undefined || raised.length === 0) return;
    const needed = this.#raisedOn(parent);
    this.#configure(
      parent,
      Object.fromEntries(raised.filter((each) => !needed.includes(each)).map((each) => [each, 0])),
    );
  }

  /** Removes the others that we made. */
  keepOnly(names: readonly string[]): void {
    for (const [name, made] of this.#made) {
      if (names.includes(name)) continue;
      this.remove(made);
      this.#made.delete(name);
    }
  }

  #raisedOn(parent: number): ParentSetting[] {
    return this.marked().flatMap((each) => (each.parent === parent ? each.raised : []));
  }

  #unsetOn(parent: number): ParentSetting[] {
    const unset = (body: Buffer): ParentSetting[] =>
      (["arp_ignore", "arp_announce"] as const).filter((name) => readIpv4Setting(body, name) === 0);
    const attempt = { action: `read link ${parent}` };
    return this.#client.query(linksRequest(parent), attempt, (bodies) => Array.from(bodies, unset).flat());
  }

  #configure(index: number, settings: Ipv4Settings): void {
    if (Object.keys(settings).length > 0)
      tolerating(["ENODEV"], () => this.#do(setIpv4Request(index, settings), `configure link ${index}`));
  }

  #do(request: NetlinkRequest, action: string): void {
    this.#client.command(request, { action, needs: "NET_ADMIN" });
  }
}
