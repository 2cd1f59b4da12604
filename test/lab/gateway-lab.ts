// The outside end of kube-vip's WireGuard mode, on wireguard-go.
import type { Host } from "./lib/index.ts";

/** Beyond the tunnels. The nodes' own routes lead elsewhere for it. */
export const OUTSIDER = "203.0.113.9";

/** Makes `host` the gateway, with one tunnel for each VIP, named wg0, wg1 and so on. Returns their Secret and its keys. */
export async function openGateway(host: Host, vips: readonly string[]) {
  const pair = async () => (await host.run("key=$(wg genkey); echo $key; echo $key | wg pubkey")).trim().split("\n");
  const [[own, ownPublic], ...pairs] = await Promise.all([host, ...vips].map(pair));
  await host.run(
    [
      "wireguard-go wg0 >/dev/null 2>&1",
      `echo ${own} >/run/key; wg set wg0 listen-port 51820 private-key /run/key`,
      `ip address add ${OUTSIDER}/32 dev wg0; ip address add fd99::9/128 dev wg0 nodad; ip link set wg0 up`,
      ...vips.map((vip, index) => `wg set wg0 peer ${pairs[index][1]} allowed-ips ${vip}; ip route add ${vip} dev wg0`),
    ].join("\n"),
  );
  const tunnels = vips.map((vip, index) => [
    `wg${index}`,
    {
      vip,
      privateKey: pairs[index][0],
      peerPublicKey: ownPublic,
      peerEndpoint: `${host.ipv4}:51820`,
      listenPort: 51820 + index,
    },
  ]);
  const secret = {
    apiVersion: "v1",
    kind: "Secret",
    metadata: { name: "wireguard", namespace: "kube-system" },
    stringData: { tunnels: JSON.stringify(Object.fromEntries(tunnels)) },
  };
  return { secret, keys: pairs.map(([key]) => key) };
}
