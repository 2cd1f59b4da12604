import { familyOf, type Ip, parseIp } from "../../../base/address.ts";
import { parsePrefixed } from "../../../base/range.ts";
import { distinctBy } from "../../grouping.ts";
import { REQUEST_KEYS } from "../../model/services.ts";
import { type Knob, knob, type Stated } from "../../model/setting.ts";
import { isPlaceholder, type Tree } from "../../text/tree.ts";
import type { Notes } from "../notes.ts";

const DHCP: ReadonlySet<string> = new Set(["0.0.0.0", "::"]);
/** The last label has a letter, which tells a name from a mistyped address. */
const HOST_NAME = /^(?=.{1,253}$)(?:[a-z\d-]+\.)*[a-z][a-z\d-]*\.?$/i;

/** What people write for a script or a reader to replace: `LB_IP`, `192.168.x.x`. */
const STAND_IN = /^[A-Z][A-Z\d_-]*$|\.[xX]{1,3}$|placeholder|replace|changeme/;

/** One address of those that `tree` holds. */
export function addressIn(tree: Tree, text: string, how: Knob, notes: Notes): Stated<Ip>[] {
  const value = parseIp(text);
  if (value) return DHCP.has(value) ? [] : [{ value, at: tree.at, knob: how }];
  if (isPlaceholder(text) || STAND_IN.test(text) || tree.isUnknown) {
    notes.skip(tree.at, `The address in ${how.name} is a placeholder, so it is not checked.`);
    return [];
  }
  const bare = parsePrefixed(text)?.ip;
  const fix = bare ? `Write ${bare}, without a prefix length.` : "Write one whole address, such as 192.0.2.80.";
  notes.flaw("setting-invalid", "error", tree.at, `${how.name} holds "${text}", which is not an IP address.`, fix);
  return [];
}

function itemsOf(program: string, text: string): string[] {
  const list = program === "Calico" ? text.replace(/[[\]"]/g, "") : text;
  const items = list.split(",").map((item) => item.trim());
  if (program === "MetalLB") return items;
  return items.filter((item) => item !== "" && !(program === "kube-vip" && HOST_NAME.test(item)));
}

function annotated(program: string, key: string, tree: Tree, notes: Notes): Stated<Ip>[] {
  const how = knob(key, program === "Calico" ? `${key}: '["{}"]'` : `${key}: "{}"`);
  if (tree.isList || tree.isMap) {
    const message = `The annotation ${key} is not text, so the API server refuses the Service.`;
    notes.flaw("setting-invalid", "error", tree.at, message, `Write it as ${how.form.replace("{}", "192.0.2.80")}.`);
  }
  if (!tree.text) return [];
  const found = itemsOf(program, tree.text).flatMap((item) => addressIn(tree, item, how, notes));
  if (program === "MetalLB" && new Set(found.map(({ value }) => familyOf(value))).size < found.length) {
    const message = `${key} names two addresses of one family, and MetalLB gives a Service at most one of each.`;
    notes.flaw("setting-invalid", "error", tree.at, message, "Keep one, and make a second Service for the other.");
  }
  return found;
}

/** The addresses that a Service asks for, each once. */
export function requestsOf(annotations: Tree, spec: Tree, notes: Notes): Stated<Ip>[] {
  const byProgram = new Map<string, Stated<Ip>[]>();
  for (const [program, keys] of Object.entries(REQUEST_KEYS)) {
    const key = keys.find((each) => annotations.get(each).branch);
    const found = key ? annotated(program, key, annotations.get(key), notes) : [];
    if (found.length > 0) byProgram.set(program, found);
  }

  const field = spec.get("loadBalancerIP");
  const [own] = field.text ? addressIn(field, field.text, knob("spec.loadBalancerIP"), notes) : [];
  const [metalLb] = byProgram.get("MetalLB") ?? [];
  const kubeVip = byProgram.get("kube-vip");
  const isOverridden = own && kubeVip?.every(({ value }) => value !== own.value);
  const fix = "Remove spec.loadBalancerIP, and keep the annotation.";
  if (own && metalLb) {
    // With another program's annotation beside it, MetalLB's may be left over from a migration.
    const severity = byProgram.size === 1 ? "error" : "warning";
    const message = `MetalLB gives no address to a Service that has both ${metalLb.knob.name} and spec.loadBalancerIP.`;
    notes.flaw("settings-contradict", severity, own.at, message, fix);
  } else if (isOverridden) {
    const message = `kube-vip announces ${kubeVip?.[0]?.value} from the annotation, and passes over ${own.value} in spec.loadBalancerIP.`;
    notes.flaw("settings-contradict", "warning", own.at, message, fix);
  }

  const all = [...[...byProgram.values()].flat(), ...(own && !isOverridden ? [own] : [])];
  return distinctBy(all, ({ value }) => value);
}
