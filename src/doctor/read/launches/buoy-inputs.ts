import { Buffer } from "node:buffer";
import type { Inputs } from "../../../config/inputs.ts";
import { readSettings } from "../../../config/read.ts";
import { accept, type Finding, type Source } from "../../../config/report.ts";
import { type Mode, SETTINGS, variableOf } from "../../../config/schema.ts";
import type { Settings } from "../../../config/settings.ts";
import type { Flaw } from "../../model/model.ts";
import type { Place } from "../../model/setting.ts";
import type { Tree } from "../../text/tree.ts";
import type { Notes } from "../notes.ts";
import { type Arguments, splitPair } from "./arguments.ts";
import type { Launch } from "./launch.ts";

/** Everything that a buoy daemon is started with. */
export interface BuoyStart {
  readonly mode: Mode;
  readonly launch: Launch;
  readonly args: Arguments;
  /** Its file of settings, where that is what is being checked. */
  readonly file: Tree | undefined;
  /** A setting that is not written here may be set elsewhere. */
  readonly isPartial: boolean;
}

const UNSUPPORTED = /is not supported by this release/;
const FILE = "settings";
/** Taking one refused setting away can make another one wrong. */
const ROUNDS = 4;
/** No peer or server is likely to have it. */
const STAND_IN_VIP = "198.19.255.253";
const UNSUPPORTED_FIX =
  "This release exits at it. Run one that supports it, or keep the program that does this for you now.";

/** What hidden settings might say, so that the rules between settings have nothing to object to. */
const STAND_INS = { BUOY_ELECTION: "kubernetes", BUOY_PORT: "6443", BUOY_CHECK_URL: "https://localhost/" };
export const STAND_IN_AS = { BUOY_BGP_AS: "65000" };
const ROUTING_STAND_INS = { ...STAND_IN_AS, BUOY_BGP_PEER: "198.19.255.254 as=64512" };

function contentOf(file: Tree, omitted: ReadonlySet<string | undefined>): string {
  const plain = (value: Tree): unknown =>
    value.isList ? value.items().map(plain) : value.isMap ? {} : (value.text ?? "");
  const visible = file
    .entries()
    .filter(([key, value]) => !omitted.has(key) && !value.oneOrMore().some((each) => each.isUnknown));
  return JSON.stringify(Object.fromEntries(visible.map(([key, value]) => [key, plain(value)])));
}

function inputsOf(
  { mode, launch, args, file }: BuoyStart,
  omitted: ReadonlySet<string | undefined> = new Set(),
): Inputs {
  const flags = [...args.flags]
    .filter(([name]) => !omitted.has(`--${name}`))
    .map(([name, values]) => [name, values.flatMap(({ value }) => value ?? [])]);
  const env = [...launch.env].filter(([name]) => !omitted.has(name));
  // A file that a setting names cannot be seen, and so stands as an empty one.
  const content = Buffer.from(file ? contentOf(file, omitted) : "");
  return {
    mode,
    flags: Object.fromEntries(file ? [["config", [FILE]]] : flags),
    strayArguments: args.stray.map(({ value }) => value.replace(/^(-\S+)\s.*/s, "$1 …")),
    env: Object.fromEntries(env.map(([name, { value }]) => [name, value])),
    hostname: "node",
    files: { exists: () => true, read: () => accept(content) },
  };
}

/** What the daemon would run with once the settings that it refuses are taken away. */
export function intendedSettings(start: BuoyStart, added: Inputs["env"]): Settings | undefined {
  const refused = new Set<string | undefined>();
  for (let round = 0; round < ROUNDS; round++) {
    const inputs = inputsOf(start, refused);
    const env = { ...inputs.env, ...added, BUOY_VIP: STAND_IN_VIP };
    const { settings, findings } = readSettings({ ...inputs, strayArguments: [], env });
    if (settings) return settings;
    for (const { severity, source } of findings) if (severity === "error") refused.add(source.name);
  }
  return undefined;
}

function findingsOf(start: BuoyStart, servesOtherwise: boolean): Finding[] {
  const inputs = inputsOf(start);
  const { findings } = readSettings(inputs);
  const lacksVip = ({ source }: Finding): boolean => source.kind === "default" && source.name === "vip";
  if (!start.isPartial) return findings.filter((each) => !(servesOtherwise && lacksVip(each)));
  const keyOf = ({ source, message }: Finding): string => JSON.stringify([source, message]);
  // A variable would override what the file says, and hide its faults.
  const inFile = Object.fromEntries(
    SETTINGS.flatMap(([name]) => (start.file?.get(name).exists ? [[variableOf(name), undefined]] : [])),
  );
  const others = [STAND_INS, { ...STAND_INS, ...ROUTING_STAND_INS }].map(
    (env) => new Set(readSettings({ ...inputs, env: { ...env, ...inFile, ...inputs.env } }).findings.map(keyOf)),
  );
  return findings.filter((each) => !lacksVip(each) && others.every((keys) => keys.has(keyOf(each))));
}

function placeFinder({ launch, args, file }: BuoyStart): (source: Source) => Place {
  const stray = new Map(args.stray.map(({ value, at }) => [splitPair(value)[0], at]));
  return ({ kind, name = "" }) => {
    if (kind === "file") return file?.get(name).at ?? launch.at;
    const written = kind === "variable" ? launch.env.get(name) : args.flags.get(name.slice(2))?.at(-1);
    return written?.at ?? stray.get(name) ?? (name === "command line" ? args.stray[0]?.at : undefined) ?? launch.at;
  };
}

function kindOf({ severity, message }: Finding): Flaw["kind"] {
  if (/ has no such /.test(message)) return "setting-unknown";
  return severity === "error" ? "setting-invalid" : "setting-ignored";
}

/** Asks the daemon's own reader of settings, so that doctor and the daemon cannot disagree. */
export function judgeBuoy(start: BuoyStart, servesOtherwise: boolean, notes: Notes): void {
  const placeOf = placeFinder(start);
  for (const finding of findingsOf(start, servesOtherwise)) {
    const { source, message } = finding;
    const fix = UNSUPPORTED.test(message) && finding.fix.startsWith("Remove") ? UNSUPPORTED_FIX : finding.fix;
    const subject = source.kind === "default" || source.name === undefined ? "buoy's settings" : source.name;
    const severity = UNSUPPORTED.test(message) ? "info" : finding.severity;
    const lead = severity === "error" ? `buoy will not start because of ${subject}` : `As for ${subject}`;
    notes.flaw(kindOf(finding), severity, placeOf(source), `${lead}: ${message}.`, fix);
  }
  const { unfinished } = start.args;
  if (unfinished) {
    const message = `${unfinished.value} has no value, so buoy will not start.`;
    notes.flaw("setting-invalid", "error", unfinished.at, message, "Give it a value.");
  }
}
