import type { Setting } from "./schema.ts";
import { boolean, choice } from "./values/basic.ts";

/** The part of the schema for a VIP that comes from DNS or DHCP. */
export const VIP_SOURCE = {
  "dns-mode": {
    group: "Address",
    type: choice("mode", ["first", "ipv4", "ipv6", "dual"]),
    default: "first",
    help: "Which addresses of a --vip that is a name are held. first is IPv4, or IPv6 if the name has no other",
  },
  ddns: {
    group: "Address",
    type: boolean,
    default: "false",
    help: "Lease the VIP by DHCP under the first label of the name in --vip, for the server to register in DNS",
  },
  "dhcp-mode": {
    group: "Address",
    type: choice("mode", ["ipv4", "ipv6", "dual"]),
    otherwise: "as --dns-mode, and ipv4 for first",
    help: "Which addresses --ddns leases",
  },
} as const satisfies Record<string, Setting>;
