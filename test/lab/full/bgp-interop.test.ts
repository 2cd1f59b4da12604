import { describe, expect, test } from "vitest";
import { ip } from "../../../src/base/address.ts";
import { farPair, LINK_LOCAL, manyRoutes, NODE6, OUR_AS, pair, peer, route, Speaker, THEIR_AS } from "../bgp-lab.ts";
import { now, stays, until } from "../lib/index.ts";
import { ROUTER_KINDS, startRouter } from "../lib/routers/index.ts";
import { openLab } from "../lib/vitest.ts";

const [V4, V6] = [route("192.0.2.1"), route("2001:db8:f::/48")];
const hopsOf = (routes) => routes.map(({ nextHop }) => nextHop);

describe.each(ROUTER_KINDS)("%s", (kind) => {
  test("iBGP has an empty path and the highest preference, which can change", async () => {
    const { top, router, speaker } = await pair(kind, { as: THEIR_AS });
    await speaker.advertise([V4, { ...V6, localPref: 300 }, { ...V6, localPref: 50 }]);
    await speaker.configure(peer(top.ipv4, { localAs: THEIR_AS, as: "internal", families: "both" }));
    expect(await router.learns(2)).toMatchObject([
      { asPath: [], localPref: 100 },
      { asPath: [], localPref: 300 },
    ]);
    await speaker.advertise([{ ...V4, localPref: 7 }]);
    await until(async () => (await router.routes()).map(({ localPref }) => localPref).join() === "7");
  });

  test("a signed IPv6 session carries IPv4 with the link's address, a set one, or an extended next hop", async () => {
    const { node, top, router, speaker } = await pair(kind, { address: NODE6, extendedNextHop: true, password: "six" });
    const both = peer(top.ipv6, { families: "both", password: "six" });
    const hopsBecome = (...hops) => until(async () => hopsOf(await router.routes()).join() === hops.join());
    await speaker.advertise([V4, V6]);
    await speaker.configure(both);
    await hopsBecome(node.ipv4, NODE6);
    await speaker.configure({ ...both, nextHops: { 4: ip("198.18.0.77"), 6: ip("2001:db8::77") } });
    await hopsBecome("198.18.0.77", "2001:db8::77");
    await node.run("ip -4 address flush dev eth0");
    await speaker.configure(both);
    await hopsBecome(NODE6, NODE6);
    await speaker.advertise([V6]);
    await hopsBecome(NODE6);
    expect((await speaker.status()).counts.established).toBe(1);
  });

  test.each(["its address", "the link alone"])("a link-local peer, given by %s", async (given) => {
    const { node, top, router, speaker } = await pair(kind, {
      address: LINK_LOCAL.node,
      link: "eth0",
      extendedNextHop: true,
    });
    await top.run("echo 1 >/proc/sys/net/ipv6/conf/all/forwarding");
    await node.run("ip address flush dev eth0 scope global");
    const at = given === "its address" ? { ip: LINK_LOCAL.top, link: "eth0" } : { link: "eth0" };
    await speaker.advertise([V4, V6]);
    await speaker.configure(peer("::", { at, families: "both" }));
    expect(hopsOf(await router.learns(2))).toEqual([LINK_LOCAL.node, LINK_LOCAL.node]);
    expect((await speaker.status()).routerId).toMatch(/^\d+\.\d+\.\d+\.\d+$/);
  });

  test("a peer behind a router needs multihop, and is told so", async () => {
    const { router, speaker, far, source } = await farPair(kind, 4);
    await speaker.advertise([V4]);
    await speaker.configure(peer(far, { sourceAddress: source }));
    const { lastError } = await speaker.sees((status) => status.lastError !== null);
    expect(lastError?.fix).toContain("set multihop");
    await speaker.configure(peer(far, { sourceAddress: source, multihop: true }));
    expect(hopsOf(await router.learns(1))).toEqual([source]);
  });

  test("10,000 routes with 300 communities arrive, and go", async () => {
    const { top, router, speaker } = await pair(kind);
    const communities = Array.from({ length: 300 }, (_, n) => [65000, n] as const);
    await speaker.advertise([...manyRoutes(9999), { ...V4, communities }]);
    await speaker.configure(peer(top.ipv4));
    expect((await router.learns(10_000, 60_000)).at(-1)?.communities).toHaveLength(300);
    await speaker.advertise([]);
    await router.learns(0);
  });

  test("a graceful restart keeps both families through a stop and a crash, and a drain meanwhile counts", async () => {
    const { node, top, router, speaker } = await pair(kind, { gracefulRestart: true });
    const restarting = peer(top.ipv4, { restartSeconds: 120, families: "both" });
    let current = speaker;
    for (const end of [() => current.stop(), () => current.process.kill()]) {
      await current.advertise([V4, V6]);
      await current.configure(restarting);
      expect((await current.established()).gracefulRestart).toBe(true);
      await router.learns(2);
      await end();
      await until(async () => !(await router.session()).established);
      current = await Speaker.start(node);
      await current.configure(restarting);
      await current.established();
      await stays(async () => (await router.routes()).length === 2, 500);
    }
    await current.advertise([]);
    await router.learns(0);
  });

  test("a removed peer drops our routes although it helps with restarts", async () => {
    const { top, router, speaker } = await pair(kind, { gracefulRestart: true });
    await speaker.advertise([V4]);
    await speaker.configure(peer(top.ipv4, { restartSeconds: 120 }));
    await router.learns(1);
    await speaker.configure();
    await router.learns(0);
    expect(await speaker.ask("status")).toEqual([]);
  });

  test("a router that crashes and returns has the routes again, and each cause is logged once", async () => {
    const { top, router, speaker } = await pair(kind);
    await speaker.advertise([V4]);
    await speaker.configure(peer(top.ipv4));
    await router.learns(1);
    const killed = now();
    await router.kill();
    await stays(async () => (await speaker.status()).state !== "established" || now() - killed < 1000, 2000);
    await router.start();
    await router.learns(1);
    const messages = speaker.process.log().flatMap(({ level, message }) => (level === "warn" ? message : []));
    expect(messages).toEqual([...new Set(messages)]);
    expect((await speaker.status()).counts.established).toBe(2);
  });

  test("a limit on prefixes is told", async () => {
    const { top, speaker } = await pair(kind, { maxPrefixes: 5 });
    await speaker.advertise(manyRoutes(20));
    await speaker.configure(peer(top.ipv4));
    expect((await speaker.fails("bgp-prefix-limit")).message).toContain("more routes than its limit");
  });

  test("a shutdown's message is shown", async () => {
    const { node, top, router, speaker } = await pair(kind);
    await speaker.configure(peer(top.ipv4));
    await until(async () => (await router.session()).established);
    await router.command(
      {
        bird: 'disable n0 "rack-work"',
        frr: `configure\nrouter bgp\nneighbor ${node.ipv4} shutdown message rack-work`,
        gobgp: `neighbor ${node.ipv4} disable --reason rack-work`,
      }[kind],
    );
    // GoBGP 3.10 does not pass the reason on.
    const said = `the peer shut the session down${kind === "gobgp" ? "" : ': "rack-work"'} (NOTIFICATION 6/2)`;
    expect((await speaker.fails("bgp-shut-down")).message).toBe(said);
    // The refusals that follow say less.
    await stays(async () => (await speaker.status()).lastError?.message === said, 1000);
  });

  test("a family that the router does not take is a warning", async () => {
    const { top, router, speaker } = await pair(kind, { families: [4] });
    await speaker.advertise([V4, V6]);
    await speaker.configure(peer(top.ipv4, { families: "both", restartSeconds: 60 }));
    await router.learns(1);
    expect(await speaker.warns("bgp-family-refused")).toMatchObject({ families: [4], advertised: 1 });
  });
});

describe.each(["bird", "frr"] as const)("%s", (kind) => {
  test("route refresh brings the routes again", async () => {
    const { node, top, router, speaker } = await pair(kind);
    await speaker.advertise([V4]);
    await speaker.configure(peer(top.ipv4));
    await router.learns(1);
    const { updates } = (await speaker.status()).counts;
    await router.command(kind === "bird" ? "reload in n0" : `clear bgp ipv4 unicast ${node.ipv4} soft in`);
    await speaker.sees(({ counts }) => counts.updates === updates + 1 && counts.established === 1);
  });

  test("a router with TTL security accepts us", async () => {
    const extra = [kind === "bird" ? "ttl security on" : "ttl-security hops 1"];
    const { top, router, speaker } = await pair(kind, { extra });
    await speaker.advertise([V4]);
    await speaker.configure(peer(top.ipv4));
    await router.learns(1);
  });

  test("a hold time of 3 s is kept on both sides", async () => {
    const { top, router, speaker } = await pair(kind, { holdSeconds: 3 });
    await speaker.configure(peer(top.ipv4, { keepaliveSeconds: 30 }));
    expect((await speaker.established()).holdSeconds).toBe(3);
    await stays(async () => (await speaker.status()).lastError === null, 7000);
    router.freeze();
    await speaker.fails("bgp-hold-time");
  });
});

test("a router with two-byte AS numbers reads our path", async () => {
  const { top, router, speaker } = await pair("bird", { extra: ["enable as4 off"] });
  await speaker.advertise([V4]);
  await speaker.configure(peer(top.ipv4));
  expect(await router.learns(1)).toMatchObject([{ asPath: [OUR_AS] }]);
});

test("a wrong password is a time-out that mentions MD5, and never the password", async () => {
  const { top, speaker } = await pair("bird", { password: "theirs" });
  await speaker.configure(peer(top.ipv4, { password: "not-theirs" }));
  const error = await speaker.fails("bgp-no-answer");
  expect(error.message).toContain("MD5");
  expect(speaker.process.output()).not.toContain("not-theirs");
  await speaker.configure(peer(top.ipv4, { password: "theirs" }));
  await speaker.established();
});

test("settings that cannot work are each told in words", async () => {
  const { top, speaker } = await pair("bird", { address: "198.18.0.99" });
  const cases = {
    "bgp-turned-away": peer(top.ipv4),
    "bgp-refused": peer(top.ipv4, { port: 1790 }),
    "bgp-unreachable": peer("203.0.113.1"),
    "bgp-no-link": peer(top.ipv4, { sourceLink: "eth9" }),
    "bgp-no-source": peer(top.ipv4, { sourceAddress: ip("198.18.0.98") }),
    "bgp-password": peer(top.ipv4, { password: "x".repeat(81) }),
    "bgp-no-neighbour": peer("::", { at: { link: "eth0" } }),
  };
  await speaker.configure(...Object.entries(cases).map(([name, each]) => ({ ...each, name })));
  for (const id of Object.keys(cases)) await speaker.fails(id, id);
});

test("a link with two routers is no unnumbered link", async () => {
  const lab = await openLab();
  const [node, ...routers] = await lab.hosts("node", "one", "two");
  for (const each of routers) await each.run("echo 1 >/proc/sys/net/ipv6/conf/all/forwarding");
  const speaker = await Speaker.start(node);
  await speaker.configure(peer("::", { at: { link: "eth0" } }));
  expect((await speaker.fails("bgp-many-neighbours")).message).toContain("fe80::ff:fe00:12, fe80::ff:fe00:13");
});

test("a VIP is no source, router ID or next hop, though the kernel would choose it", async () => {
  const { node, top, router, speaker } = await pair("bird");
  const [vip4, vip6] = [ip("198.18.0.100"), ip("2001:db8::100")];
  await node.run(`ip address add ${vip4}/24 dev eth0; ip address add ${vip6}/64 dev eth0 nodad
    ip route add ${top.ipv4} dev eth0 src ${vip4}`);
  await speaker.ask("setVirtual", [vip4, vip6]);
  await speaker.advertise([V4, V6]);
  await speaker.configure(peer(top.ipv4, { families: "both", routerId: vip4, nextHops: { 4: vip4 } }));
  expect(hopsOf(await router.learns(2))).toEqual([node.ipv4, NODE6]);
  expect((await speaker.warns("bgp-virtual-address")).routerId).toBe(node.ipv4);
});

test("a next hop that appears later is used without a reset", async () => {
  const { node, top, router, speaker } = await pair("bird");
  await node.run("ip -6 address flush dev eth0 scope global");
  await speaker.advertise([V6]);
  await speaker.configure(peer(top.ipv4, { families: "both" }));
  await speaker.warns("bgp-no-next-hop");
  await node.run(`ip address add ${NODE6}/64 dev eth0 nodad`);
  expect(hopsOf(await router.learns(1))).toEqual([NODE6]);
  expect(await speaker.status()).toMatchObject({ warnings: [], counts: { established: 1 } });
});

test("the source link decides the way, and each peer gets only its routes", async () => {
  const lab = await openLab();
  const node = await lab.host("node", { management: true });
  const [one, two] = [await lab.host("one"), await lab.host("two", { management: true })];
  // Without the binding, this route would swallow the second session.
  await node.run("ip route add 198.19.0.13 dev eth0");
  const plan = (address) => ({ as: THEIR_AS, neighbours: [{ address, as: OUR_AS }] });
  const first = await startRouter("frr", one, plan(node.ipv4));
  const second = await startRouter("bird", two, plan("198.19.0.11"));
  const speaker = await Speaker.start(node);
  await speaker.advertise([V4, route("192.0.2.2", { peers: ["two"] })]);
  const peers = [peer(one.ipv4, { name: "one" }), peer("198.19.0.13", { name: "two", sourceLink: "eth1" })];
  await speaker.configure(...peers);
  expect(hopsOf(await second.learns(2))).toEqual(["198.19.0.11", "198.19.0.11"]);
  expect(await first.learns(1)).toMatchObject([{ prefix: "192.0.2.1/32" }]);

  await speaker.configure({ ...peers[0], as: "any", retrySeconds: 9 }, { ...peers[1], holdSeconds: 30 });
  await speaker.sees(({ holdSeconds }) => holdSeconds === 30, "two");
  expect((await speaker.status("one")).counts.established).toBe(1);
});

test("a route withdrawn while the session was down is withdrawn before End-of-RIB", async () => {
  const { node, top, router, speaker } = await pair("bird", { gracefulRestart: true });
  await speaker.advertise([V4, route("192.0.2.2")], false);
  await speaker.configure(peer(top.ipv4, { restartSeconds: 120 }));
  await router.learns(2);
  await node.cut();
  await node.run("ss -K dport = :179");
  await speaker.fails("bgp-connection-lost");
  await speaker.advertise([V4], false);
  expect(await router.routes()).toHaveLength(2);
  await node.reconnect();
  await speaker.established();
  expect(await router.learns(1)).toMatchObject([{ prefix: "192.0.2.1/32" }]);
});
