// What the docs give in place of kube-vip's connection to zebra.
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { startRouter } from "../lib/routers/index.ts";
import { eventually, sharedStage } from "../lib/services/stage.ts";
import { NODE_AS, ROUTED, ROUTED_POOLS, ROUTER_AS, TOR } from "../rack.ts";

const open = sharedStage({ traffic: false });

test("the node's FRR exports buoy's routes, and installs its peer's", async () => {
  const stage = await open();
  const { lab } = stage.site;
  const [a] = stage.nodes;
  const page = readFileSync(new URL("../../../docs/routing-table.md", import.meta.url), "utf8");
  const extra = /## Beside FRR.*?```\n(.*?)```/s.exec(page)[1].replaceAll("192.0.2.1", TOR);
  const neighbours = [{ address: a.ipv4, as: NODE_AS }];
  const router = await startRouter("gobgp", lab.gateway, { as: ROUTER_AS, neighbours });
  await router.command("global policy export set default accept");
  await router.command("global rib add 192.0.2.0/24");
  await startRouter("frr", a, { as: NODE_AS, neighbours: [], kernel: true, extra: `exit\n${extra}` });
  const table = ["--announce", "table", "--route-table", "254"];
  const daemon = stage.start(a, [
    ...table,
    "--pool",
    ROUTED_POOLS[0],
    "--vip",
    ROUTED[4],
    "--port",
    "8443",
    "--check",
    "tcp",
  ]);
  const server = await stage.site.serveOnHost(a, 8443);
  const [address] = await stage.expose("web");
  const learnt = async () =>
    (await router.routes())
      .filter(({ nextHop }) => nextHop === a.ipv4)
      .map(({ prefix }) => prefix)
      .sort();
  await eventually(async () => expect(await learnt()).toEqual([`${ROUTED[4]}/32`, `${address}/32`]));
  await eventually(async () => expect(await a.run("ip route show proto bgp")).toContain("192.0.2.0/24"));
  await server.kill();
  await eventually(async () => expect(await learnt()).toEqual([`${address}/32`]));
  await daemon.stop();
  await eventually(async () => expect(await learnt()).toEqual([]));
}, 120_000);
