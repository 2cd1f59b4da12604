import { expect } from "vitest";
import { stays } from "./lib/index.ts";
import { addressPool, metallb } from "./lib/services/index.ts";
import { eventually, type Stage } from "./lib/services/stage.ts";
import { NODE_AS, prefixOf, ROUTED_POOLS, ROUTER_AS, rackOf, TOR } from "./rack.ts";

export const torPeer = (spec = {}) =>
  metallb("BGPPeer", "tor", { myASN: NODE_AS, peerASN: ROUTER_AS, peerAddress: TOR, ...spec });

/** MetalLB's objects alone set BGP up, and traffic flows over every path that should exist. */
export async function fromMetallb(stage: Stage): Promise<void> {
  const [a, b, c] = stage.nodes;
  const rack = await rackOf(stage);
  await stage.api.create(
    addressPool("routed", ROUTED_POOLS),
    torPeer({ dualStackAddressFamily: true }),
    metallb("Community", "names", { communities: [{ name: "inside", value: "large:65000:1:2" }] }),
    metallb("BGPAdvertisement", "all", { communities: ["inside", "65000:7"] }),
  );
  await stage.form();
  const local = await stage.expose("local", { policy: "Local", families: [4, 6] });
  for (const address of local) {
    await rack.leads(address, stage.nodes);
    await eventually(async () => expect(await rack.servers(address)).toEqual(["web-a", "web-b", "web-c"]));
  }
  expect((await rack.router.routes())[0].communities).toEqual(["65000:1:2", "65000:7"]);
  await eventually(async () => expect(await stage.visitor.answerers([local[0]])).toEqual({ [local[0]]: [] }));
  await stage.says("local", "Announced");

  const [shared] = await stage.expose("shared");
  await [...stage.site.pods].find(({ name }) => name === "web-a")?.setReady(false);
  await rack.leads(local[0], [b, c]);
  await rack.leads(shared, stage.nodes);

  await stage.order(["drain", "b"]);
  await rack.leads(local[0], [c]);
  await rack.leads(shared, [a, c]);
  await eventually(async () => {
    const { addresses } = await stage.status();
    expect(addresses.find(({ address }) => address === shared)).toMatchObject({
      decidedBy: "bgp",
      holders: ["a", "c"],
    });
  });

  await stage.site.server.cut();
  const paths = async () => (await rack.router.nextHops(prefixOf(shared))).length;
  await stays(async () => (await paths()) === 2, 4000);
  expect(await rack.servers(local[0])).toEqual(["web-c"]);
}
