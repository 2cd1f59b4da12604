import { append } from "../../grouping.ts";
import type { Branch } from "../../text/tree.ts";
import type { Layer } from "./listing.ts";

/** `ansible_host` falls back on it. */
const ALWAYS = ["ansible_ssh_host"];

/**
 * The names of the variables that those asked for may use, which are all that the sandbox needs. Any word of a template
 * counts. Undefined if one uses `hostvars`, through which it can reach a variable whose name it computes.
 */
export function reachable(
  asked: readonly string[],
  layers: readonly Layer[],
  templatesIn: (branch: Branch) => readonly Branch[],
): ReadonlySet<string> | undefined {
  const definitions = new Map<string, Branch[]>();
  for (const layer of layers) for (const [name, branch] of layer) append(definitions, name, branch);
  const names = new Set([...asked, ...ALWAYS]);
  // A set's iterator also visits what is added on the way.
  for (const name of names)
    for (const branch of definitions.get(name) ?? [])
      for (const { value } of templatesIn(branch))
        for (const word of String(value).match(/[\p{L}\p{N}_]+/gu) ?? []) names.add(word);
  return names.has("hostvars") ? undefined : names;
}
