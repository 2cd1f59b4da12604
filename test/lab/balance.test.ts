import { expect, test } from "vitest";
import { API, balanced, echoes, evenly, FORWARD, JOIN, metricsOf, uses, warned } from "./balance-lab.ts";
import { until, VIP4 } from "./lib/index.ts";
import { openLab } from "./lib/vitest.ts";

test("the VIP's ports are spread over the well servers, through a death, a flush and a hand-over", async () => {
  const lab = await openLab();
  const [a, b, c, client] = await lab.hosts("a", "b", "c", "client");
  const servers = [a, b, c];
  const { serve, count, hold } = await echoes(lab);
  const [, , onC] = await Promise.all(servers.map((host) => serve(host, API, JOIN)));
  const run = ["run", "--vip", VIP4, "--dead-after", "1s", "--servers", servers.map(({ ipv4 }) => ipv4).join()];
  const args = [...run, "--balance-port", `${API},${JOIN}`];
  const first = a.buoy(args);

  // A host that does not forward keeps every connection, and says why.
  expect(await warned(first, "balance-no-forwarding")).toMatchObject({ fix: expect.stringContaining("ip_forward=1") });
  await uses(a, 2);
  expect(await count(client, VIP4, API)).toEqual(evenly([a], API, 6));
  for (const host of [a, b]) await host.run(`${FORWARD}; echo 1 >/proc/sys/net/ipv4/conf/all/rp_filter`);
  await uses(a, 6);
  const second = b.buoy(args);
  expect(await count(client, VIP4, JOIN)).toEqual(evenly(servers, JOIN, 2));
  expect(await count(a, VIP4, API)).toEqual(evenly(servers, API, 2));
  await second.reaches("standby");
  expect(await balanced(second)).toMatchObject([{ state: "idle" }, { state: "idle" }]);

  const [busy, idle] = await Promise.all([hold(client, VIP4, API, 3, 10), hold(client, VIP4, JOIN, 3)]);
  await onC.kill();
  await uses(a, 4);
  expect(await count(client, VIP4, API)).toEqual(evenly([a, b], API, 3));
  expect([busy(), idle()]).toEqual([["c"], ["c"]]);
  expect((await a.cli(["status"])).stdout).toContain(`${c.ipv4}:${API}  unwell (connection refused)`);

  await a.run("nft flush ruleset");
  await until(async () => (await metricsOf(a)).includes("buoy_balance_mends_total 1"));
  expect(await count(client, VIP4, API)).toEqual(evenly([a, b], API, 3));

  const watching = await hold(client, VIP4, API, 2);
  expect(await first.stop()).toBe(0);
  expect(await a.run("nft list ruleset")).toBe("");
  await until(() => `${watching()}` === "a,b", { what: "the idle clients to be reset" });
  await uses(b, 4);
  expect(await count(client, VIP4, API)).toEqual(evenly([a, b], API, 3));
});

test("loopback is spread with no VIP and no sysctl", async () => {
  const lab = await openLab();
  const [a, b, worker] = await lab.hosts("a", "b", "worker");
  const { serve, count, hold } = await echoes(lab);
  const [onA] = await Promise.all([a, b].map((host) => serve(host, API)));
  const buoy = worker.buoy(["run", "--balance-local", "7445", "--servers", [a.ipv4, b.ipv4, a.ipv6, b.ipv6].join()]);
  await uses(worker, 4);
  for (const address of ["127.0.0.1", "::1"])
    expect(await count(worker, address, 7445)).toEqual(evenly([a, b], API, 3));

  const ended = await hold(worker, "127.0.0.1", 7445, 2, 10);
  await onA.kill();
  await uses(worker, 2);
  expect(await count(worker, "127.0.0.1", 7445)).toEqual(evenly([b], API, 6));
  expect(ended()).toEqual(["a"]);

  expect(await buoy.stop()).toBe(0);
  expect(await worker.run("nft list ruleset")).toBe("");
});
