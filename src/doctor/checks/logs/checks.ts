import type { Check } from "../check.ts";
import { logFaults } from "./faults.ts";

function logCheck(id: string, title: string, explanation: string): Check {
  return { id, title, explanation, find: (model) => logFaults(model, id) };
}

export const checks: readonly Check[] = [
  logCheck(
    "log-endpoint-unreachable",
    "The cluster's endpoint did not answer",
    "This is what clients see when nobody holds the VIP, whatever the reason. It is shown only when no log names a cause. The holder's own log and configuration usually do.",
  ),
  logCheck(
    "log-api-unreachable",
    "The balancer could not reach the API",
    "kube-vip needs the API before it raises an address. It must reach it without the VIP, and without anything that itself waits for the VIP, such as the ClusterIP under a CNI that replaces kube-proxy.",
  ),
  logCheck(
    "log-credentials-rejected",
    "A certificate had expired, or was another cluster's",
    "kubeadm's certificates last a year, and a program that read them at its start keeps the old ones after a renewal. A rebuilt cluster has a new authority, which old kubeconfigs do not trust.",
  ),
  logCheck(
    "log-lease-lost",
    "kube-vip lost its Lease while the API was slow",
    "kube-vip drops its addresses and exits when it cannot renew its Lease in time. A stall of etcd hits every node at once, so nobody takes over. Longer timers ride out longer stalls, and slow failover by as much.",
  ),
  logCheck(
    "log-watch-ended",
    "A watch ended with an error",
    "The API server ends a watch with 410 when its place in the history is gone, and the client must list again. Some releases of kube-vip stop watching instead, and go on as leader.",
  ),
  logCheck(
    "log-cannot-run",
    "The balancer could not start, or was killed",
    "It lacked a capability, a port, memory or a setting. The finding says which.",
  ),
  logCheck(
    "log-configuration-refused",
    "MetalLB's configuration was not accepted",
    "Pools and advertisements pass a webhook in MetalLB's controller, so none can be applied until the API server can reach that pod. A configuration that does not hold together is refused as a whole.",
  ),
  logCheck(
    "log-no-address",
    "A Service got no address",
    "It stays pending while there is no pool, the pool is full, or the address that it asks for is outside the pools or cannot be shared.",
  ),
  logCheck(
    "log-not-announced",
    "A Service's address was not announced",
    "MetalLB announces an address only while the Service has a ready endpoint and some node is eligible. The Service shows its address all the same.",
  ),
  logCheck(
    "log-status-contested",
    "Two writers changed one Service",
    "Two balancers that both take a Service overwrite each other's status without end. An occasional conflict is normal, and the writer tries again.",
  ),
  logCheck(
    "log-members-cut-off",
    "The nodes did not hear each other",
    "MetalLB's speakers find each other on TCP and UDP port 7946, and one that is cut off announces every address by itself. buoy's members use Ethernet frames, and fall back on the Lease.",
  ),
  logCheck(
    "log-bgp-session-failed",
    "A BGP session did not come up, or was closed",
    "Without the session the router has no route to the addresses. Both ends must list each other, and agree on AS numbers and password.",
  ),
  logCheck(
    "log-bfd-failed",
    "BFD did not come up, or ended a session",
    "Without BFD a dead node keeps its routes for BGP's hold time. With too short an interval, a pause of the node or the router drops a sound session.",
  ),
  logCheck(
    "log-dhcp-failed",
    "A DHCP lease for an address failed",
    "kube-vip asks for each address under a MAC address of its own, and many switches and hypervisors drop the replies. It may go on announcing an address whose lease has run out.",
  ),
  logCheck(
    "log-address-contested",
    "Another host had the address",
    "Two hosts that answer for one address split its clients between them. With IPv6, the later one marks the address dadfailed and never uses it.",
  ),
  logCheck(
    "log-address-removed",
    "Something took the VIP off its link",
    "systemd-networkd and NetworkManager remove addresses that they did not add when they restart or reconfigure a link.",
  ),
  logCheck(
    "log-node-address-moved",
    "A node used another address than its own",
    "A component that picks the node's address by itself may pick the VIP, which later moves to another node, and which no peer's certificate expects.",
  ),
  logCheck(
    "log-vrrp-adverts-dropped",
    "keepalived dropped adverts, or went unheard",
    "Nodes that drop each other's adverts each become master. The cause is a setting that differs between them, a filter on IP protocol 112, or another cluster with the same router id.",
  ),
  logCheck(
    "log-vrrp-check-failed",
    "A check of keepalived's failed, or was disregarded",
    "A failing check without a weight keeps the node from holding the VIP, so one that fails on every node leaves the VIP with nobody.",
  ),
  logCheck(
    "log-wireguard-dropped",
    "WireGuard dropped packets",
    "WireGuard carries a packet only after a handshake, and only for the addresses in the peer's `AllowedIPs`. Linux reports an address that no peer lists as `Required key not available`.",
  ),
];
