// What the state machine expects of whoever has the last word, asked of a real API server and of a real etcd.
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import type { Commands, Request } from "../fixtures/authority.ts";
import { startFixture } from "../lib/fixture.ts";
import { type Cluster, Lab, sleep, stays, until, VIP4 } from "../lib/index.ts";

const SECONDS = 5;
const PATIENCE = { withinMs: 40_000, everyMs: 200 };
let lab: Lab;
let cluster: Cluster;
let elections = 0;

beforeAll(async () => {
  lab = await Lab.create();
  cluster = await lab.cluster({ vip: VIP4, servers: await lab.hosts("server") });
  await cluster.start();
}, 240_000);
afterAll(() => lab.close());

const pki = (file: string): string => join(cluster.folder(), "pki/etcd", file);
const FLAGS = {
  Lease: () => ({ kubeconfig: cluster.superAdminConf() }),
  etcd: () => ({
    "etcd-endpoints": cluster.etcd().clientUrl,
    "etcd-ca-file": pki("ca.crt"),
    "etcd-cert-file": pki("healthcheck-client.crt"),
    "etcd-key-file": pki("healthcheck-client.key"),
  }),
};

describe.each(["Lease", "etcd"] as const)("%s", (kind) => {
  let ask: Awaited<ReturnType<typeof startFixture<Commands>>>["ask"];
  beforeAll(async () => {
    const flags = { ...FLAGS[kind](), "lease-duration": `${SECONDS}`, "renew-deadline": "3", "retry-period": "1" };
    ({ ask } = await startFixture<Commands>(lab, cluster.etcd().host, "authority", [JSON.stringify(flags)]));
  });

  /** Two members of a new election, which have read it, and a way to add more. */
  async function open() {
    const name = `election-${++elections}`;
    async function member(node: string, vip: string = VIP4) {
      const index = await ask("join", { "node-name": node, "lease-name": name, vip });
      const act = (action: Request["action"], more: Omit<Request, "action"> = {}) =>
        ask("perform", [index, { action, ...more }]);
      return { act, news: () => ask("news", index) };
    }
    const [a, b] = [await member("a"), await member("b")];
    for (const { act } of [a, b]) expect(await until(() => ok(act("read")), PATIENCE)).toEqual({ outcome: "ok" });
    return { a, b, member };
  }
  const ok = async <T extends { outcome: string }>(asked: Promise<T>) => (await asked).outcome === "ok" && asked;

  test("of two that take it at once, one wins, and both see who", async () => {
    for (let round = 0; round < 10; round++) {
      const { a, b } = await open();
      const outcomes = (await Promise.all([a.act("hold"), b.act("hold")])).map(({ outcome }) => outcome);
      expect(outcomes.toSorted()).toEqual(["conflict", "ok"]);
      const record = { holder: outcomes[0] === "ok" ? "a" : "b", durationSeconds: SECONDS, byBuoy: true };
      for (const { act } of [a, b]) expect(await act("read")).toMatchObject({ record });
    }
  });

  test("a renewal changes the stamp, and defeats whoever has not seen it", async () => {
    const { a, b } = await open();
    await a.act("hold");
    const before = (await b.act("read")).record?.stamp;
    expect((await b.act("read")).record?.stamp).toBe(before);
    await a.act("hold");
    for (const action of ["hold", "release", "note"] as const) expect((await b.act(action)).outcome).toBe("conflict");
    const { record } = await b.act("read");
    expect([record?.holder, record?.stamp === before]).toEqual(["a", false]);
  });

  test("a note reaches the holder, and is no renewal", async () => {
    const { a, b } = await open();
    const held = (await a.act("hold")).record;
    await b.act("read");
    const notes = { move: { claim: 3, to: "b" }, drains: [{ node: 'é"\n', drained: true, stamp: 7 }] };
    await b.act("note", { notes });
    expect((await a.act("hold")).outcome).toBe("conflict");
    expect((await a.act("read")).record).toMatchObject({ holder: "a", stamp: held?.stamp, notes });
    expect((await a.act("hold")).outcome).toBe("ok");
  });

  test.each([undefined, "b"])("released to %s, it can be taken at once", async (heir) => {
    const { a, b } = await open();
    await a.act("hold");
    await a.act("release", { heir });
    expect((await b.act("read")).record?.holder).toBe(heir ?? "");
    expect(await b.act("hold")).toMatchObject({ outcome: "ok", record: { holder: "b" } });
    expect((await a.act("hold")).outcome).toBe("conflict");
  });

  test("a silent holder's stamp stands still, and once another has taken over it cannot renew", async () => {
    const { a, b } = await open();
    const held = (await a.act("hold")).record;
    await sleep((SECONDS + 2) * 1000);
    expect((await b.act("read")).record).toMatchObject({ holder: "a", stamp: held?.stamp });
    expect((await b.act("hold")).outcome).toBe("ok");
    expect((await a.act("hold")).outcome).toBe("conflict");
    expect((await a.act("read")).record?.holder).toBe("b");
  });

  test("a watch tells of a release, and not of renewals", async () => {
    const { a, b } = await open();
    await a.act("hold");
    await sleep(1000);
    const before = await b.news();
    await stays(async () => (await ok(a.act("hold"))) && (await b.news()) === before, 1000, { everyMs: 200 });
    await a.act("release");
    await until(async () => (await b.news()) > before);
  });

  test("one that is in use for another VIP is left alone, until that stops", async () => {
    const { a, member } = await open();
    await a.act("hold");
    const stranger = await member("a", "198.18.0.101");
    expect(await stranger.act("read")).toMatchObject({ outcome: "failed", problem: { id: "lease-shared" } });
    expect((await until(() => ok(stranger.act("read")), PATIENCE)).problem).toBeUndefined();
  });

  test("a stalled store is a failure with a fix, and the holder has it afterwards", async () => {
    const { a } = await open();
    await a.act("hold");
    cluster.etcd().freeze();
    const stalled = await a.act("hold").finally(() => cluster.etcd().thaw());
    expect(stalled).toMatchObject({
      outcome: "failed",
      problem: { id: `${kind.toLowerCase()}-unavailable`, fix: expect.any(String) },
    });
    const renewed = await until(async () => (await ok(a.act("read"))) && ok(a.act("hold")), PATIENCE);
    expect([renewed.record?.holder, renewed.problem]).toEqual(["a", undefined]);
  });
});
