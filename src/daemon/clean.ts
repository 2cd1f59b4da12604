// What a daemon leaves in the kernel so that a restart costs nothing, or because it was killed.
import { isWireGuard } from "../announce/mesh/tunnel.ts";
import type { Ip } from "../base/address.ts";
import { OperatorError } from "../base/errors.ts";
import { GatewayLinks } from "../linux/gateway.ts";
import { openHostRoutes } from "../linux/host-routes.ts";
import { listNftTables, runNft } from "../linux/nft.ts";
import { openRouteTable } from "../linux/route-table.ts";
import { openRtnetlink, type Rtnetlink } from "../linux/rtnetlink.ts";
import { VirtualLinks } from "../linux/virtual-links.ts";
import { openVlans } from "../linux/vlans.ts";
import { openWireGuard } from "../linux/wireguard.ts";
import { openLedger } from "../linux/wireguard-ledger.ts";
import type { Mark } from "../plan/mesh/entitlement.ts";
import { entriesFor, entriesLeft, type Served } from "../plan/mesh/remains.ts";
import { Table } from "../plan/mesh/table.ts";
import { BUOY_ADDRESS_PROTOCOL } from "../proto/rtnetlink.ts";
import { LEDGER_TABLE, type Note } from "../proto/rtnetlink-host-route.ts";
import { RT_TABLE_MAIN } from "../proto/rtnetlink-route.ts";
import type { AllowedIp } from "../proto/wireguard.ts";
import { askDaemon, findDaemons } from "./control.ts";
import { tunnelRemnants } from "./gateway/remnants.ts";

export interface Remnant {
  readonly what: string;
  remove(): unknown;
}

/** Whether another daemon runs here. Throws if that leaves nothing which is safe to remove. */
async function hasCompany({ vips }: Served): Promise<boolean> {
  // One that does not answer may be frozen, and would wake to find its work undone.
  const asked = findDaemons().map((socket) => askDaemon(socket, { command: "status" }).catch(() => "silent" as const));
  const others = (await Promise.all(asked)).filter((answer) => answer !== undefined);
  const mayUse = (other: (typeof others)[number]): boolean =>
    other === "silent" || vips.length === 0 || other.addresses.some(({ address }) => vips.includes(address));
  if (others.some(mayUse))
    throw new OperatorError("a buoy is still running on this host, and may be using what would be removed", {
      fix: "Stop it first.",
    });
  return others.length > 0;
}

/** Before Linux 5.18 an address has no mark. It is left to expire. */
function addresses(netlink: Rtnetlink): Remnant[] {
  return netlink
    .addresses()
    .filter(({ protocol }) => protocol === BUOY_ADDRESS_PROTOCOL)
    .map(({ link, ip, prefix }) => ({
      what: `the address ${ip}/${prefix} of ${netlink.link(link)?.name}`,
      remove: () => netlink.remove(link, ip, prefix),
    }));
}

async function allowedIps(netlink: Rtnetlink, served: Served, ledger: ReadonlyMap<Ip, Mark>): Promise<Remnant[]> {
  if (ledger.size + served.vips.length + served.pools.length === 0) return [];
  const [wireGuard, routes] = [openWireGuard(), openHostRoutes()];
  const found: Remnant[] = [];
  for (const link of netlink.links().filter(isWireGuard)) {
    // An address that this host reaches by another link was not steered on this one.
    const entries = entriesLeft(new Table(await wireGuard.peers(link)), served, ledger).filter(({ ip }) =>
      [link.index, "local", "none"].includes(routes.wayTo(ip)),
    );
    for (const entry of entries)
      found.push({
        what: `the allowed IP ${entry.ip}/${entry.prefix} of ${link.name}`,
        remove: () => wireGuard.forget(link, [entry]),
      });
  }
  return found;
}

function routes(only?: readonly AllowedIp[]): Remnant[] {
  const table = openRouteTable({ id: RT_TABLE_MAIN, protocol: BUOY_ADDRESS_PROTOCOL });
  return table
    .list()
    .filter((route) => only?.some(({ ip, prefix }) => ip === route.ip && prefix === route.prefix) ?? true)
    .map((route) => ({ what: `the route to ${route.ip}/${route.prefix}`, remove: () => table.remove(route) }));
}

function vlanLinks(): Remnant[] {
  const vlans = openVlans();
  const ours = vlans.links().filter(({ maker }) => maker !== undefined);
  return ours.map((link) => ({ what: `the VLAN link ${link.name}`, remove: () => vlans.remove(link) }));
}

function macvlans(): Remnant[] {
  const links = new VirtualLinks();
  return links.marked().map((link) => ({ what: `the macvlan ${link.name}`, remove: () => links.remove(link) }));
}

async function nftTables(): Promise<Remnant[]> {
  const ours = (await listNftTables()).filter((table) =>
    /^(inet|netdev) buoy_(services|egress|mirror|balance)(_\w+)?$/.test(table),
  );
  return ours.map((table) => ({
    what: `the nftables table ${table}`,
    async remove(): Promise<void> {
      const failure = await runNft(`delete table ${table}`);
      if (failure)
        throw new OperatorError(`cannot remove ${table}: ${failure}`, { fix: `Run: nft delete table ${table}` });
    },
  }));
}

/**
 * Changes nothing. In this order, what tells of a thing goes after it, so a run that is cut short can be repeated.
 * Beside another daemon, the marks may be its own, so only what was named is found.
 */
export async function findRemnants(served: Served): Promise<{ remnants: Remnant[]; isPartial: boolean }> {
  const isPartial = await hasCompany(served);
  const [netlink, ledger] = [openRtnetlink(), openLedger()];
  const notes = ledger.notes();
  // Each daemon has an even metric for what it made, and the next for what it borrowed.
  const markOf = ({ metric }: Note): Mark => (metric % 2 === 0 && !isPartial ? "made" : "borrowed");
  const entries = await allowedIps(netlink, served, new Map(notes.map((note) => [note.address, markOf(note)])));
  if (isPartial) return { remnants: [...entries, ...routes(entriesFor(served))], isPartial };
  const noted = { what: `the notes in routing table ${LEDGER_TABLE}`, remove: () => ledger.keep([], () => true) };
  const marked = [...addresses(netlink), ...routes(), ...(notes.length > 0 ? [noted] : []), ...(await nftTables())];
  for await (const remnant of tunnelRemnants(new GatewayLinks())) marked.push(remnant);
  return { remnants: [...entries, ...marked, ...macvlans(), ...vlanLinks()], isPartial };
}
