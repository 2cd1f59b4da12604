// Services with addresses from DHCP and DNS.
import { expect, test } from "vitest";
import { asking, HASTY, recordOf, serverOn } from "../dhcp-stories.ts";
import { DOMAIN, RANGE4 } from "../lib/dnsmasq.ts";
import { stays, until } from "../lib/index.ts";
import { ingressOf, kubeVipPools, service, services } from "../lib/services/index.ts";
import { eventually, PATIENCE, sharedStage } from "../lib/services/stage.ts";

const open = sharedStage({ traffic: false });
const DUAL = { families: [4, 6] };
const has = (stage, name: string, addresses: string[]) =>
  eventually(async () => expect(ingressOf(await stage.read(name))).toEqual(addresses));
const leased = (server, addresses: string[]) =>
  eventually(async () => expect(Object.keys(await server.leases()).sort()).toEqual(addresses.toSorted()));
const renewed = async (server, address: string, times = 2) => {
  const before = server.count("DHCPACK", address);
  await until(() => server.count("DHCPACK", address) >= before + times, {
    ...PATIENCE,
    what: `renewals of ${address}`,
  });
};

test.each(["answer", "bind"])(
  "%s: a lease is renewed, outlives its holder and the API, and is released",
  async (mode) => {
    const stage = await open();
    const server = await serverOn(stage).start({ more: HASTY });
    await stage.form(["--service-mode", mode]);
    await stage.expose("shop", asking("0.0.0.0,::", { loadbalancerHostname: "shop" }, DUAL));
    const [v4, v6] = await until(async () => {
      const all = ingressOf(await stage.read("shop"));
      return all.length === 2 && all;
    }, PATIENCE);
    const { annotations } = (await stage.read("shop")).metadata;
    const mac = annotations["kube-vip.io/hwaddr"];
    expect(annotations["kube-vip.io/requestedIP"]).toBe(`${v4},${v6}`);
    expect(await server.leases()).toMatchObject({ [v4]: { mac, name: "shop" }, [v6]: { name: "shop" } });

    // Every request is answered where it can be heard: none is repeated, and none falls back on a broadcast.
    const first = await stage.holder(v4);
    await renewed(server, v4, 1);
    const { renew } = await recordOf(stage, "shop");
    await renewed(server, v4, 3);
    expect(await recordOf(stage, "shop")).not.toHaveProperty("trouble");
    expect((await recordOf(stage, "shop")).renew > renew).toBe(true);
    expect(server.count("DHCPOFFER", v4)).toBe(1);

    stage.site.cluster.api().freeze();
    try {
      await first.powerOff();
      await stage.holder(v4, stage.except(first));
      await renewed(server, v4, 3);
    } finally {
      stage.site.cluster.api().thaw();
    }
    await stage.holder(v6, stage.except(first));
    await stage.placer(stage.except(first));
    expect((await server.leases())[v4].mac).toBe(mac);
    await has(stage, "shop", [v4, v6]);

    await stage.api.delete(service("shop"));
    await leased(server, []);
  },
);

test("a server that is away is reported before the lease ends; one that refuses costs the address", async () => {
  const stage = await open();
  const server = await serverOn(stage).start({ more: HASTY });
  const [a] = stage.nodes;
  await stage.form([], [a]);
  const [address] = await stage.expose("shop", asking("0.0.0.0"));
  await server.stop();
  await stage.api.create(service("late", asking("0.0.0.0")));
  expect((await stage.says("shop", "LeaseAtRisk")).message).toMatch(/ends at \d{4}-.*no DHCP server answers/);
  await stage.says("late", "NoLease");
  await stage.holder(address, [a]);
  expect((await stage.status(a)).warnings.map(({ id }) => id)).toContain("leases-at-risk");
  const { findings } = JSON.parse((await stage.cli(["doctor", "--cluster", "--format", "json"])).stdout);
  expect(findings.filter(({ id }) => id === "buoy-service-lease-or-name")).toHaveLength(2);
  expect(findings.filter(({ id }) => /pool|pending|request/.test(id))).toEqual([]);

  // Past T2, so this is a rebinding, with a server that has forgotten and that pings before it offers.
  await server.remember();
  await server.start({ more: HASTY, pings: true });
  await stage.says("shop", "NoReadyEndpoint");
  await has(stage, "shop", [address]);
  await stage.api.delete(service("late"));

  await server.start({ ranges: ["198.18.0.99,198.18.0.99"], more: [...HASTY, "--dhcp-authoritative"] });
  await has(stage, "shop", ["198.18.0.99"]);
  expect(server.count("DHCPNAK", address)).toBeGreaterThan(0);
  await stage.holder("198.18.0.99", [a]);
});

test("a lease that ends unrenewed takes the address along, and DHCPv6 renews", { timeout: 300_000 }, async () => {
  const stage = await open();
  const server = await serverOn(stage).start();
  const [a] = stage.nodes;
  await stage.form([], [a]);
  const [v4] = await stage.expose("four", asking("0.0.0.0"));
  const [v6] = await stage.expose("six", asking("::", {}, { families: [6] }));
  const { ends } = await recordOf(stage, "four");
  const before = await recordOf(stage, "six", 6);
  await server.start({ ranges: ["2001:db8::2:1,2001:db8::2:ffff"] });
  await until(async () => ingressOf(await stage.read("four")).length === 0, { withinMs: 150_000, everyMs: 500 });
  expect(Date.now()).toBeGreaterThanOrEqual(Date.parse(ends));
  expect((await stage.says("four", "NoLease")).message).toContain(`lease of ${v4} has ended`);
  expect(server.log()).toContain("DHCPRENEW");
  expect((await recordOf(stage, "six", 6)).ends > before.ends).toBe(true);
  await has(stage, "six", [v6]);
});

test("kube-vip's leases are kept, and a tenant gets nobody else's", async () => {
  const stage = await open();
  const server = serverOn(stage);
  const [kept, named, gone, printer] = ["198.18.0.160", "198.18.0.161", "198.18.0.162", "198.18.0.170"];
  const PRINTER = "52:54:00:00:00:07";
  await server.remember(
    `00:00:6c:00:00:01 ${kept} * *`,
    `00:00:6c:00:00:02 ${named} web 77:65:62`,
    `${PRINTER} ${printer} * *`,
  );
  await server.start({ pings: true, more: HASTY });
  const left = async (name: string, address: string, more) => {
    const resource = service(name, asking("0.0.0.0", { requestedIP: address, ...more }));
    await stage.api.create(resource);
    await stage.api.patchStatus(resource, { loadBalancer: { ingress: [{ ip: address }] } });
  };
  await left("forger", "198.18.0.163", { hwaddr: PRINTER });
  await left("kept", kept, { hwaddr: "00:00:6c:00:00:01" });
  await left("named", named, { hwaddr: "00:00:6c:00:00:02", loadbalancerHostname: "web" });
  await left("gone", gone, { hwaddr: "00:00:6c:00:00:03" });
  const [a] = stage.nodes;
  await stage.manager(a);
  await leased(server, [kept, named, gone, "198.18.0.163", printer]);
  for (const [name, address] of Object.entries({ kept, named, gone })) {
    await eventually(async () => expect(await recordOf(stage, name)).toMatchObject({ address, server: {} }));
    await has(stage, name, [address]);
  }
  expect(await server.leases()).toMatchObject({
    [kept]: { mac: "00:00:6c:00:00:01" },
    [named]: { clientId: "77:65:62" },
  });

  const thieves = {
    device: asking("0.0.0.0", { hwaddr: PRINTER, requestedIP: printer }),
    copy: asking("0.0.0.0", { hwaddr: "00:00:6c:00:00:01", requestedIP: kept }),
    joiner: asking(kept, {}, { port: 81 }),
  };
  await stage.api.create(...Object.entries(thieves).map(([name, options]) => service(name, options)));
  await Promise.all([stage.says("device", "BadRequest"), stage.says("copy", "BadRequest")]);
  await stage.says("joiner", "AddressTaken");
  for (const name of ["forger", ...Object.keys(thieves)]) await stage.api.delete(service(name));
  await leased(server, [kept, named, gone, printer]);
  expect((await server.leases())[printer].mac).toBe(PRINTER);
});

test("clashes are reported, the pool 0.0.0.0/32 asks for DHCP, and a changed request gives the lease back", async () => {
  const stage = await open();
  const [taken, device, free] = ["198.18.0.180", "198.18.0.181", "198.18.0.182"];
  const fixed = [`--dhcp-host=00:00:6c:00:00:01,${taken}`, `--dhcp-host=00:00:6c:00:00:02,${device}`];
  const server = await serverOn(stage).start({ ranges: [`${free},${free}`], more: fixed });
  const [a] = stage.nodes;
  await stage.api.apply(kubeVipPools({ "cidr-global": "0.0.0.0/32" }));
  await stage.bind(stage.site.server, device);
  await stage.form([], [a]);
  await stage.expose("fixed", asking(taken));
  await stage.api.create(
    service("one", asking("0.0.0.0", { hwaddr: "00:00:6C:00:00:01" }, { port: 81 })),
    service("two", asking("0.0.0.0", { hwaddr: "00:00:6c:00:00:02" })),
  );
  expect((await stage.says("one", "LeaseClash")).message).toContain("default/fixed");
  expect((await stage.says("two", "AddressInUse")).message).toContain(stage.site.server.mac);

  expect(await stage.expose("plain")).toEqual([free]);
  await stage.api.patch(service("plain"), { metadata: asking("198.18.0.99") });
  await has(stage, "plain", ["198.18.0.99"]);
  await leased(server, [taken, device]);
  expect(await recordOf(stage, "plain")).toBeUndefined();
});

test("a Service follows its name, keeps the address while DNS is down, and can register one", async () => {
  const stage = await open();
  const name = `shop.${DOMAIN}`;
  const pointing = (address: string) => ({ ranges: [RANGE4], more: [`--host-record=${name},${address}`] });
  const server = await serverOn(stage).start(pointing("198.18.0.90"));
  const [a] = stage.nodes;
  await server.serve(a);
  await stage.form([], [a]);
  expect(await stage.expose("shop", asking(name))).toEqual(["198.18.0.90"]);
  const own = await stage.expose("own", asking(`own.${DOMAIN}`, { ddns: "True" }));
  expect(await a.run(["getent", "hosts", `own.${DOMAIN}`])).toContain(own[0]);
  await server.start(pointing("198.18.0.91"));
  await has(stage, "shop", ["198.18.0.91"]);

  await server.stop();
  await stage.daemon(a).stop();
  await stage.form([], [a]);
  await stage.says("shop", "NameUnresolved");
  await stays(async () => ingressOf(await stage.read("shop"))[0] === "198.18.0.91", 2000);
  await stage.holder("198.18.0.91", [a]);

  await server.start(pointing(a.ipv4));
  await stage.says("shop", "AddressTaken");
});

test("the placer renews a lease that has no holder, also after a restart; another link gives it back", async () => {
  const stage = await open();
  const server = await serverOn(stage).start({ more: HASTY });
  const [a] = stage.nodes;
  await stage.form([], [a]);
  const [address] = await stage.expose("idle", asking("0.0.0.0", {}, { policy: "Local" }));
  await renewed(server, address);
  await stage.daemon(a).stop();
  await stage.form([], [a]);
  await renewed(server, address);
  expect(await recordOf(stage, "idle")).not.toHaveProperty("trouble");
  expect(server.count("DHCPOFFER", address)).toBe(1);

  await stage.api.patch(service("idle"), { metadata: asking("0.0.0.0", { serviceInterface: "eth9" }) });
  expect((await stage.says("idle", "NoLease")).message).toContain("no Ethernet link named eth9");
  await leased(server, []);
});

test("Services are served before the VIP's name resolves, and after it changes", async () => {
  const stage = await open();
  const pointing = (address: string) => ({ more: [...HASTY, `--host-record=api.${DOMAIN},${address}`] });
  const server = await serverOn(stage).start({ more: HASTY });
  const hosts = stage.nodes.slice(0, 2);
  await server.serve(...hosts);
  await stage.form(["--vip", `api.${DOMAIN}`, "--check", "none"], hosts);
  const [address] = await stage.expose("shop", asking("0.0.0.0"));
  for (const vip of ["198.18.0.90", "198.18.0.91"]) {
    await server.start(pointing(vip));
    for (const host of hosts)
      await eventually(async () =>
        expect((await stage.status(host)).addresses).toMatchObject([{ address: vip, confirmed: true }, { address }]),
      );
    await stage.holder(vip, hosts);
    await stage.holder(address, hosts);
  }
  await renewed(server, address);
  expect(server.count("DHCPRELEASE", address)).toBe(0);
  await has(stage, "shop", [address]);
});

test("200 Services keep their leases when a node dies, and give them all back", { timeout: 400_000 }, async () => {
  const stage = await open();
  const server = await serverOn(stage).start({ ranges: ["198.18.0.20,198.18.0.99", "198.18.0.101,198.18.0.250"] });
  await stage.form(["--dhcp-limit", "200"]);
  const webs = services("web", 200, asking("0.0.0.0"));
  const began = performance.now();
  await stage.api.create(...webs);
  const addresses = await stage.site.addresses(...webs);
  console.log(`200 leases in ${Math.round((performance.now() - began) / 1000)} s`);
  expect(new Set(addresses).size).toBe(200);
  await stage.api.create(service("more", asking("0.0.0.0")));
  await stage.says("more", "TooManyLeases");
  await stage.api.delete(service("more"));
  await stage.visitor.holders(addresses, { among: stage.nodes });

  const [dead, before] = [await stage.placer(), await server.leases()];
  await dead.powerOff();
  await stage.visitor.holders(addresses, { among: stage.except(dead) });
  const isRenewed = async () => {
    const after = await server.leases();
    return addresses.every((each) => after[each]?.ends > before[each].ends && after[each].mac === before[each].mac);
  };
  await until(isRenewed, { withinMs: 110_000, everyMs: 1000, what: "every lease to be renewed" });
  expect(await stage.site.addresses(...webs)).toEqual(addresses);
  for (const web of webs) await stage.api.delete(web);
  await leased(server, []);
});
