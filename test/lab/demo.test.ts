import { readlinkSync } from "node:fs";
import { expect, test } from "vitest";
import { type Host, now, type Process, until } from "./lib/index.ts";
import { descendantsOf, isAlive } from "./lib/process-tree.ts";
import { NODE, PROGRAM } from "./lib/project.ts";
import { openLab } from "./lib/vitest.ts";

const DEMO = [NODE, PROGRAM, "demo"];
const AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"];

/** A lab host stands for the user's machine, so that any change to it shows. */
async function machine(): Promise<Host> {
  return (await openLab()).host("machine");
}

const fingerprint = (host: Host) =>
  host.run("ip -oneline address; ip -oneline link; find /run -xdev; cat /proc/mounts");
const networkOf = (pid: number | string) => readlinkSync(`/proc/${pid}/ns/net`);

/** Waits for the demo to be in full swing, and returns all that it has started. */
async function castOf(demo: Process): Promise<number[]> {
  await until(() => demo.output().includes("answered by") || !demo.running);
  const cast = descendantsOf(demo.pid);
  expect(new Set(cast.map(networkOf)).size, "a switch, three hosts and a client").toBe(5);
  expect(cast.map(networkOf)).not.toContain(networkOf(demo.pid));
  return cast;
}

test.each([
  ["root", DEMO],
  ["an unprivileged user", [...AS_NOBODY, ...DEMO]],
])("the demo shows a failover to %s, and leaves nothing", async (_, command) => {
  const host = await machine();
  const before = await fingerprint(host);
  const start = now();
  const demo = host.spawn(command);
  const cast = await castOf(demo);

  expect(await demo.exited()).toBe(0);
  expect(now() - start).toBeLessThan(30_000);
  const [, ms, first, second] =
    demo.output().match(/^Outage: (\d+) ms\. (\w) lost power, and (\w) took over\.$/m) ?? [];
  expect(Number(ms)).toBeGreaterThan(20);
  // A host that was left on the link would be replaced too, but only when its address expired, seconds later.
  expect(Number(ms)).toBeLessThan(2000);
  expect(second).not.toBe(first);
  expect(demo.output()).toMatch(
    new RegExp(`${first} +holding[^]*${first} +POWER CUT[^]*client +answered by ${second}`),
  );
  expect(demo.output()).toMatch(new RegExp(`client +\\.+${first}+\\.*${second}+`));
  expect(demo.output()).not.toContain("\x1b");
  expect(cast.filter(isAlive)).toEqual([]);
  expect(await fingerprint(host)).toBe(before);
});

test("Ctrl-C ends the demo, which has cleaned up by then", async () => {
  const demo = (await machine()).spawn(DEMO);
  const cast = await castOf(demo);
  process.kill(-demo.pid, "SIGINT"); // a terminal signals the whole group
  expect(await demo.exited()).toBe("SIGINT");
  expect(cast.filter(isAlive)).toEqual([]);
  expect(demo.child.output("stderr")).toBe("");
  expect(demo.output()).not.toContain("Outage");
});

test("a demo that is killed leaves nothing either", async () => {
  const demo = (await machine()).spawn([...AS_NOBODY, ...DEMO]);
  const cast = await castOf(demo);
  await demo.kill();
  await until(() => !cast.some(isAlive));
});

test("the demo says what it needs where namespaces are forbidden", async () => {
  // The limit belongs to the user namespace made here, not to the machine.
  const script = `echo 0 >/proc/sys/user/max_net_namespaces && exec "$@"`;
  const { status, stderr } = await (await machine()).attempt([
    "unshare",
    "--map-root-user",
    "sh",
    "-c",
    script,
    "sh",
    ...DEMO,
  ]);
  expect(status).toBe(1);
  expect(stderr).toContain("may not make network namespaces");
  expect(stderr).toContain("privileged");
});
