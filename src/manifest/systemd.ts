import type { Plan } from "./plan.ts";
import { touchesNetwork } from "./workload.ts";

export const PROGRAM = "/usr/local/bin/buoy";

/** One word of a unit's line. systemd expands `%` everywhere, and `$` in a command. */
function word(text: string): string {
  const escaped = text.replaceAll("%", "%%");
  return /^[\w@%+=:,./$[\]-]+$/.test(escaped) ? escaped : `"${escaped.replace(/["\\]/g, "\\$&")}"`;
}

/** The scripts are the user's, and expect what keepalived's unit gives them: other users, systemctl, files to write. */
const FOR_SCRIPTS = "ExecReload=/bin/kill -HUP $MAINPID\n";

/** A virtual MAC's link must not take addresses from routers, and only a sysctl says so. */
const FOR_VIRTUAL_MAC = "ReadWritePaths=-/proc/sys/net/ipv6/conf\n";

function sandbox(capabilities: string): string {
  return `CapabilityBoundingSet=${capabilities}
NoNewPrivileges=yes
ProtectSystem=strict
ProtectHome=read-only
PrivateDevices=yes
ProtectClock=yes
ProtectControlGroups=yes
ProtectHostname=yes
ProtectKernelLogs=yes
ProtectKernelModules=yes
ProtectKernelTunables=yes
RestrictAddressFamilies=AF_UNIX AF_INET AF_INET6 AF_NETLINK AF_PACKET
RestrictNamespaces=yes
RestrictRealtime=yes
RestrictSUIDSGID=yes
LockPersonality=yes
SystemCallArchitectures=native
SystemCallFilter=@system-service
SystemCallErrorNumber=EPERM
`;
}

export function unit(plan: Pick<Plan, "args" | "env"> & Partial<Plan>, program: string): string {
  // Settings may span lines in a file. In a unit that would start another directive.
  const oneLine = (text: string): string => text.replace(/[\p{Cc}\p{Zl}\p{Zp}]+/gu, " ");
  const args = plan.args.map((each) => word(oneLine(each).replaceAll("$", () => "$$")));
  const env = Object.entries(plan.env).map(([name, value]) => `Environment=${word(`${name}=${oneLine(value)}`)}\n`);
  const capabilities = !plan.settings || touchesNetwork(plan.settings) ? "CAP_NET_ADMIN CAP_NET_RAW" : "";
  const election = plan.settings?.election;
  const runsScripts = election?.kind === "vrrp" && "confFile" in election.from;
  const hasVirtualMac = election?.kind === "vrrp" && "hasVirtualMac" in election.from && election.from.hasVirtualMac;
  // Starting either stops the other first, so that the two never share a VRID on one host.
  const rival = runsScripts ? "Conflicts=keepalived.service\nAfter=keepalived.service\n" : "";
  return `[Unit]
Description=buoy: addresses that survive a dead node
Wants=network-online.target
After=network-online.target
${rival}# A link or a tunnel may come up late, so never stop trying.
StartLimitIntervalSec=0

[Service]
Type=exec
${env.join("")}ExecStart=${[word(program), ...args].join(" ")}
Restart=always
RestartSec=1
TimeoutStopSec=10
KillMode=mixed
OOMScoreAdjust=-900
${runsScripts ? FOR_SCRIPTS : sandbox(capabilities)}${hasVirtualMac ? FOR_VIRTUAL_MAC : ""}
[Install]
WantedBy=multi-user.target
`;
}
