// kube-vip's WireGuard mode, from a client on the gateway. test/vm/gateway.test.ts has the kernel's WireGuard.
import { expect, test } from "vitest";
import { parseAllDocuments } from "yaml";
import { EGRESS, leavesAs, outside, POD_CIDRS } from "../egress-stories.ts";
import { OUTSIDER, openGateway } from "../gateway-lab.ts";
import { doctor } from "../lib/doctor.ts";
import { type Host, stays } from "../lib/index.ts";
import { namespace, readinessOf, service } from "../lib/services/index.ts";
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

test("a tunnel's Service has egress, a label and metrics, and they follow its pod", async () => {
  const stage = await open();
  const { site } = stage;
  const [a, b] = stage.nodes;
  await site.client.attempt(
    "ip link delete wg0; for try in $(seq 50); do [ -e /run/wireguard/wg0.sock ] && sleep 0.1; done",
  );
  const { secret } = await openGateway(site.client, [WEB, WEB_6]);
  await stage.api.apply(secret);
  await outside(stage);
  await a.run("ip link add sensor type veth peer name tap; ip link set sensor up; ip link set tap up");
  const env = {
    vip_arp: "false",
    vip_wireguard: "true",
    enable_node_labeling: "true",
    egress_podcidr: POD_CIDRS,
    PATH: "/usr/bin",
  };
  await stage.manager(a, { ...env, mirror_dest_interface: "sensor" });
  await stage.manager(b, env);
  const podOn = (host: Host) => [...site.pods].find((pod) => pod.host === host);
  const labelOn = async (host: Host) =>
    (await stage.api.get(site.nodeObject(host))).metadata.labels["service-provided.kube-vip.io/mail.default"];
  const annotations = {
    ...{ ...EGRESS, ...asking(`${WEB},${WEB_6}`), "kube-vip.io/egress-ipv6": "true" },
    "kube-vip.io/egress-denied-networks": "198.18.0.0/20",
  };
  await stage.expose("mail", { families: [4, 6], selector: { pod: "web-a" }, annotations });

  for (const [host, other] of [
    [a, b],
    [b, a],
  ]) {
    await stage.api.patch(service("mail"), { spec: { selector: { pod: `web-${host.name}` } } });
    await leavesAs(podOn(host), OUTSIDER, WEB);
    await leavesAs(podOn(host), "fd99::9", WEB_6);
    await leavesAs(podOn(host), site.client.ipv4, host.ipv4);
    await leavesAs(podOn(host), podOn(other).addresses[0], podOn(host).addresses[0], 80);
    await eventually(async () =>
      expect(await site.client.run(`curl -sS --noproxy '*' -m 2 http://${WEB}/`)).toContain(`web-${host.name}`),
    );
    await eventually(async () => expect([await labelOn(host), await labelOn(other)]).toEqual([WEB, undefined]));
    await eventually(async () => expect(await other.run("nft list tables")).not.toContain("buoy_egress"));
    const metrics = await host.run("curl -sS --noproxy '*' http://127.0.0.1:2112/metrics");
    expect(metrics).toContain(`kube_vip_is_leader{node="${host.name}",lease_name="kubevip-mail"} 1`);
    expect(metrics).toContain("buoy_service_addresses_held 2");
    expect((await stage.cli(["status"], host)).stdout).toContain(`leaves as ${WEB}`);
  }
  expect((await stage.cli(["status"], a)).stdout).toContain("eth0 is copied to sensor");
  expect(
    Number(await a.run("ip -j -s link show tap").then((text) => JSON.parse(text)[0].stats64.rx.packets)),
  ).toBeGreaterThan(100);

  await stage.api.patch(service("mail"), { metadata: { annotations: { "kube-vip.io/ignore": "true" } } });
  await eventually(async () => expect(readinessOf(await stage.read("mail"))).toBeUndefined());
  for (const host of [a, b]) {
    expect(await stage.daemon(host).stop()).toBe(0);
    expect(await host.run("nft list tables")).not.toContain("buoy");
    expect(await labelOn(host)).toBeUndefined();
  }
}, 240_000);
