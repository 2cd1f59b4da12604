// Members of a VRRP group: buoy, keepalived and FRR's vrrpd. Used by the tests and the benchmark.
import { withChildren } from "../../bench/usage.ts";
import type { AddressStatus } from "../../src/elect/status.ts";
import { type Buoy, type Host, type Process, until, VIP4 } from "./lib/index.ts";

export const CONF = "/run/keepalived/keepalived.conf";
export const VRID = 51;
export const FAST = ["version 3", "advert_int 0.1"];
/** What it takes to start scripts as other users. */
export const WITH_SCRIPTS = { capabilities: ["net_admin", "net_raw", "setuid", "setgid", "kill"] };

export const block = (name: string, ...lines: string[]): string => [`${name} {`, ...lines, "}", ""].join("\n");

export function instance(priority: number, lines: readonly string[] = FAST, addresses = [VIP4], id = VRID): string {
  const head = ["interface eth0", `virtual_router_id ${id}`, `priority ${priority}`];
  return block(`vrrp_instance VI_${id}`, ...head, ...lines, block("virtual_ipaddress", ...addresses));
}

export async function startBuoy(host: Host, conf: string, ...more: string[]): Promise<Buoy> {
  await host.writeFile(CONF, conf);
  const daemon = host.buoy(["run", "--keepalived-conf", CONF, ...more], WITH_SCRIPTS);
  await until(() => daemon.log().some(({ event, reason }) => event === "state" && reason !== "starting"));
  return daemon;
}

export async function startKeepalived(host: Host, conf: string): Promise<Process> {
  await host.writeFile(CONF, conf);
  await host.run("rm -f /run/keepalived.pid /run/vrrp.pid");
  const files = [`--use-file=${CONF}`, "--pid=/run/keepalived.pid", "--vrrp_pid=/run/vrrp.pid"];
  const daemon = host.spawn(["keepalived", "--dont-fork", "--log-console", "--no-syslog", "--vrrp", ...files]);
  await until(() => /Entering (BACKUP|MASTER|FAULT) STATE/.test(daemon.output()));
  return daemon;
}

export const START = { buoy: startBuoy, keepalived: startKeepalived } as const;

/** keepalived is two processes, and either cleans up after the other. */
export function killAll(daemon: Process): void {
  const pids = withChildren(daemon.pid);
  for (const pid of pids) process.kill(pid, "SIGSTOP");
  for (const pid of pids.reverse()) process.kill(pid, "SIGKILL");
}

export async function statusOf(daemon: Buoy, address: string = VIP4): Promise<AddressStatus | undefined> {
  return (await daemon.status<{ addresses: AddressStatus[] }>()).addresses.find((each) => each.address === address);
}

export async function says(daemon: Buoy, reason: string): Promise<void> {
  const last = (): unknown => daemon.log().findLast(({ event }) => event === "state")?.reason;
  await until(() => last() === reason, { what: `${daemon.label} to say ${reason}` });
}

export interface Vrrpd {
  /** `Master`, `Backup` or `Initialize`. */
  state(): Promise<string>;
  vtysh(...lines: string[]): Promise<string>;
}

/** FRR makes no link and no address itself: it only keeps the macvlan's carrier down while it is a backup. */
export async function startVrrpd(host: Host, vip: string, priority: number, version: 2 | 3): Promise<Vrrpd> {
  const family = vip.includes(":") ? 6 : 4;
  await host.run(`mkdir -p /run/frr; chown frr:frr /run/frr; mount -n -t tmpfs tmp /var/tmp
    ip link add name vrrp link eth0 type macvlan mode bridge
    ip link set dev vrrp address 00:00:5e:00:0${family === 4 ? 1 : 2}:${VRID.toString(16)} addrgenmode random
    ip address add ${vip} dev vrrp ${family === 6 ? "nodad" : ""}
    ip link set dev vrrp up`);
  await until(async () => (await host.addresses()).every(({ tentative }) => !tentative));
  const vtysh = (...lines: string[]): Promise<string> => host.run(["vtysh", ...lines.flatMap((line) => ["-c", line])]);
  const settings = [
    `version ${version}`,
    `priority ${priority}`,
    `advertisement-interval ${version === 2 ? 1000 : 100}`,
  ];
  const lines = [...settings, `${family === 4 ? "ip" : "ipv6"} ${vip}`].map((line) => ` vrrp ${VRID} ${line}`);
  for (const [daemon, text] of Object.entries({ zebra: "", vrrpd: ["interface eth0", ...lines, ""].join("\n") })) {
    await host.writeFile(`/run/frr/${daemon}.conf`, text);
    host.spawn([`/usr/lib/frr/${daemon}`, "-f", `/run/frr/${daemon}.conf`, "-P", "0", "--log", "stdout"]);
    await host.run(`for try in $(seq 300); do test -S /run/frr/${daemon}.vty && exit; sleep 0.05; done; exit 1`);
  }
  return { vtysh, state: async () => JSON.parse(await vtysh("show vrrp json"))[0][`v${family}`].status };
}
