import { expect, test } from "vitest";
import { sleep, stays } from "../lib/index.ts";
import { addressPool, l2Advertisement, METALLB, metallb, RIGHTS, rule, service } from "../lib/services/index.ts";
import { eventually, sharedStage } from "../lib/services/stage.ts";
import {
  exportTable,
  NODE_AS,
  PEERING,
  prefixOf,
  ROUTED,
  ROUTED_POOLS,
  ROUTER_AS,
  rackOf,
  TOR,
  tableOf,
} from "../rack.ts";
import { torPeer } from "../routed-stories.ts";

const open = sharedStage({ metallb: true });
const POOLS = ["--pool", ROUTED_POOLS.join()];
const asking = (address: string) => ({ annotations: { "kube-vip.io/loadbalancerIPs": address } });

test("buoy's own settings: routes come and go with Services, and none leaves the pools", async () => {
  const stage = await open();
  const rack = await rackOf(stage);
  await stage.form([...POOLS, ...PEERING]);
  const addresses = await stage.expose("web", { families: [4, 6] });
  for (const address of addresses) await rack.leads(address, stage.nodes);
  await stage.visitor.pages(addresses);
  await stage.api.create(service("thief", asking("192.0.2.53")), service("router", asking(TOR)));
  await stage.says("thief", "OutsidePools");
  await stage.says("router", "AddressTaken");
  expect(await rack.router.routes()).toHaveLength(6);
  expect((await stage.cli(["status"], stage.nodes[0])).stdout).toMatch(/default\/web +203.0.113.\d+ +on a, b, c/);
  expect(await stage.cli(["move", addresses[0]])).toMatchObject({ status: 2 });

  await rack.router.kill();
  expect((await stage.says("web", "NoRoute")).message).toMatch(/session with 198.18.0.1 is down/);
  await rack.router.start();
  await stage.says("web", "Announced");
  await stage.api.delete(service("web"));
  await rack.router.learns(0);
});

test("kube-vip's variables, under k3s-ansible's rights", async () => {
  const stage = await open();
  const rack = await rackOf(stage, { as: NODE_AS });
  stage.kubeconfig = await stage.site.kubeconfig("k3s-ansible");
  const env = {
    vip_arp: "false",
    bgp_enable: "true",
    vip_interface: "lo",
    bgp_peeraddress: TOR,
    bgp_peeras: `${NODE_AS}`,
  };
  for (const host of stage.nodes) await stage.manager(host, env);
  const [address] = await stage.expose("web", { ...asking("203.0.113.200"), policy: "Local" });
  await rack.leads(address, stage.nodes);
  await eventually(async () => expect(await rack.servers(address)).toEqual(["web-a", "web-b", "web-c"]));
  expect((await rack.router.routes())[0]).toMatchObject({ asPath: [], localPref: 100 });
});

test("a Node's annotations name the peer", async () => {
  const stage = await open();
  const [a] = stage.nodes;
  const rack = await rackOf(stage, { neighbour: { password: "pw" } });
  await stage.manager(a, { vip_arp: "false", bgp_enable: "true", annotation: "metal.example" });
  const [address] = await stage.expose("web", asking("203.0.113.200"));
  await eventually(async () =>
    expect((await stage.says("web", "NoRoute")).message).toMatch(/lacks the annotation metal.example\/node-asn/),
  );
  const notes = {
    "node-asn": `${NODE_AS}`,
    "peer-asn": `${ROUTER_AS}`,
    "src-ip": a.ipv4,
    "peer-ip": TOR,
    "bgp-pass": btoa("pw"),
  };
  const annotations = Object.fromEntries(Object.entries(notes).map(([key, value]) => [`metal.example/${key}`, value]));
  await stage.api.patch(stage.site.nodeObject(a), { metadata: { annotations } });
  await rack.leads(address, [a]);
});

test("MetalLB: selectors, a Secret, BFD, aggregation and local preference apply live, and a bad object harms no other", async () => {
  const stage = await open();
  const [a, b] = stage.nodes;
  const rack = await rackOf(stage, {
    as: NODE_AS,
    neighbour: { password: "s3cret", bfd: { intervalMs: 300, multiplier: 5 } },
  });
  const secret = { apiVersion: "v1", kind: "Secret", metadata: { name: "key", namespace: METALLB } };
  stage.atEnd(() => stage.api.delete(secret));
  const named = { ...rule("", "secrets", "list watch"), resourceNames: ["key"] };
  stage.kubeconfig = await stage.site.kubeconfig("bgp", [
    named,
    rule("metallb.io", "*", "list watch"),
    ...RIGHTS["k3s-ansible"],
  ]);
  const among = (...values: string[]) => [
    { matchExpressions: [{ key: "kubernetes.io/hostname", operator: "In", values }] },
  ];
  await stage.api.create(
    addressPool("routed", [ROUTED_POOLS[0]]),
    metallb("BFDProfile", "calm", { detectMultiplier: 5 }),
    torPeer({ peerASN: NODE_AS, passwordSecret: { name: "key" }, bfdProfile: "calm", nodeSelectors: among("a", "b") }),
    metallb("BGPAdvertisement", "hosts", { localPref: 250 }),
  );
  await stage.form();
  const [address] = await stage.expose("web");
  await eventually(async () =>
    expect(JSON.stringify((await stage.status(a)).warnings)).toMatch(/metallb-system\/key does not exist/),
  );
  await stage.api.create({ ...secret, type: "kubernetes.io/basic-auth", stringData: { password: "s3cret" } });
  await rack.leads(address, [a, b]);
  expect((await rack.router.routes())[0].localPref).toBe(250);
  await eventually(async () => expect((await rack.router.session(0)).bfd).toBe("up"));

  await stage.api.create(
    metallb("BGPAdvertisement", "wide", { aggregationLength: 27, nodeSelectors: among("b") }),
    metallb("BGPAdvertisement", "slip", { aggregationLength: 28, communities: ["no-such-name"] }),
  );
  await stage.api.patch(torPeer(), { spec: { holdTime: "1s" } });
  await rack.leads(ROUTED_POOLS[0], [b]);
  await eventually(async () => {
    const said = JSON.stringify((await stage.status(a)).warnings);
    for (const cause of [/BGPPeer tor has the holdTime/, /BGPAdvertisement slip has the community/])
      expect(said).toMatch(cause);
  });
  expect(await rack.router.routes()).toHaveLength(3);
  expect((await stage.status(a)).peers).toMatchObject([{ name: "tor", counts: { established: 1 } }]);
  expect(
    JSON.stringify(await stage.api.list("/apis/coordination.k8s.io/v1/leases")) + stage.daemon(a).output(),
  ).not.toContain("s3cret");
});

test("a pool goes from the link to both ways, to BGP alone, and back", async () => {
  const stage = await open();
  const rack = await rackOf(stage);
  await stage.api.create(addressPool("near", ["198.18.8.0/28"]), l2Advertisement("l2"), torPeer());
  await stage.form();
  const [address] = await stage.expose("web");
  await stage.holder(address);
  expect(await rack.router.routes()).toEqual([]);
  await stage.api.create(metallb("BGPAdvertisement", "all", {}));
  await rack.leads(address, stage.nodes);
  await stage.holder(address);
  await stage.api.delete(l2Advertisement("l2"));
  await eventually(async () => expect(await stage.visitor.answerers([address])).toEqual({ [address]: [] }));
  await stage.api.delete(torPeer());
  await rack.leads(address, []);
  await stage.holder(address);
});

test("a BGPPeer that never answers takes no address off the link", async () => {
  const stage = await open();
  await stage.api.create(addressPool("near", ["198.18.8.0/28"]), metallb("BGPAdvertisement", "all", {}), torPeer());
  await stage.form();
  const [address] = await stage.expose("web");
  await stage.says("web", "NoRoute");
  await stage.holder(address);
  await stage.visitor.page(address);

  const rack = await rackOf(stage);
  await rack.leads(address, stage.nodes);
  await eventually(async () => expect(await stage.visitor.answerers([address])).toEqual({ [address]: [] }));
  await rack.router.kill();
  await stage.says("web", "NoRoute");
  await sleep(2000);
  expect(await stage.visitor.answerers([address]), "an outage does not bring it back").toEqual({ [address]: [] });
});

test("graceful restart keeps the Services' routes, also through a start with no API, and then drops the stale one", async () => {
  const stage = await open();
  const [a] = stage.nodes;
  const rack = await rackOf(stage, { neighbour: { gracefulRestart: true } });
  const args = [...POOLS, ...PEERING, "--bgp-graceful-restart", "120"];
  await stage.form(args, [a]);
  const [[kept], [gone]] = [await stage.expose("kept"), await stage.expose("gone")];
  await rack.router.learns(2);
  await stage.daemon(a).stop();
  await stage.api.delete(service("gone"));
  await stage.site.server.cut();
  stage.start(a, args);
  await eventually(async () => expect((await rack.router.session(0)).established).toBe(true));
  await stays(async () => (await rack.router.routes()).length === 2, 3000);
  await stage.site.server.reconnect();
  await rack.leads(gone, []);
  expect(await rack.router.nextHops(prefixOf(kept))).toEqual([a.ipv4]);
});

test("a drain given anywhere withdraws the VIP too, and outlasts a restart", async () => {
  const stage = await open();
  const [a, b, c] = stage.nodes;
  const rack = await rackOf(stage);
  const args = [...POOLS, ...PEERING, "--vip", ROUTED[4], "--check", "none"];
  await stage.form(args);
  const [address] = await stage.expose("web");
  await rack.leads(ROUTED[4], stage.nodes);
  await stage.order(["drain", "b"], a);
  for (const each of [ROUTED[4], address]) await rack.leads(each, [a, c]);
  await stage.daemon(b).stop();
  const changes = b.spawn(["ip", "monitor", "address"]);
  stage.atEnd(() => changes.kill());
  stage.start(b, args);
  await eventually(async () => expect((await stage.status(b)).peers).toMatchObject([{ state: "established" }]));
  await sleep(2000);
  for (const each of [ROUTED[4], address]) await rack.leads(each, [a, c]);
  expect(changes.output(), "not even for a moment").not.toContain(ROUTED[4]);
  await stage.order(["undrain", "b"]);
  for (const each of [ROUTED[4], address]) await rack.leads(each, stage.nodes);

  expect((await stage.cli(["drain", "d"], a)).stderr).toMatch(/no member is named "d"/);
  await stage.site.server.cut();
  const refusal = { status: 1, stdout: "", stderr: expect.stringMatching(/c cannot be told/) };
  await eventually(async () => expect(await stage.cli(["drain", "c"], a)).toMatchObject(refusal));
  await stage.order(["drain", "a"], a);
  for (const each of [ROUTED[4], address]) await rack.leads(each, [b, c]);
});

test("table mode: BIRD exports the Services, and a restart sweeps only what is stale", async () => {
  const stage = await open();
  const [a, b, c] = stage.nodes;
  const rack = await rackOf(stage);
  for (const host of stage.nodes) {
    stage.atEnd(await exportTable(host));
    stage.atEnd(() => host.run("ip route flush table 198"));
  }
  const args = [...POOLS, "--announce", "table"];
  await stage.form(args);
  const [[local], [gone]] = [await stage.expose("local", { policy: "Local" }), await stage.expose("gone")];
  await rack.leads(gone, stage.nodes);
  await [...stage.site.pods].find(({ name }) => name === "web-c")?.setReady(false);
  await rack.leads(local, [a, b]);
  expect(await rack.servers(local)).toEqual(["web-a", "web-b"]);
  expect(await tableOf(c)).toEqual([`${gone} 248`]);

  await stage.daemon(a).kill();
  await stage.api.delete(service("gone"));
  const others = service("others", { spec: { loadBalancerClass: "example.com/other" } });
  await stage.api.create(others);
  await stage.api.patchStatus(others, { loadBalancer: { ingress: [{ ip: "203.0.113.201" }] } });
  await a.run("ip route add 203.0.113.201 dev eth0 table 198 proto 248");
  const changes = a.spawn(["ip", "monitor", "route"]);
  stage.atEnd(() => changes.kill());
  stage.start(a, args);
  await rack.leads(gone, []);
  expect(await tableOf(a)).toEqual(["203.0.113.201 248", `${local} 248`]);
  expect(changes.output()).not.toContain(local);
});
