import { ip, mac } from "../src/base/address.ts";
import { announceFrame } from "../src/proto/neighbour.ts";
import { type Cluster, type Host, type Process, VIP4 } from "../test/lab/lib/index.ts";

export interface Contender {
  readonly id: string;
  readonly name: string;
  readonly isBuoy: boolean;
  /** It needs an API server, which runs on a host of its own. */
  readonly usesApi?: boolean;
  /** About how long it takes to notice a dead holder, and so how widely a trial's moment must vary. */
  readonly periodMs: number;
  /** How long a restarted node needs before it can take over. */
  readonly readyMs: number;
  start(host: Host, rank: number, cluster: Cluster | undefined): Promise<Process>;
}

function buoy(id: string, name: string, args: readonly string[], usesApi = false): Contender {
  return {
    id,
    name,
    isBuoy: true,
    usesApi,
    periodMs: 200,
    readyMs: 1100,
    async start(host, _rank, cluster) {
      const api = cluster && [
        "--kubeconfig",
        cluster.superAdminConf(),
        "--api-server",
        cluster.api().url,
        "--check",
        "none",
      ];
      const daemon = host.buoy(["run", "--vip", VIP4, ...args, ...(api ?? [])]);
      await daemon.child.next(/"event":"state"/);
      return daemon;
    },
  };
}

function keepalived(id: string, name: string, advertMs: number): Contender {
  return {
    id,
    name,
    isBuoy: false,
    periodMs: advertMs,
    readyMs: 600,
    async start(host, rank) {
      const instance = ["state BACKUP", "nopreempt", "interface eth0", "virtual_router_id 51", "version 3"];
      const timing = [`priority ${200 - 50 * rank}`, `advert_int ${advertMs / 1000}`];
      const lines = ["vrrp_instance bench {", ...instance, ...timing, "virtual_ipaddress {", VIP4, "}", "}", ""];
      await host.writeFile("/run/keepalived.conf", lines.join("\n"));
      await host.run("rm -f /run/keepalived.pid /run/vrrp.pid");
      const files = ["--use-file=/run/keepalived.conf", "--pid=/run/keepalived.pid", "--vrrp_pid=/run/vrrp.pid"];
      const daemon = host.spawn(["keepalived", "--dont-fork", "--log-console", "--no-syslog", "--vrrp", ...files]);
      await daemon.child.next(/Entering BACKUP STATE/);
      return daemon;
    },
  };
}

/** kube-scheduler's elector, with the address added when it leads and removed when it ends, as kube-vip does. */
const clientGo: Contender = {
  id: "client-go",
  name: "client-go Lease, 5/3/1",
  isBuoy: false,
  usesApi: true,
  periodMs: 1000,
  readyMs: 1000,
  async start(host, _rank, cluster) {
    const elector = await (cluster as Cluster).rival(host);
    const lead = async (): Promise<void> => {
      await host.run(`ip address add ${VIP4}/32 dev eth0`);
      await host.send(announceFrame(mac(host.mac), ip(VIP4), "request"));
    };
    elector.child.onLine(({ text }) => /successfully acquired lease/i.test(text) && void lead());
    void elector.exited().then(async (status) => {
      if (status !== "SIGKILL") await host.attempt(`ip address del ${VIP4}/32 dev eth0`);
    });
    await elector.child.next(/attempting to acquire/i);
    return elector;
  },
};

export const CONTENDERS: readonly Contender[] = [
  buoy("buoy", "buoy (default)", []),
  buoy("buoy-lease", "buoy with a Lease", [], true),
  buoy("buoy-fastest", "buoy, --dead-after 20ms", ["--dead-after", "20ms"]),
  keepalived("keepalived-1s", "keepalived, 1 s (default)", 1000),
  keepalived("keepalived-100ms", "keepalived, 100 ms", 100),
  keepalived("keepalived-10ms", "keepalived, 10 ms", 10),
  clientGo,
];
