// Node labels and mirroring. VLAN links need a module that the lab's kernel may lack, and are in test/vm.
import { expect, test } from "vitest";
import { tablesOf } from "../egress-stories.ts";
import { doctor } from "../lib/doctor.ts";
import { type Host, VIP4 } from "../lib/index.ts";
import { service } from "../lib/services/index.ts";
import { eventually, sharedStage } from "../lib/services/stage.ts";
import { POOLS } from "../services-stories.ts";

const open = sharedStage({ traffic: false });

test("the labels follow the addresses, also off a dead node, and go when buoy stops", async () => {
  const stage = await open();
  const { site, api } = stage;
  const [a, b] = stage.nodes;
  const labelled = (key: string, expected: Record<string, string>) =>
    eventually(async () => {
      const nodes = await api.list<{ metadata: { name: string; labels: Record<string, string> } }>("/api/v1/nodes");
      const found = nodes.flatMap(({ metadata: { name, labels } }) => (key in labels ? [[name, labels[key]]] : []));
      expect(Object.fromEntries(found)).toEqual(expected);
    });
  const [VIP, WEB] = ["kube-vip.io/has-ip", "service-provided.kube-vip.io/web.default"];
  stage.kubeconfig = await site.kubeconfig("k3s-ansible");
  const env = { BUOY_POOL: POOLS[1], enable_node_labeling: "true", cp_enable: "true", address: VIP4 };
  await stage.manager(a, { ...env, BUOY_CHECK: "none" });
  const [address] = await stage.expose("web");
  await labelled(VIP, { a: VIP4 });
  await labelled(WEB, { a: address });

  await stage.manager(b, { ...env, BUOY_CHECK: "none" });
  await stage.gathered([a, b]);
  await a.powerOff();
  await labelled(WEB, { a: address, b: address });
  const setReady = (status: string) => api.patchStatus(site.nodeObject(a), { conditions: [{ type: "Ready", status }] });
  stage.atEnd(() => setReady("True"));
  await setReady("Unknown");
  await labelled(VIP, { b: VIP4 });
  await labelled(WEB, { b: address });

  await api.delete(service("web"));
  await labelled(WEB, {});
  await stage.daemon(b).stop();
  await labelled(VIP, {});

  stage.kubeconfig = await site.kubeconfig("rke2-role");
  await stage.manager(b, { ...env, BUOY_CHECK: "none" });
  await eventually(async () => expect((await doctor(b, ["--host"])).words("buoy-warns")).toContain("patch nodes"));
}, 240_000);

/** What the sensor's link has received of SYNs to the host's closed port, and of its resets. */
async function sensed(host: Host): Promise<number[]> {
  const counters = await host.run("nft list table netdev sensor");
  return [...counters.matchAll(/packets (\d+)/g)].map(([, count]) => Number(count));
}

test("mirroring copies both ways, leaves the qdiscs alone, refuses a loop, and leaves nothing", async () => {
  const stage = await open();
  const [a] = stage.nodes;
  const rules = ["dport", "sport"].map((side) => `ether type ip tcp ${side} 4242 counter`);
  await a.run(`ip link add tap0 type veth peer name tap1; ip link set tap1 up; tc qdisc add dev eth0 clsact
    nft add table netdev sensor
    nft 'add chain netdev sensor seen { type filter hook ingress device tap1 priority 0; policy drop; }'
    ${rules.map((rule) => `nft add rule netdev sensor seen ${rule}`).join("\n")}`);
  stage.atEnd(() => a.attempt("nft delete table netdev sensor; ip link delete tap0; tc qdisc delete dev eth0 clsact"));
  const qdiscs = await a.run("tc qdisc show dev eth0");
  const copies = async (): Promise<number[]> => {
    const before = await sensed(a);
    await stage.site.client.attempt(["bash", "-c", `: </dev/tcp/${a.ipv4}/4242`]);
    return (await sensed(a)).map((count, index) => count - before[index]);
  };
  const warns = (words: string) =>
    eventually(async () => expect((await doctor(a, ["--host"])).words("buoy-warns")).toContain(words));

  const start = (to: string) => stage.manager(a, { BUOY_POOL: POOLS[1], mirror_dest_interface: to });
  let daemon = await start("tap0");
  await warns("tap0 is down");
  await a.run("ip link set tap0 up");
  await eventually(async () => expect(await copies()).toEqual([1, 1]));
  expect((await stage.status(a)).features).toMatchObject([{ what: "eth0 is copied to tap0" }]);
  expect(await a.run("tc qdisc show dev eth0")).toBe(qdiscs);
  await daemon.stop();
  expect(await tablesOf(a)).not.toContain("buoy_mirror");

  daemon = await start("tap0");
  await eventually(async () => expect(await copies()).toEqual([1, 1]));
  await daemon.kill();
  await eventually(async () => expect(await copies()).toEqual([0, 0]));
  expect((await a.cli(["clean"])).stdout).toContain("removed the nftables table netdev buoy_mirror");

  await start("eth0");
  await warns("back onto the same wire");
}, 240_000);
