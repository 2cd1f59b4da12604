import { existsSync } from "node:fs";
import { type Ip, inSubnet } from "../../base/address.ts";
import { codeOf, messageOf, OperatorError } from "../../base/errors.ts";
import type { Link } from "../../base/network.ts";
import type { Rtnetlink } from "../../linux/rtnetlink.ts";
import { socketOf } from "../../linux/wireguard-socket.ts";
import { ownAddresses } from "../../plan/link.ts";
import type { Problem } from "../../plan/mesh/demand.ts";

/** WireGuard announces no change to its table. */
export const LOOK_EVERY_MS = 1000;

export function isWireGuard({ kind, name }: Link): boolean {
  return kind === "wireguard" || (kind === "tun" && existsSync(socketOf(name)));
}

/** The link that is named, or else the one whose subnet fits a hint best, if that link is WireGuard's. */
export function findTunnel(name: string | undefined, hints: readonly Ip[], netlink: Rtnetlink): Link | undefined {
  const links = netlink.links();
  if (name !== undefined) return links.find((link) => link.name === name && isWireGuard(link));
  const [best] = ownAddresses(netlink.addresses(), hints)
    .filter(({ ip, prefix }) => hints.some((hint) => inSubnet(hint, ip, prefix)))
    .sort((a, b) => b.prefix - a.prefix);
  return links.find((link) => link.index === best?.link && isWireGuard(link));
}

/** The link of that name now. `wg-quick` makes a new one each time. */
export function findAgain({ index, name }: Link, netlink: Rtnetlink): Link | undefined {
  const same = netlink.link(index);
  return same?.name === name ? same : netlink.links().find((each) => each.name === name);
}

export function linkProblem(name: string, exists: boolean): Problem {
  const fix = `Bring it up, as with: wg-quick up ${name}`;
  return { id: "link", message: `${name} is ${exists ? "down" : "gone"}`, fix };
}

/** A refusal by the kernel or by WireGuard is a state to report and retry. Anything else is our bug, and undefined. */
export function refusalOf(error: unknown, link: string): Problem | undefined {
  const known = error instanceof OperatorError;
  if (!known && codeOf(error) === undefined) return undefined;
  return { id: "refused", message: messageOf(error), fix: known ? error.fix : `Check the link with: wg show ${link}` };
}
