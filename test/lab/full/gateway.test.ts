// kube-vip's WireGuard mode, from a client on the gateway. test/vm/gateway.test.ts has the kernel's WireGuard.
import { expect, test } from "vitest";
import { parseAllDocuments } from "yaml";
import { OUTSIDER, openGateway } from "../gateway-lab.ts";
import { doctor } from "../lib/doctor.ts";
import { type Host, stays } from "../lib/index.ts";
import { namespace, service } from "../lib/services/index.ts";
import { eventually, sharedStage } from "../lib/services/stage.ts";

const open = sharedStage();
const [VIP, WEB, WEB_6] = ["192.0.2.10", "192.0.2.20", "fd99::20"];
const ENV = {
  vip_arp: "false",
  vip_wireguard: "true",
  cp_enable: "true",
  vip_address: VIP,
  port: "8443",
  BUOY_CHECK: "tcp",
};
const asking = (addresses: string) => ({ "kube-vip.io/loadbalancerIPs": addresses });

test("the API's VIP and a Service are reached through their tunnels, across a kill, and nothing else is", async () => {
  const stage = await open();
  const { client } = stage.site;
  const [a, b, c] = stage.nodes;
  const { secret, keys } = await openGateway(client, [VIP, WEB, WEB_6]);
  const page = (where: string) => client.run(`curl -sS -g --noproxy '*' -m 2 http://${where}/`);
  const traces = (host: Host) =>
    host.run("(ip -br link; ip rule; ip -6 rule; nft list tables) | grep -E 'wg|lookup [0-9]|gateway' || :");

  const manifest = await client.cli(["manifest", "rbac"], { env: { ...ENV, svc_enable: "true" } });
  const rules = parseAllDocuments(manifest.stdout).flatMap((each) => each.toJS().rules ?? []);
  // The lab waits for the last rule, and asks without a name.
  rules.sort((x, y) => Number(!x.resourceNames) - Number(!y.resourceNames));
  const pod = await client.cli(["manifest", "daemonset", "--inCluster"], { env: { ...ENV, svc_enable: "true" } });
  const faultsWith = async (rights: string) => {
    await client.writeFile("/run/all.yaml", `${rights}\n---\n${pod.stdout}`);
    return (await doctor(client, ["/run/all.yaml"])).alarms;
  };
  expect(await faultsWith(manifest.stdout)).toEqual([]);
  expect(await faultsWith(manifest.stdout.replace("secrets", "pods"))).toEqual([expect.stringMatching(/^error rbac/)]);
  stage.kubeconfig = await stage.site.kubeconfig("generated", rules);
  await c.run("ip link add wg0 type veth peer name other");
  for (const host of stage.nodes) {
    await host.run("echo 1 >/proc/sys/net/ipv4/conf/all/rp_filter");
    await stage.site.serveOnHost(host, 8443, 22);
    await stage.manager(host, { ...ENV, PATH: "/usr/bin" });
  }
  await eventually(async () => expect((await a.cli(["status"])).stdout).toContain("wireguard: it does not exist"));

  await stage.api.create(secret, namespace("other"));
  await eventually(async () => expect(await page(`${VIP}:8443`)).toContain(OUTSIDER));
  const [first, second] = (await a.holds(VIP)) ? [a, b] : [b, a];
  await expect(page(`${VIP}:22`)).rejects.toThrow("ended with 28");
  expect((await doctor(first, ["--host"])).alarms.filter((each) => each.startsWith("error"))).toEqual([]);
  expect((await doctor(c, ["--host"])).words("buoy-warns")).toContain("a link named wg0 that buoy did not make");
  expect(await first.cli(["move", VIP])).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("no planned moves"),
  });

  expect(await stage.expose("web", { families: [4, 6], annotations: asking(`${WEB},${WEB_6}`) })).toEqual([WEB, WEB_6]);
  for (const where of [WEB, `[${WEB_6}]`]) await eventually(async () => expect(await page(where)).toContain("web-"));
  const thief = service("thief", { namespace: "other", annotations: asking(WEB) });
  await stage.api.create(thief);
  await stage.says(thief, "AddressTaken");
  await stage.api.patch(service("web"), { spec: { externalTrafficPolicy: "Local", selector: { pod: "web-c" } } });
  await eventually(async () => expect(await page(WEB)).toMatch(new RegExp(`web-c.*${OUTSIDER}`)));
  await eventually(async () => expect((await first.cli(["status"])).stdout).toMatch(/default\/web +192.0.2.20 +on c/));

  // Without kube-proxy's rules, a Service's port would be the node's own.
  await stage.site.serveOnHost(c, 80);
  await c.run("nft delete table ip kube-proxy");
  await expect(page(WEB)).rejects.toThrow("ended with 28");
  await stage.site.restartProxy(c);

  await stage.daemon(first).kill();
  await eventually(async () => expect([await first.holds(VIP), await second.holds(VIP)]).toEqual([false, true]));
  await eventually(() => page(`${VIP}:8443`));
  await stays(async () => !(await client.run("wg show wg0 endpoints")).includes(`${first.ipv4}:51820`), 7000);
  expect(await traces(first)).toContain("wg0");
  expect(await first.cli(["clean"])).toMatchObject({ status: 0, stdout: expect.stringContaining("the link wg0") });
  expect(await traces(first)).toBe("");

  await second.run("ip link delete wg0");
  await eventually(() => page(`${VIP}:8443`));
  await stage.api.apply({ ...secret, stringData: { tunnels: `${keys[0]}: [` } });
  await eventually(async () => expect((await second.cli(["status"])).stdout).toContain("tunnels cannot be read"));
  await page(`${VIP}:8443`);
  expect(stage.daemon(second).output()).not.toContain("does not answer the handshakes");

  await client.run("wg genkey >/run/key; wg set wg0 private-key /run/key");
  stage.site.cluster.api().freeze();
  await eventually(async () => expect(await traces(second)).toBe(""));
  stage.site.cluster.api().thaw();
  await eventually(() => expect(stage.daemon(second).output()).toContain("does not answer the handshakes of wg0"));

  for (const host of [second, c]) expect(await stage.daemon(host).stop()).toBe(0);
  expect(await traces(second)).toBe("");
  expect(await traces(c)).toMatch(/^other@wg0.*\nwg0@other.*$/);
  for (const host of stage.nodes) for (const key of keys) expect(stage.daemon(host).output()).not.toContain(key);
}, 240_000);
