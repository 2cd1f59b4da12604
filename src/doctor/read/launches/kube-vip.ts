import type { Announcer } from "../../model/addresses.ts";
import type { Capability } from "../../model/launches.ts";
import { isUnset } from "../../model/setting.ts";
import type { Notes } from "../notes.ts";
import { parseArguments } from "./arguments.ts";
import { accessOf, dialsAlias, judgeAccess, needsOf, noteApiUser } from "./kube-vip/access.ts";
import { addressOf, judgeAddress, judgeSubnet, vipsIn } from "./kube-vip/addresses.ts";
import { noteBgp, noteSecrets } from "./kube-vip/bgp.ts";
import { commandOf, GRAMMAR, judgeCommandLine } from "./kube-vip/command-line.ts";
import { electionsOf, judgeElections, leaseOf, usesEtcd } from "./kube-vip/elections.ts";
import { judgeModes, methodsOf, serviceRoleOf } from "./kube-vip/modes.ts";
import { KubeVipSettings } from "./kube-vip/settings.ts";
import { judgeVariables } from "./kube-vip/variables.ts";
import type { Launch } from "./launch.ts";

/** Over BGP, Services' addresses need not be on a link. */
function capabilitiesOf({ methods: [method], vips }: Announcer): Capability[] {
  if (method?.value === "arp") return ["NET_ADMIN", "NET_RAW"];
  return vips.length > 0 || (method && method.value !== "bgp") ? ["NET_ADMIN"] : [];
}

export function noteKubeVip(launch: Launch, notes: Notes): void {
  const settings = new KubeVipSettings(launch, parseArguments(launch.args, GRAMMAR));
  noteSecrets(settings, notes);
  const command = commandOf(settings);
  if (command === "tool") {
    notes.skip(launch.at, "kube-vip is run here to print something, not as a daemon.");
    return;
  }
  if (settings.isPartial)
    notes.skip(launch.at, "Some of kube-vip's settings come from somewhere that doctor cannot see.");

  const address = addressOf(settings);
  const controlPlane = { ...settings.boolean("cp_enable"), ...(command === "start" && { value: true }) };
  const hasVip = controlPlane.value ?? address.value !== undefined;
  const methods = methodsOf(settings).slice(0, 1);
  const elections = electionsOf(settings, methods[0]?.value, hasVip);
  const lease = leaseOf(settings, "vip_leasename");
  const hasApi = !usesEtcd(settings) && command !== "start";
  const access = hasApi ? accessOf(settings, elections.controlPlane) : undefined;
  const announcer: Announcer = {
    program: "kube-vip",
    at: launch.at,
    version: launch.version.value,
    methods,
    vips: hasVip ? vipsIn(settings) : [],
    election: lease.value && `${usesEtcd(settings) ? "etcd" : "lease"}/${lease.value}`,
    link: settings.text("vip_interface", methods[0]?.value === "gateway" ? "wg0" : undefined),
    services: command === "start" ? undefined : serviceRoleOf(settings),
    placement: launch.placement,
    hosts: launch.hosts,
    access,
  };
  notes.add("announcers", announcer);
  const servicesLease = leaseOf(settings, "svc_leasename");
  notes.add("kubeVipRuns", {
    announcer,
    address,
    // The misspelling has a finding of its own.
    controlPlane: settings.isMisspelt("cp_enable")
      ? { ...controlPlane, value: undefined, unknown: true }
      : controlPlane,
    isOnEveryServer: Boolean(launch.firstNodeFix ?? launch.hosts) || notes.origin.kind === "managed",
    isLive: launch.isLive ?? false,
    lacksAlias: hasApi && launch.form !== "unit" && dialsAlias(settings) && !launch.hasHostAlias && !launch.otherAlias,
    forwards: settings.isOn("lb_enable") && settings.text("lb_fwdmethod", "local").value !== "local",
    leaseName: lease,
    servicesLease: elections.allServices ? servicesLease : { ...servicesLease, value: undefined },
    watches: settings.text("svc_namespace"),
    electsOnDemand: settings.boolean("per_service_election_on_demand"),
    healthCheck: settings.text("control_plane_health_check_address"),
  });
  if (launch.confinement)
    notes.add("sandboxes", { ...launch.confinement, program: "kube-vip", needs: capabilitiesOf(announcer) });
  if (methods[0]?.value === "bgp") noteBgp(settings, notes);
  if (isUnset(access?.kubeconfig)) noteApiUser("kube-vip", launch, needsOf(settings, elections), notes);

  judgeCommandLine(settings, notes);
  judgeVariables(settings, notes);
  if (command !== "manager") return;
  judgeModes(settings, notes);
  if (controlPlane.value) judgeAddress(settings, notes);
  judgeSubnet(settings, notes);
  judgeElections(settings, elections, notes);
  if (access) judgeAccess(settings, access, notes);
}
