import type { FlagSpec } from "../../../config/flags.ts";
import { append } from "../../grouping.ts";
import { knob, type Setting, type Stated } from "../../model/setting.ts";
import { isPlaceholder } from "../../text/tree.ts";

export interface Arguments {
  /** By the flag's name without dashes. A bare switch has the value `true`. */
  readonly flags: ReadonlyMap<string, readonly Setting<string>[]>;
  /** Whatever is no known flag or its value, in order. */
  readonly stray: readonly Stated<string>[];
  /** A flag that takes a value, and is the last argument. */
  readonly unfinished: Stated<string> | undefined;
  /** Some arguments cannot be seen. */
  readonly isPartial: boolean;
}

interface Grammar {
  find(name: string): Pick<FlagSpec, "name" | "isSwitch"> | undefined;
  /** `--switch false` turns it off, as in buoy. Go's parsers need `--switch=false`. */
  readonly switchesTakeValues: boolean;
}

/** Looks flags up as they are written: `--name` or `-n`. */
export function grammarOf(
  specs: readonly Pick<FlagSpec, "name" | "short" | "isSwitch">[],
  switchesTakeValues: boolean,
): Grammar {
  const byName = new Map(specs.map((spec) => [`--${spec.name}`, spec]));
  for (const spec of specs) if (spec.short) byName.set(`-${spec.short}`, spec);
  return { find: (name) => byName.get(name), switchesTakeValues };
}

/** `name=value`, or the name alone. */
export function splitPair(text: string): [name: string, value?: string] {
  const equals = text.indexOf("=");
  return equals < 0 ? [text] : [text.slice(0, equals), text.slice(equals + 1)];
}

/** The same setting, unknown if something has yet to fill it in. */
export function withoutPlaceholder(setting: Setting<string>): Setting<string> {
  return isPlaceholder(setting.value?.trim() ?? "") ? { ...setting, value: undefined, unknown: true } : setting;
}

export function parseArguments(args: readonly Setting<string>[], grammar: Grammar): Arguments {
  const flags = new Map<string, Setting<string>[]>();
  const stray: Stated<string>[] = [];
  let unfinished: Stated<string> | undefined;
  let isPartial = false;
  for (let index = 0; index < args.length; index++) {
    const argument = args[index];
    if (argument === undefined) break;
    const text = argument.value ?? "";
    const [name, attached] = splitPair(text);
    const flag = grammar.find(name);
    if (flag === undefined) {
      if (argument.unknown || isPlaceholder(name)) isPartial = true;
      else if (text !== "") stray.push({ ...argument, value: text });
      continue;
    }
    const next = args[index + 1];
    const mayTake = !flag.isSwitch || (grammar.switchesTakeValues && !next?.value?.startsWith("-"));
    const given = attached === undefined && mayTake && next ? next : { ...argument, value: attached ?? "true" };
    if (given === next) index++;
    else if (attached === undefined && !flag.isSwitch) {
      unfinished = { ...argument, value: name };
      break;
    }
    append(flags, flag.name, withoutPlaceholder({ ...given, knob: knob(`--${flag.name}`, `--${flag.name}={}`) }));
  }
  return { flags, stray, unfinished, isPartial };
}
