// The image, as the generated static pod, under a real kubelet and containerd.
import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, onTestFailed, test } from "vitest";
import { makeLayer, writeArchive } from "../../scripts/package/oci.ts";
import { put, VERSION } from "../../scripts/package/shared.ts";
import { type Cluster, type Host, stays, until } from "../lab/lib/index.ts";
import { makePackage } from "../lab/lib/packages.ts";
import { openLab } from "../lab/lib/vitest.ts";
import { DEBIAN, Debian, SLOWLY } from "./debian.ts";

/** Below the node's address, so that systemd-resolved gives it first for the node's name. */
const VIP = "198.18.0.9";
const MANIFEST = "/etc/kubernetes/manifests/buoy.yaml";
const PAUSE = "localhost/pause:1";
const STATUS_SECONDS = 2;

const CONTAINERD = `version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "${PAUSE}"`;

const KUBELET = {
  apiVersion: "kubelet.config.k8s.io/v1beta1",
  kind: "KubeletConfiguration",
  staticPodPath: dirname(MANIFEST),
  cgroupDriver: "cgroupfs",
  makeIPTablesUtilChains: false,
  nodeStatusUpdateFrequency: `${STATUS_SECONDS}s`,
  nodeStatusReportFrequency: `${STATUS_SECONDS}s`,
};

const KEEPALIVED = `vrrp_instance api {
  state MASTER
  interface eth0
  virtual_router_id 9
  virtual_ipaddress {
    ${VIP}
  }
}
`;

/** As kubeadm's users have it from kube-vip's own manual, but for the image. */
const KUBE_VIP_POD = {
  apiVersion: "v1",
  kind: "Pod",
  metadata: { name: "kube-vip", namespace: "kube-system" },
  spec: {
    hostNetwork: true,
    hostAliases: [{ ip: "127.0.0.1", hostnames: ["kubernetes"] }],
    volumes: [{ name: "kubeconfig", hostPath: { path: "/etc/kubernetes/admin.conf" } }],
    containers: [
      {
        name: "kube-vip",
        image: `localhost/buoy:${VERSION}`,
        command: ["/kube-vip"],
        args: ["manager"],
        env: Object.entries({
          vip_arp: "true",
          cp_enable: "true",
          vip_interface: "eth0",
          address: VIP,
          port: "6443",
        }).map(([name, value]) => ({ name, value })),
        securityContext: { capabilities: { drop: ["ALL"], add: ["NET_ADMIN", "NET_RAW"] } },
        volumeMounts: [{ name: "kubeconfig", mountPath: "/etc/kubernetes/admin.conf" }],
      },
    ],
  },
};

async function pauseImage(folder: string): Promise<string> {
  put(join(folder, "pause/sleep"), readFileSync(join(DEBIAN, "busybox")), 0o755);
  const layers = [await makeLayer(join(folder, "pause"))];
  writeArchive(join(folder, "pause.tar"), PAUSE, [{ arch: "amd64", config: { Entrypoint: ["/sleep", "1d"] }, layers }]);
  return join(folder, "pause.tar");
}

/** A control-plane node with no --node-ip, whose kubelet reaches the API only through the VIP. */
async function setUp(guest: Debian, cluster: Cluster, server: Host): Promise<void> {
  await guest.writeFile("/etc/containerd/config.toml", CONTAINERD);
  await guest.writeFile("/etc/kubernetes/kubelet.json", JSON.stringify(KUBELET));
  await guest.writeFile("/etc/keepalived/keepalived.conf", KEEPALIVED);
  await guest.run(`mkdir ${dirname(MANIFEST)}
    install -m 600 /mnt/admin.conf /mnt/super-admin.conf /etc/kubernetes
    systemctl start containerd
    for image in buoy pause; do ctr --namespace k8s.io images import /mnt/$image.tar; done`);
  // An API server would crawl under emulation, so the node's port 6443 leads to the lab's.
  await guest.run(
    `systemd-run --unit api --socket-property ListenStream=6443 /lib/systemd/systemd-socket-proxyd ${server.ipv4}:6443`,
  );
  await guest.run(
    "systemd-run --unit kubelet /mnt/kubelet --config /etc/kubernetes/kubelet.json --kubeconfig /etc/kubernetes/super-admin.conf",
  );
  await cluster.grantAdmin();
}

test("keepalived's VIP becomes the Node's InternalIP, and that of buoy's static pod does not", async () => {
  Debian.prepare();
  const lab = await openLab();
  const [node, server] = await lab.hosts("s0", "server");
  const cluster = await lab.cluster({ vip: VIP, servers: [server] });
  const kubelet = join(dirname(cluster.tools.kubeadm), "kubelet");
  if (!existsSync(kubelet))
    throw new Error(`Put a kubelet of kubeadm's version at ${kubelet}. It runs only in the guest.`);
  const files = {
    kubelet,
    "buoy.tar": await makePackage("image", lab.folder),
    "pause.tar": await pauseImage(lab.folder),
    "admin.conf": cluster.adminConf(),
    "super-admin.conf": cluster.superAdminConf(),
  };
  await cluster.start();
  const guest = await Debian.boot(lab, { standIn: node, operator: server, files });
  let log = "";
  onTestFailed(() => console.error(log));
  const get = (path: string) => cluster.api().json("GET", `/api/v1/${path}`);
  const internalIps = async (): Promise<string> =>
    (await get("nodes/s0")).status.addresses
      .flatMap(({ type, address }) => (type === "InternalIP" ? [address] : []))
      .join();
  const answers = async (): Promise<boolean> => (await server.whoAnswers(VIP)).includes(node.mac);
  const waitFor = (what: string, condition: () => Promise<unknown>) =>
    until(condition, { ...SLOWLY, what }).catch(async (error) => {
      log = await guest.run("journalctl -n 40 -u kubelet; tail -n 30 /var/log/pods/*/*/*.log || true");
      throw error;
    });
  /** Through several of the kubelet's reports, each of which chooses the address anew. */
  async function keepsItsAddress(): Promise<void> {
    const reports = new Set<string>();
    await waitFor("the node's own address", async () => (await internalIps()) === node.ipv4);
    await waitFor("five reports", async () => {
      const { addresses, conditions } = (await get("nodes/s0")).status;
      reports.add(`${conditions[0].lastHeartbeatTime} ${addresses[0].address}`);
      return reports.size > 5;
    });
    expect([...reports].filter((report) => !report.endsWith(` ${node.ipv4}`))).toEqual([]);
    expect(await answers()).toBe(true);
  }
  await setUp(guest, cluster, server);

  await guest.run("systemctl start keepalived");
  await waitFor("the VIP to be the InternalIP", async () => (await internalIps()) === VIP);
  await guest.run("systemctl stop keepalived");
  await waitFor("keepalived's VIP to go", async () => !(await answers()));

  // The manifest comes from the image itself, as on a node that has nothing else.
  const inImage = `ctr --namespace k8s.io run --rm localhost/buoy:${VERSION} once`;
  await guest.writeFile(MANIFEST, await guest.run(`${inImage} buoy manifest pod --vip ${VIP}`));
  await waitFor("buoy to hold the Lease", async () => (await cluster.leaseHolder()) === "s0");
  const container = async () => (await get("namespaces/kube-system/pods/buoy-s0")).status.containerStatuses[0];
  await waitFor("the probes to pass", async () => (await container()).ready);
  await keepsItsAddress();
  // A kubelet that starts while the VIP is there, as after an upgrade.
  await cluster.api().json("DELETE", "/api/v1/nodes/s0");
  await guest.run("systemctl restart kubelet");
  await keepsItsAddress();
  expect((await container()).restartCount).toBe(0);

  // The pod's own view: its nft reaches the kernel with the rights that it has.
  const id = (await container()).containerID.replace("containerd://", "");
  const inPod = `ctr --namespace k8s.io tasks exec --exec-id test ${id}`;
  // Under emulation the daemon can miss the command's time limit.
  const status = await until(() => guest.run(`${inPod} buoy status --format json`), SLOWLY);
  expect(JSON.parse(status).addresses).toMatchObject([{ address: VIP, holder: "s0", confirmed: true }]);
  await guest.run(`${inPod} nft add table inet trial; nft delete table inet trial`);

  await guest.run(`rm ${MANIFEST}`);
  await waitFor("the Lease to be released", async () => (await cluster.leaseHolder()) === undefined);
  await stays(async () => !(await answers()), 1000);
  const onHost = `ctr --namespace k8s.io run --rm --net-host --cap-add CAP_NET_ADMIN localhost/buoy:${VERSION} clean`;
  expect(await guest.run(`${onHost} buoy clean`)).toBe("nothing of buoy's is left");

  await guest.writeFile(MANIFEST, JSON.stringify(KUBE_VIP_POD));
  await waitFor("kube-vip's manifest to hold the Lease", async () => (await cluster.leaseHolder()) === "s0");
  await keepsItsAddress();
});
