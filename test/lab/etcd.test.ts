import { expect, test } from "vitest";
import { confirmed, ELECTION, openEtcd, PATIENCE, statusOf } from "./etcd-lab.ts";
import { until, VIP4 } from "./lib/index.ts";

test("the VIP comes up before etcd, and is then shared with etcdctl elect", async () => {
  const { lab, a, b, start, startEtcd, etcdctl, campaign, observe } = await openEtcd(1);
  const holders = await lab.holders(VIP4);
  const first = start(a);
  await first.reaches("holding");
  expect(await statusOf(first)).toMatchObject({ confirmed: false, warnings: [{ id: "etcd-unavailable" }] });
  await startEtcd();
  await confirmed(first);
  expect((await a.cli(["status"])).stdout).toMatch(
    new RegExp(`a, confirmed by etcd\\n[^]*election +${ELECTION} at https`),
  );
  const second = start(b);
  const observer = observe();
  const rival = campaign("rival");
  await until(async () => (await etcdctl("get", "--prefix", `${ELECTION}/`)).includes("rival"));
  await until(async () => (await statusOf(first)).successor === "b" && observer.output().includes("\na"));

  // Between two buoys, the waiting candidate never leads.
  expect(await first.stop()).toBe(0);
  await confirmed(second);
  expect(rival.output()).toBe("");
  expect(await second.stop()).toBe(0);
  await until(() => rival.output().includes("rival"));

  const third = start(a);
  await until(async () => (await statusOf(third)).holder === "rival", PATIENCE);
  expect(holders.current()).toEqual([]);
  await rival.stop();
  await confirmed(third);
  const leaders = () => observer.child.lines.map(({ text }) => text).filter((line) => !line.includes("/"));
  await until(() => `${leaders().filter((name, at, all) => name !== all[at - 1])}` === "a,b,rival,a");
});
