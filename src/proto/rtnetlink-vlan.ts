// 802.1Q links, and what any link is stacked on, in the layouts of linux/if_link.h.
import type { Link } from "../base/network.ts";
import { type Decoded, decoded } from "./decoded.ts";
import {
  decodeAttributes,
  encodeAttribute,
  encodeUint32,
  type NetlinkRequest,
  NLM_F_ACK,
  NLM_F_CREATE,
  readUint32,
} from "./netlink.ts";
import { decodeLink } from "./rtnetlink.ts";

const RTM = { newLink: 16, delLink: 17 } as const;
const HEADER_BYTES = 16;
const IFLA = { name: 3, link: 5, info: 18, group: 27, linkNamespace: 37 } as const;
const INFO = { kind: 1, data: 2 } as const;
const IFLA_VLAN_ID = 1;
const IFF_UP = 0x1;
const NLM_F_EXCL = 0x200;
/** The upper half of the group of each link that buoy makes. A group, unlike an alias, is set as the link is made. */
const BUOY_GROUP = 0xb0;

export interface StackedLink extends Link {
  /** The link of this namespace that it sits on, or a veth's other end. */
  readonly parent: number | undefined;
  /** Which daemon made it, if it is a VLAN link of buoy's. */
  readonly maker: number | undefined;
}

export function decodeStackedLink(body: Buffer): Decoded<StackedLink> {
  const [link, attributes] = [decodeLink(body), decodeAttributes(body, HEADER_BYTES)];
  if (!link.ok) return link;
  if (!attributes.ok) return attributes;
  const group = readUint32(attributes.packet, IFLA.group) ?? 0;
  return decoded({
    ...link.packet,
    parent: attributes.packet.has(IFLA.linkNamespace) ? undefined : readUint32(attributes.packet, IFLA.link),
    maker: link.packet.kind === "vlan" && group >>> 16 === BUOY_GROUP ? group & 0xffff : undefined,
  });
}

const header = (index: number, flags: number): Buffer => encodeUint32(0, index, flags, flags);

/** It is made down, and never replaces a link of that name. `maker` has 16 bits. */
export function addVlanRequest(name: string, parent: number, tag: number, maker: number): NetlinkRequest {
  const id = encodeAttribute(IFLA_VLAN_ID, encodeUint32(tag).subarray(0, 2));
  const info = Buffer.concat([encodeAttribute(INFO.kind, Buffer.from("vlan")), encodeAttribute(INFO.data, id)]);
  const body = Buffer.concat([
    header(0, 0),
    encodeAttribute(IFLA.link, encodeUint32(parent)),
    encodeAttribute(IFLA.name, Buffer.from(`${name}\0`)),
    encodeAttribute(IFLA.group, encodeUint32((BUOY_GROUP << 16) | maker)),
    encodeAttribute(IFLA.info, info),
  ]);
  return { type: RTM.newLink, flags: NLM_F_ACK | NLM_F_CREATE | NLM_F_EXCL, body };
}

export function raiseLinkRequest(index: number): NetlinkRequest {
  return { type: RTM.newLink, flags: NLM_F_ACK, body: header(index, IFF_UP) };
}

export function removeLinkRequest(index: number): NetlinkRequest {
  return { type: RTM.delLink, flags: NLM_F_ACK, body: header(index, 0) };
}
