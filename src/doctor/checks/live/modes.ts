// Whether this host has what buoy's mode needs.
import { familyOf, hostPrefix } from "../../../base/address.ts";
import type { Host } from "../../model/live.ts";
import { onHost, ownAddressesOf, ROUTING_DAEMONS } from "../../model/membership.ts";
import type { Model } from "../../model/model.ts";
import { spell } from "../../model/setting.ts";
import type { Check, Fault } from "../check.ts";
import { type Duty, dutiesOf } from "./duties.ts";

/** Whether buoy keeps routes in a table here, or is set to. */
export function exportsTable(host: Host, model: Model): boolean {
  return (
    [...host.statuses, ...host.routed].some(({ decidedBy }) => decidedBy === "table") ||
    dutiesOf(model).some(
      (duty) =>
        duty.host === host && duty.isCertain && duty.announcer?.program === "buoy" && duty.methods.includes("table"),
    )
  );
}

type Misfit = Omit<Fault, "about"> | undefined;

function meshWithoutTunnel({ host, announcer, named, link, isCertain }: Duty): Misfit {
  const servers = announcer?.methods.find(({ value }) => value === "mesh");
  // A userspace WireGuard is a tun. A link that is named and missing has a check of its own.
  const tunnels = host.links.filter(({ kind }) => kind === "wireguard" || kind === "tun");
  const [tunnel] = tunnels;
  if (!servers || (named ? !link || tunnels.includes(link) : tunnel)) return undefined;
  return {
    severity: isCertain ? "error" : "warning",
    at: (named ?? servers).at,
    message: `${servers.knob.name} is for a WireGuard mesh, but ${named ? `${named.value} is no WireGuard link on this host` : "this host has no WireGuard link"}.`,
    fix:
      tunnel && named
        ? `Set ${spell(named, tunnel.name)}.`
        : `Bring the tunnel up first. If the nodes share a link instead, remove ${servers.knob.name}.`,
  };
}

/** Only for IPv4, since DHCPv6 gives a /128 on an ordinary link. */
function linkWithoutNeighbours({ host, usesArp, vips, named }: Duty, model: Model): Misfit {
  const vip = vips.find((each) => familyOf(each) === 4);
  const nameOf = (index: number): string | undefined => host.links.find((each) => each.index === index)?.name;
  const own = ownAddressesOf(host, model).filter(
    ({ ip, link }) => familyOf(ip) === 4 && (!named || nameOf(link) === named.value),
  );
  const [first] = own;
  if (!usesArp || !vip || !first || own.some(({ prefix }) => prefix < 32)) return undefined;
  return {
    severity: "warning",
    at: onHost(nameOf(first.link)),
    message: `buoy announces ${vip} by ARP, but this host has only ${first.ip}/32, so it seems to share no link with the other nodes.`,
    fix: "If a router joins the nodes, use --bgp-peer. If the network delivers only the addresses that it gave out, use a WireGuard mesh with --servers.",
  };
}

const misfit: Check = {
  id: "mode-does-not-fit-host",
  title: "buoy's mode does not fit this host's network",
  explanation:
    "A mesh needs a WireGuard link. The link mode needs neighbours, which a host with nothing but a /32 seldom has: every packet goes through its router, as at many hosting providers.",
  hides: ["address-unanswered", "address-off-subnet"],
  find: (model) =>
    dutiesOf(model).flatMap((duty) => {
      const fault =
        duty.announcer?.program === "buoy" && (meshWithoutTunnel(duty) ?? linkWithoutNeighbours(duty, model));
      return fault ? { ...fault, about: duty.vips } : [];
    }),
};

const notExported: Check = {
  id: "table-not-exported",
  title: "buoy keeps routes in a table, and no routing daemon runs",
  explanation: `The table steers nothing by itself, and buoy cannot see whether it is exported. doctor looks in this network namespace for a process named one of: ${ROUTING_DAEMONS.join(", ")}.`,
  *find(model) {
    for (const host of model.all("liveHosts").filter((each) => exportsTable(each, model))) {
      const at = onHost("routing table");
      if (!host.processes)
        yield {
          at,
          reason: "Whether a daemon exports buoy's routes is unknown, since doctor cannot see the host's processes.",
        };
      else if (!host.processes.some(({ name }) => ROUTING_DAEMONS.includes(name)))
        yield {
          severity: "warning",
          at,
          message:
            "buoy's routes go in a kernel table, but neither BIRD, FRR nor another routing daemon that doctor knows runs here to export them.",
          fix: "Start the daemon and have it import that table, or let buoy speak BGP itself with --bgp-peer.",
        };
    }
  },
};

const routeLeft: Check = {
  id: "route-left-behind",
  title: "A route to the VIP is in the table, and no buoy looks after it",
  explanation:
    "A killed buoy leaves its routes, and the routing daemon goes on exporting them. The VIP expires from lo after two minutes, and from then on this host draws its share of the traffic and serves none of it.",
  hides: ["address-unanswered"],
  *find(model) {
    for (const { tableRoutes, statuses, addresses, processes } of model.all("liveHosts")) {
      // kube-vip's routes have the same table and protocol.
      if (processes?.some(({ name }) => name === "kube-vip")) continue;
      for (const { ip, table, protocol } of tableRoutes) {
        if (statuses.some(({ address }) => address === ip)) continue;
        const held = addresses.find((address) => address.ip === ip);
        if (held && !processes) continue;
        const left = Number.isFinite(held?.validSeconds) ? `, and the address expires in ${held?.validSeconds} s` : "";
        yield {
          severity: held || !processes ? "warning" : "error",
          at: onHost(`table ${table}`),
          message: `Table ${table} has a route to ${ip}, but no buoy runs here for it${held ? left : ", and the address is gone, so packets that follow the route are lost"}.`,
          fix: `Start buoy again, or remove the route: ip route del ${ip}/${hostPrefix(ip)} table ${table} proto ${protocol}`,
          about: [ip],
        };
      }
    }
  },
};

export const modeChecks: readonly Check[] = [misfit, notExported, routeLeft];
