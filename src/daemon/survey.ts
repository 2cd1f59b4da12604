import { OperatorError, UsageError } from "../base/errors.ts";
import { formatRange } from "../base/range.ts";
import type { RoutingSettings, Settings } from "../config/settings.ts";
import { findProcess } from "../linux/processes.ts";
import type { Rtnetlink } from "../linux/rtnetlink.ts";
import { findLeftovers, type Leftover } from "../plan/leftover.ts";
import { type ChosenLink, chooseLink } from "../plan/link.ts";
import { askDaemon, findDaemons } from "./control.ts";
import { meshRoleIn } from "./mesh/companion.ts";

export interface Survey extends ChosenLink {
  readonly leftovers: readonly Leftover[];
}

/** Looks at the host and changes nothing. Throws a UsageError if the settings cannot work here. */
export function surveyHost(settings: Settings, netlink: Rtnetlink): Survey {
  const network = { links: netlink.links(), addresses: netlink.addresses(), routes: netlink.defaultRoutes() };
  const { link, why } = chooseLink(settings.vips, settings.interface, network);
  const running = (): string | undefined => findProcess(["kube-vip", "keepalived"]);

  return {
    link,
    why,
    leftovers: findLeftovers(settings.vips, { ...network, link, prefixes: settings.leftoverPrefixes, running }),
  };
}

/** Two daemons for one address on one host would take it from under each other. `own` is our socket, if we have one. */
export async function refuseTwin({ vips, services, mesh }: Settings, own?: string): Promise<void> {
  const all = await Promise.all(
    findDaemons()
      .filter((socket) => !own?.includes(socket))
      .map((socket) =>
        askDaemon(socket, { command: "status" }).catch((error: unknown) => {
          // A frozen daemon must not keep its replacement from starting.
          if (error instanceof OperatorError) return undefined;
          throw error;
        }),
      ),
  );
  const lease = services?.role === "allocate" ? undefined : services?.lease.name;
  if (lease !== undefined && all.some((answer) => answer?.group?.endsWith(`/${lease}`)))
    throw new UsageError("another buoy on this host already announces these Services", { fix: "Stop that one first." });
  // On a mesh, a manager and a `buoy run --servers` take turns.
  const companion = mesh?.yields ? "leads" : "yields";
  const twin = all
    .filter((answer) => !mesh || meshRoleIn(answer, vips) !== companion)
    .flatMap((answer) => [
      ...(answer?.addresses ?? []).flatMap(({ address, reason }) => (reason === "stopped" ? [] : address)),
      ...(answer?.yields ?? []),
    ])
    .find((address) => vips.includes(address));
  if (twin) throw new UsageError(`another buoy on this host already serves ${twin}`, { fix: "Stop that one first." });
}

export function describePlan(settings: Settings, { link, why, leftovers }: Survey): string[] {
  const { election, check } = settings;
  const checked =
    check.kind === "none"
      ? "nothing"
      : check.kind === "url"
        ? new URL(check.url).origin
        : `${check.kind} on port ${check.port}`;
  const lease =
    election.kind !== "kubernetes" ? "" : `, Lease ${election.leaseName}${election.strict ? ", strict" : ""}`;
  return [
    `node ${settings.nodeName} shares ${settings.vips.join(" and ")} on ${link.name} (${why})`,
    `election ${election.kind}${lease}; dead after ${settings.deadAfterMs} ms; fence ${settings.fenceSeconds} s; checks ${checked}`,
    ...leftovers.map(
      ({ address, fenced }) =>
        `${address.ip}/${address.prefix} was left on ${link.name} by ${fenced ? "an earlier buoy" : "kube-vip or keepalived"}: it is kept if nobody else holds it, else removed`,
    ),
  ];
}

/** Throws a UsageError if a link that the settings name cannot carry an address. */
export function describeServices({ services, interface: meeting, nodeName }: Settings, netlink: Rtnetlink): string[] {
  if (!services) return [];
  const { role, binds, link, pools, scope, lease } = services;
  const network = { links: netlink.links(), addresses: netlink.addresses(), routes: netlink.defaultRoutes() };
  for (const name of role === "allocate" || scope.way !== "link" ? [] : [meeting, link])
    if (name !== undefined) chooseLink([], name, network);
  const ways = { link: binds ? "binds" : "answers for", bgp: "advertises", table: "routes", mesh: "steers" };
  const verbs = [role !== "announce" && "allocates", role !== "allocate" && ways[scope.way]].filter(Boolean);
  const which = `${scope.takesClassless ? "no class or " : ""}the class ${scope.className}`;
  return [
    `node ${nodeName} ${verbs.join(" and ")} the addresses of Services with ${which}; Lease ${lease.name}`,
    ...pools.map(({ name, ranges }) => `pool ${name}: ${ranges.map(formatRange).join(", ")}`),
  ];
}

export function describePeers({ peers }: RoutingSettings): string[] {
  return peers.map(({ name, as, localAs, password, passwordFile, bfd, restartSeconds }) => {
    const extras = [
      (password ?? passwordFile) && "TCP MD5",
      bfd && `BFD at ${bfd.multiplier} x ${bfd.transmitMs} ms`,
      restartSeconds && `graceful restart for ${restartSeconds} s`,
    ];
    return [`BGP peer ${name}: AS ${as}, from AS ${localAs}`, ...extras.filter(Boolean)].join(", ");
  });
}
