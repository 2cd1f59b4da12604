// What every generator starts from: the daemon's own reading of the settings, and the words that give it them again.

import { isAbsolute, normalize } from "node:path/posix";
import { flagsOf } from "../config/flags.ts";
import type { Environment, Files, Flags, Inputs, Layer } from "../config/inputs.ts";
import { readSources } from "../config/kube-vip/sources.ts";
import { KUBE_VIP_SETTINGS, READ } from "../config/kube-vip/table.ts";
import { fileLayer, flagLayer } from "../config/layers.ts";
import { readSettings } from "../config/read.ts";
import { describeFinding, type Finding, quote, Report, usageError } from "../config/report.ts";
import { type Mode, SETTINGS } from "../config/schema.ts";
import type { Settings } from "../config/settings.ts";
import { hasVip } from "../config/vip-source.ts";
import { readYamlFile } from "../config/yaml-file.ts";
import { refuseSecrets } from "./secrets.ts";

export const ADMIN_CONF = "/etc/kubernetes/admin.conf";
/** A static pod for the VIP and a DaemonSet for the Services often share a node, and so its ports. */
const SERVICES_PORT = 2113;

export type Form = "pod" | "daemonset" | "systemd";

export interface Request {
  readonly form: Form;
  readonly mode: Mode;
  readonly flags: Flags;
  readonly strayArguments: readonly string[];
  /** Only kube-vip's variables are taken from it, and only by `manager`, as kube-vip's generator does. */
  readonly env: Environment;
  readonly files: Files;
  /** The pod signs in as its ServiceAccount. */
  readonly inCluster: boolean;
}

export interface Plan {
  readonly mode: Mode;
  readonly settings: Settings;
  /** The daemon's command line, from `run` or `manager` on. */
  readonly args: readonly string[];
  readonly env: Readonly<Record<string, string>>;
  /** On the node. */
  readonly kubeconfig: string | undefined;
  /** The other files that the daemon reads there. */
  readonly files: readonly string[];
  readonly namesNode: boolean;
  readonly warnings: readonly string[];
}

const OWN_FLAGS = new Set(flagsOf("run").map(({ name }) => name));
const SWITCHES = new Set(flagsOf("manager").flatMap(({ name, isSwitch }) => (isSwitch ? [name] : [])));
const VARIABLES = KUBE_VIP_SETTINGS.flatMap(({ variable }) => variable ?? []);

/** One flag that only kube-vip has makes it kube-vip's spelling. So do its variables, if nothing else says what to serve. */
export function modeOf(flags: Flags, env: Environment): Mode {
  if (Object.keys(flags).some((name) => !OWN_FLAGS.has(name))) return "manager";
  const hasWork = ["vip", "keepalived-conf", "services", "pool", "balance-local", "config"].some((name) => flags[name]);
  const inVariables = [READ.address, READ.oldAddress, READ.services].some(({ variable }) => env[variable]);
  return inVariables && !hasWork ? "manager" : "run";
}

function argument(flag: string, text: string): string {
  return SWITCHES.has(flag) && text === "true" ? `--${flag}` : `--${flag}=${text}`;
}

/** A unit goes on naming its file. A pod gets the file's settings, since the file is here and not on the nodes. */
function ownLayer(inputs: Inputs, form: Form, report: Report): { written: Layer; all: Layer } {
  const flags = flagLayer(inputs, report);
  const { config, ...rest } = flags;
  const file = config && readYamlFile(config, inputs.files, report);
  const all = { ...(file && fileLayer(config.text, file, report)), ...rest };
  return { written: form === "systemd" ? flags : all, all };
}

/** What the form decides, where the user has not. */
function implied({ form, mode, inCluster }: Request, own: Layer, hostKubeconfig: string | undefined): Flags {
  if (own["vrrp-id"] || own["keepalived-conf"]) return {};
  if (own.kubeconfig || own.servers || own["etcd-endpoints"] || own.election?.text.toLowerCase() === "link") return {};
  if (mode === "manager") return hostKubeconfig && !inCluster ? { kubeconfig: [hostKubeconfig] } : {};
  if (form === "systemd") return {};
  return inCluster ? { election: own.election ? undefined : ["kubernetes"] } : { kubeconfig: [ADMIN_CONF] };
}

/** Every `...File` of the settings, however deep, so that a new one is mounted with no change here. */
function filesIn(value: unknown): string[] {
  if (typeof value !== "object" || value === null) return [];
  return Object.entries(value).flatMap(([key, each]) =>
    typeof each === "string" && key.endsWith("File") ? [each] : filesIn(each),
  );
}

function refuseUnfit(request: Request, own: Layer, paths: readonly string[], report: Report): void {
  if (own["dry-run"]) report.error(own["dry-run"].source, "the daemon would exit at once", "Remove it.");
  if (own["node-name"] && request.form === "daemonset")
    report.error(own["node-name"].source, "every pod of a DaemonSet would have that name", "Remove it.");
  if (own["vrrp-source"] && request.form === "daemonset")
    report.error(own["vrrp-source"].source, "every pod of a DaemonSet would have that address", "Remove it.");
  if (own["keepalived-conf"] && request.form !== "systemd")
    report.error(
      own["keepalived-conf"].source,
      "a pod would not have the host's scripts, users or included files",
      "Use buoy manifest systemd, or say the same with --vrrp-id and its kin.",
    );
  for (const path of paths.filter((each) => !isAbsolute(each) || normalize(each) !== each || each.endsWith("/")))
    report.error(
      { kind: "default", name: "file" },
      `${quote(path)} is not a plain, full path`,
      "Give the file's full path on the nodes.",
    );
}

/** Throws one UsageError for all problems. */
export function makePlan(request: Request): Plan {
  const { form, mode, files, strayArguments } = request;
  const env = Object.fromEntries(VARIABLES.map((name) => [name, mode === "manager" ? request.env[name] : undefined]));
  const asked: Inputs = { mode, flags: request.flags, strayArguments, env, hostname: "node", files };
  // readSettings reports what these readers find.
  const muted = new Report();
  const theirs = new Map(mode === "manager" ? readSources(asked, muted).given : []);
  const hostKubeconfig = theirs.get(READ.kubeconfig)?.text;
  const added = Object.entries(implied(request, ownLayer(asked, form, muted).all, hostKubeconfig));
  const flags = { ...asked.flags, ...Object.fromEntries(added.filter(([, values]) => values)) };
  const inputs: Inputs = {
    ...asked,
    flags: { ...flags, [READ.kubeconfig.flag]: undefined },
    env: { ...env, [READ.kubeconfig.variable]: undefined },
  };
  const { written, all } = ownLayer(inputs, form, muted);
  const { settings, findings } = readSettings(inputs);

  const report = new Report();
  const named = settings?.election.kind === "kubernetes" ? settings.election.kubeconfig : undefined;
  const others = [...new Set(filesIn(settings))];
  const nodeName = all["node-name"] ?? theirs.get(READ.nodeName);
  const paths = [named, written.config?.text, ...others].filter((each) => each !== undefined);
  refuseUnfit(request, { ...all, "node-name": nodeName }, paths, report);
  for (const setting of [READ.kubeconfig, READ.configFile]) theirs.delete(setting);
  // An ignored setting does nothing, and may hold anything.
  const kept = [...theirs].filter(([{ use }]) => use.kind === "read");
  const isSayable = ([{ variable, flag }]: (typeof kept)[number]): boolean => (variable ?? flag) !== undefined;
  for (const [, { source }] of kept.filter((each) => !isSayable(each)))
    report.error(
      source,
      "only the file can say it, and the file is not copied",
      "Use its variable, or buoy's own flag.",
    );
  refuseSecrets(written, kept.filter(isSayable), report);
  // The daemon's advice names a variable, and buoy's variables are not read here.
  const problems: Finding[] = [
    ...findings.map((each) => ({ ...each, fix: each.fix.replace(", or set BUOY_VIP", "") })),
    ...report.findings,
  ];
  if (settings === undefined || report.failed) throw usageError(problems);

  const args = [
    mode,
    ...SETTINGS.flatMap(([name]) => (written[name] ? [argument(name, written[name].text)] : [])),
    ...kept.flatMap(([{ variable, flag }, { text }]) => (flag && !variable ? [argument(flag, text)] : [])),
  ];
  const variables = kept.flatMap(([{ variable }, { text }]) => (variable ? [[variable, text]] : []));
  const usual = form !== "systemd" && !request.inCluster ? ADMIN_CONF : undefined;
  const plan: Plan = {
    mode,
    settings,
    args,
    env: Object.fromEntries(variables),
    kubeconfig: settings.election.kind === "kubernetes" ? (named ?? usual) : undefined,
    files: others,
    namesNode: nodeName !== undefined,
    warnings: problems.map(describeFinding),
  };
  const namesPort = all.listen ?? theirs.get(READ.metrics) ?? theirs.get(READ.oldMetrics);
  if (settings.listen.length === 0) return all.listen ? plan : { ...plan, args: [...args, "--listen=off"] };
  if (form !== "daemonset" || hasVip(settings) || namesPort) return plan;
  const listen = [`${settings.listen[0]?.host ?? ""}:${SERVICES_PORT}`];
  return makePlan({ ...request, flags: { ...request.flags, listen } });
}
