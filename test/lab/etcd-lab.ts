import { join } from "node:path";
import type { AddressStatus } from "../../src/elect/status.ts";
import { type Buoy, type Host, type Process, until, VIP4 } from "./lib/index.ts";
import { kubernetesTools } from "./lib/kubernetes/tools.ts";
import { openLab } from "./lib/vitest.ts";

export const ELECTION = "kube-system-plndr-cp-lock";
export const TTL_MS = 5000;
const TIMERS = ["--lease-duration", "5", "--renew-deadline", "3", "--retry-period", "1", "--dead-after", "1s"];
export const PATIENCE = { withinMs: 40_000 };

export const statusOf = async (buoy: Buoy): Promise<AddressStatus> =>
  (await buoy.status<{ addresses: [AddressStatus] }>()).addresses[0];

export function confirmed(buoy: Buoy, is = true) {
  const last = () => buoy.log().findLast(({ event }) => event === "lease")?.confirmed;
  return until(() => last() === is && buoy.state() === "holding", {
    ...PATIENCE,
    what: `${buoy.label}'s confirmation to be ${is}`,
  });
}

/** Two nodes, a client, and an etcd with kubeadm's certificates, which is not started yet. */
export async function openEtcd(members: 1 | 3) {
  const lab = await openLab({ gateway: true });
  const [a, b, client, ...stores] = await lab.hosts("a", "b", "client", ...["e1", "e2", "e3"].slice(0, members));
  const cluster = await lab.cluster({ vip: VIP4, servers: stores });
  const etcds = stores.map((host) => cluster.etcd(host));
  const [ca, cert, key] = ["ca.crt", "healthcheck-client.crt", "healthcheck-client.key"].map((file) =>
    join(cluster.folder(), "pki/etcd", file),
  ) as [string, string, string];
  const urls = etcds.map(({ clientUrl }) => clientUrl);
  const etcdctl = [
    join((await kubernetesTools()).etcd, "../etcdctl"),
    ...[`--endpoints=${urls}`, `--cacert=${ca}`, `--cert=${cert}`, `--key=${key}`],
  ] as const;
  const files = ["--etcd-ca-file", ca, "--etcd-cert-file", cert, "--etcd-key-file", key];
  return {
    ...{ lab, a, b, client, cluster, etcds, urls, ca, cert, key },
    startEtcd: () => Promise.all(etcds.map((etcd) => etcd.start())),
    start: (host: Host, ...more: string[]): Buoy =>
      host.buoy([
        "run",
        "--vip",
        VIP4,
        "--election",
        "etcd",
        "--etcd-endpoints",
        `${urls}`,
        ...files,
        ...TIMERS,
        ...more,
      ]),
    etcdctl: (...args: string[]): Promise<string> => client.run([...etcdctl, ...args]),
    /** It prints its key and its name once it leads. */
    campaign: (name: string): Process => client.spawn([...etcdctl, "elect", ELECTION, name]),
    observe: (): Process => client.spawn([...etcdctl, "elect", "--listen", ELECTION]),
  };
}
