import { parseIp, rangeOf } from "../../../../base/address.ts";
import type { ApiAccess } from "../../../model/addresses.ts";
import type { Need } from "../../../model/launches.ts";
import { isStated, isUnset, type Setting, spell } from "../../../model/setting.ts";
import type { Notes } from "../../notes.ts";
import { ADMIN_CONF, type Launch } from "../launch.ts";
import { type Elections, leaseOf } from "./elections.ts";
import { isGiven, type KubeVipSettings } from "./settings.ts";

type Route = Pick<ApiAccess, "via" | "host">;

/** `server` is a host, with or without a scheme and a port. */
export function routeTo(server: Setting<string>): Route {
  const text = server.value?.trim() ?? "";
  const url = text.includes("://") ? text : `https://${text}`;
  const named = URL.canParse(url) ? new URL(url).hostname.replace(/^\[|\]$/g, "") : undefined;
  const ip = parseIp(text) ?? parseIp(named ?? "");
  const host = ip ?? named;
  const { at, knob } = server;
  if (!host) return { via: { at, knob, value: "unknown" } };
  const isLocal = host === "localhost" || (ip !== undefined && rangeOf(ip) === "loopback");
  return isLocal ? { via: { at, knob, value: "loopback" } } : { via: { at, knob, value: "address" }, host };
}

/** The host's file that it reads, and whether it finds that at the usual path. */
function kubeconfigOf(settings: KubeVipSettings): { file: Setting<string>; isUsual: boolean } {
  const { kubeconfig, mounted, env } = settings.launch;
  const { value: path } = settings.text("k8s_config_file");
  const named = path && path !== ADMIN_CONF && !settings.isBefore([1, 2, 2]) ? mounted?.(path) : undefined;
  const homes = isUnset(kubeconfig) ? [env.get("HOME")?.value ?? "/root", ""] : [];
  const atHome = homes.map((home) => mounted?.(`${home}/.kube/config`)).find(Boolean);
  return { file: named ?? atHome ?? kubeconfig, isUsual: !named && !atHome };
}

export function dialsAlias(settings: KubeVipSettings): boolean {
  const { file, isUsual } = kubeconfigOf(settings);
  const isDirected = !isUnset(settings.text("kubernetes_addr")) || !settings.isOff("cp_detect");
  return isUsual && isStated(file) && settings.isOn("cp_enable") && !isDirected && !settings.isBefore([0, 4, 0]);
}

function routeOf(settings: KubeVipSettings, file: Setting<string>): Route {
  const { launch } = settings;
  const route = (value: Route["via"]["value"], { at, knob }: Omit<Setting<string>, "value"> = file): Route => ({
    via: { at, knob, value },
  });
  if (isUnset(file)) {
    const host = launch.env.get("KUBERNETES_SERVICE_HOST");
    if (isGiven(host)) return routeTo(host);
    return route(launch.isPartial ? "unknown" : "cluster-ip", launch.missing("KUBERNETES_SERVICE_HOST"));
  }
  if (settings.written("kubernetes_addr")) return routeTo(settings.text("kubernetes_addr"));
  if (!dialsAlias(settings)) return route(/\/(k3s|rke2)\.yaml$/.test(file.value ?? "") ? "loopback" : "unknown");
  return launch.otherAlias ? routeTo(launch.otherAlias) : route(launch.hasHostAlias ? "loopback" : "unknown");
}

export function accessOf(settings: KubeVipSettings, needsLease: boolean): ApiAccess {
  const { launch } = settings;
  const { file: kubeconfig } = kubeconfigOf(settings);
  return {
    form: launch.form,
    kubeconfig,
    ...routeOf(settings, kubeconfig),
    needsLease,
    firstNodeFix: launch.firstNodeFix,
  };
}

export function judgeAccess(settings: KubeVipSettings, { kubeconfig, needsLease }: ApiAccess, notes: Notes): void {
  const { version } = settings.launch;
  if (
    version.value?.join(".") === "1.2.2" &&
    needsLease &&
    dialsAlias(settings) &&
    kubeconfig.value?.endsWith("admin.conf")
  ) {
    const message =
      "kube-vip v1.2.2 dials the server that admin.conf names, which is usually its own VIP, so once that is down no node can raise it.";
    const fix = `Run v1.2.3 or later, or set ${spell(settings.text("kubernetes_addr"), "https://THE_NODES_ADDRESS:6443")}.`;
    notes.flaw("setting-invalid", "warning", version.at, message, fix);
  }
  const server = settings.written("kubernetes_addr");
  if (!server || server.isDefault || !isUnset(kubeconfig) || settings.isOn("vip_routingtable")) return;
  if (settings.launch.env.has("KUBERNETES_SERVICE_HOST")) return;
  const message = `kube-vip ignores ${server.knob.name} when it has no kubeconfig, and dials the API's ClusterIP.`;
  const host = spell(settings.launch.missing("KUBERNETES_SERVICE_HOST"), routeTo(server).host ?? "127.0.0.1");
  notes.flaw("setting-ignored", "warning", server.at, message, `Set ${host} instead, and KUBERNETES_SERVICE_PORT.`);
}

export function leaseNeed(namespace: string | undefined, purpose: string): Need {
  const verbs = ["get", "create", "update"];
  return { group: "coordination.k8s.io", resource: "leases", verbs, namespace, purpose, isVital: true };
}

function serviceNeeds(settings: KubeVipSettings, { eachService }: Elections): Need[] {
  const namespace = settings.text("svc_namespace", "*").value;
  const need = (resource: string, verb: string, purpose: string, isVital: boolean, group = ""): Need => ({
    group,
    resource,
    verbs: [verb],
    namespace,
    purpose,
    isVital,
  });
  const needs = [need("services", "watch", "to learn of Services", true)];
  if (eachService) needs.push(leaseNeed(namespace, "to elect a holder for each Service"));
  if (settings.isOff("disable_service_updates") && settings.isFrom([0, 5, 0])) {
    const purpose = "to record a Service's address";
    needs.push({ ...need("services", "get", purpose, false), verbs: ["get", "update"] });
    needs.push(need("services/status", "update", purpose, false));
  }
  const slices = settings.isFrom([1, 0, 0])
    ? settings.isOff("enable_endpoints")
    : settings.isOn("enable_endpointslices");
  const isVital = settings.isFrom([1, 2, 0]) || (eachService && settings.isFrom([1, 0, 0]));
  if (settings.isFrom([1, 0, 0]) || (eachService && settings.isFrom([0, 5, 0]))) {
    const [resource, group] = slices ? ["endpointslices", "discovery.k8s.io"] : ["endpoints", ""];
    needs.push(need(resource, "watch", "to find a Service's pods", isVital, group));
  }
  return needs;
}

export function needsOf(settings: KubeVipSettings, elections: Elections): Need[] {
  const namespaceOf = (variable: "vip_leasename" | "svc_leasename"): string | undefined =>
    settings.launch.namespace && leaseOf(settings, variable).value?.split("/")[0];
  const needs = settings.isOn("svc_enable") ? serviceNeeds(settings, elections) : [];
  if (elections.controlPlane) needs.push(leaseNeed(namespaceOf("vip_leasename"), "to elect the VIP's holder"));
  if (elections.allServices) needs.push(leaseNeed(namespaceOf("svc_leasename"), "to elect the Services' holder"));
  const nodes = { group: "", resource: "nodes", namespace: "*", isVital: false };
  if (settings.isOn("lb_enable") && settings.isOn("cp_enable"))
    needs.push({ ...nodes, verbs: ["watch"], purpose: "to find the API servers that it balances" });
  if (settings.isOn("enable_node_labeling")) needs.push({ ...nodes, verbs: ["patch"], purpose: "to label the holder" });
  return [...needs, ...tunnelNeeds(settings)];
}

export function tunnelNeeds(settings: KubeVipSettings | undefined): Need[] {
  if (!settings?.isOn("vip_wireguard")) return [];
  const { value: namespace } = settings.text("cp_namespace", "kube-system");
  return [{ group: "", resource: "secrets", verbs: ["get"], namespace, purpose: "to read its keys", isVital: true }];
}

export function noteApiUser(program: "kube-vip" | "buoy", launch: Launch, needs: readonly Need[], notes: Notes): void {
  const name = launch.serviceAccount;
  if (name === undefined || launch.form !== "workload") return;
  notes.add("apiUsers", { program, at: launch.at, account: { namespace: launch.namespace, name }, needs });
}
