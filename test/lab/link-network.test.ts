import { describe, expect } from "vitest";
import { mac } from "../../src/base/address.ts";
import {
  burnCores,
  expectNoMove,
  FAMILIES,
  Group,
  hostRoute,
  LONG_FENCE,
  NO_REPEATS,
  names,
  test,
} from "./lib/group.ts";
import { HELLO, type Host, now, sleep, until, VIP4, VIP6 } from "./lib/index.ts";

const NEW_MAC = "02:00:00:00:00:99";

/** Makes `router` answer every question about `vip`, unicast ones too, and never announce it. */
function proxy(router: Host, vip: string): Promise<string> {
  // Linux's own proxy ARP ignores probes from 0.0.0.0, and would be too easy. Other makers' routers answer them.
  if (vip === VIP4) return router.run(`ip route add local ${vip} dev lo`);
  return router.run(`
    ip link add far type veth peer name beyond; ip link set far up; ip link set beyond up
    cd /proc/sys/net/ipv6; echo 1 >conf/all/forwarding; echo 1 >conf/all/proxy_ndp; echo 0 >neigh/eth0/proxy_delay
    ip route add ${vip} dev far
    ip neighbour add proxy ${vip} dev eth0`);
}

/** Waits out the announcements that follow a claim. */
const afterBurst = () => sleep(2000);

describe.concurrent("the link election on a faulty network", () => {
  test("row 14: 2% loss and busy cores move nothing", ({ lab }) =>
    expectNoMove(lab, ({ client }) => Promise.all([lab.lose(2), burnCores(client, 20_000)])));

  describe.each(FAMILIES)("$family", ({ vip }) => {
    test("row 9: standbys that are cut off or unplugged never claim", async ({ lab }) => {
      const { group, holder, successor, last } = await Group.start(lab, { vip });
      const before = now();
      await Promise.all([successor.cut(), last.unplug()]);
      await Promise.all([group.explains(successor, "isolated"), group.explains(last, "link")]);
      await sleep(2500);
      await Promise.all([successor.reconnect(), last.plug()]);
      await group.agreement();
      await sleep(1000);
      expect(group.story()).toEqual(names(holder));
      const said = [successor, last].flatMap((host) => group.daemon(host).log());
      expect(said.filter(({ at, state }) => at > before && state === "claiming")).toEqual([]);
    });

    test("row 10: a split link has a holder on each side; healed, one, which tells neighbours again", async ({
      lab,
    }) => {
      const [{ group, holder, standbys, client }, other] = await Promise.all([
        Group.start(lab, { vip, args: NO_REPEATS }),
        lab.host("other"),
      ]);
      await Promise.all([group.meet(client), group.meet(other)]);
      await lab.split([holder, client], [...standbys, other]);
      const second = await group.agreement(standbys);
      await afterBurst();
      await Promise.all([group.leadsTo(holder, client), group.leadsTo(second, other)]);
      const healed = await lab.heal();
      const winner = await group.agreement();
      await afterBurst();
      await Promise.all([group.leadsTo(winner, client), group.leadsTo(winner, other)]);
      expect(group.story(healed - 1000)).toEqual([names(holder, second).sort().join("+"), winner.name]);
    });

    test("row 11: with hellos filtered, the holder's kernel keeps the others from claiming", async ({ lab }) => {
      const { group, holder, successor, standbys } = await Group.start(lab, { vip });
      await lab.filter(HELLO);
      await sleep(5000);
      expect(group.story()).toEqual(names(holder));
      expect(await group.status(successor)).toMatchObject({
        holder: holder.name,
        reason: "holder-silent",
        fix: expect.stringContaining("0x88b5"),
      });

      // The two that are left cannot take turns, so both may claim. One must give way.
      await holder.powerOff();
      await until(() => standbys.some(({ name }) => group.holders.current().includes(name)));
      await sleep(4000);
      const settled = now();
      await sleep(2000);
      expect(group.story(settled)).toEqual([expect.stringMatching(/^[abc]$/)]);
    });

    test("row 12: a device has the address, until it goes", async ({ lab }) => {
      const [group, device] = await Promise.all([Group.prepare(lab, { vip, size: 2 }), lab.host("device")]);
      await device.run(`ip address add dev eth0 ${hostRoute(vip)}`);
      for (const host of group.hosts) group.run(host);
      for (const host of group.hosts) await group.explains(host, "foreign");
      await sleep(2000);
      const a = group.host("a");
      expect(await group.status(a)).toMatchObject({ holder: null, why: expect.stringContaining(device.mac) });
      expect((await a.cli(["status"])).status).toBe(1);
      expect(group.story()).toEqual(["nobody"]);
      await device.powerOff();
      const holder = await group.agreement();
      expect(group.story()).toEqual(names(holder));
    });

    test("row 12: something that ignores ARP accepts connections on the address", async ({ lab }) => {
      const group = await Group.prepare(lab, { vip, size: 1, args: ["--port", "6443", "--check", "none"] });
      const [a, balancer] = [group.host("a"), group.client];
      await balancer.run(`
        cd /proc/sys/net/ipv4/conf/all; echo 1 >arp_ignore; echo 2 >arp_announce
        ip address add dev lo ${hostRoute(vip)}`);
      await a.run(["ip", "route", "add", vip, "via", vip === VIP4 ? balancer.ipv4 : balancer.ipv6]);
      const server = await balancer.listen(6443);
      expect(await a.whoAnswers(vip)).toEqual([]);
      group.run(a);
      await group.explains(a, "port-open");
      await sleep(1500);
      expect(group.story()).toEqual(["nobody"]);
      await server.kill();
      await group.heldBy(a);
    });

    test("row 13: a stripped address is restored and announced", async ({ lab }) => {
      const { group, holder } = await Group.start(lab, { vip, size: 2, args: [...NO_REPEATS, ...LONG_FENCE] });
      const [cable] = await Promise.all([holder.capture(), afterBurst()]);
      const since = now();
      await holder.run(`ip address del dev eth0 ${hostRoute(vip)}`);
      // The next extension is 20 s away, and must not be what mends it.
      await until(() => holder.holds(vip), { withinMs: 8000, everyMs: 100 });
      const isToAll = (destination: string) => /^(ff:ff|33:33:00:00:00:01)/.test(destination);
      const isAnnouncement = ({ destination, sender }: { destination: string; sender?: string }) =>
        isToAll(destination) && (vip !== VIP4 || sender === vip);
      await until(() => cable.frames({ direction: "sent", target: vip, since }).some(isAnnouncement));
      expect(group.story()).toEqual(names(holder, holder));
    });

    test("row 17: a switch that answers from its cache does not keep a dead holder alive", async ({ lab }) => {
      const { group, holder, successor, client } = await Group.start(lab, { vip });
      await lab.switch.ip.send(
        `link set ${holder.port} type bridge_slave neigh_suppress on`,
        `neighbour replace ${vip} lladdr ${holder.mac} dev lan nud permanent`,
      );
      await sleep(1000);
      await holder.powerOff();
      await group.heldBy(successor);
      expect(await client.whoAnswers(vip)).toContain(holder.mac);
      await sleep(3000);
      expect(group.story()).toEqual(names(holder, successor));
    });

    test.for(["the gateway", "another router"])(
      "row 17: %s answers by proxy, and only a dead holder is replaced",
      async (who, { lab }) => {
        const { group, holder, standbys, client } = await Group.start(lab, { vip });
        const router = who === "the gateway" ? lab.gateway : await lab.host("router");
        await proxy(router, vip);
        expect(await client.whoAnswers(vip)).toEqual([holder.mac, router.mac].sort());
        await sleep(1000);
        await holder.powerOff();
        const next = await group.agreement(standbys);
        await sleep(3000);
        expect(group.story()).toEqual(names(holder, next));
      },
    );

    test.for(["running", "frozen"])("row 17: a %s holder's MAC changes, and it stays", async (state, { lab }) => {
      const { group, holder } = await Group.start(lab, { vip, args: [...NO_REPEATS, ...LONG_FENCE] });
      await Promise.all([group.meet(), afterBurst()]);
      if (state === "frozen") group.daemon(holder).freeze();
      await holder.changeMac(NEW_MAC);
      await sleep(2500);
      group.daemon(holder).thaw();
      await group.leadsTo(holder);
      await group.agreement();
      expect(group.story()).toEqual(names(holder));
    });
  });

  test("row 9: a standby that is cut off never claims, with no gateway either", async ({ bareLab }) => {
    const { group, holder, successor } = await Group.start(bareLab);
    await successor.cut();
    await group.explains(successor, "isolated");
    await sleep(3000);
    await successor.reconnect();
    await group.agreement();
    expect(group.story()).toEqual(names(holder));
  });

  test("row 10: a holder that was cut off from everyone yields when it returns", async ({ lab }) => {
    const { group, holder, standbys } = await Group.start(lab, { args: NO_REPEATS });
    await group.meet();
    await holder.cut();
    const next = await group.agreement(standbys);
    await afterBurst();
    await holder.reconnect();
    expect(await group.agreement()).toBe(next);
    await afterBurst();
    await group.leadsTo(next);
    expect(group.holders.current()).toEqual(names(next));
  });

  test("row 11: nodes that start at once with hellos filtered end with one holder", async ({ lab }) => {
    const group = await Group.prepare(lab);
    await lab.filter(HELLO);
    for (const host of group.hosts) group.run(host);
    await until(() => group.holders.current().length > 0);
    await sleep(5000);
    const settled = now();
    await sleep(3000);
    expect(group.story(settled)).toEqual([expect.stringMatching(/^[abc]$/)]);
  });

  test("row 12: another cluster has the address, until it stops", async ({ lab }) => {
    const group = await Group.prepare(lab, { size: 2 });
    const [a, b] = [group.host("a"), group.host("b")];
    await group.run(a, ["--cluster-name", "red"]).reaches("holding");
    group.run(b, ["--cluster-name", "blue", "--preference", "255"]);
    await group.explains(b, "other-cluster");
    await sleep(2000);
    expect(await group.status(b)).toMatchObject({ holder: null, why: expect.stringContaining(a.mac) });
    expect(group.hears(a)).toEqual([]);
    await group.daemon(a).stop();
    await group.heldBy(b);
    expect(group.story()).toEqual(["a", "b"]);
  });

  test("row 17: at a cold start an ARP proxy looks like a device, until --arp-proxy names it", async ({ lab }) => {
    const group = await Group.prepare(lab, { size: 1 });
    const a = group.host("a");
    await proxy(lab.gateway, VIP4);
    group.run(a);
    await group.explains(a, "foreign");
    expect((await group.status(a)).fix).toContain(`--arp-proxy ${lab.gateway.mac}`);
    await group.daemon(a).stop();
    group.run(a, ["--arp-proxy", lab.gateway.mac]);
    await group.heldBy(a);
    await afterBurst();
    expect((await group.status(a)).warnings).toEqual([]);
  });

  test("row 17: an NDP proxy shows what it is, and needs no naming", async ({ lab }) => {
    await proxy(lab.gateway, VIP6);
    const { group, holder, client } = await Group.start(lab, { vip: VIP6, size: 1 });
    await afterBurst();
    expect(await client.whoAnswers(VIP6)).toEqual([lab.gateway.mac, holder.mac]);
    expect((await group.status(holder)).warnings).toEqual([]);
  });

  test("row 13: the link is flushed and addressed again, and the VIP comes back behind the node's own", async ({
    lab,
  }) => {
    const { group, holder } = await Group.start(lab, { size: 1, args: LONG_FENCE });
    const expectOrder = async () => {
      const order = async () => (await holder.addresses()).map(({ address }) => address).slice(0, 2);
      await until(async () => (await order()).join() === `${holder.ipv4},${VIP4}`, { everyMs: 100 });
    };
    const add = `address add ${holder.ipv4}/24 dev eth0\n`;
    await holder.run(["ip", "-4", "-batch", "-"], { input: `address flush dev eth0\n${add}` });
    await expectOrder();

    await holder.run(["ip", "-batch", "-"], { input: `address del ${holder.ipv4}/24 dev eth0\n${add}` });
    await expectOrder();

    await holder.run("ip -4 address flush dev eth0");
    await group.explains(holder, "link");
    expect(await holder.holds(VIP4)).toBe(false);
    await holder.run(`ip ${add}`);
    await expectOrder();
  });

  test("row 13: a holder that loses its carrier lets go, and does not take the address back", async ({ lab }) => {
    const { group, holder, standbys } = await Group.start(lab);
    await holder.unplug();
    const next = await group.agreement(standbys);
    await group.heldBy(next);
    await holder.plug();
    await group.agreement();
    await sleep(1000);
    // The kernel may report a lost carrier a second late, and until then an unplugged host has the address too.
    expect(group.story().filter((holders) => !holders.includes("+"))).toEqual(names(holder, next));
  });

  test("row 13: a lone holder outlives a flapping carrier, and its link being made anew", async ({ lab }) => {
    const { group, holder, client } = await Group.start(lab, { size: 1 });
    await holder.unplug();
    await group.explains(holder, "link");
    await holder.plug();
    await group.heldBy(holder);

    await holder.run("ip link del eth0");
    await group.explains(holder, "link");
    const nic = { name: "eth0", mac: mac(NEW_MAC), addresses: [`${holder.ipv4}/24`] };
    // A new name, since the switch's `ip` remembers the old one's index.
    await lab.switch.addPort("lan", "anew", holder.namespace, nic);
    await lab.switch.bringUp("anew", holder.namespace, nic);
    await group.heldBy(holder);
    expect(await client.whoAnswers(VIP4)).toEqual([NEW_MAC]);
    // Hellos go out and come in on the new link too.
    group.run(client);
    await group.explains(client, "free");
    await until(async () => (await group.status(holder)).successor === client.name, { everyMs: 300 });
  });

  test.for([
    { fault: "the successor does not hear the holder", size: 3, deaf: "successor" },
    { fault: "the holder does not hear the successor", size: 3, deaf: "holder" },
    { fault: "the only standby does not hear the holder", size: 2, deaf: "successor" },
  ] as const)("a one-way fault settles on one holder: $fault", async ({ size, deaf }, { lab }) => {
    const { group, holder, successor } = await Group.start(lab, { size });
    await (deaf === "holder" ? lab.block(successor, holder) : lab.block(holder, successor));
    await sleep(3000);
    const settled = now();
    await sleep(5000);
    expect(group.story(settled)).toEqual([expect.stringMatching(/^[abc]$/)]);
    await lab.heal();
    await group.agreement();
    expect(group.story(settled)).toHaveLength(1);
  });
});
