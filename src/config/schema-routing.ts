import type { Setting } from "./schema.ts";
import { choice, integer, path } from "./values/basic.ts";
import { asNumber, bfd, communities, holdTime, peers, restartTime, routerId } from "./values/bgp.ts";

export const way = choice("way", ["link", "bgp", "table"]);

/** The part of the schema for networks with no shared link. */
export const ROUTING = {
  announce: {
    group: "Routing",
    type: way,
    otherwise: "bgp with --bgp-peer, else link",
    help: "How the network learns of an address: by ARP and NDP on the link, by BGP, or from a routing table that another daemon exports",
  },
  "bgp-as": {
    group: "Routing",
    type: asNumber,
    otherwise: { run: "none, and --bgp-peer needs one", manager: "65000" },
    help: "This node's AS number",
  },
  "bgp-peer": {
    group: "Routing",
    type: peers,
    help: 'A router, as "ADDRESS as=NUMBER" and any options. A link in place of the address is an unnumbered peer',
  },
  "bgp-router-id": {
    group: "Routing",
    type: routerId,
    otherwise: "the node's address",
    help: "This node's router ID",
  },
  "bgp-password-file": { group: "Routing", type: path, help: "A file with the password for TCP MD5" },
  "bgp-hold-time": {
    group: "Routing",
    type: holdTime,
    default: "30",
    help: "How much silence ends a session. Without BFD, this is how long a dead node attracts traffic",
  },
  "bgp-bfd": { group: "Routing", type: bfd, default: "off", help: "BFD's multiplier and interval, such as 3x50ms" },
  "bgp-graceful-restart": {
    group: "Routing",
    type: restartTime,
    default: "off",
    help: "How long the routers keep the routes while buoy restarts",
  },
  "bgp-community": {
    group: "Routing",
    type: communities,
    help: "A community for the routes: 65000:100, or 65000:1:100 for a large one",
  },
  "bgp-local-pref": {
    group: "Routing",
    type: integer("number", 0, 2 ** 32 - 1),
    otherwise: "100",
    help: "The routes' local preference, for iBGP",
  },
  "bgp-aggregate": {
    group: "Routing",
    type: integer("length", 1, 32),
    default: "32",
    help: "The length of the prefixes advertised for the Services' IPv4 addresses",
  },
  "bgp-aggregate-v6": {
    group: "Routing",
    type: integer("length", 1, 128),
    default: "128",
    help: "The same for IPv6",
  },
  "route-table": {
    group: "Routing",
    type: integer("number", 1, 2 ** 32 - 1),
    default: "198",
    help: "The kernel's table for --announce table",
  },
  "route-protocol": {
    group: "Routing",
    type: integer("number", 1, 255),
    default: "248",
    help: "The protocol number that marks buoy's routes there",
  },
  "route-type": {
    group: "Routing",
    type: choice("type", ["unicast", "local", "blackhole"]),
    default: "unicast",
    help: "The type of those routes",
  },
} as const satisfies Record<string, Setting>;
