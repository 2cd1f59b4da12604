import type { Text } from "../../text/text.ts";
import type { Branch, Tree } from "../../text/tree.ts";
import { parseYaml } from "../../text/yaml.ts";
import type { Notes } from "../notes.ts";
import type { LooseFile } from "../reader.ts";
import { noteSyntaxFault } from "../syntax.ts";
import { parseLeniently } from "./lenient-yaml.ts";
import type { Layer } from "./listing.ts";
import { isInstallerSetting, isSecretName, isSecretsFile } from "./names.ts";

export interface VariableFile {
  readonly path: string;
  readonly variables: Layer;
  /** It may hold settings that cannot be seen. */
  readonly isPartial: boolean;
}

export function layerOf(tree: Tree): Layer {
  const value = tree.branch?.value;
  return value instanceof Map ? value : new Map();
}

export function childrenOf({ value }: Branch): readonly Branch[] {
  return value === null || typeof value === "string" ? [] : [...value.values()];
}

export function settingsIn(layer: Layer): string[] {
  return [...layer.keys()].filter(isInstallerSetting);
}

export function isVault({ content }: Text): boolean {
  return content.startsWith("$ANSIBLE_VAULT;");
}

function bareTemplates(branch: Branch): number[] {
  return branch.style === "template" ? [branch.line] : childrenOf(branch).flatMap(bareTemplates);
}

function noteSecrets(name: string, branch: Branch, notes: Notes): void {
  const { value } = branch;
  if (value instanceof Map) for (const [key, item] of value) noteSecrets(key, item, notes);
  else if (typeof value !== "string") for (const item of childrenOf(branch)) noteSecrets(name, item, notes);
  else if (isSecretName(name) && !/^(true|false|yes|no|\{\{.*\}\})$/is.test(value)) notes.secret(value.trim());
}

export function noteSecretsIn(layer: Layer, notes: Notes): void {
  for (const [name, branch] of layer) noteSecrets(name, branch, notes);
}

/** The one document of a file of Ansible's, with the file's faults noted. */
export function readYaml(file: LooseFile, notes: Notes): { readonly document?: Tree; readonly isBroken: boolean } {
  const { text } = file;
  const { yaml, quoted } = parseLeniently(text, file.yaml ?? parseYaml(text));
  const [document, second] = yaml.documents;
  const refuse = (line: number, message: string, fix: string): void =>
    noteSyntaxFault(text, { line, message, fix }, notes);
  for (const fault of yaml.faults) noteSyntaxFault(text, fault, notes);
  for (const line of [...quoted, ...(document?.branch ? bareTemplates(document.branch) : [])])
    refuse(line, "Ansible takes a value that starts with {{ for a mapping", "Put quotes around the whole value.");
  if (second?.branch) refuse(second.branch.line, "Ansible takes only one document", "Remove the --- above this line.");
  for (const { key, line, earlierLine } of yaml.repeats.filter(({ key }) => isInstallerSetting(key))) {
    const message = `${key} is set again on line ${line}, and only that value counts.`;
    notes.flaw("setting-ignored", "warning", text.at(earlierLine), message, `Keep one ${key}.`);
  }
  if (document?.branch) noteSecrets("", document.branch, notes);
  return { document, isBroken: yaml.faults.length > 0 || second !== undefined };
}

export function readVariableFile(file: LooseFile, notes: Notes): VariableFile {
  const path = file.text.name;
  if (isVault(file.text)) {
    notes.skip({ file: path }, "It is encrypted with Ansible Vault.");
    return { path, variables: new Map(), isPartial: !isSecretsFile(path) };
  }
  const { document, isBroken } = readYaml(file, notes);
  if (document && !document.isMap && !isBroken) {
    const fault = { message: "a file of variables must be a mapping", fix: "Write each variable as name: value." };
    noteSyntaxFault(file.text, { line: document.branch?.line ?? 1, ...fault }, notes);
  }
  return {
    path,
    variables: document ? layerOf(document) : new Map(),
    isPartial: isBroken || document?.isMap === false,
  };
}
