import { familyOf, hostPrefix, type Ip, inSubnet } from "../../base/address.ts";
import { codeOf, messageOf, OperatorError, UsageError } from "../../base/errors.ts";
import type { Address } from "../../base/network.ts";
import { openConnections } from "../../linux/connections.ts";
import { findProcess } from "../../linux/processes.ts";
import type { Rtnetlink } from "../../linux/rtnetlink.ts";
import { findRoutedLeftovers } from "../../plan/leftover.ts";
import { ownAddresses } from "../../plan/link.ts";
import type { Problem } from "../../plan/services/types.ts";
import { isFenced } from "../../proto/rtnetlink.ts";

/** The first link of every network namespace. */
const LOOPBACK = 1;

/** The leftovers. Throws a UsageError if a VIP is the gateway, or is on the host and cannot be shown to be one. */
export function surveyLoopback(
  netlink: Rtnetlink,
  vips: readonly Ip[],
  prefixes: readonly number[],
): readonly Address[] {
  const network = { links: netlink.links(), addresses: netlink.addresses(), routes: netlink.defaultRoutes() };
  const running = (): string | undefined => findProcess(["kube-vip", "keepalived"]);
  const gateway = vips.find((vip) => network.routes.some(({ gateway }) => gateway === vip));
  if (gateway) throw new UsageError(`${gateway} is this host's gateway`, { fix: "Choose a VIP that nothing uses." });
  return findRoutedLeftovers(vips, { ...network, prefixes, running });
}

/** A routed VIP on this host. It is on lo, where neither the kubelet nor the choice of a source address looks. */
export class Loopback {
  readonly leftovers: readonly Address[];
  /** Why the last `hold` failed. */
  problem: Problem | undefined;
  /** The node's own addresses. */
  own: readonly Address[] = [];
  readonly #netlink: Rtnetlink;
  readonly #vips: readonly Ip[];
  readonly #connections = openConnections();
  #fence = { seconds: 0, at: Number.NEGATIVE_INFINITY };

  constructor(netlink: Rtnetlink, vips: readonly Ip[], prefixes: readonly number[]) {
    this.#netlink = netlink;
    this.#vips = vips;
    this.leftovers = surveyLoopback(netlink, vips, prefixes);
    this.readOwn();
  }

  get warnings(): Problem[] {
    return this.#vips.flatMap((vip) => {
      const near = this.own.find(({ ip, prefix }) => inSubnet(vip, ip, prefix));
      if (!near) return [];
      return {
        id: `on-link-ipv${familyOf(vip)}`,
        message: `${vip} is on this node's subnet ${near.ip}/${near.prefix}, whose hosts ask for it on the link and follow no route`,
        fix: "Choose a VIP outside every link's subnet, or use --announce link.",
      };
    });
  }

  readOwn(): void {
    this.own = ownAddresses(this.#netlink.addresses(), this.#vips);
  }

  /** Puts the VIPs there, or extends them if that is due. False if the kernel refused. */
  hold(seconds: number): boolean {
    try {
      const present = this.#present();
      const isDue = seconds !== this.#fence.seconds || performance.now() - this.#fence.at > (seconds * 1000) / 4;
      for (const vip of this.#vips)
        if (isDue || !present.some(({ ip }) => ip === vip)) this.#netlink.putFenced(LOOPBACK, vip, seconds, "host");
      if (isDue) this.#fence = { seconds, at: performance.now() };
      this.problem = undefined;
    } catch (error) {
      if (!(error instanceof OperatorError) && codeOf(error) === undefined) throw error;
      const fix = error instanceof OperatorError ? error.fix : "See that lo is up, and has the VIP's family.";
      this.problem = { id: "refused", message: messageOf(error), fix };
    }
    return this.problem === undefined;
  }

  /** Moves what an earlier process left to lo, under a fence, with no moment at which the host lacks it. */
  adopt(seconds: number): void {
    if (this.leftovers.length === 0 || !this.hold(seconds)) return;
    for (const { link, ip, prefix } of this.leftovers)
      if (link !== LOOPBACK || prefix !== hostPrefix(ip)) this.#netlink.remove(link, ip, prefix);
  }

  /** The next server knows none of these connections, and IPv4 cannot send a reset from an address that is gone. */
  release(): void {
    const present = this.#present();
    this.#fence = { seconds: 0, at: Number.NEGATIVE_INFINITY };
    if (present.length === 0) return;
    try {
      this.#connections.reset(this.#vips);
    } catch (error) {
      // The next server resets them instead, when they next send.
      if (codeOf(error) === undefined) throw error;
    }
    for (const { ip, prefix } of present) this.#netlink.remove(LOOPBACK, ip, prefix);
  }

  close(): void {
    this.#connections.close();
  }

  #present(): Address[] {
    return this.#netlink.addresses(LOOPBACK).filter((each) => this.#vips.includes(each.ip) && isFenced(each));
  }
}
