import { isComplete } from "../../model/model.ts";
import { advertisementsOf } from "../../model/pools.ts";
import { spell } from "../../model/setting.ts";
import type { Check } from "../check.ts";

const FEATURES = { arp: "L2 announcements", bgp: "the BGP control plane" } as const;

export const ciliumFeatureOff: Check = {
  id: "cilium-feature-off",
  title: "Cilium has a policy for a feature that is switched off",
  explanation:
    "Cilium acts on a CiliumL2AnnouncementPolicy only with l2announcements enabled, which in turn needs its replacement for kube-proxy, and on its BGP resources only with bgpControlPlane enabled. All three are off by default.",
  *find(model) {
    const switches = model.all("ciliumSwitches");
    const [first] = switches;
    if (!first) return;
    const isOff = (name: keyof typeof first): boolean => switches.every((each) => each[name].value === false);
    const advertisements = advertisementsOf(model, "Cilium");
    for (const method of ["arp", "bgp"] as const) {
      const user = advertisements.find((each) => each.method.value === method);
      if (!user) continue;
      if (isOff(method)) {
        const isNeeded = advertisements.every((each) => isOff(each.method.value));
        const isCertain = !first[method].isDefault || isComplete(model, "ConfigMap");
        yield {
          severity: isNeeded && isCertain ? "error" : "warning",
          at: first[method].at,
          message: `Cilium runs without ${FEATURES[method]}, so ${user.name} has no effect.`,
          fix: `Set ${spell(first[method], true)}, then restart Cilium's agents and operator.`,
          related: [user.at],
        };
      } else if (method === "arp" && isOff("replacesKubeProxy")) {
        yield {
          severity: "warning",
          at: first.replacesKubeProxy.at,
          message: `Cilium does not replace kube-proxy, which the L2 announcements of ${user.name} rely on.`,
          fix: `Set ${spell(first.replacesKubeProxy, true)}, with k8sServiceHost and k8sServicePort.`,
          related: [user.at],
        };
      }
    }
  },
};
