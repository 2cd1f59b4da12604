import { hostPrefix } from "../../../base/address.ts";
import { formatRange } from "../../../base/range.ts";
import type { Model } from "../../model/model.ts";
import { describePlace } from "../../model/setting.ts";
import { makerOf } from "../../model/tunnels.ts";
import { isRoute, vipMethods } from "../../model/ways.ts";
import type { Check, Fault } from "../check.ts";
import { logFaults } from "../logs/faults.ts";
import { type Stranded, strandedOf } from "./routing.ts";

function outcome({ listing: { kind, entries, tunnel }, link }: Stranded): string {
  const last = entries.at(-1);
  const where = describePlace(last?.at ?? tunnel?.at ?? {});
  switch (kind) {
    case "several":
      return `${entries.length} peers list it, so the last (${where}) gets all its packets, whichever node holds it`;
    case "one":
      return `it belongs to one fixed host (${where}), so it cannot fail over`;
    case "none":
      return `no peer in ${where} lists it, so its packets are dropped`;
    case "hub":
      return `its packets go to the hub (${where}), which can pass them to one fixed peer at best`;
    case "unseen":
      return makerOf(link) === "WireGuard" || makerOf(link) === undefined
        ? "it reaches one fixed peer at best"
        : `it reaches a node only as a route that ${makerOf(link)} itself hands out`;
  }
}

function means({ carrier: { program, method } }: Stranded): string {
  if (program === "keepalived") return "VRRP and ARP";
  return method.value === "arp" ? "ARP" : method.value === "bgp" ? "BGP" : "a routing table";
}

function fixOf({ claim, mesh, link }: Stranded, model: Model): string {
  // Tailscale and NetBird keep their own table, which buoy cannot steer.
  const isSteerable = (makerOf(link) ?? "WireGuard") === "WireGuard";
  if (claim.kind === "pool") {
    const offer = `, as buoy run --services --interface ${link ?? "wg0"} does in the announcer's place, or --pool ${formatRange(claim.value)} beside --servers`;
    return `Have something on every node move each address to its holder's peer in AllowedIPs${isSteerable ? offer : ""}; or reach the Services through the nodes' own tunnel addresses, with a NodePort or a proxy; or put the pool on a link that the nodes really share.`;
  }
  const onMesh = new Set(mesh?.nodes.map(({ value }) => value));
  const servers = model
    .all("nodes")
    .flatMap(({ role, addresses }) => (role === "server" ? addresses : []))
    .map(({ value }) => value)
    .filter((address) => onMesh.has(address));
  const [server] = servers;
  const vip = claim.vip.value;
  const command = `buoy run --vip ${vip} --interface ${link ?? "wg0"} --port 6443 --servers ${[...new Set(servers)].join() || "A,B,C"}`;
  const offer = isSteerable
    ? ` In the announcer's place, run this on every node, with the servers' tunnel addresses and port: ${command}.`
    : "";
  return `Something on every node must move ${vip}/${hostPrefix(vip)} to a well server's peer in AllowedIPs.${offer} Otherwise use no VIP, and join through a real server's address${server ? `, such as ${server},` : ""} or a local proxy. Listing it under one server alone works, without failover.`;
}

function faultOf(stranded: Stranded, model: Model): Fault {
  const { claim, carrier, mesh, link, listing, isCertain } = stranded;
  const range = formatRange(claim.value);
  const tunnel = mesh ? `the WireGuard link${link ? ` ${link}` : ""}` : `${link}, by its name a ${makerOf(link)} link`;
  return {
    severity: isCertain && (listing.kind === "none" || listing.kind === "several") ? "error" : "warning",
    at: claim.at,
    message: `${carrier.program} announces ${range} by ${means(stranded)}, but it is on ${tunnel}, where only AllowedIPs picks the peer: ${outcome(stranded)}.`,
    fix: fixOf(stranded, model),
    related: [carrier.link?.at, listing.entries.at(-1)?.at ?? listing.tunnel?.at].filter((at) => at !== undefined),
    about: [range],
  };
}

const isLayer2Pool = ({ claim, carrier }: Stranded): boolean => claim.kind === "pool" && carrier.method.value === "arp";

function faultsOf(model: Model, layer2Pools: boolean): Fault[] {
  return strandedOf(model)
    .filter((each) => isLayer2Pool(each) === layer2Pools)
    .map((each) => faultOf(each, model));
}

export const announcingChecks: readonly Check[] = [
  {
    id: "vip-not-routed-in-wireguard",
    title: "A VIP is announced on a WireGuard link, which heeds no announcement",
    explanation:
      "WireGuard has no ARP, and picks the peer for a packet by `AllowedIPs` alone. An address belongs to one peer, the last that lists it, and neither ARP, BGP nor VRRP changes that. Something on every node must move the address to its holder's peer; or the nodes join through a real server's address.",
    hides: ["log-endpoint-unreachable", "log-wireguard-dropped"],
    find: (model) => [...faultsOf(model, false), ...logFaults(model, "vip-not-routed-in-wireguard")],
  },
  {
    id: "l2-pool-on-tunnel",
    title: "A pool is announced by ARP on a tunnel",
    explanation:
      "Layer 2 mode answers ARP or NDP for a Service's address, and nobody asks over WireGuard. Services get their addresses, and packets go to whichever peer lists them in `AllowedIPs`, or nowhere.",
    find: (model) => faultsOf(model, true),
  },
  {
    id: "routing-replaced-by-mesh",
    title: "buoy is told to route on a WireGuard link, and acts as a mesh instead",
    explanation:
      "Neither BGP nor a routing table can steer WireGuard. With credentials for the API, buoy moves the allowed IPs itself, which works on the hosts that run it. No router learns of the addresses.",
    *find(model) {
      for (const announcer of model.all("announcers")) {
        const method = announcer.methods.find(isRoute);
        if (!method || !vipMethods(announcer, model).some(({ value }) => value === "mesh")) continue;
        yield {
          severity: "warning",
          at: method.at,
          message: `${method.knob.name} has no effect, since buoy's link is WireGuard's, where it moves the allowed IPs instead.`,
          fix: "Remove buoy's settings for routing, and run it on every peer. To route instead, name a link that is no tunnel.",
        };
      }
    },
  },
];
