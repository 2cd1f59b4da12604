import { familyOf, inSubnet, parseIp } from "../../../base/address.ts";
import type { HaMode } from "../../model/installers.ts";
import type { Model } from "../../model/model.ts";
import { isUnset, spell } from "../../model/setting.ts";
import type { Check } from "../check.ts";
import { USUAL_PREFIX } from "../links/distance.ts";

const bothModesOn: Check = {
  id: "both-ha-modes-on",
  title: "The RKE2 role is asked for kube-vip, but keepalived is still on",
  explanation:
    "rke2_ha_mode_keepalived is true unless it is set otherwise, and the role deploys kube-vip only when it is false. " +
    "keepalived then holds the VIP without a word, every kube-vip variable is ignored, and LoadBalancer Services stay pending.",
  *find(model) {
    for (const { ha, keepalived, kubeVip, isWhole } of model.all("haModes")) {
      if (!ha.value || !keepalived.value || !kubeVip.value) continue;
      yield {
        severity: isWhole || !keepalived.isDefault ? "error" : "warning",
        at: keepalived.isDefault ? kubeVip.at : keepalived.at,
        message: `rke2_ha_mode_kubevip is true, but so is rke2_ha_mode_keepalived${keepalived.isDefault ? " by default" : ""}, so the role installs keepalived and never deploys kube-vip.`,
        fix: `Set ${spell(keepalived, false)}.`,
      };
    }
  },
};

/** `rke2_api_ip`, if it lies beside the servers, but neither they nor any announcer have it. */
function unheldAddress({ apiIp, servers }: HaMode, model: Model): string | undefined {
  const address = parseIp(apiIp.value ?? "");
  if (!address || servers.length === 0) return undefined;
  const prefix = USUAL_PREFIX[familyOf(address)];
  const isHeld =
    model.all("announcers").some(({ vips }) => vips.some(({ value }) => value === address)) ||
    model.all("nodes").some(({ addresses }) => addresses.some(({ value }) => value === address));
  return !isHeld && servers.every((server) => server && inSubnet(server, address, prefix)) ? address : undefined;
}

const haModeOff: Check = {
  id: "ha-mode-off",
  title: "The RKE2 role is asked for a VIP, but nothing is switched on to hold it",
  explanation:
    "The role installs neither kube-vip nor keepalived without rke2_ha_mode. Nodes still join through rke2_api_ip, so " +
    "if that was meant as a VIP, they wait for an address that nothing holds.",
  *find(model) {
    for (const mode of model.all("haModes")) {
      const { ha, keepalived, kubeVip, isWhole } = mode;
      const unheld = unheldAddress(mode, model);
      if (ha.value && keepalived.value === false && kubeVip.value === false && unheld)
        yield {
          severity: "info",
          at: kubeVip.isDefault ? keepalived.at : kubeVip.at,
          message: `Neither keepalived nor kube-vip is switched on, so only an outside load balancer can hold rke2_api_ip, ${unheld}.`,
          fix: `If there is none, set ${spell(kubeVip, true)} or ${spell(keepalived, true)}.`,
        };
      if (ha.value !== false) continue;
      // With keepalived switched off by name, the address is an outside load balancer's.
      if (!kubeVip.value && !(unheld && keepalived.value)) continue;
      const effect = `${kubeVip.value ? "kube-vip" : "keepalived"} is not deployed`;
      const also = kubeVip.value && keepalived.value ? ` and ${spell(keepalived, false)}` : "";
      yield {
        severity: kubeVip.value && unheld && isWhole ? "error" : "warning",
        at: ha.at,
        message: `rke2_ha_mode is ${ha.isDefault ? "not set" : "false"}, so ${effect}${unheld ? ` and no server holds rke2_api_ip, ${unheld}` : " although rke2_ha_mode_kubevip is true"}.`,
        fix: kubeVip.value
          ? `Set ${spell(ha, true)}${also}.`
          : `Set ${spell(ha, true)}, or ${spell(keepalived, false)} if an outside load balancer has the address.`,
      };
    }
  },
};

const vipLeftAtDefault: Check = {
  id: "vip-defaults-to-first-server",
  title: "The RKE2 role's VIP is left at the first server's own address",
  explanation:
    "Without rke2_api_ip the role hands keepalived or kube-vip the first server's own address. When another server " +
    "takes it over, two machines answer for it, and the first server may lose its address when it lets go.",
  *find(model) {
    for (const { ha, keepalived, kubeVip, apiIp, servers, isWhole } of model.all("haModes")) {
      if (!ha.value || !(keepalived.value || kubeVip.value) || !isUnset(apiIp)) continue;
      yield {
        severity: isWhole && servers.length > 1 ? "error" : "warning",
        at: apiIp.isDefault ? ha.at : apiIp.at,
        message: `rke2_ha_mode is true but rke2_api_ip is ${apiIp.isDefault ? "not set" : "left at its default"}, so ${keepalived.value ? "keepalived" : "kube-vip"} takes the first server's own address for the VIP.`,
        fix: "Set rke2_api_ip to a free address on the servers' subnet.",
      };
    }
  },
};

export const checks: readonly Check[] = [bothModesOn, haModeOff, vipLeftAtDefault];
