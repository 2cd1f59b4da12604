import { posix } from "node:path";
import { ancestry } from "../names.ts";
import type { LooseFile } from "../reader.ts";
import { isIniInventory } from "./ini.ts";
import { folderOf, isInstallerSetting } from "./names.ts";
import { isPlaybook } from "./plays.ts";
import { isVault } from "./variable-files.ts";
import { isYamlInventory } from "./yaml-inventory.ts";

/** Where a file lies in `group_vars` or `host_vars`. */
export interface Slot {
  /** The folder that holds `group_vars`. */
  readonly root: string;
  readonly of: "group" | "host";
  readonly name: string;
}

export type Kind =
  | { readonly is: "slotted"; readonly slot: Slot }
  | { readonly is: "internal"; readonly folder: string; readonly what: string }
  | { readonly is: "ini" | "yaml" | "dynamic" | "playbook" | "requirements" | "variables" | "vault" | "config" };

const ROLE_PART = /^(tasks|handlers|meta|defaults|vars|tests)$/;
const NEVER_INI = /\.(md|rst|adoc|html?|sh|py|rb|tf|tftpl|tpl|tmpl|j2|toml|log|service|retry|bak|orig)$|~$/i;
const DYNAMIC = /^plugin: *["']?[\w.]+["']? *(#.*)?$/m;

/** Folders that are roles, and folders that hold roles. */
interface Landmarks {
  readonly roles: ReadonlySet<string>;
  readonly projects: ReadonlySet<string>;
}

export function findLandmarks(paths: readonly string[]): Landmarks {
  const [roles, projects] = [new Set<string>(), new Set<string>()];
  for (const path of paths) {
    const main = /(?:^|\/)(?:tasks|defaults|handlers|meta)\/main(?:\.ya?ml$|\/)/.exec(path);
    const part = /(?:^|\/)roles\/[^/]+(?=\/(?:tasks|defaults|handlers|meta|vars)\/)/.exec(path);
    const end = main?.index ?? (part ? part.index + part[0].length : undefined);
    if (end === undefined) continue;
    const role = path.slice(0, end) || ".";
    roles.add(role);
    const shelf = ancestry(role).find((folder) => posix.basename(folder) === "roles");
    if (shelf) projects.add(posix.dirname(shelf));
  }
  return { roles, projects };
}

function internalKind(path: string, { roles, projects }: Landmarks): Kind | undefined {
  for (const folder of ancestry(posix.dirname(path)).reverse()) {
    const [parent, name] = [posix.dirname(folder), posix.basename(folder)];
    if (roles.has(parent) && (ROLE_PART.test(name) || name === "molecule"))
      return { is: "internal", folder: parent, what: "an Ansible role, whose tasks and own variables are not read" };
    if (name === "molecule" || (projects.has(parent) && /^(tests|contrib|test-infra)$/.test(name)))
      return { is: "internal", folder, what: "a folder of an Ansible project's tests or examples" };
  }
  return undefined;
}

/** As in Ansible, a file counts if it has no extension or one of YAML's. A host's name may have dots. */
function slotOf(path: string): Slot | undefined {
  const parts = path.split("/");
  const index = parts.findLastIndex((part) => part === "group_vars" || part === "host_vars");
  const [folder, first, ...rest] = index < 0 ? [] : parts.slice(index);
  if (first === undefined || !/^[^.~]+$|^[^.].*\.(ya?ml|json)$/.test(rest.at(-1) ?? "any")) return undefined;
  return {
    root: parts.slice(0, index).join("/") || (index > 0 ? "/" : "."),
    of: folder === "group_vars" ? "group" : "host",
    name: rest.length > 0 ? first : first.replace(/\.(ya?ml|json)$/, ""),
  };
}

/** The kind of a YAML file that does not parse, from the starts of its lines. */
function brokenKind(content: string, isNamedSo: boolean): Kind | undefined {
  if (/^apiVersion:/m.test(content)) return undefined;
  if (/^[- ] hosts:/m.test(content) && /^[- ] (roles|tasks):/m.test(content) && /^- /m.test(content))
    return { is: "playbook" };
  if (/^[ \t]+(hosts|children):/m.test(content) && (isNamedSo || /^all:|\bansible_host:/m.test(content)))
    return { is: "yaml" };
  return content.match(/^\w+(?=:)/gm)?.some(isInstallerSetting) ? { is: "variables" } : undefined;
}

function yamlKind({ text, yaml }: LooseFile, isNamedSo: boolean): Kind | undefined {
  const document = yaml?.documents[0];
  if (!document) return yaml?.faults.length ? brokenKind(text.content, isNamedSo) : undefined;
  const name = posix.basename(text.name);
  const has = (key: string): boolean => document.get(key).exists;
  if (isPlaybook(document)) return { is: "playbook" };
  if (DYNAMIC.test(text.content) && (isNamedSo || /^plugin:.*\w\.\w+\.\w/m.test(text.content)))
    return { is: "dynamic" };
  if (isYamlInventory(document, isNamedSo)) return { is: "yaml" };
  if (/^galaxy\.ya?ml$/.test(name) && has("namespace")) return { is: "requirements" };
  const keys = document.entries().map(([key]) => key);
  const isGalaxy = keys.length > 0 && keys.every((key) => key === "roles" || key === "collections");
  if (/requirements/.test(name) ? isGalaxy || document.isList : isGalaxy && has("collections"))
    return { is: "requirements" };
  return keys.some(isInstallerSetting) ? { is: "variables" } : undefined;
}

/** Undefined for a file that is not Ansible's, as far as it shows by itself. */
export function kindOf(file: LooseFile, landmarks: Landmarks): Kind | undefined {
  const { text, yaml } = file;
  const path = posix.normalize(text.name);
  const name = posix.basename(path);
  const slot = slotOf(path);
  if (!slot && yaml?.documents.some((each) => each.get("apiVersion").exists && each.get("kind").exists))
    return undefined;
  const internal = internalKind(path, landmarks);
  if (internal) return internal;
  if (slot) return { is: "slotted", slot };
  if (isVault(text)) return { is: "vault" };
  if (name === "ansible.cfg") return { is: "config" };
  const isNamedSo = /host|inventor/i.test(name) || /(^|\/)inventor(y|ies)(\/[^/]+)?$/.test(folderOf(path));
  if (text.content.startsWith("#!"))
    return isNamedSo && text.content.includes("--list") ? { is: "dynamic" } : undefined;
  if (NEVER_INI.test(name)) return undefined;
  return yamlKind(file, isNamedSo) ?? (isIniInventory(text, isNamedSo) ? { is: "ini" } : undefined);
}
