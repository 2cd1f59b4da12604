import { parseIp } from "../base/address.ts";
import { KUBE_VIP_SETTINGS } from "./kube-vip/table.ts";
import { quote, type Report } from "./report.ts";
import { GROUPS, inMode, type Mode, SETTINGS, type Setting } from "./schema.ts";
import { closest, didYouMean } from "./suggest.ts";

export interface FlagSpec {
  /** Without the dashes. */
  readonly name: string;
  readonly short?: string;
  readonly placeholder: string;
  readonly isSwitch: boolean;
  /** Undefined keeps the flag out of `--help`. */
  readonly group: string | undefined;
  readonly help: string;
}

const KUBE_VIP_FLAGS: readonly FlagSpec[] = KUBE_VIP_SETTINGS.flatMap(({ flag, short, isSwitch, variable, use }) => {
  if (flag === undefined) return [];
  const group = use.kind === "read" ? "kube-vip" : undefined;
  const help = variable === undefined ? use.note : `${use.note} (variable: ${variable})`;
  return [{ name: flag, short, placeholder: isSwitch ? "bool" : "value", isSwitch: isSwitch ?? false, group, help }];
});

/** In `manager`, a flag that both programs have is kube-vip's, and so yields to kube-vip's variable. */
export function isOwnFlag(name: string, mode: Mode): boolean {
  return mode === "run" || !KUBE_VIP_FLAGS.some((flag) => flag.name === name);
}

function helpOf(setting: Setting, mode: Mode): string {
  const { range, shape } = setting.type;
  const fallback = shape === "switch" ? undefined : inMode(setting.default ?? setting.otherwise, mode);
  const notes = [range, shape === "list" && "repeatable", fallback && `default: ${fallback}`].filter(Boolean);
  return notes.length === 0 ? setting.help : `${setting.help} (${notes.join("; ")})`;
}

export function flagsOf(mode: Mode): readonly FlagSpec[] {
  const own = [...GROUPS, undefined]
    .flatMap((group) => SETTINGS.filter(([name, setting]) => setting.group === group && isOwnFlag(name, mode)))
    .map(([name, setting]) => ({
      name,
      placeholder: setting.type.placeholder,
      isSwitch: setting.type.shape === "switch",
      group: setting.group,
      help: helpOf(setting, mode),
    }));
  return mode === "run" ? own : [...KUBE_VIP_FLAGS, ...own];
}

function adviceOn(flag: string, mode: Mode): string {
  const offered = flagsOf(mode).filter(({ group }) => group !== undefined || mode === "manager");
  const meant = closest(
    flag,
    offered.map(({ name }) => `--${name}`),
  );
  if (meant === undefined && KUBE_VIP_FLAGS.some(({ name }) => `--${name}` === flag)) {
    return "It is one of kube-vip's, which buoy manager reads.";
  }
  return didYouMean(meant, `See buoy ${mode} --help.`);
}

/** Never repeats the value of an unknown flag: `--peerPas` may be followed by a password. */
export function reportStrayArguments(stray: readonly string[], mode: Mode, report: Report): void {
  let mayBeValue = false;
  for (const argument of stray) {
    if (argument.startsWith("-")) {
      const [name = argument] = argument.split("=");
      report.error({ kind: "flag", name }, "buoy has no such flag", adviceOn(name, mode));
      mayBeValue = name === argument;
    } else if (mayBeValue) {
      mayBeValue = false;
    } else {
      const fix = parseIp(argument) ? `Write --vip ${argument}.` : "Write each setting as --name value.";
      report.error({ kind: "default", name: "command line" }, `${quote(argument)} belongs to no flag`, fix);
    }
  }
}

/** `--interface $UNSET --strict` would otherwise name a link `--strict`, and lose that flag in silence. */
export function swallowedFlag(name: string, value: string, report: Report): boolean {
  if (!/^--[a-z]/i.test(value)) return false;
  const [next = value] = value.split("=");
  report.error({ kind: "flag", name: `--${name}` }, `it has no value: ${quote(next)} follows it`, "Give it a value.");
  return true;
}
