// The Secret of kube-vip's WireGuard mode. It holds keys, so no message here repeats any of its text but a link's name.
import { Buffer } from "node:buffer";
import { familyOf, hostPrefix, type Ip, isForHosts, parseIp } from "../../base/address.ts";
import { parsePrefixed } from "../../base/range.ts";
import type { AllowedIp } from "../../proto/wireguard.ts";
import { accept, type Parsed, Report, refuse } from "../report.ts";
import { type Mapping, readYamlFile, type Tree } from "../yaml-file.ts";

export interface Tunnel {
  /** The link's. It is safe on a command line. */
  readonly name: string;
  readonly vip: Ip;
  /** In base64. */
  readonly privateKey: string;
  readonly peerPublicKey: string;
  readonly host: string;
  readonly port: number;
  readonly listenPort: number;
  readonly allowed: readonly AllowedIp[];
}

const LIMITS = { tunnels: 64, allowed: 256 } as const;
const LINK_NAME = /^[a-z0-9][\w.-]{0,14}$/i;
const KEY = /^[A-Za-z0-9+/]{43}=$/;
const ENDPOINT = /^(?:\[([\da-f:.]+)\]|([a-z0-9.-]{1,253})):(\d+)$/i;
const KEY_FIX = "Give 44 characters of base64, as wg genkey and wg pubkey print them.";

const portOf = (text = ""): number | undefined =>
  /^\d{1,5}$/.test(text) && Number(text) > 0 && Number(text) < 65_536 ? Number(text) : undefined;

function prefixed(text: string): AllowedIp | undefined {
  const ip = parseIp(text);
  return ip ? { ip, prefix: hostPrefix(ip) } : parsePrefixed(text);
}

function allowedIn(tree: Tree, vip: Ip): AllowedIp[] | undefined {
  const items = [tree]
    .flat()
    .flatMap((each) => (typeof each === "string" ? each.split(/[,\s]+/).filter(Boolean) : "?"));
  if (items.length === 0) items.push(familyOf(vip) === 4 ? "0.0.0.0/0" : "::/0");
  const entries = items.slice(0, LIMITS.allowed).flatMap((item) => prefixed(item) ?? []);
  return entries.length === items.length ? entries : undefined;
}

function readTunnel(name: string, fields: Mapping): Parsed<Tunnel> {
  const text = (key: string): string => {
    const value = fields.get(key)?.value;
    return typeof value === "string" ? value : "";
  };
  const bad = (key: string, fix: string): Parsed<Tunnel> => refuse(`the tunnel ${name} has no usable ${key}`, fix);
  const vip = prefixed(text("vip"))?.ip;
  if (!vip || !isForHosts(vip)) return bad("vip", "Write it as 192.0.2.10/32.");
  const [privateKey, peerPublicKey] = [text("privateKey"), text("peerPublicKey")];
  if (!KEY.test(privateKey)) return bad("privateKey", KEY_FIX);
  if (!KEY.test(peerPublicKey)) return bad("peerPublicKey", KEY_FIX);
  const [, literal, named, digits] = ENDPOINT.exec(text("peerEndpoint")) ?? [];
  const [host, port] = [named ?? parseIp(literal ?? ""), portOf(digits)];
  if (!host || !port) return bad("peerEndpoint", "Write it as HOST:PORT, with an IPv6 address in brackets.");
  if (host === vip) return bad("peerEndpoint", "Give the gateway an address that is not the VIP.");
  const listenPort = portOf(text("listenPort"));
  if (!listenPort) return bad("listenPort", "Give a port from 1 to 65535.");
  const allowed = allowedIn(fields.get("allowedIPs")?.value ?? "", vip);
  if (!allowed) return bad("allowedIPs", `Give a list of at most ${LIMITS.allowed} CIDRs.`);
  return accept({ name, vip, privateKey, peerPublicKey, host, port, listenPort, allowed });
}

/** `data` is the Secret's. One bad tunnel refuses all, so that a slip of the pen takes none down. */
export function readTunnels(data: Readonly<Record<string, unknown>>): Parsed<Tunnel[]> {
  if (typeof data.tunnels !== "string")
    return refuse(
      "privateKey" in data ? "it has the form of kube-vip before v1.1.0" : "it has no key named tunnels",
      "Give it the key tunnels, with a YAML map from each link's name to its settings.",
    );
  const report = new Report();
  const files = { exists: () => true, read: () => accept(Buffer.from(String(data.tunnels), "base64")) };
  const map = readYamlFile({ text: "tunnels", source: { kind: "default", name: "tunnels" } }, files, report);
  if (!map) {
    const source = report.findings[0]?.source;
    const place = source?.kind === "file" && source.line ? `, at line ${source.line}` : "";
    return refuse(`its tunnels cannot be read${place}`, "Write one YAML map of at most 64 KiB, with each name once.");
  }
  if (map.size > LIMITS.tunnels) return refuse(`it has ${map.size} tunnels`, `Give at most ${LIMITS.tunnels}.`);
  const tunnels: Tunnel[] = [];
  for (const [name, { line, value }] of map) {
    if (!LINK_NAME.test(name) || !(value instanceof Map))
      return refuse(
        `line ${line} of its tunnels is not a link's name with settings`,
        "Use at most 15 letters and digits.",
      );
    const tunnel = readTunnel(name, value);
    if (!tunnel.ok) return tunnel;
    const twin = tunnels.find(
      ({ vip, listenPort }) => vip === tunnel.value.vip || listenPort === tunnel.value.listenPort,
    );
    if (twin) return refuse(`the tunnels ${twin.name} and ${name} share a vip or a listenPort`, "Give each its own.");
    tunnels.push(tunnel.value);
  }
  return accept(tunnels);
}
