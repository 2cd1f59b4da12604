import { readFile } from "node:fs/promises";
import { expect, onTestFailed, onTestFinished, test } from "vitest";
import { until } from "../lab/lib/index.ts";
import { readinessOf, type Service, ServiceLab, service } from "../lab/lib/services/index.ts";
import { Guest, PATIENCE_MS } from "./guest.ts";

const BUOY = "node /buoy/dist/buoy.js";
const SLOWLY = { withinMs: PATIENCE_MS, everyMs: 500 };
const ADDRESS = "198.51.100.70";

test("buoy makes the allowed VLAN links, answers on them, and removes its own and no others", async () => {
  const site = await ServiceLab.create({ traffic: false });
  onTestFinished(() => site.close());
  const [standIn] = site.nodes;
  const kubeconfig = Buffer.from(await readFile(await site.kubeconfig())).toString("base64");
  await standIn.powerOff();
  const guest = await Guest.boot(site.lab, standIn.mac);
  for (const part of kubeconfig.match(/.{1,1000}/g) ?? [])
    await guest.run(`echo ${part} | base64 -d >>/run/kubeconfig`);
  await guest.run(`ip address add ${standIn.ipv4}/20 dev eth0; ip link set eth0 up`);
  // The trunk leads to a namespace that has a client on VLAN 100.
  await guest.run("unshare -n sleep 3600 & client=$!; sleep 1; ip link add type veth; ip link set veth1 netns $client");
  await guest.run("ip link set veth0 name trunk; ip link set trunk up");
  await guest.run("ip link add link trunk name trunk.200 type vlan id 200; ip link set trunk.200 up");
  const inClient = (line: string) => guest.run(`nsenter -t $client -n sh -ec '${line}'`);
  await inClient("ip link set veth1 up; ip link add link veth1 name v100 type vlan id 100; ip link set v100 up");
  await inClient("ip address add 198.51.100.9/24 dev v100");

  let log = "";
  onTestFailed(() => console.error(log));
  const hasLinks = (...names: string[]) =>
    until(async () => {
      log = await guest.run("touch /run/log; cat /run/log");
      expect((await guest.run("ip link")).match(/trunk\.\d+/g)?.sort()).toEqual(names);
      return true;
    }, SLOWLY);
  const flags = "--service-vlan trunk.100=198.51.100.0/24,trunk.200 --node-name a --dead-after 5s";
  const start = () => guest.run(`${BUOY} run --services --kubeconfig /run/kubeconfig ${flags} >>/run/log 2>&1 &`);
  const onVlan = (tag: number, address: string) =>
    service(`on-${tag}`, {
      annotations: { "kube-vip.io/serviceVLAN": `trunk.${tag}`, "kube-vip.io/loadbalancerIPs": address },
    });
  const [made, found, refused] = [onVlan(100, ADDRESS), onVlan(200, "203.0.113.2"), onVlan(300, "203.0.113.3")];
  await site.api.create(made, found, refused);
  await start();
  await hasLinks("trunk.100", "trunk.200");
  await until(() => inClient(`arping -f -w 5 -I v100 ${ADDRESS}`), SLOWLY);
  expect(await guest.run("ip route")).toMatch(/198\.51\.100\.0\/24 dev trunk\.100/);
  await until(async () => readinessOf(await site.api.get<Service>(refused))?.reason === "VlanRefused", SLOWLY);

  await site.api.delete(made, found);
  await hasLinks("trunk.200");
  await site.api.create(made);
  await hasLinks("trunk.100", "trunk.200");
  await guest.run("kill -9 $!; wait $! || true");
  expect(await guest.run(`${BUOY} clean | cat`)).toContain("removed the VLAN link trunk.100");
  await hasLinks("trunk.200");

  await start();
  await hasLinks("trunk.100", "trunk.200");
  await guest.run("kill $!; wait $!");
  await hasLinks("trunk.200");
});
