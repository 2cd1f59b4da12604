// The link that carries a virtual MAC, and the IPv4 settings that it needs, in the layouts of linux/if_link.h.

import { type Mac, macToBytes } from "../base/address.ts";
import {
  ADDRESS_FAMILY,
  decodeAttributes,
  encodeAttribute,
  encodeUint32,
  inside,
  type NetlinkRequest,
  nest,
  readUint32,
} from "./netlink.ts";
import { addLinkRequest, changeLinkRequest, LINK_HEADER_BYTES } from "./rtnetlink-link.ts";

const IFLA = { address: 1, parent: 5, info: 18, families: 26, group: 27 } as const;
const INFO = { kind: 1, data: 2 } as const;
const MACVLAN_MODE = 1;
/** In private mode the parent would not hear another master, whose frames come from the macvlan's own MAC. */
const MODE_VEPA = 2;
const INET_CONF = 1;
const INET6_ADDR_GEN_MODE = 8;
const ADDR_GEN_NONE = 1;
const SETTING = { rp_filter: 8, arp_announce: 18, arp_ignore: 19 } as const;

/** The upper half of the group of each macvlan that buoy makes. The lower has a bit for each of `ON_PARENT`. */
const BUOY_GROUP = 0xb1;
const ON_PARENT = ["arp_ignore", "arp_announce"] as const;

export type ParentSetting = (typeof ON_PARENT)[number];
export type Ipv4Settings = Partial<Record<keyof typeof SETTING, number>>;

/** `raised` are the parent's settings that go back to 0 after it. They are noted on the link, to outlast a killed daemon. */
export function addMacvlanRequest(
  name: string,
  parent: number,
  mac: Mac,
  raised: readonly ParentSetting[],
): NetlinkRequest {
  const bits = ON_PARENT.reduce((sum, each, bit) => sum | (Number(raised.includes(each)) << bit), 0);
  const mode = nest(INFO.data, encodeAttribute(MACVLAN_MODE, encodeUint32(MODE_VEPA)));
  return addLinkRequest(
    name,
    encodeAttribute(IFLA.parent, encodeUint32(parent)),
    encodeAttribute(IFLA.address, macToBytes(mac)),
    encodeAttribute(IFLA.group, encodeUint32((BUOY_GROUP << 16) | bits)),
    nest(IFLA.info, encodeAttribute(INFO.kind, Buffer.from("macvlan")), mode),
  );
}

/** From the answer to a `linksRequest`. Undefined unless the link has buoy's mark. */
export function readRaised(body: Buffer): ParentSetting[] | undefined {
  const attributes = decodeAttributes(body, LINK_HEADER_BYTES);
  const group = (attributes.ok && readUint32(attributes.packet, IFLA.group)) || 0;
  return group >>> 16 === BUOY_GROUP ? ON_PARENT.filter((_, bit) => (group >> bit) & 1) : undefined;
}

/** Every member would make the same link-local address from the virtual MAC. */
export function noLinkLocalRequest(index: number): NetlinkRequest {
  const mode = encodeAttribute(INET6_ADDR_GEN_MODE, Buffer.of(ADDR_GEN_NONE));
  return changeLinkRequest(index, nest(IFLA.families, nest(ADDRESS_FAMILY[6], mode)));
}

/** Unlike /proc/sys, this works where that is mounted read-only. */
export function setIpv4Request(index: number, settings: Ipv4Settings): NetlinkRequest {
  const values = Object.entries(settings).map(([name, value]) =>
    encodeAttribute(SETTING[name as keyof Ipv4Settings], encodeUint32(value)),
  );
  return changeLinkRequest(index, nest(IFLA.families, nest(ADDRESS_FAMILY[4], nest(INET_CONF, ...values))));
}

/** From the answer to a `linksRequest`. Undefined if it is not there. */
export function readIpv4Setting(body: Buffer, name: keyof Ipv4Settings): number | undefined {
  const link = decodeAttributes(body, LINK_HEADER_BYTES);
  const ipv4 = link.ok ? inside(inside(link.packet, IFLA.families), ADDRESS_FAMILY[4]) : undefined;
  // The kernel is told them as attributes, and reports them as an array.
  return ipv4 && readUint32(ipv4, INET_CONF, 4 * (SETTING[name] - 1));
}
