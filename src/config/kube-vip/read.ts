import type { Layer } from "../inputs.ts";
import { type Given, type Parsed, quote, type Report } from "../report.ts";
import { boolean, integer, notSupported } from "../values/basic.ts";
import { annotations, namespace } from "../values/kubernetes.ts";
import { listener, vips } from "../values/network.ts";
import { readBalance } from "./balance.ts";
import { reportNearMisses } from "./near-misses.ts";
import { type KubeVipRouting, NO_ROUTING, readRouting } from "./routing.ts";
import { type KubeVipInputs, readSources, type Sources } from "./sources.ts";
import { GATEWAY_MODE, KUBE_VIP_SETTINGS, type KubeVipSetting, READ } from "./table.ts";
import { parseLogLevel, parseSubnet } from "./values.ts";

/** What only kube-vip's settings can say. */
export interface KubeVipExtras {
  readonly leftoverPrefixes: readonly number[];
  readonly fallbackNamespace: string;
  readonly leaseAnnotations: Readonly<Record<string, string>>;
  readonly healthPort: number | undefined;
  readonly balancePort?: number;
  readonly writesStatus: boolean;
  readonly routing: KubeVipRouting;
}

export const NO_EXTRAS: KubeVipExtras = {
  leftoverPrefixes: [],
  fallbackNamespace: "kube-system",
  leaseAnnotations: {},
  healthPort: undefined,
  writesStatus: true,
  routing: NO_ROUTING,
};

export interface KubeVipReading {
  readonly layer: Layer;
  readonly extras: KubeVipExtras;
  /** What switched WireGuard mode on. */
  readonly gateway: Given | undefined;
  /** The report already has an error that accounts for a missing VIP. */
  readonly explainsNoVip: boolean;
}

type Found = Sources["given"];

const MIN_ARP_RATE_MS = 500;

/** Translates kube-vip's variables, flags and file. With `hasOwnWork`, a buoy setting has named something to serve, and with `hasOwnWay`, how. */
export function readKubeVip(
  inputs: KubeVipInputs,
  { hasOwnWork, hasOwnWay }: { hasOwnWork: boolean; hasOwnWay: boolean },
  report: Report,
): KubeVipReading {
  const { given: found, fileIsUnreadable } = readSources(inputs, report);
  const value = <T>(setting: KubeVipSetting, parse: (text: string) => Parsed<T>): T | undefined => {
    const given = found.get(setting);
    return given && report.take(given.source, parse(given.text));
  };

  refuseUnbuilt(found, report);
  const gateway = value(GATEWAY_MODE, boolean.parse) ? found.get(GATEWAY_MODE) : undefined;
  const services = boolean.parse(found.get(READ.services)?.text ?? "false");
  // A bad value is reported with the setting itself.
  const wantsServices = !services.ok || services.value;
  const controlPlane = value(READ.controlPlane, boolean.parse) ?? !wantsServices;
  const arp = value(READ.arp, boolean.parse);
  const routed = readRouting(found, value, report);
  if (!controlPlane && !wantsServices && !hasOwnWork)
    refuseOff(found.get(READ.controlPlane), "nothing to serve", report);
  const { announce } = routed.layer;
  if (arp === false && !announce && !hasOwnWay && !gateway)
    refuseOff(found.get(READ.arp), "no way to announce the VIP", report);
  if (arp && gateway) report.error(gateway.source, "vip_arp is true as well", "Switch one off.");
  if (arp && announce)
    report.warn(announce.source, "vip_arp is true as well, and buoy announces by route alone", "Switch one off.");

  const balanced = readBalance(found, controlPlane, report);
  const layer: Layer = {
    ...routed.layer,
    ...balanced.layer,
    vip: controlPlane ? (found.get(READ.address) ?? found.get(READ.oldAddress)) : undefined,
    kubeconfig: kubeconfig(found.get(READ.kubeconfig), inputs, report),
    "announce-every": arpRate(found.get(READ.arpRate), report),
    "log-level": rewritten(found.get(READ.logLevel), value(READ.logLevel, parseLogLevel)),
    listen: metrics(found, inputs, report),
  };
  for (const [{ use }, given] of found) if (use.kind === "read" && use.as) layer[use.as] = given;
  // kube-vip's manifests carry these whatever the address is, and nothing reads them beside an IP address.
  const address = layer.vip && vips.parse(layer.vip.text);
  if (!hasOwnWork && !(address?.ok && address.value.wish)) layer["dns-mode"] = layer["dhcp-mode"] = undefined;

  if (value(READ.legacyClasses, boolean.parse) === false && inputs.env[READ.className.variable] !== "")
    layer["class-only"] = rewritten(found.get(READ.legacyClasses), "true");
  const vipless =
    controlPlane && wantsServices && !layer.vip && !hasOwnWork && !fileIsUnreadable && found.get(READ.controlPlane);
  if (vipless)
    report.error(vipless.source, "it is true, but no address is given", "Set the variable address to the virtual IP.");

  const extras: KubeVipExtras = {
    leftoverPrefixes: value(READ.subnet, parseSubnet) ?? NO_EXTRAS.leftoverPrefixes,
    fallbackNamespace: value(READ.namespace, namespace.parse) ?? NO_EXTRAS.fallbackNamespace,
    leaseAnnotations: value(READ.annotations, annotations.parse) ?? NO_EXTRAS.leaseAnnotations,
    healthPort: value(READ.healthPort, integer("port", 0, 65535).parse) || undefined,
    balancePort: balanced.port,
    writesStatus: !value(READ.noStatus, boolean.parse),
    routing: routed.routing,
  };
  warnOfDifferences(found, extras, report);
  reportNearMisses(inputs.env, report);
  return { layer, extras, gateway, explainsNoVip: fileIsUnreadable || !controlPlane };
}

function isOn(given: Given | undefined, report: Report): given is Given {
  return given !== undefined && report.take(given.source, boolean.parse(given.text)) === true;
}

function refuseUnbuilt(found: Found, report: Report): void {
  for (const setting of KUBE_VIP_SETTINGS) {
    const given = found.get(setting);
    if (setting.use.kind !== "unbuilt" || !isOn(given, report)) continue;
    report.take(given.source, notSupported(setting.use.note, "Set it to false, or keep kube-vip where you need it."));
  }
}

function refuseOff(given: Given | undefined, lack: string, report: Report): void {
  if (given) report.error(given.source, `it is false, which leaves ${lack}`, "Set it to true.");
}

function rewritten(given: Given | undefined, text: string | undefined): Given | undefined {
  return given && text !== undefined ? { ...given, text } : undefined;
}

/** Manifests name the file's path on the host here, while the pod has it mounted at the default path. */
function kubeconfig(given: Given | undefined, { files }: KubeVipInputs, report: Report): Given | undefined {
  if (given === undefined || given.text === READ.kubeconfig.deadKey[1]) return undefined;
  if (files.exists(given.text)) return given;
  const message = `${quote(given.text)} does not exist, so the usual places are tried, as kube-vip does`;
  report.warn(given.source, message, "To wait for that file, name it with BUOY_KUBECONFIG.");
  return undefined;
}

function arpRate(given: Given | undefined, report: Report): Given | undefined {
  if (given === undefined || !(Number(given.text) < MIN_ARP_RATE_MS)) return given;
  const fix = `Give ${MIN_ARP_RATE_MS} ms or more.`;
  report.warn(given.source, `${quote(given.text)} is too short, so the default applies, as in kube-vip`, fix);
  return undefined;
}

function metrics(found: Found, { flags }: KubeVipInputs, report: Report): Given | undefined {
  const given = found.get(READ.metrics) ?? found.get(READ.oldMetrics);
  if (given === undefined) {
    const emptied = [READ.metrics.flag, READ.oldMetrics.flag].find((flag) => flags[flag]?.at(-1)?.trim() === "");
    return emptied && { text: "off", source: { kind: "flag", name: `--${emptied}` } };
  }
  const parsed = listener.parse(given.text);
  if (parsed.ok) return given;
  // kube-vip only logs that it cannot listen, so manifests with such values are in use.
  report.warn(given.source, `${parsed.message}, so metrics are not served`, parsed.fix);
  return rewritten(given, "off");
}

function warnOfDifferences(found: Found, { leftoverPrefixes }: KubeVipExtras, report: Report): void {
  const subnet = found.get(READ.subnet);
  if (subnet && leftoverPrefixes.some((prefix) => prefix !== 32 && prefix !== 128)) {
    const fix = "If the node has no address of its own on that subnet, give it one, or a route.";
    report.warn(subnet.source, "buoy adds the VIP as a /32 or /128, so it brings no route to a subnet", fix);
  }
  const preserve = found.get(READ.preserve);
  if (isOn(preserve, report)) {
    const fix = "Remove it: unless --strict is set, the VIP stays up through an API outage anyway.";
    report.warn(preserve.source, "buoy always removes the VIP when another node takes it", fix);
  }
}
