// A peer that misbehaves, beside one that does not.
import { join } from "node:path";
import { expect, test } from "vitest";
import { manyRoutes, pair, peer, route } from "../bgp-lab.ts";
import { now, sleep, stays, until } from "../lib/index.ts";
import { PROJECT } from "../lib/project.ts";

const MARKER = "ff".repeat(16);
const word = (value) => value.toString(16).padStart(4, "0");
const message = (type, body = "") => `${MARKER}${word(19 + body.length / 2)}0${type}${body}`;
const open = ({ version = "04", hold = 90, id = "c612000d", rest = "00" } = {}) =>
  message(1, `${version}fc00${word(hold)}${id}${rest}`);
const KEEPALIVE = message(4);

async function scene(settings = {}) {
  const { lab, top, router, speaker, node } = await pair("bird");
  const rogue = await lab.host("rogue");
  const program = join(PROJECT, "test/lab/fixtures/bgp-scripted-peer.ts");
  const { child } = rogue.spawn([process.execPath, "--import", "tsx", program]);
  await child.next(/^ready$/);
  const tell = async (line) => {
    const done = child.next(/^done$/);
    child.write(`${line}\n`);
    await done;
  };
  /** What has come on the latest connection. */
  const got = () =>
    child
      .output("stdout")
      .split("connected")
      .at(-1)
      .replaceAll(/got |done|closed|\n/g, "");
  const opened = () => until(async () => (await speaker.status("rogue")).state === "open-sent" && got().length > 0);
  await speaker.advertise([route("192.0.2.1")]);
  await speaker.configure(peer(top.ipv4), peer(rogue.ipv4, { name: "rogue", ...settings }));
  await router.learns(1);
  const expectHealthy = async () =>
    expect(await speaker.status()).toMatchObject({ state: "established", counts: { established: 1 } });
  return { node, speaker, router, child, tell, got, opened, expectHealthy };
}

test("each malformed message gets its NOTIFICATION, and ends only its own session", async () => {
  const { speaker, child, tell, opened, expectHealthy } = await scene();
  const up = open() + KEEPALIVE;
  const cases = [
    [Buffer.from("HTTP/1.1 400 Bad Request\r\n\r\n").toString("hex"), "0101"],
    [`${MARKER}001204`, "01020012"],
    [`${MARKER}ffff02`, "0102ffff"],
    [message(9), "010309"],
    [open({ version: "03" }), "02010004"],
    [open({ hold: 2 }), "0206"],
    [open({ id: "00000000" }), "0203"],
    [open({ rest: "0402024109" }), "0200"],
    [open({ rest: "020100" }), "0204"],
    [KEEPALIVE, "0501"],
    [open() + message(2, "00000000"), "0502"],
    [up + open(), "0503"],
    [up + message(2, "00ff0000"), "0301"],
    [up + message(2, "000000ff"), "0301"],
    [up + message(4, "00"), "01020014"],
  ];
  for (const [bytes, answer] of cases) {
    await opened();
    const answered = child.next(new RegExp(message(3, answer)));
    const closed = child.next(/^closed$/);
    await tell(`send ${bytes}`);
    await Promise.all([answered, closed]);
    expect((await speaker.status("rogue")).lastError?.id).toBe("bgp-malformed");
  }
  await expectHealthy();
});

test("a shutdown message cannot forge a line or drive a terminal", async () => {
  const { speaker, tell, opened } = await scene();
  const text = Buffer.from("a\nb\u001b[2J\u202e");
  await opened();
  await tell(`send ${message(3, `0602${word(text.length).slice(2)}${text.toString("hex")}`)}`);
  expect((await speaker.fails("bgp-shut-down", "rogue")).message).toContain(String.raw`"a\u{a}b\u{1b}[2J\u{202e}"`);
});

test("a peer without capabilities gets AS_TRANS, and our real AS beside it", async () => {
  const { tell, got, opened } = await scene({ localAs: 4_200_000_001 });
  await opened();
  await tell(`send ${open()}${KEEPALIVE}`);
  await until(() => /^f{32}....01045ba0.*40020402015ba0.*c011060201fa56ea01/.test(got()));
});

test("five million routes are read and not kept", async () => {
  const { speaker, tell, opened, expectHealthy } = await scene();
  await opened();
  await tell(`send ${open()}${KEEPALIVE}`);
  await speaker.established("rogue");
  const update = message(2, "00000012400101004002040201fc00400304c612000d180a0000");
  const flood = async (thousands) => {
    await tell(`send ${update.repeat(1000)} ${thousands}`);
    return speaker.ask("residentMiB");
  };
  const [warm, after] = [await flood(500), await flood(5000)];
  // The routes are 215 MiB on the wire.
  expect(after - warm).toBeLessThan(20);
  expect(await speaker.status("rogue")).toMatchObject({ state: "established", lastError: null });
  await expectHealthy();
});

test("a peer that stops reading holds nobody up, and is dropped by the send hold timer", async () => {
  const { speaker, router, tell, opened, expectHealthy } = await scene();
  await opened();
  await tell(`send ${open({ hold: 3 })}${KEEPALIVE}`);
  await tell("deafen");
  const communities = (n) => Array.from({ length: 900 }, (_, at) => [n, at]);
  const isUp = async () => (await speaker.status("rogue")).lastError === null;
  const alive = setInterval(() => tell(`send ${KEEPALIVE}`), 500);
  try {
    await speaker.established("rogue");
    // Each of these needs a message of its own, and together they are more than the sockets hold.
    const heavy = manyRoutes(300).map((each, n) => ({ ...each, communities: communities(n), peers: ["rogue"] }));
    await speaker.advertise([...heavy, route("192.0.2.1"), route("192.0.2.2")]);
    await router.learns(2);
    expect(await isUp()).toBe(true);
    await speaker.fails("bgp-send-hold-time", "rogue");
  } finally {
    clearInterval(alive);
  }
  await expectHealthy();
});

test("a slow peer gets every route in the end", async () => {
  const { node, speaker, tell, got, opened } = await scene();
  await node.run('echo "4096 8192 8192" >/proc/sys/net/ipv4/tcp_wmem');
  await opened();
  await tell(`send ${message(3, "0604")}`);
  await speaker.fails("bgp-reset", "rogue");
  await opened();
  await tell(`send ${open()}${KEEPALIVE}`);
  await tell("deafen");
  await speaker.established("rogue");
  const routes = manyRoutes(100_000).map((each) => ({ ...each, peers: ["rogue"] }));
  await speaker.advertise(routes);
  expect((await speaker.status("rogue")).advertised).toBeLessThan(routes.length);
  await tell("listen");
  await speaker.sees(({ advertised }) => advertised === routes.length, "rogue");
  // The withdrawal of the first route comes last.
  await until(() => got().endsWith("000520c00002010000"));
  expect(got().match(/200a0[01]/g).length).toBeGreaterThanOrEqual(routes.length);
});

test("a pause of ours is not held against the peer, but its silence afterwards is", async () => {
  const { speaker, tell, opened } = await scene();
  await opened();
  await tell(`send ${open({ hold: 3 })}${KEEPALIVE}`);
  await speaker.established("rogue");
  speaker.process.freeze();
  await sleep(4000);
  const thawed = speaker.process.thaw();
  await stays(async () => (await speaker.status("rogue")).state === "established" || now() - thawed > 900, 500);
  await speaker.fails("bgp-hold-time", "rogue");
});

test("a stop does not wait for a peer that is gone", async () => {
  const { node, speaker } = await scene();
  await node.cut();
  expect(await speaker.stop()).toBe(0);
});
