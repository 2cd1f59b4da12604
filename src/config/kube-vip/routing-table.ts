import type { KubeVipSetting, Use } from "./table.ts";

const read = (note: string): Use => ({ kind: "read", note });
const secret = (note: string): Use => ({ kind: "read", note, isSecret: true });

/** kube-vip's settings for BGP and routing-table mode. Each counts only while its mode is on. */
// biome-ignore format: a table reads best with one row on a line
export const ROUTING = {
  bgp: { variable: "bgp_enable", flag: "bgp", isSwitch: true, key: "enableBGP", use: read("True is buoy's --announce bgp") },
  as: { variable: "bgp_as", flag: "localAS", deadKey: ["bgpConfig.as", "65000"], use: read("As buoy's --bgp-as") },
  routerId: { variable: "bgp_routerid", flag: "bgpRouterID", key: "bgpConfig.routerID", use: read("As buoy's --bgp-router-id") },
  routerLink: { variable: "bgp_routerinterface", use: read("The link whose IPv4 address is the router ID") },
  peers: { variable: "bgp_peers", flag: "bgppeers", use: secret("The peers, in the form of any release") },
  filePeers: { key: "bgpConfig.peers", use: secret("The peers, unless bgp_peers is set") },
  peerAddress: { variable: "bgp_peeraddress", flag: "peerAddress", use: read("One more peer") },
  peerAs: { variable: "bgp_peeras", flag: "peerAS", use: read("That peer's AS") },
  peerPassword: { variable: "bgp_peerpass", flag: "peerPass", use: secret("That peer's password") },
  multihop: { variable: "bgp_multihop", flag: "multihop", isSwitch: true, use: read("True if that peer is not on the link") },
  sourceLink: { variable: "bgp_sourceif", flag: "sourceIF", key: "bgpConfig.sourceIF", use: read("The link to which the sessions are bound") },
  sourceIp: { variable: "bgp_sourceip", flag: "sourceIP", key: "bgpConfig.sourceIP", use: read("The source address of the sessions in its family") },
  holdTime: { variable: "bgp_hold_time", flag: "bgpHoldTimer", deadKey: ["bgpConfig.holdTime", "30"], use: read("As buoy's --bgp-hold-time. 0 means 30") },
  keepalive: { variable: "bgp_keepalive_interval", flag: "bgpKeepAliveInterval", deadKey: ["bgpConfig.keepaliveInterval", "10"], use: read("Seconds between keepalives") },
  nextHop: { variable: "mpbgp_nexthop", use: read("Puts both families on each session") },
  nextHop4: { variable: "mpbgp_ipv4", use: read("The fixed next hop for IPv4") },
  nextHop6: { variable: "mpbgp_ipv6", use: read("The fixed next hop for IPv6") },
  annotations: { variable: "annotation", flag: "annotations", key: "annotations", use: read("The prefix of the Node's annotations that replace the peers") },
  zebra: { variable: "zebra_enable", flag: "zebra", isSwitch: true, use: read("True stops the start: use routing-table mode beside FRR") },
  table: { variable: "vip_routingtable", flag: "table", isSwitch: true, key: "enableRoutingTable", use: read("True is buoy's --announce table") },
  tableId: { variable: "vip_routingtableid", flag: "tableID", deadKey: ["routingTableID", "198"], use: read("As buoy's --route-table") },
  tableType: { variable: "vip_routingtabletype", flag: "tableType", deadKey: ["routingTableType", "1"], use: read("As buoy's --route-type: 1 is unicast, 2 local and 6 blackhole") },
  protocol: { variable: "vip_routingprotocol", flag: "routingProtocol", deadKey: ["routingProtocol", "248"], use: read("As buoy's --route-protocol") },
  clean: { variable: "vip_cleanroutingtable", flag: "cleanRoutingTable", isSwitch: true, use: read("True lets a daemon without Services remove stale routes too") },
  checkUrl: { variable: "control_plane_health_check_address", flag: "controlPlaneHealthCheckAddress", key: "controlPlaneHealthCheck.address", use: read("As buoy's --check-url, in BGP and routing-table mode") },
  checkCa: { variable: "control_plane_health_check_ca_path", flag: "controlPlaneHealthCheckCAPath", key: "controlPlaneHealthCheck.caPath", use: read("As buoy's --check-ca-file, in those modes") },
  checkPeriod: { variable: "control_plane_health_check_period_seconds", flag: "controlPlaneHealthCheckPeriodSeconds", use: read("Seconds between checks, in those modes") },
  checkTimeout: { variable: "control_plane_health_check_timeout_seconds", flag: "controlPlaneHealthCheckTimeoutSeconds", use: read("Seconds that the URL has to answer") },
  checkThreshold: { variable: "control_plane_health_check_failure_threshold", flag: "controlPlaneHealthCheckFailureThreshold", use: read("Failed checks in a row that withdraw the VIP") },
} as const satisfies Record<string, KubeVipSetting>;
