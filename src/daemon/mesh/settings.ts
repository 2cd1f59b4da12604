import { findTunnel, isWireGuard } from "../../announce/mesh/tunnel.ts";
import { type Ip, inSubnet } from "../../base/address.ts";
import type { Log } from "../../base/log.ts";
import type { Link } from "../../base/network.ts";
import { ipFromNumber } from "../../base/range.ts";
import type { Settings } from "../../config/settings.ts";
import type { Rtnetlink } from "../../linux/rtnetlink.ts";
import { ownAddresses } from "../../plan/link.ts";
import { chooseTunnel } from "../../plan/mesh/site.ts";

export interface Fitted {
  readonly settings: Settings;
  /** The WireGuard links that carry the VIP and the Services, where one does. */
  readonly tunnels: { readonly vip: Link | undefined; readonly services: Link | undefined };
}

/** Neither ARP nor a route can steer WireGuard, so on such a link the mesh replaces whatever the settings ask for. */
export function fitToTunnels(given: Settings, netlink: Rtnetlink, log: Log): Fitted {
  const { services, routing, vips } = given;
  const vip = vipTunnel(given, netlink);
  const announces = services !== undefined && services.role !== "allocate";
  const tunnels = { vip, services: announces ? servicesTunnel(given, vip, netlink) : undefined };
  const tunnel = tunnels.vip ?? tunnels.services;
  if (!tunnel) return { settings: given, tunnels };

  const replaced = [tunnels.vip && routing.way, tunnels.services && services?.scope.way];
  const way = replaced.find((each) => each === "bgp" || each === "table");
  if (way) {
    const [what, variable] = way === "bgp" ? ["BGP", "bgp_enable"] : ["A routing table", "vip_routingtable"];
    log("warn", `${what} cannot steer ${tunnel.name}, a WireGuard link, so buoy moves its allowed IPs instead`, {
      fix: `Set ${variable} to false and vip_arp to true, or remove buoy's own settings for it. To route, name another --interface.`,
    });
  }
  const needsPeers =
    (vips.length > 0 && !tunnels.vip && routing.way === "bgp") ||
    (announces && !tunnels.services && services.scope.way === "bgp");
  const settings: Settings = {
    ...given,
    mesh: tunnels.vip && (given.mesh ?? given.meshOnTunnel),
    routing: {
      ...routing,
      ...(tunnels.vip && { way: "link" }),
      ...(!needsPeers && { peers: [], annotated: undefined }),
    },
    services: services && tunnels.services ? { ...services, scope: { ...services.scope, way: "mesh" } } : services,
  };
  return { settings, tunnels };
}

function vipTunnel({ mesh, meshOnTunnel, vips, interface: name }: Settings, netlink: Rtnetlink): Link | undefined {
  if (!mesh?.servers) {
    // A VIP on no subnet of this host goes where its servers are.
    const { servers } = meshOnTunnel ?? {};
    const own = servers ? ownAddresses(netlink.addresses(), vips) : [];
    const near = (ips: readonly Ip[]) => own.find(({ ip, prefix }) => ips.some((each) => inSubnet(each, ip, prefix)));
    const theirs = servers && !near(vips) ? near(servers) : undefined;
    return meshOnTunnel && findTunnel(name ?? (theirs && netlink.link(theirs.link)?.name), vips, netlink);
  }
  const network = { links: netlink.links(), addresses: netlink.addresses(), routes: [] };
  return chooseTunnel({ name, vips, servers: mesh.servers, isWireGuard }, network);
}

/** The link that is named, else that of the pools' subnet, else the VIP's, unless the Services have their own way. */
function servicesTunnel(settings: Settings, vip: Link | undefined, netlink: Rtnetlink): Link | undefined {
  const { services, routing, vips } = settings;
  const name = services?.link ?? settings.interface;
  const firsts = (services?.pools ?? []).flatMap(({ ranges }) =>
    ranges.map((each) => ipFromNumber(each.first, each.family)),
  );
  const isPlaced =
    name !== undefined ||
    ownAddresses(netlink.addresses(), vips).some(({ ip, prefix }) =>
      firsts.some((first) => inSubnet(first, ip, prefix)),
    );
  if (isPlaced) return findTunnel(name, firsts, netlink);
  return services?.scope.way === routing.way ? vip : undefined;
}
