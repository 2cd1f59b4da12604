import { hostPort, type Ip } from "../../base/address.ts";
import type { Explanation } from "../ownership/explain.ts";

/** One balanced port in `buoy status --format json`. Scripts rely on these names. */
export interface BalancedStatus {
  readonly address: Ip;
  readonly port: number;
  /** `idle`: the address is elsewhere. `alone`: this host's own server takes every client's connection. */
  readonly state: "spreading" | "alone" | "idle" | "failed";
  readonly backends: readonly {
    readonly address: Ip;
    readonly port: number;
    /** Null until it has been checked, which only the host with the address does. */
    readonly well: boolean | null;
    readonly fault: string | null;
    /** New connections go to it. */
    readonly used: boolean;
  }[];
  readonly warnings: readonly Explanation[];
}

export const PROBLEMS = {
  noTable: (failure: string): Explanation => ({
    id: "balance-no-nftables",
    message: `connections are not spread: ${failure}`,
    fix: "Install nftables, on a kernel with its NAT, fib and numgen modules. A VIP works without it.",
  }),
  noFlows: (failure: string): Explanation => ({
    id: "balance-no-resets",
    message: `clients of a dead server or holder will hang: ${failure}`,
    fix: "Run `modprobe nf_conntrack_netlink` on the host.",
  }),
  noForwarding: (sysctl: string): Explanation => ({
    id: "balance-no-forwarding",
    message: `${sysctl} is 0, so this node's own server takes every other host's connection`,
    fix: `Run: sysctl -w ${sysctl}=1, and keep that in /etc/sysctl.d.`,
  }),
  firewall: (): Explanation => ({
    id: "balance-firewall",
    message: "the host's firewall drops forwarded connections, so this node's own server takes every other host's",
    fix: "Accept them in its forward chain: `ct status dnat accept`, or iptables -I FORWARD -m conntrack --ctstate DNAT -j ACCEPT.",
  }),
  noServers: (address: Ip, port: number): Explanation => ({
    id: "balance-no-servers",
    message: `no server is known for ${hostPort(address, port)}`,
    fix: "That is normal until the control-plane Nodes exist. Else allow list and watch on nodes, or give --servers of that family.",
  }),
  noneWell: (port: number): Explanation => ({
    id: "balance-none-well",
    message: `no server passes its check on port ${port}`,
    fix: "See that they run, and that their firewalls let this node reach that port.",
  }),
  noAddress: (family: number): Explanation => ({
    id: "balance-no-address",
    message: `this host has no IPv${family} address from which to reach the servers`,
    fix: "Give it one.",
  }),
};
