// What each installer gives kube-vip's container with its defaults and ARP, written from a reading of its source.
import { readFile } from "node:fs/promises";
import type { Buoy } from "../buoy.ts";
import type { Host } from "../host.ts";
import { VIP4 } from "../lab.ts";
import { kubeVipPools } from "../services/objects.ts";
import { grant, RIGHTS, type Rule, rule } from "../services/rights.ts";
import { ADMIN_CONF, type Rig } from "./rig.ts";

type Variables = Readonly<Record<string, string | undefined>>;

export interface Installer {
  readonly name: string;
  /** Undefined is a variable with no value. */
  readonly env: Variables;
  readonly namesNode?: true;
  /** The ServiceAccount's. */
  readonly rights?: readonly Rule[];
  /** What is mounted at /etc/kubernetes/admin.conf. */
  kubeconfig?(rig: Rig, host: Host): Promise<string>;
  /** The mount is of type FileOrCreate, so the file may be empty at first. */
  readonly startsEmpty?: true;
  readonly hasCloudProvider?: true;
}

const USUAL = {
  vip_arp: "true",
  port: "6443",
  cp_enable: "true",
  cp_namespace: "kube-system",
  vip_leaderelection: "true",
  address: VIP4,
};
const timers = (lease: number, renew: number, retry: number): Variables => ({
  vip_leaseduration: `${lease}`,
  vip_renewdeadline: `${renew}`,
  vip_retryperiod: `${retry}`,
});

const adminConf = ({ cluster }: Rig, host: Host) => readFile(cluster.adminConf(host), "utf8");
const superAdminAtFirst = (rig: Rig, host: Host) =>
  host === rig.nodes[0] ? readFile(rig.cluster.superAdminConf(host), "utf8") : adminConf(rig, host);
/** Full rights, at loopback. The lab's certificates are kubeadm's, which do not name that address as RKE2's do. */
const rke2Yaml = async ({ cluster }: Rig, host: Host) =>
  (await readFile(cluster.superAdminConf(host), "utf8")).replace(
    cluster.url,
    "https://127.0.0.1:6443\n    tls-server-name: kubernetes",
  );

const K3S = { ...USUAL, ...timers(15, 10, 2), bgp_enable: "false", vip_ddns: "false", svc_enable: "true" };

export const INSTALLERS: readonly Installer[] = [
  {
    name: "k3s-ansible, old",
    env: { ...K3S, vip_interface: "eth0", vip_cidr: "32" },
    // It fetches kube-vip's own.
    rights: [rule("networking.k8s.io", "servicecidrs", "list get watch"), ...RIGHTS["k3s-ansible"]],
    hasCloudProvider: true,
  },
  {
    name: "k3s-ansible, new",
    env: { ...K3S, vip_subnet: "32" },
    rights: RIGHTS["k3s-ansible"],
    hasCloudProvider: true,
  },
  {
    name: "kubespray",
    env: {
      ...USUAL,
      ...timers(5, 3, 1),
      ...{ vip_arp: "True", cp_enable: "True", vip_leaderelection: "True", vip_ddns: "False", cp_detect: "False" },
      ...{ vip_subnet: "32", dns_mode: "first", lb_fwdmethod: "local", svc_enable: "True" },
      ...{ vip_leasename: "plndr-cp-lock", svc_leasename: "plndr-svcs-lock" },
    },
    namesNode: true,
    kubeconfig: superAdminAtFirst,
  },
  {
    name: "the RKE2 role",
    env: {
      ...USUAL,
      ...timers(5, 3, 1),
      ...{ vip_interface: "eth0", vip_cidr: "24", vip_ddns: "false", enableUPNP: "false", vip_loglevel: "4" },
      ...{ svc_enable: "true", svc_election: "true", prometheus_server: ":2112", lb_enable: "false" },
    },
    namesNode: true,
    rights: RIGHTS["rke2-role"],
    kubeconfig: rke2Yaml,
    hasCloudProvider: true,
  },
  {
    name: "CAPV",
    env: {
      ...USUAL,
      ...timers(15, 10, 2),
      ...{ vip_interface: "", vip_cidr: "32", vip_ddns: "false", vip_leasename: "plndr-cp-lock" },
      ...{ svc_enable: "true", svc_leasename: "plndr-svcs-lock", svc_election: "true", prometheus_server: ":2112" },
    },
    kubeconfig: superAdminAtFirst,
  },
  {
    name: "KubeKey",
    env: {
      ...USUAL,
      ...timers(5, 3, 1),
      ...{ vip_interface: undefined, vip_cidr: "32", vip_ddns: "false", svc_enable: "true" },
      ...{ lb_enable: "true", lb_port: "6443" },
    },
    kubeconfig: adminConf,
    startsEmpty: true,
  },
];

/** Starts `buoy manager` where the installer would start kube-vip's. */
export async function dropIn(rig: Rig, installer: Installer, host: Host): Promise<Buoy> {
  const { name, env, namesNode, rights, kubeconfig, startsEmpty } = installer;
  const account = name.toLowerCase().replace(/\W+/g, "-");
  if (rights) await grant(rig.api, account, rights);
  const mount = async () => kubeconfig && host.writeFile(ADMIN_CONF, await kubeconfig(rig, host));
  await (startsEmpty ? host.writeFile(ADMIN_CONF, "") : mount());
  const nodeName = { name: "vip_nodename", valueFrom: { fieldRef: { fieldPath: "spec.nodeName" } } };
  const daemon = await rig.start(host, {
    hostNetwork: true,
    serviceAccountName: rights && account,
    containers: [
      {
        args: ["manager"],
        env: [...Object.entries(env).map(([name, value]) => ({ name, value })), ...(namesNode ? [nodeName] : [])],
        securityContext: { capabilities: { add: ["NET_ADMIN", "NET_RAW"] } },
      },
    ],
  });
  if (startsEmpty) await daemon.child.next(/"state":"(holding|standby)"/).then(mount);
  return daemon;
}

/** A Service's address: from the cloud provider's pool where the installer deploys one, else as the Service asks. */
export async function serveService(rig: Rig, { hasCloudProvider }: Installer): Promise<string> {
  if (!hasCloudProvider) return rig.announces({ "kube-vip.io/loadbalancerIPs": "198.18.0.200" });
  await grant(rig.api, "cloud-provider", RIGHTS["cloud-provider"]);
  await rig.api.apply(kubeVipPools({ "range-global": "198.18.0.200-198.18.0.209" }));
  // The image's /kube-vip-cloud-provider is this command.
  const args = ["cloud-provider", "--leader-elect-resource-name=kube-vip-cloud-controller"];
  await rig.start(rig.client, { serviceAccountName: "cloud-provider", containers: [{ args }] });
  return rig.announces();
}
