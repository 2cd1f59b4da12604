import type { Name } from "../schema.ts";
import { ROUTING } from "./routing-table.ts";

/** What buoy does with a setting of kube-vip's. */
export type Use =
  /** It takes effect: as the text of the setting `as`, or else through code in read.ts. */
  | { readonly kind: "read"; readonly note: string; readonly as?: Name; readonly isSecret?: true }
  /** It switches on the feature in `note`, and that stops the start. */
  | { readonly kind: "unbuilt"; readonly note: string }
  /** It is accepted whatever it holds, and its value is never shown. `note` says why. */
  | { readonly kind: "ignored"; readonly note: string };

export interface KubeVipSetting {
  readonly variable?: string;
  /** Without the dashes. */
  readonly flag?: string;
  readonly short?: string;
  /** The flag needs no value. */
  readonly isSwitch?: true;
  /** Its key in `--config-file`. */
  readonly key?: string;
  /** A key that looks right, but that kube-vip's merge never lets win over the default given here. */
  readonly deadKey?: readonly [key: string, builtIn: string];
  readonly use: Use;
}

const as = (name: Name): Use => ({ kind: "read", as: name, note: `As buoy's --${name}` });
const read = (note: string): Use => ({ kind: "read", note });
const unbuilt = (note: string): Use => ({ kind: "unbuilt", note });

// biome-ignore format: a table reads best with one row on a line
export const READ = {
  address: { variable: "address", flag: "address", key: "address", use: read("The VIP, one of each family, or a DNS name. Beats vip_address") },
  oldAddress: { variable: "vip_address", flag: "vip", key: "vip", use: read("The VIP, under its older name") },
  ddns: { variable: "vip_ddns", flag: "ddns", isSwitch: true, key: "ddns", use: as("ddns") },
  dnsMode: { variable: "dns_mode", flag: "dnsMode", deadKey: ["dnsMode", "first"], use: as("dns-mode") },
  dhcpMode: { variable: "dhcp_mode", flag: "dhcpMode", deadKey: ["dhcpMode", "ipv4"], use: as("dhcp-mode") },
  controlPlane: { variable: "cp_enable", flag: "controlplane", isSwitch: true, key: "enableControlPlane", use: read("False leaves only Services to serve") },
  arp: { variable: "vip_arp", flag: "arp", isSwitch: true, key: "enableARP", use: read("False stops the start, unless another mode is on") },
  interface: { variable: "vip_interface", flag: "interface", key: "interface", use: as("interface") },
  subnet: { variable: "vip_subnet", flag: "vipSubnet", key: "vipSubnet", use: read("Helps to recognise a VIP that kube-vip left behind. buoy's own is always a /32 or /128") },
  port: { variable: "port", flag: "port", deadKey: ["port", "6443"], use: as("port") },
  nodeName: { variable: "vip_nodename", flag: "nodeName", key: "nodeName", use: as("node-name") },
  arpRate: { variable: "vip_arpRate", deadKey: ["arpBroadcastRate", "3000"], use: read("As buoy's --announce-every, in ms. Below 500 means 3000") },
  namespace: { variable: "cp_namespace", flag: "namespace", short: "n", deadKey: ["namespace", "kube-system"], use: read("The Lease's namespace, where neither its name nor a ServiceAccount gives one") },
  apiServer: { variable: "kubernetes_addr", deadKey: ["kubernetesAddr", ""], use: as("api-server") },
  kubeconfig: { variable: "k8s_config_file", flag: "k8sConfigPath", deadKey: ["k8sConfigFile", "/etc/kubernetes/admin.conf"], use: read("As buoy's --kubeconfig, if the file exists") },
  electionType: { flag: "leaderElectionType", deadKey: ["leaderElectionType", "kubernetes"], use: as("election") },
  etcdEndpoints: { flag: "etcdEndpoints", use: as("etcd-endpoints") },
  etcdCa: { flag: "etcdCACert", use: as("etcd-ca-file") },
  etcdCert: { flag: "etcdCert", use: as("etcd-cert-file") },
  etcdKey: { flag: "etcdKey", use: as("etcd-key-file") },
  leaseName: { variable: "vip_leasename", flag: "leaseName", deadKey: ["leaseName", "plndr-cp-lock"], use: as("lease-name") },
  leaseDuration: { variable: "vip_leaseduration", flag: "leaseDuration", deadKey: ["leaseDuration", "15"], use: as("lease-duration") },
  renewDeadline: { variable: "vip_renewdeadline", flag: "leaseRenewDuration", deadKey: ["renewDeadline", "10"], use: as("renew-deadline") },
  retryPeriod: { variable: "vip_retryperiod", flag: "leaseRetry", deadKey: ["retryPeriod", "2"], use: as("retry-period") },
  annotations: { variable: "vip_leaseannotations", key: "leaseAnnotations", use: read("Annotations for the Lease, as a JSON object") },
  metrics: { variable: "prometheus_server", flag: "prometheusHTTPServer", deadKey: ["prometheusHTTPServer", ":2112"], use: read("As buoy's --listen. An empty flag means off; an empty variable does not") },
  healthPort: { variable: "health_check_port", flag: "healthCheckPort", key: "healthCheckPort", use: read("A second listener, on every address") },
  logLevel: { variable: "vip_loglevel", flag: "log", key: "logging", use: read("On either of kube-vip's scales: below 0, 5 and 6 are debug; 0 and 4 info; 1 to 3 warn; above 6 error") },
  loadBalancer: { variable: "lb_enable", flag: "enableLoadBalancer", isSwitch: true, key: "enableLoadBalancer", use: read("As buoy's --balance, where there is a VIP") },
  loadBalancerPort: { variable: "lb_port", flag: "lbPort", use: read("The port of the VIP that is spread over the servers' port. 6443 unless given") },
  forwarding: { variable: "lb_fwdmethod", flag: "lbForwardingMethod", use: read("buoy always forwards by NAT. tunnel, directroute and bypass draw a warning") },
  backendInterval: { variable: "backend_health_check_interval", key: "backendHealthCheckInterval", use: read("With lb_enable, as buoy's --balance-check-every, in seconds") },
  preserve: { variable: "vip_preserve_on_leadership_loss", flag: "preserveVipOnLeadershipLoss", isSwitch: true, key: "preserveVipOnLeadershipLoss", use: read("True draws a warning: buoy removes the VIP when another node takes it") },
  services: { variable: "svc_enable", flag: "services", isSwitch: true, key: "enableServices", use: as("services") },
  serviceLink: { variable: "vip_servicesinterface", flag: "serviceInterface", key: "servicesInterface", use: as("service-interface") },
  servicesLease: { variable: "svc_leasename", flag: "servicesLeaseName", deadKey: ["servicesLeaseName", "plndr-svcs-lock"], use: as("services-lease-name") },
  serviceNamespace: { variable: "svc_namespace", key: "serviceNamespace", use: as("service-namespace") },
  className: { variable: "lb_class_name", flag: "lbClassName", deadKey: ["loadBalancerClassName", "kube-vip.io/kube-vip-class"], use: as("load-balancer-class") },
  classOnly: { variable: "lb_class_only", flag: "lbClassOnly", isSwitch: true, use: as("class-only") },
  legacyClasses: { variable: "lb_class_legacy_handling", flag: "lbClassNameLegacyHandling", isSwitch: true, use: read("False leaves Services without a class alone, unless lb_class_name is empty") },
  noStatus: { variable: "disable_service_updates", flag: "disableServiceUpdates", isSwitch: true, use: read("True leaves each Service's status and vipHost alone. buoy still writes its own annotation") },
  oldUpnp: { variable: "enableUPNP", use: as("upnp") },
  upnp: { variable: "enable_upnp", use: as("upnp") },
  nodeLabels: { variable: "enable_node_labeling", flag: "enableNodeLabeling", isSwitch: true, key: "enableNodeLabeling", use: as("node-labels") },
  mirror: { variable: "mirror_dest_interface", flag: "mirrorDestInterface", key: "mirrorDestInterface", use: as("mirror-interface") },
  egressPods: { variable: "egress_podcidr", key: "egressPodCidr", use: as("egress-pod-cidr") },
  egressServices: { variable: "egress_servicecidr", key: "egressServiceCidr", use: as("egress-service-cidr") },
  egressInternal: { variable: "egress_enableinternalsnat", use: as("egress-spare-internal") },
  oldEgressClean: { variable: "EGRESS_CLEAN", use: as("egress-clean") },
  egressClean: { variable: "egress_clean", use: as("egress-clean") },
  upperInstance: { variable: "INSTANCE_NAME", use: as("kube-vip-instance") },
  instance: { variable: "instance_name", flag: "instanceName", key: "instanceName", use: as("kube-vip-instance") },
  configFile: { flag: "config-file", use: read("kube-vip's own file of settings, in YAML or JSON") },
  oldMetrics: { flag: "promethuesHTTPServer", use: read("--prometheusHTTPServer, as old releases spelled it") },
} as const satisfies Record<string, KubeVipSetting>;

export const GATEWAY_MODE: KubeVipSetting = {
  variable: "vip_wireguard",
  flag: "wireguard",
  isSwitch: true,
  key: "enableWireguard",
  use: read("Tunnels to an outside gateway, from the Secret wireguard in cp_namespace"),
};

// biome-ignore format: a table reads best with one row on a line
const OTHER_FEATURES: readonly KubeVipSetting[] = [
  { variable: "vip_packet", flag: "metal", isSwitch: true, use: unbuilt("Equinix Metal") },
];

type Spelling = readonly [variable: string | undefined, flag?: string, shape?: "switch"];

function ignored(note: string, spellings: readonly Spelling[]): KubeVipSetting[] {
  const use: Use = { kind: "ignored", note };
  return spellings.map(([variable, flag, shape]) => ({ variable, flag, isSwitch: shape && true, use }));
}

const IGNORED: readonly KubeVipSetting[] = [
  ...ignored(
    "Needless: buoy elects on a link and routes from every well node, finds the local API server, follows the link's state and skips DAD",
    [
      ["vip_leaderelection", "leaderElection", "switch"],
      ["cp_detect", "autodetectcp", "switch"],
      ["vip_loseleadership", "loseLeadership", "switch"],
      ["vip_loseleadership_timeout_seconds", "loseLeadershiptTimeoutSeconds"],
      ["vip_allow_interface_not_up", "allowInterfaceNotUp", "switch"],
      ["vip_interfaceloglobal", "loInterfaceGlobalScope", "switch"],
      ["vip_skipdad"],
    ],
  ),
  ...ignored(
    "Needless: buoy spreads addresses without a Lease for each, reads endpoints as it may, and always closes the host's ports",
    [
      ["svc_election", "servicesElection", "switch"],
      ["per_service_election_on_demand", "perServiceElectionOnDemand", "switch"],
      ["enable_endpoints", "enableEndpoints", "switch"],
      ["enable_service_security", "onlyAllowTrafficServicePorts", "switch"],
    ],
  ),
  ...ignored("Needless: buoy always uses nftables, and paces its own work", [
    ["egress_withnftables", "egressWithNftables", "switch"],
    [undefined, "debounceTime"],
  ]),
  ...ignored("Needless: kube-proxy takes a Service's packets without its address on a link", [
    ["bgp_attach_ip_to_interface", "bgpAttachIPToInterface", "switch"],
  ]),
  ...ignored("Only for zebra", [
    ["zebra_url", "zebraUrl"],
    ["zebra_version", "zebraVersion"],
    ["zebra_software_name", "zebraSoftwareName"],
  ]),
  ...ignored("Needless: buoy never gives up asking a DHCP server, and says meanwhile that none answers", [
    ["dhcp_backoff_attempts", "dhcpBackoffAttempts"],
  ]),
];

/** Accepted like the rest, but never offered as what a misspelt name might mean. */
export const RETIRED: readonly KubeVipSetting[] = ignored("Old names, which kube-vip no longer acts on", [
  ["vip_cidr", "cidr"],
  ["enable_endpointslices", "enableEndpointSlices", "switch"],
  ["bgp_source_if"],
  ["bgp_source_ip"],
  [undefined, "metalKey"],
  ["vip_packetproject", "metalProject"],
  ["vip_packetprojectid", "metalProjectID"],
  ["provider_config", "provider-config"],
  ["lb_backendport"],
  ["lb_backends"],
  ["lb_bindtovip"],
  ["lb_name"],
  ["lb_type"],
  ["vip_addpeerstolb"],
  ["vip_localpeer"],
  ["vip_peers"],
  ["vip_remotepeers"],
  ["vip_singlenode"],
  ["vip_startleader"],
  ["iptables_backend"],
  ["vip_configmap"],
  ["config_file"],
  ["debounce_time"],
]);

/** Every variable and flag of `kube-vip manager`, up to v1.2.3. */
export const KUBE_VIP_SETTINGS: readonly KubeVipSetting[] = [
  ...Object.values(READ),
  ...Object.values(ROUTING),
  GATEWAY_MODE,
  ...OTHER_FEATURES,
  ...IGNORED,
  ...RETIRED,
];
