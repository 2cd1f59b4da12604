// What the kernel says about routed addresses. Nothing here sends a packet.
import { type Ip, parseIp, rangeOf } from "../../base/address.ts";
import { ROUTING } from "../../config/schema-routing.ts";
import { sourceFor } from "../../linux/source-address.ts";
import { BFD_PORT } from "../../proto/bfd/packet.ts";
import type { HostRouting } from "../model/live.ts";
import type { Model } from "../model/model.ts";
import { sessionsOf } from "../model/ways.ts";
import { contentOf } from "./host-files.ts";

const MAX_PEERS = 64;
const MAX_TABLES = 8;
const USUAL_TABLE = { id: Number(ROUTING["route-table"].default), protocol: Number(ROUTING["route-protocol"].default) };

async function unroutedPeers(model: Model): Promise<Ip[]> {
  // A session that is bound to a link or a VRF goes by other routes.
  const peers = sessionsOf(model).flatMap(({ program, peerAddress, vrf }) =>
    program === "buoy" && !vrf ? (parseIp(peerAddress.value ?? "") ?? []) : [],
  );
  const unrouted: Ip[] = [];
  for (const peer of [...new Set(peers)].slice(0, MAX_PEERS))
    if (rangeOf(peer) !== "linkLocal" && !(await sourceFor(peer))) unrouted.push(peer);
  return unrouted;
}

function takenBfdPorts(): number[] {
  const sockets = ["udp", "udp6"].map((name) => contentOf(`/proc/self/net/${name}`) ?? "").join("");
  const bound = Array.from(sockets.matchAll(/^ *\d+: [0-9A-F]+:([0-9A-F]{4}) /gm), ([, hex = ""]) =>
    Number.parseInt(hex, 16),
  );
  return [BFD_PORT.singleHop, BFD_PORT.multihop].filter((port) => bound.includes(port));
}

async function routesTo(vips: readonly Ip[], model: Model): Promise<HostRouting["tableRoutes"]> {
  if (vips.length === 0) return [];
  const { openRouteTable } = await import("../../linux/route-table.ts");
  const owners = [USUAL_TABLE, ...model.all("announcers").flatMap(({ table }) => table ?? [])];
  const distinct = new Map(owners.map((owner) => [`${owner.id} ${owner.protocol}`, owner]));
  return [...distinct.values()].slice(0, MAX_TABLES).flatMap(({ id, protocol }) => {
    const table = openRouteTable({ id, protocol });
    try {
      return table.list().flatMap(({ ip }) => (vips.includes(ip) ? { ip, table: id, protocol } : []));
    } finally {
      table.close();
    }
  });
}

export async function readRouting(vips: readonly Ip[], model: Model): Promise<HostRouting> {
  return { unrouted: await unroutedPeers(model), bfdPorts: takenBfdPorts(), tableRoutes: await routesTo(vips, model) };
}
