// The image's own files, entered with chroot. test/vm runs the same archive under containerd.
import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import manifest from "../../../package.json" with { type: "json" };
import { type Host, until, VIP4 } from "../lib/index.ts";
import { makePackage } from "../lib/packages.ts";
import { kubeVipPools, service } from "../lib/services/index.ts";
import { tokenOf } from "../lib/services/rights.ts";
import { PATIENCE, sharedStage } from "../lib/services/stage.ts";
import { openLab } from "../lib/vitest.ts";

const open = sharedStage();
let folder: string;
let archive: string;
let config: { Entrypoint: string[]; Env: string[] };

beforeAll(async () => {
  folder = mkdtempSync(join(tmpdir(), "buoy-image-"));
  archive = await makePackage("image", folder);
  execFileSync("tar", ["-xf", archive], { cwd: folder });
  const json = (path: string) => JSON.parse(readFileSync(join(folder, path), "utf8"));
  const [{ Config, Layers }] = json("manifest.json");
  config = json(Config).config;
  // A container runtime adds these.
  for (const path of ["proc", "dev", "var/run"]) mkdirSync(join(folder, "root", path), { recursive: true });
  for (const layer of Layers) execFileSync("tar", ["-xzf", layer, "-C", "root"], { cwd: folder });
}, 600_000);
afterAll(() => rmSync(folder, { recursive: true, force: true }));

const ENTER = `root=$0
mount -n --bind $root $root; mount -n -o remount,bind,ro $root
mount -n -t proc proc $root/proc; mount -n --rbind /dev $root/dev; mount -n --rbind /run $root/var/run
exec "$@"`;

/** With a read-only root, the host's /run, and no variable but the image's and these. */
function contained(command: string[], env: Record<string, string> = {}, user = "0:0"): [string, ...string[]] {
  const [root, variables] = [join(folder, "root"), Object.entries(env).map((pair) => pair.join("="))];
  const chroot = ["env", "-i", ...config.Env, ...variables, "/usr/sbin/chroot", `--userspec=${user}`, root];
  return ["unshare", "--mount", "sh", "-ec", ENTER, root, ...chroot, ...command];
}

test("the same sources make the same archive", async () => {
  const again = await makePackage("image", join(folder, "again"));
  expect(readFileSync(again).equals(readFileSync(archive))).toBe(true);
});

test("each entry point answers, for any user, and doctor finds its template engine", async () => {
  const host = await (await openLab()).host("a");
  const nobody = (...command: string[]) => host.attempt(contained(command, {}, "65532:65532"));
  expect((await nobody(...config.Entrypoint, "--version")).stdout).toBe(manifest.version);
  expect((await nobody("/kube-vip", "version")).stdout).toBe(manifest.version);
  expect((await nobody("/kube-vip-cloud-provider", "--dry-run")).stdout).toContain("allocates the addresses");

  const play =
    "- hosts: all\n  roles: [lablabs.rke2]\n  vars: {rke2_ha_mode: true, rke2_api_ip: \"{{ '192.0.2.' ~ (4 + 5) }}\"}\n";
  await host.writeFile("/run/site/site.yml", play);
  await host.writeFile("/run/site/inventory.yml", "masters:\n  hosts:\n    s0: {ansible_host: 192.0.2.10}\n");
  const { stdout } = await nobody("buoy", "doctor", "/var/run/site", "--format", "json");
  expect(JSON.parse(stdout).vips).toEqual(["192.0.2.9"]);
});

test("/kube-vip is not taken for a running kube-vip", async () => {
  const host = await (await openLab()).host("a");
  const env = { vip_arp: "true", cp_enable: "true", address: VIP4, BUOY_ELECTION: "link" };
  host.spawn(contained(["/kube-vip", "--log", "0", "manager"], env));
  await until(() => host.holds(VIP4));
  // buoy refuses a leftover while it sees a kube-vip.
  await host.run("ip address add 198.18.0.101/32 dev eth0");
  await host.buoy(["run", "--vip", "198.18.0.101", "--listen", "off"]).reaches("holding");
});

test("with only the image changed, kube-vip's cloud provider and DaemonSet serve a Service", async () => {
  const stage = await open();
  const { site, api } = stage;
  const [node] = stage.nodes;
  async function asPod(host: Host, account: string): Promise<Record<string, string>> {
    await site.kubeconfig(account);
    await site.cluster.mountServiceAccount(host);
    await host.writeFile("/run/secrets/kubernetes.io/serviceaccount/token", await tokenOf(api, account));
    return { KUBERNETES_SERVICE_HOST: site.server.ipv4, KUBERNETES_SERVICE_PORT: "6443" };
  }
  const pools = kubeVipPools({ "range-global": "198.18.1.7-198.18.1.9" });
  await api.apply({ ...pools, metadata: { name: "pools", namespace: "default" } });
  const where = { KUBEVIP_CONFIG_MAP: "pools", KUBEVIP_NAMESPACE: "default" };
  const command = ["/kube-vip-cloud-provider", "--leader-elect-resource-name=kube-vip-cloud-controller"];
  const provider = site.server.spawn(
    contained(command, { ...(await asPod(site.server, "cloud-provider")), ...where }, "65532:65532"),
  );
  await stage.placer([site.server], "kube-vip-cloud-controller");
  const env = { ...(await asPod(node, "k3s-ansible")), vip_arp: "true", svc_enable: "true" };
  const manager = node.spawn(contained([...config.Entrypoint, "manager"], env));

  await api.create(service("classed", { spec: { loadBalancerClass: "kube-vip.io/kube-vip-class" } }), service("web"));
  await until(() => node.holds("198.18.1.7"), PATIENCE);
  await stage.visitor.pages(["198.18.1.7"]);
  expect((await stage.read("web")).spec.loadBalancerIP).toBe("198.18.1.7");
  expect((await stage.read("classed")).spec.loadBalancerIP).toBeUndefined();
  // Made by the image's nft.
  expect(await node.run("nft list table inet buoy_services")).toContain("198.18.1.7");
  expect([await manager.stop(), await provider.stop()]).toEqual([0, 0]);
});
