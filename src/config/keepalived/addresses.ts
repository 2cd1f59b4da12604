// The lists of addresses in a vrrp_instance.
import { hostPrefix, type Ip, parseIp, rangeOf } from "../../base/address.ts";
import type { UnicastPeer, VirtualAddress } from "../../plan/vrrp/config.ts";
import { accept, type Parsed, quote, refuse } from "../report.ts";
import { number, type Scope } from "./scope.ts";
import type { Statement } from "./syntax.ts";

/** These say how an address looks, or what buoy does to every one. Each is followed by that many words. */
const IDLE_OPTIONS = new Map([
  ["label", 1],
  ["brd", 1],
  ["broadcast", 1],
  ["scope", 1],
  ["preferred_lft", 1],
  ["no_track", 0],
  ["nodad", 0],
  ["-nodad", 0],
]);

export function address(text: string): Parsed<Ip> {
  const ip = parseIp(text);
  if (ip === undefined) return refuse(`${quote(text)} is not an IP address`, "Give one such as 192.0.2.10.");
  const isUnfit = ["unspecified", "loopback", "multicast", "broadcast", "ipv4Mapped"].includes(rangeOf(ip));
  return isUnfit ? refuse(`${ip} is no host's address`, "Give a unicast address.") : accept(ip);
}

export function linkName(text: string): Parsed<string> {
  return /^[!-.0-9;-~]{1,15}$/.test(text) && !/^\.\.?$/.test(text)
    ? accept(text)
    : refuse(`${quote(text)} is not a link's name`, "Give the name that ip link shows, of at most 15 characters.");
}

function readAddress(scope: Scope, item: Statement): VirtualAddress | undefined {
  const take = <T>(parsed: Parsed<T>): T | undefined => scope.reading.report.take(scope.reading.at(item.line), parsed);
  const [head = "", ...length] = item.keyword.split("/");
  const ip = take(address(head));
  if (ip === undefined) return undefined;
  let prefix = length.length > 0 ? take(number(1, hostPrefix(ip))(length.join("/"))) : undefined;
  let link: string | undefined;
  for (const words = [...item.values]; words.length > 0; ) {
    const option = words.shift() ?? "";
    const skip = IDLE_OPTIONS.get(option);
    if (option === "dev") link = take(linkName(words.shift() ?? ""));
    else if (option === "noprefixroute") prefix = undefined;
    else if (skip === undefined) return scope.refuse(item, `the option ${quote(option)}`);
    else if (words.splice(0, skip)[0] !== "global")
      scope.warn(item, `its option ${option} has no effect under buoy`, "Remove it.");
  }
  return { ip, prefix: prefix ?? hostPrefix(ip), link };
}

export function readAddresses(scope: Scope, keyword: string): VirtualAddress[] {
  return scope.items(keyword).flatMap((item) => readAddress(scope, item) ?? []);
}

export function readPeers(scope: Scope): UnicastPeer[] {
  const peers = new Map<Ip, UnicastPeer>();
  for (const item of scope.items("unicast_peer")) {
    const take = <T>(parsed: Parsed<T>): T | undefined =>
      scope.reading.report.take(scope.reading.at(item.line), parsed);
    const ip = take(address(item.keyword));
    const ttl = { minTtl: 0, maxTtl: 255 };
    for (let at = 0; at < item.values.length; at += 2) {
      const [option = "", text = ""] = item.values.slice(at);
      if (option === "min_ttl" || option === "max_ttl")
        ttl[option === "min_ttl" ? "minTtl" : "maxTtl"] = take(number(0, 255)(text)) ?? 0;
      else scope.error(item, `${quote(option)} follows the address`, "Give one peer a line.");
    }
    if (ip) peers.set(ip, { ip, ...ttl });
  }
  return [...peers.values()];
}
