import { balancesLocally } from "./balance.ts";
import { reportStrayArguments } from "./flags.ts";
import { withGateway } from "./gateway.ts";
import type { Inputs, Layer } from "./inputs.ts";
import { NO_EXTRAS, readKubeVip } from "./kube-vip/read.ts";
import { fileLayer, flagLayer, variableLayer } from "./layers.ts";
import { merge } from "./merge.ts";
import { type Finding, Report } from "./report.ts";
import { resolve } from "./resolve.ts";
import { SCHEMA } from "./schema.ts";
import { wantsServices } from "./services.ts";
import type { Settings } from "./settings.ts";
import { readsKeepalived } from "./vrrp.ts";
import { readYamlFile } from "./yaml-file.ts";

export interface Reading {
  /** Undefined exactly when a finding is an error. */
  readonly settings: Settings | undefined;
  readonly findings: readonly Finding[];
}

/** Reads every source into checked settings. It never throws on bad input. */
export function readSettings(inputs: Inputs): Reading {
  const report = new Report();
  reportStrayArguments(inputs.strayArguments, inputs.mode, report);
  const own: Layer[] = [flagLayer(inputs, report), variableLayer(inputs.env, report)];
  const config = own.find((layer) => layer.config)?.config;
  const file = config && readYamlFile(config, inputs.files, report);
  if (file) own.push(fileLayer(config.text, file, report));

  const hasOwnWork = own.some(
    (layer) => layer.vip ?? layer["keepalived-conf"] ?? layer.services ?? layer.pool ?? layer["balance-local"],
  );
  const hasOwnWay = own.some((layer) => layer.announce ?? layer["bgp-peer"] ?? layer.servers);
  const kubeVip = inputs.mode === "manager" ? readKubeVip(inputs, { hasOwnWork, hasOwnWay }, report) : undefined;
  const merged = merge([...own, kubeVip?.layer ?? {}], inputs.mode, report);
  const rest = withGateway(resolve(merged, kubeVip?.extras ?? NO_EXTRAS, report), kubeVip?.gateway, merged, report);

  const vips =
    merged.values.vip ?? (wantsServices(merged) || readsKeepalived(merged) || balancesLocally(merged) ? [] : undefined);
  // After a bad address or an unreadable file, "no VIP" would only be a symptom.
  const explained = merged.refused.has("vip") || (config && !file) || kubeVip?.explainsNoVip;
  if (vips === undefined && !explained)
    report.error({ kind: "default", name: "vip" }, "no address is given", vipFix(inputs));
  const nodeName = merged.refused.has("node-name")
    ? undefined
    : (merged.values["node-name"] ?? hostName(inputs, report));

  const settings = vips && nodeName && !report.failed ? { vips: [...vips], nodeName, ...rest } : undefined;
  return { settings, findings: report.findings };
}

function vipFix({ mode, env }: Inputs): string {
  if (mode === "manager") return "Set the variable address to the virtual IP.";
  const hint = env.address || env.vip_address ? " kube-vip's variables are read by buoy manager, not by buoy run." : "";
  return `Add --vip ADDRESS, or set BUOY_VIP. For Services alone, add --services.${hint}`;
}

function hostName({ hostname }: Inputs, report: Report): string | undefined {
  const parsed = SCHEMA["node-name"].type.parse(hostname.trim());
  return report.take(
    { kind: "default", name: "host name" },
    parsed.ok ? parsed : { ...parsed, fix: "Set --node-name." },
  );
}
