import { familyOf, hostPrefix, type Ip, inSubnet } from "../../base/address.ts";
import type { Address } from "../../base/network.ts";
import { type CardLink, linksForCard } from "../../proto/beacon.ts";
import { type EthernetLink, type Network, ownAddresses } from "../link.ts";
import type { HostFacts } from "./speaker/types.ts";

/** The links of pods, overlays and container runtimes, on which no client asks for a Service. */
const INNER =
  /^(docker|br-[0-9a-f]{12}|cbr|dummy|virbr|lxc|veth|cali|tunl|flannel|kube-|cni|cilium_|nodelocaldns|vxlan|weave|antrea-|ovn|ovs-system|genev|podman)/;

export interface LinkChoice {
  /** `--interface`: where the members meet. */
  readonly meeting: string | undefined;
  /** `--service-interface`. */
  readonly fixed: string | undefined;
  readonly vips: readonly Ip[];
  readonly allowUnnumbered: boolean;
}

export function ethernetLinks({ links }: Network, { meeting, fixed }: LinkChoice): EthernetLink[] {
  const kindOf = (index: number | undefined): string | undefined => links.find((link) => link.index === index)?.kind;
  return links.flatMap((link) => {
    const { mac, name, noArp, master } = link;
    const isPort = master !== undefined && !["vrf", "openvswitch"].includes(kindOf(master) ?? "");
    const isInner = INNER.test(name) && name !== meeting && name !== fixed;
    return mac === undefined || noArp || isPort || isInner ? [] : [{ ...link, mac }];
  });
}

/** Extra addresses are often another program's VIPs, which say nothing of where the node is. */
export function addressesOn(index: number, network: Network, vips: readonly Ip[]): Address[] {
  const own = ownAddresses(network.addresses, vips).filter(({ link }) => link === index);
  const plain = own.filter(
    ({ ip, prefix, secondary, deprecated }) => prefix < hostPrefix(ip) && !secondary && !deprecated,
  );
  return plain.length > 0 ? plain : own.filter(({ deprecated }) => !deprecated).slice(0, 1);
}

/**
 * Members should meet on the link that carries the addresses, since that is the one whose loss they must notice.
 * `hints` are addresses that it should carry. Every node must choose alike, so what it chose `before` counts
 * only while that link is in trouble.
 */
export function chooseMeeting(
  network: Network,
  choice: LinkChoice,
  hints: readonly Ip[],
  before: string | undefined,
): string | undefined {
  if (choice.meeting !== undefined) return choice.meeting;
  const numbered = ethernetLinks(network, choice)
    .map(({ name, index }) => ({ name, index, own: addressesOn(index, network, choice.vips) }))
    .filter(({ own }) => own.length > 0);
  const fitting = hints.flatMap((hint) =>
    numbered.filter(({ own }) => own.some(({ ip, prefix }) => inSubnet(hint, ip, prefix))),
  );
  // A link that has lost its address or its carrier is down, and no reason to meet elsewhere.
  const isWorking = network.links.some(({ name, up, carrier }) => name === before && up && carrier);
  if (before !== undefined && !(isWorking && numbered.some(({ name }) => name === before))) return before;
  const fixed = numbered.find(({ name }) => name === choice.fixed);
  const routed = network.routes.flatMap(({ link }) => numbered.filter(({ index }) => index === link));
  // A default route may be gone for a moment, and the members must not part over that.
  const usual = network.routes.length === 0 ? numbered.find(({ name }) => name === before) : routed[0];
  return (fixed ?? fitting.find((link) => link === usual) ?? fitting[0] ?? usual ?? numbered[0])?.name;
}

/** A card has room for few addresses, and IPv6 privacy addresses must not crowd out a subnet. */
function subnetsFirst(own: readonly Address[]): Address[] {
  const isRepeat = (each: Address): boolean =>
    own.find(({ ip, prefix }) => prefix === each.prefix && inSubnet(each.ip, ip, prefix)) !== each;
  return [...own.filter((each) => !isRepeat(each)), ...own.filter(isRepeat)];
}

export function hostFacts(network: Network, choice: LinkChoice, meetingName: string | undefined): HostFacts {
  const working = ethernetLinks(network, choice)
    .filter(({ up, carrier }) => up && carrier)
    .map((link) => ({ ...link, own: addressesOn(link.index, network, choice.vips) }));
  const ipv4First = (ips: readonly (Ip | undefined)[]): Ip | undefined =>
    ips.find((ip) => ip && familyOf(ip) === 4) ?? ips.find(Boolean);
  // On a link with no address of its own, a bound address would be taken for the node's.
  const meeting = working.find(({ name, own }) => name === meetingName && (own.length > 0 || choice.allowUnnumbered));
  const first = choice.fixed ?? meetingName;
  const links = working
    .sort(
      (a, b) =>
        Number(b.name === first) - Number(a.name === first) || Math.sign(b.own.length) - Math.sign(a.own.length),
    )
    .map(
      ({ name, own }): CardLink => ({
        name,
        addresses: subnetsFirst(own).map(({ ip, prefix }) => ({ ip, prefix })),
      }),
    );
  return {
    meeting: meeting && { name: meeting.name, mac: meeting.mac, address: ipv4First(meeting.own.map(({ ip }) => ip)) },
    gateway: ipv4First(network.routes.filter(({ link }) => link === meeting?.index).map(({ gateway }) => gateway)),
    links: meeting && links[0]?.name === first ? linksForCard(links) : [],
  };
}

/** For a member that announces by route: its links of any kind that have an address, `first` before the others. */
export function cardLinks(network: Network, vips: readonly Ip[], first: string | undefined): CardLink[] {
  const links = network.links
    .filter(({ name, up }) => up && (name === first || !INNER.test(name)))
    .sort((a, b) => Number(b.name === first) - Number(a.name === first))
    .map(({ name, index }) => ({
      name,
      addresses: subnetsFirst(addressesOn(index, network, vips)).map(({ ip, prefix }) => ({ ip, prefix })),
    }));
  return linksForCard(links.filter(({ addresses }) => addresses.length > 0));
}
