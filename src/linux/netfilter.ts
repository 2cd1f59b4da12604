import { readFileSync } from "node:fs";
import type { Family, Ip } from "../base/address.ts";
import type { Connection } from "../base/network.ts";
import type { Decoded } from "../proto/decoded.ts";
import { decodeCounter, decodeFlow, type Flow, flowsRequest, forgetRequest, tableRequest } from "../proto/netfilter.ts";
import { tolerating } from "./errors.ts";
import { createNetlinkClient } from "./netlink-client.ts";
import { NETLINK_NETFILTER } from "./netlink-socket.ts";

export interface Netfilter {
  /** The TCP connections to that address that have been sent on to another. */
  flows(to: Ip): Flow[];
  /** The connection's next packet meets the rules afresh. */
  forget(connection: Connection): void;
  /** 0 for a table that is gone. This and `counters` start no process, so they can be asked often. */
  countRules(table: string): number;
  counters(table: string): Map<string, number>;
  close(): void;
}

export function openNetfilter(): Netfilter {
  const client = createNetlinkClient(NETLINK_NETFILTER);
  const attempt = (action: string) => ({ action, needs: "NET_ADMIN" }) as const;
  const each =
    <T>(decode: (body: Buffer) => Decoded<T>) =>
    (bodies: Iterable<Buffer>): T[] =>
      Array.from(bodies, decode).flatMap((result) => (result.ok ? [result.packet] : []));
  return {
    flows: (to) =>
      client
        .query(flowsRequest(to), attempt("list the tracked connections"), each(decodeFlow))
        .filter(({ local }) => local === to),
    forget: (connection) =>
      tolerating(["ENOENT"], () => client.command(forgetRequest(connection), attempt("forget a tracked connection"))),
    countRules: (table) =>
      client.query(tableRequest("rules", table), attempt("read nftables"), (bodies) => Array.from(bodies).length),
    counters: (table) =>
      new Map(client.query(tableRequest("counters", table), attempt("read nftables"), each(decodeCounter))),
    close: client.close,
  };
}

/** The sysctl that decides whether packets that come in on a link are passed on. IPv6 has one for all links. */
export function forwardingOf(family: Family, link: string): { readonly sysctl: string; readonly isOn: boolean } {
  const isOn = (path: string): boolean =>
    (tolerating(["ENOENT", "EACCES"], () => readFileSync(`/proc/sys/net/${path}`, "utf8").trim()) ?? "0") !== "0";
  if (family === 6) return { sysctl: "net.ipv6.conf.all.forwarding", isOn: isOn("ipv6/conf/all/forwarding") };
  return {
    sysctl: isOn("ipv4/ip_forward") ? `net.ipv4.conf.${link.replaceAll(".", "/")}.forwarding` : "net.ipv4.ip_forward",
    isOn: isOn(`ipv4/conf/${link}/forwarding`),
  };
}
