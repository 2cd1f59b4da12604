// The Services' lab, joined by WireGuard: a, b and c are 10.77.0.1 to 3, the client is .4 and the API's host is .5.
import { type Buoy, type Host, until } from "./lib/index.ts";
import type { ServiceLab } from "./lib/services/index.ts";
import { type Layout, Tunnels, VIP } from "./mesh-lab.ts";

export const POOL = "10.77.0.80-10.77.0.90";
export const LEDGER = "ip route show table 45232; ip -6 route show table 45232";

/** What k3s-ansible gives kube-vip when it is told to use BGP on the tunnel, with the workers for routers. */
export const K3S_ANSIBLE = {
  vip_arp: "false",
  bgp_enable: "true",
  port: "6443",
  vip_interface: "wg0",
  vip_cidr: "32",
  cp_enable: "true",
  cp_namespace: "kube-system",
  vip_ddns: "false",
  svc_enable: "false",
  vip_leaderelection: "true",
  vip_leaseduration: "15",
  vip_renewdeadline: "10",
  vip_retryperiod: "2",
  address: VIP,
  bgp_routerid: "10.77.0.1",
  bgp_peers: "10.77.0.4:64512,10.77.0.5:64512",
};

/** Each Node keeps its first addresses, since kube-proxy exits when those change. */
export async function joinByWireGuard(site: ServiceLab, layout?: Layout): Promise<Tunnels> {
  const mesh = await Tunnels.create([...site.nodes, site.client, site.server], layout);
  for (const host of site.nodes) {
    const all = [host.ipv4, host.ipv6, mesh.address(host), mesh.address(host, 6)];
    const addresses = all.map((address) => ({ type: "InternalIP", address }));
    await site.api.patchStatus(site.nodeObject(host), { addresses });
  }
  return mesh;
}

/** Waits for a page that `host` fetches itself, and returns it. */
export function pageFrom(host: Host, address: string): Promise<{ server: string; client: string }> {
  const curl = ["curl", "-sS", "--max-time", "1", `http://${address}/`] as const;
  return until(async () => JSON.parse(await host.run(curl)), { what: `${host.name} to get a page from ${address}` });
}

export function said(buoy: Buoy, event: string) {
  return buoy.log().filter((line) => line.event === event);
}
