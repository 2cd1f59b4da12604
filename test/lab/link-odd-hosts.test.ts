import { describe, expect } from "vitest";
import type { AddressStatus } from "../../src/elect/status.ts";
import { Group, test } from "./lib/group.ts";
import { type Buoy, sleep, until, VIP4, VIP6 } from "./lib/index.ts";

const addressesOf = async (daemon: Buoy) => (await daemon.status<{ addresses: AddressStatus[] }>()).addresses;
const warns = (daemon: Buoy, id: string) =>
  until(() => daemon.log().some((line) => line.event === "warning" && line.id === id));

describe.concurrent("hosts that are not as simple as the lab's", () => {
  test("the link that gets the VIP's subnet late is the one used", async ({ lab }) => {
    const { group, holder } = await Group.start(lab, { size: 1 });
    const late = await lab.host("late", { addresses: [], management: true });
    await late.run("ip route add default via 198.19.0.1");
    const daemon = late.buoy(["run", "--vip", VIP4]);
    await daemon.reaches("holding");
    await late.run("ip address add 198.18.0.50/24 dev eth0");
    await daemon.reaches("standby");
    await until(async () => (await addressesOf(daemon))[0]?.holder === holder.name);
    expect(await group.client.whoAnswers(VIP4)).toEqual([holder.mac]);
  });

  test.for([
    ["holds it, with strictARP", 1, "holding", "free"],
    ["names strictARP, without", 0, "blocked", "standby-answers"],
  ] as const)("with the VIP on kube-ipvs0, a cold start %s", async ([, arpIgnore, state, reason], { lab }) => {
    const hosts = await lab.hosts("a", "b");
    for (const host of hosts) {
      await host.run(`ip link add kube-ipvs0 type bridge; ip address add ${VIP4}/32 dev kube-ipvs0
        echo ${arpIgnore} >/proc/sys/net/ipv4/conf/all/arp_ignore`);
      await host.listen(6443);
    }
    const daemons = hosts.map((host) => host.buoy(["run", "--vip", VIP4, "--port", "6443"]));
    await until(() =>
      daemons.some((daemon) => daemon.log().some((line) => line.state === state && line.reason === reason)),
    );
  });

  test("the IPv4 VIP outlives the node's own IPv6 address, and the IPv6 VIP returns with it", async ({ lab }) => {
    const a = await lab.host("a");
    const daemon = a.buoy(["run", "--vip", `${VIP4},${VIP6}`]);
    await daemon.reaches("holding");
    const holders = await lab.holders(VIP4);
    await a.run(`ip address del ${a.ipv6}/64 dev eth0`);
    await warns(daemon, "no-ipv6");
    expect(await a.holds(VIP6)).toBe(false);
    await a.run(`ip address add ${a.ipv6}/64 dev eth0 nodad`);
    await until(() => a.holds(VIP6));
    expect(holders.msWithNone()).toBe(0);
  });

  test("an address that the holder is not set to share has no holder", async ({ lab }) => {
    const [a, b] = await lab.hosts("a", "b");
    const first = a.buoy(["run", "--vip", VIP4]);
    await first.reaches("holding");
    const second = b.buoy(["run", "--vip", `${VIP4},${VIP6}`]);
    await Promise.all([first, second].map((daemon) => warns(daemon, "vips-differ")));
    expect(await addressesOf(second)).toMatchObject([{ holder: "a" }, { holder: null, reason: "not-shared" }]);
  });

  test("a host's second port on the segment is no duplicate", async ({ lab }) => {
    const a = await lab.host("a", { management: true });
    await lab.switch.ip.send(`link set ${a.port.replace("lan", "management")} master lan`);
    const daemon = a.buoy(["run", "--vip", VIP4, "--announce-every", "500ms"]);
    await daemon.reaches("holding");
    await sleep(2500);
    expect(await lab.gateway.whoAnswers(VIP4)).toHaveLength(2);
    expect((await addressesOf(daemon))[0]?.warnings).toEqual([]);
  });

  test("row 13: a stripped address is reported", async ({ lab }) => {
    const { group, holder } = await Group.start(lab, { size: 1 });
    await holder.run(`ip address del ${VIP4}/32 dev eth0`);
    await warns(group.daemon(holder), "stripped");
  });

  test("a frozen daemon that has been replaced ends when it thaws", async ({ lab }) => {
    const { group, holder } = await Group.start(lab, { size: 1 });
    const frozen = group.daemon(holder);
    frozen.freeze();
    await group.run(holder).reaches("holding");
    frozen.thaw();
    expect(await frozen.exited()).toBe(2);
    await group.heldBy(holder);
  });
});
