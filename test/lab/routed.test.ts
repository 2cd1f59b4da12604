// The API's VIP where nodes are joined by routers. full/routed-*.test.ts has the rest.
import { expect, test } from "vitest";
import { until } from "./lib/index.ts";
import { eventually } from "./lib/services/stage.ts";
import { exportTable, openRack, PEERING, PORT, ROUTED, tableOf } from "./rack.ts";

const BOTH = [ROUTED[4], ROUTED[6]];
const RUN = ["run", "--vip", BOTH.join(), "--port", `${PORT}`];

test("every well node advertises the VIP, and stops when its server fails, it is drained, or buoy stops", async () => {
  const { nodes, serve, rack, client } = await openRack();
  const [a, b, c] = nodes;
  const [serverOfA] = await Promise.all(nodes.map(serve));
  const daemons = nodes.map((host) => host.buoy([...RUN, ...PEERING, "--bgp-community", "65000:7,65000:1:2"]));
  for (const address of BOTH) {
    await rack.leads(address, nodes);
    expect(await rack.servers(address, PORT)).toEqual(["a", "b", "c"]);
  }
  expect((await rack.router.routes())[0]).toMatchObject({ asPath: [65000], communities: ["65000:1:2", "65000:7"] });
  expect(await a.addresses()).toContainEqual(
    expect.objectContaining({ link: "lo", address: ROUTED[4], scope: "host", deprecated: true }),
  );
  expect(await daemons[0].status()).toMatchObject({
    addresses: BOTH.map((address) => ({ address, holder: "a", decidedBy: "bgp", warnings: [] })),
    peers: [{ state: "established", as: 64512, routerId: a.ipv4, advertised: 2, lastError: null }],
  });

  await serverOfA.kill();
  await rack.leads(ROUTED[4], [b, c]);
  await until(async () => !(await a.holds(ROUTED[4])));
  expect(await a.cli(["status"])).toMatchObject({
    status: 1,
    stdout: expect.stringMatching(/port 6443 fails its check/),
  });

  expect(await b.cli(["drain", "b"])).toMatchObject({ status: 0, stdout: expect.stringMatching(/has withdrawn/) });
  await rack.leads(ROUTED[4], [c]);
  expect(await rack.servers(ROUTED[4], PORT)).toEqual(["c"]);
  expect(await c.cli(["move", ROUTED[4]])).toMatchObject({ status: 2, stderr: expect.stringMatching(/no one holder/) });

  const idle = await client.connect(ROUTED[4], PORT);
  await Promise.all([serve(a), b.cli(["undrain", "b"])]);
  await rack.leads(ROUTED[6], nodes);
  await daemons[2].stop();
  await rack.leads(ROUTED[4], [a, b]);
  expect((await idle.ended()).how).toBe("ECONNRESET");
  expect(await c.holds(ROUTED[4])).toBe(false);
});

test("table mode: BIRD exports the VIP of each well node; stale routes of ours go, and others stay", async () => {
  const { nodes, serve, rack } = await openRack();
  const [a, b] = nodes;
  await a.run(`ip route add 203.0.113.99 dev eth0 table 198 proto 248
    ip route add 203.0.113.98 dev eth0 table 198 proto static
    ip route add 203.0.113.97 dev eth0 table 199 proto 248`);
  const [, serverOfB] = await Promise.all([serve(a), serve(b), exportTable(a), exportTable(b)]);
  const [daemon] = [a, b].map((host) => host.buoy([...RUN, "--announce", "table"]));
  for (const address of BOTH) {
    await rack.leads(address, [a, b]);
    expect(await rack.servers(address, PORT)).toEqual(["a", "b"]);
  }
  const wanted = [`${ROUTED[6]} 248`, `${ROUTED[4]} 248`, "203.0.113.98 static"];
  expect(await tableOf(a)).toEqual(wanted);

  await Promise.all([serverOfB.kill(), a.run(`ip route del ${ROUTED[4]} table 198`)]);
  await eventually(async () => expect(await tableOf(a)).toEqual(wanted));
  await rack.leads(ROUTED[4], [a]);

  await daemon.stop();
  expect(await tableOf(a)).toEqual(["203.0.113.98 static"]);
  expect(await a.run("ip route show table 199")).toContain("203.0.113.97");
});
