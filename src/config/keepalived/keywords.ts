// The keywords of keepalived 1.2 to 2.4, by the block that takes them.
import { closest } from "../suggest.ts";

export const words = (text: string): ReadonlySet<string> => new Set(text.trim().split(/\s+/));
export const each = (prefixes: string, endings: string): string =>
  [...words(prefixes)].flatMap((prefix) => [...words(endings)].map((ending) => `${prefix}_${ending}`)).join(" ");

const TRACKING = each("track", "interface script file process bfd");
const NOTIFYING = `notify smtp_alert ${each("notify", "master backup fault stop deleted priority_changes")}`;
/** global_defs takes each of these with `vrrp_` in front. */
const INHERITED = `version check_unicast_src skip_check_adv_addr lower_prio_no_advert higher_prio_send_advert
  down_timer_adverts timer_expired_backup owner_ignore_adverts ${each("garp", "extra_if lower_prio_delay lower_prio_repeat")}
  ${each("garp_master", "delay repeat refresh refresh_repeat")}`;

export const TOP = "the top level";
export const TOP_KEYWORDS = words(`global_defs vrrp_instance vrrp_script vrrp_sync_group vrrp_track_file track_file
  vrrp_track_process bfd_instance garp_group track_group static_ipaddress static_routes static_rules virtual_server
  virtual_server_group SSL net_namespace net_namespace_ipvs namespace_with_ipsets instance use_pid_dir child_wait_time
  linkbeat_use_polling linkbeat_interfaces interface_up_down_delays`);

export const KEYWORDS = new Map([
  [TOP, TOP_KEYWORDS],
  [
    "vrrp_instance",
    words(`state interface vrf virtual_router_id priority advert_int authentication auth_hmac virtual_ipaddress
      virtual_ipaddress_excluded no_virtual_ipaddress virtual_routes virtual_rules promote_secondaries use_vmac
      use_vmac_addr vmac_xmit_base vmac_garp_intvl use_ipvlan native_ipv6 dont_track_primary mcast_src_ip mcast_dst_ip
      unicast_src_ip unicast_peer unicast_ttl unicast_fault_no_peer track_src_ip old_unicast_checksum v3_checksum_as_v2
      accept no_accept strict_mode preempt nopreempt preempt_delay debug kernel_rx_buf_size linkbeat_use_polling
      lvs_sync_daemon_interface notify_master_rx_lower_pri fault_init_exit_delay thread_timer_expired
      ${TRACKING} ${NOTIFYING} ${INHERITED}`),
  ],
  ["vrrp_script", words("script interval timeout weight rise fall user init_fail")],
  ["authentication", words("auth_type auth_pass")],
  ["vrrp_sync_group", words(`group global_tracking sync_group_tracking_weight ${TRACKING} ${NOTIFYING}`)],
  [
    "global_defs",
    words(`router_id lvs_id default_interface script_user enable_script_security dynamic_interfaces umask random_seed
      notification_email notification_email_from no_email_faults no_checker_emails rs_init_notifies log_unknown_vrids
      checker_log_all_failures tmp_config_directory config_save_dir data_use_instance include_check process_name
      process_names max_auto_priority min_auto_priority_delay snmp_socket enable_traps enable_dbus dbus_service_name
      dbus_no_interface_name fifo_write_vrrp_states_on_reload vmac_prefix vmac_addr_prefix v3_checksum_as_v2 nftables
      notify_fifo notify_fifo_script disable_local_igmp json_version iproute_usr_dir iproute_etc_dir use_symlink_paths
      linkbeat_use_polling ${each("vrrp", INHERITED)} ${each("startup shutdown", "script script_timeout")}
      ${each("smtp", "server helo_name connect_timeout alert alert_vrrp alert_checker")}
      ${each("vrrp", "strict mcast_group4 mcast_group6 garp_interval gna_interval min_garp iptables ipsets")}
      ${each("vrrp", "startup_delay notify_priority_changes rx_bufs_policy rx_bufs_multiplier")}
      ${each("vrrp checker bfd", "process_name priority no_swap cpu_affinity rt_priority rlimit_rttime rlimit_rtime")}
      ${each("lvs", "process_name sync_daemon timeouts flush flush_on_stop flush_onstop")}
      ${each("vrrp lvs", "notify_fifo notify_fifo_script")} ${each("reload", "check_config time_file repeat file")}
      ${each("vrrp_netlink_cmd vrrp_netlink_monitor lvs_netlink_cmd lvs_netlink_monitor process_monitor", "rcv_bufs rcv_bufs_force")}
      ${each("nftables", "priority counters ifindex ipvs ipvs_priority ipvs_start_fwmark")}
      ${each("enable_snmp", "vrrp keepalived checker rfc rfcv2 rfcv3")}`),
  ],
]);

/** The keyword that was meant, where the one that is written is a slip. */
export function meantBy(keyword: string, block: string): string | undefined {
  const known = KEYWORDS.get(block);
  if (known === undefined || known.has(keyword) || keyword.length > 40) return undefined;
  return closest(keyword.replace(/[:=;]$/, ""), known);
}

export function homeOf(keyword: string): string | undefined {
  return [...KEYWORDS].find(([, known]) => known.has(keyword))?.[0];
}
