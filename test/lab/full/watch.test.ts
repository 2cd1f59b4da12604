// status --watch, against this host's daemon. web-services.test.ts has it through the API.
import { expect, test } from "vitest";
import { buoyCommand } from "../lib/buoy.ts";
import { type Process, sleep, VIP4 } from "../lib/index.ts";
import { openLab } from "../lib/vitest.ts";

const PATIENCE = { timeout: 20_000, interval: 100 };
const RUN = ["run", "--vip", VIP4, "--dead-after", "1s"];
const WATCH = ["status", "--watch"];
const prints = (watch: Process, text: string) => expect.poll(() => watch.output(), PATIENCE).toContain(text);

test("in a pipe, as JSON and on a terminal, it follows a failover and the daemon's restart", async () => {
  const lab = await openLab({ gateway: true });
  const [a, b] = await lab.hosts("a", "b");
  const pipe = b.spawn(buoyCommand(WATCH, {}));
  const json = b.spawn(buoyCommand([...WATCH, "--format", "json"], {}));
  const terminal = b.spawn([
    "script",
    "--quiet",
    "--return",
    "--command",
    `exec ${buoyCommand(WATCH, {}).join(" ")}`,
    "/dev/null",
  ]);
  const all = [pipe, json, terminal];
  const objects = () => json.child.lines.map(({ text }) => JSON.parse(text));
  const picture = () => terminal.output().split("\x1b[H").at(-2) ?? "";
  for (const watch of all) await prints(watch, "no buoy daemon runs");

  await a.buoy(RUN).reaches("holding");
  const daemon = b.buoy(RUN);
  await expect
    .poll(objects, PATIENCE)
    .toContainEqual(expect.objectContaining({ addresses: [expect.objectContaining({ holder: "a" })] }));
  await sleep(2000);
  const atRest = [pipe.output(), json.output()];
  await sleep(2000);
  expect([pipe.output(), json.output()]).toEqual(atRest);

  await a.powerOff();
  await prints(pipe, `Z  ${VIP4}  on b: a stopped answering`);
  await prints(pipe, "Z  a  no longer a member");
  await expect.poll(picture, PATIENCE).toMatch(/holder +b.*Moves.*from a to b: a stopped answering/s);
  await expect
    .poll(() => objects().at(-1), PATIENCE)
    .toMatchObject({
      time: expect.stringMatching(/Z$/),
      addresses: [{ holder: "b" }],
      timeline: [{ from: ["a"], to: ["b"], reason: "silent" }],
    });

  await daemon.stop();
  await prints(pipe, "no status: the daemon on this host has stopped");
  await expect.poll(picture, PATIENCE).toMatch(/has stopped.*What follows is as of/s);
  await expect.poll(() => objects().at(-1).error, PATIENCE).toContain("has stopped");
  b.buoy(RUN);
  await prints(pipe, "on b: it was free");
  await expect.poll(picture, PATIENCE).toContain("from nobody to b: it was free");
  await expect.poll(() => objects().at(-1).addresses?.[0].holder, PATIENCE).toBe("b");

  expect(pipe.output()).not.toContain("\x1b");
  terminal.child.write("\x03");
  expect(await Promise.all([pipe.stop(), json.stop(), terminal.exited()])).toEqual([0, 0, 0]);
});

test("it ends when its reader has gone", async () => {
  const lab = await openLab();
  const a = await lab.host("a");
  const reader = a.spawn(["bash", "-o", "pipefail", "-c", `${buoyCommand(WATCH, {}).join(" ")} | head -1`]);
  await prints(reader, "no buoy daemon runs");
  a.buoy(RUN);
  expect(await reader.exited()).toBe(0);
});
