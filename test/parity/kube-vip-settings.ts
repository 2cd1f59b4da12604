// Every variable and flag of kube-vip up to v1.2.3, and of its cloud provider. The list is kube-vip's, not buoy's.
import { translateCloudProvider } from "../../src/cli/cloud-provider.ts";
import { start } from "../../src/config/testing.ts";
import type { Probe } from "./probe.ts";

/** `VARIABLE FLAG VALUE`, with a dash for a spelling that does not exist. */
type Rows = string;

const VIP = { address: "192.0.2.10" };
const SERVICES = { svc_enable: "true" };
const PEER = { bgp_peers: "192.0.2.1:64512" };
const BGP = { ...VIP, ...PEER, bgp_enable: "true" };
const FILES = { "/kubeconfig": "", "/k.yaml": "interface: eth7" };

/** Each group with the variables and the flags beside which it means something. */
const GROUPS: readonly (readonly [env: object, rows: Rows, flags?: object])[] = [
  [
    { vip_address: "192.0.2.9" },
    `address address 192.0.2.10
    port port 8443
    vip_interface interface eth7
    vip_subnet vipSubnet 24
    vip_nodename nodeName n7
    vip_arpRate - 900
    cp_namespace namespace other
    cp_detect autodetectcp true
    kubernetes_addr - https://192.0.2.1:6443
    k8s_config_file k8sConfigPath /kubeconfig
    vip_leaderelection leaderElection true
    vip_leasename leaseName other
    vip_leaseduration leaseDuration 30
    vip_renewdeadline leaseRenewDuration 8
    vip_retryperiod leaseRetry 1
    vip_leaseannotations - {"a":"b"}
    vip_preserve_on_leadership_loss preserveVipOnLeadershipLoss true
    vip_loseleadership loseLeadership true
    vip_loseleadership_timeout_seconds loseLeadershiptTimeoutSeconds 5
    vip_allow_interface_not_up allowInterfaceNotUp true
    vip_interfaceloglobal loInterfaceGlobalScope true
    vip_skipdad - true
    svc_enable services true
    enable_node_labeling enableNodeLabeling true
    lb_enable enableLoadBalancer true
    vip_routingtable table true
    vip_wireguard wireguard true
    prometheus_server prometheusHTTPServer :9000
    - promethuesHTTPServer :9000
    health_check_port healthCheckPort 9001
    vip_loglevel log -4
    - config-file /k.yaml
    vip_cidr cidr 24
    vip_packet metal true
    - metalKey x
    vip_packetproject metalProject x
    vip_packetprojectid metalProjectID x
    provider_config provider-config x
    ${`lb_backendport lb_backends lb_bindtovip lb_name lb_type vip_addpeerstolb vip_localpeer vip_peers vip_remotepeers
    vip_singlenode vip_startleader iptables_backend vip_configmap config_file debounce_time`.replace(
      /(\w+)\s*/g,
      "$1 - 1\n",
    )}`,
  ],
  [SERVICES, "vip_address vip 192.0.2.10", { controlplane: "true", vip: "192.0.2.9" }],
  [{ ...VIP, ...SERVICES }, "cp_enable controlplane true"],
  // ARP is the default, so the switch shows only in that false leaves nothing.
  [VIP, "vip_arp arp true", { arp: "false" }],
  [
    { address: "api.example.com" },
    `vip_ddns ddns true
    dns_mode dnsMode ipv6`,
  ],
  [
    { address: "api.example.com", vip_ddns: "true" },
    `dhcp_mode dhcpMode ipv6
    dhcp_backoff_attempts dhcpBackoffAttempts 9`,
  ],
  [
    SERVICES,
    `vip_servicesinterface serviceInterface eth7
    svc_election servicesElection true
    svc_leasename servicesLeaseName other
    svc_namespace - other
    per_service_election_on_demand perServiceElectionOnDemand true
    lb_class_only lbClassOnly true
    lb_class_name lbClassName example.com/other
    lb_class_legacy_handling lbClassNameLegacyHandling false
    disable_service_updates disableServiceUpdates true
    enable_endpoints enableEndpoints true
    enable_endpointslices enableEndpointSlices true
    enable_service_security onlyAllowTrafficServicePorts true
    enable_upnp - true
    enableUPNP - true
    mirror_dest_interface mirrorDestInterface eth7
    egress_podcidr - 10.9.0.0/16
    egress_servicecidr - 10.8.0.0/16
    egress_withnftables egressWithNftables false
    egress_enableinternalsnat - true
    egress_clean - true
    EGRESS_CLEAN - true
    instance_name instanceName other
    INSTANCE_NAME - other
    - debounceTime 1s`,
  ],
  [
    { ...VIP, lb_enable: "true" },
    `lb_port lbPort 443
    lb_fwdmethod lbForwardingMethod masquerade
    backend_health_check_interval - 9`,
  ],
  [{ ...VIP, ...PEER }, "bgp_enable bgp true"],
  [{ ...VIP, bgp_enable: "true", bgp_peeraddress: "192.0.2.2" }, "bgp_peers bgppeers 192.0.2.1:64512"],
  [
    { ...BGP, ...SERVICES, cp_enable: "true" },
    `bgp_routerid bgpRouterID 192.0.2.7
    bgp_routerinterface - eth7
    bgp_as localAS 64999
    bgp_peeraddress peerAddress 192.0.2.2
    bgp_sourceif sourceIF eth7
    bgp_sourceip sourceIP 192.0.2.7
    bgp_source_if - eth7
    bgp_source_ip - 192.0.2.7
    bgp_hold_time bgpHoldTimer 60
    bgp_keepalive_interval bgpKeepAliveInterval 5
    bgp_attach_ip_to_interface bgpAttachIPToInterface true
    annotation annotations example.com
    zebra_enable zebra true
    zebra_url zebraUrl unix:/z
    zebra_version zebraVersion 5
    zebra_software_name zebraSoftwareName frr9
    control_plane_health_check_address controlPlaneHealthCheckAddress https://localhost:6443/livez`,
  ],
  [
    { ...BGP, bgp_peeraddress: "192.0.2.2" },
    `bgp_peeras peerAS 64999
    bgp_peerpass peerPass s3cret
    bgp_multihop multihop true`,
  ],
  [{ ...BGP, mpbgp_ipv6: "2001:db8::7" }, "mpbgp_nexthop - fixed"],
  [{ ...BGP, mpbgp_nexthop: "fixed", mpbgp_ipv6: "2001:db8::7" }, "mpbgp_ipv6 - 2001:db8::8"],
  [
    { ...BGP, bgp_peers: "[2001:db8::1]:64512", mpbgp_nexthop: "fixed", mpbgp_ipv4: "192.0.2.7" },
    "mpbgp_ipv4 - 192.0.2.8",
  ],
  [
    { ...BGP, control_plane_health_check_address: "https://localhost:6443/livez" },
    `control_plane_health_check_period_seconds controlPlaneHealthCheckPeriodSeconds 9
    control_plane_health_check_timeout_seconds controlPlaneHealthCheckTimeoutSeconds 2
    control_plane_health_check_failure_threshold controlPlaneHealthCheckFailureThreshold 9
    control_plane_health_check_ca_path controlPlaneHealthCheckCAPath /ca`,
  ],
  [
    { ...VIP, vip_routingtable: "true" },
    `vip_routingtableid tableID 199
    vip_routingtabletype tableType 2
    vip_routingprotocol routingProtocol 249
    vip_cleanroutingtable cleanRoutingTable true`,
  ],
  [VIP, "- leaderElectionType etcd", { leaderElectionType: "kubernetes", etcdEndpoints: "192.0.2.1:2379" }],
  [
    VIP,
    `- etcdEndpoints 192.0.2.2:2379
    - etcdCACert /other
    - etcdCert /other
    - etcdKey /other`,
    {
      leaderElectionType: "etcd",
      etcdEndpoints: "192.0.2.1:2379",
      etcdCACert: "/ca",
      etcdCert: "/crt",
      etcdKey: "/key",
    },
  ],
];

const ofManager = GROUPS.flatMap(([env, rows, flags = {}]) =>
  rows
    .trim()
    .split(/\s*\n\s*/)
    .flatMap((row): Probe[] => {
      const [variable, flag, value] = row.split(" ");
      const probe = (name: string, more: { env?: object; flags?: object }): Probe => ({
        name,
        read(isSet) {
          const added = isSet ? more : {};
          const inputs = { env: { ...env, ...added.env }, flags: { ...flags, ...added.flags }, files: FILES };
          const { settings, errors } = start("manager", inputs);
          return settings ?? (!isSet && flag === "arp" ? errors : undefined);
        },
      });
      return [
        ...(variable === "-" ? [] : [probe(variable, { env: { [variable]: value } })]),
        ...(flag === "-" ? [] : [probe(`--${flag}`, { flags: { [flag]: value } })]),
      ];
    }),
);

const ofProvider = [
  ["KUBEVIP_CONFIG_MAP", "other"],
  ["KUBEVIP_NAMESPACE", "other"],
  ["KUBEVIP_ENABLE_LOADBALANCERCLASS", "false"],
  ["KUBEVIP_CUSTOM_LOADBALANCERCLASS_NAME", "example.com/other"],
  ["--OutSideCluster", "true"],
  ["--leader-elect-resource-name", "other"],
].map(
  ([name, value]): Probe => ({
    name,
    read(isSet) {
      const env = { KUBEVIP_ENABLE_LOADBALANCERCLASS: "true", ...(isSet && { [name]: value }) };
      const flag = `${name}=${value}`;
      // A flag that is not understood passes through as it is.
      return translateCloudProvider(isSet && name.startsWith("--") ? [flag] : [], env).args.filter(
        (each) => each !== flag,
      );
    },
  }),
);

export const KUBE_VIP_SETTINGS: readonly Probe[] = [...ofManager, ...ofProvider];
