import { expect, onTestFinished, test } from "vitest";
import { FENCE_SECONDS } from "../../../src/plan/balance/rules.ts";
import { API, balanced, echoes, evenly, FORWARD, JOIN, metricsOf, uses, warned } from "../balance-lab.ts";
import { type Host, now, sleep, stays, until, VIP4, VIP6 } from "../lib/index.ts";
import { POOL4, ServiceLab, services } from "../lib/services/index.ts";
import { openLab } from "../lib/vitest.ts";
import { VIP as MESH_VIP, Tunnels } from "../mesh-lab.ts";

const PATIENCE = { withinMs: 60_000 };

async function site() {
  const lab = await openLab({ gateway: true });
  const [a, b, c, client] = await lab.hosts("a", "b", "c", "client");
  const servers = [a, b, c];
  const tools = await echoes(lab);
  await Promise.all(servers.flatMap((host) => [tools.serve(host, API), host.run(FORWARD)]));
  const named = ["--servers", servers.map(({ ipv4 }) => ipv4).join()];
  const args = ["run", "--vip", VIP4, "--dead-after", "1s", "--balance", ...named];
  return { lab, a, b, c, client, servers, named, args, ...tools };
}

test("a server that loses power is out within 2 s, its waiting clients go elsewhere, and its idle ones are reset", async () => {
  const { a, b, c, client, args, count, hold } = await site();
  const buoy = a.buoy([...args, "--balance-local", "7445"]);
  await uses(a, 6);
  const [outside, inside, local, busy] = [
    await hold(client, VIP4, API, 3),
    await hold(a, VIP4, API, 3),
    await hold(a, "127.0.0.1", 7445, 3),
    await hold(a, "127.0.0.1", 7445, 3, 5),
  ];
  const off = await c.powerOff();
  const meanwhile = await count(client, VIP4, API);
  expect(Object.keys(meanwhile).sort()).toEqual([`a:${API}`, `b:${API}`]);
  const out = await until(() => buoy.log().find(({ event, well }) => event === "backend" && !well));
  console.log(`out of the rules after ${Math.round(out.at - off)} ms`);
  expect(out.at - off).toBeLessThan(2000);
  await until(() => [outside, inside, local, busy].every((ended) => ended().length > 0), PATIENCE);
  await stays(() => [outside, inside, local, busy].every((ended) => `${ended()}` === "c"), 6000);
  expect(await count(client, VIP4, API)).toEqual(evenly([a, b], API, 3));
});

test("when the holder loses power, its successor never uses it, and resets every idle client", async () => {
  const { a, b, c, client, args, count, hold } = await site();
  a.buoy(args);
  await uses(a, 3);
  const next = b.buoy(args);
  await next.reaches("standby");
  const ended = await hold(client, VIP4, API, 3);
  // The holder shares its connections every 2 s, or less often where listing them is slow.
  await sleep(31_000);
  await a.powerOff();
  await until(() => `${ended()}` === "a,b,c", PATIENCE);
  await uses(b, 2);
  expect(await count(client, VIP4, API)).toEqual(evenly([b, c], API, 3));
  expect(next.log().filter(({ backend, well }) => backend === `${a.ipv4}:${API}` && well)).toEqual([]);
});

test.each([
  [
    "nftables",
    `nft 'add table inet wall; add chain inet wall forward { type filter hook forward priority 0; policy drop; }'`,
    "nft add rule inet wall forward ct status dnat accept",
  ],
  ["iptables", "iptables -P FORWARD DROP", "iptables -I FORWARD -m conntrack --ctstate DNAT -j ACCEPT"],
  [
    "a rule for one direction",
    `iptables -P FORWARD DROP; iptables -A FORWARD -p tcp --dport ${API} -j ACCEPT`,
    "iptables -I FORWARD -m conntrack --ctstate DNAT -j ACCEPT",
  ],
])("a firewall that drops forwarded packets (%s) is named, and costs no connection", async (_, shut, open) => {
  const { a, client, servers, args, count } = await site();
  await a.run(shut);
  const buoy = a.buoy(args);
  await uses(a, 3);
  expect(await count(client, VIP4, API)).toEqual(evenly([a], API, 6));
  await warned(buoy, "balance-firewall");
  const { findings } = JSON.parse((await a.cli(["doctor", "--host", "--format", "json"])).stdout);
  expect(findings).toContainEqual(expect.objectContaining({ message: expect.stringContaining("drops forwarded") }));
  expect(await count(a, VIP4, API)).toEqual(evenly(servers, API, 2));

  await a.run(open);
  await until(async () => Object.keys(await count(client, VIP4, API)).length === 3, PATIENCE);
  await warned(buoy, "balance-firewall", "resolved");
});

test("the rules of a killed buoy stop acting, and a restart within that time breaks nothing", async () => {
  const { a, client, servers, named, args, count, hold } = await site();
  const local = ["run", "--balance-local", `${API}`, ...named];
  const [holder, first] = [a.buoy(args), client.buoy(local)];
  await uses(client, 3);
  await uses(a, 3);
  expect(await client.cli(local)).toMatchObject({ status: 2, stderr: expect.stringContaining("already spreads") });
  const ended = await hold(client, "127.0.0.1", API, 3, 5);
  await first.kill();
  const second = client.buoy(local);
  await uses(client, 3);
  await stays(() => ended().length === 0, (FENCE_SECONDS + 2) * 1000);
  expect(await count(client, "127.0.0.1", API)).toEqual(evenly(servers, API, 2));

  await Promise.all([holder.kill(), second.kill()]);
  await sleep((FENCE_SECONDS + 1) * 1000);
  await a.run(`ip address add ${VIP4}/32 dev eth0`);
  expect(await count(client, VIP4, API)).toEqual(evenly([a], API, 6));
  expect(await count(client, "127.0.0.1", API)).toEqual({ ECONNREFUSED: 6 });
  await client.cli(["clean"]);
  expect(await client.run("nft list ruleset")).toBe("");
});

test("a host without nft holds its VIP, and warns", async () => {
  const { a, client, args, count } = await site();
  await a.run("mount -n --bind /dev/null /usr/sbin/nft");
  const buoy = a.buoy(args);
  await warned(buoy, "balance-no-nftables");
  await buoy.reaches("holding");
  expect(await count(client, VIP4, API)).toEqual(evenly([a], API, 6));
  expect(await balanced(buoy)).toMatchObject([{ state: "failed" }]);
  await a.run("umount -n /usr/sbin/nft");
  await uses(a, 3);
});

test("both families are spread, from another port, and come back after their table is emptied", async () => {
  const { a, client, servers, count, hold } = await site();
  const all = servers.flatMap(({ ipv4, ipv6 }) => [ipv4, ipv6]).join();
  const buoy = a.buoy(["run", "--vip", `${VIP4},${VIP6}`, "--balance-port", `443:${API}`, "--servers", all]);
  await uses(a, 6);
  await a.run(`nft flush table inet buoy_balance_${VIP4.replaceAll(".", "_")}_443`);
  await until(async () => (await metricsOf(a)).includes("buoy_balance_mends_total 1"));
  for (const from of [client, a])
    for (const vip of [VIP4, VIP6]) expect(await count(from, vip, 443)).toEqual(evenly(servers, API, 2));
  const ended = await hold(client, VIP6, 443, 3);
  await servers[2].powerOff();
  await until(() => `${ended()}` === "c", PATIENCE);
  expect(await buoy.stop()).toBe(0);
});

test("a routed VIP is spread", async () => {
  const { a, client, servers, named, count } = await site();
  const vip = "203.0.113.9";
  a.buoy(["run", "--vip", vip, "--announce", "table", "--port", `${API}`, "--balance", ...named]);
  await client.run(`ip route add ${vip} via ${a.ipv4}`);
  await uses(a, 3);
  for (const from of [client, a]) expect(await count(from, vip, API)).toEqual(evenly(servers, API, 2));
});

test("the VIP of a keepalived.conf is spread, by whichever node is master", async () => {
  const { a, b, client, servers, named, count } = await site();
  const start = async (host: Host, priority: number) => {
    const instance = `interface eth0\n virtual_router_id 51\n priority ${priority}\n virtual_ipaddress {\n ${VIP4}/24\n }`;
    await host.writeFile("/etc/keepalived/keepalived.conf", `vrrp_instance VI_1 {\n ${instance}\n}\n`);
    return host.buoy(["run", "--keepalived-conf", "/etc/keepalived/keepalived.conf", "--balance", ...named]);
  };
  const first = await start(a, 150);
  await uses(a, 3);
  await start(b, 100);
  for (const from of [client, a]) expect(await count(from, VIP4, API)).toEqual(evenly(servers, API, 2));
  await first.stop();
  await uses(b, 3);
  expect(await count(client, VIP4, API)).toEqual(evenly(servers, API, 2));
});

test("on a WireGuard mesh the servers are both the mesh's and the backends", async () => {
  const { client, servers, count } = await site();
  const mesh = await Tunnels.create([...servers, client]);
  const named = servers.map((host: Host) => mesh.address(host)).join();
  const args = ["run", "--vip", MESH_VIP, "--port", `${API}`, "--servers", named, "--balance"];
  for (const host of [...servers, client]) host.buoy(args);
  for (const host of servers) await uses(host, 3);
  await until(() => mesh.listed(client));
  expect(Object.keys(await count(client, MESH_VIP, API, 30)).sort()).toEqual(Object.keys(evenly(servers, API, 0)));
});

test("with lb_enable the first node serves alone, and then follows the Nodes and their /readyz", async () => {
  const lab = await openLab({ gateway: true });
  const [a, b, store, client] = await lab.hosts("a", "b", "store", "client");
  const cluster = await lab.cluster({ vip: VIP4, servers: [a, b], etcd: store });
  await a.run(FORWARD);
  const env = { address: VIP4, cp_enable: "true", vip_arp: "true", lb_enable: "true", lb_port: "443" };
  const buoy = a.buoy(["manager"], { env: { ...env, BUOY_KUBECONFIG: cluster.superAdminConf(a) } });
  await warned(buoy, "balance-no-servers");
  await cluster.start();
  const ask = () => client.run(`curl -sk -m 5 -o /dev/null -w '%{http_code}' https://${VIP4}:443/livez`);
  expect(await ask()).toBe("200");

  const api = cluster.api(a);
  for (const { name, ipv4 } of [a, b]) {
    const metadata = { name, labels: { "node-role.kubernetes.io/control-plane": "" } };
    await api.json("POST", "/api/v1/nodes", {
      metadata,
      status: { addresses: [{ type: "InternalIP", address: ipv4 }] },
    });
  }
  await uses(a, 2);
  cluster.api(b).freeze();
  const frozen = now();
  await uses(a, 1);
  console.log(`a frozen API server was seen to be out after ${Math.round(now() - frozen)} ms`);
  for (let times = 0; times < 4; times++) expect(await ask()).toBe("200");
  cluster.api(b).thaw();
  await uses(a, 2);
  await api.json("DELETE", "/api/v1/nodes/b");
  await until(async () => (await balanced(buoy))[0]?.backends.length === 1);
});

test("it lives beside kube-proxy, whose Services and rules it leaves as they are", async () => {
  const site = await ServiceLab.create();
  onTestFinished(() => site.close());
  const { serve, count } = await echoes(site.lab);
  const [a, b] = site.nodes;
  await Promise.all(site.nodes.map((host) => serve(host, JOIN)));
  const named = site.nodes.map(({ ipv4 }) => ipv4).join();
  const common = ["run", "--pool", POOL4, "--kubeconfig", await site.kubeconfig(), "--dead-after", "1s"];
  const vip = ["--vip", VIP4, "--check", "none", "--servers", named];
  const buoy = a.buoy([...common, ...vip, "--balance-port", `${JOIN}`, "--balance-local", `7445:${JOIN}`]);
  const webs = services("web", 1);
  await site.api.create(...webs);
  await uses(a, 6);
  const addresses = await site.addresses(...webs);
  expect(await site.visitor.pages(addresses)).toMatchObject([{ server: expect.stringMatching(/^web-/) }]);
  for (const from of [a, b]) expect(await count(from, VIP4, JOIN)).toEqual(evenly(site.nodes, JOIN, 2));
  expect(await count(a, "127.0.0.1", 7445)).toEqual(evenly(site.nodes, JOIN, 2));
  expect(await metricsOf(a)).toContain("buoy_balance_mends_total 0");
  await buoy.stop();
  expect(await a.run("nft list tables")).toMatch(/^(table ip6? kube-proxy\n?)+$/);
});
