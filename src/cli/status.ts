import { printable, printableJson } from "../base/text.ts";
import type { AddressStatus, MeshStatus } from "../elect/status.ts";
import { balancedText } from "./balance-text.ts";
import { findGroups, type GroupOptions } from "./groups.ts";
import { peersText, servicesText } from "./services-text.ts";
import { isAllHeld, type Snapshot, snapshotJson, takeSnapshot } from "./snapshot.ts";

const DECIDERS: Readonly<Record<AddressStatus["decidedBy"], string>> = {
  link: "hellos on the link",
  lease: "the Lease alone",
  vrrp: "VRRP",
  gateway: "the Lease, whose holder has the tunnel to the gateway",
  mesh: "this host's checks of the servers",
  bgp: "each node's check of itself, and BGP",
  table: "each node's check of itself, and its routing table",
};

/** Returns the exit status: 1 if an address has no holder. */
export async function showStatus(options: GroupOptions & { readonly format: string }): Promise<number> {
  const snapshot = await takeSnapshot(await findGroups(options));
  const text =
    options.format === "json" ? printableJson(snapshotJson(snapshot), 2) : snapshotText(snapshot, Date.now());
  process.stdout.write(`${text}\n`);
  return isAllHeld(snapshot) ? 0 : 1;
}

export function snapshotText({ groups, balanced, services, peers }: Snapshot, wallMs: number): string {
  return [
    ...groups.map((all) => statusText(all, wallMs)),
    ...balanced.map(balancedText),
    ...services.map(servicesText),
    ...peersText(peers),
  ].join("\n\n");
}

/** The addresses of one group share everything but themselves. */
export function statusText(all: readonly AddressStatus[], wallMs: number): string {
  const [status] = all;
  if (!status) return "";
  const { holder, since, confirmed, local, mesh, vrrp, etcd, drained } = status;
  const isRouted = status.holders !== undefined;
  const members = mesh || vrrp || isRouted ? [] : status.members;
  const lease =
    confirmed === null || holder === null
      ? ""
      : `, ${confirmed ? "" : "not "}confirmed by ${etcd ? "etcd" : "the Lease"}`;
  const rows: (readonly [string, string | null | false])[] = [
    ["holder", `${holder ?? (isRouted ? "not this node" : "nobody")}${lease}`],
    ["since", since && `${since} (${age(wallMs - Date.parse(since))})`],
    ["why", status.why],
    ["fix", status.fix],
    ...all.filter(({ why }) => why !== status.why).map(({ address, why }) => ["except", `${address}: ${why}`] as const),
    ["successor", !isRouted && !vrrp && (status.successor ?? "none")],
    ["decided by", etcd && status.decidedBy === "lease" ? "etcd alone" : DECIDERS[status.decidedBy]],
    ["election", etcd ? `${etcd.election} at ${etcd.endpoints.join(", ")}` : null],
    [
      "instance",
      vrrp ? `${vrrp.instance}, VRID ${vrrp.id}, version ${vrrp.version}, every ${vrrp.intervalMs} ms` : null,
    ],
    [
      "priority",
      vrrp ? `${vrrp.priority}${vrrp.priority === vrrp.basePriority ? "" : ` (set to ${vrrp.basePriority})`}` : null,
    ],
    ["failing", vrrp?.failing.join(", ") ?? null],
    ["this node", local && `${local.node}, ${local.state} on ${local.interface}`],
    ...members.map((member, index): readonly [string, string] => {
      const width = Math.max(...members.map(({ node }) => node.length));
      const facts = [
        member.role.padEnd(8),
        member.well ? "well  " : "unwell",
        `preference ${member.preference}`,
        member.mac,
      ];
      return [index === 0 ? "members" : "", [member.node.padEnd(width), ...facts].join("  ")];
    }),
    ...(mesh ? serverRows(mesh) : []),
    ["drained", drained.length > 0 && drained.join(", ")],
    ...status.warnings.flatMap(({ message, fix }) => [["warning", message] as const, ["fix", fix ?? null] as const]),
  ];
  const lines = rows.flatMap(([label, value]) => (value ? [`  ${label.padEnd(10)}  ${printable(value)}`] : []));
  return [all.map(({ address }) => address).join(", "), ...lines].join("\n");
}

function serverRows({ servers, self }: MeshStatus): (readonly [string, string])[] {
  const width = Math.max(...servers.map(({ address }) => address.length));
  return servers.map(({ address, peer, well, fault }, index) => {
    const where = address === self ? "this host" : peer ? `peer ${peer}` : "no peer";
    const facts = [address.padEnd(width), well ? "well  " : "unwell", fault ? `${where} (${fault})` : where];
    return [index === 0 ? "servers" : "", facts.join("  ")];
  });
}

function age(ms: number): string {
  const seconds = Math.max(0, Math.floor(ms / 1000));
  if (seconds < 120) return `${seconds} s`;
  if (seconds < 7200) return `${Math.floor(seconds / 60)} min`;
  return seconds < 172_800 ? `${Math.floor(seconds / 3600)} h` : `${Math.floor(seconds / 86_400)} days`;
}
