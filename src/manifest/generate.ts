import { UsageError } from "../base/errors.ts";
import type { Flags } from "../config/inputs.ts";
import { READ } from "../config/kube-vip/table.ts";
import { accept, type Parsed, quote, refuse } from "../config/report.ts";
import { boolean, path } from "../config/values/basic.ts";
import { namespace as label, objectName } from "../config/values/kubernetes.ts";
import { hasVip } from "../config/vip-source.ts";
import { makePlan, modeOf, type Plan, type Request } from "./plan.ts";
import { rbac } from "./rbac.ts";
import { PROGRAM, unit } from "./systemd.ts";
import { daemonSet, pod, type WorkloadOptions } from "./workload.ts";
import { toYaml } from "./yaml.ts";

export type Kind = "pod" | "daemonset" | "rbac" | "systemd";

export interface Order extends Pick<Request, "flags" | "strayArguments" | "env" | "files"> {
  /** The generator's own flags. `flags` are the daemon's. */
  readonly options: Flags;
  readonly version: string;
  /** The program was called by kube-vip's name. */
  readonly isKubeVip: boolean;
}

export interface Output {
  readonly text: string;
  /** For standard error. */
  readonly notes: readonly string[];
}

/** So that two outputs can be joined for kubectl. */
const START = "---\n";
const SAYING_WHAT = ["vip", "address", "services", "pool", "balance-local", "config", "config-file"];
const IMAGE = /^[a-z0-9][\w.-]*(:\d+)?(\/[a-z0-9][a-z0-9._-]*)*(:\w[\w.-]{0,127})?(@sha256:[0-9a-f]{64})?$/i;

function parseImage(text: string): Parsed<string> {
  return text.length <= 512 && IMAGE.test(text)
    ? accept(text)
    : refuse(`${quote(text)} is not an image's name`, "Write REGISTRY/NAME:TAG.");
}

function parseName(text: string): Parsed<string> {
  const parsed = label.parse(text);
  return parsed.ok ? parsed : refuse(`${quote(text)} is not a valid name`, parsed.fix);
}

function parseSecret(text: string): Parsed<string> {
  const parsed = objectName("Secret").parse(text);
  if (!parsed.ok) return parsed;
  return text.includes("/") ? refuse("it names a namespace", "Give the Secret's name alone.") : accept(text);
}

function parseProgram(text: string): Parsed<string> {
  const parsed = path.parse(text);
  // systemd refuses these in a program's name, however they are quoted.
  if (!parsed.ok || /^\/[^"'\\$]*[^"'\\$/]$/.test(text)) return parsed;
  return refuse(`${quote(text)} is not a full path without quotes, backslashes and $`, `Give one such as ${PROGRAM}.`);
}

function all<T>({ options }: Order, flag: string, parse: (text: string) => Parsed<T>): T[] {
  return (options[flag] ?? []).map((text) => {
    // Go's flag parser reads `-n=x` as `-n x`.
    const parsed = parse(text.trim().replace(/^=/, ""));
    if (!parsed.ok) throw new UsageError(`flag --${flag}: ${parsed.message}`, { fix: parsed.fix });
    return parsed.value;
  });
}

export function option<T>(order: Order, flag: string, parse: (text: string) => Parsed<T>): T | undefined {
  return all(order, flag, parse).at(-1);
}

function requestOf(form: Request["form"], order: Order): Request {
  const mode = order.isKubeVip ? "manager" : modeOf(order.flags, order.env);
  const inCluster = option(order, "inCluster", boolean.parse) ?? (form === "daemonset" && mode === "run");
  const namespace = option(order, "namespace", label.parse);
  const flags = mode === "manager" && namespace ? { ...order.flags, [READ.namespace.flag]: [namespace] } : order.flags;
  return { ...order, form, mode, inCluster, flags };
}

function namingOf(order: Order, { mode }: Request): Pick<WorkloadOptions, "name" | "namespace"> {
  return {
    name: option(order, "name", parseName) ?? (mode === "manager" ? "kube-vip" : "buoy"),
    namespace: option(order, "namespace", label.parse) ?? "kube-system",
  };
}

export function planWorkload(
  form: "pod" | "daemonset",
  order: Order,
): { plan: Plan; options: WorkloadOptions; notes: string[] } {
  const request = requestOf(form, order);
  const plan = makePlan(request);
  const named = option(order, "image", parseImage);
  const repository = named ?? "localhost/buoy";
  const image = /[:@][^/]*$/.test(repository) ? repository : `${repository}:${order.version}`;
  const options = {
    ...namingOf(order, request),
    image,
    inCluster: request.inCluster,
    secret: option(order, "secret", parseSecret),
    serversOnly: option(order, "taint", boolean.parse),
  };
  const notes = [...plan.warnings];
  if (!named) notes.push(`the image is ${image}, which each node must have loaded. --image names another`);
  const { services } = plan.settings;
  if (hasVip(plan.settings) && services?.scope.honoursExclusion)
    notes.push("kubeadm labels its control plane as unfit to announce Services. There, add --ignore-exclude-label");
  if (form === "daemonset" && plan.settings.balance?.localPorts.length)
    notes.push(
      "a kubelet needs the API to start this pod. If it is to use --balance-local, make a static pod or a unit",
    );
  return { plan, options, notes };
}

function rights(order: Order): Output {
  const asked = requestOf("daemonset", order);
  const { flags } = asked;
  const saysWhat = SAYING_WHAT.some((flag) => flags[flag]);
  // Any VIP needs the same rights.
  const anything = { vip: ["192.0.2.1"], services: [flags.controlplane ? "false" : "true"] };
  const request = { ...asked, inCluster: true, flags: saysWhat ? flags : { ...anything, ...flags } };
  const { settings, warnings } = makePlan(request);
  const isOn = (flag: string): boolean => option(order, flag, boolean.parse) ?? false;
  const confine = isOn("role") ? "role" : isOn("rolebinding") ? "binding" : undefined;
  const peerSecrets = all(order, "peer-secret", parseSecret);
  const notes = [...warnings];
  if (settings.election.kind !== "kubernetes") notes.push("with these settings buoy never calls the API");
  if (confine)
    notes.push("these rights end at the namespace: buoy cannot see Nodes, and Services need --service-namespace");
  const objects = rbac(settings, { ...namingOf(order, request), peerSecrets, confine });
  return { text: START + toYaml(...objects), notes };
}

function service(order: Order): Output {
  const program = option(order, "program", parseProgram) ?? PROGRAM;
  const request = requestOf("systemd", order);
  const config = order.flags.config?.at(-1);
  const isAlone = Object.keys(order.flags).length === 1 && order.strayArguments.length === 0;
  if (config?.startsWith("/") && path.parse(config).ok && isAlone && !order.files.exists(config)) {
    const text = unit({ args: [request.mode, `--config=${config}`], env: {} }, program);
    return { text, notes: [`${quote(config)} is not on this machine, so its settings were not checked`] };
  }
  const plan = makePlan(request);
  return { text: unit(plan, program), notes: plan.warnings };
}

/** Throws a UsageError, and never returns a manifest that the daemon would refuse. */
export function generate(kind: Kind, order: Order): Output {
  if (kind === "rbac") return rights(order);
  if (kind === "systemd") return service(order);
  const { plan, options, notes } = planWorkload(kind, order);
  return { text: kind === "pod" ? toYaml(pod(plan, options)) : START + toYaml(daemonSet(plan, options)), notes };
}
