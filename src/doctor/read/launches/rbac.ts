import type { RbacRule } from "../../model/launches.ts";
import type { Tree } from "../../text/tree.ts";
import type { Notes } from "../notes.ts";
import { namespaceOf } from "../objects/metadata.ts";
import type { KubeObject } from "../reader.ts";

const GROUP = "rbac.authorization.k8s.io";

export function readServiceAccount(object: KubeObject, notes: Notes): void {
  notes.add("serviceAccounts", { name: object.name, namespace: namespaceOf(object) });
}

export function readRole(object: KubeObject, notes: Notes): void {
  const { group, kind, name, tree } = object;
  if (group !== GROUP) return;
  const rules = tree.get("rules");
  const isHidden = rules.isUnknown || (tree.get("aggregationRule").exists && rules.items().length === 0);
  const ruleOf = (rule: Tree): RbacRule => ({
    at: rule.get("verbs").at,
    groups: rule
      .get("apiGroups")
      .items()
      .map((each) => each.text ?? ""),
    resources: rule.get("resources").texts(),
    names: rule.get("resourceNames").texts(),
    verbs: rule.get("verbs").texts(),
  });
  notes.add("rbacRoles", {
    kind: kind === "Role" ? "Role" : "ClusterRole",
    namespace: namespaceOf(object),
    name,
    at: rules.at,
    rules: isHidden ? undefined : rules.items().map(ruleOf),
  });
}

export function readBinding(object: KubeObject, notes: Notes): void {
  const { group, kind, tree } = object;
  if (group !== GROUP) return;
  const role = tree.get("roleRef");
  notes.add("rbacBindings", {
    kind: kind === "RoleBinding" ? "RoleBinding" : "ClusterRoleBinding",
    namespace: namespaceOf(object),
    role: { kind: role.get("kind").text ?? "", name: role.get("name").text ?? "", at: role.get("name").at },
    subjects: tree
      .get("subjects")
      .items()
      .map((subject) => ({
        kind: subject.get("kind").text ?? "",
        name: subject.get("name").text ?? "",
        namespace: subject.get("namespace").setting().value,
        at: subject.get("namespace").at,
      })),
  });
}
