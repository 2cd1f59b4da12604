import { existsSync } from "node:fs";
import { hostname } from "node:os";
import { type Command, Option } from "commander";
import { codeOf, messageOf } from "../base/errors.ts";
import { type FlagSpec, flagsOf } from "../config/flags.ts";
import type { Files, Flags } from "../config/inputs.ts";
import { readSettings } from "../config/read.ts";
import { accept, describeFinding, type Parsed, quote, refuse, usageError } from "../config/report.ts";
import type { Mode } from "../config/schema.ts";
import type { Settings } from "../config/settings.ts";
import { FILE_LIMITS } from "../config/yaml-file.ts";
import { readAtMost } from "../linux/read-file.ts";

const OWN_SOURCES = `
Each option is also a variable (--dead-after is BUOY_DEAD_AFTER) and a key of
the --config file (dead-after). A flag beats a variable, which beats the file.`;

const KUBE_VIP_SOURCES = `
Every other variable and flag of kube-vip's is accepted too, unless it switches
on a feature that buoy lacks. As in kube-vip, a variable beats its flag.
buoy's own options beat both. Each is also a variable (--dead-after is
BUOY_DEAD_AFTER) and a key of the --config file (dead-after).`;

/** Collects raw text only: defaults and checks belong to the schema. */
export class RawOption extends Option {
  constructor({ name, short, placeholder, isSwitch, group, help }: FlagSpec) {
    super(`${short ? `-${short}, ` : ""}--${name} ${isSwitch ? `[${placeholder}]` : `<${placeholder}>`}`, help);
    this.argParser((value: string, earlier: unknown) => (Array.isArray(earlier) ? [...earlier, value] : [value]));
    if (group === undefined) this.hideHelp();
    else this.helpGroup(`${group}:`);
  }

  /** commander would file both `--lease-name` and kube-vip's `--leaseName` under `leaseName`. */
  override attributeName(): string {
    return this.name();
  }
}

export function addDaemonOptions(command: Command, mode: Mode): void {
  for (const flag of flagsOf(mode)) command.addOption(new RawOption(flag));
  // loadSettings reports these with the other problems. commander would stop at the first, and print its value.
  command.allowUnknownOption().allowExcessArguments();
  command.addHelpText("after", mode === "run" ? OWN_SOURCES : KUBE_VIP_SOURCES);
}

/** Reads the parsed command, the environment and the files that they name. Throws one UsageError for all problems. */
export function loadSettings(command: Command, mode: Mode): { settings: Settings; warnings: string[] } {
  const { settings, findings } = readSettings({
    mode,
    flags: flagValues(command),
    strayArguments: command.args,
    // The kubelet passes on only the last of a repeated name. Of two that reach a process, Node and Go take the first.
    env: process.env,
    hostname: hostname(),
    files: LOCAL_FILES,
  });
  if (settings === undefined) throw usageError(findings);
  return { settings, warnings: findings.map(describeFinding) };
}

export function flagValues(command: Command): Flags {
  const entries = Object.entries(command.opts<Record<string, unknown>>());
  return Object.fromEntries(entries.map(([name, value]) => [name, Array.isArray(value) ? value : [String(value)]]));
}

export const LOCAL_FILES: Files = { read: readBounded, exists: existsSync };

const FILE_FAULTS: Readonly<Record<string, readonly [what: string, fix: string]>> = {
  ENOENT: ["does not exist", "Check the path. In a container, check that the file is mounted there."],
  EISDIR: ["is a directory", "Name the file itself. A mounted ConfigMap is a directory, with a file for each key."],
  EACCES: ["may not be read", "Check its owner and mode. Without CAP_DAC_OVERRIDE, they bind root too."],
};

export function readBounded(path: string, limit: number = FILE_LIMITS.bytes): Parsed<Uint8Array> {
  try {
    return accept(readAtMost(path, limit));
  } catch (error) {
    const code = codeOf(error) ?? messageOf(error);
    const [what, fix] = FILE_FAULTS[code] ?? [`cannot be read (${code})`, "Check the path."];
    return refuse(`${quote(path)} ${what}`, fix);
  }
}
