import { linksRequest } from "../proto/rtnetlink.ts";
import { removeLinkRequest, setUpRequest } from "../proto/rtnetlink-link.ts";
import { addVlanRequest, decodeStackedLink, type StackedLink } from "../proto/rtnetlink-vlan.ts";
import { type Attempt, tolerating } from "./errors.ts";
import { createNetlinkClient } from "./netlink-client.ts";
import { fromKernel, NETLINK_ROUTE } from "./netlink-socket.ts";

export interface Vlans {
  /** Of every kind. */
  links(): StackedLink[];
  add(name: string, parent: number, tag: number, maker: number): void;
  raise(link: StackedLink): void;
  /** Its addresses and routes go with it. */
  remove(link: StackedLink): void;
  close(): void;
}

const to = (action: string): Attempt => ({ action, needs: "NET_ADMIN" });

export function openVlans(): Vlans {
  const client = createNetlinkClient(NETLINK_ROUTE);
  return {
    links: () =>
      client.query(linksRequest(), { action: "list the links" }, (bodies) =>
        Array.from(bodies, (body) => fromKernel(decodeStackedLink(body))),
      ),
    add: (name, parent, tag, maker) =>
      client.command(addVlanRequest(name, parent, tag, maker), to(`make the VLAN link ${name}`)),
    raise: ({ index, name }) => client.command(setUpRequest(index, true), to(`bring ${name} up`)),
    remove: ({ index, name }) =>
      tolerating(["ENODEV"], () => client.command(removeLinkRequest(index), to(`remove the link ${name}`))),
    close: client.close,
  };
}
