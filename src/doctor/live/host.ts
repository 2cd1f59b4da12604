import { hostname, networkInterfaces } from "node:os";
import { hostPrefix, type Ip } from "../../base/address.ts";
import { messageOf } from "../../base/errors.ts";
import type { Address, Link } from "../../base/network.ts";
import { contains, parsePrefixed, subnet } from "../../base/range.ts";
import type { Network } from "../../plan/link.ts";
import { modelOf } from "../clusters/clusters.ts";
import type { DaemonView, LinkSettings } from "../model/live.ts";
import { isOuterLink, membershipOf, onHost, ownAddressesOf, type Sight } from "../model/membership.ts";
import type { Model } from "../model/model.ts";
import { knob } from "../model/setting.ts";
import type { Notebook, Notes } from "../read/notes.ts";
import { closedFolders, hostFiles } from "./host-files.ts";
import { findSources, takeRollCalls } from "./host-probes.ts";
import { readRouting } from "./host-routing.ts";
import { capabilitiesLacking, hostProcesses, settingsOf } from "./host-settings.ts";

interface HostOptions {
  readonly vips: readonly Ip[];
  /** The answers of the buoy daemons on this host, if any run. */
  readonly daemons: DaemonView | undefined;
}

const NO_DAEMON: DaemonView = { statuses: [], routed: [], peers: [], troubles: [] };

/** Looks at this host, and asks its links who has each address. Changes nothing. */
export async function readHost({ vips: given, daemons = NO_DAEMON }: HostOptions, book: Notebook): Promise<void> {
  const model = modelOf([...book.notes]);
  const notes = book.open({ kind: "live" });
  if (process.platform !== "linux") return notes.skip(onHost(), "doctor can examine only a Linux host.");
  for (const folder of closedFolders()) notes.skip(onHost(folder), "Only root may read this folder.");

  const vips = [...new Set([...given, ...daemons.statuses.map(({ address }) => address)])];
  const known = { name: hostname(), files: hostFiles(), vips, ...daemons, processes: hostProcesses() };
  const network = await askKernel().catch((error: unknown) => {
    const cause = messageOf(error).split("\n")[0];
    notes.skip(onHost(), `Links, routes, sysctls and who answers for each address were not checked: ${cause}.`);
  });
  const sight = { ...known, ...(network ?? askNode()) };
  noteAttachments(sight, model, notes);
  if (!network) return;
  if (vips.length + daemons.peers.length + daemons.routed.length === 0)
    notes.skip(onHost(), "No VIP is known, so none was looked for. Name one with --vip.");

  const settings = new Map<number, LinkSettings>();
  for (const link of network.links.filter(isOuterLink)) {
    const found = settingsOf(link);
    if (found) settings.set(link.index, found);
    else notes.skip(onHost(link.name), "Its sysctls cannot be read.");
  }
  notes.add("liveHosts", {
    ...sight,
    ...(await readRouting(vips, model)),
    settings,
    withheld: process.geteuid?.() === 0 ? capabilitiesLacking("self") : [],
    sources: await findSources(sight, model),
    rollCalls: await takeRollCalls(sight, model, notes),
  });
}

/** Needs the native module, but no privilege. */
async function askKernel(): Promise<Network> {
  const { openRtnetlink } = await import("../../linux/rtnetlink.ts");
  const netlink = openRtnetlink();
  try {
    return { links: netlink.links(), addresses: netlink.addresses(), routes: netlink.defaultRoutes() };
  } finally {
    netlink.close();
  }
}

/** Node knows only names and addresses, which is enough for the subnets. */
function askNode(): Network {
  const links: Link[] = [];
  const addresses: Address[] = [];
  for (const [name, entries = []] of Object.entries(networkInterfaces())) {
    const index = links.length;
    const unseen = { mac: undefined, kind: undefined, master: undefined, mtu: 0, noArp: false };
    links.push({ ...unseen, index, name, up: true, carrier: true, loopback: entries.some((each) => each.internal) });
    for (const { cidr } of entries) {
      const parsed = parsePrefixed(cidr ?? "");
      if (parsed === undefined) continue;
      const flags = { secondary: false, deprecated: false, tentative: false, dadFailed: false };
      const scope = parsed.ip.startsWith("fe80:") ? "link" : "global";
      addresses.push({ ...parsed, ...flags, link: index, scope, validSeconds: Number.POSITIVE_INFINITY, protocol: 0 });
    }
  }
  return { links, addresses, routes: [] };
}

/** Another machine's subnets say nothing about the nodes', except those that hold a VIP. */
function noteAttachments(sight: Sight, model: Model, notes: Notes): void {
  const isMember = membershipOf(sight, model) === "yes";
  const own = ownAddressesOf(sight, model);
  const how = knob("the link's address");
  const placeOf = (index: number) => onHost(sight.links.find((link) => link.index === index)?.name);
  for (const { ip, prefix, link } of own) {
    const value = subnet(ip, prefix);
    if (prefix === hostPrefix(ip) || !(isMember || sight.vips.some((vip) => contains(value, vip)))) continue;
    const at = placeOf(link);
    const route = sight.routes.find((each) => each.link === link && each.gateway && contains(value, each.gateway));
    // Another machine's name for the link need not be the nodes'.
    const name = isMember ? at.field : undefined;
    notes.add("networks", { use: "link", value, at, knob: how, link: name, gateway: route?.gateway });
  }
  if (!isMember) return;
  notes.add("nodes", {
    name: sight.name,
    at: onHost(),
    role: undefined,
    addresses: own.map(({ ip, prefix, link }) => ({ use: "login", value: ip, prefix, at: placeOf(link), knob: how })),
  });
  for (const { index, name } of sight.links.filter((link) => link.kind === "wireguard" && isOuterLink(link))) {
    const at = onHost(name);
    const addresses = own
      .filter(({ link }) => link === index)
      .map(({ ip, prefix }) => ({ value: { ip, prefix }, at, knob: how }));
    notes.add("tunnels", { link: name, at, addresses, peers: undefined });
  }
}
