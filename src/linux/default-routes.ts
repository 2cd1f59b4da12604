// The kernel cannot filter a dump by prefix, and a node that speaks BGP may have a million routes.
import { codeOf } from "../base/errors.ts";
import type { DefaultRoute } from "../base/network.ts";
import { ADDRESS_FAMILY } from "../proto/netlink.ts";
import {
  decodeDefaultRoutes,
  ipv6DefaultLookupRequest,
  isPastIpv4Defaults,
  ROUTE_OFFSET,
  routesRequest,
} from "../proto/rtnetlink-route.ts";
import { type Attempt, tolerating } from "./errors.ts";
import type { NetlinkClient } from "./netlink-client.ts";
import { fromKernel } from "./netlink-socket.ts";

const ATTEMPT: Attempt = { action: "list the default routes" };
/** A few milliseconds' worth. */
const SMALL_TABLE_ROUTES = 1000;
/** A namespace has no main table until its first route. */
const NO_TABLE = ["ENOENT"];

export function listDefaultRoutes(client: NetlinkClient): DefaultRoute[] {
  const ipv4 = tolerating(NO_TABLE, () => dumpIpv4(client));
  const ipv6 = tolerating(
    NO_TABLE,
    () => dumpIpv6(client, SMALL_TABLE_ROUTES) ?? lookUpIpv6(client) ?? dumpIpv6(client, Number.POSITIVE_INFINITY),
  );
  return [...(ipv4 ?? []), ...(ipv6 ?? [])].sort((a, b) => a.metric - b.metric);
}

/** IPv4's defaults come first, so the rest of the table is left unread. */
function dumpIpv4(client: NetlinkClient): DefaultRoute[] {
  return client.query(routesRequest(4), ATTEMPT, (bodies) => {
    const routes: DefaultRoute[] = [];
    for (const body of bodies) {
      if (isPastIpv4Defaults(body)) break;
      routes.push(...fromKernel(decodeDefaultRoutes(body)));
    }
    return routes;
  });
}

/** IPv6's defaults come last. Undefined if the table has more than `limit` routes. */
function dumpIpv6(client: NetlinkClient, limit: number): DefaultRoute[] | undefined {
  return client.query(routesRequest(6), ATTEMPT, (bodies) => {
    const routes: DefaultRoute[] = [];
    let seen = 0;
    for (const body of bodies) {
      // A kernel without IPv6 answers with the routes of the families that it has.
      if (body[ROUTE_OFFSET.family] !== ADDRESS_FAMILY[6]) break;
      if (++seen > limit) return undefined;
      routes.push(...fromKernel(decodeDefaultRoutes(body)));
    }
    return routes;
  });
}

/** Finds only the default that is in use. Undefined if a rule or another route gets in the way. */
function lookUpIpv6(client: NetlinkClient): DefaultRoute[] | undefined {
  try {
    const routes = client.query(ipv6DefaultLookupRequest(), ATTEMPT, (bodies) =>
      Array.from(bodies, (body) => fromKernel(decodeDefaultRoutes(body))).flat(),
    );
    return routes.length > 0 ? routes : undefined;
  } catch (error) {
    const code = codeOf(error);
    if (code === undefined) throw error;
    return code === "ENETUNREACH" ? [] : undefined;
  }
}
