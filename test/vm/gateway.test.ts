import { readFile } from "node:fs/promises";
import { expect, onTestFailed, onTestFinished, test } from "vitest";
import { openGateway } from "../lab/gateway-lab.ts";
import { until } from "../lab/lib/index.ts";
import { ServiceLab } from "../lab/lib/services/index.ts";
import { Guest, PATIENCE_MS } from "./guest.ts";

const BUOY = "node /buoy/dist/buoy.js";
const SLOWLY = { withinMs: PATIENCE_MS, everyMs: 500 };
const VIP = "192.0.2.10";

test("buoy makes a tunnel to a gateway in the kernel's WireGuard, and removes it and no other", async () => {
  const site = await ServiceLab.create({ traffic: false });
  onTestFinished(() => site.close());
  const { client, nodes } = site;
  const [standIn] = nodes;
  const { secret, keys } = await openGateway(client, [VIP]);
  await site.api.create(secret);
  const kubeconfig = await readFile(await site.kubeconfig(), "base64");
  await standIn.powerOff();
  const guest = await Guest.boot(site.lab, standIn.mac);
  for (const part of kubeconfig.match(/.{1,1000}/g) ?? [])
    await guest.run(`echo ${part} | base64 -d >>/run/kubeconfig`);
  // With no default route, replies depend on buoy's last rule.
  await guest.run(`ip address add ${standIn.ipv4}/20 dev eth0; ip link set eth0 up; ip link add wg9 type wireguard`);
  await guest.run("echo 1 >/proc/sys/net/ipv4/conf/all/rp_filter; echo hello >/run/index.html; httpd -p 8443 -h /run");
  const timers = "vip_leaseduration=60 vip_renewdeadline=40 vip_retryperiod=5";
  const env = `vip_wireguard=true vip_address=${VIP} port=8443 vip_nodename=a k8s_config_file=/run/kubeconfig ${timers}`;
  await guest.run(`${env} BUOY_CHECK=none ${BUOY} manager >/run/log 2>&1 &`);
  let log = "";
  onTestFailed(() => console.error(log));

  const page = async (): Promise<string> => {
    log = await guest.run("cat /run/log");
    return client.run(`curl -sS --noproxy '*' -m 3 http://${VIP}:8443/`);
  };
  expect(await until(page, SLOWLY)).toBe("hello");
  expect(await guest.run("wg show wg0 persistent-keepalive | cut -f2")).toBe("off");
  // Past the time after which a handshake that buoy could not read would be a warning.
  await guest.run("sleep 13");
  const [status] = JSON.parse(await guest.run(`${BUOY} status --format json | cat`)).addresses;
  expect(status).toMatchObject({ holder: "a", decidedBy: "gateway", warnings: [] });

  await guest.run("kill -9 $!; wait $!; :");
  expect(await guest.run(`${BUOY} clean | cat`)).toContain("removed the link wg0");
  expect(await guest.run("wg show interfaces; nft list tables; ip rule | wc -l")).toBe("wg9\n3");
  expect(await guest.run("cat /run/log")).not.toContain(keys[0]);
});
