import { createHash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { describe, expect } from "vitest";
import type { AddressStatus } from "../../src/elect/status.ts";
import { buoyCommand } from "./lib/buoy.ts";
import { FAMILIES, Group, get, names, outcome, sendFrames, serveHttp, test } from "./lib/group.ts";
import { type Host, type Lab, now, sleep, until, VIP4, VIP6 } from "./lib/index.ts";

const KEY_FILE = "/run/buoy.key";
const SIGNED = ["--key-file", KEY_FILE];
const [KEY, NEXT_KEY] = ["first-key-of-the-lab-0123", "second-key-of-the-lab-456"];

async function startSigned(lab: Lab) {
  const group = await Group.prepare(lab, { args: SIGNED });
  await Promise.all(group.hosts.map((host) => host.writeFile(KEY_FILE, `${KEY}\n`)));
  return group.form();
}

/** The sum of a metric's samples whose labels contain `labels`. */
async function metric(host: Host, name: string, labels = ""): Promise<number> {
  const lines = (await get(host, "/metrics")).body.split("\n");
  const samples = lines.filter((line) => line.split(/[{ ]/)[0] === name && line.includes(labels));
  return samples.length === 0 ? Number.NaN : samples.reduce((sum, line) => sum + Number(line.split(" ").at(-1)), 0);
}

describe.concurrent("planned moves", () => {
  test("a drained node gives the address up, stays drained over a reboot, and is the last resort", async ({ lab }) => {
    const { group, holder, successor, last } = await Group.start(lab);
    expect(await last.cli(["drain", holder.name])).toMatchObject(
      outcome(0, `${VIP4} moved from ${holder.name} to ${successor.name}`),
    );
    await holder.powerOff();
    await holder.powerOn();
    group.run(holder);
    await group.agreement();
    await until(async () => (await group.status(holder)).drained.includes(holder.name), { everyMs: 300 });
    expect(await holder.cli(["move", VIP4, "--to", holder.name])).toMatchObject(
      outcome(1, `buoy undrain ${holder.name}`),
    );

    // By rank alone the drained node would come next.
    await group.daemon(successor).stop();
    await group.heldBy(last);
    await last.powerOff();
    await group.heldBy(holder);

    group.run(successor);
    await group.explains(successor, "drained");
    expect(await successor.cli(["undrain", holder.name])).toMatchObject(outcome(0, "no longer drained"));
    expect(await successor.cli(["move", VIP4])).toMatchObject(outcome(0, `to ${holder.name}`));
    await group.heldBy(holder);
    expect(group.story()).toEqual(names(holder, successor, last, holder, successor, holder));
  });

  test("a move or a drain that cannot be done says why, and moves nothing", async ({ lab }) => {
    const group = await Group.prepare(lab, { size: 2, args: ["--port", "8080"] });
    const [a, b] = [group.host("a"), group.host("b")];
    expect(await a.cli(["move", VIP4])).toMatchObject(outcome(1, "no buoy daemon runs"));
    await serveHttp(a, 8080);
    await group.run(a).reaches("holding");
    await group.form();
    expect(await a.cli(["move", "nonsense"])).toMatchObject(outcome(2, "not an IP address"));
    expect(await a.cli(["move", "198.18.0.77"])).toMatchObject(outcome(2, `It serves: ${VIP4}`));
    expect(await a.cli(["move", VIP4, "--to", "z"])).toMatchObject(outcome(2, "The members are: a, b"));
    expect(await b.cli(["move", VIP4, "--to", "b"])).toMatchObject(outcome(1, "b fails its health check"));
    expect(await b.cli(["move", VIP4])).toMatchObject(outcome(1, "no other member can take"));
    expect(await b.cli(["move", VIP4, "--to", "A"])).toMatchObject(outcome(0, "already on a"));
    expect(await b.cli(["drain", "z"])).toMatchObject(outcome(2, 'no member is named "z"'));
    expect(await b.cli(["drain", "a"])).toMatchObject(outcome(1, `a still holds ${VIP4}`));
    expect(group.story()).toEqual(["a"]);
  });

  test("anyone may read the status, and only root may move or drain", async ({ lab }) => {
    const { group, holder } = await Group.start(lab, { size: 2 });
    const asNobody = (...args: string[]) => holder.cli(args, { user: "nobody" });
    expect(await asNobody("status")).toMatchObject(outcome(0, new RegExp(`holder +${holder.name}$`, "m")));
    expect(await asNobody("move", VIP4)).toMatchObject(outcome(1, "only root"));
    expect(await asNobody("drain", holder.name)).toMatchObject(outcome(1, "only root"));
    expect((await group.status(holder)).drained).toEqual([]);
    expect(group.story()).toEqual(names(holder));
  });
});

describe.concurrent("--key-file", () => {
  test.for([
    { fault: "another key", key: NEXT_KEY, message: "signed with another key" },
    { fault: "no key", key: undefined, message: "not signed" },
  ])("a node with $fault is refused and reported, and there is still one holder", async ({ key, message }, { lab }) => {
    const [{ group, holder }, odd] = await Promise.all([startSigned(lab), lab.host("odd")]);
    const everyone = await lab.holders(VIP4);
    if (key) await odd.writeFile(KEY_FILE, key);
    const daemon = odd.buoy(["run", "--vip", VIP4, "--preference", "255", ...(key ? SIGNED : [])]);
    await until(() => ["standby", "blocked"].includes(daemon.state() ?? ""));
    // Were it a member, its preference would get it the address after 5 s.
    await sleep(6500);
    const { members, warnings } = await group.status(holder);
    expect(members.map(({ node }) => node)).not.toContain("odd");
    expect(warnings).toContainEqual(
      expect.objectContaining({ id: "hello-refused", message: expect.stringContaining(`${odd.mac} are ${message}`) }),
    );
    const told = await daemon.status<{ addresses: { warnings: { id: string }[] }[] }>();
    expect(told.addresses[0]?.warnings.map(({ id }) => id)).toContain("hello-refused");
    expect(everyone.history().map(({ hosts }) => hosts)).toEqual([names(holder)]);
  });

  test("a dead holder's hellos, replayed, do not hold up the failover or mislead a new member", async ({ lab }) => {
    const { group, holder, successor, last, client } = await startSigned(lab);
    const cable = await holder.capture();
    const hellos = () => cable.frames({ direction: "sent", kind: "hello" }).map(({ bytes }) => bytes);
    await until(() => hellos().length >= 20);
    const replay = await sendFrames(lab, client, hellos().slice(0, 20), { gapMs: 40, rounds: 120 });
    await holder.powerOff();
    await group.heldBy(successor);
    await group.daemon(last).stop();
    group.run(last);
    await group.agreement([successor, last]);
    await until(() => group.hears(successor).join() === last.name);
    expect(group.hears(last)).toEqual(names(successor));
    expect(await metric(successor, "buoy_frames_dropped_total", "replayed")).toBeGreaterThan(0);
    expect(replay.running).toBe(true);
    expect(group.story()).toEqual(names(holder, successor));
  });

  test("a recorded move, replayed after every member has restarted, moves nothing", async ({ lab }) => {
    const { group, holder, successor, client } = await startSigned(lab);
    const cable = await client.capture();
    expect(await successor.cli(["move", VIP4])).toMatchObject(outcome(0, "moved"));
    await cable.stop();
    const recording = cable.frames({ kind: "hello" }).map(({ bytes }) => bytes);

    // Claims are numbered from 1 again, so the recorded one would win.
    await Promise.all(group.hosts.map((host) => group.daemon(host).stop()));
    const restarted = now();
    await group.run(holder).reaches("holding");
    expect(await (await sendFrames(lab, client, recording, { gapMs: 10, rounds: 3 })).exited()).toBe(0);
    await sleep(1000);
    expect(group.story(restarted)).toEqual(names(holder));
    expect(await metric(holder, "buoy_frames_dropped_total")).toBeGreaterThanOrEqual(recording.length);
  });

  test("the key is changed by editing the file, with no move, and is never printed", async ({ lab }) => {
    const { group, holder, successor, last } = await startSigned(lab);
    const logged = (host: Host, text: string) => group.daemon(host).output().split(text).length - 1;
    const steps = [`${KEY}\n${NEXT_KEY}\n`, `${NEXT_KEY}\n${KEY}\n`, `${NEXT_KEY}\n`];
    for (const [step, keys] of steps.entries()) {
      await Promise.all(group.hosts.map((host) => host.writeFile(KEY_FILE, keys)));
      await until(() => group.hosts.every((host) => logged(host, "keys have changed") === step + 1));
    }
    await holder.writeFile(KEY_FILE, "too-short-key");
    await until(() => logged(holder, "keeping the last good keys") === 1);
    const printed = group.hosts.map((host) => group.daemon(host).output());
    expect(printed.join()).not.toMatch(/hello-refused|no longer heard/);

    // Only a member that has the new key, and has heard the others use it, can be handed the address.
    await group.daemon(last).stop();
    group.run(last, ["--log-level", "debug"]);
    await group.agreement();
    await until(() => group.hears(successor).includes(last.name));
    expect(await successor.cli(["move", VIP4, "--to", last.name])).toMatchObject(outcome(0, "moved"));
    await group.heldBy(last);
    expect(group.story()).toEqual(names(holder, last));

    const refused = await holder.cli(["run", "--vip", VIP4, ...SIGNED]);
    expect(refused).toMatchObject(outcome(2, `${KEY_FILE}:1`));
    const dryRun = await last.cli(["run", "--vip", VIP4, "--dry-run", ...SIGNED]);
    const shown = [printed, refused, dryRun, group.daemon(last).output(), await group.status(last)];
    expect(JSON.stringify([shown, await get(last, "/metrics")])).not.toMatch(/key-of-the-lab|too-short-key/);
  });
});

describe.concurrent("what an operator sees", () => {
  test("status gives the holder, since when, why and the successor, the same on every node", async ({ lab }) => {
    const began = Date.now();
    const { group, holder, successor, last } = await Group.start(lab);
    const [own, other] = await Promise.all([group.status(holder), group.status(last)]);
    const shared = { address: VIP4, holder: holder.name, reason: "free", successor: successor.name, warnings: [] };
    expect(own).toMatchObject({ ...shared, local: { node: holder.name, state: "holding", interface: "eth0" } });
    expect(other).toMatchObject({ ...shared, why: own.why, confirmed: null, local: { state: "standby" } });
    expect(other.members.map(({ mac }) => mac).sort()).toEqual(group.hosts.map(({ mac }) => mac));
    for (const { since } of [own, other]) {
      expect(Date.parse(since ?? "")).toBeGreaterThan(began);
      expect(Date.parse(since ?? "")).toBeLessThan(Date.now());
    }
    const { stdout } = await last.cli(["status"]);
    expect(stdout.split("\n").map((line) => line.trim().replace(/ +/g, " "))).toEqual(
      expect.arrayContaining([
        VIP4,
        `holder ${holder.name}`,
        expect.stringContaining(`since ${other.since}`),
        `why ${own.why}`,
        `successor ${successor.name}`,
        `this node ${last.name}, standby on eth0`,
      ]),
    );
  });

  test("/metrics follows a move, and /readyz fails, unlike /healthz, while the link is down", async ({ lab }) => {
    const { group, holder, successor } = await Group.start(lab, { size: 2 });
    const both = (name: string, labels?: string) =>
      Promise.all([holder, successor].map((h) => metric(h, name, labels)));
    expect(await both("buoy_address_held", VIP4)).toEqual([1, 0]);
    expect(await both("buoy_members")).toEqual([2, 2]);
    await holder.cli(["move", VIP4]);
    expect(await both("buoy_address_held", VIP4)).toEqual([0, 1]);
    expect(await both("buoy_acquisitions_total")).toEqual([1, 1]);
    expect(await metric(holder, "buoy_releases_total", "moved")).toBe(1);

    expect((await get(holder, "/readyz")).code).toBe(200);
    expect((await get(holder, "/other")).code).toBe(404);
    expect((await group.client.attempt(["curl", `http://${holder.ipv4}:2112/healthz`])).status).toBe(7);
    await holder.unplug();
    await group.explains(holder, "link");
    expect(await get(holder, "/readyz")).toEqual({ code: 503, body: "the link is down\n" });
    expect((await get(holder, "/healthz")).code).toBe(200);
  });

  test("a metrics port in use costs a warning, not the address", async ({ lab }) => {
    const group = await Group.prepare(lab, { size: 1 });
    await serveHttp(group.host("a"), 2112);
    const { holder } = await group.form();
    expect(group.daemon(holder).output()).toContain("cannot serve metrics");
  });

  test("logs are JSON, or text on request, and silent at rest, also while a fault lasts", async ({ lab }) => {
    const [group, device] = await Promise.all([Group.prepare(lab, { size: 2 }), lab.host("device")]);
    await device.run("ip address add 198.18.0.101/32 dev eth0");
    const blocked = group.client.buoy(["run", "--vip", "198.18.0.101", "--port", "8080", "--log-format", "text"]);
    await group.form();
    await until(() => blocked.output().includes(device.mac));
    await sleep(1500);
    const daemons = [blocked, ...group.hosts.map((host) => group.daemon(host))];
    const before = daemons.map((daemon) => daemon.output());
    await sleep(6000);
    expect(daemons.map((daemon) => daemon.output())).toEqual(before);

    const [text = "", ...json] = before;
    for (const line of text.split("\n")) expect(line).toMatch(/^(\d\d:\d\d:\d\d\.\d{3} (info |warn ) \S| +fix: )/);
    for (const line of json.join("\n").split("\n")) {
      const entry = { time: expect.stringMatching(/^20.*Z$/), level: "info", message: expect.any(String) };
      expect(JSON.parse(line)).toMatchObject(entry);
    }
  });

  test("logs are text on a terminal", async ({ lab }) => {
    const a = await lab.host("a");
    const command = buoyCommand(["run", "--vip", VIP4], { env: { NO_COLOR: "1" } });
    const terminal = a.spawn(["script", "--quiet", "--command", command.join(" "), "/dev/null"]);
    await until(() => /^[\d:.]+ info {2}holding 198\.18\.0\.100/m.test(terminal.output()));
  });

  test("the daemon starts no program", async ({ lab }) => {
    const { group, holder, successor } = await Group.start(lab, { size: 2, args: ["--vip", VIP6] });
    await holder.cli(["move", VIP4]);
    await group.heldBy(successor);
    // A child that has ended leaves its page faults in its parent's account, and one that has not names its parent.
    const stat = (pid: number | string) => readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1]?.split(" ") ?? [];
    const children = (pid: number) =>
      readdirSync(`/proc/${pid}/task`).map((task) => readFileSync(`/proc/${pid}/task/${task}/children`, "utf8"));
    const hasHadChild = (pid: number) => stat(pid)[8] !== "0" || children(pid).join("") !== "";
    const control = holder.spawn(["sh", "-c", "/bin/true; exec sleep 60"]);
    await until(() => hasHadChild(control.pid));
    expect(group.hosts.map((host) => hasHadChild(group.daemon(host).pid))).toEqual([false, false]);
  });
});

describe.concurrent("sharing the link", () => {
  test.for(FAMILIES)("$family: garbage and truncated frames move nothing", async ({ vip }, { lab }) => {
    const group = await Group.prepare(lab, { vip, size: 2 });
    const cable = await group.client.capture();
    const { holder, successor, client } = await group.form();
    const [hello] = cable.frames({ kind: "hello", source: holder.mac }).slice(-1);
    const [announcement] = cable.frames({
      source: holder.mac,
      target: vip,
      ...(vip === VIP4 ? { sender: vip } : { kind: "advertisement" }),
    });
    if (!hello || !announcement) throw new Error("the holder's frames were not captured");

    const noise = (seed: number, length: number) =>
      createHash("shake256", { outputLength: length }).update(`${seed}`).digest();
    const cut = (bytes: Buffer, end: number) => Array.from({ length: end - 14 }, (_, n) => bytes.subarray(0, 14 + n));
    const garbled = (bytes: Buffer, kept: number) =>
      Array.from({ length: 100 }, (_, n) => Buffer.concat([bytes.subarray(0, kept), noise(n, 1 + n * 3)]));
    const frames = [
      ...cut(hello.bytes, 14 + hello.bytes.readUInt16BE(20)),
      ...cut(announcement.bytes, vip === VIP4 ? 42 : 86),
      ...[14, 22].flatMap((kept) => garbled(hello.bytes, kept)),
      ...garbled(announcement.bytes, vip === VIP4 ? 22 : 55),
    ];
    const before = group.hosts.map((host) => group.daemon(host).output());
    expect(await (await sendFrames(lab, client, frames, { gapMs: 1 })).exited()).toBe(0);
    await sleep(1000);
    for (const host of group.hosts) expect(await metric(host, "buoy_frames_dropped_total")).toBeGreaterThan(200);
    expect(group.hosts.map((host) => group.daemon(host).output())).toEqual(before);
    await holder.powerOff();
    await group.heldBy(successor);
    expect(group.story()).toEqual(names(holder, successor));
  });

  test("two addresses on the same hosts have a holder each, and move apart", async ({ lab }) => {
    const OTHER = "198.18.0.101";
    const { group, holder, successor } = await Group.start(lab, { size: 2 });
    const others = await lab.holders(OTHER);
    const run = (host: Host) => host.buoy(["run", "--vip", OTHER, "--listen", "off"]);
    await run(holder).reaches("holding");
    const second = run(successor);
    await until(() => second.log().some((entry) => entry.holder === holder.name));
    expect(await holder.cli(["move", OTHER])).toMatchObject(outcome(0, `to ${successor.name}`));
    const { addresses } = await second.status<{ addresses: AddressStatus[] }>();
    expect(Object.fromEntries(addresses.map((each) => [each.address, each.holder]))).toEqual({
      [VIP4]: holder.name,
      [OTHER]: successor.name,
    });
    expect(group.story()).toEqual(names(holder));
    await successor.powerOff();
    await until(() => others.current().join() === holder.name);
    expect(group.story()).toEqual(names(holder));
  });
});
