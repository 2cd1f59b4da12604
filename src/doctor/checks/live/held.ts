// The VIPs that are on this host now.

import { familyOf } from "../../../base/address.ts";
import type { Address, Link } from "../../../base/network.ts";
import { ipToNumber } from "../../../base/range.ts";
import { vipsOf } from "../../model/claims.ts";
import type { Host } from "../../model/live.ts";
import { HOLDERS, IPVS_LINK, NODE_AGENTS, nodesAt, onHost, ownAddressesOf } from "../../model/membership.ts";
import { type Gap, type Model, view } from "../../model/model.ts";
import { hasArp } from "../../model/routed.ts";
import { isStated } from "../../model/setting.ts";
import type { Check, Fault } from "../check.ts";
import { defaultLink } from "./duties.ts";

interface Held {
  readonly host: Host;
  readonly address: Address;
  readonly link: Link;
  /** The host's own addresses of that family on that link. */
  readonly beside: readonly Address[];
}

const heldVips = view((model): readonly Held[] =>
  model.all("liveHosts").flatMap((host) => {
    const own = ownAddressesOf(host, model);
    return host.addresses.flatMap((address) => {
      const link = host.links.find(({ index }) => index === address.link);
      if (!link || link.name === IPVS_LINK || !host.vips.includes(address.ip)) return [];
      const beside = own.filter((each) => each.link === link.index && familyOf(each.ip) === familyOf(address.ip));
      return [{ host, address, link, beside }];
    });
  }),
);

type Trouble = Pick<Fault, "severity" | "message" | "fix"> | Pick<Gap, "reason">;

function heldCheck(about: Omit<Check, "find">, judge: (held: Held, model: Model) => Trouble | undefined): Check {
  return {
    ...about,
    find: (model) =>
      heldVips(model).flatMap((held) => {
        const trouble = judge(held, model);
        return trouble ? [{ ...trouble, at: onHost(held.link.name), about: [held.address.ip] }] : [];
      }),
  };
}

/** Whether a kubelet may run here, now or later, with no address pinned. */
function kubeletMayErr({ host, address }: Held, model: Model): boolean {
  const agents = (host.processes ?? []).filter(({ name }) => NODE_AGENTS.includes(name));
  const isConfigured = model
    .all("kubelets")
    .filter(({ at }) => at.file !== undefined && host.files.includes(at.file))
    .some(
      ({ kubeletNodeIp, nodeIp, distribution }) =>
        isStated(kubeletNodeIp) || (distribution === "k3s" && isStated(nodeIp)),
    );
  if (isConfigured || agents.some(({ hasNodeIp }) => hasNodeIp)) return false;
  const isNode = agents.length > 0 || nodesAt(host, model).length > 0;
  return isNode || vipsOf(model).get(address.ip)?.announcer.program !== "keepalived";
}

/** The kubelet takes an IPv6 address only where there is no IPv4 default route. */
function isKubeletFamily({ host, address }: Held): boolean {
  return familyOf(address.ip) === 4 || !host.routes.some(({ family }) => family === 4);
}

const first = heldCheck(
  {
    id: "vip-first-on-link",
    title: "The VIP comes before the node's own address",
    explanation:
      "A kubelet without --node-ip, and kubeadm, take the first address on the default route's link, deprecated or not. The VIP comes first when the node's own address was added after it, as when a DHCP lease returns late.",
    hides: ["vip-sorts-first"],
  },
  (held, model) => {
    const { host, address, link, beside } = held;
    const family = familyOf(address.ip);
    const [own] = beside;
    const route = host.routes.find((each) => each.family === family);
    if (address.dadFailed || address.scope === "host" || (route ? route.link !== link.index : !own)) return undefined;
    if (!own) {
      return {
        severity: "warning",
        message: `${address.ip} is the only IPv${family} address on ${link.name}, so it serves as this host's own.`,
        fix: `If it is the host's own, choose another VIP. Otherwise give ${link.name} its own address back.`,
      };
    }
    const hasIpv4 = ownAddressesOf(host, model).some(({ ip }) => familyOf(ip) === 4);
    if (
      !kubeletMayErr(held, model) ||
      (family === 6 && hasIpv4) ||
      host.addresses.indexOf(address) > host.addresses.indexOf(own)
    )
      return undefined;
    return {
      severity: "warning",
      message: `${address.ip} comes before ${own.ip} on ${link.name}, so a kubelet or kubeadm would take it for the node's address.`,
      fix: `Give the kubelet --node-ip=${own.ip}.${family === 4 ? " Moving the VIP away and back restores the order." : ""}`,
    };
  },
);

const sortsFirst = heldCheck(
  {
    id: "vip-sorts-first",
    title: "The host's name resolves to the VIP",
    explanation:
      "systemd answers for the host's own name with its addresses in numeric order, leaving out deprecated ones, and a kubelet without --node-ip takes the first. buoy, and kube-vip from v1.0, add the VIP deprecated.",
  },
  (held, model) => {
    const { host, address, link, beside } = held;
    const [own] = beside;
    if (!kubeletMayErr(held, model) || !own || address.deprecated || address.dadFailed || !isKubeletFamily(held))
      return undefined;
    if ((defaultLink(host) ?? link) !== link || beside.some(({ ip }) => ipToNumber(ip) < ipToNumber(address.ip)))
      return undefined;
    return {
      severity: "warning",
      message: `${address.ip} is not deprecated and sorts below ${own.ip} on ${link.name}, so a kubelet that looks up the host's name takes it for the node's address.`,
      fix: `Give the kubelet --node-ip=${own.ip}.`,
    };
  },
);

const source = heldCheck(
  {
    id: "vip-is-source",
    title: "This host sends from the VIP",
    explanation:
      "Its outgoing connections break when the address moves, and peers such as etcd refuse a source that is not in the node's certificate. An IPv6 VIP must be deprecated, and an IPv4 one must not be its subnet's primary address.",
  },
  ({ host, address, link, beside }) => {
    const { ip, prefix } = address;
    const destination = host.sources.get(ip);
    const [own] = beside;
    if (!destination || !own) return undefined;
    return {
      severity: "warning",
      message: `This host sends to ${destination} from the VIP ${ip}, and not from ${own.ip}.`,
      fix:
        familyOf(ip) === 6
          ? `Add it deprecated, as buoy and kube-vip from v1.0 do (in keepalived: preferred_lft 0). For now: ip address change ${ip}/${prefix} dev ${link.name} preferred_lft 0`
          : `Add the VIP as a /32, after the host's own address, and take it out of any route's src.`,
    };
  },
);

const dadFailed = heldCheck(
  {
    id: "vip-dad-failed",
    title: "An IPv6 VIP failed duplicate address detection",
    explanation:
      "The former holder still had the address when this host added it. The kernel keeps it listed, but never uses it or tries again, so the holder believes that all is well.",
    hides: ["address-unanswered", "vip-left-behind"],
  },
  ({ address: { ip, prefix, dadFailed: hasFailed }, link }) => {
    if (!hasFailed) return undefined;
    return {
      severity: "error",
      message: `${ip} is marked dadfailed on ${link.name}, so this host does not answer for it.`,
      fix: `Once no other machine has it, remove it (ip address del ${ip}/${prefix} dev ${link.name}) and restart what added it.`,
    };
  },
);

const leftBehind = heldCheck(
  {
    id: "vip-left-behind",
    title: "A VIP is on this host, and nothing looks after it",
    explanation:
      "kube-vip and keepalived leave their addresses behind when they are killed. The host goes on answering for the VIP, beside whichever node is elected next.",
  },
  ({ host, address, link, beside }, model) => {
    const { ip, prefix, validSeconds, secondary } = address;
    const announcer = vipsOf(model).get(ip)?.announcer;
    // Removing a subnet's primary address would take the host's own with it.
    const mayBeOwn = beside.length === 0 || (!secondary && beside.some((each) => each.secondary));
    if (mayBeOwn || Number.isFinite(validSeconds) || (announcer && !hasArp(announcer.methods))) return undefined;
    if (host.statuses.some((status) => status.address === ip)) return undefined;
    if (!host.processes)
      return { reason: `Whether a daemon looks after ${ip} is unknown, since doctor cannot see the host's processes.` };
    if (host.processes.some(({ name }) => HOLDERS.includes(name))) return undefined;
    return {
      severity: "warning",
      message: `${ip} is on ${link.name} for good, but no buoy, kube-vip or keepalived runs here to give it up.`,
      fix: `Start the daemon again, or remove the address: ip address del ${ip}/${prefix} dev ${link.name}`,
    };
  },
);

export const heldChecks: readonly Check[] = [first, sortsFirst, source, dadFailed, leftBehind];
