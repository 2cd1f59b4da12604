import { parseIp } from "../../../base/address.ts";
import { vipsOf } from "../../model/claims.ts";
import type { PoolMap } from "../../model/launches.ts";
import { isComplete } from "../../model/model.ts";
import { spell } from "../../model/setting.ts";
import type { Check } from "../check.ts";

export const vipSwitchedOff: Check = {
  id: "vip-switched-off",
  title: "kube-vip is given an address that it is not told to hold",
  explanation:
    "kube-vip holds its address only with cp_enable. Without it, it serves Services and passes over the address in silence.",
  *find(model) {
    for (const { address, controlPlane, announcer } of model.all("kubeVipRuns")) {
      const ip = parseIp(address.value?.split(",", 1)[0] ?? "");
      if (!ip || address.isDefault || controlPlane.value !== false || !announcer.services) continue;
      if (vipsOf(model).has(ip) || /^(0\.0\.0\.0|::)$/.test(ip)) continue;
      yield {
        severity: "warning",
        at: controlPlane.at,
        message: `${address.knob.name} is ${ip}, but ${controlPlane.knob.name} is off, so kube-vip does not hold it.`,
        fix: `Set ${spell(controlPlane, true)}, or remove ${address.knob.name} if only Services are to be served.`,
        related: [address.at],
        about: [ip],
      };
    }
  },
};

export const arpOnLoopback: Check = {
  id: "arp-on-loopback",
  title: "ARP is announced on the loopback link",
  explanation:
    "lo is the usual link for BGP, where a router carries the address. Nothing that is sent on it leaves the node, so under ARP the neighbours are not told when the address moves.",
  *find(model) {
    for (const { program, methods, link, vips, services } of model.all("announcers")) {
      if (program !== "kube-vip" && program !== "buoy") continue;
      const [forVip, forServices] = [methods, services?.methods ?? methods].map((all) =>
        all.some(({ value }) => value === "arp"),
      );
      const own = services?.link?.value || services?.link?.unknown ? services.link : undefined;
      const links = [forVip && (vips.length > 0 || !own) ? link : undefined, forServices ? own : undefined];
      const used = links.find((each) => each?.value === "lo");
      if (!used) continue;
      const message = `${program} announces by ARP on lo, which reaches no other machine.`;
      yield { severity: "error", at: used.at, message, fix: `Set ${spell(used, "THE_NODES_LINK")}, such as eth0.` };
    }
  },
};

function label({ namespace, name }: PoolMap): string {
  return namespace ? `${namespace}/${name}` : name;
}

export const poolsNotRead: Check = {
  id: "pools-not-read",
  title: "The allocator reads another ConfigMap than the one with kube-vip's pools",
  explanation:
    "The cloud provider reads kube-system/kubevip unless KUBEVIP_NAMESPACE and KUBEVIP_CONFIG_MAP name another, and makes an empty one if that is missing. buoy reads the same one unless --pool-config-map names another. Services then stay pending.",
  *find(model) {
    const maps = model.all("poolMaps");
    const [map] = maps;
    const labels = new Set(maps.map(label));
    const names = new Set(maps.map(({ name }) => name));
    const isSeen = (reader: PoolMap): boolean =>
      reader.namespace ? labels.has(label(reader)) || labels.has(reader.name) : names.has(reader.name);
    const readers = model.all("poolMapReaders");
    const [reader] = readers;
    if (!map || !reader || readers.some(isSeen)) return;
    yield {
      severity: isComplete(model, "ConfigMap") ? "error" : "warning",
      at: map.at,
      message: `The pools are in the ConfigMap ${label(map)}, but ${reader.buoys ? "buoy" : "kube-vip's cloud provider"} reads ${label(reader)}.`,
      fix: `Make it ${label(reader)}, or ${reader.buoys ? `set ${spell({ knob: reader.buoys }, label(map))}` : "point the cloud provider at it"}.`,
      related: [reader.at],
    };
  },
};
