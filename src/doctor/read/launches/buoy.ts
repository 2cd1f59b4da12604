import { parseIp } from "../../../base/address.ts";
import { flagsOf } from "../../../config/flags.ts";
import { isHostName } from "../../../config/values/network.ts";
import type { ApiAccess, Vip } from "../../model/addresses.ts";
import type { Need } from "../../model/launches.ts";
import { convert, isUnset, type Setting, type Stated } from "../../model/setting.ts";
import { isRoute } from "../../model/ways.ts";
import type { Tree } from "../../text/tree.ts";
import type { Notes } from "../notes.ts";
import { grammarOf, parseArguments } from "./arguments.ts";
import { type BuoyStart, judgeBuoy } from "./buoy-inputs.ts";
import { notePeerSecrets, noteSessions, routingOf, serviceRoutingOf, waysOf } from "./buoy-routing.ts";
import { noteMeshedPools, noteServices, serviceNeeds, serviceRoleOf, servicesOf } from "./buoy-services.ts";
import { BuoySettings } from "./buoy-settings.ts";
import { noteVrrp, usesVrrp } from "./buoy-vrrp.ts";
import { CAPABILITIES } from "./container.ts";
import { leaseNeed, noteApiUser, routeTo, tunnelNeeds } from "./kube-vip/access.ts";
import { addressOf } from "./kube-vip/addresses.ts";
import { noteSecrets } from "./kube-vip/bgp.ts";
import { leaseOf } from "./kube-vip/elections.ts";
import { isGiven } from "./kube-vip/settings.ts";
import type { Launch } from "./launch.ts";

function itemsOf(settings: readonly Setting<string>[]): Stated<string>[] {
  return settings.flatMap((each) =>
    (each.value?.split(/[,\s]+/) ?? []).filter(Boolean).map((value) => ({ ...each, value })),
  );
}

function electsByLease(settings: BuoySettings, servesServices: boolean): boolean {
  const election = settings.one("election").value ?? settings.inherited?.flag("leaderElectionType")?.value;
  if (election !== undefined) return election.toLowerCase() === "kubernetes";
  return servesServices || settings.inherited !== undefined || settings.all("kubeconfig").length > 0;
}

function electsByEtcd(settings: BuoySettings, byLease: boolean): boolean {
  const election = settings.one("election").value ?? settings.inherited?.flag("leaderElectionType")?.value;
  return election === undefined ? !byLease && settings.all("etcd-endpoints").length > 0 : /^etcd$/i.test(election);
}

/** Spelled as kube-vip's is, so that the two are seen to share it. A name of its own may be either. */
function etcdElectionOf(settings: BuoySettings, lease: string | undefined): string | undefined {
  return lease && settings.all("etcd-election").length === 0 ? `etcd/${lease}` : undefined;
}

/** As `namespace/name`. */
function leaseNameOf(settings: BuoySettings): string | undefined {
  const { launch } = settings.start;
  const usual = `${(launch.form === "workload" && launch.namespace) || "kube-system"}/plndr-cp-lock`;
  const [namespace, name] =
    (settings.inherited ? leaseOf(settings.inherited, "vip_leasename").value : usual)?.split("/") ?? [];
  const own = settings.one("lease-name").value ?? name;
  return own?.includes("/") ? own : own && `${settings.one("lease-namespace").value ?? namespace}/${own}`;
}

function vipsOf(settings: BuoySettings, byLease: boolean, notes: Notes): Vip[] {
  const { inherited, start } = settings;
  const own = settings.all("vip");
  const isOff = inherited?.written("cp_enable") ? inherited.isOff("cp_enable") : inherited?.isOn("svc_enable");
  const given = own.length > 0 || !inherited || isOff ? own : [addressOf(inherited)];
  for (const { at, unknown } of given)
    if (unknown) notes.skip(at, "buoy's VIP is given somewhere that doctor cannot see.");
  const port = convert(settings.one("port", "port"), (text) => Number(text) || undefined);
  const forApi = byLease || port.value === 6443 || undefined;
  return itemsOf(given).flatMap((item) => {
    const value = parseIp(item.value.replace(/\/(32|128)$/, ""));
    if (value === "0.0.0.0" || value === "::" || isHostName(item.value)) {
      notes.skip(item.at, "buoy's VIP comes from DNS or DHCP, which doctor does not ask.");
      return [];
    }
    const served = forApi && isUnset(port) ? { ...port, value: 6443 } : port;
    return value
      ? [{ ...item, value, forApi, port: served, deprecated: true, isSample: value === start.launch.sampleVip }]
      : [];
  });
}

function accessOf(settings: BuoySettings, elects: boolean): ApiAccess {
  const { launch } = settings.start;
  const kubeconfig = settings.all("kubeconfig").at(-1) ?? launch.kubeconfig;
  const server = settings.one("api-server", "kubernetes_addr");
  return {
    form: launch.form,
    kubeconfig,
    ...routeTo(server),
    needsLease: elects && settings.isOn("strict"),
  };
}

/** buoy holds the VIP without any of them, unless it is strict. */
function needsOf(settings: BuoySettings, elects: boolean): Need[] {
  const namespace = settings.start.launch.namespace && leaseNameOf(settings)?.split("/")[0];
  const lease = leaseNeed(namespace, "to elect the VIP's holder");
  const purpose = "to find other API servers when its own is down";
  const nodes = { group: "", resource: "nodes", verbs: ["list", "watch"], namespace: "*", purpose, isVital: false };
  const labels = settings.isOn("node-labels") ? [{ ...nodes, verbs: ["patch"], purpose: "to label its Node" }] : [];
  return elects
    ? [
        { ...lease, verbs: [...lease.verbs, "list", "watch"], isVital: settings.isOn("strict"), forElection: true },
        nodes,
        ...labels,
      ]
    : [nodes, ...labels];
}

function noteStart(start: BuoyStart, notes: Notes): void {
  const { launch } = start;
  const settings = new BuoySettings(start);
  const services = servicesOf(settings);
  const byLease = !usesVrrp(settings) && electsByLease(settings, services !== undefined);
  const vips = vipsOf(settings, byLease, notes);
  const ways = waysOf(settings);
  const role = services && serviceRoleOf(settings, services, ways.services);
  noteSecrets(start, notes);
  notePeerSecrets(settings, notes);
  judgeBuoy(
    start,
    services !== undefined || settings.all("balance-local").length > 0 || settings.all("keepalived-conf").length > 0,
    notes,
  );
  const onlyAllocates = services !== undefined && !role && vips.length === 0;
  if (launch.confinement && !onlyAllocates)
    notes.add("sandboxes", { ...launch.confinement, program: "buoy", needs: CAPABILITIES });
  const vrrp = usesVrrp(settings) && !settings.isOn("dry-run") && noteVrrp(settings, vips, notes);
  if (settings.isOn("dry-run") || (vips.length === 0 && !services)) return;

  const hasVip = vips.length > 0;
  const used = [...(hasVip ? ways.vip : []), ...(role ? ways.services : [])];
  const uses = (method: string): boolean => used.some(({ value }) => value === method);
  const routing = used.some(isRoute) ? routingOf(settings) : undefined;
  const elects = hasVip && !ways.vip.some((method) => isRoute(method) || method.value === "mesh");
  const access = byLease ? accessOf(settings, elects) : undefined;
  const lease = leaseNameOf(settings);
  const election = electsByEtcd(settings, byLease)
    ? etcdElectionOf(settings, lease)
    : byLease
      ? lease && `lease/${lease}`
      : `link/${settings.one("cluster-name").value ?? ""}`;
  if (!onlyAllocates)
    notes.add("announcers", {
      program: "buoy",
      at: launch.at,
      version: launch.version.value,
      methods: hasVip ? ways.vip : ways.services,
      followsTunnel: byLease,
      table: uses("table") ? routing?.table : undefined,
      vips,
      election: vrrp === false ? (elects ? election : undefined) : vrrp,
      link: settings.one("interface", "vip_interface"),
      services: role,
      placement: launch.placement,
      hosts: launch.hosts,
      access,
    });
  if (services)
    noteServices(settings, services, role && serviceRoutingOf(settings, services, { ways, routing, hasVip }), notes);
  else if (uses("mesh")) noteMeshedPools(settings, notes);
  if (uses("bgp")) noteSessions(settings, routing, !role ? "vip" : hasVip ? "both" : "services", notes);
  const needs = [
    ...(services ? serviceNeeds(launch, services) : []),
    ...(byLease && hasVip ? needsOf(settings, elects) : []),
    ...tunnelNeeds(settings.inherited),
  ];
  if (isUnset(access?.kubeconfig)) noteApiUser("buoy", launch, needs, notes);
}

/** `file` is its file of settings, where that is what is being checked. */
export function noteBuoy(launch: Launch, notes: Notes, file?: Tree): void {
  const [command, ...rest] = launch.args;
  const mode = command?.value;
  if (mode !== "run" && mode !== "manager") {
    if (command && !mode?.startsWith("-")) notes.skip(launch.at, "buoy is not run as a daemon here.");
    else {
      const message = "buoy is started without a command, so it prints its help and exits.";
      notes.flaw(
        "setting-invalid",
        "error",
        command?.at ?? launch.at,
        message,
        "Make run or manager the first argument.",
      );
    }
    return;
  }
  const args = parseArguments(rest, grammarOf(flagsOf(mode), true));
  const hasFile = args.flags.has("config") || args.flags.has("config-file") || isGiven(launch.env.get("BUOY_CONFIG"));
  const isHidden = launch.isPartial || args.isPartial || hasFile;
  if (isHidden) notes.skip(launch.at, "Some of buoy's settings come from somewhere that doctor cannot see from here.");
  const values = [...[...args.flags.values()].flat(), ...launch.env.values()];
  // A URL may hold a password or a token.
  for (const text of [...values.map(({ value }) => value), ...(file?.entries() ?? []).map(([, each]) => each.text)]) {
    const url = text !== undefined && URL.canParse(text) ? new URL(text) : undefined;
    for (const secret of [url?.password, url?.search]) notes.secret(secret);
  }
  const isPartial =
    isHidden || file !== undefined || values.some(({ unknown, knob }) => unknown && !/node.?name/i.test(knob.name));
  noteStart({ mode, launch, args, file, isPartial }, notes);
}
