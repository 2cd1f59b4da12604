import { familyOf, type Ip } from "../../../base/address.ts";
import { ipToNumber } from "../../../base/range.ts";
import type { Announcer, Vip } from "../../model/addresses.ts";
import { vipsOf } from "../../model/claims.ts";
import { type Model, view } from "../../model/model.ts";
import type { Kubelet } from "../../model/nodes.ts";
import { describePlace, isStated, isUnset, spell } from "../../model/setting.ts";
import { routesVip } from "../../model/ways.ts";
import type { Check, Fault } from "../check.ts";
import { addressesOf, guesses, isPinned, pinFix, runsOn, versionOf } from "./kubelets.ts";

interface Held {
  readonly vip: Vip;
  readonly announcer: Announcer;
}

/** The VIPs that go on a link, lowest first. More than a few add nothing to a finding. */
const heldOf = view((model): readonly Held[] =>
  [...vipsOf(model).values()]
    .filter(({ announcer: { methods } }) => methods.length === 0 || methods.some(({ value }) => value !== "table"))
    .filter(({ announcer }) => !routesVip(announcer))
    .sort((a, b) => Number(ipToNumber(a.vip.value) - ipToNumber(b.vip.value)))
    .slice(0, 64),
);

const registeredOf = view(
  (model) =>
    new Set(model.all("nodes").flatMap((node) => node.addresses.flatMap((a) => (a.use === "internal" ? a.value : [])))),
);

function causeOf({ distribution, nodeIp }: Kubelet, model: Model): string {
  if (distribution === "kubeadm") return "The kubelet has no node-ip";
  const version = versionOf(model);
  const release = version ? `${distribution} v${version.join(".")}` : `${distribution} from before October 2023`;
  const what = nodeIp?.value?.includes(",") ? "a dual-stack node-ip" : "the node's address";
  return `With the cloud controller off, ${release} does not hand ${what} to the kubelet`;
}

/** A look-up of the node's name gives its addresses in numerical order, without the deprecated ones. */
function byLookUp(kubelet: Kubelet, held: readonly Held[], model: Model): Fault | undefined {
  const isGuessing = guesses(kubelet, model);
  if (isGuessing === false) return undefined;
  const own = addressesOf(kubelet, model).find((ip) => !vipsOf(model).has(ip));
  const isBelow = (vip: Ip): boolean =>
    own !== undefined && familyOf(vip) === familyOf(own) && ipToNumber(vip) < ipToNumber(own);
  const vips = held.map(({ vip }) => vip);
  const visible = vips.filter(({ deprecated }) => !deprecated);
  const taken = vips.find(({ value }) => registeredOf(model).has(value));
  const lower = visible.find(({ value }) => isBelow(value));
  // kubeadm's kubelets are seldom pinned, and a line in /etc/hosts is enough to keep them right.
  const isRancher = kubelet.distribution !== "kubeadm";
  const vip = taken ?? lower ?? (isRancher ? visible[0] : undefined);
  if (!vip) return undefined;
  const outcome = taken
    ? `has taken the VIP ${vip.value} on one node`
    : lower
      ? `can take the VIP ${vip.value}, which sorts below the node's own ${own}`
      : `would take the VIP ${vip.value} on a node whose own address is higher`;
  return {
    severity: taken || (lower && isRancher && isGuessing) ? "warning" : "info",
    at: kubelet.kubeletNodeIp.at,
    message: `${causeOf(kubelet, model)}, so it guesses the node's address and ${outcome}.`,
    fix: pinFix(kubelet, own),
    related: [vip.at],
    about: [vip.value],
  };
}

/** k3s refuses to choose among several IPv4 addresses on `flannel-iface`, deprecated or not. */
function byLink(kubelet: Kubelet, held: readonly Held[]): Fault | undefined {
  const { addressLink, nodeIp, ownAddress } = kubelet;
  if (!isStated(addressLink) || !nodeIp || !isUnset(nodeIp)) return undefined;
  const { vip } =
    held.find((each) => each.announcer.link?.value === addressLink.value && familyOf(each.vip.value) === 4) ?? {};
  if (!vip) return undefined;
  return {
    severity: "warning",
    at: nodeIp.at,
    message: `Without node-ip, k3s takes its address from ${addressLink.value}, and can refuse to restart while the VIP ${vip.value} is there too.`,
    fix: `Set ${spell(nodeIp, ownAddress ?? "ADDRESS")}${ownAddress ? "" : ", with the node's own address"}.`,
    related: [addressLink.at, vip.at],
    about: [vip.value],
  };
}

export const nodeIpNotPinned: Check = {
  id: "node-ip-not-pinned",
  title: "A node is left to guess its address beside a VIP",
  explanation:
    "A kubelet without --node-ip looks up the node's name, and systemd answers with every local address, lowest first. A lower VIP that is not deprecated then becomes the InternalIP. k3s and RKE2 are safe while their cloud controller runs; without it, releases before v1.26.10, v1.27.7 and v1.28.3 keep even a stated node-ip from the kubelet. k3s with flannel-iface and no node-ip cannot choose between two addresses on that link. Give each node its own address.",
  find(model) {
    const kubelets = model.all("kubelets");
    // One node's options may be split between its unit and its file.
    const isSplit = kubelets.some((each) => each.cloudController?.unknown && each.node === undefined && isPinned(each));
    const isUnitPinned = kubelets.some((each) => each.cloudController?.unknown && isStated(each.nodeIp));
    const faults = new Map<string, Fault>();
    for (const kubelet of kubelets) {
      const held = heldOf(model).filter(({ announcer }) => runsOn(announcer, kubelet));
      const fault =
        (isUnitPinned ? undefined : byLink(kubelet, held)) ?? (isSplit ? undefined : byLookUp(kubelet, held, model));
      if (!fault) continue;
      // The hosts of an inventory share one setting, which needs one finding.
      const earlier = faults.get(describePlace(fault.at));
      if (!earlier || (earlier.severity === "info" && fault.severity !== "info"))
        faults.set(describePlace(fault.at), fault);
    }
    return faults.values();
  },
};

export const cniMayTakeVip: Check = {
  id: "cni-may-take-vip",
  title: "Calico can detect a VIP as the node's address",
  explanation:
    "Calico's can-reach method takes the source address of the route to its target, which on the VIP's holder is the VIP itself. Its first-found method takes the first address that it meets, which is the VIP if that came up before the node's own. Pod traffic then follows the VIP to another node. The kubernetes-internal-ip method has neither risk.",
  *find(model) {
    const held = heldOf(model);
    for (const { detection } of model.all("cnis")) {
      if (!isStated(detection)) continue;
      const target = held.find(({ vip }) => detection.value === `can-reach=${vip.value}`);
      const { vip } = target ?? (detection.value === "first-found" ? held[0] : undefined) ?? {};
      if (!vip) continue;
      yield {
        severity: target ? "warning" : "info",
        at: detection.at,
        message: target
          ? `Calico finds each node's address by the route to the VIP ${vip.value}, so on the VIP's holder it finds the VIP.`
          : `Calico takes the first address that it finds, which is the VIP ${vip.value} if that comes up before the node's own.`,
        fix: `Set ${spell(detection, "kubernetes-internal-ip")}.`,
        related: [vip.at],
        about: [vip.value],
      };
    }
  },
};
