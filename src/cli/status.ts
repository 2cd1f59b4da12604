import { printable, printableJson } from "../base/text.ts";
import type { AddressStatus, MeshStatus } from "../elect/status.ts";
import type { ServicesStatus } from "../services/status.ts";
import { balancedText } from "./balance-text.ts";
import { findGroups, type GroupOptions } from "./groups.ts";
import { peersText, servicesText } from "./services-text.ts";

const DECIDERS: Readonly<Record<AddressStatus["decidedBy"], string>> = {
  link: "hellos on the link",
  lease: "the Lease alone",
  vrrp: "VRRP",
  gateway: "the Lease, whose holder has the tunnel to the gateway",
  mesh: "this host's checks of the servers",
  bgp: "each node's check of itself, and BGP",
  table: "each node's check of itself, and its routing table",
};

/** Under the Local policy, a Service that is scaled to zero rightly has no holder. */
const WITHOUT_PODS = ["no-ready-endpoint", "no-selector"];

/** Returns the exit status: 1 if an address has no holder. */
export async function showStatus(options: GroupOptions & { readonly format: string }): Promise<number> {
  const found = await findGroups(options);
  const groups = await Promise.all(found.vips.map((group) => group.status()));
  const services = await Promise.all(found.services.map((group) => group.status()));
  const addresses = [...groups.flat(), ...services.flatMap((each) => each.addresses)];
  const { peers = [], balanced = [] } = found;
  const text =
    options.format === "json"
      ? printableJson(
          {
            ...joined(services),
            addresses,
            ...(peers.length > 0 && { peers }),
            ...(balanced.length > 0 && { balanced }),
          },
          2,
        )
      : [
          ...groups.map((all) => statusText(all, Date.now())),
          ...balanced.map(balancedText),
          ...services.map(servicesText),
          ...peersText(peers),
        ].join("\n\n");
  process.stdout.write(`${text}\n`);
  return addresses.every(({ holder, reason }) => holder !== null || WITHOUT_PODS.includes(reason)) ? 0 : 1;
}

/** A host may run one daemon for each class of Service. */
function joined(all: readonly ServicesStatus[]): Partial<ServicesStatus> {
  if (all.length < 2) return all[0] ?? {};
  return {
    placer: all[0]?.placer,
    services: [
      ...new Map(
        all.toReversed().flatMap(({ services }) => services.map((each) => [each.service, each] as const)),
      ).values(),
    ],
    pools: all.flatMap(({ pools }) => pools),
    members: all.flatMap(({ members }) => members),
    drained: [...new Set(all.flatMap(({ drained }) => drained))],
    warnings: all.flatMap(({ warnings }) => warnings),
  };
}

/** The addresses of one group share everything but themselves. */
export function statusText(all: readonly AddressStatus[], wallMs: number): string {
  const [status] = all;
  if (!status) return "";
  const { holder, since, confirmed, local, mesh, vrrp, drained } = status;
  const isRouted = status.holders !== undefined;
  const members = mesh || vrrp || isRouted ? [] : status.members;
  const lease =
    confirmed === null || holder === null
      ? ""
      : confirmed
        ? ", confirmed by the Lease"
        : ", not confirmed by the Lease";
  const rows: (readonly [string, string | null | false])[] = [
    ["holder", `${holder ?? (isRouted ? "not this node" : "nobody")}${lease}`],
    ["since", since && `${since} (${age(wallMs - Date.parse(since))})`],
    ["why", status.why],
    ["fix", status.fix],
    ...all.filter(({ why }) => why !== status.why).map(({ address, why }) => ["except", `${address}: ${why}`] as const),
    ["successor", !isRouted && !vrrp && (status.successor ?? "none")],
    ["decided by", DECIDERS[status.decidedBy]],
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
