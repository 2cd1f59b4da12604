import { describe, expect, test } from "vitest";
import { BFD, farPair, LINK_LOCAL, NODE6, pair, peer, route, Speaker, THEIR_BFD } from "../bgp-lab.ts";
import { sleep, stays, until } from "../lib/index.ts";

const ROUTE = route("192.0.2.1");

/** Both ends are up, and have agreed on the fast rates. */
async function settled({ router, speaker }) {
  await speaker.sees(({ bfd, state }) => bfd === "up" && state === "established");
  await until(async () => (await router.session()).bfd === "up");
  await router.learns(1);
  await stays(async () => (await speaker.status()).bfd === "up", 1200);
}

async function watched(kind, theirs = {}, ours = {}) {
  const scene = await pair(kind, { bfd: THEIR_BFD, ...theirs });
  const settings = peer(scene.top.ipv4, { bfd: BFD, ...ours });
  await scene.speaker.advertise([ROUTE]);
  await scene.speaker.configure(settings);
  await settled(scene);
  return { ...scene, settings };
}

async function expectDetection({ node, router, speaker }) {
  await node.cut();
  await router.learns(0);
  await speaker.fails("bfd-silence");
}

const isUndisturbed = (speaker) => async () => {
  const { state, counts } = await speaker.status();
  return state === "established" && counts.established === 1;
};

describe.each(["bird", "frr"] as const)("%s", (kind) => {
  test.each([
    ["IPv4", {}, {}],
    ["IPv6", { address: NODE6 }, { at: { ip: "2001:db8::12" }, families: "both", nextHops: {} }],
    [
      "link-local",
      { address: LINK_LOCAL.node, link: "eth0", extendedNextHop: true },
      { at: { ip: LINK_LOCAL.top, link: "eth0" }, families: "both" },
    ],
    ["passive", {}, { bfd: { ...BFD, passive: true } }],
    ["iBGP", { as: 64512 }, { localAs: 64512 }],
    ["graceful restart", { gracefulRestart: true }, { restartSeconds: 120 }],
  ])("single-hop BFD finds a cut link: %s", async (_, theirs, ours) => {
    await expectDetection(await watched(kind, theirs, ours));
  });

  test.each([4, 6] as const)("multihop BFD over IPv%i minds the least TTL, and finds a cut link", async (family) => {
    const scene = await farPair(kind, family, { bfd: THEIR_BFD });
    const far = peer(scene.far, { sourceAddress: scene.source, multihop: true });
    await scene.speaker.advertise([family === 4 ? ROUTE : route("2001:db8:f::1")]);
    await scene.speaker.configure({ ...far, bfd: { ...BFD, minimumTtl: 255 } });
    expect((await scene.speaker.warns("bfd-ttl")).bfd).toBe("down");
    await scene.speaker.configure({ ...far, bfd: BFD });
    await settled(scene);
    await expectDetection(scene);
  });

  test("new rates disturb nothing, and turning BFD off costs one reset", async () => {
    const { router, speaker, settings } = await watched(kind);
    const slow = { ...BFD, transmitMs: 900, receiveMs: 700, multiplier: 3 };
    for (const bfd of [slow, BFD]) {
      await speaker.configure({ ...settings, bfd });
      await stays(async () => (await router.session()).bfd === "up" && (await speaker.status()).bfd === "up", 3000);
    }
    expect(await isUndisturbed(speaker)()).toBe(true);
    await speaker.configure({ ...settings, bfd: undefined });
    await until(async () => (await router.session()).bfd !== "up");
    await speaker.established();
    await speaker.configure(settings);
    await settled({ router, speaker });
    expect((await speaker.status()).counts.established).toBe(2);
  });

  test("a reset or a restart is no BFD failure, for which BIRD would shut us out", async () => {
    const extra = kind === "bird" ? ["error wait time 60, 300"] : [];
    const { node, router, speaker, settings } = await watched(kind, { extra });
    await speaker.configure({ ...settings, holdSeconds: 30 });
    await speaker.sees(({ holdSeconds }) => holdSeconds === 30);
    await sleep(1500);
    await settled({ router, speaker });
    expect((await speaker.status()).counts.established).toBe(2);
    await speaker.stop();
    await router.learns(0);
    const next = await Speaker.start(node);
    await next.advertise([ROUTE]);
    await next.configure(settings);
    await settled({ router, speaker: next });
  });

  test("a graceful restart keeps the routes beside BFD", async () => {
    const { node, router, speaker, settings } = await watched(kind, { gracefulRestart: true }, { restartSeconds: 120 });
    const isKept = async () => (await router.routes()).length === 1;
    expect(await speaker.stop()).toBe(0);
    await stays(isKept, 2000);
    const next = await Speaker.start(node);
    await next.advertise([ROUTE]);
    await next.configure(settings);
    await stays(isKept, 2000);
    await settled({ router, speaker: next });
    expect(await next.status()).toMatchObject({ lastError: null, counts: { established: 1 } });
    await expectDetection({ node, router, speaker: next });
  });

  test("a frozen process loses its routes, and has them again when it thaws", async () => {
    const { router, speaker } = await watched(kind);
    speaker.process.freeze();
    await router.learns(0);
    speaker.process.thaw();
    await router.learns(1);
    await settled({ router, speaker });
  });
});

test("a router that disables BFD keeps its session", async () => {
  const { router, speaker } = await watched("frr");
  await router.command("bfdd: configure\nbfd\nprofile n0\nshutdown");
  await speaker.sees(({ bfd }) => bfd === "down");
  await speaker.warns("bfd-not-up");
  expect(await isUndisturbed(speaker)()).toBe(true);
});

test("a router without BFD keeps its session, with a warning", async () => {
  const { top, speaker } = await pair("gobgp");
  await speaker.configure(peer(top.ipv4, { bfd: BFD }));
  expect(await speaker.warns("bfd-not-up")).toMatchObject({ state: "established", bfd: "down" });
});

test("single-hop packets that have passed a router are not believed", async () => {
  const { top, speaker } = await pair("bird", { bfd: THEIR_BFD });
  const rules = "table ip t { chain c { type filter hook output priority 0; udp dport 3784 ip ttl set 254; }; }";
  await top.run(["nft", "-f", "-"], { input: `${rules}\n` });
  await speaker.configure(peer(top.ipv4, { bfd: BFD }));
  expect((await speaker.warns("bfd-ttl")).bfd).toBe("down");
  await top.run("nft delete table ip t");
  await speaker.sees(({ bfd, warnings }) => bfd === "up" && warnings.length === 0);
});

test("a port that another daemon has is a warning, until that daemon goes", async () => {
  const { node, top, speaker } = await pair("bird", { bfd: THEIR_BFD });
  const hold = 'dgram.createSocket({ type: "udp4", reuseAddr: true }).bind(3784, () => console.log("ready"))';
  const other = node.spawn([process.execPath, "-e", hold]);
  await other.child.next(/^ready$/);
  await speaker.configure(peer(top.ipv4, { bfd: BFD }));
  await speaker.warns("bfd-port-taken");
  await speaker.established();
  await other.kill();
  await speaker.sees(({ bfd, warnings }) => bfd === "up" && warnings.length === 0);
});

test("a main thread that is stuck for long takes BFD down, and says so afterwards", async () => {
  const { router, speaker } = await watched("bird");
  const blocked = speaker.ask("block", 9000);
  await stays(async () => (await router.routes()).length === 1, 3500);
  await router.learns(0, 4000);
  await blocked;
  await until(() => speaker.process.log().some(({ message }) => message.includes("main thread was stuck")));
  await settled({ router, speaker });
});

test("the process can exit while the BFD thread runs", async () => {
  const { speaker } = await watched("bird");
  await speaker.ask("exit").catch(() => undefined);
  expect(await speaker.process.exited()).toBe(0);
});

describe("echo, with FRR", () => {
  // Control packets alone would take 100 s to show a failure.
  const SLOW = { receiveMs: 2000, transmitMs: 2000, multiplier: 50 };
  const forward = (host, value = 1) => host.run(`echo ${value} >/proc/sys/net/ipv4/ip_forward`);
  const counted = async (router) => JSON.parse(await router.command("bfdd: show bfd peers counters json"))[0];

  async function echoing({ routerForwards = true, nodeForwards = true } = {}) {
    const scene = await pair("frr", { bfd: { intervalMs: 2000, multiplier: 50 } });
    const { node, top, router, speaker } = scene;
    await Promise.all([forward(top, Number(routerForwards)), forward(node, Number(nodeForwards))]);
    await router.command("bfdd: configure\nbfd\nprofile n0\necho-mode");
    await speaker.advertise([ROUTE]);
    await speaker.configure(peer(top.ipv4, { bfd: { ...BFD, ...SLOW, echoMs: 50 } }));
    await settled(scene);
    return scene;
  }

  test("each end finds that the other has stopped forwarding", async () => {
    const first = await echoing();
    await until(async () => (await counted(first.router))["echo-packet-input"] > 20);
    expect(await first.speaker.status()).toMatchObject({ warnings: [], counts: { established: 1 } });
    await forward(first.top, 0);
    await first.speaker.fails("bfd-echo");

    const second = await echoing();
    await until(async () => (await counted(second.router))["echo-packet-input"] > 20);
    await forward(second.node, 0);
    await second.speaker.fails("bfd-down");
  });

  test("where neither forwards, the session stays, with a warning", async () => {
    const { router, speaker } = await echoing({ routerForwards: false, nodeForwards: false });
    await speaker.warns("bfd-no-echo");
    await stays(isUndisturbed(speaker), 3000);
    expect((await counted(router))["echo-packet-output"]).toBe(0);
  });
});
