import type { StackedLink } from "../../proto/rtnetlink-vlan.ts";

/** Hardware has no kind. Any other kind may be a tunnel, whose packets could leave by the mirrored link again. */
const PLAIN_KINDS = [undefined, "veth", "dummy", "tun", "bond", "team", "bridge", "vlan", "macvlan"];

/** The links that a frame sent on this one may pass: itself, its parent and its ports, and so on down. */
function beneath(link: StackedLink, links: readonly StackedLink[]): Set<StackedLink> {
  const found = new Set([link]);
  for (const upper of found)
    for (const each of links) if (each.index === upper.parent || each.master === upper.index) found.add(each);
  return found;
}

/** Why `from` cannot be copied to `to`, as the end of a sentence. */
export function mirrorObjection(from: string, to: string, links: readonly StackedLink[]): string | undefined {
  const [source, target] = [from, to].map((name) => links.find((link) => link.name === name));
  if (!source || !target) return `this node has no link ${source ? to : from}`;
  // nftables has no way to escape a character in a name.
  if (!/^[\w.@-]+$/.test(from)) return "its name has a character that nftables cannot take";
  if (!target.up) return `${to} is down`;
  const [under, path] = [beneath(source, links), [...beneath(target, links)]];
  if (path.some((link) => under.has(link))) return "the copies would go back onto the same wire";
  const tunnel = path.find(({ kind }) => !PLAIN_KINDS.includes(kind));
  return tunnel && `${tunnel.name} is of the kind ${tunnel.kind}, and may carry the copies back through ${from}`;
}

/** The body of a netdev table. The copying stops when the set's element expires. No qdisc is touched. */
export function mirrorTable(
  source: StackedLink,
  target: StackedLink,
  { lifeSeconds, bothWays }: { lifeSeconds: number; bothWays: boolean },
): string {
  const chain = (hook: string, side: string): string => `  chain copy_${hook} {
    type filter hook ${hook} device "${source.name}" priority -500; policy accept;
    meta ${side} @living dup to ${target.index}
  }`;
  const living = `  set living { type iface_index; timeout ${lifeSeconds}s; elements = { ${source.index} }; }`;
  return [living, chain("ingress", "iif"), ...(bothWays ? [chain("egress", "oif")] : [])].join("\n");
}
