import { familyOf, hostPort } from "../base/address.ts";
import { listed, plural, printable } from "../base/text.ts";
import type { PeerStatus } from "../proto/bgp/types.ts";
import type { ServicesStatus } from "../services/status.ts";

function table(title: string, rows: readonly (readonly string[])[]): string[] {
  if (rows.length === 0) return [];
  const cells = rows.map((row) => row.map(printable));
  const widths =
    cells[0]?.map((_, column) => cells.reduce((width, row) => Math.max(width, row[column]?.length ?? 0), 0)) ?? [];
  return [
    title,
    ...cells.map((row) => `  ${row.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join("  ")}`.trimEnd()),
  ];
}

const sizeText = (size: number): string => (size >= Number.MAX_SAFE_INTEGER ? "more than can be used" : String(size));

export function servicesText({
  placer,
  addresses,
  services,
  pools,
  members,
  upnp = [],
  features = [],
  warnings,
}: ServicesStatus): string {
  const byAddress = new Map(addresses.map((status) => [status.address, status]));
  const rows = services.flatMap(({ service, addresses: own, ready, reason }) =>
    (own.length > 0 ? own : [undefined]).map((address) => {
      const status = address && byAddress.get(address);
      const routers = status?.holders ?? [];
      const isOnLink = status?.decidedBy === "link" || status?.decidedBy === "lease";
      const also = isOnLink && routers.length > 0 ? `, by BGP from ${listed(routers)}` : "";
      const holder = status
        ? `on ${(!isOnLink && listed(routers)) || (status.holder ?? "nobody")}${also}`
        : address
          ? "with the API's VIP"
          : "";
      return [
        service,
        address ?? "pending",
        holder,
        status?.successor ? `then ${status.successor}` : "",
        ready ? (status?.why ?? "") : reason,
      ];
    }),
  );
  const problems = [
    ...services.flatMap(({ service, ready, why, fix }) => (ready ? [] : { message: `${service}: ${why}`, fix })),
    ...new Map(pools.flatMap(({ problem }) => (problem ? [[problem.message, problem] as const] : []))).values(),
    ...warnings,
  ];
  return [
    [`Services (placer: ${printable(placer ?? "none")})`, ...(rows.length > 0 ? table("", rows).slice(1) : ["  none"])],
    table(
      "Pools",
      pools.map(({ name, source, ranges, used, size }) => [
        name,
        source,
        ranges.join(", "),
        `${used} used of ${sizeText(size)}`,
      ]),
    ),
    table(
      "Members",
      members.map(({ node, stage, drained, preference, addresses: count }) => [
        node,
        drained ? "drained" : stage,
        `preference ${preference}`,
        `holds ${count}`,
      ]),
    ),
    table(
      "UPnP",
      upnp.map(({ service, protocol, port, address, gateway, outside }) => [
        service,
        `${protocol} ${hostPort(familyOf(address) === 6 ? address : (outside ?? ""), port)}`,
        `to ${address}`,
        `on ${gateway}`,
      ]),
    ),
    table(
      "On this node",
      features.map(({ feature, service, what }) => [feature, service ?? "", what]),
    ),
    table(
      "Problems",
      problems.flatMap(({ message, fix }) => [[message], ...(fix ? [[`  fix: ${fix}`]] : [])]),
    ),
  ]
    .filter((section) => section.length > 0)
    .map((section) => section.join("\n"))
    .join("\n\n");
}

/** One section, or none. */
export function peersText(peers: readonly PeerStatus[]): string[] {
  const rows = table(
    "BGP peers",
    peers.map(({ name, address, as, state, since, families, advertised, bfd, gracefulRestart }) => [
      address && !name.includes(address) ? `${name} (${address})` : name,
      as === null ? "" : `AS ${as}`,
      since ? `${state} since ${since}` : state,
      state === "established"
        ? `${plural(advertised, "route")}, ${families.map((each) => `IPv${each}`).join(" and ")}`
        : "",
      [bfd && `BFD ${bfd}`, gracefulRestart && "graceful restart"].filter(Boolean).join(", "),
    ]),
  );
  const lines = peers.flatMap(({ state, lastError, warnings }, index) => [
    rows[index + 1] ?? "",
    ...[
      ...(lastError ? [`last error, at ${lastError.at}: ${lastError.message}`] : []),
      ...(lastError && state !== "established" ? [`fix: ${lastError.fix}`] : []),
      ...warnings.flatMap(({ message, fix }) => [`warning: ${message}`, `fix: ${fix}`]),
    ].map((line) => `    ${printable(line)}`),
  ]);
  return peers.length === 0 ? [] : [[rows[0], ...lines].join("\n")];
}
