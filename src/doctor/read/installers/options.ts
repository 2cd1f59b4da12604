import { append } from "../../grouping.ts";
import type { Knob, Setting } from "../../model/setting.ts";
import { isPlaceholder, type Tree } from "../../text/tree.ts";
import { splitWords } from "../launches/shell.ts";

/** The options of a k3s or RKE2 node, gathered from several variables. */
export class Options {
  readonly values = new Map<string, Setting<string>[]>();
  /** Some text could be any option. */
  isPartial = false;

  add(option: string, setting: Setting<string>): void {
    append(this.values, option, setting);
  }

  /** A flag for a component, or a list, stays readable when only a part of it is unknown. */
  addText(option: string, text: string, { at }: Tree, how: Knob): void {
    const isReadable = option.endsWith("-arg") && /^[\w-]+=/.test(text);
    const unknown = isPlaceholder(text) && !isReadable;
    this.add(option, { value: unknown ? undefined : text || undefined, unknown, at, knob: how });
  }

  addItems(option: string, tree: Tree, how: Knob): void {
    for (const item of tree.oneOrMore())
      this.addText(option, item.isUnknown && !isPlaceholder(item.text ?? "") ? "{{}}" : (item.text ?? ""), item, how);
  }
}

/** k3s's switches that matter here. The word after one is not its value. */
const SWITCH = /^(disable-.*|cluster-init|docker|selinux|secrets-encryption|with-node-id|tls-san-security)$/;

/** Reads `--flag value` and `--flag=value`. */
export function parseCommandLine(tree: Tree, knobFor: (option: string) => Knob): Options {
  const options = new Options();
  const split = splitWords((tree.text ?? "").replaceAll("\\\n", " "));
  const found = split?.map(({ text }) => text) ?? [];
  options.isPartial = !split || tree.isList || (tree.isUnknown && !isPlaceholder(tree.text ?? ""));
  for (let index = 0; index < found.length; index++) {
    const word = found[index] ?? "";
    const [, option, joined] = /^--?([a-z][\w-]*)(?:=(.*))?$/s.exec(word) ?? [];
    if (option === undefined) {
      options.isPartial ||= isPlaceholder(word);
      continue;
    }
    const next = found[index + 1];
    const takesNext =
      joined === undefined &&
      next !== undefined &&
      !SWITCH.test(option) &&
      (option.endsWith("-arg") || next[0] !== "-");
    if (takesNext) index++;
    options.addText(option, joined ?? (takesNext ? next : "true"), tree, knobFor(option));
  }
  // The file may hold any option.
  options.isPartial ||= options.values.has("config") || options.values.has("c");
  return options;
}
