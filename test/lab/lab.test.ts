import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { ARP, HELLO, type Host, now, sleep, stays, until, VIP4, VIP6 } from "./lib/index.ts";
import { descendantsOf, isAlive } from "./lib/process-tree.ts";
import { openLab } from "./lib/vitest.ts";

const take = (host: Host, vip: string) => host.run(`ip address add ${vip} dev eth0 ${vip === VIP6 ? "nodad" : ""}`);
const drop = (host: Host, vip: string) => host.run(`ip address del ${vip}/${vip === VIP6 ? 128 : 32} dev eth0`);
const reaches = async (from: Host, to: Host) => (await from.whoAnswers(to.ipv4)).includes(to.mac);
const hello = (from: Host) => Buffer.from(`ffffffffffff${from.mac.replaceAll(":", "")}88b5${"00".repeat(46)}`, "hex");

describe("hosts", () => {
  test("have their own name, addresses and files, and no way out", async () => {
    const lab = await openLab();
    const a = await lab.host("a");
    const b = await lab.host("b", { addresses: ["198.18.7.2/24"], management: true });

    expect(await a.run("hostname")).toBe("a");
    expect((await a.addresses()).map(({ address }) => address)).toEqual([a.ipv4, a.ipv6, "fe80::ff:fe00:11"]);
    expect((await a.addresses()).filter(({ tentative }) => tentative)).toEqual([]);
    expect(await b.addresses()).toContainEqual(expect.objectContaining({ link: "eth1", address: "198.19.0.12" }));
    expect(b.ipv4).toBe("198.18.7.2");
    expect(await a.run("ip route show default; ip -6 route show default")).toBe("");

    await a.writeFile("/etc/buoy-lab/note", "mine");
    expect(await a.run("cat /etc/buoy-lab/note")).toBe("mine");
    expect((await b.attempt("cat /etc/buoy-lab/note")).status).toBe(1);
    expect(existsSync("/etc/buoy-lab")).toBe(false);
    await expect(a.writeFile("/etc/../tmp/note", "")).rejects.toThrow("the real machine's");
  });

  test("route through a gateway when there is one", async () => {
    const lab = await openLab({ gateway: true });
    const a = await lab.host("a");
    expect(await a.run("ip route show default")).toContain(`via ${lab.gateway.ipv4}`);
    expect(await a.run("ip -6 route show default")).toContain(`via ${lab.gateway.ipv6}`);
  });

  test("run processes that signals reach", async () => {
    const a = await (await openLab()).host("a");
    const sleeper = a.spawn(["sleep", "60"]);
    const stat = () => readFileSync(`/proc/${sleeper.pid}/stat`, "utf8");
    await until(() => stat().includes("(sleep) S"));
    sleeper.freeze();
    await until(() => stat().includes("(sleep) T"));
    sleeper.thaw();
    expect(await sleeper.stop()).toBe("SIGTERM");
  });
});

describe.each([VIP4, VIP6])("with %s", (vip) => {
  test("the client sees who answers, and for how long nobody did", async () => {
    const lab = await openLab();
    const [a, b, client] = await lab.hosts("a", "b", "client");
    await take(a, vip);
    const ping = await lab.ping(client, vip);
    await ping.answeredBy(a);
    const start = now();
    await sleep(200);
    expect(ping.lost(start)).toBe(0);

    const off = await a.powerOff();
    await sleep(300);
    expect(ping.answering()).toBeUndefined();
    await take(b, vip);
    await client.run("ip neighbour flush all");
    await ping.answeredBy(b);
    await ping.stop();

    expect(ping.hosts()).toEqual(["a", "b"]);
    expect(ping.longestSilence(off)).toBeGreaterThan(290);
    expect(ping.longestSilence(off)).toBeLessThan(now() - start - 150);
    expect(ping.lost(off)).toBeGreaterThan(10);
  });

  test("two holders show on the link and in the record", async () => {
    const lab = await openLab();
    const [a, b, client] = await lab.hosts("a", "b", "client");
    expect(await client.whoAnswers(vip)).toEqual([]);
    await take(a, vip);
    const holders = await lab.holders(vip);
    expect(holders.msWithTwo()).toBe(0);

    const before = now();
    await take(b, vip);
    const taken = now();
    expect(await client.whoAnswers(vip)).toEqual([a.mac, b.mac]);
    expect(await client.run(`ip neighbour show ${vip}`)).toBe("");
    await drop(a, vip);
    await until(() => holders.current().length === 1);

    expect(holders.history().map(({ hosts }) => hosts)).toEqual([["a"], ["a", "b"], ["b"]]);
    expect(holders.msWithTwo()).toBeGreaterThan((now() - taken) / 10);
    expect(holders.msWithTwo()).toBeLessThan(now() - before);
    expect(holders.msWithNone()).toBe(0);
    expect([await a.holds(vip), await b.holds(vip)]).toEqual([false, true]);
  });
});

describe("faults", () => {
  test("a host without power says no goodbye, and comes back clean", async () => {
    const lab = await openLab();
    const [a, client] = await lab.hosts("a", "client");
    await take(a, VIP4);
    await a.writeFile("/run/kept", "yes");
    const orphan = Number(await a.run("setsid sleep 60 >/dev/null 2>&1 & echo $!"));
    await a.listen(80);
    const [idle, probing] = [await client.connect(a.ipv4, 80), await client.connect(a.ipv4, 80, { keepAliveMs: 1000 })];
    const [holders, ping] = [await lab.holders(VIP4), await lab.ping(client, VIP4)];

    const off = await a.powerOff();
    expect(isAlive(orphan)).toBe(false);
    expect(holders.history().at(-1)).toEqual({ at: off, hosts: [] });
    expect(await a.holds(VIP4)).toBe(false);

    const on = await a.powerOn();
    expect(await a.run("cat /run/kept; ss -Htan")).toBe("yes");
    expect((await probing.ended()).how).toBe("ECONNRESET");
    expect(probing.ending?.at).toBeGreaterThan(on);
    expect(idle.ending).toBeUndefined();
    await take(a, VIP4);
    await ping.answeredBy(a);
    await until(() => holders.current().includes("a"));
  });

  test("a cut keeps the carrier, and unplugging does not", async () => {
    const [a, b] = await (await openLab()).hosts("a", "b");
    const carrier = async () => (await a.run("ip link show eth0")).includes("LOWER_UP");
    await a.cut();
    expect([await reaches(b, a), await carrier()]).toEqual([false, true]);
    await a.reconnect();
    expect(await reaches(b, a)).toBe(true);
    await a.unplug();
    expect([await reaches(b, a), await carrier()]).toEqual([false, false]);
    await a.plug();
    await until(() => reaches(b, a));
  });

  test("a split and port isolation part the right hosts", async () => {
    const lab = await openLab();
    const [a, b, c] = await lab.hosts("a", "b", "c");
    const pairs = () => Promise.all([reaches(a, b), reaches(a, c), reaches(b, c)]);
    await lab.split([a], [b, c]);
    expect(await pairs()).toEqual([false, false, true]);
    await lab.heal();
    await lab.isolate(a, b);
    expect(await pairs()).toEqual([false, true, true]);
  });

  test("a block is one way, and a filter takes one EtherType", async () => {
    const lab = await openLab();
    const [a, b] = await lab.hosts("a", "b");
    const capture = await b.capture();
    await lab.block(b, a);
    await a.send(hello(a));
    expect(await reaches(a, b)).toBe(false);
    await until(() => capture.frames({ kind: "hello", direction: "received", source: a.mac }).length === 1);
    await until(() => capture.frames({ kind: "arp-reply", direction: "sent", sender: b.ipv4 }).length === 1);

    await lab.heal();
    const since = await lab.filter(HELLO);
    await a.send(hello(a));
    expect(await reaches(a, b)).toBe(true);
    await until(() => capture.frames({ etherType: ARP, since }).length === 2);
    expect(capture.frames({ kind: "hello", since })).toEqual([]);
    expect(capture.peakPerSecond({ etherType: ARP, since })).toBe(2);
    await capture.stop();
    expect(capture.perSecond({ etherType: ARP, since })).toBeGreaterThanOrEqual(2000 / (now() - since));
  });

  test("loss applies each way", async () => {
    const lab = await openLab();
    const [a, client] = await lab.hosts("a", "client");
    const ping = await lab.ping(client, a.ipv4);
    await ping.answeredBy(a);
    const since = await lab.lose(20);
    const answered = () => ping.answers.filter(({ at }) => at >= since).length;
    await until(() => answered() > 1000);
    // Two draws of 20% lose 36%. The bounds are over five standard deviations wide.
    expect(ping.lost(since) / (ping.lost(since) + answered())).toBeGreaterThan(0.29);
    expect(ping.lost(since) / (ping.lost(since) + answered())).toBeLessThan(0.43);
  });

  test("a host answers with its new MAC", async () => {
    const [a, b] = await (await openLab()).hosts("a", "b");
    await a.changeMac("02:00:00:00:99:99");
    expect(await b.whoAnswers(a.ipv4)).toEqual(["02:00:00:00:99:99"]);
  });
});

test("an idle client tells a close from a refusal", async () => {
  const [a, client] = await (await openLab()).hosts("a", "client");
  await expect(client.connect(a.ipv6, 80)).rejects.toThrow("ECONNREFUSED");
  const listener = await a.listen(80);
  const connection = await client.connect(a.ipv6, 80);
  await until(async () => (await a.run("ss -Htnp")).includes("pid="));
  await listener.kill();
  expect((await connection.ended()).how).toBe("closed");
});

test("until and stays say what they saw", async () => {
  const count = 1;
  await expect(until(() => count > 2, { withinMs: 30 })).rejects.toThrow("`count > 2` within 30 ms, but it gave false");
  const end = now() + 60;
  await expect(stays(() => now() < end, 5000, { what: "youth" })).rejects.toThrow(
    /youth for 5000 ms, but after \d+ ms/,
  );
});

test("nothing is left when the test process is killed", async () => {
  const story = `
    const { Lab } = await import("./test/lab/lib/index.ts");
    const lab = await Lab.create();
    const a = await lab.host("a");
    const frozen = a.spawn(["sh", "-c", "echo up; exec sleep 60"]);
    await frozen.child.next(/up/);
    frozen.freeze();
    const orphan = await a.run("setsid sleep 60 >/dev/null 2>&1 & echo $!");
    console.log(JSON.stringify({ folder: lab.folder, orphan: Number(orphan) }));`;
  const runner = spawn(process.execPath, ["--import=tsx", "--input-type=module", "--eval", story]);
  const { folder, orphan } = JSON.parse(String(await once(runner.stdout, "data")));
  const processes = [orphan, ...descendantsOf(runner.pid)];
  expect(processes.filter(isAlive).length).toBeGreaterThan(5);
  expect(existsSync(folder)).toBe(true);

  runner.kill("SIGKILL");
  await until(() => !processes.some(isAlive) && !existsSync(folder));
});
