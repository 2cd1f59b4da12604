import { parseGoSeconds } from "../../../config/kube-vip/go.ts";
import type { Setting } from "../../model/setting.ts";
import type { Tree } from "../../text/tree.ts";
import type { Notes } from "../notes.ts";
import { excerpt, invalid, type Shape, statedAt } from "./fields.ts";

export const UINT32: Shape = { min: 0, max: 2 ** 32 - 1 };

/** MetalLB writes 0s for a time that was left out. */
export function durationAt(tree: Tree, notes: Notes): Setting<number> {
  const setting = tree.setting();
  const { value: text } = setting;
  const seconds = text === undefined ? undefined : parseGoSeconds(text);
  if (text !== undefined && seconds === undefined) {
    const fix = `Write it with a unit, as in ${tree.integer ?? 90}s.`;
    invalid(tree, `${tree.field} is "${excerpt(text)}", which is not a duration.`, fix, notes);
  }
  return { ...setting, value: seconds || undefined, knob: { name: tree.field, form: `${tree.field}: {}s` } };
}

/** Judges a community that is written as numbers. */
export function checkCommunity(tree: Tree, notes: Notes): void {
  const { value: text } = tree.setting();
  if (text === undefined) return;
  const isLarge = text.startsWith("large:");
  const parts = text.split(":").slice(isLarge ? 1 : 0);
  const fits = (part: string): boolean => /^\d{1,10}$/.test(part) && Number(part) < 2 ** (isLarge ? 32 : 16);
  if (parts.length !== (isLarge ? 3 : 2) || !parts.every(fits)) {
    const fix = "Write two numbers up to 65535, as in 64512:100, or three in the form large:64512:1:100.";
    invalid(tree, `"${excerpt(text)}" is not a BGP community.`, fix, notes);
  } else if (isLarge) notes.add("frrFeatures", statedAt(tree, `the large community ${text}`));
}

export function checkRepeats(list: Tree, notes: Notes): void {
  const seen = new Set<string>();
  for (const item of list.items()) {
    if (item.text === undefined) continue;
    if (seen.has(item.text))
      invalid(item, `${list.field} lists ${excerpt(item.text)} twice, which MetalLB refuses.`, "Remove one.", notes);
    seen.add(item.text);
  }
}
