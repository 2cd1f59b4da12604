// What /proc and /run tell about a host. None of it needs root or the native module.
import { basename, join } from "node:path";
import type { Link } from "../../base/network.ts";
import { findProcesses } from "../../linux/processes.ts";
import type { HostProcess, LinkSettings, Stripper } from "../model/live.ts";
import { HOLDERS, NODE_AGENTS, ROUTING_DAEMONS } from "../model/membership.ts";
import { contentOf, namesIn } from "./host-files.ts";

const CAPABILITY_BITS = [
  ["NET_ADMIN", 12n],
  ["NET_RAW", 13n],
] as const;
/** Later folders override earlier ones. */
const NETWORKD_FOLDERS = ["/usr/lib", "/usr/local/lib", "/run", "/etc"].map((top) => `${top}/systemd/network`);

function sysctl(path: string): number | undefined {
  const text = contentOf(`/proc/sys/net/${path}`);
  return text === undefined ? undefined : Number(text);
}

export function settingsOf(link: Link): LinkSettings | undefined {
  const own = (name: string): number | undefined => sysctl(`ipv4/conf/${link.name}/${name}`);
  const larger = (name: string): number => Math.max(own(name) ?? 0, sysctl(`ipv4/conf/all/${name}`) ?? 0);
  const forwarding = own("forwarding");
  if (forwarding === undefined) return undefined;
  return {
    arpIgnore: larger("arp_ignore"),
    arpAnnounce: larger("arp_announce"),
    proxyArp: larger("proxy_arp") > 0,
    rpFilter: larger("rp_filter"),
    forwards: forwarding > 0,
    hasIpv6: sysctl(`ipv6/conf/${link.name}/disable_ipv6`) === 0,
    stripper: stripperOf(link),
  };
}

/** The last value that a file in systemd's format gives a key. */
function lastValue(text: string, key: string): string | undefined {
  const values = text.split("\n").flatMap((line) => {
    const equals = line.indexOf("=");
    return equals > 0 && line.slice(0, equals).trim() === key ? [line.slice(equals + 1).trim()] : [];
  });
  return values.at(-1);
}

function stripperOf({ index }: Link): Stripper | undefined {
  const file = lastValue(contentOf(`/run/systemd/netif/links/${index}`) ?? "", "NETWORK_FILE");
  if (file) return keepsForeignAddresses(file) ? undefined : { name: "systemd-networkd", file };
  const isManaged = lastValue(contentOf(`/run/NetworkManager/devices/${index}`) ?? "", "managed") === "true";
  return isManaged ? { name: "NetworkManager" } : undefined;
}

/** A file that cannot be read gets the benefit of the doubt. */
function keepsForeignAddresses(file: string): boolean {
  const dropIns = new Map<string, string>();
  for (const kind of ["network.d", `${basename(file)}.d`])
    for (const folder of NETWORKD_FOLDERS)
      for (const name of namesIn(join(folder, kind)))
        if (name.endsWith(".conf")) dropIns.set(name, join(folder, kind, name));
  const texts = [file, ...[...dropIns.keys()].sort().flatMap((name) => dropIns.get(name) ?? [])].map(contentOf);
  if (texts.includes(undefined)) return true;
  const text = texts.join("\n");
  const value = lastValue(text, "KeepConfiguration") ?? lastValue(text, "CriticalConnection") ?? "";
  return /^(yes|y|true|t|on|1|static)$/i.test(value);
}

export function capabilitiesLacking(pid: number | "self"): string[] {
  const [, hex] = /^CapEff:\s*([0-9a-f]+)$/m.exec(contentOf(`/proc/${pid}/status`) ?? "") ?? [];
  if (hex === undefined) return [];
  return CAPABILITY_BITS.filter(([, bit]) => ((BigInt(`0x${hex}`) >> bit) & 1n) === 0n).map(([name]) => name);
}

/** Undefined in a pod, and where /proc hides other users' processes. */
export function hostProcesses(): HostProcess[] | undefined {
  if (process.env.KUBERNETES_SERVICE_HOST || contentOf("/proc/1/comm") === undefined) return undefined;
  return findProcesses([...HOLDERS, ...NODE_AGENTS, ...ROUTING_DAEMONS]).map(({ name, pid }) => ({
    name,
    lacks: capabilitiesLacking(pid),
    hasNodeIp: /\0--node-ip(\0|=[^\0])/.test(contentOf(`/proc/${pid}/cmdline`) ?? ""),
  }));
}
