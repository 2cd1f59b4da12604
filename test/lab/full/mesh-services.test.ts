import { expect, test } from "vitest";
import { type Host, stays, until } from "../lib/index.ts";
import { service, services } from "../lib/services/index.ts";
import { eventually, PATIENCE, type Stage, sharedStage } from "../lib/services/stage.ts";
import { type Layout, VIP } from "../mesh-lab.ts";
import { joinByWireGuard, K3S_ANSIBLE, LEDGER, POOL, pageFrom, said } from "../mesh-site.ts";

const open = sharedStage();
const LEAVE = "set +e; ip link del wg0; ip route flush table 45232; ip -6 route flush table 45232";

async function join(stage: Stage, layout?: Layout) {
  const { nodes, client, server } = stage.site;
  stage.atEnd(() => Promise.all([...nodes, client, server].map((host) => host.attempt(LEAVE))));
  return joinByWireGuard(stage.site, layout);
}

const asking = (address: string) => ({ spec: { loadBalancerIP: address } });

test("entries and routes outlast a restart and wg-quick, and go with a Service that is deleted meanwhile", async () => {
  const stage = await open();
  const { site, visitor } = stage;
  const { client } = site;
  const mesh = await join(stage);
  const before = await mesh.allowed(client);
  // Outside the tunnel's subnets, so each address needs a route too.
  const args = ["--interface", "wg0", "--pool", "10.78.0.0/28,fd78::/124"];
  const buoy = stage.start(client, args);
  const kept = await stage.expose("kept", { families: [4, 6] });
  const [gone] = await stage.expose("gone");
  await visitor.pages([...kept, gone]);
  const steered = await mesh.allowed(client);
  const isMended = () => eventually(async () => expect(await mesh.allowed(client)).toEqual(steered));

  await mesh.down(client);
  await mesh.quick(client, "up");
  await isMended();
  await client.run(["bash", "-c", "wg syncconf wg0 <(wg-quick strip /run/quick/wg0.conf)"]);
  await isMended();
  await mesh.quick(client, "down");
  await eventually(async () => expect((await stage.status(client)).warnings).toMatchObject([{ id: "link" }]));
  await mesh.quick(client, "up");
  await isMended();
  await visitor.pages([...kept, gone]);
  expect(said(buoy, "mended").length).toBeGreaterThanOrEqual(3);

  await buoy.kill();
  await visitor.pages(kept);
  await site.api.delete(service("gone"));
  stage.start(client, args);
  await until(async () => !(await client.run(`${LEDGER}; ip route`)).includes(`${gone} `), PATIENCE);
  const without = Object.entries(steered).map(([peer, all]) => [peer, all.filter((each) => each !== `${gone}/32`)]);
  expect(await mesh.allowed(client)).toEqual(Object.fromEntries(without));

  await site.api.delete(service("kept"));
  await eventually(async () => expect(await mesh.allowed(client)).toEqual(before));
  await eventually(async () => expect(await client.run("ip route show table all proto 176")).toBe(""));
});

test("a Local address follows its pod, a node serves itself, and the user's entries are never removed", async () => {
  const stage = await open();
  const { site, visitor } = stage;
  const { client, server } = site;
  const [a, b, c] = site.nodes;
  const mesh = await join(stage, { everywhere: ["10.77.0.80/32"] });
  const before = await mesh.allowed(client);
  const env = { vip_interface: "wg0", BUOY_POOL: `${POOL},10.78.0.0/28` };
  for (const host of [client, a]) await stage.manager(host, env);
  const pod = await site.pod("one", b, { app: "one" });
  await stage.expose("listed", { policy: "Local", selector: { app: "one" }, ...asking("10.77.0.80") });
  expect(await visitor.page("10.77.0.80")).toMatchObject({ server: "one", client: mesh.address(client) });
  await site.pod("two", c, { app: "one" });
  await site.removePod(pod);
  await until(async () => (await visitor.fetch("10.77.0.80")).server === "two");

  await stage.expose("far", asking("10.78.0.1"));
  await pageFrom(a, "10.78.0.1");
  expect(await mesh.listed(a, "10.78.0.1/32")).toBeUndefined();

  // The API's host is a peer and no Node, so only WireGuard's table shows that its address is taken.
  await site.api.create(service("peer", asking(mesh.address(server))), service("outside", asking("198.19.99.1")));
  await eventually(async () => {
    const reasons = (await stage.status(client)).addresses.map(({ address, reason }) => `${address} ${reason}`);
    expect(reasons).toEqual(expect.arrayContaining(["10.77.0.5 address-taken", "198.19.99.1 outside-pools"]));
  });

  await site.api.delete(...["listed", "far", "peer", "outside"].map((name) => service(name)));
  const own = before.server.filter((entry) => entry !== "10.77.0.80/32");
  const after = { ...before, server: own, c: [...before.c, "10.77.0.80/32"].sort() };
  await eventually(async () => expect(await mesh.allowed(client)).toEqual(after));
});

test("without credentials, a pool follows the VIP's server, also through a hub", async () => {
  const stage = await open();
  const { site, visitor } = stage;
  const { client, server } = site;
  const [a, b] = site.nodes;
  const mesh = await join(stage);
  const before = await mesh.allowed(client);
  const command = [...mesh.command([a, b]), "--pool", `${POOL},10.78.0.0/28`];
  const ports = new Map<Host, Awaited<ReturnType<Host["listen"]>>>();
  for (const host of [a, b]) ports.set(host, await host.listen(6443));
  stage.atEnd(() => Promise.all([...ports.values()].map((port) => port.kill())));
  stage.start(server, ["--interface", "wg0", "--pool", `${POOL},10.78.0.0/28`]);
  for (const host of [a, b]) await stage.launch(host, command).reaches("holding");
  const buoy = stage.launch(client, command);
  const addresses = [
    ...(await stage.expose("last", asking("10.77.0.90"))),
    ...(await stage.expose("far", asking("10.78.0.1"))),
  ];
  await visitor.pages(addresses);
  await pageFrom(a, "10.78.0.1");

  const first = await until(() => mesh.listed(client));
  const second = first === a ? b : a;
  await ports.get(first)?.kill();
  const entries = [`${VIP}/32`, "10.77.0.80/29", "10.77.0.88/31", "10.77.0.90/32", "10.78.0.0/28"];
  const after = { ...before, [second.name]: [...before[second.name], ...entries].sort() };
  await eventually(async () => expect(await mesh.allowed(client)).toEqual(after));
  await visitor.pages(addresses);

  // The same hosts as spokes of the API's host, where the client needs no buoy.
  await Promise.all([buoy.kill(), stage.daemon(server).kill()]);
  await Promise.all([...site.nodes, client, server].map((host) => mesh.down(host)));
  await server.attempt(LEAVE);
  const star = await joinByWireGuard(site, { hub: server });
  ports.set(first, await first.listen(6443));
  stage.launch(server, command);
  await visitor.page("10.77.0.90");
  const used = await until(() => star.listed(server, "10.77.0.80/29"));
  await used.powerOff();
  await until(async () => (await star.listed(server, "10.77.0.80/29")) === (used === a ? b : a));
  await visitor.page("10.77.0.90");
});

test("a hub with credentials steers for a spoke without buoy, and a spoke with one changes nothing", async () => {
  const stage = await open();
  const { site, visitor } = stage;
  const { client, server: hub } = site;
  const [a] = site.nodes;
  const mesh = await join(stage, { hub });
  const args = ["--interface", "wg0", "--pool", POOL];
  for (const host of [hub, a]) stage.start(host, args);
  const [address] = await stage.expose("local", { policy: "Local", selector: { app: "far" } });
  for (const host of stage.except(a)) await site.pod(`far-${host.name}`, host, { app: "far" });
  expect(await visitor.page(address)).toMatchObject({ client: mesh.address(client) });

  const first = await until(() => mesh.listed(hub, `${address}/32`));
  const [second] = stage.except(a, first);
  await until(async () => (await visitor.fetch(address)).server === `far-${first.name}`);
  const idle = await hub.connect(address, 80);
  await first.powerOff();
  await until(async () => (await visitor.fetch(address)).server === `far-${second.name}`);
  expect((await idle.ended()).how).toBe("ECONNABORTED");
  expect(await mesh.allowed(a)).toEqual({ server: ["10.77.0.0/24"] });
});

test("the manager goes on with Services while buoy run has the VIP", async () => {
  const stage = await open();
  const { site } = stage;
  const { server } = site;
  const mesh = await join(stage);
  stage.kubeconfig = await site.kubeconfig("k3s-ansible");
  await stage.launch(server, [...mesh.command([server]), "--pool", POOL]).reaches("holding");
  const manager = await stage.manager(server, { ...K3S_ANSIBLE, svc_enable: "true", BUOY_POOL: POOL });
  // The pool's last prefix is this address alone, so both daemons want the same entry.
  await stage.expose("last", { policy: "Local", selector: { pod: "web-b" }, ...asking("10.77.0.90") });
  expect(await pageFrom(server, "10.77.0.90")).toMatchObject({ server: "web-b" });
  await stays(async () => (await mesh.listed(server, "10.77.0.90/32"))?.name === "b", 3000, { everyMs: 200 });
  expect(said(manager, "yield")).toMatchObject([{ now: true }]);
  expect((await stage.status(server)).addresses.map(({ address }) => address).sort()).toEqual([VIP, "10.77.0.90"]);
});

test("a thousand addresses are spread, leave a dead node, and are all removed", async () => {
  const stage = await open();
  const { site } = stage;
  const { client } = site;
  const mesh = await join(stage);
  const before = await mesh.allowed(client);
  stage.start(client, ["--interface", "wg0", "--pool", "10.78.0.0/21"]);
  const many = services("many", 1000);
  await site.api.create(...many);
  await site.addresses(...many);
  const shares = async () => {
    const allowed = await mesh.allowed(client);
    return site.nodes.map(({ name }) => allowed[name].filter((entry) => entry.startsWith("10.78.")).length);
  };
  await eventually(async () => expect((await shares()).reduce((sum, count) => sum + count)).toBe(1000));
  expect(Math.min(...(await shares()))).toBeGreaterThan(250);
  await site.nodes[0].powerOff();
  await eventually(async () => {
    const [dead, ...living] = await shares();
    expect([dead, living[0] + living[1]]).toEqual([0, 1000]);
  });
  await site.api.delete(...many);
  await eventually(async () => expect(await mesh.allowed(client)).toEqual(before));
}, 400_000);
