import { expect, test } from "vitest";
import { BFD, manyRoutes, NODE6, OUR_AS, pair, peer, route, Speaker, THEIR_BFD } from "./bgp-lab.ts";
import { until } from "./lib/index.ts";
import { ROUTER_KINDS } from "./lib/routers/index.ts";

const WIDE_AS = 4_200_000_001;
const PASSWORD = "s3cret-of-ours";

test.each(ROUTER_KINDS)("%s learns both families over one signed session, and then only the changes", async (kind) => {
  const { node, top, router, speaker } = await pair(kind, { as: WIDE_AS, password: PASSWORD });
  const tagged = route("192.0.2.0/25", { communities: [[65000, 1]] });
  const again = route("192.0.2.0/25", { communities: [[WIDE_AS, 2, 3]] });
  await speaker.advertise([tagged, again, route("2001:db8:f::1")]);
  await speaker.configure(peer(top.ipv4, { localAs: WIDE_AS, password: PASSWORD, families: "both" }));

  expect(await router.learns(2)).toMatchObject([
    { prefix: "192.0.2.0/25", nextHop: node.ipv4, asPath: [WIDE_AS], communities: [`${WIDE_AS}:2:3`, "65000:1"] },
    { prefix: "2001:db8:f::1/128", nextHop: NODE6, asPath: [WIDE_AS], communities: [] },
  ]);
  const before = await speaker.status();
  expect(before).toMatchObject({ routerId: node.ipv4, families: [4, 6], advertised: 2, warnings: [] });

  await speaker.advertise([tagged, again, ...manyRoutes(1000)]);
  await router.learns(1001);
  // Two messages hold the thousand, and one withdraws the IPv6 route.
  expect((await speaker.status()).counts).toEqual({ established: 1, updates: before.counts.updates + 3 });

  expect(await speaker.stop()).toBe(0);
  await router.learns(0);
  expect(speaker.process.output()).not.toContain(PASSWORD);
});

test("FRR peers over an unnumbered link, with BFD, and forwards IPv4 to our link-local address", async () => {
  const neighbour = { address: undefined, link: "eth0", bfd: THEIR_BFD };
  const { router, speaker } = await pair("frr", neighbour, { kernel: true });
  await speaker.advertise([route("192.0.2.1"), route("2001:db8:f::1")]);
  await speaker.configure(peer("::", { at: { link: "eth0" }, as: "external", families: "both", bfd: BFD }));

  await until(async () => (await router.kernelNextHops("192.0.2.1/32")).join() === "fe80::ff:fe00:11");
  await until(async () => (await router.kernelNextHops("2001:db8:f::1/128")).join() === "fe80::ff:fe00:11");
  expect(await speaker.sees(({ bfd }) => bfd === "up")).toMatchObject({ address: "fe80::ff:fe00:12", warnings: [] });
});

test("BFD outlasts a busy main thread, and ends the session when the link is cut", async () => {
  const { node, top, router, speaker } = await pair("bird", { bfd: THEIR_BFD });
  await speaker.advertise([route("192.0.2.1")]);
  await speaker.configure(peer(top.ipv4, { bfd: BFD }));
  await speaker.sees(({ bfd, state }) => bfd === "up" && state === "established");
  await until(async () => /Up .* 0\.100 +0\.500/.test(await router.command("show bfd sessions")));

  await speaker.ask("block", 1200);
  expect(await router.session()).toEqual({ established: true, bfd: "up" });
  expect(await speaker.status()).toMatchObject({ lastError: null, counts: { established: 1 } });

  await node.cut();
  await router.learns(0);
  await speaker.fails("bfd-silence");
  await node.reconnect();
  await router.learns(1);
});

test("a graceful restart keeps the routes, until the new process says which are still wanted", async () => {
  const { node, top, router, speaker } = await pair("bird", { gracefulRestart: true });
  const [kept, drained, failed] = [route("192.0.2.1"), route("192.0.2.2"), route("192.0.2.3")];
  const restarting = peer(top.ipv4, { restartSeconds: 120 });
  await speaker.advertise([kept, drained, failed]);
  await speaker.configure(restarting);
  await router.learns(3);
  await speaker.stop();
  await until(async () => !(await router.session()).established);
  expect(await router.routes()).toHaveLength(3);

  const next = await Speaker.start(node);
  await next.advertise([], false, [failed]);
  await next.configure(restarting);
  expect((await router.learns(2)).map(({ prefix }) => prefix)).toEqual(["192.0.2.1/32", "192.0.2.2/32"]);
  await next.advertise([kept]);
  expect(await router.learns(1)).toMatchObject([{ prefix: "192.0.2.1/32" }]);
});

test("BFD stays up through a graceful restart, where BIRD would take AdminDown for a failure", async () => {
  const { node, top, router, speaker } = await pair("bird", { gracefulRestart: true, bfd: THEIR_BFD });
  const restarting = peer(top.ipv4, { restartSeconds: 120, bfd: BFD });
  const detectsIn = (seconds) =>
    until(async () => new RegExp(` Up .* ${seconds}`).test(await router.command("show bfd sessions")));
  await speaker.advertise([route("192.0.2.1")]);
  await speaker.configure(restarting);
  await router.learns(1);
  await detectsIn("0.500");
  await speaker.stop();
  await detectsIn("120.000");

  const next = await Speaker.start(node);
  await next.configure(restarting);
  await detectsIn("0.500");
  await next.established();
  expect(await router.routes(), "the first process's route").toHaveLength(1);
});

test("a wrong AS at either end is told with its numbers, once, and mending it brings the session up", async () => {
  const { top, speaker } = await pair("frr");
  await speaker.configure(peer(top.ipv4, { as: 65001 }));
  expect((await speaker.fails("bgp-wrong-peer-as")).message).toBe("the peer is in AS 64512, but AS 65001 was expected");
  await speaker.configure(peer(top.ipv4, { localAs: 65002 }));
  expect((await speaker.fails("bgp-wrong-local-as")).message).toContain("another AS than ours, AS 65002");
  await speaker.configure(peer(top.ipv4, { localAs: OUR_AS }));
  await speaker.established();
  const ids = speaker.process.log().map(({ id }) => id);
  expect(ids.filter((id) => String(id).startsWith("bgp-wrong"))).toEqual(["bgp-wrong-peer-as", "bgp-wrong-local-as"]);
});
