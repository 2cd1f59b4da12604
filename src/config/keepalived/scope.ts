// One block of a keepalived.conf. It remembers which keywords were asked for, so that no other passes in silence.
import { accept, type Finding, type Parsed, quote, type Report, refuse, type Source } from "../report.ts";
import { didYouMean } from "../suggest.ts";
import { boolean, integer, notSupported } from "../values/basic.ts";
import { each, homeOf, KEYWORDS, meantBy, TOP, words } from "./keywords.ts";
import type { Statement } from "./syntax.ts";

export interface Reading {
  readonly report: Report;
  at(line: number, name?: string): Source;
  /** Of two statements at the top level. */
  isAbove(one: Statement, other: Statement): boolean;
  readonly onUnsupported?: ((finding: Finding) => void) | undefined;
}

/** They tune keepalived's own processes, or tell of events by other ways. No address depends on them. */
const HARMLESS =
  /^(router_id|lvs_id|debug|umask|smtp_|notification_|no_\w+_emails?|no_email_faults|enable_(snmp|traps|dbus)|snmp_|dbus_|nftables|iproute_|(vrrp_|lvs_)?process_names?$|(checker|bfd|lvs)_|\w+_rcv_bufs|vrrp_rx_bufs|vrrp_rlimit|linkbeat_)/;
const ALSO_HARMLESS = words(`SSL default_interface random_seed rs_init_notifies log_unknown_vrids
  tmp_config_directory config_save_dir data_use_instance include_check max_auto_priority min_auto_priority_delay
  json_version use_symlink_paths disable_local_igmp use_pid_dir child_wait_time namespace_with_ipsets garp_group
  promote_secondaries kernel_rx_buf_size thread_timer_expired timer_expired_backup fault_init_exit_delay
  vmac_garp_intvl vmac_addr_prefix garp_extra_if reload_check_config fifo_write_vrrp_states_on_reload
  notify_priority_changes ${each("vrrp", "priority no_swap cpu_affinity rt_priority iptables ipsets garp_interval")}
  ${each("vrrp", "gna_interval min_garp garp_extra_if timer_expired_backup notify_priority_changes")}`);

const INSTEAD: readonly (readonly [RegExp, string])[] = [
  [/^virtual_server/, "Remove it, and spread the connections with --balance and --servers."],
  [/track_(process|file)$/, "Track a vrrp_script that makes the same test."],
  [/^(virtual|static)_(routes|rules)$/, "Add them from notify_master, or with the host's network manager."],
  [/notify_fifo/, "Use a notify script."],
  [/^(net_namespace|instance)$/, "Remove it. Start buoy in that namespace, and give the id with --keepalived-id."],
];

export const number = (min: number, max: number): ((text: string) => Parsed<number>) => integer("", min, max).parse;

/** Seconds with a fraction, as milliseconds. */
export function secondsUpTo(max: number, min = 0): (text: string) => Parsed<number> {
  return (text) =>
    /^(\d+\.?\d*|\.\d+)$/.test(text) && Number(text) >= min && Number(text) <= max
      ? accept(Math.round(Number(text) * 1000))
      : refuse(`${quote(text)} is not a time in range`, `Give seconds, from ${min} to ${max}.`);
}

export class Scope {
  readonly reading: Reading;
  readonly statement: Statement;
  readonly #asked = new Set<string>();

  constructor(statement: Statement, reading: Reading) {
    this.statement = statement;
    this.reading = reading;
  }

  get name(): string {
    return this.statement.values[0] ?? "";
  }

  at({ line, keyword }: Statement = this.statement): Source {
    return this.reading.at(line, keyword);
  }

  error(statement: Statement | undefined, message: string, fix: string): undefined {
    this.reading.report.error(this.at(statement), message, fix);
  }

  warn(statement: Statement | undefined, message: string, fix: string): undefined {
    this.reading.report.warn(this.at(statement), message, fix);
  }

  all(...keywords: string[]): Statement[] {
    for (const keyword of keywords) this.#asked.add(keyword);
    return this.statement.block?.filter(({ keyword }) => keywords.includes(keyword)) ?? [];
  }

  /** As in keepalived, the last one counts. `most` is how many words it takes. */
  last(keyword: string, most = 1): Statement | undefined {
    const all = this.all(keyword);
    const last = all.at(-1);
    for (const earlier of all.slice(0, -1)) this.warn(earlier, "it is given again below, which counts", "Remove one.");
    if (last && (last.values.length > most || last.block))
      this.warn(last, "what follows its value is ignored, as it is by keepalived", "Give each keyword its own line.");
    return last;
  }

  value<T>(keyword: string, parse: (text: string) => Parsed<T>): T | undefined {
    const statement = this.last(keyword);
    const text = statement?.values[0];
    if (statement && text === undefined)
      return this.error(statement, "it has no value", "Give one, or remove the line.");
    return text === undefined ? undefined : this.reading.report.take(this.at(statement), parse(text));
  }

  flag(keyword: string): boolean | undefined {
    const statement = this.last(keyword);
    return statement && this.reading.report.take(this.at(statement), boolean.parse(statement.values[0] ?? "true"));
  }

  blocks(keyword: string): Scope[] {
    return this.all(keyword).flatMap((statement) =>
      statement.block
        ? new Scope(statement, this.reading)
        : (this.error(statement, "it has no block", "Add { and }.") ?? []),
    );
  }

  /** The lines of every such block. */
  items(keyword: string): Statement[] {
    return this.blocks(keyword).flatMap(({ statement }) => statement.block ?? []);
  }

  /** Refuses, or warns of, each keyword that nothing asked for. */
  finish(): void {
    const block = this.statement.keyword;
    for (const statement of this.statement.block ?? []) {
      const { keyword, line } = statement;
      if (this.#asked.has(keyword)) continue;
      const home = homeOf(keyword);
      if (HARMLESS.test(keyword) && home !== undefined)
        this.warn(statement, "it has no effect under buoy", "Remove it.");
      else if (!KEYWORDS.get(block)?.has(keyword)) {
        const fix = home
          ? `It belongs ${home === TOP ? "at" : "in"} ${home}.`
          : didYouMean(meantBy(keyword, block), "Remove it.");
        // A password may have strayed onto a line of its own, or be joined to its keyword.
        const shown = block !== "authentication" && /^\w{1,40}$/.test(keyword) ? keyword : undefined;
        this.reading.report.warn(this.reading.at(line, shown), "this line is skipped, as it is by keepalived", fix);
      } else if (ALSO_HARMLESS.has(keyword)) this.warn(statement, "it has no effect under buoy", "Remove it.");
      else this.refuse(statement, "this keyword");
    }
  }

  refuse(statement: Statement, what: string): undefined {
    const fix = INSTEAD.find(([pattern]) => pattern.test(statement.keyword))?.[1];
    const refusal = notSupported(what, fix ?? "Remove it, or keep keepalived on this host.");
    this.reading.onUnsupported?.({ ...refusal, severity: "error", source: this.at(statement) });
    return this.reading.report.take(this.at(statement), refusal);
  }
}
