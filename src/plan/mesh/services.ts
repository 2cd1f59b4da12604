// Where each Service's address leads from this host, and what that asks of WireGuard's table.
import type { Ip } from "../../base/address.ts";
import { listed } from "../../base/text.ts";
import { hash } from "./choose.ts";
import type { MeshDemand, MeshNode, Problem, Steered } from "./demand.ts";
import { Entitlement, type Ground, type Mark } from "./entitlement.ts";
import { type Health, PULSE_PORT } from "./pulse.ts";

/** How many of an address's other nodes are tried while its own is in trouble. */
const SUCCESSORS = 8;

export interface Scene extends Ground {
  /** Spreads the hosts' choices for one address. */
  readonly salt: string;
  /** The node that each address led to after the last plan. */
  readonly chosen: ReadonlyMap<Ip, string>;
  health(node: Ip): Health;
  entersTunnel(node: Ip): boolean;
}

export interface Plan {
  readonly steered: ReadonlyMap<Ip, Steered>;
  readonly chosen: ReadonlyMap<Ip, string>;
  /** The addresses that are ours afterwards. Each needs a route into the tunnel. */
  readonly ledger: ReadonlyMap<Ip, Mark>;
  /** The entries to make or move, by peer. */
  readonly allow: ReadonlyMap<string, readonly Ip[]>;
  readonly forget: readonly Ip[];
  /** The nodes to try, by their addresses in the tunnel. */
  readonly watched: ReadonlySet<Ip>;
  /** The names of the nodes that no peer leads to. */
  readonly unreached: readonly string[];
}

/** A node, and the way to it. */
interface Path {
  readonly node: string;
  readonly address: Ip;
  readonly peer: string;
}

export function planServices(demands: readonly MeshDemand[], scene: Scene): Plan {
  const { table, link } = scene;
  const rights = new Entitlement(scene);
  const paths = new Map<string, Path | undefined>();
  const steered = new Map<Ip, Steered>();
  const chosen = new Map<Ip, string>();
  const ledger = new Map<Ip, Mark>();
  const allow = new Map<string, Ip[]>();
  const listedByUs = new Set<Ip>();
  const watched = new Set<Ip>();

  function pathOf(node: MeshNode): Path | undefined {
    if (!paths.has(node.name)) paths.set(node.name, findPath(node, scene));
    return paths.get(node.name);
  }

  function steer({ address, nodes }: MeshDemand): Steered {
    const self = nodes.find(({ isSelf }) => isSelf);
    const usable = self
      ? []
      : nodes.flatMap((node) => pathOf(node) ?? []).filter(({ peer }) => rights.carries(peer, address));
    const choice = choosePath(address, usable, scene);
    const path = choice?.path;
    const objection = rights.objection(address, path?.peer);
    if (objection) return { problem: objection };
    const entry = table.host(address);
    const mark = entry ? (scene.ledger.get(address) ?? "borrowed") : "made";
    const node = self?.name ?? path?.node;
    // What is borrowed stays noted while it is wanted, since its peer may by now be one that we chose.
    if (node !== undefined || (entry && scene.ledger.get(address) === "borrowed")) ledger.set(address, mark);
    if (node === undefined) return { problem: noWay(address, nodes, link) };
    chosen.set(address, node);
    if (!choice || !path) return { node };

    for (const each of choice.watched) watched.add(each.address);
    listedByUs.add(address);
    if (table.match(address)?.peer !== path.peer) allow.set(path.peer, push(allow.get(path.peer), address));
    return scene.health(path.address) === "down" ? { problem: noneAlive(address, path, link) } : { node };
  }

  for (const demand of demands) steered.set(demand.address, steer(demand));
  const forget = [...scene.ledger]
    .filter(([address, mark]) => mark === "made" && !listedByUs.has(address))
    .map(([address]) => address)
    .filter((address) => table.host(address) && rights.ownerOf(address) === undefined);
  const unreached = [...paths].flatMap(([name, path]) => (path ? [] : name)).sort();
  return { steered, chosen, ledger, allow, forget, watched, unreached };
}

function push(list: Ip[] | undefined, address: Ip): Ip[] {
  list?.push(address);
  return list ?? [address];
}

/** By the address that WireGuard lists most exactly: a peer that takes everything also covers the public ones. */
function findPath({ name, addresses }: MeshNode, { table, ledger, entersTunnel }: Scene): Path | undefined {
  const [best] = addresses
    .flatMap((address) => {
      const entry = ledger.has(address) ? undefined : table.match(address);
      return entry && entersTunnel(address) ? { address, entry } : [];
    })
    .sort((a, b) => Number(b.entry.ip === b.address) - Number(a.entry.ip === a.address));
  return best && { node: name, address: best.address, peer: best.entry.peer };
}

function choosePath(
  address: Ip,
  usable: readonly Path[],
  { table, chosen, salt, health }: Scene,
): { readonly path: Path; readonly watched: readonly Path[] } | undefined {
  const ranked = (): Path[] =>
    usable
      .map((path) => ({ path, weight: hash(`${salt} ${address} ${path.node}`) }))
      .sort((a, b) => a.weight - b.weight)
      .map(({ path }) => path);
  // What an earlier buoy chose counts too, so that a restart breaks no connection.
  const [name, listedPeer] = [chosen.get(address), table.host(address)?.peer];
  const present = usable.find(({ node }) => node === name) ?? usable.find(({ peer }) => peer === listedPeer);
  if (!present) {
    const all = ranked();
    const path = all.find((each) => health(each.address) !== "down") ?? all[0];
    return path && { path, watched: [path] };
  }
  const state = health(present.address);
  if (state === "well" || state === "unknown") return { path: present, watched: [present] };
  const successors = ranked()
    .filter((path) => path !== present)
    .slice(0, SUCCESSORS);
  const next = state === "down" ? successors.find((path) => health(path.address) === "well") : undefined;
  return next ? { path: next, watched: [next] } : { path: present, watched: [present, ...successors] };
}

export function unreachedFix(link: string): string {
  return `Give each Node its address in the tunnel (--node-ip; in k3s-ansible, flannel_iface: ${link}), and list that in its peer's AllowedIPs.`;
}

function noWay(address: Ip, nodes: readonly MeshNode[], link: string): Problem {
  if (nodes.length === 0)
    return { id: "no-eligible-node", message: `no node can take ${address}`, fix: "See why its pods are not ready." };
  const names = listed(nodes.map(({ name }) => name));
  const message = `no peer of ${link} leads to a node that can take ${address} (${names}) in its family`;
  return { id: "no-peer", message, fix: unreachedFix(link) };
}

function noneAlive(address: Ip, { node }: Path, link: string): Problem {
  return {
    id: "no-live-node",
    message: `no node that can take ${address} answers, so it is left leading to ${node}`,
    fix: `Check that the nodes are up, and that no firewall on ${link} drops TCP port ${PULSE_PORT}.`,
  };
}
