import { swallowedFlag } from "../flags.ts";
import type { Inputs } from "../inputs.ts";
import type { Given, Report, Source } from "../report.ts";
import { closest } from "../suggest.ts";
import { type Mapping, readYamlFile, type Tree } from "../yaml-file.ts";
import { ROUTING } from "./routing-table.ts";
import { KUBE_VIP_SETTINGS, type KubeVipSetting, READ } from "./table.ts";

export type KubeVipInputs = Pick<Inputs, "flags" | "env" | "files">;

export interface Sources {
  /** The winning value of each setting that has one. */
  readonly given: ReadonlyMap<KubeVipSetting, Given>;
  readonly fileIsUnreadable: boolean;
}

const KEYS = KUBE_VIP_SETTINGS.flatMap(({ key }) => key ?? []);

/** Jinja renders a variable without a value as `None` or `null`. */
function cleaned(text: string | undefined, source: Source): Given | undefined {
  const trimmed = text?.trim() ?? "";
  return /^(|None|null)$/.test(trimmed) ? undefined : { text: trimmed, source };
}

function fromFlag({ flag, short, use }: KubeVipSetting, { flags }: KubeVipInputs, report: Report): Given | undefined {
  const values = flag === undefined ? [] : (flags[flag] ?? []);
  const value = values.at(-1);
  // An ignored flag may hold a password, so its value is never judged or shown.
  if (!flag || !value || use.kind === "ignored") return undefined;
  if (!(use.kind === "read" && use.isSecret) && swallowedFlag(flag, value, report)) return undefined;
  const source: Source = { kind: "flag", name: `--${flag}` };
  if (values.some((each) => each !== value)) {
    const isAddress = flag === READ.address.flag || flag === READ.oldAddress.flag;
    const fix = isAddress ? "Give both addresses in one value, with a comma between them." : "Give it once.";
    report.warn(source, "it is repeated, and only the last counts, as in kube-vip", fix);
  }
  // Go's flag parser reads `-n=x` as `-n x`.
  return cleaned(short ? value.replace(/^=/, "") : value, source);
}

function fromVariable({ variable }: KubeVipSetting, { env }: KubeVipInputs): Given | undefined {
  return variable === undefined ? undefined : cleaned(env[variable], { kind: "variable", name: variable });
}

function textOf(setting: KubeVipSetting, value: Tree): string | undefined {
  if (typeof value === "string") return value;
  const isStructured = setting === ROUTING.filePeers || (setting === READ.annotations && value instanceof Map);
  return isStructured ? JSON.stringify(plain(value)) : undefined;
}

function plain(tree: Tree): unknown {
  if (tree instanceof Map) return Object.fromEntries([...tree].map(([key, { value }]) => [key, plain(value)]));
  return typeof tree === "string" ? tree : tree.map(plain);
}

/** The keys of the two sections that kube-vip reads, as `bgpConfig.routerID`, among the others. */
function flattened(file: Mapping): Mapping {
  return new Map(
    [...file].flatMap(([name, entry]) =>
      /^(bgpConfig|controlPlaneHealthCheck)$/i.test(name) && entry.value instanceof Map
        ? [...entry.value].map(([key, inner]) => [`${name}.${key}`, inner] as const)
        : [[name, entry] as const],
    ),
  );
}

/** Keys match in any case, and unknown ones are dropped, as in kube-vip. */
function fromFile(path: string, file: Mapping, report: Report): Map<KubeVipSetting, Given> {
  const found = new Map<KubeVipSetting, Given>();
  for (const [name, { line, value }] of flattened(file)) {
    const source: Source = { kind: "file", path, line, name };
    const lower = name.toLowerCase();
    const setting = KUBE_VIP_SETTINGS.find(({ key, deadKey }) => (key ?? deadKey?.[0])?.toLowerCase() === lower);
    if (setting === undefined) {
      const meant = closest(name, KEYS);
      if (meant) report.warn(source, "kube-vip has no such key, so it is ignored", `Did you mean ${meant}?`);
    } else if (setting.deadKey) {
      // Obeying it would put buoy on another Lease or port than the kube-vip that it replaces.
      if (value === "" || value === setting.deadKey[1]) continue;
      const instead = setting.variable ? `the variable ${setting.variable}` : `the flag --${setting.flag}`;
      report.warn(source, "kube-vip does not act on this key, and neither does buoy", `Set ${instead} instead.`);
    } else {
      const text = textOf(setting, value);
      if (text === undefined) report.error(source, "it takes a single value", `Write ${name}: VALUE.`);
      const given = cleaned(text, source);
      if (given) found.set(setting, given);
    }
  }
  return found;
}

/** kube-vip's precedence: variable, flag, file. The file also replaces a flag that is false or 0. */
export function readSources(inputs: KubeVipInputs, report: Report): Sources {
  const flags = new Map(KUBE_VIP_SETTINGS.map((setting) => [setting, fromFlag(setting, inputs, report)]));
  const path = flags.get(READ.configFile);
  const file = path && readYamlFile(path, inputs.files, report);
  const inFile = file && fromFile(path.text, file, report);
  const given = new Map<KubeVipSetting, Given>();
  for (const [setting, flag] of flags) {
    const isZero = flag === undefined || /^(0|f|false)$/i.test(flag.text);
    const winner = fromVariable(setting, inputs) ?? (isZero ? inFile?.get(setting) : undefined) ?? flag;
    if (winner) given.set(setting, winner);
  }
  return { given, fileIsUnreadable: path !== undefined && file === undefined };
}
