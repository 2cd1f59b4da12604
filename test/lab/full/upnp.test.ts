// Port mappings and pinholes, from a client beyond the gateway through miniupnpd and kube-proxy to a pod.
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { doctor } from "../lib/doctor.ts";
import { stays } from "../lib/index.ts";
import { PROJECT } from "../lib/project.ts";
import { POOL4, POOL6, service } from "../lib/services/index.ts";
import { eventually, sharedStage } from "../lib/services/stage.ts";

const open = sharedStage();
const ASKS = { "kube-vip.io/forwardUPNP": "true" };
/** miniupnpd will not work with an address that is private or for documentation. No packet is sent to this one. */
const STATED = "11.0.0.1";
const CONFIG = `ext_ifname=wan
ext_ip=${STATED}
listening_ip=eth0
secure_mode=yes
enable_natpmp=no
uuid=00000000-0000-0000-0000-000000000001
upnp_table_name=filter
upnp_nat_table_name=filter
upnp_forward_chain=opened
upnp_nat_chain=mapped
upnp_nat_postrouting_chain=rewritten
deny 25 0.0.0.0/0 25
allow 1-65535 198.18.8.0/21 1-65535
deny 0-65535 0.0.0.0/0 0-65535
`;
const ROUTER = `
echo 1 >/proc/sys/net/ipv4/ip_forward
ip address del 198.18.0.1/24 dev eth0
ip address add 198.18.0.1/20 dev eth0
ip netns add world
ip link add wan type veth peer name world netns world
ip address add 203.0.113.1/24 dev wan
ip link set wan up
nft 'table inet filter { chain opened {}; chain mapped {}; chain rewritten {}; chain in { type nat hook prerouting priority -100; jump mapped; }; chain out { type nat hook postrouting priority 100; jump rewritten; }; }'`;

/** Unpacked, since installing it would start it on this machine. */
function miniupnpd(): string {
  const folder = join(process.env.BUOY_TOOLS ?? join(PROJECT, ".tools"), "miniupnpd");
  const program = join(folder, "usr/sbin/miniupnpd");
  mkdirSync(folder, { recursive: true });
  if (!existsSync(program))
    execFileSync("sh", ["-ec", "apt-get -qq download miniupnpd-nftables; dpkg -x miniupnpd*.deb ."], { cwd: folder });
  return program;
}

const FIREWALL = `
echo 1 >/proc/sys/net/ipv6/conf/all/forwarding
ip address add 2001:db8:ff::1/64 dev wan nodad
ip address add fe80::1/64 dev eth0 nodad
ip netns exec world ip address add 2001:db8:ff::2/64 dev world nodad
ip netns exec world ip -6 route add default via 2001:db8:ff::1
nft 'table inet filter { chain through { type filter hook forward priority 0; jump opened; meta nfproto ipv6 iifname wan drop; }; }'`;

test("a Service's ports are mapped or opened, renewed across a failover, and removed with it", async () => {
  const stage = await open();
  const { gateway } = stage.site.lab;
  const [a, b] = stage.nodes;
  await gateway.run(ROUTER);
  const inWorld = (script: string) => gateway.run(["ip", "netns", "exec", "world", "sh", "-ec", script]);
  await inWorld("ip address add 203.0.113.2/24 dev world; ip link set world up");
  await gateway.run(FIREWALL);
  const page = () => inWorld("curl -sS --noproxy '*' -m 2 http://203.0.113.1/");
  const mapped = async () =>
    (await gateway.run("nft list chain inet filter mapped")).match(/(?<=dnat ip to )\S+/g)?.sort() ?? [];

  for (const host of [a, b]) await stage.manager(host, { enable_upnp: "true", BUOY_POOL: `${POOL4},${POOL6}` });
  await stage.gathered([a, b]);
  await stage.expose("private", { port: 81 });
  const spec = { ports: [80, 25].map((port) => ({ name: `p${port}`, port, targetPort: 80 })) };
  const annotations = { ...ASKS, "kube-vip.io/upnp-lease-duration": "10s" };
  const [address] = await stage.expose("web", { annotations, spec });
  const first = await stage.holder(address);
  await eventually(async () =>
    expect((await stage.status(first)).warnings).toMatchObject([{ id: "upnp-unavailable" }]),
  );

  await gateway.writeFile("/run/miniupnpd.conf", CONFIG);
  gateway.spawn([miniupnpd(), "-d", "-f", "/run/miniupnpd.conf", "-P", "/run/miniupnpd.pid"]);
  await eventually(async () => expect(await page()).toContain("web-"));
  expect(await mapped()).toEqual([`${address}:80`]);
  await eventually(async () => {
    expect(await stage.status(first)).toMatchObject({
      upnp: [{ service: "default/web", protocol: "TCP", port: 80, address, gateway: gateway.ipv4, outside: STATED }],
      warnings: [{ message: expect.stringContaining("refuses TCP 25") }],
    });
  });
  expect((await stage.cli(["status"], first)).stdout).toContain(`TCP ${STATED}:80`);
  expect((await doctor(first, ["--host"])).words("buoy-warns")).toContain("refuses TCP 25");
  const metrics = await first.run("curl -sS --noproxy '*' http://127.0.0.1:2112/metrics");
  expect(metrics).toContain(`kube_vip_is_leader{node="${first.name}",lease_name="kubevip-web"} 1`);

  await stage.daemon(first).stop();
  await stays(async () => (await mapped()).length === 1, 13_000);
  await eventually(async () => expect(await page()).toContain("web-"));

  // With an hour to run, only a removal can end it.
  const [lasting] = await stage.expose("lasting", { annotations: ASKS, port: 82 });
  await eventually(async () => expect(await mapped()).toContain(`${lasting}:82`));
  await stage.api.delete(service("lasting"));
  await eventually(async () => expect(await mapped()).toEqual([`${address}:80`]));
  const second = first === a ? b : a;
  await eventually(async () => expect(await second.holds(lasting)).toBe(false));

  const sixPage = (six: string) => inWorld(`curl -sS -g --noproxy '*' -m 2 http://[${six}]:8083/`);
  const opened = () => gateway.run("nft list chain inet filter opened");
  // By the router's global address, and then as a router advertisement would give it.
  for (const via of [gateway.ipv6, "fe80::1"]) {
    await second.run(`ip -6 route replace default via ${via} dev eth0`);
    const [six] = await stage.expose("six", { families: [6], port: 8083 });
    await stage.holder(six, [second]);
    await expect(sixPage(six)).rejects.toThrow("ended with 28");
    await stage.api.patch(service("six"), { metadata: { annotations: ASKS } });
    await eventually(async () => expect(await sixPage(six)).toContain("web-"));
    expect((await stage.status(second)).upnp).toContainEqual(expect.objectContaining({ address: six, gateway: via }));
    expect((await stage.cli(["status"], second)).stdout).toContain(`TCP [${six}]:8083`);
    await stage.api.delete(service("six"));
    await eventually(async () => expect(await opened()).not.toContain(six));
  }
}, 240_000);
