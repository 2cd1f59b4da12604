import type { Pool } from "../../model/addresses.ts";
import { advertisersOf } from "../../model/claims.ts";
import { poolsHolding } from "../../model/pools.ts";
import { spell } from "../../model/setting.ts";
import type { Check } from "../check.ts";
import { answerersOf } from "./rivals.ts";

export const ipvsWithoutStrictArp: Check = {
  id: "ipvs-without-strict-arp",
  title: "kube-proxy runs IPVS without strict ARP",
  explanation:
    "In IPVS mode kube-proxy puts every Service's address on kube-ipvs0 on every node, and by default Linux answers ARP for any address that it holds. So all nodes answer, whichever was elected. Strict ARP stops that. Other modes, and addresses that are routed by BGP, do not need it.",
  *find(model) {
    const [answerer] = answerersOf(model);
    const proxies = model.all("kubeProxies");
    if (!answerer || proxies.some(({ mode }) => mode.value === "none")) return;
    const mayBeGone = model.all("cnis").some(({ replacesKubeProxy }) => replacesKubeProxy?.value);
    for (const { mode, strictArp } of proxies) {
      if (mode.value !== "ipvs" || strictArp.value || strictArp.unknown) continue;
      yield {
        severity: mayBeGone ? "warning" : "error",
        at: strictArp.at,
        message: `kube-proxy runs in IPVS mode without strict ARP, so every node answers for the Service addresses that ${answerer.program} announces.`,
        fix: `Set ${spell(strictArp, true)}, then restart kube-proxy.`,
        related: [mode.at, answerer.at],
      };
    }
  },
};

/** Cisco's default for an untrusted port, in packets a second. */
const INSPECTION_LIMIT = 15;

export const arpInspectionLimit: Check = {
  id: "arp-inspection-limit",
  title: "A failover may announce more addresses at once than a switch allows",
  explanation:
    "When one node takes over many addresses it announces them all together. A switch with dynamic ARP inspection shuts a port that sends more than 15 ARP packets a second, unless it is told otherwise, which takes the whole node off the network.",
  *find(model) {
    const rate = model.all("buoyServices").at(0)?.announceRate;
    const answerer = answerersOf(model).find(({ program }) => program !== "buoy" || !rate?.value);
    if (!answerer) return;
    const slower =
      answerer.program === "buoy" && rate
        ? `Or set ${spell(rate, 10)}.`
        : "buoy can keep below it with --announce-rate.";
    const isRouted = (pool: Pool): boolean => {
      const methods = advertisersOf(model, pool).map(({ method }) => method.value);
      return methods.length > 0 && !methods.includes("arp");
    };
    const addresses = new Set<string>();
    for (const { assigned, requested, onlyExternal, sharingKey, namespace, name } of model.all("services")) {
      if (onlyExternal) continue;
      const known = (assigned ?? requested).map(({ value }) => value);
      if (assigned === undefined && known.length === 0) addresses.add(sharingKey ?? `${namespace}/${name}`);
      for (const address of known)
        if (!address.includes(":") && !poolsHolding(model, address).some(isRouted)) addresses.add(address);
    }
    if (addresses.size <= INSPECTION_LIMIT) return;
    yield {
      severity: "info",
      at: answerer.at,
      message: `${addresses.size} Service addresses are announced by ARP, and a switch with dynamic ARP inspection shuts a port that sends more than ${INSPECTION_LIMIT} ARP packets a second.`,
      fix: `If your switches inspect ARP, trust the nodes' ports or raise their limit. ${slower}`,
    };
  },
};
