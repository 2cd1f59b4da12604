import type { KubeProxy } from "../../model/nodes.ts";
import { canonicalHost, parseProxyMode } from "../../model/nodes.ts";
import { convert, isStated, isUnset, knob, type Setting } from "../../model/setting.ts";
import {
  certificateOf,
  configuredAddresses,
  noteMisspelt,
  noteNetworks,
  parseEndpoint,
  words,
} from "../distributions/values.ts";
import { noteUnread } from "./balancers.ts";
import { type Installer, type Member, type Site, withoutDefaults } from "./installer.ts";
import { KUBE_VIP_VARIABLES, noteKubesprayKubeVip } from "./kubespray-kube-vip.ts";
import { METALLB_VARIABLES, noteKubesprayMetalLb } from "./kubespray-metallb.ts";
import { kubernetesVersion } from "./kubespray-release.ts";
import { noteEndpoint, noteNode, noteShared, ownAddressOf } from "./members.ts";
import { isKubespray } from "./recognise.ts";
import { unseen, type Values } from "./values.ts";

const VARIABLES = {
  ...KUBE_VIP_VARIABLES,
  ...METALLB_VARIABLES,
  ...withoutDefaults(`
    kube_version kubespray_version ip access_ip loadbalancer_apiserver apiserver_loadbalancer_domain_name
    supplementary_addresses_in_ssl_keys flannel_interface calico_ip_auto_method cilium_kube_proxy_replacement
    kube_vip_lb_ip_range`),
  kube_apiserver_port: 6443,
  kube_network_plugin: "calico",
  kube_service_addresses: "10.233.0.0/18",
  kube_pods_subnet: "10.233.64.0/18",
  kube_proxy_mode: "ipvs",
  kube_proxy_strict_arp: false,
  kube_proxy_remove: false,
  calico_bpf_enabled: false,
};

function noteMember(member: Member, site: Site): void {
  const { host, role, values } = member;
  if (!host) return;
  const ip = values.text("ip");
  const addresses = configuredAddresses([ip, values.text("access_ip")], site.notes);
  // A NAT's outer address is not on the node.
  noteNode(
    member,
    site,
    addresses.map((each) => (each.value === ip.value ? each : { ...each, use: "login" })),
  );
  // Without `ip`, kubespray passes the address of the default route.
  const kubeletNodeIp = isUnset(ip) ? unseen<string>(ip) : ip;
  const ownAddress = ownAddressOf(member);
  site.notes.add("kubelets", {
    distribution: "kubeadm",
    at: host.at,
    node: host.name,
    role,
    kubeletNodeIp,
    ownAddress,
  });
}

function noteCni({ values, notes }: Site): void {
  const { value: name, at } = values.text("kube_network_plugin");
  if (name === undefined || name === "cni" || name === "none") return;
  const link = name === "flannel" ? values.text("flannel_interface") : undefined;
  const detection =
    name === "calico" && values.isSet("calico_ip_auto_method") ? values.text("calico_ip_auto_method") : undefined;
  notes.add("cnis", { name, at, link, detection });
}

function proxyMode(values: Values): KubeProxy["mode"] {
  const plugin = values.text("kube_network_plugin").value;
  const replacement = values.quiet("cilium_kube_proxy_replacement");
  const isReplaced =
    (plugin === "cilium" && /^(strict|true|yes)$/i.test(replacement.value ?? "")) ||
    (plugin === "calico" && values.flag("calico_bpf_enabled").value);
  const remove = values.flag("kube_proxy_remove");
  if (remove.value || (remove.isDefault && isReplaced)) return { ...remove, value: "none" };
  const mode = convert(values.text("kube_proxy_mode"), parseProxyMode);
  return mode.value && !remove.unknown ? mode : unseen(mode);
}

function noteKubeProxy(needs: readonly Setting<boolean>[], { values, notes, inventory }: Site): void {
  const mode = proxyMode(values);
  const strictArp = values.flag("kube_proxy_strict_arp");
  // The sample keeps these together, in another file than the switches of kube-vip and MetalLB.
  const hasFile = words("kube_proxy_mode kube_version kube_network_plugin").some((name) => values.isSet(name));
  const isCertain = !strictArp.isDefault || (hasFile && !inventory.isPartial);
  notes.add("kubeProxies", { mode, strictArp: isCertain ? strictArp : unseen(strictArp) });
  const neededBy = needs.filter(isStated).find(({ value }) => value);
  if (!neededBy) return;
  if (isCertain || inventory.hasHosts) notes.add("strictArpGuards", { mode, strictArp, neededBy, isCertain });
  else notes.skip(neededBy.at, "kube-proxy's variables are not in these files, so strict ARP is not checked.");
}

/** Returns whether the cluster's own endpoint is kube-vip's address. */
function noteApi(site: Site): boolean {
  const { values, notes, isWhole } = site;
  const balancer = values.tree("loadbalancer_apiserver");
  const balancerAddress = balancer.get("address").setting(knob("loadbalancer_apiserver.address"));
  const address = values.quiet("kube_vip_address");
  notes.add("kubesprayVips", {
    isWhole,
    enabled: values.flag("kube_vip_enabled"),
    controlPlane: values.flag("kube_vip_controlplane_enabled"),
    address: convert(address, canonicalHost),
    balancerAddress: convert(balancerAddress, canonicalHost),
  });
  const port = balancer.get("port");
  noteEndpoint(balancerAddress, port.integer, site, port.setting(knob("loadbalancer_apiserver.port")));
  noteMisspelt(balancer, ["address", "port"], "kubespray's loadbalancer_apiserver", notes);
  if (balancer.text && !balancer.isUnknown) {
    const message = "loadbalancer_apiserver is a single value, but kubespray reads an address and a port from it.";
    const fix = `Set loadbalancer_apiserver: { address: ${parseEndpoint(balancer.text)?.host ?? "ADDRESS"}, port: 6443 }.`;
    notes.flaw("setting-invalid", "warning", balancer.at, message, fix);
  }

  const name = "supplementary_addresses_in_ssl_keys";
  const given = [address, balancerAddress, values.text("apiserver_loadbalancer_domain_name"), ...values.list(name)];
  // The servers' own names and addresses are added too, and come from facts.
  const certificate = certificateOf(given, values.text(name, knob(name, `{} in ${name}`)), []);
  notes.add("certificates", { ...certificate, isPartial: true });
  return isStated(address) && canonicalHost(address.value) === canonicalHost(balancerAddress.value ?? "");
}

function read(site: Site): void {
  const { values, notes, servers } = site;
  for (const member of site.members) noteMember(member, site);
  notes.add("releases", { distribution: "kubeadm", version: kubernetesVersion(site) });
  noteNetworks([values.text("kube_pods_subnet")], "pods", notes);
  noteNetworks([values.text("kube_service_addresses")], "services", notes);
  noteCni(site);
  const isEndpoint = noteApi(site);

  const [kubeVip, metallb] = [values.flag("kube_vip_enabled"), values.flag("metallb_enabled")];
  if (kubeVip.value) noteKubesprayKubeVip(isEndpoint, site);
  if (metallb.value) noteKubesprayMetalLb({ ...metallb, value: true }, site);
  noteKubeProxy(kubeVip.value ? [values.flag("kube_vip_arp_enabled"), metallb] : [metallb], site);

  if (!site.referred.has("kube_vip_lb_ip_range")) {
    const fix = "Deploy kube-vip's cloud provider with the range in its ConfigMap, or use metallb_config.";
    noteUnread("kube_vip_lb_ip_range", "warning", "kubespray has no variable for kube-vip's pool", fix, site);
  }
  noteShared(
    words("kube_vip_enabled kube_pods_subnet kube_service_addresses kube_apiserver_port"),
    servers,
    "each",
    site,
  );
}

export const kubespray: Installer = {
  name: "kubespray",
  variables: VARIABLES,
  unread: words(`
    kube_vip_svc_leasename kube_service_addresses_ipv6 kube_pods_subnet_ipv6 kube_pods_subnets kube_ovn_version
    calico_bgp_enabled calico_ip6_auto_method`),
  lookalikes: new Map([
    ["kube_vip_arp", "kube_vip_arp_enabled"],
    ["kube_vip_bgp", "kube_vip_bgp_enabled"],
    ["kube_vip_bgp_as", "kube_vip_local_as"],
    ["kube_vip_iface", "kube_vip_interface"],
    ["kube_vip_cp_enabled", "kube_vip_controlplane_enabled"],
    ["kube_vip_svc_enabled", "kube_vip_services_enabled"],
  ]),
  servers: { names: ["kube_control_plane", "kube-master", "kube_master"] },
  agents: { names: ["kube_node", "kube-node"] },
  groups: ["etcd", "k8s_cluster", "k8s-cluster", "calico_rr", "bastion"],
  recognises: isKubespray,
  read,
};
