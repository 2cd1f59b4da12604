import { OperatorError } from "../../base/errors.ts";
import type { Tunnel } from "../../config/kube-vip/tunnels.ts";
import type { GatewayLinks } from "../../linux/gateway.ts";
import { listNftTables, runNft } from "../../linux/nft.ts";
import { portOfTable } from "../../plan/services/gateway.ts";
import type { Remnant } from "../clean.ts";

/** What buoy has made for one tunnel, or for all. A link goes before the table that guards it. */
export async function* tunnelRemnants(
  links: GatewayLinks,
  only?: Pick<Tunnel, "name" | "listenPort">,
): AsyncIterable<Remnant> {
  const isIts = (port: number | undefined): boolean => port !== undefined && (!only || port === only.listenPort);
  for (const link of links.list())
    if (link.isOurs && (!only || link.name === only.name))
      yield { what: `the link ${link.name}`, remove: () => links.remove(link) };
  for (const { listenPort, remove } of links.rules())
    if (isIts(listenPort)) yield { what: `a routing rule of the tunnel on port ${listenPort}`, remove };
  for (const table of await listNftTables()) {
    if (!isIts(portOfTable(table))) continue;
    const remove = async (): Promise<void> => {
      const failure = await runNft(`table ${table}\ndelete table ${table}`);
      if (failure)
        throw new OperatorError(`cannot remove ${table}: ${failure}`, { fix: `Run: nft delete table ${table}` });
    };
    yield { what: `the nftables table ${table}`, remove };
  }
}

export async function removeTunnels(...which: Parameters<typeof tunnelRemnants>): Promise<void> {
  for await (const { remove } of tunnelRemnants(...which)) await remove();
}
