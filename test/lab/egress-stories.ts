import { expect } from "vitest";
import type { Host } from "./lib/index.ts";
import type { Pod } from "./lib/services/pod.ts";
import { eventually, type Stage } from "./lib/services/stage.ts";

export const PORT = 8080;
export const EGRESS = { "kube-vip.io/egress": "true" };
export const POD_CIDRS = "198.19.16.0/20,2001:db8:1::/48";

/** The source that the server at `address` sees. */
export async function seenAs(pod: Pod, address: string, port = PORT): Promise<string> {
  const script = `exec 3<>/dev/tcp/${address}/${port}; printf 'GET / HTTP/1.0\\r\\n\\r\\n' >&3; tail -n 1 <&3`;
  return JSON.parse(await pod.run(["timeout", "2", "bash", "-ec", script])).client;
}

export function leavesAs(pod: Pod, address: string, source: string, port = PORT): Promise<void> {
  return eventually(async () => expect(await seenAs(pod, address, port)).toBe(source));
}

/** A server outside the cluster, and nodes that masquerade their pods as a CNI does. */
export async function outside(stage: Stage, ...ports: number[]): Promise<Host> {
  const { site } = stage;
  const script = `table inet cni {
    chain out {
      type nat hook postrouting priority srcnat;
      ip saddr 198.19.16.0/20 ip daddr != 198.19.16.0/20 masquerade
      ip6 saddr 2001:db8:1::/48 ip6 daddr != 2001:db8:1::/48 masquerade
    }
  }`;
  const [server] = await Promise.all([
    site.serveOnHost(site.client, PORT, ...ports),
    ...stage.nodes.map((host) => host.run(["nft", "-f", "-"], { input: `${script}\n` })),
  ]);
  stage.atEnd(async () => {
    await server.kill();
    const undo = "nft delete table inet cni; nft delete table inet buoy_egress";
    await Promise.all(stage.nodes.filter(({ powered }) => powered).map((host) => host.attempt(undo)));
  });
  return site.client;
}

export const tablesOf = (host: Host): Promise<string> => host.run("nft list tables");

/** The pod's source follows the address through a power loss, in both families. */
export async function failover(stage: Stage, pools: readonly string[]): Promise<void> {
  const [server] = await Promise.all([
    outside(stage),
    stage.form([...pools, "--egress", "--egress-pod-cidr", POD_CIDRS]),
  ]);
  const annotations = { ...EGRESS, "kube-vip.io/egress-ipv6": "true" };
  const [four, six] = await stage.expose("mail", { families: [4, 6], annotations });
  const podOn = (host: Host) => [...stage.site.pods].find((pod) => pod.host === host);
  const both = async (among: readonly Host[]) => {
    await leavesAs(podOn(await stage.holder(four, among)), server.ipv4, four);
    await leavesAs(podOn(await stage.holder(six, among)), server.ipv6, six);
  };
  await both(stage.nodes);
  const first = await stage.holder(four);
  const [other] = stage.except(first);
  expect(await seenAs(podOn(other), server.ipv4)).toBe(other.ipv4);
  expect(await seenAs(podOn(first), podOn(other).addresses[0], 80)).toBe(podOn(first).addresses[0]);

  await first.powerOff();
  await both(stage.except(first));
}
