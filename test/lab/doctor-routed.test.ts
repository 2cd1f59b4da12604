// `buoy doctor --host` beside a real daemon and BIRD. The rest is in full/doctor-routed.test.ts.
import { expect, test } from "vitest";
import { doctor } from "./lib/doctor.ts";
import { until } from "./lib/index.ts";
import { startRouter } from "./lib/routers/index.ts";
import { openLab } from "./lib/vitest.ts";
import { NODE_AS, PEERING, ROUTED, ROUTER_AS } from "./rack.ts";

test("a node that routes the VIP draws nothing, and one that the router refuses is told why", async () => {
  const lab = await openLab({ gateway: true });
  const [a, b] = await lab.hosts("a", "b");
  const neighbours = [
    { address: a.ipv4, as: NODE_AS },
    { address: b.ipv4, as: NODE_AS + 1 },
  ];
  await startRouter("bird", lab.gateway, { as: ROUTER_AS, neighbours });
  const [sound, refused] = [a, b].map((host) => host.buoy(["run", "--vip", ROUTED[4], "--vip", ROUTED[6], ...PEERING]));
  await sound.reaches("holding");
  await until(() => refused.output().includes("expects another AS"));
  const [ofA, ofB] = await Promise.all([doctor(a, ["--host"]), doctor(b, ["--host"])]);
  expect(ofA).toMatchObject({ status: 0, alarms: [], gaps: "" });
  expect(ofB).toMatchObject({ status: 1, alarms: ["error bgp-session-down"] });
  expect(ofB.words("bgp-session-down")).toContain(`expects another AS than ours, AS ${NODE_AS}`);
});
