import { type Ip, parseIp, rangeOf } from "../base/address.ts";
import { accept, quote, refuse } from "./report.ts";
import type { Setting } from "./schema.ts";
import { boolean, choice, duration, integer, listOf, name, path, type ValueType } from "./values/basic.ts";

/** IPv6 members speak from link-local addresses. */
const members = listOf<Ip>({
  placeholder: "address",
  parse(text) {
    const ip = parseIp(text);
    const isFit = ip && !["unspecified", "loopback", "multicast", "broadcast", "ipv4Mapped"].includes(rangeOf(ip));
    return isFit ? accept(ip) : refuse(`${quote(text)} is not a host's address`, "Give a member's own address.");
  },
} satisfies ValueType<Ip>);

/** The part of the schema for `--election vrrp`. */
export const VRRP = {
  "keepalived-conf": {
    group: "VRRP",
    type: path,
    help: "Run the VRRP instances of this keepalived.conf, in place of --vip and the --vrrp settings. SIGHUP reads it again",
  },
  "keepalived-id": {
    group: "VRRP",
    type: name(253),
    otherwise: "the host name up to its first dot",
    help: "What the @ conditions of that file are matched against",
  },
  "vrrp-id": { group: "VRRP", type: integer("number", 1, 255), help: "The group's VRID, the same on every member" },
  "vrrp-priority": {
    group: "VRRP",
    type: integer("number", 1, 255),
    default: "100",
    help: "The member with the highest priority is the master",
  },
  "vrrp-version": {
    group: "VRRP",
    type: integer("number", 2, 3),
    otherwise: "2 for IPv4 at whole seconds, as in keepalived, else 3",
    help: "The version over IPv4. IPv6 always uses 3",
  },
  "vrrp-interval": {
    group: "VRRP",
    type: duration("10ms", "255s"),
    default: "1s",
    help: "How often the master sends an advert. A dead one is replaced after three to four",
  },
  "vrrp-preempt": {
    group: "VRRP",
    type: boolean,
    default: "true",
    help: "Take the VIP from a master of lower priority. --vrrp-preempt=false leaves it there",
  },
  "vrrp-preempt-delay": {
    group: "VRRP",
    type: duration("0s", "1000s"),
    default: "0s",
    help: "How long to wait before that",
  },
  "vrrp-peer": {
    group: "VRRP",
    type: members,
    help: "Send adverts by unicast to these members. The list may include this one",
  },
  "vrrp-source": {
    group: "VRRP",
    type: members,
    otherwise: "the link's first address, or its link-local one for IPv6 multicast",
    help: "The address that adverts come from",
  },
  "vrrp-password-file": {
    group: "VRRP",
    type: path,
    help: "A file with keepalived's auth_pass, which version 2 sends in the clear",
  },
  "vrrp-virtual-mac": {
    group: "VRRP",
    type: boolean,
    default: "false",
    help: "Answer for the VIP with the group's virtual MAC, as routers and FRR do",
  },
  "vrrp-checksum": {
    group: "VRRP",
    type: choice("form", ["pseudo-header", "plain"]),
    default: "pseudo-header",
    help: "The checksum of version 3 over IPv4: that of keepalived and FRR, or that of RFC 9568 and most routers",
  },
  "vrrp-witness": {
    group: "VRRP",
    type: boolean,
    default: "true",
    help: "Take no address while another host answers for it. Use --vrrp-witness=false where the network itself answers, as in a cloud",
  },
} as const satisfies Record<string, Setting>;
