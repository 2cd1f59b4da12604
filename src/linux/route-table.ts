import type { Ip } from "../base/address.ts";
import {
  addTableRouteRequest,
  decodeTableRoute,
  type Owner,
  type RouteType,
  removeTableRouteRequest,
  type TableRoute,
  tableRequest,
} from "../proto/rtnetlink-table.ts";
import { tolerating } from "./errors.ts";
import { createNetlinkClient } from "./netlink-client.ts";
import { fromKernel, NETLINK_ROUTE } from "./netlink-socket.ts";

/** The routes of one table that have one protocol number. No other can be seen or changed through it. */
export interface RouteTable {
  list(): TableRoute[];
  /** Throws EEXIST if the table has a route there. */
  add(address: Ip, type: RouteType, link: number): void;
  remove(route: TableRoute): void;
  close(): void;
}

export function openRouteTable(owner: Owner): RouteTable {
  const client = createNetlinkClient(NETLINK_ROUTE);
  const where = `table ${owner.id}`;
  const dump = (family: 4 | 6): TableRoute[] =>
    client.query(tableRequest(family, owner), { action: `list ${where}` }, (bodies) =>
      Array.from(bodies, (body) => fromKernel(decodeTableRoute(body, owner)) ?? []).flat(),
    );
  return {
    // A table does not exist until its first route.
    list: () => ([4, 6] as const).flatMap((family) => tolerating(["ENOENT"], () => dump(family)) ?? []),
    add(address: Ip, type: RouteType, link: number): void {
      const attempt = { action: `add a route to ${address} to ${where}`, needs: "NET_ADMIN" } as const;
      client.command(addTableRouteRequest(owner, address, type, link), attempt);
    },
    remove(route: TableRoute): void {
      const attempt = { action: `remove the route to ${route.ip} from ${where}`, needs: "NET_ADMIN" } as const;
      tolerating(["ESRCH", "ENOENT"], () => client.command(removeTableRouteRequest(owner, route), attempt));
    },
    close: client.close,
  };
}
