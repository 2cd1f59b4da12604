import { parseIp } from "../../../base/address.ts";
import { convert, isStated, type Knob, knob, type Setting } from "../../model/setting.ts";
import { madeText } from "../../text/text.ts";
import type { Tree } from "../../text/tree.ts";
import { parseYaml } from "../../text/yaml.ts";
import { noteRancherNode } from "../distributions/rancher.ts";
import { words } from "../distributions/values.ts";
import { noteUnread } from "./balancers.ts";
import { type Installer, type Member, type Site, withoutDefaults } from "./installer.ts";
import { loginOf, noteEndpoint, noteNode, noteShared, ownAddressOf, serverNames } from "./members.ts";
import { Options } from "./options.ts";
import { isRke2Role } from "./recognise.ts";
import { noteRoleKubeVip } from "./rke2-kube-vip.ts";
import { asText, fixed, unseen, type Values } from "./values.ts";

const VARIABLES = {
  rke2_ha_mode: false,
  rke2_ha_mode_keepalived: true,
  rke2_ha_mode_kubevip: false,
  ...withoutDefaults(`
    rke2_api_ip rke2_api_port rke2_version rke2_token rke2_interface rke2_server_options rke2_agent_options rke2_config
    rke2_kubelet_arg rke2_kube_proxy_arg rke2_kubevip_args rke2_keepalived_pass`),
  rke2_servers_group_name: "masters",
  rke2_agents_group_name: "workers",
  rke2_additional_sans: [],
  rke2_cni: ["canal"],
  rke2_cluster_cidr: ["10.42.0.0/16"],
  rke2_service_cidr: ["10.43.0.0/16"],
  rke2_disable_cloud_controller: false,
  disable_kube_proxy: false,
  rke2_keepalived_router_id: 11,
  rke2_loadbalancer_ip_range: {},
  rke2_kubevip_cloud_provider_enable: true,
  rke2_kubevip_image: "ghcr.io/kube-vip/kube-vip:v0.9.2",
  rke2_kubevip_svc_enable: true,
  rke2_kubevip_service_election_enable: true,
  rke2_kubevip_ipvs_lb_enable: false,
};

/** The options for which the role has a list of its own. */
const LISTS = new Map([
  ["tls-san", "rke2_additional_sans"],
  ["cni", "rke2_cni"],
  ["cluster-cidr", "rke2_cluster_cidr"],
  ["service-cidr", "rke2_service_cidr"],
  ["kubelet-arg", "rke2_kubelet_arg"],
  ["kube-proxy-arg", "rke2_kube_proxy_arg"],
]);
const SWITCHES = new Map([
  ["disable-cloud-controller", "rke2_disable_cloud_controller"],
  ["disable-kube-proxy", "disable_kube_proxy"],
]);

function listKnob(name: string, isSet: boolean): Knob {
  return knob(name, isSet ? `"{}" under ${name}` : `${name}: ["{}"]`);
}

/** The role copies each item into config.yaml as it is, so an option may go on over several items. */
function chunksOf(items: readonly Tree[]): { readonly item: Tree; readonly lines: string[] }[] {
  const chunks: { item: Tree; lines: string[] }[] = [];
  for (const item of items) {
    const line = typeof item.branch?.value === "string" ? item.branch.value : "";
    const open = /^[\s-]/.test(line) && chunks.at(-1);
    if (open) open.lines.push(line);
    else chunks.push({ item, lines: [line] });
  }
  return chunks;
}

function addRawLines(options: Options, variable: string, { values }: Member, { notes }: Site): void {
  const given = values.tree(variable);
  if (given.exists && !given.isList) options.isPartial = true;
  for (const { item, lines } of chunksOf(given.items())) {
    const text = lines.join("\n");
    if (item.isMap || /^(--)?[\w-]+=/.test(text)) {
      const message = `An item of ${variable} is not a quoted "option: value" line, so config.yaml will not parse.`;
      notes.flaw("setting-invalid", "error", item.at, message, 'Write it like "node-ip: 192.0.2.10", with the quotes.');
    }
    // Bare braces would open a mapping.
    const [document] = parseYaml(madeText(variable, text.replaceAll("{{unknown}}", "$(unknown)"), item.at)).documents;
    if (!document?.isMap && text.trim() && !text.startsWith("#")) options.isPartial = true;
    for (const [key, value] of document?.entries() ?? []) {
      const option = key.replace(/\+$/, "");
      // The later of two keys wins, and the role writes the components' flags after these lines.
      const list = option.endsWith("-arg") ? LISTS.get(option) : undefined;
      if (list && values.isSet(list)) continue;
      if (key === option) options.values.delete(option);
      options.addItems(option, value, knob(option, `"${option}: {}" in ${variable}`));
    }
  }
}

function noteMember(member: Member, site: Site): void {
  const { host, role, values } = member;
  const raw = role === "server" ? "rke2_server_options" : "rke2_agent_options";
  const options = new Options();
  const missing = (option: string): Pick<Setting<string>, "at" | "knob"> => {
    const [list, flag] = [LISTS.get(option), SWITCHES.get(option)];
    const how = list
      ? listKnob(list, values.isSet(list))
      : knob(flag ?? option, flag ? undefined : `"${option}: {}" in ${raw}`);
    return { at: values.quiet(list ?? flag ?? raw).at, knob: how };
  };
  const apiIp = values.quiet("rke2_api_ip");
  if (!apiIp.isDefault) options.add("tls-san", { ...apiIp, ...missing("tls-san") });
  for (const [option, name] of LISTS)
    if (values.isSet(name)) options.addItems(option, values.tree(name), listKnob(name, true));
  for (const [option, name] of SWITCHES) {
    const flag = values.flag(name);
    if (flag.value !== false) options.add(option, asText(flag));
  }
  addRawLines(options, raw, member, site);
  const hasOwnTemplate = !/^(templates\/config\.yaml\.j2)?$/.test(values.quiet("rke2_config").value ?? "");
  if (hasOwnTemplate)
    site.notes.skip(values.quiet("rke2_config").at, "rke2_config names a template, whose options are not read.");
  if (options.isPartial && role === "server")
    site.notes.skip(
      values.quiet(raw).at,
      `Some of ${raw} cannot be seen, so the options that it lacks are not judged.`,
    );
  noteNode(member, site);
  const node = {
    distribution: "RKE2",
    at: host?.at ?? site.at,
    name: host?.name,
    role,
    version: values.version("rke2_version"),
    options: options.values,
    isPartial: options.isPartial || hasOwnTemplate || site.inventory.isPartial,
    missing,
    ownAddress: ownAddressOf(member),
  } as const;
  noteRancherNode(node, site.notes);
}

function noteKeepalived(enabled: Setting<boolean>, apiIp: Setting<string>, site: Site): void {
  const { values, notes } = site;
  const vip = convert(apiIp, parseIp);
  if (isStated(apiIp) && !isStated(vip)) {
    const message = `rke2_api_ip is "${apiIp.value}", but the role needs a bare IP address for keepalived and for the nodes' URL.`;
    const fix = "Give the VIP without a prefix length or port, and put names in rke2_additional_sans.";
    notes.flaw("setting-invalid", "error", apiIp.at, message, fix);
  }
  notes.secret(values.quiet("rke2_keepalived_pass").value);
  notes.add("announcers", {
    program: "keepalived",
    at: apiIp.at,
    methods: [fixed("arp", enabled)],
    vips: isStated(vip) ? [{ ...vip, forApi: true, deprecated: false }] : [],
    election: `vrrp/${values.text("rke2_keepalived_router_id").value ?? "unknown"}`,
    hosts: serverNames(site),
  });
}

/** With kube-vip asked for, its variables are symptoms of whatever keeps it from being deployed. */
function noteKubeVipLeftovers(byKeepalived: boolean, site: Site): void {
  const { values, referred } = site;
  const fix = "Set rke2_ha_mode: true, rke2_ha_mode_keepalived: false and rke2_ha_mode_kubevip: true, or remove it.";
  const range = values.tree("rke2_loadbalancer_ip_range");
  if (range.entries().length > 0 || range.text)
    noteUnread("rke2_loadbalancer_ip_range", "warning", "only kube-vip reads it, and it is not deployed", fix, site);
  const link = values.quiet("rke2_interface").value;
  if (!byKeepalived || link === undefined || referred.has("rke2_interface")) return;
  // A machine's first link usually has the default route too.
  const severity = /^(eth0|eno1|ens(3|18|33|160|192)|enp1s0)$/.test(link) ? "info" : "warning";
  const because = `keepalived always puts the VIP on the link of the default route, whether or not that is ${link}`;
  noteUnread("rke2_interface", severity, because, fix, site);
}

/** The role's own default, which people copy with the rest of its defaults. */
const FIRST_SERVER =
  /^\{\{ ?hostvars\[groups\[\w+\]\.0\]\['ansible_default_ipv4'\]\['address'\] ?(\| ?default\([^|]*)?\}\}$/;

function apiIpOf(isHa: boolean, values: Values): Setting<string> {
  const name = "rke2_api_ip";
  if (FIRST_SERVER.test(values.template(name) ?? ""))
    return { ...values.quiet(name), value: undefined, unknown: false };
  return isHa ? values.essential(name) : values.text(name);
}

function read(site: Site): void {
  const { values, notes, isWhole, servers, members } = site;
  for (const member of members) noteMember(member, site);
  const ha = values.flag("rke2_ha_mode");
  const keepalived = values.flag("rke2_ha_mode_keepalived");
  const kubeVip = values.flag("rke2_ha_mode_kubevip");
  const apiIp = apiIpOf(ha.value === true, values);
  const logins = servers.flatMap((server) => (server.host ? [loginOf(server)?.value] : []));
  notes.add("haModes", { isWhole, ha, keepalived, kubeVip, apiIp, servers: logins });
  noteEndpoint(apiIp, undefined, site);

  const byKeepalived = Boolean(ha.value && keepalived.value);
  if (byKeepalived) noteKeepalived(ha, apiIp, site);
  else if (ha.value && keepalived.value === false && kubeVip.value)
    noteRoleKubeVip(isStated(apiIp) ? apiIp : unseen(apiIp), site);
  if (kubeVip.value === false) noteKubeVipLeftovers(byKeepalived, site);

  noteShared(["rke2_token"], members, "each", site);
  // Without HA, a host that is left at the default joins the first server, which is sound.
  if (ha.value) noteShared(["rke2_api_ip"], members, "each", site);
  noteShared(words("rke2_ha_mode rke2_ha_mode_keepalived rke2_keepalived_router_id"), servers, "each", site);
  if (kubeVip.value) noteShared(["rke2_interface"], servers, "first", site);
}

export const rke2Role: Installer = {
  name: "the RKE2 role",
  variables: VARIABLES,
  unread: words("rke2_api_cidr rke2_cluster_dns"),
  lookalikes: new Map([
    ["rke2_kubevip_interface", "rke2_interface"],
    ["rke2_kubevip_ip_range", "rke2_loadbalancer_ip_range"],
    ["rke2_tls_san", "rke2_additional_sans"],
  ]),
  servers: { names: ["masters"], variable: "rke2_servers_group_name" },
  agents: { names: ["workers"], variable: "rke2_agents_group_name" },
  groups: ["k8s_cluster"],
  recognises: isRke2Role,
  read,
};
