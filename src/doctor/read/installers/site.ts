import { append } from "../../grouping.ts";
import type { Role } from "../../model/nodes.ts";
import { knob, type Place, type Stated } from "../../model/setting.ts";
import type { Host, Inventory, Variables } from "../ansible/inventory.ts";
import type { Notebook } from "../notes.ts";
import type { GroupRule, Installer, Member, Site } from "./installer.ts";
import { createPlacer, type Scope, Values } from "./values.ts";

type Evaluated = ReadonlyMap<Host, Variables>;

function groupName({ names, variable }: GroupRule, variables: Variables, { groups }: Inventory): string {
  const chosen = variable === undefined ? undefined : variables.get(variable).tree.text;
  return chosen ?? names.find((name) => groups.get(name)?.length) ?? names[0];
}

function countSet(installer: Installer, variables: Variables): number {
  return Object.keys(installer.variables).filter((name) => {
    const { isDefined, isDefault } = variables.get(name);
    return isDefined && !isDefault;
  }).length;
}

/** The hosts that take the same group for their servers form a cluster. */
function partition(installer: Installer, inventory: Inventory, evaluated: Evaluated): Map<string, Host[]> {
  const clusters = new Map<string, Host[]>();
  for (const [host, variables] of evaluated) append(clusters, groupName(installer.servers, variables, inventory), host);
  return clusters;
}

function noteServerGroup(installer: Installer, { inventory, serverGroup, notes, ...site }: Site, agents: string): void {
  if (!inventory.hasHosts) return;
  const own = new Set([agents, ...installer.groups]);
  const filled = [...inventory.groups].filter(([, hosts]) => hosts.length > 0).map(([name]) => name);
  notes.add("serverGroups", {
    installer: installer.name,
    isWhole: site.isWhole,
    name: serverGroup,
    canBeRenamed: installer.servers.variable !== undefined,
    size: inventory.groups.get(serverGroup.value)?.length ?? 0,
    inventory: { file: inventory.path, line: 1 },
    others: filled.filter((name) => !own.has(name) && name !== "all" && name !== "ungrouped"),
    hasSiblings: filled.some((name) => own.has(name)),
  });
}

/** The clusters of an inventory. One without servers is read from the host that has most of the variables. */
export function sitesOf(
  installer: Installer,
  inventory: Inventory,
  evaluated: Evaluated,
  { referred, meant }: Pick<Site, "referred"> & Pick<Scope, "meant">,
  book: Notebook,
): Site[] {
  const home: Place = Object.keys(installer.variables)
    .flatMap((name) => inventory.names.get(name) ?? [])
    .at(0) ?? { file: inventory.path, line: 1 };
  const placeFor = createPlacer(inventory.names, home);
  const drafts = [...partition(installer, inventory, evaluated)].flatMap(([group, hosts]) => {
    const own = new Set(hosts);
    const inGroup = (name: string): Host[] => (inventory.groups.get(name) ?? []).filter((host) => own.has(host));
    const listed = inGroup(group);
    const [first] = (listed.length > 0 ? listed.slice(0, 1) : hosts)
      .flatMap((host) => evaluated.get(host) ?? [])
      .map((variables) => ({ variables, weight: listed.length > 0 ? 0 : countSet(installer, variables) }))
      .sort((a, b) => b.weight - a.weight);
    return first ? [{ group, listed, inGroup, ...first }] : [];
  });
  const served = drafts.filter(({ listed }) => listed.length > 0);
  const chosen = served.length > 0 ? served : drafts.sort((a, b) => b.weight - a.weight).slice(0, 1);

  return chosen.map(({ group, listed, inGroup, variables }) => {
    const name = chosen.length > 1 ? `${installer.name}, group ${group}` : installer.name;
    const notes = book.open({ kind: "inventory", path: inventory.path, name });
    const scope: Scope = { notes, placeFor, meant, defaults: new Map(), needed: new Set(), remarked: new Set() };
    const values = new Values(variables, scope);
    const membersOf = (hosts: readonly Host[], role: Role): Member[] =>
      hosts.map((host) => ({ host, role, values: new Values(evaluated.get(host) ?? variables, scope) }));
    const servers: Member[] =
      listed.length > 0 ? membersOf(listed, "server") : [{ host: undefined, role: "server", values }];
    const agentGroup = groupName(installer.agents, variables, inventory);
    const agents = inGroup(agentGroup).filter((host) => !host.groups.includes(group));
    const { variable } = installer.servers;
    const serverGroup: Stated<string> = {
      ...(variable === undefined ? { at: home, knob: knob(group), isDefault: true } : values.text(variable)),
      value: group,
    };
    const site: Site = {
      installer: installer.name,
      inventory,
      notes,
      at: home,
      isWhole: inventory.hasHosts && !inventory.isPartial,
      referred,
      serverGroup,
      values,
      servers,
      members: [...servers, ...membersOf(agents, "agent")],
    };
    if (variable === undefined || !values.text(variable).unknown) noteServerGroup(installer, site, agentGroup);
    return site;
  });
}
