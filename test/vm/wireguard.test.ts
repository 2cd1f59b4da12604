import { readFile } from "node:fs/promises";
import { expect, onTestFailed, onTestFinished, test } from "vitest";
import { type Host, until } from "../lab/lib/index.ts";
import { ServiceLab, service } from "../lab/lib/services/index.ts";
import { openLab } from "../lab/lib/vitest.ts";
import { PORT, Tunnels, VIP, VIP_6 } from "../lab/mesh-lab.ts";
import { joinByWireGuard } from "../lab/mesh-site.ts";
import { Guest, PATIENCE_MS } from "./guest.ts";

const BUOY = "node /buoy/dist/buoy.js";
const SLOWLY = { withinMs: PATIENCE_MS, everyMs: 500 };

test("buoy steers the kernel's WireGuard", async () => {
  const lab = await openLab();
  const [a, b, standIn] = await lab.hosts("a", "b", "guest");
  const mesh = await Tunnels.create([a, b, standIn]);
  // The guest takes over this host's keys and addresses.
  const config = await standIn.run("cat /run/wg0.conf");
  await standIn.powerOff();
  const guest = await Guest.boot(lab, standIn.mac);
  const command = [...mesh.command([a, b], `${VIP},${VIP_6}`), "--dead-after", "5s"];
  for (const host of [a, b]) {
    await host.listen(PORT);
    await host.buoy(command).reaches("holding");
  }
  const [keyA, keyB] = [a, b].map((host) => mesh.keysOf(host).publicKey);
  // So many that the kernel splits this peer over several messages.
  const crowd = `wg set wg0 peer ${keyA} allowed-ips 10.77.0.1,fd77::1,$(seq 2000 | awk '{ printf "%s10.78.%d.%d", (NR > 1 ? "," : ""), $1 / 250, $1 % 250 }')`;
  const up = `ip link add wg0 type wireguard && wg setconf wg0 /run/wg0.conf && ${crowd} && ip address add 10.77.0.3/24 dev wg0 && ip address add fd77::3/128 dev wg0 && ip link set wg0 up`;
  await guest.run(`ip address add ${standIn.ipv4}/24 dev eth0; ip link set eth0 up`);
  await guest.run(`printf '${config.replaceAll("\n", "\\n")}\\n' >/run/wg0.conf`);
  await guest.run(up);
  await guest.run(`${BUOY} ${command.join(" ")} >/run/log 2>&1 &`);
  let log = "";
  onTestFailed(() => console.error(log));

  const listed = async (): Promise<Host | undefined> => {
    log = await guest.run("cat /run/log");
    const key = await guest.run(`wg show wg0 allowed-ips | grep ${VIP}/32 | grep ${VIP_6}/128 | cut -f1`);
    return key === keyA ? a : key === keyB ? b : undefined;
  };
  const reachesBoth = () => until(() => guest.run(`nc -w 5 ${VIP} ${PORT} && nc -w 5 ${VIP_6} ${PORT}`), SLOWLY);
  const entries = () => guest.run("wg show wg0 allowed-ips | tr ' \\t' '\\n\\n' | grep -c '/[0-9]*$'");

  const first = await until(listed, SLOWLY);
  await reachesBoth();
  expect(await entries()).toBe("2006");
  const [status] = JSON.parse(await guest.run(`${BUOY} status --format json | cat`)).addresses;
  expect(status).toMatchObject({ holder: mesh.address(first), mesh: { wireguard: "kernel" }, warnings: [] });

  await guest.run("wg syncconf wg0 /run/wg0.conf");
  expect(await until(listed, SLOWLY)).toBe(first);

  await guest.run(`ip link del wg0 && ${up}`);
  const second = await until(listed, SLOWLY);
  await reachesBoth();

  await second.powerOff();
  await until(async () => (await listed()) === (second === a ? b : a), SLOWLY);
  await reachesBoth();
  expect(await entries()).toBe("2006");
  expect(await guest.run("wg show wg0 peers | wc -l")).toBe("2");
  for (const key of [mesh.keysOf(standIn).privateKey, mesh.presharedKey]) expect(log).not.toContain(key);
});

test("buoy lists prefixes in the kernel's WireGuard, and removes its own entries and no others", async () => {
  const site = await ServiceLab.create({ traffic: false });
  onTestFinished(() => site.close());
  const { client: standIn, nodes } = site;
  const mesh = await joinByWireGuard(site);
  const [a] = nodes;
  const files = {
    "/run/wg0.conf": await standIn.run("cat /run/wg0.conf"),
    "/run/kubeconfig": await readFile(await site.kubeconfig(), "utf8"),
  };
  await standIn.powerOff();
  const guest = await Guest.boot(site.lab, standIn.mac);
  for (const [path, text] of Object.entries(files))
    for (const part of Buffer.from(text)
      .toString("base64")
      .match(/.{1,1000}/g) ?? [])
      await guest.run(`echo ${part} | base64 -d >>${path}`);
  await guest.run(`ip address add ${standIn.ipv4}/20 dev eth0; ip link set eth0 up`);
  await guest.run("ip link add wg0 type wireguard && wg setconf wg0 /run/wg0.conf && ip link set wg0 up");
  await guest.run("ip address add 10.77.0.4/24 dev wg0 && ip address add fd77::4/64 dev wg0");
  let log = "";
  onTestFailed(() => console.error(log));
  /** Each entry as `NAME PREFIX`, and each peer as its key. */
  const entries = async (): Promise<string[]> => {
    log = await guest.run("touch /run/log; cat /run/log");
    const lines = (await guest.run("wg show wg0 allowed-ips")).split("\n").map((line) => line.split(/\s+/));
    const nameOf = (key: string) => nodes.find((host) => mesh.keysOf(host).publicKey === key)?.name;
    return lines.flatMap(([key, ...all]) => [key, ...all.map((entry) => `${nameOf(key)} ${entry}`)]).sort();
  };
  const before = await entries();
  const adds = (...more: string[]) =>
    until(async () => {
      expect(await entries()).toEqual([...before, ...more].sort());
      return true;
    }, SLOWLY);
  const start = (...args: string[]) => guest.run(`${BUOY} ${args.join(" ")} --dead-after 5s >>/run/log 2>&1 &`);

  const withCredentials = ["run", "--interface wg0 --pool 10.78.0.0/28,fd78::/124 --kubeconfig /run/kubeconfig"];
  const both = service("both", { families: [4, 6] });
  await site.api.create(both);
  await site.api.delete(...nodes.slice(1).map((host) => site.nodeObject(host)));
  await start(...withCredentials);
  const hosts = async () => (await site.addresses(both)).map((each) => `a ${each}/${each.includes(":") ? 128 : 32}`);
  await adds(...(await until(hosts, SLOWLY)));
  await guest.run("kill -9 $!; wait");
  await site.api.delete(both);
  await start(...withCredentials);
  await adds();
  await guest.run("kill $!; wait");

  await a.listen(PORT);
  await start(...mesh.command([a]), "--pool 10.77.0.80-10.77.0.90,fd78::/124");
  await adds(
    ...[`${VIP}/32`, "10.77.0.80/29", "10.77.0.88/31", "10.77.0.90/32", "fd78::/124"].map((each) => `a ${each}`),
  );
});
