// 802.1Q links, and what any link is stacked on, in the layouts of linux/if_link.h.

import type { Link } from "../base/network.ts";
import { type Decoded, decoded } from "./decoded.ts";
import { decodeAttributes, encodeAttribute, encodeUint32, type NetlinkRequest, readUint32 } from "./netlink.ts";
import { decodeLink } from "./rtnetlink.ts";
import { addLinkRequest, LINK_HEADER_BYTES } from "./rtnetlink-link.ts";

const IFLA = { link: 5, info: 18, group: 27, linkNamespace: 37 } as const;
const INFO = { kind: 1, data: 2 } as const;
const IFLA_VLAN_ID = 1;
/** The upper half of the group of each link that buoy makes. A group, unlike an alias, is set as the link is made. */
const BUOY_GROUP = 0xb0;

export interface StackedLink extends Link {
  /** The link of this namespace that it sits on, or a veth's other end. */
  readonly parent: number | undefined;
  /** Which daemon made it, if it is a VLAN link of buoy's. */
  readonly maker: number | undefined;
}

export function decodeStackedLink(body: Buffer): Decoded<StackedLink> {
  const [link, attributes] = [decodeLink(body), decodeAttributes(body, LINK_HEADER_BYTES)];
  if (!link.ok) return link;
  if (!attributes.ok) return attributes;
  const group = readUint32(attributes.packet, IFLA.group) ?? 0;
  return decoded({
    ...link.packet,
    parent: attributes.packet.has(IFLA.linkNamespace) ? undefined : readUint32(attributes.packet, IFLA.link),
    maker: link.packet.kind === "vlan" && group >>> 16 === BUOY_GROUP ? group & 0xffff : undefined,
  });
}

/** `maker` has 16 bits. */
export function addVlanRequest(name: string, parent: number, tag: number, maker: number): NetlinkRequest {
  const id = encodeAttribute(IFLA_VLAN_ID, encodeUint32(tag).subarray(0, 2));
  const info = Buffer.concat([encodeAttribute(INFO.kind, Buffer.from("vlan")), encodeAttribute(INFO.data, id)]);
  return addLinkRequest(
    name,
    encodeAttribute(IFLA.link, encodeUint32(parent)),
    encodeAttribute(IFLA.group, encodeUint32((BUOY_GROUP << 16) | maker)),
    encodeAttribute(IFLA.info, info),
  );
}
