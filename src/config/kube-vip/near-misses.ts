import { type Environment, isServiceLink } from "../inputs.ts";
import type { Report } from "../report.ts";
import { closest, didYouMean, skeleton } from "../suggest.ts";
import { KUBE_VIP_SETTINGS, RETIRED } from "./table.ts";

const KNOWN = new Set(KUBE_VIP_SETTINGS.map(({ variable }) => variable));
const CURRENT = KUBE_VIP_SETTINGS.filter((each) => !RETIRED.includes(each)).flatMap(({ variable }) => variable ?? []);
const PREFIX = /^(vip|cp|svc|lb|bgp)_/;

/** Names that people write, which are too far from the right one for `closest`. */
const MISTAKEN = new Map([
  ["hostname", "vip_nodename"],
  ["interface", "vip_interface"],
  ["vip", "address"],
  ["vip_port", "port"],
  ["vip_leaderelectiontype", "the flag --leaderElectionType"],
  ["bgp_password", "bgp_peerpass"],
  ["svc_interface", "vip_servicesinterface"],
  ["lb_class", "lb_class_name"],
]);

function meantBy(name: string): string | undefined {
  const lower = name.toLowerCase();
  // Upper-case names are mostly other programs' (HOSTNAME, PATH), so they must match more closely.
  if (name === name.toUpperCase() && !PREFIX.test(lower))
    return CURRENT.find((each) => skeleton(each) === skeleton(name));
  return MISTAKEN.get(lower) ?? closest(name, CURRENT);
}

/** kube-vip ignores a misspelt variable in silence, which is how a setting can be wrong for years. */
export function reportNearMisses(env: Environment, report: Report): void {
  for (const [name, value = ""] of Object.entries(env)) {
    if (KNOWN.has(name) || isServiceLink(name, value)) continue;
    const meant = meantBy(name);
    if (meant === undefined && !PREFIX.test(name)) continue;
    const fix = didYouMean(meant, "Remove it.");
    report.warn({ kind: "variable", name }, "kube-vip has no such variable, so it is ignored", fix);
  }
}
