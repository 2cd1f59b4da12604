import { append } from "../../../grouping.ts";
import { type Knob, knob, type Place, type Setting } from "../../../model/setting.ts";
import { noteRancherNode } from "../../distributions/rancher.ts";
import type { Notes } from "../../notes.ts";
import { splitPair, withoutPlaceholder } from "../arguments.ts";

const SHORT = new Map([
  ["s", "server"],
  ["t", "token"],
  ["i", "node-ip"],
]);
const VARIABLES = new Map([
  ["URL", "server"],
  ["TOKEN", "token"],
  ["AGENT_TOKEN", "agent-token"],
  ["NODE_NAME", "node-name"],
  ["DATASTORE_ENDPOINT", "datastore-endpoint"],
]);

function flagKnob(option: string): Knob {
  return knob(`--${option}`, `--${option} {}`);
}

function optionsOf(args: readonly Setting<string>[]): Map<string, Setting<string>[]> {
  const options = new Map<string, Setting<string>[]>();
  for (let index = 0; index < args.length; index++) {
    const [word, next] = [args[index], args[index + 1]];
    if (!word?.value?.startsWith("-")) continue;
    const [name, attached] = splitPair(word.value.replace(/^--?/, ""));
    const option = SHORT.get(name) ?? name;
    // The commands take no operands, so a word without a dash is the value of the flag before it.
    const takesNext = attached === undefined && next && (option.endsWith("-arg") || !next.value?.startsWith("-"));
    if (takesNext) index++;
    const given = { ...(takesNext ? next : { ...word, value: attached ?? "true" }), knob: flagKnob(option) };
    append(options, option, option.endsWith("-arg") ? given : withoutPlaceholder(given));
  }
  return options;
}

/** Returns whether the words start a node, as opposed to one of the tools in the same program. */
export function noteRancherUnit(
  program: "k3s" | "rke2",
  [command, ...args]: readonly Setting<string>[],
  env: ReadonlyMap<string, Setting<string>>,
  at: Place,
  notes: Notes,
): boolean {
  const role = command?.value;
  if (role !== "server" && role !== "agent") return false;
  const options = optionsOf(args);
  for (const [suffix, option] of VARIABLES) {
    const given = env.get(`${program.toUpperCase()}_${suffix}`);
    if (given && !options.has(option)) options.set(option, [given]);
  }
  noteRancherNode(
    {
      distribution: program === "k3s" ? "k3s" : "RKE2",
      at,
      name: undefined,
      role,
      options,
      // Both also read config.yaml, whatever the unit says.
      isPartial: true,
      missing: (option) => ({ at, knob: flagKnob(option) }),
    },
    notes,
  );
  return true;
}
