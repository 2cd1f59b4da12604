import type { Ip } from "../base/address.ts";
import {
  addHostRouteRequest,
  decodeWay,
  removeHostRouteRequest,
  type Way,
  wayRequest,
} from "../proto/rtnetlink-host-route.ts";
import { tolerating } from "./errors.ts";
import { createNetlinkClient } from "./netlink-client.ts";
import { fromKernel, NETLINK_ROUTE } from "./netlink-socket.ts";

export interface HostRoutes {
  /** Asks the kernel, so that every rule and table counts. */
  wayTo(address: Ip): Way;
  /** Leaves a route to that address alone if there is one. */
  add(link: number, address: Ip, prefix?: number): void;
  /** Removes only a route that buoy added. */
  remove(link: number, address: Ip): void;
  close(): void;
}

/** No route at all, and an unreachable, a blackhole and a prohibit route. */
const NO_WAY = ["ENETUNREACH", "EHOSTUNREACH", "EINVAL", "EACCES"];

export function openHostRoutes(): HostRoutes {
  const client = createNetlinkClient(NETLINK_ROUTE);
  const read = (bodies: Iterable<Buffer>): Way[] => Array.from(bodies, (body) => fromKernel(decodeWay(body)));
  return {
    wayTo: (address) =>
      tolerating(NO_WAY, () => client.query(wayRequest(address), { action: `look up ${address}` }, read)[0]) ?? "none",
    add(link: number, address: Ip, prefix?: number): void {
      const attempt = { action: `add a route to ${address}`, needs: "NET_ADMIN" } as const;
      tolerating(["EEXIST"], () => client.command(addHostRouteRequest(link, address, prefix), attempt));
    },
    remove(link: number, address: Ip): void {
      const attempt = { action: `remove the route to ${address}`, needs: "NET_ADMIN" } as const;
      tolerating(["ESRCH", "ENODEV"], () => client.command(removeHostRouteRequest(link, address), attempt));
    },
    close: client.close,
  };
}
