// Making, changing and removing a link of any kind, in the layouts of linux/if_link.h.
import { encodeAttribute, encodeUint32, type NetlinkRequest, NLM_F_ACK, NLM_F_CREATE_NEW } from "./netlink.ts";

export const RTM_NEWLINK = 16;
export const RTM_DELLINK = 17;
export const LINK_HEADER_BYTES = 16;

const IFLA_IFNAME = 3;
const IFF_UP = 1;

/** Without `up`, the link stays as it is. */
function header(index: number, up?: boolean): Buffer {
  return encodeUint32(0, index, up ? IFF_UP : 0, up === undefined ? 0 : IFF_UP);
}

/** It is made down, and fails with EEXIST rather than change a link of that name. */
export function addLinkRequest(name: string, ...attributes: Buffer[]): NetlinkRequest {
  const body = Buffer.concat([header(0), encodeAttribute(IFLA_IFNAME, Buffer.from(`${name}\0`)), ...attributes]);
  return { type: RTM_NEWLINK, flags: NLM_F_ACK | NLM_F_CREATE_NEW, body };
}

export function changeLinkRequest(index: number, ...attributes: Buffer[]): NetlinkRequest {
  return { type: RTM_NEWLINK, flags: NLM_F_ACK, body: Buffer.concat([header(index), ...attributes]) };
}

export function setUpRequest(index: number, up: boolean, ...attributes: Buffer[]): NetlinkRequest {
  return { type: RTM_NEWLINK, flags: NLM_F_ACK, body: Buffer.concat([header(index, up), ...attributes]) };
}

export function removeLinkRequest(index: number): NetlinkRequest {
  return { type: RTM_DELLINK, flags: NLM_F_ACK, body: header(index) };
}
