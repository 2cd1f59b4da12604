import { familyOf } from "../../../base/address.ts";
import type { Link } from "../../../base/network.ts";
import { matchesAny } from "../../../base/selector.ts";
import { attachmentOf, isOuterLink, nodesAt, onHost, ownAddressesOf } from "../../model/membership.ts";
import type { Model } from "../../model/model.ts";
import { spell } from "../../model/setting.ts";
import type { Check, Fault } from "../check.ts";
import { type Duty, defaultLink, dutiesOf } from "./duties.ts";

const MAX_CANDIDATES = 8;

type Trouble = Pick<Fault, "message" | "fix"> & Partial<Pick<Fault, "severity" | "at">>;

/** A check of the link that each announcer would use here. It is an error only where the announcer surely runs. */
export function linkCheck(
  about: Omit<Check, "find">,
  judge: (link: Link, duty: Duty, model: Model) => Trouble | undefined,
): Check {
  return {
    ...about,
    find: (model) =>
      dutiesOf(model).flatMap((duty): Fault[] => {
        const { link, isCertain, vips } = duty;
        const trouble = link && judge(link, duty, model);
        if (!trouble) return [];
        return [{ severity: isCertain ? "error" : "warning", at: onHost(link.name), about: vips, ...trouble }];
      }),
  };
}

export function subjectOf({ vips }: Duty): string {
  return vips.join(" and ") || "the addresses of Services";
}

/** Tells the user to name a usable link, the likeliest first. */
function chooseAnother({ host, vips, named }: Duty, model: Model): string {
  const own = ownAddressesOf(host, model);
  const best = vips.map((vip) => attachmentOf(vip, own)?.link).find(Boolean) ?? defaultLink(host)?.index;
  const candidates = host.links
    .filter((link) => isOuterLink(link) && link.mac !== undefined && !link.noArp)
    .map(({ index, name }) => ({ index, name, address: own.find(({ link }) => link === index) }))
    .filter(({ address }) => address)
    .sort((a, b) => Number(b.index === best) - Number(a.index === best))
    .slice(0, MAX_CANDIDATES);
  const [first] = candidates;
  if (!first) return "Name an Ethernet link that has an address; this host has none.";
  const all = candidates.map(({ name, address }) => `${name} (${address?.ip}/${address?.prefix})`).join(", ");
  return `${named ? `Set ${spell(named, first.name)}` : `Name ${first.name} as the link`}. This host has ${all}.`;
}

/** MetalLB elects a node without looking at its links. */
function* advertisedNowhere(model: Model): Iterable<Fault> {
  for (const host of model.all("liveHosts")) {
    const labels = nodesAt(host, model).find(({ live }) => live)?.live?.labels;
    if (!labels) continue;
    const here = model
      .all("advertisements")
      .filter(({ program, method }) => program === "MetalLB" && method.value === "arp")
      .filter(({ nodeSelectors }) => nodeSelectors.length === 0 || matchesAny(nodeSelectors, labels));
    for (const { name, links } of here) {
      const [named] = links;
      if (!named || links.some(({ value }) => host.links.some((link) => link.name === value))) continue;
      yield {
        severity: "warning",
        at: named.at,
        message: `The advertisement ${name} names only links that this host (${host.name}) lacks, but MetalLB may still elect it.`,
        fix: `Add this host's link${defaultLink(host) ? `, probably ${defaultLink(host)?.name},` : ""} to the list, or leave the host out with nodeSelectors.`,
      };
    }
  }
}

const missing: Check = {
  id: "link-missing",
  title: "The configured link does not exist on this host",
  explanation:
    "Link names depend on the hardware, so eth0 on one node is enp3s0 on another. kube-vip exits without its link, and keepalived stays in its fault state. Where the names differ between nodes, leave the setting out, and kube-vip and buoy find the link on each.",
  hides: ["address-unanswered"],
  *find(model) {
    for (const duty of dutiesOf(model)) {
      const { named, link, announcer, isCertain, vips, host } = duty;
      if (!named || link || !announcer) continue;
      // In its gateway mode, kube-vip makes the link itself.
      if (announcer.methods.some(({ value }) => value === "gateway")) continue;
      const consequence = isCertain ? "" : ", so it cannot run here";
      yield {
        severity: isCertain ? "error" : "warning",
        at: named.at,
        message: `${announcer.program} is set to use ${named.value}, but this host (${host.name}) has no such link${consequence}.`,
        fix: chooseAnother(duty, model),
        about: vips,
      };
    }
    yield* advertisedNowhere(model);
  },
};

const down = linkCheck(
  {
    id: "link-down",
    title: "The address's link is down on this host",
    explanation:
      "kube-vip does not look at the link, so this node can win the election and hold an address that nobody reaches.",
    hides: ["address-unanswered"],
  },
  ({ name, up, carrier }, duty) => {
    if (up && carrier) return undefined;
    return {
      message: `${name}, the link for ${subjectOf(duty)}, ${up ? "has no carrier" : "is down"}.`,
      fix: up ? "Check its cable and its switch port." : `Bring it up: ip link set ${name} up`,
    };
  },
);

const enslaved = linkCheck(
  {
    id: "link-is-a-port",
    title: "The configured link is a port of a bond or bridge",
    explanation:
      "Frames that arrive on a port go to its bond or bridge, so that is where addresses and announcements belong.",
    hides: ["address-unanswered"],
  },
  ({ name, master: index }, { host, named }) => {
    const master = host.links.find((link) => link.index === index);
    if (!master || !named || master.kind === "vrf" || master.kind === "openvswitch") return undefined;
    return {
      at: named.at,
      message: `${name} is a port of ${master.name} on this host.`,
      fix: `Set ${spell(named, master.name)}.`,
    };
  },
);

const withoutArp = linkCheck(
  {
    id: "link-without-arp",
    title: "The address's link has no ARP",
    explanation:
      "A tunnel, or a link with ARP switched off, has no way to tell its neighbours where an address has moved.",
    hides: ["address-unanswered"],
  },
  (link, duty, model) => {
    // WireGuard has checks of its own, and keepalived's adverts work on a tunnel.
    const isExempt = link.kind === "wireguard" || duty.announcer?.program === "keepalived";
    if (!duty.usesArp || isExempt || (link.mac !== undefined && !link.noArp)) return undefined;
    // InfiniBand has ARP with longer addresses, which kube-vip speaks.
    if (!link.noArp && !link.loopback && duty.announcer?.program === "kube-vip") return undefined;
    return {
      ...(duty.named && { at: duty.named.at }),
      message: `${link.name} has no ARP or neighbour discovery on this host, so ${subjectOf(duty)} cannot be announced on it.`,
      fix:
        link.mac && link.kind !== "dummy"
          ? `Switch it on: ip link set ${link.name} arp on`
          : chooseAnother(duty, model),
    };
  },
);

const withoutIpv6 = linkCheck(
  {
    id: "ipv6-disabled",
    title: "IPv6 is switched off on the link of an IPv6 VIP",
    explanation: 'The kernel refuses to add the address, with a misleading "permission denied".',
    hides: ["address-unanswered"],
  },
  ({ name, index }, { host, vips }) => {
    const vip = vips.find((each) => familyOf(each) === 6);
    if (!vip || host.settings.get(index)?.hasIpv6 !== false) return undefined;
    return {
      message: `IPv6 is switched off on ${name}, so this host cannot hold ${vip}.`,
      fix: `Set net/ipv6/conf/${name}/disable_ipv6 to 0 with sysctl, and take any ipv6.disable=1 off the kernel's command line.`,
    };
  },
);

export const linkChecks: readonly Check[] = [missing, down, enslaved, withoutArp, withoutIpv6];
