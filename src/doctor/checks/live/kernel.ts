import { familyOf } from "../../../base/address.ts";
import { isBefore } from "../../../base/version.ts";
import { howToGrant } from "../../../linux/errors.ts";
import { attachmentOf, IPVS_LINK, onHost, ownAddressesOf } from "../../model/membership.ts";
import type { Model } from "../../model/model.ts";
import { routesVip } from "../../model/ways.ts";
import type { Check, Fault } from "../check.ts";
import { type Duty, defaultLink, dutiesOf } from "./duties.ts";
import { linkCheck, subjectOf } from "./links.ts";
import { exportsTable } from "./modes.ts";
import { peersOf } from "./sessions.ts";

const NEVER_REPLY = 8;

function hasIpv4({ vips, forServices }: Duty): boolean {
  return forServices || vips.some((vip) => familyOf(vip) === 4);
}

const ipvsAnswers: Check = {
  id: "kernel-answers-for-ipvs",
  title: "This host answers ARP for every Service address",
  explanation:
    "kube-proxy in IPVS mode puts each Service's address on kube-ipvs0 on every node, and by default Linux answers for an address on any link. Traffic then goes to whichever node answers last, and the Local policy breaks.",
  hides: ["address-answered-twice"],
  *find(model) {
    // Its configuration is the cause then, and has a check of its own.
    if (model.all("kubeProxies").some(({ mode, strictArp }) => mode.value === "ipvs" && strictArp.value === false))
      return;
    for (const host of model.all("liveHosts")) {
      const dummy = host.links.find(({ name }) => name === IPVS_LINK);
      const own = ownAddressesOf(host, model);
      const exposed = host.addresses.flatMap(({ ip, link }) => {
        const attached = link === dummy?.index && familyOf(ip) === 4 ? attachmentOf(ip, own) : undefined;
        const settings = attached && attached.ip !== ip ? host.settings.get(attached.link) : undefined;
        return settings && (settings.arpIgnore === 0 || settings.arpAnnounce < 2) ? [{ ip, settings }] : [];
      });
      const [first] = exposed;
      if (!first) continue;
      const { arpIgnore, arpAnnounce } = first.settings;
      const effect = arpIgnore === 0 ? "answers ARP for it" : "can name it as the sender of its own ARP requests";
      yield {
        severity: "warning",
        at: onHost(IPVS_LINK),
        message: `${first.ip} is on ${IPVS_LINK}, and with arp_ignore ${arpIgnore} and arp_announce ${arpAnnounce} this host ${effect}, whichever node holds it.`,
        fix: "Set kube-proxy's ipvs.strictARP to true and restart it, which sets arp_ignore to 1 and arp_announce to 2.",
        about: exposed.map(({ ip }) => ip),
      };
    }
  },
};

const arpIgnored = linkCheck(
  {
    id: "arp-ignored",
    title: "This host answers no ARP request on the VIP's link",
    explanation:
      "With arp_ignore at 8 the kernel answers for no address, so clients lose the VIP when their caches expire.",
    hides: ["address-unanswered"],
  },
  ({ name, index }, duty) => {
    if (!duty.usesArp || !hasIpv4(duty) || duty.host.settings.get(index)?.arpIgnore !== NEVER_REPLY) return undefined;
    return {
      message: `arp_ignore is 8 on ${name}, so this host never answers for ${subjectOf(duty)}.`,
      fix: `Set net/ipv4/conf/${name}/arp_ignore and net/ipv4/conf/all/arp_ignore to 0 or 1 with sysctl.`,
    };
  },
);

const proxyArp = linkCheck(
  {
    id: "proxy-arp-on",
    title: "This host does proxy ARP on the VIP's link",
    explanation:
      "It answers for any address that it would route through another link. If that is true of a VIP, it draws the traffic whichever node holds the address.",
  },
  ({ name, index }, duty, model) => {
    const { host, vips, usesArp } = duty;
    const settings = host.settings.get(index);
    if (!usesArp || !hasIpv4(duty) || !settings?.proxyArp || !settings.forwards) return undefined;
    const own = ownAddressesOf(host, model);
    const routed = vips.find((vip) => (attachmentOf(vip, own)?.link ?? defaultLink(host)?.index ?? index) !== index);
    return {
      severity: routed ? "warning" : "info",
      message: `proxy_arp is on for ${name}, so this host answers there for ${routed ? `${routed}, which` : "any address that"} it routes through another link.`,
      fix: `Unless you need it, set net/ipv4/conf/${name}/proxy_arp and net/ipv4/conf/all/proxy_arp to 0 with sysctl.`,
    };
  },
);

const strictFilter = linkCheck(
  {
    id: "strict-rp-filter",
    title: "Clients from other subnets are dropped on a second link",
    explanation:
      "With rp_filter at 1, the kernel drops a packet whose reply would leave by another link. On a link without the default route, that is every client outside its subnet, unless a routing rule says otherwise. With routed addresses, it is all that a second router sends.",
  },
  ({ name, index }, duty) => {
    const routes = duty.host.routes.filter(({ family }) => family === 4);
    const [best] = routes;
    if (!best || !hasIpv4(duty) || !duty.usesArp || duty.host.settings.get(index)?.rpFilter !== 1) return undefined;
    const here = routes.find(({ link }) => link === index);
    if (here?.metric === best.metric) return undefined;
    return {
      // A gateway of its own suggests that clients do come from beyond it.
      severity: here ? "warning" : "info",
      message: `rp_filter is strict on ${name} and the default route is on ${defaultLink(duty.host)?.name}, so clients from other subnets cannot reach ${subjectOf(duty)}.`,
      fix: `If there are such clients, set net/ipv4/conf/${name}/rp_filter to 2 with sysctl, or add a routing rule for the replies.`,
    };
  },
);

/** buoy installs none of a peer's routes, so a reply leaves by the default route whichever router sent the packet. */
function* strictUplinks(model: Model): Iterable<Fault> {
  for (const host of model.all("liveHosts")) {
    const routes = host.routes.filter(({ family }) => family === 4);
    const [best] = routes;
    const own = ownAddressesOf(host, model);
    const uplinks = new Set([
      ...peersOf(host, model).map((peer) => attachmentOf(peer, own)?.link),
      ...(exportsTable(host, model) ? routes.map(({ link }) => link) : []),
    ]);
    for (const { index, name } of host.links) {
      if (!best || !uplinks.has(index) || host.settings.get(index)?.rpFilter !== 1) continue;
      if (routes.some(({ link, metric }) => link === index && metric === best.metric)) continue;
      yield {
        severity: "warning",
        at: onHost(name),
        message: `rp_filter is strict on ${name} and the default route is on ${defaultLink(host)?.name}, so what the router on ${name} forwards from other subnets is dropped.`,
        fix: `Set net/ipv4/conf/${name}/rp_filter to 2 with sysctl, or give the default route a next hop on each uplink.`,
      };
    }
  }
}

const notForwarding = linkCheck(
  {
    id: "forwarding-off",
    title: "This host announces Services but does not forward",
    explanation: "kube-proxy rewrites a Service's address to a pod's, and the kernel then has to forward the packet.",
  },
  ({ name, index }, { host, forServices, isCertain }) => {
    if (!forServices || !isCertain || host.settings.get(index)?.forwards !== false) return undefined;
    return {
      severity: "warning",
      message: `IPv4 forwarding is off on ${name}, so packets for Services stop at this host.`,
      fix: "Set net.ipv4.ip_forward = 1 in a file under /etc/sysctl.d, and run sysctl --system.",
    };
  },
);

/** Who puts the address back by itself, and how soon. */
function restorer({ announcer, host, vips }: Duty): string | undefined {
  if (announcer?.program === "buoy" || host.statuses.some(({ address }) => vips.includes(address)))
    return "buoy puts it back at once";
  const isRecent = announcer?.program === "kube-vip" && announcer.version && !isBefore(announcer.version, [1, 0, 0]);
  return isRecent ? "kube-vip puts it back within seconds" : undefined;
}

const stripped = linkCheck(
  {
    id: "network-manager-strips-vip",
    title: "A network manager removes the VIP",
    explanation:
      "systemd-networkd removes addresses that it did not add whenever it restarts, as it does in an unattended upgrade, and NetworkManager when a connection is applied again. buoy restores the address at once. Older releases of kube-vip and keepalived go on believing that they hold it, so nothing fails over.",
  },
  ({ name, index }, duty) => {
    const stripper = duty.host.settings.get(index)?.stripper;
    if (!stripper || duty.vips.length === 0 || (duty.announcer && routesVip(duty.announcer))) return undefined;
    const restored = restorer(duty);
    const removal = `${stripper.name} manages ${name}, and removes ${subjectOf(duty)}`;
    const after = restored ? `; ${restored}.` : ".";
    if (stripper.name === "NetworkManager") {
      const fix = "Move the address to another node before you run nmcli connection up or nmcli device reapply.";
      return { severity: "info", message: `${removal} when its connection is applied again${after}`, fix };
    }
    const dropIn = `/etc/systemd/network/${stripper.file.split("/").at(-1)}.d/keep.conf`;
    return {
      severity: restored || !duty.announcer ? "info" : "warning",
      message: `${removal} whenever it restarts${after}`,
      fix: `Put KeepConfiguration=yes under [Network] in ${dropIn}.`,
    };
  },
);

const capabilities: Check = {
  id: "capability-withheld",
  title: "A process on this host lacks NET_ADMIN or NET_RAW",
  explanation:
    "Adding an address takes NET_ADMIN, and announcing it NET_RAW. doctor looks at kube-vip and keepalived where they run, and at itself when it is root in a container.",
  *find(model) {
    for (const host of model.all("liveHosts")) {
      const duties = dutiesOf(model).filter((duty) => duty.host === host);
      const needsRaw = duties.length === 0 || duties.some(({ usesArp }) => usesArp);
      const needed = (["NET_ADMIN", "NET_RAW"] as const).filter((name) => name === "NET_ADMIN" || needsRaw);
      const holders = (host.processes ?? []).filter(({ name }) => name === "kube-vip" || name === "keepalived");
      for (const program of new Set(holders.map(({ name }) => name))) {
        // keepalived's scripts run as children with fewer rights.
        const all = holders.filter(({ name }) => name === program);
        const missing = needed.filter((name) => all.every(({ lacks }) => lacks.includes(name)));
        if (missing.length === 0) continue;
        yield {
          severity: duties.some(({ usesArp }) => usesArp) ? "error" : "warning",
          at: onHost(program),
          message: `${program} runs on this host without ${missing.join(" and ")}.`,
          fix: howToGrant(missing),
        };
      }
      const missing = needed.filter((name) => host.withheld.includes(name));
      if (missing.length === 0 || duties.length === 0 || holders.length > 0 || host.statuses.length > 0) continue;
      yield {
        severity: "warning",
        at: onHost("capabilities"),
        message: `doctor runs as root without ${missing.join(" and ")}, so a daemon that is started the same way cannot hold an address.`,
        fix: howToGrant(missing),
      };
    }
  },
};

export const kernelChecks: readonly Check[] = [
  ipvsAnswers,
  arpIgnored,
  proxyArp,
  { ...strictFilter, find: (model) => [...strictFilter.find(model), ...strictUplinks(model)] },
  notForwarding,
  stripped,
  capabilities,
];
