import { closest } from "../../../config/suggest.ts";
import { distinctBy, indexBy } from "../../grouping.ts";
import type { Account, ApiUser, Need, RbacBinding, RbacRole, RbacRule } from "../../model/launches.ts";
import { type Gap, isComplete, type Model, view } from "../../model/model.ts";
import { poolsOf } from "../../model/pools.ts";
import { adoptedSessions, heirOf, vipMethods } from "../../model/ways.ts";
import type { Check, Fault } from "../check.ts";

const KINDS = ["Role", "ClusterRole", "RoleBinding", "ClusterRoleBinding"];

/** Overlays and variants repeat the same objects many times over. */
function distinct<T>(items: readonly T[]): T[] {
  return distinctBy(items, (item) => JSON.stringify(item, (key, value) => (key === "at" ? undefined : value)));
}

const rolesOf = view((model) => indexBy(distinct(model.all("rbacRoles")), ({ kind, name }) => [`${kind}/${name}`]));
const accountsOf = view((model) => indexBy(model.all("serviceAccounts"), ({ name }) => [name]));
const bindingsOf = view((model) =>
  indexBy(distinct(model.all("rbacBindings")), ({ subjects }) => subjects.map(({ kind, name }) => `${kind}/${name}`)),
);

/** A namespace that is not stated may be any. */
function mayBeSame(a: string | undefined, b: string | undefined): boolean {
  return a === undefined || b === undefined || a === b;
}

function describe({ namespace, name }: Account): string {
  return `the ServiceAccount ${namespace ? `${namespace}/` : ""}${name}`;
}

/** Those that name the account itself, and those that name a group that it is in. */
function bindingsFor({ namespace, name }: Account, model: Model): { own: RbacBinding[]; shared: RbacBinding[] } {
  const find = (key: string): RbacBinding[] => bindingsOf(model).get(key) ?? [];
  const isMeant = (subject: RbacBinding["subjects"][number]): boolean =>
    subject.name === name && mayBeSame(subject.namespace, namespace);
  const home = namespace ?? "kube-system";
  const groups = ["system:authenticated", "system:serviceaccounts", `system:serviceaccounts:${home}`];
  return {
    own: [
      ...find(`ServiceAccount/${name}`).filter(({ subjects }) => subjects.some(isMeant)),
      ...find(`User/system:serviceaccount:${home}:${name}`),
    ],
    shared: groups.flatMap((group) => find(`Group/${group}`)),
  };
}

function rolesIn({ role, namespace }: RbacBinding, model: Model): RbacRole[] {
  const found = rolesOf(model).get(`${role.kind}/${role.name}`) ?? [];
  return found.filter((each) => each.kind === "ClusterRole" || mayBeSame(each.namespace, namespace));
}

function concerns(rule: RbacRule, { group, resource, name }: Pick<Need, "group" | "resource" | "name">): boolean {
  const { groups, resources } = rule;
  if (name !== undefined && rule.names.length > 0 && !rule.names.includes(name)) return false;
  const names = ["*", resource, resource.replace(/^.*\//, "*/")];
  return groups.some((each) => each === "*" || each === group) && resources.some((each) => names.includes(each));
}

/** A RoleBinding grants only within its own namespace. */
function reaches({ kind, namespace }: RbacBinding, need: Need): boolean {
  return kind === "ClusterRoleBinding" || (need.namespace !== "*" && mayBeSame(namespace, need.namespace));
}

function unbound({ program, account, at }: ApiUser, seesAll: boolean, model: Model): Fault | undefined {
  const [misled] = (bindingsOf(model).get(`ServiceAccount/${account.name}`) ?? []).flatMap(({ subjects }) =>
    subjects.filter(({ name }) => name === account.name && name !== "default"),
  );
  if (!misled && !seesAll) return undefined;
  return {
    severity: seesAll ? "error" : "warning",
    at: misled?.at ?? at,
    message: misled
      ? `${program} runs as ${describe(account)}, but the binding is for ${describe(misled)}.`
      : `${program} runs as ${describe(account)}, which no binding gives any rights.`,
    fix: misled
      ? `Set the subject's namespace: ${account.namespace}.`
      : `Apply ${program}'s ClusterRole, and bind it to that account.`,
  };
}

function missingVerbs(need: Need, rules: readonly RbacRule[]): string[] {
  return need.verbs.filter((verb) => !rules.some(({ verbs }) => verbs.includes(verb) || verbs.includes("*")));
}

/** The account that was made for the program, beside a pod that names none. */
function forgotten({ program, account, at }: ApiUser, model: Model): Fault | undefined {
  if (account.name !== "default" || !bindingsOf(model).has(`ServiceAccount/${program}`)) return undefined;
  const message = `${program} runs as ${describe(account)}, but its rights are given to the ServiceAccount ${program}.`;
  const severity = isComplete(model, ...KINDS) ? "error" : "warning";
  return { severity, at, message, fix: `Set serviceAccountName: ${program} in the pod's spec.` };
}

/** How many roles are searched for the one that a binding was meant to name. */
const CANDIDATES = 64;

const unboundRoles = view((model) => {
  const bound = new Set(model.all("rbacBindings").map(({ role }) => role.name));
  return model
    .all("rbacRoles")
    .filter(({ name }) => !bound.has(name))
    .slice(0, CANDIDATES);
});

function misnamed({ program }: ApiUser, { role }: RbacBinding, model: Model): Fault | undefined {
  const spare = unboundRoles(model).filter(({ kind }) => kind === role.kind);
  const meant =
    closest(
      role.name,
      spare.map(({ name }) => name),
    ) ?? spare.find(({ name, at }) => at.file === role.at.file && name.includes(program))?.name;
  if (meant === undefined) return undefined;
  const message = `The binding gives ${program} the ${role.kind} ${role.name}, but the one that is defined is ${meant}, which nothing binds.`;
  return { severity: "warning", at: role.at, message, fix: `Set roleRef.name: ${meant}, and create the binding anew.` };
}

/** Those that the cluster's objects call for. */
function needsOf({ needs, at }: ApiUser, model: Model): Need[] {
  const peers = heirOf(model) ? adoptedSessions(model).filter(({ daemon }) => daemon?.at === at) : [];
  return needs.flatMap((need) => {
    const announcer = need.forElection && model.all("announcers").find((each) => each.at === at);
    if (announcer && vipMethods(announcer, model).some(({ value }) => value === "mesh")) return [];
    if (need.forPeers !== "secrets") return need.forPeers && peers.length === 0 ? [] : [need];
    return [...new Set(peers.flatMap(({ secretName }) => secretName ?? []))].map((name) => ({ ...need, name }));
  });
}

function* lacks(user: ApiUser, bindings: readonly RbacBinding[], isCertain: boolean, model: Model): Iterable<Fault> {
  const rulesOf = (binding: RbacBinding): RbacRule[] => rolesIn(binding, model).flatMap(({ rules = [] }) => rules);
  const told = new Set<string>();
  for (const need of needsOf(user, model).sort((a, b) => Number(b.isVital) - Number(a.isVital))) {
    const reaching = bindings.filter((binding) => reaches(binding, need));
    const granted = reaching.flatMap(rulesOf);
    const rules = granted.filter((rule) => concerns(rule, need));
    const missing = missingVerbs(need, rules);
    const { otherwise, forPoolsOf, name } = need;
    const what = name === undefined ? need.resource : `${need.resource}/${name}`;
    if (missing.length === 0 || told.has(what) || (forPoolsOf && poolsOf(model, forPoolsOf).length === 0)) continue;
    if (
      otherwise &&
      missingVerbs(
        need,
        granted.filter((rule) => concerns(rule, otherwise)),
      ).length === 0
    )
      continue;
    told.add(what);
    const [rule] = rules;
    const [role] = reaching.flatMap((binding) => rolesIn(binding, model));
    const scope = need.namespace === "*" ? " across the cluster" : need.namespace ? ` in ${need.namespace}` : "";
    const only = name === undefined ? "" : `, resourceNames: [${name}]`;
    const added = `{apiGroups: ["${need.group}"], resources: [${need.resource}]${only}, verbs: [${missing.join(", ")}]}`;
    const home = role ? `the ${role.kind} ${role.name}` : "a ClusterRole, and bind that with a ClusterRoleBinding";
    yield {
      severity: isCertain && need.isVital ? "error" : "warning",
      at: rule?.at ?? role?.at ?? user.at,
      message: `${user.program} may not ${missing.join(", ")} ${what}${scope} as ${describe(user.account)}, which it needs ${need.purpose}.`,
      fix: rule
        ? `Add ${missing.join(", ")} to this rule's verbs.`
        : `Add the rule ${added} to ${only ? `a Role${scope}, and bind that. buoy manifest rbac --peer-secret ${name} writes both` : home}.`,
      related: [user.at],
    };
  }
}

function* examine(user: ApiUser, model: Model): Iterable<Fault | Gap> {
  const seesAll = isComplete(model, ...KINDS);
  const { own, shared } = bindingsFor(user.account, model);
  const all = [...own, ...shared];
  if (all.some(({ kind, role }) => kind === "ClusterRoleBinding" && role.name === "cluster-admin")) return;
  if (own.length === 0) {
    const isGranted = shared.length > 0 && [...lacks(user, shared, false, model)].length === 0;
    const fault = isGranted ? undefined : (forgotten(user, model) ?? unbound(user, seesAll, model));
    if (fault) yield { ...fault, severity: user.needs.some(({ isVital }) => isVital) ? fault.severity : "warning" };
    return;
  }
  const unseen = own.find((binding) => {
    const roles = rolesIn(binding, model);
    return roles.some(({ rules }) => !rules) || (roles.length === 0 && !seesAll);
  });
  if (unseen) {
    const reason = `${user.program}'s rights were not checked: the rules of the ${unseen.role.kind} ${unseen.role.name} cannot be seen.`;
    yield misnamed(user, unseen, model) ?? { at: unseen.role.at, reason };
    return;
  }
  // An account, its cluster-wide binding and every role together are how a whole set of rights is published.
  const isWhole = accountsOf(model).has(user.account.name) && own.some(({ kind }) => kind === "ClusterRoleBinding");
  yield* lacks(user, all, seesAll || isWhole, model);
}

export const rbacLacksVerb: Check = {
  id: "rbac-lacks-verb",
  title: "The ServiceAccount lacks a right that the program needs",
  explanation:
    "What kube-vip asks of the API depends on its features and its release: Leases for every election, Services and their status to serve them, and EndpointSlices since v1.0.0. A role that was written for an older release often lacks one, and the log then says forbidden.",
  find: (model) =>
    distinct(model.all("apiUsers")).flatMap((user) => (user.needs.length > 0 ? [...examine(user, model)] : [])),
};

export const accountMissing: Check = {
  id: "service-account-missing",
  title: "The workload's ServiceAccount does not exist",
  explanation:
    "Kubernetes makes no pod for a workload whose ServiceAccount is missing. kube-vip's generated DaemonSet names one, but the account and its role are a separate manifest.",
  hides: ["rbac-lacks-verb"],
  *find(model) {
    if (!isComplete(model, "ServiceAccount")) return;
    for (const { program, account, at } of model.all("apiUsers")) {
      const named = accountsOf(model).get(account.name) ?? [];
      if (named.some(({ namespace }) => mayBeSame(namespace, account.namespace))) continue;
      const message = `${program} is to run as ${describe(account)}, which does not exist, so it gets no pods.`;
      yield { severity: "error", at, message, fix: `Apply ${program}'s ServiceAccount, ClusterRole and binding.` };
    }
  },
};
