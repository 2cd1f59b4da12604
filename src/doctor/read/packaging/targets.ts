import { matches, type Requirement } from "../../../base/selector.ts";
import { Tree } from "../../text/tree.ts";
import { matchesPieces } from "../names.ts";
import { groupOf, type Item, kindOf, namesOf, namespaceOf } from "./shelf.ts";

/** Undefined where the target is written in a way that cannot be evaluated. */
export type Verdict = boolean | undefined;

/** kustomize takes regular expressions. A user's is never run, so only `a|b` and `.*` are understood. */
function matchesPattern(pattern: string | undefined, texts: readonly string[]): Verdict {
  if (!pattern) return true;
  const choices = pattern.replace(/^\^?\(?|\)?\$?$/g, "").split("|");
  if (choices.some((choice) => /[^\w.:/-]/.test(choice.replaceAll(".*", "")))) return undefined;
  return choices.some((choice) => texts.some((text) => matchesPieces(choice.split(".*"), text)));
}

function requirementOf(text: string): Requirement | undefined {
  const [, not, key = "", sign, value = "", word, list = ""] =
    /^(!?)([\w./-]+) ?(?:(==?|!=) ?([\w.-]*)| (in|notin) ?\(([^()]*)\))?$/.exec(text.trim().replace(/\s+/g, " ")) ?? [];
  if (!key) return undefined;
  if (sign) return { key, operator: sign === "!=" ? "NotIn" : "In", values: [value] };
  if (word)
    return { key, operator: word === "in" ? "In" : "NotIn", values: list.split(",").map((each) => each.trim()) };
  return { key, operator: not ? "DoesNotExist" : "Exists", values: [] };
}

function matchesSelector(text: string | undefined, item: Item, field: string): Verdict {
  if (!text) return true;
  const selector = (text.match(/(?:[^,()]|\([^()]*\))+/g) ?? []).map(requirementOf);
  if (!selector.every((each) => each !== undefined)) return undefined;
  return matches(selector, Tree.root(item.branch).get("metadata", field).labels());
}

/** Makes the test for kustomize's way of choosing objects. */
export function targetTest(target: Tree): (item: Item) => Verdict {
  const [kind, group, name, namespace, labels, annotations] = [
    "kind",
    "group",
    "name",
    "namespace",
    "labelSelector",
    "annotationSelector",
  ].map((key) => target.get(key).text);
  return (item) => {
    const ofKind = matchesPattern(kind, [kindOf(item)]);
    if (ofKind === false) return false;
    const verdicts = [
      ofKind,
      matchesPattern(group, [groupOf(item)]),
      matchesPattern(name, namesOf(item)),
      namespaceOf(item) === undefined || matchesPattern(namespace, [namespaceOf(item) ?? ""]),
      matchesSelector(labels, item, "labels"),
      matchesSelector(annotations, item, "annotations"),
    ];
    return verdicts.includes(false) ? false : verdicts.includes(undefined) ? undefined : true;
  };
}
